"""The journal on disk, format 1.

A directory holds segments and one control page. A segment is named by the journal's id and the position of its first
byte, and holds frames back to back; the rest of it is zeros. The control page publishes how far the writer has got.
"""

from __future__ import annotations

import mmap
import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Final, NamedTuple

from lineage.model.errors import LineageError

FORMAT: Final = 1

MARK: Final = b"\xf1\x4c"  # starts every frame, so that a reader finds its way again after damage
SEAL: Final = struct.Struct("<2sII")  # the mark, then the length and CRC-32 of the rest of the frame
# Time in microseconds, statements journalled up to and including this frame, statements in it, kind, key.
HEAD: Final = struct.Struct("<qQIBQ")

# A writer rings the directory's `Bell` for a frame that follows a pause this long. So a reader that has seen the
# journal stand still for that time may sleep, and steady traffic pays for no ring.
PAUSE_SECONDS: Final = 0.005

CONTROL: Final = "control"
IDENTITY: Final = struct.Struct("<14sH10s6x")  # signature, format, journal id
SIGNATURE: Final = b"lineagejournal"
END, JOURNALLED, DROPPED = 0, 1, 2  # the counters behind the identity
CONTROL_SIZE: Final = IDENTITY.size + 3 * 8

_SEGMENT_NAME = re.compile(r"([0-9a-f]{10})-([0-9a-f]{16})\.segment")


class JournalError(LineageError):
    """The journal cannot be opened. The message names the cause."""


class Segment(NamedTuple):
    start: int
    size: int
    journal_id: str
    path: Path


@dataclass(frozen=True, slots=True)
class JournalStatus:
    id: str
    end: int
    relayed: int  # statements, the dropped ones included
    dropped: int
    size: int  # bytes on disk


class Control:
    """The control page, mapped. Each counter is written and read as one aligned word, so none is ever seen torn."""

    def __init__(self, page: mmap.mmap) -> None:
        self.id: str = IDENTITY.unpack_from(page)[2].decode()
        self.counters = memoryview(page)[IDENTITY.size :].cast("Q")
        self._page = page

    @classmethod
    def open(cls, directory: Path, *, writable: bool = False) -> Control | None:
        """None if the page is missing or damaged."""
        try:
            with open(directory / CONTROL, "r+b" if writable else "rb") as file:
                content = file.read(CONTROL_SIZE)
                if not _is_control(content, directory):
                    return None
                access = mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ
                return cls(mmap.mmap(file.fileno(), CONTROL_SIZE, access=access))
        except FileNotFoundError:
            return None

    @classmethod
    def create(cls, directory: Path, journal_id: str) -> Control:
        draft = directory / f"{CONTROL}.new"
        with open(os.open(draft, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600), "r+b", buffering=0) as file:
            file.write(IDENTITY.pack(SIGNATURE, FORMAT, journal_id.encode()).ljust(CONTROL_SIZE, b"\0"))
            os.fsync(file.fileno())
            draft.replace(directory / CONTROL)
            return cls(mmap.mmap(file.fileno(), CONTROL_SIZE))

    def close(self) -> None:
        self.counters.release()
        self._page.close()


def _is_control(content: bytes, directory: Path) -> bool:
    if len(content) < IDENTITY.size or not content.startswith(SIGNATURE):
        return False
    _, version, journal_id = IDENTITY.unpack_from(content)
    if version > FORMAT:
        raise JournalError(f"the journal in {directory} has format {version}, which needs a newer lineage-gateway")
    return len(content) == CONTROL_SIZE and re.fullmatch(rb"[0-9a-f]{10}", journal_id) is not None


def segment_path(directory: Path, journal_id: str, start: int) -> Path:
    return directory / f"{journal_id}-{start:016x}.segment"


def segments(directory: Path) -> list[Segment]:
    """The segments on disk, oldest first."""
    found = []
    for entry in os.scandir(directory):
        if match := _SEGMENT_NAME.fullmatch(entry.name):
            try:
                found.append(Segment(int(match[2], 16), entry.stat().st_size, match[1], Path(entry.path)))
            except FileNotFoundError:  # The reader has just finished with it.
                continue
    return sorted(found)


def status_of(directory: Path) -> JournalStatus | None:
    """What the control page of this very directory says. None if there is none."""
    control = Control.open(directory)
    if control is None:
        return None
    end, journalled, dropped = control.counters
    control.close()
    size = sum(segment.size for segment in segments(directory))
    return JournalStatus(control.id, end, journalled + dropped, dropped, size)
