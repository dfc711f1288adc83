"""Lets entries share their equal parts. A database with a schema for each tenant has each table hundreds of times."""

from __future__ import annotations

from dataclasses import replace
from sys import intern
from typing import Any, TypeVar

import msgspec

from lineage.catalog.entries import Entry
from lineage.model.names import TableName

_T = TypeVar("_T")
_MOST_PARTS = 4096
_LONGEST_PART = 4096  # bytes, encoded

_parts: dict[tuple[type, bytes], Any] = {}  # The encoding tells apart two orders of columns, which compare as equal.


def with_shared_parts(entry: Entry) -> Entry:
    """An equal entry, which holds the mappings of earlier ones where it can. Nothing ever changes those in place."""
    if (relation := entry.relation) is None:
        return entry
    relation = replace(
        relation,
        name=shared_name(relation.name),
        columns=_shared({intern(column): intern(data_type) for column, data_type in relation.columns.items()}),
        bindings=_shared(relation.bindings),
        logic=_shared(relation.logic),
    )
    return replace(
        entry, relation=relation, attnums=_shared(entry.attnums), column_comments=_shared(entry.column_comments)
    )


def shared_name(name: TableName) -> TableName:
    parts = tuple(map(intern, name))
    return name if all(part is own for part, own in zip(parts, name, strict=True)) else TableName._make(parts)


def _shared(part: _T) -> _T:
    encoded = msgspec.msgpack.encode(part)
    if len(encoded) > _LONGEST_PART:
        return part
    if len(_parts) >= _MOST_PARTS:
        _parts.clear()
    shared: _T = _parts.setdefault((type(part), encoded), part)
    return shared
