"""What the resolver knows of an expression, and of a column of a query or of a relation in FROM."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from lineage.analysis.tokens import SqlText
from lineage.analysis.types import Type, TypeMember, common_type, unless_huge
from lineage.model.catalog import BaseColumn
from lineage.model.lineage import ColumnKind
from lineage.model.names import dotted

_LONGEST_PATH = 16  # A recursive query may take a field of a field for ever.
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


class Part(NamedTuple):
    """What a value takes from one of its inputs. `upper(address.city)` takes the path `city` from `address`."""

    column: BaseColumn
    path: tuple[str, ...]  # the fields of rows, through any arrays and maps; empty for the whole column
    is_unchanged: bool  # The value is that very part, so a field of the value is a field of the part.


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
    parts: tuple[Part, ...] = ()  # on Trino, once a field has been taken from some input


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


def _parts_of(value: Value) -> tuple[Part, ...]:
    return value.parts or tuple([Part(column, (), value.kind == "direct") for column in value.inputs])


def parts_read(operands: Sequence[Value]) -> tuple[Part, ...]:
    """For a value that is computed from these."""
    if not any(value.parts for value in operands):
        return ()
    return tuple(dict.fromkeys([Part(*part[:2], False) for value in operands for part in _parts_of(value)]))


def narrowed(result: Value, container: Value, field: str | None = None, others: Sequence[Value] = ()) -> Value:
    """`result` is a field of `container`, or else an element of it that `others` choose."""
    step = (field,) if field else ()
    own = [
        Part(part.column, part.path + step, len(part.path) < _LONGEST_PATH) if part.is_unchanged else part
        for part in _parts_of(container)
    ]
    chosen_by = [Part(*part[:2], False) for value in others for part in _parts_of(value)]
    return result._replace(parts=(*own, *chosen_by))


def fields_read(value: Value) -> dict[BaseColumn, list[str]]:
    """By input, the dotted paths that it takes. An input that it takes whole is left out."""
    paths: dict[BaseColumn, set[tuple[str, ...]]] = {}
    for part in value.parts:
        paths.setdefault(part.column, set()).add(part.path)
    return {
        column: [dotted(*path) for path in sorted(taken) if not any(path[:at] in taken for at in range(len(path)))]
        for column, taken in paths.items()
        if () not in taken
    }


def types_of(values: Iterable[Value]) -> tuple[Type | None, ...]:
    return tuple([value.type for value in values])


def _strongest(values: Sequence[Value]) -> Value:
    return max(values, key=lambda value: _RANKS[value.kind], default=CONSTANT)


def computed(operation: str | None, operands: Sequence[Value], data_type: Type | None = None) -> Value:
    """The result of a function or operator. An aggregate or window shows through it: `sum(a) / 2` is still a SUM."""
    inputs, strongest, data_type = inputs_of(operands), _strongest(operands), unless_huge(data_type)
    kind: ColumnKind = "constant" if strongest.kind == "constant" else "derived"
    if strongest.kind in ("aggregation", "window"):
        kind, operation = strongest.kind, strongest.transformation
    return Value(inputs, kind, operation, data_type, used_only=used_only(operands), parts=parts_read(operands))


def either(values: Sequence[Value]) -> Value:
    """A column that any of several values may fill, as the branches of a UNION do."""
    strongest = _strongest(values)
    data_type = common_type([value.type for value in values])
    text = None if strongest.kind == "direct" else strongest.text
    kind, transformation = strongest.kind, strongest.transformation
    united = Value(inputs_of(values), kind, transformation, data_type, text=text, used_only=used_only(values))
    return carrying(united._replace(parts=_either_parts(values)), values)


def _either_parts(values: Sequence[Value]) -> tuple[Part, ...]:
    """Rows meet by position, so where their types differ, the same name may not be the same field."""
    are_alike = len({value.type for value in values if value.type and value.type.members}) < 2
    if are_alike and not any(value.parts for value in values):
        return ()
    parts = (part for value in values for part in _parts_of(value))
    return tuple(dict.fromkeys([part._replace(is_unchanged=part.is_unchanged and are_alike) for part in parts]))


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
