import random

import pytest

from lineage.model.errors import BadParameter
from lineage.model.execution import Viewer
from lineage.store import Filters, search
from tests.support.stores import EVERYONE, context, shape


def pages(store, viewer, filters, limit):
    names, cursor = [], None
    while True:
        page = store.queries(viewer, filters, limit, cursor)
        names += [item["query_id"] for item in page["queries"]]
        if (cursor := page["next_cursor"]) is None:
            return names


def random_traffic(site):
    rng = random.Random(5)
    gateways = [site.gateway(), site.gateway()]
    shapes = [shape([t], columns=[c], text=f"{t} {c} {n}") for t in ("Sales", "stock") for c in "ab" for n in range(2)]
    shapes += [shape(["stock"], "Sales"), shape(kind="session"), shape(["pg_class"], kind="catalog")]
    contexts = [
        context(
            rng.choice(["acme", "etl", "other"]),
            agent_pipeline=rng.choice(["router,sql", "sql", "router_2"]),
            session_id=f"s{n % 3}",
            user_question=rng.choice(["ÉTÉ: 100% of sales?", "1000 of_sales"]),
            traceparent=f"00-{n % 4 + 10:032x}-{'1' * 16}-01",
        )
        for n in range(12)
    ]
    sent = []
    for _ in range(8):
        pending = {gateway: [] for gateway in gateways}
        for _ in range(25):
            gateway = rng.choice(gateways)
            site.clock.tick(rng.choice([-1100, 0, 40_000]))  # equal times too
            execution = gateway.execution(
                rng.choice(shapes), rng.choice(contexts), status=rng.choice(["ok", "ok", "error"])
            )
            pending[gateway].append(execution)
            sent.append((execution.started, gateway.journal, execution.number, gateway.id_of(execution), execution))
        for gateway, executions in pending.items():
            gateway.write(*rng.sample(executions, len(executions)))
    return gateways[0].store, [entry[3:] for entry in sorted(sent, reverse=True)]


def test_every_filter_pages_through_what_a_plain_scan_finds(site, monkeypatch):
    store, sent = random_traffic(site)
    early, late = sent[150][1].started, sent[50][1].started
    cases = [
        (Filters(), lambda e: True),
        (Filters(table="sales"), lambda e: "Sales" in e.shape.masked),
        (Filters(table="pg.shop.public.stock"), lambda e: "stock" in e.shape.masked),
        (Filters(table="other.stock"), lambda e: False),
        (Filters(column="a"), lambda e: " a " in e.shape.masked),
        (Filters(column="public.stock.b"), lambda e: "stock b" in e.shape.masked),
        (Filters(table="sales", column="id"), lambda e: False),
        (Filters(agent="router"), lambda e: e.context.labels["agent_pipeline"] == "router,sql"),
        (Filters(trace_id=f"{11:032X}"), lambda e: f"{11:032x}" in e.context.labels["traceparent"]),
        (Filters(q="été: 100%"), lambda e: "%" in e.context.labels["user_question"]),
        (Filters(q="f_s"), lambda e: "_" in e.context.labels["user_question"]),
        (Filters(status="error", since=early), lambda e: e.status == "error" and e.started >= early),
        (Filters(status="ok", until=late), lambda e: e.status == "ok" and e.started < late),
        (
            Filters(session_id="s1", table="stock", since=early, until=late),
            lambda e: (
                e.context.labels["session_id"] == "s1" and "stock" in e.shape.masked and early <= e.started < late
            ),
        ),
        (Filters(kind="session"), lambda e: e.shape.kind == "session"),
        (Filters(kind="write,catalog"), lambda e: e.shape.kind in ("write", "catalog")),
        (Filters(kind="all"), lambda e: True),
    ]
    for viewer, most_owners in ((EVERYONE, 1000), (Viewer("acme", "etl"), 1000), (Viewer("other"), 1)):
        monkeypatch.setattr(search, "_MOST_OWNERS", most_owners)
        visible = [(name, e) for name, e in sent if e.context.tenant in (viewer.tenants or [e.context.tenant])]
        for filters, passes in cases:
            listed = [(name, e) for name, e in visible if filters.kind or e.shape.kind not in ("session", "catalog")]
            assert pages(store, viewer, filters, 23) == [name for name, e in listed if passes(e)], (viewer, filters)


def test_an_item_has_what_an_activity_page_shows(gateway):
    gateway.run(shape(["a"], "b"), context(agent_pipeline="sql", session_id="s", user_question="Why?"), check="matches")
    [item] = gateway.store.queries(EVERYONE)["queries"]
    assert (item["agent_pipeline"], item["session_id"], item["user_question"]) == (["sql"], "s", "Why?")
    assert (item["upstream_tables"], item["target"]["table"]) == (["public.a"], "public.b")
    assert (item["coverage"], item["check"], item["rows"], item["transaction"]) == (
        "complete",
        "matches",
        1,
        "committed",
    )


def test_bad_input_is_named_or_finds_nothing(gateway):
    gateway.run(shape(["a"]))
    for cursor in ("x", "1-", "-1-1", "1-" + "f" * 16, "\0"):
        with pytest.raises(BadParameter, match="cursor"):
            gateway.store.queries(EVERYONE, cursor=cursor)
    for text in ("'; --", "\0", "\ud800", "%" * 100_000, '"', "."):
        for name in ("table", "column", "agent", "session_id", "trace_id", "q", "kind", "status"):
            assert gateway.store.queries(EVERYONE, Filters(**{name: text}))["queries"] == []
    assert len(gateway.store.queries(EVERYONE, Filters(since=-(10**30), until=10**30))["queries"]) == 1
