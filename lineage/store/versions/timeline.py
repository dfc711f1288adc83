"""The versions of one dataset for one audience, read from the store as they are needed."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from lineage.database import Row, Transaction, ident
from lineage.store.versions.model import SELECT, Version, current_at

_AT = attrgetter("at")
_NUMBER = attrgetter("number")
_WIDEST_WINDOW = 256
_LATE = "committed > 0 AND committed < at"


@dataclass(slots=True)
class Timeline:
    tx: Transaction
    id: int
    dataset: str
    audience: str
    base: int = 0
    swept: int = 0
    # The stored head and, after it, the versions that this transaction adds. Most questions end here.
    recent: list[Version] = field(default_factory=list)
    saved: int = 0  # how many of those have a row
    # A run of stored versions, which begins with the one that was current at `_window_time`.
    _window: list[Version] = field(default_factory=list)
    _window_time: int = 0
    _has_late: bool | None = None

    def to_row(self) -> Row:
        head, due = self.recent[-1].number, self.recent[self.saved].at
        return self.id, ident(self.dataset), self.dataset, self.audience, self.base, head, self.swept, due

    def select(self, condition: str, *parameters: Any) -> list[Version]:
        rows = self.tx.rows(f"{SELECT} WHERE timeline = ? AND {condition}", self.id, *parameters) if self.saved else []
        return [Version.from_row(self.dataset, row) for row in rows]

    def at(self, time: int) -> Version | None:
        versions = self.recent if self.recent[0].at <= time else self._around(time)
        index = bisect_right(versions, time, key=_AT)
        return versions[index - 1] if index else None

    def numbered(self, number: int) -> Version | None:
        for versions in (self.recent, self._window):
            if versions and versions[0].number <= number <= versions[-1].number:
                found = versions[bisect_left(versions, number, key=_NUMBER)]
                return found if found.number == number else None
        return None if number > self.recent[-1].number else next(iter(self.select("version = ?", number)), None)

    def newest(self, last: int, limit: int) -> list[Version]:
        added = [version for version in reversed(self.recent[self.saved :]) if version.number <= last]
        return (added + self.select("version <= ? ORDER BY version DESC LIMIT ?", last, limit))[:limit]

    def made_by(self, unit: int, committed: int) -> list[Version]:
        """The stored versions of one commit."""
        if self.recent[0].at < committed:
            return []
        versions = self._around(committed - 1)
        if versions[-1].at <= committed and versions[-1].number < self.recent[0].number:
            (current, before), (_, after) = current_at(self.id, committed - 1), current_at(self.id, committed)
            versions = self.select(f"version > {current} AND version <= {current} ORDER BY version", *before, *after)
        then = versions[bisect_left(versions, committed, key=_AT) : bisect_right(versions, committed, key=_AT)]
        return [version for version in then if version.unit == unit] or self._made_late(unit, committed)

    def _made_late(self, unit: int, committed: int) -> list[Version]:
        if self._has_late is None:
            self._has_late = bool(self.select(f"{_LATE} ORDER BY committed LIMIT 1"))
        return self.select(f"{_LATE} AND committed = ? AND unit = ?", committed, unit) if self._has_late else []

    def _around(self, time: int) -> list[Version]:
        """A run of versions that begins with the one that was current at a time.

        A lookup asks once and an export asks for time after time, so the run is short at first and then doubles.
        """
        if not (self._window and self._window_time <= time < self._window[-1].at):
            current, parameters = current_at(self.id, time)
            width = min(4 + 2 * len(self._window), _WIDEST_WINDOW)
            self._window = self.select(f"version >= {current} ORDER BY version LIMIT ?", *parameters, width)
            self._window_time = min(time, self._window[0].at) if self._window else time
        return self._window
