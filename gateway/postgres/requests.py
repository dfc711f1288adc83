"""The client's side of a session: what it asks for is journalled, and queued until the server answers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import orjson

from gateway.postgres import summaries, wire
from gateway.postgres.bind_digest import digest_of_bind
from gateway.postgres.prepared import NO_SQL, UNKNOWN_SQL, ClientSql, Portals, PreparedStatements
from gateway.postgres.transcript import Transcript
from gateway.postgres.unanswered import SYNC, Request, Unanswered
from gateway.postgres.wire import HEADER_BYTES, NAME_BYTES, LostPlace, header
from lineage import capture
from lineage.capture import NUMBER

MAX_STATEMENT_BYTES = 32 * 1024**2
MAX_UNANSWERED_REQUESTS = 1_000_000
_LONGEST_MESSAGE = 1 << 30  # that the server accepts
_HEAD_BYTES = 64 * 1024  # how much is read of a message that holds no SQL
_OF_STATEMENT = ord("S")  # the first byte of a Describe or a Close that is not of a portal


class LongStatement(Exception):
    """The bytes just fed complete a statement whose reading could stall every other connection.

    Hold them back, call `read` in another thread, and then feed no bytes, which journals the statement.
    """

    def __init__(self, read: Callable[[], None]) -> None:
        self.read = read


class UncountableQuery(Exception):
    """A simple query is too long to split into statements, and the operator wants a record of every one."""


class Requests:
    __slots__ = ("_held", "_needed", "_partial", "_portals", "_skip", "_statements", "_transcript", "_unanswered")

    def __init__(
        self, transcript: Transcript, unanswered: Unanswered, statements: PreparedStatements, portals: Portals
    ) -> None:
        self._transcript = transcript
        self._unanswered = unanswered
        self._statements = statements
        self._portals = portals
        self._partial = bytearray()  # the start of a message, until it has `_needed` bytes
        self._needed = 0
        self._skip = 0  # what is still to come of a message that is only passed on
        self._held: Callable[[], None] | None = None  # handles a long statement; `_partial` is what came behind it

    @property
    def between_messages(self) -> bool:
        return not (self._needed or self._skip or self._held)

    def feed(self, data: bytes) -> None:
        offset = self._skip
        if handle_long := self._held:
            data, self._partial, self._held = bytes(self._partial) + data, bytearray(), None
            handle_long()
        elif self._needed:
            self._partial += data
            if len(self._partial) < self._needed:
                return
            if self._needed > _HEAD_BYTES + 1:
                raise LongStatement(partial(self._transcript.read_ahead, self._hold_long()))
            data, self._partial, self._needed = bytes(self._partial), bytearray(), 0
        size = len(data)
        last_header = size - HEADER_BYTES
        while offset <= last_header:
            kind, length = header(data, offset)
            stop = offset + length + 1
            if not 4 <= length < _LONGEST_MESSAGE:
                raise LostPlace
            if handler := _HANDLERS[kind]:
                read_to = stop if length <= _HEAD_BYTES else offset + _bytes_read_of_long(kind, length)
                if read_to > size:
                    self._needed = read_to - offset
                    break
                handler(self, data[offset + HEADER_BYTES : read_to], length)
            offset = stop
        if offset < size:
            self._partial += data[offset:]
            self._needed = self._needed or HEADER_BYTES
        self._skip = offset - size if offset > size else 0
        if len(self._unanswered) > MAX_UNANSWERED_REQUESTS:
            raise LostPlace

    def _hold_long(self) -> bytes:
        """Take out the Query or Parse that has just become whole, and give its text.

        Every copy of so long a text holds the other clients up, so this is the only one.
        """
        message, start, stop = self._partial, HEADER_BYTES, self._needed - 1
        kind, length = header(message)
        if kind == wire.PARSE:
            start = message.index(0, start, self._needed) + 1
            stop = message.index(0, start, self._needed)
        with memoryview(message) as view:
            text = bytes(view[start:stop])
        if kind == wire.PARSE:
            self._held = partial(self._parse_text, bytes(message[HEADER_BYTES : start - 1]), text, length)
        else:
            self._held = partial(self._query_text, text, length)
        self._partial, self._needed = message[self._needed :], 0
        return text

    def _read(self, text: bytes, length: int, event: int) -> ClientSql:
        text, summary = self._transcript.read(text) if length <= MAX_STATEMENT_BYTES else (b"", summaries.UNREAD)
        if summary is summaries.UNREAD:
            return ClientSql(b"%d" % length, summary, capture.OVERSIZED)
        return ClientSql(text, summary, event)

    def _send(self, sql: ClientSql, count: int) -> int:
        """Journal the first `count` statements of a text, and which prepared statement each SQL EXECUTE names."""
        number = self._transcript.send(sql, count) if count else 0
        if number and sql.summary.commands:
            for offset, command in enumerate(sql.summary.commands[:count]):
                self._transcript.note_executed_text(number + offset, command, self._statements.expected)
        return number

    def _query(self, body: bytes, length: int) -> None:
        self._query_text(body[:-1], length)

    def _query_text(self, text: bytes, length: int) -> None:
        sql = self._read(text, length, capture.QUERY)
        if sql.event == capture.OVERSIZED and self._transcript.must_be_complete:
            raise UncountableQuery
        self._unanswered.add_until_ready(Request(wire.QUERY, sql, self._send(sql, sql.summary.count)))

    def _parse(self, body: bytes, length: int) -> None:
        name, text = body.split(b"\0", 2)[:2]
        self._parse_text(name, text, length)

    def _parse_text(self, name: bytes, text: bytes, length: int) -> None:
        name, sql = name[:NAME_BYTES], self._read(text, length, capture.EXECUTE)
        self._statements.expect(name, sql)
        self._unanswered.add(Request(wire.PARSE, sql, statement=name))

    def _bind(self, body: bytes, length: int) -> None:
        portal, name, parameters = body.split(b"\0", 2)
        portal, name = portal[:NAME_BYTES], name[:NAME_BYTES]
        sql = self._statements.expected(name)
        self._portals.expect(portal, sql)
        if calls := sql.summary.config_calls:
            values = wire.bind_values(parameters)
            texts = [None if value is None else self._transcript.decode(value) for value in values]
            self._portals.keep_config_parameters(portal, orjson.dumps(summaries.config_parameters(calls, texts)))
        if self._transcript.digests_values:
            self._portals.digests[portal] = digest_of_bind(body)
        self._unanswered.add(Request(wire.BIND, sql, statement=name, portal=portal))

    def _describe(self, body: bytes, length: int) -> None:
        names = self._statements if body[0] == _OF_STATEMENT else self._portals
        self._unanswered.add(Request(wire.DESCRIBE, names.expected(body[1:-1][:NAME_BYTES])))

    def _execute(self, body: bytes, length: int) -> None:
        portal = body[:-5][:NAME_BYTES]
        sql = self._portals.expect_run(portal)
        number = 0
        if sql.summary.count:
            number = self._send(sql, 1)
        elif self._unanswered.readies_due:
            # It looks as if nothing runs. But should a request before that Sync fail, the name keeps an older
            # meaning: after Parse p "INSERT ...", a second Parse p "" fails, and Bind p binds the INSERT.
            self._transcript.require_room()
        if sql.summary.config_calls and (values := self._portals.take_config_parameters(portal)):
            self._transcript.note(capture.BOUND, NUMBER.pack(number) + values)
        if self._transcript.digests_values:
            self._transcript.note_digest(number, self._portals.digests.pop(portal, None))
        self._unanswered.add(Request(wire.EXECUTE, sql, number, portal=portal))

    def _close(self, body: bytes, length: int) -> None:
        name = body[1:-1][:NAME_BYTES]
        if body[0] == _OF_STATEMENT:
            self._unanswered.add(Request(wire.CLOSE, NO_SQL, statement=name))
        else:
            self._portals.expect(name, NO_SQL)
            self._unanswered.add(Request(wire.CLOSE, NO_SQL, portal=name))

    def _sync(self, body: bytes, length: int) -> None:
        self._unanswered.add_until_ready(SYNC)

    def _function_call(self, body: bytes, length: int) -> None:
        """Drivers read large objects this way, a few kilobytes a call, and no SQL says what is called.

        Such records would be noise, except to an operator who wants nothing to run without one.
        """
        number = self._send(UNKNOWN_SQL, 1) if self._transcript.must_be_complete else 0
        self._unanswered.add_until_ready(Request(wire.FUNCTION_CALL, NO_SQL, number))

    def _copy_done(self, body: bytes, length: int) -> None:
        self._unanswered.client_ended_copy()


def _bytes_read_of_long(kind: int, length: int) -> int:
    """How many bytes of a long message are read, its header included."""
    whole = kind in (wire.QUERY, wire.PARSE) and length <= MAX_STATEMENT_BYTES
    return (length if whole else _HEAD_BYTES) + 1


# None is for a message that is only passed on. Any other kind raises, and the tracker stops following.
_HANDLERS: dict[int, Callable[[Requests, bytes, int], None] | None] = {
    wire.QUERY: Requests._query,
    wire.PARSE: Requests._parse,
    wire.BIND: Requests._bind,
    wire.DESCRIBE: Requests._describe,
    wire.EXECUTE: Requests._execute,
    wire.CLOSE: Requests._close,
    wire.SYNC: Requests._sync,
    wire.FUNCTION_CALL: Requests._function_call,
    wire.COPY_DONE: Requests._copy_done,
    wire.COPY_FAIL: Requests._copy_done,
    wire.COPY_DATA: None,
    wire.FLUSH: None,
    wire.TERMINATE: None,
}
