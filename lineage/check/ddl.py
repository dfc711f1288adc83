"""One CREATE, ALTER or DROP of a migration.

The analysis reads statements that an engine has taken, so it passes over what bears on no lineage. Here no engine has
seen the statement. So this also tells whether it is known SQL, whether it fits the catalog, and what it does to
indexes, sequences and types.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from lineage.analysis.declarations.routines import same_types
from lineage.analysis.environment import Environment
from lineage.analysis.errors import Opaque
from lineage.analysis.repair.keywords import words
from lineage.analysis.tokens import Node, NodeCursor
from lineage.analysis.types import parse_type
from lineage.catalog.entries import schema_name
from lineage.check.dependants import Dependant
from lineage.check.edits import shown
from lineage.check.step import Misfit, Step, counterpart
from lineage.check.table_ddl import TableAlteration, declared, index_name
from lineage.model.catalog import Change, Define, Drop, DropSchema, Refetch, Relation, Rename, SetRoutines
from lineage.model.errors import nearest
from lineage.model.names import TableName, dotted

_MODIFIERS = words(
    """CONSTRAINT EVENT FOREIGN GLOBAL LOCAL MATERIALIZED OR PROCEDURAL RECURSIVE REPLACE TEMP TEMPORARY TRUSTED UNIQUE
    UNLOGGED"""
)
_FOLLOWED = words("DEFAULT POLICY PUBLICATION RULE STATISTICS SUBSCRIPTION TABLESPACE TRIGGER")
# To create one of these breaks nothing. What depends on one that is altered or dropped is not known.
_NOT_FOLLOWED = words(
    """ACCESS BRANCH CAST CATALOG COLLATION CONVERSION DATA DATABASE EXTENSION GROUP LANGUAGE LARGE OPERATOR OWNED ROLE
    SERVER SYSTEM TEXT TRANSFORM USER"""
)


class DdlReader:
    def __init__(self, environment: Environment, step: Step, changes: Sequence[Change], cursor: NodeCursor) -> None:
        self._environment = environment
        self._step = step
        self._catalog = step.catalog
        self._changes = list(changes)
        self._cursor = cursor
        self._verb = cursor.next().key
        self._modifiers = set(iter(lambda: cursor.take_any(_MODIFIERS), None))
        self._cascade = cursor.nodes[-1].key == "CASCADE" and "DROP" in [node.key for node in cursor.nodes]
        self._is_optional = False

    def apply(self) -> None:
        """Raises Opaque or Misfit."""
        handlers = {
            **dict.fromkeys(("TABLE", "VIEW"), self._relation),
            **dict.fromkeys(("AGGREGATE", "FUNCTION", "PROCEDURE", "ROUTINE"), self._routine),
            **dict.fromkeys(("DOMAIN", "TYPE"), self._type),
            **{"INDEX": self._index, "SCHEMA": self._schema, "SEQUENCE": self._sequence},
        }
        kind = self._cursor.key
        if kind not in (*handlers, *_FOLLOWED, *_NOT_FOLLOWED):
            raise Opaque("syntax_error", f"{self._verb} is not followed by a known kind of object")
        self._cursor.next()
        self._cursor.take("CONCURRENTLY")
        self._is_optional = self._cursor.take("IF", "EXISTS") or self._cursor.take("IF", "NOT", "EXISTS")
        if kind in handlers:
            handlers[kind]()
        elif kind in _NOT_FOLLOWED and self._verb != "CREATE":
            self._not_followed(kind)
        self._step.apply(self._changes, cascade=self._cascade)

    def _not_followed(self, kind: str) -> None:
        if not self._cursor.has("OWNER"):
            self._step.blind_spot("unchecked_ddl", f"what depends on this {self._verb} {kind} is not known")

    def _find(self, parts: list[str]) -> Relation | None:
        relation = self._environment.find(parts)
        if relation is None and not self._is_optional:
            meant = nearest(parts[-1], (each.name.name for each in self._catalog.relations()))
            hint = f"; is {meant} meant?" if meant and meant != parts[-1] and self._step.progress.is_whole else ""
            self._step.missing(f"there is no relation {dotted(*parts)}{hint}")
        return relation

    def _dropped_names(self) -> list[list[str]]:
        names = [self._cursor.qualified_name() for _ in self._cursor.commas()]
        self._cursor.take_any(("CASCADE", "RESTRICT"))
        self._cursor.finish()
        return names

    def _relation(self) -> None:
        cursor = self._cursor
        if self._verb == "CREATE":
            self._create_relation()
        elif self._verb == "DROP":
            found = filter(None, map(self._find, self._dropped_names()))
            self._changes = [Drop(each.name, self._cascade) for each in found]
        elif not cursor.take("ALL", "IN"):
            cursor.take("ONLY")
            parts = cursor.qualified_name()
            cursor.take("*")
            self._is_optional |= cursor.key == "OWNER"  # An old pg_dump says ALTER TABLE of a sequence.
            if relation := self._find(parts):
                self._alter_relation(relation)
            else:
                self._changes = []

    def _alter_relation(self, relation: Relation) -> None:
        for change in self._changes:
            if isinstance(change, Rename) and self._catalog.relation(change.to):
                raise Misfit(f"{shown(change.to)} exists already")
        alteration = TableAlteration(self._environment, self._step, relation)
        alteration.read(self._cursor)
        self._changes += alteration.changes

    def _create_relation(self) -> None:
        self._cursor.qualified_name()
        for change in self._changes:
            if isinstance(change, Define) and change.is_new:
                new = change.relation
                if old := self._catalog.relation(new.name):
                    self._replace(old, new)
                self._catalog.constraints[new.name] = declared(self._environment, self._step, new.name, self._cursor)
            elif isinstance(change, Refetch) and change.name and not self._catalog.relation(change.name):
                self._step.blind_spot("unknown_columns", f"the columns of {shown(change.name)} are not known")
                self._step.progress.is_whole = False

    def _replace(self, old: Relation, new: Relation) -> None:
        if "REPLACE" not in self._modifiers:
            raise Misfit(f"{shown(new.name)} exists already")
        pairs = list(zip(old.columns.items(), new.columns.items(), strict=False))
        is_kept = len(pairs) == len(old.columns) and all(
            name == new_name and ("" in (text, new_text) or same_types([text], [new_text]))
            for (name, text), (new_name, new_text) in pairs
        )
        if self._catalog.dialect == "postgres" and not is_kept:
            problem = "the migration would fail: CREATE OR REPLACE VIEW cannot drop, rename or retype a column"
            self._step.refuse(Dependant("view", old.name), problem)

    def _routine(self) -> None:
        changes = [each for each in self._changes if isinstance(each, SetRoutines)]
        if self._catalog.dialect == "trino":
            if self._verb != "CREATE" or "REPLACE" in self._modifiers:
                self._not_followed("FUNCTION")
        elif self._verb != "CREATE" and not changes and not self._is_optional:
            self._step.missing(f"there is no routine {dotted(*self._cursor.qualified_name())} with these arguments")
        elif self._verb == "CREATE" and changes:
            new = changes[0].overloads[-1]
            old = counterpart(new, self._catalog.routines(new.name))
            if old and "REPLACE" not in self._modifiers:
                raise Misfit(f"{old.signature} exists already")
            results = [[each.result, *(a.type for a in each.arguments if a.is_output)] for each in (old or new, new)]
            if old and not (same_types(*results) and old.returns_set == new.returns_set):
                problem = "the migration would fail: CREATE OR REPLACE cannot change what a routine returns"
                self._step.refuse(Dependant("routine", old.signature), problem)

    def _schema(self) -> None:
        if self._verb == "CREATE":
            if self._cursor.has("CREATE"):
                raise Opaque("unsupported_syntax", "write what CREATE SCHEMA holds as statements of their own")
            return
        for parts in self._dropped_names() if self._verb == "DROP" else [self._cursor.qualified_name()]:
            database = parts[-2] if parts[1:] else self._environment.database or ""
            if not self._catalog.entry(schema_name(database, parts[-1])) and not self._is_optional:
                self._step.missing(f"there is no schema {dotted(*parts)}")
        for change in self._changes if not self._cascade else ():
            if isinstance(change, DropSchema) and self._catalog.members(change.database, change.schema):
                raise Misfit(f"the schema {change.schema} is not empty, and there is no CASCADE")

    def _sequence(self) -> None:
        """One that a serial column brings is not in the catalog's copy, so none is ever missed."""
        if self._verb == "CREATE":
            name = self._environment.new_name(self._cursor.qualified_name())
            self._changes = (
                [] if self._catalog.relation(name) else [Define(Relation(name, "table", {"last_value": ""}))]
            )
        elif self._verb == "DROP":
            self._changes = [
                Drop(each.name) for each in filter(None, map(self._environment.find, self._dropped_names()))
            ]
            self._not_followed("SEQUENCE")  # The defaults in the catalog do not say which sequence they use.
        elif sequence := self._environment.find(self._cursor.qualified_name()):
            name = sequence.name
            if self._cursor.take("RENAME", "TO"):
                self._changes = [Rename(name, name._replace(name=self._cursor.name()))]
            elif self._cursor.take("SET", "SCHEMA"):
                self._changes = [Rename(name, name._replace(schema=self._cursor.name()))]

    def _index(self) -> None:
        if self._verb == "CREATE":
            self._create_index()
            return
        for parts in self._dropped_names() if self._verb == "DROP" else [self._cursor.qualified_name()]:
            to = self._cursor.name() if self._cursor.take("RENAME", "TO") else None
            schemas = parts[-2:-1] or self._environment.search_path
            for table, known in list(self._catalog.constraints.items()) if to or self._verb == "DROP" else ():
                if parts[-1] in known.unique and table.schema in schemas:
                    self._catalog.constraints[table] = known.with_index_renamed(parts[-1], to)
                    self._step.edit(table, f"{'renames' if to else 'drops'} the index {parts[-1]}")

    def _create_index(self) -> None:
        cursor = self._cursor
        name = None if cursor.key == "ON" else cursor.name()
        cursor.expect("ON")
        cursor.take("ONLY")
        self._is_optional = False
        table = self._find(cursor.qualified_name())
        cursor.until(("(",))
        elements = cursor.group().nodes
        if table and "UNIQUE" in self._modifiers:
            columns, known = _columns_in(elements, table), self._catalog.constraints_of(table.name)
            unique = {**known.unique, name or index_name(table.name, *columns, "idx"): frozenset(columns)}
            self._catalog.constraints[table.name] = replace(known, unique=unique)
            edit = self._step.edit(table.name, f"adds a unique index to {shown(table.name)}")
            self._step.edits.caution(edit, "insert", "update")

    def _type(self) -> None:
        cursor, lost = self._cursor, self._step.edits.lost_types
        for parts in self._dropped_names() if self._verb == "DROP" else [cursor.qualified_name()]:
            name = self._environment.new_name(parts)
            if self._verb == "CREATE":
                lost.pop(name.name, None)
            elif self._verb == "DROP":
                lost[name.name] = self._step.edit(name, f"drops the type {name.name}")
                self._drop_columns_of_type(name.name)
            elif cursor.take("RENAME", "TO"):
                lost[name.name] = self._step.edit(name, f"renames the type {name.name}")
                lost.pop(to := cursor.name(), None)
                self._rename_type(name.name, to)
            elif not (cursor.take("ADD", "VALUE") or cursor.key == "OWNER"):
                self._change_type(name)

    def _columns_of_type(self, name: str) -> list[tuple[Relation, list[str]]]:
        found = []
        for relation in self._catalog.relations():
            types = {column: parse_type(text, "postgres") for column, text in relation.columns.items()}
            if columns := [column for column, each in types.items() if each and (each.element or each).name == name]:
                found.append((relation, columns))
        return found

    def _drop_columns_of_type(self, name: str) -> None:
        for relation, columns in self._columns_of_type(name):
            if not self._cascade:
                raise Misfit(f"{shown(relation.name, columns[0])} has the type {name}, and there is no CASCADE")
            kept = {column: text for column, text in relation.columns.items() if column not in columns}
            if relation.kind == "table":
                self._changes.append(Define(replace(relation, columns=kept), is_new=False))

    def _rename_type(self, name: str, to: str) -> None:
        for relation, columns in self._columns_of_type(name):
            renamed = {column: to.join(relation.columns[column].rsplit(name, 1)) for column in columns}
            self._changes.append(Define(replace(relation, columns={**relation.columns, **renamed}), is_new=False))

    def _change_type(self, name: TableName) -> None:
        for relation, columns in self._columns_of_type(name.name):
            for column in columns:
                edit = self._step.edit(
                    relation.name, f"changes {name.name}, the type of {shown(relation.name, column)}", column
                )
                self._step.edits.caution(edit, "uses")
        if not self._cursor.has("VALUE"):
            self._not_followed("TYPE")


def _columns_in(nodes: list[Node], table: Relation) -> list[str]:
    names = (name for node in nodes for name in ([node.name] if node.name else _columns_in(node.items, table)))
    return [name for name in dict.fromkeys(names) if name in table.columns]
