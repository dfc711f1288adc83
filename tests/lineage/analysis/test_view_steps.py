"""Views as steps: `through` in a record, and the facts from which the graph and the lists are made."""

import pytest

from lineage import Catalog, analyze
from lineage.analysis import analyze_script
from lineage.model.analysis import view_query_sql
from lineage.model.names import TableName

VIEWS = {
    "cents": ("SELECT id, region, revenue * 100 AS amount, cost FROM sales WHERE year > 2020", "id region amount cost"),
    "big": ("SELECT region, sum(amount) AS total, count(*) AS n FROM cents WHERE id > 5 GROUP BY 1", "region total n"),
    "both": ("SELECT c.amount + b.total AS x FROM cents c JOIN big b ON b.region = c.region", "x"),
    "undescribed": ("SELECT cost AS c FROM sales", ""),
}
CATALOG = Catalog.from_dict(
    {
        "tables": {"shop.public.sales": ["id", "region", "revenue", "cost", "year"], "shop.public.out": ["a", "b"]},
        "views": {
            f"shop.public.{name}": {"sql": sql, "columns": names.split()} for name, (sql, names) in VIEWS.items()
        },
    }
)
BOTH_ENGINES = pytest.mark.parametrize("dialect", ["postgres", "trino"])


def of(script, dialect="postgres"):
    lineage = analyze_script(script, dialect, CATALOG, search_path=["public"])[-1].lineage
    assert lineage.gaps == []
    return lineage


def short(dataset):
    return dataset.rpartition(".")[2]


def steps(output):
    return [(f"{short(step.dataset)}.{step.column}", step.expression) for step in output.through]


def inputs(output):
    return [f"{each.table}.{each.column}" for each in output.inputs]


def used(sources, role="columns_read"):
    return {short(source.dataset): " ".join(getattr(source, role)) for source in sources}


def listed(columns):
    return {short(dataset): " ".join(names) for dataset, names in columns.items()}


@BOTH_ENGINES
def test_an_output_names_the_view_column_that_it_passes_through(dialect):
    [output] = analyze("SELECT sum(amount) FROM cents", dialect, CATALOG).to_dict()["column_lineage"]
    assert [each["column"] for each in output["inputs"]] == ["revenue"]
    assert output["through"] == [
        {"dataset": f"{dialect}.shop.public.cents", "column": "amount", "expression": "revenue * ?"}
    ]


@BOTH_ENGINES
def test_nested_views_come_each_before_what_it_is_made_from(dialect):
    assert steps(of('SELECT x FROM "both"', dialect).column_lineage[0]) == [
        ("both.x", "c.amount + b.total"),
        ("big.total", "sum(amount)"),
        ("cents.amount", "revenue * ?"),
    ]
    region, count = of("SELECT region, n FROM big", dialect).column_lineage
    assert steps(region) == [("big.region", None), ("cents.region", None)]
    assert (steps(count), inputs(count)) == ([("big.n", "count(*)")], [])


def test_a_statement_without_views_has_no_steps():
    lineage = of("SELECT revenue FROM sales")
    assert (lineage.views_as_tables, lineage.view_sources, lineage.direct.sources) == (None, [], lineage.sources)
    assert "through" not in lineage.to_dict()["column_lineage"][0]


def test_the_direct_lineage_takes_views_as_tables():
    lineage = of("SELECT b.total + s.revenue FROM big b JOIN sales s USING (region) WHERE b.n > 1")
    [output] = lineage.direct.column_lineage
    assert (inputs(output), output.transformation) == (["big.total", "sales.revenue"], "+")
    assert used(lineage.direct.sources) == {"big": "n region total", "sales": "region revenue"}
    assert used(lineage.direct.sources, "filter_columns") == {"big": "n", "sales": ""}
    assert used(of("SELECT count(*) FROM big").direct.sources) == {"big": ""}


def test_view_columns_are_used_at_any_depth_and_by_the_views_own_conditions():
    lineage = of("SELECT n FROM big ORDER BY total")
    assert used(lineage.view_sources) == {"big": "n total", "cents": "amount id region"}
    assert used(lineage.view_sources, "sort_columns") == {"big": "total", "cents": "amount"}
    assert used(lineage.view_sources, "filter_columns") == {"big": "", "cents": "id"}
    assert listed(lineage.view_dependencies) == {"cents": "amount id region", "sales": "cost id region revenue year"}


def test_a_views_own_query_has_one_level():
    lineage = of(view_query_sql(TableName("shop", "public", "big"))).without_writes()
    assert [inputs(each) for each in lineage.column_lineage] == [["sales.region"], ["sales.revenue"], []]
    assert [inputs(each) for each in lineage.direct.column_lineage] == [["cents.region"], ["cents.amount"], []]
    assert (lineage.views, lineage.writes, lineage.direct.writes) == (["public.cents"], [], [])


def test_a_view_whose_columns_the_catalog_lacks_is_a_step():
    assert steps(of("SELECT * FROM undescribed").column_lineage[0]) == [("undescribed.c", None)]


def test_writes_and_what_they_return_have_steps():
    lineage = of("UPDATE out SET a = c.amount FROM cents c WHERE c.id = out.b RETURNING c.cost")
    assert steps(lineage.writes[0].column_lineage[0]) == [("cents.amount", "revenue * ?")]
    assert steps(lineage.returning[0]) == [("cents.cost", None)]


def test_a_write_through_views_uses_their_columns_and_reaches_the_table():
    lineage = of("CREATE VIEW outer_view AS TABLE cents; UPDATE outer_view SET cost = amount WHERE region = 'x'")
    [write] = lineage.direct.writes
    assert (write.table, inputs(write.column_lineage[0])) == ("public.sales", ["outer_view.amount"])
    assert used(lineage.direct.sources) == {"outer_view": "amount region"}


@pytest.mark.parametrize(("create", "name"), [("CREATE TEMP VIEW", "brief"), ("CREATE VIEW", "out__dbt_tmp")])
def test_a_view_that_does_not_last_is_a_step_in_the_record_and_not_in_the_graph(create, name):
    lineage = of(f"{create} {name} AS SELECT amount + 1 AS a FROM cents; SELECT a FROM {name}")
    assert steps(lineage.column_lineage[0]) == [(f"{name}.a", "amount + ?"), ("cents.amount", "revenue * ?")]
    assert inputs(lineage.direct.column_lineage[0]) == ["cents.amount"]


def test_a_temporary_table_keeps_the_steps_that_filled_it():
    lineage = of("""
        CREATE TEMP TABLE staged AS SELECT amount FROM cents WHERE region = 'x';
        INSERT INTO staged SELECT cost FROM sales;
        ALTER TABLE staged RENAME amount TO a;
        CREATE OR REPLACE VIEW cents AS SELECT id, region, revenue / 2 AS amount, cost FROM sales;
        INSERT INTO out (a) SELECT a FROM staged""")
    assert steps(lineage.column_lineage[0]) == [("cents.amount", "revenue * ?")]
    assert inputs(lineage.direct.column_lineage[0]) == ["cents.amount", "sales.cost"]
    assert used(lineage.direct.sources, "filter_columns") == {"cents": "region", "sales": ""}
    assert used(lineage.view_sources) == {"cents": "amount region"}
    emptied = of("CREATE TEMP TABLE staged AS TABLE cents; TRUNCATE staged; TABLE staged")
    assert (emptied.views_as_tables, steps(emptied.column_lineage[0])) == (None, [])


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT a, b FROM out", {}),
        ("SELECT * FROM out", {"out": "a b"}),
        ("SELECT to_json(o) FROM out o WHERE a > 1", {"out": "b"}),
        ("SELECT b FROM (TABLE out) o", {"out": "a"}),
        ("SELECT * FROM out ORDER BY 1", {"out": "b"}),
        ("SELECT EXISTS (SELECT * FROM out)", {}),
        ("SELECT *, cost + 1 FROM cents ORDER BY id", {"cents": "amount region", "sales": "region revenue"}),
    ],
)
def test_columns_that_only_a_star_reads(sql, expected):
    assert listed(of(sql).star_columns) == expected


@pytest.mark.parametrize(
    ("clauses", "expected"),
    [
        ("GROUP BY id HAVING count(*) > 9", [("filter", "count(*) > ?", "")]),
        ("WHERE false", [("filter", "false", "")]),
        ("JOIN out ON a = id AND b = cost", []),
        ("JOIN LATERAL (SELECT 1) one ON true", []),
        ("JOIN out ON a = id AND cost > 5", [("join", "a = id AND cost > ?", "a id cost")]),
        (", out WHERE a = id OR b = id", [("join", "a = id OR b = id", "a id b")]),
        (
            "WHERE NOT EXISTS (SELECT 1 FROM out WHERE a = id)",
            [("filter", "NOT EXISTS (SELECT ? FROM out WHERE a = id)", "a id")],
        ),
        (
            "WHERE id NOT IN (SELECT a FROM out WHERE b > 1)",
            [("filter", "id NOT IN (SELECT a FROM out WHERE b > ?)", "id a b")],
        ),
    ],
)
@BOTH_ENGINES
def test_each_condition_is_one_step_with_its_whole_text(dialect, clauses, expected):
    found = of(f"SELECT id FROM sales {clauses}", dialect).transformations
    assert [(each.type, each.expression, " ".join(each.columns)) for each in found if each.expression] == expected
