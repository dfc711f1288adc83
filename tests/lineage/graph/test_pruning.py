import time
from itertools import product

from lineage.database.postgres import _PostgresTransaction
from lineage.store.graph import pruning
from lineage.store.graph.keys import HASH_BITS, TYPE_NUMBERS, key_of
from lineage.store.retention import Retention
from lineage.store.settings import RetentionSettings
from lineage.store.texts.table import NODE_NAME
from tests.support.graph import ACME, EVERYONE, JOURNAL, SHOP, dataset, edge_in, ids, short
from tests.support.stores import Site, context, shape

COPY = "INSERT INTO t (x) SELECT x FROM a"
FAILED = {"status": "error", "transaction": "rolled_back", "rows": None}


def test_old_reads_and_failures_go_and_every_edge_stays(traffic):
    for traffic.days_ago in (300, 200, 100):
        traffic.run(COPY)
        traffic.run("SELECT x FROM a")
        traffic.run("INSERT INTO t (x) SELECT id FROM a", **FAILED)
        traffic.flush()
    before = traffic.graph().whole(ACME)
    traffic.store.maintain(JOURNAL)
    slices = len(TYPE_NUMBERS) << pruning._SLICE_BITS
    with traffic.store.database.write() as tx:
        for key in tx.column("SELECT dst FROM graph_edges"):
            second = int(time.time()) // slices * slices + (key >> HASH_BITS - pruning._SLICE_BITS)
            pruning.sweep_failures(tx, second * 1_000_000)
        assert tx.value("SELECT count(*) FROM graph_edges") == len(before["edges"])
        assert set(tx.column("SELECT node FROM graph_nodes")) == {key_of(node["id"]) for node in before["nodes"]}
    assert traffic.graph().whole(ACME) == before


def test_a_question_goes_with_its_evidence_and_leaves_what_others_share(traffic):
    traffic.days_ago = 91
    traffic.ask("Which llamas graze?", "SELECT x FROM a", agent_pipeline="herder")
    traffic.ask("Which alpacas graze?", "SELECT x FROM a")
    traffic.flush()
    traffic.days_ago = 0
    traffic.ask("Which alpacas graze?", "SELECT y FROM b", tenant="globex")
    traffic.ask("Where do goats graze?", "SELECT x FROM a")
    graph = traffic.graph()
    traffic.store.maintain(JOURNAL)
    assert ids(graph.impact(ACME, dataset("a"))) == {"dataset:a", "agent:herder", "question:Where do goats graze?"}
    assert "question:Which alpacas graze?" in ids(graph.impact(EVERYONE, dataset("b")))
    assert graph.find(ACME, "llama alpaca")["results"] == []
    [hit] = graph.find(ACME, "grazing")["results"]
    assert (hit["questions"], hit["evidence"]["reads"]) == (["Where do goats graze?"], 3)


def test_the_size_limit_holds_when_no_question_or_shape_repeats(tmp_path):
    def asked(name, **outcome):
        return gateway.execution(shape(["mart"], text=name), context(user_question=name, agent_pipeline="a"), **outcome)

    names = map("".join, product("abcdefghij", repeat=4))
    with Site(tmp_path / "store.sqlite") as site:
        gateway, sizes = site.gateway(max_megabytes=1), []
        gateway.run(shape(["raw"], "mart"))
        for _ in range(6):
            gateway.write(*(asked(next(names), **({} if turn % 4 else FAILED)) for turn in range(500)))
            for _ in range(3):
                gateway.maintain()
            sizes.append(gateway.store.counters(gateway.journal)["store_bytes"])
        with gateway.store.database.read() as tx:
            assert tx.value("SELECT count(*) FROM graph_stems") < 520
            assert tx.value("SELECT count(*) FROM graph_nodes WHERE name LIKE '%mart#%'") == 1
    assert sizes[-1] < 1.1 * sizes[3]


def test_one_tenants_questions_do_not_crowd_out_anothers(tmp_path):
    with Site(tmp_path / "store.sqlite") as site:
        gateway, read = site.gateway(max_megabytes=0.1), shape(["mart"])
        gateway.run(read, context("quiet", user_question="Why?"))
        gateway.write(*(gateway.execution(read, context("busy", user_question=f"Is {n}?")) for n in range(1200)))
        gateway.maintain()
        with gateway.store.database.read() as tx:
            asked = tx.column(f"SELECT {NODE_NAME} FROM graph_nodes n WHERE {NODE_NAME} LIKE '%?'")
    assert {"Why?", "Is 1199?"} <= set(asked)
    assert len(asked) <= 1000


def test_a_failure_counts_on_a_question_that_has_been_answered(traffic):
    traffic.ask("Why?", "SELECT x FROM a")
    traffic.flush()
    traffic.run("SELECT x FROM a", labels={"user_question": "Why?"}, **FAILED)
    assert edge_in(traffic.graph().whole(ACME), "dataset:a", "question:Why?")["evidence"]["failures"] == 1


def test_a_read_that_runs_again_after_a_rename_depends_on_the_new_table(traffic):
    traffic.run("SELECT x FROM a")
    traffic.flush()
    traffic.rename("a", "archive")
    traffic.create("a", "id x", "SELECT id, y AS x FROM b")
    again = traffic.run("SELECT x FROM a")
    assert [query["query_id"] for query in traffic.graph().impact(ACME, "a.x")["queries"]] == [again]


def test_a_full_store_keeps_the_first_and_last_wording_of_a_write(traffic, monkeypatch):
    def write(alias, value="x"):
        traffic.run(f"INSERT INTO t (x) SELECT {value} FROM a {alias}")
        traffic.flush()

    def graph():
        reply = traffic.graph().whole(ACME)
        derivations = [node["id"] for node in reply["nodes"] if node["id"].startswith(f"derivation:{SHOP}.t#")]
        return len(derivations), {(short(edge["from"]), short(edge["to"])) for edge in reply["edges"]}

    write("other", "id")
    for alias in map("".join, product("pqrst", repeat=2)):
        write(f"a_{alias}")
    count, edges = graph()
    monkeypatch.setattr(_PostgresTransaction, "size", lambda _: 2**20)  # It goes by statistics, which lag.
    full = Retention(traffic.store.database, RetentionSettings(max_megabytes=0.01), None)
    full.run(time.time_ns() // 1000)
    assert (count, graph()) == (26, (3, edges))
    write("a_qq")
    assert graph() == (4, edges)
