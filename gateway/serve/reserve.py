"""Reserves what a gateway must have to itself: its data directory and its ports."""

from __future__ import annotations

import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from gateway.errors import GatewayError
from gateway.settings import Address, Settings, show_address
from gateway.tokens import make_data_directory

_LOCK_WAIT_SECONDS = 5.0


@contextmanager
def lock_data_directory(directory: Path) -> Iterator[int]:
    """Yields the descriptor that holds the lock. Waits a little, so that a quick restart works."""
    make_data_directory(directory)
    lock = os.open(directory / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while not _try_lock(lock):
            if time.monotonic() > deadline:
                owner = os.pread(lock, 20, 0).decode(errors="replace").strip() or "unknown"
                raise GatewayError(f"the data directory {directory} is in use by another gateway (process {owner})")
            time.sleep(0.05)
        with suppress(OSError):  # A full disk must not keep the relay from starting.
            os.pwrite(lock, f"{os.getpid():<19}\n".encode(), 0)
        yield lock
    finally:
        os.close(lock)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def reserve_addresses(settings: Settings) -> Settings:
    """Check that every port is free, and choose one for each port 0, so that a restarted child keeps it."""
    owners: dict[Address, str] = {}
    with ExitStack() as held:

        def reserve(address: Address, purpose: str) -> Address:
            if address in owners:
                raise GatewayError(f"{owners[address]} and {purpose} cannot both listen on {show_address(address)}")
            reserved = address[0], held.enter_context(listen(address, purpose)).getsockname()[1]
            owners[reserved] = purpose
            return reserved

        upstreams = {
            name: replace(each, relay=replace(each.relay, listen=reserve(each.relay.listen, f"the upstream {name}")))
            for name, each in settings.upstreams.items()
        }
        _refuse_loops(settings, owners)
        api = replace(settings.api, listen=reserve(settings.api.listen, "the API"))
    return replace(settings, upstreams=upstreams, api=api)


def listen(address: Address, purpose: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        return socket.create_server(socket.getaddrinfo(*address, family)[0][4][:2], family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number).lower() if number > 0 else "unknown host"
        raise GatewayError(f"cannot listen on {show_address(address)} for {purpose}: {reason}") from None


def _refuse_loops(settings: Settings, listeners: dict[Address, str]) -> None:
    """An upstream at our own port would relay to itself. A store there would make a new statement for each record."""
    local = {"localhost", "127.0.0.1", "0.0.0.0"}
    servers = {f"the upstream {name}": (each.host, each.port) for name, each in settings.engines.items()}
    with suppress(ValueError):  # The store reports its own bad URL.
        if (store := urlsplit(settings.store_location)).hostname:
            servers["the store"] = store.hostname, store.port or 5432
    for name, (server_host, server_port) in servers.items():
        for host, port in listeners:
            if port == server_port and (host == server_host or {host, server_host} <= local):
                raise GatewayError(f"{name} points at the gateway's own port {port}")
