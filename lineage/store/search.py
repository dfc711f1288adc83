"""Finds the newest executions that pass a set of filters, by way of their execution groups.

A filter is a search term that a shape or a context must have. The filter that the fewest of those pass leads the
search: only their groups are read, newest first, and the other filters are checked on each.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from lineage.database import Transaction, ident
from lineage.model.errors import BadParameter, bad_parameter
from lineage.model.execution import Viewer
from lineage.model.filters import ShapeWindow
from lineage.store.executions import BUCKET_BITS, SNAPSHOT
from lineage.store.texts import index as text_index

HIDDEN_KINDS = ("catalog", "session")
LATEST = 2**63 - 1
_MOST_OWNERS = 1000  # a filter that more shapes or contexts pass is too common to lead the search
_LONGEST_TEXT = 4000
_QUESTION = f"""(
    SELECT {text_index.FOLDED} FROM contexts c CROSS JOIN texts t WHERE c.id = grp.context AND t.id = c.question)"""
_IN_WINDOW = f"(grp.shape + 0 IN ? AND (e.duration IS NULL OR e.started + e.duration >= ?) AND {SNAPSHOT} < ?)"
_CURSOR = re.compile(r"([0-9a-f]{1,15})-([0-7]?[0-9a-f]{1,15})")


def bad_cursor() -> BadParameter:
    return bad_parameter("cursor", "pass the next_cursor of an earlier reply")


class Place(NamedTuple):
    """Where an execution stands in a list."""

    started: int
    id: int

    @property
    def cursor(self) -> str:
        return f"{self.started:x}-{self.id:x}"

    @classmethod
    def parse(cls, cursor: str) -> Place:
        if not (match := _CURSOR.fullmatch(cursor)):
            raise bad_cursor()
        return cls(int(match[1], 16), int(match[2], 16))


class TermMatch(NamedTuple):
    """A shape that has one of some terms and all of some others, in a statement that was sent in this time."""

    any_of: Sequence[int]
    all_of: tuple[int, ...] = ()
    since: int = 0
    until: int = LATEST


class _Sql(NamedTuple):
    text: str
    parameters: tuple[Any, ...] = ()


@dataclass(slots=True)
class Search:
    """Conditions on an execution group `grp` and an execution `e`.

    `column + 0` keeps a planner from using that column's index, where another index is far better.
    """

    viewer: Viewer
    since: int = 0
    before: Place = Place(LATEST, 0)  # noqa: RUF009
    status: str | None = None
    error_code: str | None = None
    _conditions: list[_Sql] = field(default_factory=list)
    _leads: list[tuple[str, _Sql]] = field(default_factory=list)  # a column of `grp`, and a query for its values
    _windows: Sequence[ShapeWindow] | None = None

    def where(self, text: str, *parameters: Any) -> Search:
        self._conditions.append(_Sql(text, parameters))
        return self

    def having(self, column: str, term: int) -> Search:
        """Keep the groups whose `shape` or `context` has the term."""
        self._leads.append((column, _Sql("SELECT owner FROM search_terms WHERE term = ?", (term,))))
        return self.where(f"(SELECT 1 FROM search_terms WHERE term = ? AND owner = grp.{column}) = 1", term)

    def having_one_of(self, matches: Sequence[TermMatch]) -> Search:
        terms = [term for match in matches for term in match.any_of]
        self._leads.append(("shape", _Sql("SELECT owner FROM search_terms WHERE term IN ?", (terms,))))
        self._conditions.append(_either([_shape_matches(match) for match in matches]))
        return self

    def within(self, windows: Sequence[ShapeWindow]) -> Search:
        self._windows = windows
        shapes = list({shape for window in windows for shape in window.shapes})
        self._leads.append(("shape", _Sql("SELECT id AS owner FROM shapes WHERE id IN ?", (shapes,))))
        return self

    def asking(self, tx: Transaction, text: str) -> Search:
        text = text[:_LONGEST_TEXT].casefold()
        if (questions := text_index.find(tx, "question", text, self.viewer.tenants, _MOST_OWNERS)) is not None:
            self._leads.append(("context", _Sql("SELECT id AS owner FROM contexts WHERE question IN ?", (questions,))))
        return self.where(f"{text_index.POSITION[tx.engine]}({_QUESTION}, ?) > 0", text)

    def listed(self) -> Search:
        return self.where("grp.kind NOT IN ('catalog', 'session')")

    def newest(self, tx: Transaction, limit: int) -> list[Place]:
        if self.error_code:
            source = (
                "executions e CROSS JOIN execution_groups grp"
                " WHERE e.error_code <> '' AND e.error_code || '' = ? AND grp.id = e.group_id"
            )
            return self._select(tx, _Sql(source, (self.error_code,)), "", self.since, limit)
        if self.status not in (None, "ok"):
            source = (
                "executions e CROSS JOIN execution_groups grp"
                " WHERE e.status <> 'ok' AND e.status = ? AND grp.id = e.group_id"
            )
            places = [self._select(tx, _Sql(source, (status,)), "", self.since, limit) for status in self._statuses]
            return sorted(chain(*places), reverse=True)[:limit]
        if (lead := self._lead(tx)) is None:
            return self._through_groups(tx, _Sql("1 = 1"), self.since, limit)
        # Each shape or context that passes has a list of its own. Merge those, the most recently used first, and stop
        # at the first whose latest use is older than a full page.
        column, owners = lead
        found: list[Place] = []
        for bucket, owner in owners:
            since = found[-1].started if len(found) == limit else self.since
            if bucket < since >> BUCKET_BITS:
                break
            found += self._through_groups(
                tx, _Sql(f"grp.{column} = ?", (owner,)), since, limit, owner if column == "shape" else None
            )
            found = sorted(found, reverse=True)[:limit]
        return found

    @property
    def _statuses(self) -> list[str | None]:
        """A statement that is stored as running is shown as unknown once its gateway is silent."""
        return ["unknown", "running"] if self.status == "unknown" else [self.status]

    def _lead(self, tx: Transaction) -> tuple[str, list[tuple[int, int]]] | None:
        """The narrowest filter's column of `grp`, and its values as (the last bucket in which it was used, value)."""
        last = self.before.started >> BUCKET_BITS
        candidates = []
        for column, owners in self._leads:
            used = f"SELECT max(bucket) FROM execution_groups WHERE {column} = o.owner AND bucket <= ?"
            sql = f"SELECT ({used}), o.owner FROM ({owners.text} LIMIT {_MOST_OWNERS + 1}) o"
            if len(rows := tx.rows(sql, last, *owners.parameters)) <= _MOST_OWNERS:
                candidates.append((column, sorted({row for row in rows if row[0] is not None}, reverse=True)))
        if candidates:
            return min(candidates, key=lambda candidate: len(candidate[1]))
        tenants = self.viewer.tenants
        return ("tenant", [(last, ident(tenant)) for tenant in tenants]) if tenants else None

    def _through_groups(
        self, tx: Transaction, lead: _Sql, since: int, limit: int, shape: int | None = None
    ) -> list[Place]:
        source = _Sql(
            f"execution_groups grp CROSS JOIN executions e WHERE {lead.text} AND grp.bucket BETWEEN ? AND ?"
            " AND e.id BETWEEN grp.first_id AND grp.last_id AND e.group_id + 0 = grp.id + 0",
            (*lead.parameters, since >> BUCKET_BITS, self.before.started >> BUCKET_BITS),
        )
        return self._select(tx, source, "grp.bucket DESC,", since, limit, shape)

    def _select(
        self, tx: Transaction, source: _Sql, order: str, since: int, limit: int, shape: int | None = None
    ) -> list[Place]:
        started, key = self.before
        window = _Sql("e.started BETWEEN ? AND ? AND (e.started < ? OR e.id + 0 < ?)", (since, started, started, key))
        clauses = [source, window, *self._conditions]
        if self._windows is not None:
            clauses.append(_in_windows(self._windows, shape))
        if self.status:  # Without the `||`, SQLite builds an index of the whole table for it.
            clauses.append(_Sql("e.status || '' IN ?", (self._statuses,)))
        if tenants := self.viewer.tenants:
            clauses.append(_Sql("grp.tenant + 0 IN ?", ([ident(tenant) for tenant in tenants],)))
        rows = tx.rows(
            f"SELECT e.started, e.id FROM {' AND '.join(clause.text for clause in clauses)}"
            f" ORDER BY {order} e.started DESC, e.id DESC LIMIT {int(limit)}",
            *(parameter for clause in clauses for parameter in clause.parameters),
        )
        return [Place(*row) for row in rows]


def _either(conditions: Sequence[_Sql]) -> _Sql:
    """Nested by halves, since SQLite limits the depth of an expression."""
    if len(conditions) <= 1:
        return conditions[0] if conditions else _Sql("1 = 0")
    half = len(conditions) // 2
    left, right = _either(conditions[:half]), _either(conditions[half:])
    return _Sql(f"({left.text} OR {right.text})", (*left.parameters, *right.parameters))


def _in_windows(windows: Sequence[ShapeWindow], shape: int | None) -> _Sql:
    """Where the search is of one shape, only its own windows are tested. Otherwise most rows fail the first test."""
    if shape is not None:
        windows = [window._replace(shapes=frozenset([shape])) for window in windows if shape in window.shapes]
    timed = _either([_Sql(_IN_WINDOW, (list(shapes), since, until)) for shapes, since, until in windows])
    shapes = [shape for window in windows for shape in window.shapes]
    return _Sql(f"grp.shape + 0 IN ? AND {timed.text}", (shapes, *timed.parameters))


def _shape_matches(match: TermMatch) -> _Sql:
    groups = [list(match.any_of), *([term] for term in match.all_of)]
    tests = ["(SELECT 1 FROM search_terms WHERE term IN ? AND owner = grp.shape LIMIT 1) = 1"] * len(groups)
    if (match.since, match.until) == (0, LATEST):
        return _Sql(f"({' AND '.join(tests)})", tuple(groups))
    return _Sql(f"(e.started + 0 BETWEEN ? AND ? AND {' AND '.join(tests)})", (match.since, match.until, *groups))
