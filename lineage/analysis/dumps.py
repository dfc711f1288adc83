"""A catalog from DDL, such as pg_dump's. The statements are analysed, and what they leave behind is the catalog."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence

from lineage.analysis.catalog_file import Catalog, CatalogError
from lineage.analysis.environment import UNKNOWN_NAME
from lineage.analysis.files import PlacedAnalysis, analyze_files
from lineage.analysis.script_doubts import changed_by_code
from lineage.analysis.scripts import Script
from lineage.catalog.entries import CatalogKey, Entry
from lineage.model.catalog import TEMP_SCHEMA, Relation
from lineage.model.database_logic import Database, DatabaseLogic, DatabaseRole, Domain
from lineage.model.errors import BadParameter
from lineage.model.names import Dialect, TableName
from lineage.model.routines import Operator, Routine
from lineage.sqlfiles import ScriptStatement, read_content, read_files

_EXPECTED = "a catalog is a JSON file, or DDL such as `pg_dump --schema-only` writes"
_NEED_A_RUN = ("dynamic_sql", "script_variable", "search_path_unknown")
_DEFINES_NOTHING = re.compile(
    r"(insert|copy|update|delete|comment|grant|revoke|create (unique )?index)\b", re.IGNORECASE
)


def load_dump(path: str, content: bytes | None, dialect: Dialect, database: str | None) -> Catalog:
    """`content` is None for a folder. It warns of each statement that cannot be followed."""
    try:
        read = read_files([path], dialect, skip_down=True) if content is None else read_content(content, path, dialect)
        statements = [each for each in read if not _DEFINES_NOTHING.match(each.sql)]
    except BadParameter as error:
        raise CatalogError(f"{error}; {_EXPECTED}") from None
    catalog, results = _replay(statements, dialect, database)
    if not catalog.databases:
        raise CatalogError(f"{path} defines no table, view or routine; {_EXPECTED}")
    for each in results:
        if cause := _why_not_followed(each):
            warnings.warn(f"{each.place}: the catalog lacks what this does: {cause}", stacklevel=3)
    return _AnyDatabase(statements, dialect, catalog) if UNKNOWN_NAME in catalog.databases else catalog


def _why_not_followed(statement: PlacedAnalysis) -> str | None:
    lineage = statement.analysis.lineage
    if names := changed_by_code(statement.sql, statement.analysis):
        return f"its code may change {', '.join(name.name for name in names)}"
    return next((gap.detail for gap in lineage.gaps if lineage.coverage == "opaque" or gap.code in _NEED_A_RUN), None)


def _replay(
    statements: Sequence[ScriptStatement], dialect: Dialect, database: str | None
) -> tuple[Catalog, list[PlacedAnalysis]]:
    script = Script(dialect, None, database, None)
    results = analyze_files(statements, script)
    entries = script.catalog.overlay.entries
    return _catalog_of({key: entry for key, entry in entries.items() if entry and key.schema != TEMP_SCHEMA}), results


def _catalog_of(entries: Mapping[CatalogKey, Entry]) -> Catalog:
    named = [(TableName(*key[:3]), entry) for key, entry in entries.items()]
    logic = DatabaseLogic(
        routines_by_name={name: entry.routines for name, entry in named if entry.routines},
        operators_by_name={name: entry.operators for name, entry in named if entry.operators},
        domains={name: entry.domain for name, entry in named if entry.domain},
        roles={name.name: entry.role for name, entry in named if entry.role},
        databases={name.database: entry.database for name, entry in named if entry.database},
    )
    types = {name: entry.fields for name, entry in named if entry.fields is not None}
    schemas = [(name.database, name.schema) for name, _ in named if name.schema]
    return Catalog((entry.relation for _, entry in named if entry.relation), types, logic, schemas)


class _AnyDatabase(Catalog):
    """A dump names its database only if it was made with --create. Any other stands for whichever one is asked about.

    So `shop.public.sales`, as dbt writes it, finds the dump's `public.sales`.
    """

    def __init__(self, statements: Sequence[ScriptStatement], dialect: Dialect, unnamed: Catalog) -> None:
        super().__init__()
        self._statements = statements
        self._dialect = dialect
        self._replays = {UNKNOWN_NAME: unnamed}

    def _in(self, database: str | None) -> Catalog:
        database = database or UNKNOWN_NAME
        if database not in self._replays:
            self._replays[database], _ = _replay(self._statements, self._dialect, database)
        return self._replays[database]

    def keys(self) -> Iterable[CatalogKey]:
        return [key for catalog in list(self._replays.values()) for key in catalog.keys()]  # noqa: SIM118

    def relation(self, name: TableName) -> Relation | None:
        return self._in(name.database).relation(name)

    def composite(self, name: TableName) -> Mapping[str, str] | None:
        return self._in(name.database).composite(name)

    def schemas(self, database: str | None) -> list[str]:
        return self._in(database).schemas(database or UNKNOWN_NAME)

    def has_schema(self, database: str, schema: str) -> bool:
        return self._in(database).has_schema(database or UNKNOWN_NAME, schema)

    def routines(self, name: TableName) -> Sequence[Routine]:
        return self._in(name.database).routines(name)

    def operators(self, name: TableName) -> Sequence[Operator]:
        return self._in(name.database).operators(name)

    def domain(self, name: TableName) -> Domain | None:
        return self._in(name.database).domain(name)

    def role(self, database: str, name: str) -> DatabaseRole | None:
        return self._in(database).role(database, name)

    def database(self, name: str) -> Database | None:
        return self._in(name).database(name or UNKNOWN_NAME)
