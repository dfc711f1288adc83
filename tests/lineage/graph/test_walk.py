import pytest

from lineage.graph.settings import EntitySettings
from lineage.model.errors import BadParameter, NotFound
from tests.support.graph import ACME, SHOP, VIEWS, column, dataset, edge_in, ids, node_in, short

TOTALS = "INSERT INTO totals SELECT region, sum(revenue) FROM sales WHERE year = 1 GROUP BY region"


@pytest.fixture
def chain(traffic):
    traffic.run("INSERT INTO sales (id, revenue) VALUES (1, 2)", labels={"source": "sec.gov"})
    traffic.run(TOTALS)
    traffic.run("INSERT INTO report SELECT region, total FROM totals")
    traffic.ask("Total?", "SELECT total FROM report", agent_pipeline="router,sql")
    traffic.run("SELECT region FROM report", labels={"consumer": "dashboard:Regions"})
    traffic.run("SELECT count(*) FROM report", client={"dashboard": "Counts"})
    return traffic.graph()


def test_a_columns_impact_follows_its_values(chain):
    impact = chain.impact(ACME, column("sales.revenue"))
    assert ids(impact) == {
        *("column:sales.revenue", "column:totals.total", "column:report.total"),
        *("derivation:totals", "derivation:report", "dataset:totals", "dataset:report"),
        *("question:Total?", "agent:router", "agent:sql"),
    }
    assert not any(node["indirect"] for node in impact["nodes"])
    assert edge_in(impact, "column:sales.revenue", "column:totals.total")["transformation"] == "SUM"
    assert impact["summary"] == {"column": 2, "derivation": 2, "dataset": 2, "question": 1, "agent": 2}


def test_a_filter_affects_everything_downstream_indirectly_through_one_edge(chain):
    impact = chain.impact(ACME, column("sales.year"))
    assert {"column:totals.region", "column:report.total", "dashboard:Regions", "dashboard:Counts"} <= ids(impact)
    assert all(node["indirect"] for node in impact["nodes"][1:])
    [edge] = [edge for edge in impact["edges"] if edge["from"] == column("sales.year")]
    assert (short(edge["to"]), edge["indirect"]) == ("derivation:totals", True)


def test_a_grouping_key_is_direct_for_its_own_output_and_indirect_for_the_rest(chain):
    impact = chain.impact(ACME, column("sales.region"))
    marks = [
        node_in(impact, node)["indirect"] for node in ("column:totals.region", "dataset:totals", "column:totals.total")
    ]
    assert marks == [False, False, True]


def test_provenance_reaches_the_outside_source(chain):
    values = chain.provenance(ACME, column("report.total"))
    assert ids(values, "column") == {"column:report.total", "column:totals.total", "column:sales.revenue"}
    assert {"source:sec.gov", "dataset:sales", "derivation:totals"} <= ids(values)
    tables = chain.provenance(ACME, dataset("report"))
    depths = {short(node["id"]): node["depth"] for node in tables["nodes"] if node["type"] != "derivation"}
    assert depths == {"dataset:report": 0, "dataset:totals": 1, "dataset:sales": 2, "source:sec.gov": 3}
    assert "column:sales.revenue" in ids(chain.provenance(ACME, "question:Total?"))


def test_the_neighbourhood_takes_direction_depth_columns_and_runs(chain):
    def around(**options):
        return chain.neighbourhood(ACME, "dataset", f"{SHOP}.totals", **options)

    assert ids(around(), "dataset") == {"dataset:sales", "dataset:totals", "dataset:report"}
    assert not ids(around(), "column") | ids(around(), "dashboard") | ids(around(), "source")
    assert ids(around(direction="up", depth=2)) == {
        "dataset:totals",
        "derivation:totals",
        "dataset:sales",
        "source:sec.gov",
    }
    assert edge_in(around(columns=True), "column:totals.total", "column:report.total")
    assert [run["query"]["sql"] for run in around(runs=5)["runs"]][1:] == [TOTALS]
    [run] = chain.neighbourhood(ACME, "dashboard", "Counts", runs=5)["runs"]
    assert run["query"]["sql"] == "SELECT count(*) FROM report"


def test_a_snapshot_answers_as_the_store_does_and_does_not_change(chain, traffic):
    snapshot = chain.snapshot(ACME)
    for node in chain.whole(ACME)["nodes"]:
        assert snapshot.resolve(node["id"]) == node
        for walk in ("impact", "provenance"):
            kept, live = getattr(snapshot, walk)(node["id"]), getattr(chain, walk)(ACME, node["id"])
            for part in ("nodes", "edges"):
                assert sorted(kept[part], key=repr) == sorted(live[part], key=repr)
    assert snapshot.catalog("TOTAL") == chain.catalog(ACME, "TOTAL")
    traffic.run("SELECT x FROM a")
    traffic.flush()
    assert snapshot.catalog(f"{SHOP}.a")["results"] == []


def test_a_reply_at_its_limit_says_so_and_has_no_loose_edge(chain):
    for reply in (chain.whole(ACME, limit=4), chain.impact(ACME, column("sales.year"), limit=4)):
        kept = {node["id"] for node in reply["nodes"]}
        assert (len(kept), reply["truncated"]) == (4, True)
        assert all({edge["from"], edge["to"]} <= kept for edge in reply["edges"])
    size = len(chain.whole(ACME)["nodes"])
    assert not chain.whole(ACME, limit=size)["truncated"]
    assert chain.whole(ACME, limit=size - 1)["truncated"]


def test_names_resolve_by_their_end_and_a_slip_gets_suggestions(chain):
    assert chain.impact(ACME, "Sales.Revenue")["node"] == column("sales.revenue")
    for typed, meant in [
        (column("sales.revnue"), column("sales.revenue")),
        (dataset("xales"), dataset("sales")),
        ("totls", dataset("totals")),
        ("agent:ruoter", "agent:router"),
        ("region", column("sales.region")),
    ]:
        with pytest.raises(NotFound) as error:
            chain.impact(ACME, typed)
        assert error.value.members["suggestions"][0] == meant
    with pytest.raises(BadParameter, match="type"):
        chain.neighbourhood(ACME, "table", "sales")


def test_the_graph_is_filtered_to_systems_of_record_and_their_chains(chain, traffic):
    traffic.run("INSERT INTO t (x) SELECT x FROM a")
    reply = traffic.graph(authoritative=(f"{SHOP}.sal*",), derived=(f"{SHOP}.totals",)).whole(
        ACME, authority="authoritative"
    )
    authorities = {short(node["id"]): node["authority"] for node in reply["nodes"] if node["type"] == "dataset"}
    assert authorities == {
        "dataset:sales": "authoritative",
        "dataset:totals": "derived",
        "dataset:report": "undeclared",
    }


def test_cycles_end(traffic):
    traffic.run("INSERT INTO a SELECT id, y FROM b WHERE y > 0")
    traffic.run("INSERT INTO b SELECT id, x FROM a")
    traffic.run("UPDATE a SET x = x + 1 WHERE id = 1")
    graph = traffic.graph()
    for walk in (graph.impact, graph.provenance):
        assert ids(walk(ACME, dataset("a")), "dataset") == {"dataset:a", "dataset:b"}
        assert {"column:a.x", "column:b.y"} <= ids(walk(ACME, column("a.x")))


def test_the_filter_of_an_update_affects_only_the_columns_that_it_sets(traffic):
    traffic.run("UPDATE t SET x = b.y FROM b WHERE b.id = t.id")
    traffic.ask("x?", "SELECT x FROM t")
    traffic.ask("z?", "SELECT z FROM t")
    assert ids(traffic.graph().impact(ACME, column("b.id")), "question") == {"question:x?"}


def test_one_question_does_not_join_the_lineage_of_two_agents(traffic):
    traffic.ask("How many?", "SELECT x FROM a", agent_pipeline="first")
    traffic.ask("How many?", "SELECT y FROM b", agent_pipeline="second")
    graph = traffic.graph()
    assert ids(graph.impact(ACME, dataset("a")), "agent") == {"agent:first"}
    assert ids(graph.provenance(ACME, "agent:second"), "dataset") == {"dataset:b"}
    assert ids(graph.impact(ACME, "question:How many?"), "agent") == {"agent:first", "agent:second"}


def test_an_entity_feeds_the_feature_views_that_read_its_keys(traffic):
    traffic.run("SELECT customer_id, revenue FROM sales", labels={"consumer": "feature_view:spend"})
    traffic.run("SELECT region FROM sales", labels={"consumer": "feature_view:regions"})
    keys = (f"{SHOP}.sales.customer_id", f"{SHOP}.customers.id")
    graph = traffic.graph(entities={"customer": EntitySettings(keys, "A buyer")})
    assert ids(graph.impact(ACME, "entity:customer")) == {"entity:customer", "feature_view:spend"}
    assert "entity:customer" in ids(graph.provenance(ACME, "feature_view:spend"))
    assert edge_in(graph.whole(ACME), "entity:customer", "feature_view:spend")
    assert [node["keys"] for node in graph.catalog(ACME, "buyer")["results"]] == [[keys[0]]]


def test_impact_lists_an_unlabelled_read_through_a_view(traffic):
    traffic.define_view("v", *VIEWS["v"])
    read = traffic.run("SELECT k FROM v")
    graph = traffic.graph()
    impact = graph.impact(ACME, column("a.x"))
    assert [(query["query_id"], query["indirect"]) for query in impact["queries"]] == [(read, False)]
    assert edge_in(impact, "column:a.x", "column:v.k")["evidence"]["definition_only"]
    for node, indirect in ((column("a.id"), True), (column("v.k"), False)):
        assert [(query["query_id"], query["indirect"]) for query in graph.impact(ACME, node)["queries"]] == [
            (read, indirect)
        ]


@pytest.mark.parametrize(
    ("statements", "flows", "indirect"),
    [
        (["INSERT INTO t(x) SELECT a.x FROM a JOIN b ON a.id=b.id WHERE b.y>0"], {"a.x>t.x"}, {"a.id", "b.id", "b.y"}),
        (
            ["MERGE INTO t USING a ON t.id IN (SELECT id FROM b) WHEN MATCHED THEN UPDATE SET x=a.x"],
            {"a.x>t.x"},
            {"b.id", "t.id"},
        ),
        (["INSERT INTO t(id) SELECT a.id FROM a LEFT JOIN t ON t.id=a.id WHERE t.id IS NULL"], {"a.id>t.id"}, {"t.id"}),
        (["CREATE TABLE scratch.t AS SELECT x FROM a"], {"a.x>postgres.shop.scratch.t.x"}, set()),
        (["INSERT INTO t(x) SELECT x FROM a", "INSERT INTO t(z) SELECT id FROM a"], {"a.x>t.x", "a.id>t.z"}, set()),
    ],
    ids=["where and on", "table only in merge's on", "target also read", "same name elsewhere", "two writes"],
)
def test_lineage_that_other_tools_lose(traffic, statements, flows, indirect):
    for sql in statements:
        traffic.run(sql)
        traffic.flush()
    edges = [edge for edge in traffic.graph().whole(ACME)["edges"] if edge["from"].startswith("column:")]
    direct = [edge for edge in edges if edge["to"].startswith("column:")]
    assert {f"{short(edge['from'])}>{short(edge['to'])}".replace("column:", "") for edge in direct} == flows
    assert {short(edge["from"]).removeprefix("column:") for edge in edges if edge["indirect"]} == indirect


def test_a_higher_limit_lists_more_of_an_impacts_statements(traffic):
    for number in range(101):
        traffic.run(f"SELECT x AS x{number} FROM a")
    replies = [traffic.graph().impact(ACME, column("a.x"), limit=limit) for limit in (1000, 10_000)]
    assert [(len(reply["queries"]), reply["queries_truncated"]) for reply in replies] == [(100, True), (101, False)]
