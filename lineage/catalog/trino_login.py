"""How the catalog's reader logs in to Trino: as a plain user, with a password, or with a token."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import trino.auth
import trino.client
import trino.dbapi
from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter

from lineage.catalog.pacing import LoginError
from lineage.model.upstream import Upstream

_REQUEST_SECONDS = 30
_USUAL_USER = "lineage-gateway"


class _PlainHttp(HTTPAdapter):
    """Trino was told that the request came by HTTPS, so its `nextUri` says `https://` of a port that speaks HTTP."""

    def __init__(self, address: str) -> None:
        super().__init__()
        self._address = address

    def send(self, request: PreparedRequest, *arguments: Any, **options: Any) -> Response:
        request.url = urlsplit(request.url or "")._replace(scheme="http", netloc=self._address).geturl()
        return super().send(request, *arguments, **options)


def connect(upstream: Upstream) -> trino.dbapi.Connection:
    """Trino checks credentials only on a request that came by HTTPS, or that a proxy says came so.

    Where the gateway ends TLS and reaches Trino by HTTP, it is that proxy, and says of its own requests what it says of
    its clients'. Trino believes it if `http-server.process-forwarded` is set.
    """
    url = urlsplit(upstream.url)
    user, token = unquote(url.username or ""), _token(upstream)
    login: trino.auth.Authentication | None = None
    if token:
        login = trino.auth.JWTAuthentication(token)
    elif url.password:
        login = trino.auth.BasicAuthentication(user or _USUAL_USER, unquote(url.password))
    session = trino.client.TrinoRequest.http.Session()
    session.verify = upstream.ca_file or True
    session.trust_env = upstream.ca_file is None  # Otherwise REQUESTS_CA_BUNDLE would take the place of `ca_file`.
    if login and url.scheme == "http":
        session.headers["X-Forwarded-Proto"] = "https"
        session.mount("https://", _PlainHttp(f"{_bracketed(upstream.host)}:{upstream.port}"))
    return trino.dbapi.Connection(
        host=upstream.host,
        port=upstream.port,
        http_scheme=url.scheme,
        http_session=session,
        user=user or (None if token else _USUAL_USER),  # Any name but the token's own would be an impersonation.
        auth=login,
        allow_insecure_auth=True,
        source="lineage-gateway catalog",
        encoding=[],  # Spooled results lie in a storage that the gateway may be unable to reach.
        request_timeout=_REQUEST_SECONDS,
        max_attempts=1,
        timezone="UTC",
    )


def _token(upstream: Upstream) -> str | None:
    """The file is read for each connection, since whoever issues the token replaces it before it expires."""
    if (path := upstream.options.get("token_file")) is None:
        return None
    try:
        token = Path(path).read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise LoginError(f"the URL's token_file cannot be read: {error.strerror}") from None
    if not (token.isascii() and token.isprintable() and len(token.split()) == 1):
        raise LoginError("the URL's token_file does not hold one token")
    return token


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
