"""Every release must open the stores of all earlier ones. Their fixtures are never changed.

`python -m tests.lineage.store.test_released_stores` adds the fixture of a new schema version.
"""

import ast
import gzip
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from lineage.database.sqlite import SqliteDatabase
from lineage.model.execution import Viewer
from lineage.store import Filters, schema
from lineage.store.graph.keys import key_of
from lineage.store.migrations import MIGRATIONS, migrate
from tests.support.stores import Site, context, parents, shape, sources

APPEND = shape(["raw"], "mart")


def fixture_path(version):
    return Path(__file__).with_name("fixtures") / f"schema-{version}.sqlite.gz"


RELEASED = [version for version in range(1, len(MIGRATIONS) + 1) if fixture_path(version).exists()]


def unpacked(version, folder):
    (folder / "store.sqlite").write_bytes(gzip.decompress(fixture_path(version).read_bytes()))
    return folder / "store.sqlite"


def schema_of(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("SELECT type, name, sql FROM sqlite_master ORDER BY name").fetchall()


@pytest.mark.parametrize("version", RELEASED)
def test_the_released_migrations_still_make_exactly_the_released_schema(tmp_path, version):
    with closing(SqliteDatabase(tmp_path / "new.sqlite")) as database:
        migrate(database, MIGRATIONS[:version])
    assert schema_of(tmp_path / "new.sqlite") == schema_of(unpacked(version, tmp_path))


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)


def test_a_migration_imports_nothing_that_a_later_release_may_change():
    modules = list(Path(schema.__file__).parent.glob("version_*/*.py"))
    allowed = {"lineage.database.Transaction", "lineage.database.Row"}
    live = [
        (path.name, name)
        for path in modules
        for name in set(imported_names(path)) - allowed
        if name.partition(".")[0] not in sys.stdlib_module_names - {"importlib"}
        and not name.startswith(f"{schema.__name__}.{path.parent.name}.")
    ]
    assert modules
    assert live == []


def test_the_keys_of_released_node_types_never_change():
    types = "dataset derivation source entity dashboard model feature_view agent question column query"
    assert [key_of(f"{each}:a.b") >> 59 for each in types.split()] == list(range(11))
    assert [key_of("dataset:a.b"), key_of("column:a.b")] == [20634516497181717, 5502300090450619202]


@pytest.mark.parametrize("version", RELEASED)
def test_a_released_store_can_be_read_and_written(tmp_path, version):
    with Site(unpacked(version, tmp_path)) as site:
        site.clock.tick(10**6)
        gateway, viewer = site.gateway(), Viewer("acme")
        record = gateway.record("nightly", viewer)
        assert (record["user_question"], sources(record)) == ("What sold?", {"raw": (1, 1)})
        assert gateway.store.record_by_stamp(viewer, "stamp")["query_id"] == record["query_id"]
        assert len(gateway.store.queries(viewer, Filters(table="raw"))["queries"]) == 3
        _, state, unsettled = gateway.store.attach(gateway.journal)
        assert (state, [each.status for each in unsettled]) == ({"session": b"open"}, ["running"])
        assert parents(gateway.record(gateway.run(APPEND))) == {"raw": 1, "mart": 1}
        assert gateway.store.verify().differences == []
        assert "store_errors" not in gateway.store.counters(gateway.journal)


def test_the_records_of_version_1_are_found_by_the_later_filters(tmp_path):
    """Release 0.1.0 recorded these, under `query_id` labels, with `RENAME email TO mail` after the first.

    before   SELECT email FROM sales        after   SELECT mail FROM sales       failed   SELECT nothing FROM sales
    view     SELECT margin FROM margins     star    SELECT * FROM margins
    """
    cases = [
        (Filters(user_id="zoe", consumer="dashboard:Mail", answer_id="ab" * 16, user="postgres"), {"before"}),
        (Filters(source="sec.gov"), {"after"}),
        (Filters(coverage="partial", error_code="42703", transaction="rolled_back"), {"failed"}),
        (Filters(column="sales.mail"), {"before", "after"}),
        (Filters(column="margins.margin"), {"view", "star"}),
        (Filters(column="public.margins.cost"), {"star"}),
    ]
    with Site(unpacked("1-lists", tmp_path)) as site:
        gateway = site.gateway(days=1)
        for filters, labels in cases:
            items = gateway.store.queries(Viewer("*"), filters)["queries"]
            assert {gateway.record(item["query_id"])["labels"]["query_id"] for item in items} == labels, filters
        site.clock.now *= 2
        gateway.maintain()
        with gateway.store.database.read() as tx:
            assert tx.value("SELECT count(*) FROM search_terms") == 0  # Retention knows of the added terms too.


def add_fixture():
    with tempfile.TemporaryDirectory() as folder:
        with Site(Path(folder, "store.sqlite")) as site:
            gateway = site.gateway()
            gateway.run(shape(into="raw"))
            gateway.run(APPEND, context(query_id="nightly", user_question="What sold?"), stamps=("stamp",))
            running = gateway.execution(shape(["raw"]), status="running", transaction="open", settled=None)
            gateway.write(running, state={"session": b"open"})
        with fixture_path(len(MIGRATIONS)).open("xb") as file:
            file.write(gzip.compress(site.location.read_bytes(), mtime=0))


if __name__ == "__main__":
    add_fixture()
