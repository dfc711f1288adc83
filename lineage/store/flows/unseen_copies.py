"""Places that may hold audited values although no flow leads there, and the statements that took values from them.

    INSERT INTO leads SELECT run('SELECT ' || field || ' FROM customers') FROM fields;
    SELECT * FROM leads;
    SELECT most_common_vals FROM pg_stats;

Either SELECT may have returned an email. That is not known, so they are blind spots and not accesses.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache, partial

from lineage.database import Transaction
from lineage.graph.rows import Period
from lineage.graph.settings import GraphSettings
from lineage.model.execution import Execution, Shape
from lineage.model.lineage import Gap
from lineage.model.names import dotted, split_dotted
from lineage.store.flows import search, table
from lineage.store.flows.accesses import Contact, accesses_of, contacts_of
from lineage.store.flows.model import Column
from lineage.store.flows.movements import read_period
from lineage.store.flows.spread import Holding, Origin, Spread

# Where ANALYZE keeps the most common values of every column, and the bounds of its histogram.
_SAMPLES = {
    "pg_statistic": [f"stavalues{slot}" for slot in range(1, 6)],
    "pg_statistic_ext_data": ["stxdmcv", "stxdexpr"],
}
# Statements that were sent together are noted a microsecond apart, and a TRUNCATE before the write must not end it.
_SENT_TOGETHER = 1000
_MOST_SHAPES = 1000


class UnseenCopies:
    """For an audit of values that have been in these datasets, and which these statements may have reached unseen.

    `windows` finds the statements that may have taken values from such places. With `is_cut`, there are more.
    """

    def __init__(
        self,
        tx: Transaction,
        settings: GraphSettings,
        datasets: Collection[str],
        unfollowed: Iterable[Execution],
        tag: str | None,
    ) -> None:
        self._samples = [Origin(column, tag) for column in _samples_of(datasets)]
        filled: dict[Origin, list[Period]] = defaultdict(list)
        for execution in unfollowed:
            since, until = read_period(execution)
            for column in _written(execution.shape) if execution.status == "ok" else ():
                filled[Origin(column, tag)].append(Period(since, until + _SENT_TOGETHER))
        flow_map = table.downstream_of(tx, {origin.column.dataset for origin in (*self._samples, *filled)})
        self._spread = Spread(flow_map, self._samples, settings, filled)
        self._contacts = cache(partial(contacts_of, self._spread))
        shapes = search.shapes_with(tx, search.terms_of(self._spread))
        self.windows = search.windows(search.loaded(tx, shapes[:_MOST_SHAPES]), self._taken_by)
        self.is_cut = len(shapes) > _MOST_SHAPES

    def gaps(self, execution: Execution) -> Iterator[Gap]:
        accesses = filter(_moves, accesses_of(self._contacts(execution.shape), execution))
        for is_sample, access in {each.holding.origin in self._samples: each for each in accesses}.items():
            if is_sample:
                yield Gap("statistics", f"it {access.how} values from the planner's samples, which are of every column")
            else:
                place = access.holding.place
                yield Gap("unseen_copy", f"it {access.how} {place}, which a write that is a blind spot may have filled")

    def _taken_by(self, shape: Shape) -> list[Holding]:
        return [contact.holding for contact in self._contacts(shape) if _moves(contact)]


def _moves(contact: Contact) -> bool:
    return contact.how != "used"


def _samples_of(datasets: Iterable[str]) -> Iterator[Column]:
    for database in sorted({tuple(split_dotted(dataset)[:2]) for dataset in datasets}):
        for name, columns in _SAMPLES.items():
            yield from (Column(dotted(*database, "pg_catalog", name), column) for column in columns)


def _written(shape: Shape) -> Iterator[Column]:
    for write in shape.lineage.writes:
        yield from (Column(write.dataset, output.output) for output in write.column_lineage)
