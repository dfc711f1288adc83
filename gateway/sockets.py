"""TCP as both relays need it: listening, reaching a name with several addresses, and noticing a dead peer."""

from __future__ import annotations

import asyncio
import errno
import socket
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

BACKLOG = 65_535  # The kernel lowers it to net.core.somaxconn.

_NO_SUCH_ADDRESS = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL)  # `localhost` names ::1 even where IPv6 is off
_HEAD_START_SECONDS = 0.25  # of one address over the next, as RFC 8305 advises
_PROBES = 3
_CHECKS_AT_ONCE = 100
_KEEP_IDLE: int = getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", 0)  # the latter on macOS


class Peer(NamedTuple):
    """One address of a host."""

    name: str
    family: int
    address: Any


def listen(host: str, port: int) -> list[socket.socket]:
    """One socket for each address of the host, all on the same port."""
    sockets = []
    with ExitStack() as unless_all_bind:
        found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        for family, *_, address in dict.fromkeys(found):
            try:
                sock = socket.create_server((address[0], port, *address[2:]), family=family, backlog=BACKLOG)
            except OSError as error:
                if error.errno not in _NO_SUCH_ADDRESS:
                    raise
            else:
                sockets.append(unless_all_bind.enter_context(sock))
                port = sock.getsockname()[1]
        if not sockets:
            raise OSError(errno.EADDRNOTAVAIL, host)
        unless_all_bind.pop_all()
    return sockets


def tune(sock: socket.socket, keepalive_seconds: float) -> None:
    """Keepalive matters here: the server's own probes reach only the gateway, so it cannot see a client vanish."""
    interval = max(int(keepalive_seconds / (2 * _PROBES)), 1)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    sock.setsockopt(socket.IPPROTO_TCP, _KEEP_IDLE, max(int(keepalive_seconds) - _PROBES * interval, 1))
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, interval)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, _PROBES)


async def resolve(host: str, port: int) -> list[Peer]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(Peer(host, family, address) for family, *_, address in found))


async def connect(peers: list[Peer], keepalive_seconds: float) -> tuple[socket.socket, Peer]:
    """The first to answer. One that is dark holds the next up only for its head start."""
    if len(peers) == 1:
        return await _connect(peers[0], keepalive_seconds)
    waiting = list(peers)
    attempts: set[asyncio.Task[tuple[socket.socket, Peer]]] = set()
    try:
        while True:
            if waiting:
                attempts.add(asyncio.create_task(_connect(waiting.pop(0), keepalive_seconds)))
            patience = _HEAD_START_SECONDS if waiting else None
            done, _ = await asyncio.wait(attempts, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
            for attempt in done:
                attempts.remove(attempt)
                if not attempt.exception() or not (attempts or waiting):
                    return attempt.result()
    finally:
        for attempt in attempts:
            if not attempt.cancel() and not attempt.exception():
                attempt.result()[0].close()


async def _connect(peer: Peer, keepalive_seconds: float) -> tuple[socket.socket, Peer]:
    sock = socket.socket(peer.family, socket.SOCK_STREAM)
    try:
        sock.setblocking(False)
        tune(sock, keepalive_seconds)
        await asyncio.get_running_loop().sock_connect(sock, peer.address)
    except BaseException:
        sock.close()
        raise
    return sock, peer


async def watch_peers(transports: Callable[[], Iterable[asyncio.BaseTransport]], keepalive_seconds: float) -> None:
    """Keepalive probes only a connection with nothing in flight. Any other is retried for a quarter of an hour.

    TCP_USER_TIMEOUT shortens that, but it also ends a live peer that has stopped reading, as a server does while a
    pipelined statement waits for a lock. So it is set only while packets go unanswered.
    """
    while sys.platform == "linux":
        await asyncio.sleep(min(keepalive_seconds / 4, 5))
        for index, transport in enumerate(list(transports()), start=1):
            with suppress(OSError, AttributeError):  # It has just been closed.
                _limit_if_silent(transport.get_extra_info("socket"), keepalive_seconds)
            if index % _CHECKS_AT_ONCE == 0:
                await asyncio.sleep(0)


def _limit_if_silent(sock: socket.socket, seconds: float) -> None:
    _, _, retransmissions, unanswered_probes = sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 4)
    silent = retransmissions > 0 or unanswered_probes > 1
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(seconds * 1000) if silent else 0)
