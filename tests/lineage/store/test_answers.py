"""Answers, from statements that are written straight to the store."""

import time
from contextlib import closing

import pytest

from lineage.database import encode, ident
from lineage.database.sqlite import SqliteDatabase
from lineage.graph.settings import DatasetSettings, GraphSettings
from lineage.model.errors import Gone, NotFound
from lineage.model.execution import Loss, Viewer, timestamp
from lineage.service import Filters, Service
from lineage.store import answers, open_store
from lineage.store.migrations import MIGRATIONS, migrate
from tests.support.spans import TRACE, traceparent
from tests.support.stores import DAY, SECOND, context, dataset, shape

ACME = Viewer("acme")
REVENUE = {"table": "sales", "column": "revenue", "schema": "public", "dataset": dataset("sales")}
OUTPUT = {"output": "revenue", "kind": "direct", "transformation": None, "inputs": [REVENUE], "expression": None}
SALES, ORDERS = shape(["sales"], columns=["region", "revenue"], column_lineage=[OUTPUT]), shape(["orders"])
FAILED = {"status": "error", "transaction": "rolled_back", "error_code": "42703"}
CANCELLED = FAILED | {"error_code": "USER_CANCELED", "rows": 200}


@pytest.fixture
def gateway(site):
    site.clock.now = (time.time_ns() // 1000 // DAY - 5) * DAY
    return site.gateway()


@pytest.fixture
def service(gateway, tmp_path):
    settings = GraphSettings(datasets={dataset("sales"): DatasetSettings(tags=("finance",))})
    return Service(lambda: gateway.store, tmp_path, graph=settings)


def within(answer_id, **labels):
    return context(answer_id=answer_id, **labels)


def minute(microseconds):
    return timestamp(microseconds)[:16].replace("T", " at ") + " UTC"


def test_an_answer_tells_what_was_read_at_which_version_and_how_fresh_it_was_then(gateway, service):
    (load,) = gateway.write(insert := gateway.execution(shape(into="sales"), rows=40))
    loaded = insert.settled
    gateway.clock.tick(2 * DAY)
    ids = [
        gateway.run(shape(["secrets"]), within("a1", user_question="Why?", agent_pipeline="router"), **FAILED),
        gateway.run(SALES, within("a1", agent_pipeline="router,analyst", user_id="u7")),
        gateway.run(ORDERS, within("a1")),
    ]
    asked = gateway.clock.now - 100
    for hidden in ("session", "catalog"):
        gateway.run(shape(kind=hidden), within("a1"))
    gateway.run(SALES, within("a2"))
    freshness = service.answer(ACME, "a1")["sources"][0]["freshness"]
    assert (freshness["rows"], freshness["outdated"], freshness["written_since"]) == (40, False, False)
    gateway.run(shape(into="sales"))

    answer = service.answer(ACME, "a1")
    assert [query["query_id"] for query in answer["queries"]] == ids
    assert (answer["user_question"], answer["agents"], answer["user_id"]) == ("Why?", ["router", "analyst"], "u7")
    assert (answer["tags"], answer["coverage"], answer["failures"]) == (["finance"], "complete", 1)
    sales, orders = answer["sources"]
    assert (sales["dataset"], sales["columns"], sales["versions"]) == (dataset("sales"), ["region", "revenue"], [1])
    then = {"state": "stale", "last_write": timestamp(loaded), "query_id": load, "written_since": True}
    assert sales["freshness"] == then | {"rows": None, "outdated": None}
    assert (orders["versions"], orders["freshness"]["state"]) == ([0], "unknown")
    assert answer["citation"] == (
        f"Based on public.sales (region and revenue) and public.orders (id), read by 2 queries on {minute(asked)}. "
        f"The data in public.sales was last updated on {minute(loaded)}. The data in public.sales may be out of date. "
        "It is not known when the data in public.orders was last updated. "
        "The data in public.sales has changed since. 1 attempt failed."
    )


def test_the_trace_id_stands_in_only_for_a_missing_label(gateway, service):
    traced = gateway.run(SALES, context(traceparent=traceparent(1)))
    labelled = gateway.run(SALES, within("a1", traceparent=traceparent(1)))
    assert [gateway.record(each)["answer_id"] for each in (traced, labelled, gateway.run(SALES))] == [TRACE, "a1", None]
    assert [query["query_id"] for query in service.answer(ACME, TRACE)["queries"]] == [traced]


@pytest.mark.parametrize(
    ("statements", "coverage"),
    [
        ([({"coverage": "opaque"}, {})], "opaque"),
        ([({"coverage": "opaque"}, {}), ({}, {})], "partial"),
        ([({"coverage": "opaque"}, FAILED), ({}, {})], "complete"),
        ([({}, {"status": "unknown", "transaction": "unknown"})], "partial"),
        ([({}, {"check": "mismatch"})], "partial"),
        ([({"coverage": "opaque"}, CANCELLED), ({}, {})], "partial"),
    ],
)
def test_an_answer_says_when_it_may_have_other_sources(gateway, service, statements, coverage):
    for facts, outcome in statements:
        gateway.run(shape(["sales"], **facts), within("a1"), **outcome)
    answer = service.answer(ACME, "a1")
    assert (answer["coverage"], "may be others" in answer["citation"]) == (coverage, coverage != "complete")


def test_an_answer_says_when_statements_went_unrecorded_around_its_time(site, gateway, service):
    behind = site.gateway()
    for answer_id in ("before", "during", "after"):
        if answer_id == "during":
            behind.write()  # Its recorder is silent from here until it counts the loss.
        if answer_id == "after":
            behind.write(losses=[Loss(gateway.clock.now, 1, "not_journalled")])
        gateway.clock.tick(100 * SECOND)
        gateway.run(SALES, within(answer_id))
        gateway.clock.tick(100 * SECOND)
    listed = service.answers(ACME, Filters())["answers"]
    assert [(each["maybe_unrecorded"], each["coverage"]) for each in listed] == [
        *((False, "complete"), (True, "partial"), (False, "complete"))
    ]
    assert "Some queries went unrecorded" in service.answer(ACME, "during")["citation"]


def test_a_query_that_was_cancelled_after_its_first_rows_is_a_source(gateway, service):
    gateway.run(SALES, within("a1"), **CANCELLED)
    gateway.run(shape(), within("a1"), status="unknown", transaction="unknown", rows=None)
    answer = service.answer(ACME, "a1")
    assert (answer["datasets"], answer["coverage"]) == ([dataset("sales")], "complete")
    assert answer["citation"].startswith("Based on public.sales")


def test_a_statement_that_read_no_table_is_not_cited_as_reading_one(gateway, service):
    for statement in (SALES, shape()):
        gateway.run(statement, within("a1"))
    assert "read by 1 query" in service.answer(ACME, "a1")["citation"]


def test_an_answer_with_too_many_statements_says_so(gateway, service, monkeypatch):
    monkeypatch.setattr(answers, "MAX_STATEMENTS", 2)
    ids = [gateway.run(SALES, within("a1")) for _ in range(3)]
    answer = service.answer(ACME, "a1")
    assert [query["query_id"] for query in answer["queries"]] == ids[1:]
    assert (answer["truncated"], answer["coverage"]) == (True, "partial")


def test_so_does_one_that_retention_has_begun_to_remove_and_then_it_is_gone(gateway, service):
    gateway.run(SALES, within("a1", agent_pipeline="router"))
    gateway.clock.tick(2 * DAY)
    gateway.run(ORDERS, within("a1"))
    gateway.clock.tick(29 * DAY)
    gateway.maintain()
    assert service.answer(ACME, "a1")["truncated"]
    gateway.clock.tick(2 * DAY)
    gateway.maintain()
    with pytest.raises(Gone):
        service.answer(ACME, "a1")
    with pytest.raises(NotFound):
        service.answer(Viewer("globex"), "a1")


def test_another_tenants_answer_of_the_same_id_is_another_answer(gateway, service):
    gateway.run(SALES, within("a1"))
    gateway.run(ORDERS, context("globex", answer_id="a1", user_question="Theirs?"))
    answer = service.answer(ACME, "a1")
    assert (answer["statements"], answer["user_question"]) == (1, None)
    assert service.answer(Viewer("*"), "a1")["tenants"] == ["acme", "globex"]


@pytest.mark.parametrize("limit", [1, 2, 50])
def test_pages_hold_each_answer_once_where_its_latest_matching_statement_stands(gateway, service, monkeypatch, limit):
    monkeypatch.setattr(answers, "_SCANNED_A_STEP", 3)
    for answer_id, statement in zip("abcabbbbdeca", [SALES] * 8 + [ORDERS] * 4, strict=True):
        gateway.run(statement, within(answer_id))
        gateway.run(statement)

    def listed(**filters):
        pages = [service.answers(ACME, Filters(**filters), limit)]
        while cursor := pages[-1]["next_cursor"]:
            pages.append(service.answers(ACME, Filters(**filters), limit, cursor))
        assert all(page["answers"] for page in pages)
        return "".join(answer["answer_id"] for page in pages for answer in page["answers"])

    assert (listed(), listed(table="sales"), listed(answer_id="c")) == ("acedb", "bac", "c")


def test_a_record_of_schema_1_is_found_by_its_trace_id(tmp_path):
    """Its context is written as that release wrote it, without the terms that answers need."""
    old = context(traceparent=traceparent(1))
    with closing(SqliteDatabase(tmp_path / "store.sqlite")) as database:
        migrate(database, MIGRATIONS[:1])
        with database.write() as tx:
            tx.run("INSERT INTO gateways (id, journal) VALUES (0, 'aaaaaaaaaa')")
            tx.run("INSERT INTO contexts VALUES (1, '', ?, ?)", b"", encode(old))
            tx.run("INSERT INTO shapes VALUES (2, ?, ?)", b"", encode(SALES))
            tx.run("INSERT INTO spans VALUES (1, 0, 5, 5, 1, 2, ?, 'read')", ident("acme"))
            tx.run("INSERT INTO executions VALUES (5, 1, '', 9, 9, 9, 5, 1, 1, 'ok', 'committed', 'matches', '', '')")
    with Service(lambda: open_store(tmp_path / "store.sqlite"), tmp_path) as service:
        assert [query["query_id"] for query in service.answer(ACME, TRACE)["queries"]] == ["q-aaaaaaaaaa5"]
        assert [answer["answer_id"] for answer in service.answers(ACME, Filters())["answers"]] == [TRACE]
