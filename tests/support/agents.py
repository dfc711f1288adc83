"""A gateway as an agent sees it."""

from dataclasses import dataclass

from tests.support.engines import Database, Trino
from tests.support.gateway import Gateway


@dataclass(frozen=True)
class Site:
    gateway: Gateway
    direct: Database | Trino  # the engine itself

    @property
    def url(self):
        return self.direct.url.replace(f":{self.direct.server.port}/", f":{self.gateway.postgres_port}/")

    def records(self, answer, kinds=("read", "write", "ddl", "unknown")):
        """The whole records of an answer's statements, oldest first."""
        listed = self.gateway.queries(kind="all", answer_id=getattr(answer, "id", answer))
        with self.gateway.client() as client:
            return [client.query(query["query_id"]) for query in reversed(listed) if query["kind"] in kinds]

    def sql(self, answer):
        return [record["query"]["sql"] for record in self.records(answer)]
