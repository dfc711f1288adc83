"""The state that lets a restarted recorder resolve names as if it had not stopped.

It is MessagePack, since JSON has no keys but strings. Fields go by name, so state outlives a new field that has a
default. Unlike a pickle, it can run no code in a gateway that reads it from a shared store.
"""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

import msgspec

from lineage.catalog.entries import Entry
from lineage.catalog.history import EntryVersion, History
from lineage.catalog.postgres import SYSTEM_SCHEMAS
from lineage.model.names import TableName
from lineage.recording.resolution import saved_format1
from lineage.session.overlay import Overlay, OverlayWrite

log = logging.getLogger(__name__)

_T = TypeVar("_T")
_HISTORY = "catalog/history/"
_SESSION = "catalog/session/"


class SavedName(NamedTuple):
    name: TableName
    versions: tuple[EntryVersion, ...]


class SavedOverlay(NamedTuple):
    temporary: dict[TableName, Entry]
    log: list[OverlayWrite]


def load_history(state: Mapping[str, bytes], upstream: str) -> History:
    names = _load(state, f"{_HISTORY}{upstream}/", SavedName).values()
    return History({each.name: each.versions for each in names})


def load_overlays(state: Mapping[str, bytes]) -> dict[str, Overlay]:
    return {key: Overlay(each.temporary, each.log) for key, each in _load(state, _SESSION, SavedOverlay).items()}


def history_state(upstream: str, history: History, names: Iterable[TableName]) -> Iterator[tuple[str, bytes | None]]:
    for name in names:
        if name.schema not in SYSTEM_SCHEMAS:
            versions = history.versions(name)
            digest = hashlib.blake2b(ascii(tuple(name)).encode(), digest_size=16).hexdigest()
            yield f"{_HISTORY}{upstream}/{digest}", encode(SavedName(name, versions)) if versions else None


def overlay_state(overlays: Mapping[str, Overlay | None]) -> Iterator[tuple[str, bytes | None]]:
    for key, overlay in overlays.items():
        yield _SESSION + key, encode(SavedOverlay(overlay.temporary, overlay.log)) if overlay else None


def encode(value: SavedName | SavedOverlay) -> bytes | None:
    try:
        return msgspec.msgpack.encode(value)
    except UnicodeEncodeError:  # a name with a lone surrogate
        return None


def decode(data: bytes, kind: type[_T]) -> _T:
    """Raises ValueError for data that this version cannot read."""
    if saved_format1.is_format1(data):
        return msgspec.convert(saved_format1.untagged(data), kind)
    return msgspec.msgpack.decode(data, type=kind)


def _load(state: Mapping[str, bytes], prefix: str, kind: type[_T]) -> dict[str, _T]:
    values = {}
    for key, data in state.items():
        if key.startswith(prefix):
            try:
                values[key.removeprefix(prefix)] = decode(data, kind)
            except ValueError:
                log.warning("saved catalog state %r cannot be read, and is left out", key)
    return values
