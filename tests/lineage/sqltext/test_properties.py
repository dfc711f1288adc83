from random import Random

import pytest
from msgspec import structs

from lineage.sqltext import (
    ExecuteImmediate,
    Set,
    classify,
    has_too_many_tokens,
    lexer,
    mask_secrets,
    may_hold_secret,
    statements,
    tokens,
)
from lineage.sqltext.messages import Message
from tests.support.sqltexts import awkward, filler, python_steps, soup, string_literal, with_other_literals

MODES = [("postgres", False), ("postgres", True), ("trino", False)]
ROUNDS = 1200


@pytest.mark.parametrize("mode", MODES)
def test_tokens_cover_any_text(mode):
    random = Random(1)
    for text in (soup(random) for _ in range(ROUNDS)):
        for elide in (False, True):
            assert "".join("".join(t.text for t in tokens(text, *mode, elide=elide)).split()) == "".join(text.split())


@pytest.mark.parametrize("mode", MODES)
def test_the_short_cuts_agree_with_a_full_reading(mode):
    random = Random(2)
    for sample in (soup(random) for _ in range(ROUNDS)):
        for text in (sample, sample, with_other_literals(sample, random)):
            expected = Message(text, *mode).statements()
            assert tuple(statements(text, *mode)) == expected, (sample, text)
            assert list(classify(text, *mode)) == [(each.command, each.form.session_or_catalog) for each in expected], (
                text
            )


@pytest.mark.parametrize("mode", MODES)
def test_masking_keeps_the_statements_and_the_gate_misses_nothing(mode):
    random = Random(3)
    for text in (soup(random) for _ in range(ROUNDS)):
        masked = mask_secrets(text, *mode)
        assert len(statements(masked, *mode)) == len(statements(text, *mode)), text
        assert masked == text or may_hold_secret(text.encode(errors="replace")), text


@pytest.mark.parametrize("backslash", [False, True])
def test_splitting_and_strings_agree_with_postgres(each_database, backslash):
    random = Random(4)
    with each_database.connect() as connection:
        connection.execute(f"SET standard_conforming_strings = {not backslash}; SET escape_string_warning = off")
        for _ in range(150):
            values = [awkward(random) for _ in range(random.randint(1, 4))]
            text = "".join(
                f'{filler(random)}SELECT {string_literal(value, random, backslash)} AS "a;\'"{filler(random)};'
                + random.choice(["", filler(random) + ";"])
                for value in values
            )
            cursor = connection.execute(text)
            assert [cursor.fetchone()[0] for _ in cursor.results()] == values
            found = statements(text, "postgres", backslash)
            assert [connection.execute(each.sql).fetchone()[0] for each in found] == values
            assert all(connection.execute(each.form.neutral).fetchall() == [("?",)] for each in found)
            setting = f"SET lineage.note = {string_literal(values[0], random, backslash)}"
            assert statements(setting, "postgres", backslash)[0].command == Set("lineage.note", values[0])


def test_bodies_are_split_as_postgres_splits_them(each_database):
    text = """
        CREATE TABLE t (a int, "end" int, begin int, atomic int);
        CREATE OR REPLACE FUNCTION f(begin int) RETURNS int BEGIN ATOMIC
            SELECT CASE WHEN true THEN 1 END; SELECT 1 AS end; SELECT t.end FROM t;
        END;
        CREATE PROCEDURE p() BEGIN /* ; */ ATOMIC END;
        SELECT begin atomic FROM t;
        CREATE RULE r AS ON UPDATE TO t DO ALSO (SELECT 1; NOTIFY c);
        BEGIN; DO $$ BEGIN PERFORM 1; END $$; END
    """
    with each_database.connect() as connection:
        results = sum(1 for _ in connection.execute(text).results())
    assert len(statements(text, "postgres")) == len(classify(text, "postgres")) == results == 8


def test_execute_immediate_gives_back_any_query():
    random = Random(5)
    for _ in range(200):
        inner = "SELECT '" + awkward(random).replace("'", "''") + "' /*c*/"
        (outer,) = statements("EXECUTE IMMEDIATE '" + inner.replace("'", "''") + "' USING 1", "trino")
        assert outer.command == ExecuteImmediate(structs.replace(statements(inner, "trino")[0], sql=inner))


@pytest.mark.parametrize("function", [statements, classify, mask_secrets])
@pytest.mark.parametrize(
    ("head", "element", "tail"),
    [
        ("SELECT a FROM t WHERE b IN (", "{}", ")"),
        ("SELECT a FROM t WHERE b = ANY(ARRAY[", "'{}'::uuid", "])"),
        ("BEGIN; INSERT INTO t VALUES ", "({}, 'a;', NULL, -1.5)", "; COMMIT"),
        ("INSERT INTO t VALUES ", "({}, now(), CAST('a' AS varchar(9)))", " RETURNING a"),
    ],
)
def test_bulk_lists_take_no_python_step_for_each_element(function, head, element, tail):
    text = head + ", ".join(element.format(number) for number in range(20_000)) + tail
    function(text, "postgres")  # compiles the patterns
    assert python_steps(function, text, "postgres") < 5_000


@pytest.mark.parametrize(
    "unit", ["(", "a IN (1, ", "set_config('a.b', ", "PREPARE p AS ", "/*", "SET a.b = 1;", "f(t."]
)
def test_work_grows_no_faster_than_the_text(unit):
    def steps(times):
        text = "SELECT " * (unit[0] not in "PS") + unit * times + ")" * times
        return python_steps(lambda: (Message(text, "postgres", False), mask_secrets(text, "postgres")))

    steps(1)
    assert steps(400) < 11 * steps(40)


ELEMENTS = [
    *("{n}", "'{n}, )'", "E'\\'{n}'", "$1", "c{n}", '"c {n}"', "é{n}", "t.c{n}", "f({n}, c{n})", "a[{n}]", "{n}::t{n}"),
    *("(SELECT c{n} FROM t{n} WHERE a = {n})", "(SELECT a, b, c FROM t ORDER BY {n})", "$$'{n}$$", "{n} /* c' */"),
    *("set_config('app.k{n}', 'planted', true)", "set_config('lineage.note', '{n}', true)", "ARRAY[{n}, c{n}]"),
]


@pytest.mark.parametrize(
    ("head", "row", "tail"),
    [
        ("INSERT INTO t VALUES ", "({}, {})", " RETURNING c1, c1"),
        ("SELECT a IN (", "{}", "), c1, c1"),
        ("SELECT a IN (SELECT ", "{}", "), c1, c1"),
        ("SELECT ARRAY[", "[{}, {}]", "]"),
    ],
)
def test_a_list_of_mixed_structure_reads_the_same_in_a_long_text(head, row, tail):
    random = Random(6)
    for _ in range(40):
        elements = [each.format(n=n) for each in random.sample(ELEMENTS, 2) for n in (1, 2)]
        text = head + ", ".join(row.format(*random.choices(elements, k=2)) for _ in range(30)) + tail
        long = text + " " * 32_000
        assert statements(long, "postgres")[0].form.neutral == statements(text, "postgres")[0].form.neutral, text
        assert "planted" not in mask_secrets(long, "postgres"), text


def test_only_tokens_that_are_kept_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(lexer, "MAX_TOKENS", 20)
    assert not has_too_many_tokens("SELECT a IN (1" + ", 1" * 100 + ")", "postgres")
    assert not has_too_many_tokens("SELECT " + "a " * 19, "postgres")
    assert has_too_many_tokens("SELECT " + "a " * 20, "postgres")
