"""A gateway as an agent sees it."""

import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.engines import Database, Trino, fresh_database
from tests.support.environments import tool_programs
from tests.support.gateway import Gateway, running_gateway

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Site:
    gateway: Gateway
    direct: Database | Trino  # the engine itself

    @property
    def url(self):
        return self.direct.url.replace(f":{self.direct.server.port}/", f":{self.gateway.postgres_port}/")

    def records(self, answer):
        """The whole records of an answer's statements, oldest first."""
        listed = self.gateway.queries(answer_id=getattr(answer, "id", answer))
        with self.gateway.client() as client:
            return [client.query(query["query_id"]) for query in reversed(listed)]

    def sql(self, answer):
        return [record["query"]["sql"] for record in self.records(answer)]


@contextmanager
def shop_site(postgres, directory):
    """A gateway in front of the demo's shop."""
    with fresh_database(postgres) as database:
        database.run((ROOT / "gateway/demo/shop.sql").read_text())
        with running_gateway(directory, database.url) as gateway:
            yield Site(gateway, database)


def run_agent(program, *arguments, **variables):
    """The output of a program, run in the frameworks' environment, which has the client and nothing else of ours."""
    env = {**os.environ, "PYTHONPATH": str(ROOT / "client"), **variables}
    result = subprocess.run(
        [tool_programs("agents") / "python", ROOT / program, *arguments], env=env, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout
