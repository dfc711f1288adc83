"""One gateway for `diff`, `affected` and `forget`. Each test has a schema of its own."""

from contextlib import ExitStack

import pytest

from tests.support.engines import fresh_database, unique_name
from tests.support.gateway import running_gateway

CONFIG = """
[recorder]
hash_parameters = true
[graph]
share_questions = false
[tenants.logins]
postgres = "*"
"""


@pytest.fixture(scope="module")
def shop(postgres15):
    with fresh_database(postgres15) as database:
        yield database


@pytest.fixture(scope="module")
def gateway(shop, tmp_path_factory):
    with running_gateway(tmp_path_factory.mktemp("corrections"), shop.url, config=CONFIG) as gateway:
        yield gateway


@pytest.fixture
def schema():
    return unique_name()


@pytest.fixture
def connect(gateway, schema):
    with ExitStack() as stack:

        def connect(tenant="acme", options=""):
            options = f"-c lineage.tenant_id={tenant} -c search_path={schema} {options}"
            return stack.enter_context(gateway.connect(options=options))

        yield connect


@pytest.fixture
def db(connect, schema):
    connection = connect()
    connection.execute(f"""
        CREATE SCHEMA {schema};
        CREATE TABLE sales (id int, region text, year int, revenue numeric, cost numeric, at timestamptz);
        CREATE TABLE regions (name text, boss text);
        INSERT INTO sales VALUES (1, 'EU', 2025, 10, 4, now()), (2, 'US', 2024, 20, 5, now())""")
    return connection


@pytest.fixture
def client(gateway):
    with gateway.client("acme") as client:
        yield client
