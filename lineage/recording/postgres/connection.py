"""One connection: its statements meet their replies, and become executions."""

from __future__ import annotations

from typing import NamedTuple

import orjson

from lineage import capture, sqltext
from lineage.capture import NUMBER, OUTCOME, Description, Opened
from lineage.model.caching import cache_within
from lineage.model.execution import Execution, ResultCheck, Shape, StatementStatus, TransactionOutcome
from lineage.model.lineage import STALE, Gap
from lineage.model.upstream import Upstream
from lineage.recording.batch_builder import BatchBuilder
from lineage.recording.postgres import effects
from lineage.recording.postgres.identity import Identity
from lineage.recording.postgres.payloads import read_description, rows_in, sole_statement
from lineage.recording.postgres.sent import SentStatement
from lineage.recording.postgres.temporary_tables import TemporaryTableTimes
from lineage.recording.postgres.transaction import Transaction
from lineage.recording.resolution import SessionCatalog
from lineage.recording.resolution.disclosure import postgres_refused
from lineage.recording.shapes import opaque_shape, session_shape, waiting_shape, with_gap
from lineage.session.settings import SessionSettings, changes_settings

_IDLE, _FAILED = b"IE"
_SYNTAX_ERROR = "42601"
_NOT_FETCHED = ("25P02", "34000", "42601", "55000")  # A fetch that is refused is no failure of the cursor's query.
_LONGEST_CACHED = 4096
_LONGEST_SEPARATOR = 1000  # how many characters behind one statement of a message the next is looked for
_TRANSACTION_TAGS = (b"COMMIT", b"ROLLBACK", b"PREPARE TRANSACTION")
# These cannot run in a transaction, and do not wait for a Sync.
_COMMITTED_AT_ONCE = frozenset(
    [b"ALTER SYSTEM", b"COMMIT PREPARED", b"ROLLBACK PREPARED", b"DISCARD ALL", b"VACUUM"]
    + [verb + kind for verb in (b"CREATE", b"DROP") for kind in (b" DATABASE", b" TABLESPACE")]
)
_STATE_LOST = Gap(
    "session_state_unknown", "Statements that could not be recorded may have changed what names mean here."
)
_PATH_UNKNOWN = Gap("search_path_unknown", "The search path was set to a value that the gateway could not see.")
_ELSEWHERE = Gap(STALE, "The definitions are from another server than the one that this session was opened to.")


class _Error(NamedTuple):
    code: str | None
    is_refusal: bool  # The statement never began to run.


_NO_ERROR = _Error(None, is_refusal=False)


class Connection:
    """Each `on_` method takes one event: its position in the journal, its time and its payload."""

    __slots__ = (
        "_builder",
        "_description",
        "_is_elsewhere",
        "_temporary_tables",
        "catalog",
        "identity",
        "resolving",
        "running",
        "settings",
        "state_lost",
        "transaction",
    )

    def __init__(
        self, builder: BatchBuilder, identity: Identity, settings: SessionSettings, catalog: SessionCatalog
    ) -> None:
        self.identity = identity
        self.settings = settings
        self.catalog = catalog
        self.transaction = Transaction(builder, settings, catalog)
        self.running: dict[int, SentStatement] = {}  # by number, in the order in which they were sent
        self.resolving: SentStatement | None = None  # the running statement being analysed; its own DDL is not upcoming
        self.state_lost = identity.opened.state_lost  # Statements that went unrecorded may have changed settings.
        self._builder = builder
        self._is_elsewhere = _is_elsewhere(identity.opened, builder.upstreams[identity.opened.upstream])
        self._temporary_tables = TemporaryTableTimes()
        self._description: Description | None = None

    def on_query(self, number: int, at: int, payload: bytes) -> None:
        text = payload.decode(errors="replace")
        statements = sqltext.statements(text, "postgres", self.identity.backslash)
        if len(statements) == 1:
            self.running[number] = SentStatement.of(number, at, statements[0])
            return
        offset = len(statements[0].context) if statements else 0
        for index, statement in enumerate(statements, start=number):
            sent = self.running[index] = SentStatement.of(index, at, statement)
            sent.offset = max(
                text.find(statement.sql, offset, offset + len(statement.sql) + _LONGEST_SEPARATOR), offset
            )
            offset = sent.offset + len(statement.sql)

    def on_execute(self, number: int, at: int, payload: bytes) -> None:
        if (statement := sole_statement(payload) if len(payload) <= _LONGEST_CACHED else None) is not None:
            self.running[number] = SentStatement.of(number, at, statement)
        else:
            text = payload.decode(errors="replace")
            self.running[number] = SentStatement.prepared(number, at, text, self.identity.backslash)

    def on_oversized(self, number: int, at: int, payload: bytes) -> None:
        gap = Gap("statement_too_long", f"The message has {int(payload):,} bytes, more than the gateway reads.")
        self.running[number] = SentStatement.unreadable(number, at, gap)

    def on_replaced(self, position: int, at: int, payload: bytes) -> None:
        sent, text = self._addressed(payload)
        if sent:
            actual = SentStatement.prepared(sent.number, sent.started, text, self.identity.backslash)
            self.running[sent.number] = actual
            actual.stamps, actual.execution = sent.stamps, sent.execution
            if actual.execution:
                actual.execution.sql = self._builder.sql(actual.statement)
                self._builder.touch(actual.execution)

    def on_prepared(self, position: int, at: int, payload: bytes) -> None:
        sent, text = self._addressed(payload)
        if sent:
            sent.name_prepared(text, self.identity.backslash)

    def on_bound(self, position: int, at: int, payload: bytes) -> None:
        sent, text = self._addressed(payload)
        if sent:
            sent.parameters = orjson.loads(text)

    def on_digested(self, position: int, at: int, payload: bytes) -> None:
        if sent := self.running.get(NUMBER.unpack_from(payload)[0]):
            sent.parameters_hash = self._builder.parameters_hash(self.identity.opened.tenant, payload[NUMBER.size :])
            if sent.execution:  # A batch ended between the two events.
                sent.execution.parameters_hash = sent.parameters_hash
                self._builder.touch(sent.execution)

    def on_stamped(self, position: int, at: int, payload: bytes) -> None:
        sent, stamp = self._addressed(payload)
        if sent:
            sent.stamps = sent.stamps or []
            sent.stamps.append(stamp)

    def on_described(self, position: int, at: int, payload: bytes) -> None:
        self._description = read_description(payload)

    def on_reported(self, position: int, at: int, payload: bytes) -> None:
        name, _, value = payload.decode().partition("\0")
        self.identity.report({name: value})

    def on_completed(self, position: int, at: int, payload: bytes) -> None:
        number, rows, described, ready = OUTCOME.unpack_from(payload)
        tag = payload[OUTCOME.size :]
        sent = self.running.pop(number, None)
        if sent is not None:
            if (counted := rows_in(tag)) is None:
                counted = rows or None
            shape, check = self._resolve(sent, at, described, counted or 0)
            execution = self._complete(sent, at, counted, shape, check)
            is_plain_read = shape.kind == "read" and sent.runs.command is None
            if ready == _IDLE and is_plain_read and self.transaction.commit_lone_read(execution, at):
                return
            self._add_to_transaction(sent, execution, tag, at)
        if (sent is None or sent.unread) and tag in _TRANSACTION_TAGS:
            self.transaction.end("unknown", at)  # ROLLBACK is also the tag of ROLLBACK TO SAVEPOINT.
        if ready:
            self._ready(ready, at)
        elif tag in _COMMITTED_AT_ONCE and not self.transaction.explicit:
            self.transaction.end("committed", at)

    def on_suspended(self, position: int, at: int, payload: bytes) -> None:
        number, rows, described, _ = OUTCOME.unpack_from(payload)
        if sent := self.running.pop(number, None):
            execution = self._complete(sent, at, rows, *self._resolve(sent, at, described, rows))
            self._add_to_transaction(sent, execution, b"", at)
            self.transaction.open_cursor(payload[OUTCOME.size :].decode(), execution, at, hold=False)

    def on_fetched(self, position: int, at: int, payload: bytes) -> None:
        name, _, code = payload[OUTCOME.size :].decode().partition("\0")
        self.fetched(name, OUTCOME.unpack_from(payload)[1], code, at)
        self.transaction.failed |= bool(code)

    def on_failed(self, position: int, at: int, payload: bytes) -> None:
        number, error_position, _, _ = OUTCOME.unpack_from(payload)
        code, transaction = payload[OUTCOME.size :].decode(errors="replace"), self.transaction
        sent = self.running.pop(number, None)
        if sent is None and transaction.pending and not transaction.explicit:
            transaction.pending[-1].error_code = code  # It ran, and then its commit failed.
            self._builder.touch(transaction.pending[-1])
        elif sent is not None:
            if code == _SYNTAX_ERROR and (culprit := self._statement_at(sent, error_position)) is not sent:
                self._give_up(sent, "skipped", "rolled_back", at)
                sent = self.running.pop(culprit.number)
            self._give_up(sent, "error", "rolled_back", at, _Error(code, postgres_refused(code, error_position)))
            if isinstance(command := sent.runs.command, sqltext.Fetch):
                self.fetched(command.name, 0, code, at)
        transaction.failed = True

    def on_skipped(self, position: int, at: int, payload: bytes) -> None:
        first, count, _, _ = OUTCOME.unpack_from(payload)
        for number in range(first, first + count):
            if sent := self.running.pop(number, None):
                self._give_up(sent, "skipped", "rolled_back", at)

    def on_ready(self, position: int, at: int, payload: bytes) -> None:
        self._ready(payload[0], at)

    def on_interrupted(self, position: int, at: int, payload: bytes) -> None:
        """Events are missing from here on, so we will not learn whether a SET that is under way is kept."""
        self.state_lost |= self.settings.session is not self.settings.committed
        self.state_lost |= any(changes_settings(sent.runs.command) for sent in self.running.values())
        self._abandon("unknown", at)

    def resume(self, opened: Opened) -> None:
        self.identity.report(opened.reported)
        if opened.state_lost or self.state_lost:
            self.forget_state()

    def forget_state(self) -> None:
        self.state_lost = True
        self.settings.reset_all()
        self.settings.set("role", None, local=False)
        self.settings.end_transaction(keep=True)

    def close(self, at: int, *, unanswered: bool | None) -> None:
        """The connection is gone. `unanswered`: a request was still on its way; None if even that is unknown."""
        ending = any(map(effects.ends_transaction, self.running.values()))
        never_commits = unanswered is False or (unanswered and self.transaction.explicit and not ending)
        self._abandon("rolled_back" if never_commits else "unknown", at)
        self.catalog.close()

    def fetched(self, name: str, rows: int, code: str, at: int) -> None:
        if cursor := self.transaction.cursors.get(name):
            execution = cursor.execution
            execution.rows, execution.duration = (execution.rows or 0) + rows, max(at - execution.started, 0)
            if code and code not in _NOT_FETCHED:
                execution.status, execution.error_code = "error", code
            self._builder.touch(execution)

    def show_running(self, at: int) -> None:
        """Give each running statement a record. Only the first can be analysed yet."""
        for index, sent in enumerate(self.running.values()):
            if sent.execution is None:
                self.resolving = sent
                shape = waiting_shape(sent.statement.form) if index else self._unproven_shape(sent, at, is_running=True)
                self._builder.touch(self._execution(sent, shape))
        self.resolving = None

    def _complete(self, sent: SentStatement, at: int, rows: int | None, shape: Shape, check: ResultCheck) -> Execution:
        """A statement has succeeded. A SET comes first, so that the labels which it sets are on its own record."""
        if sent.runs.command is not None:
            self.settings.follow(sent.runs.command, sent.parameters or {}, rows or 0)
        execution = self._execution(sent, shape)
        execution.status, execution.rows, execution.check = "ok", rows, check
        execution.duration = at - sent.started if at > sent.started else 0
        return execution

    def _add_to_transaction(self, sent: SentStatement, execution: Execution, tag: bytes, at: int) -> None:
        if execution.shape.kind in ("write", "ddl"):
            self._temporary_tables.note(execution, self.transaction)
        self.transaction.pending.append(execution)
        self._builder.touch(execution)
        if sent.runs.command is not None:
            effects.change_transaction(self, sent.runs.command, execution, tag, at)

    def _give_up(
        self,
        sent: SentStatement,
        status: StatementStatus,
        outcome: TransactionOutcome,
        at: int,
        error: _Error = _NO_ERROR,
    ) -> None:
        if status == "skipped" or error.is_refusal:
            shape = self._resolve(sent, at)[0]
            shape = self.catalog.disclosed(_analyzed(sent).form, self.identity.current_namespace(), shape, error.code)
        else:
            shape = self._unproven_shape(sent, at, is_running=False)
        execution = self._execution(sent, shape)
        execution.status, execution.error_code = status, error.code
        execution.duration = max(at - sent.started, 0) if status == "error" else None
        self._builder.settle([execution], outcome, at)

    def _unproven_shape(self, sent: SentStatement, at: int, *, is_running: bool) -> Shape:
        """For a statement that the server has neither completed nor refused."""
        shape, namespace = self._resolve(sent, at)[0], self.identity.current_namespace()
        return self.catalog.disclosed_if_allowed(_analyzed(sent).form, namespace, shape, is_running=is_running)

    def _resolve(
        self, sent: SentStatement, at: int, described: int = capture.UNDESCRIBED, rows: int | None = None
    ) -> tuple[Shape, ResultCheck]:
        """`rows` is None unless the statement has succeeded."""
        statement, command = sent.runs, sent.runs.command
        if sent.unread:
            return opaque_shape(statement.form, sent.unread), "unchecked"
        if command is not None:
            if sqltext.is_session(command):
                return session_shape(statement.form), "unchecked"
            if isinstance(command, sqltext.Declare):
                statement = command.statement
        description, is_remembered = self._description if described else None, described == capture.REMEMBERED
        resolution = self.catalog.resolve(
            statement.form,
            self.identity.current_namespace(),
            at,
            description,
            sent.started,
            is_remembered,
            statement.sql,
        )
        if resolution.changes and rows is not None:
            self.catalog.apply(resolution if rows else resolution.without_rows())
        if resolution.off_path and "search_path" not in self.identity.reported:
            self.settings.set("search_path", None, local=False)  # A function or a DO block has set it.
        shape = resolution.shape
        if (self.state_lost or self.settings.is_search_path_unknown) and _names_tables(shape):
            shape = with_gap(shape, _STATE_LOST if self.state_lost else _PATH_UNKNOWN)
        if self._is_elsewhere and _names_tables(shape):
            shape = with_gap(shape, _ELSEWHERE)
        if resolution.changed_settings and rows is not None:
            for change in resolution.changed_settings:
                self.settings.set(change.name, None, local=change.local)
        return shape, resolution.check

    def _execution(self, sent: SentStatement, shape: Shape) -> Execution:
        """The statement's execution, new or brought up to date, as part of the current transaction."""
        transaction, context = self.transaction, self.identity.context(sent.claims)
        started, committed_at = sent.started, transaction.committed_at
        snapshot = transaction.snapshot or (started if started > committed_at else committed_at + 1)
        unit = transaction.unit = transaction.unit or sent.number
        if self.identity.keeps_snapshot and transaction.explicit and shape.kind != "session":
            transaction.snapshot = snapshot
        if self._temporary_tables:
            snapshot = self._temporary_tables.snapshot_for(shape.lineage) or snapshot
        execution = sent.execution
        if execution is None:
            sql = self._builder.sql(sent.statement)
            execution = sent.execution = Execution(sent.number, context, shape, sql, started, unit, snapshot)
        else:
            execution.context, execution.shape, execution.unit, execution.snapshot = context, shape, unit, snapshot
        execution.stamps = tuple(sent.stamps) if sent.stamps else ()
        execution.parameters_hash = sent.parameters_hash
        return execution

    def _ready(self, status: int, at: int) -> None:
        transaction = self.transaction
        if status == _IDLE:
            transaction.end("rolled_back" if transaction.failed else "committed", at)
        else:
            transaction.explicit, transaction.failed = True, status == _FAILED
        # The server's own report also covers what a function or a DO block has set.
        path = self.identity.reported.get("search_path")
        if path is not None and not self._has_search_path(path):
            self.settings.set("search_path", path, local=status != _IDLE)
            if status == _IDLE:
                self.settings.end_transaction(keep=True)
        self.identity.on_ready()

    def _has_search_path(self, path: str) -> bool:
        known = not self.settings.is_search_path_unknown
        return known and _read_path(path) == self.identity.current_namespace().search_path

    def _abandon(self, outcome: TransactionOutcome, at: int) -> None:
        self.transaction.close_cursors(None, at)
        while self.running:
            self._give_up(self.running.pop(next(iter(self.running))), "unknown", outcome, at)
        self.transaction.end(outcome, at)

    def _statement_at(self, first: SentStatement, position: int) -> SentStatement:
        """The statement at an error's position. A syntax error anywhere stops a message before any of it runs."""
        sent = first
        while (following := self.running.get(sent.number + 1)) and 0 < following.offset < position:
            sent = following
        return sent

    def _addressed(self, payload: bytes) -> tuple[SentStatement | None, str]:
        """The running statement whose number starts a payload, and the text after that number."""
        return self.running.get(NUMBER.unpack_from(payload)[0]), payload[NUMBER.size :].decode(errors="replace")


_read_path = cache_within(0.25, lambda path: 4 * len(path))(sqltext.parse_search_path)


def _analyzed(sent: SentStatement) -> sqltext.Statement:
    """Of DECLARE, that is the cursor's query."""
    command = sent.runs.command
    return command.statement if isinstance(command, sqltext.Declare) else sent.runs


def _is_elsewhere(opened: Opened, upstream: Upstream) -> bool:
    """A session, or its part of the journal, can outlive the configuration under which it was opened."""
    return bool(opened.servers) and set(opened.servers).isdisjoint(upstream.servers)


def _names_tables(shape: Shape) -> bool:
    return bool(shape.lineage.sources or shape.lineage.target or shape.lineage.followed)
