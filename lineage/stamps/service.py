"""Lookups of row provenance, each within one viewer's tenants."""

from __future__ import annotations

import asyncio
import re
import threading
from collections.abc import Awaitable, Callable, Sequence
from functools import cache, partial
from typing import TypeVar
from uuid import UUID

from lineage.model.errors import Gone, NotFound, Pending, bad_parameter
from lineage.model.execution import Json, Viewer
from lineage.model.names import TableName, split_dotted
from lineage.model.upstream import Upstream
from lineage.stamps import fields
from lineage.stamps.databases import StampedDatabases
from lineage.stamps.literals import parse_key
from lineage.stamps.reader import Reader, Row, RowPosition, StampedTable, reading
from lineage.stamps.tables import STAMP_COLUMN, StampError, Table
from lineage.store import Removed, Store

T = TypeVar("T")


_MOST_CONNECTIONS = 4
_CURSOR = re.compile(r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.([0-9]{1,18})")
_BEHIND = "The recorder has not caught up with this gateway's traffic yet. Ask again."
_NO_ROW = "No row with this key has a change that this token may see."


class StampService:
    """Safe to use from many threads. Its methods block, and each opens its own connection to the user's database."""

    def __init__(
        self,
        store: Callable[[], Store],
        catch_up: Callable[[], bool],
        query: Callable[[Viewer, str], Json],
        stamped: Sequence[StampedDatabases],
    ) -> None:
        self._store = store
        self._catch_up = catch_up
        self._query = query
        self._stamped = stamped
        self._upstreams = {each.upstream.name: each.upstream for each in stamped}
        self._connections = threading.Semaphore(_MOST_CONNECTIONS)

    def lookup(
        self,
        viewer: Viewer,
        *,
        dataset: str | None = None,
        key: str | None = None,
        query_id: str | None = None,
        stamp: str | None = None,
        limit: int = 100,
        cursor: str | None = None,
    ) -> Json:
        """By `dataset` and `key` (a JSON object), by `query_id`, or by `stamp`."""
        ways = {"dataset": dataset or key, "query_id": query_id, "stamp": stamp}
        if len(given := [name for name, value in ways.items() if value]) != 1:
            raise bad_parameter(given[-1] if given else "dataset", "give dataset and key, or query_id, or stamp")
        if query_id:
            return self._rows(viewer, query_id, limit, cursor)
        if stamp:
            return self._statement(viewer, stamp)
        if not (dataset and key):
            raise bad_parameter("key" if dataset else "dataset", "required to look up a row")
        return self._row(viewer, dataset, parse_key(key), limit)

    def tables(self, viewer: Viewer) -> Json:
        """A tenant is shown those that its statements, or the shared tenant's, have used."""
        self._catch_up()
        tables: list[Json] = [
            _table(each.upstream, database, stamped) | {"key_columns": [column.name for column in stamped.table.key]}
            for each in self._stamped
            for database in sorted(each.read())
            for stamped in self._tables_of(each.upstream, database)
        ]
        known = partial(self._store().versions, viewer, limit=1)
        return {"tables": [table for table in tables if viewer.tenants is None or known(table["dataset"])]}

    def _tables_of(self, upstream: Upstream, database: str) -> list[StampedTable]:
        try:
            return self._read(upstream, database, Reader.tables)
        except (NotFound, StampError):  # One database must not hide the others. A lookup there names the cause.
            return []

    def _row(self, viewer: Viewer, dataset: str, key: Json, limit: int) -> Json:
        upstream, name = self._locate(dataset)

        async def read(reader: Reader) -> Row:
            row = await reader.row(await reader.find(name), key)
            if not row.changes and viewer.tenants is None and not await reader.exists(row):
                raise NotFound("The table has no row with this key, and no history of one.")
            return row

        row = self._read(upstream, name.database, read)
        visibility = self._visibility(viewer, row)
        if viewer.tenants is not None and not any(map(visibility.sees, row.changes)):
            raise NotFound(_NO_ROW)
        return _table(upstream, name.database, row.stamped) | {
            "key": row.key,
            "deleted": fields.deleted(row, visibility),
            "fields": {column.name: fields.field(row, column, visibility, limit) for column in row.stamped.fields},
        }

    def _visibility(self, viewer: Viewer, row: Row) -> fields.Visibility:
        """Call this after reading the row. The stamp of any change in it is then in the journal, if not yet stored."""
        caught_up, store = self._catch_up(), self._store()
        stamps = {change.write.stamp for change in row.changes if change.write.announced}
        if not caught_up and (viewer.tenants is not None or store.claimed(viewer, stamps) != stamps):
            raise Pending(_BEHIND)
        record = cache(partial(store.record_by_stamp, viewer))
        if viewer.tenants is None:
            return fields.Visibility(None, None, record)
        return fields.Visibility(store.claimed(viewer, stamps), store.claimed(Viewer(viewer.tenant), stamps), record)

    def _rows(self, viewer: Viewer, query_id: str, limit: int, cursor: str | None) -> Json:
        after = _position(cursor)
        record = self._query(viewer, query_id)
        answer: Json = {"query_id": record["query_id"], "rows": [], "next_cursor": None}
        if not (stamps := self._store().stamps_of(record["query_id"])):
            return answer
        upstream, database = self._upstream(record["upstream"]), record["database"]
        changed_rows = self._read(upstream, database, lambda reader: reader.changed_rows(stamps, after, limit + 1))
        for _, table, key, columns, operation in changed_rows[:limit]:
            dataset = _dataset(upstream, database, table)
            answer["rows"].append({"dataset": dataset, "key": key, "columns": columns, "operation": operation})
        if len(changed_rows) > limit:
            answer["next_cursor"] = "{}.{}".format(*changed_rows[limit - 1].position)
        return answer

    def _statement(self, viewer: Viewer, text: str) -> Json:
        try:
            stamp = str(UUID(text.strip()))
        except ValueError:
            raise bad_parameter("stamp", f"expected a UUID, as the column {STAMP_COLUMN} holds") from None
        caught_up = self._catch_up()
        record = self._store().record_by_stamp(viewer, stamp)
        if isinstance(record, Removed):
            raise Gone("Retention has removed the statement with this stamp.", query_id=record.query_id)
        if record is not None:
            return {"stamp": stamp, "query_id": record["query_id"], "record": self._query(viewer, record["query_id"])}
        if not caught_up:
            raise Pending(_BEHIND)
        raise NotFound(
            "No statement that this token may see has this stamp. "
            "One from outside the gateway, or from a connection opened without the stamp parameter, has none."
        )

    def _locate(self, dataset: str) -> tuple[Upstream, TableName]:
        if len(parts := split_dotted(dataset)) != 4 or not all(parts) or "\0" in dataset:
            raise bad_parameter("dataset", "expected upstream.database.schema.table")
        upstream = self._upstream(parts[0])
        if upstream.dialect != "postgres":
            raise bad_parameter("dataset", "is a Trino table; only PostgreSQL tables can be stamped")
        return upstream, TableName(*parts[1:])

    def _upstream(self, name: str) -> Upstream:
        if name not in self._upstreams:
            raise NotFound(f"Stamps are read from the database, and no upstream named {name} is configured here.")
        return self._upstreams[name]

    def _read(self, upstream: Upstream, database: str, read: Callable[[Reader], Awaitable[T]]) -> T:
        async def run() -> T:
            async with reading(upstream, database) as reader:
                return await read(reader)

        with self._connections:
            return asyncio.run(run())


def _position(cursor: str | None) -> RowPosition:
    if not cursor:
        return RowPosition()
    if (match := _CURSOR.fullmatch(cursor)) is None:
        raise bad_parameter("cursor", "not one that this route gave")
    return RowPosition(match[1], int(match[2]))


def _dataset(upstream: Upstream, database: str, table: Table) -> str:
    return upstream.dataset(TableName(database, table.schema, table.name))


def _table(upstream: Upstream, database: str, stamped: StampedTable) -> Json:
    return {
        "dataset": _dataset(upstream, database, stamped.table),
        "keeps_values": stamped.stamping.keeps_values,
        "stamp_column": STAMP_COLUMN if stamped.stamping.has_column else None,
        "stamped_since": fields.shown_time(stamped.stamping.since),
    }
