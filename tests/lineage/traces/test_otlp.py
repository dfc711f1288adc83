"""From a request's bytes to what is kept of each span."""

import json
import random
import tracemalloc

import pytest

from lineage.traces import otlp, otlp_json, otlp_protobuf
from tests.support.spans import QUESTION, TRACE, as_json, as_protobuf, chat, delegation, request, said, span

READERS = {
    "json": lambda document: otlp_json.read(as_json(document)),
    "protobuf": lambda document: otlp_protobuf.read(as_protobuf(document)),
}


@pytest.fixture(params=READERS)
def read(request):
    return READERS[request.param]


def openinference(kind, value):
    text = value if isinstance(value, str) else json.dumps(value)
    return {"openinference.span.kind": kind, "input.value": text}


def openllmetry(kind, value):
    return {
        "traceloop.span.kind": kind,
        "traceloop.entity.name": "analyst",
        "traceloop.entity.input": json.dumps(value),
    }


TOOL_RESULT = {"role": "user", "content": [{"type": "tool_result", "content": "rows"}]}
ASKED = {
    "GenAI, after a conversation": chat("earlier", "reply", QUESTION),
    "GenAI, structured": {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.loads(said(QUESTION))},
    "GenAI, with no operation": {"gen_ai.input.messages": said(QUESTION)},
    "before a tool's result": {"gen_ai.prompt": json.dumps([{"role": "user", "content": QUESTION}, TOOL_RESULT])},
    "OpenInference, plain": openinference("AGENT", QUESTION),
    "OpenInference, named": openinference("CHAIN", {"schema": "sales(region)", "question": QUESTION}),
    "OpenInference, pairs": openinference("CHAIN", {"messages": [["system", "Be brief."], ["user", QUESTION]]}),
    "LangChain's dicts": openinference("CHAIN", {"messages": [{"type": "human", "data": {"content": QUESTION}}]}),
    "OpenInference, spread": {
        "openinference.span.kind": "LLM",
        "llm.input_messages.10.message.role": "user",
        "llm.input_messages.10.message.contents.0.message_content.text": QUESTION,
        "llm.input_messages.9.message.role": "user",
        "llm.input_messages.9.message.content": "earlier",
    },
    "OpenLLMetry, arguments": openllmetry("workflow", {"args": ["<app.Bot object at 0x1>", "u7", QUESTION]}),
    "OpenLLMetry, keywords": openllmetry("agent", {"args": [], "kwargs": {"question": QUESTION}}),
    "OpenLLMetry, spread": {
        "llm.request.type": "chat",
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": json.dumps([{"type": "text", "text": QUESTION}]),
    },
}
NOT_ASKED = {
    "a tool's input": openinference("TOOL", {"query": "SELECT 1"}),
    "a tool call": openllmetry("task", {"inputs": [{"args": {"query": "SELECT 1"}, "type": "tool_call"}]}),
    "a model's raw prompt": openinference("LLM", "You are an analyst. The schema is ..."),
    "a model's reply": openinference("CHAIN", {"type": "ai", "content": "Revenue is up."}),
    "instructions alone": chat(),
    "JSON that was cut short": openinference("CHAIN", said(QUESTION)[:-30]),
    "a hidden input": openinference("AGENT", "__REDACTED__"),
    "an object's repr": openinference("CHAIN", "AgentInput(input=[ChatMessage()])"),
    "an unknown layout": openinference("CHAIN", {"state": "running"}),
    "two sentences": openllmetry("workflow", {"args": ["Be very brief.", QUESTION]}),
    "odd types": {
        "gen_ai.input.messages": '[1, null, {"role": 2}, {"role": "user", "parts": 3}, ["user", {}], [[], 1]]'
    },
}


@pytest.mark.parametrize("name", [*ASKED, *NOT_ASKED])
def test_the_question_is_found_and_nothing_else(read, name):
    (kept,) = read(request([span(1, 0, (ASKED | NOT_ASKED)[name])])).traces[TRACE]
    assert kept.question == (QUESTION if name in ASKED else "")


@pytest.mark.parametrize(
    "event",
    [("gen_ai.user.message", {"content": QUESTION}), ("details", {"gen_ai.input.messages": said(QUESTION)})],
)
def test_the_question_may_be_in_an_event(read, event):
    (kept,) = read(request([span(1, 0, {"gen_ai.operation.name": "chat"}, events=[event])])).traces[TRACE]
    assert kept.question == QUESTION


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        (
            "invoke_agent analyst",
            {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "s", "user.id": 7},
        ),
        ("analyst", {"openinference.span.kind": "AGENT", "session.id": "s", "enduser.id": "7"}),
        ("x", {"agent.name": "analyst", "metadata": '{"thread_id": "s", "user_id": 7}'}),
        (
            "x",
            openllmetry("agent", {})
            | {"traceloop.association.properties.session_id": "s", "traceloop.association.properties.user_id": "7"},
        ),
    ],
)
def test_each_vocabulary_names_the_agent_session_and_user(read, name, attributes):
    (kept,) = read(request([span(1, 0, attributes, name=name)])).traces[TRACE]
    assert (kept.role, kept.agent, kept.session_id, kept.user_id) == ("agent", "analyst", "s", "7")


def test_values_are_checked_as_labels_are(read):
    attributes = {"gen_ai.agent.name": "a,b\0", "user.id": "u" * 600} | chat("?" * 20_000)
    (kept,) = read(request([span(1, 0, attributes)], resource={"session.id": "s"})).traces[TRACE]
    assert (kept.agent, kept.user_id, len(kept.question), kept.session_id) == ("a b\ufffd", "", 16_000, "s")


def test_a_bad_span_is_rejected_and_the_others_are_taken(read):
    bad = [span(0), span(2, trace="00" * 16), span(3, trace="ab"), span(4, 0, {"a": "x" * otlp.MAX_SPAN_BYTES})]
    export = read(request([*bad, span(5)]))
    assert ([kept.id[-1] for kept in export.traces[TRACE]], export.rejected, len(export.reasons)) == (["5"], 4, 2)


def test_json_may_have_capitals_numbers_nulls_and_unknown_members():
    sent = span(1, trace=TRACE.upper()) | {"startTimeUnixNano": 5000, "parentSpanId": None, "kind": 3, "new": [{}]}
    (kept,) = otlp_json.read(as_json(request([sent]))).traces[TRACE]
    assert (kept.start, kept.parent) == (5, "")


def wrapped(number, content):
    """A field that holds a message. Its length is padded to four bytes, which a varint allows."""
    size = len(content)
    return bytes([number << 3 | 2, *(size >> shift & 0x7F | 0x80 for shift in (0, 7, 14)), size >> 21]) + content


@pytest.mark.parametrize(
    ("reader", "make"),
    [
        (otlp_protobuf, lambda: wrapped(1, wrapped(2, b"\x12\0" * 5_000_000))),
        (otlp_protobuf, lambda: wrapped(1, wrapped(2, wrapped(2, b"\x4a\0" * 1_500_000)))),
        (otlp_json, lambda: b'{"resourceSpans":[{"scopeSpans":[{"spans":[' + b"0," * 5_000_000 + b"0]}]}]}"),
        (otlp_json, lambda: as_json(request([{}] * (otlp.MAX_SPANS + 1)))),
    ],
)
def test_a_small_body_cannot_take_much_memory(reader, make):
    body = make()
    tracemalloc.start()
    try:
        with pytest.raises(otlp.TooLarge):
            reader.read(body)
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("reader", "encode"), [(otlp_json, as_json), (otlp_protobuf, as_protobuf)])
def test_no_damage_raises_anything_but_malformed(reader, encode):
    rng, body, malformed = random.Random(1), encode(request(delegation())), 0
    for _ in range(500):
        at = rng.randrange(len(body))
        try:
            reader.read(body[:at] + rng.randbytes(rng.randrange(3)) + body[at + rng.choice([1, 1, 2, 5000]) :])
        except otlp.Malformed as error:
            assert "planted" not in str(error)
            malformed += 1
    assert 0 < malformed < 500


@pytest.mark.parametrize(
    ("sent", "read"),
    [
        ("cut \ud83d", "cut \ufffd"),
        ("\ude00 \\\ud83d\U0001f600", "\ufffd \\\ufffd\U0001f600"),
        ("\\ud83d \U0001f600", None),
        ("SUM(revenue) by region (net)", None),
    ],
)
def test_half_a_character_or_a_look_of_code_does_not_cost_the_question(sent, read):
    export = otlp_json.read(as_json(request([span(1, 0, openinference("AGENT", sent))])))
    assert export.traces[TRACE][0].question == (read or sent)
