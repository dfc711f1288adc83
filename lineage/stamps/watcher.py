"""Finds the databases that have stamps, away from any client's path.

A catalog is private to its database, and a connection that stays open there would hold up DROP DATABASE. So the
watcher stays in `postgres`, reads the server's statistics, and only visits the others. `stamp --apply` shows itself
there by its application_name, and waits until the application_name of every watcher answers that it has been seen.

While the server has no clients, the watcher is not connected either. The next login wakes it; see `logins`.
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

from lineage.catalog.postgres_access import access_to
from lineage.catalog.postgres_login import home_database
from lineage.stamps.databases import StampedDatabases
from lineage.stamps.logins import FRESH_SECONDS, LoginFiles
from lineage.stamps.tables import SCHEMA, Connection

log = logging.getLogger(__name__)

_WATCHER = "lineage-gateway watcher"
_VISITOR = "lineage-gateway catalog"
_CALLER = "lineage-gateway stamped"
_POLL_SECONDS = 0.25
_LOGIN_POLL_SECONDS = 0.02  # if no bell can be heard
_UNASKED_LOOK_SECONDS = 1.0
_RECONNECT_SECONDS = 0.5
_MOST_RECONNECT_SECONDS = 4.0
_ROUND_SECONDS = 5.0
_ANSWER_SECONDS = 5.0
_UNANSWERED_SECONDS = 2 * FRESH_SECONDS  # With no watcher connected, logins check for themselves.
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


async def _activity(connection: Connection) -> set[_Activity]:
    return {_Activity(*row) for row in await connection.fetch(_DATABASES)}


class Watcher:
    """Runs in a thread of its own from the moment it is made, for as long as the process lives."""

    def __init__(self, stamped: StampedDatabases) -> None:
        self._upstream = stamped.upstream
        self._stamped = stamped
        self._access = access_to(stamped.upstream)
        self._files = LoginFiles(stamped)
        self._home = home_database(stamped.upstream)
        self._activity: set[_Activity] | None = None  # as of the last round
        self._answered: set[str] = set()
        self._next_round = 0.0
        self._failing = False
        self._first_round_done = threading.Event()
        self._first_round_ends = time.monotonic() + _FIRST_ROUND_SECONDS
        threading.Thread(target=asyncio.run, args=(self._run(),), name="stamps", daemon=True).start()

    def wait_for_first_round(self) -> None:
        self._first_round_done.wait(max(self._first_round_ends - time.monotonic(), 0))

    async def _run(self) -> None:
        with self._files.announcing("running"):
            await asyncio.gather(self._answer_logins(), self._watch_while_there_are_clients())

    async def _answer_logins(self) -> None:
        rung = asyncio.Event()
        pause = _UNASKED_LOOK_SECONDS if self._listen_for_logins(rung) else _LOGIN_POLL_SECONDS
        while True:
            rung.clear()
            for request, database in self._files.requests().items():
                self._access.count_clients(0)
                with suppress(Exception):  # The login goes on with what we last found.
                    await self._visit([database])
                with suppress(OSError):
                    request.unlink()
            with suppress(TimeoutError):
                await asyncio.wait_for(rung.wait(), pause)

    def _listen_for_logins(self, rung: asyncio.Event) -> bool:
        try:
            bell = self._files.bell()
        except OSError:
            return False

        def hear() -> None:
            bell.wait(0)
            rung.set()

        if listening := bell.listen():
            asyncio.get_running_loop().add_reader(bell.fileno(), hear)
        return listening

    async def _watch_while_there_are_clients(self) -> None:
        pause = _RECONNECT_SECONDS
        while True:
            try:
                await self._watch()
            except Exception as error:  # The relay goes on with the databases that we last found.
                if not self._failing:
                    log.info("cannot look for stamps on upstream %s: %s", self._upstream.name, type(error).__name__)
                pause = min(pause * 2, _MOST_RECONNECT_SECONDS) if self._failing else _RECONNECT_SECONDS
                self._failing = True
            self._first_round_done.set()
            await asyncio.sleep(pause if self._failing else _POLL_SECONDS)

    async def _watch(self) -> None:
        """Staying takes a second connection for the visits. Without one, each login has its own database checked."""
        if self._activity is None:
            await self._make_round(await self._list_and_leave())
            self._first_round_done.set()
        if not self._access.has_clients or time.monotonic() < self._next_round:
            return
        if self._upstream.catalog_connections == 1 or not await self._stay_in_postgres():
            await self._make_round(await self._list_and_leave())

    async def _list_and_leave(self) -> set[_Activity]:
        with suppress(asyncpg.PostgresError):
            async with self._access.visit("postgres", _VISITOR) as connection:
                return await _activity(connection)
        async with self._access.visit(self._home, _VISITOR) as connection:
            return await _activity(connection)

    async def _stay_in_postgres(self) -> bool:
        """Until the clients have gone. False if that database is refused."""
        try:
            connection = await self._access.open("postgres", _WATCHER)
        except asyncpg.PostgresError:
            return False
        try:
            await self._poll(connection)
            with self._files.announcing("watching"):
                while self._access.has_clients:
                    await asyncio.sleep(_POLL_SECONDS)
                    await self._poll(connection)
        finally:
            self._next_round = 0.0
            await self._access.close(connection)
        return True

    async def _poll(self, connection: Connection) -> None:
        calls = {name.split()[-1]: database for database, name in await connection.fetch(_NAMED, f"{_CALLER} %")}
        if calls.keys() - self._answered:
            await self._visit({database for token, database in calls.items() if token not in self._answered})
            await _set_name(connection, " ".join([_WATCHER, *calls]))
        self._answered = set(calls)
        if time.monotonic() >= self._next_round:
            await self._make_round(await _activity(connection))

    async def _make_round(self, databases: set[_Activity]) -> None:
        """Visits the databases that are new or have been written to, the URL's first."""
        due = {each.database for each in databases - (self._activity or set())}
        if self._home not in {each.database for each in databases}:  # A pooler may know it by another name.
            due.add(self._home)
        await self._visit(sorted(due, key=lambda name: name != self._home))
        self._next_round = time.monotonic() + _ROUND_SECONDS if self._activity is not None else 0.0
        self._activity, self._failing = databases, False

    async def _visit(self, databases: Iterable[str]) -> None:
        for database in databases:
            try:
                async with self._access.visit(database, _VISITOR) as connection:
                    self._save(database, await connection.fetchval(_HAS_STAMPS))
            except asyncpg.InvalidCatalogNameError:
                self._save(database, has_stamps=False)
            except _FAULTS:
                continue

    def _save(self, database: str, has_stamps: bool) -> None:
        known = self._stamped.read()
        if has_stamps != (database in known):
            self._stamped.write(known ^ {database})
            state = "has stamps" if has_stamps else "has no stamps any more"
            log.info("database %r of upstream %s %s", database, self._upstream.name, state)
