"""What is kept of an agent's spans, and how a statement names the span in which it was sent."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}(?:-.*)?")

SpanRole = Literal["agent", "chain", "model", "other"]  # A chain is a workflow, or one of its steps.


class TraceSpan(Struct, array_like=True, omit_defaults=True, gc=False):
    """The store keeps these as arrays, so a new field goes last and has a default."""

    id: str  # in hex
    parent: str  # empty for the root
    start: int  # in microseconds, by the agent's clock
    end: int
    role: SpanRole = "other"
    agent: str = ""
    session_id: str = ""
    user_id: str = ""
    had_question: bool = False  # It stays true when `question` is dropped because another span's is the user's.
    question: str = ""
    is_entry: bool = False  # Its parent is not worth waiting for: it is another service's, or is long overdue.


class TraceParent(NamedTuple):
    trace_id: str
    span_id: str


def trace_parent(labels: Mapping[str, str]) -> TraceParent | None:
    match = _TRACEPARENT.fullmatch(labels.get("traceparent", "").strip().lower())
    return TraceParent(match[1], match[2]) if match else None
