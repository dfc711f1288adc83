"""/mcp: checks the token, and loads the MCP SDK on first use, since that takes longer than all the rest of a start."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from lineage.model.execution import Viewer
from lineage.service import Service


class McpEndpoint:
    def __init__(self, service: Service, identify: Callable[[Request], Viewer]) -> None:
        self._service = service
        self._identify = identify

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = await run_in_threadpool(self._admit, Request(scope))
        await app(scope, receive, send)

    def _admit(self, request: Request) -> ASGIApp:
        request.state.viewer = self._identify(request)
        if request.method != "POST":  # a GET would hold a stream open that never carries anything
            raise HTTPException(405, "MCP messages are sent with POST.", {"Allow": "POST"})
        return self._app

    @cached_property
    def _app(self) -> ASGIApp:
        from gateway.api.mcp import create_http_app

        return create_http_app(self._service)
