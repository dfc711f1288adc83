"""A child and its parent share their lineage, and many partitions stay one table."""

import pytest

from lineage.model.execution import Viewer
from tests.support.graph import ACME, EVERYONE, SHOP, column, dataset, edge_in, ids, node_in


@pytest.fixture
def events(traffic):
    traffic.tables["ev"] = "id amount"
    traffic.define("ev")
    for child, parent in (("ev_24", "ev"), ("ev_25", "ev"), ("ev_25_01", "ev_25")):
        traffic.define_partition(child, parent)
    return traffic


def test_a_write_to_a_child_reaches_the_parents_readers_and_not_a_siblings(events):
    written = events.run("INSERT INTO ev_25_01 (amount) SELECT x FROM a", tenant="etl")
    for table in ("ev", "ev_24"):
        events.ask(f"{table}?", f"SELECT sum(amount) FROM {table}")
    graph = events.graph()
    for node in (column("a.x"), dataset("a")):
        assert ids(graph.impact(ACME, node), "question") == {"question:ev?"}
    assert "column:a.x" in ids(graph.provenance(ACME, "question:ev?"))
    assert "column:a.x" not in ids(graph.provenance(ACME, "question:ev_24?"))
    whole = graph.whole(ACME)
    assert [node_in(whole, f"dataset:{each}")["freshness"]["query_id"] for each in ("ev", "ev_24")] == [written, None]
    assert [node_in(whole, f"dataset:{each}")["partition_of"] for each in ("ev", "ev_24")] == [None, f"{SHOP}.ev"]
    assert [write["query_id"] for write in graph.impact(ACME, column("ev.amount"))["writes"]] == [written]


def test_a_write_to_the_parent_reaches_a_childs_readers_until_it_is_detached(events):
    events.run("INSERT INTO ev (amount) SELECT x FROM a")
    events.ask("January?", "SELECT amount FROM ev_25_01")
    assert "column:a.x" in ids(events.graph().provenance(ACME, "question:January?"))
    assert "question:January?" in ids(events.graph().impact(ACME, column("a.x")))
    events.define_partition("ev_25")
    graph = events.graph()
    assert "question:January?" not in ids(graph.impact(ACME, column("a.x")))
    assert edge_in(graph.whole(ACME), "dataset:ev", "dataset:ev_25")["historical"]
    assert node_in(graph.whole(ACME), "dataset:ev_25")["partition_of"] is None
    events.define_partition("ev_25", "ev")
    assert "question:January?" in ids(events.graph().impact(ACME, column("a.x")))


def test_a_partition_is_outdated_by_its_own_source(events):
    events.run("INSERT INTO ev_24 (amount) SELECT x FROM a")
    events.run("INSERT INTO a (x) VALUES (1)")
    events.run("INSERT INTO ev (amount) VALUES (1)")
    assert node_in(events.graph().whole(ACME), "dataset:ev_24")["freshness"]["outdated"]


def test_a_table_with_many_partitions_is_one_node(events):
    for day in range(200):
        events.define_partition(f"day_{day}", "ev_25_01")
    events.run("INSERT INTO ev (amount) SELECT x FROM a")
    graph = events.graph()
    assert ids(graph.whole(EVERYONE), "dataset") == {"dataset:a", "dataset:ev"}
    assert node_in(graph.whole(EVERYONE), "dataset:ev")["partitions"] == 2
    assert not any("day" in node for node in ids(graph.impact(EVERYONE, column("a.x"))))
    assert [hit["dataset"] for hit in graph.find(EVERYONE, "ev amount")["results"]] == [f"{SHOP}.ev"]
    for day in range(15):
        events.ask(f"{day}?", f"SELECT amount FROM day_{day}")
    graph = events.graph()
    assert len(ids(graph.impact(EVERYONE, column("a.x")), "question")) == 15
    assert len(ids(graph.snapshot(EVERYONE).impact("a.x"), "question")) == 15
    assert {node for node in ids(graph.whole(EVERYONE), "dataset") if "day" in node} == {
        f"dataset:day_{day}" for day in range(5, 15)
    }


def test_a_tenant_is_not_shown_the_partitions_of_another(events):
    events.run("SELECT amount FROM ev_24", tenant="globex")
    events.run("SELECT amount FROM ev_25_01")
    whole = events.graph().whole(Viewer("globex"))
    assert (ids(whole, "dataset"), node_in(whole, "dataset:ev")["partitions"]) == ({"dataset:ev", "dataset:ev_24"}, 1)


def test_a_table_that_inherits_is_a_table_of_its_own(traffic):
    traffic.tables["capitals"] = "id name state"
    traffic.define("customers")
    traffic.define_partition("capitals", "customers", is_partition=False)
    traffic.run("INSERT INTO capitals (name, state) SELECT x, id FROM a")
    graph = traffic.graph()
    assert "column:customers.name" in ids(graph.impact(ACME, column("a.x")))
    assert "dataset:customers" not in ids(graph.impact(ACME, column("a.id")))
    assert [hit["dataset"] for hit in graph.find(ACME, "capitals")["results"]] == [f"{SHOP}.capitals"]
