"""HTTP for `Client`, with connections that are kept open and that threads may share."""

from __future__ import annotations

import gzip
import http.client
import ssl
import zlib
from base64 import b64encode
from typing import NamedTuple
from urllib.parse import SplitResult, quote, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from lineage_client.errors import Unavailable

_CHECK_SECONDS = 130.0  # The only request with a body is a check, which a gateway ends a little sooner.


class Response(NamedTuple):
    status: int
    body: bytes


class Transport:
    """It follows no redirect, which would hand the token to another host."""

    def __init__(self, url: str, token: str, timeout: float) -> None:
        self._idle: list[http.client.HTTPConnection] = []
        self._url = urlsplit(url)
        self.address = _address(self._url)
        self._timeout = timeout
        self._tls = ssl.create_default_context() if self._url.scheme == "https" else None
        self._proxy = _proxy_for(self._url)
        self._prefix = quote(self._url.path.rstrip("/"), safe="/%")
        self._headers = {"Authorization": f"Bearer {token}", "Accept-Encoding": "gzip"}
        if self._proxy and not self._tls:
            self._prefix = f"http://{self.address}{self._prefix}"
            self._headers |= _proxy_login(self._proxy)

    def request(self, method: str, target: str, content: bytes | None) -> Response:
        """`content` is JSON. A request may be sent twice, which no route minds."""
        if not self._headers["Authorization"].isprintable():  # http.client's own error would quote the token.
            raise Unavailable("the token has a line break or a control character in it")
        try:
            if connection := self._take_idle():
                try:
                    return self._exchange(connection, method, target, content)
                except (ConnectionError, ssl.SSLError):
                    pass  # The server closed the connection while it was idle.
            return self._exchange(self._connect(), method, target, content)
        except (OSError, EOFError, ValueError, http.client.HTTPException, zlib.error) as error:
            raise Unavailable(f"cannot reach the gateway at {self.address}: {str(error)[:200]!r}") from error

    def close(self) -> None:
        while connection := self._take_idle():
            connection.close()

    __del__ = close

    def _take_idle(self) -> http.client.HTTPConnection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _connect(self) -> http.client.HTTPConnection:
        peer = f"{self._proxy.hostname}:{self._proxy.port or 80}" if self._proxy else self.address
        if not self._tls:
            return http.client.HTTPConnection(peer, timeout=self._timeout)
        connection = http.client.HTTPSConnection(peer, timeout=self._timeout, context=self._tls)
        if self._proxy:
            connection.set_tunnel(self._url.hostname or "", self._url.port or 443, _proxy_login(self._proxy))
        return connection

    def _exchange(
        self, connection: http.client.HTTPConnection, method: str, target: str, content: bytes | None
    ) -> Response:
        headers = self._headers if content is None else {**self._headers, "Content-Type": "application/json"}
        connection.timeout = timeout = self._timeout if content is None else max(self._timeout, _CHECK_SECONDS)
        try:
            if connection.sock:
                connection.sock.settimeout(timeout)
            connection.request(method, self._prefix + target, content, headers)
            response = connection.getresponse()
            body = response.read()
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)
        compressed = response.getheader("Content-Encoding") == "gzip"
        return Response(response.status, gzip.decompress(body) if compressed else body)


def _address(url: SplitResult) -> str:
    """The host and port, without any login in front of them."""
    return url.netloc.rpartition("@")[2]


def _proxy_for(url: SplitResult) -> SplitResult | None:
    """The proxy that HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY choose."""
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(_address(url)):
        return None
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}")


def _proxy_login(proxy: SplitResult) -> dict[str, str]:
    if not proxy.username:
        return {}
    login = unquote(f"{proxy.username}:{proxy.password or ''}")
    return {"Proxy-Authorization": f"Basic {b64encode(login.encode()).decode()}"}
