"""Finds the databases that have stamps, away from any client's path.

A catalog is private to its database, and a connection that stays open there would hold up DROP DATABASE. So the
watcher stays in `postgres`, reads the server's statistics, and only visits the others. `stamp --apply` shows itself
there by its application_name, and waits until the application_name of every watcher answers that it has been seen.
"""

from __future__ import annotations

import asyncio
import logging
import secrets
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import asyncpg

from lineage.catalog.postgres import connect, home_database
from lineage.stamps.databases import StampedDatabases
from lineage.stamps.tables import SCHEMA, Connection

log = logging.getLogger(__name__)

_WATCHER = "lineage-gateway watcher"
_CALLER = "lineage-gateway stamped"
_POLL_SECONDS = 0.25
_RECONNECT_SECONDS = 0.5
_MOST_RECONNECT_SECONDS = 4.0
_ROUND_SECONDS = 5.0
_ANSWER_SECONDS = 5.0
_UNANSWERED_SECONDS = 1.0  # for a watcher that is not connected at this moment
_FIRST_ROUND_SECONDS = 3.0
_FAULTS = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError)

_NAMED = "SELECT datname::text, application_name FROM pg_catalog.pg_stat_activity WHERE application_name LIKE $1"
# DDL inserts and deletes rows of the catalog, so it shows in these counts.
_DATABASES = """
SELECT datname::text, oid, pg_stat_get_db_tuples_inserted(oid) + pg_stat_get_db_tuples_deleted(oid)
FROM pg_catalog.pg_database WHERE datallowconn AND NOT datistemplate AND has_database_privilege(oid, 'CONNECT')
"""
_HAS_STAMPS = f"SELECT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = '{SCHEMA}')"


class _Activity(NamedTuple):
    """It differs from one round to the next if the database was written to, or dropped and made again."""

    database: str
    oid: int
    rows_written: int


async def tell_gateways(connection: Connection) -> None:
    """Has every watcher visit this connection's database, and waits for that."""
    token = secrets.token_hex(3)
    with suppress(*_FAULTS):  # The change is committed, and they find it on their rounds.
        await _set_name(connection, f"{_CALLER} {token}")
        deadline = time.monotonic() + _ANSWER_SECONDS
        while (watchers := await connection.fetch(_NAMED, f"{_WATCHER}%")) and time.monotonic() < deadline:
            if all(token in name for _, name in watchers):
                return
            await asyncio.sleep(0.02)
        if not watchers:
            await asyncio.sleep(_UNANSWERED_SECONDS)


async def _set_name(connection: Connection, name: str) -> None:
    await connection.execute("SELECT pg_catalog.set_config('application_name', $1, false)", name)


class Watcher:
    """Runs in a thread of its own from the moment it is made, for as long as the process lives."""

    def __init__(self, stamped: StampedDatabases) -> None:
        self._upstream = stamped.upstream
        self._stamped = stamped
        self._home = home_database(stamped.upstream)
        self._activity: set[_Activity] = set()
        self._answered: set[str] = set()
        self._next_round = 0.0
        self._stays_in_postgres = True
        self._failing = False
        self._first_round_done = threading.Event()
        self._first_round_ends = time.monotonic() + _FIRST_ROUND_SECONDS
        threading.Thread(target=asyncio.run, args=(self._run(),), name="stamps", daemon=True).start()

    def wait_for_first_round(self) -> None:
        self._first_round_done.wait(max(self._first_round_ends - time.monotonic(), 0))

    async def _run(self) -> None:
        pause = _RECONNECT_SECONDS
        while True:
            try:
                await self._watch()
            except Exception as error:  # The relay goes on with the databases that we last found.
                if not self._failing:
                    log.info("cannot look for stamps on upstream %s: %s", self._upstream.name, type(error).__name__)
                pause = min(pause * 2, _MOST_RECONNECT_SECONDS) if self._failing else _RECONNECT_SECONDS
                self._failing = self._stays_in_postgres = True
                self._first_round_done.set()
            await asyncio.sleep(pause if self._failing else _RECONNECT_SECONDS)

    async def _watch(self) -> None:
        connection = await self._connect()
        try:
            await self._poll(connection)
            while self._stays_in_postgres:
                await asyncio.sleep(_POLL_SECONDS)
                await self._poll(connection)
        finally:
            connection.terminate()

    async def _connect(self) -> Connection:
        """Where `postgres` is refused, each poll uses a new connection to the URL's database."""
        if self._stays_in_postgres:
            with suppress(asyncpg.PostgresError):
                return await connect(self._upstream, "postgres", _WATCHER)
        self._stays_in_postgres = False
        return await connect(self._upstream, self._home, "lineage-gateway catalog")

    async def _poll(self, connection: Connection) -> None:
        calls = {name.split()[-1]: database for database, name in await connection.fetch(_NAMED, f"{_CALLER} %")}
        if calls.keys() - self._answered:
            await self._visit({database for token, database in calls.items() if token not in self._answered})
            await _set_name(connection, " ".join([_WATCHER, *calls]))
        self._answered = set(calls)
        if time.monotonic() >= self._next_round:
            await self._make_round(connection)
            self._next_round = time.monotonic() + _ROUND_SECONDS
        self._failing = False
        self._first_round_done.set()

    async def _make_round(self, connection: Connection) -> None:
        """Visits the databases that are new or have been written to, the URL's first."""
        databases = {_Activity(*row) for row in await connection.fetch(_DATABASES)}
        due = {each.database for each in databases - self._activity}
        if self._home not in {each.database for each in databases}:  # A pooler may know it by another name.
            due.add(self._home)
        await self._visit(sorted(due, key=lambda name: name != self._home))
        self._activity = databases

    async def _visit(self, databases: Iterable[str]) -> None:
        for database in databases:
            try:
                connection = await connect(self._upstream, database, "lineage-gateway catalog")
                try:
                    has_stamps = await connection.fetchval(_HAS_STAMPS)
                finally:
                    await connection.close()
            except asyncpg.InvalidCatalogNameError:
                has_stamps = False
            except _FAULTS:
                continue
            self._save(database, has_stamps)

    def _save(self, database: str, has_stamps: bool) -> None:
        known = self._stamped.read()
        if has_stamps != (database in known):
            self._stamped.write(known ^ {database})
            state = "has stamps" if has_stamps else "has no stamps any more"
            log.info("database %r of upstream %s %s", database, self._upstream.name, state)
