"""When a session's temporary tables were filled. To read one is to read its sources as they were then."""

from __future__ import annotations

from collections.abc import Sequence

from lineage.model.catalog import TEMP_SCHEMA
from lineage.model.execution import Execution
from lineage.model.lineage import Lineage

_EMPTY = 0


class Copies(dict[str, int]):
    """Each table's snapshot. One that holds the data of several moments has no entry."""

    __slots__ = ()

    def snapshot_for(self, lineage: Lineage) -> int | None:
        """The one moment of all that a statement reads, its own targets apart, if temporary tables give it one."""
        if not (copied := lineage.copied_datasets):
            return None
        exempt = {*copied, *(write.dataset for write in lineage.writes)}
        if any(source.dataset not in exempt for source in lineage.sources):
            return None
        moments = {self.get(view) for view in lineage.views if view.startswith(f"{TEMP_SCHEMA}.")} - {_EMPTY}
        return moments.pop() if len(moments) == 1 else None

    def note(self, execution: Execution, earlier: Sequence[Execution]) -> None:
        """A write or DDL has succeeded, after the `earlier` statements of its transaction."""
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
        # What its own transaction has written is in no snapshot.
        was_empty = self.pop(table, None) == _EMPTY
        if was_empty and not any(each.shape.lineage.writes for each in earlier):
            self[table] = execution.snapshot
