"""Spans meet their statements in the store, whichever come first."""

import random
from dataclasses import replace

import pytest

from lineage.graph.settings import GraphSettings
from lineage.model.execution import Viewer
from lineage.store import Filters, traces
from lineage.store.graph.reader import Reader
from lineage.store.graph.visibility import Visibility
from tests.support.spans import DELEGATION, QUESTION, SUBTASK, agent, delegation, received, span, traceparent
from tests.support.stores import SECOND, context, shape

ACME = Viewer("acme")
SALES, ORDERS = shape(["sales"]), shape(["orders"])
IN_TOOL = context(traceparent=traceparent(7))
MINUTE = 60 * SECOND


def send(gateway, spans, tenant="acme"):
    return gateway.store.add_spans(tenant, received(spans))


def from_trace(record):
    return {name: record["labels"][name] for name in record["labels_from_trace"]}


def graph(gateway):
    """The runs on each edge from a table to a question or an agent, and from a question to an agent."""
    with gateway.store.database.read() as tx:
        reader = Reader(tx, Visibility(ACME, sees_unused=False), GraphSettings(), gateway.clock())
        ends = [node for kind in ("question", "agent") for node in reader.matching(kind, "", 100)]
        edges = [edge for far in ("dataset", "question") for edge in reader.edges(ends, "up", far, 100)]
        words = set(tx.column("SELECT word FROM graph_vocabulary"))
    return set(ends), {(edge["from"], edge["to"]): edge["evidence"]["runs"] for edge in edges}, words


def stored_spans(gateway):
    with gateway.store.database.read() as tx:
        sizes = tx.value("SELECT sum(size) FROM trace_sizes"), tx.value("SELECT sum(size) FROM traces") or 0
        assert sizes[0] == sizes[1]
        return tx.column("SELECT spans FROM traces")


@pytest.mark.parametrize("seed", range(5))
def test_any_order_gives_the_same_records_lists_and_graph(site, seed):
    gateway, other, rng, ids = site.gateway(), site.gateway(), random.Random(seed), []
    steps = [*delegation(), SALES, SALES, ORDERS]
    for step in [steps[-3:] + steps[6::-1], steps][seed] if seed < 2 else rng.sample(steps, len(steps)):
        if isinstance(step, dict):
            send(rng.choice([gateway, other]), [step])
        else:
            ids.append(rng.choice([gateway, other]).run(step, IN_TOOL))
    assert [from_trace(gateway.record(each)) for each in ids] == [DELEGATION] * 3
    for filters in (Filters(q="REVENUE BY"), Filters(agent="router", user_id="u7", session_id="chat-7")):
        assert [each["query_id"] for each in gateway.store.queries(ACME, filters)["queries"]] == ids[::-1]
    assert not gateway.store.queries(ACME, Filters(q=SUBTASK))["queries"]

    nodes, edges, words = graph(gateway)
    question, agents = f"question:{QUESTION}", ["agent:router", "agent:analyst"]
    runs = {"dataset:pg.shop.public.sales": 2, "dataset:pg.shop.public.orders": 1}
    assert nodes == {question, *agents}
    assert edges == {(table, end): count for table, count in runs.items() for end in nodes} | {
        (question, each): 3 for each in agents
    }
    assert ("revenue" in words, "total" in words) == (True, False)
    (kept,) = stored_spans(gateway)
    assert (b"planted" in kept, SUBTASK.encode() in kept) == (False, False)


def test_a_sub_agents_prompt_is_in_no_record_while_its_parent_may_yet_come(gateway):
    query_id = gateway.run(SALES, IN_TOOL)
    for spans in (delegation()[4:], delegation()[2:4]):
        send(gateway, spans)
        gateway.clock.tick(100 * SECOND)
        gateway.maintain()
        assert from_trace(gateway.record(query_id)) == {"agent_pipeline": "analyst"}
        assert graph(gateway)[0] == {"agent:analyst"}
    send(gateway, delegation()[:2])
    assert from_trace(gateway.record(query_id)) == DELEGATION


def test_a_parent_that_is_overdue_is_given_up_and_still_corrects_the_labels_if_it_comes(gateway):
    before = gateway.run(SALES, IN_TOOL)
    send(gateway, delegation()[4:])
    gateway.clock.tick(3 * MINUTE)
    gateway.maintain()
    ids = [before, gateway.run(SALES, IN_TOOL)]
    assert [gateway.record(each)["user_question"] for each in ids] == [SUBTASK] * 2
    send(gateway, delegation()[:4])
    assert [from_trace(gateway.record(each)) for each in ids] == [DELEGATION] * 2
    assert graph(gateway)[0] == {f"question:{QUESTION}", "agent:router", "agent:analyst"}
    assert "total" not in graph(gateway)[2]


def test_only_labels_that_the_statement_lacked_are_filled(gateway):
    query_id = gateway.run(SALES, context(traceparent=traceparent(7), user_question="Mine?", user_id="me"))
    send(gateway, delegation())
    record = gateway.record(query_id)
    assert (record["user_question"], record["user_id"]) == ("Mine?", "me")
    assert record["labels_from_trace"] == ["agent_pipeline", "session_id"]


def test_one_tenants_spans_never_label_anothers_statements(site):
    gateway = site.gateway(shared="etl")
    before = gateway.run(SALES, IN_TOOL)
    for tenant in ("globex", "etl"):
        send(gateway, delegation(), tenant)
    assert [gateway.record(each)["labels_from_trace"] for each in (before, gateway.run(SALES, IN_TOOL))] == [[], []]


def test_a_statement_that_is_still_running_keeps_its_labels_across_a_restart_and_is_counted_once(gateway):
    running = gateway.execution(SALES, IN_TOOL, status="running", transaction="open", settled=None)
    (query_id,) = gateway.write(running)
    send(gateway, delegation()[4:])
    (inherited,) = gateway.store.attach(gateway.journal).unsettled
    send(gateway, delegation()[:4])
    assert graph(gateway)[1] == {}
    gateway.write(replace(inherited, status="ok", transaction="committed", settled=gateway.clock.tick()))
    assert from_trace(gateway.record(query_id)) == DELEGATION
    assert set(graph(gateway)[1].values()) == {1}


def test_statements_of_one_group_can_get_different_questions(gateway):
    first, second = (gateway.execution(SALES, IN_TOOL) for _ in range(2))
    ids = gateway.write(first, second)
    times = [{"start": (each.started - 300) / SECOND, "end": (each.started + 300) / SECOND} for each in (first, second)]
    send(gateway, [span(7)] + [span(n, 7, agent("a", f"q{n}"), **times[n - 1]) for n in (1, 2)])
    assert [gateway.record(each)["user_question"] for each in ids] == ["q1", "q2"]


def test_spans_that_are_sent_again_change_nothing(gateway):
    gateway.run(SALES, IN_TOOL)
    send(gateway, delegation())
    before = graph(gateway), stored_spans(gateway)
    send(gateway, delegation())
    assert (graph(gateway), stored_spans(gateway)) == before


def test_spans_expire_but_their_labels_stay_and_a_late_root_can_still_add_to_them(gateway):
    query_id = gateway.run(SALES, IN_TOOL)
    send(gateway, delegation()[1:])
    for minutes, left in ((59, 1), (2, 0)):
        gateway.clock.tick(minutes * MINUTE)
        gateway.maintain()
        assert len(stored_spans(gateway)) == left
    send(gateway, delegation()[:1])
    assert from_trace(gateway.record(query_id)) == DELEGATION


def test_a_tenant_that_floods_loses_its_own_oldest_spans_and_nobody_elses(site):
    gateway = site.gateway(trace_megabytes=0.003)
    send(gateway, delegation())
    for number in range(1, 13):
        gateway.clock.tick()
        send(gateway, delegation(f"{number:032x}"), "globex")
    assert sum(map(len, stored_spans(gateway))) < 4000
    ids = [gateway.run(SALES, context("globex", traceparent=traceparent(7, f"{n:032x}"))) for n in (1, 12)]
    ids.append(gateway.run(SALES, IN_TOOL))
    assert [from_trace(gateway.record(each)) for each in ids] == [{}, DELEGATION, DELEGATION]


def test_a_trace_has_room_for_only_so_many_spans(gateway, monkeypatch):
    monkeypatch.setattr(traces, "MAX_TRACE_SPANS", 5)
    assert send(gateway, delegation()[::-1]).rejected == 2
    assert gateway.record(gateway.run(SALES, IN_TOOL))["user_question"] == QUESTION
