"""Tells an MCP client where to get a token: OAuth's protected resource metadata (RFC 9728)."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gateway.api.responses import json_response, problem

MCP_PATH = "/mcp"
_WELL_KNOWN = "/.well-known/oauth-protected-resource"


@dataclass(frozen=True, slots=True)
class ProtectedResource:
    issuer: str | None  # of the identity provider, if there is one
    public_url: str | None

    def routes(self) -> list[Route]:
        """A client that was given no address tries the resource's own path, and then the root."""
        return [Route(path, self._describe) for path in (_WELL_KNOWN + MCP_PATH, _WELL_KNOWN)]

    def challenge(self, request: Request) -> dict[str, str]:
        """The header that a 401 gains."""
        if self.issuer is None or request.url.path != MCP_PATH:
            return {}
        return {"WWW-Authenticate": f'Bearer resource_metadata="{self._base(request)}{_WELL_KNOWN}{MCP_PATH}"'}

    async def _describe(self, request: Request) -> Response:
        if self.issuer is None:
            return problem(404, "Signing in with OAuth needs both jwt.jwks_url and jwt.issuer. Send a token instead.")
        return json_response(
            {
                "resource": self._base(request) + MCP_PATH,
                "resource_name": "lineage-gateway",
                "authorization_servers": [self.issuer],
                "bearer_methods_supported": ["header"],
            }
        )

    def _base(self, request: Request) -> str:
        """A client refuses metadata whose resource is not the URL that it called."""
        return quote((self.public_url or str(request.base_url)).rstrip("/"), safe=":/[]%")
