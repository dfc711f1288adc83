"""The state that lets a restarted recorder resolve names as if it had not stopped."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from lineage.catalog import codec
from lineage.catalog.history import History
from lineage.catalog.overlay import Overlay
from lineage.catalog.postgres import SYSTEM_SCHEMAS
from lineage.model.names import TableName

log = logging.getLogger(__name__)

_HISTORY = "catalog/history/"
_SESSION = "catalog/session/"


def load_history(state: Mapping[str, bytes], upstream: str) -> History:
    return History(dict(value for _, value in _load(state, f"{_HISTORY}{upstream}/")))


def load_overlays(state: Mapping[str, bytes]) -> dict[str, Overlay]:
    return {key: Overlay(*value) for key, value in _load(state, _SESSION)}


def history_state(upstream: str, history: History, names: Iterable[TableName]) -> Iterator[tuple[str, bytes | None]]:
    for name in names:
        if name.schema not in SYSTEM_SCHEMAS:
            versions = history.versions(name)
            digest = hashlib.blake2b(ascii(tuple(name)).encode(), digest_size=16).hexdigest()
            yield f"{_HISTORY}{upstream}/{digest}", _encode((name, versions)) if versions else None


def overlay_state(overlays: Mapping[str, Overlay | None]) -> Iterator[tuple[str, bytes | None]]:
    for key, overlay in overlays.items():
        yield _SESSION + key, _encode((overlay.temporary, overlay.log)) if overlay else None


def _encode(value: object) -> bytes | None:
    try:
        return codec.encode(value)
    except TypeError:  # a name that is not valid Unicode
        return None


def _load(state: Mapping[str, bytes], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, data in state.items():
        if key.startswith(prefix):
            try:
                yield key.removeprefix(prefix), codec.decode(data)
            except ValueError:
                log.warning("saved catalog state %r cannot be read, and is left out", key)
