"""The server's side of a session: each reply is paired with the request that it answers, and journalled."""

from __future__ import annotations

from collections.abc import Callable
from hashlib import sha256
from uuid import UUID

from gateway.postgres import plans, wire
from gateway.postgres.requests import NOTHING, UNKNOWN, Prepared, Request, Requests
from gateway.postgres.transcript import Transcript
from gateway.postgres.wire import LostPlace
from lineage import capture, sqltext
from lineage.capture import NUMBER, OUTCOME
from lineage.model.execution import query_id

QUERY_ID = b"lineage.query_id"
STAMP_SQLSTATE = b"LG001"
SWALLOW = b"swallow"  # a handler's answer for a message that the client must not see

_IDLE = ord("I")
_ANSWERED_BY_READY = (wire.SYNC, wire.QUERY, wire.FUNCTION_CALL)
_outcome = OUTCOME.pack


class Replies:
    """A handler takes a message's body, and the status of a ReadyForQuery right behind it (or 0).

    It returns the bytes to put in front of the message, if any.
    """

    __slots__ = (
        "_corrected",
        "_error",
        "_index",
        "_nonce",
        "_queue",
        "_ready_noted",
        "_requests",
        "_transcript",
        "_unblamed",
        "_unreported",
        "id_prefix",
        "rows",
        "status",
    )

    def __init__(self, transcript: Transcript, requests: Requests, journal_id: str | None, nonce: str | None) -> None:
        self.rows = 0  # sent for the running statement
        self.status = _IDLE
        self._transcript = transcript
        self._requests = requests
        self._queue = requests.queue
        self.id_prefix = query_id(journal_id, 0)[:-1].encode() if journal_id else b""  # empty if ids are not reported
        self._nonce = nonce and nonce.encode()
        self._index = 0  # of the running statement in a simple query
        self._error: bytes | None = None  # the SQLSTATE that makes the server skip requests until a Sync
        self._unblamed: Prepared | None = None  # It failed before its Execute, which may be yet to arrive.
        self._corrected: dict[bytes, Prepared] = {}  # portals bound to another text than the one expected
        self._unreported: int | None = None
        self._ready_noted = False

    @property
    def calm(self) -> bool:
        """The last request has had its ReadyForQuery."""
        return self._error is None and self._unreported is None and not self.rows

    def id_message(self, number: int) -> bytes:
        """The ParameterStatus that reports a statement's id; an empty one if the statement has no record."""
        value = b"%b%x" % (self.id_prefix, number) if number else b""
        return b"S\0\0\0%c%b\0%b\0" % (len(QUERY_ID) + len(value) + 6, QUERY_ID, value)

    def _head(self) -> Request:
        while self._queue[0][0] == wire.COPY_DONE:
            self._queue.popleft()
        return self._queue[0]

    def _answered(self, kind: int) -> Request:
        request = self._queue.popleft()
        while request[0] == wire.COPY_DONE:
            request = self._queue.popleft()
        if request[0] != kind:
            raise LostPlace
        return request

    def _parse_complete(self, body: bytes, ready: int) -> None:
        _, _, statement, name, _ = self._answered(wire.PARSE)
        self._requests.define(name, statement)

    def _bind_complete(self, body: bytes, ready: int) -> None:
        _, _, expected, name, portal = self._answered(wire.BIND)
        if (statement := self._requests.prepared.get(name, UNKNOWN)) is not expected:
            self._corrected[portal] = statement
        elif self._corrected:
            self._corrected.pop(portal, None)

    def _close_complete(self, body: bytes, ready: int) -> None:
        _, _, target, name, _ = self._answered(wire.CLOSE)
        if target is not NOTHING:
            self._requests.prepared.pop(name, None)

    def _row_description(self, body: bytes, ready: int) -> None:
        kind, _, statement, _, _ = self._head()
        if kind != wire.QUERY:
            self._answered(wire.DESCRIBE)
        if statement is not NOTHING and statement is not UNKNOWN:
            statement.description, statement.fresh = body, True

    def _no_data(self, body: bytes, ready: int) -> None:
        self._answered(wire.DESCRIBE)

    def _copy_in(self, body: bytes, ready: int) -> None:
        self._head()
        self._requests.ignore_syncs_in_copy()

    def _command_complete(self, body: bytes, ready: int) -> bytes | None:
        kind, number, statement, _, _ = self._head()
        if kind != wire.QUERY:
            return self._executed(capture.COMPLETED, body[:-1], ready)
        index, plan = self._index, statement.plan
        self._index = index + 1
        if index < plan.count:
            ready = ready if self._index == plan.count else 0
            self._ran(capture.COMPLETED, number and number + index, statement, index, body[:-1], ready)
        else:
            self._transcript.overlooked()
            self._note(capture.COMPLETED, 0, body[:-1])
        statement.description = None
        return None

    def _portal_suspended(self, body: bytes, ready: int) -> bytes | None:
        return self._executed(capture.SUSPENDED, self._portal_name(self._head()[4]), ready)

    def _empty_query(self, body: bytes, ready: int) -> bytes | None:
        if self._head()[0] != wire.QUERY:
            return self._executed(capture.COMPLETED, b"", ready)
        self._index = 1
        return None

    def _executed(self, event: int, text: bytes, ready: int) -> bytes | None:
        _, number, statement, _, portal = self._answered(wire.EXECUTE)
        if self._corrected and portal in self._corrected:
            number, statement = self._correct(number, statement, self._corrected.pop(portal))
        if statement is NOTHING:
            self._note(capture.FETCHED, 0, self._portal_name(portal) + b"\0", self.rows)
        elif number or statement.plan.count:
            self._ran(event, number, statement, 0, text, ready)
        return None if self._requests.syncs else self._report()

    def _correct(self, number: int, expected: Prepared, statement: Prepared) -> tuple[int, Prepared]:
        """The client pipelined a Bind behind a Parse, Close or PREPARE that did not turn out as expected."""
        if not expected.plan.count:
            return self._requests.send(statement), statement
        text = statement.text if statement.kind == capture.EXECUTE else b""
        self._transcript.note(capture.REPLACED, NUMBER.pack(number) + text)
        return number, statement if statement.plan.count else UNKNOWN

    def _ran(self, event: int, number: int, statement: Prepared, index: int, text: bytes, ready: int) -> None:
        plan, described = statement.plan, capture.UNDESCRIBED
        if plan.commands:
            self._follow(number, plan.commands[index])
        if not plan.quiet[index]:
            self._unreported = number
        if statement.description is not None:
            self._transcript.describe(statement.description)
            described, statement.fresh = capture.FRESH if statement.fresh else capture.REMEMBERED, False
        self._transcript.note(event, _outcome(number, self.rows, described, ready) + text)
        self.rows, self._ready_noted = 0, ready != 0

    def _follow(self, number: int, command: sqltext.Command | None) -> None:
        """SQL PREPARE and protocol Parse share one namespace."""
        requests = self._requests
        match command:
            case sqltext.Prepare():
                text, plan = plans.read(command.statement.sql.encode(), self._transcript.backslash)
                requests.define(requests.wire_name(command.name), Prepared(text, plan))
            case sqltext.Deallocate(name=str(name)):
                requests.prepared.pop(requests.wire_name(name), None)
            case sqltext.Deallocate() | sqltext.Discard(what="all"):
                requests.prepared = {name: kept for name, kept in requests.prepared.items() if not name}
            case sqltext.Execute():
                requests.name_prepared(number, command, confirmed=True)

    def _error_response(self, body: bytes, ready: int) -> bytes | None:
        fields = wire.error_fields(body)
        code = fields.get(b"C", b"")[:5]
        self._requests.copying, self._ready_noted = False, False
        waiting = self._error is None and any(request[0] != wire.COPY_DONE for request in self._queue)
        kind = self._head()[0] if waiting else wire.SYNC
        if kind == wire.QUERY:
            self._query_failed(code, int(fields.get(b"P", 0)))
        elif kind in _ANSWERED_BY_READY:
            self._note(capture.FAILED, 0, code)
        else:
            self._error = code
            self._request_failed(code)
        self.rows = 0
        return None if self._requests.syncs else self._report()

    def _query_failed(self, code: bytes, position: int) -> None:
        _, first, query, _, _ = self._queue[0]
        index, count = self._index, query.plan.count
        self._index = count + 1
        if index >= count:
            self._note(capture.FAILED, 0, code)
            return
        self._failed(first and first + index, query, index, code, position)
        if first and index + 1 < count:
            self._note(capture.SKIPPED, first + index + 1, b"", count - index - 1)

    def _request_failed(self, code: bytes) -> None:
        kind, number, statement, _, portal = self._queue.popleft()
        if kind == wire.EXECUTE and portal in self._corrected:
            number, statement = self._correct(number, statement, self._corrected.pop(portal))
        if kind == wire.EXECUTE and statement is NOTHING:
            self._note(capture.FETCHED, 0, b"%b\0%b" % (self._portal_name(portal), code), self.rows)
        elif kind == wire.EXECUTE and statement.plan.count:
            self._failed(number, statement, 0, code, 0)
        elif kind == wire.CLOSE or not statement.plan.count or (kind == wire.DESCRIBE and statement is UNKNOWN):
            self._note(capture.FAILED, 0, code)
        else:
            self._unblamed = statement
            self._blame(code)

    def _blame(self, code: bytes) -> None:
        """An error that answers a Parse, Bind or Describe belongs to the Execute that was to follow."""
        for index, (kind, number, statement, _, _) in enumerate(self._queue):
            if kind == wire.SYNC:
                return
            if kind == wire.EXECUTE and statement is self._unblamed:
                del self._queue[index]
                self._unblamed = None
                self._failed(number, statement, 0, code, 0)
                return

    def _failed(self, number: int, statement: Prepared, index: int, code: bytes, position: int) -> None:
        if statement.plan.commands:
            self._requests.name_prepared(number, statement.plan.commands[index], confirmed=True)
        if not statement.plan.quiet[index]:
            self._unreported = number
        self._note(capture.FAILED, number, code, position)

    def _ready(self, body: bytes, ready: int) -> bytes | None:
        if self._error is not None:
            self._skip_to_sync(self._error)
        elif self._queue:
            self._answer_ready()
        self.status = body[0]
        if not self._ready_noted:
            self._transcript.note(capture.READY, body)
        self._ready_noted = False
        if not self._queue:
            self._requests.caught_up(in_transaction=self.status != _IDLE)
        return self._report()

    def _answer_ready(self) -> None:
        while self._queue and self._queue[0][0] == wire.COPY_DONE:
            self._queue.popleft()
        if not self._queue:
            return
        kind, _, query, _, _ = self._queue[0]
        # One that answers nothing ends the start-up, or answers a Sync that a COPY failed too early to swallow.
        if kind in _ANSWERED_BY_READY and (self._index or kind != wire.QUERY):
            if self._index < query.plan.count:  # The server found fewer statements in the text than we did.
                self._transcript.interrupt()
            self._queue.popleft()
            self._requests.syncs -= 1
            self._index = 0

    def _skip_to_sync(self, code: bytes) -> None:
        if self._unblamed is not None:
            self._blame(code)
        if (statement := self._unblamed) is not None:
            self._failed(self._requests.send(statement), statement, 0, code, 0)
        self._error = self._unblamed = None
        while self._queue:
            kind, number, statement, _, _ = self._queue.popleft()
            self._requests.syncs -= kind in _ANSWERED_BY_READY
            if kind == wire.SYNC:
                return
            if number:
                self._note(capture.SKIPPED, number, b"", statement.plan.count if kind == wire.QUERY else 1)

    def _parameter_status(self, body: bytes, ready: int) -> None:
        name, value, *_ = body.split(b"\0")
        self._transcript.report(name.decode(errors="replace"), value)

    def _notice(self, body: bytes, ready: int) -> bytes | None:
        """A trigger reports the secret behind its stamp, with the nonce that the gateway gave at start-up."""
        if self._nonce is None or (fields := wire.error_fields(body)).get(b"C") != STAMP_SQLSTATE:
            return None
        if fields.get(b"D") != self._nonce:
            return None
        if self._queue and (number := self._head()[1]):
            stamp = UUID(bytes=sha256(fields.get(b"M", b"")).digest()[:16])  # as lineage_stamps.stamp_of
            self._transcript.note(capture.STAMPED, NUMBER.pack(number + self._index) + str(stamp).encode())
        return SWALLOW

    def _report(self) -> bytes | None:
        """The id of the latest statement that is worth one."""
        number, self._unreported = self._unreported, None
        return self.id_message(number) if number is not None and self.id_prefix else None

    def _note(self, event: int, number: int, text: bytes, rows: int = 0) -> None:
        self._transcript.note(event, _outcome(number, rows, capture.UNDESCRIBED, 0) + text)
        self.rows = 0

    def _portal_name(self, portal: bytes) -> bytes:
        return self._transcript.decode(portal).encode()


Handler = Callable[[Replies, bytes, int], bytes | None]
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
            wire.FUNCTION_RESULT,
        )
    ),
}
