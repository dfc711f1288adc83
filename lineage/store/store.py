"""The store's entry. Every read takes a viewer, and sees only that viewer's tenants."""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from lineage.database import Database, StoreError, StoreUnavailable, Transaction
from lineage.database.sqlite import SqliteDatabase
from lineage.graph.settings import GraphSettings
from lineage.model.erasure import Erasure
from lineage.model.execution import Batch, Execution, Json, Loss, Viewer
from lineage.model.filters import Filters, Name
from lineage.model.trace import TraceSpan
from lineage.store import (
    executions,
    former_names,
    gateways,
    holding_time,
    lookup,
    meta,
    parameter_hashes,
    records,
    search,
    search_terms,
    sequencer,
    trace_labels,
    traces,
)
from lineage.store.erasure import marks
from lineage.store.exports import Exports
from lineage.store.filtering import filtered
from lineage.store.gateways import SECOND
from lineage.store.lookup import Removed
from lineage.store.migrations import Progress, migrate, refuse_newer
from lineage.store.retention import Retention
from lineage.store.search import Search
from lineage.store.settings import RetentionSettings
from lineage.store.texts import index as text_index
from lineage.store.trace_labels import Received, SpansOfTrace
from lineage.store.versions.history import History
from lineage.store.versions.verify import Verification, verify
from lineage.store.writer import Writer

log = logging.getLogger(__name__)

_LAST_VERSION = 2**62
_INDEXING_SECONDS = 0.1
_LeftOut = Callable[[Mapping[str, bytes]], Iterable[int]]


class Checkpoint(NamedTuple):
    """Where a recorder goes on from."""

    position: int
    state: dict[str, bytes]
    unsettled: list[Execution]


def _now() -> int:
    return time.time_ns() // 1000


def open_store(
    location: str | PathLike[str],
    *,
    shared: str | None = None,
    retention: RetentionSettings | None = None,
    clock: Callable[[], int] = _now,
    upgrade: bool = True,
    progress: Progress = lambda _: None,
) -> Store:
    """Open, and create or migrate, a SQLite file or the store at a `postgresql://` URL."""
    database = database_at(location)
    try:
        migrate(database, upgrade=upgrade, progress=progress)
    except BaseException:
        database.close()
        raise
    return Store(database, shared, retention or RetentionSettings(), clock)


def file_of(location: str | PathLike[str]) -> Path | None:
    """None for a store on a server."""
    scheme, separator, rest = location.partition("://") if isinstance(location, str) else ("", "", "")
    if not separator:
        return Path(location)
    return Path(rest.removeprefix("/")) if scheme.lower() == "sqlite" else None


def database_at(location: str | PathLike[str]) -> Database:
    if file := file_of(location):
        return SqliteDatabase(file)
    scheme, _, rest = str(location).partition("://")
    if scheme.lower() in ("postgresql", "postgres"):
        from lineage.database.postgres import PostgresDatabase  # asyncpg takes long to load

        return PostgresDatabase(f"postgresql://{rest}")
    raise StoreError("the store must be a file's path, a sqlite:/// URL or a postgresql:// URL")


class Store:
    """One thread writes for each journal. Any number of threads may read."""

    def __init__(
        self, database: Database, shared: str | None, retention: RetentionSettings, clock: Callable[[], int]
    ) -> None:
        self.database = database
        self.graph_settings = GraphSettings()  # A reader sets these, so that records get the config file's tags.
        self.exports = Exports(database, shared, clock, lambda: self.graph_settings)
        self._shared = shared
        self._clock = clock
        self._writer = Writer(database, shared)
        self._retention = Retention(database, retention, shared)
        self._short_hold = holding_time.ShortHoldWarning(database, retention)
        self._failing = False
        self._attached: set[str] = set()
        # The position and time of each journal's last write, while no other gateway is live. Nobody then waits for its
        # watermark, so one empty batch a second is enough.
        self._last_lone_write: dict[str, tuple[int, int]] = {}

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Also tells the other gateways not to wait for this one."""
        while self._attached:
            journal_id, now = self._attached.pop(), self._clock()
            with suppress(StoreError), self.database.write() as tx:
                tx.lock()
                tx.run("UPDATE gateways SET seen = ? WHERE journal = ?", now - gateways.LIVE, journal_id)
                sequencer.drain(tx, gateways.enrol(tx, journal_id), now, self._shared)
        self.database.close()

    def attach(self, journal_id: str, left_out: _LeftOut = lambda _: ()) -> Checkpoint:
        """`left_out` finds in the saved state the numbers of unsettled executions that need not be loaded."""
        with self.database.write() as tx:
            tx.lock()
            gateway = gateways.enrol(tx, journal_id)
            # Others wait for this gateway from now on, since its first batch may be slow to come.
            gateway.seen = self._clock()
            gateway.watermark = gateway.watermark or gateway.seen
            gateways.save(tx, gateway)
            self._attached.add(journal_id)
            state = gateways.load_state(tx, gateway)
            return Checkpoint(gateway.position, state, executions.unsettled(tx, gateway, set(left_out(state))))

    def write(self, journal_id: str, batch: Batch) -> None:
        """One transaction, which may be retried. An empty batch tells other gateways how far this one has come."""
        now = self._clock()
        position, written = self._last_lone_write.get(journal_id, (None, 0))
        empty = not any((batch.executions, batch.definitions, batch.routines, batch.losses, batch.state, batch.metrics))
        if empty and batch.position == position and 0 <= now - written < SECOND:
            return
        self._last_lone_write.pop(journal_id, None)
        if self._writer.write(journal_id, batch, now):
            self._last_lone_write[journal_id] = batch.position, now

    def maintain(self, journal_id: str) -> None:
        """A small step of the work that no batch brings about. Call it about once a second."""
        now = self._clock()
        try:
            with self.database.write() as tx:
                tx.lock()
                sequencer.drain(tx, gateways.enrol(tx, journal_id), now, self._shared)
                has_new_texts = text_index.next_to_build(tx) is not None
            self._retention.run(now)
            self._short_hold.check(now)
            if has_new_texts:
                self._index_texts()
            self._failing = False
        except StoreUnavailable:
            raise
        except Exception as error:  # a damaged row must not stop the recording
            if not self._failing:
                log.error("retention has stopped: %s", error if isinstance(error, StoreError) else type(error).__name__)
            self._failing = True

    def _index_texts(self) -> None:
        deadline, more = time.monotonic() + _INDEXING_SECONDS, True
        while more:
            with self.database.write() as tx:
                tx.lock()
                tx.follow_indexes()
                more = text_index.build_one(tx) and time.monotonic() < deadline

    def add_spans(self, tenant: str, spans: Mapping[str, Sequence[TraceSpan]]) -> Received:
        """Take a tenant's spans, given by trace id. It may be repeated. Any thread of any gateway may call it."""
        rejected, all_labelled, waiting = 0, True, deque(map(SpansOfTrace._make, spans.items()))
        while waiting:
            with self.database.write() as tx:
                tx.lock()
                tx.follow_indexes()
                refuse_newer(meta.get(tx, "schema_version"))
                received = trace_labels.receive(tx, tenant, waiting, self._clock())
                if most_bytes := self._retention.settings.trace_bytes:
                    traces.keep_within(tx, tenant, most_bytes)
            rejected, all_labelled = rejected + received.rejected, all_labelled and received.all_labelled
        return Received(rejected, all_labelled)

    def parameter_key(self) -> bytes:
        with self.database.read() as tx:
            return parameter_hashes.key(tx)

    def watermark(self, journal_id: str) -> int:
        """The time up to which the journal has been recorded."""
        with self.database.read() as tx:
            return gateway.watermark if (gateway := gateways.find(tx, journal_id)) else 0

    def erasures_after(self, time: int) -> list[Erasure]:
        with self.database.read() as tx:
            return marks.after(tx, time)

    def position(self, journal_id: str) -> int:
        """Records, versions and edges are readable up to this place in the journal."""
        with self.database.read() as tx:
            return tx.value("SELECT ready_position FROM gateways WHERE journal = ?", journal_id) or 0

    def waits_for_others(self, journal_id: str) -> bool:
        """Some of the gateway's records are stored, and their versions still depend on a slower gateway."""
        with self.database.read() as tx:
            return bool(tx.value("SELECT ready_position < position FROM gateways WHERE journal = ?", journal_id))

    def counters(self, journal_id: str) -> dict[str, int]:
        """The sums of the gateway's metrics, with `gaps`, `removed` and the whole store's `store_bytes`."""
        with self.database.read() as tx:
            counters = gateways.counters(tx, journal_id)
            counters["recorded"] -= sequencer.waiting_statements(tx, journal_id)
            return counters | {"store_bytes": tx.size()}

    def holds_hours(self) -> float | None:
        """How long records last at the present rate and limits. None if nothing would ever remove them."""
        with self.database.read() as tx:
            return holding_time.hours(tx, self._retention.settings, self._clock())

    def losses(self, journal_id: str, limit: int = 20) -> list[Loss]:
        """The gateway's latest losses of statements."""
        with self.database.read() as tx:
            return gateways.losses(tx, journal_id, limit)

    def record(self, viewer: Viewer, query_id: str) -> Json | Removed | None:
        """By a minted id, by Trino's id, or by a `query_id` label."""
        with self._reading() as tx:
            return lookup.by_id(tx, viewer, query_id, self._clock(), self.graph_settings)

    def record_by_stamp(self, viewer: Viewer, stamp: str) -> Json | Removed | None:
        with self._reading() as tx:
            return lookup.by_stamp(tx, viewer, stamp, self._clock(), self.graph_settings)

    def claimed(self, viewer: Viewer, stamps: Collection[str]) -> set[str]:
        """Those of `stamps` that a statement of the viewer's tenants has claimed, even if it has been removed."""
        with self._reading() as tx:
            return lookup.claimed(tx, viewer, stamps)

    def stamps_of(self, query_id: str) -> list[str]:
        with self._reading() as tx:
            return lookup.stamps_of(tx, query_id)

    def queries(
        self, viewer: Viewer, filters: Filters | None = None, limit: int = 50, cursor: str | None = None
    ) -> Json:
        now = self._clock()
        with self._reading() as tx:
            places = filtered(tx, viewer, filters or Filters(), cursor, now).newest(tx, limit + 1)
            found = executions.load(tx, [place.id for place in places[:limit]])
            items = records.summaries(tx, self.graph_settings, [stored.as_of(now) for stored in found])
        return {
            "queries": items,
            "next_cursor": places[limit - 1].cursor if len(places) > limit else None,
        }

    def later_names(self, name: Name) -> list[Name]:
        """What a table or column has been renamed to."""
        with self._reading() as tx:
            return former_names.later_names(tx, name)

    def versions(
        self, viewer: Viewer, dataset: str, version: int | None = None, limit: int = 100, cursor: str | None = None
    ) -> Json | None:
        """Newest first. None when the viewer knows of no such dataset or version."""
        if cursor and not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 19):
            raise search.bad_cursor()
        if version is not None and not 0 <= version <= _LAST_VERSION:
            return None
        with self._reading() as tx:
            history = History.of(tx, viewer)
            if not history.head(dataset).number and not _has_read(tx, viewer, dataset):
                return None
            if version is None:
                found = history.newest(dataset, int(cursor or _LAST_VERSION), limit + 1) or [history.at(dataset, 0)]
            elif one := history.numbered(dataset, version):
                found = [one]
            else:
                return None
        return {
            "dataset": dataset,
            "versions": [each.to_json() for each in found[:limit]],
            "next_cursor": str(found[limit].number) if len(found) > limit else None,
        }

    def verify(self) -> Verification:
        """Recompute every version's `source_lineage` from its parents."""
        return verify(self.database)

    @contextmanager
    def _reading(self) -> Iterator[Transaction]:
        with self.database.read() as tx:
            tx.follow_indexes()
            yield tx


def _has_read(tx: Transaction, viewer: Viewer, dataset: str) -> bool:
    return bool(Search(viewer).having("shape", search_terms.reads(dataset)).newest(tx, 1))
