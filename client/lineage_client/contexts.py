"""`context`, and the comment that carries its labels to the gateway."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any, NamedTuple

from lineage_client.labels import label_texts, limit
from lineage_client.values import LabelValue

# The comment is `label`'s, with a first pair that tells the gateway to rank it above everything else in the text:
#
#     /*lineage='context',answer_id='a-1f',user_question='Revenue+by+region~3F'*/
#     SELECT ...
#
# It has `~` for `%`, because whether a driver wants a `%` doubled depends on the driver and on the call. The line
# break keeps it out of the line that an error message quotes, which a model reads to mend its SQL.
COMMENT_START = "/*lineage='context'"
COMMENT_END = "*/\n"
_ESCAPED_BYTES = [
    chr(byte) if bytes([byte]).isalnum() or byte in b"_.-" else "+" if byte == ord(" ") else f"~{byte:02X}"
    for byte in range(256)
]

# OpenInference's instrumentation of LangChain never makes its spans OpenTelemetry's current one, so it is asked first.
_SPAN_SOURCES = ("openinference.instrumentation.langchain", "opentelemetry.trace")

_current: ContextVar[Answer | None] = ContextVar("lineage_answer", default=None)


class Answer:
    """What a `context` block knows. All the statements in the outermost block share the `id`."""

    def __init__(self, labels: Mapping[str, str], outer: Answer | None, entered_by: Context) -> None:
        self.id = labels["answer_id"]
        self.labels: Mapping[str, str] = MappingProxyType(labels)
        self._outer = outer
        self._entered_by = entered_by
        self._pairs = "".join(f",{_encoded(name)}='{_encoded(_cut(name, text))}'" for name, text in labels.items())

    def __repr__(self) -> str:
        return f"<Answer {self.id}>"


class Context:
    """Keeps no state of a block, so that one may be entered by several tasks at once."""

    def __init__(self, labels: dict[str, str], agent: str | None) -> None:
        self._labels = labels
        self._agent = agent

    def __enter__(self) -> Answer:
        outer = _current.get()
        labels = {**outer.labels, **self._labels} if outer else dict(self._labels)
        if self._agent:
            labels["agent_pipeline"] = ",".join(filter(None, [labels.get("agent_pipeline"), self._agent]))
        labels["answer_id"] = labels.get("answer_id", "").strip() or f"a-{os.urandom(12).hex()}"
        answer = Answer(labels, outer, self)
        _current.set(answer)
        return answer

    def __exit__(self, *_: object) -> None:
        # An abandoned generator is closed wherever the collector finds it, which may be inside another answer.
        answer = _current.get()
        while answer and answer._entered_by is not self:
            answer = answer._outer
        if answer:
            _current.set(answer._outer)

    async def __aenter__(self) -> Answer:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()


class _Written(NamedTuple):
    answer: Answer | None
    span: Any
    comment: str


_latest = _Written(None, None, "")  # Most statements have the same answer and span as the one before.


def context(*, agent: LabelValue = None, **labels: LabelValue) -> Context:
    """Label every statement that an instrumented driver sends inside a `with` block, or in a task started there.

    An inner block adds to the labels of the outer one, and `agent` goes on the end of `agent_pipeline`. The outermost
    block makes an `answer_id`, unless it is given one. Raises ValueError for a name that is not a label.
    """
    return Context(label_texts(labels), label_texts({"agent_pipeline": agent}).get("agent_pipeline"))


def current_comment() -> str:
    """The comment for a statement that is sent now. It is empty outside any context and any span."""
    global _latest
    answer, span, latest = _current.get(), _current_span(), _latest
    if latest.answer is not answer or latest.span is not span:
        latest = _latest = _Written(answer, span, _comment(answer, span))
    return latest.comment


def _comment(answer: Answer | None, span: Any) -> str:
    pairs = answer._pairs if answer else ""
    if span and not (answer and "traceparent" in answer.labels):
        pairs += f",traceparent='00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}'"
    return f"{COMMENT_START}{pairs}{COMMENT_END}" if pairs else ""


def _current_span() -> Any:
    """OpenTelemetry's `SpanContext`, or None. A program that has not imported a tracer has none of its spans."""
    for module in _SPAN_SOURCES:
        try:
            if module in sys.modules and (span := sys.modules[module].get_current_span()):
                ids = span.get_span_context()
                if ids.is_valid:
                    return ids
        except Exception:
            continue  # A tracer that is half set up must not cost the other labels.
    return None


def _cut(name: str, text: str) -> str:
    """One character past the limit is enough for the gateway to report it, and keeps the statement small."""
    return text[: limit(name) + 1]


def _encoded(text: str) -> str:
    return text.encode(errors="replace").decode("latin-1").translate(_ESCAPED_BYTES)
