"""A long CASE or OR is folded only where that cannot change the lineage."""

from random import Random

import pytest

from lineage import Catalog, analyze
from lineage.sqltext import chains, mask_secrets, statements, tokens
from lineage.sqltext.messages import Message
from tests.support.sqltexts import python_steps, soup, with_other_literals

COLUMNS = dict.fromkeys(("id", "a", "c1", "c2", "c 1", "c 2", "é1", "é2", "a$1", "a$2", "end", "or"), "integer")
OVERLOADS = [
    {
        "arguments": [{"name": "x", "type": kind}],
        "result": "integer",
        "language": "sql",
        "body": f"SELECT max({column}) FROM u",
    }
    for kind, column in (("integer", "c1"), ("text", "c2"))
]
CATALOG = Catalog.from_dict(
    {"tables": {"d.public.t": COLUMNS, "d.public.u": COLUMNS}, "routines": {"d.public.f": OVERLOADS}}
)
VALUES = [
    *("{n}", "-{n}.5", "'{n} END; OR'", "E'\\'{n}'", "${n}", "NULL", "c{n}", '"c {n}"', "é{n}", "a${n}", "t.c{n}"),
    *("t.end", "t . or", "f({n})", "f('{n}'::text)", "coalesce(c{n}, {n})", "{n}::numeric({n})", "$$ OR {n}$$"),
    *("(SELECT c1 FROM u ORDER BY {n})", "(SELECT c1, c2 FROM u GROUP BY {n} LIMIT 1)", "{n} /* OR a */", "sum(c{n})"),
    *("CASE WHEN a = {n} THEN c{n} END", "(CASE a WHEN {n} THEN 1 END)", "(a = {n} OR c{n} IN (1, {n}))", "[{n}]"),
]
LINKS = {
    "SELECT CASE {} ELSE a END AS x FROM t": "WHEN id = {} THEN {}",
    'UPDATE t SET a = (CASE {} END)::int WHERE "t"."id" IN (1, 2)': 'WHEN ("t"."id" = {}) THEN {}',
    "SELECT CASE id {} END AS x FROM t": "WHEN {} THEN {}",
    "SELECT id FROM t WHERE a = 0 {} ORDER BY 1": "OR {} = {}",
    "SELECT (a = 0 {}) AS x FROM t": "OR NOT id BETWEEN {} AND {}",
    "SELECT 1 FROM t JOIN (SELECT 1 AS k) AS s ON false {}": "OR(k = {} AND a = {})",
    "SELECT id FROM t WHERE false {}": "OR a = {} OR a = {} UNION SELECT id FROM u AS t WHERE false",
    "MERGE INTO t USING (SELECT 1) AS s ON true {}": "WHEN MATCHED AND {} = {} THEN DELETE",
}


def without_expressions(value):
    if isinstance(value, dict):
        return {key: without_expressions(each) for key, each in value.items() if key not in ("expression", "detail")}
    return list(map(without_expressions, value)) if isinstance(value, list) else value


def lineage_of(sql):
    return without_expressions(analyze(sql, catalog=CATALOG).to_dict())


@pytest.mark.parametrize("statement", LINKS)
def test_a_folded_statement_has_the_lineage_of_the_whole(statement, monkeypatch):
    random, folded = Random(statement), 0
    for _ in range(25):
        values = [each.format(n=n) for each in random.sample(VALUES, random.randint(1, 2)) for n in (1, 2)]
        links = [LINKS[statement].format(*random.choices(values, k=2)) for _ in range(8)]
        sql = statement.format(" ".join(links))
        whole = lineage_of(sql)
        with monkeypatch.context() as patch:
            patch.setattr(chains, "_LEAST_REPEATS", 1)
            neutral = Message(sql, "postgres", False).parts[0].form.neutral
            assert lineage_of(sql) == whole, sql
        assert lineage_of(neutral) == whole, sql
        folded += chains.FOLD_MARK in neutral
    assert folded == 0 if "MERGE" in statement or "UNION" in LINKS[statement] else folded > 3


def bulk_update(rows):
    arms = " ".join(f'WHEN ("t"."id" = {n}) THEN {"NULL" if n % 7 == 3 else repr(str(n))}' for n in range(rows))
    return (
        f'UPDATE "t" SET "a" = (CASE {arms} ELSE NULL END)::integer WHERE "t"."id" IN ({str(list(range(rows)))[1:-1]})'
    )


@pytest.mark.parametrize("dialect", ["postgres", "trino"])
def test_any_number_of_like_links_is_one_shape(dialect):
    def search(rows):
        return "SELECT a FROM t WHERE " + " OR ".join(f"(id = {n} AND a = '{n}')" for n in range(rows))

    for statement in (bulk_update, search):
        assert len({statements(statement(rows), dialect)[0].form for rows in (20, 21, 300, 5000)}) == 1
    assert python_steps(statements, bulk_update(5000), dialect) < 20 * 5000  # a few for each arm, and none for a token


def test_the_relay_takes_no_step_for_each_token_and_still_masks_every_arm():
    update = bulk_update(5000)
    for sql, steps in ((update, 50), (f"BEGIN; {update}; COMMIT", 20 * 5000)):
        assert mask_secrets(sql, "postgres") == sql
        assert python_steps(mask_secrets, sql, "postgres") < steps
    for sql in (
        bulk_update(50).replace('"a"', '"password"'),
        f"CREATE PROCEDURE p() BEGIN ATOMIC {bulk_update(50)}; END",
    ):
        assert "'49'" in sql and "'49'" not in mask_secrets(sql, "postgres")


def test_what_is_left_out_is_marked_and_a_short_chain_is_whole():
    [long], [short] = statements(bulk_update(50), "postgres"), statements(bulk_update(5), "postgres")
    arms = 'CASE WHEN ("t"."id" = ?) THEN ? WHEN ("t"."id" = ?) THEN NULL'
    assert f"({arms} /* ... */ ELSE NULL END)" in long.form.masked
    for sql in (long.sql, long.form.neutral):
        [column] = analyze(sql, catalog=CATALOG).to_dict()["column_lineage"]
        assert column["expression"] == f"({arms} ... ELSE NULL END)::integer"
    assert short.form.masked.count("WHEN") == 5


@pytest.mark.parametrize("mode", [("postgres", False), ("postgres", True), ("trino", False)])
def test_a_fold_keeps_to_the_bounds_of_tokens(mode):
    random = Random(7)
    for _ in range(300):
        link = random.choice(["OR a = 1 {} ", "WHEN {} THEN 'x' ", "or({})"]).format(soup(random)[:6])
        sample = f"SELECT CASE {link * 20}END"
        for text in (sample, with_other_literals(sample, random)):
            whole, folded = tokens(text, *mode), tokens(text, *mode, fold=True)
            assert {each for each in folded if each.kind != "elided"} <= set(whole), text
            assert tuple(statements(text, *mode)) == Message(text, *mode).statements(), text


@pytest.mark.parametrize("unit", ["OR a{} = 1 ", "OR (a{} ", "WHEN a{} THEN 1 ", "OR (a = 1 OR b{} OR c) "])
def test_work_grows_no_faster_than_a_chain(unit):
    def steps(times):
        return python_steps(Message, "SELECT " + "".join(map(unit.format, range(times))), "postgres", False)

    steps(1)
    assert steps(400) < 11 * steps(40)
