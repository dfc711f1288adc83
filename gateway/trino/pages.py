"""Trino's result pages: their addresses, their compression, and the few fields that the tracker reads."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable
from typing import NamedTuple, cast

import msgspec
import zstandard
from isal import isal_zlib

from gateway.trino.headers import Headers, first

MAX_PAGE_BYTES = 256 << 20  # twice the largest page that a client may ask for
READABLE_ENCODINGS = (b"gzip", b"deflate", b"zstd", b"identity")

_GZIP_OR_ZLIB = 32 + 15
_DAMAGED = cast(tuple[type[Exception], ...], (isal_zlib.error, zstandard.ZstdError))
_ADDRESS = re.compile(r"/statement/(queued|executing)/([^/]+)/[^/]+/([0-9]{1,18})")
_NEXT_URI_IN_FRONT = re.compile(rb'\{(?:"\w+":"[^"\\]*",)*"nextUri":"')
_BULKY_BYTES = 32 << 10


class Address(NamedTuple):
    """Which page a nextUri names. Its slug, the part that grants access, is kept only in a hash."""

    query_id: str
    executing: bool  # a queued page has no rows, and the engine numbers those apart
    token: int
    digest: int


def address_in(path: str) -> Address | None:
    match = _ADDRESS.search(path)
    return match and Address(match[2], match[1] == "executing", int(match[3]), zlib.crc32(match[0].encode()))


def is_submission(method: str, path: str) -> bool:
    """Errs towards yes, as the engine accepts several spellings of the path. Only its answer starts a record."""
    return method == "POST" and "/statement" in path


class _Fields(msgspec.Struct, rename="camel", gc=False):
    pass


class Column(_Fields):
    name: str


class Stats(_Fields):
    state: str = ""


class Failure(_Fields):
    error_name: str | None = None


class SegmentMetadata(_Fields):
    rows_count: int | None = None


class Segment(_Fields):
    metadata: SegmentMetadata


class Spooled(_Fields):
    segments: list[Segment]


class Page(_Fields):
    id: str
    stats: Stats
    next_uri: str | None = None
    columns: list[Column] | None = None
    data: list[msgspec.Raw] | Spooled | None = None  # a Raw row is stepped over, not decoded
    error: Failure | None = None
    update_type: str | None = None
    update_count: int | None = None

    @property
    def rows(self) -> int | None:
        if not isinstance(self.data, Spooled):
            return len(self.data or ())
        counts = [segment.metadata.rows_count for segment in self.data.segments]
        return None if None in counts else sum(filter(None, counts))


_decode_page = msgspec.json.Decoder(Page).decode


def read_page(text: bytes | None) -> Page | None:
    try:
        return _decode_page(text or b"")
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


class Body:
    """Decompresses a copy of a response as its pieces pass."""

    def __init__(self, headers: Headers) -> None:
        self._decompress = _decompressor((first(headers, b"content-encoding") or b"identity").strip().lower())
        self._pieces: list[bytes] = []
        self._size = 0

    def feed(self, data: bytes) -> None:
        if not (self._decompress and data):
            return
        try:
            piece = self._decompress(data)
        except _DAMAGED:
            self._give_up()
            return
        self._size += len(piece)
        if self._size > MAX_PAGE_BYTES:
            self._give_up()
        elif piece:
            self._pieces.append(piece)

    @property
    def text(self) -> bytes | None:
        """None when the body cannot be read."""
        return b"".join(self._pieces) if self._decompress else None

    @property
    def only_brings_rows(self) -> bool:
        """A large page that is not the last. It settles nothing, so the client need not wait for it to be counted."""
        return self._size > _BULKY_BYTES and any(map(_NEXT_URI_IN_FRONT.match, self._pieces[:1]))

    def _give_up(self) -> None:
        self._decompress, self._pieces = None, []


def _decompressor(encoding: bytes) -> Callable[[bytes], bytes] | None:
    if encoding in (b"gzip", b"deflate"):
        return isal_zlib.decompressobj(_GZIP_OR_ZLIB).decompress
    if encoding == b"zstd":
        return zstandard.ZstdDecompressor().decompressobj(read_across_frames=True).decompress
    return bytes if encoding == b"identity" else None


def refusal(text: bytes, message: str) -> bytes:
    """A first page turned into a last one. The query never runs, as nobody learns where to poll it."""
    page = msgspec.json.decode(text)
    page.pop("nextUri", None)
    page["stats"].update(state="FAILED", queued=False)
    page["error"] = {
        "message": message,
        "errorCode": 0x20000,
        "errorName": "GENERIC_INSUFFICIENT_RESOURCES",
        "errorType": "INSUFFICIENT_RESOURCES",
        "failureInfo": {"type": "lineage-gateway", "message": message, "suppressed": [], "stack": []},
    }
    return msgspec.json.encode(page)
