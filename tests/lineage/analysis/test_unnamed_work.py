"""What the experiments in unnamed_work.sql cannot show: exact writes, roles, scripts and the deadline."""

import pytest

from lineage.analysis import Catalog, analyze_script, analyzer, deadline
from lineage.analysis.effects.inheritance import MOST_CHILDREN
from tests.support.routines import TABLES, called, last, lines, plpgsql

CHILD = "CREATE TABLE child () INHERITS (one);"
PAIR = "CREATE TYPE pair AS (p text, q numeric);"
GIVES_PAIR = "CREATE FUNCTION f() RETURNS SETOF pair LANGUAGE plperl AS 'x';"


def written(script):
    return [(each.table, each.inferred) for each in last(script).lineage.writes]


@pytest.mark.parametrize("sql", ["UPDATE one SET v = 'x'", "DELETE FROM one", "TRUNCATE one"])
def test_a_change_to_a_parent_is_one_to_its_children(sql):
    assert written(CHILD + sql) == [("public.one", False), ("public.child", True)]


@pytest.mark.parametrize("sql", ["UPDATE ONLY one SET v = 'x'", "TRUNCATE ONLY one", "INSERT INTO one VALUES ('x')"])
def test_some_writes_stay_in_the_parent(sql):
    assert written(CHILD + sql) == [("public.one", False)]


def test_a_parent_stands_for_many_children():
    children = "".join(f"CREATE TABLE child{n} () INHERITS (one);" for n in range(MOST_CHILDREN + 1))
    assert written(children + "DELETE FROM one") == [("public.one", False)]


def test_a_refresh_runs_functions_as_the_owner():
    script = """
        ALTER TABLE a ENABLE ROW LEVEL SECURITY;
        CREATE POLICY for_owner ON a TO ann USING (id = 1);
        CREATE POLICY for_caller ON a TO bob USING (n = 1);
        CREATE FUNCTION f() RETURNS text LANGUAGE sql AS 'SELECT x FROM a';
        CREATE MATERIALIZED VIEW m AS SELECT f();
        ALTER MATERIALIZED VIEW m OWNER TO ann;
        SET ROLE bob;
        REFRESH MATERIALIZED VIEW m"""
    catalog = Catalog.from_dict({"tables": {}, "roles": {"ann": {}, "bob": {}}})
    lineage = analyze_script(TABLES + script, catalog=catalog, database="db")[-1].lineage
    assert [each.name for each in lineage.followed if each.kind == "policy"] == ["public.a.for_owner"]


def test_a_script_learns_an_operator_class():
    script = """
        CREATE FUNCTION by_rate(l pair, r pair) RETURNS int LANGUAGE sql RETURN (SELECT max(id) FROM b);
        CREATE OPERATOR CLASS pairs DEFAULT FOR TYPE pair USING btree AS OPERATOR 1 <, FUNCTION 1 by_rate(pair, pair);
        SELECT 1 FROM a GROUP BY ROW(x, n)::pair"""
    grouped = {each.table: each.group_columns for each in last(PAIR + script).lineage.sources}
    assert grouped == {"public.a": ["n", "x"], "public.b": ["id"]}


@pytest.mark.parametrize(
    ("change", "columns"),
    [
        ("", ["p", "q"]),
        ("ALTER TYPE pair OWNER TO ann;", ["p", "q"]),
        ("ALTER TYPE pair ADD ATTRIBUTE r int, DROP ATTRIBUTE p, ALTER ATTRIBUTE q TYPE int;", ["q", "r"]),
        ("ALTER TYPE pair RENAME ATTRIBUTE p TO o;", ["o", "q"]),
        ("ALTER TYPE pair RENAME TO old; CREATE TYPE pair AS (z int, y int);", ["z", "y"]),
        ("DROP TYPE pair; CREATE TYPE pair AS ENUM ('p');", ["f"]),
    ],
)
def test_a_script_learns_composite_types(change, columns):
    lineage = last(PAIR + change + GIVES_PAIR + "SELECT * FROM f()").lineage
    assert [each.output for each in lineage.column_lineage] == columns


def test_past_the_deadline_a_routine_is_a_gap_and_the_rest_stands():
    with deadline.with_deadline(lambda: True):
        analysis = called("BEGIN RETURN (SELECT x FROM a); END", call="SELECT f() AS r, y FROM b")
    assert lines(analysis) == ["r:", "y: b.y", "gap user_function"]
    assert "public.f()" in analysis.lineage.gaps[0].detail


def test_a_deadline_that_passes_among_the_views_keeps_what_was_found(monkeypatch):
    monkeypatch.setattr(analyzer, "is_past_deadline", lambda: True)
    script = "CREATE VIEW w AS SELECT x FROM a;" + plpgsql("BEGIN RETURN (SELECT x FROM w); END")
    analysis = last(script + "SELECT f() AS r")
    assert lines(analysis) == ["r: a.x", "gap too_complex"]
    assert "public.f" in analysis.lineage.gaps[0].detail


@pytest.mark.parametrize(("item", "result"), [("PG_EXCEPTION_DETAIL", "r: a.x"), ("MESSAGE_TEXT", "r:")])
def test_only_the_detail_of_an_error_shows_the_row_that_was_refused(item, result):
    handler = f"EXCEPTION WHEN unique_violation THEN GET STACKED DIAGNOSTICS d = {item}; RETURN d;"
    body = f"DECLARE d text; BEGIN INSERT INTO one SELECT x FROM a; RETURN NULL; {handler} END"
    assert lines(called(body, call="SELECT f() AS r"))[0] == result


def test_a_row_that_json_fills_keeps_its_fields_apart():
    body = "DECLARE r a; BEGIN SELECT * INTO r FROM a; r := jsonb_populate_record(r, (SELECT y::jsonb FROM b));"
    assert lines(called(body + "RETURN r.x; END", call="SELECT f() AS r")) == ["r: a.x b.y"]


def test_a_temporary_column_takes_the_inputs_of_its_conversion():
    script = "CREATE TEMP TABLE t AS SELECT x, n FROM a; ALTER TABLE t ALTER x TYPE text USING x || n;"
    assert lines(last(script + "SELECT x FROM t")) == ["x: a.n a.x"]
