"""Reading frames back, stepping over damage, and erasing what the store holds."""

from __future__ import annotations

import os
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from lineage.journal.files import (
    DROPPED,
    END,
    HEAD,
    JOURNALLED,
    MARK,
    SEAL,
    Control,
    JournalError,
    Segment,
    segments,
    status_of,
)

_CHUNK = 512 * 1024
_HEADER = struct.Struct(SEAL.format + HEAD.format[1:])


class Frame(NamedTuple):
    """One event, as it stands in the journal. `lineage.capture` says what each kind's key and payload mean."""

    position: int
    end: int  # the position of the byte behind it
    time: int  # in microseconds since 1970
    journalled: int  # the statements in the journal so far, this frame's included
    statements: int  # that this event sends to the engine
    kind: int
    key: int
    payload: bytes


class JournalReader:
    """Reads from `position` on. A frame that does not start where the last one stopped follows a hole."""

    def __init__(self, directory: Path, position: int = 0, buffer: JournalReader | None = None) -> None:
        control = Control.open(directory)
        if control is None:
            raise JournalError(f"{directory} holds no journal")
        self.id = control.id
        self.position = position
        self._directory = directory
        self._control = control
        self._buffer = buffer
        self._erased = 0

    @property
    def end(self) -> int:
        return self._control.counters[END]

    @property
    def written(self) -> int:
        """The end of all that the relay has written, which may still be in its buffer."""
        return (self._buffer or self).end

    @property
    def journalled(self) -> int:
        return self._control.counters[JOURNALLED]

    @property
    def dropped(self) -> int:
        return self._control.counters[DROPPED]

    def read(self) -> list[Frame]:
        """The next frames; none once the writer's end is reached."""
        frames, self.position = self.read_from(self.position)
        return frames

    def read_from(self, position: int) -> tuple[list[Frame], int]:
        """The frames from `position` on and the position after them, without moving the reader."""
        end = self.end
        frames: list[Frame] = []
        while position < end and not frames:
            found = segments(self._directory)
            following = min([end, *(segment.start for segment in found if segment.start > position)])
            segment = next((segment for segment in reversed(found) if segment.start <= position), None)
            if segment is None or position >= segment.start + segment.size:
                position = following
            else:
                frames, position = read_frames(segment, position, min(following, segment.start + segment.size))
        return frames, position

    def peek_from(self, position: int) -> tuple[list[Frame], int]:
        """Like `read_from`, but as far as `written`. The engine may have run what has not reached the disk yet."""
        if self._buffer and position >= self.end:
            with suppress(FileNotFoundError):
                found = self._buffer.read_from(position)
                if position >= self.end:  # Otherwise it has been copied meanwhile, and perhaps erased as we read.
                    return found
        return self.read_from(position)

    def erase_until(self, position: int) -> None:
        """Remove everything before `position`, which holds literals that the store may have masked."""
        if position == self._erased:
            return
        found = segments(self._directory)
        for segment, following in zip(found, [*found[1:], None], strict=False):
            if following is not None and following.start <= position:
                segment.path.unlink(missing_ok=True)
            elif segment.start < position:
                _zero(segment, max(self._erased, segment.start), min(position, segment.start + segment.size))
        self._erased = position

    def close(self) -> None:
        self._control.close()
        if self._buffer:
            self._buffer.close()


class Written(NamedTuple):
    """What earlier writers have left in a directory."""

    id: str | None
    end: int  # no position from here on has been used
    journalled: int
    dropped: int


def last_written(directory: Path) -> Written:
    """The segments are asked too, since the control page may be behind them, or lost."""
    status = status_of(directory)
    written = Written(None, 0, 0, 0)
    if status:
        written = Written(status.id, status.end, status.relayed - status.dropped, status.dropped)
    if not (found := segments(directory) if directory.exists() else []):
        return written
    newest, total = found[-1], written.journalled
    position, end = newest.start, newest.start + newest.size
    while position < end:
        frames, position = read_frames(newest, position, end)
        total = max(total, frames[-1].journalled) if frames else total
    return Written(written.id or newest.journal_id, max(written.end, end), total, written.dropped)


def read_frames(segment: Segment, position: int, limit: int) -> tuple[list[Frame], int]:
    """The whole frames in one chunk of a segment, and the position from which to go on, always a later one."""
    with open(segment.path, "rb", buffering=0) as file:
        data = os.pread(file.fileno(), min(_CHUNK, limit - position), position - segment.start)
        if len(data) >= SEAL.size and data.startswith(MARK):
            size = SEAL.size + SEAL.unpack_from(data)[1]
            if len(data) < size <= limit - position:
                data = os.pread(file.fileno(), size, position - segment.start)
    frames, used = _parse(data, position, more=position + len(data) < limit)
    return frames, position + used if used else limit


def _parse(data: bytes, base: int, *, more: bool) -> tuple[list[Frame], int]:
    """`more` says that the segment goes on behind `data`, so that a frame cut off here is whole in the next chunk."""
    frames: list[Frame] = []
    unpack, header, seal = _HEADER.unpack_from, _HEADER.size, SEAL.size
    new = tuple.__new__  # Twice as fast as calling Frame, and the recorder pays this for every event.
    offset, size = 0, len(data)
    while (payload := offset + header) <= size:
        mark, length, checksum, time, total, statements, kind, key = unpack(data, offset)
        sealed = offset + seal
        stop = sealed + length
        if mark == MARK and payload <= stop <= size and crc32(data[sealed:stop]) == checksum:
            fields = base + offset, base + stop, time, total, statements, kind, key, data[payload:stop]
            frames.append(new(Frame, fields))
            offset = stop
        elif mark == MARK and stop > size and more and offset:
            return frames, offset
        else:
            found = data.find(MARK, offset + 1)
            offset = found if found >= 0 else size - 1
    return frames, offset if more else size


def _zero(segment: Segment, start: int, stop: int) -> None:
    if start < stop:
        with open(segment.path, "r+b", buffering=0) as file:
            os.pwrite(file.fileno(), bytes(stop - start), start - segment.start)
