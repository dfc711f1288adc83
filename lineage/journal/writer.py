"""Appending to the journal. An append is a copy into mapped memory: it outlives the process and waits for nothing."""

from __future__ import annotations

import logging
import mmap
import os
import secrets
import threading
from contextlib import suppress
from pathlib import Path
from time import monotonic, time_ns
from typing import NamedTuple
from zlib import crc32

from lineage import capture
from lineage.journal.files import (
    CONTROL,
    DROPPED,
    END,
    HEAD,
    JOURNALLED,
    MARK,
    SEAL,
    Control,
    JournalError,
    Segment,
    segment_path,
    segments,
)
from lineage.journal.reader import read_frames
from lineage.journal.settings import JournalSettings

logger = logging.getLogger(__name__)

_SEGMENT_BYTES = 8 * 1024**2
_RETRY_SECONDS = 0.05
# A power loss can take positions from the journal that clients and the store already know as ids. Each start
# therefore leaps past anything that can have been written since the last fsync.
_LEAP = 1 << 26

_FULL = "the journal is full"
_HEADER_BYTES = SEAL.size + HEAD.size
_seal, _head = SEAL.pack, HEAD.pack


class _Event(NamedTuple):
    kind: int
    key: int
    payload: bytes


class Refused(Exception):
    """A statement cannot be recorded, and the operator prefers a failed statement to an unrecorded one."""

    def __init__(self, cause: str = _FULL) -> None:
        super().__init__(f"lineage-gateway cannot record the statement: {cause}, and on_full is refuse")
        self.cause = cause


class Journal:
    """The one writer of a directory, used from one thread."""

    def __init__(self, directory: Path, settings: JournalSettings | None = None) -> None:
        self._directory = directory
        self._settings = settings or JournalSettings()
        try:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._control, self._end, self._journalled = _recover(directory)
        except OSError as error:
            raise JournalError(f"cannot open the journal in {directory}: {error.strerror}") from error
        self.id = self._control.id
        self.refuses = self._settings.on_full == "refuse"
        self._counters = self._control.counters
        self._counters[JOURNALLED] = self._journalled
        self._last_key = self._end
        self._segment = mmap.mmap(-1, 1)
        self._limit = 0  # Past this position a new segment is due. The room behind it is a reserve for outcomes.
        self._reserve_limit = 0
        self._retry_at = 0.0
        self._full = False
        self._owed: list[_Event] = []  # endings that found no room
        self._closed = threading.Event()
        self._syncer = threading.Thread(target=self._sync_until_closed, name="journal-fsync", daemon=True)
        self.append_eventually(capture.STARTED, 0, b"")
        self._syncer.start()

    def new_key(self) -> int:
        """A key that no other connection in this journal has."""
        self._last_key += 1
        return self._last_key

    def append(self, kind: int, key: int, payload: bytes, statements: int = 0, reserve: bool | None = None) -> int:
        """Write an event that sends `statements` statements, and return its position.

        With no room it returns 0 and counts those statements as dropped, or raises `Refused` if so configured.
        The last of the room is a reserve, so that running statements still get their outcomes. By default only events
        that send no statement may use it.
        """
        size = _HEADER_BYTES + len(payload)
        if self._end + size > self._limit and not self._make_room(size, not statements if reserve is None else reserve):
            self.drop(statements)
            return 0
        position = self._end
        self._journalled = total = self._journalled + statements
        body = _head(time_ns() // 1000, total, statements, kind, key) + payload
        self._segment.write(_seal(MARK, len(body), crc32(body)) + body)
        self._end = self._counters[END] = position + size
        if statements:
            self._counters[JOURNALLED] = total
        return position

    def append_eventually(self, kind: int, key: int, payload: bytes) -> None:
        """Write an event that ends something, now or else first thing when there is room again."""
        if not self.append(kind, key, payload):
            self._owed.append(_Event(kind, key, payload))

    def catch_up(self) -> None:
        """Write the endings that found no room, if there is some now. With no more traffic, nothing else would."""
        if self._owed:
            self._make_room(0, reserve=False)

    def has_room(self) -> bool:
        """Whether the reserve is still untouched."""
        return self._end <= self._limit or self._make_room(0, reserve=False)

    def drop(self, statements: int, cause: str = _FULL) -> None:
        """Count statements that go to the engine with no record, or raise `Refused` if so configured."""
        if statements and self.refuses:
            raise Refused(cause)
        self.count_dropped(statements)

    def count_dropped(self, statements: int) -> None:
        self._counters[DROPPED] += statements

    def close(self) -> None:
        if self._closed.is_set():
            return
        self.catch_up()
        self._closed.set()
        self._syncer.join()
        self._limit = self._reserve_limit = 0
        self._segment.close()

    def _make_room(self, size: int, reserve: bool) -> bool:
        while self._rotate(size):
            owed, self._owed = self._owed, []
            for event in owed:
                self.append_eventually(*event)
            if self._end + size <= self._limit:
                return True
        return reserve and not self._owed and self._end + size <= self._reserve_limit

    def _rotate(self, size: int) -> bool:
        if self._closed.is_set() or monotonic() < self._retry_at:
            return False
        usual = min(_SEGMENT_BYTES, self._settings.max_bytes // 4)
        reserve = usual // 8
        length = max(usual, size + 2 * reserve)
        try:
            segment = self._new_segment(length)
        except OSError as error:
            self._note_full(error.strerror or str(error))
            return False
        if self._full:
            logger.warning("the journal has room again")
        self._segment.close()
        self._segment, self._full = segment, False
        self._reserve_limit = self._end + length
        self._limit = self._reserve_limit - reserve
        return True

    def _new_segment(self, length: int) -> mmap.mmap:
        # The newest segment stays on disk even when it has all been read, so it cannot count against its successor.
        if sum(segment.size for segment in segments(self._directory)[:-1]) + length > self._settings.max_bytes:
            raise OSError("it has reached its size limit")
        path = segment_path(self._directory, self.id, self._end)
        draft = self._directory / "segment.new"
        try:
            with open(os.open(draft, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600), "r+b", buffering=0) as file:
                _allocate(file.fileno(), length)
                segment = mmap.mmap(file.fileno(), length)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        return segment

    def _note_full(self, cause: str) -> None:
        self._retry_at = monotonic() + _RETRY_SECONDS
        if not self._full:
            effect = "refused" if self.refuses else "relayed and counted as gaps"
            logger.error("the journal cannot grow (%s); statements are %s", cause, effect)
        self._full = True

    def _sync_until_closed(self) -> None:
        synced = 0
        closed = False
        while not closed:
            closed = self._closed.wait(self._settings.fsync_seconds)
            end = self._end
            if end > synced:
                with suppress(OSError):  # Tried again at the next tick.
                    self._sync_from(synced)
                    synced = end

    def _sync_from(self, position: int) -> None:
        changed = [segment.path for segment in segments(self._directory) if segment.start + segment.size > position]
        for path in (*changed, self._directory / CONTROL, self._directory):
            with suppress(FileNotFoundError):
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)


def _allocate(descriptor: int, length: int) -> None:
    """Reserve the blocks: on a full disk, a write to a mapped hole would kill the process with SIGBUS."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(descriptor, 0, length)
    else:
        with open(descriptor, "wb", closefd=False) as file:
            file.write(bytes(length))


def _recover(directory: Path) -> tuple[Control, int, int]:
    """The control page, the position at which to go on, and the statements journalled so far."""
    found = segments(directory)
    control = Control.open(directory, writable=True) or Control.create(
        directory, found[-1].journal_id if found else secrets.token_hex(5)
    )
    end, journalled = control.counters[END], control.counters[JOURNALLED]
    if found:
        end = max(end, found[-1].start + found[-1].size)
        journalled = max(journalled, _last_total(found[-1]))
    return control, (end // _LEAP + 2) * _LEAP if end else _LEAP, journalled


def _last_total(segment: Segment) -> int:
    total, position = 0, segment.start
    while position < segment.start + segment.size:
        frames, position = read_frames(segment, position, segment.start + segment.size)
        total = frames[-1].journalled if frames else total
    return total
