"""A view's columns are steps between their sources and their readers."""

import pytest

from tests.support.graph import ACME, JOURNAL, column, dataset, edge_in, ids, node_in

MARGINS = "SELECT region, revenue - year AS margin FROM sales", "region margin"


@pytest.fixture
def margins(traffic):
    traffic.define_view("margins", *MARGINS)
    traffic.ask("Margin?", "SELECT sum(margin) FROM margins")
    traffic.ask("Regions?", "SELECT region, count(*) FROM margins GROUP BY 1")
    traffic.run("INSERT INTO totals (total) SELECT sum(margin) FROM margins")
    return traffic


def marks(reply, node_type):
    return {node["name"]: node["indirect"] for node in reply["nodes"] if node["type"] == node_type}


def test_a_trace_passes_through_the_views_column_with_its_expression(margins):
    trace = margins.graph().provenance(ACME, column("totals.total"))
    depths = [node_in(trace, f"column:{name}")["depth"] for name in ("margins.margin", "sales.revenue", "sales.year")]
    assert depths == [1, 2, 2]
    assert node_in(trace, "column:margins.margin")["expression"] == "revenue - year"
    assert edge_in(trace, "column:sales.revenue", "column:margins.margin")["expression"] == "revenue - year"


def test_a_view_columns_impact_is_exactly_what_uses_it(margins):
    graph = margins.graph()
    margin, region = (graph.impact(ACME, column(f"margins.{name}")) for name in ("margin", "region"))
    assert (marks(margin, "question"), ids(margin, "dataset")) == ({"Margin?": False}, {"dataset:totals"})
    assert (marks(region, "question"), ids(region, "dataset")) == ({"Regions?": False}, set())


def test_a_column_that_a_view_needs_affects_all_that_reads_the_view_indirectly(margins):
    margins.define_view("places", "SELECT region FROM margins", "region")
    margins.ask("Places?", "SELECT count(*) FROM places")
    impact = margins.graph().impact(ACME, column("sales.revenue"))
    assert marks(impact, "question") == {"Margin?": False, "Regions?": True, "Places?": True}
    assert sorted(query["indirect"] for query in impact["queries"]) == [False, True, True]


def test_readers_follow_a_replaced_view_without_running_again(margins):
    margins.flush()
    margins.define_view("margins", "SELECT id AS region, y AS margin FROM b", "region margin")
    graph = margins.graph()
    assert ids(graph.impact(ACME, column("sales.revenue"))) == {"column:sales.revenue"}
    assert "question:Margin?" in ids(graph.impact(ACME, column("sales.revenue"), historical=True))
    assert {"question:Margin?", "column:totals.total"} <= ids(margins.graph("acme").impact(ACME, column("b.y")))


def test_the_chain_holds_through_a_view_that_the_catalog_never_described(traffic):
    traffic.run("INSERT INTO t (x) SELECT k FROM v")
    traffic.run("CREATE VIEW brief AS SELECT y + 1 AS k FROM b", ("create", "brief"))
    traffic.views["brief"] = "SELECT y + 1 AS k FROM b", "k"
    traffic.run("INSERT INTO t (z) SELECT k FROM brief")
    traffic.run("DROP VIEW brief", ("drop", "brief"))
    graph = traffic.graph()
    assert "column:t.x" in ids(graph.impact(ACME, column("a.x")))
    assert ids(graph.provenance(ACME, column("t.z")), "column") == {"column:t.z", "column:brief.k", "column:b.y"}


def test_a_question_through_a_view_leads_to_its_tables_until_it_expires(traffic):
    traffic.define_view("margins", *MARGINS)
    traffic.days_ago = 91
    traffic.ask("Which llamas?", "SELECT margin FROM margins")
    graph = traffic.graph()
    assert {f"dataset:{hit['dataset']}" for hit in graph.find(ACME, "llama")["results"]} == {
        dataset("sales"),
        dataset("margins"),
    }
    traffic.store.maintain(JOURNAL)
    assert graph.find(ACME, "llama")["results"] == []
