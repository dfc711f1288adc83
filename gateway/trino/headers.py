"""HTTP headers as a multi-map: ordered pairs with lower-case names, as ASGI has them."""

from __future__ import annotations

from collections.abc import Iterator

Headers = list[tuple[bytes, bytes]]

FRAMING = (b"content-length", b"transfer-encoding")  # a request without either has no body


def first(headers: Headers, *names: bytes) -> bytes | None:
    for name, value in headers:
        if name in names:
            return value
    return None


def without(headers: Headers, *names: bytes) -> Headers:
    return [header for header in headers if header[0] not in names]


def items(headers: Headers, *names: bytes) -> Iterator[bytes]:
    """The members of a list, whether they come one a line or between commas."""
    lines = (value for name, value in headers if name in names)
    return filter(None, (item.strip() for line in lines for item in line.split(b",")))


def header_lines(headers: Headers) -> bytes:
    return b"\r\n".join([*map(b": ".join, headers), b"\r\n"])


def trino(name: bytes) -> tuple[bytes, bytes]:
    """Both spellings of a header of Trino's protocol. The engine refuses a request that mixes them."""
    return b"x-trino-" + name, b"x-presto-" + name
