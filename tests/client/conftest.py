"""One real gateway for the tests of the client and of `run_sql`. Each test finds its records by its answer's id."""

import pytest

import lineage_client as lineage
from tests.support.agents import Site
from tests.support.engines import fresh_database
from tests.support.gateway import running_gateway

SHOP = """
CREATE TABLE sales (id int PRIMARY KEY, region text, revenue int);
INSERT INTO sales SELECT n, (ARRAY['east', 'west'])[n % 2 + 1], n FROM generate_series(1, 25) n;
CREATE TABLE notes (id int, body text);
"""


@pytest.fixture(scope="module")
def site(postgres15, tmp_path_factory):
    with fresh_database(postgres15) as database:
        database.run(SHOP)
        with running_gateway(tmp_path_factory.mktemp("gateway"), database.url) as gateway:
            yield Site(gateway, database)


@pytest.fixture(scope="module")
def trino_site(trino_server, tmp_path_factory):
    with running_gateway(tmp_path_factory.mktemp("gateway"), trino=trino_server.url()) as gateway:
        yield Site(gateway, trino_server)


@pytest.fixture
def instrumented():
    assert lineage.instrument() == ["psycopg", "psycopg2", "asyncpg", "trino"]
    yield
    lineage.uninstrument()
