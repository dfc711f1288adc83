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

    def records(self, answer):
        """The whole records of an answer's statements, oldest first."""
        listed, wanted = self.gateway.queries(), getattr(answer, "id", answer)
        with self.gateway.client() as client:
            records = [client.query(query["query_id"]) for query in reversed(listed[:400])]
        return [record for record in records if record["labels"].get("answer_id") == wanted]

    def sql(self, answer):
        return [record["query"]["sql"] for record in self.records(answer)]
