"""The fields of the public analysis."""

import json
import pickle

import pytest

from lineage import Catalog, analyze
from lineage.analysis import analyze_script
from tests.support.cases import small_catalog

SALES = Catalog.from_dict({"tables": {"shop.public.sales": {"region": "text", "revenue": "numeric", "year": "int"}}})


def of(sql, dialect="postgres"):
    return analyze_script(sql, dialect, small_catalog(), search_path=["public"])[-1].to_dict()


@pytest.mark.parametrize("dialect", ["postgres", "trino"])
def test_the_whole_analysis(dialect):
    sql = "SELECT region, SUM(revenue) FROM sales WHERE year = 2025 GROUP BY region"
    dataset = f"{dialect}.shop.public.sales"
    sales = {"table": "sales", "schema": "public", "dataset": dataset}
    assert analyze(sql, dialect, SALES, "shop", ["public"]).to_dict() == {
        "upstream_tables": ["public.sales"],
        "column_lineage": [
            {
                "output": "region",
                "kind": "direct",
                "transformation": None,
                "inputs": [sales | {"column": "region"}],
                "expression": None,
            },
            {
                "output": "sum_revenue",
                "kind": "aggregation",
                "transformation": "SUM",
                "inputs": [sales | {"column": "revenue"}],
                "expression": "SUM(revenue)",
            },
        ],
        "sources": [
            {
                "table": "public.sales",
                "dataset": dataset,
                "columns_read": ["region", "revenue", "year"],
                "filter_columns": ["year"],
                "join_columns": [],
                "group_columns": ["region"],
                "sort_columns": [],
            }
        ],
        "joins": [],
        "transformations": [
            {"type": "aggregation", "function": "SUM", "input_column": "revenue", "output_alias": "sum_revenue"},
            {"type": "group_by", "columns": ["region"]},
            {"type": "filter", "columns": ["year"], "expression": "year = ?"},
        ],
        "views": [],
        "view_datasets": [],
        "target": None,
        "writes": [],
        "returning": [],
        "kind": "read",
        "coverage": "complete",
        "gaps": [],
    }


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x", ("x", "direct", None, None)),
        ("x NOT LIKE 'a'", ("x_expr", "derived", "NOT LIKE", "x NOT LIKE ?")),
        ("x::text", ("x", "derived", "CAST", "x::text")),
        ("x * /* why */ 100 - id", ("x_id_expr", "derived", "-", "x * ? - id")),
        ("tags ->> 'k' AS k", ("k", "derived", "->>", "tags ->> ?")),
        ("upper(lower(x))", ("upper_x", "derived", "UPPER", "upper(lower(x))")),
        ("CASE WHEN x > 1 THEN 'a' END", ("case_x", "derived", "CASE", "CASE WHEN x > ? THEN ? END")),
        ("round(avg(x), 2)", ("round_x", "aggregation", "AVG", "round(avg(x), ?)")),
        ("count(*)", ("count", "aggregation", "COUNT", "count(*)")),
        ("1 + sum(max(x)) OVER ()", ("x_expr", "window", "SUM", "? + sum(max(x)) OVER ()")),
        ("42", ("column1", "constant", None, "?")),
        ("mine(1)", ("mine", "derived", "MINE", "mine(?)")),
        ("now()", ("now", "constant", "NOW", "now()")),
    ],
)
def test_how_an_output_is_described(expression, expected):
    for sql in (f"SELECT {expression} FROM a", f"WITH c AS (SELECT {expression} FROM a) SELECT * FROM (TABLE c) s"):
        [output] = of(sql)["column_lineage"]
        assert (output["output"], output["kind"], output["transformation"], output["expression"]) == expected


def test_several_inputs_keep_their_order():
    assert of("SELECT x - id AS d FROM a")["transformations"] == [
        {"type": "derived", "function": "-", "input_column": "x", "output_alias": "d", "input_columns": ["x", "id"]}
    ]


@pytest.mark.parametrize(
    ("clause", "pairs"),
    [
        ("a LEFT JOIN b ON b.id = a.x AND y > 1", [("left", "a.x", "b.id")]),
        ("a FULL JOIN b USING (id)", [("full", "a.id", "b.id")]),
        ("a, b WHERE y = x AND a.id = x", [("inner", "a.x", "b.y")]),
        ("a p, a q WHERE p.id = q.x", [("inner", "a.id", "a.x")]),
        ("a WHERE EXISTS (SELECT FROM b, t WHERE y = a.x)", []),
        ("a, b WHERE x = (SELECT z FROM t WHERE t.id = b.id)", []),
    ],
)
def test_join_pairs(clause, pairs):
    def name(column):
        return f"{column['table']}.{column['column']}"

    joins = of(f"SELECT 1 FROM {clause}")["joins"]
    assert [(join["type"], name(join["left"]), name(join["right"])) for join in joins] == pairs


@pytest.mark.parametrize(
    ("sql", "kind"),
    [
        ("SELECT 1", "read"),
        ("SELECT version()", "catalog"),
        ("SELECT * FROM pg_settings", "catalog"),
        ("SELECT relname FROM pg_class, a", "read"),
        ("WITH d AS (DELETE FROM t) SELECT 1", "write"),
        ("CREATE TABLE n AS TABLE a", "write"),
        ("CREATE VIEW n AS TABLE a", "ddl"),
        ("GRANT SELECT ON a TO public", "ddl"),
        ("SET search_path = s", "session"),
        ("VACUUM a", "other"),
        ("INSERT INTO", "write"),
    ],
)
def test_kind(sql, kind):
    assert of(sql)["kind"] == kind


def test_writes_has_every_table_and_the_target_first():
    analysis = of("WITH d AS (UPDATE b SET y = id RETURNING y) INSERT INTO t (x) TABLE d RETURNING z")
    written = [(write["table"], [each["output"] for each in write["column_lineage"]]) for write in analysis["writes"]]
    assert written == [("public.t", ["x"]), ("public.b", ["y"])]
    assert analysis["target"] == {"table": "public.t", "dataset": "postgres.db.public.t", "operation": "insert"}
    assert [each["output"] for each in analysis["returning"]] == ["z"]


def test_a_table_is_upstream_when_only_its_rows_are_counted_but_not_when_it_is_only_written():
    assert of("INSERT INTO t (x) SELECT count(*) FROM a")["upstream_tables"] == ["public.a"]


def test_views_and_temporary_tables_are_listed_and_a_temporary_one_is_not_written():
    script = "CREATE VIEW v AS TABLE b; CREATE TEMP TABLE w AS TABLE v"
    assert (of(script)["target"]["temporary"], of(script)["writes"]) == (True, [])
    analysis = of(f"{script}; SELECT 1 FROM v, w")
    assert (analysis["views"], analysis["view_datasets"]) == (["pg_temp.w", "public.v"], ["postgres.db.public.v"])
    assert analysis["upstream_tables"] == ["public.b"]


def test_names_with_dots_and_other_catalogs():
    catalog = Catalog.from_dict({"tables": {'far.s."a.b"': {"c.d": "int"}}})
    [source] = analyze('SELECT * FROM far.s."a.b"', "trino", catalog, "near").to_dict()["sources"]
    assert (source["table"], source["dataset"], source["columns_read"]) == ('far.s."a.b"', 'trino.far.s."a.b"', ["c.d"])


def test_a_gap_names_what_is_unknown():
    details = " ".join(gap["detail"] for gap in of("SELECT id, mine(t.nope) FROM a, t, s.missing")["gaps"])
    assert all(name in details for name in ("id", "mine()", "t.nope", "s.missing"))


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE VIEW v AS SELECT x || 'planted' AS k FROM a WHERE x <> $$planted$$; SELECT k FROM v /* planted */",
        "SELECT interval 'planted', extract('planted' FROM x), 7654321 FROM a",
        "SELECT FROM 'planted' 7654321",
    ],
)
def test_no_literal_is_kept(sql):
    text = json.dumps(of(sql))
    assert "planted" not in text and "7654321" not in text


def test_an_analysis_crosses_processes():
    analysis = analyze("CREATE TEMP TABLE w AS SELECT x FROM a", catalog=small_catalog())
    assert pickle.loads(pickle.dumps(analysis)) == analysis
