"""What the graph says of its own limits: verdicts with reasons, blind spots, freshness, and what is pending."""

import pytest

from lineage.graph.settings import GraphSettings
from lineage.model.errors import Pending
from lineage.model.execution import CATALOG_PARTIAL, Batch, Loss, TableDefinition, Viewer
from lineage.service.graph import GraphService
from tests.support.graph import ACME, EVERYONE, JOURNAL, SHOP, column, dataset, ids, node_in


def verdict(traffic, node):
    found = node_in(traffic.graph().whole(ACME), node)
    return found["verdict"], [(reason["code"], reason["query_id"]) for reason in found["verdict_reasons"]]


def spots(traffic, node, viewer=ACME):
    found = traffic.graph().impact(viewer, node)["blind_spots"]
    return [(spot["code"], spot.get("query_id") or spot["node"]) for spot in found]


def freshness(traffic, *tables):
    whole = traffic.graph().whole(ACME)
    return [node_in(whole, f"dataset:{table}")["freshness"] for table in tables]


def test_a_gap_in_a_read_counts_against_its_asker_and_not_against_the_table(traffic):
    asked = traffic.ask("Who?", "SELECT mystery(name) FROM customers")
    assert verdict(traffic, "dataset:customers") == ("complete", [])
    assert verdict(traffic, "question:Who?") == ("partial", [("user_function", asked)])


@pytest.mark.parametrize("emptied", ["DROP", "TRUNCATE"])
def test_a_verdict_is_about_what_fills_the_table_now(traffic, emptied):
    traffic.days_ago = 3
    filled = traffic.run("INSERT INTO t (x) SELECT mystery(x) FROM a")
    traffic.days_ago = 0
    traffic.run("INSERT INTO t (z) SELECT y FROM b")
    traffic.rename("t", "m")
    assert verdict(traffic, "dataset:m") == verdict(traffic, "column:m.x") == ("partial", [("user_function", filled)])
    assert verdict(traffic, "column:m.z") == ("complete", [])
    if emptied == "DROP":
        traffic.drop("m")
        traffic.create("m", "x", "SELECT x FROM a")
    else:
        traffic.run("TRUNCATE m")
        traffic.run("INSERT INTO m (x) SELECT x FROM a")
    assert verdict(traffic, "dataset:m") == ("complete", [])


def test_a_run_without_gaps_clears_those_of_the_same_text(traffic):
    sql = "INSERT INTO t (x) SELECT * FROM late"
    traffic.run(sql)
    assert verdict(traffic, "dataset:t")[0] == "partial"
    traffic.tables["late"] = "x"
    traffic.run(sql)
    assert (verdict(traffic, "dataset:t"), spots(traffic, dataset("t"))) == (("complete", []), [])


def test_impact_names_what_it_could_not_see_into(traffic):
    traffic.run("SELECT a.x, b.y FROM a, b")
    assert spots(traffic, column("a.x")) == []
    called = traffic.run("CALL nightly()")
    vague = traffic.run("SELECT nothing FROM b")
    traffic.run("SELECT secret()", tenant="globex")
    traffic.run("SELECT failing()", status="error", transaction="rolled_back")
    traffic.define_view("murky", "SELECT mystery() AS k", "k")
    assert spots(traffic, column("a.x")) == [("procedure", called)]
    assert spots(traffic, column("b.y")) == [("unknown_column", vague), ("procedure", called)]
    assert ("user_function", dataset("murky")) in spots(traffic, column("a.x"), EVERYONE)
    traffic.run("DROP VIEW murky", ("drop", "murky"))
    assert ("user_function", dataset("murky")) not in spots(traffic, column("a.x"), EVERYONE)


def test_a_catalog_that_is_still_being_read_is_a_blind_spot(traffic):
    traffic.run("SELECT x FROM a")
    traffic.flush()
    for position, state, expected in ((100, b"1", [("catalog_partial", column("a.x"))]), (200, None, [])):
        traffic.store.write(JOURNAL, Batch(position, traffic.now(), state={CATALOG_PARTIAL: state}))
        assert spots(traffic, column("a.x")) == expected


def test_unrecorded_statements_are_a_blind_spot_and_old_gaps_expire(traffic):
    traffic.days_ago = 91
    traffic.run("SELECT mystery(x) FROM a")
    traffic.days_ago = 0
    traffic.flush()
    traffic.store.write(JOURNAL, Batch(2, traffic.now(), losses=[Loss(traffic.now(), 3, "journal_full")]))
    assert spots(traffic, column("a.x")) == [("unrecorded", column("a.x"))]
    traffic.store.maintain(JOURNAL)
    with traffic.store.database.read() as tx:
        assert tx.value("SELECT count(*) FROM graph_gaps") == 0


def test_impact_lists_the_writes_that_need_a_column(traffic):
    loaded, copied = traffic.run("INSERT INTO a (x) VALUES (1)"), traffic.run("CREATE TEMP TABLE c AS SELECT x FROM a")
    traffic.run("INSERT INTO a (id) VALUES (1)")
    impact = traffic.graph().impact(ACME, column("a.x"))
    assert ([write["query_id"] for write in impact["writes"]], impact["queries"]) == ([copied, loaded], [])


def test_a_write_upstream_outdates_everything_built_before_it(traffic):
    traffic.tables["stored"] = "x"
    traffic.define_view("stored", "SELECT x FROM a", "x", kind="materialized_view")
    traffic.define_view("shown", "SELECT x FROM stored", "x")
    traffic.run("INSERT INTO t (x) SELECT x FROM shown")
    traffic.run("SELECT x FROM a")
    tables = ("a", "stored", "shown", "t")
    assert [each["outdated"] for each in freshness(traffic, *tables)] == [False] * 4
    traffic.run("UPDATE a SET x = 1 WHERE id = 2")
    assert [each["outdated"] for each in freshness(traffic, *tables)] == [False, True, True, True]
    traffic.run("INSERT INTO stored SELECT x FROM a")
    assert [each["outdated"] for each in freshness(traffic, *tables)] == [False, False, False, True]
    traffic.run("INSERT INTO t (x) SELECT x FROM shown", rows=0)
    traffic.run("UPDATE a SET x = 1", tenant="globex")
    assert [each["outdated"] for each in freshness(traffic, *tables)] == [False] * 4


def test_a_view_is_as_fresh_as_its_tables_and_a_dropped_table_is_not_fresh(traffic):
    traffic.define_view("v", *traffic.views["v"])
    traffic.days_ago = 2
    loaded = traffic.run("INSERT INTO a (x) VALUES (1)")
    traffic.days_ago = 0
    traffic.create("gone", "k", "SELECT k FROM v")
    traffic.drop("gone")
    view, gone = freshness(traffic, "v", "gone")
    assert (view["state"], view["query_id"], gone["state"]) == ("stale", loaded, "stale")


def test_every_reply_says_how_much_is_pending(traffic):
    traffic.run("SELECT x FROM a")
    traffic.flush()
    behind = GraphService(lambda: traffic.store, lambda: 7, GraphSettings(), None)
    replies = [behind.whole(ACME), behind.impact(ACME, "a.x"), behind.provenance(ACME, "a.x"), behind.catalog(ACME)]
    replies += [behind.find(ACME, "x"), behind.neighbourhood(ACME, "dataset", "a"), behind.snapshot(ACME).impact("a")]
    assert [reply["pending"] for reply in replies] == [7] * 7
    with pytest.raises(Pending):
        behind.impact(ACME, "b.y")


def test_the_graph_has_every_table_before_any_traffic(traffic):
    for table in ("a", "customers"):
        traffic.define(table)
    whole = traffic.graph(sole_tenant="acme").whole(ACME)
    assert (ids(whole), whole["truncated"]) == ({"dataset:a", "dataset:customers"}, False)
    assert traffic.graph(sole_tenant="acme").whole(Viewer("globex"))["nodes"] == []


def test_dbts_tests_are_told_apart_from_its_models(traffic):
    for number, node_id in enumerate(("model.shop.orders", "test.shop.unique_a_x.1f", "unit_test.shop.orders.sums")):
        traffic.run(f"SELECT x AS x{number} FROM a", client={"tool": "dbt", "model": node_id})
    impact = traffic.graph().impact(ACME, column("a.x"))
    assert impact["summary"] == {"model": 1, "test": 2}
    assert [query.get("test") for query in impact["queries"]] == [None, True, True]


@pytest.mark.parametrize(
    ("comment", "question"),
    [
        ("每个地区的销售收入", "每个地区的销售收入"),
        ("每个地区的销售收入", "上个月收入是多少"),
        ("地域ごとの売上データ", "先月の売上を教えて"),
        ("지역별 매출 집계", "매출은 얼마인가요"),
        ("ยอดขายรายเดือน", "ยอดขายเท่าไร"),
    ],
)
def test_find_understands_scripts_without_spaces(traffic, comment, question):
    traffic.define("sales", comment)
    traffic.define("customers", "客户名单")
    assert [hit["dataset"] for hit in traffic.graph().find(EVERYONE, question)["results"]] == [f"{SHOP}.sales"]


def test_a_write_through_a_view_depends_on_the_view_and_on_the_columns_that_it_sets(traffic):
    traffic.define_view("w", "SELECT id AS k, x AS m FROM a", "k m")
    insert = traffic.run("INSERT INTO w (k) VALUES (1)")
    graph = traffic.graph()
    writes = {name: graph.impact(ACME, column(name))["writes"] for name in ("w.k", "w.m", "a.x")}
    found = {name: [(each["query_id"], each["indirect"]) for each in listed] for name, listed in writes.items()}
    assert found == {"w.k": [(insert, False)], "w.m": [], "a.x": [(insert, True)]}


def test_a_read_counts_although_its_transaction_undid_the_ddl_of_another_table(traffic):
    undone = {"unit": 99, "transaction": "rolled_back"}
    traffic.create("draft", "x", "SELECT x FROM a", **undone)
    traffic.run("SELECT x FROM draft", **undone)
    traffic.run("SELECT y FROM b", **undone)
    assert ids(traffic.graph().whole(ACME)) == {"dataset:b", "column:b.y"}


def test_an_impact_says_what_a_limit_or_a_tenant_keeps_from_its_lists(traffic):
    traffic.create("m", "x", "SELECT x FROM a")
    traffic.ask("What is x?", "SELECT x FROM m")
    graph = traffic.graph()
    cut, without_consumers = (graph.impact(ACME, dataset("a"), limit=limit) for limit in (1, 3))
    assert (cut["queries"], cut["queries_truncated"], cut["all_tenants"]) == ([], True, False)
    assert (without_consumers["truncated"], without_consumers["queries_truncated"]) == (True, False)
    assert traffic.graph(sole_tenant="acme").impact(ACME, dataset("a"))["all_tenants"]


def test_a_foreign_key_does_not_name_a_table_to_a_tenant_that_has_not_used_it(traffic):
    columns = ((f"{SHOP}.a", "id"), (f"{SHOP}.b", "id"))
    traffic.define("a", logic=(TableDefinition("foreign_key", "public.b.fk", f"{SHOP}.b", columns),))
    traffic.run("SELECT id FROM a")
    assert traffic.graph().impact(ACME, column("a.id"))["definitions"] == []
    traffic.run("SELECT y FROM b")
    [key] = traffic.graph().impact(ACME, column("a.id"))["definitions"]
    assert key == {"kind": "foreign_key", "name": "public.b.fk", "node": dataset("b")}
