"""Decodes the payloads that come again and again, and remembers the results."""

from __future__ import annotations

from functools import lru_cache

from lineage import sqltext
from lineage.capture import Description
from lineage.model.caching import cache_within


@lru_cache(maxsize=1024)
def sole_statement(text: bytes) -> sqltext.Statement | None:
    """The statement of a prepared text. None if it has several, or a backslash, whose meaning a setting decides."""
    found = () if b"\\" in text else sqltext.statements(text.decode(errors="replace"), "postgres")
    return found[0] if len(found) == 1 else None


@lru_cache(maxsize=1024)
def rows_in(tag: bytes) -> int | None:
    """The count in a command tag such as `INSERT 0 5`."""
    count = tag.rpartition(b" ")[2]
    return int(count) if count.isdigit() else None


@cache_within(2, lambda payload: 8 * len(payload))
def read_description(payload: bytes) -> Description:
    """The payload of DESCRIBED: the name of the client's encoding, NUL, and the body of a RowDescription."""
    codec, _, body = payload.partition(b"\0")
    columns, offset = [], 2
    for _ in range(int.from_bytes(body[:2])):
        end = body.index(0, offset)
        table, column = int.from_bytes(body[end + 1 : end + 5]), int.from_bytes(body[end + 5 : end + 7], signed=True)
        columns.append((body[offset:end].decode(codec.decode(), "replace"), table, column))
        offset = end + 19
    return tuple(columns)
