"""The requests that the server has yet to answer. It answers them in order, so each reply belongs to the oldest."""

from __future__ import annotations

from collections import deque

import msgspec

from gateway.postgres import wire
from gateway.postgres.prepared import NO_SQL, ClientSql
from gateway.postgres.wire import LostPlace

MAX_UNANSWERED_REQUESTS = 1_000_000

ANSWERED_BY_READY = frozenset({wire.SYNC, wire.QUERY, wire.FUNCTION_CALL})


class Request(msgspec.Struct, eq=False, gc=False):
    kind: int  # the message's type
    sql: ClientSql
    number: int = 0  # of its first statement in the journal; 0 if it journalled none
    statement: bytes | None = None  # the name of the prepared statement that it makes, binds or closes
    portal: bytes = b""


SYNC = Request(wire.SYNC, NO_SQL)
_COPY_DONE = Request(wire.COPY_DONE, NO_SQL)  # It gets no answer, and is queued only to mark where a COPY's data ended.


class Unanswered:
    __slots__ = ("_copying", "_queue", "_readies_due")

    def __init__(self) -> None:
        self._queue: deque[Request] = deque()
        self._readies_due = 0
        self._copying = False  # The server ignores Sync until CopyDone.

    def __bool__(self) -> bool:
        return bool(self._queue)

    @property
    def awaits_ready(self) -> bool:
        """A ReadyForQuery is on its way. It is not while a client pipelines with Flush alone."""
        return self._readies_due > 0

    def add(self, request: Request) -> None:
        if len(self._queue) >= MAX_UNANSWERED_REQUESTS:
            raise LostPlace
        if request.kind in ANSWERED_BY_READY:
            if self._copying and request is SYNC:
                return
            self._readies_due += 1
        self._queue.append(request)

    def oldest(self) -> Request | None:
        queue = self._queue
        while queue and queue[0] is _COPY_DONE:
            queue.popleft()
        return queue[0] if queue else None

    def being_answered(self) -> Request:
        if (request := self.oldest()) is None:
            raise LostPlace
        return request

    def pop(self, kind: int) -> Request:
        """Take the oldest request, whose whole answer has come. The reply says which kind it must be."""
        queue = self._queue
        if not (queue and queue[0].kind == kind) and self.being_answered().kind != kind:
            raise LostPlace
        if kind in ANSWERED_BY_READY:
            self._readies_due -= 1
        return queue.popleft()

    def pop_through_sync(self) -> list[Request]:
        """Take the requests that the server skips after an error."""
        skipped = []
        while (request := self.oldest()) is not None and self.pop(request.kind) is not SYNC:
            skipped.append(request)
        return skipped

    def pop_execute_of(self, sql: ClientSql) -> Request | None:
        """Take the Execute that would have run `sql` before the next Sync."""
        for index, request in enumerate(self._queue):
            if request is SYNC:
                break
            if request.kind == wire.EXECUTE and request.sql is sql:
                del self._queue[index]
                return request
        return None

    def server_began_copy(self) -> None:
        """COPY FROM STDIN has begun. Drivers send a Sync behind its Execute, which the server will now drop."""
        kept = [self.being_answered()]
        self._queue.popleft()
        self._copying = True
        while self._queue and self._copying:
            request = self._queue.popleft()
            if request is _COPY_DONE:
                self._copying = False
            elif request is SYNC:
                self._readies_due -= 1
            else:
                kept.append(request)
        self._queue.extendleft(reversed(kept))

    def client_ended_copy(self) -> None:
        if self._copying:
            self._copying = False
        elif self._queue:  # The client has not waited for CopyInResponse, or the COPY has already failed.
            self.add(_COPY_DONE)

    def server_failed(self) -> None:
        """An error ends a COPY, so that Sync counts again."""
        self._copying = False
