"""Read what a PostgreSQL database defines apart from its relations: routines, operators, casts, domains and roles."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import orjson

from lineage.catalog.postgres_tables import FIRINGS, masked, signature_of
from lineage.model.database_logic import Database, DatabaseLogic, DatabaseRole, Domain, EventTrigger, by_name
from lineage.model.names import TableName
from lineage.model.routines import (
    BUILT_IN,
    Argument,
    ArgumentMode,
    Cast,
    CastContext,
    Comparison,
    Operator,
    Routine,
    RoutineKind,
    Signature,
    Volatility,
)
from lineage.sqltext import parse_search_path

FIRST_USER_OID = 16384

# One value that changes with any row that is read here, but for types and routines. It also covers the schemas, who may
# use them, and the defaults of roles. Roles have no xmin that every login may see.
_FINGERPRINT = f"""
SELECT has_table_privilege('pg_proc', 'SELECT'), concat(count(*), ' ', sum(changed::text::bigint), ' ',
    (SELECT sum(hashtext(concat(oid, rolname, rolsuper, rolinherit, rolbypassrls))) FROM pg_roles))
FROM (
    SELECT xmin FROM pg_operator WHERE oid >= {FIRST_USER_OID}
    UNION ALL SELECT xmin FROM pg_cast WHERE oid >= {FIRST_USER_OID}
    UNION ALL SELECT xmin FROM pg_amproc WHERE oid >= {FIRST_USER_OID}
    UNION ALL SELECT xmin FROM pg_namespace
    UNION ALL SELECT xmin FROM pg_event_trigger
    UNION ALL SELECT xmin FROM pg_auth_members
    UNION ALL SELECT xmin FROM pg_db_role_setting
    UNION ALL SELECT xmin FROM pg_database WHERE datname = current_database()
) AS rows (changed)
"""

# Each table has two types of its own, so this scan grows with the tables.
_TYPES_FINGERPRINT = """
SELECT concat(count(*), ' ', sum(xmin::text::bigint)) FROM pg_type WHERE typrelid = 0 AND typelem = 0
"""
_DOMAIN_STAMPS = f"""
SELECT typname::text, xmin::text FROM pg_type
WHERE typname = ANY($1::text[]::name[]) AND typtype = 'd' AND oid >= {FIRST_USER_OID}
"""

_ROUTINES_FINGERPRINT = f"""
SELECT concat(' ', count(*), ' ', sum(xmin::text::bigint)) FROM pg_proc WHERE oid >= {FIRST_USER_OID}
"""

# A routine is printed with the names of its schema, its types and, for BEGIN ATOMIC, all that its body uses. Any of
# those can be renamed while its own row stays as it is. Two sorts of the server's own functions are read too:
# those with OUT arguments, whose columns differ from one version to the next, and those that a user has overloaded.
_ROUTINE_STAMPS = f"""
SELECT p.oid, nspname::text, proname::text, concat(p.xmin, ' ', pg_get_userbyid(proowner), ' ', (
    SELECT sum(hashtext(pg_describe_object(refclassid, refobjid, refobjsubid)))
    FROM pg_depend WHERE (classid, objid) = (p.tableoid, p.oid)))
FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
WHERE proname IN (SELECT proname FROM pg_proc WHERE oid >= {FIRST_USER_OID} OR proargmodes && '{{o,b,t}}')
  AND nspname !~ '^(lineage_stamps$|pg_temp_)'
"""


_ROUTINES = f"""
SELECT p.oid, prokind::text, format_type(prorettype, NULL) AS result, proretset, lanname::text, provolatile::text,
    CASE WHEN lanname IN ('sql', 'plpgsql') THEN nullif(prosrc, '') END AS body,
    proconfig, proisstrict, prosecdef, pg_get_userbyid(proowner)::text AS owner,
    (SELECT json_agg(json_build_array(nullif(proargnames[place], ''), format_type(type, NULL),
                                      coalesce(proargmodes[place], 'i'), pg_get_function_arg_default(p.oid, place::int))
                     ORDER BY place)
     FROM unnest(coalesce(proallargtypes, proargtypes::oid[])) WITH ORDINALITY AS argument (type, place))::text
        AS arguments,
    (SELECT extname::text FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
     WHERE (classid, objid, deptype) = (p.tableoid, p.oid, 'e')) AS extension,
    CASE WHEN lanname = 'sql' AND prosrc = '' THEN ARRAY(
        SELECT refobjid FROM pg_depend WHERE (classid, objid, refclassid) = (p.tableoid, p.oid, 'pg_class'::regclass))
    END AS in_body,
    format_type(aggtranstype, NULL) AS state_type,
    {signature_of("aggtransfn")} AS transition, {signature_of("aggfinalfn")} AS final
FROM pg_proc p JOIN pg_language l ON l.oid = prolang LEFT JOIN pg_aggregate ON aggfnoid = p.oid
WHERE p.oid = ANY($1::oid[])
"""

# The text of each BEGIN ATOMIC or RETURN body in $1. Printing one locks the tables that it names.
BODIES = "SELECT routine, pg_get_function_sqlbody(routine) FROM unnest($1::oid[]) AS routine"

_OPERATORS = f"""
SELECT nspname::text, oprname::text, format_type(nullif(oprleft, 0), NULL), format_type(oprright, NULL),
    {signature_of("oprcode")}
FROM pg_operator o JOIN pg_namespace n ON n.oid = oprnamespace
WHERE o.oid >= {FIRST_USER_OID} AND oprcode <> 0 ORDER BY o.oid
"""

_CASTS = f"""
SELECT format_type(castsource, NULL), format_type(casttarget, NULL), {signature_of("castfunc")}, castcontext::text
FROM pg_cast WHERE oid >= {FIRST_USER_OID} AND castfunc <> 0 ORDER BY oid
"""

_COMPARISONS = f"""
SELECT format_type(opcintype, NULL), {signature_of("amproc")}
FROM pg_opclass c JOIN pg_am m ON m.oid = opcmethod
JOIN pg_amproc ON (amprocfamily, amproclefttype, amprocrighttype, amprocnum) = (opcfamily, opcintype, opcintype, 1)
WHERE c.oid >= {FIRST_USER_OID} AND opcdefault AND amname IN ('btree', 'hash') ORDER BY c.oid
"""

_DOMAINS = f"""
SELECT nspname::text, typname::text, format_type(typbasetype, typtypmod), pg_get_expr(typdefaultbin, 0), t.xmin::text
FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE typtype = 'd' AND t.oid >= {FIRST_USER_OID}
"""

_EVENT_TRIGGERS = f"""
SELECT evtname::text, {signature_of("evtfoid")}, evtevent::text, evttags, evtenabled::text
FROM pg_event_trigger ORDER BY evtname
"""

# Since PostgreSQL 16 each grant says whether it is inherited. Before, the member said so for all of its grants.
_ROLES = """
SELECT r.oid, r.rolname::text, r.rolsuper OR r.rolbypassrls, ARRAY(
    SELECT pg_get_userbyid(roleid)::text FROM pg_auth_members m
    WHERE member = r.oid AND coalesce((to_jsonb(m) ->> 'inherit_option')::boolean, r.rolinherit)
    UNION SELECT 'pg_database_owner' FROM pg_database WHERE datname = current_database() AND datdba = r.oid ORDER BY 1)
FROM pg_roles r
"""

_KINDS: Mapping[str, RoutineKind] = {"f": "function", "p": "procedure", "a": "aggregate", "w": "window"}
_MODES: Mapping[str, ArgumentMode] = {"i": "in", "o": "out", "b": "inout", "v": "variadic", "t": "table"}
_VOLATILITIES: Mapping[str, Volatility] = {"i": "immutable", "s": "stable", "v": "volatile"}
_CONTEXTS: Mapping[str, CastContext] = {"e": "explicit", "a": "assignment", "i": "implicit"}


class _Known(NamedTuple):
    stamp: str
    routine: Routine
    in_body: tuple[int, ...] | None  # the oids of the relations in a body that has yet to be printed


class RoutineReading(NamedTuple):
    """All that was read, and what tells the next reading which part of it still holds."""

    fingerprint: str = ""
    types: str = ""  # their fingerprint
    routines: Mapping[int, _Known] = {}
    roles: Mapping[int, DatabaseRole] = {}
    rest: DatabaseLogic = DatabaseLogic()  # without the routines and the roles
    domain_stamps: frozenset[tuple[str, str]] = frozenset()  # each a bare name, and the transaction that wrote it

    def renames_since(self, earlier: RoutineReading) -> bool:
        """Whether a routine or a role has another name, which views, triggers and policies then print."""
        return any(
            oid in self.routines and self.routines[oid].routine.name != known.routine.name
            for oid, known in earlier.routines.items()
        ) or any(oid in self.roles and self.roles[oid].name != role.name for oid, role in earlier.roles.items())

    def lacking_bodies(self) -> dict[int, tuple[int, ...]]:
        """Each routine whose body is for BODIES to print, with the relations which that locks."""
        return {oid: known.in_body for oid, known in self.routines.items() if known.in_body is not None}

    def with_bodies(self, rows: Iterable[Any]) -> RoutineReading:
        printed = {
            oid: _Known(self.routines[oid].stamp, replace(self.routines[oid].routine, body=body), None)
            for oid, body in rows
        }
        return self._replace(routines={**self.routines, **printed}) if printed else self

    def logic(self, *, with_roles: bool) -> DatabaseLogic:
        routines = by_name(known.routine for _, known in sorted(self.routines.items()))
        roles = {role.name: role for role in self.roles.values()} if with_roles else {}
        return replace(self.rest, routines_by_name=routines, roles=roles)


async def read_routines(
    connection: Any, database: str, earlier: RoutineReading, *, check_types: bool, relations_changed: bool
) -> RoutineReading:
    """`earlier` itself if nothing has changed. A relation is also a type, so its name may be printed here."""
    sees_routines, fingerprint = await connection.fetchrow(_FINGERPRINT)
    if sees_routines:  # If not, each call of a user's function is a gap.
        fingerprint += await connection.fetchval(_ROUTINES_FINGERPRINT)
    types = await connection.fetchval(_TYPES_FINGERPRINT) if check_types else earlier.types
    if (fingerprint, types) == (earlier.fingerprint, earlier.types) and not relations_changed:
        return earlier
    routines = await _routines(connection, database, earlier.routines) if sees_routines else {}
    roles = {
        oid: DatabaseRole(name, bypasses, tuple(inherits))
        for oid, name, bypasses, inherits in await connection.fetch(_ROLES)
    }
    domains = await connection.fetch(_DOMAINS)
    domain_stamps = frozenset((name, stamp) for _, name, _, _, stamp in domains)
    return RoutineReading(
        fingerprint, types, routines, roles, await _rest(connection, database, domains), domain_stamps
    )


async def domains_are_as_read(connection: Any, names: Collection[str], earlier: RoutineReading) -> bool:
    """Of those with these bare names, in any schema."""
    rows = await connection.fetch(_DOMAIN_STAMPS, list(names)) if names else ()
    return set(map(tuple, rows)) == {stamp for stamp in earlier.domain_stamps if stamp[0] in names}


async def _routines(connection: Any, database: str, earlier: Mapping[int, _Known]) -> dict[int, _Known]:
    listed = {
        oid: (TableName(database, schema, name), stamp)
        for oid, schema, name, stamp in await connection.fetch(_ROUTINE_STAMPS)
    }
    known = {oid: each for oid, each in earlier.items() if listed.get(oid) == (each.routine.name, each.stamp)}
    if changed := [oid for oid in listed if oid not in known]:
        for row in await connection.fetch(_ROUTINES, changed):
            name, stamp = listed[row["oid"]]
            in_body = None if row["in_body"] is None or row["oid"] < FIRST_USER_OID else tuple(row["in_body"])
            known[row["oid"]] = _Known(stamp, _routine(name, row), in_body)
    return known


def _routine(name: TableName, row: Any) -> Routine:
    settings = dict(setting.split("=", 1) for setting in row["proconfig"] or ())
    is_built_in = row["oid"] < FIRST_USER_OID
    return Routine(
        name,
        _KINDS[row["prokind"]],
        tuple(
            Argument(argument, data_type, _MODES[mode], default and masked(default))
            for argument, data_type, mode, default in orjson.loads(row["arguments"] or "[]")
        ),
        row["result"],
        returns_set=row["proretset"],
        language=row["lanname"],
        volatility=_VOLATILITIES[row["provolatile"]],
        body=None if is_built_in else row["body"],
        search_path=parse_search_path(settings["search_path"]) if "search_path" in settings else None,
        role=settings.get("role"),
        strict=row["proisstrict"],
        security_definer=row["prosecdef"],
        owner=row["owner"],
        extension=BUILT_IN if is_built_in else row["extension"],
        state_type=row["state_type"],
        transition=row["transition"] and _function(name.database, row["transition"]),
        final=row["final"] and _function(name.database, row["final"]),
    )


async def _rest(connection: Any, database: str, domain_rows: Iterable[Any]) -> DatabaseLogic:
    operators = by_name(
        Operator(TableName(database, schema, symbol), left, right, _function(database, function))
        for schema, symbol, left, right, function in await connection.fetch(_OPERATORS)
        if function  # It may have been dropped since the reading began.
    )
    domains = [
        Domain(TableName(database, schema, name), base, default and masked(default))
        for schema, name, base, default, _ in domain_rows
    ]
    casts = tuple(
        Cast(source, target, _function(database, function), _CONTEXTS[context])
        for source, target, function, context in await connection.fetch(_CASTS)
        if function
    )
    event_triggers = tuple(
        EventTrigger(name, _function(database, function).name, event, tuple(tags or ()), FIRINGS[firing])
        for name, function, event, tags, firing in await connection.fetch(_EVENT_TRIGGERS)
        if function
    )
    comparisons = tuple(
        Comparison(data_type, _function(database, function))
        for data_type, function in await connection.fetch(_COMPARISONS)
        if function
    )
    version = await connection.fetchval("SELECT current_setting('server_version_num')::int / 10000")
    return DatabaseLogic(
        operators_by_name=operators,
        domains={domain.name: domain for domain in domains},
        databases={database: Database(version, casts, event_triggers, comparisons)},
    )


def _function(database: str, signature: list[str]) -> Signature:
    schema, name, *types = signature
    return Signature(TableName(database, schema, name), tuple(types))
