"""One client span a statement, and the duration histogram, through the OpenTelemetry SDK.

The SDK's batch processor drops what it cannot send. So spans go straight to its exporter, and the store is the queue.
"""

from __future__ import annotations

import logging
import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import entry_points, version
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from lineage.export import naming
from lineage.export.follower import Receipt
from lineage.export.http import origin
from lineage.export.outage import ExportError
from lineage.export.settings import Disclosure, is_http_url, otel_endpoint
from lineage.export.spans import SpanContent, describe
from lineage.model.upstream import Upstream
from lineage.store.exports import Settled

log = logging.getLogger(__name__)

_NAME = "lineage-gateway"
_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
_BUCKETS = (0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10)
_SPANS_A_REQUEST = 512
_TEXT_A_REQUEST = 400_000  # Proxies often refuse a body over 1 MB.
# The parts of the exporter's log lines that name a cause and cannot hold a credential.
_CAUSE = re.compile(
    r"code: \d{3}|StatusCode\.\w+|\[Errno -?\d+\] [\w ]+|CERTIFICATE_VERIFY_FAILED|timed out"
    r"|Too Many Requests|Bad Gateway|Service Unavailable|Gateway Timeout"
)


class OtelSink:
    batch_size = 1000

    def __init__(self, disclosure: Disclosure, upstreams: Mapping[str, Upstream], instance: str) -> None:
        self._disclosure = disclosure
        self._upstreams = upstreams
        ours = {"service.name": _NAME, "service.version": version(_NAME), "service.instance.id": instance}
        resource = Resource.create(ours).merge(OTELResourceDetector().detect())
        self._spans = _Spans(resource) if otel_endpoint(os.environ, "traces") else None
        self._durations = _Durations(resource) if otel_endpoint(os.environ, "metrics") else None
        self._exporter_log = _ExporterLog()

    def send(self, items: Sequence[Settled]) -> Iterator[Receipt]:
        for request in self._requests(items):
            self._exporter_log.cause = None
            if self._spans and not self._spans.export(request):
                raise ExportError(
                    f"{self._spans.origin} does not take spans: {self._exporter_log.cause or 'no answer'}"
                )
            for item, content in request:
                if self._durations:
                    self._durations.record(item, content)
                yield Receipt(item.key)

    def close(self) -> None:
        for signal in (self._spans, self._durations):
            if signal:
                signal.close()
        self._exporter_log.close()

    def _requests(self, items: Sequence[Settled]) -> Iterator[list[tuple[Settled, SpanContent]]]:
        request, size = [], 0
        for item in items:
            content = describe(item.record, self._upstreams, self._disclosure)
            request.append((item, content))
            size += content.size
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
        self._exporter: SpanExporter = _exporter("traces")
        self.origin = origin(otel_endpoint(os.environ, "traces") or "")
        self._ids = _StableIds()
        provider = TracerProvider(resource=resource, id_generator=self._ids, shutdown_on_exit=False)
        self._tracer = provider.get_tracer(_NAME, version(_NAME))
        self._propagator = TraceContextTextMapPropagator()

    def export(self, request: list[tuple[Settled, SpanContent]]) -> bool:
        spans = [span for each in request if (span := self._span(*each))]
        return not spans or self._exporter.export(spans) is SpanExportResult.SUCCESS

    def close(self) -> None:
        self._exporter.shutdown()

    def _span(self, item: Settled, content: SpanContent) -> ReadableSpan | None:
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
        reader = PeriodicExportingMetricReader(_exporter("metrics"))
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


class _ExporterLog(logging.Handler):
    """The exporters tell why they failed only in their log, and on every try. This keeps the cause instead."""

    def __init__(self) -> None:
        super().__init__()
        self.cause: str | None = None
        self._sender = threading.get_ident()  # Metrics go from a thread of their own.
        self._warned_of_metrics = False
        self._logger = logging.getLogger("opentelemetry.exporter")
        self._logger.addHandler(self)
        self._logger.propagate = False

    def emit(self, record: logging.LogRecord) -> None:
        match = _CAUSE.search(record.getMessage())
        cause = match[0].replace("code:", "status") if match else None
        if record.thread == self._sender:
            self.cause = cause or self.cause
        elif not self._warned_of_metrics:
            self._warned_of_metrics = True
            log.warning(
                "the histogram is not taken (%s); OTEL_METRICS_EXPORTER=none turns it off", cause or "no answer"
            )

    def close(self) -> None:
        self._logger.removeHandler(self)
        self._logger.propagate = True
        super().close()


def _exporter(signal: str) -> Any:
    variables = (f"OTEL_EXPORTER_OTLP_{signal.upper()}_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    protocol = next(filter(None, (os.environ.get(name, "").strip().lower() for name in variables)), "http/protobuf")
    if protocol not in _EXPORTERS:
        raise ExportError("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc")
    if protocol != "grpc" and not is_http_url(otel_endpoint(os.environ, signal) or ""):
        raise ExportError("OTEL_EXPORTER_OTLP_ENDPOINT must start with http:// or https:// and name a host")
    for entry in entry_points(group=f"opentelemetry_{signal}_exporter", name=_EXPORTERS[protocol]):
        return entry.load()()
    raise ExportError("OTLP over gRPC needs the package opentelemetry-exporter-otlp-proto-grpc")
