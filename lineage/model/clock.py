"""The time that orders statements and definitions, in microseconds since the epoch.

It is the system's time, except that it never goes back. Which definition a statement saw, and which version of a table
it read, are decided by comparing times, so a clock that was set back an hour would put an hour's work out of order.
After such a step this clock is ahead of the system's, and runs a tenth slower until the two meet again.

The relay dates statements and the recorder dates readings, so the two processes share that lead through a file.
"""

from __future__ import annotations

import logging
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

log = logging.getLogger(__name__)

# All times below are in nanoseconds.
_SMALLEST_STEP = 1_000_000
_READ_EVERY = 1_000_000_000
_SLOWER_BY = 10  # one part in so many


class _Lead(NamedTuple):
    offset: int  # the system's time less the monotonic time. Only a step changes it.
    since: int = 0  # the system's time at the last step
    amount: int = 0  # how far ahead of the system's clock this one was then

    def at(self, system: int) -> int:
        return system + max(self.amount - (system - self.since) // _SLOWER_BY, 0) if self.amount else system

    def after_step(self, offset: int, system: int) -> _Lead:
        without_step = self.at(system - offset + self.offset)
        return _Lead(offset, system, max(without_step - system, 0))


class Clock:
    def __init__(self) -> None:
        self._lead = _Lead(_offset())
        self._lock = threading.Lock()
        self._file: Path | None = None
        self._shared = b""  # what the file last held
        self._read_at = 0  # when the file is next due to be read

    def share_through(self, file: Path) -> None:
        """The monotonic time starts anew with the machine, so an offset that the file holds now says nothing."""
        self._file = file
        self._read()
        self._lead = self._lead._replace(offset=_offset())

    def now(self) -> int:
        system, steady, lead = time.time_ns(), time.monotonic_ns(), self._lead
        if steady >= self._read_at or not -_SMALLEST_STEP < system - steady - lead.offset < _SMALLEST_STEP:
            with self._lock:
                self._follow_step()
            system, lead = time.time_ns(), self._lead
        return (lead.at(system) if lead.amount else system) // 1000

    def _follow_step(self) -> None:
        """The first process to notice a step says what the lead is. The other finds that the file explains the step."""
        self._read()
        self._read_at, offset = time.monotonic_ns() + _READ_EVERY, _offset()
        if abs(step := offset - self._lead.offset) >= _SMALLEST_STEP:
            former, self._lead = self._lead, self._lead.after_step(offset, time.time_ns())
            if former.amount or self._lead.amount:
                self._write()
            if abs(step) >= _READ_EVERY:
                seconds, ahead = step / 1e9, self._lead.amount / 1e9
                log.warning("the system's clock has stepped by %+.0f s; records are %.0f s ahead", seconds, ahead)

    def _read(self) -> None:
        with suppress(OSError, msgspec.DecodeError):
            if self._file and (data := self._file.read_bytes()) != self._shared:
                self._lead, self._shared = msgspec.json.decode(data, type=_Lead), data

    def _write(self) -> None:
        """If the file cannot be written, each process still works out the same lead by itself."""
        if self._file:
            with suppress(OSError):
                draft, data = self._file.with_suffix(f".{os.getpid()}"), msgspec.json.encode(self._lead)
                draft.write_bytes(data)
                draft.replace(self._file)
                self._shared = data


def _offset() -> int:
    """The process may be interrupted between its looks at the two clocks, so take the quickest of a few tries."""
    tries = [(time.monotonic_ns(), time.time_ns(), time.monotonic_ns()) for _ in range(3)]
    _, offset = min((after - before, system - after) for before, system, after in tries)
    return offset


_clock = Clock()
now = _clock.now
share_through = _clock.share_through
