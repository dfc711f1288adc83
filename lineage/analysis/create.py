"""CREATE TABLE, CREATE VIEW and CREATE MATERIALIZED VIEW."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from sqlglot import exp

from lineage.analysis.declarations.alterations import view_options
from lineage.analysis.declarations.columns import TableDeclaration, at_table_constraint
from lineage.analysis.declarations.edits import LogicEdits
from lineage.analysis.environment import Environment
from lineage.analysis.findings import Findings, FoundWrite
from lineage.analysis.observing.operands import resolver_for
from lineage.analysis.parse import parse
from lineage.analysis.repair.placeholders import RepairNotes
from lineage.analysis.report import ResolvedStatement
from lineage.analysis.resolve.scope import Scope
from lineage.analysis.resolve.writes import StatementResolver
from lineage.analysis.temporary import filled
from lineage.analysis.tokens import NodeCursor, SqlText, quoted
from lineage.analysis.types import Type, read_type, spell
from lineage.analysis.values import Field, known_prefix
from lineage.model import lake
from lineage.model.catalog import TEMP_SCHEMA, Change, Contents, Define, Refetch, Relation
from lineage.model.names import TableName, dotted

RelationKind = Literal["table", "view", "materialized_view"]

_OPERATIONS = {"table": "create_table_as", "view": "create_view", "materialized_view": "create_materialized_view"}
_NO_DATA = ("WITH", "NO", "DATA")
_ENDINGS = (
    ("WITH", "DATA"),
    _NO_DATA,
    ("WITH", "CHECK", "OPTION"),
    ("WITH", "LOCAL", "CHECK", "OPTION"),
    ("WITH", "CASCADED", "CHECK", "OPTION"),
)


class CreateAnalyzer:
    def __init__(self, environment: Environment, findings: Findings | None = None, scope: Scope | None = None) -> None:
        self.environment = environment
        self.findings = findings or Findings()
        self.scope = scope or Scope([], None)  # Inside a routine, it has the variables.

    def resolver(self, cursor: NodeCursor) -> StatementResolver:
        return resolver_for(self.environment, RepairNotes(cursor.source), self.findings)

    def resolve(self, cursor: NodeCursor) -> tuple[exp.Expr, list[Field]]:
        tree, notes = parse(cursor)
        if notes.branch not in (None, "main"):
            self.findings.gap(
                "branch", f"it writes to the branch {notes.branch}, which a read of the table does not see"
            )
        for routine in notes.functions:
            self.environment.inline_routines.setdefault(routine.name.name, []).append(routine)
        return tree, resolver_for(self.environment, notes, self.findings).query(tree, self.scope)

    def persistence(self, cursor: NodeCursor) -> bool:
        """Step over TEMPORARY, UNLOGGED and their kind, and tell whether the relation is temporary."""
        if cursor.peek() in ("TEMP", "TEMPORARY"):
            cursor.take_any(("GLOBAL", "LOCAL"))
        is_keyword = cursor.peek_name() is not None and cursor.peek() != "FROM"  # `SELECT a INTO temp FROM t`
        return is_keyword and cursor.take_any(("TEMP", "TEMPORARY", "UNLOGGED")) in ("TEMP", "TEMPORARY")

    def create_relation(
        self, cursor: NodeCursor, kind: RelationKind, *, temporary: bool, recursive: bool
    ) -> ResolvedStatement:
        optional = cursor.take("IF", "NOT", "EXISTS")
        name = self.environment.new_name(cursor.qualified_name(), temporary=temporary)
        exists = optional and self.environment.relation(name) is not None
        if exists and self.environment.dialect == "postgres":
            return ResolvedStatement("ddl")
        elements = cursor.group().split() if cursor.key == "(" else None
        options = NodeCursor(cursor.until(("AS",)), cursor.source)
        if not cursor.take("AS"):
            statement = self._create_table(name, elements, options)
        else:
            columns = [element.name() for element in elements or []]
            query, ending = _split_ending(cursor)
            statement = self.create_as(name, kind, columns, _recursive(name, columns, query) if recursive else query)
            statement.with_no_data = ending == _NO_DATA
        statement.if_not_exists = optional
        if self.environment.dialect == "postgres":
            statement.changes = self._with_logic(statement.changes, elements or [], options)
        else:
            statement.changes = [_as_trino_makes_it(change, options) for change in statement.changes]
        if exists:  # Trino's catalog is read after the statement has run
            self.findings.gap("conditional", f"{dotted(*name[1:])} is in the catalog, and may have been there before")
            statement.changes = [Refetch(name)]
        drop, empty = _on_commit(options, "DROP"), _on_commit(options, "DELETE")
        statement.changes = [Define(c.relation, drop, empty) if isinstance(c, Define) else c for c in statement.changes]
        return statement

    def _with_logic(self, changes: list[Change], elements: list[NodeCursor], options: NodeCursor) -> list[Change]:
        """The changes that define a relation, with the defaults, keys, parents and options that it declares."""
        [change] = changes
        if not isinstance(change, Define):
            return changes
        relation, edits, options = change.relation, LogicEdits(self.environment), options.again()
        if relation.kind == "table":
            TableDeclaration(edits, relation.name).create([each.again() for each in elements], options)
        elif relation.kind == "view":  # CREATE OR REPLACE keeps its triggers, rules and owner, but not its options.
            edits.update(relation.name, security_invoker=False)
            if options.key == "WITH":
                view_options(edits, relation.name, options)
        return [Define(replace(relation, logic=edits.take(relation.name))), *edits.changes()]

    def create_as(
        self, name: TableName, kind: RelationKind, columns: list[str], query: NodeCursor
    ) -> ResolvedStatement:
        fields = self.resolver(query).renamed(self.resolve(query)[1], columns)
        if kind == "view" and any(each.schema == TEMP_SCHEMA for each in self.findings.bindings):
            name = name._replace(schema=TEMP_SCHEMA)  # a view of a temporary relation is temporary
        values = {each.name or f"_col{at}": each.value for at, each in enumerate(fields) if not each.lookup}
        types = {
            column: spell(value.type if value.origin or _is_nested(value.type) else None, self.environment.dialect)
            for column, value in values.items()
        }
        relation = Relation(name, kind, types)
        write = FoundWrite(name, None, _OPERATIONS[kind], values)
        if kind != "table":
            bindings = dict(self.findings.bindings) if self.environment.dialect == "postgres" else {}
            sql = query.source.text(query.nodes)
            relation = replace(relation, sql=sql, search_path=self.environment.search_path, bindings=bindings)
        elif name.schema == TEMP_SCHEMA:
            relation = filled(replace(relation, contents=Contents()), write, self.findings)
        self.findings.writes.append(write)
        change = Define(relation) if len(known_prefix(fields)) == len(fields) else Refetch(name)
        return ResolvedStatement("ddl" if kind == "view" else "write", target=write, changes=[change])

    def _create_table(
        self, name: TableName, elements: list[NodeCursor] | None, options: NodeCursor
    ) -> ResolvedStatement:
        parts = [*self._inherited(options), *map(self._element, [] if _is_derived(options) else elements or [])]
        columns = {column: data_type for part in parts for column, data_type in (part or {}).items()}
        contents = Contents() if name.schema == TEMP_SCHEMA else None
        change: Change = Refetch(name) if None in parts else Define(Relation(name, "table", columns, contents=contents))
        write = FoundWrite(name, None, "create_table")
        self.findings.writes.append(write)
        return ResolvedStatement("ddl", target=write, changes=[change])

    def _inherited(self, options: NodeCursor) -> list[dict[str, str] | None]:
        """The columns of the tables in INHERITS or PARTITION OF, or of the type in OF."""
        options = options.again()
        if options.take("PARTITION", "OF"):
            return [self._columns_of(options)]
        if options.take("OF"):
            members = self.environment.fields_of(read_type(options))
            return [{name or "": spell(each, self.environment.dialect) for name, each in members} if members else None]
        return [self._columns_of(parent) for parent in options.group().split()] if options.take("INHERITS") else []

    def _element(self, element: NodeCursor) -> dict[str, str] | None:
        if element.take("LIKE"):
            return self._columns_of(element)
        if at_table_constraint(element):
            return {}
        return {element.name(): type_text(element)}

    def _columns_of(self, cursor: NodeCursor) -> dict[str, str] | None:
        relation = self.environment.find(cursor.qualified_name())
        return dict(relation.columns) if relation else None


def _as_trino_makes_it(change: Change, options: NodeCursor) -> Change:
    """A materialized view starts out unfilled. `partitioned_by` may be Hive's, or Delta Lake's, which appends."""
    if not isinstance(change, Define):
        return change
    is_partitioned = any(item.name == "partitioned_by" for node in options.nodes for item in node.items)
    gaps: tuple[tuple[str, str], ...] = (lake.UNREFRESHED,) if change.relation.kind == "materialized_view" else ()
    gaps += (lake.MAY_LAPSE,) if lake.may_lapse(node.key for node in options.nodes) else ()
    return Define(replace(change.relation, has_partition_columns=is_partitioned, gaps=gaps))


def type_text(cursor: NodeCursor) -> str:
    start = cursor.at
    read_type(cursor)
    return cursor.source.text(cursor.nodes[start : cursor.at])


def _is_nested(data_type: Type | None) -> bool:
    return data_type is not None and bool(data_type.members or data_type.qualifier)


def _is_derived(options: NodeCursor) -> bool:
    return options.key == "OF" or (options.key == "PARTITION" and options.peek() == "OF")


def _on_commit(options: NodeCursor, action: str) -> bool:
    keys = [node.key for node in options.nodes]
    return any(keys[at : at + 2] == ["COMMIT", action] for at in range(len(keys)))


def _split_ending(cursor: NodeCursor) -> tuple[NodeCursor, tuple[str, ...]]:
    """The query after AS, and the words after it, such as WITH NO DATA."""
    nodes = cursor.until(())
    for ending in _ENDINGS:
        if tuple(node.key for node in nodes[-len(ending) :]) == ending:
            return NodeCursor(nodes[: -len(ending)], cursor.source), ending
    return NodeCursor(nodes, cursor.source), ()


def _recursive(name: TableName, columns: list[str], query: NodeCursor) -> NodeCursor:
    """CREATE RECURSIVE VIEW is short for a view of a recursive CTE of the same name."""
    view, names, body = quoted(name.name), ", ".join(map(quoted, columns)), query.source.text(query.nodes)
    return SqlText(f"WITH RECURSIVE {view} ({names}) AS ({body}) TABLE {view}", query.source.dialect).cursor()
