"""Lookups of row provenance, each within one viewer's tenants."""

from __future__ import annotations

import asyncio
import re
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import NamedTuple, TypeVar
from uuid import UUID

from lineage.catalog.postgres_login import home_database
from lineage.model.errors import Gone, LineageError, NotFound, Pending, bad_parameter
from lineage.model.execution import Json, Viewer
from lineage.model.names import TableName, split_dotted
from lineage.model.upstream import Upstream
from lineage.stamps import fields
from lineage.stamps.databases import StampedDatabases
from lineage.stamps.literals import parse_key
from lineage.stamps.reader import (
    ChangedRow,
    Reader,
    Row,
    RowPosition,
    RowSelection,
    StampedTable,
    Unreachable,
    login_of,
    reading,
)
from lineage.stamps.tables import STAMP_COLUMN, StampError, Table
from lineage.store import Removed, Store

T = TypeVar("T")


_MOST_CONNECTIONS = 4
_CURSOR = re.compile(r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.([0-9]{1,18})")
_BEHIND = "The recorder has not caught up with this gateway's traffic yet. Ask again."
_NO_ROW = "No row with this key has a change that this token may see."


class _HistoryPage(NamedTuple):
    limit: int
    column: str | None  # the field whose history is paged
    before: int | None


class StampService:
    """Safe to use from many threads. Its methods block, and each opens its own connection to the user's database."""

    def __init__(
        self,
        store: Callable[[], Store],
        catch_up: Callable[[], bool],
        query: Callable[[Viewer, str], Json],
        has_used: Callable[[Viewer, str], bool],
        stamped: Sequence[StampedDatabases],
        sole_tenant: str | None = None,
    ) -> None:
        self._store = store
        self._catch_up = catch_up
        self._query = query
        self._has_used = has_used
        self._stamped = stamped
        self._sole_tenant = sole_tenant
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
        column: str | None = None,
        q: str = "",
        offset: int = 0,
        count: bool = False,
    ) -> Json:
        """By `dataset` and `key` (a JSON object), by `query_id`, or by `stamp`.

        With a key, `query_id` or `stamp` chooses the row that had that key when that statement changed it.
        """
        if query_id and stamp:
            raise bad_parameter("stamp", "give query_id or stamp, not both")
        if dataset and key:
            page = _history_page(limit, column, cursor)
            return self._row(viewer, dataset, parse_key(key), self._stamps(viewer, query_id, stamp), page)
        if dataset or key:
            raise bad_parameter("key" if dataset else "dataset", "required to look up a row")
        if query_id:
            if "\0" in q:
                raise bad_parameter("q", "holds a character that PostgreSQL cannot store")
            return self._rows(viewer, query_id, RowSelection(limit, _position(cursor), offset, q), count)
        if stamp:
            return self._statement(viewer, stamp)
        raise bad_parameter("dataset", "give dataset and key, or query_id, or stamp")

    def tables(self, viewer: Viewer, *, lenient: bool = False) -> Json:
        """A tenant is shown those that its statements, or the shared tenant's, have used.

        A database that cannot be read is named in `warnings`, so that it hides no other. With no other, it is an error
        unless `lenient`.
        """
        self._catch_up()
        tables: list[Json] = []
        warnings = []
        for upstream, database in self._databases():
            try:
                found = self._read(upstream, database, Reader.tables)
            except NotFound:
                continue
            except StampError as error:
                where = f"Database {database}" if self._sees_all(viewer) else "A database"
                warnings.append(f"{where} of upstream {upstream.name} is left out. {error}")
                continue
            for each in found:
                tables.append(_table(upstream, database, each))
        if warnings and not tables and not lenient:
            raise StampError(" ".join(warnings))
        shown = [table for table in tables if self._sees_all(viewer) or self._has_used(viewer, table["dataset"])]
        return {"tables": shown, "warnings": warnings, "readers": self._readers() if self._sees_all(viewer) else {}}

    def _readers(self) -> dict[str, str]:
        """By upstream, the login that `stamp --reader` must name."""
        return {name: login_of(each) for name, each in self._upstreams.items() if each.dialect == "postgres"}

    def _databases(self) -> Iterator[tuple[Upstream, str]]:
        """The URL's own database is always tried, since the watcher finds nothing on a server that it cannot reach."""
        for each in self._stamped:
            if each.upstream.dialect == "postgres":
                yield from ((each.upstream, name) for name in sorted({*each.read(), home_database(each.upstream)}))

    def _sees_all(self, viewer: Viewer) -> bool:
        """Where no tenants are configured, whatever is written outside the gateway can only be the one tenant's."""
        return viewer.tenants is None or viewer.tenant == self._sole_tenant

    def _stamps(self, viewer: Viewer, query_id: str | None, stamp: str | None) -> set[str] | None:
        if query_id:
            return set(self._store().stamps_of(self._query(viewer, query_id)["query_id"]))
        return {_parse_stamp(stamp)} if stamp else None

    def _row(self, viewer: Viewer, dataset: str, key: Json, changed_by: set[str] | None, page: _HistoryPage) -> Json:
        upstream, name = self._locate(dataset)
        must_be_seen = changed_by is not None or not self._sees_all(viewer)

        async def read(reader: Reader) -> Row:
            row = await reader.row(await reader.find(name), key, changed_by)
            if not row.changes and not must_be_seen and not await reader.exists(row.stamped, key):
                raise NotFound("The table has no row with this key, and no history of one.")
            return row

        with self._hiding_unused(viewer, dataset):
            row = self._read(upstream, name.database, read)
        visibility = self._visibility(viewer, row)
        seen = {change.write.stamp for change in row.changes if visibility.sees(change)}
        if must_be_seen and not (seen if changed_by is None else seen & changed_by):
            raise NotFound(_NO_ROW)
        moves = [change for change in row.changes if change.old_key is not None]
        # Following a row to its present key must not reveal a key that another tenant gave it.
        hides_key = changed_by is not None and moves and not visibility.sees(moves[-1])
        return _table(upstream, name.database, row.stamped) | {
            "key": key if hides_key else row.key,
            "deleted": fields.deleted(row, visibility),
            "columns": [column.name for column in row.stamped.fields],
            "fields": _fields(row, visibility, page),
            "earlier_rows": fields.earlier_rows(row, visibility),
        }

    @contextmanager
    def _hiding_unused(self, viewer: Viewer, dataset: str) -> Iterator[None]:
        """An error can tell which tables exist, and what their keys are. That is for the tenants that use the table."""
        if self._sees_all(viewer):
            yield
            return
        if not self._catch_up():  # Later on, only a table that exists would give this answer.
            raise Pending(_BEHIND)
        try:
            yield
        except LineageError as error:
            if isinstance(error, Unreachable) or self._has_used(viewer, dataset):
                raise
            raise NotFound(_NO_ROW) from None

    def _visibility(self, viewer: Viewer, row: Row) -> fields.Visibility:
        """Call this after reading the row. The stamp of any change in it is then in the journal, if not yet stored."""
        caught_up, store = self._catch_up(), self._store()
        writes = [change.write for change in (*row.changes, *row.earlier_rows)]
        announced = {write.stamp for write in writes if write.announced}
        visible = store.claimed(viewer, announced)
        if not caught_up and (not self._sees_all(viewer) or visible != announced):
            raise Pending(_BEHIND)
        record = cache(partial(store.record_by_stamp, viewer))
        if viewer.tenants is None:
            return fields.Visibility(None, None, record)
        own = store.claimed(Viewer(viewer.tenant), announced)
        if self._sees_all(viewer):  # The store may still hold statements of tenants that were configured earlier.
            unclaimed = {write.stamp for write in writes} - store.claimed(Viewer("*"), announced)
            visible, own = visible | unclaimed, own | unclaimed
        return fields.Visibility(visible, own, record)

    def _rows(self, viewer: Viewer, query_id: str, wanted: RowSelection, count: bool) -> Json:
        record = self._query(viewer, query_id)
        answer: Json = {"query_id": record["query_id"], "rows": [], "next_cursor": None}
        answer |= {"counts": {}} if count else {}
        if not (stamps := self._store().stamps_of(record["query_id"])):
            return answer
        upstream, database = self._upstream(record["upstream"]), record["database"]
        limit = wanted.limit

        async def read(reader: Reader) -> list[ChangedRow]:
            for table, rows in await reader.count_rows(stamps, wanted) if count else ():
                answer["counts"][_dataset(upstream, database, table)] = rows
            return await reader.changed_rows(stamps, wanted._replace(limit=limit + 1))

        changed_rows = self._read(upstream, database, read)
        answer["rows"] = [
            {
                "dataset": _dataset(upstream, database, row.table),
                "key": row.key,
                "columns": row.columns,
                "operation": row.operation,
                "stamp": row.position.stamp,
            }
            for row in changed_rows[:limit]
        ]
        if len(changed_rows) > limit:
            answer["next_cursor"] = "{}.{}".format(*changed_rows[limit - 1].position)
        return answer

    def _statement(self, viewer: Viewer, text: str) -> Json:
        stamp = _parse_stamp(text)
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


def _parse_stamp(text: str) -> str:
    try:
        return str(UUID(text.strip()))
    except ValueError:
        raise bad_parameter("stamp", f"expected a UUID, as the column {STAMP_COLUMN} holds") from None


def _history_page(limit: int, column: str | None, cursor: str | None) -> _HistoryPage:
    if not column or not cursor:
        return _HistoryPage(limit, column, None)
    if not re.fullmatch("[0-9]{1,18}", cursor):
        raise bad_parameter("cursor", "not one that this route gave")
    return _HistoryPage(limit, column, int(cursor))


def _fields(row: Row, visibility: fields.Visibility, page: _HistoryPage) -> Json:
    columns = [column for column in row.stamped.fields if page.column in (None, column.name)]
    if not columns:
        raise bad_parameter("column", f"expected one of {', '.join(each.name for each in row.stamped.fields)}")
    return {column.name: fields.field(row, column, visibility, page.limit, page.before) for column in columns}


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
        "key_columns": [key.name for key in stamped.table.key],
        "keeps_values": stamped.stamping.keeps_values,
        "stamp_column": STAMP_COLUMN if stamped.stamping.has_column else None,
        "stamped_since": fields.shown_time(stamped.stamping.since),
    }
