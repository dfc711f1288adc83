"""One client span a statement, and the duration histogram, through the OpenTelemetry SDK.

The SDK's batch processor drops what it cannot send. So spans go straight to its exporter, and the store is the queue.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib.metadata import version

from opentelemetry.context import Context
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from lineage.export import naming, otlp
from lineage.export.follower import Receipt
from lineage.export.refusals import Courier
from lineage.export.settings import Disclosure, otel_endpoint
from lineage.export.spans import SpanContent, describe
from lineage.model.upstream import Upstream
from lineage.store.exports import Settled

_NAME = "lineage-gateway"
_BUCKETS = (0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10)
_SPANS_A_REQUEST = 512
_TEXT_A_REQUEST = 400_000  # Proxies often refuse a body over 1 MB.


@dataclass(slots=True)
class _Statement:
    item: Settled
    content: SpanContent
    span: ReadableSpan
    rejection: str | None = None  # It stands for one of the spans that its request had rejected.


class OtelSink:
    batch_size = 1000

    def __init__(self, disclosure: Disclosure, upstreams: Mapping[str, Upstream], instance: str) -> None:
        self._disclosure = disclosure
        self._upstreams = upstreams
        ours = {"service.name": _NAME, "service.version": version(_NAME), "service.instance.id": instance}
        resource = Resource.create(ours).merge(OTELResourceDetector().detect())
        with ExitStack() as parts:
            exporter_log = parts.enter_context(closing(otlp.ExporterLog()))
            has_traces, has_metrics = (otel_endpoint(os.environ, signal) for signal in ("traces", "metrics"))
            self._sender = parts.enter_context(closing(otlp.SpanSender(exporter_log))) if has_traces else None
            self._durations = parts.enter_context(closing(_Durations(resource))) if has_metrics else None
            self._parts = parts.pop_all()
        self._spans = _Spans(resource)
        self._courier = Courier(self._post)

    def send(self, items: Sequence[Settled]) -> Iterator[Receipt]:
        statements = []
        for item in items:
            content = describe(item.record, self._upstreams, self._disclosure)
            if span := self._sender and self._spans.sampled(item, content):
                statements.append(_Statement(item, content, span))
            else:
                self._measure(item, content)
                yield Receipt(item.key)
        for each, refusal in self._courier.deliver([*_requests(statements)]):
            self._measure(each.item, each.content)
            yield Receipt(each.item.key, refusal or each.rejection, is_stand_in=each.rejection is not None)

    def close(self) -> None:
        self._parts.close()

    def _post(self, request: Sequence[_Statement]) -> None:
        assert self._sender is not None
        for each in request[: self._sender.send([each.span for each in request])]:
            each.rejection = f"{self._sender.origin} rejects spans of a request that it takes, and does not say which"

    def _measure(self, item: Settled, content: SpanContent) -> None:
        if self._durations:
            self._durations.record(item, content)


def _requests(statements: Sequence[_Statement]) -> Iterator[list[_Statement]]:
    request, size = [], 0
    for statement in statements:
        request.append(statement)
        size += statement.content.size
        if len(request) == _SPANS_A_REQUEST or size > _TEXT_A_REQUEST:
            yield request
            request, size = [], 0
    if request:
        yield request


class _StableIds(IdGenerator):
    """Ids made from the record's key, so that a repeated span is the same span, and is sampled alike."""

    key = ""

    def generate_span_id(self) -> int:
        return int(naming.digest(self.key, size=8), 16) or 1

    def generate_trace_id(self) -> int:
        return int(naming.digest(self.key, size=16), 16) or 1


class _Spans:
    def __init__(self, resource: Resource) -> None:
        self._ids = _StableIds()
        provider = TracerProvider(resource=resource, id_generator=self._ids, shutdown_on_exit=False)
        self._tracer = provider.get_tracer(_NAME, version(_NAME))
        self._propagator = TraceContextTextMapPropagator()

    def sampled(self, item: Settled, content: SpanContent) -> ReadableSpan | None:
        execution = item.execution
        self._ids.key = item.key
        carrier = {"traceparent": execution.context.labels.get("traceparent", "").strip().lower()}
        parent = self._propagator.extract(carrier, Context())
        span = self._tracer.start_span(
            content.name, parent, SpanKind.CLIENT, content.attributes, start_time=execution.started * 1000
        )
        if execution.status == "error":
            span.set_status(StatusCode.ERROR)
        span.end((execution.started + (execution.duration or 0)) * 1000)
        return span if isinstance(span, ReadableSpan) and span.context and span.context.trace_flags.sampled else None


class _Durations:
    def __init__(self, resource: Resource) -> None:
        reader = PeriodicExportingMetricReader(otlp.exporter("metrics"))
        self._provider = MeterProvider([reader], resource, shutdown_on_exit=False)
        self._histogram = self._provider.get_meter(_NAME, version(_NAME)).create_histogram(
            "db.client.operation.duration",
            "s",
            "Duration of database client operations.",
            explicit_bucket_boundaries_advisory=_BUCKETS,
        )

    def record(self, item: Settled, content: SpanContent) -> None:
        if item.execution.duration is not None and item.execution.status in ("ok", "error"):
            self._histogram.record(item.execution.duration / 1e6, content.metric_attributes)

    def close(self) -> None:
        self._provider.shutdown()
