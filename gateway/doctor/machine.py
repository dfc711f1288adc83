"""What the gateway needs of its own machine: a data directory, room, ports and file descriptors."""

from __future__ import annotations

import resource
import shutil
from collections.abc import Iterator
from pathlib import Path

from gateway import sockets
from gateway.doctor.findings import Finding, fault, ok, warning
from gateway.errors import GatewayError
from gateway.serve.messages import API
from gateway.serve.planner import relay_addresses
from gateway.serve.reserve import check_addresses, process_holding, why_not_listening
from gateway.settings import Settings, show_address
from lineage.journal.buffer import LEAST_FREE_BYTES, SHARED_MEMORY
from lineage.store.inspection import may_write, nearest_existing
from lineage.store.store import file_of

_MEGABYTE = 1024**2


def check(settings: Settings) -> Iterator[Finding]:
    yield _data_directory(settings)
    yield from _disk(settings)
    yield from _shared_memory(settings)
    yield from _ports(settings)
    yield from _file_descriptors(settings)


def _data_directory(settings: Settings) -> Finding:
    directory = settings.data_dir
    if directory.is_file() or not may_write(directory):
        return fault(
            f"This user cannot use {directory} as the data directory.",
            "Run as the gateway's user, or give --data-dir a directory that this user may write.",
        )
    return ok(f"The data directory {directory} can be {'written' if directory.exists() else 'made'}.")


def _disk(settings: Settings) -> Iterator[Finding]:
    store = file_of(settings.store_location)
    needed = settings.journal.max_bytes
    if store and _device(store) == _device(settings.data_dir):
        used = store.stat().st_size if store.exists() else 0
        needed += max(int(settings.retention.max_megabytes * _MEGABYTE) - used, 0)
    free = shutil.disk_usage(nearest_existing(settings.data_dir)).free
    if free < needed:
        yield warning(
            f"The data directory may grow by {needed // _MEGABYTE:,} MB, and its disk has {free // _MEGABYTE:,} MB.",
            "Make room, or lower retention.max_megabytes and journal.max_bytes.",
        )


def _device(path: Path) -> int:
    return nearest_existing(path).stat().st_dev


def _shared_memory(settings: Settings) -> Iterator[Finding]:
    if not (settings.journal.buffer and settings.journal.on_full == "continue"):
        return
    if not (SHARED_MEMORY.is_dir() and may_write(SHARED_MEMORY)):
        cause = "cannot be written"
    elif shutil.disk_usage(SHARED_MEMORY).free < LEAST_FREE_BYTES:
        cause = f"has less than {LEAST_FREE_BYTES // _MEGABYTE} MB free"
    else:
        return
    yield warning(
        f"{SHARED_MEMORY} {cause}, so the journal has no buffer, and a stalled disk would stall queries.",
        f"Mount a tmpfs of 256 MB at {SHARED_MEMORY}; with Docker, give --shm-size 256m.",
    )


def _ports(settings: Settings) -> Iterator[Finding]:
    addresses = relay_addresses(settings) | {API: settings.api.listen}
    try:
        check_addresses(settings, addresses)
    except GatewayError as error:
        yield fault(
            f"The addresses clash: {error}.", "Give each listener its own port, and each URL the real server's."
        )
        return
    if process := process_holding(settings.data_dir):
        yield ok(f"A gateway runs on this data directory (process {process}), so the ports were not tried.")
        return
    for purpose, address in addresses.items():
        try:
            for each in sockets.listen(*address):
                each.close()
        except (OSError, UnicodeError) as error:
            yield fault(
                f"Cannot listen on {show_address(address)} for {purpose}: {why_not_listening(error)}.",
                "Choose another `listen`, or stop the program that has the port.",
            )
        else:
            yield ok(f"{show_address(address)} is free for {purpose}.")


def _file_descriptors(settings: Settings) -> Iterator[Finding]:
    needed = 2 * sum(listener.relay.max_connections for listener in settings.upstreams.values())
    _, limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit != resource.RLIM_INFINITY and limit < needed:
        yield warning(
            f"The limit of {limit:,} open files allows about {limit // 2:,} clients, and max_connections allows more.",
            f"Raise the hard limit above {needed:,} (LimitNOFILE under systemd), or lower max_connections.",
        )
