"""What changes between the two legs: hop-by-hop and forwarding headers, and URLs that must lead back to the gateway."""

from __future__ import annotations

import re
from dataclasses import dataclass

import msgspec

from gateway.trino.headers import Headers, first, items, without
from gateway.trino.pages import READABLE_ENCODINGS
from gateway.trino.settings import TrinoSettings

# A name listed in `Connection` is forwarded all the same, so that the engine sees every header that the tracker saw.
_HOP_BY_HOP = (b"connection", b"keep-alive", b"proxy-connection", b"te", b"trailer", b"upgrade", b"http2-settings")
_NOT_FOR_ENGINE = frozenset((*_HOP_BY_HOP, b"expect", b"host"))
_NOT_FOR_CLIENT = frozenset((*_HOP_BY_HOP, b"transfer-encoding"))
_FORWARDING = (b"forwarded", b"x-forwarded-", b"x-proxied-")
_HOLD_URLS = (b"location", b"www-authenticate")
_DEFAULT_PORTS = {b"http": b":80", b"https": b":443"}
_ORIGIN = re.compile(rb"""(https?)://([^/\s"?#]+)""")

_Object = dict[str, msgspec.Raw]


@dataclass(frozen=True, slots=True)
class Origin:
    scheme: bytes
    host: bytes  # with its port, as in a Host header

    @property
    def canonical(self) -> tuple[bytes, bytes]:
        return self.scheme, self.host.lower().removesuffix(_DEFAULT_PORTS[self.scheme])


class Route:
    """One request's way from a client to the engine, and its answer's way back."""

    def __init__(self, settings: TrinoSettings, client: Origin, engine: Origin, peer: bytes) -> None:
        self._mode = settings.forwarded_headers
        self._peer = peer
        self._outer = client
        self._inner = Origin(engine.scheme, client.host) if settings.keep_host else engine

    @property
    def changes_origin(self) -> bool:
        """Whether URLs that the engine builds from the request alone would miss the gateway."""
        return self._inner != self._outer

    def request_headers(self, headers: Headers, for_page: bool) -> Headers:
        kept = [(b"host", self._inner.host), *(header for header in headers if header[0] not in _NOT_FOR_ENGINE)]
        if self._mode != "pass":
            kept = [header for header in kept if not header[0].startswith(_FORWARDING)]
        if self._mode == "send":
            kept.append((b"x-forwarded-for", self._peer))
            kept.append((b"x-forwarded-proto", self._outer.scheme))
            kept.append((b"x-forwarded-host", self._outer.host))
        return _with_readable_encodings(kept) if for_page else kept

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


def _with_readable_encodings(headers: Headers) -> Headers:
    """A page in an encoding that the tracker cannot read would hide the query's outcome."""
    if first(headers, b"accept-encoding") is None:
        return headers
    offered = list(items(headers, b"accept-encoding"))
    readable = [item for item in offered if item.partition(b";")[0].strip().lower() in READABLE_ENCODINGS]
    if readable == offered:
        return headers
    return [*without(headers, b"accept-encoding"), (b"accept-encoding", b", ".join(readable) or b"identity")]
