"""Catalog values as JSON, for the state that lets a restarted recorder carry on.

A value is tagged with its type and its fields go by name, so state outlives a new field. Unlike a pickle, it can run no
code in a gateway that reads it from a shared store.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import orjson

from lineage.catalog.history import Entry, Version
from lineage.model import catalog

_TYPES: dict[str, type] = {
    kind.__name__: kind
    for kind in (Entry, Version, *vars(catalog).values())
    if isinstance(kind, type) and (dataclasses.is_dataclass(kind) or issubclass(kind, tuple))
}


def encode(value: object) -> bytes:
    return orjson.dumps(_plain(value))


def decode(data: bytes) -> Any:
    """Raises ValueError for data that this version cannot read. Sequences come back as tuples."""
    try:
        return _typed(orjson.loads(data))
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("not a catalog value") from error


def _plain(value: Any) -> Any:
    if (tag := type(value).__name__) in _TYPES:
        names = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]
        return {tag: {name: _plain(getattr(value, name)) for name in names}}
    if isinstance(value, Mapping):
        return {"": [[_plain(key), _plain(item)] for key, item in value.items()]}
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value


def _typed(value: Any) -> Any:
    if isinstance(value, dict):
        [(tag, body)] = value.items()
        return _TYPES[tag](**{name: _typed(item) for name, item in body.items()}) if tag else dict(_typed(body))
    return tuple(map(_typed, value)) if isinstance(value, list) else value
