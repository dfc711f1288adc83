import re
from random import Random

import pytest

from lineage.sqltext import name_value, statements, string_value, templates, tokens
from lineage.sqltext.messages import Message


def one(sql, dialect="postgres"):
    (statement,) = statements(sql, dialect)
    return statement


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a<-1", ["a", "<", "-", "1"]),
        ("a@-1", ["a", "@-", "1"]),
        ("a->>'b'::c", ["a", "->>", "'b'", "::", "c"]),
        ("a+--b\n*/*c*/~/*d*/", ["a", "+", "--b", "*", "/*c*/", "~", "/*d*/"]),
        ("f(a=>1, b:=.5e3)", ["f", "(", "a", "=>", "1", ",", "b", ":=", ".5e3", ")"]),
        ("a$$b $1 $x$;$$;$x$", ["a$$b", "$1", "$x$;$$;$x$"]),
        ("1_000 0xFF 1..2", ["1_000", "0xFF", "1", "..", "2"]),
    ],
)
def test_postgres_tokens(text, expected):
    assert [token.text for token in tokens(text, "postgres")] == expected


def test_names_are_folded_as_the_engine_folds_them():
    found = tokens(f'ÄB "A""b" U&"d!0061t" UESCAPE \'!\' {"é" * 40}', "postgres")
    assert [name_value(token, "postgres") for token in found] == ["Äb", 'A"b', "dat", "é" * 31]
    assert [name_value(token, "trino") for token in tokens('ÄB "Ab"', "trino")] == ["äb", "ab"]


def test_a_surrogate_pair_is_one_character():
    assert [string_value(t) for t in tokens(r"E'\ud83d\ude00', U&'\d83d\de00'", "postgres")[::2]] == ["😀", "😀"]


@pytest.mark.parametrize(
    ("dialect", "text", "expected"),
    [
        ("postgres", " ; /* c */ ;-- d", []),
        ("postgres", " SELECT 1 ;\r\n", ["SELECT 1"]),
        ("postgres", "SELECT 1; /*c*/", ["SELECT 1 /*c*/"]),
        ("postgres", "a;;b /* /* */ ; */", ["a", "b /* /* */ ; */"]),
        ("trino", "a /* /* */ ; b", ["a /* /* */", "b"]),
        ("trino", r"SELECT e'\'; b", [r"SELECT e'\'", "b"]),
        ("postgres", "SELECT 'never; ends", ["SELECT 'never; ends"]),
    ],
)
def test_splitting(dialect, text, expected):
    assert [statement.sql for statement in statements(text, dialect)] == expected


def test_a_trino_inline_function_is_part_of_its_query():
    query = """WITH FUNCTION f(x int) RETURNS int BEGIN
        DECLARE a int DEFAULT CASE WHEN x > 0 THEN 1 END;
        IF x > 1 THEN BEGIN SET a = 2; END; END IF;
        CASE x WHEN 1 THEN SET a = 3; END CASE;
        REPEAT SET a = a + 1; UNTIL a > 5 END REPEAT;
        WHILE a < 9 DO SET a = a + 1; END WHILE;
        RETURN a;
    END SELECT f(1)"""
    assert [each.sql for each in statements(f"{query}; SELECT begin FROM t; USE s", "trino")][::2] == [query, "USE s"]


def test_comments_at_the_ends():
    assert one("/*a*/ -- b\nSELECT /*inner*/ 1 /* c */; --d").comments == ("a", "b", "c", "d")
    first, second, third = statements("/*a*/ SELECT 1; /*b*/ SELECT 2 /*c*/; SELECT 3; /*d*/", "postgres")
    assert (first.comments, second.comments, third.comments) == (("a",), ("b", "c"), ())
    assert first.outer_comments == third.outer_comments == ("a", "d")


def test_statements_that_differ_in_literals_blanks_and_comments_share_a_form():
    form = one("SELECT a FROM t WHERE b IN (1, 2) AND c = 'x'").form
    assert one("/*l*/ SELECT a\n FROM t WHERE b IN (7, 8, 9) AND c = $$y$$;").form is form
    assert form.masked == "SELECT a FROM t WHERE b IN (?) AND c = ?"
    assert one("SELECT a, b FROM t ORDER BY 1").form is not one("SELECT a, b FROM t ORDER BY 2").form


@pytest.mark.parametrize(
    ("sql", "neutral"),
    [
        ("SELECT 7, 7.5, 7e7, 'a', E'\\'', X'7f', b'1', $2", "SELECT 1, 1.0, 1e0, '?', '?', X'00', B'0', $2"),
        ("SELECT DATE '2020-02-02' + INTERVAL '7' DAY", "SELECT DATE '?' + INTERVAL '?' DAY"),
        ("SELECT a::numeric(7, 2), round(a, 7)", "SELECT a::numeric(7, 2), round(a, 1)"),
        ("SELECT DISTINCT ON (2, 3) 7, 8, 9", "SELECT DISTINCT ON (2, 3) 1, 1, 1"),
        ("SELECT 7 GROUP BY 2, ROLLUP (3, (4, a)), f(7, 7)", "SELECT 1 GROUP BY 2, ROLLUP (3, (4, a)), f(1, 1)"),
        ("TABLE t ORDER BY 2 DESC, 7 + a, a + 7, 3 LIMIT 7", "TABLE t ORDER BY 2 DESC, 1 + a, a + 1, 3 LIMIT 1"),
        ("SELECT a GROUP BY 2 UNION SELECT 7, 7", "SELECT a GROUP BY 2 UNION SELECT 1, 1"),
        ("SELECT f(a ORDER BY 7) OVER (ORDER BY 7)", "SELECT f(a ORDER BY 1) OVER (ORDER BY 1)"),
        ("SELECT ((SELECT a, b) ORDER BY 2)", "SELECT ((SELECT a, b) ORDER BY 2)"),
        ("SELECT a IN (7, b, 8, 9, c + 7, c + 8)", "SELECT a IN (1, b, c + 1)"),
        ("SELECT (a, b) IN ((7, 'x'), (8, 'y'))", "SELECT (a, b) IN ((1, '?'))"),
        ("SELECT (a, b) IN (SELECT c, c, c FROM t)", "SELECT (a, b) IN (SELECT c, c, c FROM t)"),
        ("VALUES (7, 7), (8, 8), (8, (TABLE t)) ORDER BY 2, 2", "VALUES (1, 1), (1, (TABLE t)) ORDER BY 2, 2"),
        ("INSERT INTO t VALUES (f(7)), (f(8)) RETURNING (a), (a)", "INSERT INTO t VALUES (f(1)) RETURNING (a), (a)"),
        ("CREATE TABLE t AS VALUES (f(7)), (f(8))", "CREATE TABLE t AS VALUES (f(1))"),
        ("COPY t FROM '/x' (FORMAT csv, NULL 'n')", "COPY t FROM '?' (FORMAT csv, NULL '?')"),
        ("EXPLAIN (ANALYZE 0) SELECT 7", "EXPLAIN (ANALYZE 0) SELECT 1"),
        ("DO $$ BEGIN PERFORM 7; END $$", "DO $body$BEGIN PERFORM 1; END$body$"),
        ("SELECT/**/a, 'private", "SELECT a, '?"),
    ],
)
def test_neutral_text_keeps_only_structure(sql, neutral):
    assert one(sql).form.neutral == neutral


def test_digits_that_change_how_a_text_is_cut_are_not_taken_for_literals():
    assert [one(sql).form.neutral for sql in ("SELECT 7x1", "SELECT 0x1")] == ["SELECT 1x1", "SELECT 1"]
    assert [one(f'SELECT "a {number}"').form.masked for number in (1, 2)] == ['SELECT "a 1"', 'SELECT "a 2"']


def test_a_row_that_reads_a_table_survives_among_bulk_rows():
    rows = [f"({number}, now())" for number in range(3_000)]
    rows[2_900] = "((SELECT a FROM u), now())"
    form = one("INSERT INTO t VALUES " + ", ".join(rows)).form
    assert form.neutral == "INSERT INTO t VALUES (1, now()), ((SELECT a FROM u), now())"
    assert form.depth == 2


@pytest.mark.parametrize(
    ("dialect", "sql", "session_or_catalog"),
    [
        ("postgres", "select pg_catalog.version()", True),
        ("postgres", "select current_schema", True),
        ("postgres", "SELECT 1 FROM pg_class c JOIN pg_catalog.pg_type t ON true, unnest(c.a) u", True),
        ("postgres", "WITH w(a) AS (SELECT 1 FROM information_schema.tables) SELECT extract(day FROM a) FROM w", True),
        ("postgres", "SHOW search_path", True),
        ("postgres", "SELECT 1", False),
        ("postgres", "SELECT pg_sleep(1)", False),
        ("postgres", "SELECT version() FROM sales", False),
        ("postgres", "SELECT 1 FROM pg_class, (sales JOIN pg_type ON true)", False),
        ("postgres", "SELECT (SELECT 1 FROM sales) FROM pg_class", False),
        ("postgres", "SELECT 1 FROM pg_temp.w", False),
        ("postgres", "SELECT * INTO t FROM pg_class", False),
        ("trino", 'SELECT 1 FROM system.jdbc.tables, "hive"."information_schema"."columns"', True),
        ("trino", "SELECT 1 FROM pg_class", False),
    ],
)
def test_session_and_catalog_statements_are_told_apart(dialect, sql, session_or_catalog):
    assert one(sql, dialect).form.session_or_catalog is session_or_catalog


SETTINGS = [
    *("SET lineage.user_question = @", "set local a.b to @; select @", "SET a = E@", "SET a = N@", "SET a = @\n@"),
    *("SET search_path = @", "SET SCHEMA @", "SET a = @, @", "SET a = '' = @", "SET ROLE @", "SET TIME ZONE @"),
    *("SET a = default = @", "SET a = U&@", "SET a = $$@$$", "SET a = B@", "/* @ */ SET a = @ -- @"),
    *("SELECT set_config(@, @, @)", "SELECT set_config('a', @::text, true), set_config('b.c', @, $1) FROM t"),
    *("SELECT set_config('a.b', NULL, true), set_config('b.c', @, true)", "SELECT set_config('a', @ || @, true)"),
    "SELECT set_config('a', @, set_config('b', @, true)::bool)",
    "SELECT set_config(@, string, true), set_config(parameter, @, true) FROM t",
]


@pytest.mark.parametrize("pattern", SETTINGS)
@pytest.mark.parametrize("backslash", [False, True])
def test_a_setting_has_its_own_value_whatever_was_read_before(pattern, backslash):
    chance = Random(1)
    strings = ["'x'", "''", "'A b'", "'it''s'", "'t'", "'1'", r"'a\n'", "'default'"]
    for _ in range(40):
        text = re.sub("@", lambda _: chance.choice(strings), pattern)
        assert tuple(statements(text, "postgres", backslash)) == Message(text, "postgres", backslash).statements()


@pytest.mark.parametrize("pattern", ["SET lineage.note = '{}'", "SELECT set_config('lineage.note', '{}', false)"])
def test_a_new_label_in_a_setting_needs_no_lexing(pattern, monkeypatch):
    (first,) = statements(pattern.format("one"), "postgres")
    monkeypatch.setattr(templates, "Message", None)
    (second,) = statements(pattern.format("it''s another"), "postgres")
    assert second.form is first.form and "it's another" in repr(second.command)
