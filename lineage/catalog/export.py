"""A whole catalog from a URL, in the form of a catalog file."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from lineage.catalog.entries import Entry
from lineage.catalog.pacing import describe_failure
from lineage.catalog.postgres import PostgresReader
from lineage.catalog.postgres_login import home_database
from lineage.catalog.postgres_reading import Snapshot
from lineage.catalog.trino import TrinoReader
from lineage.model.execution import Json
from lineage.model.logic_file import logic_sections
from lineage.model.names import Dialect, TableName, dotted
from lineage.model.upstream import Upstream

_DIALECTS: Mapping[str, Dialect] = {"postgres": "postgres", "postgresql": "postgres", "http": "trino", "https": "trino"}


def read_catalog(url: str) -> Json:
    """Read `postgresql://user@host/database` or `http://user@host:8080[/catalog[/schema]]`.

    The bodies of routines keep their literals. Raises OSError, with one line that names the cause.
    """
    dialect = _DIALECTS.get(urlsplit(url).scheme)
    if dialect is None:
        raise OSError("a catalog's URL starts with postgresql://, http:// or https://")
    upstream = Upstream(dialect, dialect, url)
    try:
        snapshot = asyncio.run(_read_postgres(upstream)) if dialect == "postgres" else Snapshot(_read_trino(upstream))
    except Exception as error:  # The two drivers share no base class.
        raise OSError(f"cannot read the catalog at {upstream.host}: {describe_failure(error)}") from None
    relations = [entry.relation for entry in snapshot.entries.values() if entry.relation]
    relations = [each for each in relations if each.sql or each.kind != "view"]  # DDL in progress may hide a view
    return _document(snapshot.entries) | logic_sections(relations, snapshot.logic)


async def _read_postgres(upstream: Upstream) -> Snapshot:
    reader = PostgresReader(upstream, home_database(upstream))
    try:
        return await reader.read()
    finally:
        reader.close()


def _read_trino(upstream: Upstream) -> Mapping[TableName, Entry]:
    reader = TrinoReader(upstream)
    catalog, _, schema = unquote(urlsplit(upstream.url).path).lower().strip("/").partition("/")
    entries: dict[TableName, Entry] = {}
    for name in [catalog] if catalog else reader.catalogs():
        entries |= reader.relations(name, schema or None)
    return {name: entry for name, entry in entries.items() if entry.listed}


def _document(entries: Mapping[TableName, Entry]) -> Json:
    document: Json = {"tables": {}, "views": {}, "materialized_views": {}, "types": {}}
    for name, entry in sorted(entries.items()):
        relation, key = entry.relation, dotted(*name)
        if entry.fields is not None:
            document["types"][key] = dict(entry.fields)
        elif relation and relation.sql:
            document[f"{relation.kind}s"][key] = {"sql": relation.sql, "columns": dict(relation.columns)}
        elif relation and relation.kind != "view":
            document["tables"][key] = dict(relation.columns)
    return document
