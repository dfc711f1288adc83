from lineage.graph.settings import DatasetSettings
from tests.support.graph import ACME, EVERYONE, SHOP, VIEWS, dataset, edge_in, ids, node_in

COPY = "INSERT INTO t (x) SELECT x FROM a"
FAILED = {"status": "error", "transaction": "rolled_back", "rows": None}


def test_evidence_adds_up_across_batches_for_ninety_days(traffic):
    for traffic.days_ago in (100, 80, 0, 0):
        traffic.run(COPY, rows=5)
        traffic.flush()
    failed = traffic.run(COPY, **FAILED)
    evidence = edge_in(traffic.graph().whole(ACME), "dataset:a", "derivation:t")["evidence"]
    assert (evidence["runs"], evidence["rows"], evidence["failures"], evidence["definition_only"]) == (3, 15, 1, False)
    assert (evidence["last_run"]["status"], evidence["last_run"]["query_id"]) == ("error", failed)


def test_evidence_stays_right_when_a_long_history_is_cut_off_and_renamed(traffic):
    for traffic.days_ago in range(150, -1, -1):
        traffic.run(COPY, rows=10**9)
    traffic.rename("t", "u")
    evidence = edge_in(traffic.graph().whole(ACME), "dataset:a", "derivation:u")["evidence"]
    assert (evidence["runs"], evidence["rows"]) == (90, 90 * 10**9)


def test_only_committed_writes_make_nodes_and_edges(traffic):
    traffic.run("SELECT x FROM a")
    traffic.run("SELECT x FROM t")
    traffic.run(COPY, **FAILED)
    traffic.run(COPY, transaction="rolled_back")
    traffic.run(COPY, transaction="unknown")
    traffic.run(COPY, transaction="open", settled=None)
    traffic.run("SELECT y FROM b", labels={"user_question": "Why?"}, **FAILED)
    traffic.run("SELECT relname FROM pg_class")
    whole = traffic.graph().whole(ACME)
    assert (ids(whole), whole["edges"]) == ({"dataset:a", "dataset:t", "column:a.x", "column:t.x"}, [])


def test_a_read_counts_after_a_rollback_unless_its_table_was_rolled_back(traffic):
    traffic.run("SELECT x FROM a", transaction="rolled_back")
    traffic.create("gone", "y", "SELECT y FROM b", transaction="rolled_back", unit=7)
    traffic.run("SELECT y FROM gone", transaction="rolled_back", unit=7)
    assert ids(traffic.graph().whole(ACME), "dataset") == {"dataset:a"}


def test_freshness_is_the_last_write_that_changed_rows(traffic):
    traffic.days_ago = 2
    loaded = traffic.run(COPY, rows=7)
    traffic.days_ago = 0
    traffic.run(COPY, rows=0)
    whole = traffic.graph().whole(ACME)
    freshness = node_in(whole, "dataset:t")["freshness"]
    assert (freshness["state"], freshness["rows"], freshness["query_id"]) == ("stale", 7, loaded)
    assert node_in(whole, "dataset:a")["freshness"]["state"] == "unknown"
    patient = traffic.graph(datasets={f"{SHOP}.t": DatasetSettings(stale_after_hours=72)})
    assert node_in(patient.whole(ACME), "dataset:t")["freshness"]["state"] == "fresh"


def test_dropped_and_abandoned_datasets_stay_as_historical(traffic):
    traffic.days_ago = 91
    traffic.run(COPY)
    traffic.days_ago = 0
    traffic.create("copy", "y", "SELECT y FROM b")
    traffic.drop("copy")
    historical = {"nodes": [node for node in traffic.graph().whole(ACME)["nodes"] if node["historical"]]}
    assert ids(historical) == {
        "dataset:t",
        "derivation:t",
        "column:t.x",
        "dataset:copy",
        "derivation:copy",
        "column:copy.y",
    }
    traffic.create("copy", "x", "SELECT x FROM a")
    whole = traffic.graph().whole(ACME)
    assert [node_in(whole, node)["historical"] for node in ("dataset:copy", "column:copy.x", "column:copy.y")] == [
        False,
        False,
        True,
    ]


def test_verdicts_come_from_coverage_and_check(traffic):
    traffic.run("SELECT x FROM a", check="matches")
    traffic.run("SELECT y FROM b", check="mismatch")
    traffic.run("SELECT name FROM customers")
    traffic.run("INSERT INTO t (x) SELECT * FROM missing")
    traffic.run("SELECT x FROM t", check="matches")
    whole = traffic.graph().whole(ACME)
    verdicts = [node_in(whole, f"dataset:{table}")["verdict"] for table in ("a", "b", "customers", "t")]
    assert verdicts == ["checked", "mismatch", "complete", "partial"]


def test_a_new_definition_replaces_a_views_edges(traffic):
    traffic.define_view("v", *VIEWS["v"])
    assert ids(traffic.graph().whole(EVERYONE), "dataset") == {"dataset:a", "dataset:v"}
    traffic.define_view("v", "SELECT y AS k FROM b", "k")
    assert ids(traffic.graph().provenance(EVERYONE, "v.k"), "column") == {"column:v.k", "column:b.y"}


def test_unused_definitions_are_hidden_where_there_are_several_tenants(traffic):
    traffic.define_view("v", *VIEWS["v"])
    traffic.define("customers")
    traffic.run("SELECT x FROM a")
    assert ids(traffic.graph().impact(ACME, dataset("a"))) == {"dataset:a"}
    assert traffic.graph(sole_tenant="other").catalog(ACME, "customers")["results"] == []
    assert "dataset:v" in ids(traffic.graph(sole_tenant="acme").impact(ACME, dataset("a")))


def test_any_text_can_be_a_label(traffic):
    questions = ["a:b/c#d%20 \u202e🙂", "'; DROP TABLE graph_nodes; --"]
    for question in [*questions, "nul\0 and \ud800", "q" * 16_000, "q" * 15_999]:
        traffic.ask(question, "SELECT x FROM a")
    graph = traffic.graph()
    for question in [*questions, "nul\ufffd and \ufffd"]:
        assert dataset("a") in {node["id"] for node in graph.provenance(ACME, f"question:{question}")["nodes"]}
    long, other = graph.catalog(ACME, "qqq")["results"]
    assert len(long["id"]) == len(other["id"]) < 600
    assert len(graph.neighbourhood(ACME, "question", long["name"], runs=5)["runs"]) == 1


def test_another_tenants_views_change_no_reply(traffic):
    def replies():
        graph = traffic.graph()
        return [graph.impact(ACME, dataset("a"), limit=limit) for limit in (1, 2, 3)], graph.catalog(ACME)

    traffic.run(COPY)
    traffic.run("SELECT y FROM b")
    before = replies()
    for number in range(20):
        traffic.define_view(f"theirs{number}", "SELECT x AS k FROM a", "k")
    assert replies() == before


def test_a_failure_counts_on_an_edge_that_the_shared_tenant_made(traffic):
    traffic.run(COPY, tenant="etl")
    traffic.run(COPY, **FAILED)
    evidence = edge_in(traffic.graph().whole(ACME), "dataset:a", "derivation:t")["evidence"]
    assert (evidence["runs"], evidence["failures"]) == (1, 1)
