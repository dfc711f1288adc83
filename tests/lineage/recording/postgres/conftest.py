import pytest

from gateway.demo.postgres import start_postgres
from tests.support.pgwire import Wire

TABLES = """
    DROP TABLE IF EXISTS t, d;
    CREATE TABLE t (a int);
    CREATE TABLE d (a int UNIQUE DEFERRABLE INITIALLY DEFERRED)
"""


@pytest.fixture(scope="session")
def trusting_server():
    with start_postgres(
        15, hba="host all all 127.0.0.1/32 trust", settings={"max_prepared_transactions": "2"}
    ) as server:
        yield server


@pytest.fixture
def port(trusting_server):
    """Of a server with the empty tables `t` and `d`, the second with a deferred constraint."""
    with Wire.to(trusting_server.port).log_in() as wire:
        wire.ask(TABLES)
    return trusting_server.port
