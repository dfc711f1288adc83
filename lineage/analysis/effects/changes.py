"""A change to a relation's rows, and what comes of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from lineage.analysis.values import Field, Value, either
from lineage.model.catalog import Relation
from lineage.model.table_logic import Event

Row = Mapping[str, Value]  # by column, in the relation's order


@dataclass(slots=True)
class RowChange:
    """One branch of a write. An upsert has two, and a MERGE has one for each WHEN."""

    event: Event
    columns: dict[str, Value] = field(default_factory=dict)  # those that it sets
    defaulted: set[str] = field(default_factory=set)  # those of them that it sets to DEFAULT, in any of its rows
    only: bool = False  # It leaves the tables that inherit from its target alone.
    reads_rows: bool = False  # It needs the right to select, so the policies for SELECT bind it too.
    obeys_rules: bool = True  # COPY does not.
    obeys_policies: bool = True  # A foreign key's action does not.

    def set(self, column: str, value: Value) -> None:
        self.columns[column] = either((self.columns[column], value)) if column in self.columns else value


@dataclass(frozen=True, slots=True)
class Applied:
    stored_in: Relation | None  # the relation that gets the rows; None where a rule or a trigger takes them all
    columns: Row = field(default_factory=dict)  # those of `stored_in` that are written
    new: Row = field(default_factory=dict)  # the whole row in the end, under the names of the relation that was named
    returned: Row | None = None  # what RETURNING sees, where that is not the stored row


def row_from(fields: Iterable[Field]) -> dict[str, Value]:
    return {each.name: each.value for each in fields if each.name}


def fields_of(row: Row) -> list[Field]:
    return [Field(name, value) for name, value in row.items()]


def is_same(one: Value, other: Value) -> bool:
    """Whether two values have the same lineage."""
    has_same_inputs = (one.inputs, one.used_only) == (other.inputs, other.used_only)
    return has_same_inputs and (one.kind, one.transformation) == (other.kind, other.transformation)


def any_of(rows: Iterable[Row]) -> dict[str, Value]:
    """A row that may be any of these."""
    united: dict[str, Value] = {}
    for row in rows:
        for name, value in row.items():
            if (earlier := united.setdefault(name, value)) != value:
                united[name] = either((earlier, value))
    return united
