"""Every release must start on the data directories of all earlier ones. Their fixtures are never changed.

Each holds a store, with a session in mid-transaction, and a journal of both engines' events that it has not read.
`python -m tests.live.test_released_data` adds the fixture of the current version.
"""

import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

import psycopg
import pytest

from gateway.demo.process import free_port
from lineage import label
from tests.support import engines
from tests.support.gateway import Gateway, running_gateway

FIXTURES = Path(__file__).with_name("fixtures")
CONFIG = "journal.max_bytes = 262144\nretention.days = 0\ntenants.default = 'acme'"

EXPECTED = {  # by `query_id` label: dialect, status, transaction, rows
    "stored": ("postgres", "ok", "committed", 2),
    "stored-trino": ("trino", "ok", "committed", 5),
    "open": ("postgres", "ok", "committed", 2),
    "undone": ("postgres", "ok", "rolled_back", 2),
    "prepared": ("postgres", "ok", "committed", 1),
    "failed": ("postgres", "error", "rolled_back", None),
    "unread-trino": ("trino", "ok", "committed", 25),
    "cut-off": ("postgres", "ok", "unknown", 2),
}


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("data-*.tar.xz")), ids=lambda path: path.name)
def test_a_gateway_carries_on_from_a_released_data_directory(fixture, database, tmp_path):
    with tarfile.open(fixture) as archive:
        archive.extractall(tmp_path, filter="data")
    with running_gateway(tmp_path, database.url, f"http://reader@127.0.0.1:{free_port()}", config=CONFIG) as gateway:
        records = {name: gateway.record(name, "acme") for name in EXPECTED}
        with gateway.connect() as connection:
            connection.execute("SELECT 1")
            assert gateway.last_record(connection)["query_id"] not in {each["query_id"] for each in records.values()}
        assert gateway.settle()["gaps"] == 0
        assert gateway.cli("verify").returncode == 0
    outcomes = {
        name: (each["query"]["dialect"], each["status"], each["transaction"], each["rows"])
        for name, each in records.items()
    }
    assert outcomes == EXPECTED
    assert records["stored"]["upstream_tables"] == ["public.sales"]
    assert records["stored-trino"]["upstream_tables"] == ["tiny.region"]
    assert records["prepared"]["user_question"] == "What sold?"


def add_fixture():
    with (
        engines.trino_variables() as variables,
        engines.fresh_database((trino := engines.trino_at(variables)).postgres.server) as database,
        tempfile.TemporaryDirectory() as directory,
    ):
        database.run("CREATE TABLE sales AS SELECT 1 AS revenue UNION SELECT 2; CREATE TABLE totals (total integer)")
        gateway = Gateway(directory, database.url, trino.url("reader"), config=CONFIG)
        try:
            gateway.start()
            send_traffic(gateway, gateway.connect(), gateway.connect_trino(catalog="tpch", schema="tiny").cursor())
        finally:
            gateway.close()
        FIXTURES.mkdir(exist_ok=True)
        with tarfile.open(FIXTURES / f"data-{version('lineage-gateway')}.tar.xz", "x:xz") as archive:
            for path in (gateway.data_dir / name for name in ("store.sqlite", "store.sqlite-wal", "journal")):
                archive.add(path, path.relative_to(directory))


def send_traffic(gateway, postgres, trino):
    copy = "INSERT INTO totals SELECT revenue FROM sales"
    postgres.execute(label(copy, query_id="stored"))
    trino.execute(label("SELECT * FROM region", query_id="stored-trino")).fetchall()
    postgres.execute("SET lineage.user_question = 'What sold?'")
    postgres.execute(f"BEGIN; {label(copy, query_id='open')}; SAVEPOINT s")
    gateway.settle()
    gateway.child("recorder").suspend()
    postgres.execute(f"{label(copy, query_id='undone')}; ROLLBACK TO s; COMMIT")
    postgres.execute(label("SELECT revenue FROM sales WHERE revenue = %s", query_id="prepared"), [1], prepare=True)
    with pytest.raises(psycopg.errors.DivisionByZero):
        postgres.execute(f"{label('SELECT 1 / 0', query_id='failed')}; SELECT 2 /*query_id='skipped'*/")
    trino.execute(label("SELECT * FROM nation", query_id="unread-trino")).fetchall()
    postgres.execute(f"BEGIN; {label(copy, query_id='cut-off')}; SELECT 1")
    gateway.wait_for_journal_on_disk()
    gateway.kill()


if __name__ == "__main__":
    add_fixture()
