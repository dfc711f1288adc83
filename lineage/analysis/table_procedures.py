"""Trino's procedures that work on one table: `ALTER TABLE t EXECUTE name`, and `CALL system.name('schema', 't')`."""

from __future__ import annotations

from typing import NamedTuple

from lineage.analysis.errors import Opaque
from lineage.analysis.findings import FoundWrite
from lineage.analysis.report import ResolvedStatement
from lineage.analysis.resolve.writes import StatementResolver
from lineage.analysis.tokens import STRING, NodeCursor
from lineage.model.catalog import Refetch
from lineage.model.names import dotted
from lineage.sqltext import string_value

# These rewrite or remove files, and leave the table's rows as they are.
_KEEP_ROWS = ("drop_extended_stats", "expire_snapshots", "optimize", "optimize_manifests", "remove_orphan_files")
_ROLLBACK = "rollback_to_snapshot"
_CALLS_THAT_CHANGE_ROWS = (_ROLLBACK, "register_partition", "sync_partition_metadata", "unregister_partition")
_UNSEEN = "what a CALL statement reads and writes is not seen"


class _TableArguments(NamedTuple):
    schema: str
    table: str


def execute(resolver: StatementResolver, table: list[str], cursor: NodeCursor) -> ResolvedStatement:
    """Follow what comes after EXECUTE."""
    procedure = cursor.name()
    return ResolvedStatement("ddl") if procedure in _KEEP_ROWS else _changed(resolver, table, procedure)


def fast_forward(resolver: StatementResolver, cursor: NodeCursor) -> ResolvedStatement:
    """Follow what comes after ALTER BRANCH. The branch gets the rows of another one."""
    cursor.name()
    cursor.expect("IN", "TABLE")
    return _changed(resolver, cursor.qualified_name(), "FAST FORWARD")


def call(resolver: StatementResolver, cursor: NodeCursor) -> ResolvedStatement:
    """Follow what comes after CALL. Literals name the table, so a statement's shape alone does not tell which."""
    *place, procedure = cursor.qualified_name()
    if place[-1:] != ["system"] or procedure not in _CALLS_THAT_CHANGE_ROWS:
        raise Opaque("procedure", _UNSEEN)
    if cursor.source.has_literals and (named := _table_arguments(cursor.group())):
        return _changed(resolver, [*place[:-1], *named], procedure)
    resolver.findings.gap("procedure", _UNSEEN)
    return ResolvedStatement("other", wants_literals=True)


def _changed(resolver: StatementResolver, table: list[str], procedure: str) -> ResolvedStatement:
    name, relation = resolver.locate(table)
    if procedure == _ROLLBACK:
        resolver.read_snapshot(name)
    else:
        resolver.findings.gap("procedure", f"the rows that {procedure} gives {dotted(*name[1:])} or takes are not seen")
    write = FoundWrite(name, relation, "rollback" if procedure == _ROLLBACK else "execute")
    resolver.findings.writes.append(write)
    return ResolvedStatement("write", target=write, changes=[Refetch(name)])


def _table_arguments(arguments: NodeCursor) -> _TableArguments | None:
    """They come first, or go by the names `schema` and `table`, which Hive spells `schema_name` and `table_name`."""
    found: dict[str | int, str] = {}
    for position, argument in enumerate(arguments.split()):
        key: str | int = position
        if argument.peek() == "=>":
            key = argument.name().removesuffix("_name")
            argument.next()
        node = argument.next()
        if node.key == STRING and argument.done and (text := string_value(argument.source.tokens[node.index])):
            found[key] = text.lower()
    schema, table = found.get(0) or found.get("schema"), found.get(1) or found.get("table")
    return _TableArguments(schema, table) if schema and table else None
