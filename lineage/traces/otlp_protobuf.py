"""Reads an OTLP request in protobuf."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from lineage.traces.otlp import (
    MAX_SPAN_BYTES,
    MAX_VALUES,
    Export,
    Malformed,
    ReceivedSpan,
    TooLarge,
    UnparsedSpan,
    export_of,
)
from lineage.traces.vocabularies import Attributes, Event

_LENGTH_DELIMITED = 2
_FIXED_SIZES = {1: 8, 5: 4}  # by wire type


def read(body: bytes) -> Export:
    reader = _Reader()
    try:
        return export_of(reader.spans(memoryview(body)), reader.parse)
    except (DecodeError, UnicodeDecodeError):
        raise Malformed("the body is not an ExportTraceServiceRequest in protobuf") from None


class _Reader:
    def __init__(self) -> None:
        self._values_left = MAX_VALUES

    def spans(self, request: memoryview) -> Iterator[UnparsedSpan]:
        """The numbers are those of the fields `resource_spans`, `resource`, `scope_spans` and `spans`."""
        for resource_spans in self._fields(request, 1):
            encoded = b"".join(self._fields(resource_spans, 1))
            if len(encoded) > MAX_SPAN_BYTES:
                raise TooLarge(f"a resource may have {MAX_SPAN_BYTES >> 20} MiB")
            resource = self._attributes(Resource.FromString(encoded).attributes)
            for scope_spans in self._fields(resource_spans, 2):
                yield from (UnparsedSpan(resource, bytes(span)) for span in self._fields(scope_spans, 2))

    def parse(self, data: bytes) -> ReceivedSpan:
        span = Span.FromString(data)
        self._spend(len(span.events))
        return ReceivedSpan(
            trace_id=span.trace_id,
            span_id=span.span_id,
            parent_id=span.parent_span_id,
            name=span.name,
            start=span.start_time_unix_nano,
            end=span.end_time_unix_nano,
            attributes=self._attributes(span.attributes),
            events=[Event(event.name, self._attributes(event.attributes)) for event in span.events],
            flags=span.flags,
        )

    def _attributes(self, pairs: Sequence[KeyValue]) -> Attributes:
        self._spend(len(pairs))
        return {pair.key: self._value(pair.value) for pair in pairs}

    def _value(self, value: AnyValue) -> Any:
        match value.WhichOneof("value"):
            case "string_value":
                return value.string_value
            case "int_value":
                return value.int_value
            case "kvlist_value":
                return self._attributes(value.kvlist_value.values)
            case "array_value":
                items = value.array_value.values
                if items and items[0].HasField("double_value"):  # an embedding, which may be long
                    return None
                self._spend(len(items))
                return [self._value(item) for item in items]
        return None

    def _fields(self, message: memoryview, number: int) -> Iterator[memoryview]:
        """The contents of each occurrence of one field that holds a message."""
        offset = 0
        while offset < len(message):
            self._spend(2)
            tag, offset = _varint(message, offset)
            wire_type = tag & 7
            if wire_type in _FIXED_SIZES:
                size = _FIXED_SIZES[wire_type]
            elif wire_type in (0, _LENGTH_DELIMITED) and tag >> 3:
                value, offset = _varint(message, offset)
                size = value if wire_type else 0
            else:
                raise DecodeError
            if offset + size > len(message):
                raise DecodeError
            if tag == number << 3 | _LENGTH_DELIMITED:
                yield message[offset : offset + size]
            offset += size

    def _spend(self, values: int) -> None:
        self._values_left -= values
        if self._values_left < 0:
            raise TooLarge(f"a request may hold {MAX_VALUES:,} attributes")


def _varint(data: memoryview, offset: int) -> tuple[int, int]:
    """The number at `offset`, and the offset behind it."""
    value = 0
    for index, byte in enumerate(data[offset : offset + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, offset + index + 1
    raise DecodeError
