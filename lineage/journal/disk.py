"""Making segments and flushing them, for the writer and the copier alike."""

from __future__ import annotations

import mmap
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lineage.journal.files import CONTROL, segments


class SpareDescriptors:
    """Descriptors that are held for the journal, so that clients cannot take the last of them."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._held: list[int] = []
        self._take()

    @contextmanager
    def lent(self) -> Iterator[None]:
        self.close()
        try:
            yield
        finally:
            self._take()

    def close(self) -> None:
        while self._held:
            os.close(self._held.pop())

    def _take(self) -> None:
        with suppress(OSError):
            while len(self._held) < self._count:
                self._held.append(os.open(os.devnull, os.O_RDONLY))


def create_segment(path: Path, length: int, max_bytes: int) -> None:
    """The file appears at its full length or not at all. Raises OSError if there is no room."""
    # The newest segment stays on disk even when it has all been read, so it cannot count against its successor.
    if sum(segment.size for segment in segments(path.parent)[:-1]) + length > max_bytes:
        raise OSError("it has reached its size limit")
    draft = path.with_name("segment.new")
    try:
        with open(os.open(draft, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600), "r+b", buffering=0) as file:
            _allocate(file.fileno(), length)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def map_file(path: Path) -> mmap.mmap:
    with open(path, "r+b", buffering=0) as file:
        return mmap.mmap(file.fileno(), 0)


def _allocate(descriptor: int, length: int) -> None:
    """Reserve the blocks: on a full disk, a write to a mapped hole would kill the process with SIGBUS."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(descriptor, 0, length)
    else:
        with open(descriptor, "wb", closefd=False) as file:
            file.write(bytes(length))


class Syncer:
    """A thread that calls fsync on a timer, up to the position that `end` gives."""

    def __init__(self, directory: Path, seconds: float, end: Callable[[], int]) -> None:
        self._directory = directory
        self._seconds = seconds
        self._end = end
        self._spare = SpareDescriptors(1)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._sync_until_closed, name="journal-fsync", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._spare.close()

    def _sync_until_closed(self) -> None:
        synced = 0
        closed = False
        while not closed:
            closed = self._closed.wait(self._seconds)
            end = self._end()
            if end > synced:
                with suppress(OSError), self._spare.lent():  # Tried again at the next tick.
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
