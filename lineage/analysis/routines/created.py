"""The relations that routines create, fill, change and drop while one statement runs."""

from __future__ import annotations

from dataclasses import replace

from lineage.analysis.environment import Environment
from lineage.analysis.findings import Findings, FoundWrite
from lineage.analysis.temporary import filled
from lineage.analysis.values import Value
from lineage.model.catalog import (
    TEMP_SCHEMA,
    Change,
    Define,
    Drop,
    Refetch,
    Relation,
    Rename,
    RenameColumn,
    SetLogic,
    SetRoutines,
)
from lineage.model.names import TableName


class CreatedRelations:
    """What is not `certain` stands in a branch or a loop. It may add to a temporary table, and never empties one."""

    def __init__(self) -> None:
        self.relations: dict[TableName, Relation | None] = {}
        self.redefined: set[TableName] = set()  # routines, whose new bodies are literals
        self.version = 0
        self._defined: dict[TableName, Define] = {}
        self._refetched: dict[Change, None] = {}

    def _put(self, name: TableName, relation: Relation | None) -> None:
        if name not in self.relations or self.relations[name] != relation:
            self.relations[name] = relation
            self.version += 1

    def fill(self, findings: Findings, environment: Environment, *, certain: bool) -> None:
        """Take the writes to temporary tables out of a statement's findings, and make them."""
        for write in findings.writes:
            is_kept = certain or not (write.empties or write.operation == "truncate")
            if write.table.schema == TEMP_SCHEMA and write.relation and is_kept:
                self._put(write.table, filled(environment.relation(write.table) or write.relation, write, findings))
        findings.writes[:] = [write for write in findings.writes if write.table.schema != TEMP_SCHEMA]

    def apply(self, change: Change, findings: Findings, environment: Environment, *, certain: bool) -> None:
        match change:
            case Define(relation):
                self._define(change, None if certain else environment.relation(relation.name))
            case Drop(name):
                if certain:
                    self._put(name, None)
                self._refetch(name)
            case Rename():
                self._rename(change, findings, environment, certain=certain)
            case RenameColumn(name, column, to) if old := environment.relation(name):
                self._define(Define(old.with_column_renamed(column, to), is_new=False), None)
            case SetLogic(name, logic) if old := environment.relation(name):
                self._define(Define(replace(old, logic=logic), is_new=False), None)
            case SetRoutines(name):
                self.redefined.add(name)
                self._refetched[Refetch()] = None
            case _:
                self._refetched[change if isinstance(change, Refetch) else Refetch()] = None

    def _define(self, change: Define, other: Relation | None) -> None:
        """`other` is what the name may stand for if this statement is skipped."""
        relation = change.relation
        if other and other.contents and relation.contents:
            columns = {name: Value(*each) for name, each in other.contents.origins.items() if name in relation.columns}
            kept = FoundWrite(relation.name, relation, "insert", columns)
            relation = filled(relation, kept, Findings(tables=set(other.contents.tables)))
        self._put(relation.name, relation)
        if change.is_new:
            self._defined[relation.name] = change
        self._refetch(relation.name)

    def _rename(self, change: Rename, findings: Findings, environment: Environment, *, certain: bool) -> None:
        """A table that was built under one name and swapped in under another has been written under both."""
        if relation := environment.relation(change.name):
            self._put(change.to, replace(relation, name=change.to))
            if certain:
                self._put(change.name, None)
        inferred = findings.inferred
        for write in [each for each in inferred.writes.values() if each.table == change.name]:
            findings.effects.writes.add(inferred.add_write(replace(write, table=change.to), write.via, set()))
        self._refetch(change.name)
        self._refetch(change.to)

    def _refetch(self, name: TableName) -> None:
        if name.schema != TEMP_SCHEMA:
            self._refetched[Refetch(name)] = None

    def forget(self) -> None:
        self.relations.clear()
        self._refetched.clear()

    def changes(self) -> list[Change]:
        """Whether a branch made a lasting table can be asked of the engine. Nobody else sees a temporary one."""
        changes: list[Change] = []
        for name, relation in self.relations.items():
            if name.schema == TEMP_SCHEMA and relation is None:
                changes.append(Drop(name))
            elif name.schema == TEMP_SCHEMA and relation:
                changes.append(replace(self._defined.get(name, Define(relation, is_new=False)), relation=relation))
        return [*changes, *self._refetched]
