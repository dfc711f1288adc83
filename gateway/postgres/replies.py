"""The server's side of a session: each reply is paired with the request that it answers, and journalled."""

from __future__ import annotations

from collections.abc import Callable
from hashlib import sha256
from uuid import UUID

from gateway.postgres import wire
from gateway.postgres.outcomes import Outcomes
from gateway.postgres.prepared import NO_SQL, UNKNOWN_SQL, ClientSql, Portals, PreparedStatements
from gateway.postgres.transcript import Transcript
from gateway.postgres.unanswered import ANSWERED_BY_READY, Request, Unanswered
from gateway.postgres.wire import IDLE
from lineage import capture
from lineage.capture import NUMBER

STAMP_SQLSTATE = b"LG001"
SWALLOW = b"swallow"  # a handler's answer for a message that the client must not see


class Replies:
    """A handler takes a message's body, and the status of a ReadyForQuery right behind it (or 0).

    It returns the bytes to put in front of the message, if any.
    """

    __slots__ = (
        "_error",
        "_failed_before_execute",
        "_index",
        "_nonce",
        "_outcomes",
        "_portals",
        "_ready_noted",
        "_rows",
        "_statements",
        "_transcript",
        "_unanswered",
    )

    def __init__(
        self,
        transcript: Transcript,
        unanswered: Unanswered,
        statements: PreparedStatements,
        portals: Portals,
        outcomes: Outcomes,
        stamp_nonce: str | None,
    ) -> None:
        self._transcript = transcript
        self._unanswered = unanswered
        self._statements = statements
        self._portals = portals
        self._outcomes = outcomes
        self._nonce = stamp_nonce and stamp_nonce.encode()
        self._rows = 0  # sent for the running statement
        self._index = 0  # of the running statement in a simple query
        self._error: bytes | None = None  # the SQLSTATE that makes the server skip requests until a Sync
        self._failed_before_execute: ClientSql | None = None  # Its Execute may be yet to arrive.
        self._ready_noted = False  # The last outcome has told the recorder of the ReadyForQuery behind it.

    @property
    def between_statements(self) -> bool:
        return self._error is None and not self._rows

    def count_rows(self, rows: int) -> None:
        self._rows += rows

    def _parse_complete(self, body: bytes, ready: int) -> None:
        request = self._unanswered.pop(wire.PARSE)
        self._statements.confirm(request.statement or b"", request.sql)

    def _bind_complete(self, body: bytes, ready: int) -> None:
        request = self._unanswered.pop(wire.BIND)
        self._portals.confirm(request.portal, self._statements.confirmed(request.statement or b""))

    def _close_complete(self, body: bytes, ready: int) -> None:
        request = self._unanswered.pop(wire.CLOSE)
        if request.statement is None:
            self._portals.remove(request.portal)
        else:
            self._statements.close(request.statement)

    def _row_description(self, body: bytes, ready: int) -> None:
        request = self._unanswered.being_answered()
        if request.kind != wire.QUERY:
            self._unanswered.pop(wire.DESCRIBE)
        if (sql := request.sql) is not NO_SQL and sql is not UNKNOWN_SQL:
            sql.description, sql.newly_described = body, True

    def _no_data(self, body: bytes, ready: int) -> None:
        self._unanswered.pop(wire.DESCRIBE)

    def _copy_in(self, body: bytes, ready: int) -> None:
        self._unanswered.server_began_copy()

    def _command_complete(self, body: bytes, ready: int) -> bytes | None:
        request, tag = self._unanswered.being_answered(), body[:-1]
        if request.kind != wire.QUERY:
            return self._executed(capture.COMPLETED, tag, ready)
        index, sql = self._index, request.sql
        self._index = index + 1
        if index < sql.summary.count:
            ready = ready if self._index == sql.summary.count else 0
            number = request.number and request.number + index
            self._outcomes.succeeded(capture.COMPLETED, number, sql, index, self._rows, tag, ready)
            self._ready_noted = ready != 0
        else:  # The server found more statements in the text than we did.
            self._transcript.note_outcome(capture.COMPLETED, 0, tag)
            self._transcript.count_unrecorded()
            if self._transcript.must_be_complete:
                raise wire.LostPlace
        sql.description, self._rows = None, 0
        return None

    def _portal_suspended(self, body: bytes, ready: int) -> bytes | None:
        return self._executed(capture.SUSPENDED, self._portal_name(self._unanswered.being_answered()), ready)

    def _empty_query(self, body: bytes, ready: int) -> bytes | None:
        if self._unanswered.being_answered().kind != wire.QUERY:
            return self._executed(capture.COMPLETED, b"", ready)
        self._index = 1
        return None

    def _function_result(self, body: bytes, ready: int) -> None:
        if number := self._unanswered.being_answered().number:
            self._transcript.note_outcome(capture.COMPLETED, number, b"")

    def _executed(self, event: int, text: bytes, ready: int) -> bytes | None:
        request = self._unanswered.pop(wire.EXECUTE)
        rows, self._rows = self._rows, 0
        if (bound := self._portals.remove(request.portal)) is not request.sql:
            self._correct(request, bound)
        if request.sql is NO_SQL:
            self._transcript.note_outcome(capture.FETCHED, 0, self._portal_name(request) + b"\0", rows)
        elif request.sql.summary.count:
            self._outcomes.succeeded(event, request.number, request.sql, 0, rows, text, ready)
            self._ready_noted = ready != 0
        return self._id_unless_ready_follows()

    def _correct(self, execute: Request, actual: ClientSql | None) -> None:
        """An Execute was pipelined behind a Parse, Bind, Close or PREPARE that did not turn out as expected."""
        if actual is None or actual is execute.sql:
            return
        if execute.sql.summary.count:
            self._transcript.note(capture.REPLACED, NUMBER.pack(execute.number) + actual.prepared_text)
            actual = actual if actual.summary.count else UNKNOWN_SQL
        elif actual.summary.count:
            execute.number = self._transcript.send_late(actual)
        execute.sql = actual

    def _error_response(self, body: bytes, ready: int) -> bytes | None:
        fields = wire.error_fields(body)
        code = fields.get(b"C", b"")[:5]
        rows, self._rows = self._rows, 0
        self._unanswered.server_failed()
        self._ready_noted = False
        request = self._unanswered.oldest() if self._error is None else None
        if request is None:
            self._transcript.note_outcome(capture.FAILED, 0, code)
        elif request.kind == wire.QUERY:
            self._query_failed(request, code, int(fields.get(b"P", 0)))
        elif request.kind in ANSWERED_BY_READY:
            self._transcript.note_outcome(capture.FAILED, request.number, code)
        else:
            self._error = code
            self._extended_request_failed(self._unanswered.pop(request.kind), code, rows)
        return self._id_unless_ready_follows()

    def _query_failed(self, query: Request, code: bytes, position: int) -> None:
        index, count, first = self._index, query.sql.summary.count, query.number
        self._index = count + 1
        if index >= count:
            self._transcript.note_outcome(capture.FAILED, 0, code)
            return
        self._outcomes.failed(first and first + index, query.sql, index, code, position)
        if first and index + 1 < count:
            self._transcript.note_outcome(capture.SKIPPED, first + index + 1, b"", count - index - 1)

    def _extended_request_failed(self, request: Request, code: bytes, rows: int) -> None:
        executes = request.kind == wire.EXECUTE
        if executes:  # The portal stays: one that met an aborted transaction can still run after ROLLBACK TO.
            self._correct(request, self._portals.confirmed(request.portal))
        sql = request.sql
        if executes and sql is NO_SQL:
            self._transcript.note_outcome(capture.FETCHED, 0, b"%b\0%b" % (self._portal_name(request), code), rows)
        elif not sql.summary.count or (request.kind == wire.DESCRIBE and sql is UNKNOWN_SQL):
            self._transcript.note_outcome(capture.FAILED, 0, code)
        elif executes:
            self._outcomes.failed(request.number, sql, 0, code)
        elif not self._fail_execute_of(sql, code):
            self._failed_before_execute = sql

    def _fail_execute_of(self, sql: ClientSql, code: bytes) -> bool:
        """An error that answers a Parse, Bind or Describe belongs to the Execute that was to follow, if any."""
        if execute := self._unanswered.pop_execute_of(sql):
            self._outcomes.failed(execute.number, sql, 0, code)
        return execute is not None

    def _ready(self, body: bytes, ready: int) -> bytes | None:
        if self._error is not None:
            self._skip_to_sync(self._error)
        elif request := self._unanswered.oldest():
            self._answer_with_ready(request)
        if not self._ready_noted:
            self._transcript.note(capture.READY, body)
        self._ready_noted = False
        if body[0] == IDLE:
            self._portals.transaction_ended()
        if not self._unanswered:
            self._statements.all_answered()
            self._portals.all_answered()
        return self._outcomes.ready(body[0])

    def _answer_with_ready(self, request: Request) -> None:
        # One that answers nothing ends the start-up, or answers a Sync that a COPY failed too early to swallow.
        if request.kind in ANSWERED_BY_READY and (self._index or request.kind != wire.QUERY):
            if self._index < request.sql.summary.count:  # The server found fewer statements in the text than we did.
                self._transcript.interrupt()
            self._unanswered.pop(request.kind)
            self._index = 0

    def _skip_to_sync(self, code: bytes) -> None:
        sql, self._failed_before_execute, self._error = self._failed_before_execute, None, None
        if sql is not None and not self._fail_execute_of(sql, code):
            # asyncpg sends no Execute once its Parse has failed, yet the attempt deserves a record.
            self._outcomes.failed(self._transcript.send(sql), sql, 0, code)
        for request in self._unanswered.pop_through_sync():
            if request.number:
                count = request.sql.summary.count if request.kind == wire.QUERY else 1
                self._transcript.note_outcome(capture.SKIPPED, request.number, b"", count)

    def _parameter_status(self, body: bytes, ready: int) -> None:
        name, value, *_ = body.split(b"\0")
        self._transcript.report(name.decode(errors="replace"), value)

    def _notice(self, body: bytes, ready: int) -> bytes | None:
        """A trigger reports the secret behind its stamp, with the nonce that the gateway gave at start-up."""
        if self._nonce is None or (fields := wire.error_fields(body)).get(b"C") != STAMP_SQLSTATE:
            return None
        if fields.get(b"D") != self._nonce:
            return None
        if (request := self._unanswered.oldest()) and request.number:
            stamp = UUID(bytes=sha256(fields.get(b"M", b"")).digest()[:16])  # as lineage_stamps.stamp_of
            self._transcript.note(capture.STAMPED, NUMBER.pack(request.number + self._index) + str(stamp).encode())
        return SWALLOW

    def _id_unless_ready_follows(self) -> bytes | None:
        """Clients expect a ParameterStatus just before ReadyForQuery, but one that only flushes gets none of those."""
        return None if self._unanswered.readies_due else self._outcomes.take_id_message()

    def _portal_name(self, request: Request) -> bytes:
        return self._transcript.decode(request.portal).encode()


Handler = Callable[[Replies, bytes, int], bytes | None]
# None is for a message that is only passed on. Any other kind raises, and the tracker stops following.
HANDLERS: dict[int, Handler | None] = {
    wire.PARSE_COMPLETE: Replies._parse_complete,
    wire.BIND_COMPLETE: Replies._bind_complete,
    wire.CLOSE_COMPLETE: Replies._close_complete,
    wire.ROW_DESCRIPTION: Replies._row_description,
    wire.NO_DATA: Replies._no_data,
    wire.COPY_IN: Replies._copy_in,
    wire.COMMAND_COMPLETE: Replies._command_complete,
    wire.PORTAL_SUSPENDED: Replies._portal_suspended,
    wire.EMPTY_QUERY: Replies._empty_query,
    wire.FUNCTION_RESULT: Replies._function_result,
    wire.ERROR: Replies._error_response,
    wire.NOTICE: Replies._notice,
    wire.PARAMETER_STATUS: Replies._parameter_status,
    wire.READY: Replies._ready,
    **dict.fromkeys(
        (
            wire.COPY_OUT,
            wire.COPY_DATA,
            wire.COPY_DONE,
            wire.PARAMETER_DESCRIPTION,
            wire.BACKEND_KEY,
            wire.NOTIFICATION,
        )
    ),
}
