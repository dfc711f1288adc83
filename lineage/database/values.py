"""Makes any value that a client can cause fit both engines."""

from __future__ import annotations

import json
import re
import struct
import zlib
from collections.abc import Sequence
from hashlib import blake2b
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import msgspec
import orjson

from lineage.model.caching import cache_within

# PostgreSQL's text cannot hold NUL, and UTF-8 cannot hold a surrogate.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_T = TypeVar("_T")
_LONG = 400
_WINDOW_BITS = 12
_ENCODER = msgspec.json.Encoder(enc_hook=dict)  # The hook is for a mapping that is no dict.
_ZLIB_HEADER = b"H"  # with that window. No JSON starts so.


def clean(text: str) -> str:
    """The text with U+FFFD for each character that an engine would refuse."""
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)


@cache_within(0.5, lambda *parts: sum(map(len, parts)))
def ident(*parts: str) -> int:
    """A 64-bit key for any text. PostgreSQL cannot index a text of more than some 2,700 bytes."""
    digest = blake2b("\0".join(map(clean, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def encode(value: Any) -> bytes:
    """JSON for a BYTEA column."""
    try:
        return _ENCODER.encode(value)
    except UnicodeEncodeError:  # a lone surrogate
        return clean(json.dumps(msgspec.to_builtins(value, enc_hook=dict), ensure_ascii=False)).encode()


def squeeze(encoded: bytes) -> bytes:
    """JSON, compressed if it is long. SQLite gives a long row of an index a whole page to itself."""
    return zlib.compress(encoded, 1, wbits=_WINDOW_BITS) if len(encoded) > _LONG else encoded


def decode(data: bytes) -> Any:
    """Raises ValueError for damaged data."""
    return orjson.loads(_unsqueeze(data))


def decode_as(expected: type[_T], data: bytes) -> _T:
    """Raises ValueError for damaged data, or data of another type."""
    return msgspec.json.decode(_unsqueeze(data), type=expected)


def _unsqueeze(data: bytes) -> bytes:
    try:
        return zlib.decompress(data) if data[:1] == _ZLIB_HEADER else data
    except zlib.error as error:
        raise ValueError("damaged JSON") from error


def pack(numbers: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}q", *numbers)


def pack_ids(ids: Sequence[int]) -> bytes:
    """For numbers that lie close together: each is kept as the step from the one before."""
    return squeeze(encode([later - earlier for earlier, later in pairwise([0, *ids])]))


def unpack_ids(data: bytes) -> tuple[int, ...]:
    return tuple(accumulate(decode(data)))


def unpack(data: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(data) // 8}q", data)
