"""How a login, in the relay's process, has the watcher check its database for stamps.

The stamp parameter has to be in the startup packet, and stamps may have been installed while the watcher slept. The
two processes speak through files. A lock on a file goes with its process, so neither is misled by one that was killed.

    NAME.running     locked while the watcher's process lives
    NAME.watching    locked while the watcher is connected, and so keeps the list of databases up to date by itself
    NAME.logins/     an empty file for each database that a login waits for; the watcher removes it when it has looked

A login also rings that folder's `Bell`, which wakes the watcher.
"""

from __future__ import annotations

import asyncio
import fcntl
import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Literal

from lineage.model.bell import Bell
from lineage.stamps.databases import StampedDatabases

log = logging.getLogger(__name__)

WatcherState = Literal["running", "watching"]

FRESH_SECONDS = 0.5  # An answer also serves the logins that follow it this soon.
_DISK_SECONDS = 0.5
_ANSWER_SECONDS = 3.0
_PAUSE_SECONDS = 10.0  # After one login has waited in vain, the next ones do not wait.
_POLL_SECONDS = 0.005
_LONGEST_NAME = 63  # in bytes; PostgreSQL cuts a longer one


class LoginFiles:
    def __init__(self, stamped: StampedDatabases) -> None:
        self._directory, self._name = stamped.directory, stamped.upstream.name
        self._requests = self._directory / f"{self._name}.logins"

    @contextmanager
    def announcing(self, state: WatcherState) -> Iterator[None]:
        """On a volume that cannot be written it announces nothing, and no login waits."""
        with ExitStack() as stack:
            with suppress(OSError):
                self._requests.mkdir(parents=True, exist_ok=True)
                fcntl.flock(stack.enter_context(self._lock_file(state).open("a+b")), fcntl.LOCK_EX)
            yield

    def is_announced(self, state: WatcherState) -> bool:
        try:
            with self._lock_file(state).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def request(self, database: str) -> Path:
        """A client chooses the name, so it goes into the path as hex digits."""
        return self._requests / database.encode(errors="replace")[:_LONGEST_NAME].hex()

    def ask(self, request: Path) -> None:
        request.touch()
        with closing(self.bell()) as bell:
            bell.ring()

    def bell(self) -> Bell:
        return Bell(self._requests)

    def requests(self) -> dict[Path, str]:
        """Each with its database."""
        found = {}
        with suppress(OSError):
            for path in self._requests.iterdir():
                with suppress(ValueError):
                    found[path] = bytes.fromhex(path.name).decode(errors="replace")
        return found

    def _lock_file(self, state: WatcherState) -> Path:
        return self._directory / f"{self._name}.{state}"


class LoginCheck:
    """The relay's side, for one upstream."""

    def __init__(self, stamped: StampedDatabases) -> None:
        self._stamped = stamped
        self._files = LoginFiles(stamped)
        self._checks: dict[str, asyncio.Task[None]] = {}  # by database: those under way, and those that are fresh
        self._paused_until = 0.0
        self._disk = ThreadPoolExecutor(1, "stamps")  # A write to a frozen volume must not hold up the relay's loop.

    async def startup_parameter(self, database: str) -> tuple[str, str] | None:
        """A database that is known to have stamps needs no check, since the parameter does no harm without them."""
        if (parameter := self._stamped.startup_parameter(database)) or not self._needs_check():
            return parameter
        if database not in self._checks:
            self._checks[database] = asyncio.create_task(self._check(database))
        await asyncio.shield(self._checks[database])
        return self._stamped.startup_parameter(database)

    def _needs_check(self) -> bool:
        files = self._files
        if time.monotonic() < self._paused_until or files.is_announced("watching"):
            return False
        return files.is_announced("running")

    async def _check(self, database: str) -> None:
        loop, request = asyncio.get_running_loop(), self._files.request(database)
        try:
            await asyncio.wait_for(loop.run_in_executor(self._disk, self._files.ask, request), _DISK_SECONDS)
            async with asyncio.timeout(_ANSWER_SECONDS):
                while request.exists():
                    await asyncio.sleep(_POLL_SECONDS)
        except OSError:  # A timeout is one too.
            if time.monotonic() >= self._paused_until:
                log.warning("a login to upstream %s goes ahead with no check for stamps", self._stamped.upstream.name)
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
        loop.call_later(FRESH_SECONDS, self._checks.pop, database)
