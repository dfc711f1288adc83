"""The statements that declare variables and put values into them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lineage.analysis.constants import ANY, NULL, Constant, Record, converted, one_of
from lineage.analysis.routines import syntax
from lineage.analysis.routines.embedded import Activation, Rows
from lineage.analysis.routines.repeats import RepeatedSql
from lineage.analysis.routines.syntax import Target
from lineage.analysis.routines.variables import NO_TABLES, Held, Namespace, Slot, State, Tables
from lineage.analysis.signatures import coerced
from lineage.analysis.statements import QUERY_OR_WRITE
from lineage.analysis.tokens import NodeCursor, SqlText
from lineage.analysis.types import STRINGS, TEXT, Type, array_of, is_common
from lineage.analysis.values import (
    CONSTANT,
    UNKNOWN,
    Field,
    Value,
    carrying,
    computed,
    known_prefix,
    row_of,
    unknown_columns,
)

RECORD, CURSOR = Type("record"), Type("refcursor")
_ABOUT_ROWS = Value(kind="derived")  # FOUND and ROW_COUNT have no inputs, as `count(*)` has none.
ERROR_DETAIL = ""  # A handler keeps the detail of its error in a variable that no name can reach.
_QUOTES_DATA = ("message_text", "pg_exception_detail", "pg_exception_hint")
_NO_TEXT = SqlText("", "postgres")


class Assignments(RepeatedSql):
    def __init__(self, activation: Activation) -> None:
        super().__init__(activation)
        self.found = Slot(Type("bool"))
        self.new_row: Slot | None = None  # NEW, in a trigger's function
        self.set_in_new_row: set[str] = set()  # A field that a branch sets to a constant looks unchanged otherwise.
        self.interrupted: list[State] = []  # for each block with handlers: all that a handler may find
        # A loop runs a declaration again, and must then find the same variable.
        self._slots: dict[tuple[object, str], Slot] = {}

    @contextmanager
    def nested(self, label: str | None) -> Iterator[None]:
        outer, self.namespace = self.namespace, Namespace(label, self.namespace)
        yield
        self.namespace = outer

    def define(self, owner: object, name: str, data_type: Type | None, held: Held | None = None) -> Slot:
        slot = self.namespace.slots[name] = self._slots.setdefault((owner, name), Slot(data_type))
        self.store(slot, held or Held(CONSTANT, NULL))
        return slot

    def declare(self, declaration: syntax.Declaration | syntax.Alias | syntax.BoundCursor) -> None:
        match declaration:
            case syntax.Declaration(name, declared, default, not_null):
                self._slots.setdefault((declaration, name), Slot(self._type(declared), not_null=not_null))
                self.define(declaration, name, self._type(declared), self.evaluate(default) if default else None)
            case syntax.BoundCursor(name):
                self.define(declaration, name, CURSOR, Held(CONSTANT)).cursor = declaration
            case syntax.Alias(name, parts) if (found := self._find(Target(parts))) is not None:
                self.namespace.slots[name] = found[0]

    def _type(self, declared: Type | syntax.TypeOf | None) -> Type | None:
        if not isinstance(declared, syntax.TypeOf):
            return declared
        found = (
            Type(declared.parts[-1], qualifier=tuple(declared.parts[:-1]))
            if declared.is_row
            else self._type_of(declared.parts)
        )
        return array_of(found) if declared.is_array else found

    def _type_of(self, parts: list[str]) -> Type | None:
        """Of a variable, of one of its fields, or of a table's column."""
        environment = self.activation.environment
        row, fields = Type(parts[-2], qualifier=tuple(parts[:-2])) if parts[1:] else None, parts[-1:]
        if found := self.namespace.find(parts):
            row, fields = found[0].type, list(found[1])
        for name in fields:
            row = dict(environment.fields_of(row) or ()).get(name)
        return row

    def _find(self, target: Target) -> tuple[Slot, Sequence[str]] | None:
        if (found := self.namespace.find(target.parts)) is None:
            self.gap(f"{'.'.join(target.parts)} is not a known variable")
        return found

    def as_type(self, held: Held, data_type: Type | None) -> Held:
        value, environment = held.value, self.activation.environment
        if value.inputs and data_type and data_type not in (RECORD, value.type):
            with self.following() as findings:
                value = self.resolver(_NO_TEXT, findings).cast(value, data_type, "assignment")
                if data_type != TEXT and value.members is None:  # It may not fit.
                    findings.effects.risks |= dict.fromkeys(value.inputs)
                if value.type and value.type.name in STRINGS and data_type.name not in STRINGS:  # It may not parse.
                    findings.effects.quoted |= dict.fromkeys(value.inputs)
            held = held._replace(tables=held.tables | findings.tables_read())
        constants = one_of(converted(each, data_type) for each in held.constants)
        return Held(coerced(value, data_type, environment), constants, held.tables)

    def store(self, slot: Slot, held: Held) -> None:
        held = self.as_type(held, slot.type)
        held = self.state.variables[slot] = Held(held.value, held.constants, held.tables | self.state.control)
        self.spend(len(held.value.members or ()))
        if slot.not_null:
            self.activation.findings.effects.risks |= dict.fromkeys(held.value.inputs)
        for state in self.interrupted:
            state.unite(State({slot: held}, self.state.control))

    def assign(self, target: Target, held: Held) -> None:
        if (found := self._find(target)) is None:
            return
        slot, fields = found
        if slot is self.new_row:
            self.set_in_new_row.update(fields[:1])
        if not (fields or target.subscripts):
            self.store(slot, held)
            return
        old, subscripts = self.state.variables[slot], [self.evaluate(each) for each in target.subscripts]
        element = held.value._replace(members=None) if target.ends_in_field else held.value
        value = self._replaced(old.value, fields, element, [each.value for each in subscripts])
        self.store(slot, Held(value, ANY, old.tables.union(held.tables, *(each.tables for each in subscripts))))

    def _replaced(self, old: Value, path: Sequence[str], new: Value, subscripts: list[Value]) -> Value:
        """`old` with a field replaced. Elements are never told apart, so to set one adds to the whole array."""
        if not path and not subscripts:
            return (
                coerced(new, old.type, self.activation.environment) if old.members is not None or new.members else new
            )
        if not path:
            new = coerced(new, old.type and old.type.element, self.activation.environment)
            return carrying(computed("SUBSCRIPT", [old, new, *subscripts], old.type), [old, new], subscripts)
        fields = self.fields(old)
        if all(each.name != path[0] for each in fields):
            if fields and (seen := self.activation.environment.observations):
                seen.fault("column", f"a row has no field {path[0]}")
            return computed("ROW", [old, new, *subscripts], old.type)
        return row_of(
            [
                Field(each.name, self._replaced(each.value, path[1:], new, subscripts))
                if each.name == path[0]
                else each
                for each in fields
            ],
            old.type if old.members is None else None,
        )

    def fields(self, row: Value) -> list[Field]:
        """Empty where they are not known."""
        if row.members is None and self.activation.environment.fields_of(row.type) is None:
            return []
        return self.resolver(_NO_TEXT, self.activation.findings).expand(row)

    def assign_row(self, targets: list[Target], rows: Rows, known: Sequence[Constant] = ()) -> None:
        """One variable of a row type takes all the columns; otherwise each takes one. `known` has their values."""
        found = self.namespace.find(targets[0].parts) if len(targets) == 1 else None
        if found and not found[1] and self._is_row(found[0].type, len(rows.fields)):
            record = Record(tuple(each.name for each in rows.fields), tuple(known))
            constants = (record,) if len(known) == len(rows.fields) else ANY
            self.assign(targets[0], Held(row_of(rows.fields), constants, rows.tables))
            return
        values = [each.value for each in known_prefix(rows.fields)]
        is_whole = len(values) == len(rows.fields)
        rest = CONSTANT if is_whole else computed(None, [UNKNOWN, *(each.value for each in rows.fields)])
        for at, target in enumerate(targets):
            constants = (known[at],) if at < len(known) else ANY if at else rows.constants
            self.assign(target, Held(values[at] if at < len(values) else rest, constants, rows.tables))

    def _is_row(self, data_type: Type | None, width: int) -> bool:
        if data_type == RECORD or self.activation.environment.fields_of(data_type) is not None:
            return True
        return width > 1 and (data_type is None or not is_common(data_type))  # The catalog may lack its type.

    def set_found(self, tables: Tables) -> None:
        self.store(self.found, Held(_ABOUT_ROWS, ANY, tables))

    def run(self, statement: syntax.Run) -> None:
        query = statement.query
        if isinstance(query, syntax.Sql) and query.nodes[0].key == "CALL" and not statement.into:
            self._call(query)
            return
        rows = self.rows(query)
        if statement.into:
            self.assign_row(statement.into, rows)
        # EXECUTE leaves FOUND alone, but sets ROW_COUNT, which the same variable stands for.
        is_kept = isinstance(query, syntax.Dynamic) or query.nodes[0].key not in QUERY_OR_WRITE
        self.set_found(rows.tables | (self.state.variables[self.found].tables if is_kept else NO_TABLES))

    def _call(self, sql: syntax.Sql) -> None:
        outputs, tables = self.procedure(sql)
        for field, nodes in outputs or []:
            cursor = NodeCursor(nodes or [], sql.source)
            if cursor.node.name and self.namespace.find(parts := cursor.qualified_name()) and cursor.done:
                self.assign(Target(parts), Held(field.value, ANY, tables))
        if outputs is None:  # It may have set any variable that it was given.
            for node in sql.nodes[-1].items:
                if node.name and (found := self.namespace.find([node.name])):
                    self.store(found[0], self.state.variables[found[0]].united(Held(UNKNOWN)))

    def open(self, statement: syntax.Open) -> Rows:
        """A cursor's variable holds the rows of its query, so that it can be passed on and returned."""
        found = self._find(statement.cursor)
        bound = found[0].cursor if found else None
        if statement.query is not None:
            rows = self.rows(statement.query)
        elif bound is not None:
            rows = self._bound_rows(bound, statement.arguments)
        else:
            self.gap("a cursor is opened without a query")
            rows = Rows([unknown_columns()])
        self.assign(statement.cursor, Held(row_of(rows.fields), ANY, rows.tables))
        return rows

    def _bound_rows(self, cursor: syntax.BoundCursor, arguments: list[syntax.CursorArgument]) -> Rows:
        """Its query sees the names that there were where it was declared, with the values that they have now."""
        names = [each.name for each in cursor.parameters]
        given = {each.name or name: self.evaluate(each.value) for each, name in zip(arguments, names, strict=False)}
        here = self.namespace
        homes = (level for level in here.outwards() if any(slot.cursor is cursor for slot in level.slots.values()))
        self.namespace = Namespace(cursor.name, next(homes, here))
        for parameter in cursor.parameters:
            self.define(parameter, parameter.name, self._type(parameter.type), given.get(parameter.name))
        rows = self.rows(cursor.query)
        self.namespace = here
        return rows

    def fetch(self, statement: syntax.Fetch) -> None:
        found = self._find(statement.cursor)
        cursor = self.state.variables[found[0]] if found else Held(UNKNOWN)
        if statement.count is not None:
            self.controlled_by(self.evaluate(statement.count))
        if cursor.value.members is None:
            self.gap("the query of a cursor is not known")
        if statement.into:
            fields = [unknown_columns()] if cursor.value.members is None else list(cursor.value.members)
            self.assign_row(statement.into, Rows(fields, cursor.tables))
        self.set_found(cursor.tables)

    def diagnose(self, statement: syntax.Diagnostic) -> None:
        message = self.namespace.find([ERROR_DETAIL if statement.item == "pg_exception_detail" else "sqlerrm"])
        if message and statement.item in _QUOTES_DATA:
            self.assign(statement.target, self.state.variables[message[0]])
        else:
            self.assign(statement.target, self.state.variables[self.found])
