"""Spares the server the planning of the queries that every reading repeats. That takes longer than running them."""

from __future__ import annotations

from typing import Any

_LONG_LIST = 100  # A plan that is kept assumes a few items, and would suit this many badly.


class PreparingConnection:
    """The part of an asyncpg connection that the readers use."""

    def __init__(self, connection: Any) -> None:
        self.execute = connection.execute
        self._connection = connection
        self._prepared: dict[str, Any] = {}

    async def fetch(self, query: str, *arguments: object) -> Any:
        if any(isinstance(each, list) and len(each) > _LONG_LIST for each in arguments):
            return await self._connection.fetch(query, *arguments)
        return await (await self._statement(query)).fetch(*arguments)

    async def fetchrow(self, query: str, *arguments: object) -> Any:
        return await (await self._statement(query)).fetchrow(*arguments)

    async def fetchval(self, query: str, *arguments: object) -> Any:
        return await (await self._statement(query)).fetchval(*arguments)

    async def _statement(self, query: str) -> Any:
        if query not in self._prepared:
            self._prepared[query] = await self._connection.prepare(query, name=f"lineage_{len(self._prepared)}")
        return self._prepared[query]


async def preparing(connection: Any) -> Any:
    """Not behind a pooler, where each transaction may have another session. A pooler makes up its process ids."""
    is_direct = await connection.fetchval("SELECT pg_catalog.pg_backend_pid()") == connection.get_server_pid()
    return PreparingConnection(connection) if is_direct else connection
