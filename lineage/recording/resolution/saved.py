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

from lineage.catalog.entries import CatalogKey, Entry, key_of
from lineage.catalog.history import EntryVersion, History
from lineage.catalog.masking import with_masked_texts
from lineage.catalog.postgres_relations import SYSTEM_SCHEMAS
from lineage.catalog.sharing import shared_name, with_shared_parts
from lineage.model.clock import now
from lineage.model.names import TableName
from lineage.recording.resolution import saved_format1
from lineage.session.overlay import Overlay, OverlayWrite

log = logging.getLogger(__name__)

_T = TypeVar("_T")
_SavedKey = tuple[str, ...]  # the fields of a `CatalogKey`
_HISTORY = "catalog/history/"
_SESSION = "catalog/session/"


class SavedName(NamedTuple):
    key: _SavedKey
    versions: tuple[EntryVersion, ...]


class SavedOverlay(NamedTuple):
    temporary: dict[_SavedKey, Entry]
    log: list[tuple[_SavedKey, Entry | None]]


def load_history(state: Mapping[str, bytes], upstream: str) -> History:
    names = _load(state, f"{_HISTORY}{upstream}/", SavedName)
    return History({_key(each.key): list(map(_loaded, each.versions)) for _, each in names})


def _loaded(version: EntryVersion) -> EntryVersion:
    """The clock may have been set back while the gateway was stopped. Such a version would outrank every reading."""
    present = now()
    entry = version.entry and with_shared_parts(version.entry)
    return version._replace(entry=entry, since=min(version.since, present), ended=min(version.ended, present))


def load_overlays(state: Mapping[str, bytes]) -> dict[str, Overlay]:
    return {session: _overlay(saved) for session, saved in _load(state, _SESSION, SavedOverlay)}


def history_state(upstream: str, history: History, keys: Iterable[CatalogKey]) -> Iterator[tuple[str, bytes | None]]:
    for key in keys:
        if key.schema not in SYSTEM_SCHEMAS:
            versions = tuple(
                version._replace(entry=version.entry and _savable(version.entry, is_replayed=not version.is_reading))
                for version in history.versions(key)
            )
            digest = hashlib.blake2b(ascii(tuple(key)).encode(), digest_size=16).hexdigest()
            yield f"{_HISTORY}{upstream}/{digest}", encode(SavedName(key, versions)) if versions else None


def overlay_state(overlays: Mapping[str, Overlay | None]) -> Iterator[tuple[str, bytes | None]]:
    for session, overlay in overlays.items():
        yield _SESSION + session, encode(_saved_overlay(overlay)) if overlay else None


def _saved_overlay(overlay: Overlay) -> SavedOverlay:
    return SavedOverlay(
        {key: _savable(entry, is_replayed=True) for key, entry in overlay.temporary.items()},
        [(key, entry and _savable(entry, is_replayed=True)) for key, entry in overlay.log],
    )


def _overlay(saved: SavedOverlay) -> Overlay:
    temporary = {_key(key): entry for key, entry in saved.temporary.items()}
    return Overlay(temporary, [OverlayWrite(_key(key), entry) for key, entry in saved.log])


def _key(parts: _SavedKey) -> CatalogKey:
    key = key_of(parts)
    return shared_name(key) if isinstance(key, TableName) else key


def _savable(entry: Entry, *, is_replayed: bool) -> Entry:
    """No literal may reach the store. A reading has masked most texts, but DDL in a routine's body has its own."""
    entry = entry.without_literals()
    return with_masked_texts(entry) if is_replayed else entry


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


def _load(state: Mapping[str, bytes], prefix: str, kind: type[_T]) -> Iterator[tuple[str, _T]]:
    for key, data in state.items():
        if key.startswith(prefix):
            try:
                yield key.removeprefix(prefix), decode(data, kind)
            except ValueError:
                log.warning("saved catalog state %r cannot be read, and is left out", key)
