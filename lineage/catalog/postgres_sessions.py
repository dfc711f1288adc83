"""Read what decides the meaning of a session's names: its default settings, and the schemas that its role may use."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

_SCHEMAS = "SELECT nspname::text FROM pg_namespace WHERE nspname !~ '^pg_(toast|temp_)'"

# Only the schemas on a role's search path are asked about. With a schema for each role, all pairs would be too many.
_MAY_USE = """
SELECT role, schema, has_schema_privilege(r.oid, n.oid, 'USAGE')
FROM unnest($1::text[], $2::text[]) AS wanted (role, schema)
JOIN pg_roles r ON r.rolname = role::name JOIN pg_namespace n ON n.nspname = schema::name
"""

_SERVER_DEFAULTS = """
SELECT '', name, CASE WHEN source IN ('database', 'user', 'database user', 'client') THEN boot_val ELSE reset_val END
FROM pg_catalog.pg_settings WHERE name IN ('search_path', 'session_replication_role')
"""

# In rising order of precedence. A role of '' is every role.
_DEFAULTS = """
SELECT coalesce(r.rolname::text, ''), name, substr(setting, length(name) + 2)
FROM pg_db_role_setting s LEFT JOIN pg_roles r ON r.oid = s.setrole, unnest(s.setconfig) AS setting,
    split_part(setting, '=', 1) AS name
WHERE s.setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
  AND name IN ('search_path', 'role', 'session_replication_role')
ORDER BY s.setdatabase
"""


class SchemaUse(NamedTuple):
    """A role has a schema on its search path."""

    role: str
    schema: str


async def read_schemas(connection: Any) -> list[str]:
    return [name for (name,) in await connection.fetch(_SCHEMAS)]


async def read_denied(
    connection: Any, uses: Collection[SchemaUse], earlier: frozenset[SchemaUse]
) -> frozenset[SchemaUse]:
    """`earlier`, brought up to date for `uses`. A dropped schema's answer stays, for earlier statements."""
    rows = await connection.fetch(_MAY_USE, [use.role for use in uses], [use.schema for use in uses]) if uses else ()
    answers = {SchemaUse(role, schema): may_use for role, schema, may_use in rows}
    return earlier.difference(answers).union(use for use, may_use in answers.items() if not may_use)


async def read_default_settings(connection: Any) -> Mapping[str, Mapping[str, str]]:
    """By login. It comes last in its transaction, since it has to give up our own search path to see the server's."""
    specific = await connection.fetch(_DEFAULTS)
    await connection.execute("SET LOCAL search_path TO DEFAULT")
    settings: dict[str, dict[str, str]] = {}
    for login, name, value in (*await connection.fetch(_SERVER_DEFAULTS), *specific):
        settings.setdefault(login, {})[name] = value
    return settings
