"""Functions in FROM. Each column of a built-in one has all of its arguments as inputs."""

from __future__ import annotations

from sqlglot import exp

from lineage.analysis.repair.placeholders import Placeholder, parts_of, placeholder_of
from lineage.analysis.resolve.names import engine_name
from lineage.analysis.resolve.scope import FromItem, Scope
from lineage.analysis.resolve.strings import REPEATED
from lineage.analysis.resolve.tables import TableResolver
from lineage.analysis.types import BIGINT, Type, is_common
from lineage.analysis.values import Field, Value, carrying, computed, narrowed, unknown_columns
from lineage.model.names import dotted

Result = list[Field] | Field  # a single field for a result that is no row, whose column the alias may name

_ORDINALITY = Value(type=BIGINT)
_DEFINED_BY_CALLER = frozenset({"json_to_record", "json_to_recordset", "jsonb_to_record", "jsonb_to_recordset"})
_TSVECTOR_COLUMNS = ("lexeme", "positions", "weights")


class FunctionResolver(TableResolver):
    def functions(self, nodes: list[exp.Expr], scope: Scope, alias: str | None, names: list[str]) -> FromItem:
        """One function, or those of ROWS FROM. `names` are the column aliases, which may tell how many columns come."""
        ordinality = [Field("ordinality", _ORDINALITY)] if placeholder_of(nodes[-1]) == Placeholder.ORDINALITY else []
        calls = nodes[: len(nodes) - len(ordinality)]
        width = max(len(names) - len(ordinality), 0) if len(calls) == 1 else 0
        results = [self._function(call, scope, width) for call in calls]
        is_scalar = len(results) == 1 and isinstance(results[0], Field)
        fields = []
        for call, result in zip(calls, results, strict=True):
            if isinstance(result, Field):
                result = [Field(result.name or (alias if is_scalar else None) or engine_name(self, call), result.value)]
            fields += result
        first = calls[0].expressions[0] if placeholder_of(calls[0]) == Placeholder.DEFINED else calls[0]
        return FromItem(engine_name(self, first), fields + ordinality, is_scalar=is_scalar and not ordinality)

    def _function(self, call: exp.Expr, scope: Scope, width: int) -> Result:
        if placeholder_of(call) == Placeholder.DEFINED:
            return self._defined(call, scope)
        parts = [] if placeholder_of(call) or type(call) is not exp.Anonymous else parts_of(call)
        name = parts[-1] if parts else ""
        if name == "unnest" and self.is_builtin(parts) and not self.has_routines(parts):
            arguments = self.values(call.expressions, scope)
            self.decide_rows(arguments, scope)
            return self._trino_unnest(arguments, width) if self.trino else self._unnest(arguments, width)
        value = self.value(call, scope)
        if id(call) in self.result_names:
            return self._user_function(value, self.result_names[id(call)], width)
        if parts and not self.is_builtin(parts):
            return _alike(value, width) or [unknown_columns(lambda _: value)]
        self.decide_rows([value], scope)
        if names := self.out_columns(call):
            return [Field(each, value) for each in names] if len(names) > 1 else Field(names[0], value)
        if "populate_record" in name or name in _DEFINED_BY_CALLER:
            is_named = value.type is not None and value.type.name not in ("row", "record")
            return self.expand(value) if is_named or not width else _alike(value, width)
        return self._columns(value, width)

    def _user_function(self, value: Value, column: str | None, width: int) -> Result:
        if value.type is None and value.members is None:  # It is polymorphic, and may or may not be a row.
            return _alike(value, width) if width > 1 else Field(column, value)
        if value.type and value.type.name == "record":
            return _spread(value, width) or [unknown_columns(lambda _: value)]
        if self.environment.fields_of(value.type) is not None:
            return self.expand(value)
        # Its body gives a row, so its type is a composite one that the catalog lacks.
        is_row = value.transformation == "ROW" and not (value.type and (is_common(value.type) or value.type.members))
        return self.expand(value) if is_row else Field(column, value)

    def _defined(self, node: exp.Expr, scope: Scope) -> list[Field]:
        call, *columns = node.expressions
        value = self.value(call, scope)
        if id(call) not in self.result_names:
            self.decide_rows([value], scope)
        return [
            Field(parts_of(column.expressions[0])[0], _ORDINALITY)
            if placeholder_of(column) == Placeholder.ORDINALITY
            else field.renamed(parts_of(column)[0])
            for column, field in zip(columns, _spread(value, len(columns)), strict=True)
        ]

    def _columns(self, value: Value, width: int) -> Result:
        """A composite result gives one column for each field, `f() AS t(a, b)` as many as it names, and others one."""
        if self.environment.fields_of(value.type) is not None:
            return self.expand(value)
        return _alike(value, width) if width > 1 else Field(None, value)

    def _unnest(self, arrays: list[Value], width: int) -> Result:
        if len(arrays) == 1 and arrays[0].type and arrays[0].type.name == "tsvector":
            return [Field(name, _element(arrays[0], None)) for name in _TSVECTOR_COLUMNS]
        elements = [_element(array, array.type and array.type.element) for array in arrays]
        if len(elements) == 1:
            return self._columns(elements[0], width)
        fields = []
        for element in elements:
            columns = self._columns(element, 0)
            fields += [columns.renamed("unnest")] if isinstance(columns, Field) else columns
        return fields

    def _trino_unnest(self, collections: list[Value], width: int) -> list[Field]:
        """A map gives two columns, and an array of rows one for each field.

        In `UNNEST(numbers, x) AS t(n, k, v)`, the aliases show that `x` gives two even if its type is not known.
        """
        if width == len(collections):
            return [self._single_column(each) for each in collections]
        known = [self._unnested(each) for each in collections]
        missing = width - sum(len(fields) for fields in known if fields)
        fields: list[Field] = []
        for collection, columns in zip(collections, known, strict=True):
            if columns is None and known.count(None) == 1:
                columns = _alike(_element(collection, None), missing)
            fields += columns or self._unknown_elements(collection)
        return fields

    def _single_column(self, collection: Value) -> Field:
        columns = self._unnested(collection)
        return columns[0] if columns and len(columns) == 1 else Field(None, _element(collection, None))

    def _unnested(self, collection: Value) -> list[Field] | None:
        data_type = collection.type
        if data_type is None or not data_type.members or (data_type.name == "array" and data_type.element is None):
            return None
        element = data_type.element
        members = element.members if data_type.name == "array" and element and element.name == "row" else None
        columns = [Field(name, _element(collection, member)) for name, member in members or data_type.members]
        return [Field(each.name, narrowed(each.value, collection, each.name)) for each in columns]

    def _unknown_elements(self, collection: Value) -> list[Field]:
        return [unknown_columns(lambda _: _element(collection, None))]

    def table_function(self, nodes: list[exp.Expr], scope: Scope) -> list[Field]:
        """Trino's `TABLE(name(...))`. A connector's own may read anything."""
        parts, arguments = parts_of(nodes[0]), nodes[1:]
        builtin = parts[-1] if parts[:-1] in ([], ["builtin"], ["system", "builtin"]) else None
        tables = [self.query(each, scope) for each in arguments if isinstance(each, exp.Query)]
        descriptors = [each for each in arguments if placeholder_of(each) == Placeholder.DEFINED]
        if builtin == "sequence":
            return [Field("sequential_number", computed("SEQUENCE", self.values(arguments, scope), BIGINT))]
        if builtin == "exclude_columns" and tables and descriptors:
            excluded = {parts_of(name)[0] for name in descriptors[0].expressions}
            return [each for each in tables[0] if each.name not in excluded]
        if parts[-2:] == ["system", "query"] and (fields := self.passed_through(nodes[0], scope)) is not None:
            return fields
        self.findings.gap("user_function", f"the table function {dotted(*parts)}() may read any table")
        return [unknown_columns()]


def _alike(value: Value, width: int) -> list[Field]:
    return [Field(None, value._replace(type=None, members=None)) for _ in range(width)]


def _spread(record: Value, width: int) -> list[Field]:
    """The columns of `f() AS t(a int, b text)`. The last of a crosstab's stands for all that follow."""
    members = record.members
    if members and members[-1].name == REPEATED and len(members) <= width:
        return [*members[:-1], *members[-1:] * (width - len(members) + 1)]
    return list(members) if members and len(members) == width else _alike(record, width)


def _element(collection: Value, data_type: Type | None) -> Value:
    return carrying(computed("UNNEST", [collection], data_type), [collection])
