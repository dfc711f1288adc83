"""The client's side of a session: what it asks for is journalled, and queued until the server answers."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import orjson

from gateway.postgres import plans, wire
from gateway.postgres.plans import Plan
from gateway.postgres.transcript import Transcript
from gateway.postgres.wire import HEADER_BYTES, NAME_BYTES, LostPlace, header
from lineage import capture, sqltext
from lineage.capture import NUMBER
from lineage.sqltext import Command

MAX_STATEMENT_BYTES = 32 * 1024**2
MAX_PREPARED_STATEMENTS = 20_000  # on one connection
MAX_UNANSWERED_REQUESTS = 1_000_000
_LONGEST_MESSAGE = 1 << 30  # that the server accepts
_HEAD_BYTES = 64 * 1024  # how much is read of a message that holds no SQL


class LongStatement(Exception):
    """The bytes just fed complete a statement whose reading could stall every other connection.

    Hold them back, call `read` in another thread, and then feed no bytes, which journals the statement.
    """

    def __init__(self, read: Callable[[], None]) -> None:
        self.read = read


@dataclass(slots=True, eq=False)
class Prepared:
    """A text that the server holds, or is about to run."""

    text: bytes
    plan: Plan
    kind: int = capture.EXECUTE  # the event that sends it
    name: bytes = b""  # once the server has confirmed it
    description: bytes | None = None  # the body of its latest RowDescription
    fresh: bool = False  # It has not run since it was described.


# The message's type, its first statement's number (0 if none was journalled), its text, and the names that it gives.
Request = tuple[int, int, Prepared, bytes, bytes]

NOTHING = Prepared(b"", Plan(0, ()))  # stands where a request has no text, and for a portal that is already running
UNKNOWN = Prepared(b"", plans.UNREAD)
_SYNC: Request = (wire.SYNC, 0, NOTHING, b"", b"")


class Requests:
    __slots__ = (
        "_expected",
        "_needed",
        "_partial",
        "_portals",
        "_skip",
        "_transcript",
        "_values",
        "copying",
        "prepared",
        "queue",
        "syncs",
    )

    def __init__(self, transcript: Transcript) -> None:
        self.queue: deque[Request] = deque()
        self.syncs = 0  # the requests in the queue that a ReadyForQuery will answer
        self.prepared: dict[bytes, Prepared] = {}  # by name, as far as the server has confirmed
        self.copying = False  # The server ignores Sync until CopyDone.
        self._transcript = transcript
        self._expected: dict[bytes, Prepared] = {}  # Parse messages that may still fail
        self._portals: dict[bytes, Prepared] = {}  # bound, and not yet run
        self._values: dict[bytes, bytes] = {}  # the `set_config` parameters of those portals
        self._partial = bytearray()  # the start of a message, until it has `_needed` bytes
        self._needed = 0
        self._skip = 0

    def feed(self, data: bytes) -> None:
        offset = self._skip
        if self._needed:
            self._partial += data
            if len(self._partial) < self._needed:
                return
            if self._needed > _HEAD_BYTES + 1 and data:
                raise LongStatement(partial(self._transcript.read_ahead, self._long_text()))
            data, self._partial, self._needed = bytes(self._partial), bytearray(), 0
        size = len(data)
        while offset + HEADER_BYTES <= size:
            kind, length = header(data, offset)
            stop = offset + length + 1
            if not 4 <= length < _LONGEST_MESSAGE or kind not in _HANDLERS:
                raise LostPlace
            if handler := _HANDLERS[kind]:
                if (stop > size or length > _HEAD_BYTES) and offset + (wanted := _wanted(kind, length)) > size:
                    self._needed = wanted
                    break
                handler(self, data[offset + HEADER_BYTES : stop if length <= _HEAD_BYTES else offset + wanted], length)
            offset = stop
        if offset < size:
            self._partial += data[offset:]
            self._needed = self._needed or HEADER_BYTES
        self._skip = offset - size if offset > size else 0
        if len(self.queue) > MAX_UNANSWERED_REQUESTS:
            raise LostPlace

    @property
    def calm(self) -> bool:
        """Nothing is unanswered or half read, and texts need no more than a look in the cache."""
        transcript = self._transcript
        return not (
            self.queue or self._needed or self._skip or self._portals or transcript.codec or transcript.backslash
        )

    def queue_query(self, number: int, query: Prepared) -> None:
        self.queue.append((wire.QUERY, number, query, b"", b""))
        self.syncs += 1

    def queue_run(self, number: int, statement: Prepared, *, described: bool) -> None:
        """Queue a Bind, an Execute and a Sync of a confirmed statement that has been journalled."""
        self.queue.append((wire.BIND, 0, statement, statement.name, b""))
        if described:
            self.queue.append((wire.DESCRIBE, 0, statement, b"", b""))
        self.queue += (wire.EXECUTE, number, statement, b"", b""), _SYNC
        self.syncs += 1

    def caught_up(self, *, in_transaction: bool) -> None:
        """Every request has been answered, so that `prepared` is the whole truth."""
        self._expected.clear()
        if self._portals and not in_transaction:
            self._portals.clear()
            self._values.clear()

    def send(self, statement: Prepared) -> int:
        """Journal one run of a prepared statement."""
        if not statement.plan.count:
            return 0
        number = self._transcript.send(statement.kind, statement.text, statement.plan, 1)
        if statement.plan.commands:
            self.name_prepared(number, statement.plan.commands[0], confirmed=False)
        return number

    def name_prepared(self, number: int, command: Command | None, *, confirmed: bool) -> None:
        """Tell the recorder which text an SQL EXECUTE runs."""
        if number and isinstance(command, sqltext.Execute):
            name = self.wire_name(command.name)
            statement = self.prepared.get(name, UNKNOWN) if confirmed else self._find(name)
            text = statement.text if statement.kind == capture.EXECUTE else b""
            self._transcript.note(capture.PREPARED, NUMBER.pack(number) + text)

    def define(self, name: bytes, statement: Prepared) -> None:
        if len(self.prepared) < MAX_PREPARED_STATEMENTS or name in self.prepared or not name:
            self.prepared[name], statement.name = statement, name

    def wire_name(self, name: str) -> bytes:
        return name.encode(self._transcript.codec or "utf-8", "replace")[:NAME_BYTES]

    def ignore_syncs_in_copy(self) -> None:
        """COPY FROM STDIN has begun. Drivers send a Sync behind its Execute, which the server will now drop."""
        copy, kept = self.queue.popleft(), []
        while self.queue and self.queue[0][0] != wire.COPY_DONE:
            if (request := self.queue.popleft()) is _SYNC:
                self.syncs -= 1
            else:
                kept.append(request)
        self.copying = not self.queue
        if self.queue:
            self.queue.popleft()
        self.queue.extendleft([*reversed(kept), copy])

    def _long_text(self) -> bytes:
        """The text of the Query or Parse that has just become whole."""
        body = bytes(self._partial[HEADER_BYTES : self._needed])
        return body[:-1] if self._partial[0] == wire.QUERY else body.split(b"\0", 2)[1]

    def _find(self, name: bytes) -> Prepared:
        return self._expected.get(name) or self.prepared.get(name, UNKNOWN)

    def _read(self, text: bytes, length: int, kind: int) -> Prepared:
        text, plan = self._transcript.read(text) if length <= MAX_STATEMENT_BYTES else (b"", plans.UNREAD)
        if plan is plans.UNREAD:
            return Prepared(b"%d" % length, plan, capture.OVERSIZED)
        return Prepared(text, plan, kind)

    def _query(self, body: bytes, length: int) -> None:
        query = self._read(body[:-1], length, capture.QUERY)
        plan = query.plan
        number = self._transcript.send(query.kind, query.text, plan, plan.count) if plan.count else 0
        for index, command in enumerate(plan.commands):
            self.name_prepared(number and number + index, command, confirmed=False)
        self.queue_query(number, query)

    def _parse(self, body: bytes, length: int) -> None:
        name, text, *_ = body.split(b"\0", 2)
        name = name[:NAME_BYTES]
        statement = self._expected[name] = self._read(text, length, capture.EXECUTE)
        self.queue.append((wire.PARSE, 0, statement, name, b""))

    def _bind(self, body: bytes, length: int) -> None:
        split = body.index(0)
        offset = body.index(0, split + 1)
        portal, name = body[:split][:NAME_BYTES], body[split + 1 : offset][:NAME_BYTES]
        statement = self._portals[portal] = self._find(name)
        if calls := statement.plan.config_calls:
            values = wire.bind_values(body, offset + 1)
            texts = [None if value is None else self._transcript.decode(value) for value in values]
            self._values[portal] = orjson.dumps(plans.config_parameters(calls, texts))
        self.queue.append((wire.BIND, 0, statement, name, portal))

    def _describe(self, body: bytes, length: int) -> None:
        name = body[1:-1][:NAME_BYTES]
        statement = self._find(name) if body.startswith(b"S") else self._portals.get(name, NOTHING)
        self.queue.append((wire.DESCRIBE, 0, statement, b"", b""))

    def _execute(self, body: bytes, length: int) -> None:
        portal = body[:-5][:NAME_BYTES]
        statement = self._portals.pop(portal, NOTHING)
        number = self.send(statement)
        if self._values and (values := self._values.pop(portal, None)) and statement.plan.config_calls:
            self._transcript.note(capture.BOUND, NUMBER.pack(number) + values)
        self.queue.append((wire.EXECUTE, number, statement, b"", portal))

    def _close(self, body: bytes, length: int) -> None:
        name = body[1:-1][:NAME_BYTES]
        if body.startswith(b"S"):
            self.queue.append((wire.CLOSE, 0, UNKNOWN, name, b""))
        else:
            self._portals.pop(name, None)
            self.queue.append((wire.CLOSE, 0, NOTHING, b"", name))

    def _sync(self, body: bytes, length: int) -> None:
        if not self.copying:
            self.queue.append(_SYNC)
            self.syncs += 1

    def _function_call(self, body: bytes, length: int) -> None:
        self.queue.append((wire.FUNCTION_CALL, 0, NOTHING, b"", b""))
        self.syncs += 1

    def _copy_done(self, body: bytes, length: int) -> None:
        if self.copying:
            self.copying = False
        elif self.queue:  # The client has not waited for CopyInResponse, or the COPY has already failed.
            self.queue.append((wire.COPY_DONE, 0, NOTHING, b"", b""))


def _wanted(kind: int, length: int) -> int:
    """How many bytes of a message are read, its header included."""
    whole = length <= _HEAD_BYTES or (kind in (wire.QUERY, wire.PARSE) and length <= MAX_STATEMENT_BYTES)
    return (length if whole else _HEAD_BYTES) + 1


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
