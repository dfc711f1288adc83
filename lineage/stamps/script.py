"""The SQL that turns a table's stamps on and off, and prunes them. Each script is one transaction."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import NamedTuple

from lineage.stamps.tables import SCHEMA, STAMP_COLUMN, VERSION_MARK, StampError, Stamping, Table, quoted

# Writers queue behind a lock that is being waited for, so the wait is short.
_BEGIN = f"""BEGIN;
SET LOCAL search_path = pg_catalog, pg_temp;
SELECT pg_advisory_xact_lock(hashtext('{SCHEMA}'));
SET LOCAL lock_timeout = '5s';"""
_TRANSITIONS = {
    "insert": "NEW TABLE AS new_rows",
    "update": "OLD TABLE AS old_rows NEW TABLE AS new_rows",
    "delete": "OLD TABLE AS old_rows",
}
_ROW_TRIGGER = f"{SCHEMA}_new_partition"
_COLUMN_TRIGGER = f"zz_{SCHEMA}_column"  # Triggers fire in the order of their names, and this one must be last.
_FUNCTIONS = (
    "begin_statement record_changes fill_column record_row fields_of recording columns_of secret_of running announce "
    "stamp_of"
)


class Partition(NamedTuple):
    sql: str
    is_leaf: bool


class Trigger(NamedTuple):
    name: str
    table: str  # or partition, as SQL


class Relative(NamedTuple):
    """The table that this one is a partition of, or a parent or child by inheritance."""

    sql: str
    by_partition: bool


@dataclass(frozen=True, slots=True)
class Target:
    """A table, and what stands in its database."""

    table: Table
    partitions: Sequence[Partition]
    relative: Relative | None
    owner: str | None = None  # of the schema, once there is one
    stamping: Stamping | None = None
    triggers: Sequence[Trigger] = ()  # only ours
    is_last: bool = True  # no other table is stamped

    @property
    def keeps_values(self) -> bool:
        return bool(self.stamping and self.stamping.keeps_values)

    @property
    def has_column(self) -> bool:
        return bool(self.stamping and self.stamping.has_column)


def turn_on(target: Target, values: bool = False, column: bool = False, readers: Sequence[str] = ()) -> str:
    """A mode that is on stays on."""
    _check_can_be_stamped(target, column)
    steps = _stamp(target, values or target.keeps_values, column or target.has_column)
    return _script(*([] if target.owner else _install()), *steps, *(_grant(target, role) for role in readers))


def turn_off(target: Target, values: bool = False, column: bool = False) -> str:
    """Only the modes that are named, or else everything."""
    if target.stamping is None:
        return _script("-- The table has no stamps, so there is nothing to remove.")
    steps = []
    if target.has_column and (column or not values):
        steps += [
            f"DROP TRIGGER IF EXISTS {_COLUMN_TRIGGER} ON {target.table.sql};",
            f"ALTER TABLE {target.table.sql} DROP COLUMN IF EXISTS {STAMP_COLUMN};",
        ]
    if values or column:
        steps += _stamp(target, target.keeps_values and not values, target.has_column and not column)
        return _script(*steps, *([_as_owner(target, _erase_values(target.stamping))] if values else []))
    steps.append("\n".join(f"DROP TRIGGER IF EXISTS {quoted(name)} ON {table};" for name, table in target.triggers))
    return _script(*steps, _as_owner(target, _uninstall() if target.is_last else _delete_history(target.stamping)))


def prune(target: Target, days: float) -> str:
    if target.stamping is None:
        raise StampError(f"{target.table} has no stamps to prune")
    sql = _resource("prune.sql").format(table_id=target.stamping.id, seconds=round(days * 86400))
    return _script(_as_owner(target, f"{sql}\n\n{_delete_history(None)}"))


def _check_can_be_stamped(target: Target, column: bool) -> None:
    table, relative = target.table, target.relative
    if table.schema == SCHEMA:
        raise StampError(f"{table} holds the stamps, and cannot be stamped itself")
    if relative and relative.by_partition:
        raise StampError(f"{table} is a partition; stamp {relative.sql}, which covers all of its partitions")
    if relative:
        raise StampError(f"{table} shares rows with {relative.sql} by inheritance, so its key does not name one row")
    if not table.key:
        raise StampError(f"{table} has no primary key, which stamps need to tell its rows apart")
    if column and not target.has_column and any(each.name == STAMP_COLUMN for each in table.columns.values()):
        raise StampError(f"{table} already has a column named {STAMP_COLUMN}; rename it")


def _script(*steps: str) -> str:
    return "\n\n".join([_BEGIN, *steps, "COMMIT;"])


def _resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text().strip()


def _install() -> list[str]:
    """The printed script may be run twice, but never over a schema that somebody else has made in between."""
    schema = f"""DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '{SCHEMA}' AND pg_get_userbyid(nspowner) = current_user)
    THEN
        CREATE SCHEMA {SCHEMA};
    END IF;
END
$$;
COMMENT ON SCHEMA {SCHEMA} IS '{VERSION_MARK}';"""
    return [schema, _resource("install.sql")]


def _as_owner(target: Target, sql: str) -> str:
    """Whoever owns the side tables can put triggers on them, so they are never written with higher rights."""
    return sql if target.owner is None else f"SET LOCAL ROLE {quoted(target.owner)};\n{sql}\nRESET ROLE;"


def _stamp(target: Target, values: bool, column: bool) -> Iterator[str]:
    table = target.table
    table_id = target.stamping.id if target.stamping else secrets.randbits(48)
    yield _as_owner(target, _register(table, table_id, values, column))
    own, partitions_own = (f"{table_id}, {_flags(values, column, is_partition)}" for is_partition in (False, True))
    yield "\n".join(_statement_triggers(table.sql, own))
    for partition in target.partitions:
        yield "\n".join(_statement_triggers(partition.sql, partitions_own))
    if table.kind == "p":
        yield "\n".join(_row_trigger(table, target.partitions, partitions_own))
    if column:
        yield f"ALTER TABLE {table.sql} ADD COLUMN IF NOT EXISTS {STAMP_COLUMN} uuid;"
        yield _trigger(_COLUMN_TRIGGER, "BEFORE INSERT OR UPDATE", f"{table.sql} FOR EACH ROW", f"fill_column({own})")


def _register(table: Table, table_id: int, values: bool, column: bool) -> str:
    return (
        f"INSERT INTO {SCHEMA}.tables SELECT {table_id}, c.oid, {_flags(values, column)}\n"
        "FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace\n"
        f"WHERE n.nspname = {_literal(table.schema)} AND c.relname = {_literal(table.name)}\n"
        "ON CONFLICT (id) DO UPDATE SET keeps_values = excluded.keeps_values, has_column = excluded.has_column;"
    )


def _statement_triggers(table: str, arguments: str) -> Iterator[str]:
    record = f"record_changes({arguments})"
    yield _trigger(f"{SCHEMA}_begin", "BEFORE INSERT OR UPDATE OR DELETE", table, f"begin_statement({arguments})")
    for event, rows in _TRANSITIONS.items():
        yield _trigger(f"{SCHEMA}_{event}", f"AFTER {event.upper()}", f"{table} REFERENCING {rows}", record)
    yield _trigger(f"{SCHEMA}_truncate", "BEFORE TRUNCATE", table, record)


def _row_trigger(table: Table, partitions: Iterable[Partition], arguments: str) -> Iterator[str]:
    yield "-- A new partition inherits row triggers only. This one stands in there until `stamp --apply` is repeated."
    events = "AFTER INSERT OR UPDATE OR DELETE"
    yield _trigger(_ROW_TRIGGER, events, f"{table.sql} FOR EACH ROW", f"record_changes({arguments})")
    yield from (f"ALTER TABLE {each.sql} DISABLE TRIGGER {_ROW_TRIGGER};" for each in partitions if each.is_leaf)


def _trigger(name: str, events: str, subject: str, call: str) -> str:
    return f"CREATE OR REPLACE TRIGGER {name} {events} ON {subject}\n    EXECUTE FUNCTION {SCHEMA}.{call};"


def _grant(target: Target, role: str) -> str:
    """The key columns tell a row that was written before stamping from one that does not exist."""
    table, reader = target.table, quoted(role)
    key = ", ".join(quoted(column.name) for column in table.key)
    return (
        f"GRANT USAGE ON SCHEMA {SCHEMA}, {quoted(table.schema)} TO {reader};\n"
        f"GRANT SELECT ON ALL TABLES IN SCHEMA {SCHEMA} TO {reader};\n"
        f"GRANT SELECT ({key}) ON {table.sql} TO {reader};"
    )


def _erase_values(stamping: Stamping) -> str:
    return (
        f"UPDATE {SCHEMA}.changes c SET old_values = NULL, new_values = NULL FROM {SCHEMA}.writes w\n"
        f"WHERE w.stamp = c.stamp AND w.table_id = {stamping.id} AND coalesce(old_values, new_values) IS NOT NULL;"
    )


def _delete_history(stamping: Stamping | None) -> str:
    """The history of this table, and of any that has been dropped."""
    this = f"id = {stamping.id} OR " if stamping else ""
    return f"""WITH tables AS (
    DELETE FROM {SCHEMA}.tables WHERE {this}NOT EXISTS (SELECT FROM pg_class WHERE oid = relation) RETURNING id
), writes AS (
    DELETE FROM {SCHEMA}.writes WHERE table_id IN (TABLE tables) RETURNING stamp
)
DELETE FROM {SCHEMA}.changes WHERE stamp IN (TABLE writes);"""


def _uninstall() -> str:
    functions = ",\n    ".join(f"{SCHEMA}.{name}" for name in _FUNCTIONS.split())
    return (
        f"DROP FUNCTION {functions};\n"
        f"DROP TABLE {SCHEMA}.changes, {SCHEMA}.writes, {SCHEMA}.tables;\n"
        f"DROP SCHEMA {SCHEMA};"
    )


def _flags(*flags: bool) -> str:
    return ", ".join(str(flag).lower() for flag in flags)


def _literal(text: str) -> str:
    """The same whatever standard_conforming_strings says."""
    return ("E" if "\\" in text else "") + "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
