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
from lineage.model.catalog import Change, Define
from lineage.model.execution import ResultCheck, Shape
from lineage.model.lineage import Lineage
from lineage.model.names import TableName, dotted
from lineage.recording import verdict
from lineage.recording.analyser import Request
from lineage.recording.resolver.shapes import Analysed, Shapes, make_shape
from lineage.sqltext import NormalForm

DdlAhead = Callable[[str, int], Iterable[str]]

_UNKNOWN_NAME = frozenset({"unknown_table", "unknown_column", "ambiguous_column"})
_SOON = 2_000_000  # A change found this soon after a statement is taken to have come before it.


class Namespace(NamedTuple):
    database: str | None  # on Trino, the catalog
    search_path: tuple[str, ...]  # as set, with "$user" unexpanded; on Trino, the schema
    user: str


class Resolved(NamedTuple):
    shape: Shape
    check: ResultCheck
    changes: tuple[Change, ...] = ()
    written: Mapping[TableName, Entry | None] = MappingProxyType({})  # the effect of `changes`
    off_path: bool = False  # The engine took a table from another schema than the search path leads to.

    def without_rows(self) -> Resolved:
        """The statement gave no rows. A temporary table that it made, as with LIMIT 0, has only its query's columns."""
        target = self.shape.lineage.target
        if not target or target.operation != "create_table_as":
            return self
        return self._replace(written={name: _emptied(entry) for name, entry in self.written.items()})


class Run(NamedTuple):
    """One run of a statement."""

    at: int  # as of when its names resolve
    sent: int
    description: Description | None
    stale: bool  # The description was given for an earlier run, so it can confirm an analysis but not refute one.


class _Attempt(NamedTuple):
    moment: Moment
    analysed: Analysed
    check: ResultCheck

    @property
    def lineage(self) -> Lineage:
        return self.analysed.shape.lineage

    @property
    def fits(self) -> bool:
        """Whether the statement gives no reason to doubt the definitions."""
        return self.check != "mismatch" and not any(gap.code in _UNKNOWN_NAME for gap in self.lineage.gaps)

    @property
    def is_confirmed(self) -> bool:
        return self.fits and self.check == "matches" and not self.analysed.analysis.changes

    @property
    def misfit(self) -> tuple[bool, int]:
        """For comparing two attempts. Columns that do not line up count here, though they are often a function's."""
        codes = [gap.code for gap in self.lineage.gaps]
        return self.check == "mismatch", sum(code in _UNKNOWN_NAME or code == "unknown_columns" for code in codes)

    @property
    def names_tables(self) -> bool:
        return bool(self.lineage.sources or self.lineage.gaps or self.lineage.target)

    @property
    def own_names(self) -> set[TableName]:
        """Those that the statement itself creates or changes. A later reading shows them as it left them."""
        changes = self.analysed.analysis.changes
        defined = {change.relation.name for change in changes if isinstance(change, Define)}
        return defined | {name for name in touched(changes) if self.analysed.lookups.get(name)}


_Attempter = Callable[[Collection[TableName]], _Attempt]  # takes the names for which a later reading is believed


class Resolution:
    """Resolves the statements of one upstream."""

    def __init__(self, catalog: LiveCatalog, shapes: Shapes, ddl_ahead: DdlAhead) -> None:
        self.catalog = catalog
        self.uncommitted: dict[str, Overlay] = {}  # by session key: those with DDL in an open transaction
        self._upstream = replace(catalog.upstream, url="")
        self._shapes = shapes
        self._ddl_ahead = ddl_ahead

    def request(self, sql: str, database: str | None, path: tuple[str, ...], *, has_catalog: bool = True) -> Request:
        return Request(sql, self._upstream, database, path, has_catalog)

    def resolve(self, form: NormalForm, namespace: Namespace, overlay: Overlay, run: Run) -> tuple[Resolved, int]:
        """The result, and the time until which it holds for a repeat, unless the history or the overlay changes."""
        database = namespace.database or ""
        has_catalog = self.catalog.prepare(database, namespace.user)
        # Few roles have a schema of their own, so it is no place to put a table that cannot be looked up.
        schemas = [schema for schema in namespace.search_path if has_catalog or schema != "$user"]

        def attempt(ahead: Collection[TableName] = (), at: int = run.at) -> _Attempt:
            moment = Moment(self.catalog, overlay, at, run.sent, ahead)
            path = moment.search_path(database, schemas, namespace.user)
            request = self.request(form.neutral, namespace.database, path, has_catalog=has_catalog)
            analysed = self._shapes.analyse(form, request, moment.entry)
            check = verdict.check(analysed.analysis.result, run.description, moment)
            return _Attempt(moment, analysed, "unchecked" if run.stale and check == "mismatch" else check)

        first = attempt()
        if first.analysed.lookups:
            revision = self.catalog.history.revision
            self.catalog.confirm(database, first.moment.shared, run.at, urgent=not first.fits)
            first = first if self.catalog.history.revision == revision else attempt()
        chosen = self._choose(first, attempt)
        if run.description and not chosen.fits and (earlier := attempt(at=run.sent)).is_confirmed:
            return _finish(form, earlier, []), 0  # DDL that had waited for its lock overtook the last of its rows.
        gaps = [*self._unavailable(chosen, database, has_catalog), *self._read_later(chosen, first)]
        resolved = _finish(form, chosen, gaps)
        if run.description and not run.stale and not chosen.fits:
            off_path = verdict.is_off_path(run.description, chosen.analysed.lookups, chosen.moment)
            resolved = resolved._replace(off_path=off_path)
        if resolved.changes or not chosen.analysed.size:  # The latter was refused, or the analyser is away.
            return resolved, 0
        trusted = self.catalog.trusted_until(database, urgent=not chosen.fits)
        return resolved, min([trusted, *first.moment.later_readings(), *chosen.moment.later_readings()])

    def _choose(self, first: _Attempt, attempt: _Attempter) -> _Attempt:
        """A later reading is believed, but where DDL that is still to come explains it, only if it fits better."""
        chosen, own = first, first.own_names
        changed = first.moment.changed_since(in_detail=not first.fits) - own
        explained = self.under_ddl(first.moment.shared, first.moment) if changed else set()
        if changed - explained:
            later = _look_ahead(attempt, changed - explained, own | explained)
            chosen = later if later.misfit <= chosen.misfit else chosen
        if changed & explained and not chosen.fits:
            later = _look_ahead(attempt, changed, own)
            chosen = later if later.misfit < chosen.misfit else chosen
        return chosen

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
        doubtful = borrowed if chosen.check == "mismatch" else self.under_ddl(borrowed, chosen.moment)
        if not doubtful and chosen.misfit == first.misfit and chosen.lineage != first.lineage:
            doubtful = {name for name in borrowed if _read_long_after(name, chosen.moment)}
        found = [name for name in doubtful if chosen.analysed.lookups[name]] or doubtful
        if names := ", ".join(sorted({dotted(name.schema, name.name) for name in found if name.name})):
            return [("catalog_read_later", f"{names} may have changed between the statement and the catalog's reading")]
        return []

    def under_ddl(self, names: Collection[TableName], moment: Moment) -> set[TableName]:
        """Those of `names` that may be touched by DDL further on in the journal, or by DDL that has yet to commit."""
        if not names:
            return set()
        ahead = set(self._ddl_ahead(self._upstream.name, moment.at))
        pending = {name for overlay in self.uncommitted.values() for name, _ in overlay.log}

        def is_touched(name: TableName) -> bool:
            return name in pending or any(may_touch(ddl, name) for ddl in ahead)

        return {name for name in names if any(map(is_touched, moment.beneath(name)))}


def _emptied(entry: Entry | None) -> Entry | None:
    if entry is None or entry.relation is None or entry.relation.contents is None:
        return entry
    return replace(entry, relation=replace(entry.relation, contents=replace(entry.relation.contents, is_empty=True)))


def _look_ahead(attempt: _Attempter, changed: set[TableName], kept: set[TableName]) -> _Attempt:
    """A new view may read a new table, so go on until no more names turn up that have changed."""
    ahead = set(changed)
    while more := (result := attempt(ahead)).moment.changed_since(in_detail=True) - kept:
        ahead |= more
    return result


def _read_long_after(name: TableName, moment: Moment) -> bool:
    reading = moment.around(name)[1]
    return reading is not None and reading.since - moment.at > _SOON


def _finish(form: NormalForm, chosen: _Attempt, gaps: list[tuple[str, str]]) -> Resolved:
    shape, changes = chosen.analysed.shape, chosen.analysed.analysis.changes
    if not changes and not gaps:
        return Resolved(shape, chosen.check)
    replay = Replay(chosen.moment)
    for change in changes:
        replay.apply(change)
    lineage = shape.lineage
    for code, detail in gaps:
        lineage = lineage.with_gap(code, detail)
    if gaps or replay.dataset_changes:
        shape = make_shape(form, lineage, replay.dataset_changes)
    return Resolved(shape, chosen.check, changes, replay.written)
