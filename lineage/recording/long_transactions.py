"""A transaction may have any number of statements, and they all wait for its outcome.

The store already has their rows. So of a long transaction the recorder keeps only the statements' numbers, and at its
end tells the store to settle those.
"""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec

from lineage.model.execution import Execution

_PREFIX = "set_aside/"
# What a transaction keeps in memory, and also what the store reads back at a time.
_MOST_STATEMENTS = 500
_MOST_CHARACTERS = 2_000_000


class _SavedPiece(NamedTuple):
    """This is part of the store's format."""

    unit: int
    numbers: list[int]
    has_writes: bool


class _Piece(NamedTuple):
    numbers: array[int]  # rising
    has_writes: bool


def numbers_set_aside(state: Mapping[str, bytes]) -> Iterator[int]:
    """The statements that a restarted recorder need not load."""
    return (number for piece in _saved_pieces(state) for number in piece.numbers)


class SetAside:
    """The finished statements of open transactions that only the store holds. A transaction is known by its `unit`."""

    def __init__(self, state: Mapping[str, bytes]) -> None:
        self.unsaved: dict[str, bytes | None] = {}  # changes to the saved state
        self.pieces: dict[int, list[_Piece]] = {}  # by unit
        by_unit: defaultdict[int, list[_Piece]] = defaultdict(list)
        for unit, numbers, has_writes in _saved_pieces(state):
            by_unit[unit].append(_Piece(array("q", numbers), has_writes))
        for unit, pieces in by_unit.items():
            self.pieces[unit] = sorted(pieces, key=lambda piece: piece.numbers[-1])

    def trim(self, unit: int, pending: list[Execution], in_use: Collection[Execution] = ()) -> None:
        """Take statements out of `pending` if it has grown large. Call it only as a batch is closed, which stores them.

        The last one stays, since the error of a failed commit goes on its record.
        """
        if len(pending) <= _MOST_STATEMENTS and sum(map(_characters, pending)) <= _MOST_CHARACTERS:
            return
        kept = {*in_use, pending[-1]}
        for some in _in_pieces([each for each in pending if each not in kept]):
            has_writes = any(each.shape.lineage.writes for each in some)
            self._add(unit, _Piece(array("q", sorted(each.number for each in some)), has_writes))
        pending[:] = [each for each in pending if each in kept]

    def has_writes(self, unit: int) -> bool:
        return any(piece.has_writes for piece in self.pieces.get(unit, ()))

    def take(self, unit: int, after: int = 0) -> list[Sequence[int]]:
        """Remove the numbers above `after`, and give them in their pieces."""
        taken: list[Sequence[int]] = []
        for piece in self.pieces.pop(unit, ()):
            numbers = piece.numbers
            if (staying := bisect_right(numbers, after)) == len(numbers):
                self.pieces.setdefault(unit, []).append(piece)
                continue
            taken.append(numbers[staying:])
            self.unsaved[_name(piece)] = None
            if staying:
                self._add(unit, piece._replace(numbers=numbers[:staying]))
        return taken

    def _add(self, unit: int, piece: _Piece) -> None:
        self.pieces.setdefault(unit, []).append(piece)
        self.unsaved[_name(piece)] = msgspec.msgpack.encode(_SavedPiece(unit, list(piece.numbers), piece.has_writes))


def _name(piece: _Piece) -> str:
    return f"{_PREFIX}{piece.numbers[0]}"


def _saved_pieces(state: Mapping[str, bytes]) -> Iterator[_SavedPiece]:
    return (msgspec.msgpack.decode(data, type=_SavedPiece) for name, data in state.items() if name.startswith(_PREFIX))


def _characters(execution: Execution) -> int:
    return len(execution.sql) + len(execution.shape.masked)


def _in_pieces(executions: Sequence[Execution]) -> Iterator[Sequence[Execution]]:
    start = characters = 0
    for end, execution in enumerate(executions, start=1):
        characters += _characters(execution)
        if end - start == _MOST_STATEMENTS or characters >= _MOST_CHARACTERS or end == len(executions):
            yield executions[start:end]
            start, characters = end, 0
