"""A connection after its login: two legs, each writing to the other what it reads."""

from __future__ import annotations

import asyncio
import errno
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from gateway.postgres.cancels import cancel_request, first_error
from gateway.postgres.link import Link, hang_up
from gateway.postgres.messages import CONNECTION_FAILURE, Fatal, shutting_down
from gateway.postgres.tracker import LongStatement, MustClose

_READY_AND_IDLE = b"Z\0\0\0\x05I"
_LINGER_SECONDS = 30  # for the server to take what a departed client had sent
CANCEL_SECONDS = 1.0  # for the server to give up its statement, before the connection is closed all the same
_CANCEL_AGAIN_SECONDS = 0.1
_GONE_DARK = (errno.ETIMEDOUT, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EHOSTDOWN)


class Watcher(Protocol):
    """What a connection needs of a tracker."""

    @property
    def idle(self) -> bool: ...
    @property
    def running(self) -> bool: ...
    @property
    def at_boundary(self) -> bool: ...
    def from_client(self, data: bytes) -> bytes: ...
    def from_server(self, data: bytes) -> bytes: ...
    def close(self) -> None: ...


class Owner(Protocol):
    """What a connection needs of its relay."""

    def keyed(self, connection: Connection) -> None: ...
    async def cancel(self, connection: Connection) -> None: ...
    def server_went_dark(self) -> None: ...
    def closed(self, connection: Connection) -> None: ...


class Unrecorded:
    """Watches a plain pipe just enough to stop it at a good moment."""

    __slots__ = ("at_boundary", "idle")

    def __init__(self) -> None:
        self.idle = self.at_boundary = False

    @property
    def running(self) -> bool:
        return not self.idle

    def from_client(self, data: bytes) -> bytes:
        self.idle = False
        return data

    def from_server(self, data: bytes) -> bytes:
        self.idle = self.at_boundary = data.endswith(_READY_AND_IDLE)
        return data

    def close(self) -> None:
        """Nothing is held."""


class _Leg(asyncio.Protocol):
    """The hot path: one call to the tracker and one write for each read, whatever number of messages it holds."""

    __slots__ = ("_connection", "_watch", "backlog", "forward", "full", "lost", "peer", "transport")
    peer: _Leg
    forward: Callable[[bytes], None]

    def __init__(self, connection: Connection, link: Link, watch: Callable[[bytes], bytes]) -> None:
        self._connection = connection
        self._watch = watch
        self.transport = link.transport
        self.lost = self.full = False
        self.backlog: list[bytes | None] | None = None  # what came while a long statement is read; None is the end

    def data_received(self, data: bytes) -> None:
        try:
            self.forward(self._watch(data))
        except MustClose as closing:
            self._carry_out(closing)
        except LongStatement as statement:
            self._read_aside(statement.read, data)

    def _carry_out(self, closing: MustClose) -> None:
        self.forward(closing.followed)
        self.mute()  # The tracker has lost this leg's place.
        self._connection.end(closing.error)

    def _read_aside(self, read: Callable[[], None], held: bytes) -> None:
        """This client alone waits. TLS delivers what it has already decrypted even when reading is paused."""
        backlog: list[bytes | None] = []

        def keep(data: bytes) -> bytes:
            backlog.append(data)
            return b""

        def go_on(reading: asyncio.Future[None]) -> None:
            if reading.cancelled() or self._watch is not keep:
                return  # The connection has been closed.
            reading.exception()  # Ignored: the tracker will read the text again, meet the same fault and decide.
            self._watch, self.backlog = watch, None
            self._catch_up(held, backlog)

        watch, self._watch, self.backlog = self._watch, keep, backlog
        if self.open:
            self.transport.pause_reading()
        asyncio.get_running_loop().run_in_executor(None, read).add_done_callback(go_on)

    def _catch_up(self, held: bytes, backlog: list[bytes | None]) -> None:
        try:
            self._watch(b"")
            self.forward(held)
        except MustClose as closing:
            self._carry_out(closing)
        for data in backlog:
            if data is not None:
                self.data_received(data)
            elif not self.eof_received():
                self.transport.close()
        self.flow()

    def flow(self) -> None:
        """Read again, unless the peer is slow or a long statement is still being read."""
        if self.open and not self.peer.full and self.backlog is None:
            self.transport.resume_reading()

    def pause_writing(self) -> None:
        self.full = True
        if self.peer.open:
            self.peer.transport.pause_reading()

    def resume_writing(self) -> None:
        self.full = False
        self.peer.flow()

    def eof_received(self) -> bool:
        if self.backlog is None:
            return self._connection.half_close(self)
        self.backlog.append(None)
        return self.transport.can_write_eof()

    def connection_lost(self, exc: Exception | None) -> None:
        self.lost = True
        self._connection.leg_lost(self, exc)

    @property
    def open(self) -> bool:
        return not (self.lost or self.transport.is_closing())

    def mute(self) -> None:
        """Nobody sees what still arrives."""
        self._watch, self.forward = bytes, _discard

    def close(self) -> None:
        """Sends what is buffered first. TLS may still deliver what it has decrypted."""
        self.mute()
        if self.open:
            hang_up(self.transport)

    def abort(self) -> None:
        if not self.lost:
            self.transport.abort()


class Connection:
    __slots__ = ("_client", "_ending", "_linger", "_owner", "_server", "_watcher", "cancel_request", "peer")

    def __init__(self, client: Link, server: Link, watcher: Watcher, owner: Owner) -> None:
        self.peer = server.peer
        self.cancel_request = b""  # empty until the server has sent its key
        self._watcher = watcher
        self._owner = owner
        self._linger: asyncio.TimerHandle | None = None
        self._ending: asyncio.Task[None] | None = None
        self._client = _Leg(self, client, watcher.from_client)
        self._server = _Leg(self, server, watcher.from_server)
        for leg, peer, link in ((self._client, self._server, server), (self._server, self._client, client)):
            leg.peer = peer
            leg.forward = link.transport.write if link.open else _discard

    def take_over(self, client: Link, server: Link) -> None:
        self._look_for_key()
        server.hand_over(self._server)
        client.hand_over(self._client)

    @property
    def transports(self) -> list[asyncio.Transport]:
        return [leg.transport for leg in (self._client, self._server) if not leg.lost]

    def half_close(self, leg: _Leg) -> bool:
        """A client that has finished writing still gets its replies, and the tracker their outcomes."""
        server = self._server
        if leg is server or not (server.open and server.transport.can_write_eof() and leg.transport.can_write_eof()):
            return False  # the loop's TLS has no half-close
        server.transport.write_eof()
        return True

    def end_when_idle(self) -> None:
        forward = self._server.forward

        def forward_then_check(data: bytes) -> None:
            forward(data)
            if self._watcher.idle and self._watcher.at_boundary:
                self.end(shutting_down())

        if self._client.open and not self._ending:
            self._server.forward = forward_then_check
            forward_then_check(b"")

    def end(self, error: Fatal) -> None:
        """A running statement is cancelled first, or it would commit after its client was told that it had failed."""
        if self._ending or self._linger:
            return
        if not (self._watcher.running and self.cancel_request and self._server.open):
            self._close_with(error)
            return
        self._client.mute()
        if self._server.forward is not _discard:
            self._hide_replies_from_first_error(error)
        self._ending = asyncio.create_task(self._cancel_then_close(error))

    def abort(self) -> None:
        if self._ending:
            self._ending.cancel()
        self._client.abort()
        self._server.abort()

    def leg_lost(self, leg: _Leg, cause: Exception | None) -> None:
        """A peer that closes or resets has chosen to, and its statement goes on as it would without the gateway."""
        if isinstance(cause, OSError) and cause.errno in _GONE_DARK:
            if leg is self._server:
                self._owner.server_went_dark()
            self.end(Fatal(CONNECTION_FAILURE, "the server has stopped answering"))
        if leg is self._server or not self._ending:
            self._close()
        if self._linger and self._client.lost and self._server.lost:
            self._linger.cancel()
            self._owner.closed(self)

    def _look_for_key(self) -> None:
        forward, greeting = self._server.forward, b""

        def forward_and_look(data: bytes) -> None:
            nonlocal greeting
            forward(data)
            if self._server.forward is not forward_and_look:  # The connection is being ended.
                return
            if (found := cancel_request(greeting := greeting + data)) is not None:
                self._server.forward, self.cancel_request = forward, found
                self._owner.keyed(self)

        self._server.forward = forward_and_look

    def _hide_replies_from_first_error(self, error: Fatal) -> None:
        """A statement that finishes after all gets its reply. One that is cancelled gets `error` in its place."""
        client, at_boundary = self._client, self._watcher.at_boundary

        def forward(data: bytes) -> None:
            nonlocal at_boundary
            cut = first_error(data) if at_boundary else None
            at_boundary = self._watcher.at_boundary
            if client.open and cut is None:
                client.transport.write(data)
            elif client.open:
                client.transport.write(data[:cut] + error.encode())
                client.close()

        self._server.forward = forward

    async def _cancel_then_close(self, error: Fatal) -> None:
        """A cancel is lost if it overtakes its statement, and a pipeline has more than one. So it is repeated.

        An unrecorded connection looks idle between two statements of a pipeline, so the last cancel is to spare.
        """
        try:
            with suppress(Fatal, TimeoutError):
                async with asyncio.timeout(CANCEL_SECONDS):
                    running = True
                    while running and self._server.open:
                        running = self._watcher.running
                        await self._owner.cancel(self)
                        await asyncio.sleep(_CANCEL_AGAIN_SECONDS)
        finally:
            self._close_with(error)

    def _close_with(self, error: Fatal) -> None:
        if self._client.open and self._watcher.at_boundary:
            self._client.transport.write(error.encode())
        self._close()

    def _close(self) -> None:
        if self._linger:
            return
        # A server that is blocked writing to us would never read the rest, and would keep its locks.
        self._linger = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._server.abort)
        self._client.close()
        self._server.close()
        self._watcher.close()


def _discard(data: bytes) -> None:
    """Stands for the write of a leg that is gone."""
