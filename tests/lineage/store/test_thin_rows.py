"""Rows leave out what can be worked out, and must still give back all that they were given."""

import random

from lineage.store import executions
from lineage_client import label
from tests.support.stores import context, parents, shape

FRAGMENTS = [*["?", "a", "a, ", " ", "'", "\n", "%20", "é", "user_question=", "Why?", "Why%3F"] * 4, *"\x1d\x1e\x1f"]


def test_any_text_comes_back_as_it_was_sent(gateway):
    chance, sent = random.Random(0), []
    for _ in range(600):
        masked, question = ("".join(chance.choices(FRAGMENTS, k=chance.randint(1, most))) for most in (6, 2))
        sql = "".join(piece + "".join(chance.choices(FRAGMENTS, k=chance.randint(0, 3))) for piece in masked.split("?"))
        sql = chance.choice([sql, f"/*user_question='{question}'*/{sql}", sql[1:]]) or masked
        sent.append(gateway.execution(shape(["t"], text=masked), context(user_question=question), sql=sql))
    gateway.write(*sent)
    with gateway.store.database.read() as tx:
        found = executions.load(tx, sorted(tx.column("SELECT id FROM executions")))
        assert tx.value("SELECT count(*) FROM executions WHERE literals <> ''") > 100
    assert [each.execution.sql for each in found] == [each.sql for each in sent]
    assert [each.execution.context.labels for each in found] == [each.context.labels for each in sent]


def test_a_row_holds_neither_its_shape_nor_its_question(gateway):
    sql = label("SELECT x FROM t WHERE a = 17 LIMIT 5", user_question="Who bought the most?")
    statement = shape(["t"], text="SELECT x FROM t WHERE a = ? LIMIT ?")
    name = gateway.run(statement, context(user_question="Who bought the most?"), sql=sql)
    assert gateway.record(name)["query"]["sql"] == sql
    with gateway.store.database.read() as tx:
        assert len(tx.value("SELECT sql || literals FROM executions")) < 32


def test_a_read_pins_the_right_one_of_many_versions(gateway):
    """Only some versions are indexed by time."""
    write, read = shape(into="t"), shape(["t"])
    names = gateway.write(*(gateway.execution(each) for _ in range(50) for each in (write, read)))
    assert [parents(gateway.record(name))["t"] for name in names[1::2]] == list(range(1, 51))
    assert [version["query_id"] for version in reversed(gateway.versions("t"))] == names[::2]
