"""Asking PostgreSQL whether a role may use what a statement names, when the statement's own outcome does not tell."""

from __future__ import annotations

import asyncio
from collections.abc import Collection
from typing import Literal, NamedTuple

import asyncpg

from lineage.catalog.pacing import Budget
from lineage.catalog.postgres_access import access_to
from lineage.model.clock import now
from lineage.model.upstream import Upstream

_WAIT_SECONDS = 5.0
_REMEMBERED_FOR = 30_000_000
_MOST_REMEMBERED = 10_000
_PAUSE_AFTER_FAILURE = 30_000_000
_FAILURES = (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
# These functions take no lock when they are given OIDs. What does not exist, or not yet, is not denied.
_DENIED = """
SELECT coalesce(NOT CASE asked.kind
  WHEN 'call' THEN (SELECT bool_or(has_function_privilege(r.oid, p.oid, 'EXECUTE'))
                    FROM pg_catalog.pg_proc p WHERE p.pronamespace = n.oid AND p.proname = asked.name)
  WHEN 'read' THEN has_any_column_privilege(r.oid, c.oid, 'SELECT')
  ELSE has_any_column_privilege(r.oid, c.oid, 'INSERT, UPDATE') OR has_table_privilege(r.oid, c.oid, 'DELETE, TRUNCATE')
  END, false)
FROM unnest($1::text[], $2::text[], $3::text[], $4::text[]) WITH ORDINALITY AS asked (role, kind, schema, name, place)
LEFT JOIN pg_catalog.pg_roles r ON r.rolname = asked.role::name
LEFT JOIN pg_catalog.pg_namespace n ON n.nspname = asked.schema::name
LEFT JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relname = asked.name::name
ORDER BY asked.place
"""


class Use(NamedTuple):
    """What a role would do with a relation or a routine."""

    role: str
    kind: Literal["read", "write", "call"]
    schema: str
    name: str


class Privileges:
    def __init__(self, upstream: Upstream) -> None:
        self._access = access_to(upstream)
        self._budget = Budget(burst=5.0, share=0.02, least=0.004)
        self._denied: dict[tuple[str, Use], bool] = {}  # by database and use
        self._forget_at = 0
        self._retry_at: dict[str, int] = {}  # by database

    def denies_any(self, database: str, uses: Collection[Use], *, urgent: bool) -> bool | None:
        """None if the server does not say, or if the time for questions is spent and this one is not `urgent`."""
        began = now()
        if began >= self._forget_at or len(self._denied) > _MOST_REMEMBERED:
            self._denied, self._forget_at = {}, began + _REMEMBERED_FOR
        if new := [use for use in uses if (database, use) not in self._denied]:
            if began < self._retry_at.get(database, 0) or (began < self._budget.opens_at and not urgent):
                return None
            try:
                answers = asyncio.run(asyncio.wait_for(self._ask(database, new), _WAIT_SECONDS))
            except _FAILURES:
                self._retry_at[database] = now() + _PAUSE_AFTER_FAILURE
                return None
            self._budget.spend((now() - began) / 1e6, began)
            self._denied.update(((database, use), denied) for use, denied in zip(new, answers, strict=True))
        return any(self._denied[database, use] for use in uses)

    async def _ask(self, database: str, uses: list[Use]) -> list[bool]:
        async with self._access.visit(database, "lineage-gateway catalog") as connection:
            return [denied for (denied,) in await connection.fetch(_DENIED, *zip(*uses, strict=True))]
