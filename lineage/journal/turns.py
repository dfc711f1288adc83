"""How the relays of a handover take turns at one journal."""

from __future__ import annotations

import fcntl
import mmap
import os
from pathlib import Path

_WORD = 8


class Turns:
    """A lock, which the kernel frees if its holder is killed, and a count of the segments begun under it."""

    def __init__(self, directory: Path) -> None:
        self._descriptor = os.open(directory / "turns", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            if os.fstat(self._descriptor).st_size < _WORD:
                os.pwrite(self._descriptor, bytes(_WORD), 0)
            self._page = mmap.mmap(self._descriptor, _WORD)
        except OSError:
            os.close(self._descriptor)
            raise
        self._rotations = memoryview(self._page).cast("Q")
        self._seen = -1

    def take(self) -> bool:
        """Wait for our turn. True if another writer may have begun a segment since our last."""
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        seen, self._seen = self._seen, self._rotations[0]
        return seen != self._seen

    def give(self) -> None:
        fcntl.flock(self._descriptor, fcntl.LOCK_UN)

    def announce_rotation(self) -> None:
        """Comes before the segment is made, so that the others look for it even if its maker is then killed."""
        self._seen = self._rotations[0] = self._seen + 1

    def close(self) -> None:
        self._rotations.release()
        self._page.close()
        os.close(self._descriptor)
