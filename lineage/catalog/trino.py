"""Read Trino's catalog. A connector may have to ask a remote system, so the gateway asks only for what it needs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote, urlsplit

import trino.auth
import trino.dbapi
import trino.exceptions

from lineage.catalog.entries import Entry
from lineage.model.catalog import Relation
from lineage.model.names import TableName
from lineage.model.upstream import Upstream
from lineage.sqltext import without_literals

_REQUEST_SECONDS = 30
_SMALL_SCHEMA = 50  # tables

# Rows of (part, schema, table, position, column, type or query, comment).
_DESCRIBE = """
SELECT 'column', table_schem, table_name, ordinal_position, column_name, type_name, remarks
FROM system.jdbc.columns WHERE {columns}
UNION ALL SELECT 'view', table_schema, table_name, 0, NULL, view_definition, NULL
FROM {catalog}.information_schema.views WHERE {views}
UNION ALL SELECT 'materialized_view', schema_name, name, 0, NULL, definition, NULL
FROM system.metadata.materialized_views WHERE {materialized_views}
UNION ALL SELECT 'comment', schema_name, table_name, 0, NULL, NULL, comment
FROM system.metadata.table_comments WHERE {comments}
"""


class Reading(NamedTuple):
    entries: dict[TableName, Entry]
    whole_schema: bool


class TrinoReader:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream

    def catalogs(self) -> list[str]:
        with self._cursor() as cursor:
            return [row[0] for row in cursor.execute("SHOW CATALOGS").fetchall()]

    def views(self, catalog: str) -> list[TableName]:
        """With the materialized ones."""
        sql = (
            f"SELECT table_schema, table_name FROM {quoted(catalog)}.information_schema.views UNION"
            " SELECT schema_name, name FROM system.metadata.materialized_views"
            f" WHERE catalog_name = {_literal(catalog)}"
        )
        with self._cursor() as cursor:
            return [TableName(catalog, *row) for row in cursor.execute(sql).fetchall()]

    def read(self, name: TableName, *, with_schema: bool) -> Reading:
        """One relation. `with_schema` adds the rest of a small schema, which costs Trino little more."""
        try:
            if with_schema and self._is_small(name.database, name.schema):
                with suppress(trino.exceptions.TrinoQueryError):  # One broken table must not hide the others.
                    return Reading(self.relations(name.database, name.schema), whole_schema=True)
            return Reading(self.relations(*name), whole_schema=False)
        except trino.exceptions.TrinoUserError as error:
            if error.error_name == "CATALOG_NOT_FOUND":
                return Reading({}, whole_schema=False)
            raise

    def relations(self, catalog: str, schema: str | None = None, table: str | None = None) -> dict[TableName, Entry]:
        """The tables and views of a catalog, of one schema in it, or of one name."""

        def matching(*columns: str | None) -> str:
            pairs = zip(columns, (catalog, schema, table), strict=True)
            return (
                " AND ".join(f"{column} = {_literal(value)}" for column, value in pairs if column and value) or "true"
            )

        sql = _DESCRIBE.format(
            catalog=quoted(catalog),
            columns=matching("table_cat", "table_schem", "table_name"),
            views=matching(None, "table_schema", "table_name"),
            materialized_views=matching("catalog_name", "schema_name", "name"),
            comments=matching("catalog_name", "schema_name", "table_name"),
        )
        tables: dict[TableName, list[Any]] = {}
        with self._cursor() as cursor:
            for part, schema_name, table_name, *rest in cursor.execute(sql).fetchall():
                tables.setdefault(TableName(catalog, schema_name, table_name), []).append((part, *rest))
        return {name: entry for name, rows in tables.items() if (entry := _describe(name, rows))}

    def _is_small(self, catalog: str, schema: str) -> bool:
        sql = f"SELECT 1 FROM {quoted(catalog)}.information_schema.tables WHERE table_schema = {_literal(schema)}"
        with self._cursor() as cursor:
            return len(cursor.execute(f"{sql} LIMIT {_SMALL_SCHEMA + 1}").fetchall()) <= _SMALL_SCHEMA

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        url = urlsplit(self._upstream.url)
        user = unquote(url.username or "lineage-gateway")
        connection = trino.dbapi.Connection(
            host=self._upstream.host,
            port=self._upstream.port,
            http_scheme=url.scheme,
            user=user,
            auth=trino.auth.BasicAuthentication(user, unquote(url.password)) if url.password else None,
            verify=self._upstream.ca_file or True,
            source="lineage-gateway catalog",
            request_timeout=_REQUEST_SECONDS,
            max_attempts=1,
            timezone="UTC",
        )
        with closing(connection):
            yield connection.cursor()


def _describe(name: TableName, rows: list[Any]) -> Entry | None:
    columns = sorted(row[1:] for row in rows if row[0] == "column")
    if not columns:
        return None
    parts = {part: text or comment for part, _, _, text, comment in rows if part != "column"}
    relation = Relation(name, "table", {column: type_name for _, column, type_name, _ in columns})
    kinds: tuple[Literal["view", "materialized_view"], ...] = ("view", "materialized_view")
    for kind in kinds:
        if kind in parts:
            # Trino does not tell which schema was current when a view was created. The view's own is the usual one.
            sql = parts[kind] and without_literals(parts[kind], "trino")
            relation = replace(relation, kind=kind, sql=sql, search_path=(name.schema,))
    return Entry(
        relation,
        comment=parts.get("comment"),
        column_comments={column: comment for _, column, _, comment in columns if comment},
        listed=name.database != "system" and name.schema != "information_schema",
    )


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
