"""The SDK's OTLP exporters, and what they do not tell: why a request failed, and how many spans a success rejected."""

from __future__ import annotations

import logging
import os
import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import entry_points
from typing import Any

import requests
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult

from lineage.export import http
from lineage.export.outage import ExportError
from lineage.export.refusals import Refused
from lineage.export.settings import is_http_url, otel_endpoint

log = logging.getLogger(__name__)

_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
# The parts of the exporter's log lines that name a cause and cannot hold a credential.
_CAUSE = re.compile(
    r"code: \d{3}|StatusCode\.\w+|\[Errno -?\d+\] [\w ]+|CERTIFICATE_VERIFY_FAILED|timed out"
    r"|Too Many Requests|Bad Gateway|Service Unavailable|Gateway Timeout"
)
_GRPC_REFUSALS = ("StatusCode.INVALID_ARGUMENT", "StatusCode.INTERNAL")  # as HTTP's 400 and 500


class SpanSender:
    def __init__(self, exporter_log: ExporterLog) -> None:
        self.origin = http.origin(otel_endpoint(os.environ, "traces") or "")
        self._log = exporter_log
        self._response: requests.Response | None = None
        self._rejected = 0
        if _protocol("traces") == "grpc":
            self._exporter = exporter("traces")
            self._watch_grpc()
        else:
            session = _session()
            session.hooks["response"].append(self._note_response)
            self._exporter = exporter("traces", session=session)

    def send(self, spans: Sequence[ReadableSpan]) -> int:
        """How many of them the receiver rejected. OTLP forbids sending those again, and does not say which they are."""
        self._log.cause, self._response, self._rejected = None, None, 0
        succeeded = self._exporter.export(spans) is SpanExportResult.SUCCESS
        if (failure := self._failure(succeeded)) is not None:
            raise failure
        return max(min(self._rejected, len(spans)), 0)

    def close(self) -> None:
        self._exporter.shutdown()

    def _failure(self, succeeded: bool) -> ExportError | None:
        message = f"{self.origin} does not take spans"
        if self._response is not None:  # The exporter takes a redirect for a success, and does not follow it.
            status = self._response.status_code
            return None if status < 300 else http.failure(f"{message}: status {status}", status, self._response.headers)
        if succeeded:
            return None
        kind = Refused if self._log.cause in _GRPC_REFUSALS else ExportError
        return kind(f"{message}: {self._log.cause or 'no answer'}")

    def _note_response(self, response: requests.Response, **_: object) -> None:
        self._response, self._rejected = response, _reply_in(response).partial_success.rejected_spans

    def _watch_grpc(self) -> None:
        """This exporter drops the reply, and has no public way to it. It makes a new stub whenever it reconnects."""
        make_stub = self._exporter._stub

        def watched_stub(channel: object) -> Any:
            stub = make_stub(channel)
            call = stub.Export

            def export(**arguments: object) -> None:
                try:
                    self._rejected = call(**arguments).partial_success.rejected_spans
                except Exception as error:  # The exporter's log leaves out a failure that it has seen lately.
                    self._log.cause = str(error.code()) if hasattr(error, "code") else None
                    raise

            stub.Export = export
            return stub

        self._exporter._stub, self._exporter._client = watched_stub, watched_stub(self._exporter._channel)


def _reply_in(response: requests.Response) -> ExportTraceServiceResponse:
    """Many receivers answer with no body, or with one of their own. That rejects nothing."""
    reply = ExportTraceServiceResponse()
    with suppress(DecodeError, json_format.ParseError):
        if "json" in response.headers.get("Content-Type", ""):
            json_format.Parse(response.text, reply, ignore_unknown_fields=True)
        else:
            reply.ParseFromString(response.content)
    return reply


def _session() -> requests.Session:
    """An exporter that is given a session does not ask the credential provider for one, so that is done here."""
    prefix = "OTEL_PYTHON_EXPORTER_OTLP_HTTP"
    name = os.environ.get(f"{prefix}_CREDENTIAL_PROVIDER") or os.environ.get(f"{prefix}_TRACES_CREDENTIAL_PROVIDER")
    if not name:
        return requests.Session()
    for entry in entry_points(group="opentelemetry_otlp_credential_provider", name=name):
        session: requests.Session = entry.load()()
        return session
    raise ExportError(f"the OTLP credential provider {name} is not installed")


class ExporterLog(logging.Handler):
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


def exporter(signal: str, **options: object) -> Any:
    protocol = _protocol(signal)
    if protocol != "grpc" and not is_http_url(otel_endpoint(os.environ, signal) or ""):
        raise ExportError("OTEL_EXPORTER_OTLP_ENDPOINT must start with http:// or https:// and name a host")
    for entry in entry_points(group=f"opentelemetry_{signal}_exporter", name=_EXPORTERS[protocol]):
        return entry.load()(**options)
    raise ExportError("OTLP over gRPC needs the package opentelemetry-exporter-otlp-proto-grpc")


def _protocol(signal: str) -> str:
    variables = (f"OTEL_EXPORTER_OTLP_{signal.upper()}_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    protocol = next(filter(None, (os.environ.get(name, "").strip().lower() for name in variables)), "http/protobuf")
    if protocol not in _EXPORTERS:
        raise ExportError("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc")
    return protocol
