"""What the two encodings of an OTLP request share: its limits, its errors, and the way from its spans to ours.

Two bytes make an empty span in protobuf and three in JSON, while a parsed one takes a hundred or more. So neither kind
of body is parsed whole: it is cut into spans, which are counted, and parsed one at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from lineage.model.trace import TraceSpan
from lineage.traces import vocabularies
from lineage.traces.vocabularies import Attributes, Event

MAX_SPANS = 20_000  # in one request
MAX_VALUES = 1_000_000  # attributes and their parts, in one request
MAX_SPAN_BYTES = 4 << 20
_PARENT_IS_REMOTE = 0x200  # among a span's flags


class Malformed(ValueError):
    """The body is not an ExportTraceServiceRequest. The message never quotes it."""


class TooLarge(ValueError):
    """The request is past a limit, and none of it is taken."""


@dataclass(slots=True)
class Export:
    """The spans of one request."""

    traces: dict[str, list[TraceSpan]] = field(default_factory=dict)  # by trace id
    rejected: int = 0
    reasons: set[str] = field(default_factory=set)


class ReceivedSpan(NamedTuple):
    """A span in either encoding."""

    trace_id: bytes
    span_id: bytes
    parent_id: bytes
    name: str
    start: int  # in nanoseconds
    end: int
    attributes: Attributes
    events: list[Event]
    flags: int


class UnparsedSpan(NamedTuple):
    resource: Attributes
    span: bytes


def export_of(spans: Iterator[UnparsedSpan], parse: Callable[[bytes], ReceivedSpan]) -> Export:
    export = Export()
    unparsed = list(islice(spans, MAX_SPANS + 1))
    if len(unparsed) > MAX_SPANS:
        raise TooLarge(f"a request may hold {MAX_SPANS:,} spans")
    for resource, data in unparsed:
        span = parse(data) if len(data) <= MAX_SPAN_BYTES else None
        if span is None or not _has_valid_ids(span):
            export.rejected += 1
            export.reasons.add(f"a span may have {MAX_SPAN_BYTES >> 20} MiB" if span is None else "a span has a bad id")
            continue
        parent = span.parent_id.hex() if any(span.parent_id) else ""
        kept = TraceSpan(span.span_id.hex(), parent, span.start // 1000, span.end // 1000)
        kept.is_entry = bool(span.flags & _PARENT_IS_REMOTE)
        vocabularies.describe(kept, span.name, span.attributes, span.events, resource)
        export.traces.setdefault(span.trace_id.hex(), []).append(kept)
    return export


def _has_valid_ids(span: ReceivedSpan) -> bool:
    sizes = len(span.trace_id), len(span.span_id), len(span.parent_id) or 8
    return sizes == (16, 8, 8) and any(span.trace_id) and any(span.span_id)
