"""One gateway and one Chromium for the page's tests. Each module sends its own traffic as a tenant of its own."""

import shutil
from functools import partial
from pathlib import Path

import pytest

from lineage import label
from tests.support import engines
from tests.support.browser import running_chromium
from tests.support.gateway import running_gateway
from tests.support.stamps import write_script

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
        database.run(Path(__file__).with_name("shop.sql").read_text())
        for table in ("firms", "parts"):
            database.run(write_script(database.url, table, values=True))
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


@pytest.fixture(scope="session")
def chromium(chromium_program):
    with running_chromium(chromium_program) as chromium:
        yield chromium


@pytest.fixture
def tab(chromium, gateway, send):
    with chromium.open_tab(gateway, send.tenant) as tab:
        yield tab


@pytest.fixture
def send_alone(gateway, tab):
    """For a test that counts all that it sees: a tenant that only this test has, and as which its tab signs in."""
    sender = Sender(gateway, engines.unique_name("tenant"))
    tab.tenant = sender.tenant
    yield sender
    sender.connection.close()
