"""What the resolver knows of an expression, and of a column of a query or of a relation in FROM."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from lineage.analysis.tokens import SqlText
from lineage.analysis.types import Type, TypeMember, common_type, unless_huge
from lineage.model.catalog import BaseColumn
from lineage.model.lineage import ColumnKind

_RANKS: dict[ColumnKind, int] = {"constant": 0, "direct": 1, "derived": 2, "aggregation": 3, "window": 4}


class TextSpan(NamedTuple):
    """Where an expression is written."""

    source: SqlText
    first: int
    last: int

    def holds(self, other: TextSpan) -> bool:
        return other.source is self.source and self.first <= other.first <= self.last

    def masked(self) -> str:
        return "?" if self.source.is_literal else self.source.masked(self.first, self.last)


class Value(NamedTuple):
    """The lineage of an expression: `sum(price * 2)` has the input `price`, and is an aggregation by SUM."""

    inputs: tuple[BaseColumn, ...] = ()
    kind: ColumnKind = "constant"
    transformation: str | None = None
    type: Type | None = None
    origin: BaseColumn | None = None  # the column of a table or view that this is, with nothing done to it
    text: TextSpan | None = None
    # Of a row that a routine handles, or of the rows in an array or a cursor: what each field is made of. Without
    # them, every field has all the inputs.
    members: tuple[Field, ...] | None = None
    used_only: tuple[BaseColumn, ...] = ()  # the inputs that are only counted, or that only choose or order rows


CONSTANT = Value()
UNKNOWN = Value(kind="derived")  # goes with a gap


class Field(NamedTuple):
    """A column of a query, or of a relation in FROM.

    A relation that the catalog does not describe has one field, with a `lookup`, in place of all its columns. In
    `SELECT x FROM unknown_table`, `lookup("x")` gives the value of `x`.
    """

    name: str | None
    value: Value
    label: str | None = None  # a readable name, where the query gives none
    lookup: Callable[[str], Value] | None = None
    starred: bool = True  # `*` includes it. Only a column that SEARCH or CYCLE adds is ever left out.

    def renamed(self, name: str) -> Field:
        return Field(name, self.value)


def unknown_columns(lookup: Callable[[str], Value] = lambda _: UNKNOWN) -> Field:
    return Field(None, UNKNOWN, "*", lookup)


def known_prefix(fields: list[Field]) -> list[Field]:
    """The fields whose positions are known: in `SELECT a, unknown_table.*, b`, only `a`."""
    for at, field in enumerate(fields):
        if field.lookup:
            return fields[:at]
    return fields


def inputs_of(values: Iterable[Value]) -> tuple[BaseColumn, ...]:
    return tuple(dict.fromkeys([column for value in values for column in value.inputs]))


def without_origin(value: Value) -> Value:
    return value._replace(origin=None) if value.origin else value


def used_only(values: Sequence[Value], arranging: Sequence[Value] = ()) -> tuple[BaseColumn, ...]:
    """The inputs whose values are in none of `values`. In `count(email) || max(email)`, there is no such input."""
    if not arranging and not any(value.used_only for value in values):
        return ()
    carried = {column for value in values for column in set(value.inputs).difference(value.used_only)}
    return tuple(column for column in inputs_of([*values, *arranging]) if column not in carried)


def types_of(values: Iterable[Value]) -> tuple[Type | None, ...]:
    return tuple([value.type for value in values])


def _strongest(values: Sequence[Value]) -> Value:
    return max(values, key=lambda value: _RANKS[value.kind], default=CONSTANT)


def computed(operation: str | None, operands: Sequence[Value], data_type: Type | None = None) -> Value:
    """The result of a function or operator. An aggregate or window shows through it: `sum(a) / 2` is still a SUM."""
    inputs, strongest, data_type = inputs_of(operands), _strongest(operands), unless_huge(data_type)
    if strongest.kind in ("aggregation", "window"):
        return Value(inputs, strongest.kind, strongest.transformation, data_type, used_only=used_only(operands))
    kind: ColumnKind = "constant" if strongest.kind == "constant" else "derived"
    return Value(inputs, kind, operation, data_type, used_only=used_only(operands))


def either(values: Sequence[Value]) -> Value:
    """A column that any of several values may fill, as the branches of a UNION do."""
    strongest = _strongest(values)
    data_type = common_type([value.type for value in values])
    text = None if strongest.kind == "direct" else strongest.text
    kind, transformation = strongest.kind, strongest.transformation
    united = Value(inputs_of(values), kind, transformation, data_type, text=text, used_only=used_only(values))
    return carrying(united, values)


def carrying(result: Value, rows: Sequence[Value], others: Sequence[Value] = ()) -> Value:
    """A result that passes on one of some rows, as `coalesce(NEW, OLD)` does. `others` bear on all its fields."""
    known = [row.members for row in rows if row.members is not None]
    if not known or any(row.members is None and row.inputs for row in rows):
        return result
    if len({tuple(member.name for member in members) for members in known}) > 1:
        return result
    members = [_either_member(same) for same in zip(*known, strict=True)]
    if any(other.inputs for other in others):
        operation = result.transformation
        members = [Field(each.name, computed(operation, [each.value, *others], each.value.type)) for each in members]
    return result._replace(members=tuple(members))


def _either_member(same: tuple[Field, ...]) -> Field:
    is_unchanged = same.count(same[0]) == len(same)
    return same[0] if is_unchanged else Field(same[0].name, either([each.value for each in same]))


def row_of(fields: Sequence[Field], data_type: Type | None = None) -> Value:
    """A row that keeps its fields apart."""
    values = [field.value for field in fields]
    if any(field.lookup for field in fields):
        return computed("ROW", values, data_type)
    row = computed("ROW", values, data_type or row_type(fields))
    members = tuple([Field(field.name, without_origin(field.value)) for field in fields])
    return row._replace(members=members) if row.type else row  # A row that is too large to have a type has no fields.


def row_type(fields: Iterable[Field]) -> Type:
    return Type("row", tuple(TypeMember(field.name, field.value.type) for field in fields))
