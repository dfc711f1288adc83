"""Edges end when what made them is dropped or replaced, and only then."""

import pytest

from lineage.graph.rows import NEVER, EdgeRow
from lineage.store.graph.keys import key_of
from tests.support.graph import ACME, SHOP, column, dataset, edge_in, ids

FROM_A, FROM_B = "SELECT x AS k FROM a", "SELECT y AS k FROM b"


def sources(traffic, name, **options):
    return {
        each.removeprefix("column:")
        for each in ids(traffic.graph().provenance(ACME, column(name), **options), "column")
    } - {name}


def drop_and_create(traffic):
    traffic.drop("m")
    traffic.create("m", "k", FROM_B)


def create_or_replace(traffic):
    traffic.create("m", "k", FROM_B)


def create_and_fill(traffic):
    traffic.drop("m")
    traffic.run("CREATE TABLE m (k integer)", ("create", "m"))
    traffic.tables["m"] = "k"
    traffic.run(f"INSERT INTO m {FROM_B}")


def drop_and_rename(traffic):
    traffic.create("next", "k", FROM_B)
    traffic.drop("m")
    traffic.rename("next", "m")


def swap(traffic):
    traffic.create("next", "k", FROM_B)
    traffic.run(f"INSERT INTO m {FROM_A} WHERE id > 1")
    traffic.rename("m", "old")
    traffic.rename("next", "m")
    traffic.drop("old")


def outside_the_gateway(traffic):
    traffic.define("m", replaced_after=traffic.now() + 1)
    traffic.flush()
    traffic.run(f"INSERT INTO m {FROM_B}")


@pytest.mark.parametrize(
    "rebuild", [outside_the_gateway, drop_and_create, create_or_replace, create_and_fill, drop_and_rename, swap]
)
def test_a_rebuilt_table_has_only_its_new_source(traffic, rebuild):
    traffic.create("m", "k", FROM_A, client={"model": "model.shop.m"})
    traffic.run("INSERT INTO t (x) SELECT k FROM m")
    traffic.ask("k?", "SELECT k FROM m")
    rebuild(traffic)
    assert (sources(traffic, "m.k"), sources(traffic, "m.k", historical=True)) == ({"b.y"}, {"a.x", "b.y"})
    graph = traffic.graph()
    old = graph.impact(ACME, column("a.x"))
    assert (ids(old), old["writes"]) == ({"column:a.x"}, [])
    assert {"question:k?", "column:t.x"} <= ids(graph.impact(ACME, column("b.y")))
    ended = edge_in(graph.whole(ACME), "column:a.x", "column:m.k")
    assert ended["historical"]
    assert ended["until"] >= ended["evidence"]["last_run"]["at"]
    assert not any(edge["historical"] for edge in graph.whole(ACME, historical=False)["edges"])
    snapshot = graph.snapshot(ACME)
    assert ["column:m.k" in ids(snapshot.impact("a.x", historical=past)) for past in (False, True)] == [False, True]


def test_truncate_leaves_a_second_job_live(traffic):
    traffic.run("INSERT INTO t (x) SELECT x FROM a")
    traffic.run("TRUNCATE t")
    traffic.run("INSERT INTO t (x) SELECT y FROM b")
    assert sources(traffic, "t.x") == {"a.x", "b.y"}


def test_a_dropped_staging_table_stays_in_the_chain_until_its_data_is_gone(traffic):
    traffic.create("stage", "k", FROM_A)
    traffic.create("mart", "k", "SELECT k FROM stage")
    traffic.drop("stage")
    assert sources(traffic, "mart.k") == {"stage.k", "a.x"}
    traffic.drop("mart")
    assert ids(traffic.graph().impact(ACME, dataset("a"))) == {"dataset:a"}


@pytest.mark.parametrize("swapped", [False, True])
def test_a_table_that_is_rewritten_from_itself_keeps_its_sources(traffic, swapped):
    traffic.create("m", "k", FROM_A)
    traffic.create("copy", "k", "SELECT DISTINCT k FROM m")
    traffic.rename("m", "old") if swapped else traffic.drop("m")
    traffic.rename("copy", "m")
    if swapped:
        traffic.drop("old")
    assert sources(traffic, "m.k") == {"a.x"}


def test_a_dropped_column_ends_what_filled_it_unless_its_values_were_moved(traffic):
    traffic.run("INSERT INTO t (x, z) SELECT a.x, b.y FROM a, b")
    traffic.run("UPDATE t SET id = z")
    for name in ("x", "z"):
        traffic.run(f"ALTER TABLE t DROP {name}", ("drop_column", "t", None, name))
    assert ids(traffic.graph().impact(ACME, column("a.x"))) == {"column:a.x"}
    assert sources(traffic, "t.id") == {"t.z", "b.y"}


def test_a_schema_that_is_set_aside_keeps_its_own_pipeline(traffic):
    traffic.create("m", "k", FROM_A)
    traffic.create("n", "k", "SELECT k FROM m")
    traffic.ask("k?", "SELECT k FROM n")
    traffic.create("next_m", "k", FROM_B)
    traffic.create("next_n", "k", "SELECT k FROM next_m")
    traffic.run("ALTER SCHEMA live RENAME TO old", *[("rename", each, f"{SHOP}.old_{each}") for each in "mn"])
    traffic.run("ALTER SCHEMA next RENAME TO live", *[("rename", f"next_{each}", f"{SHOP}.{each}") for each in "mn"])
    assert (sources(traffic, "n.k"), sources(traffic, "old_n.k")) == ({"m.k", "b.y"}, {"old_m.k", "a.x"})
    assert ids(traffic.graph().impact(ACME, column("b.y")), "question") == {"question:k?"}


def test_an_edge_keeps_the_periods_in_which_it_held_and_takes_its_new_role(traffic):
    for query in ("SELECT sum(x) AS k FROM a", FROM_A, FROM_B, "SELECT avg(x) AS k FROM a"):
        traffic.create("m", "k", query)
    assert edge_in(traffic.graph().whole(ACME), "column:a.x", "column:m.k")["transformation"] == "AVG"
    with traffic.store.database.read() as tx:
        sql = "SELECT * FROM graph_edges WHERE src = ? AND dst = ?"
        rows = [tx.row(sql, key_of(column(name)), key_of(column("m.k"))) for name in ("a.x", "b.y")]
    (now, first), (between,) = (EdgeRow(*row).periods() for row in rows)
    assert first.since < first.until == between.since < between.until == now.since < now.until == NEVER


def test_the_oldest_periods_of_a_restless_edge_become_one():
    edge = EdgeRow(1, 2, "acme")
    for since in range(10, 1000, 10):
        edge = edge._replace(since=since).ended(since + 1)
    assert (len(edge.periods()), edge.periods()[0], edge.periods()[-1].since) == (32, (990, 991), 10)


def test_since_leaves_out_consumers_and_statements_but_no_table(traffic):
    traffic.days_ago = 10
    traffic.create("m", "k", FROM_A)
    traffic.ask("Long ago?", "SELECT k + 1 FROM m")
    traffic.run("SELECT k FROM m")
    traffic.flush()
    traffic.days_ago = 0
    since = traffic.now() - 86_400_000_000
    lately = traffic.ask("Lately?", "SELECT k FROM m")
    impact = traffic.graph().impact(ACME, column("a.x"), since=since)
    assert (ids(impact, "question"), ids(impact, "dataset")) == ({"question:Lately?"}, {"dataset:m"})
    assert ([query["query_id"] for query in impact["queries"]], impact["writes"]) == ([lately], [])
