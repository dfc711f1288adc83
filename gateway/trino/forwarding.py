"""What changes between the two legs: hop-by-hop and forwarding headers, and URLs that must lead back to the gateway."""

from __future__ import annotations

import re
from typing import NamedTuple

import msgspec

from gateway.trino.headers import Headers
from gateway.trino.pages import READABLE_ENCODINGS
from gateway.trino.settings import TrinoSettings

# A name listed in `Connection` is forwarded all the same, so that the engine sees every header that the tracker saw.
_HOP_BY_HOP = (b"connection", b"keep-alive", b"proxy-connection", b"te", b"trailer", b"upgrade", b"http2-settings")
_NOT_FOR_ENGINE = frozenset((*_HOP_BY_HOP, b"expect", b"host"))
_NOT_FOR_CLIENT = frozenset((*_HOP_BY_HOP, b"transfer-encoding"))
_FORWARDING = (b"forwarded", b"x-forwarded-", b"x-proxied-")
_FORWARDED = (b"x-forwarded-for", b"x-forwarded-proto", b"x-forwarded-host")
_HOLD_URLS = (b"location", b"www-authenticate")
_DEFAULT_PORTS = {b"http": b":80", b"https": b":443"}
_ORIGIN = re.compile(rb"""(https?)://([^/\s"?#]+)""")

_Object = dict[str, msgspec.Raw]


class Origin(NamedTuple):
    scheme: bytes
    host: bytes  # with its port, as in a Host header

    @property
    def canonical(self) -> tuple[bytes, bytes]:
        return self.scheme, self.host.lower().removesuffix(_DEFAULT_PORTS[self.scheme])


class Route:
    """The way from a client to the engine, and back."""

    def __init__(self, settings: TrinoSettings, client: Origin, engine: Origin, peer: str) -> None:
        self._outer = client
        self._inner = Origin(engine.scheme, client.host) if settings.keep_host else engine
        self.changes_origin = self._inner != self._outer  # URLs built from the request alone would miss the gateway
        self._dropped = () if settings.forwarded_headers == "pass" else _FORWARDING
        self._added = [(b"host", self._inner.host)]
        if settings.forwarded_headers == "send":
            self._added += zip(_FORWARDED, (peer.encode(), client.scheme, client.host), strict=True)

    def request_headers(self, headers: Headers, for_page: bool) -> Headers:
        return self._added + [
            (name, _readable_encodings(value) if for_page and name == b"accept-encoding" else value)
            for name, value in headers
            if name not in _NOT_FOR_ENGINE and not name.startswith(self._dropped)
        ]

    def response_headers(self, headers: Headers) -> Headers:
        kept = [header for header in headers if header[0] not in _NOT_FOR_CLIENT]
        if not self.changes_origin:
            return kept
        return [(name, self._outward(value) if name in _HOLD_URLS else value) for name, value in kept]

    def page(self, text: bytes) -> bytes | None:
        """The page with its URLs leading to the gateway, or None if they do already. Rows keep their very bytes."""
        try:
            page = msgspec.json.decode(text, type=_Object)
            moved = self._move(page, "nextUri", "infoUri", "partialCancelUri") | self._move_segments(page)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return None
        return msgspec.json.encode(page) if moved else None

    def _move_segments(self, page: _Object) -> bool:
        if memoryview(page.get("data", b""))[:1].tobytes() != b"{":
            return False
        data = msgspec.json.decode(page["data"], type=_Object)
        segments = msgspec.json.decode(data.get("segments", b"[]"), type=list[_Object])
        moved = sum(self._move(segment, "uri", "ackUri") for segment in segments)
        data["segments"] = msgspec.Raw(msgspec.json.encode(segments))
        page["data"] = msgspec.Raw(msgspec.json.encode(data))
        return moved > 0

    def _move(self, fields: _Object, *names: str) -> bool:
        urls = {name: bytes(fields[name]) for name in names if name in fields}
        moved = {name: msgspec.Raw(new) for name, url in urls.items() if (new := self._outward(url)) != url}
        fields.update(moved)
        return bool(moved)

    def _outward(self, text: bytes) -> bytes:
        """URLs of storage, of workers and of an identity provider have other origins, and stay as they are."""
        inner, outer = self._inner.canonical, b"%s://%s" % (self._outer.scheme, self._outer.host)
        return _ORIGIN.sub(lambda url: outer if Origin(url[1], url[2]).canonical == inner else url[0], text)


def _readable_encodings(accepted: bytes) -> bytes:
    """A page in an encoding that the tracker cannot read would hide the query's outcome."""
    readable = [item for item in accepted.split(b",") if item.partition(b";")[0].strip().lower() in READABLE_ENCODINGS]
    return b",".join(readable).strip() or b"identity"
