"""Iceberg and Hive tables through a real gateway. Trino's own results are the judge."""

from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.engines import unique_name
from tests.support.gateway import running_gateway
from tests.support.lake import PATIENT
from tests.support.resolving import gaps

pytestmark = pytest.mark.timeout(600)


class Session:
    def __init__(self, lake, gateway, catalog):
        self.gateway, self.schema = gateway, unique_name()
        self._lake, self._here = lake, {"catalog": catalog, "schema": self.schema}
        self.dataset = f"trino.{catalog}.{self.schema}.{{}}".format
        self.direct(f"CREATE SCHEMA {self.schema}")

    def direct(self, sql):
        return self._lake.run(sql, **self._here)

    def run(self, *statements):
        """The record of the last one. Its rows are then in `rows`."""
        with self.gateway.connect_trino(**self._here) as connection:
            for sql in statements:
                cursor = connection.cursor()
                self.rows = cursor.execute(sql).fetchall()
        self.gateway.settle()
        return self.gateway.record(cursor.query_id)

    def snapshot(self, table):
        return self.direct(f'SELECT max_by(snapshot_id, committed_at) FROM "{table}$snapshots"')[0][0]

    def find(self, table):
        with self.gateway.client() as client:
            hits = client.find(f"{self.schema} {table}")["results"]
        return next(hit for hit in hits if hit["dataset"] == self.dataset(table))


def inputs(record):
    return {
        column["output"]: sorted(f"{each['table']}.{each['column']}" for each in column["inputs"])
        for column in record["column_lineage"]
    }


def tables(references):
    return {each["dataset"].rpartition(".")[2]: each.get("version") for each in references}


@pytest.fixture(scope="module")
def gateway(lake, tmp_path_factory):
    with running_gateway(tmp_path_factory.mktemp("lake"), trino=lake.url("reader"), config=PATIENT) as gateway:
        yield gateway


@pytest.fixture
def iceberg(lake, gateway):
    return Session(lake, gateway, "iceberg")


@pytest.fixture
def hive(lake, gateway):
    return Session(lake, gateway, "hive")


def test_writes_to_iceberg_make_versions(iceberg):
    iceberg.run("CREATE TABLE src (id int, amount int) WITH (partitioning = ARRAY['bucket(id, 2)'])")
    iceberg.run("INSERT INTO src VALUES (1, 5), (2, 6)")
    built = iceberg.run("CREATE TABLE dst AS SELECT id, amount * 2 AS doubled FROM src WHERE id = 1")
    merged = iceberg.run(
        "MERGE INTO dst USING src ON dst.id = src.id WHEN MATCHED THEN UPDATE SET doubled = doubled + amount"
        " WHEN NOT MATCHED THEN INSERT VALUES (src.id, 0)"
    )
    deleted = iceberg.run("DELETE FROM dst WHERE id = 2")
    replaced = iceberg.run("CREATE OR REPLACE TABLE dst AS SELECT amount FROM src")
    assert inputs(built) == {"id": ["src.id"], "doubled": ["src.amount"]}
    assert inputs(merged) == {"id": ["src.id"], "doubled": ["dst.doubled", "src.amount"]}
    outcomes = [(each["target"]["version"], each["rows"], gaps(each)) for each in (built, merged, deleted, replaced)]
    assert outcomes == [(1, 1, []), (2, 2, []), (3, 1, []), (4, 2, [])]
    assert (tables(merged["parents"]), tables(replaced["parents"])) == ({"src": 1, "dst": 1}, {"src": 1})


def test_a_schema_evolves(iceberg):
    record = iceberg.run(
        "CREATE TABLE t AS SELECT 1 id, 2 price, 3 cost, CAST(ROW(1) AS row(a int)) r",
        "ALTER TABLE t DROP COLUMN cost",
        "ALTER TABLE t RENAME COLUMN price TO amount",
        "ALTER TABLE t ALTER COLUMN amount SET DATA TYPE bigint",
        "ALTER TABLE t ADD COLUMN r.b int",
        "ALTER TABLE t ADD COLUMN note varchar",
        "ALTER TABLE t SET PROPERTIES partitioning = ARRAY['id']",
        "SELECT t.*, t.r.* FROM t",
    )
    assert (list(inputs(record)), record["check"]) == (["id", "amount", "r", "note", "a", "b"], "matches")


def test_a_snapshot_is_not_given_todays_columns(iceberg):
    iceberg.run("CREATE TABLE old AS SELECT 1 id, 2 price, 3 cost")
    past = f"old FOR VERSION AS OF {iceberg.snapshot('old')}"
    iceberg.run("ALTER TABLE old DROP COLUMN cost", "ALTER TABLE old RENAME COLUMN price TO amount")
    iceberg.run("INSERT INTO old VALUES (2, 2)")
    restored = iceberg.run(f"CREATE TABLE restored AS SELECT * FROM {past}")
    assert ("time_travel" in gaps(restored), "amount" in str(restored)) == (True, False)
    assert list(inputs(iceberg.run("SELECT * FROM restored"))) == ["id", "price", "cost"]
    named = iceberg.run(f"SELECT price FROM {past}")
    assert (inputs(named), gaps(named), named["check"]) == ({"price": ["old.price"]}, ["time_travel"], "matches")
    assert iceberg.find("old")["columns"] == ["id", "amount"]


def test_a_snapshot_is_not_given_the_newest_version(iceberg):
    iceberg.run("CREATE TABLE src AS SELECT 1 id", "CREATE TABLE dst (id int)")
    empty = iceberg.snapshot("dst")
    write = iceberg.run("INSERT INTO dst SELECT id FROM src")
    read = iceberg.run(f"SELECT count(*) FROM dst FOR VERSION AS OF {empty}")
    assert (iceberg.rows, read["parents"], read["source_lineage"], gaps(read)) == ([[0]], [], [], ["time_travel"])
    assert iceberg.gateway.record(write["query_id"])["downstream_consumers"] == []

    rollback = iceberg.run(f"CALL system.rollback_to_snapshot('{iceberg.schema}', 'dst', {empty})")
    read = iceberg.run("SELECT count(*) FROM dst")
    assert (rollback["target"]["operation"], rollback["target"]["version"]) == ("rollback", 2)
    assert (iceberg.rows, tables(read["parents"]), list(tables(read["source_lineage"]))) == ([[0]], {"dst": 2}, ["dst"])


def test_trino_passes_over_the_version_of_a_view(iceberg):
    iceberg.run("CREATE TABLE t (id int)")
    empty = iceberg.snapshot("t")
    record = iceberg.run(
        "INSERT INTO t VALUES 1", "CREATE VIEW v AS SELECT id FROM t", f"SELECT * FROM v FOR VERSION AS OF {empty}"
    )
    assert (iceberg.rows, tables(record["parents"]), gaps(record)) == ([[1]], {"t": 1}, [])


def test_metadata_tables_and_hidden_columns(iceberg):
    iceberg.run("CREATE TABLE t WITH (partitioning = ARRAY['id']) AS SELECT 1 id")
    for suffix in ("snapshots", "history", "refs", "properties", "files", "partitions", "manifests"):
        record = iceberg.run(f'SELECT * FROM "t${suffix}"')
        expected = ["metadata_values"] if suffix in ("files", "partitions", "manifests") else []
        assert (suffix, record["check"], gaps(record)) == (suffix, "matches", expected)
    hidden = iceberg.run('SELECT "$path", id FROM t WHERE "$file_modified_time" < now()')
    assert (inputs(hidden), hidden["check"]) == ({"$path": [], "id": ["t.id"]}, "matches")
    assert ("/id=1/" in iceberg.rows[0][0], gaps(hidden)) == (True, ["metadata_values"])
    iceberg.run("CREATE TABLE other (id int)", "SELECT * FROM other")
    with iceberg.gateway.client() as client:
        nodes = [node for node in client.graph()["nodes"] if iceberg.schema in node["id"]]
    assert {node["historical"] for node in nodes} == {False}


def test_a_materialized_view(iceberg):
    iceberg.run("CREATE TABLE t AS SELECT 1 amount", "CREATE MATERIALIZED VIEW mv AS SELECT amount * 2 AS twice FROM t")
    iceberg.direct("CREATE MATERIALIZED VIEW elsewhere AS SELECT amount FROM t")
    iceberg.run("INSERT INTO t VALUES 2")
    for view in ("mv", "elsewhere"):
        assert (gaps(iceberg.run(f"SELECT * FROM {view}")), len(iceberg.rows)) == (["unrefreshed_view"], 2)
    refresh = iceberg.run("REFRESH MATERIALIZED VIEW mv")
    assert (inputs(refresh), tables(refresh["parents"]), gaps(refresh)) == ({"twice": ["t.amount"]}, {"t": 2}, [])
    read = iceberg.run("INSERT INTO t VALUES 3", "SELECT * FROM mv")
    assert (len(iceberg.rows), inputs(read), gaps(read)) == (2, {"twice": ["mv.twice"]}, [])
    assert read["source_lineage"] == [{"dataset": iceberg.dataset("t"), "first": 2, "last": 2}]


def test_a_materialized_view_whose_grace_period_is_over(iceberg):
    create = "CREATE MATERIALIZED VIEW mv GRACE PERIOD INTERVAL '0' SECOND AS SELECT amount FROM t"
    assert gaps(iceberg.run("CREATE TABLE t AS SELECT 1 amount", create, "REFRESH MATERIALIZED VIEW mv")) == []
    read = iceberg.run("INSERT INTO t VALUES 2", "SELECT * FROM mv")
    assert (len(iceberg.rows), gaps(read)) == (2, ["unrefreshed_view"])


def test_an_input_names_its_fields_in_the_record(iceberg):
    iceberg.run("CREATE TABLE t (home row(city varchar, geo row(lat double, lon double)))")
    [output] = iceberg.run("SELECT home.geo.lat + 1 FROM t")["column_lineage"]
    assert [(each["column"], each["fields"]) for each in output["inputs"]] == [("home", ["geo.lat"])]


def test_maintenance_makes_no_version(iceberg):
    iceberg.run("CREATE TABLE t AS SELECT 1 id", "INSERT INTO t VALUES 2")
    for procedure in ("optimize", "expire_snapshots(retention_threshold => '0s')", "drop_extended_stats"):
        record = iceberg.run(f"ALTER TABLE t EXECUTE {procedure}")
        assert (record["writes"], gaps(record)) == ([], [])
    assert tables(iceberg.run("ANALYZE t", "SELECT * FROM t")["parents"]) == {"t": 2}


def test_a_table_whose_metadata_is_missing_is_not_dropped(iceberg):
    iceberg.run("CREATE TABLE t AS SELECT 1 id", "SELECT * FROM t")
    [[file]] = iceberg.direct('SELECT "$path" FROM t')
    metadata = Path(urlsplit(file).path).parents[1] / "metadata"
    aside = metadata.rename(metadata.with_name("aside"))
    with iceberg.gateway.connect_trino() as connection, pytest.raises(Exception, match="MISSING_METADATA") as failure:
        connection.cursor().execute(f"SELECT id, absent FROM iceberg.{iceberg.schema}.t").fetchall()
    assert iceberg.gateway.record(failure.value.query_id)["status"] == "error"
    iceberg.run("CREATE TABLE other (id int)", "SELECT * FROM other")
    assert not iceberg.find("t")["historical"]
    aside.rename(metadata)
    assert gaps(iceberg.run("SELECT * FROM t")) == []


def test_a_partitioned_hive_table(hive):
    hive.run("CREATE TABLE s AS SELECT 1 x, 2 y, 'p' z", "SELECT * FROM s")
    hive.run("CREATE TABLE h (a int, p varchar) WITH (partitioned_by = ARRAY['p'])", "ALTER TABLE h ADD COLUMN b int")
    insert = hive.run("INSERT INTO h SELECT x, y, z FROM s")
    hive.run("SELECT a, b, p FROM h")
    assert (hive.rows, inputs(insert)) == ([[1, 2, "p"]], {"a": ["s.x"], "b": ["s.y"], "p": ["s.z"]})
    for sql in ('SELECT * FROM "h$partitions"', 'SELECT "$partition" FROM h'):
        record = hive.run(sql)
        assert (record["check"], gaps(record), tables(record["parents"])["h"]) == ("matches", ["metadata_values"], 1)
    synced = hive.run(f"CALL system.sync_partition_metadata('{hive.schema}', 'h', 'FULL')")
    assert (synced["target"]["version"], gaps(synced)) == (2, ["procedure"])
    assert hive.run("DELETE FROM h WHERE p = 'p'")["target"]["version"] == 3
