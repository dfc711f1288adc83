"""What the analysis knows of an engine's relations, and how statements change it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from lineage.model.names import TableName

TEMP_SCHEMA = "pg_temp"


@dataclass(frozen=True, slots=True)
class Relation:
    name: TableName  # a temporary one is in TEMP_SCHEMA
    kind: Literal["table", "view", "materialized_view"]
    columns: Mapping[str, str]  # name to type, in order; "" where the type is unknown
    sql: str | None = None  # the query of a view or materialized view
    search_path: tuple[str, ...] = ()  # where unqualified names in `sql` are looked up


class Definitions(Protocol):
    """Exact-name lookups. An analysis depends on nothing but its text, its session and these answers."""

    def relation(self, name: TableName) -> Relation | None: ...

    def composite(self, name: TableName) -> Mapping[str, str] | None:
        """The fields of a composite type."""

    def has_schema(self, database: str, schema: str) -> bool: ...


@dataclass(frozen=True, slots=True)
class Define:
    """A relation is created, or replaced by a changed copy of itself."""

    relation: Relation
    on_commit_drop: bool = False


@dataclass(frozen=True, slots=True)
class Drop:
    name: TableName
    cascade: bool = False


@dataclass(frozen=True, slots=True)
class Rename:
    name: TableName
    to: TableName


@dataclass(frozen=True, slots=True)
class RenameColumn:
    name: TableName
    column: str
    to: str


@dataclass(frozen=True, slots=True)
class Refetch:
    """DDL that is not modelled: the engine has to be asked again, about `name` or else about everything."""

    name: TableName | None = None


Change = Define | Drop | Rename | RenameColumn | Refetch
