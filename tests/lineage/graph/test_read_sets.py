"""Read sets only save room, so every reply must be what plain edges give."""

import random
import time

from lineage.store import open_store
from lineage.store.graph import read_sets
from lineage.store.graph.batch_totals import BatchTotals
from lineage.store.graph.keys import key_range
from tests.support.graph import ACME, EVERYONE, JOURNAL, SHOP, Traffic, column, dataset

READS = [
    "SELECT x FROM a",
    "SELECT id FROM a WHERE x > 0",
    "SELECT sum(x) FROM a JOIN b USING (id)",
    "SELECT k FROM v",
    "SELECT region FROM sales ORDER BY year",
    "INSERT INTO t (x) SELECT y FROM b",
]
FAILED = {"status": "error", "transaction": "rolled_back", "rows": None}


def replies(traffic, now):
    """After each stretch of the same seeded traffic."""
    chance = random.Random(0)
    changes = {
        2: lambda: traffic.run("ALTER TABLE b RENAME y TO w", ("rename_column", "b", "w", "y")),
        3: lambda: (traffic.rename("sales", "old"), traffic.create("sales", "region year", "SELECT x, z FROM t")),
    }
    for stretch, days_ago in enumerate((95, 40, 2, 1, 0)):
        traffic.now = iter(range(now - days_ago * 86_400_000_000, now + 10**6, 1000)).__next__
        for turn in range(40):
            labels = {
                "user_question": f"Why {chance.randrange(25)}?",
                "agent_pipeline": chance.choice(["", "p", "p,q"]),
            }
            outcome = FAILED if turn > 30 and chance.random() < 0.5 else {}
            traffic.run(chance.choice(READS), tenant=chance.choice(["acme", "etl", "other"]), labels=labels, **outcome)
            if turn == 30:
                traffic.flush()
        changes.get(stretch, tuple)()
        graph = traffic.graph()
        traffic.store.maintain(JOURNAL)
        for viewer in (ACME, EVERYONE) if stretch else ():
            yield graph.whole(viewer)
            yield graph.catalog(viewer, "why 1")
            yield graph.impact(viewer, column("a.x"))
            with graph.reading(viewer) as reader:
                yield reader.edges([column("a.x"), column("a.id"), column("b.id")], "down", "question", 30)
                yield reader.edges([f"question:Why {number}?" for number in range(25)], "up", "column", 1000)
                yield reader.edges([dataset("sales"), f"dataset:{SHOP}.old"], "down", "question", 1000)


def sets_in(store):
    with store.database.read() as tx:
        return tx.value("SELECT count(DISTINCT dst) FROM graph_edges WHERE dst BETWEEN ? AND ?", *key_range("read_set"))


def test_every_reply_is_what_plain_edges_give(traffic, tmp_path, monkeypatch):
    now = time.time_ns() // 1000 - 10**6
    with monkeypatch.context() as patch, open_store(tmp_path / "plain.sqlite", shared="etl") as store:
        patch.setattr(
            BatchTotals, "_links_to_question", lambda _, keyed, to, *__: [(to, *each) for each in keyed.reads]
        )
        expected = list(replies(Traffic(store), now))
        assert sets_in(store) == 0
    monkeypatch.setattr(read_sets, "_ROWS_A_PIECE", 40)
    monkeypatch.setattr(read_sets, "_QUESTIONS_A_STEP", 4)
    for found, wanted in zip(replies(traffic, now), expected, strict=True):
        assert found == wanted
    assert sets_in(traffic.store) > 0


def test_a_read_set_goes_with_its_last_question(traffic):
    traffic.days_ago = 91
    traffic.ask("Why?", "SELECT x FROM a")
    traffic.flush()
    assert sets_in(traffic.store) == 1
    traffic.store.maintain(JOURNAL)
    assert sets_in(traffic.store) == 0
