"""The index of texts, with segments of 16 so that a few texts fill many."""

import random

import pytest

from lineage.graph.settings import GraphSettings
from lineage.model.execution import Batch, Definition, Viewer
from lineage.service.graph import GraphService
from lineage.store import Filters
from lineage.store.erasure.eraser import Eraser
from lineage.store.graph import name_search
from lineage.store.texts import index
from tests.support.stores import DAY, EVERYONE, context, dataset, shape

READ = shape(["t"])


@pytest.fixture(autouse=True)
def _small_segments(monkeypatch):
    for name, value in {"_BLOCK": 2, "_BLOCKS": 8, "_SEGMENT": 16, "_IDS_A_STEP": 20}.items():
        monkeypatch.setattr(index, name, value)
    monkeypatch.setattr(name_search, "_MOST_SORTED", 10)


def rows(gateway, sql):
    with gateway.store.database.read() as tx:
        return tx.column(sql)


def index_all(gateway):
    with gateway.store.database.write() as tx:
        while index.build_one(tx):
            pass


def matching(gateway, viewer, node_type, text):
    with GraphService(lambda: gateway.store, lambda: 0, GraphSettings(), None).reading(viewer) as reader:
        return [node.partition(":")[2] for node in reader.matching(node_type, text, 5)]


def test_a_search_finds_what_reading_every_text_would(gateway):
    chance = random.Random(0)

    def text(most):
        return "".join(chance.choices("aabbcDE .%_ßЖж", k=chance.randint(1, most)))

    asked = [(chance.choice(["acme", "other"]), f"{text(12)}?") for _ in range(70)]
    names = gateway.write(*(gateway.execution(READ, context(tenant, user_question=each)) for tenant, each in asked))
    index_all(gateway)
    assert len(rows(gateway, "SELECT id FROM text_segments WHERE indexed > 0")) >= 4
    for wanted in {text(4) for _ in range(40)}:
        viewer, folded = chance.choice([EVERYONE, Viewer("acme")]), wanted.casefold()
        seen = {name: each for name, (tenant, each) in zip(names, asked, strict=True) if viewer.tenant in ("*", tenant)}
        listed = gateway.store.queries(viewer, Filters(q=wanted), 100)["queries"]
        assert {item["query_id"] for item in listed} == {name for name in seen if folded in seen[name].casefold()}
        nodes = {each.strip() for each in seen.values() if folded in each.strip().casefold()}
        assert matching(gateway, viewer, "question", folded) == sorted(nodes, key=lambda each: (len(each), each))[:5]


def test_a_table_is_found_by_its_latest_comment_only(gateway):
    for comment in ("llamas", "alpacas"):
        definitions = [Definition(dataset(f"t{number}"), "table", {}, f"{comment} {number}.") for number in range(20)]
        gateway.store.write(gateway.journal, Batch(gateway.position, gateway.clock.tick(), definitions=definitions))
        index_all(gateway)
    assert matching(gateway, EVERYONE, "dataset", "cas 7.") == [dataset("t7")]
    assert matching(gateway, EVERYONE, "dataset", "llama") == []
    assert len(rows(gateway, "SELECT id FROM texts")) == 20


def test_a_question_is_spelt_once_and_goes_with_its_last_use(site):
    gateway = site.gateway(days=1)
    gateway.write(
        *(gateway.execution(READ, context(user_question=f"Why {n % 20}?", session_id=f"{n}")) for n in range(40))
    )
    for days, kept in ((0, 20), (2, 20), (100, 0)):  # The records go first, and the graph's nodes later.
        site.clock.tick(days * DAY)
        for _ in range(2):  # The second indexes what the first has left of a segment.
            gateway.maintain()
        assert len(rows(gateway, "SELECT id FROM texts WHERE text LIKE 'Why%'")) == kept
        assert bool(rows(gateway, "SELECT gram FROM text_grams")) == bool(kept)
        assert rows(gateway, "SELECT name FROM graph_nodes WHERE name LIKE 'Why%'") == []


def test_an_erasure_leaves_no_gram_of_a_question(gateway):
    others = [context(user_question=f"Why {number}?", user_id="bob") for number in range(20)]
    gateway.write(*(gateway.execution(READ, each) for each in others[:1]))
    gateway.run(READ, context(user_question="Is it xqz?", user_id="ann"))
    gateway.write(*(gateway.execution(READ, each) for each in others[1:]))
    index_all(gateway)
    assert "xqz" in rows(gateway, "SELECT gram FROM text_grams")
    Eraser(gateway.store.database, "acme", "ann").erase(gateway.clock.now)
    assert "xqz" not in rows(gateway, "SELECT gram FROM text_grams")
    assert len(gateway.store.queries(EVERYONE, Filters(q="why"))["queries"]) == 20
