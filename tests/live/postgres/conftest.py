"""One real gateway in front of PostgreSQL 15 and 18. Each test finds its own records by a `session_id` label."""

import os
import socket
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import pytest

from gateway.demo.postgres import postgres_binaries
from tests.support.engines import Database, fresh_database, unique_name
from tests.support.gateway import Gateway, running_gateway
from tests.support.pgwire import Wire

SHOP = """
CREATE TABLE sales (id int PRIMARY KEY, region text, revenue int);
INSERT INTO sales SELECT n, (ARRAY['east', 'west'])[n % 2 + 1], n FROM generate_series(1, 25) n;
CREATE VIEW regions AS SELECT DISTINCT region FROM sales;
CREATE TABLE notes (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, body text);
"""


@dataclass(frozen=True)
class Shop:
    gateway: Gateway
    database: Database
    version: int
    session: str = field(default_factory=unique_name)

    @property
    def port(self):
        return self.gateway.ports[f"pg{self.version}"]

    @property
    def options(self):
        return f"-c lineage.session_id={self.session}"

    @property
    def env(self):
        """Leads a program to the gateway, by libpq's variables."""
        login = {"PGUSER": "postgres", "PGPASSWORD": self.database.server.password, "PGDATABASE": self.database.name}
        return {**login, "PGHOST": "127.0.0.1", "PGPORT": str(self.port), "PGOPTIONS": self.options}

    def binary(self, name):
        return postgres_binaries(self.version) / name

    def connect(self, **options):
        return self.gateway.connect(f"pg{self.version}", **{"options": self.options, **options})

    @contextmanager
    def wire(self, **options):
        """Bare bytes on a connection that libpq has logged in. Its `connection` can cancel."""
        connection = self.connect(**options)
        try:
            with Wire(socket.socket(fileno=os.dup(connection.fileno()))) as wire:
                wire.connection = connection
                yield wire
        finally:
            connection.close()

    def listed(self, **filters):
        """Oldest first. Session and catalog statements are left out unless `kind` asks for them."""
        return self.gateway.queries(session_id=self.session, **filters)[::-1]

    def records(self, **filters):
        return [self.gateway.get(f"/api/v1/lineage/query/{item['query_id']}").json() for item in self.listed(**filters)]

    def outcomes(self, **filters):
        """Each record in a line: status, transaction, rows or SQLSTATE, and the tables read and written."""
        return [_outcome(record) for record in self.records(**filters)]


def _outcome(record):
    written = f">{record['target']['table']}" if record["target"] else None
    parts = (record["status"], record["transaction"], record["error_code"] or record["rows"])
    words = [str(part) for part in (*parts, *record["upstream_tables"], written) if part is not None]
    return " ".join(words).replace("public.", "")


@pytest.fixture(scope="session")
def shops(tmp_path_factory, postgres15, postgres18):
    with ExitStack() as stack:
        databases = {15: postgres15, 18: postgres18}
        databases = {version: stack.enter_context(fresh_database(server)) for version, server in databases.items()}
        config = ""
        for version, database in databases.items():
            database.run(SHOP)
            config += f'[upstreams.pg{version}]\nurl = "{database.url}"\n'
        yield stack.enter_context(running_gateway(tmp_path_factory.mktemp("gateway"), config=config)), databases


@pytest.fixture
def may_leave_a_gap():
    return False


@pytest.fixture(params=[15, 18], ids="pg{}".format)
def shop(request, shops, may_leave_a_gap):
    """Fails the test if the gateway left a statement unrecorded."""
    gateway, databases = shops
    databases[request.param].run("DELETE FROM notes")
    gaps = gateway.settle()["gaps"]
    yield Shop(gateway, databases[request.param], request.param)
    assert may_leave_a_gap or gateway.settle()["gaps"] == gaps
