"""Trino's ALTER TABLE on a field of a ROW column, as in `ADD COLUMN address.zip varchar`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lineage.analysis.tokens import NodeCursor
from lineage.analysis.types import Type, TypeMember, parse_type, read_type, spell

Members = dict[str, Type | None]


def altered(column_type: str, path: Sequence[str], verb: str, rest: NodeCursor) -> str:
    """The column's type after an ADD, DROP or ALTER of the field at `path`. It is empty if it is no longer known."""
    *row, field = path
    if verb == "DROP":
        return _with_change(column_type, row, lambda members: {k: v for k, v in members.items() if k != field})
    if verb == "ALTER" and not rest.take("SET", "DATA", "TYPE"):
        return column_type
    data_type = read_type(rest)
    return _with_change(
        column_type,
        row,
        lambda members: members if verb == "ADD" and field in members else members | {field: data_type},
    )


def renamed(column_type: str, path: Sequence[str], to: str) -> str:
    *row, field = path
    return _with_change(column_type, row, lambda members: {to if k == field else k: v for k, v in members.items()})


def _with_change(column_type: str, row: Sequence[str], change: Callable[[Members], Members]) -> str:
    return spell(_changed(parse_type(column_type, "trino"), row, change), "trino")


def _changed(data_type: Type | None, path: Sequence[str], change: Callable[[Members], Members]) -> Type | None:
    if data_type is None:
        return None
    if data_type.name == "array" and path and path[0] == "element":  # Iceberg's word for the rows in an array
        inner = _changed(data_type.element, path[1:], change)
        return inner and data_type._replace(members=(TypeMember(None, inner),))
    members = {name: member for name, member in data_type.members if name}
    if data_type.name != "row" or len(members) != len(data_type.members):
        return None
    if not path:
        members = change(members)
    elif inner := _changed(members.get(path[0]), path[1:], change):
        members[path[0]] = inner
    else:
        return None
    return data_type._replace(members=tuple(TypeMember(*each) for each in members.items()))
