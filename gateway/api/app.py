"""Puts the routes together, behind one check of the token and one form of error."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from functools import cache, partial

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from gateway.api import metrics, openapi, page
from gateway.api.auth import Authenticator
from gateway.api.bodies import read_members
from gateway.api.health import Health
from gateway.api.lazy_app import LazyApp, RunnableApp
from gateway.api.oauth_metadata import MCP_PATH, ProtectedResource
from gateway.api.responses import json_response, problem, problem_for
from gateway.api.routes import ROUTES
from gateway.api.routing import Endpoint
from gateway.api.settings import ApiSettings
from lineage.model.errors import Forbidden, LineageError, Unauthorized, Unavailable
from lineage.model.execution import Viewer
from lineage.service import Service

_Identify = Callable[[Request], Viewer]


def create_app(
    service: Service,
    authenticator: Authenticator,
    settings: ApiSettings,
    health: Callable[[], Health],
    upgrade: Callable[[], str | None] = lambda: None,
) -> Starlette:
    """`upgrade` says how far an upgrade of the store is, while there is one."""

    def identify(request: Request, scope: str | None = None) -> Viewer:
        return service.viewer(authenticator.tenant(request.headers.get("authorization"), scope))

    def load_mcp() -> RunnableApp:
        from gateway.api.mcp import McpEndpoint  # The SDK takes longer to load than all the rest of the API.

        return McpEndpoint(service, identify)

    mcp = LazyApp(load_mcp)
    resource = ProtectedResource(authenticator.provider, settings.public_url)
    on_error = partial(_on_error, resource)
    routes: list[BaseRoute] = [
        *page.routes(),
        *_open_routes(settings, health, upgrade),
        _metrics_route(service, None if settings.public_metrics else identify, health),
        Route(MCP_PATH, mcp),
        *resource.routes(),
        _trace_route(service, authenticator),
        *(_route(endpoint, service, partial(identify, scope=endpoint.scope)) for endpoint in ROUTES),
    ]
    return Starlette(
        routes=routes,
        lifespan=lambda _: mcp.running(),
        middleware=[Middleware(GZipMiddleware, minimum_size=16_384, compresslevel=1)],
        exception_handlers={LineageError: on_error, HTTPException: on_error, Exception: on_error},
    )


def _route(endpoint: Endpoint, service: Service, identify: _Identify) -> Route:
    def answer(request: Request, viewer: Viewer, members: Iterable[tuple[str, str]] = ()) -> Response:
        given = [*request.query_params.multi_items(), *members, *request.path_params.items()]
        reply = endpoint.handler(service, viewer, **endpoint.parameters.arguments(given))
        return reply if isinstance(reply, Response) else json_response(reply)

    def respond(request: Request) -> Response:
        return answer(request, identify(request))

    async def respond_to_body(request: Request) -> Response:
        viewer = await run_in_threadpool(identify, request)  # A stranger's body is never read.
        return await run_in_threadpool(answer, request, viewer, await read_members(request))

    return Route(endpoint.path, respond_to_body if endpoint.has_body else respond, methods=[endpoint.method])


def _trace_route(service: Service, authenticator: Authenticator) -> Route:
    @cache
    def receiver() -> Callable[[Request], Awaitable[Response]]:
        from gateway.api.trace_route import TraceReceiver  # Protobuf is slow to load, and many gateways get no spans.

        return TraceReceiver(service, authenticator).respond

    async def respond(request: Request) -> Response:
        return await receiver()(request)

    return Route("/v1/traces", respond, methods=["POST"])


def _open_routes(settings: ApiSettings, health: Callable[[], Health], upgrade: Callable[[], str | None]) -> list[Route]:
    """These run on the event loop, so they answer even while every thread waits for the store."""
    description = openapi.document(ROUTES, settings.public_metrics)

    async def healthz(_: Request) -> Response:
        return json_response({"status": "ok"})

    async def readyz(_: Request) -> Response:
        if health().stalled:
            raise Unavailable("The relay has stalled, and queries are waiting.")
        if not health().ready:
            raise Unavailable("The gateway is starting, restarting its relay, or stopping.")
        return json_response({"status": "ready"} | ({"store": under_way} if (under_way := upgrade()) else {}))

    async def describe(_: Request) -> Response:
        return json_response(description)

    return [Route("/healthz", healthz), Route("/readyz", readyz), Route("/openapi.json", describe)]


def _metrics_route(service: Service, identify: _Identify | None, health: Callable[[], Health]) -> Route:
    def respond(request: Request) -> Response:
        if identify is not None and identify(request).tenants is not None:
            raise Forbidden("The metrics count every tenant's statements, so they need an all-tenants token.")
        return Response(metrics.exposition(service, health()), media_type=metrics.MEDIA_TYPE)

    return Route("/metrics", respond)


async def _on_error(resource: ProtectedResource, request: Request, error: Exception) -> Response:
    if isinstance(error, Unauthorized):
        return problem(error.status, str(error), resource.challenge(request))
    if isinstance(error, LineageError):
        return problem_for(error)
    if isinstance(error, HTTPException):
        detail = "No such route. /openapi.json lists them." if error.status_code == 404 else error.detail
        return problem(error.status_code, detail, error.headers)
    return problem(500, "The gateway met an unexpected error. Its log says where.")
