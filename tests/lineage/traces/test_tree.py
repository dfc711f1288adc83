"""Which spans give a statement its labels."""

import gzip
import json
import random
from pathlib import Path

import pytest

from lineage.store.traces import Trace
from lineage.traces import otlp_json, otlp_protobuf, tree
from tests.support.spans import (
    DELEGATION,
    QUESTION,
    TRACE,
    agent,
    as_json,
    as_protobuf,
    chat,
    delegation,
    received,
    request,
    span,
    tool,
)

CAPTURED = Path(__file__).parents[2] / "agents" / "spans"


def labels(spans, span_id, second=0):
    trace = Trace()
    trace.add(received(spans)[TRACE])
    return trace.tree().labels(f"{span_id:016x}", int(second * 1e6))


def chain(question=None):
    return {"openinference.span.kind": "CHAIN", "input.value": question or "{}"}


def test_the_outermost_question_and_session_hold_for_a_sub_agent():
    assert labels(delegation(), 7) == DELEGATION


@pytest.mark.parametrize(("reader", "encode"), [(otlp_json, as_json), (otlp_protobuf, as_protobuf)])
@pytest.mark.parametrize(("flags", "question"), [(0x301, QUESTION), (0x101, None), (0, None)])
def test_only_a_parent_in_another_service_is_not_waited_for(reader, encode, flags, question):
    sent = request([span(2, 1, agent("a", QUESTION)) | {"flags": flags}])
    found = tree.TraceTree(reader.read(encode(sent)).traces[TRACE])
    assert (found.labels(f"{2:016x}", 0).get("user_question"), found.waits_for_parents) == (question, not question)


def test_a_statement_of_the_router_itself_does_not_name_the_analyst():
    assert labels(delegation(), 3)["agent_pipeline"] == "router"


def test_each_run_in_one_trace_has_its_own_question_and_user():
    runs = [span(1, 0, chain())]
    for n in (10, 20):
        runs += [
            span(n, 1, agent("a", **{"user.id": n})),
            span(n + 1, n, chat(f"question {n}")),
            span(n + 2, n, tool()),
        ]
    runs += [span(30, 1, agent("a")), span(32, 30, tool())]
    assert [labels(runs, n + 2) for n in (10, 20, 30)] == [
        {"user_question": "question 10", "user_id": "10", "agent_pipeline": "a"},
        {"user_question": "question 20", "user_id": "20", "agent_pipeline": "a"},
        {"agent_pipeline": "a"},
    ]
    assert labels(runs, 1) == {}, "between the runs, either question could be the one"


def test_an_application_that_calls_a_model_and_then_runs_the_sql_itself():
    spans = [span(1), span(2, 1, chat(QUESTION)), span(3, 1), span(4, 1, chat("Sum up these rows: ..."))]
    assert labels(spans, 3) == {"user_question": QUESTION}


def test_a_run_beside_the_statement_counts_only_once_no_other_can_come():
    beside = [span(2, 1, agent("writer", QUESTION)), span(3, 1)]
    assert (labels(beside, 3), labels([span(1), *beside], 3)) == ({}, {"user_question": QUESTION})


def test_a_chain_without_a_readable_input_takes_the_question_of_its_own_model_call():
    spans = [span(1, 0, chain()), span(2, 1, chat(QUESTION)), span(3, 1, tool()), span(4, 3, chain("a subtask"))]
    assert labels(spans, 4) == {"user_question": QUESTION}


def test_a_statement_that_names_only_the_outer_span_belongs_to_the_run_that_was_under_way():
    spans = [span(1), *(span(n, 1, agent(f"a{n}", f"q{n}"), end=end) for n, end in ((10, 19), (20, 35), (30, 39)))]
    assert [labels(spans, 1, second).get("user_question") for second in (15, 25, 32, 37, 50)] == [
        *("q10", "q20", None, "q30", None)
    ]


def test_a_span_that_a_collector_dropped_was_inside_the_root():
    spans = [span(1, 0, agent("router", QUESTION)), span(5, 4, agent("analyst", "a subtask"))]
    assert labels(spans, 5) == {"user_question": QUESTION, "agent_pipeline": "router,analyst"}
    assert labels(spans, 99) == {"user_question": QUESTION, "agent_pipeline": "router"}


def test_circles_and_great_depth_end():
    assert labels([span(1, 2, chain()), span(2, 1, agent("a")), span(3, 3, agent("b"))], 1) == {"agent_pipeline": "a"}
    deep = [span(n, n - 1, agent(f"agent number {n}"), end=10_000) for n in range(1, 1500)]
    pipeline = labels(deep, 1499)["agent_pipeline"]
    assert len(pipeline) <= 2000
    assert (pipeline.split(",")[0], pipeline.split(",")[-1]) == ("agent number 1", "agent number 1499")


def test_the_work_grows_with_the_spans_and_not_with_their_square(monkeypatch):
    looks, is_run = [], tree._is_run
    monkeypatch.setattr(tree, "_is_run", lambda span: looks.append(span) or is_run(span))
    assert labels([span(n, n - 1, chain(), end=10_000) for n in range(1, 2000)], 500) == {}
    assert 0 < len(looks) < 10 * 2000


def arrive(spans, rng):
    """In a random order and in random batches."""
    trace, waiting = Trace(), rng.sample(spans, len(spans))
    while waiting:
        size = rng.randrange(1, 4)
        trace.add(waiting[:size])
        waiting = waiting[size:]
    return trace


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_arrival_changes_neither_the_labels_nor_what_is_kept(seed):
    rng = random.Random(seed)
    for _ in range(60):
        sent = []
        for n in range(1, 12):
            kinds = [
                {},
                {"user.id": n},
                tool(),
                chat(f"q{n}"),
                agent(f"a{n}"),
                agent("a", f"q{n}"),
                chain(),
                chain("c"),
            ]
            sent.append(span(n, rng.randrange(max(1, n - 3), n) if n > 1 else 0, rng.choice(kinds)))
        whole = Trace()
        whole.add(received(sent)[TRACE])
        piecemeal = arrive(received(sent)[TRACE], rng)
        assert piecemeal.spans == whole.spans
        assert all(piecemeal.tree().labels(each, 0) == whole.tree().labels(each, 0) for each in whole.spans)


@pytest.mark.parametrize(
    "name", ["pydantic_ai", "langchain_openinference", "llamaindex_openinference", "langchain_openllmetry"]
)
@pytest.mark.parametrize(("reader", "encode"), [(otlp_json, as_json), (otlp_protobuf, as_protobuf)])
def test_the_spans_of_real_instrumentations(name, reader, encode):
    captured = json.loads(gzip.decompress((CAPTURED / f"{name}.json.gz").read_bytes()))
    for seed, statement in enumerate(captured["statements"]):
        _, trace_id, span_id, _ = statement["traceparent"].split("-")
        trace = arrive(reader.read(encode(captured["request"])).traces[trace_id], random.Random(seed))
        assert trace.tree().labels(span_id, 0) == DELEGATION | {"agent_pipeline": "router,sql_agent"}
        assert {each.question for each in trace.spans.values()} == {"", QUESTION}
