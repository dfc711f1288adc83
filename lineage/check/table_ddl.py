"""What CREATE TABLE and ALTER TABLE do to constraints and types, and whether each action fits its table."""

from __future__ import annotations

from dataclasses import replace

from lineage.analysis.create import type_text
from lineage.analysis.declarations.columns import at_table_constraint
from lineage.analysis.environment import Environment
from lineage.analysis.repair.keywords import words
from lineage.analysis.tokens import NodeCursor
from lineage.catalog.constraints import NO_CONSTRAINTS, Constraints
from lineage.check.edits import Occasion, shown
from lineage.check.step import Misfit, Step
from lineage.model.catalog import BaseColumn, Change, Define, Relation
from lineage.model.errors import nearest
from lineage.model.names import TableName

_OTHER_ACTIONS = words(
    """ATTACH CLUSTER DEPENDS DETACH DISABLE ENABLE EXECUTE FORCE INHERIT NO NOT OF OPTIONS OWNER REFRESH REPLICA RESET
    SET VALIDATE"""
)
_COLUMN_ACTIONS = words("ADD DROP OPTIONS RESET RESTART SET")
_SERIALS = words("BIGSERIAL SERIAL SERIAL2 SERIAL4 SERIAL8 SMALLSERIAL")
_NAME_LENGTH = 63


def declared(environment: Environment, step: Step, table: TableName, cursor: NodeCursor) -> Constraints:
    """Those of a new table. The cursor is after its name."""
    found = NO_CONSTRAINTS
    if cursor.take("PARTITION", "OF") and (parent := environment.find(cursor.qualified_name())):
        return replace(step.catalog.constraints_of(parent.name), sequences={})
    for element in cursor.group().split() if cursor.key == "(" else ():
        if not element.take("LIKE"):
            found = _with_element(found, table, element)
        elif model := environment.find(element.qualified_name()):
            theirs, has_all = step.catalog.constraints_of(model.name), element.has("ALL")
            filled = theirs.filled if has_all or element.has("DEFAULTS") else frozenset()
            indexed = theirs if has_all or element.has("INDEXES") else found
            found = replace(
                indexed, not_null=found.not_null | theirs.not_null, filled=found.filled | filled, sequences={}
            )
    return found


def _with_element(known: Constraints, table: TableName, element: NodeCursor) -> Constraints:
    """A column's definition, or a constraint of the whole table."""
    column = None if at_table_constraint(element) else element.name()
    keys = [node.key for node in element.nodes[element.at :]]
    if column and ("DEFAULT" in keys or "GENERATED" in keys or _SERIALS.intersection(keys[:1])):
        known = replace(known, filled=known.filled | {column})
    name = None
    while not element.done:
        if element.take("CONSTRAINT"):
            name = element.name()
        elif element.take("NOT", "NULL"):
            known = replace(known, not_null=known.not_null | {column or element.name()})
        elif element.key in ("PRIMARY", "UNIQUE"):
            known = _with_key(known, table, name, column, element)
        elif not element.take("IS", "NOT", "NULL"):
            element.next()
    return known


def _with_key(
    known: Constraints, table: TableName, name: str | None, column: str | None, rest: NodeCursor
) -> Constraints:
    is_primary, columns = rest.next().key == "PRIMARY", [column] if column else []
    if not column:
        rest.until(("(", "USING"))
        if rest.take("USING", "INDEX"):
            columns = sorted(known.unique.get(index := rest.name(), ()))
            known, name = known.with_index_renamed(index, None), name or index
        else:
            columns = [each.name() for each in rest.group().split()]
    name = name or index_name(table, *(["pkey"] if is_primary else [*columns, "key"]))
    known = replace(known, unique={**known.unique, name: frozenset(columns)})
    return replace(known, primary=name, not_null=known.not_null | set(columns)) if is_primary else known


def index_name(table: TableName, *parts: str) -> str:
    """The one that PostgreSQL gives, unless it is taken or too long."""
    return "_".join((table.name, *parts))[:_NAME_LENGTH]


class TableAlteration:
    """Reads an ALTER TABLE of one action, before the analysis's changes are applied."""

    def __init__(self, environment: Environment, step: Step, table: Relation) -> None:
        self.changes: list[Change] = []  # that the analysis leaves to a reading of the catalog
        self._environment = environment
        self._step = step
        self._table = table
        self._columns = table.columns

    def read(self, cursor: NodeCursor) -> None:
        if cursor.take("RENAME"):
            self._rename(cursor)
            return
        if cursor.key not in ("ADD", "DROP", "ALTER", *_OTHER_ACTIONS):
            raise cursor.unexpected()
        verb = cursor.next().key
        if handler := {"ADD": self._add, "DROP": self._drop, "ALTER": self._alter}.get(verb):
            handler(cursor)
        elif verb in ("ATTACH", "INHERIT"):
            self._attach(cursor, verb)

    @property
    def _constraints(self) -> Constraints:
        return self._step.catalog.constraints_of(self._table.name)

    @_constraints.setter
    def _constraints(self, value: Constraints) -> None:
        """Partitions and the tables that inherit change alike, but have indexes of their own."""
        catalog, (own, *beneath) = self._step.catalog, self._family()
        catalog.constraints[own] = value
        for child in beneath:
            catalog.constraints[child] = replace(
                catalog.constraints_of(child), not_null=value.not_null, filled=value.filled
            )

    def _family(self) -> list[TableName]:
        tables = [self._table.name]
        for each in filter(None, map(self._step.catalog.relation, tables)):
            tables += each.logic.children
        return tables

    def _caution(self, description: str, column: str | None, *occasions: Occasion) -> None:
        for table in self._family():
            edit = self._step.edit(table, description, column)
            if column is None or column in self._table.columns:
                self._step.edits.caution(edit, *occasions)

    def _existing(self, cursor: NodeCursor) -> str | None:
        """The column that comes next. None if there is nothing to do."""
        is_optional = cursor.take("IF", "EXISTS")
        column, *fields = cursor.qualified_name()
        if column not in self._columns and not is_optional:
            meant = nearest(column, self._columns)
            raise Misfit(
                f"{shown(self._table.name)} has no column {column}" + (f"; is {meant} meant?" if meant else "")
            )
        if fields:
            self._caution(f"changes a field of {shown(self._table.name, column)}", column, "uses")
        return column if column in self._columns and not fields else None

    def _absent(self, column: str) -> None:
        if column in self._columns:
            raise Misfit(f"{shown(self._table.name)} has a column {column} already")

    def _rename(self, cursor: NodeCursor) -> None:
        if cursor.take("TO"):
            cursor.qualified_name()
        elif cursor.take("CONSTRAINT"):
            name = cursor.name()
            cursor.expect("TO")
            self._constraints = self._constraints.with_index_renamed(name, cursor.name())
            self._step.edit(self._table.name, f"renames the constraint {name}")
        else:
            cursor.take("COLUMN")
            column = self._existing(cursor)
            cursor.expect("TO")
            to = cursor.name()
            if column:
                self._absent(to)
        cursor.finish()

    def _add(self, action: NodeCursor) -> None:
        if not action.take("COLUMN") and at_table_constraint(action):
            self._caution(f"adds a constraint to {shown(self._table.name)}", None, "insert", "update")
        elif action.take("IF", "NOT", "EXISTS") and action.node.name in self._columns:
            return
        elif action.peek() == ".":
            self._existing(action)
            return
        else:
            self._absent(action.node.name or "")
            self._note_position(NodeCursor(action.nodes[action.at :], action.source))
        self._constraints = _with_element(self._constraints, self._table.name, action)

    def _note_position(self, definition: NodeCursor) -> None:
        column, data_type = definition.name(), type_text(definition)
        definition.until(("FIRST", "AFTER"))
        if self._step.catalog.dialect == "trino" and (place := definition.take_any(("FIRST", "AFTER"))):
            columns = list(self._table.columns.items())
            at = 0 if place == "FIRST" else list(self._table.columns).index(self._existing(definition) or "") + 1
            placed = dict([*columns[:at], (column, data_type), *columns[at:]])
            self.changes.append(Define(replace(self._table, columns=placed), is_new=False))

    def _drop(self, action: NodeCursor) -> None:
        if action.take("CONSTRAINT"):
            action.take("IF", "EXISTS")
            if (name := action.name()) in self._constraints.unique:
                self._constraints = self._constraints.with_index_renamed(name, None)
                self._step.edit(self._table.name, f"drops the constraint {name}")
        else:
            action.take("COLUMN")
            self._existing(action)
        action.take_any(("CASCADE", "RESTRICT"))
        action.finish()

    def _alter(self, action: NodeCursor) -> None:
        if action.take("CONSTRAINT"):
            return
        action.take("COLUMN")
        if (column := self._existing(action)) is None:
            return
        known, name = self._constraints, shown(self._table.name, column)
        if action.take("TYPE") or action.take("SET", "DATA", "TYPE"):
            self._caution(f"changes the type of {name} to {type_text(action)}", column, "uses")
            if self._step.catalog.dialect == "postgres":
                self._step.retype(BaseColumn(table, column) for table in self._family())
        elif action.take("SET", "NOT", "NULL"):
            self._constraints = replace(known, not_null=known.not_null | {column})
            self._caution(f"makes {name} NOT NULL", column, "insert", "update")
        elif action.take("DROP", "NOT", "NULL"):
            self._constraints = replace(known, not_null=known.not_null - {column})
        elif action.take("SET", "DEFAULT") or action.take("ADD", "GENERATED") or action.take("SET", "GENERATED"):
            self._constraints = replace(known, filled=known.filled | {column})
            self._caution(f"changes the default of {name}", column, "insert" if action.has("ALWAYS") else "omits")
        elif action.key == "DROP" and action.peek() in ("DEFAULT", "IDENTITY", "EXPRESSION"):
            self._constraints = replace(known, filled=known.filled - {column})
            self._caution(f"drops the default of {name}", column, "omits")
        elif action.key not in _COLUMN_ACTIONS:
            raise action.unexpected()

    def _attach(self, action: NodeCursor, verb: str) -> None:
        """A new partition is empty. A table that was there before brings its rows."""
        action.take("PARTITION")
        other = self._environment.find(action.qualified_name())
        if other is None:
            return
        parent, child = (self._table.name, other.name) if verb == "ATTACH" else (other.name, self._table.name)
        if not self._step.edits.is_new(child):
            edit = self._step.edit(parent, f"attaches {shown(child)} to {shown(parent)}")
            self._step.edits.caution(edit, "read", "update", "delete")
