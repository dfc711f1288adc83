"""A time during which some columns of a table held old data, and the statements that fall into it."""

from __future__ import annotations

from typing import Any, NamedTuple

from lineage.database import Transaction, ident
from lineage.model.execution import Shape, Viewer
from lineage.store import executions, settlements, shapes
from lineage.store.executions import BUCKET_BITS, SNAPSHOT, UNIT, StoredExecution
from lineage.store.search import LATEST

Columns = frozenset[str] | None  # None stands for whole rows: some are missing or too many, so even count(*) is wrong.

_FIRST = """
SELECT e.id FROM execution_groups grp CROSS JOIN executions e
WHERE grp.shape = ? AND grp.bucket BETWEEN ? AND ?
  AND e.id BETWEEN grp.first_id AND grp.last_id AND e.group_id + 0 = grp.id + 0
  AND e.status || '' = 'ok' AND e.outcome || '' = 'committed' AND {conditions}
ORDER BY grp.bucket, e.started LIMIT 1
"""


class Condition(NamedTuple):
    """On an execution `e` and its group `grp`."""

    sql: str
    parameters: tuple[Any, ...] = ()

    def and_(self, sql: str, *parameters: Any) -> Condition:
        return Condition(f"{self.sql} AND {sql}", (*self.parameters, *parameters))


class Moment(NamedTuple):
    """When a write took effect: for others at its commit, and for its own transaction as soon as it ran."""

    at: int
    unit: int = 0
    execution: int = 0

    @classmethod
    def of(cls, write: StoredExecution) -> Moment:
        return cls(write.execution.settled or LATEST, write.unit, write.id)


ALWAYS, NEVER = Moment(0), Moment(LATEST)
SEES = f"({SNAPSHOT} >= ? OR {UNIT} = ? AND e.id + 0 > ?)"  # Its parameters are the fields of a Moment.


class Period(NamedTuple):
    dataset: str
    columns: Columns
    start: Moment = ALWAYS
    end: Moment = NEVER
    sent: int = 0  # No statement that was sent before this time can have read it.
    query_id: str | None = None  # the statement that brought the old data here, if it has a record

    def covers(self, other: Period) -> bool:
        within = self.start <= other.start and other.end <= self.end
        return self.dataset == other.dataset and within and includes(self.columns, other.columns)

    def seen(self) -> Condition:
        """The snapshot decides. Under REPEATABLE READ, a statement that is sent after a fix still reads old data."""
        return Condition(f"{SEES} AND NOT {SEES}", (*self.start, *self.end))


def includes(columns: Columns, others: Columns) -> bool:
    return columns is None or (others is not None and others <= columns)


def shapes_with(tx: Transaction, term: int) -> dict[int, Shape]:
    return shapes.load(tx, tx.column("SELECT owner FROM search_terms WHERE term = ?", term))


def first_commit(tx: Transaction, viewer: Viewer, shape: int, sent: range, wanted: Condition) -> StoredExecution | None:
    """The earliest committed run of a shape that was sent in this time, and meets a condition."""
    if viewer.tenants:
        wanted = wanted.and_("grp.tenant + 0 IN ?", [ident(tenant) for tenant in viewer.tenants])
    buckets = sent.start >> BUCKET_BITS, sent.stop >> BUCKET_BITS
    ids = tx.column(_FIRST.format(conditions=wanted.sql), shape, *buckets, *wanted.parameters)
    return next(iter(executions.load(tx, ids)), None)


def oldest_view_of_data(tx: Transaction) -> int:
    """No statement read data that was older, when the statement was sent, than this many microseconds."""
    settled = tx.value("SELECT max(at - snapshot) FROM settlements") or 0
    unsettled = tx.value(f"SELECT max(started - {SNAPSHOT}) FROM executions e WHERE settled = 0") or 0
    return max(0, settled, unsettled)


def start_of_records(tx: Transaction, viewer: Viewer) -> int | None:
    """The time before which retention has removed records. None if it has removed none."""
    if not tx.value("SELECT 1 FROM counters WHERE name = 'removed' AND value > 0 LIMIT 1"):
        return None
    return max(int(tx.value("SELECT min(at) FROM settlements") or LATEST), settlements.removed_until(tx, viewer))
