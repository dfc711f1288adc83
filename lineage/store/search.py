"""Finds the newest executions that pass a set of filters, by way of their execution groups.

A filter is a search term that a shape or a context must have. The filter that the fewest of those pass leads the
search: only their groups are read, newest first, and the other filters are checked on each.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple, get_args

from lineage.database import Transaction, ident
from lineage.model.errors import BadParameter, bad_parameter
from lineage.model.execution import StatementKind, Viewer
from lineage.model.names import split_dotted
from lineage.store import search_terms
from lineage.store.executions import BUCKET_BITS
from lineage.store.gateways import NUMBER_BITS, SILENCE

HIDDEN_KINDS = ("catalog", "session")
LATEST = 2**63 - 1
_MOST_OWNERS = 1000  # a filter that more shapes or contexts pass is too common to lead the search
_LONGEST_TEXT = 4000  # SQLite refuses a longer LIKE pattern
_CURSOR = re.compile(r"([0-9a-f]{1,15})-([0-7]?[0-9a-f]{1,15})")


def bad_cursor() -> BadParameter:
    return bad_parameter("cursor", "pass the next_cursor of an earlier reply")


@dataclass(frozen=True, slots=True)
class Filters:
    table: str | None = None  # any ending of a dataset's name
    column: str | None = None  # alone, or after such an ending
    agent: str | None = None
    session_id: str | None = None
    trace_id: str | None = None
    q: str | None = None  # part of the question
    kind: str | None = None  # comma-separated, or "all"
    status: str | None = None
    since: int | None = None
    until: int | None = None  # exclusive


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
    _conditions: list[_Sql] = field(default_factory=list)
    _leads: list[tuple[str, _Sql]] = field(default_factory=list)  # a column of `grp`, and a query for its values

    def where(self, text: str, *parameters: Any) -> Search:
        self._conditions.append(_Sql(text, parameters))
        return self

    def having(self, column: str, term: int) -> Search:
        """Keep the groups whose `shape` or `context` has the term."""
        self._leads.append((column, _Sql("SELECT owner FROM search_terms WHERE term = ?", (term,))))
        return self.where(f"(SELECT 1 FROM search_terms WHERE term = ? AND owner = grp.{column}) = 1", term)

    def asking(self, text: str) -> Search:
        pattern = "%" + re.sub(r"[%_!]", r"!\g<0>", text[:_LONGEST_TEXT].casefold()) + "%"
        self._leads.append(
            ("context", _Sql("SELECT id AS owner FROM contexts WHERE question LIKE ? ESCAPE '!'", (pattern,)))
        )
        return self.where("(SELECT question FROM contexts WHERE id = grp.context) LIKE ? ESCAPE '!'", pattern)

    def listed(self) -> Search:
        return self.where("grp.kind NOT IN ('catalog', 'session')")

    def newest(self, tx: Transaction, limit: int) -> list[Place]:
        if self.status not in (None, "ok"):
            source = (
                "executions e CROSS JOIN execution_groups grp"
                " WHERE e.status <> 'ok' AND e.status = ? AND grp.id = e.group_id"
            )
            stored = ("unknown", "running") if self.status == "unknown" else (self.status,)
            places = [self._select(tx, _Sql(source, (status,)), "", self.since, limit) for status in stored]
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
            found += self._through_groups(tx, _Sql(f"grp.{column} = ?", (owner,)), since, limit)
            found = sorted(found, reverse=True)[:limit]
        return found

    def _lead(self, tx: Transaction) -> tuple[str, list[tuple[int, int]]] | None:
        """The narrowest filter's column of `grp`, and its values as (the last bucket in which it was used, value)."""
        last = self.before.started >> BUCKET_BITS
        candidates = []
        for column, owners in self._leads:
            used = f"SELECT max(bucket) FROM execution_groups WHERE {column} = o.owner AND bucket <= ?"
            sql = f"SELECT ({used}), o.owner FROM ({owners.text} LIMIT {_MOST_OWNERS + 1}) o"
            if len(rows := tx.rows(sql, last, *owners.parameters)) <= _MOST_OWNERS:
                candidates.append((column, sorted((row for row in rows if row[0] is not None), reverse=True)))
        if candidates:
            return min(candidates, key=lambda candidate: len(candidate[1]))
        tenants = self.viewer.tenants
        return ("tenant", [(last, ident(tenant)) for tenant in tenants]) if tenants else None

    def _through_groups(self, tx: Transaction, lead: _Sql, since: int, limit: int) -> list[Place]:
        source = _Sql(
            f"execution_groups grp CROSS JOIN executions e WHERE {lead.text} AND grp.bucket BETWEEN ? AND ?"
            " AND e.id BETWEEN grp.first_id AND grp.last_id AND e.group_id + 0 = grp.id + 0",
            (*lead.parameters, since >> BUCKET_BITS, self.before.started >> BUCKET_BITS),
        )
        return self._select(tx, source, "grp.bucket DESC,", since, limit)

    def _select(self, tx: Transaction, source: _Sql, order: str, since: int, limit: int) -> list[Place]:
        started, key = self.before
        window = _Sql("e.started BETWEEN ? AND ? AND (e.started < ? OR e.id + 0 < ?)", (since, started, started, key))
        clauses = [source, window, *self._conditions]
        if self.status == "ok":
            clauses.append(_Sql("e.status || '' = 'ok'"))  # else SQLite builds an index of the whole table for it
        if tenants := self.viewer.tenants:
            clauses.append(_Sql("grp.tenant + 0 IN ?", ([ident(tenant) for tenant in tenants],)))
        rows = tx.rows(
            f"SELECT e.started, e.id FROM {' AND '.join(clause.text for clause in clauses)}"
            f" ORDER BY {order} e.started DESC, e.id DESC LIMIT {int(limit)}",
            *(parameter for clause in clauses for parameter in clause.parameters),
        )
        return [Place(*row) for row in rows]


def filtered(viewer: Viewer, filters: Filters, cursor: str | None, now: int) -> Search:
    search = Search(viewer, since=_time(filters.since or 0), status=filters.status or None)
    if filters.until is not None:
        search.before = Place(_time(filters.until), 0)
    if cursor:
        search.before = min(search.before, Place.parse(cursor))
    if filters.status in ("running", "unknown"):  # as `StoredExecution.as_of` tells them apart
        heard = f"(SELECT seen FROM gateways g WHERE g.id = e.id >> {NUMBER_BITS})"
        sign = ">=" if filters.status == "running" else "<"
        search.where(f"(e.status <> 'running' OR {heard} {sign} ?)", now - SILENCE)
    _filter_names(search, filters)
    _filter_kinds(search, filters.kind)
    trace_id = filters.trace_id and filters.trace_id.lower()
    for name, value in (("agent", filters.agent), ("session_id", filters.session_id), ("trace_id", trace_id)):
        if value:
            search.having("context", search_terms.exact(name, value))
    return search.asking(filters.q) if filters.q else search


def _time(microseconds: int) -> int:
    return max(0, min(microseconds, LATEST))


def _filter_names(search: Search, filters: Filters) -> None:
    table = split_dotted(filters.table) if filters.table else []
    if table:
        search.having("shape", search_terms.table(*table))
    if filters.column:
        *owner, column = split_dotted(filters.column)
        search.having("shape", search_terms.column(*(owner or table)[-1:], column))
        if owner:
            search.having("shape", search_terms.table(*owner))


def _filter_kinds(search: Search, text: str | None) -> None:
    if not text:
        search.listed()
        return
    kinds = get_args(StatementKind) if text == "all" else [kind.strip() for kind in text.split(",")]
    if len(kinds) == 1:
        search.having("shape", search_terms.exact("kind", kinds[0]))
    else:
        search.where("grp.kind IN ?", kinds)
