"""From any kind of id to a record that the viewer may see."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from lineage.database import Transaction, ident
from lineage.graph.settings import GraphSettings
from lineage.model.execution import Json, Viewer, parse_query_id, query_id
from lineage.store import executions, gateways, records, search_terms, tombstones
from lineage.store.executions import StoredExecution
from lineage.store.gateways import NUMBER_BITS, NUMBER_MASK
from lineage.store.search import Search

_MOST_OTHERS = 1000


@dataclass(frozen=True, slots=True)
class Removed:
    """Retention has removed this statement's record."""

    query_id: str


class Found(NamedTuple):
    stored: StoredExecution
    others: list[int] | None = None  # where a label found it: the other executions that have that label


def by_id(tx: Transaction, viewer: Viewer, name: str, now: int, settings: GraphSettings) -> Json | Removed | None:
    found = find(tx, viewer, name)
    if not isinstance(found, Found):
        return found
    record = records.full(tx, viewer, found.stored.as_of(now), settings)
    if found.others is not None:
        record = replace(record, other_executions=_query_ids(tx, found.others))
    return record.to_dict()


def find(tx: Transaction, viewer: Viewer, name: str) -> Found | Removed | None:
    """An id that a gateway or an engine gave always wins over a label that is spelled the same."""
    key = _minted(tx, name)
    ids = [key] if key else tx.column("SELECT id FROM executions WHERE engine_id <> '' AND engine_id = ?", name)
    if stored := _visible(tx, viewer, ids):
        return Found(stored)
    if key and (tombstones.covers(tx, viewer, key) or _purged(tx, viewer, key)):
        return Removed(name)
    return _by_label(tx, viewer, name) or (Removed(name) if tombstones.names(tx, viewer, name) else None)


def by_stamp(tx: Transaction, viewer: Viewer, stamp: str, now: int, settings: GraphSettings) -> Json | Removed | None:
    row = tx.row("SELECT execution, tenant FROM stamps WHERE stamp = ?", ident(stamp))
    if row is None or not tombstones.sees(viewer, row[1]):
        return None
    if stored := _visible(tx, viewer, [row[0]]):
        return records.full(tx, viewer, stored.as_of(now), settings).to_dict()
    return Removed(_query_ids(tx, [row[0]])[0])


def claimed(tx: Transaction, viewer: Viewer, stamps: Collection[str]) -> set[str]:
    by_ident = {ident(stamp): stamp for stamp in stamps}
    rows = tx.rows("SELECT stamp, tenant FROM stamps WHERE stamp IN ?", list(by_ident))
    return {by_ident[stamp] for stamp, tenant in rows if tombstones.sees(viewer, tenant)}


def stamps_of(tx: Transaction, minted_id: str) -> list[str]:
    key = _minted(tx, minted_id)
    return [text.decode() for text in tx.column("SELECT text FROM stamps WHERE execution = ?", key)] if key else []


def _minted(tx: Transaction, name: str) -> int | None:
    parsed = parse_query_id(name)
    if parsed is None or parsed[1] > NUMBER_MASK:
        return None
    gateway = gateways.find(tx, parsed[0])
    return gateway.base | parsed[1] if gateway else None


def _visible(tx: Transaction, viewer: Viewer, ids: list[int]) -> StoredExecution | None:
    found = executions.load(tx, sorted(ids, reverse=True))
    return next((each for each in found if tombstones.sees(viewer, ident(each.execution.context.tenant))), None)


def _purged(tx: Transaction, viewer: Viewer, key: int) -> bool:
    return any(
        tombstones.sees(viewer, each) for each in tx.column("SELECT tenant FROM stamps WHERE execution = ?", key)
    )


def _by_label(tx: Transaction, viewer: Viewer, label: str) -> Found | None:
    """The viewer's own statements come before the shared tenant's, and a query before the COMMIT that follows it."""
    for audience in dict.fromkeys((Viewer(viewer.tenant), viewer)):
        for listed in (True, False):
            search = Search(audience).having("context", search_terms.exact("query_id", label))
            if places := (search.listed() if listed else search).newest(tx, 1 + _MOST_OTHERS):
                latest, *others = (place.id for place in places)
                return Found(executions.load(tx, [latest])[0], others)
    return None


def _query_ids(tx: Transaction, ids: list[int]) -> list[str]:
    journals = tx.mapping("SELECT id, journal FROM gateways WHERE id IN ?", {key >> NUMBER_BITS for key in ids})
    engine_ids = tx.mapping("SELECT id, engine_id FROM executions WHERE id IN ?", ids)
    return [engine_ids.get(key) or query_id(journals[key >> NUMBER_BITS], key & NUMBER_MASK) for key in ids]
