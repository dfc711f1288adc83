"""`POST /v1/traces`: OTLP over HTTP. Exporters expect OTLP's own errors here, and not problem documents."""

from __future__ import annotations

import asyncio
import zlib
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from gateway.api.auth import Authenticator
from gateway.api.bodies import Refusal, read_body
from lineage.model.errors import LineageError
from lineage.service import Service
from lineage.traces import otlp, otlp_json, otlp_protobuf

PROTOBUF, JSON = "application/x-protobuf", "application/json"
MAX_BODY_BYTES = 20 << 20  # both as sent and decompressed. A Collector's own receiver has the same limit.

_READERS = {PROTOBUF: otlp_protobuf.read, "application/protobuf": otlp_protobuf.read, JSON: otlp_json.read}
_BODIES_AT_ONCE, _BODIES_OF_A_TENANT = 8, 2
_QUEUE_SECONDS = 5  # An exporter gives up on a request after 10.
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    408: code_pb2.DEADLINE_EXCEEDED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}


class TraceReceiver:
    def __init__(self, service: Service, authenticator: Authenticator) -> None:
        self._service = service
        self._authenticator = authenticator
        self._bodies = asyncio.Semaphore(_BODIES_AT_ONCE)
        self._tenants_bodies = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(_BODIES_OF_A_TENANT))
        self._parsing = asyncio.Lock()  # A parsed body is larger than its bytes, and the store has one writer anyway.

    async def respond(self, request: Request) -> Response:
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        try:
            tenant = await run_in_threadpool(self._authenticator.tenant_of_spans, request.headers.get("authorization"))
            if media_type not in _READERS:
                raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Content-Type must be {PROTOBUF} or {JSON}.")
            async with self._turn(tenant):
                body = await read_body(request, MAX_BODY_BYTES, _too_large())
                async with self._parsing:
                    encoding = request.headers.get("content-encoding", "")
                    reply = await run_in_threadpool(self._take, tenant, body, encoding, media_type)
        except LineageError as error:
            status = Status(code=_CODES.get(error.status, code_pb2.INVALID_ARGUMENT), message=str(error))
            return _response(status, media_type, error.status)
        return _response(reply, media_type, HTTPStatus.OK)

    @asynccontextmanager
    async def _turn(self, tenant: str) -> AsyncIterator[None]:
        """A body is not read while it waits, so memory is bounded. One tenant cannot take every turn."""
        try:
            async with asyncio.timeout(_QUEUE_SECONDS) as waiting, self._tenants_bodies[tenant], self._bodies:
                waiting.reschedule(None)
                yield
        except TimeoutError:  # 503 and not 429, which some exporters do not retry
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "Too many spans are arriving at once.") from None

    def _take(self, tenant: str, body: bytes, encoding: str, media_type: str) -> ExportTraceServiceResponse:
        try:
            export = _READERS[media_type](_decompressed(body, encoding.strip().lower()))
        except otlp.Malformed as error:
            raise Refusal(HTTPStatus.BAD_REQUEST, str(error)) from None
        except otlp.TooLarge as error:
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"{error}; send smaller batches") from None
        received = self._service.store.add_spans(tenant, export.traces)
        reasons = sorted(export.reasons)
        if received.rejected:
            reasons.append("a trace has more spans than are kept")
        if not received.all_labelled:
            reasons.append("a trace has so many statements that only its latest were labelled")
        reply = ExportTraceServiceResponse()
        if reasons:
            reply.partial_success.rejected_spans = export.rejected + received.rejected
            reply.partial_success.error_message = "; ".join(reasons)
        return reply


def _decompressed(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity"):
        return body
    if encoding not in ("gzip", "deflate"):
        raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Content-Encoding must be gzip, deflate or none.")
    decompressor = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        plain = decompressor.decompress(body, MAX_BODY_BYTES + 1)
    except zlib.error:
        plain = b""
    if len(plain) > MAX_BODY_BYTES:
        raise _too_large()
    if not decompressor.eof or decompressor.unused_data:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The body is not one whole {encoding} stream.")
    return plain


def _too_large() -> Refusal:
    detail = f"A body may have {MAX_BODY_BYTES >> 20} MiB, even decompressed; send smaller batches."
    return Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail)


def _response(message: Message, media_type: str, status: int) -> Response:
    if media_type == JSON:
        return Response(json_format.MessageToJson(message, indent=None), status, _HEADERS.get(status), JSON)
    return Response(message.SerializeToString(), status, _HEADERS.get(status), PROTOBUF)
