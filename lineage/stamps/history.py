"""The changes of one row, and the order in which they happened."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

Operation = Literal["insert", "update", "delete", "truncate", "move"]


class ColumnThen(NamedTuple):
    """A column as it was at the time of a write."""

    number: int
    name: str


@dataclass(frozen=True, slots=True)
class Write:
    """What one statement did to one table."""

    stamp: str
    xid: int
    began: datetime
    at: datetime
    depth: int  # above 1 for a statement that a trigger ran
    announced: bool  # the trigger told a gateway the stamp
    target: tuple[str, str]  # the schema and name that the statement wrote to
    columns: Mapping[int, ColumnThen]  # by the column's number now

    def encloses(self, other: Write) -> bool:
        """Whether `other` was run by a trigger that this statement fired."""
        return self.xid == other.xid and self.depth < other.depth and self.began <= other.began


@dataclass(frozen=True, slots=True)
class Change:
    write: Write
    operation: Operation
    old_key: str | None = None
    changed: Sequence[int] | None = None  # numbers then; None for every column
    old_values: Sequence[str | None] | None = None
    new_values: Sequence[str | None] | None = None
    number: int = 0  # among those of its write; a move has the negative of the update that it belongs to

    @property
    def ends_row(self) -> bool:
        return self.operation not in ("insert", "update")

    @property
    def needs_row(self) -> bool:
        """A row had this key before the change."""
        return self.operation != "insert" and self.old_key is None

    def touches(self, column: int) -> bool:
        then = self.write.columns.get(column)
        return then is not None and (self.changed is None or then.number in self.changed)


def in_order(changes: Iterable[Change], truncated_by: Iterable[Write]) -> list[Change]:
    """Oldest first. A row stays locked until its writer commits, so the times of the triggers order transactions."""
    ordered: list[Change] = []
    truncations = (Change(write, "truncate") for write in truncated_by)
    # When one statement swaps two keys, the old row leaves before the new one comes.
    for change in sorted(changes, key=lambda each: (each.write.at, not each.ends_row)):
        ordered.insert(_place(ordered, change), change)
    for truncation in sorted(truncations, key=lambda each: each.write.at):
        place = sum(each.write.at <= truncation.write.at for each in ordered)
        if place and not ordered[place - 1].ends_row and not _is_repeated(ordered[place:], truncation):
            ordered.insert(place, truncation)
    return ordered


def _place(ordered: Sequence[Change], change: Change) -> int:
    """The index at which a change belongs among those that were noted before it.

    Say an INSERT fires a row trigger that runs an UPDATE of the same row. Our trigger notes the UPDATE first, because
    that statement ends first, although the INSERT came first. So a change moves in front of those that it encloses.
    It moves only as far as makes sense: a BEFORE trigger may have deleted an old row to make room for the INSERT.
    """
    place = len(ordered)
    while place and change.write.encloses(ordered[place - 1].write):
        place -= 1
    while place < len(ordered) and _has_row(ordered, place, change) != change.needs_row:
        place += 1
    return place


def _has_row(ordered: Sequence[Change], place: int, change: Change) -> bool:
    return not ordered[place - 1].ends_row if place else change.needs_row and ordered[0].needs_row


def _is_repeated(later: Sequence[Change], truncation: Change) -> bool:
    """The partitions of a truncated table note their rows after the table has noted that it is emptied."""
    return bool(later) and later[0].operation == "truncate" and later[0].write.xid == truncation.write.xid
