"""How long a table keeps the old data that it was given: until it is replaced, emptied or overwritten as a whole."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from lineage.model.execution import Shape, Viewer
from lineage.model.filters import Name
from lineage.model.names import split_dotted
from lineage.store import former_names, search_terms
from lineage.store.affected.periods import (
    NEVER,
    SEES,
    Columns,
    Condition,
    Moment,
    Period,
    first_commit,
    includes,
    shapes_with,
)
from lineage.store.versions.history import History
from lineage.store.versions.model import Version
from lineage.store.versions.pins import Pins, lifetimes


class _Overwrite(NamedTuple):
    shape: int
    columns: Columns


class Holding:
    def __init__(self, history: History, viewer: Viewer) -> None:
        self._history = history
        self._tx = history.timelines.tx
        self._viewer = viewer
        self._overwrites = cache(self._load_overwrites)

    def periods(self, begun: Period, version: Version) -> Iterator[Period]:
        """The period with its end. If the table was renamed before that, one more follows for each later name."""
        period = begun
        for index, lifetime in enumerate(lifetimes(self._history, Pins({version.dataset: version}, [], ()))):
            if index:
                period = period._replace(dataset=lifetime.dataset, start=self._moment(lifetime.dataset, lifetime.since))
            period = period._replace(columns=self._with_later_names(period))
            replaced = NEVER if lifetime.until is None else self._moment(lifetime.dataset, lifetime.until)
            overwritten = self._overwritten(period)
            yield period._replace(end=min(replaced, overwritten))
            if overwritten < replaced:
                return

    def _moment(self, dataset: str, at: int) -> Moment:
        version = self._history.at(dataset, at)
        return Moment(at, version.unit, version.writer) if version.at == at else Moment(at)

    def _with_later_names(self, period: Period) -> Columns:
        if period.columns is None:
            return None
        table, found = tuple(split_dotted(period.dataset)), set(period.columns)
        new = set(found)
        while new:
            renames = former_names.renames(self._tx, "old", [Name(table, column) for column in new])
            later = (each for each in renames if each.old_dataset == period.dataset and each.last_at >= period.start.at)
            new = {each.new_column for each in later if each.old_column in new} - found
            found |= new
        return frozenset(found)

    def _overwritten(self, period: Period) -> Moment:
        """Versions count `DELETE FROM t` as a change like any other, although it leaves nothing."""
        after = Condition(SEES, tuple(period.start))
        shapes = [each.shape for each in self._overwrites(period.dataset) if includes(each.columns, period.columns)]
        runs = (first_commit(self._tx, self._viewer, shape, range(period.sent, NEVER.at), after) for shape in shapes)
        return min([NEVER, *(Moment.of(run) for run in runs if run)])

    def _load_overwrites(self, dataset: str) -> list[_Overwrite]:
        shapes = shapes_with(self._tx, search_terms.table(*split_dotted(dataset)))
        return [
            _Overwrite(key, None if write.operation == "delete" else frozenset(c.output for c in write.column_lineage))
            for key, shape in shapes.items()
            for write in shape.lineage.writes[:1]
            if write.dataset == dataset and write.operation in ("update", "delete") and not write.inferred
            if _reaches_every_row(shape)
        ]


def _reaches_every_row(shape: Shape) -> bool:
    lineage = shape.lineage
    chooses_rows = any(step.type in ("filter", "join") for step in lineage.transformations)
    is_limited = lineage.only or any(each.kind == "policy" for each in lineage.followed)
    return lineage.coverage == "complete" and not (chooses_rows or is_limited or "current of" in shape.masked.lower())
