"""The public `analyze`, and its counterpart for a script, in which each statement sees what the earlier ones did."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

from msgspec import structs

from lineage import sqltext
from lineage.analysis.analyzer import analyze_statement
from lineage.analysis.catalog_file import Catalog
from lineage.analysis.script_catalog import ScriptCatalog
from lineage.model.analysis import Analysis
from lineage.model.catalog import CatalogLookup
from lineage.model.lineage import Lineage
from lineage.model.names import Dialect, dotted
from lineage.session.settings import SessionSettings, SettingsSnapshot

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
    """One analysis a statement, as if each succeeded."""
    script = Script(dialect, catalog, database, search_path)
    return [
        script.run(each.sql, each.command) for each in sqltext.statements(sql.removeprefix("\ufeff"), script.dialect)
    ]


class _Savepoint(NamedTuple):
    name: str | None  # None for the start of the transaction
    writes: int  # how many the overlay had
    settings: SettingsSnapshot


class Script:
    """One session, whose statements all succeed.

    Migration tools put each file in a transaction, so SET LOCAL and ON COMMIT DROP hold without a BEGIN too.
    """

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
        self._savepoints: list[_Savepoint] = []

    @property
    def search_path(self) -> tuple[str, ...]:
        return self._settings.search_path(self._default_path)

    def forget_search_path(self) -> None:
        self._settings.set("search_path", None, local=False)

    def connect(self, database: str | None) -> None:
        """Start another session, which sees what this one committed."""
        self._follow_transaction(sqltext.Rollback())
        self._run_session_command("", sqltext.Discard("all"))
        self._database = database or self._database
        self._prepared.clear()

    def leave_file(self) -> None:
        """A dump empties the search path for its own sake, and would hide every table from the files after it."""
        if not any(self.search_path):
            self._settings.reset("search_path")

    def end_migration(self) -> None:
        if not self._savepoints:
            self._follow_transaction(sqltext.Commit())

    def run(self, sql: str, command: sqltext.Command | None) -> Analysis:
        self.catalog.looked_up = {}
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
        lineage = analysis.lineage
        if self._settings.is_search_path_unknown and (lineage.sources or lineage.writes):
            lineage = lineage.with_gap("search_path_unknown", "the search path was set to a value that is not known")
        return replace(analysis, lineage=lineage)

    def _run_session_command(self, sql: str, command: sqltext.Command | None) -> Analysis:
        self._follow_transaction(command)
        self._settings.follow(command, {}, rows=1)
        match command:
            case sqltext.Use(catalog, schema):
                self._database, self._default_path = catalog or self._database, (schema,)
                self._settings.reset("search_path")
            case sqltext.Discard("temp" | "all"):
                self.catalog.overlay.discard_temporary()
            case sqltext.SetConfig():  # It is a SELECT, so it has outputs.
                analysis = self._analyze(sql)
                return replace(analysis, lineage=structs.replace(analysis.lineage, kind="session"))
        return Analysis(Lineage.empty("session"))

    def _follow_transaction(self, command: sqltext.Command | None) -> None:
        places = {each.name: at for at, each in enumerate(self._savepoints)}
        match command:
            case sqltext.Begin() if not self._savepoints:
                self._save(None)
            case sqltext.Savepoint(name):
                self._save(name)
            case sqltext.Release(name) if name in places:
                del self._savepoints[places[name] :]
            case sqltext.RollbackTo(name) if name in places:
                self._roll_back(places[name])
            case sqltext.Commit(chain) | sqltext.Rollback(chain):
                if isinstance(command, sqltext.Rollback) and None in places:
                    self._roll_back(places[None])
                self._savepoints.clear()
                self._settings.end_transaction(keep=True)
                self.catalog.commit()
                if chain:
                    self._save(None)

    def _save(self, name: str | None) -> None:
        self._savepoints.append(_Savepoint(name, len(self.catalog.overlay.log), self._settings.snapshot()))

    def _roll_back(self, place: int) -> None:
        del self._savepoints[place + 1 :]
        self.catalog.overlay.rollback_to(self._savepoints[place].writes)
        self._settings.restore(self._savepoints[place].settings)

    def _analyze(self, sql: str) -> Analysis:
        return analyze_statement(
            sql,
            self.dialect,
            self.catalog.definitions,
            database=self._database,
            search_path=[schema for schema in self.search_path if schema != "$user"],
            dataset=lambda name: dotted(self.dialect, *name),
            has_literals=True,
        )
