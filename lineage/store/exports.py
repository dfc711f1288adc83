"""Durable cursors over settled records. Each export has one for each gateway, and leases it while it delivers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import NamedTuple

from lineage.database import Database, Transaction
from lineage.database.values import unpack_ids
from lineage.graph.rows import CATALOG
from lineage.graph.settings import GraphSettings
from lineage.model.execution import Execution, Json
from lineage.model.names import split_dotted
from lineage.store import executions, gateways, model_names
from lineage.store.flows.tags import Tagger
from lineage.store.gateways import NUMBER_BITS, NUMBER_MASK, SECOND, SILENCE
from lineage.store.graph.keys import dataset_key, key_range
from lineage.store.inheritance import Inheritance
from lineage.store.search import HIDDEN_KINDS
from lineage.store.versions.commits import datasets_of
from lineage.store.versions.history import History, Timelines

_LEASE = 60 * SECOND
_OF_LATE = 100  # statements
_OWN_CURSOR = "name = ? AND gateway IN (SELECT id FROM gateways WHERE journal = ?)"
_COLUMNS = """SELECT name, kind FROM graph_nodes
              WHERE dataset = ? AND node + 0 BETWEEN ? AND ? AND tenant = ? AND position > 0 ORDER BY position"""


class Settled(NamedTuple):
    record: Json  # as its own tenant sees it
    execution: Execution  # for exact times, and for the context and shape that many records share
    key: str  # the same on every delivery, and unique across gateways and upstreams
    columns_of: Callable[[str], Mapping[str, str]]  # a dataset's, with their types, as the catalog has them now
    partition_of: Mapping[str, str]  # for each partition that it read or wrote, the table at the top


@dataclass(frozen=True, slots=True)
class Delivery:
    """Deliver the items, then confirm. They may be none, when only session or catalog statements had settled."""

    name: str
    gateway: int
    end: int
    items: list[Settled]
    more: bool  # the gateway has settled records after these


class _Settlement(NamedTuple):
    end: int  # how many of the gateway's statements have settled, these included
    at: int
    ids: tuple[int, ...]


class _Backlog(NamedTuple):
    """The statements of one gateway that an export has not sent, as counts of its settled statements."""

    gateway: int
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Exports:
    database: Database
    shared: str | None
    clock: Callable[[], int]
    graph_settings: Callable[[], GraphSettings]

    def claim(self, name: str, journal_id: str, limit: int = 1000) -> Delivery | None:
        """The next records of this gateway or of a silent one, or None. They come again until they are confirmed."""
        with self.database.read() as tx:
            if self._backlog(tx, name, journal_id) is None:
                return None
        with self.database.write() as tx:
            tx.lock()
            if (backlog := self._backlog(tx, name, journal_id)) is None:
                return None
            tx.run(
                "INSERT INTO export_cursors (name, gateway, holder, leased_until) VALUES (?, ?, ?, ?)"
                " ON CONFLICT (name, gateway) DO UPDATE"
                " SET holder = excluded.holder, leased_until = excluded.leased_until",
                *(name, backlog.gateway, gateways.enrol(tx, journal_id).id, self.clock() + _LEASE),
            )
        with self.database.read() as tx:
            tx.follow_indexes()
            ids, end = _settled_ids(tx, backlog, limit)
            return Delivery(name, backlog.gateway, end, self._items(tx, ids), end < backlog.end)

    def confirm(self, delivery: Delivery, lost: int = 0) -> None:
        """`lost` counts the items that the receiver will never take."""
        with self.database.write() as tx:
            tx.run(
                "UPDATE export_cursors SET settled = ?, sent = sent + ?, lost = lost + ?,"
                " leased_until = 0, error = NULL WHERE name = ? AND gateway = ? AND settled < ?",
                *(delivery.end, len(delivery.items) - lost, lost, delivery.name, delivery.gateway, delivery.end),
            )

    def fail(self, delivery: Delivery, message: str) -> None:
        """Show why the export is behind, until its next confirmation."""
        with self.database.write() as tx:
            sql = "UPDATE export_cursors SET error = ? WHERE name = ? AND gateway = ?"
            tx.run(sql, message, delivery.name, delivery.gateway)

    def show_error(self, name: str, journal_id: str, message: str | None) -> None:
        """For an export that holds things back, and so can fail or recover with no delivery."""
        with self.database.write() as tx:
            tx.run(f"UPDATE export_cursors SET error = ? WHERE {_OWN_CURSOR}", message, name, journal_id)

    def count_lost(self, name: str, journal_id: str, records: int) -> None:
        """Such an export may also give records up after its cursor has passed them."""
        with self.database.write() as tx:
            tx.lock()
            tx.run(
                "INSERT INTO export_cursors (name, gateway, lost) VALUES (?, ?, ?)"
                " ON CONFLICT (name, gateway) DO UPDATE SET lost = export_cursors.lost + excluded.lost",
                *(name, gateways.enrol(tx, journal_id).id, records),
            )

    def newest(self, delivery: Delivery) -> list[Settled]:
        """The last record that the delivery's gateway has settled, unless only hidden statements have of late."""
        with self.database.read() as tx:
            tx.follow_indexes()
            end = tx.value("SELECT ready_settled FROM gateways WHERE id = ?", delivery.gateway)
            ids, _ = _settled_ids(tx, _Backlog(delivery.gateway, max(end - _OF_LATE, delivery.end), end), _OF_LATE)
            return self._items(tx, ids)[-1:]

    def status(self, journal_id: str, names: Iterable[str] | None = None) -> dict[str, Json]:
        """How far the named exports, or all that have a cursor, have come with this gateway's statements."""
        with self.database.read() as tx:
            gateway = gateways.find(tx, journal_id)
            key, settled = (gateway.id, gateway.settled) if gateway else (0, 0)
            rows = tx.rows("SELECT name, settled, sent, lost, error FROM export_cursors WHERE gateway = ?", key)
            cursors = {row[0]: row[1:] for row in rows}
            status = {}
            for name in sorted(cursors if names is None else names):
                start, sent, lost, error = cursors.get(name, (0, 0, 0, None))
                lag = self._lag(tx, _Backlog(key, start, settled))
                status[name] = {"sent": sent, **lag, "lost": lost, "error": error}
            return status

    def _lag(self, tx: Transaction, backlog: _Backlog) -> Json:
        for end, at, ids in _settlements(tx, backlog, 1):
            waiting = backlog.end - max(backlog.start, end - len(ids))
            return {"lag": waiting, "lag_seconds": round(max(0, self.clock() - at) / SECOND, 3)}
        return {"lag": 0, "lag_seconds": 0.0}

    def _backlog(self, tx: Transaction, name: str, journal_id: str) -> _Backlog | None:
        now = self.clock()
        row = tx.row(
            "SELECT g.id, coalesce(c.settled, 0), g.ready_settled FROM gateways g"
            " LEFT JOIN export_cursors c ON c.gateway = g.id AND c.name = ? LEFT JOIN gateways h ON h.id = c.holder"
            " WHERE g.ready_settled > coalesce(c.settled, 0) AND (g.journal = ? OR g.seen < ?)"
            " AND (h.id IS NULL OR h.journal = ? OR h.seen < ? OR c.leased_until < ?)"
            " ORDER BY g.seen, g.id LIMIT 1",
            *(name, journal_id, now - SILENCE, journal_id, now - SILENCE, now),
        )
        return _Backlog(*row) if row else None

    def _items(self, tx: Transaction, ids: list[int]) -> list[Settled]:
        found = [each for each in executions.load(tx, ids) if each.execution.shape.kind not in HIDDEN_KINDS]
        timelines = Timelines(tx, self.shared)
        datasets = {shape: datasets_of(shape) for shape in {each.execution.shape for each in found}}
        timelines.load(chain.from_iterable(datasets.values()))
        inheritance, columns_of = Inheritance(tx), cache(self._columns)
        inheritance.load("child", chain.from_iterable(datasets.values()))
        has_partitions = not inheritance.has_no_links
        items, tagger = [], Tagger(tx, self.graph_settings(), [stored.execution for stored in found])
        for stored in found:
            execution = stored.execution
            record = model_names.exported(History(timelines, execution.context.tenant), stored, tagger)
            tops = _top_tables(inheritance, datasets[execution.shape], execution.started) if has_partitions else {}
            items.append(Settled(record, execution, f"{stored.journal}{execution.number:x}", columns_of, tops))
        return items

    def _columns(self, dataset: str) -> dict[str, str]:
        with self.database.read() as tx:
            tx.follow_indexes()
            rows = tx.rows(_COLUMNS, dataset_key(dataset), *key_range("column"), CATALOG)
        return {split_dotted(name)[-1]: data_type for name, data_type in rows}


def _top_tables(inheritance: Inheritance, datasets: Iterable[str], at: int) -> dict[str, str]:
    """A partition has one parent, which may be a partition too."""
    chains = {dataset: inheritance.chain("child", dataset, at) for dataset in datasets}
    return {dataset: links[-1].parent for dataset, links in chains.items() if links and links[0].is_partition}


def _settlements(tx: Transaction, backlog: _Backlog, limit: int) -> list[_Settlement]:
    base = backlog.gateway << NUMBER_BITS
    sql = "SELECT id, at, executions FROM settlements WHERE id > ? AND id <= ? ORDER BY id LIMIT ?"
    rows = tx.rows(sql, base | backlog.start, base | backlog.end, limit)
    return [_Settlement(key & NUMBER_MASK, at, unpack_ids(packed)) for key, at, packed in rows]


def _settled_ids(tx: Transaction, backlog: _Backlog, limit: int) -> tuple[list[int], int]:
    """The next executions in the backlog, and the cursor after them."""
    ids: list[int] = []
    cursor = backlog.start
    while page := _settlements(tx, backlog._replace(start=cursor), 32):
        for end, _, settled in page:
            cursor = max(cursor, end - len(settled))  # retention may have taken what came before
            taken = settled[cursor - end :][: limit - len(ids)]
            ids += taken
            cursor += len(taken)
            if len(ids) == limit:
                return ids, cursor
    return ids, backlog.end


def count_unsent(tx: Transaction, settlements: Mapping[int, tuple[int, ...]], exportable: set[int]) -> None:
    """Retention is removing these settlements: charge each export with the records that it had not sent."""
    owners = {key >> NUMBER_BITS for key in settlements}
    for name, gateway, cursor in tx.rows(
        "SELECT name, gateway, settled FROM export_cursors WHERE gateway IN ?", owners
    ):
        lost = sum(
            len(exportable.intersection(settled[cursor - (key & NUMBER_MASK) :]))
            for key, settled in settlements.items()
            if key >> NUMBER_BITS == gateway and key & NUMBER_MASK > cursor
        )
        tx.run("UPDATE export_cursors SET lost = lost + ? WHERE name = ? AND gateway = ?", lost, name, gateway)
