"""The public `analyze`, and its counterpart for a script, in which each statement sees what the earlier ones did."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from msgspec import structs

from lineage import sqltext
from lineage.analysis.analyzer import analyze_statement
from lineage.analysis.catalog_file import Catalog
from lineage.model.analysis import Analysis
from lineage.model.catalog import CatalogLookup, Change, CreateSchema, Define, Drop, Relation, Rename, RenameColumn
from lineage.model.lineage import Lineage
from lineage.model.names import Dialect, TableName, dotted

_DEFAULT_PATHS = {"postgres": ("public",), "trino": ("default",)}


def analyze(
    sql: str,
    dialect: Dialect = "postgres",
    catalog: CatalogLookup | None = None,
    database: str | None = None,
    search_path: Sequence[str] | None = None,
) -> Analysis:
    """The lineage of one statement. SQL that cannot be followed gives gaps, and never an exception.

    `database` may be left out when the catalog holds only one. On Trino it is the session's catalog, and `search_path`
    holds the session's schema, which may be left out likewise.
    """
    script = _Script(dialect, catalog, database, search_path)
    sql = sql.removeprefix("\ufeff")
    classified = sqltext.classify(sql, script.dialect)
    if len(classified) != 1:
        detail = f"the text holds {len(classified)} statements, and analyze takes one"
        return Analysis(Lineage.opaque("several_statements" if classified else "no_statement", detail))
    return script.run(sql, classified[0][0])


def analyze_script(
    sql: str,
    dialect: Dialect = "postgres",
    catalog: CatalogLookup | None = None,
    database: str | None = None,
    search_path: Sequence[str] | None = None,
) -> list[Analysis]:
    """One analysis a statement, as if each succeeded and was committed."""
    script = _Script(dialect, catalog, database, search_path)
    return [
        script.run(each.sql, each.command) for each in sqltext.statements(sql.removeprefix("\ufeff"), script.dialect)
    ]


class _Script:
    def __init__(
        self, dialect: Dialect, catalog: CatalogLookup | None, database: str | None, search_path: Sequence[str] | None
    ) -> None:
        if dialect not in get_args(Dialect):
            raise ValueError(f"unknown dialect {dialect!r}: use {' or '.join(get_args(Dialect))}")
        if catalog is not None and not hasattr(catalog, "relation"):
            raise TypeError("catalog must be a Catalog: use Catalog.load(path) or Catalog.from_dict(document)")
        if database is None and isinstance(catalog, Catalog) and len(catalog.databases) == 1:
            [database] = catalog.databases
        if search_path is None and dialect == "trino" and isinstance(catalog, Catalog):
            search_path = schemas if len(schemas := catalog.schemas(database)) == 1 else None
        if isinstance(search_path, str):
            search_path = sqltext.parse_search_path(search_path)
        self.dialect = dialect
        self._catalog = catalog
        self._database = database
        self._path = self._default_path = _DEFAULT_PATHS[dialect] if search_path is None else tuple(search_path)
        self._prepared: dict[str, sqltext.Statement] = {}

    def run(self, sql: str, command: sqltext.Command | None) -> Analysis:
        match command:
            case sqltext.Prepare(name, statement):
                self._prepared[name] = statement
                return replace(self._analyze(statement.sql), changes=(), result=None)
            case sqltext.Declare(statement=statement) | sqltext.ExecuteImmediate(statement):
                return self.run(statement.sql, statement.command)
            case sqltext.Execute(name, prefix, suffix):
                if name not in self._prepared:
                    return Analysis(
                        Lineage.opaque("unknown_prepared_statement", f"no statement was prepared as {name}")
                    )
                return self.run(prefix + self._prepared[name].sql + suffix, None)
        if sqltext.is_session(command):
            self._follow(command)
            if isinstance(command, sqltext.SetConfig):  # a SELECT, which has outputs
                analysis = self._analyze(sql)
                return replace(analysis, lineage=structs.replace(analysis.lineage, kind="session"))
            return Analysis(Lineage.empty("session"))
        analysis = self._analyze(sql)
        if analysis.changes:
            self._catalog = overlay = self._catalog if isinstance(self._catalog, _Overlay) else _Overlay(self._catalog)
            for change in analysis.changes:
                overlay.apply(change)
        return analysis

    def _analyze(self, sql: str) -> Analysis:
        return analyze_statement(
            sql,
            self.dialect,
            self._catalog,
            database=self._database,
            search_path=[schema for schema in self._path if schema != "$user"],
            dataset=lambda name: dotted(self.dialect, *name),
        )

    def _follow(self, command: sqltext.Command | None) -> None:
        match command:
            case sqltext.Set("search_path", str(value)):
                self._path = sqltext.parse_search_path(value)
            case sqltext.SetConfig((sqltext.ConfigCall("search_path", str(value)),)):
                self._path = sqltext.parse_search_path(value)
            case sqltext.Set("search_path", None) | sqltext.Reset("search_path" | None):
                self._path = self._default_path
            case sqltext.Use(catalog, schema):
                self._database, self._path = catalog or self._database, (schema,)


class _Overlay:
    """A catalog, with the changes that a script has made to it."""

    def __init__(self, base: CatalogLookup | None) -> None:
        self._base = base or Catalog()
        self._relations: dict[TableName, Relation | None] = {}
        self._schemas: set[tuple[str, str]] = set()

    def relation(self, name: TableName) -> Relation | None:
        return self._relations[name] if name in self._relations else self._base.relation(name)

    def composite(self, name: TableName) -> Mapping[str, str] | None:
        return self._base.composite(name)

    def has_schema(self, database: str, schema: str) -> bool:
        return (database, schema) in self._schemas or self._base.has_schema(database, schema)

    def apply(self, change: Change) -> None:
        match change:
            case Define(relation):
                self._relations[relation.name] = relation
                self._schemas.add(relation.name[:2])
            case Drop(name):
                self._relations[name] = None
            case CreateSchema(database, schema):
                self._schemas.add((database, schema))
            case Rename() | RenameColumn():
                self._rename(change)

    def _rename(self, change: Rename | RenameColumn) -> None:
        if renamed := self.relation(change.name):
            if isinstance(change, Rename):
                self._relations |= {change.name: None, change.to: replace(renamed, name=change.to)}
            else:
                self._relations[change.name] = renamed.with_column_renamed(change.column, change.to)
        self._relations = {name: each and each.following(change) for name, each in self._relations.items()}
