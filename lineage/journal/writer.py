"""Appending to the journal. An append is a copy into mapped memory: it outlives the process and waits for nothing."""

from __future__ import annotations

import logging
import mmap
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import NamedTuple
from zlib import crc32

from lineage import capture
from lineage.journal.disk import SpareDescriptors, Syncer, create_segment, map_file
from lineage.journal.files import (
    DROPPED,
    END,
    HEAD,
    JOURNALLED,
    MARK,
    PAUSE_SECONDS,
    SEAL,
    Control,
    JournalError,
    segment_path,
    segments,
)
from lineage.journal.reader import last_written
from lineage.journal.settings import JournalSettings
from lineage.journal.shares import Shares
from lineage.journal.turns import Turns
from lineage.model.bell import Bell
from lineage.model.clock import now

logger = logging.getLogger(__name__)

_SEGMENT_BYTES = 8 * 1024**2
_LONG_FRAME_BYTES = 16 * 1024  # From here on, joining the parts costs more than a second write.
_RETRY_SECONDS = 0.05
_PAUSE_MICROSECONDS = int(PAUSE_SECONDS * 1e6)
# A power loss can take positions from the journal that clients and the store already know as ids. Each start
# therefore leaps past anything that can have been written since the last fsync.
_LEAP = 1 << 26

_FULL = "the journal is full"
_OVER_SHARE = "its tenant has used up its share of the journal"
_HEADER_BYTES = SEAL.size + HEAD.size
_STATEMENT_BYTES = 3 * _HEADER_BYTES  # about what a statement and its outcome take besides its text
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
    """A writer of a directory, used from one thread.

    It is the only one, except between `share` and `stop_sharing`. Then a second writer, with another `number`, may be
    made with `joins`, and each event is written under a lock.
    """

    def __init__(
        self, directory: Path, settings: JournalSettings | None = None, *, number: int = 0, joins: bool = False
    ) -> None:
        self.directory = directory
        self._settings = settings or JournalSettings()
        try:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._turns = Turns(directory) if joins else None
            self._control, self._end, self._journalled = _join(directory) if joins else _recover(directory)
            self._bell = Bell(directory)
        except OSError as error:
            raise JournalError(f"cannot open the journal in {directory}: {error.strerror}") from error
        self.id = self._control.id
        self.refuses = self._settings.on_full == "refuse"
        self._counters = self._control.counters
        self._last_key = (number << capture.RELAY_SHIFT) + self._end
        self._usual_length = min(_SEGMENT_BYTES, self._settings.max_bytes // 4)
        self._reserve = self._usual_length // 8
        self.shares = Shares(directory, self._settings.max_bytes, self._usual_length)
        self._segment = mmap.mmap(-1, 1)
        self._limit = 0  # Past this position a new segment is due. The room behind it is a reserve for outcomes.
        self._reserve_limit = 0
        self._retry_at = 0.0
        self._appended_at = 0
        self._full = self._closed = False
        self._out_of_turn = joins  # The journal is shared, and we do not hold the lock.
        self._owed: list[_Event] = []  # endings that found no room
        self._spare = SpareDescriptors(4)
        self._syncer = Syncer(directory, self._settings.fsync_seconds, lambda: self._end)
        if not joins:
            self.append_eventually(capture.STARTED, 0, b"")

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
        if self._out_of_turn:
            return self._append_in_turn(kind, key, payload, statements, reserve)
        size = _HEADER_BYTES + len(payload)
        if self._end + size > self._limit and not self._make_room(size, not statements if reserve is None else reserve):
            self.drop(statements)
            return 0
        position = self._end
        self._journalled = total = self._journalled + statements
        at = now()
        head = _head(at, total, statements, kind, key)
        if size < _LONG_FRAME_BYTES:
            body = head + payload
            self._segment.write(_seal(MARK, len(body), crc32(body)) + body)
        else:
            self._segment.write(_seal(MARK, size - SEAL.size, crc32(payload, crc32(head))) + head)
            self._segment.write(payload)
        self._end = self._counters[END] = position + size
        if statements:
            self._counters[JOURNALLED] = total
        if at - self._appended_at >= _PAUSE_MICROSECONDS:
            self._bell.ring()
        self._appended_at = at
        return position

    def append_eventually(self, kind: int, key: int, payload: bytes) -> None:
        """Write an event that ends something, now or else first thing when there is room again."""
        if not self.append(kind, key, payload):
            self._owed.append(_Event(kind, key, payload))

    def catch_up(self) -> None:
        """Write the endings that found no room, if there is some now. With no more traffic, nothing else would."""
        if self._owed:
            with self.turn():
                self._make_room(0, reserve=False)

    def has_room(self) -> bool:
        """Whether the reserve is still untouched."""
        if self._end <= self._limit and not self._out_of_turn:
            return True
        with self.turn():
            return self._end <= self._limit or self._make_room(0, reserve=False)

    def take_share(self, tenant: str, text: bytes, statements: int) -> bool:
        """Whether the tenant may append this while `shares.crowded`. If not, the statements are dropped."""
        is_admitted = self.shares.admits(tenant, len(text) + _STATEMENT_BYTES, max(self._limit - self._end, 0))
        if not is_admitted:
            self.drop(statements, _OVER_SHARE)
        return is_admitted

    def drop(self, statements: int, cause: str = _FULL) -> None:
        """Count statements that go to the engine with no record, or raise `Refused` if so configured."""
        if statements and self.refuses:
            raise Refused(cause)
        self.count_dropped(statements)

    def count_dropped(self, statements: int) -> None:
        with self.turn():
            self._counters[DROPPED] += statements

    def share(self) -> None:
        """Let another writer join. Raises OSError while our STARTED is owed, as it would end the other's sessions."""
        if self._turns is None:
            if any(event.kind == capture.STARTED for event in self._owed):
                raise OSError(_FULL)
            with self._spare.lent():
                self._turns = Turns(self.directory)
            self._out_of_turn = True

    def stop_sharing(self) -> None:
        """The other writers have ended."""
        if self._turns is not None:
            self._take_turn(self._turns)
            self._turns.close()
            self._turns = None

    @contextmanager
    def turn(self) -> Iterator[None]:
        """No other writer does anything during the block."""
        turns = self._turns if self._out_of_turn else None
        if turns:
            self._take_turn(turns)
        try:
            yield
        finally:
            if turns:
                self._give_turn(turns)

    def close(self) -> None:
        if self._closed:
            return
        self.catch_up()
        self._closed = True
        self._syncer.close()
        self._spare.close()
        self._bell.close()
        if self._turns:
            self._turns.close()
        self._turns, self._out_of_turn = None, False
        self._limit = self._reserve_limit = 0
        self._segment.close()

    def _append_in_turn(self, kind: int, key: int, payload: bytes, statements: int, reserve: bool | None) -> int:
        """Does what `turn` does, at a third of its cost."""
        assert self._turns
        self._take_turn(self._turns)
        try:
            if self._owed:  # Another writer may have made room, and what is owed comes before this event.
                self._write_owed()
            return self.append(kind, key, payload, statements, reserve)
        finally:
            self._give_turn(self._turns)

    def _take_turn(self, turns: Turns) -> None:
        """Go on from where the other writers have got to."""
        if turns.take():
            self._limit = self._reserve_limit = 0  # If the newest segment cannot be mapped, we begin another.
            with suppress(OSError, IndexError), self._spare.lent():
                newest = segments(self.directory)[-1]
                self._use(map_file(newest.path), newest.start)
        self._out_of_turn = False
        self._end, self._journalled = self._counters[END], self._counters[JOURNALLED]
        if self._end <= self._reserve_limit:
            self._segment.seek(self._end - self._reserve_limit, os.SEEK_END)

    def _give_turn(self, turns: Turns) -> None:
        self._out_of_turn = True
        turns.give()

    def _write_owed(self) -> None:
        owed, self._owed = self._owed, []
        for event in owed:
            self.append_eventually(*event)

    def _make_room(self, size: int, reserve: bool) -> bool:
        while self._rotate(size):
            self._write_owed()
            if self._end + size <= self._limit:
                return True
        return reserve and not self._owed and self._end + size <= self._reserve_limit

    def _rotate(self, size: int) -> bool:
        if self._closed or monotonic() < self._retry_at:
            return False
        if self._turns:
            self._turns.announce_rotation()
        path = segment_path(self.directory, self.id, self._end)
        try:
            with self._spare.lent():
                create_segment(path, max(self._usual_length, size + 2 * self._reserve), self._settings.max_bytes)
                self._limit = self._reserve_limit = 0  # The new segment hides the rest of the old one from readers.
                self._use(map_file(path), self._end)
        except OSError as error:
            self._note_full(error.strerror or str(error))
            return False
        if self._full:
            logger.warning("the journal has room again")
        self._full = False
        return True

    def _use(self, segment: mmap.mmap, start: int) -> None:
        self._segment.close()
        self._segment = segment
        self._reserve_limit = start + len(segment)
        self._limit = self._reserve_limit - self._reserve
        self.shares.measure()

    def _note_full(self, cause: str) -> None:
        self._retry_at = monotonic() + _RETRY_SECONDS
        if not self._full:
            effect = "refused" if self.refuses else "relayed and counted as gaps"
            logger.error("the journal cannot grow (%s); statements are %s", cause, effect)
        self._full = True


def _recover(directory: Path) -> tuple[Control, int, int]:
    """The control page, the position at which to go on, and the statements journalled so far."""
    written = last_written(directory)
    control = Control.open(directory, writable=True) or Control.create(directory, written.id or secrets.token_hex(5))
    control.counters[JOURNALLED] = written.journalled
    return control, (written.end // _LEAP + 2) * _LEAP if written.end else _LEAP, written.journalled


def _join(directory: Path) -> tuple[Control, int, int]:
    """Like `_recover`, for a journal that has a writer. The first turn finds the true position."""
    control = Control.open(directory, writable=True)
    if control is None:
        raise JournalError(f"{directory} holds no journal")
    return control, control.counters[END], control.counters[JOURNALLED]
