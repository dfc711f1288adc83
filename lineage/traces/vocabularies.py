"""What one span says of its agent, session, user and question.

Three conventions are in use: OpenTelemetry's own for generative AI (`gen_ai.*`), OpenInference, and OpenLLMetry
(`traceloop.*`). Instrumentations mix them freely, even in one span, so each fact is looked for under all its names.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from lineage.labels import from_pairs
from lineage.model.trace import SpanRole, TraceSpan
from lineage.traces.questions import question_in, question_in_messages

Attributes = Mapping[str, Any]  # Values are strings, integers, lists, dicts or None.


class Event(NamedTuple):
    name: str
    attributes: Attributes


# For each attribute that tells what kind of span this is, the roles of its values. The first one present decides.
_ROLES: dict[str, dict[str, SpanRole]] = {
    "openinference.span.kind": {"agent": "agent", "chain": "chain", "llm": "model"},
    "traceloop.span.kind": {"agent": "agent", "workflow": "chain", "task": "chain"},
    "gen_ai.operation.name": {
        "invoke_agent": "agent",
        "invoke_workflow": "chain",
        **dict.fromkeys(("chat", "text_completion", "generate_content"), "model"),
    },
    "llm.request.type": {"chat": "model", "completion": "model"},
}
_AGENT = ("gen_ai.agent.name", "agent.name")
_SESSION: tuple[str, ...] = (
    "session.id",
    "metadata.session_id",
    "metadata.conversation_id",
    "metadata.chat_id",
    "metadata.thread_id",
)
_SESSION += ("gen_ai.conversation.id",)  # Last, because some frameworks make one up for every run.
_USER = ("user.id", "enduser.id", "metadata.user_id")
_ASSOCIATED = "traceloop.association.properties."
_INPUT = ("input.value", "traceloop.entity.input")
_MESSAGES = ("gen_ai.input.messages", "gen_ai.prompt")
# A list of messages, spread over one attribute for each member: `llm.input_messages.0.message.role`.
_MESSAGE_MEMBER = re.compile(
    r"(?:llm\.input_messages|gen_ai\.prompt)\.([0-9]{1,6})\.(?:message\.)?"
    r"(role|content|contents\.[0-9]{1,6}\.message_content\.text)"
)
_LONGEST_AGENT = 200
_LONGEST_METADATA = 64_000
# OpenInference calls a LlamaIndex agent a chain, and gives its name only in the events that its steps receive.
_LLAMAINDEX_RUN = re.compile(r"\w*(?:Agent|AgentWorkflow)\.run")
_LLAMAINDEX_AGENT = re.compile(r"""current_agent_name='([^'"\\]{1,200})'\)"\}\Z""")


def describe(span: TraceSpan, name: str, attributes: Attributes, events: Sequence[Event], resource: Attributes) -> None:
    """Fill in a span that so far has only its ids and times. Its values are checked as any label's are."""
    attributes = {**_metadata(attributes), **attributes}
    role = _role(name, attributes)
    question = next(filter(None, _questions(role, attributes, events)), "") if role != "other" else ""
    claims = from_pairs(
        [
            ("user_question", question),
            ("session_id", _first(attributes, _SESSION) or _first(resource, _SESSION)),
            ("user_id", _first(attributes, _USER) or _first(resource, _USER)),
            ("agent_pipeline", _agent(role, name, attributes).replace(",", " ")[:_LONGEST_AGENT]),
        ]
    ).labels
    span.question, span.had_question = claims.get("user_question", ""), "user_question" in claims
    span.session_id, span.user_id = claims.get("session_id", ""), claims.get("user_id", "")
    span.agent = claims.get("agent_pipeline", "")
    span.role = role or ("model" if span.had_question else "other")


def _metadata(attributes: Attributes) -> Attributes:
    """What the application attached to a run, as `metadata.NAME`. OpenLLMetry spreads it, and the others send JSON."""
    found = {key.removeprefix(_ASSOCIATED): value for key, value in attributes.items() if key.startswith(_ASSOCIATED)}
    text = attributes.get("metadata")
    if isinstance(text, str) and text.startswith("{") and len(text) <= _LONGEST_METADATA:
        with suppress(orjson.JSONDecodeError):
            found |= orjson.loads(text)
    return {f"metadata.{key}": value for key, value in found.items()}


def _role(span_name: str, attributes: Attributes) -> SpanRole | None:
    """None if the span does not say. A tool or a retriever is `other`: its input is a model's output."""
    for key, roles in _ROLES.items():
        if isinstance(kind := attributes.get(key), str):
            role = roles.get(kind.lower(), "other")
            return "agent" if role == "chain" and _LLAMAINDEX_RUN.fullmatch(span_name) else role
    calls_model = "gen_ai.request.model" in attributes or "gen_ai.tool.name" in attributes
    return "agent" if _first(attributes, _AGENT) and not calls_model else None


def _agent(role: SpanRole | None, span_name: str, attributes: Attributes) -> str:
    """Some instrumentations repeat the agent's name on the spans inside it, which then tell it before it has ended."""
    if named := _first(attributes, _AGENT):
        return named
    if role == "agent" and not _LLAMAINDEX_RUN.fullmatch(span_name):
        bare_name = span_name.removeprefix("invoke_agent").removesuffix(".agent")
        return _first(attributes, ["metadata.lc_agent_name", "traceloop.entity.name"]) or bare_name
    step = _LLAMAINDEX_AGENT.search(_first(attributes, ["input.value"])[-2 * _LONGEST_AGENT :])
    return step[1] if step else _first(attributes, ["metadata.lc_agent_name"])  # LangChain's name for it


def _first(attributes: Attributes, keys: Sequence[str]) -> str:
    values = (attributes.get(key) for key in keys)
    return next((str(value) for value in values if isinstance(value, str | int) and value != ""), "")


def _questions(role: SpanRole | None, attributes: Attributes, events: Sequence[Event]) -> Iterator[str | None]:
    """Each place where the question may be, the surest first."""
    for holder in (attributes, *(event.attributes for event in events)):
        yield from (question_in_messages(holder[key]) for key in _MESSAGES if key in holder)
    yield question_in_messages(_spread_messages(attributes))
    asked = [event.attributes.get("content") for event in events if event.name == "gen_ai.user.message"]
    yield question_in_messages([{"role": "user", "content": content} for content in asked])
    if role in ("agent", "chain"):  # A model's raw input is its whole prompt.
        yield from (question_in(attributes[key]) for key in _INPUT if key in attributes)


def _spread_messages(attributes: Attributes) -> list[dict[str, Any]]:
    messages: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for key, value in attributes.items():
        if member := _MESSAGE_MEMBER.fullmatch(key):
            message = messages[int(member[1])]
            if member[2] in ("role", "content"):
                message[member[2]] = value
            else:
                message.setdefault("parts", []).append(value)
    return [messages[index] for index in sorted(messages)]
