"""Listening sockets that hand out bare sockets, since direct TLS is known only by a look at the first byte."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import logging
import os
import socket
from collections.abc import Callable

from gateway.postgres.link import tune

log = logging.getLogger(__name__)

_BACKLOG = 4096
_RETRY_SECONDS = 0.5
_NO_SUCH_ADDRESS = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL)  # `localhost` names ::1 even where IPv6 is off


class Listener:
    def __init__(self, accepted: Callable[[socket.socket, str], None]) -> None:
        self._accepted = accepted
        self._sockets: list[socket.socket] = []
        self.port = 0

    def open(self, host: str, port: int) -> None:
        self.port = port
        try:
            self._bind(host)
        except OSError as error:
            self.close()
            reason = error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
            raise OSError(f"cannot listen for PostgreSQL clients on {host}:{port}: {reason}") from None
        for sock in self._sockets:
            self._watch(sock)

    def close(self) -> None:
        while self._sockets:
            with self._sockets.pop() as sock:
                asyncio.get_running_loop().remove_reader(sock.fileno())

    def _bind(self, host: str) -> None:
        found = socket.getaddrinfo(host or None, self.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        for family, *_, address in dict.fromkeys(found):
            try:
                sock = socket.create_server((address[0], self.port, *address[2:]), family=family, backlog=_BACKLOG)
            except OSError as error:
                if error.errno not in _NO_SUCH_ADDRESS:
                    raise
            else:
                sock.setblocking(False)
                self._sockets.append(sock)
                self.port = sock.getsockname()[1]
        if not self._sockets:
            raise OSError(errno.EADDRNOTAVAIL, host)

    def _watch(self, listening: socket.socket) -> None:
        if listening in self._sockets:
            asyncio.get_running_loop().add_reader(listening.fileno(), self._accept, listening)

    def _accept(self, listening: socket.socket) -> None:
        try:
            sock, address = listening.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError as error:  # out of files: the socket stays readable, and the loop would spin
            log.warning("cannot accept a PostgreSQL client: %s", error.strerror)
            loop = asyncio.get_running_loop()
            loop.remove_reader(listening.fileno())
            loop.call_later(_RETRY_SECONDS, self._watch, listening)
            return
        with contextlib.suppress(OSError):  # already reset; its first read will say so
            tune(sock)
        self._accepted(sock, address[0])
