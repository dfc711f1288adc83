"""Marks are planted in all that a person can leave behind, and the store's own files are then searched for them."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psycopg
import pytest

from lineage.database import sqlite
from lineage.graph.settings import GraphSettings
from lineage.model.execution import Viewer
from lineage.service import find
from lineage.store import Filters
from lineage.store.erasure.eraser import Eraser
from lineage.store.graph.reader import Reader
from lineage.store.graph.visibility import Visibility
from tests.support.spans import agent, received, span, traceparent
from tests.support.stores import DAY, context, dataset, shape

MARK = "zq"  # Every planted text has a word that starts with this and then `xj`.
SALES, ORDERS, SET = shape(["sales"]), shape(["orders"]), shape(kind="session", text="SET lineage.user_question = ?")


def mark(name):
    return f"{MARK}xj{name}"


def ann(question=None, tenant="acme", **labels):
    return context(tenant, user_id="ann", user_question=question or f"Is {mark('question')} due?", **labels)


def forget(gateway, user_id="ann"):
    eraser = Eraser(gateway.store.database, "acme", user_id)
    eraser.mark(gateway.clock.tick())
    erased = eraser.erase(gateway.clock())
    eraser.compact()
    return erased


def is_in_files(site, text=f"{MARK}xj"):
    if "://" not in site.location:
        return any(text.encode() in file.read_bytes() for file in Path(site.location).parent.glob("store.sqlite*"))
    with psycopg.connect(site.location, autocommit=True) as server:
        server.execute("CHECKPOINT")
        holding = """SELECT count(*) FROM pg_class
                     WHERE relnamespace::regnamespace::text IN ('lineage_store', 'pg_toast')
                     AND position(%s IN pg_read_binary_file(pg_relation_filepath(oid), 0, 100000000, true)) > 0"""
        return server.execute(holding, [text.encode()]).fetchone()[0] > 0


def graph(gateway, read):
    with gateway.store.database.read() as tx:
        return read(Reader(tx, Visibility(Viewer("acme"), sees_unused=False), GraphSettings(), gateway.clock()))


def questions(gateway):
    return graph(gateway, lambda reader: reader.matching("question", "", 100))


def found_by(gateway, word):
    hits = graph(gateway, lambda reader: find.rank(reader, find.match(reader, word), 10))["results"]
    return {hit["dataset"]: hit["questions"] for hit in hits}


@pytest.fixture(autouse=True)
def _as_most_builds_of_sqlite(monkeypatch):
    monkeypatch.setattr(sqlite, "_PRAGMAS", (*sqlite._PRAGMAS, "secure_delete = OFF"))


def test_every_mark_goes_and_the_lineage_stays(site, gateway):
    notes = {"note": mark("note"), "note.revenue": mark("column"), "answer_id": "a1"}
    load = shape(["sales"], "mart")
    own = [
        gateway.run(SET, context(user_question=f"Is {mark('question')} due?"), sql=f"SET q = '{mark('question')}'"),
        gateway.run(SALES, ann(**notes), sql=f"SELECT '{mark('literal')}'", parameters_hash=mark("hash")),
        gateway.run(load, ann(f"Long {mark('long')} " * 200), sql=f"INSERT '{mark('row')}'", stamps=("s1",)),
        gateway.run(ORDERS, ann(mark("failed")), status="error"),
        gateway.run(ORDERS, context(answer_id="a1"), sql=f"SELECT '{mark('anonymous')}'"),
        gateway.run(SALES, context(traceparent=traceparent(1)), sql=f"SELECT '{mark('traced')}'"),
    ]
    gateway.store.add_spans("acme", received([span(1, 0, agent("router", mark("span")) | {"user.id": "ann"})]))
    others = [
        gateway.run(SALES, context(user_id="bob", user_question="How much is due?"), sql="SELECT 'bob'"),
        gateway.run(SALES, ann("Mine too", tenant="globex"), sql="SELECT 'globex'"),
    ]
    before = {name: gateway.record(name) for name in (*own, *others)}
    assert is_in_files(site)
    assert forget(gateway) == (True, len(own), 0)
    assert not is_in_files(site)
    for name in own:
        after, kept = gateway.record(name), ("sources", "writes", "parents", "user_id", "agent_pipeline", "timestamp")
        assert after["erased"] and after["query"]["sql"] == after["masked_sql"]
        assert [after[member] for member in kept] == [before[name][member] for member in kept]
    assert [gateway.record(name) for name in others] == [before[name] for name in others]
    assert len(gateway.store.queries(Viewer("acme"), Filters(user_id="ann"))["queries"]) == 4
    assert gateway.store.record_by_stamp(Viewer("acme"), "s1")["erased"]
    assert forget(gateway) == (True, 0, 0)


def test_a_question_stays_until_the_last_who_asked_it_is_forgotten(site, gateway):
    question = f"Is {mark('shared')} due?"
    bobs = gateway.run(SALES, context(user_id="bob", user_question=f"{question}\n"))
    anns = gateway.run(SALES, ann(question))
    assert forget(gateway).questions_kept == 1
    assert [gateway.record(name)["user_question"] for name in (bobs, anns)] == [f"{question}\n", None]
    edges = graph(gateway, lambda reader: reader.edges([f"question:{question}"], "up", "dataset", 10))
    assert len(edges) == 1 and anns not in str(edges)
    forget(gateway, "bob")
    assert not is_in_files(site)


def test_a_word_leads_to_the_earlier_question_again(gateway):
    gateway.run(SALES, context(user_id="bob", user_question="Refunds by month"))
    gateway.run(SALES, ann("My refunds"))
    assert found_by(gateway, "refunds") == {dataset("sales"): ["My refunds"]}
    forget(gateway)
    assert found_by(gateway, "refunds") == {dataset("sales"): ["Refunds by month"]}


def test_a_question_that_has_outlived_its_records_is_still_theirs(site):
    gateway = site.gateway(days=1)
    for who in (ann(), ann("Common"), context(user_id="bob", user_question="Common")):
        gateway.run(SALES, who)
    stamped = gateway.run(shape([], "mart"), ann(), sql=f"INSERT '{mark('kept')}'", stamps=("s1",))
    site.clock.tick(2 * DAY)
    gateway.maintain()
    assert len(questions(gateway)) == 2
    assert forget(gateway) == (True, 1, 1)
    assert questions(gateway) == ["question:Common"]
    assert gateway.record(stamped)["erased"] and not is_in_files(site)


def test_a_backlog_and_an_open_transaction_are_erased_as_they_arrive(site, gateway):
    late, sql = site.gateway(), f"SELECT '{mark('late')}'"
    backlog = [
        late.execution(SET, context(user_question=f"Is {mark('question')} due?"), sql=sql),
        late.execution(SALES, ann(), sql=sql, parameters_hash=mark("hash")),
    ]
    running = gateway.execution(ORDERS, ann(), sql=sql, transaction="open", settled=None)
    gateway.write(running)
    forget(gateway)
    ids = [*late.write(*backlog), *gateway.write(replace(running, transaction="committed", settled=site.clock.tick()))]
    assert [gateway.record(name)["erased"] for name in ids] == [True] * 3
    assert not is_in_files(site)
    assert gateway.record(gateway.run(SALES, ann("A new one")))["user_question"] == "A new one"


def test_a_gateway_whose_clock_is_ahead_does_not_write_the_text_again(site, gateway):
    running = gateway.execution(SALES, ann(), transaction="open", settled=None)
    gateway.write(running)
    site.clock.tick(-DAY)
    forget(gateway)
    site.clock.tick(DAY)
    (name,) = gateway.write(replace(running, transaction="committed", settled=site.clock.tick()))
    assert gateway.record(name)["erased"]


@pytest.mark.parametrize("named_by", ["label", "span"])
def test_spans_that_come_later_do_not_bring_the_question_back(site, gateway, named_by):
    labels, attributes = ({"user_id": "ann"}, {}) if named_by == "label" else ({}, {"user.id": "ann"})
    name = gateway.run(SALES, context(traceparent=traceparent(1), **labels), sql="SELECT 'literal'")
    forget(gateway)
    gateway.store.add_spans("acme", received([span(1, 0, agent("router", mark("span")) | attributes)]))
    record = gateway.record(name)
    assert (record["user_id"], record["agent_pipeline"], record["query"]["sql"]) == ("ann", ["router"], SALES.masked)
    assert not is_in_files(site)


def test_a_reader_that_holds_the_old_pages_is_not_kept_quiet(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0.05)
    with closing(sqlite.SqliteDatabase(tmp_path / "store.sqlite")) as database:
        with database.write() as tx:
            tx.script("CREATE TABLE t (a TEXT);")
        with closing(sqlite3.connect(tmp_path / "store.sqlite", isolation_level=None)) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM t")
            with pytest.raises(sqlite.StoreUnavailable, match="a reader keeps its log"):
                database.compact(["t"])
