"""What an experiment cannot show of routines: exact inputs and roles, and the rest of the record."""

import psycopg
import pytest

from lineage.analysis import Catalog, analyze, analyze_routine, analyze_statement
from lineage.catalog.export import read_catalog
from lineage.model.catalog import Define, Refetch
from lineage.model.names import TableName, dotted
from tests.support.routines import called, last, lines, plpgsql

X, Y = "(SELECT max(x) FROM a)", "(SELECT max(y) FROM b)"
SYSTEM_VIEWS = "SELECT schemaname || '.' || viewname FROM pg_views WHERE schemaname ~ '^(pg_cat|information_)'"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"DECLARE v text := {X}; BEGIN v := {Y}; RETURN v; END", ["r: b.y"]),
        (
            f"DECLARE v text := {X}; BEGIN IF (SELECT max(m) FROM b) > 1 THEN v := {Y}; END IF; RETURN v; END",
            ["r: a.x b.y", "filter: b.m"],
        ),
        (f"BEGIN RETURN {X}; RETURN {Y}; END", ["r: a.x"]),
        (f"DECLARE v text := {X}; BEGIN DECLARE v text := {Y}; BEGIN END; RETURN v; END", ["r: a.x"]),
        ("DECLARE r a; BEGIN SELECT * INTO r FROM a; r.x := r.n; RETURN r.x; END", ["r: a.n"]),
        (f"DECLARE open text; BEGIN open = {X}; RETURN open; END", ["r: a.x"]),
        (f"DECLARE next text := {X}; BEGIN RETURN next; END", ["r: a.x"]),
        ("DECLARE v text; BEGIN v := max(x) FROM a WHERE id > 0; RETURN v; END", ["r: a.x", "filter: a.id"]),
        (f'DECLARE v CONSTANT a.x%TYPE COLLATE "C" NOT NULL DEFAULT {X}; BEGIN RETURN v; END', ["r: a.x"]),
        ("DECLARE r a%ROWTYPE[]; BEGIN SELECT array_agg(a) INTO r FROM a; RETURN (r[1]).x; END", ["r: a.x"]),
        (
            f"DECLARE v text; BEGIN v := {X}; PERFORM 1 / 0; v := ''; RETURN v;"
            " EXCEPTION WHEN raise_exception THEN RETURN v; END",
            ["r: a.x"],
        ),
        (
            "BEGIN INSERT INTO one SELECT x FROM a; RETURN ''; EXCEPTION WHEN OTHERS THEN RAISE LOG ''; RAISE; END",
            ["r:", "public.one.v <- a.x"],
        ),
        (
            "DECLARE u text; v text; w text; BEGIN LOOP u := v; v := w; w := x FROM a; EXIT WHEN random() > 0.5;"
            " END LOOP; RETURN u; END",
            ["r: a.x"],
        ),
        (
            "DECLARE v text NOT NULL := ''; w varchar(3); BEGIN v := x FROM a; w := y FROM b; RETURN '';"
            " EXCEPTION WHEN OTHERS THEN RETURN ''; END",
            ["r:", "filter: a.x b.y"],
        ),
        ("DECLARE r not_in_the_catalog; BEGIN SELECT x, n INTO r FROM a; RETURN r.second; END", ["r: a.n a.x"]),
        ("BEGIN UPDATE a SET n = n + 1; RETURN ''; END", ["r:", "public.a.n <- a.n"]),
        (
            "DECLARE v text; BEGIN SELECT count(*) INTO v FROM (SELECT DISTINCT x FROM a EXCEPT SELECT y FROM b) t;"
            " RETURN v; END",
            ["r:", "group: a.x b.y"],
        ),
        (f"BEGIN NOTIFY c; SET LOCAL work_mem = '1GB'; LOCK a; COMMIT AND NO CHAIN; RETURN {X}; END", ["r: a.x"]),
    ],
)
def test_a_body(body, expected):
    assert lines(called(body, call="SELECT f() AS r")) == expected


@pytest.mark.parametrize(
    ("condition", "branches"),
    [
        ("k = 'u'", "x"),
        ("k <> 'u' OR z IS NOT NULL", "y"),
        ("NOT k IN ('t', 'u')", "y"),
        ("k NOT IN ('t', NULL)", "y"),
        ("upper(k) || 'v' = ANY (ARRAY['Uv'])", "x"),
        ("z = 'u'", "y"),
        ("z IS NOT DISTINCT FROM NULL", "x"),
        ("(CASE k WHEN 'u' THEN 2 END) > 1", "x"),
        ("k BETWEEN 'a' AND 'b'", "xy"),
        ("k < 'v'", "xy"),
        ("k LIKE 'u'", "xy"),
        ("1 + 1 = 1", "xy"),
        ("(z || k) IS NULL", "x"),
        ("(NULL::text[] || k) IS NULL", "xy"),
        ("k::char(3) = 'u '", "xy"),
        ("(SELECT k FROM one) = 'u'", "xy"),
        ("k = 'u' FROM one", "xy"),
    ],
)
def test_only_constants_decide_a_branch(condition, branches):
    body = f"DECLARE k text := 'u'; z text; BEGIN IF {condition} THEN RETURN {X}; END IF; RETURN {Y}; END"
    [output] = called(body).lineage.column_lineage
    assert "".join(each.column for each in output.inputs) == branches


def test_the_literals_of_a_statement_decide_no_branch_since_its_shape_has_others():
    body = f"BEGIN IF k = 1 THEN RETURN {X}; END IF; RETURN {Y}; END"
    assert lines(called(body, "f(k int) RETURNS text", "SELECT f(1) AS r")) == ["r: a.x b.y"]


def test_a_call_names_what_was_followed_and_what_was_inferred():
    script = (
        "CREATE PROCEDURE p() LANGUAGE sql AS 'INSERT INTO one SELECT x FROM a';"
        + plpgsql("BEGIN CALL p(); INSERT INTO two VALUES (v); RETURN 1; END", "f(v text) RETURNS int")
        + "SELECT f(y) FROM b"
    )
    record = last(script).to_dict()
    assert (record["kind"], record["target"], record["coverage"]) == ("write", None, "complete")
    assert record["followed"] == [{"kind": "function", "name": "public.f"}, {"kind": "procedure", "name": "public.p"}]
    assert [(each["table"], each.get("inferred")) for each in record["sources"]] == [
        ("public.a", True),
        ("public.b", None),
    ]
    assert [(each["table"], each["inferred"], each["via"]) for each in record["writes"]] == [
        ("public.one", True, "public.p"),
        ("public.two", True, "public.f"),
    ]


def upstream(analysis):
    lineage = analysis.lineage
    return {write.table: [each.split(".")[-1] for each in lineage.upstream_of(write)] for write in lineage.writes}


def test_a_write_is_fed_only_by_the_tables_that_bear_on_it():
    apart = "INSERT INTO one SELECT x FROM a; INSERT INTO two SELECT y FROM b;"
    assert upstream(last(f"DO $$ BEGIN {apart} END $$")) == {"public.one": ["a"], "public.two": ["b"]}
    branch = "IF EXISTS (TABLE a) THEN INSERT INTO one VALUES (1); END IF; INSERT INTO two VALUES (1);"
    assert upstream(last(f"DO $$ BEGIN {branch} END $$")) == {"public.one": ["a"], "public.two": []}
    early = "PERFORM FROM a; IF NOT FOUND THEN RETURN; END IF; INSERT INTO two VALUES (1);"
    assert upstream(last(f"DO $$ BEGIN {early} END $$")) == {"public.two": ["a"]}
    counted = "DECLARE c int := (SELECT count(*) FROM b); BEGIN INSERT INTO one VALUES (c); END"
    assert upstream(last(f"DO $$ {counted} $$")) == {"public.one": ["b"]}


def test_creating_a_view_runs_nothing():
    analysis = called(f"BEGIN DELETE FROM one; RETURN {X}; END", call="CREATE VIEW v AS SELECT f() AS r")
    assert (analysis.kind, lines(analysis)) == ("ddl", ["create_view public.v", "r: a.x", "public.v.r <- a.x"])


def test_a_function_in_a_view_uses_the_search_path_of_the_session():
    script = """CREATE FUNCTION f() RETURNS text LANGUAGE sql AS 'SELECT x FROM a'; CREATE VIEW v AS SELECT f() AS r;
        CREATE SCHEMA other; CREATE TABLE other.a (x text); SET search_path = other; SELECT r FROM public.v"""
    assert last(script).lineage.upstream_tables == ["other.a"]


def test_overloads_that_types_cannot_tell_apart_are_united():
    script = f"""CREATE FUNCTION f(int) RETURNS text LANGUAGE sql RETURN {X};
        CREATE FUNCTION f(text) RETURNS text LANGUAGE sql RETURN {Y};
        SELECT f(1) AS a, f('1') AS b, f($1) AS c"""
    assert lines(last(script)) == ["a: a.x", "b: b.y", "c: a.x b.y"]


def test_a_temporary_table_outlives_the_call_that_fills_it():
    fill = "CREATE TEMP TABLE t AS SELECT x FROM a WHERE n > 0;"
    assert lines(last(f"DO $$ BEGIN {fill} END $$; TABLE t")) == ["x: a.x", "filter: a.n"]
    refill = "TRUNCATE t; INSERT INTO t SELECT y FROM b;"
    assert lines(last(f"{fill} DO $$ BEGIN {refill} END $$; TABLE t")) == ["x: b.y"]
    perhaps = f"IF random() > 0.5 THEN {refill} END IF;"
    assert lines(last(f"{fill} DO $$ BEGIN {perhaps} END $$; TABLE t")) == ["x: a.x b.y", "filter: a.n"]


def test_a_table_that_is_swapped_in_is_written_and_read_again_from_the_engine():
    swap = "CREATE TABLE new AS SELECT x AS v FROM a; DROP TABLE one; ALTER TABLE new RENAME TO one;"
    analysis = last(f"DO $$ BEGIN {swap} END $$")
    assert lines(analysis) == ["public.new.v <- a.x", "public.one.v <- a.x"]
    assert Refetch(TableName("db", "public", "one")) in analysis.changes
    assert not any(isinstance(change, Define) for change in analysis.changes)


def catalog_of(**routines):
    tables = {"db.public.a": {"x": "text", "shape": "public.geometry"}, "db.public.one": {"v": "text"}}
    return Catalog.from_dict({"tables": tables, "routines": {f"db.public.{k}": [v] for k, v in routines.items()}})


def dataset(name):
    return dotted(*name)


def test_a_routine_by_itself():
    body = "BEGIN INSERT INTO one VALUES (k); RETURN QUERY SELECT a.x FROM a WHERE a.x = k; END"
    arguments = [{"name": "k", "type": "text"}, {"name": "found_x", "type": "text", "mode": "table"}]
    catalog = catalog_of(
        f={"arguments": arguments, "language": "plpgsql", "body": body, "returns_set": True, "result": "text"}
    )
    [routine] = catalog.routines(TableName("db", "public", "f"))
    analysis = analyze_routine(routine, catalog, search_path=["public"], dataset=dataset)
    assert lines(analysis) == ["found_x: a.x", "filter: a.x", "public.one.v <-"]


def test_a_shape_asks_for_its_literals_only_if_they_spell_sql():
    def routine(body):
        return {"arguments": [{"name": "v", "type": "text"}], "result": "text", "language": "plpgsql", "body": body}

    catalog = catalog_of(
        picks=routine("DECLARE r text; BEGIN EXECUTE 'SELECT x FROM ' || $1 INTO r; RETURN r; END"),
        compares=routine("BEGIN RETURN (SELECT x FROM a WHERE x = $1); END"),
    )

    def shape(sql):
        return analyze_statement(sql, "postgres", catalog, database="db", search_path=["public"], dataset=dataset)

    assert (shape("SELECT picks('a') AS r").wants_literals, lines(shape("SELECT picks('a') AS r"))) == (
        True,
        ["r:", "gap dynamic_sql"],
    )
    assert not shape("SELECT compares('a')").wants_literals
    assert lines(analyze("SELECT picks('a') AS r", catalog=catalog)) == ["r: a.x"]


@pytest.mark.parametrize(
    ("routine", "gaps"),
    [
        ({"language": "c", "volatility": "immutable"}, []),
        ({"language": "c", "volatility": "stable", "extension": "postgis"}, []),
        ({"language": "sql", "volatility": "immutable", "extension": "postgis"}, []),
        ({"language": "internal", "kind": "aggregate", "extension": "postgis"}, []),
        ({"language": "c", "extension": "dblink"}, ["gap user_function"]),
        ({"language": "plpython3u", "volatility": "immutable"}, ["gap user_function"]),
    ],
)
def test_pure_functions_are_built_ins(routine, gaps):
    catalog = catalog_of(f={"arguments": [{"name": "g", "type": "public.geometry"}], "result": "text"} | routine)
    assert lines(analyze("SELECT f(shape) AS r FROM a", catalog=catalog)) == ["r: a.shape", *gaps]


def test_the_system_views_of_each_version_are_complete(each_postgres):
    catalog = Catalog.from_dict(read_catalog(each_postgres.url()))
    with psycopg.connect(each_postgres.url()) as connection:
        views = [name for (name,) in connection.execute(SYSTEM_VIEWS)]
    assert len(views) > 100
    assert {name: gaps for name in views if (gaps := analyze(f"TABLE {name}", catalog=catalog).lineage.gaps)} == {}


def test_a_query_that_trino_passes_through():
    catalog = Catalog.from_dict({"tables": {"pg.public.ledger": {"id": "integer", "amt": "double"}}})

    def passed(text):
        return lines(analyze(f"SELECT amt FROM TABLE(pg.system.query(query => {text}))", "trino", catalog, "lake"))

    assert passed("'select amt::float8 from public.ledger where id > 0'") == ["amt: ledger.amt", "filter: ledger.id"]
    assert passed("'select amt ' || 'from ledger'") == ["amt: ledger.amt"]
    assert passed("'select amt from missing'") == ["amt:", "gap unknown_table"]
    assert passed("?") == ["amt:", "gap dynamic_sql"]


@pytest.mark.parametrize(
    "call", ["ts_rewrite('a', 'SELECT x::tsquery, x::tsquery FROM a')", "(ts_stat('SELECT x::tsvector FROM a')).word"]
)
def test_a_query_that_a_built_in_function_runs(call):
    assert lines(last(f"SELECT {call} AS r")) == ["r: a.x"]
