"""The gateway's own connections to one PostgreSQL server: how many there may be, and when there may be any."""

from __future__ import annotations

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from typing import Any

import asyncpg

from lineage.catalog.postgres_login import connect
from lineage.model.upstream import Upstream

_LINGER_SECONDS = 2.0  # A client that connects for each query counts as connected in between.
_GOODBYE_SECONDS = 1.0


class ServerAccess:
    """Hands out at most `catalog_connections` connections, in the order in which they were asked for.

    The catalog's readers and the watcher of stamps share it. They run in two threads, each with its own event loop.
    """

    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._lock = threading.Lock()
        self._free = upstream.catalog_connections
        self._waiting: deque[Future[None]] = deque()
        self._open: set[Any] = set()
        self._idle: dict[Any, Callable[[], object]] = {}  # by connection, what asks its holder to close it
        self._clients = 0
        self._attended_until = 0.0

    @property
    def has_clients(self) -> bool:
        """While it has none, the server is left alone, so that a serverless one may sleep."""
        return self._clients > 0 or time.monotonic() < self._attended_until

    def count_clients(self, change: int) -> None:
        """With 0, a client is logging in, and may or may not be accepted."""
        with self._lock:
            self._clients += change
            self._attended_until = time.monotonic() + _LINGER_SECONDS

    async def open(self, database: str, name: str) -> Any:
        """The connection has to be given to `close` or `discard`."""
        await self._await_turn()
        try:
            connection = await connect(self._upstream, database, name)
        except BaseException:
            self._pass_on()
            raise
        self._open.add(connection)
        return connection

    async def close(self, connection: Any) -> None:
        """It waits for the server to hang up, since until then the server still counts the connection."""
        try:
            with suppress(OSError, asyncpg.PostgresError, asyncpg.InterfaceError):
                await asyncio.wait_for(connection.close(), _GOODBYE_SECONDS)
        finally:
            self.discard(connection)

    def discard(self, connection: Any) -> None:
        if connection in self._open:
            self._open.remove(connection)
            self.withdraw(connection)
            connection.terminate()
            self._pass_on()

    @asynccontextmanager
    async def visit(self, database: str, name: str) -> AsyncIterator[Any]:
        connection = await self.open(database, name)
        try:
            yield connection
        finally:
            await self.close(connection)

    def offer(self, connection: Any, ask_to_close: Callable[[], object]) -> None:
        """The connection is idle. `ask_to_close` is called, from any thread, if somebody needs its place."""
        with self._lock:
            if self._waiting:
                ask_to_close()
            else:
                self._idle[connection] = ask_to_close

    def withdraw(self, connection: Any) -> None:
        with self._lock:
            self._idle.pop(connection, None)

    async def _await_turn(self) -> None:
        turn: Future[None] = Future()
        with self._lock:
            if self._free:
                self._free -= 1
                return
            self._waiting.append(turn)
            if self._idle:
                self._idle.pop(next(iter(self._idle)))()
        try:
            await asyncio.wrap_future(turn)
        except asyncio.CancelledError:
            if not turn.cancel():  # Its turn had just come.
                self._pass_on()
            raise

    def _pass_on(self) -> None:
        with self._lock:
            while self._waiting:
                if (turn := self._waiting.popleft()).set_running_or_notify_cancel():
                    turn.set_result(None)
                    return
            self._free += 1


_by_upstream: dict[tuple[str, str, int], ServerAccess] = {}


def access_to(upstream: Upstream) -> ServerAccess:
    """The one that this process has for the upstream, so that the limit holds whoever connects."""
    key = (upstream.name, upstream.url, upstream.catalog_connections)
    return _by_upstream.setdefault(key, ServerAccess(upstream))
