"""Replay DDL: from the changes that the analysis found in a statement to the entries that they leave."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal, Protocol

from lineage.catalog.entries import CatalogKey, Entry, ObjectKey, database_key, object_key, schema_name
from lineage.model.catalog import (
    TEMP_SCHEMA,
    Change,
    CreateSchema,
    Define,
    Drop,
    DropSchema,
    Refetch,
    Rename,
    RenameColumn,
    RenameSchema,
    SetComposite,
    SetDatabase,
    SetDomain,
    SetLogic,
    SetOperators,
    SetRoutines,
)
from lineage.model.execution import DatasetChange
from lineage.model.names import TableName
from lineage.model.table_logic import NO_LOGIC, TableLogic

_Action = Literal["create", "drop", "rename", "rename_column", "drop_column", "attach", "inherit", "detach"]


def touched(changes: Iterable[Change]) -> Iterator[CatalogKey]:
    """The names that the changes themselves mention."""
    for change in changes:
        match change:
            case Define(relation):
                yield relation.name
            case Rename(name, to):
                yield from (name, to)
            case CreateSchema(database, schema) | DropSchema(database, schema):
                yield schema_name(database, schema)
            case RenameSchema(database, schema, new_schema):
                yield from (schema_name(database, schema), schema_name(database, new_schema))
            case Drop(name) | RenameColumn(name) | SetLogic(name) | SetComposite(name) | Refetch(TableName() as name):
                yield name
            case SetRoutines() | SetOperators() | SetDomain() | SetDatabase():
                yield from object_entry(change)


def object_entry(change: SetRoutines | SetOperators | SetDomain | SetDatabase) -> dict[CatalogKey, Entry | None]:
    """Each of these changes gives the whole new value of one key."""
    match change:
        case SetRoutines(name, routines):
            return {object_key("routine", name): Entry(routines=routines) if routines else None}
        case SetOperators(name, operators):
            return {object_key("operator", name): Entry(operators=operators) if operators else None}
        case SetDomain(name, domain):
            return {object_key("domain", name): Entry(domain=domain) if domain else None}
        case SetDatabase(name, database):
            return {database_key(name): Entry(database=database)}


class VisibleCatalog(Protocol):
    """The catalog as the session saw it just before the statement."""

    def entry(self, name: CatalogKey) -> Entry | None: ...

    def readers(self, name: TableName) -> Iterable[CatalogKey]:
        """The relations that are bound to `name`. It may give others as well."""

    def members(self, database: str, schema: str) -> Iterable[CatalogKey]:
        """What a schema holds."""


class Replay:
    """The effect of one statement: the entries that it leaves, and what the graph has to hear of."""

    def __init__(self, catalog: VisibleCatalog, dataset: Callable[[TableName], str]) -> None:
        self.written: dict[CatalogKey, Entry | None] = {}
        self.dataset_changes: list[DatasetChange] = []
        self._catalog = catalog
        self._dataset = dataset

    def entry(self, name: CatalogKey) -> Entry | None:
        return self.written[name] if name in self.written else self._catalog.entry(name)

    def apply(self, change: Change) -> None:
        match change:
            case Define():
                self._define(change)
            case Drop(name, cascade):
                self._drop(name, cascade)
            case Rename():
                self._rename(change)
            case RenameColumn():
                self._rename_column(change)
            case SetLogic(name, logic):
                self._report_parents(name, self._logic(name), logic)
                self._edit_logic([name], lambda _: logic)
            case SetComposite(name, fields):
                self.written[name] = None if fields is None else Entry(fields=fields)
            case CreateSchema(database, schema):
                name = schema_name(database, schema)
                self.written[name] = self.entry(name) or Entry()
            case RenameSchema(database, schema, to):
                self._rename_schema(database, schema, to)
            case DropSchema(database, schema):
                self._drop_schema(database, schema)
            case SetRoutines() | SetOperators() | SetDomain() | SetDatabase():
                self.written |= object_entry(change)

    def _rename_schema(self, database: str, schema: str, to: str) -> None:
        for member in self._catalog.members(database, schema):
            if isinstance(member, TableName):
                self._rename(Rename(member, member._replace(schema=to)))
            elif entry := self.entry(member):
                moved = member._replace(schema=to)
                self.written |= {member: None, moved: _under_name(entry, moved)}
        self.written[schema_name(database, to)] = self.entry(schema_name(database, schema)) or Entry()
        self.written[schema_name(database, schema)] = None

    def _drop_schema(self, database: str, schema: str) -> None:
        for member in self._catalog.members(database, schema):
            if isinstance(member, TableName):
                self._drop(member, cascade=True)
            else:
                self.written[member] = None
        self.written[schema_name(database, schema)] = None

    def _define(self, change: Define) -> None:
        name = change.relation.name
        old = self.entry(name) or Entry()
        self.written[name] = replace(
            old,
            relation=change.relation,
            oid=0,
            attnums=(),
            on_commit_drop=old.on_commit_drop or change.on_commit_drop,
            on_commit_delete=old.on_commit_delete or change.on_commit_delete,
        )
        if change.is_new:
            self._report("create", name)
        elif old.relation:
            for column in old.relation.columns:
                if column not in change.relation.columns:
                    self._report("drop_column", name, column=column)
        self._report_parents(name, old.relation.logic if old.relation else NO_LOGIC, change.relation.logic)

    def _report_parents(self, name: TableName, before: TableLogic, after: TableLogic) -> None:
        for parent in before.parents:
            if parent not in after.parents:
                self._report("detach", name, to=self._dataset(parent))
        for parent in after.parents:
            if parent not in before.parents:
                self._report("attach" if after.is_partition else "inherit", name, to=self._dataset(parent))

    def _drop(self, name: TableName, cascade: bool) -> None:
        dropped = [name]
        for each in dropped:
            if each in self.written and self.written[each] is None:
                continue
            logic = self._logic(each)
            self._edit_logic(logic.related, partial(TableLogic.with_table_renamed, table=each, to=None))
            if cascade or logic.partition_key is not None:
                dropped.extend(logic.children)
            self.written[each] = None
            self._report("drop", each)
            if cascade:
                dropped.extend(reader for reader, entry in self._readers(each) if each in entry.reads)

    def _rename(self, change: Rename) -> None:
        rename = partial(TableLogic.with_table_renamed, table=change.name, to=change.to)
        self._edit_logic(self._logic(change.name).related, rename)
        entry = self.entry(change.name)
        self._follow(change)
        self.written[change.name] = None
        if entry:
            relation = entry.relation and replace(entry.relation, name=change.to)
            self.written[change.to] = replace(entry, relation=relation)
        self._report("rename", change.name, to=self._dataset(change.to))

    def _rename_column(self, change: RenameColumn) -> None:
        name, column, to = change.name, change.column, change.to
        rename = partial(TableLogic.with_referring_column_renamed, table=name, column=column, to=to)
        self._edit_logic(self._logic(name).references, rename)
        self._follow(change)
        if (entry := self.entry(name)) and entry.relation:
            relation = entry.relation.with_column_renamed(column, to)
            comments = {to if other == column else other: text for other, text in entry.column_comments.items()}
            self.written[name] = replace(entry, relation=relation, column_comments=comments)
        self._report("rename_column", name, to=to, column=column)
        for child in self._logic(name).children:
            if (entry := self.entry(child)) and entry.relation and column in entry.relation.columns:
                self._rename_column(replace(change, name=child))

    def _logic(self, name: TableName) -> TableLogic:
        entry = self.entry(name)
        return entry.relation.logic if entry and entry.relation else NO_LOGIC

    def _edit_logic(self, names: Iterable[TableName], edit: Callable[[TableLogic], TableLogic]) -> None:
        for name in sorted(names):
            if (entry := self.entry(name)) and (relation := entry.relation):
                self.written[name] = replace(entry, relation=replace(relation, logic=edit(relation.logic)))

    def _follow(self, change: Rename | RenameColumn) -> None:
        """Views and temporary tables stay tied to a table or column under its new name."""
        for name, entry in self._readers(change.name):
            if entry.relation and (relation := entry.relation.following(change)) is not entry.relation:
                self.written[name] = replace(entry, relation=relation)

    def _readers(self, name: TableName) -> list[tuple[TableName, Entry]]:
        candidates = sorted(key for key in {*self._catalog.readers(name), *self.written} if isinstance(key, TableName))
        return [(candidate, entry) for candidate in candidates if (entry := self.entry(candidate))]

    def _report(self, action: _Action, name: TableName, *, to: str | None = None, column: str | None = None) -> None:
        if name.schema != TEMP_SCHEMA:
            self.dataset_changes.append(DatasetChange(action, self._dataset(name), to, column))


def _under_name(entry: Entry, key: ObjectKey) -> Entry:
    """Routines, operators or a domain that have moved to another schema."""
    name = TableName(key.database, key.schema, key.name)
    routines = tuple(replace(routine, name=name) for routine in entry.routines)
    operators = tuple(replace(operator, name=name) for operator in entry.operators)
    return Entry(routines=routines, operators=operators, domain=entry.domain and replace(entry.domain, name=name))
