"""Column references and stars."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import reduce

from lineage.analysis.environment import Environment
from lineage.analysis.findings import Findings
from lineage.analysis.repair.placeholders import RepairNotes
from lineage.analysis.resolve.scope import FromItem, Reference, Scope
from lineage.analysis.types import Type
from lineage.analysis.values import (
    CONSTANT,
    UNKNOWN,
    Field,
    Value,
    computed,
    narrowed,
    row_of,
    row_type,
    unknown_columns,
)
from lineage.model.names import dotted

_SYSTEM_COLUMNS = frozenset({"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"})
_ROW_FUNCTIONS = frozenset({"row_to_json", "to_json", "to_jsonb", "json_agg", "jsonb_agg", "array_agg"})


class ColumnResolver(ABC):
    def __init__(
        self, environment: Environment, notes: RepairNotes, findings: Findings, *, in_view: bool = False
    ) -> None:
        self.environment = environment
        self.notes = notes
        self.findings = findings
        # Over a view `SELECT a, b FROM t WHERE c`, `SELECT a` reads a and c. So to name b in a view is not to read it.
        self.in_view = in_view
        self.trino = environment.dialect == "trino"
        self.builtins = environment.builtins
        self.subqueries: dict[int, list[Field]] = {}  # the outputs of those in expressions, by the id of their node
        self.subquery_count = 0
        # A routine may use one field of a row, so the rows that it handles keep their fields apart.
        self.keeps_fields = notes.source.has_variables

    @abstractmethod
    def call_on_row(self, name: str, row: Callable[[], Value]) -> Value | None:
        """PostgreSQL reads `t.f` as `f(t)` where `t` has no such column."""

    def read(self, value: Value, *, by_name: bool = True) -> Value:
        self.findings.spend(len(value.inputs))
        if not self.in_view:
            read = self.findings.uses["read"]
            for column in value.inputs:
                read[column] = None
            (self.findings.named if by_name else self.findings.starred).update(value.inputs)
        return value

    def unknown(self, code: str, detail: str) -> Value:
        self.findings.gap(code, detail)
        return UNKNOWN

    def column(self, parts: list[str], scope: Scope) -> Value:
        self.findings.spend(scope.size // 8)
        if scope.variables and (variable := self.variable(parts, scope)):
            held = reduce(self.field_of, variable.fields, variable.value)
            return self.read(held, by_name=held.members is None)
        value = self._scan(parts[0], scope) if len(parts) == 1 else self._qualified(parts, scope)
        if value is None and len(parts) == 1 and not self.trino and (items := scope.find_items(parts)):
            return self.read(self.whole_row(items[0]), by_name=items[0].is_scalar)
        if value is None:
            return self.unknown("unknown_column", f"no relation has a column {dotted(*parts)}")
        return self.read(value)

    def variable(self, parts: Sequence[str], scope: Scope) -> Reference | None:
        """The variable that a name stands for, unless a column or a relation of the query has that name."""
        found = scope.variables and scope.variables.find(parts)
        if not (found and scope.variables) or (not scope.variables.come_first and _names_column(parts, scope)):
            return None
        self.findings.behind |= found.tables
        return found

    def names_column(self, parts: Sequence[str], scope: Scope) -> bool:
        """Whether it is a column that is known to exist, or a field of one."""
        return any(_names_column(parts[:length], scope) for length in range(1, len(parts) + 1))

    def _scan(self, name: str, scope: Scope) -> Value | None:
        """Search the scopes from the nearest outwards.

        A relation whose columns are not known is given the name only if nothing else could have it. The `x` in
        `SELECT x FROM unknown_a, unknown_b` is ambiguous, and is never guessed.
        """
        possible: list[tuple[Scope, FromItem, Callable[[str], Value]]] = []
        for level in scope.outwards():
            if matches := level.matches(name):
                if len(matches) > 1 or possible:
                    return self._ambiguous([name])
                level.touched.add(matches[0][0])
                return matches[0][1].value
            if self._is_system_column(name, level.items):
                return self._system_column(name)
            possible += [(level, item, lookup) for item, lookup in level.lookups()]
        if not possible:
            return None
        if len(possible) > 1 or (not self.trino and scope.find_items((name,))):
            return self._ambiguous([name])
        level, item, lookup = possible[0]
        level.touched.add(item)
        return lookup(name)

    def _ambiguous(self, parts: Sequence[str]) -> Value:
        return self.unknown("ambiguous_column", f"{dotted(*parts)} could be more than one column")

    def _is_system_column(self, name: str, items: list[FromItem]) -> bool:
        is_system = name.startswith("$") if self.trino else name in _SYSTEM_COLUMNS
        return is_system and any(item.is_table for item in items)

    def _system_column(self, name: str) -> Value:
        """It tells where a row is kept. But on Trino that may spell its values, as in `.../country=se/1.orc`."""
        if name in ("$partition", "$path"):
            return self.unknown("metadata_values", f"{name} shows the values of any partition columns of its table")
        return CONSTANT

    def _qualified(self, parts: list[str], scope: Scope) -> Value | None:
        if self.trino:
            return self._dereference(parts, scope)
        items = scope.find_items(parts[:-1])
        if len(items) != 1:
            return self._ambiguous(parts) if items else None
        value = self.column_of(items[0], parts[-1])
        if value is None and parts[-1] in _ROW_FUNCTIONS:  # `t.to_json` is `to_json(t)`
            return computed(parts[-1].upper(), [self.whole_row(items[0])])
        return value or self.call_on_row(parts[-1], lambda: self.read(self.whole_row(items[0]), by_name=False))

    def _dereference(self, parts: list[str], scope: Scope) -> Value | None:
        """On Trino, `a.b.c` is the longest prefix that names a column, and then fields of that column."""
        for length in range(min(len(parts), 4), 0, -1):
            value = self._scan(parts[0], scope) if length == 1 else self._in_any_level(parts[:length], scope)
            if value is not None:
                for name in parts[length:]:
                    value = self.field_of(value, name)
                return value
        return None

    def _in_any_level(self, parts: list[str], scope: Scope) -> Value | None:
        for level in scope.outwards():
            items = [item for item in level.items if item.answers_to(parts[:-1])]
            found = [(item, value) for item in items if (value := self.column_of(item, parts[-1])) is not None]
            if found:
                level.touched.add(found[0][0])
                return found[0][1] if len(found) == 1 else self._ambiguous(parts)
            if level.matches(parts[0]):  # a nearer column, or a lambda's parameter, hides a relation of its name
                return None
        return None

    def column_of(self, item: FromItem, name: str) -> Value | None:
        if fields := item.named(name):
            return fields[0].value if len(fields) == 1 else self._ambiguous([name])
        if self._is_system_column(name, [item]):
            return self._system_column(name)
        if lookups := item.lookups():
            return lookups[0](name) if len(lookups) == 1 else self._ambiguous([name])
        return None

    def whole_row(self, item: FromItem) -> Value:
        if item.is_scalar:
            return item.fields[0].value
        self._note_unknown(item.fields, item.alias)
        data_type = None if item.lookups() else row_type(item.fields)
        return self.row(item.fields, data_type)

    def row(self, fields: Sequence[Field], data_type: Type | None) -> Value:
        if self.keeps_fields:
            return row_of(fields, data_type)
        return computed("ROW", [each.value for each in fields], data_type)

    def relation_named(self, parts: list[str], scope: Scope) -> FromItem | None:
        """The relation in `(t).a` or `a(t)`, where PostgreSQL reads one column and not the whole row."""
        starred = not parts[-1]
        if self.trino or not (starred or (len(parts) == 1 and not any(s.matches(parts[0]) for s in scope.outwards()))):
            return None
        items = scope.find_items(parts[:-1] if starred else parts)
        return items[0] if len(items) == 1 and not items[0].is_scalar else None

    def star(self, qualifier: list[str], scope: Scope, *, reading: bool = True) -> list[Field]:
        if not qualifier:
            fields = scope.visible()
        elif items := scope.find_items(qualifier):
            fields = [each for item in items for each in (item.visible() if self.trino else item.fields)]
        elif variable := self.variable(qualifier, scope):
            fields = self.expand(reduce(self.field_of, variable.fields, variable.value))
        elif self.trino:
            return self.expand(self.column(qualifier, scope))
        else:
            self.findings.gap("unknown_table", f"no relation in FROM is called {dotted(*qualifier)}")
            return [unknown_columns()]
        self.findings.spend(len(fields))
        fields = [each for each in fields if each.starred]
        if reading:
            self._note_unknown(fields, dotted(*qualifier, "*"))
            for each in fields:
                self.read(each.value, by_name=False)
        return fields

    def _note_unknown(self, fields: list[Field], name: str | None) -> None:
        if any(each.lookup for each in fields):
            self.findings.gap("unknown_columns", f"the columns that {name} stands for are not all known")

    def field_of(self, value: Value, name: str) -> Value:
        if member := next((each for each in value.members or () if each.name == name), None):
            return member.value
        return self._part(value, name, dict(self.environment.fields_of(value.type) or ()).get(name))

    def _part(self, row: Value, name: str | None, data_type: Type | None) -> Value:
        value = computed(row.transformation or "FIELD", [row], data_type)
        return narrowed(value, row, name) if self.trino and name else value

    def expand(self, value: Value) -> list[Field]:
        """The fields of a composite value. Unless it has kept them apart, each has all of its inputs."""
        if value.members is not None:
            return list(value.members)
        members = self.environment.fields_of(value.type)
        if members is None:
            self.findings.gap("unknown_columns", "the fields of a composite value are not known")
            return [unknown_columns(lambda name: self._part(value, name, None))]
        return [Field(name, self._part(value, name, data_type)) for name, data_type in members]


def _names_column(parts: Sequence[str], scope: Scope) -> bool:
    if len(parts) == 1:
        return any(level.matches(parts[0]) for level in scope.outwards())
    items = (item for level in scope.outwards() for item in level.items if item.answers_to(parts[:-1]))
    return any(item.named(parts[-1]) for item in items)
