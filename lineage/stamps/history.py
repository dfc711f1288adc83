"""The changes of one row, and the order in which they happened."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Operation = Literal["insert", "update", "delete", "truncate", "move"]


@dataclass(frozen=True, slots=True)
class Write:
    """What one statement did to one table."""

    stamp: str
    xid: int
    began: datetime
    at: datetime
    depth: int
    announced: bool
    target: tuple[str, str]  # the schema and name that the statement wrote to
    columns: Mapping[int, tuple[int, str]]  # from a column's number now to its number and name then

    def encloses(self, other: Write) -> bool:
        return self.xid == other.xid and self.depth < other.depth and self.began <= other.began


@dataclass(frozen=True, slots=True)
class Change:
    write: Write
    operation: Operation
    old_key: str | None = None
    changed: Sequence[int] | None = None  # numbers then; None for every column
    old_values: Sequence[str | None] | None = None
    new_values: Sequence[str | None] | None = None

    @property
    def ends_row(self) -> bool:
        return self.operation not in ("insert", "update")

    @property
    def needs_row(self) -> bool:
        """A row had this key before the change."""
        return self.operation != "insert" and self.old_key is None

    def touches(self, column: int) -> bool:
        then = self.write.columns.get(column)
        return then is not None and (self.changed is None or then[0] in self.changed)


def in_order(changes: Iterable[Change], emptyings: Iterable[Write]) -> list[Change]:
    """Oldest first. A row stays locked until its writer commits, so the times of the triggers order transactions."""
    ordered: list[Change] = []
    truncations = (Change(write, "truncate") for write in emptyings)
    # When one statement swaps two keys, the old row leaves before the new one comes.
    for change in sorted(changes, key=lambda each: (each.write.at, not each.ends_row)):
        ordered.insert(_place(ordered, change), change)
    for truncation in sorted(truncations, key=lambda each: each.write.at):
        place = sum(each.write.at <= truncation.write.at for each in ordered)
        if place and not ordered[place - 1].ends_row and not _is_repeated(ordered[place:], truncation):
            ordered.insert(place, truncation)
    return ordered


def _place(ordered: Sequence[Change], change: Change) -> int:
    """A statement is noted after the statements that its row triggers ran, though its own change came first.

    It goes before them as far as the row's presence allows: a BEFORE trigger may have deleted the row to make room.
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
