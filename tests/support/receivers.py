"""Stand-ins for the servers that take OTLP and OpenLineage."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        status, reply = self.server.receiver.take(Request(self.command, self.path, self.headers, body))
        content = reply if isinstance(reply, bytes) else b"" if reply is None else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = handle_request

    def log_message(self, *_):
        pass


class HttpReceiver:
    """`fault` may give a status to answer a request with. `accepted` holds the requests that got past it."""

    def __init__(self, tls=None):
        self.fault = lambda request: None
        self.accepted = []
        self.refused = []
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def fail_next(self, *statuses):
        pending = list(statuses)
        self.fault = lambda request: pending and pending.pop(0)

    def take(self, request):
        if status := self.fault(request):
            self.refused.append(request)
            return status, {"code": status, "message": f"refused: {request.body[:2000]!r}"}
        with self._lock:
            reply = self.answer(request)
            self.accepted.append(request)
        return reply

    def answer(self, request):
        return 200, None

    def bodies(self, path):
        return [request.body for request in self.accepted if request.path == path]

    @property
    def everything(self):
        return b"".join(request.body for request in self.accepted)


class OpenLineageReceiver(HttpReceiver):
    """Takes what both Marquez and DataHub would, and keeps what Marquez would.

    `fields` has each dataset's, by its name. `edges` has pairs of columns, and `runs` each run's latest state.
    """

    def __init__(self, tls=None):
        super().__init__(tls)
        self.events, self.fields, self.edges, self.runs = [], {}, set(), {}

    def answer(self, request):
        event = json.loads(request.body)
        parent = event["run"]["facets"].get("parent")
        producers = [event["producer"], *([parent["_producer"]] if parent else [])]
        if not all(urlsplit(each).netloc and urlsplit(each).path.strip("/") for each in producers):
            return 500, None  # DataHub names the orchestrator by the end of this path.
        if any(len(name) > 255 for each in event["inputs"] + event["outputs"] for name in _field_names(each)):
            return 500, None  # Marquez's column is too short for it.
        self.events.append(event)
        if parent:
            self.runs.setdefault(parent["run"]["runId"], event["eventType"])
        self.runs[event["run"]["runId"]] = event["eventType"]
        for each in event["inputs"]:  # A read adds to a dataset's fields, and a write replaces them.
            self.fields[each["name"]] = [*dict.fromkeys(self.fields.get(each["name"], []) + _field_names(each))]
        readable = {(each["name"], field) for each in event["inputs"] for field in self.fields[each["name"]]}
        for each in event["outputs"]:
            self.fields[each["name"]] = _field_names(each)
            self._link(readable, each)
        return 201, None

    def _link(self, readable, output):
        for field, lineage in output.get("facets", {}).get("columnLineage", {}).get("fields", {}).items():
            for source in lineage["inputFields"]:
                if field in self.fields[output["name"]] and (source["name"], source["field"]) in readable:
                    self.edges.add((f"{source['name']}.{source['field']}", f"{output['name']}.{field}"))


def _field_names(dataset):
    return [field["name"] for field in dataset.get("facets", {}).get("schema", {}).get("fields", ())]


class OtlpReceiver(HttpReceiver):
    """`rejects` is the number of spans that a successful answer says it has left out."""

    rejects = 0

    def answer(self, request):
        return 200, ExportTraceServiceResponse(partial_success={"rejected_spans": self.rejects}).SerializeToString()

    @property
    def resource_spans(self):
        requests = map(ExportTraceServiceRequest.FromString, self.bodies("/v1/traces"))
        return [each for request in requests for each in request.resource_spans]

    @property
    def spans(self):
        return [span for each in self.resource_spans for scope in each.scope_spans for span in scope.spans]

    @property
    def metrics(self):
        """Those of the latest request."""
        request = ExportMetricsServiceRequest.FromString(self.bodies("/v1/metrics")[-1])
        return [metric for each in request.resource_metrics for scope in each.scope_metrics for metric in scope.metrics]


def attributes(message):
    return {each.key: _value(each.value) for each in message.attributes}


def _value(value):
    kind = value.WhichOneof("value")
    return [_value(each) for each in value.array_value.values] if kind == "array_value" else getattr(value, kind)
