"""What a PostgreSQL database defines apart from its relations, and how the analysis asks for it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, TypeVar, runtime_checkable

from lineage.model.names import TableName
from lineage.model.routines import Cast, Comparison, Operator, Routine
from lineage.model.table_logic import Firing

_Overloaded = TypeVar("_Overloaded", bound=Routine | Operator)

# `role` is the role in effect, as `current_user` gives it.
SessionSetting = Literal["role", "session_replication_role"]


@dataclass(frozen=True, slots=True)
class Domain:
    name: TableName
    base: str  # the type that it restricts
    default: str | None = None


@dataclass(frozen=True, slots=True)
class DatabaseRole:
    name: str
    bypasses_row_security: bool = False  # by BYPASSRLS, or as a superuser
    inherits: tuple[str, ...] = ()  # the roles that it is a direct member of, and whose rights it has without SET ROLE


@dataclass(frozen=True, slots=True)
class EventTrigger:
    name: str
    function: TableName
    event: str  # ddl_command_start, ddl_command_end, sql_drop, table_rewrite or login
    tags: tuple[str, ...] = ()  # the commands that fire it, such as CREATE TABLE; none stands for all
    firing: Firing = "origin"


@dataclass(frozen=True, slots=True)
class Database:
    """What has no name by which a statement could ask for it."""

    version: int | None = None  # the server's major version
    casts: tuple[Cast, ...] = ()
    event_triggers: tuple[EventTrigger, ...] = ()
    comparisons: tuple[Comparison, ...] = ()


@runtime_checkable
class LogicDefinitions(Protocol):
    """More exact-name lookups, which `Definitions` may offer too. Without them, a user's function is a gap."""

    def routines(self, name: TableName) -> Sequence[Routine]:
        """Every function, procedure and aggregate of this name."""

    def operators(self, name: TableName) -> Sequence[Operator]:
        """Those that did not come with the server."""

    def domain(self, name: TableName) -> Domain | None: ...

    def role(self, database: str, name: str) -> DatabaseRole | None: ...

    def database(self, name: str) -> Database | None: ...

    def setting(self, name: SessionSetting) -> str | None:
        """None where it is not known. It is a lookup so that only a statement that asks depends on the answer."""


@dataclass(frozen=True, slots=True)
class DatabaseLogic:
    """`LogicDefinitions` that never change, and that belong to no session: one reading, or a catalog file."""

    routines_by_name: Mapping[TableName, tuple[Routine, ...]] = field(default_factory=dict)
    operators_by_name: Mapping[TableName, tuple[Operator, ...]] = field(default_factory=dict)
    domains: Mapping[TableName, Domain] = field(default_factory=dict)
    roles: Mapping[str, DatabaseRole] = field(default_factory=dict)  # read only where some table has row security
    databases: Mapping[str, Database] = field(default_factory=dict)

    def routines(self, name: TableName) -> Sequence[Routine]:
        return self.routines_by_name.get(name, ())

    def operators(self, name: TableName) -> Sequence[Operator]:
        return self.operators_by_name.get(name, ())

    def domain(self, name: TableName) -> Domain | None:
        return self.domains.get(name)

    def role(self, database: str, name: str) -> DatabaseRole | None:
        return self.roles.get(name)

    def database(self, name: str) -> Database | None:
        return self.databases.get(name)

    def setting(self, name: SessionSetting) -> str | None:
        return None


def by_name(overloads: Iterable[_Overloaded]) -> dict[TableName, tuple[_Overloaded, ...]]:
    found: dict[TableName, list[_Overloaded]] = {}
    for each in overloads:
        found.setdefault(each.name, []).append(each)
    return {name: tuple(group) for name, group in found.items()}
