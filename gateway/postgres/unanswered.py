"""The requests that the server has yet to answer. It answers them in order, so each reply belongs to the oldest."""

from __future__ import annotations

from collections import deque

import msgspec

from gateway.postgres import wire
from gateway.postgres.prepared import NO_SQL, ClientSql
from gateway.postgres.wire import LostPlace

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
    __slots__ = ("_copying", "_queue", "add", "readies_due")

    def __init__(self) -> None:
        self._queue: deque[Request] = deque()
        self.readies_due = 0  # ReadyForQuery messages on their way. A client that pipelines with Flush alone gets none.
        self._copying = False  # The server ignores Sync until CopyDone.
        self.add = self._queue.append  # for a request that has a reply of its own, as Parse and Execute do

    def __len__(self) -> int:
        return len(self._queue)

    def add_until_ready(self, request: Request) -> None:
        """Add a request whose answer ends with a ReadyForQuery."""
        if not (self._copying and request is SYNC):
            self.readies_due += 1
            self._queue.append(request)

    def oldest(self) -> Request | None:
        queue = self._queue
        while queue and queue[0] is _COPY_DONE:
            queue.popleft()
        return queue[0] if queue else None

    def being_answered(self) -> Request:
        """It raises IndexError for a reply that answers nothing."""
        while self._queue[0] is _COPY_DONE:
            self._queue.popleft()
        return self._queue[0]

    def pop(self, kind: int) -> Request:
        """Take the oldest request, whose whole answer has come. The reply says which kind it must be."""
        if self._queue[0].kind != kind and self.being_answered().kind != kind:
            raise LostPlace
        if kind in ANSWERED_BY_READY:
            self.readies_due -= 1
        return self._queue.popleft()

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
                self.readies_due -= 1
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
