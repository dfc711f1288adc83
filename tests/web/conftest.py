"""One gateway for all of the page's tests. Each module sends its own traffic as a tenant of its own."""

import shutil
from functools import partial

import pytest
from playwright.sync_api import sync_playwright

from lineage import label
from tests.support import engines
from tests.support.browser import open_tab
from tests.support.gateway import running_gateway

SCHEMA = """
CREATE TABLE customers (id int PRIMARY KEY, name text, segment text);
CREATE TABLE sales (id int PRIMARY KEY, customer_id int, region text, year int, revenue numeric);
COMMENT ON TABLE sales IS 'One row for each sale #finance';
CREATE TABLE visits (id int, page text);
CREATE VIEW large_sales AS SELECT id, revenue FROM sales WHERE revenue > 100;
CREATE FUNCTION forecast() RETURNS TABLE (amount numeric) LANGUAGE plpgsql AS $$
BEGIN RETURN QUERY EXECUTE 'SELECT ' || pg_backend_pid() || '.0'; END $$;
INSERT INTO customers SELECT n, 'Customer ' || n, 'retail' FROM generate_series(1, 10) n;
INSERT INTO sales SELECT n, 1 + n % 10, 'r' || n % 4, 2025, n FROM generate_series(1, 1000) n;

CREATE SCHEMA raw; CREATE SCHEMA stg; CREATE SCHEMA works;
CREATE TABLE raw.people (id int, email text, fax text);
COMMENT ON COLUMN raw.people.email IS '#private';
CREATE TABLE stg.people (id int, email text);
CREATE TABLE works.orders (id int, amount numeric, quantity int);
CREATE TABLE works.ticks (n int);
CREATE TABLE works.order_log (amount numeric);
CREATE VIEW works.cents AS SELECT amount * 100 AS cents FROM works.orders;
CREATE FUNCTION works.log_orders() RETURNS void LANGUAGE sql
    AS 'INSERT INTO works.order_log SELECT amount FROM works.orders';
INSERT INTO raw.people VALUES (1, 'a@example.com');
"""
CONFIG = """
tenants.logins.postgres = "*"
graph.authoritative = ["{database}.public.customers"]
graph.datasets."{database}.works.ticks".stale_after_hours = 1e-9
"""


class Sender:
    """Sends labelled statements through the gateway as one tenant, and gives their ids."""

    def __init__(self, gateway, tenant):
        self.tenant = tenant
        self._connect = partial(gateway.connect, options=f"-c lineage.tenant_id={tenant}")
        self.connection = self._connect()

    def reconnect(self):
        self.connection.close()
        self.connection = self._connect()

    def __call__(self, sql, **labels):
        self.connection.execute(label(sql, **labels))
        return self.last_id

    @property
    def last_id(self):
        return self.connection.info.parameter_status("lineage.query_id")


@pytest.fixture(scope="session")
def shop(postgres15):
    with engines.fresh_database(postgres15) as database:
        database.run(SCHEMA)
        yield database


@pytest.fixture(scope="session")
def gateway(shop, tmp_path_factory):
    config = CONFIG.format(database=f"postgres.{shop.name}")
    with running_gateway(tmp_path_factory.mktemp("web"), shop.url, config=config) as gateway:
        yield gateway


@pytest.fixture(scope="session")
def node(shop):
    """The id of a table's or a column's node."""
    return lambda *names: f"{'column' if names[1:] else 'dataset'}:postgres.{shop.name}.public.{'.'.join(names)}"


@pytest.fixture(scope="module")
def send(gateway):
    sender = Sender(gateway, engines.unique_name("tenant"))
    yield sender
    sender.connection.close()


@pytest.fixture(scope="session")
def chromium_program():
    return shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not installed")


# Playwright keeps an event loop running on this thread, so it must not outlive a module.
@pytest.fixture(scope="module")
def browser(chromium_program):
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium_program) as browser:
        yield browser


@pytest.fixture
def tab(browser, gateway, send):
    gateway.settle()
    with open_tab(browser, gateway, send.tenant) as tab:
        yield tab
