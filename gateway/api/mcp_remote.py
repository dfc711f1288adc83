"""The MCP tools of a gateway elsewhere, offered on stdio. A desktop has a token, but not the gateway's store."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, InputRequiredResult, TextContent, Tool

_TIMEOUT_SECONDS = 60


class RemoteServer(MCPServer):
    """Tools that are added to it run here, and the others at the gateway."""

    def __init__(self, url: str, token: str, instructions: str) -> None:
        super().__init__(
            "lineage-gateway", instructions=instructions, version=version("lineage-gateway"), log_level=None
        )
        self._url = f"{url.rstrip('/')}/mcp"
        self._token = token.strip()

    async def list_tools(self) -> list[Tool]:
        async with self._gateway() as gateway:
            remote = await gateway.list_tools()
        return [*remote.tools, *await super().list_tools()]

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        if any(tool.name == name for tool in await super().list_tools()):
            return await super().call_tool(name, arguments, context)
        async with self._gateway() as gateway:
            result = await gateway.call_tool(name, arguments)
        if result.is_error:
            raise ToolError(" ".join(part.text for part in result.content if isinstance(part, TextContent)))
        return CallToolResult(content=result.content, structured_content=result.structured_content)

    @asynccontextmanager
    async def _gateway(self) -> AsyncIterator[Client]:
        headers = {"Authorization": f"Bearer {self._token}"}
        try:
            async with (
                httpx2.AsyncClient(headers=headers, timeout=_TIMEOUT_SECONDS) as http,
                Client(streamable_http_client(self._url, http_client=http)) as gateway,
            ):
                yield gateway
        except Exception as error:  # The SDK wraps whatever went wrong in groups of exceptions.
            raise ToolError("The gateway's API cannot be reached, or it no longer takes the token.") from error
