"""Reads the catalog state of store format 1: JSON in which each value is tagged with the name of its class.

{"Entry": {"oid": 7}}                                       a value with named fields
{"TableName": {"database": "d", "schema": "s", ...}}        a named tuple
{"": [[key, value], ...]}                                   a mapping
"""

from __future__ import annotations

from typing import Any

import msgspec

_TUPLES = frozenset({"BaseColumn", "Origin", "TableName", "Version"})


def is_format1(data: bytes) -> bool:
    """Its values are all JSON arrays, and no MessagePack array starts with this byte."""
    return data.startswith(b"[")


def untagged(data: bytes) -> Any:
    """The same value as plain tuples and dictionaries. Raises ValueError for data of another form."""
    try:
        return _untag(msgspec.json.decode(data))
    except (AttributeError, TypeError) as error:
        raise ValueError("not a catalog value") from error


def _untag(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_untag, value))
    if not isinstance(value, dict):
        return value
    [(tag, body)] = value.items()
    if not tag:
        return dict(_untag(body))
    fields = {name: _untag(item) for name, item in body.items()}
    return tuple(fields.values()) if tag in _TUPLES else fields
