"""Listening sockets that hand out bare sockets, since direct TLS is known only by a look at the first byte."""

from __future__ import annotations

import asyncio
import logging
import os
import socket
from collections.abc import Callable

from gateway import sockets

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5
_QUEUE_SECONDS = 0.02


def bind(host: str, port: int) -> list[socket.socket]:
    try:
        return sockets.listen(host, port)
    except OSError as error:
        reason = error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
        raise OSError(f"cannot listen for PostgreSQL clients on {host}:{port}: {reason}") from None


class Listener:
    """While `has_room` says no, clients wait in the kernel's queue."""

    def __init__(self, has_room: Callable[[], bool], accepted: Callable[[socket.socket, str], None]) -> None:
        self._has_room = has_room
        self._accepted = accepted
        self._sockets: list[socket.socket] = []
        self.port = 0

    def open(self, listening: list[socket.socket]) -> None:
        self._sockets = list(listening)
        self.port = listening[0].getsockname()[1]
        for sock in listening:
            sock.setblocking(False)
            self._watch(sock)

    def close(self) -> None:
        while self._sockets:
            with self._sockets.pop() as sock:
                asyncio.get_running_loop().remove_reader(sock.fileno())

    def _watch(self, listening: socket.socket) -> None:
        if listening in self._sockets:
            asyncio.get_running_loop().add_reader(listening.fileno(), self._accept, listening)

    def _rest(self, listening: socket.socket, seconds: float) -> None:
        """The socket stays readable, and the loop would spin."""
        loop = asyncio.get_running_loop()
        loop.remove_reader(listening.fileno())
        loop.call_later(seconds, self._watch, listening)

    def _accept(self, listening: socket.socket) -> None:
        if not self._has_room():
            self._rest(listening, _QUEUE_SECONDS)
            return
        try:
            sock, address = listening.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError as error:  # out of files
            log.warning("cannot accept a PostgreSQL client: %s", error.strerror)
            self._rest(listening, _RETRY_SECONDS)
            return
        sock.setblocking(False)
        self._accepted(sock, address[0])
