"""Answers the analysis's questions from entries. Each question is one lookup, so a cache can ask it again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from lineage.catalog.entries import (
    CatalogKey,
    Entry,
    Lookup,
    database_key,
    object_key,
    role_key,
    schema_name,
    setting_key,
)
from lineage.model.catalog import Relation
from lineage.model.database_logic import Database, DatabaseRole, Domain, SessionSetting
from lineage.model.names import Dialect, TableName
from lineage.model.routines import Operator, Routine

_NOTHING = Entry()


class EntryDefinitions:
    """`CatalogLookup` and `LogicDefinitions` over any source of entries."""

    def __init__(self, lookup: Lookup, dialect: Dialect) -> None:
        self._lookup = lookup
        self._is_postgres = dialect == "postgres"

    def relation(self, name: TableName) -> Relation | None:
        entry = self._lookup(name)
        return entry.relation if entry else None

    def composite(self, name: TableName) -> Mapping[str, str] | None:
        entry = self._lookup(name) if self._is_postgres else None
        if entry is None:
            return None
        return entry.relation.columns if entry.relation else entry.fields  # A table is also the type of its rows.

    def has_schema(self, database: str, schema: str) -> bool:
        return self._lookup(schema_name(database, schema)) is not None

    def routines(self, name: TableName) -> Sequence[Routine]:
        return self._object(object_key("routine", name)).routines

    def operators(self, name: TableName) -> Sequence[Operator]:
        return self._object(object_key("operator", name)).operators

    def domain(self, name: TableName) -> Domain | None:
        return self._object(object_key("domain", name)).domain

    def role(self, database: str, name: str) -> DatabaseRole | None:
        return self._object(role_key(database, name)).role

    def database(self, name: str) -> Database | None:
        return self._object(database_key(name)).database

    def setting(self, name: SessionSetting) -> str | None:
        return self._object(setting_key(name)).setting

    def _object(self, key: CatalogKey) -> Entry:
        """Trino's catalog is read for relations alone."""
        return (self._lookup(key) if self._is_postgres else None) or _NOTHING
