"""All open PostgreSQL connections of one gateway."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import orjson

from lineage import capture
from lineage.capture import Opened
from lineage.model.execution import Batch, Execution
from lineage.recording.batch_builder import BatchBuilder
from lineage.recording.internal_errors import log_internal_error
from lineage.recording.postgres import forgetting, saved
from lineage.recording.postgres.connection import Connection
from lineage.recording.postgres.identity import Identity, session_defaults
from lineage.session.settings import SessionSettings
from lineage.sqltext import Statement

_PREFIX = "postgres/"
_HANDLERS: dict[int, Callable[[Connection, int, int, bytes], None]] = {
    capture.REPORTED: Connection.on_reported,
    capture.INTERRUPTED: Connection.on_interrupted,
    capture.QUERY: Connection.on_query,
    capture.EXECUTE: Connection.on_execute,
    capture.OVERSIZED: Connection.on_oversized,
    capture.REPLACED: Connection.on_replaced,
    capture.PREPARED: Connection.on_prepared,
    capture.BOUND: Connection.on_bound,
    capture.DIGESTED: Connection.on_digested,
    capture.COMPLETED: Connection.on_completed,
    capture.SUSPENDED: Connection.on_suspended,
    capture.FAILED: Connection.on_failed,
    capture.SKIPPED: Connection.on_skipped,
    capture.FETCHED: Connection.on_fetched,
    capture.READY: Connection.on_ready,
    capture.DESCRIBED: Connection.on_described,
    capture.STAMPED: Connection.on_stamped,
}


class PostgresConnections:
    def __init__(self, builder: BatchBuilder, state: Mapping[str, bytes], unsettled: Mapping[int, Execution]) -> None:
        self._builder = builder
        self._connections: dict[int, Connection] = {}
        self._saved = {
            int(name.removeprefix(_PREFIX)): data for name, data in state.items() if name.startswith(_PREFIX)
        }
        self._changed = set(self._saved)
        units: defaultdict[int, list[Execution]] = defaultdict(list)
        for number in sorted(unsettled):
            units[unsettled[number].unit].append(unsettled[number])
        for key, data in self._saved.items():
            if connection := saved.load(builder, f"{_PREFIX}{key}", data, unsettled, units):
                self._connections[key] = connection

    def handle(self, position: int, at: int, kind: int, key: int, payload: bytes) -> None:
        connection = self._connections.get(key)
        self._changed.add(key)
        # A connection is unknown if its OPENED was lost, and with that its tenant. Its statements count as lost.
        if connection is not None and kind in _HANDLERS:
            _HANDLERS[kind](connection, position, at, payload)
        elif kind == capture.OPENED:
            self._open(key, Opened(**orjson.loads(payload)), at)
        elif kind == capture.CLOSED and connection is not None:
            self._close(key, at, unanswered=bool(payload[0]))

    def abandon(self, at: int, relay: int | None = None) -> None:
        """One relay has ended, or every one."""
        for key in list(self._connections):
            if relay in (None, key >> capture.RELAY_SHIFT):
                self._changed.add(key)
                self._close(key, at, unanswered=None)

    def interrupt(self, at: int, key: int | None = None, *, keep_state: bool = False) -> None:
        """Events are missing, of one connection or of any. With `keep_state`, only their records are."""
        for each in set(self._connections) if key is None else self._connections.keys() & {key}:
            self._changed.add(each)
            with self._dropped_on_error(each, at) as connection:
                connection.on_interrupted(0, at, b"")
                if not keep_state:
                    connection.forget_state()

    def forget(self, person: int) -> None:
        self._changed.update(key for key, each in self._connections.items() if forgetting.forget(each, person))

    def running(self, upstream: str) -> Iterator[Statement]:
        """The statements that have been sent and have not had their effect yet."""
        for connection in self._connections.values():
            if connection.identity.opened.upstream == upstream:
                yield from (sent.runs for sent in connection.running.values() if sent is not connection.resolving)

    def units(self) -> set[int]:
        """Those of the open transactions."""
        return {connection.transaction.unit for connection in self._connections.values()} - {0}

    def identity_of(self, key: int) -> Identity | None:
        connection = self._connections.get(key)
        return connection.identity if connection else None

    def save(self, batch: Batch) -> None:
        for key in self._changed:
            data = None
            if key in self._connections:
                with self._dropped_on_error(key, batch.watermark) as connection:
                    connection.show_running(batch.watermark)
                    connection.transaction.trim()
                    data = saved.dump(connection)
            if data != self._saved.pop(key, None):
                batch.state[f"{_PREFIX}{key}"] = data
            if data is not None:
                self._saved[key] = data
        self._changed.clear()

    def _close(self, key: int, at: int, *, unanswered: bool | None) -> None:
        with self._dropped_on_error(key, at) as connection:
            connection.close(at, unanswered=unanswered)
            del self._connections[key]

    @contextmanager
    def _dropped_on_error(self, key: int, at: int) -> Iterator[Connection]:
        """If the block raises, what the connection had under way is unknown, and its later statements count as lost."""
        connection = self._connections[key]
        try:
            yield connection
        except Exception as error:
            log_internal_error("a connection goes on unrecorded", error)
            del self._connections[key]
            running = [sent.execution for sent in connection.running.values() if sent.execution]
            for execution in running:
                execution.status = "unknown"
            self._builder.settle_set_aside(connection.transaction.unit, "unknown", at)
            self._builder.settle([*connection.transaction.pending, *running], "unknown", at)
            connection.transaction.close_cursors(None, at)
            connection.catalog.close()

    def _open(self, key: int, opened: Opened, at: int) -> None:
        if connection := self._connections.get(key):
            connection.resume(opened)
        elif opened.upstream in self._builder.upstreams:
            settings = SessionSettings({})
            identity = Identity(self._builder, opened, settings, session_defaults(self._builder, opened, at))
            catalog = self._builder.catalogs.session(f"{_PREFIX}{key}", opened.upstream)
            self._connections[key] = Connection(self._builder, identity, settings, catalog)
