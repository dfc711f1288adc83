"""The OpenAPI document, made from the routes' own signatures."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Iterable
from importlib.metadata import version

from gateway.api.responses import PROBLEM_TYPE
from gateway.api.routing import Endpoint
from gateway.api.schemas import SCHEMAS, TEXT, members, ref
from lineage.model.execution import Json

_COMMON_PROBLEMS = {
    400: "A parameter is wrong. `parameter` names it.",
    401: "The token is missing or not valid.",
    503: "The store or the identity provider cannot be reached.",
}


def document(endpoints: Iterable[Endpoint], public_metrics: bool) -> Json:
    paths = defaultdict[str, Json](dict)
    for endpoint in endpoints:
        paths[endpoint.path.replace(":path}", "}")][endpoint.method.lower()] = _operation(endpoint)
    paths |= {path: {"get": operation} for path, operation in _operating(public_metrics).items()}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "lineage-gateway",
            "version": version("lineage-gateway"),
            "description": "Column lineage of relayed statements. A token sees its own tenant only.",
        },
        "security": [{"token": []}],
        "paths": {**paths, "/v1/traces": {"post": _traces()}},
        "components": {
            "schemas": SCHEMAS,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}},
        },
    }


def _operation(endpoint: Endpoint) -> Json:
    summary, _, description = (inspect.getdoc(endpoint.handler) or "").partition("\n")
    return {
        "operationId": endpoint.handler.__name__,
        "summary": summary,
        "description": description.strip(),
        **({"requestBody": _body(endpoint)} if endpoint.has_body else {"parameters": _parameters(endpoint)}),
        "responses": _responses(endpoint.reply, {**_COMMON_PROBLEMS, **endpoint.problems}),
    }


def _body(endpoint: Endpoint) -> Json:
    return {
        "required": True,
        "content": {"application/json": {"schema": endpoint.parameters.model.model_json_schema()}},
    }


def _parameters(endpoint: Endpoint) -> list[Json]:
    model = endpoint.parameters.model.model_json_schema()
    return [
        {
            "name": name,
            "in": "path" if f"{{{name}}}" in endpoint.path or f"{{{name}:" in endpoint.path else "query",
            "required": name in model.get("required", ()),
            "description": schema.get("description", ""),
            "schema": _plain(schema),
        }
        for name, schema in model["properties"].items()
    ]


def _plain(schema: Json) -> Json:
    """A query string has no null: an optional parameter is left out."""
    choices = [choice for choice in schema.get("anyOf", ()) if choice != {"type": "null"}]
    rest = {key: value for key, value in schema.items() if key not in ("title", "description", "anyOf")}
    if rest.get("default") is None:
        rest.pop("default", None)
    return rest | ({"anyOf": choices} if len(choices) > 1 else choices[0] if choices else {})


def _responses(reply: Json, problems: dict[int, str], media_type: str = "application/json") -> Json:
    responses = {"200": {"description": "OK", "content": {media_type: {"schema": reply}}}}
    for status, description in sorted(problems.items()):
        responses[str(status)] = {"description": description, "content": {PROBLEM_TYPE: {"schema": ref("Problem")}}}
    return responses


def _traces() -> Json:
    def message(name: str, description: str) -> Json:
        content = {"application/x-protobuf": {}, "application/json": {"schema": {"type": "object", "title": name}}}
        return {"description": description, "content": content}

    errors = {
        400: "The body is malformed.",
        401: _COMMON_PROBLEMS[401],
        403: "The token lacks the scope `traces`, or is for all tenants.",
        408: "The body stopped coming.",
        413: "The body is too large, or has too many spans.",
        415: "The content type or the compression is not supported.",
        503: "The store cannot be reached, or too much is arriving at once. Send it again.",
    }
    return {
        "operationId": "export_traces",
        "summary": "Spans that label the statements which were sent in them, by OTLP over HTTP.",
        "requestBody": message("ExportTraceServiceRequest", "It may be compressed with gzip.") | {"required": True},
        "responses": {"200": message("ExportTraceServiceResponse", "`partialSuccess` counts any rejected spans.")}
        | {str(status): message("google.rpc.Status", description) for status, description in errors.items()},
    }


def _operating(public_metrics: bool) -> Json:
    def operation(name: str, summary: str, responses: Json, public: bool = True) -> Json:
        return {"operationId": name, "summary": summary, "responses": responses} | ({"security": []} if public else {})

    alive, ready = members(status=TEXT), members({"store": TEXT}, status=TEXT)
    guarded = {} if public_metrics else {401: _COMMON_PROBLEMS[401], 403: "The token is for one tenant."}
    return {
        "/healthz": operation("health", "The API process is alive.", _responses(alive, {})),
        "/readyz": operation(
            "readiness", "Every listener accepts.", _responses(ready, {503: "Not yet, or no longer."})
        ),
        "/metrics": operation("metrics", "Prometheus text.", _responses(TEXT, guarded, "text/plain"), public_metrics),
        "/openapi.json": operation("openapi", "This document.", _responses({"type": "object"}, {})),
    }
