import pytest

from lineage.model.execution import Loss, Viewer
from tests.support.stores import EVERYONE, context, shape

SALES = shape(["sales"], text="SELECT id FROM sales WHERE year = ?")


def test_a_record_has_its_analysis_labels_and_outcome(gateway):
    who = context(
        user_question="Why?",
        agent_pipeline="router,sql",
        session_id="s1",
        user_id="u7",
        note="checked",
        source="sec.gov",
        consumer="dashboard:Revenue",
        traceparent=f"00-{'ab' * 16}-{'cd' * 8}-01",
        errors=("tenant_id: not allowed here",),
        client={"application_name": "psql"},
        **{"note.id": "renumbered"},
    )
    name = gateway.run(SALES, who, sql="SELECT id FROM sales WHERE year = 2025", rows=4, duration=1800, check="matches")
    record = gateway.record(name)
    expected = SALES.lineage.to_dict() | {
        "query_id": name,
        "downstream_consumers": [],
        "query": {"sql": "SELECT id FROM sales WHERE year = 2025", "dialect": "postgres"},
        "masked_sql": "SELECT id FROM sales WHERE year = ?",
        "check": "matches",
        "tenant_id": "acme",
        "session_id": "s1",
        "timestamp": "2026-03-15T10:00:00.001Z",
        "agent_pipeline": ["router", "sql"],
        "user_question": "Why?",
        "user": "acme_login",
        "user_id": "u7",
        "note": "checked",
        "source": "sec.gov",
        "consumer": "dashboard:Revenue",
        "trace_id": "ab" * 16,
        "label_errors": ["tenant_id: not allowed here"],
        "client": {"application_name": "psql"},
        "status": "ok",
        "transaction": "committed",
        "error_code": None,
        "rows": 4,
        "duration_ms": 1.8,
    }
    assert {key: record[key] for key in expected} == expected
    assert record["labels"]["note.id"] == "renumbered"


def test_each_kind_of_id_finds_a_record_for_its_own_tenant_only(gateway):
    minted = gateway.run(SALES, context(query_id="mine"), stamps=("stamp-1",))
    gateway.run(SALES, engine_id="20260315_100000_00001_abcde")
    shared = gateway.run(SALES, context("etl"))
    acme, other = Viewer("acme", "etl"), Viewer("other", "etl")
    for name in (minted, "20260315_100000_00001_abcde"):
        assert gateway.record(name, acme)["query_id"] == gateway.record(name)["query_id"] == name
        assert gateway.record(name, other) is None
    assert gateway.record("mine", acme)["query_id"] == gateway.record("mine")["query_id"] == minted
    assert gateway.record("mine", other) is None
    assert gateway.store.record_by_stamp(acme, "stamp-1")["query_id"] == minted
    assert gateway.store.record_by_stamp(other, "stamp-1") is None
    assert gateway.record(shared, other)["query_id"] == shared
    for unknown in ("", "q-", minted + "0", minted + "f" * 13, "q-ffffffffff1", "\0", "\ud800", "x" * 100_000):
        assert gateway.record(unknown) is None


def test_a_label_gives_the_latest_query_and_never_hides_a_real_id(gateway):
    who = context(query_id="retry")
    first, second = gateway.run(SALES, who), gateway.run(shape(["other"]), context(query_id="retry", note="again"))
    gateway.run(shape(kind="session"), who)
    gateway.run(SALES, context("etl", query_id="retry"))
    gateway.run(SALES, context(query_id=first))
    record = gateway.record("retry", Viewer("acme", "etl"))
    assert (record["query_id"], record["other_executions"]) == (second, [first])
    assert gateway.record(first)["query_id"] == first


def test_the_first_claim_of_a_stamp_wins(gateway):
    first = gateway.run(shape(into="t"), stamps=("a", "b"))
    gateway.run(shape(into="t"), context("forger"), stamps=("a",))
    assert gateway.store.record_by_stamp(EVERYONE, "a")["query_id"] == first


def test_a_restarted_recorder_gets_its_state_and_settles_what_was_running(site):
    gateway = site.gateway()
    running = gateway.execution(
        shape(kind="other"), context(note="n"), status="running", transaction="open", settled=None, stamps=("s",)
    )
    [name] = gateway.write(running, state={"a": b"1", "b": b"2", "\0\ud800" * 5000: b""})
    gateway.write(state={"a": None})
    assert gateway.record(name)["status"] == "running"
    gateway.store.close()

    gateway.store = site.open()
    position, state, [restored] = gateway.store.attach(gateway.journal)
    assert (position, state) == (gateway.position, {"b": b"2", "\0\ud800" * 5000: b""})
    assert (restored.number, restored.unit, restored.stamps) == (running.number, running.unit, ("s",))
    assert (restored.context.key, restored.shape.key, restored.stored) == (running.context.key, running.shape.key, True)

    restored.shape, restored.status, restored.transaction, restored.settled = (
        SALES,
        "ok",
        "committed",
        site.clock.tick(),
    )
    gateway.write(restored)
    [item] = gateway.store.queries(EVERYONE)["queries"]
    assert (item["query_id"], item["status"], item["upstream_tables"]) == (name, "ok", ["public.sales"])
    assert gateway.store.attach(gateway.journal).unsettled == []


def test_a_batch_that_is_written_twice_counts_once(gateway):
    store, journal = gateway.store, gateway.journal
    first = gateway.batch(gateway.execution(shape(into="t")), metrics={"recorded": 1}, losses=[Loss(5, 3, "full")])
    idle = gateway.batch(metrics={"catalog_reads": 1})
    later = gateway.batch(gateway.execution(SALES), metrics={"recorded": 1})
    for batch in (first, first, idle, idle, later, first):
        store.write(journal, batch)
    counters = store.counters(journal)
    assert (counters["recorded"], counters["gaps"], counters["catalog_reads"]) == (2, 3, 1)
    assert counters["store_bytes"] >= 0
    assert store.losses(journal) == [Loss(5, 3, "full")]
    assert len(gateway.versions("t")) == 1
    assert store.position(journal) == later.position


@pytest.mark.parametrize(
    "text", ["a\0b", "a\ud800b", "".join(map(chr, range(0x4E00, 0x9000)))], ids=["nul", "half", "huge"]
)
def test_any_text_can_be_stored(gateway, text):
    labels = dict.fromkeys(("user_question", "agent_pipeline", "session_id", "query_id", "consumer", "source"), text)
    statement = shape([text], f"to{text}", columns=[text], text=text)
    name = gateway.run(statement, context(text[:512], **labels), sql=f"SELECT {text}", error_code=text, stamps=(text,))
    record = gateway.record(text, Viewer(text[:512]))
    kept = text.replace("\0", "\ufffd").replace("\ud800", "\ufffd")
    assert (record["query_id"], record["query"]["sql"], record["target"]["version"]) == (name, f"SELECT {kept}", 1)
    assert "store_errors" not in gateway.store.counters(gateway.journal)


def test_an_execution_that_cannot_be_stored_costs_only_itself(gateway):
    executions = [gateway.execution(shape(into="t"), rows=rows) for rows in (1, 2, 2**70, 4, 5)]
    names = gateway.write(*executions, metrics={"recorded": 5})
    assert [bool(gateway.record(name)) for name in names] == [True, True, False, True, True]
    counters = gateway.store.counters(gateway.journal)
    assert (counters["recorded"], counters["gaps"], counters["store_errors"]) == (4, 1, 1)
    assert len(gateway.versions("t")) == 4
