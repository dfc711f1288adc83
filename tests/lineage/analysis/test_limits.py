"""Bad, huge and hostile text. A stall would meet the test's time limit, and a crash would end the run."""

import random
import re

import pytest

from lineage import analyze
from tests.support.cases import read_cases, small_catalog, summary


def of(sql, dialect="postgres"):
    return analyze(sql, dialect, small_catalog(), search_path=["public"]).to_dict()


def nested(opening, core, closing, depth):
    return opening * depth + core + closing * depth


FOLLOWED = {
    "date_calls": f"SELECT {nested('date(', 'x', ')', 30)} k FROM a",
    "brackets": f"SELECT {nested('(', 'x', ' OR x)', 990)} k FROM a",
    "subqueries_in_from": f"SELECT x k FROM {nested('(SELECT x FROM ', 'a', ') s', 990)}",
    "subqueries_in_select": f"SELECT {nested('(SELECT ', 'x', ')', 990)} k FROM a",
    "cases": f"SELECT {nested('CASE WHEN true THEN ', 'x', ' END', 990)} k FROM a",
    "in_list": f"SELECT x IN ({', '.join(map(str, range(100_000)))}) k FROM a",
    "in_list_of_calls": f"SELECT x IN ({', '.join(f'abs({n})' for n in range(10_000))}) k FROM a",
    "rows": f"SELECT x k FROM a, (VALUES {', '.join(f'({n}, now())' for n in range(10_000))}) v",
    "sum": f"SELECT {' + '.join(['x'] * 5000)} k FROM a",
    "tests": f"SELECT x{' IS NULL IS DISTINCT FROM NOT x' * 5000} k FROM a",
    "prefixes": f"SELECT {'NOT - ' * 20_000} x k FROM a",
    "doubling_types": f"SELECT coalesce(x) k FROM {nested('(SELECT ROW(x, x) x FROM ', 'a', ') s', 60)}",
    "unions": " UNION ".join(["SELECT x k FROM a"] * 2000),
    "ctes": f"WITH a AS (TABLE a){''.join(f', c{n} AS (SELECT x FROM a)' for n in range(2000))} SELECT x k FROM a",
}
REFUSED = {
    "subqueries": f"SELECT {nested('(SELECT ', 'x', ')', 10_000)} FROM a",
    "cases": f"SELECT {nested('CASE WHEN true THEN ', 'x', ' END', 10_000)} FROM a",
    "casts": f"SELECT x{'::int' * 50_000} FROM a",
    "joins": f"SELECT 1 FROM a{' JOIN a' * 10_000}{' ON true' * 10_000}",
    "recursions": nested("WITH RECURSIVE r(x) AS ((", "SELECT 1", ") UNION TABLE r) TABLE r", 40),
    "doubling_stars": f"SELECT 1 FROM {nested('(SELECT *, * FROM ', 'a', ') s', 40)}",
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_large_statements_have_full_lineage(name):
    assert summary(of(FOLLOWED[name])) == ["k: a.x"]


def test_an_insert_of_many_rows():
    rows = ", ".join(f"({n}, 'row {n}')" for n in range(100_000))
    analysis = of(f"INSERT INTO b VALUES {rows}, (1, (SELECT x FROM a))")
    assert summary(analysis) == ["insert public.b", "id:", "y: a.x"]


@pytest.mark.parametrize("name", REFUSED)
def test_bombs_are_opaque(name):
    analysis = of(REFUSED[name])
    assert (analysis["coverage"], summary(analysis)) == ("opaque", ["gap too_complex"])


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("", "no_statement"),
        ("-- nothing;", "no_statement"),
        ("SELECT 1; SELECT 2", "several_statements"),
        ("SELEC x FROM a", "syntax_error"),
        ("SELECT x FROM", "syntax_error"),
        ("SELECT x y z FROM a", "syntax_error"),
        ("SELECT x, FROM a", "syntax_error"),
        ("SELECT x FROM a JOIN b", "syntax_error"),
        ("SELECT (x FROM a", "syntax_error"),
        ("SELECT 'x FROM a", "syntax_error"),
        ('SELECT "a\0b"', "syntax_error"),
        ("SELECT \ud800(", "syntax_error"),
    ],
    ids=ascii,
)
def test_bad_text_is_opaque(sql, code):
    analysis = of(sql)
    assert (analysis["coverage"], summary(analysis)) == ("opaque", [f"gap {code}"])


@pytest.mark.parametrize(
    ("sql", "place"),
    [
        ("/* note */ SELECT x FORM a", 'unexpected way after "SELECT x FORM"'),
        ("SELECT x FROM a WHERE x = 'private' AND AND y", 'unexpected way after "... a WHERE x = ? AND"'),
        ("SELECT x FROM a ORDER BY", 'missing after "SELECT x FROM a ORDER BY"'),
        ("SELECT x) FROM a", 'the bracket after "SELECT x" closes nothing'),
        ("(SELECT x FROM a", "the bracket at the start is never closed"),
    ],
)
def test_a_syntax_error_names_its_place_without_a_literal(sql, place):
    assert of(sql)["gaps"][0]["detail"].endswith(place)


def test_damaged_statements_never_break_the_analysis():
    chance = random.Random(1)
    cases = read_cases("expressions", "clauses", "writes", "trino", "scripts")
    texts = [re.findall(r"\w+|'[^']*'|\S", each.values[0].sql.split(";")[-1]) for each in cases]
    for _ in range(1500):
        words = list(chance.choice(texts))
        at = chance.randrange(len(words))
        words[at : at + chance.randint(0, 2)] = chance.sample(chance.choice(texts), chance.randint(0, 1))
        sql = " ".join(words)
        assert "gap internal_error" not in summary(of(sql, chance.choice(["postgres", "trino"]))), sql
