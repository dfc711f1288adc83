"""The public `analyze`, and its counterpart for a script, in which each statement sees what the earlier ones did."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from msgspec import structs

from lineage import sqltext
from lineage.analysis.analyzer import analyze_statement
from lineage.analysis.catalog_file import Catalog
from lineage.analysis.script_catalog import ScriptCatalog
from lineage.model.analysis import Analysis
from lineage.model.catalog import CatalogLookup
from lineage.model.lineage import Lineage
from lineage.model.names import Dialect, dotted
from lineage.session.settings import SessionSettings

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
    script = Script(dialect, catalog, database, search_path)
    sql = sql.removeprefix("\ufeff")
    classified = sqltext.classify(sql, script.dialect)
    if len(classified) != 1:
        detail = f"the text holds {len(classified)} statements, and analyze takes one"
        return Analysis(Lineage.opaque("several_statements" if classified else "no_statement", detail))
    return script.run(sql, classified[0].command)


def analyze_script(
    sql: str,
    dialect: Dialect = "postgres",
    catalog: CatalogLookup | None = None,
    database: str | None = None,
    search_path: Sequence[str] | None = None,
) -> list[Analysis]:
    """One analysis a statement, as if each succeeded and was committed."""
    script = Script(dialect, catalog, database, search_path)
    return [
        script.run(each.sql, each.command) for each in sqltext.statements(sql.removeprefix("\ufeff"), script.dialect)
    ]


class Script:
    """One session, whose statements all succeed in one transaction that never ends."""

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
        self._settings = SessionSettings({})
        self.catalog = ScriptCatalog(catalog, dialect, self._settings)
        self._database = database
        self._default_path = _DEFAULT_PATHS[dialect] if search_path is None else tuple(search_path)
        self._prepared: dict[str, sqltext.Statement] = {}

    def connect(self, database: str) -> None:
        """Start another session, which sees what this one made."""
        self._run_session_command("", sqltext.Discard("all"))
        self._database = database
        self._prepared.clear()

    def leave_file(self) -> None:
        """A dump empties the search path for its own sake, and would hide every table from the files after it."""
        if not any(self._settings.search_path(self._default_path)):
            self._settings.reset("search_path")

    def run(self, sql: str, command: sqltext.Command | None) -> Analysis:
        match command:
            case sqltext.Prepare(name, statement):
                self._prepared[name] = statement
                return replace(self._analyze(statement.sql), changes=(), result=None)
            case sqltext.Declare(statement=statement) | sqltext.ExecuteImmediate(statement):
                return self.run(statement.sql, statement.command)
            case sqltext.Execute(name, prefix, suffix) if name in self._prepared:
                return self.run(prefix + self._prepared[name].sql + suffix, None)
            case sqltext.Execute(name):
                return Analysis(Lineage.opaque("unknown_prepared_statement", f"no statement was prepared as {name}"))
        if sqltext.is_session(command):
            return self._run_session_command(sql, command)
        analysis = self._analyze(sql)
        self.catalog.apply(analysis.changes)
        return analysis

    def _run_session_command(self, sql: str, command: sqltext.Command | None) -> Analysis:
        self._settings.follow(command, {}, rows=1)
        match command:
            case sqltext.Use(catalog, schema):
                self._database, self._default_path = catalog or self._database, (schema,)
            case sqltext.Discard("temp" | "all"):
                self.catalog.overlay.discard_temporary()
            case sqltext.SetConfig():  # It is a SELECT, so it has outputs.
                analysis = self._analyze(sql)
                return replace(analysis, lineage=structs.replace(analysis.lineage, kind="session"))
        return Analysis(Lineage.empty("session"))

    def _analyze(self, sql: str) -> Analysis:
        return analyze_statement(
            sql,
            self.dialect,
            self.catalog.definitions,
            database=self._database,
            search_path=[schema for schema in self._settings.search_path(self._default_path) if schema != "$user"],
            dataset=lambda name: dotted(self.dialect, *name),
            has_literals=True,
        )
