"""The code that a PostgreSQL database holds: functions, procedures, aggregates, operators and casts.

A type is the text that `format_type` prints under an empty search path: `integer`, `text[]`, `public.customers`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from lineage.model.names import TableName, dotted

RoutineKind = Literal["function", "procedure", "aggregate", "window"]
ArgumentMode = Literal["in", "out", "inout", "variadic", "table"]
Volatility = Literal["immutable", "stable", "volatile"]
CastContext = Literal["explicit", "assignment", "implicit"]

BUILT_IN = "pg_catalog"  # the `extension` of a routine that came with the server


@dataclass(frozen=True, slots=True)
class Signature:
    """Picks one routine among those of a name."""

    name: TableName
    types: tuple[str, ...] = ()  # of the arguments that carry a value in

    def __str__(self) -> str:
        return f"{dotted(*self.name[1:])}({', '.join(self.types)})"

    def graph_name(self, dataset: Callable[[TableName], str]) -> str:
        return f"{dataset(self.name)}({', '.join(self.types)})"


@dataclass(frozen=True, slots=True)
class Argument:
    name: str | None
    type: str
    mode: ArgumentMode = "in"  # `table` is a column of RETURNS TABLE
    default: str | None = None  # an expression; from a server, with its literals masked

    @property
    def is_input(self) -> bool:
        return self.mode in ("in", "inout", "variadic")

    @property
    def is_output(self) -> bool:
        return self.mode in ("out", "inout", "table")


@dataclass(frozen=True, slots=True)
class Routine:
    """A body keeps its literals, since `EXECUTE 'SELECT ...'` and `TG_OP = 'DELETE'` mean nothing without them.

    So a routine may be held in memory, and only `without_literals()` of it may be written anywhere.
    """

    name: TableName
    kind: RoutineKind = "function"
    arguments: tuple[Argument, ...] = ()
    result: str = "void"  # `record` where several arguments are outputs; `trigger` for a trigger's function
    returns_set: bool = False
    language: str = "sql"  # `plpgsql`, `c`, `internal`, `plpython3u` and so on
    volatility: Volatility = "volatile"
    # Only of SQL and PL/pgSQL, and None where it is not known. That of an SQL function is a list of statements,
    # `RETURN expression` or `BEGIN ATOMIC ... END`.
    body: str | None = field(default=None, repr=False)
    search_path: tuple[str, ...] | None = None  # from SET search_path; None for the caller's
    role: str | None = None  # from SET role
    strict: bool = False  # It is not called when an argument is null.
    security_definer: bool = False
    owner: str | None = None
    extension: str | None = None  # that it belongs to
    state_type: str | None = None  # of an aggregate
    transition: Signature | None = None  # of an aggregate: called with the state and each row's arguments
    final: Signature | None = None  # of an aggregate: makes the result from the state

    @property
    def signature(self) -> Signature:
        return Signature(self.name, tuple(argument.type for argument in self.arguments if argument.is_input))

    def without_literals(self) -> Routine:
        return replace(self, body=None)


@dataclass(frozen=True, slots=True)
class Operator:
    name: TableName  # its `name` is the symbol
    left: str | None  # None for a prefix operator
    right: str
    function: Signature


@dataclass(frozen=True, slots=True)
class Comparison:
    """The function by which a user's default operator class sorts, groups or hashes the values of a type."""

    type: str
    function: Signature


@dataclass(frozen=True, slots=True)
class Cast:
    """A cast that a user made, and that calls a function."""

    source: str
    target: str
    function: Signature
    context: CastContext = "explicit"
