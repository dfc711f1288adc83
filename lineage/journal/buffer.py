"""A journal in shared memory, in front of the one on disk.

A write to a mapped file waits while its volume is frozen, and nothing tells beforehand. So the relay writes the same
files in /dev/shm, where they outlive any kill, and `Copier` moves each byte to the same position on disk. The recorder
records from the disk alone.
"""

from __future__ import annotations

import logging
import os
import secrets
import shutil
import stat
import threading
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from lineage.journal.disk import Syncer, create_segment
from lineage.journal.files import (
    DROPPED,
    END,
    JOURNALLED,
    PAUSE_SECONDS,
    Control,
    JournalError,
    JournalStatus,
    Segment,
    segments,
    status_of,
)
from lineage.journal.reader import JournalReader, last_written
from lineage.journal.settings import JournalSettings
from lineage.model.bell import Bell

logger = logging.getLogger(__name__)

SHARED_MEMORY = Path("/dev/shm")
_MOST_BYTES = 128 * 1024**2
LEAST_FREE_BYTES = 32 * 1024**2
_CHUNK = 1024**2
_REPLY_SECONDS = 0.002  # A statement rings the bell, and most have their outcome this soon after.
_LONGEST_BUSY_SECONDS = 0.02  # between two copies in steady traffic
_IDLE_SECONDS = 0.25
_COPIED = "copied"  # in the buffer: its journal has been on disk
_IN_USE = "buffered"  # on disk: a buffer may hold more


def buffer_of(directory: Path) -> Path:
    """Named by the data directory's inode, which is the same by whatever path it is reached."""
    data = directory.parent.stat()
    return SHARED_MEMORY / f"lineage-journal-{data.st_dev:x}-{data.st_ino:x}"


def buffer_settings(settings: JournalSettings) -> JournalSettings:
    return replace(settings, max_bytes=min(settings.max_bytes, _MOST_BYTES))


def journal_status(directory: Path) -> JournalStatus | None:
    """Where the writer stands, from any process. None if nothing has been written here yet."""
    on_disk = status_of(directory)
    if buffered := _buffered_status(directory, on_disk):
        return replace(buffered, size=on_disk.size if on_disk else 0)
    return on_disk


def open_reader(directory: Path) -> JournalReader:
    """A reader that can also peek into the buffer, if there is one."""
    buffered = _buffered_status(directory, status_of(directory))
    return JournalReader(directory, buffer=JournalReader(buffer_of(directory)) if buffered else None)


def open_buffer(directory: Path, settings: JournalSettings) -> bool:
    """Make the buffer, or take up the one that a killed gateway left. False if the relay is to write to the disk."""
    wanted = settings.buffer and settings.on_full == "continue"
    if _buffered_status(directory, status_of(directory)):
        if not wanted:
            with closing(Copier(directory, settings)) as copier:
                copier.copy()
        return wanted or not close_buffer(directory)
    if (directory / _IN_USE).exists():
        logger.error("the journal's buffer was lost with its machine or container; the last statements may be missing")
    with suppress(OSError):
        (directory / _IN_USE).unlink()
    try:
        shutil.rmtree(buffer_of(directory), ignore_errors=True)  # of a journal that has been deleted
        if wanted:
            _create(directory)
    except OSError as error:
        cause = error.strerror or error
        logger.warning("the journal has no buffer in %s (%s), so a stalled disk stalls queries", SHARED_MEMORY, cause)
        return False
    return wanted


def close_buffer(directory: Path) -> bool:
    """Remove the buffer, unless it holds something that the disk does not."""
    on_disk = status_of(directory)
    if buffered := _buffered_status(directory, on_disk):
        if buffered.size and not (on_disk and (on_disk.end, on_disk.dropped) == (buffered.end, buffered.dropped)):
            return False
        with suppress(OSError):
            (directory / _IN_USE).unlink()
        shutil.rmtree(buffer_of(directory), ignore_errors=True)
    return True


def _buffered_status(directory: Path, on_disk: JournalStatus | None) -> JournalStatus | None:
    """None unless there is a buffer that continues this very journal. Anyone may make a folder in /dev/shm."""
    with suppress(OSError):
        buffer = buffer_of(directory)
        found = buffer.lstat()
        ours = stat.S_ISDIR(found.st_mode) and found.st_uid in (os.geteuid(), directory.parent.stat().st_uid)
        if ours and (status := status_of(buffer)):
            if on_disk:
                return status if status.id == on_disk.id and status.end >= on_disk.end else None
            kept = segments(directory) if directory.exists() else []  # The control page alone may be lost.
            return status if (kept[-1].journal_id == status.id if kept else not (buffer / _COPIED).exists()) else None
    return None


def _create(directory: Path) -> None:
    if shutil.disk_usage(SHARED_MEMORY).free < LEAST_FREE_BYTES:
        raise OSError("it has too little room")
    written = last_written(directory)
    buffer_of(directory).mkdir(mode=0o700)
    with closing(Control.create(buffer_of(directory), written.id or secrets.token_hex(5))) as control:
        # A lost buffer may have given out ids this far beyond the disk's end.
        control.counters[END] = written.end and written.end + 2 * _MOST_BYTES
        control.counters[JOURNALLED], control.counters[DROPPED] = written.journalled, written.dropped


class Copier:
    """Moves what is in the buffer to the disk. It may be killed at any instant."""

    def __init__(self, directory: Path, settings: JournalSettings) -> None:
        self._directory = directory
        self._buffer = buffer_of(directory)
        self._settings = settings
        self._source = JournalReader(self._buffer)
        self._control: Control | None = None
        self._syncer = Syncer(directory, settings.fsync_seconds, self._copied)
        self._recorder_bell: Bell | None = None
        self._failing = False

    def run(self, stop: threading.Event) -> None:
        """Copy until `stop` is set: at once after a pause, and less often the longer that the traffic lasts."""
        with closing(Bell(self._buffer)) as bell:
            bell.listen()
            bell.ring_when(stop)
            pause, seen = PAUSE_SECONDS, 0
            while not stop.is_set():
                if bell.wait(pause):
                    stop.wait(_REPLY_SECONDS)
                    pause = PAUSE_SECONDS
                elif self._source.end != seen or self._failing:
                    pause = min(2 * pause, _LONGEST_BUSY_SECONDS)
                else:
                    pause = _IDLE_SECONDS
                seen = self._source.end
                self.copy()
        self.copy()

    def copy(self) -> None:
        """Copy all that the disk has room for. The rest waits in the buffer."""
        try:
            self._copy(self._control or self._open_disk())
        except (OSError, JournalError) as error:
            if not self._failing:
                cause = getattr(error, "strerror", None) or error
                logger.error("the journal on disk cannot grow (%s); statements wait in its buffer", cause)
            self._failing = True
        else:
            if self._failing:
                logger.warning("the journal on disk has room again")
            self._failing = False

    def close(self) -> None:
        self._syncer.close()
        self._source.close()
        if self._control:
            self._control.close()
        if self._recorder_bell:
            self._recorder_bell.close()

    def _copied(self) -> int:
        return self._control.counters[END] if self._control else 0

    def _open_disk(self) -> Control:
        self._directory.mkdir(mode=0o700, exist_ok=True)
        (self._directory / _IN_USE).touch(0o600)
        control = Control.open(self._directory, writable=True) or Control.create(self._directory, self._source.id)
        (self._buffer / _COPIED).touch(0o600)
        self._control, self._recorder_bell = control, Bell(self._directory)
        return control

    def _copy(self, control: Control) -> None:
        source, counters = self._source, control.counters
        dropped, journalled, end = source.dropped, source.journalled, source.end
        if counters[DROPPED] != dropped:
            counters[DROPPED] = dropped
        found = [segment for segment in segments(self._buffer) if segment.start < end] if counters[END] < end else []
        for segment, following in zip(found, [*(each.start for each in found[1:]), end], strict=False):
            start, stop = max(counters[END], segment.start), min(following, segment.start + segment.size)
            if start < stop:
                self._write(segment, start, stop)
            # A relay that was killed leaves a leap, and the recorder would take an end within that for damage.
            if start < stop == following:
                counters[END] = stop
                source.erase_until(stop)
        if found:
            counters[JOURNALLED] = journalled
        if found and self._recorder_bell:
            self._recorder_bell.ring()

    def _write(self, segment: Segment, start: int, stop: int) -> None:
        path = self._directory / segment.path.name
        if not path.exists():
            create_segment(path, segment.size, self._settings.max_bytes)
        with open(segment.path, "rb", buffering=0) as source, open(path, "r+b") as target:
            target.seek(start - segment.start)
            for position in range(start, stop, _CHUNK):
                target.write(os.pread(source.fileno(), min(_CHUNK, stop - position), position - segment.start))
