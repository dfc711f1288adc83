"""One reading of a PostgreSQL database, which goes on from what the earlier ones found.

It asks pg_catalog, since information_schema hides what the login may not select.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import asyncpg

from lineage.catalog.entries import CatalogKey, Entry, ObjectKey, schema_name
from lineage.catalog.postgres_listing import Listing, are_as_listed, read_listing
from lineage.catalog.postgres_relations import (
    VIEW_QUERIES,
    KnownRelation,
    lacks_query,
    mark_plain_children,
    read_relations,
    unchanged,
    with_query,
)
from lineage.catalog.postgres_routines import BODIES, RoutineReading, domains_are_as_read, read_routines
from lineage.catalog.postgres_sessions import SchemaUse, read_default_settings, read_denied, read_schemas
from lineage.catalog.postgres_tables import EXPRESSIONS, lacks_expressions, with_expressions
from lineage.model.database_logic import DatabaseLogic
from lineage.model.names import TableName

DEFAULT_SEARCH_PATH = '"$user", public'

_SCHEMA = Entry()
_TEXTS_AT_ONCE = 200  # Printing each takes locks, which are held to the end of the transaction.
# A lock is held, or something that an expression uses has just been dropped: "cache lookup failed".
_HIDDEN_BY_DDL = (asyncpg.LockNotAvailableError, asyncpg.InternalServerError)

# The lock timeout is far below the deadlock timeout, so in a deadlock with a client's DDL it is we who give up.
# With an empty search path, PostgreSQL prints every name of a view qualified.
_BEGIN = """
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL lock_timeout = '100ms'; SET LOCAL statement_timeout = '60s'; SET LOCAL jit = off; SET LOCAL search_path = '';
SET LOCAL standard_conforming_strings = on; SET LOCAL quote_all_identifiers = off
"""

# The first value stays the same for as long as nothing commits anywhere on the server.
_PULSE = "SELECT txid_current_snapshot()::text, pg_conf_load_time()::text, pg_postmaster_start_time()::text"

_LOCKED = """
SELECT relation FROM pg_locks WHERE locktype = 'relation' AND mode = 'AccessExclusiveLock'
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


@dataclass(frozen=True, slots=True)
class Snapshot:
    entries: Mapping[TableName, Entry] = field(default_factory=dict)
    settings: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by login; '' for all of them
    logic: DatabaseLogic = field(default_factory=DatabaseLogic)
    denied: frozenset[SchemaUse] = frozenset()
    unread: frozenset[TableName] = frozenset()  # the relations that exist, and are not among the entries yet
    listing: str = ""  # It stays the same for as long as no relation changes.

    def defaults(self, login: str) -> Mapping[str, str]:
        """The settings with which a session of `login` starts."""
        return {**self.settings.get("", {}), **self.settings.get(login, {})}

    def search_path(self, login: str) -> str:
        return self.defaults(login).get("search_path", DEFAULT_SEARCH_PATH)


class Request(NamedTuple):
    """How much a reading has to cover. By default, everything."""

    uses: frozenset[SchemaUse] = frozenset()  # for `Snapshot.denied`
    # If none of these has changed, the other relations need not be looked at.
    only: Collection[CatalogKey] | None = None
    wanted: Collection[CatalogKey] = ()  # unread relations that cannot wait for a later reading
    most_new: int | None = None  # how many other unread relations to read; those in the same schemas come first


class Answer(NamedTuple):
    snapshot: Snapshot  # the same object while nothing has changed
    is_whole: bool  # Otherwise it vouches for no name but those in `Request.only`.


class _Pulse(NamedTuple):
    commits: str = ""
    configured: str = ""
    started: str = ""


@dataclass(slots=True)
class Progress:
    """What the readings so far have found. Each works on a copy, so that one which fails leaves no trace."""

    pulse: _Pulse = field(default_factory=_Pulse)
    is_current: bool = False  # Everything is as it was at that pulse, and no text is missing.
    listing: Listing = field(default_factory=Listing)
    known: dict[int, KnownRelation] = field(default_factory=dict)
    lacking_texts: Collection[int] = ()  # those of them whose query or expressions have yet to be printed
    has_row_security: bool = False
    routines: RoutineReading = field(default_factory=RoutineReading)
    schemas: Collection[str] = ()
    uses: frozenset[SchemaUse] = frozenset()
    snapshot: Snapshot = field(default_factory=Snapshot)


class Reading:
    def __init__(self, connection: Any, database: str, earlier: Progress, request: Request) -> None:
        self.found, self.is_whole = replace(earlier), True
        self._connection, self._database, self._earlier, self._request = connection, database, earlier, request

    async def take(self) -> None:
        async with self._transaction():
            pulse = _Pulse(*await self._connection.fetchrow(_PULSE))
            if pulse.started != self._earlier.pulse.started:  # In a rebuilt server, a stamp may mean something else.
                self._earlier, self.found = Progress(), Progress()
            if pulse != self._earlier.pulse or not self._earlier.is_current:
                await self._find_changes()
            self.found.pulse = pulse
            if self.is_whole:
                await self._read_relations()
            await self._read_sessions()
        await self._add_texts()
        self._update_snapshot()

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[None]:
        await self._connection.execute(_BEGIN)
        try:
            yield
        except _HIDDEN_BY_DDL:
            await self._connection.execute("ROLLBACK")
            raise
        await self._connection.execute("COMMIT")

    async def _find_changes(self) -> None:
        """Read the routines and the like, and forget the relations that have changed."""
        connection, earlier, found = self._connection, self._earlier, self.found
        self.is_whole = not await self._is_enough_unchanged()
        if self.is_whole:
            found.listing = await read_listing(connection, self._database, earlier.listing)
        if found.listing is not earlier.listing:
            found.known = unchanged(earlier.known, found.listing)
        has_lost = len(found.known) < len(earlier.known) or _lost_unread(earlier, found.listing)
        found.routines = await read_routines(
            connection, self._database, earlier.routines, check_types=self.is_whole, relations_changed=has_lost
        )
        if found.routines is not earlier.routines and found.routines.renames_since(earlier.routines):
            # It is too rare to be worth finding out whose texts it concerns.
            self.is_whole, found.known = True, {}
            listing = await read_listing(connection, self._database, found.listing._replace(fingerprint=""))
            found.listing = listing._replace(fingerprint=f"{listing.fingerprint} {found.routines.fingerprint}")

    async def _is_enough_unchanged(self) -> bool:
        """Whether the request is for some names only, and they stand for what they did."""
        keys, earlier = self._request.only, self._earlier
        if keys is None or not earlier.listing.stamps:
            return False
        names = {key for key in keys if isinstance(key, TableName) and key.name}
        for oid in [oid for name in names if (oid := earlier.listing.oids.get(name))]:
            if oid not in earlier.known or oid in earlier.lacking_texts:
                return False
            names.update(earlier.listing.stamps[other].name for other in earlier.known[oid].neighbours)
        if names and not await are_as_listed(self._connection, names, earlier.listing):
            return False
        domains = {key.name for key in keys if isinstance(key, ObjectKey) and key.kind == "domain"}
        return await domains_are_as_read(self._connection, domains, earlier.routines)

    async def _read_relations(self) -> None:
        """All that has changed, and as much of the rest as the request says."""
        found, request, stamps = self.found, self._request, self.found.listing.stamps
        if len(found.known) == len(stamps):
            return
        missing = [oid for oid in stamps if oid not in found.known]
        needed = {oid for oid in missing if oid in self._earlier.known or stamps[oid].name in request.wanted}
        schemas = {name.schema for name in request.wanted}
        others = sorted(
            (oid for oid in missing if oid not in needed), key=lambda oid: stamps[oid].name.schema not in schemas
        )
        new = await read_relations(self._connection, [*needed, *others[: request.most_new]], found.listing, found.known)
        if new:
            found.known, found.lacking_texts = found.known | new, {*found.lacking_texts, *new}

    async def _read_sessions(self) -> None:
        connection, earlier, found = self._connection, self._earlier, self.found
        is_changed = found.routines.fingerprint != earlier.routines.fingerprint
        found.uses = self._request.uses
        if uses := found.uses if is_changed else found.uses - earlier.uses:
            found.snapshot = replace(found.snapshot, denied=await read_denied(connection, uses, found.snapshot.denied))
        if is_changed and (schemas := await read_schemas(connection)) != earlier.schemas:
            found.schemas = schemas
        if is_changed or found.pulse.configured != earlier.pulse.configured:
            found.snapshot = replace(found.snapshot, settings=await read_default_settings(connection))

    async def _add_texts(self) -> None:
        """What cannot be printed without a lock. DDL in progress may hide some, and a later reading tries again."""
        found = self.found
        if self.is_whole and found.lacking_texts:
            found.known = known = dict(found.known)
            lacking = {oid: known[oid] for oid in found.lacking_texts if oid in known}
            await self._add_view_queries(lacking)
            await self._add_expressions(lacking)
            found.lacking_texts = {oid for oid in lacking if known[oid].lacks_texts}
        if found.routines is not self._earlier.routines or not self._earlier.is_current:
            found.routines = found.routines.with_bodies(await self._print(BODIES, found.routines.lacking_bodies()))
            found.is_current = not found.routines.lacking_bodies()
        found.is_current = found.is_current and self.is_whole and not found.lacking_texts

    async def _add_view_queries(self, lacking: Mapping[int, KnownRelation]) -> None:
        known = self.found.known
        wanted = {oid: (oid, *item.bound) for oid, item in lacking.items() if lacks_query(item.entry)}
        for oid, sql in await self._print(VIEW_QUERIES, wanted):
            known[oid] = known[oid]._replace(entry=with_query(known[oid], sql, known))

    async def _add_expressions(self, lacking: Mapping[int, KnownRelation]) -> None:
        known, rows = self.found.known, defaultdict(list)
        wanted = {oid: (oid, *item.in_expressions) for oid, item in lacking.items() if lacks_expressions(item.logic)}
        for row in await self._print(EXPRESSIONS, wanted):
            rows[row[0]].append(row)
        for oid, its_rows in rows.items():
            known[oid] = known[oid].with_logic(with_expressions(known[oid].logic, its_rows))

    def _update_snapshot(self) -> None:
        """A part that has not changed stays the same object, so that finding no change takes no time."""
        earlier, found, snapshot = self._earlier, self.found, self.found.snapshot
        if found.known is not earlier.known:
            mark_plain_children(found.known)
            found.has_row_security = any(item.logic.row_security for item in found.known.values())
        if found.known is not earlier.known or found.schemas is not earlier.schemas:
            entries = {schema_name(self._database, name): _SCHEMA for name in found.schemas}
            entries |= {item.stamp.name: item.entry for item in found.known.values()}
            unread = frozenset(stamp.name for oid, stamp in found.listing.stamps.items() if oid not in found.known)
            listing = found.listing.fingerprint if unread or snapshot.unread else snapshot.listing
            snapshot = replace(snapshot, entries=entries, unread=unread, listing=listing)
        if found.routines is not earlier.routines or found.has_row_security != earlier.has_row_security:
            snapshot = replace(snapshot, logic=found.routines.logic(with_roles=found.has_row_security))
        if snapshot is not earlier.snapshot:
            found.snapshot = earlier.snapshot if snapshot == earlier.snapshot else snapshot

    async def _print(self, query: str, wanted: Mapping[int, Collection[int]]) -> list[Any]:
        """Run a query that prints SQL for the oids in `wanted`, each of which locks the relations given with it.

        One whose relations DDL has locked is left out, since asking for its text would wait for that DDL to end.
        """
        oids, rows = list(wanted), []
        for start in range(0, len(oids), _TEXTS_AT_ONCE):
            with suppress(*_HIDDEN_BY_DDL):
                async with self._transaction():
                    locked = {row[0] for row in await self._connection.fetch(_LOCKED)}
                    free = [oid for oid in oids[start : start + _TEXTS_AT_ONCE] if locked.isdisjoint(wanted[oid])]
                    rows += await self._connection.fetch(query, free)
        return rows


def _lost_unread(earlier: Progress, listing: Listing) -> bool:
    """Whether a relation has changed or gone before it was read."""
    oids = (earlier.listing.oids[name] for name in earlier.snapshot.unread)
    return listing is not earlier.listing and any(
        listing.stamps.get(oid) != earlier.listing.stamps[oid] for oid in oids
    )
