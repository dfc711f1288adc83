"""Snapshots, metadata tables and table procedures. `make lake` holds the same against a real Trino."""

import pytest

from lineage import Catalog, analyze
from lineage.analysis.scripts import analyze_script
from tests.support.resolving import gaps, inputs

HERE = {"database": "lake", "search_path": ["s"]}
CATALOG = Catalog.from_dict(
    {
        "tables": {
            "lake.s.t": {"id": "integer", "amount": "integer"},
            "lake.s.u": {"id": "integer", "name": "varchar"},
            'lake.s."t$files"': {"lower_bounds": "varchar"},
            'lake.s."t$snapshots"': {"snapshot_id": "bigint"},
        },
        "views": {
            "lake.s.before": {"sql": "SELECT price FROM t FOR VERSION AS OF 7", "columns": {"price": "integer"}},
            "lake.s.v": {"sql": "SELECT amount FROM t", "columns": {"amount": "integer"}},
        },
    }
)


def analysed(sql):
    return analyze(sql, "trino", CATALOG, **HERE).lineage.to_dict()


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT price FROM t FOR VERSION AS OF 7", {"price": ["s.t.price"]}),
        ("SELECT lake.s.t.price FROM lake.s.t FOR VERSION AS OF 'audit'", {"price": ["s.t.price"]}),
        ("SELECT price FROM before", {"price": ["s.t.price"]}),
        (
            "SELECT name, price FROM t FOR TIMESTAMP AS OF now() - INTERVAL '1' DAY old JOIN u USING (id)",
            {"name": ["s.u.name"], "price": ["s.t.price"]},
        ),
        (
            "SELECT t.amount - o.price AS d FROM t JOIN t FOR VERSION AS OF 7 AS o ON o.id = t.id",
            {"d": ["s.t.amount", "s.t.price"]},
        ),
    ],
)
def test_a_snapshot_has_the_columns_that_the_statement_names(sql, expected):
    found = analysed(sql)
    assert (inputs(found), gaps(found), found["past_datasets"]) == (expected, ["time_travel"], ["trino.lake.s.t"])


@pytest.mark.parametrize("start", ["", "CREATE TABLE restored AS", "INSERT INTO u"])
def test_a_star_over_a_snapshot_never_stands_for_todays_columns(start):
    found = analysed(f"{start} SELECT * FROM t FOR VERSION AS OF 7")
    assert set(gaps(found)) == {"time_travel", "unknown_columns"}
    assert "amount" not in str(found)


@pytest.mark.parametrize("start", ["SELECT * FROM v", "WITH c AS (SELECT amount FROM t) SELECT * FROM c"])
def test_only_a_table_has_snapshots(start):
    found = analysed(f"{start} FOR VERSION AS OF 7")
    assert (inputs(found), gaps(found)) == ({"amount": ["s.t.amount"]}, [])


@pytest.mark.parametrize(
    ("sql", "tables", "expected"),
    [
        ('SELECT snapshot_id FROM "t$snapshots"', ['s."t$snapshots"'], []),
        ('SELECT lower_bounds FROM "t$files"', ["s.t", 's."t$files"'], ["metadata_values"]),
        ('SELECT "$path" FROM t', ["s.t"], ["metadata_values"]),
        ('SELECT "$file_size" FROM t', ["s.t"], []),
        ('SELECT t."$partition" FROM t', ["s.t"], ["metadata_values"]),
    ],
)
def test_metadata_that_shows_a_tables_values_is_a_gap(sql, tables, expected):
    found = analysed(sql)
    assert (found["upstream_tables"], gaps(found)) == ([each.replace('"', "") for each in tables], expected)


@pytest.mark.parametrize(
    ("sql", "operation", "expected"),
    [
        ("ALTER TABLE t EXECUTE optimize (file_size_threshold => '1MB') WHERE id = 1", None, []),
        ("ALTER TABLE t EXECUTE rollback_to_snapshot(7)", "rollback", ["time_travel"]),
        ("ALTER TABLE t EXECUTE add_files_from_table(schema_name => 's', table_name => 'u')", "execute", ["procedure"]),
        ("CALL lake.system.rollback_to_snapshot('s', 't', 7)", "rollback", ["time_travel"]),
        (
            "CALL system.rollback_to_snapshot(snapshot_id => 7, \"table\" => 'T', schema => 's')",
            "rollback",
            ["time_travel"],
        ),
        ("CALL system.sync_partition_metadata('s', table_name => 't', mode => 'ADD')", "execute", ["procedure"]),
        ("CALL system.rollback_to_snapshot('s', 't' || '2', 7)", None, ["procedure"]),
        ("CALL system.flush_metadata_cache()", None, ["procedure"]),
    ],
)
def test_a_procedure_that_changes_rows_writes_its_table(sql, operation, expected):
    found = analysed(sql)
    written = [(write["table"], write["operation"]) for write in found["writes"]]
    assert (written, gaps(found)) == ([("s.t", operation)] if operation else [], expected)


def gaps_of_each(*statements):
    return [gaps(each.lineage.to_dict()) for each in analyze_script(";".join(statements), "trino", CATALOG, **HERE)]


@pytest.mark.parametrize(
    ("option", "expected"), [("partitioned_by", ["unknown_columns"]), ("partitioning", [])], ids=["hive", "iceberg"]
)
def test_a_new_column_is_not_taken_to_follow_hives_partition_columns(option, expected):
    assert gaps_of_each(
        f"CREATE TABLE h (a int, p int) WITH ({option} = ARRAY['p'])",
        "INSERT INTO h SELECT id, amount FROM t",
        "ALTER TABLE h ADD COLUMN b int",
        "INSERT INTO h SELECT id, amount, 1 FROM t",
    ) == [[], [], [], expected]


def test_a_materialized_view_holds_nothing_until_it_is_refreshed():
    assert gaps_of_each(
        "CREATE MATERIALIZED VIEW m AS SELECT id FROM t", "TABLE m", "REFRESH MATERIALIZED VIEW m", "TABLE m"
    ) == [[], ["unrefreshed_view"], [], []]


@pytest.mark.parametrize(("ending", "expected"), [("", ["unrefreshed_view"]), ("WHEN STALE FAIL", [])])
def test_a_materialized_view_with_a_grace_period_may_be_passed_by(ending, expected):
    create = f"CREATE MATERIALIZED VIEW m GRACE PERIOD INTERVAL '1' HOUR {ending} AS SELECT id FROM t"
    assert gaps_of_each(create, *["REFRESH MATERIALIZED VIEW m", "TABLE m"] * 2) == [[], [], expected, [], expected]
