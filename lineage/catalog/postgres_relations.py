"""Read PostgreSQL's tables, views and composite types."""

from __future__ import annotations

from collections.abc import Collection, Container, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import orjson

from lineage.catalog.entries import Entry
from lineage.catalog.postgres_listing import Listing, Stamp
from lineage.catalog.postgres_routines import FIRST_USER_OID
from lineage.catalog.postgres_tables import LogicReading, lacks_expressions, read_logic
from lineage.catalog.sharing import with_shared_parts
from lineage.model.catalog import Binding, Relation
from lineage.model.table_logic import NO_LOGIC, TableLogic
from lineage.sqltext import without_literals

SYSTEM_SCHEMAS = frozenset({"pg_catalog", "information_schema"})
UNLISTED_SCHEMAS = SYSTEM_SCHEMAS | {"lineage_store", "lineage_stamps"}
_KINDS: Mapping[str, Literal["view", "materialized_view"]] = {"v": "view", "m": "materialized_view"}

_DETAILS = """
SELECT c.oid, c.relkind::text, obj_description(c.oid, 'pg_class'),
    (SELECT json_agg(json_build_array(a.attname, format_type(a.atttypid, a.atttypmod), a.attnum, d.description)
                     ORDER BY a.attnum)
     FROM pg_attribute a
     LEFT JOIN pg_description d ON (d.objoid, d.classoid, d.objsubid) = (c.oid, c.tableoid, a.attnum)
     WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped)::text,
    ARRAY(SELECT DISTINCT d.refobjid
          FROM pg_rewrite r JOIN pg_depend d ON (d.classid, d.objid) = (r.tableoid, r.oid)
          WHERE r.ev_class = c.oid AND r.ev_type = '1' AND d.refclassid = c.tableoid AND d.refobjid <> c.oid
          ORDER BY 1)
FROM pg_class c WHERE c.oid = ANY($1::oid[])
"""

VIEW_QUERIES = "SELECT view, pg_get_viewdef(view) FROM unnest($1::oid[]) AS view"


class KnownRelation(NamedTuple):
    stamp: Stamp
    entry: Entry
    bound: tuple[int, ...]  # the oids of the relations that a view reads
    in_expressions: tuple[int, ...] = ()  # of those that its rules and policies name
    related: tuple[int, ...] = ()  # of those in `logic.related`

    @property
    def neighbours(self) -> tuple[int, ...]:
        """A view's text changes when a table or column that it reads is renamed, though none of its own rows does.

        So do a policy's text, and the names in a foreign key.
        """
        return (*self.bound, *self.in_expressions, *self.related)

    @property
    def lacks_texts(self) -> bool:
        return lacks_query(self.entry) or lacks_expressions(self.logic)

    @property
    def logic(self) -> TableLogic:
        return self.entry.relation.logic if self.entry.relation else NO_LOGIC

    def with_logic(self, logic: TableLogic) -> KnownRelation:
        relation = self.entry.relation and replace(self.entry.relation, logic=logic)
        return self._replace(entry=replace(self.entry, relation=relation))


def unchanged(earlier: Mapping[int, KnownRelation], listing: Listing) -> dict[int, KnownRelation]:
    same = {oid for oid, item in earlier.items() if listing.stamps.get(oid) == item.stamp}
    return {oid: item for oid, item in earlier.items() if oid in same and same.issuperset(item.neighbours)}


async def read_relations(
    connection: Any, oids: Collection[int], listing: Listing, known: Container[int]
) -> dict[int, KnownRelation]:
    """These relations, without their queries and expressions.

    A view is described in terms of its tables, and a parent of its children. So those come too, unless `known`.
    """
    found: dict[int, KnownRelation] = {}
    names = {oid: stamp.name for oid, stamp in listing.stamps.items()} if oids else {}
    while wanted := [oid for oid in oids if oid not in known and oid not in found]:
        logic = await read_logic(connection, wanted, names)
        items = [
            _describe(row, listing.stamps, logic.get(row[0], LogicReading()))
            for row in await connection.fetch(_DETAILS, wanted)
        ]
        found |= {listing.oids[item.stamp.name]: item for item in items}
        oids = {oid for item in items for oid in (*item.bound, *map(listing.oids.__getitem__, item.logic.children))}
    return found


def mark_plain_children(known: dict[int, KnownRelation]) -> None:
    """Tell each parent whether the tables beneath it do no more, when they are written, than it does itself."""
    parents = {oid: item for oid, item in known.items() if item.logic.children}
    if not parents:
        return
    logic_of = {item.stamp.name: item.logic for item in known.values()}

    def are_plain(parent: TableLogic) -> bool:
        children = (logic_of[name] for name in parent.children)
        return all(child.adds_nothing_to(parent) and are_plain(child) for child in children)

    for oid, item in parents.items():
        if (plain := are_plain(item.logic)) != item.logic.children_are_plain:
            known[oid] = item.with_logic(replace(item.logic, children_are_plain=plain))


def _describe(row: Any, stamps: Mapping[int, Stamp], reading: LogicReading) -> KnownRelation:
    oid, kind, comment, columns_json, dependencies = row
    stamp, columns = stamps[oid], orjson.loads(columns_json or "[]")
    types = {name: type_name for name, type_name, _, _ in columns}
    if kind == "c":
        return KnownRelation(stamp, Entry(fields=types), ())
    bound = tuple(other for other in dependencies if other in stamps)
    entry = Entry(
        Relation(
            stamp.name, _KINDS.get(kind, "table"), types, logic=reading.logic if oid >= FIRST_USER_OID else NO_LOGIC
        ),
        oid=oid,
        attnums=tuple(attnum for _, _, attnum, _ in columns),
        comment=comment,
        column_comments={name: text for name, _, _, text in columns if text},
        listed=not (kind == "S" or stamp.name.schema in UNLISTED_SCHEMAS),
    )
    return KnownRelation(stamp, with_shared_parts(entry), bound, reading.in_expressions, reading.related)


def lacks_query(entry: Entry) -> bool:
    return entry.relation is not None and entry.relation.kind != "table" and entry.relation.sql is None


def with_query(view: KnownRelation, sql: str | None, known: Mapping[int, KnownRelation]) -> Entry:
    if sql is None or view.entry.relation is None:  # dropped since it was listed
        return view.entry
    tables = [table for oid in view.bound if (table := known[oid].entry.relation)]
    bindings = {table.name: Binding(table.name, {column: column for column in table.columns}) for table in tables}
    relation = replace(view.entry.relation, sql=without_literals(sql, "postgres"), bindings=bindings)
    return replace(view.entry, relation=relation)
