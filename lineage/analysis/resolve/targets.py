"""The relation that a write names, and what it holds once its defaults, rules and triggers have had their say."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from lineage.analysis.effects.changes import Applied, Row, RowChange, any_of
from lineage.analysis.effects.writes import apply_change
from lineage.analysis.findings import Findings, FoundBranch, FoundWrite
from lineage.analysis.resolve.queries import QueryResolver
from lineage.analysis.resolve.scope import FromItem
from lineage.analysis.values import UNKNOWN, Field, Value, either
from lineage.model.catalog import TEMP_SCHEMA, Relation
from lineage.model.names import dotted
from lineage.model.table_logic import Event


@dataclass(slots=True)
class WriteTarget:
    write: FoundWrite
    item: FromItem
    named: Relation | None  # It may be a view, whose rows `write` then puts into a table.
    has_returning: bool = False
    results: list[tuple[Event, Applied]] = field(default_factory=list)  # of each branch

    @property
    def columns(self) -> list[str]:
        return [each.name for each in self.item.fields if each.name]


class TargetResolver(QueryResolver, ABC):
    def target(self, parts: Sequence[str], operation: str) -> WriteTarget:
        name, relation = self.locate(parts)
        # An INSERT that reads none of its target's columns does not have the target upstream.
        reads_rows = operation in ("update", "delete", "merge")
        resolver = self if reads_rows else type(self)(self.environment, self.notes, Findings())
        if relation is None:
            fields = self.table_fields(name, None)
        elif relation.kind == "view" or name.schema == TEMP_SCHEMA:
            fields = resolver.scan(name, relation)
        else:
            fields = self.stored_fields(relation)
        item = FromItem(name.name, fields, name, is_table=True)
        return WriteTarget(FoundWrite(name, relation, operation), item, relation)

    def assign(self, target: WriteTarget, change: RowChange, column: str, value: Value) -> None:
        if known := target.item.named(column):
            value = self.cast(value, known[0].value.type, "assignment")
        elif not target.item.lookups():
            self.findings.gap("unknown_column", f"{dotted(*target.write.table[1:])} has no column {dotted(column)}")
        change.set(column, value)

    def make_change(self, target: WriteTarget, change: RowChange) -> Applied:
        """Call it once the branch's conditions are resolved, so that it is known whether the rows are read."""
        table = target.named
        if table is None:
            applied = Applied(None, change.columns, change.columns)
        else:
            is_read = any(column.table == table.name for column in self.findings.uses["read"])
            change = replace(change, only=target.write.only, reads_rows=is_read or target.has_returning)
            applied = apply_change(self.evaluator(), table, change)
        target.results.append((change.event, applied))
        return applied

    def record(self, target: WriteTarget, *, has_branches: bool = False) -> None:
        """A target whose rows all go elsewhere stays the statement's target, but is none of its writes."""
        write = self.findings.target = target.write
        stored = [(event, each) for event, each in target.results if each.stored_in or target.named is None]
        write.columns = _united(applied.columns for _, applied in stored or target.results)
        if target.results and not stored:
            return
        if table := next((applied.stored_in for _, applied in stored), None):
            write.table, write.relation = table.name, table
        if has_branches:
            write.branches = [
                FoundBranch(event, each.columns) for event, each in stored if event in ("insert", "update")
            ]
        self.findings.writes.append(write)
        # What RETURNING, a later CTE or the outer statement goes on to read cannot reach this write.
        write.upstream = self.findings.tables_read()

    def returned_fields(self, target: WriteTarget) -> list[Field]:
        """The new row, as RETURNING sees it. A stored column stands for itself, since it is read after the write."""
        if returned := [applied.returned for _, applied in target.results if applied.returned is not None]:
            row = any_of(returned)
            return [
                each if each.name is None else _as(each, row.get(each.name, UNKNOWN)) for each in target.item.fields
            ]
        if target.write.table.schema != TEMP_SCHEMA:
            return target.item.fields
        row = any_of(applied.new for _, applied in target.results)
        return [
            _as(each, either((each.value, row[each.name]))) if each.name in row else each for each in target.item.fields
        ]


def _as(column: Field, value: Value) -> Field:
    """The engine describes the result with the target's column, whatever fills it."""
    return Field(column.name, value._replace(type=column.value.type, origin=column.value.origin))


def _united(branches: Iterable[Row]) -> dict[str, Value]:
    united = RowChange("update")
    for columns in branches:
        for name, value in columns.items():
            united.set(name, value)
    return united.columns
