"""DDL to changes of the catalog. What is not modelled asks for the catalog to be read again."""

from __future__ import annotations

from dataclasses import replace

from lineage.analysis import row_fields, table_procedures
from lineage.analysis.create import CreateAnalyzer, RelationKind, type_text
from lineage.analysis.declarations.alterations import alter_logic, conversion_in, pass_on, rename_constraint
from lineage.analysis.declarations.columns import at_table_constraint
from lineage.analysis.declarations.edits import LogicEdits
from lineage.analysis.declarations.statements import declared
from lineage.analysis.effects.new_columns import convert_column, fill_new_columns
from lineage.analysis.environment import UNKNOWN_NAME
from lineage.analysis.repair.keywords import words
from lineage.analysis.report import ResolvedStatement
from lineage.analysis.temporary import filled
from lineage.analysis.tokens import NodeCursor
from lineage.model import lake
from lineage.model.catalog import (
    TEMP_SCHEMA,
    Change,
    CreateSchema,
    Define,
    Drop,
    DropSchema,
    Refetch,
    Relation,
    Rename,
    RenameColumn,
    RenameSchema,
)
from lineage.model.names import TableName

# Objects whose DDL changes no relation, unless it cascades.
_UNRELATED = words(
    """AGGREGATE CAST COLLATION CONSTRAINT DEFAULT EVENT FUNCTION GROUP INDEX OPERATOR POLICY PROCEDURE PUBLICATION
    ROUTINE SEQUENCE STATISTICS SUBSCRIPTION SYSTEM TABLESPACE TEXT TRIGGER UNIQUE"""
)
# Actions of ALTER TABLE that leave its columns as they are.
_HARMLESS = words("CLUSTER DISABLE ENABLE FORCE INHERIT NO OWNER REPLICA RESET SET VALIDATE ATTACH DETACH")


class DdlAnalyzer(CreateAnalyzer):
    def unmodelled(self, cursor: NodeCursor) -> ResolvedStatement:
        is_harmless = cursor.key in _UNRELATED and not cursor.has("CASCADE")
        return ResolvedStatement("ddl", changes=[] if is_harmless else [Refetch()])

    def _other_object(self, verb: str, cursor: NodeCursor) -> ResolvedStatement:
        """DDL on anything but a relation or a schema."""
        changes = declared(self.environment, verb, cursor)
        return ResolvedStatement("ddl", changes=[*changes, *self.unmodelled(cursor).changes])

    def create(self, cursor: NodeCursor) -> ResolvedStatement:
        cursor.take("OR", "REPLACE")
        temporary = self.persistence(cursor)
        recursive = cursor.take("RECURSIVE")
        if kind := _relation_kind(cursor):
            return self.create_relation(cursor, kind, temporary=temporary, recursive=recursive)
        if cursor.take("SCHEMA") and not cursor.has("CREATE"):
            cursor.take("IF", "NOT", "EXISTS")
            cursor.take("AUTHORIZATION")
            return ResolvedStatement("ddl", changes=[CreateSchema(*self._schema(cursor))])
        return self._other_object("CREATE", cursor)

    def _schema(self, cursor: NodeCursor) -> tuple[str, str]:
        *database, schema = cursor.qualified_name()
        return database[-1] if database else self.environment.database or UNKNOWN_NAME, schema

    def drop(self, cursor: NodeCursor) -> ResolvedStatement:
        is_schema = cursor.take("SCHEMA")
        if not is_schema and not _relation_kind(cursor):
            return self._other_object("DROP", cursor)
        optional, cascade = cursor.take("IF", "EXISTS"), cursor.has("CASCADE")
        changes: list[Change] = []
        for _ in cursor.commas():
            if is_schema:
                changes.append(DropSchema(*self._schema(cursor)))
                continue
            parts = cursor.qualified_name()
            if relation := self.environment.find(parts):
                changes.append(Drop(relation.name, cascade))
            elif not optional or self.environment.dialect == "trino" or len(parts) > 1:
                # Trino's catalog is read lazily, so it may already show the table as gone.
                changes.append(Drop(self.environment.new_name(parts), cascade))
        return ResolvedStatement("ddl", changes=changes)

    def comment(self, cursor: NodeCursor) -> ResolvedStatement:
        cursor.expect("ON")
        is_column = cursor.take("COLUMN")
        if not is_column and not _relation_kind(cursor):
            return ResolvedStatement("ddl")
        parts = cursor.qualified_name()
        relation = self.environment.find(parts[:-1] or parts if is_column else parts)
        is_shared = relation is not None and relation.name.schema != TEMP_SCHEMA
        return ResolvedStatement("ddl", changes=[Refetch(relation.name)] if relation and is_shared else [])

    def alter(self, cursor: NodeCursor) -> ResolvedStatement:
        if cursor.take("SCHEMA"):
            schema = self._schema(cursor)
            return ResolvedStatement(
                "ddl", changes=[RenameSchema(*schema, cursor.name())] if cursor.take("RENAME", "TO") else []
            )
        if self.environment.dialect == "trino" and cursor.take("BRANCH"):
            return table_procedures.fast_forward(self.resolver(cursor), cursor)
        if not _relation_kind(cursor) or cursor.take("ALL", "IN"):
            return self._other_object("ALTER", cursor)
        optional = cursor.take("IF", "EXISTS")
        only = cursor.take("ONLY")
        parts = cursor.qualified_name()
        cursor.take("*")
        if cursor.take("EXECUTE"):
            return table_procedures.execute(self.resolver(cursor), parts, cursor)
        relation = self.environment.find(parts)
        if relation is None and optional and self.environment.dialect == "postgres":
            return ResolvedStatement("ddl")
        name = relation.name if relation else self.environment.new_name(parts)
        if cursor.take("RENAME", "TO"):
            to = cursor.qualified_name()
            return ResolvedStatement("ddl", changes=[Rename(name, TableName(*name[: -len(to)], *to[-3:]))])
        if cursor.take("SET", "SCHEMA"):
            return ResolvedStatement("ddl", changes=[Rename(name, name._replace(schema=cursor.name()))])
        if cursor.take("RENAME", "CONSTRAINT"):
            edits = LogicEdits(self.environment)
            rename_constraint(edits, name, cursor)
            return ResolvedStatement("ddl", changes=edits.changes())
        if cursor.take("RENAME"):
            return ResolvedStatement("ddl", changes=_rename_column(name, relation, cursor))
        return ResolvedStatement(
            "ddl", changes=self._alter_table(relation, cursor, only) if relation else [Refetch(name)]
        )

    def _alter_table(self, relation: Relation, cursor: NodeCursor, only: bool) -> list[Change]:
        cascade, actions, edits = cursor.has("CASCADE"), cursor.split(), LogicEdits(self.environment)
        columns, is_modelled = _altered_columns(relation, actions)
        converted = []
        if self.environment.dialect == "postgres":
            for action in actions:
                alter_logic(edits, relation.name, action.again())
                if conversion := conversion_in(action.again()):
                    converted += convert_column(self.resolver(cursor).evaluator(), relation, *conversion)
        altered = replace(_with_columns(relation, columns), logic=edits[relation.name])
        for write in (*converted, *fill_new_columns(self.resolver(cursor).evaluator(), relation, altered)):
            altered = filled(altered, write, self.findings.whole())
        changes = _redefined(relation, altered)
        if not only:
            pass_on(edits, relation)
        if changes and not only:  # Its partitions, and the tables that inherit from it, change alike.
            for child in filter(None, map(self.environment.relation, edits.descendants(relation.name))):
                changes += _redefined(child, _with_columns(child, _altered_columns(child, actions)[0]))
        changes += edits.changes()
        if cascade:
            return [*changes, Refetch()]
        return changes if is_modelled or relation.name.schema == TEMP_SCHEMA else [*changes, Refetch(relation.name)]


def _relation_kind(cursor: NodeCursor) -> RelationKind | None:
    if cursor.take("TABLE") or cursor.take("FOREIGN", "TABLE"):
        return "table"
    if cursor.take("MATERIALIZED", "VIEW"):
        return "materialized_view"
    return "view" if cursor.take("VIEW") else None


def _rename_column(table: TableName, relation: Relation | None, cursor: NodeCursor) -> list[Change]:
    cursor.take("COLUMN")
    cursor.take("IF", "EXISTS")
    column, *fields = cursor.qualified_name()
    cursor.expect("TO")
    to = cursor.name()
    if not fields:
        return [RenameColumn(table, column, to)]
    if relation is None or column not in relation.columns:
        return [Refetch(table)]
    renamed = row_fields.renamed(relation.columns[column], fields, to)
    return [Define(replace(relation, columns={**relation.columns, column: renamed}), is_new=False), Refetch(table)]


def _altered_columns(relation: Relation, actions: list[NodeCursor]) -> tuple[dict[str, str], bool]:
    """The columns that the actions leave, and whether every action is one that is modelled."""
    columns = dict(relation.columns)
    modelled = [_apply(action.again(), columns) for action in actions]
    return columns, all(modelled)


def _with_columns(relation: Relation, columns: dict[str, str]) -> Relation:
    contents = relation.contents
    if contents is not None:
        contents = replace(contents, origins={k: v for k, v in contents.origins.items() if k in columns})
    is_unordered = relation.has_partition_columns and columns.keys() - relation.columns.keys()
    return replace(
        relation, columns=columns, contents=contents, gaps=(lake.UNORDERED,) if is_unordered else relation.gaps
    )


def _redefined(before: Relation, after: Relation) -> list[Change]:
    is_same = list(after.columns.items()) == list(before.columns.items()) and after.contents == before.contents
    return [] if is_same else [Define(after, is_new=False)]


def _apply(action: NodeCursor, columns: dict[str, str]) -> bool:
    """Apply one action of an ALTER TABLE, and tell whether it is one that is modelled."""
    verb = action.next().key
    if verb not in ("ADD", "DROP", "ALTER"):
        return verb in _HARMLESS
    if not action.take("COLUMN") and at_table_constraint(action):
        return True
    _ = action.take("IF", "NOT", "EXISTS") or action.take("IF", "EXISTS")
    if action.peek() == ".":
        column, *fields = action.qualified_name()
        if column in columns:
            columns[column] = row_fields.altered(columns[column], fields, verb, action)
        return False
    if verb == "ADD":
        _add_column(action, columns)
    elif verb == "DROP":
        columns.pop(action.name(), None)
    elif (name := action.name()) in columns and (action.take("TYPE") or action.take("SET", "DATA", "TYPE")):
        columns[name] = type_text(action)
    return True


def _add_column(action: NodeCursor, columns: dict[str, str]) -> None:
    """Trino may end with FIRST, or with AFTER and a name."""
    name, data_type, names = action.name(), type_text(action), list(columns)
    if name in columns:
        return
    position, ending = len(names), action.until(())[-2:] if action.source.dialect == "trino" else []
    if len(ending) == 2 and ending[0].key == "AFTER" and ending[1].name in columns:
        position = names.index(ending[1].name) + 1
    elif ending and ending[-1].key == "FIRST":
        position = 0
    moved = {each: columns.pop(each) for each in names[position:]}
    columns |= {name: data_type} | moved
