"""Tell the graph of a database's functions, procedures and triggers, whether or not a statement has run them."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Literal

from lineage.catalog.entries import CatalogKey, Entry, object_key
from lineage.catalog.live import KnownCatalog
from lineage.catalog.postgres_relations import UNLISTED_SCHEMAS
from lineage.model.execution import RoutineDefinition
from lineage.model.lineage import Lineage
from lineage.model.names import TableName
from lineage.model.routines import Routine
from lineage.recording.resolution.analysis_messages import AnalysisRequest, RoutineSubject
from lineage.recording.resolution.as_of import CatalogAsOf
from lineage.recording.resolution.caches import AnalysisCache
from lineage.recording.resolution.schedule import Schedule
from lineage.session.overlay import Overlay
from lineage.sqltext import NormalForm


class RoutinePublisher:
    def __init__(self, catalog: KnownCatalog, analyses: AnalysisCache) -> None:
        self._catalog, self._analyses, self._history = catalog, analyses, catalog.history
        self._schedule = Schedule(catalog.history)
        self.is_behind = False  # The last batch may have left something that was due.
        self._published: defaultdict[CatalogKey, set[str]] = defaultdict(set)  # the overloads that the graph may know
        self._tables: defaultdict[CatalogKey, set[TableName]] = defaultdict(set)  # that have had a trigger run it
        self._work: Iterator[RoutineDefinition | None] = iter(())
        self.add(list(catalog.history.names()))

    def add(self, changed: Collection[CatalogKey]) -> None:
        for key in sorted(changed):
            for version in self._history.versions(key):
                if version.entry:
                    self._note(key, version.entry)
            if key in self._published:
                self._schedule.add([key])
        self._schedule.add_dependants(changed)

    def definitions(self, at: int, deadline: float) -> Iterator[RoutineDefinition]:
        """One function may serve the triggers of 500 tables, so the work can pause after any analysis."""
        partly_read = self._catalog.partly_read()
        yield from self._continue(deadline)
        for key in self._schedule.due(at):
            if time.monotonic() >= deadline:
                break
            if key.database not in partly_read:
                self._work = self._publish(key, at)
                yield from self._continue(deadline)
        self.is_behind = time.monotonic() >= deadline

    def _continue(self, deadline: float) -> Iterator[RoutineDefinition]:
        for definition in self._work:
            if definition:
                yield definition
            if time.monotonic() >= deadline:
                return

    def _note(self, key: CatalogKey, entry: Entry) -> None:
        if overloads := {self._name(routine) for routine in entry.routines if _is_users_own(routine)}:
            self._published[key] |= overloads
        for trigger in entry.logic.triggers:
            function = object_key("routine", trigger.function)
            self._tables[function].add(TableName._make(key))
            self._schedule.add([function])

    def _publish(self, key: CatalogKey, at: int) -> Iterator[RoutineDefinition | None]:
        """It yields None after each analysis."""
        as_of = CatalogAsOf(self._catalog, Overlay(), at, at)
        version = as_of.around(key).in_force
        self._schedule.done(key, at)
        entry = version.entry if version else None
        if version is None or (entry and entry.lacks_texts and (entry.withheld or not version.is_reading)):
            return  # The next reading brings the body, and makes it due again.
        routines = [routine for routine in (entry.routines if entry else ()) if _is_users_own(routine)]
        for name in sorted(self._published.pop(key, set()) - set(map(self._name, routines))):
            yield RoutineDefinition(name, "function", dropped=True)
        for routine in routines:
            self._published[key].add(self._name(routine))
            lineages = []
            for subject in self._subjects(key, routine, as_of):
                lineages.append(self._lineage(subject, routine, as_of))
                yield None
            yield RoutineDefinition(self._name(routine), _kind(routine), tuple(lineages))
        self._schedule.rests_on(key, at, as_of.shared)

    def _subjects(self, key: CatalogKey, routine: Routine, as_of: CatalogAsOf) -> list[RoutineSubject]:
        """A trigger function means nothing without a table, so it is analysed once for each trigger."""
        if _kind(routine) != "trigger":
            return [RoutineSubject(routine.signature)]
        self._tables[key] = {table for table in self._tables[key] if self._history.versions(table)}
        return [
            RoutineSubject(routine.signature, table, name)
            for table in sorted(self._tables[key])
            for name in _own_triggers(table, routine.name, as_of)
        ]

    def _lineage(self, subject: RoutineSubject, routine: Routine, as_of: CatalogAsOf) -> Lineage:
        path = as_of.likely_search_path(routine.name, routine.owner)
        request = AnalysisRequest("", self._catalog.upstream, routine.name.database, path, routine=subject)
        # A failure is remembered by the fingerprint, so a routine gets another try when it is replaced.
        form = NormalForm(Entry(routines=(routine,)).digest().hex(), "", "", 0, session_or_catalog=False)
        return self._analyses.analyze(form, request, as_of.entry).shape.lineage

    def _name(self, routine: Routine) -> str:
        return routine.signature.graph_name(self._catalog.upstream.dataset)


def _is_users_own(routine: Routine) -> bool:
    is_callable = routine.kind in ("function", "procedure")
    return is_callable and routine.extension is None and routine.name.schema not in UNLISTED_SCHEMAS


def _kind(routine: Routine) -> Literal["function", "procedure", "trigger"]:
    if routine.kind == "procedure":
        return "procedure"
    return "trigger" if routine.result == "trigger" else "function"


def _own_triggers(table: TableName, function: TableName, as_of: CatalogAsOf) -> list[str]:
    """A partition's copies of its parent's triggers are left out: the parent stands for all its partitions."""
    if (entry := as_of.entry(table)) is None:
        return []
    parents = (as_of.entry(parent) for parent in entry.logic.parents if entry.logic.is_partition)
    copied = {each.name for parent in parents if parent for each in parent.logic.triggers if each.for_each_row}
    triggers = (each for each in entry.logic.triggers if each.function == function and each.firing != "disabled")
    return [trigger.name for trigger in triggers if trigger.name not in copied]
