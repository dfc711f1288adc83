"""Follows old data from the table that was corrected into those that were filled from it.

09:00  INSERT INTO mart SELECT sum(revenue) FROM sales      mart holds old data from now on,
10:00  UPDATE sales SET revenue = ...                       and the fix does not change that,
11:00  SELECT * FROM mart                                   so this read is affected,
12:00  TRUNCATE mart; INSERT INTO mart SELECT ...           but none after this.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from lineage.model.execution import Shape, Viewer
from lineage.model.lineage import Write
from lineage.store.affected.holding import Holding
from lineage.store.affected.periods import NEVER, Columns, Moment, Period, first_commit
from lineage.store.affected.readers import Exposure, Readers, has_unknown_columns
from lineage.store.executions import StoredExecution
from lineage.store.versions.commits import effects_of, steps_of
from lineage.store.versions.history import History
from lineage.store.versions.pins import pins_of

MOST_WRITES = 10_000  # that are followed; of the runs of a job, one counts for each time that its table was rebuilt
_FROM = "e.settled + 0 >= ?"


def corrected_by(fix: StoredExecution) -> list[Period]:
    """What each table held before the fix. A write that changed no row corrected nothing."""
    execution = fix.execution
    changed = {step.effect.dataset for step in steps_of(execution, effects_of(execution.shape), fix.id, "")}
    writes = [write for write in execution.shape.lineage.writes if write.dataset in changed]
    return [Period(write.dataset, _assigned(write), end=Moment.of(fix)) for write in writes]


def _assigned(write: Write) -> Columns:
    """Only an UPDATE leaves the rows as they are."""
    names = frozenset(column.output for column in write.column_lineage)
    return names if write.operation == "update" and names else None


class Spread:
    def __init__(self, history: History, viewer: Viewer, fix: StoredExecution) -> None:
        self.readers = Readers(history.timelines.tx, viewer)
        self.corrected = corrected_by(fix)
        self.derived: defaultdict[str, list[Period]] = defaultdict(list)  # by dataset
        self.exposures: list[Exposure] = []
        self.truncated = False
        self._history = history
        self._viewer = viewer
        self._fix = fix
        self._holding = Holding(history, viewer)
        self._waiting = deque(self.corrected)
        self._followed = 0

    def add_unrecorded_copy(self, dataset: str, columns: Columns, at: int) -> None:
        """A table held old data at this time, and no record tells how that got there."""
        if not any(period.dataset == dataset for period in self.corrected):
            self._add(self._holding.periods(Period(dataset, columns), self._history.at(dataset, at)))

    def run(self) -> None:
        while self._waiting:
            for exposure in self.readers.exposures(self._waiting.popleft()):
                self.exposures.append(exposure)
                for key, shape in exposure.shapes.items():
                    for write in shape.lineage.writes:
                        if (columns := self._uncorrected(write, _tainted(exposure, shape, write))) != frozenset():
                            self._add(self._copies(exposure, key, write, columns))

    def still_held(self) -> list[Period]:
        return [period for periods in self.derived.values() for period in periods if period.end == NEVER]

    def _add(self, periods: Iterable[Period]) -> None:
        for period in _joined(periods):
            if not any(known.covers(period) for known in self.derived[period.dataset]):
                self.derived[period.dataset].append(period)
                self._waiting.append(period)

    def _uncorrected(self, write: Write, columns: Columns) -> Columns:
        """An earlier `SET revenue = revenue * 2` read old data too, but the fix has replaced what it wrote."""
        for fixed in (period.columns for period in self.corrected if period.dataset == write.dataset):
            columns = frozenset() if fixed is None or columns is None else columns - fixed
        return columns

    def _copies(self, exposure: Exposure, key: int, write: Write, columns: Columns) -> Iterator[Period]:
        """While a table holds the old data of one run, further runs of the same statement add nothing to know."""
        wanted = exposure.seen.and_("e.id + 0 <> ?", self._fix.id)
        if any(effect.counted and effect.dataset == write.dataset for effect in effects_of(exposure.shapes[key])):
            wanted = wanted.and_("coalesce(e.row_count, 1) <> 0")
        tx, sent, committed = self._history.timelines.tx, exposure.sent, 0
        while committed < NEVER.at and (
            run := first_commit(tx, self._viewer, key, sent, wanted.and_(_FROM, committed))
        ):
            if self._followed == MOST_WRITES:
                self.truncated = True
                return
            self._followed += 1
            sent, periods = range(run.execution.started, sent.stop), self._held_after(run, write, columns)
            yield from periods
            # The run that ends a period may be this statement's next. After a rename, its table's name is free again.
            committed = max([Moment.of(run).at + 1, *(period.end.at for period in periods[:1])])

    def _held_after(self, run: StoredExecution, write: Write, columns: Columns) -> list[Period]:
        version = pins_of(self._history, run.execution, run.id, run.unit).made.get(write.dataset)
        begun = Period(write.dataset, columns, Moment.of(run), sent=run.execution.started, query_id=run.query_id)
        return list(self._holding.periods(begun, version)) if version else []


def _tainted(exposure: Exposure, shape: Shape, write: Write) -> Columns:
    """The columns of a write that depend on the old data. A filter, join or grouping on it changes whole rows."""
    if write.operation == "truncate" or exposure.dataset not in shape.lineage.upstream_of(write):
        return frozenset()
    source, old = exposure.source_in(shape), exposure.columns
    choosing = (*source.filter_columns, *source.join_columns, *source.group_columns, *source.sort_columns)
    if old is None or not old.isdisjoint(choosing) or has_unknown_columns(shape):
        return _assigned(write)
    return frozenset(
        column.output
        for column in write.column_lineage
        if any(each.dataset == exposure.dataset and each.column in old for each in column.inputs)
    )


def _joined(periods: Iterable[Period]) -> list[Period]:
    """A table that is rebuilt from old data every hour has one long period, and not one for each hour."""
    by_dataset: defaultdict[str, list[Period]] = defaultdict(list)
    for period in periods:
        joined = by_dataset[period.dataset]
        if joined and joined[-1].columns == period.columns and joined[-1].end.at >= period.start.at:
            joined[-1] = joined[-1]._replace(end=max(joined[-1].end, period.end), query_id=period.query_id)
        else:
            joined.append(period)
    return [period for joined in by_dataset.values() for period in joined]
