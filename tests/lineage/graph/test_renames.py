import json

import pytest

from lineage.model.execution import Viewer
from tests.support.graph import ACME, EVERYONE, column, dataset, edge_in, ids, node_in


def test_a_rename_carries_lineage_along(traffic):
    traffic.create("draft", "x", "SELECT x FROM a")
    traffic.define("draft", "Widgets")
    traffic.ask("Any gadgets?", "SELECT x FROM draft")
    traffic.rename("draft", "final")
    traffic.define("final", "Widgets")
    graph = traffic.graph()
    assert "draft" not in json.dumps(graph.whole(EVERYONE))
    assert {"column:final.x", "derivation:final", "question:Any gadgets?"} <= ids(graph.impact(ACME, column("a.x")))
    for words, hits in (("final", 1), ("gadget", 1), ("widget", 1), ("draft", 0)):
        assert len(graph.find(EVERYONE, words)["results"]) == hits


@pytest.mark.parametrize("each_alone", [False, True], ids=["one batch", "a batch each"])
@pytest.mark.parametrize(("new", "old"), [("m__dbt_tmp", "m__dbt_backup"), ("m_next", "m_prev")])
def test_a_swap_keeps_readers_on_the_final_name(traffic, new, old, each_alone):
    def swap(query):
        for step, *arguments in [
            (traffic.create, new, "x", query),
            (traffic.define, new),
            *([(traffic.rename, "m", old), (traffic.define, old)] if "m" in traffic.tables else []),
            (traffic.rename, new, "m"),
            (traffic.define, "m"),
            *([(traffic.drop, old)] if "m" in traffic.tables else []),
        ]:
            step(*arguments, **({} if step == traffic.define else {"tenant": "etl"}))
            if each_alone:
                traffic.flush()

    swap("SELECT x FROM a")
    traffic.ask("What is x?", "SELECT x FROM m")
    swap("SELECT x FROM a")
    whole = traffic.graph().whole(ACME)
    assert edge_in(whole, "derivation:m", "dataset:m")["evidence"]["runs"] == 2
    assert not any(node["historical"] for node in whole["nodes"])

    swap("SELECT y AS x FROM b")
    graph = traffic.graph()
    shown = json.dumps([graph.whole(EVERYONE), graph.catalog(EVERYONE), graph.find(EVERYONE, "m x")])
    assert new not in shown
    assert old not in shown
    assert "question:What is x?" in ids(graph.impact(ACME, column("b.y")))
    assert ids(graph.impact(ACME, column("a.x"))) == {"column:a.x"}
    assert node_in(graph.impact(ACME, dataset("a"), historical=True), "derivation:m")["historical"]
    assert not node_in(graph.impact(ACME, dataset("b")), "derivation:m")["historical"]


def test_a_backup_that_is_kept_keeps_its_own_provenance(traffic):
    traffic.create("m", "x", "SELECT x FROM a")
    traffic.ask("What is x?", "SELECT x FROM m", tenant="globex")
    traffic.create("next", "x", "SELECT y AS x FROM b")
    traffic.rename("m", "kept")
    traffic.rename("next", "m")
    graph = traffic.graph()
    assert ids(graph.provenance(ACME, dataset("kept")), "dataset") == {"dataset:kept", "dataset:a"}
    assert ids(graph.provenance(ACME, dataset("m")), "dataset") == {"dataset:m", "dataset:b"}
    assert ids(graph.provenance(Viewer("globex"), "question:What is x?")) == {
        "question:What is x?",
        "dataset:m",
        "column:m.x",
    }


def test_dropping_and_then_renaming_into_the_name_revives_it(traffic):
    traffic.create("m", "x", "SELECT x FROM a")
    traffic.ask("What is x?", "SELECT x FROM m")
    for _ in range(2):
        traffic.create("next", "x", "SELECT y AS x FROM b")
        traffic.drop("m")
        traffic.rename("next", "m")
    impact = traffic.graph().impact(ACME, column("b.y"))
    assert {"dataset:m", "column:m.x", "question:What is x?"} <= ids(impact)
    assert not any(node["historical"] for node in impact["nodes"])


def test_dropping_a_published_table_gives_nothing_to_the_next_draft(traffic):
    traffic.create("draft", "x", "SELECT x FROM a")
    traffic.rename("draft", "m")
    traffic.ask("What is x?", "SELECT x FROM m")
    traffic.days_ago = -2
    traffic.create("draft", "x", "SELECT y AS x FROM b")
    traffic.drop("m")
    past = traffic.graph().provenance(ACME, "question:What is x?", historical=True)
    assert ids(past, "dataset") == {"dataset:m", "dataset:a"}


def test_columns_are_renamed_and_dropped(traffic):
    traffic.run("INSERT INTO t (x, z) SELECT x, id FROM a")
    traffic.run('ALTER TABLE t RENAME x TO "net.amount"', ("rename_column", "t", "net.amount", "x"))
    traffic.run("ALTER TABLE t DROP z", ("drop_column", "t", None, "z"))
    whole = traffic.graph().whole(ACME)
    assert edge_in(whole, "column:a.x", 'column:t."net.amount"')
    assert node_in(whole, 'column:t."net.amount"')["column"] == "net.amount"
    assert "column:t.x" not in ids(whole)
    assert node_in(whole, "column:t.z")["historical"]


def test_tables_that_trade_names_keep_their_own_sources(traffic):
    traffic.create("blue", "x", "SELECT x FROM a")
    traffic.create("green", "x", "SELECT x FROM blue")
    for old, new in (("blue", "spare"), ("green", "blue"), ("spare", "green")):
        traffic.rename(old, new)
    assert ids(traffic.graph().provenance(ACME, "blue.x"), "column") == {
        "column:blue.x",
        "column:green.x",
        "column:a.x",
    }


def test_a_name_that_another_tenant_takes_tells_its_earlier_user_nothing(traffic):
    def replies():
        graph = traffic.graph()
        return graph.whole(ACME), graph.catalog(ACME), graph.find(ACME, "scratch merger secret gadget")

    traffic.create("scratch", "x", "SELECT x FROM a")
    traffic.ask("Any gadgets?", "SELECT x FROM scratch")
    traffic.drop("scratch")
    before = replies()
    traffic.create("scratch", "x secret", "SELECT id AS x, y AS secret FROM b", tenant="globex")
    traffic.define("scratch", "The merger")
    assert replies() == before
    traffic.run("ALTER TABLE scratch RENAME x TO z", ("rename_column", "scratch", "z", "x"), tenant="globex")
    traffic.rename("scratch", "merger", tenant="globex")
    assert replies() == before
    assert ids(traffic.graph().provenance(Viewer("globex"), "merger"), "dataset") == {"dataset:merger", "dataset:b"}


def test_a_table_that_its_maker_rebuilds_is_the_same_table_to_its_readers(traffic):
    traffic.create("daily", "x", "SELECT x FROM a", tenant="globex")
    traffic.run("SELECT x FROM daily")
    traffic.drop("daily", tenant="globex")
    traffic.create("daily", "x", "SELECT x FROM a", tenant="globex")
    assert not node_in(traffic.graph().whole(ACME), "dataset:daily")["historical"]


def statements(traffic, node):
    impact = traffic.graph().impact(ACME, node)
    return {each["query_id"] for each in (*impact["queries"], *impact["writes"])}


@pytest.mark.parametrize("route", ["create", "two steps", "trade", "a week later"])
def test_statements_follow_a_name_to_whatever_takes_it(traffic, route):
    traffic.days_ago = 7 if route == "a week later" else 0
    used = {traffic.run("SELECT x FROM a"), traffic.run("INSERT INTO a (x) VALUES (1)")}
    other = traffic.run("SELECT x FROM t")
    traffic.rename("a", "aside")
    traffic.days_ago = 0
    if route == "two steps":
        traffic.rename("aside", "archive")
    if route == "create":
        traffic.create("a", "id x", "SELECT id, y AS x FROM b")
    else:
        traffic.rename("t", "a")
    if route == "trade":
        traffic.rename("aside", "t")
        assert other in statements(traffic, column("t.x"))
    assert used <= statements(traffic, column("a.x"))


def test_a_rotated_table_hands_its_readers_to_the_new_one(traffic):
    traffic.ask("What is x?", "SELECT x FROM a")
    traffic.rename("a", "a_2025")
    traffic.ask("What was x?", "SELECT x FROM a_2025")
    traffic.create("a", "x", "SELECT 1 AS x")
    graph = traffic.graph()
    assert ids(graph.impact(ACME, column("a.x")), "question") == {"question:What is x?"}
    assert ids(graph.impact(ACME, column("a_2025.x")), "question") == {"question:What was x?"}


def test_the_next_draft_takes_no_readers_from_the_published_table(traffic):
    traffic.create("m", "x", "SELECT x FROM a")
    traffic.ask("What is x?", "SELECT x FROM m")
    for _ in range(3):
        traffic.create("next", "x", "SELECT y AS x FROM b")
        assert "question:What is x?" in ids(traffic.graph().impact(ACME, column("m.x")))
        traffic.drop("m")
        traffic.rename("next", "m")


@pytest.mark.parametrize("is_added", [False, True], ids=["renamed into it", "added"])
def test_a_column_that_takes_a_name_takes_its_readers(traffic, is_added):
    read = traffic.ask("What is x?", "SELECT x FROM t")
    traffic.run("UPDATE t SET z = x")
    traffic.run("ALTER TABLE t RENAME x TO x_old", ("rename_column", "t", "x_old", "x"))
    if is_added:
        traffic.tables["t"] += " x_old"
        traffic.define("t")
    else:
        traffic.run("ALTER TABLE t RENAME z TO x", ("rename_column", "t", "x", "z"))
    assert read in statements(traffic, column("t.x"))
    assert "question:What is x?" in ids(traffic.graph().impact(ACME, column("t.x")))


def test_the_next_draft_of_a_column_takes_no_readers_from_it(traffic):
    read = traffic.run("SELECT x FROM t")
    traffic.run("ALTER TABLE t DROP x", ("drop_column", "t", None, "x"))
    traffic.run("ALTER TABLE t RENAME z TO x", ("rename_column", "t", "x", "z"))
    traffic.define("t")  # with a `z` again
    assert read in statements(traffic, column("t.x"))


def test_writers_follow_a_name_to_the_rebuilt_table_and_its_builder_does_not(traffic):
    traffic.create("m", "id x", "SELECT id, x FROM a")
    update = traffic.run("UPDATE m SET x = 1 WHERE id = 2")
    traffic.drop("m")
    traffic.tables["m"] = "id x"
    traffic.run("CREATE TABLE m (id int, x int)", ("create", "m"))
    assert statements(traffic, column("m.x")) == statements(traffic, column("m.id")) == {update}


def test_a_dbt_model_is_among_the_writes_after_every_run(traffic):
    for _ in range(3):
        traffic.create("m__dbt_tmp", "x", "SELECT x FROM a")
        traffic.rename("m__dbt_tmp", "m")
        assert len(statements(traffic, column("a.x"))) == 1


@pytest.mark.parametrize("defined", ["before", "in the batch", "afterwards"])
def test_the_columns_of_a_dropped_working_table_are_not_the_models(traffic, defined):
    def define_if(when):
        if defined == when:
            traffic.define("snap")

    traffic.create("snap", "id", "SELECT id FROM a")
    define_if("before")
    for _ in range(2):
        traffic.flush()
        traffic.create("snap__dbt_tmp", "change_type id", "SELECT x AS change_type, id FROM a")
        traffic.run("INSERT INTO snap SELECT id FROM snap__dbt_tmp WHERE change_type = 1")
        traffic.drop("snap__dbt_tmp")
        define_if("in the batch")
        traffic.flush()
        define_if("afterwards")
        graph = traffic.graph()
        assert graph.find(ACME, "snap")["results"][0]["columns"] == ["id"]
        assert "column:snap.id" in ids(graph.impact(ACME, column("a.x")))


def test_a_rebuild_may_give_a_model_a_column_before_the_catalog_does(traffic):
    traffic.create("m", "id", "SELECT id FROM a")
    traffic.define("m")
    traffic.flush()
    traffic.create("m__dbt_tmp", "id x", "SELECT id, x FROM a")
    traffic.rename("m", "m__dbt_backup")
    traffic.rename("m__dbt_tmp", "m")
    traffic.drop("m__dbt_backup")
    traffic.flush()
    traffic.define("m")
    assert traffic.graph().find(ACME, "m")["results"][0]["columns"] == ["id", "x"]
