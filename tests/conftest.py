"""Real engines for every test. Each starts when a test first asks for it."""

import json
import os
import threading
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support import engines
from tests.support.gateway import running_gateway
from tests.support.waiting import wait_for


class TrinoOwner:
    """Runs in xdist's controller, which outlives every worker, and starts one Trino when a worker asks for it."""

    def __init__(self):
        self._stack = ExitStack()
        self._mailbox = Path(self._stack.enter_context(TemporaryDirectory(prefix="lineage-tests-")))
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        while not (self._mailbox / "wanted").exists():
            if self._finished.wait(0.1):
                return
        try:
            reply = self._stack.enter_context(engines.trino_variables())
        except Exception as error:
            reply = {"error": str(error)}
        (self._mailbox / "draft").write_text(json.dumps(reply))
        (self._mailbox / "draft").rename(self._mailbox / "reply")

    def pytest_configure_node(self, node):
        node.workerinput["trino_mailbox"] = str(self._mailbox)

    def pytest_unconfigure(self):
        self._finished.set()
        self._thread.join()
        self._stack.close()


def pytest_configure(config):
    for name in [name for name in os.environ if name.startswith(("LINEAGE_", "OTEL_"))]:
        del os.environ[name]
    if config.getoption("numprocesses", None) and not hasattr(config, "workerinput"):
        config.pluginmanager.register(TrinoOwner())


def pytest_collection_modifyitems(items):
    """Slow files go first, so that no worker is left alone with one at the end."""
    slow = ("tests/live/", "tests/web/", "tests/gateway/", "tests/docs/")
    items.sort(key=lambda item: (not item.get_closest_marker("drill"), not item.nodeid.startswith(slow)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"no test may skip in CI: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def postgres15():
    with engines.postgres_server(15) as server:
        yield server


@pytest.fixture(scope="session")
def postgres18():
    with engines.postgres_server(18) as server:
        yield server


@pytest.fixture(scope="session", params=[15, 18], ids="pg{}".format)
def each_postgres(request):
    return request.getfixturevalue(f"postgres{request.param}")


@pytest.fixture
def database(postgres15):
    with engines.fresh_database(postgres15) as database:
        yield database


@pytest.fixture
def database18(postgres18):
    with engines.fresh_database(postgres18) as database:
        yield database


@pytest.fixture(params=["database", "database18"], ids=["pg15", "pg18"])
def each_database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def trino_server(request):
    if not hasattr(request.config, "workerinput"):
        with engines.trino_variables() as variables:
            yield engines.trino_at(variables)
        return
    mailbox = Path(request.config.workerinput["trino_mailbox"])
    (mailbox / "wanted").touch()
    wait_for((mailbox / "reply").exists, "Trino", timeout=900)
    reply = json.loads((mailbox / "reply").read_text())
    assert "error" not in reply, reply["error"]
    yield engines.trino_at(reply)


@pytest.fixture
def trino_schema(trino_server):
    """The name of a new schema in the catalog `memory`."""
    name = engines.unique_name()
    trino_server.run(f"CREATE SCHEMA memory.{name}")
    yield name
    trino_server.run(f"DROP SCHEMA memory.{name} CASCADE")


@pytest.fixture
def start_gateway(tmp_path):
    """Starts a real gateway with the arguments of `tests.support.gateway.Gateway`, less the directory."""
    with ExitStack() as stack:
        yield lambda *urls, **options: stack.enter_context(
            running_gateway(tmp_path / engines.unique_name("gateway"), *urls, **options)
        )
