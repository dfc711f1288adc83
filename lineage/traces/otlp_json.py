"""Reads an OTLP request in JSON. It is protobuf's own mapping, except that ids are in hex."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from lineage.traces.otlp import MAX_VALUES, Export, Malformed, ReceivedSpan, TooLarge, UnparsedSpan, export_of
from lineage.traces.vocabularies import Attributes, Event

_Nanoseconds = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
_NOT_AN_ID = b"?"
_HALF_A_PAIR = re.compile(  # the escape of a high surrogate with no low one behind it, or the other way round
    rb"\\u[dD](?:[89abAB]\w\w(?!\\u[dD][c-fC-F])|(?<!\\u[dD][89abAB]\w\w\\u[dD])[c-fC-F]\w\w)"
)


class _Message(msgspec.Struct, rename="camel", gc=False):
    """Any member may be null or missing. Members that are not named here are stepped over."""


class _Value(_Message):
    string_value: str | None = None
    int_value: int | None = None
    array_value: _Array | None = None
    kvlist_value: _Pairs | None = None


class _Array(_Message):
    values: list[_Value] | None = None


class _Pair(_Message):
    key: str | None = None
    value: _Value | None = None


class _Pairs(_Message):
    values: list[_Pair] | None = None


class _Named(_Message):
    """A resource, an event or a span."""

    name: str | None = None
    attributes: list[_Pair] | None = None


class _Span(_Named):
    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    start_time_unix_nano: _Nanoseconds | None = None
    end_time_unix_nano: _Nanoseconds | None = None
    events: list[_Named] | None = None
    flags: int | None = None


class _ScopeSpans(_Message):
    spans: list[msgspec.Raw] | None = None


class _ResourceSpans(_Message):
    resource: _Named | None = None
    scope_spans: list[_ScopeSpans] | None = None


class _Request(_Message):
    resource_spans: list[_ResourceSpans] | None = None


# Not strict, since a 64-bit number may come as a string.
_decode_request = msgspec.json.Decoder(_Request, strict=False).decode
_decode_span = msgspec.json.Decoder(_Span, strict=False).decode


def read(body: bytes) -> Export:
    # An attribute takes two objects and two commas. Counting those in strings too errs on the safe side.
    if max(body.count(b"{"), body.count(b",")) > 2 * MAX_VALUES:
        raise TooLarge(f"a request may hold {MAX_VALUES:,} attributes")
    try:
        return export_of(_spans(_whole_characters(body.removeprefix(b"\xef\xbb\xbf"))), _parse)
    except msgspec.DecodeError as error:  # Its text gives a path or an offset, and no content.
        raise Malformed(f"the body is not an ExportTraceServiceRequest in JSON: {error}") from None
    except (UnicodeDecodeError, RecursionError):
        raise Malformed("the body is not an ExportTraceServiceRequest in JSON") from None


def _whole_characters(body: bytes) -> bytes:
    """JavaScript's limit on an attribute's length can cut an emoji in half, which must not cost the whole batch."""
    if b"\0" in body or not _HALF_A_PAIR.search(body):
        return body
    # An escaped backslash starts no escape, so it is put aside as a NUL, which valid JSON never holds.
    return _HALF_A_PAIR.sub(rb"\\ufffd", body.replace(b"\\\\", b"\0")).replace(b"\0", b"\\\\")


def _spans(body: bytes) -> Iterator[UnparsedSpan]:
    for resource_spans in _decode_request(body).resource_spans or ():
        resource = _attributes(resource_spans.resource.attributes if resource_spans.resource else None)
        for scope_spans in resource_spans.scope_spans or ():
            yield from (UnparsedSpan(resource, bytes(span)) for span in scope_spans.spans or ())


def _parse(data: bytes) -> ReceivedSpan:
    span = _decode_span(data)
    return ReceivedSpan(
        trace_id=_id(span.trace_id),
        span_id=_id(span.span_id),
        parent_id=_id(span.parent_span_id),
        name=span.name or "",
        start=span.start_time_unix_nano or 0,
        end=span.end_time_unix_nano or 0,
        attributes=_attributes(span.attributes),
        events=[Event(event.name or "", _attributes(event.attributes)) for event in span.events or ()],
        flags=span.flags or 0,
    )


def _id(text: str | None) -> bytes:
    try:
        return bytes.fromhex(text or "")
    except ValueError:
        return _NOT_AN_ID


def _attributes(pairs: list[_Pair] | None) -> Attributes:
    return {pair.key or "": _value(pair.value) for pair in pairs or () if pair.value}


def _value(value: _Value) -> Any:
    if value.array_value:
        return [_value(item) for item in value.array_value.values or ()]
    if value.kvlist_value:
        return _attributes(value.kvlist_value.values)
    return value.int_value if value.string_value is None else value.string_value
