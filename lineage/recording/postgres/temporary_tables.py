"""When a session's temporary tables were filled. To read one is to read its sources as they were then.

10:00  CREATE TEMP TABLE w AS SELECT * FROM sales
10:01  UPDATE sales SET ...
10:02  SELECT * FROM w                                reads the version of `sales` of 10:00
"""

from __future__ import annotations

from lineage.model.catalog import TEMP_SCHEMA
from lineage.model.execution import Execution
from lineage.model.lineage import Lineage
from lineage.recording.postgres.transaction import Transaction

_EMPTY = 0


class TemporaryTableTimes(dict[str, int]):
    """The time of the data in each table. One that was filled at several times has no entry."""

    __slots__ = ()

    def snapshot_for(self, lineage: Lineage) -> int | None:
        """The time of a statement's data, if all but its own targets come from temporary tables of that one time."""
        if not (copied := lineage.copied_datasets):
            return None
        exempt = {*copied, *(write.dataset for write in lineage.writes)}
        if any(source.dataset not in exempt for source in lineage.sources):
            return None
        times = {self.get(view) for view in lineage.views if view.startswith(f"{TEMP_SCHEMA}.")} - {_EMPTY}
        return times.pop() if len(times) == 1 else None

    def note(self, execution: Execution, transaction: Transaction) -> None:
        """A write or DDL has succeeded, and has yet to be added to its transaction."""
        lineage = execution.shape.lineage
        target = lineage.target
        if not target or not target.temporary:
            if lineage.renames:
                self.clear()
            return
        table = target.table
        if target.operation in ("create_table", "create_table_as", "truncate"):
            self[table] = _EMPTY
        if not lineage.sources or target.operation == "create_table":
            return
        # After a write of the same transaction, it may hold rows that nobody else could see at that time.
        was_empty = self.pop(table, None) == _EMPTY
        if was_empty and not transaction.has_written:
            self[table] = execution.snapshot
