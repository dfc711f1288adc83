"""Resolve one statement, and choose between the history and a later reading of the catalog where they differ.

A reading that finds a change does not say when it was made. DDL that passed through the gateway is in the journal, so
its time is known. For other DDL, the evidence is the engine's description of the result and whether the names exist.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

from lineage.capture import Description
from lineage.catalog.changes import Replay, may_touch, touched
from lineage.catalog.history import Entry
from lineage.catalog.live import LiveCatalog
from lineage.catalog.moment import Moment
from lineage.catalog.overlay import Overlay
from lineage.model.analysis import with_gap
from lineage.model.catalog import Change, Define
from lineage.model.execution import Check, Json, Shape
from lineage.model.names import TableName, dotted
from lineage.recording import verdict
from lineage.recording.analyser import Request
from lineage.recording.resolver.shapes import Analysed, Shapes, make_shape
from lineage.sqltext import Form

DdlAhead = Callable[[str, int], Iterable[str]]

_UNKNOWN_NAME = frozenset({"unknown_table", "unknown_column", "ambiguous_column"})
_SOON = 2_000_000  # A change found this soon after a statement is taken to have come before it.


class Namespace(NamedTuple):
    database: str | None  # on Trino, the catalog
    search_path: tuple[str, ...]  # as set, with "$user" unexpanded; on Trino, the schema
    user: str


class Resolved(NamedTuple):
    shape: Shape
    check: Check
    changes: tuple[Change, ...] = ()
    written: Mapping[TableName, Entry | None] = MappingProxyType({})  # the effect of `changes`


class _Attempt(NamedTuple):
    moment: Moment
    analysed: Analysed
    check: Check

    @property
    def public(self) -> Json:
        return self.analysed.shape.analysis

    @property
    def fits(self) -> bool:
        """Whether the statement gives no reason to doubt the definitions."""
        return self.check != "mismatch" and not any(gap["code"] in _UNKNOWN_NAME for gap in self.public["gaps"])

    @property
    def misfit(self) -> tuple[bool, int]:
        """For comparing two attempts. Columns that do not line up count here, though they are often a function's."""
        codes = [gap["code"] for gap in self.public["gaps"]]
        return self.check == "mismatch", sum(code in _UNKNOWN_NAME or code == "unknown_columns" for code in codes)

    @property
    def names_tables(self) -> bool:
        return bool(self.public["sources"] or self.public["gaps"] or self.public["target"])

    @property
    def own_names(self) -> set[TableName]:
        """Those that the statement itself creates or changes. A later reading shows them as it left them."""
        changes = self.analysed.analysis.changes
        defined = {change.relation.name for change in changes if isinstance(change, Define)}
        return defined | {name for name in touched(changes) if self.analysed.lookups.get(name)}


class Resolution:
    """Resolves the statements of one upstream."""

    def __init__(self, catalog: LiveCatalog, shapes: Shapes, ddl_ahead: DdlAhead) -> None:
        self.catalog = catalog
        self._upstream = replace(catalog.upstream, url="")
        self._shapes = shapes
        self._ddl_ahead = ddl_ahead

    def request(self, sql: str, database: str | None, path: tuple[str, ...], *, has_catalog: bool = True) -> Request:
        return Request(sql, self._upstream, database, path, has_catalog)

    def resolve(
        self, form: Form, namespace: Namespace, overlay: Overlay, at: int, description: Description | None
    ) -> tuple[Resolved, int]:
        """The result, and the time until which it holds for a repeat, unless the history or the overlay changes."""
        database = namespace.database or ""
        has_catalog = self.catalog.prepare(database, namespace.user)
        # Few roles have a schema of their own, so it is no place to put a table that cannot be looked up.
        schemas = [schema for schema in namespace.search_path if has_catalog or schema != "$user"]

        def attempt(ahead: Collection[TableName] = ()) -> _Attempt:
            moment = Moment(self.catalog, overlay, at, ahead)
            path = moment.search_path(database, schemas, namespace.user)
            request = self.request(form.neutral, namespace.database, path, has_catalog=has_catalog)
            analysed = self._shapes.analyse(form, request, moment.entry)
            return _Attempt(moment, analysed, verdict.check(analysed.analysis.result, description, moment))

        first = chosen = attempt()
        if first.analysed.lookups:
            self.catalog.confirm(database, first.moment.shared, at, urgent=not first.fits)
        changed = first.moment.changed_since(in_detail=not first.fits) - first.own_names
        # DDL that is still to be replayed explains a change, unless the statement does not fit without it.
        under_ddl = self._under_ddl(changed, at)
        if changed and not (first.fits and under_ddl):
            second = self._look_ahead(attempt, changed, first.own_names)
            if second.misfit < first.misfit or (second.misfit == first.misfit and not under_ddl):
                chosen = second
        gaps = [*self._unavailable(chosen, database, has_catalog), *self._read_later(chosen, first)]
        resolved = _finish(form, chosen, gaps)
        if resolved.changes or not chosen.analysed.size:  # The latter was refused, or the analyser is away.
            return resolved, 0
        trusted = self.catalog.trusted_until(database, urgent=not chosen.fits)
        return resolved, min([trusted, *first.moment.later_readings(), *chosen.moment.later_readings()])

    @staticmethod
    def _look_ahead(
        attempt: Callable[[Collection[TableName]], _Attempt], changed: set[TableName], own: set[TableName]
    ) -> _Attempt:
        """A new view may read a new table, so go on until no more names turn up that have changed."""
        ahead = set(changed)
        while more := (result := attempt(ahead)).moment.changed_since(in_detail=True) - own:
            ahead |= more
        return result

    def _unavailable(self, chosen: _Attempt, database: str, has_catalog: bool) -> list[tuple[str, str]]:
        if not chosen.names_tables or (has_catalog and chosen.fits):
            return []
        databases = sorted({database, *(name.database for name in chosen.analysed.lookups)})
        failures = [(name, failure) for name in databases if (failure := self.catalog.failure(name))]
        return [("catalog_unavailable", f"the catalog of {name} could not be read: {why}") for name, why in failures]

    def _read_later(self, chosen: _Attempt, first: _Attempt) -> list[tuple[str, str]]:
        borrowed = (chosen.moment.borrowed & chosen.analysed.lookups.keys()) - chosen.own_names
        if not borrowed or not chosen.names_tables:
            return []
        doubtful = borrowed if chosen.check == "mismatch" else self._under_ddl(borrowed, chosen.moment.at)
        if not doubtful and chosen.misfit == first.misfit and chosen.public != first.public:
            doubtful = {name for name in borrowed if self._read_long_after(name, chosen.moment.at)}
        found = [name for name in doubtful if chosen.analysed.lookups[name]] or doubtful
        if names := ", ".join(sorted({dotted(name.schema, name.name) for name in found if name.name})):
            return [("catalog_read_later", f"{names} may have changed between the statement and the catalog's reading")]
        return []

    def _read_long_after(self, name: TableName, at: int) -> bool:
        reading = self.catalog.history.next_reading(name, at)
        return reading is not None and reading.since - at > _SOON

    def _under_ddl(self, names: Collection[TableName], at: int) -> set[TableName]:
        """Those of `names` that DDL further on in the journal may touch."""
        ahead = list(self._ddl_ahead(self._upstream.name, at)) if names else []
        return {name for name in names if any(may_touch(ddl, name) for ddl in ahead)}


def _finish(form: Form, chosen: _Attempt, gaps: list[tuple[str, str]]) -> Resolved:
    shape, changes = chosen.analysed.shape, chosen.analysed.analysis.changes
    if not changes and not gaps:
        return Resolved(shape, chosen.check)
    replay = Replay(chosen.moment, alters=form.masked.lstrip()[:5].lower() == "alter")
    for change in changes:
        replay.apply(change)
    analysis = shape.analysis
    for code, detail in gaps:
        analysis = with_gap(analysis, code, detail)
    if gaps or replay.dataset_changes:
        shape = make_shape(form, analysis, replay.dataset_changes)
    return Resolved(shape, chosen.check, changes, replay.written)
