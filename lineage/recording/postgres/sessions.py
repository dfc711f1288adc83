"""All open PostgreSQL connections of one gateway."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import orjson

from lineage import capture
from lineage.capture import Opened
from lineage.journal import Frame
from lineage.model.execution import Batch, Execution
from lineage.recording import mishaps
from lineage.recording.ledger import Ledger
from lineage.recording.postgres import saved
from lineage.recording.postgres.identity import Identity, default_path
from lineage.recording.postgres.session import Session
from lineage.recording.postgres.variables import Variables
from lineage.sqltext import Statement

_PREFIX = "postgres/"
_HANDLERS: dict[int, Callable[[Session, int, int, bytes], None]] = {
    capture.REPORTED: Session.on_reported,
    capture.INTERRUPTED: Session.on_interrupted,
    capture.QUERY: Session.on_query,
    capture.EXECUTE: Session.on_execute,
    capture.OVERSIZED: Session.on_oversized,
    capture.REPLACED: Session.on_replaced,
    capture.PREPARED: Session.on_prepared,
    capture.BOUND: Session.on_bound,
    capture.COMPLETED: Session.on_completed,
    capture.SUSPENDED: Session.on_suspended,
    capture.FAILED: Session.on_failed,
    capture.SKIPPED: Session.on_skipped,
    capture.FETCHED: Session.on_fetched,
    capture.READY: Session.on_ready,
    capture.DESCRIBED: Session.on_described,
    capture.STAMPED: Session.on_stamped,
}


class PostgresSessions:
    def __init__(self, ledger: Ledger, state: Mapping[str, bytes], unsettled: Mapping[int, Execution]) -> None:
        self._ledger = ledger
        self._sessions: dict[int, Session] = {}
        self._saved = {
            int(name.removeprefix(_PREFIX)): data for name, data in state.items() if name.startswith(_PREFIX)
        }
        self._changed = set(self._saved)
        units: defaultdict[int, list[Execution]] = defaultdict(list)
        for number in sorted(unsettled):
            units[unsettled[number].unit].append(unsettled[number])
        for key, data in self._saved.items():
            if session := saved.load(ledger, f"{_PREFIX}{key}", data, unsettled, units):
                self._sessions[key] = session

    def handle(self, frame: Frame) -> None:
        position, _, at, _, _, kind, key, payload = frame
        session = self._sessions.get(key)
        self._changed.add(key)
        # With no session, its first event is lost, and with it the tenant. The recorder counts its statements as gaps.
        if session is not None and kind in _HANDLERS:
            _HANDLERS[kind](session, position, at, payload)
        elif kind == capture.OPENED:
            self._open(key, Opened(**orjson.loads(payload)))
        elif kind == capture.CLOSED and session is not None:
            self._close(key, at, unanswered=bool(payload[0]))

    def abandon(self, at: int) -> None:
        """The relay has restarted."""
        self._changed.update(self._sessions)
        for key in list(self._sessions):
            self._close(key, at, unanswered=None)

    def interrupt(self, at: int, key: int | None = None) -> None:
        """Events are missing, of one connection or of any."""
        for each in set(self._sessions) if key is None else self._sessions.keys() & {key}:
            self._changed.add(each)
            with self._or_given_up(each, at) as session:
                session.on_interrupted(0, at, b"")
                session.forget_state()

    def running(self, upstream: str) -> Iterator[Statement]:
        """The statements that have been sent and have not had their effect yet."""
        for session in self._sessions.values():
            if session.identity.opened.upstream == upstream:
                yield from (sent.runs for sent in session.running.values() if sent is not session.resolving)

    def upstream_of(self, key: int) -> str | None:
        session = self._sessions.get(key)
        return session.identity.opened.upstream if session else None

    def save(self, batch: Batch) -> None:
        for key in self._changed:
            data = None
            if key in self._sessions:
                with self._or_given_up(key, batch.watermark) as session:
                    session.show_running(batch.watermark)
                    data = saved.dump(session)
            if data != self._saved.pop(key, None):
                batch.state[f"{_PREFIX}{key}"] = data
            if data is not None:
                self._saved[key] = data
        self._changed.clear()

    def _close(self, key: int, at: int, *, unanswered: bool | None) -> None:
        with self._or_given_up(key, at) as session:
            session.close(at, unanswered=unanswered)
            del self._sessions[key]

    @contextmanager
    def _or_given_up(self, key: int, at: int) -> Iterator[Session]:
        """If the block fails, what the session had under way is unknown, and its later statements are gaps."""
        session = self._sessions[key]
        try:
            yield session
        except Exception as error:
            mishaps.report("a connection goes on unrecorded", error)
            del self._sessions[key]
            running = [sent.execution for sent in session.running.values() if sent.execution]
            for execution in running:
                execution.status = "unknown"
            self._ledger.settle([*session.transaction.pending, *running], "unknown", at)
            session.transaction.close_cursors(None, at)
            session.catalog.close()

    def _open(self, key: int, opened: Opened) -> None:
        if session := self._sessions.get(key):
            session.resume(opened)
        elif opened.upstream in self._ledger.upstreams:
            variables = Variables({})
            identity = Identity(self._ledger, opened, variables, default_path(self._ledger, opened))
            catalog = self._ledger.resolver.session(f"{_PREFIX}{key}", opened.upstream)
            self._sessions[key] = Session(self._ledger, identity, variables, catalog)
