"""Bodies that cannot be followed, or only in part, and the literals that must not get out of any body."""

import random

import pytest

from lineage.analysis.routines import embedded
from tests.support.experiments.generator import Writer
from tests.support.routines import called, last, lines, plpgsql


def gaps(analysis):
    return [(gap.code, gap.detail) for gap in analysis.lineage.gaps]


@pytest.mark.parametrize(
    "body",
    ["BEGIN IF THEN END", "BEGIN RETURN 'never closed; END", "", "BEGIN " * 2000, "BEGIN RETURN (((1; END", "DECLARE"],
)
def test_a_body_that_cannot_be_parsed_is_a_gap_and_the_rest_stands(body):
    analysis = called(body, "f(v text) RETURNS text", "SELECT f(x) AS r, n FROM a")
    assert lines(analysis) == ["r: a.x", "n: a.n", "gap user_function"]
    assert gaps(analysis)[0][1].startswith("public.f(text) could not be followed: ")
    assert analysis.lineage.followed == []


def test_one_statement_that_cannot_be_parsed_leaves_the_others():
    analysis = last("DO $$ BEGIN FROBNICATE a; INSERT INTO one SELECT x FROM a; END $$")
    assert (analysis.lineage.coverage, lines(analysis)) == ("partial", ["gap procedure", "public.one.v <- a.x"])


def test_another_language_is_named():
    analysis = last("CREATE PROCEDURE p() LANGUAGE plperl AS 'x'; CALL p()")
    assert analysis.lineage.coverage == "opaque"
    assert gaps(analysis) == [("procedure", "public.p() could not be followed: it is written in plperl")]


def test_a_function_of_another_language_still_has_its_columns():
    script = "CREATE FUNCTION f(text) RETURNS TABLE (p int, q int) LANGUAGE plperl AS 'x'; SELECT f.* FROM a, f(x)"
    assert lines(last(script)) == ["p: a.x", "q: a.x", "gap user_function"]


def test_past_the_budget_a_routine_is_a_gap_and_the_rest_stands(monkeypatch):
    monkeypatch.setattr(embedded, "MAX_STEPS", 2000)
    body = "BEGIN INSERT INTO one SELECT x FROM a;" + "PERFORM 1;" * 200 + "RETURN 1; END"
    analysis = called(body, call="SELECT f() AS r, y FROM b")
    assert lines(analysis) == ["r:", "y: b.y", "gap user_function", "public.one.v <- a.x"]
    assert "public.f()" in gaps(analysis)[0][1]


def test_calls_that_double_at_each_level_are_followed_once():
    script = "CREATE FUNCTION f0(v text) RETURNS text LANGUAGE sql RETURN v;"
    for n in range(1, 31):
        script += f"CREATE FUNCTION f{n}(v text) RETURNS text LANGUAGE sql RETURN f{n - 1}(v) || f{n - 1}(v);"
    assert lines(last(script + "SELECT f30(x) AS r FROM a")) == ["r: a.x"]


def test_routines_that_all_call_each_other_are_followed_once_a_round():
    calls = " || ".join(f"f{n}(w, v)" for n in range(10))
    body = f"BEGIN IF random() > 0.5 THEN RETURN v; END IF; RETURN {calls}; END"
    script = "".join(plpgsql(body, f"f{n}(v text, w text) RETURNS text") for n in range(10))
    assert lines(last(script + "SELECT f0(x, y) AS r, f0(y, y) AS s FROM a, b")) == ["r: a.x b.y", "s: b.y"]


def test_too_long_a_chain_of_calls_is_a_gap():
    script = "".join(plpgsql(f"BEGIN RETURN f{n + 1}(); END", f"f{n}() RETURNS text") for n in range(60))
    assert [code for code, _ in gaps(last(script + "SELECT f0()"))] == ["user_function"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("format('SELECT y FROM b WHERE y = %L', v)", ["r: b.y", "filter: a.x b.y"]),
        ("'SELECT y FROM b WHERE id = ' || k", ["r: b.y", "filter: a.id b.id"]),
        ("concat('SELECT ', quote_nullable(v))", ["r: a.x"]),
        ("replace('SELECT y FROM @', '@', 'b')", ["r: b.y"]),
        ("CASE WHEN k > 0 THEN 'SELECT x FROM a' ELSE 'SELECT y FROM b' END", ["r: a.x b.y"]),
        ("spelled('b')", ["r: b.y"]),
        ("format('SELECT y FROM %I', v)", ["r:", "filter: a.x", "gap dynamic_sql"]),
        ("'SELECT y FROM b WHERE y = ''' || v || ''''", ["r:", "filter: a.x", "gap dynamic_sql"]),
        ("'SELECT y FROM b' || k", ["r:", "filter: a.id", "gap dynamic_sql"]),
        ("'SELECT y, m FROM b ORDER BY ' || k", ["r:", "filter: a.id", "gap dynamic_sql"]),
        ("'SELECT y FROM b' || repeat(' ', k)", ["r:", "filter: a.id", "gap dynamic_sql"]),
    ],
)
def test_dynamic_sql(text, expected):
    script = "CREATE FUNCTION spelled(t text) RETURNS text LANGUAGE sql RETURN 'SELECT y FROM ' || t;"
    script += plpgsql(f"DECLARE r text; BEGIN EXECUTE {text} INTO r; RETURN r; END", "f(v text, k int) RETURNS text")
    assert lines(last(script + "SELECT f(x, id) AS r FROM a")) == expected


@pytest.mark.parametrize(
    ("loop", "names"),
    [
        ("FOR r IN SELECT * FROM (VALUES ('x', 'a'), ('y', 'b')) AS v(c, t)", "r.c, r.t"),
        ("FOR c, t IN VALUES ('x', 'a'), ('y', 'b')", "c, t"),
        ("FOR t IN SELECT unnest(ARRAY['a', 'b'])", "CASE t WHEN 'a' THEN 'x' ELSE 'y' END, t"),
    ],
)
def test_a_loop_over_listed_names_keeps_them_in_pairs(loop, names):
    execute = f"EXECUTE format('INSERT INTO one SELECT %I FROM %I', {names});"
    analysis = last(f"DO $$ DECLARE r record; c text; t text; BEGIN {loop} LOOP {execute} END LOOP; END $$")
    assert lines(analysis) == ["public.one.v <- a.x b.y"]


@pytest.mark.parametrize(
    "body",
    [
        "DECLARE q text := 'SELECT 1'; BEGIN WHILE random() > 0.5 LOOP q := q || ', 1'; END LOOP; EXECUTE q; END",
        "DECLARE c refcursor := 'opened elsewhere'; v text; BEGIN FETCH c INTO v; END",
        "BEGIN IF random() > 0.5 THEN SET search_path = other; END IF; PERFORM FROM a; END",
        "BEGIN PERFORM set_config('search_path', 'other', true); END",
        "BEGIN CREATE OR REPLACE FUNCTION f() RETURNS text LANGUAGE sql AS 'SELECT x FROM a'; PERFORM f(); END",
    ],
)
def test_what_cannot_be_known_is_a_gap(body):
    assert last(plpgsql("BEGIN RETURN ''; END") + f"DO $$ {body} $$").lineage.gaps


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO one SELECT x || 'hush' || 31337 FROM a WHERE x <> $q$hush$q$ /* hush */",
        "IF (SELECT x FROM a) = E'hush' THEN RAISE 'hush'; END IF",
        "EXECUTE 'INSERT INTO one SELECT hush.x || 1 FROM a AS hush WHERE hush.x > ''hush'''",
        "EXECUTE 'INSERT INTO hush SELECT x FROM a'",
        "EXECUTE 'INSERT INTO one (hush) SELECT hush(x) FROM a'",
        "EXECUTE 'SELECT hush FROM hush.hush' INTO r",
        "EXECUTE 'SELECT hush(x) FROM a' INTO r",
        "EXECUTE 'CALL hush()'",
        "EXECUTE 'hush hush'",
        "CREATE TEMP VIEW v AS SELECT 'hush' AS c",
        "CREATE TEMP TABLE t (c text DEFAULT 'hush'); INSERT INTO t DEFAULT VALUES",
        "SET search_path = 'hush'; INSERT INTO nowhere VALUES (1)",
        "DO LANGUAGE 'hush' 'hush'",
        "EXCEPTION WHEN SQLSTATE '31337' THEN RETURN 'hush'",
        "'hush' 'hush'",
    ],
)
def test_no_literal_of_a_body_gets_out(statement):
    analysis = called(f"DECLARE r text; BEGIN {statement}; RETURN r || 'hush'; END")
    assert "internal_error" not in repr(analysis)
    assert "hush" not in repr(analysis).lower()
    assert "31337" not in repr(analysis)


def test_a_damaged_body_never_breaks_the_analysis():
    rng = random.Random(1)
    for _ in range(150):
        head, body, _ = Writer(rng).function(0).split("$f$")
        words = body.replace(";", " ; ").split()
        at = rng.randrange(len(words))
        words[at : at + rng.randint(0, 2)] = rng.sample(words, rng.randint(0, 2))
        analysis = last(f"{head} $f$ {' '.join(words)} $f$; SELECT f0(x), n FROM a")
        assert lines(analysis)[1] == "n: a.n", " ".join(words)
