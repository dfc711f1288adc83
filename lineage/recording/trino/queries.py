"""The running queries and open transactions of one gateway's Trino upstreams."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import orjson

from lineage import capture, labels, sqltext
from lineage.capture import TrinoDone, TrinoSent
from lineage.journal import Frame
from lineage.labels import Claims
from lineage.model.execution import Batch, Execution, Shape, TransactionOutcome
from lineage.model.lineage import Gap
from lineage.model.long_sql import cut
from lineage.recording.batch_builder import BatchBuilder
from lineage.recording.resolution import Namespace, Resolution, SessionCatalog
from lineage.recording.resolution.disclosure import trino_allowed
from lineage.recording.shapes import opaque_shape, session_shape
from lineage.recording.trino.statement import read, unwrap
from lineage.sqltext import Statement

_QUERY = "trino/query/"
_TRANSACTION = "trino/transaction/"
_IDLE_LIMIT = 15 * 60 * 1_000_000  # three times Trino's transaction.idle-timeout
_ABORTED = "TRANSACTION_ALREADY_ABORTED"
_STOPPED_FROM_OUTSIDE = (
    "USER_CANCELED",
    "ABANDONED_QUERY",
    "ADMINISTRATIVELY_KILLED",
    "ADMINISTRATIVELY_PREEMPTED",
    "EXCEEDED_TIME_LIMIT",
    "SERVER_SHUTTING_DOWN",
)


@dataclass(slots=True, eq=False)
class TrinoTransaction:
    key: str | None  # None in autocommit
    unit: int
    catalog: SessionCatalog
    used: int  # when a statement in it last began or ended
    pending: list[Execution] = field(default_factory=list)
    outcome: TransactionOutcome = "open"


@dataclass(slots=True, eq=False)
class RunningQuery:
    execution: Execution
    runs: Statement
    unread: Gap | None
    namespace: Namespace
    transaction: TrinoTransaction


class _SavedQuery(NamedTuple):
    """This and the next are part of the store's format. Executions are not saved, since the store has their rows."""

    neutral_sql: str
    unread: tuple[str, str] | None  # a gap's code and detail
    namespace: Namespace
    transaction: str | None


class _SavedTransaction(NamedTuple):
    upstream: str
    unit: int
    used: int


class TrinoQueries:
    def __init__(self, builder: BatchBuilder, state: Mapping[str, bytes], unsettled: Mapping[int, Execution]) -> None:
        self._builder = builder
        self._queries: dict[int, RunningQuery] = {}
        self._transactions: dict[str, TrinoTransaction] = {}
        self._unsaved: dict[int, RunningQuery] = {}
        self._state: dict[str, bytes | None] = {}  # changes since the last batch
        self._resolving: RunningQuery | None = None
        self._restore(state, unsettled)

    def handle(self, frame: Frame) -> None:
        position, _, at, _, _, kind, key, payload = frame
        if kind == capture.TRINO_SENT:
            self._begin(position, at, TrinoSent(**orjson.loads(payload)))
        elif kind == capture.TRINO_DONE and key in self._queries:
            self._finish(key, at, TrinoDone(**orjson.loads(payload)))

    def abandon(self, at: int) -> None:
        """Outcomes are lost. A transaction stays open: it lives in Trino and the client, which may yet commit it."""
        for number in list(self._queries):
            self._finish(number, at, TrinoDone("unknown"))

    def units(self) -> set[int]:
        """Those of the open transactions."""
        return {transaction.unit for transaction in self._transactions.values()}

    def running(self, upstream: str) -> Iterator[Statement]:
        """The statements that have been sent and have not had their effect yet."""
        others = (query for query in self._queries.values() if query is not self._resolving)
        return (query.runs for query in others if query.execution.context.upstream == upstream)

    def save(self, batch: Batch) -> None:
        for number, query in self._unsaved.items():
            query.execution.shape = _disclosed(query, self._resolve(query, None).shape)
            unread = (query.unread.code, query.unread.detail) if query.unread else None
            saved = _SavedQuery(query.runs.form.neutral, unread, query.namespace, query.transaction.key)
            self._state[f"{_QUERY}{number}"] = msgspec.json.encode(saved)
        self._expire(batch.watermark)
        for transaction in self._transactions.values():
            self._builder.set_aside.trim(transaction.unit, transaction.pending)
        batch.state.update(self._state)
        self._unsaved, self._state = {}, {}

    def _begin(self, number: int, at: int, sent: TrinoSent) -> None:
        if sent.upstream not in self._builder.upstreams:
            return
        statement = unwrap(sent)
        path = (sent.schema.lower(),) if sent.schema else ()
        namespace = Namespace(sent.catalog and sent.catalog.lower(), path, sent.user)
        headers = labels.from_pairs(sent.labels, encoded=True)
        claims = [Claims({}, tuple(sent.label_errors), sent.client), headers, *statement.claims]
        context = self._builder.context(
            sent.upstream, sent.tenant, sent.user, namespace, claims, sent.role, sent.settings
        )
        execution = self._builder.begin(number, context, statement.runs, at)
        execution.engine_id = sent.query_id
        if sent.parameters_digest:
            execution.parameters_hash = self._builder.parameters_hash(
                sent.tenant, bytes.fromhex(sent.parameters_digest)
            )
        if not self._builder.masks_literals:
            execution.sql = cut(statement.sql)
        transaction = self._join(sent.transaction, execution, at)
        query = RunningQuery(execution, statement.runs, statement.unread, namespace, transaction)
        self._queries[number] = self._unsaved[number] = query

    def _join(self, key: str | None, execution: Execution, at: int) -> TrinoTransaction:
        """A transaction that began before the gateway saw it starts with its first statement here."""
        upstream = execution.context.upstream
        transaction = self._transactions.get(key or "") or self._open(key, upstream, execution.number, at)
        execution.unit, transaction.used = transaction.unit, at
        if key:
            self._state[_TRANSACTION + key] = msgspec.json.encode(_SavedTransaction(upstream, transaction.unit, at))
        return transaction

    def _open(self, key: str | None, upstream: str, unit: int, at: int) -> TrinoTransaction:
        transaction = TrinoTransaction(key, unit, self._builder.catalogs.session(f"trino/{unit}", upstream), at)
        if key:
            self._transactions[key] = transaction
        return transaction

    def _finish(self, number: int, at: int, done: TrinoDone) -> None:
        query = self._queries.pop(number)
        if not self._unsaved.pop(number, None):
            self._state[f"{_QUERY}{number}"] = None
        execution, resolution = query.execution, self._resolve(query, done.columns)
        execution.shape, execution.check = resolution.shape, resolution.check
        execution.status, execution.error_code = done.status, done.error_code
        execution.rows, execution.duration = done.rows, done.duration
        if execution.status == "ok":
            self._succeed(query, resolution, done.started_transaction, at)
        else:
            outcome = _failed_outcome(execution, done)
            may_have_written = outcome == "unknown" and execution.shape.kind != "read"  # Its version needs its sources.
            if not (may_have_written or trino_allowed(done)):
                execution.shape = _disclosed(query, execution.shape)
            self._give_up(query, resolution, outcome, at)

    def _succeed(self, query: RunningQuery, resolution: Resolution, started: str | None, at: int) -> None:
        execution, transaction = query.execution, query.transaction
        if transaction.outcome != "open":  # The client ended the transaction before it had read the last page.
            self._builder.settle([execution], transaction.outcome, at)
            return
        if key := started or transaction.key:
            transaction = self._join(key, execution, at)
        if resolution.changes:
            transaction.catalog.apply(resolution)
        transaction.pending.append(execution)
        self._builder.touch(execution)
        if isinstance(query.runs.command, sqltext.Rollback):
            self._end(transaction, "rolled_back", at)
        elif isinstance(query.runs.command, sqltext.Commit) or transaction.key is None:
            self._end(transaction, "committed", at)

    def _give_up(self, query: RunningQuery, resolution: Resolution, outcome: TransactionOutcome, at: int) -> None:
        """Some errors abort a transaction and some do not, so it stays open until Trino says which."""
        execution, transaction = query.execution, query.transaction
        lost = outcome == "unknown"
        self._builder.settle([execution], outcome, at)
        if execution.error_code == _ABORTED:
            self._end(transaction, "rolled_back", at)
        elif lost and isinstance(query.runs.command, sqltext.Commit | sqltext.Rollback):
            self._end(transaction, "unknown", at)
        elif lost and resolution.changes and transaction.key is None:
            # Nothing is replayed, but the names that it may have changed are read from the engine again.
            transaction.catalog.apply(resolution._replace(written={}))
            transaction.catalog.commit(at)

    def _end(self, transaction: TrinoTransaction, outcome: TransactionOutcome, at: int) -> None:
        if transaction.outcome != "open":
            return
        transaction.outcome = outcome
        self._builder.settle_set_aside(transaction.unit, outcome, at)
        self._builder.settle(transaction.pending, outcome, at)
        if outcome == "committed":
            transaction.catalog.commit(at)
        else:
            transaction.catalog.rollback()
        transaction.catalog.close()
        if transaction.key:
            del self._transactions[transaction.key]
            self._state[_TRANSACTION + transaction.key] = None

    def _expire(self, now: int) -> None:
        """Trino rolls an idle transaction back, but a commit through another gateway would look the same."""
        if idle := [each for each in self._transactions.values() if now - each.used > _IDLE_LIMIT]:
            busy = {query.transaction for query in self._queries.values()}
            for transaction in idle:
                if transaction not in busy:
                    self._end(transaction, "unknown", now)

    def _resolve(self, query: RunningQuery, columns: tuple[str, ...] | None) -> Resolution:
        """As of the query's start, which is when Trino looked its names up."""
        form, command = query.runs.form, query.runs.command
        if query.unread:
            return Resolution(opaque_shape(form, query.unread), "unchecked")
        if command is not None and sqltext.is_session(command):
            return Resolution(session_shape(form), "unchecked")
        description = tuple((name, 0, 0) for name in columns) if columns else None
        self._resolving = query
        catalog, started = query.transaction.catalog, query.execution.started
        resolution = catalog.resolve(form, query.namespace, started, description, sql=query.runs.sql)
        self._resolving = None
        return resolution

    def _restore(self, state: Mapping[str, bytes], unsettled: Mapping[int, Execution]) -> None:
        for name, data in state.items():
            if name.startswith(_TRANSACTION):
                self._open(name.removeprefix(_TRANSACTION), *msgspec.json.decode(data, type=_SavedTransaction))
        units = {transaction.unit: transaction for transaction in self._transactions.values()}
        for number, execution in sorted(unsettled.items()):
            if saved := state.get(f"{_QUERY}{number}"):
                self._queries[number] = self._restored_query(execution, saved)
            elif execution.unit in units:
                units[execution.unit].pending.append(execution)

    def _restored_query(self, execution: Execution, data: bytes) -> RunningQuery:
        saved = msgspec.json.decode(data, type=_SavedQuery)
        transaction = self._transactions.get(saved.transaction or "")
        if transaction is None:
            transaction = self._open(None, execution.context.upstream, execution.unit, execution.started)
            transaction.outcome = "unknown" if saved.transaction else "open"
        unread = Gap(*saved.unread) if saved.unread else None
        return RunningQuery(execution, read(saved.neutral_sql).runs, unread, saved.namespace, transaction)


def _disclosed(query: RunningQuery, shape: Shape) -> Shape:
    """For a query that Trino is not known to have allowed."""
    return query.transaction.catalog.disclosed(query.runs.form, query.namespace, shape, query.execution.error_code)


def _failed_outcome(execution: Execution, done: TrinoDone) -> TransactionOutcome:
    """Trino calls a write running until its result is fetched, so one that is stopped from outside may be in place."""
    may_have_written = done.polled and execution.shape.kind not in ("read", "catalog")
    stopped_too_late = may_have_written and done.error_code in _STOPPED_FROM_OUTSIDE
    return "unknown" if done.status == "unknown" or stopped_too_late else "rolled_back"
