"""Read Trino's catalog. A connector may have to ask a remote system, so the gateway asks only for what it needs."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import trino.exceptions

from lineage.catalog.entries import Entry
from lineage.catalog.trino_login import connect
from lineage.model.catalog import Relation
from lineage.model.lake import MAY_LAPSE, UNREFRESHED, may_lapse, metadata_suffix
from lineage.model.names import TableName
from lineage.model.upstream import Upstream
from lineage.sqltext import tokens, without_literals

_SMALL_SCHEMA = 50  # tables
_STAYS_LARGE_SECONDS = 3600
_MOST_LARGE_SCHEMAS = 10_000
# A table that access control hides from the reader is as good as absent.
_ABSENT = ("CATALOG_NOT_FOUND", "SCHEMA_NOT_FOUND", "TABLE_NOT_FOUND", "PERMISSION_DENIED")

# Each row has a schema, a table, and the fields of a `_Fact`.
_DESCRIBE = """
SELECT table_schema, table_name, 'column', ordinal_position, column_name, data_type, comment, extra_info
FROM {catalog}.information_schema.columns WHERE {of_catalog}
UNION ALL SELECT table_schema, table_name, 'view', 0, NULL, view_definition, NULL, NULL
FROM {catalog}.information_schema.views WHERE {of_catalog}
UNION ALL SELECT schema_name, name, 'materialized_view', 0, NULL, definition, NULL, NULL
FROM system.metadata.materialized_views WHERE {materialized_views}
UNION ALL SELECT schema_name, table_name, 'comment', 0, NULL, NULL, comment, NULL
FROM system.metadata.table_comments WHERE {comments}
"""
# Freshness is costly to work out and older servers lack it, so it is asked apart, and only where there is such a view.
_UNREFRESHED = """
SELECT schema_name, name FROM system.metadata.materialized_views
WHERE {materialized_views} AND freshness = 'STALE' AND last_fresh_time IS NULL
"""

_Gaps = tuple[tuple[str, str], ...]  # each a code and a detail


class _Fact(NamedTuple):
    part: Literal["column", "view", "materialized_view", "comment"]
    position: int
    column: str
    text: str  # a column's type, or a view's query
    comment: str | None
    remark: str | None  # `partition key`, of such a column in Hive


class Reading(NamedTuple):
    entries: dict[TableName, Entry]
    whole_schema: bool
    undescribed: frozenset[TableName] = frozenset()  # Trino lists these tables, and gave no columns for them.


class TrinoReader:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._large_until: dict[tuple[str, str], float] = {}  # by catalog and schema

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
            whole = self._read_small_schema(name) if with_schema and not metadata_suffix(name.name) else None
            return whole if whole and name not in whole.undescribed else self._read_alone(name)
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

        materialized_views = matching("catalog_name", "schema_name", "name")
        sql = _DESCRIBE.format(
            catalog=quoted(catalog),
            of_catalog=matching(None, "table_schema", "table_name"),
            materialized_views=materialized_views,
            comments=matching("catalog_name", "schema_name", "table_name"),
        )
        tables: dict[TableName, list[_Fact]] = {}
        with self._cursor() as cursor:
            for schema_name, table_name, *rest in cursor.execute(sql).fetchall():
                tables.setdefault(TableName(catalog, schema_name, table_name), []).append(_Fact(*rest))
        views = [name for name, facts in tables.items() if any(fact.part == "materialized_view" for fact in facts)]
        unrefreshed = self._unrefreshed(catalog, materialized_views) if views else set()
        gaps = {name: self._gaps_of_view(name, name in unrefreshed) for name in views}
        return {name: entry for name, facts in tables.items() if (entry := _describe(name, facts, gaps.get(name, ())))}

    def _gaps_of_view(self, name: TableName, is_unrefreshed: bool) -> _Gaps:
        """Only SHOW CREATE may tell a grace period. A view that it is refused for may have one."""
        gaps = (UNREFRESHED,) if is_unrefreshed else ()
        with suppress(trino.exceptions.TrinoQueryError), self._cursor() as cursor:
            [[sql]] = cursor.execute(f"SHOW CREATE MATERIALIZED VIEW {'.'.join(map(quoted, name))}").fetchall()
            if not may_lapse(token.key for token in tokens(sql, "trino")):
                return gaps
        return (*gaps, MAY_LAPSE)

    def _unrefreshed(self, catalog: str, condition: str) -> set[TableName]:
        with suppress(trino.exceptions.TrinoQueryError), self._cursor() as cursor:
            rows = cursor.execute(_UNREFRESHED.format(materialized_views=condition)).fetchall()
            return {TableName(catalog, *row) for row in rows}
        return set()

    def _read_small_schema(self, name: TableName) -> Reading | None:
        if (listed := self._list_small_schema(name.database, name.schema)) is not None:
            with suppress(trino.exceptions.TrinoQueryError):  # One broken table must not hide the others.
                entries = self.relations(name.database, name.schema)
                return Reading(entries, whole_schema=True, undescribed=listed.difference(entries))
        return None

    def _list_small_schema(self, catalog: str, schema: str) -> frozenset[TableName] | None:
        """None for a large one. The connector lists it whole in spite of the LIMIT, so that is remembered."""
        if time.monotonic() < self._large_until.get((catalog, schema), 0):
            return None
        sql = (
            f"SELECT table_name FROM {quoted(catalog)}.information_schema.tables"
            f" WHERE table_schema = {_literal(schema)} LIMIT {_SMALL_SCHEMA + 1}"
        )
        with self._cursor() as cursor:
            rows = cursor.execute(sql).fetchall()
        if len(rows) <= _SMALL_SCHEMA:
            return frozenset(TableName(catalog, schema, table) for (table,) in rows)
        if len(self._large_until) >= _MOST_LARGE_SCHEMAS:
            self._large_until.clear()
        self._large_until[catalog, schema] = time.monotonic() + _STAYS_LARGE_SECONDS
        return None

    def _read_alone(self, name: TableName) -> Reading:
        """Trino's listings pass over a table whose metadata cannot be loaded. Only DESCRIBE tells that from a drop."""
        if entries := self.relations(*name):
            return Reading(entries, whole_schema=False)
        try:
            with self._cursor() as cursor:
                cursor.execute(f"DESCRIBE {'.'.join(map(quoted, name))}").fetchall()
        except trino.exceptions.TrinoQueryError as error:
            undescribed = frozenset(() if error.error_name in _ABSENT else (name,))
            return Reading({}, whole_schema=False, undescribed=undescribed)
        return Reading(self.relations(*name), whole_schema=False)  # It has been created meanwhile.

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        with closing(connect(self._upstream)) as connection:
            yield connection.cursor()


def _describe(name: TableName, facts: list[_Fact], gaps: _Gaps) -> Entry | None:
    columns = sorted((fact for fact in facts if fact.part == "column"), key=lambda fact: fact.position)
    if not columns:
        return None
    parts = {fact.part: fact for fact in facts}
    relation = Relation(
        name,
        "table",
        {each.column: each.text for each in columns},
        has_partition_columns=any(each.remark == "partition key" for each in columns),
        gaps=gaps,
    )
    kinds: tuple[Literal["view", "materialized_view"], ...] = ("view", "materialized_view")
    for kind in kinds:
        if kind in parts:
            # Trino does not tell which schema was current when a view was created. The view's own is the usual one.
            sql = parts[kind].text and without_literals(parts[kind].text, "trino")
            relation = replace(relation, kind=kind, sql=sql, search_path=(name.schema,))
    return Entry(
        relation,
        comment=parts["comment"].comment if "comment" in parts else None,
        column_comments={each.column: each.comment for each in columns if each.comment},
        listed=name.database != "system" and name.schema != "information_schema" and not metadata_suffix(name.name),
    )


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
