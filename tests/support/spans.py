"""Spans as an exporter would send them. An id is a small number, and a time is in seconds."""

import base64
import json

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from lineage.traces import otlp_json

TRACE = "4a" * 16
QUESTION, SUBTASK = "What is revenue by region?", "Total the revenue of each region."


def traceparent(span_id, trace=TRACE):
    return f"00-{trace}-{span_id:016x}-01"


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [*map(any_value, value)]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def pairs(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items()]


def span(span_id, parent=0, attributes=None, *, name="span", start=None, end=100, trace=TRACE, events=()):
    """Unless told otherwise, spans start in the order of their ids."""
    return {
        "traceId": trace,
        "spanId": f"{span_id:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(int((span_id if start is None else start) * 1e9)),
        "endTimeUnixNano": str(int(end * 1e9)),
        "attributes": pairs(attributes or {}),
        "events": [{"name": name, "attributes": pairs(values)} for name, values in events],
    }


def said(*turns):
    """GenAI's messages: the instructions, and then the user and the model in turn."""
    roles = ["system", *["user", "assistant"] * len(turns)]
    texts = zip(roles, ["planted instructions", *turns], strict=False)
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in texts])


def agent(name, question=None, **more):
    asked = {"gen_ai.input.messages": said(question)} if question else {}
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name, **asked, **more}


def chat(*turns):
    return {"gen_ai.operation.name": "chat", "gen_ai.input.messages": said(*turns)}


def tool():
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.arguments": "planted arguments"}


def delegation(trace=TRACE):
    """A router asks an analyst, whose tool is span 7."""
    return [
        span(1, 0, {"user.id": "u7"}, trace=trace),
        span(2, 1, agent("router", **{"gen_ai.conversation.id": "chat-7"}), trace=trace),
        span(3, 2, chat("planted history", "planted reply", QUESTION), trace=trace),
        span(4, 2, tool(), trace=trace),
        span(5, 4, agent("analyst", **{"gen_ai.conversation.id": "made up"}), trace=trace),
        span(6, 5, chat(SUBTASK), trace=trace),
        span(7, 5, tool(), trace=trace),
    ]


DELEGATION = {"user_question": QUESTION, "agent_pipeline": "router,analyst", "session_id": "chat-7", "user_id": "u7"}


def request(spans, resource=None):
    return {"resourceSpans": [{"resource": {"attributes": pairs(resource or {})}, "scopeSpans": [{"spans": spans}]}]}


def as_json(document):
    return json.dumps(document).encode()


def as_protobuf(document):
    """Protobuf's own JSON has ids in base64, where OTLP's has them in hex."""

    def recoded(value, name=""):
        if isinstance(value, dict):
            return {key: recoded(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [*map(recoded, value)]
        is_id = name in ("traceId", "spanId", "parentSpanId")
        return base64.b64encode(bytes.fromhex(value)).decode() if is_id else value

    return ParseDict(recoded(document), ExportTraceServiceRequest()).SerializeToString()


def received(spans):
    """What the store is given of them."""
    return otlp_json.read(as_json(request(spans))).traces
