"""Holds what a gateway must have to itself: its data directory and its ports."""

from __future__ import annotations

import fcntl
import os
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from gateway import sockets
from gateway.errors import GatewayError
from gateway.serve.messages import Plan
from gateway.settings import Address, Settings, show_address
from gateway.tokens import make_data_directory

_LOCK_WAIT_SECONDS = 5.0


@contextmanager
def lock_data_directory(directory: Path) -> Iterator[int]:
    """Yields the descriptor that holds the lock. Waits a little, so that a quick restart works."""
    make_data_directory(directory)
    lock = _open_lock(directory)
    try:
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while not _try_lock(lock):
            if time.monotonic() > deadline:
                owner = _owner(lock)
                raise GatewayError(f"the data directory {directory} is in use by another gateway (process {owner})")
            time.sleep(0.05)
        with suppress(OSError):  # A full disk must not keep the relay from starting.
            os.pwrite(lock, f"{os.getpid():<19}\n".encode(), 0)
        yield lock
    finally:
        os.close(lock)


def process_holding(directory: Path) -> str | None:
    """The process id of the gateway that has this data directory, if one is running."""
    try:
        lock = os.open(directory / "lock", os.O_RDONLY)
    except OSError:
        return None
    try:
        return None if _try_lock(lock) else _owner(lock)
    finally:
        os.close(lock)


def _open_lock(directory: Path) -> int:
    """On a volume that is read-only or full, the file is locked as it is, or else the directory."""
    with suppress(OSError):
        return os.open(directory / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    return os.open(directory / "lock" if (directory / "lock").exists() else directory, os.O_RDONLY)


def _owner(lock: int) -> str:
    with suppress(OSError):
        return os.pread(lock, 20, 0).decode(errors="replace").strip() or "unknown"
    return "unknown"


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Ports:
    """The listening sockets. The supervisor keeps them, so clients queue while a child is restarted or replaced."""

    def __init__(self) -> None:
        self._sockets: dict[tuple[Address, str], list[socket.socket]] = {}

    def bind(self, plan: Plan) -> None:
        for addresses in plan.addresses.values():
            for purpose, address in addresses.items():
                if _key(purpose, address) not in self._sockets:
                    self._sockets[_key(purpose, address)] = _listen(address, purpose)

    def address(self, purpose: str, configured: Address) -> Address:
        """With the port that was chosen for a 0."""
        return configured[0], self._sockets[_key(purpose, configured)][0].getsockname()[1]

    def descriptors(self, addresses: Mapping[str, Address]) -> dict[str, list[int]]:
        return {
            purpose: [sock.fileno() for sock in self._sockets[_key(purpose, address)]]
            for purpose, address in addresses.items()
        }

    def keep(self, plan: Plan) -> None:
        """Close those that the plan does not need."""
        needed = {_key(*each) for addresses in plan.addresses.values() for each in addresses.items()}
        self._close(self._sockets.keys() - needed)

    def release(self, addresses: Mapping[str, Address]) -> None:
        self._close({_key(*each) for each in addresses.items()})

    def close(self) -> None:
        self._close(set(self._sockets))

    def _close(self, keys: set[tuple[Address, str]]) -> None:
        for key in keys:
            for sock in self._sockets.pop(key):
                sock.close()


def _key(purpose: str, address: Address) -> tuple[Address, str]:
    """Several may ask for port 0, and each keeps the one that it got."""
    return address, "" if address[1] else purpose


def check_addresses(settings: Settings, addresses: Mapping[str, Address]) -> None:
    owners: dict[Address, str] = {}
    for purpose, address in addresses.items():
        if address[1] and owners.setdefault(address, purpose) != purpose:
            raise GatewayError(f"{owners[address]} and {purpose} cannot both listen on {show_address(address)}")
    _refuse_loops(settings, [listener.relay.listen for listener in settings.upstreams.values()])


def _listen(address: Address, purpose: str) -> list[socket.socket]:
    try:
        return sockets.listen(*address)
    except (OSError, UnicodeError) as error:
        reason = why_not_listening(error)
        raise GatewayError(f"cannot listen on {show_address(address)} for {purpose}: {reason}") from None


def why_not_listening(error: OSError | UnicodeError) -> str:
    number = getattr(error, "errno", None) or 0
    return os.strerror(number).lower() if number > 0 else "unknown host"


def _refuse_loops(settings: Settings, listeners: list[Address]) -> None:
    """An upstream at our own port would relay to itself. A store there would make a new statement for each record."""
    local = {"localhost", "127.0.0.1", "0.0.0.0"}
    servers = [(f"the upstream {name}", *host) for name, each in settings.engines.items() for host in each.hosts]
    with suppress(ValueError):  # The store reports its own bad URL.
        if (store := urlsplit(settings.store_location)).hostname:
            servers.append(("the store", store.hostname, store.port or 5432))
    for name, server_host, server_port in servers:
        for host, port in listeners:
            if port == server_port and (host == server_host or {host, server_host} <= local):
                raise GatewayError(f"{name} points at the gateway's own port {port}")
