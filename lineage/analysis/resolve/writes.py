"""INSERT, UPDATE, DELETE and MERGE."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from lineage.analysis.findings import Findings, FoundWrite
from lineage.analysis.repair.placeholders import STAR, Placeholder, parts_of, placeholder_of
from lineage.analysis.resolve.expressions import unwrap
from lineage.analysis.resolve.queries import QueryResolver
from lineage.analysis.resolve.scope import FromItem, Scope
from lineage.analysis.resolve.unfollowed import note_writing
from lineage.analysis.values import CONSTANT, UNKNOWN, Field, Value, computed, either, known_prefix
from lineage.model.catalog import TEMP_SCHEMA, Relation
from lineage.model.names import dotted


@dataclass(slots=True)
class WriteTarget:
    write: FoundWrite
    item: FromItem
    stored_as: dict[str, str] | None = None  # for a view, the table's column behind each of its own

    @property
    def columns(self) -> list[str]:
        return [each.name for each in self.item.fields if each.name]


class StatementResolver(QueryResolver):
    def write(self, node: exp.Expr, outer: Scope) -> list[Field]:
        table = node.this.this if type(node.this) is exp.Schema else node.this
        alias = table.args.get("alias")
        target = self.target(parts_of(table), node.key)
        target.write.only = tuple(parts_of(table)) in self.notes.only_targets
        if alias and (name := parts_of(alias)[0]):
            target.item.alias, target.item.table = name, None
        handlers = {"insert": self._insert, "update": self._update, "delete": self._delete, "merge": self._merge}
        visible = handlers[node.key](node, target, outer)
        self.findings.writes.append(target.write)
        # What RETURNING, a later CTE or the outer statement goes on to read cannot reach this write.
        target.write.upstream = self.findings.tables_read()
        if target.write.table.schema == TEMP_SCHEMA:
            target.item.fields = [_after(each, target.write) for each in target.item.fields]
        return self._returning(node.args.get("returning"), target, Scope(visible, outer))

    def target(self, parts: Sequence[str], operation: str) -> WriteTarget:
        name, relation = self.locate(parts)
        is_stored = relation is None or (relation.kind != "view" and name.schema != TEMP_SCHEMA)
        # An INSERT that reads none of its target's columns does not have the target upstream.
        reads_rows = operation in ("update", "delete", "merge")
        resolver = self if reads_rows else StatementResolver(self.environment, self.notes, Findings())
        fields = self.table_fields(name, relation) if is_stored else resolver.scan(name, relation)
        target = WriteTarget(FoundWrite(name, relation, operation), FromItem(name.name, fields, name, is_table=True))
        if relation and relation.kind == "view":
            self._through_view(target, relation)
        for written in filter(None, (relation, target.write.relation)):
            note_writing(self.environment, self.findings, written, operation)
        return target

    def _through_view(self, target: WriteTarget, view: Relation) -> None:
        """A write to a view of one table goes to that table."""
        findings = Findings()
        fields = StatementResolver(self.environment.with_views_opened(), self.notes, findings).scan(view.name, view)
        is_simple = len(findings.tables) == 1 and not (findings.joins or findings.uses["group"] or findings.gaps)
        plain = {e.name: e.value.inputs[0].column for e in fields if e.name and _is_one_column(e.value)}
        self.findings.views |= findings.views
        if is_simple and plain and not any(each.value.kind in ("aggregation", "window") for each in fields):
            [table] = findings.tables
            target.write.table, target.write.relation, target.stored_as = table, self.environment.relation(table), plain
        else:
            self.findings.gap("write_through_view", f"a trigger or rule decides what {dotted(*view.name[1:])} writes")

    def assign(self, target: WriteTarget, column: str, value: Value) -> None:
        if not target.item.named(column) and not target.item.lookups():
            self.findings.gap("unknown_column", f"{dotted(*target.write.table[1:])} has no column {dotted(column)}")
        if target.stored_as is not None:
            if column not in target.stored_as:
                self.findings.gap("write_through_view", f"a trigger or rule decides where {dotted(column)} is written")
                return
            column = target.stored_as[column]
        columns = target.write.columns
        columns[column] = either((columns[column], value)) if column in columns else value

    def _insert_fields(self, target: WriteTarget, columns: Sequence[exp.Expr], fields: list[Field]) -> dict[str, Value]:
        names = [parts_of(column)[0] for column in columns]
        known = known_prefix(fields)
        if names == [STAR]:
            names = target.columns[: len(known)] if len(known) == len(fields) else target.columns
        if len(names) != len(known) or len(known) != len(fields):
            table = dotted(*target.write.table[1:])
            self.findings.gap("unknown_columns", f"the values could not be lined up with the columns of {table}")
        inserted: dict[str, list[Value]] = {}  # a column is named twice when two of its fields are set
        for at, name in enumerate(names):
            inserted.setdefault(name, []).append(known[at].value if at < len(known) else UNKNOWN)
            self.assign(target, name, inserted[name][-1])
        return {name: either(values) for name, values in inserted.items()}

    def _insert(self, node: exp.Expr, target: WriteTarget, outer: Scope) -> list[FromItem]:
        inserted = self._insert_fields(target, node.this.expressions, self.query(node.expression, outer))
        if conflict := node.args.get("conflict"):
            own = Scope([target.item], outer)
            self.values([key.this for key in conflict.args.get("conflict_keys") or []], own)
            self.filter(conflict.args.get("index_predicate"), own)
            proposed = [Field(name, inserted.get(name, CONSTANT)) for name in target.columns or inserted]
            scope = Scope([target.item, FromItem("excluded", proposed, qualified_only=True)], outer)
            self._assignments(conflict.expressions, target, scope)
            self.filter(conflict.args.get("where"), scope)
        return [target.item]

    def _update(self, node: exp.Expr, target: WriteTarget, outer: Scope) -> list[FromItem]:
        clause = node.args.get("from_")
        scope = Scope([target.item, *(self.relation(clause.this, outer, []) if clause else [])], outer)
        self._assignments(node.expressions, target, scope)
        self.filter(node.args.get("where"), scope, may_join=True)
        return scope.items

    def _delete(self, node: exp.Expr, target: WriteTarget, outer: Scope) -> list[FromItem]:
        using = node.args.get("using")
        target.write.empties = not (using or node.args.get("where"))
        scope = Scope([target.item, *(self.relation(using[0], outer, []) if using else [])], outer)
        self.filter(node.args.get("where"), scope, may_join=True)
        return scope.items

    def _merge(self, node: exp.Expr, target: WriteTarget, outer: Scope) -> list[FromItem]:
        source = self.relation(node.args["using"], outer, [])
        self.join_condition(node.args["on"], Scope([target.item, *source], outer), "inner")
        for when in node.args["whens"].expressions:
            unmatched = [target.item] if when.args.get("source") else source
            scope = Scope([target.item, *source] if when.args.get("matched") else unmatched, outer)
            self.filter(when.args.get("condition"), scope)
            action = when.args["then"]
            if type(action) is exp.Update:
                self._assignments(action.expressions, target, scope)
            elif type(action) is exp.Insert:
                fields = self.targets(action.expression.expressions, scope)
                self._insert_fields(target, action.this.expressions, fields)
        return [*source, target.item]

    def _assignments(self, nodes: Sequence[exp.Expr], target: WriteTarget, scope: Scope) -> None:
        for node in nodes:
            [cell] = node.expression.expressions
            if placeholder_of(node.this) == Placeholder.ROW:
                columns, values = node.this.expressions, self._row_values(cell.this, scope)
            else:
                columns, values = [node.this], [self.labelled(cell.this, cell.args["alias"], scope)]
            if len(values) != len(columns):
                values = [self.unknown("unknown_columns", "a row could not be lined up with its columns")] * len(
                    columns
                )
            for column, value in zip(columns, values, strict=True):
                self._assignment(column, value, target, scope)

    def _assignment(self, column: exp.Expr, value: Value, target: WriteTarget, scope: Scope) -> None:
        if placeholder_of(column) == Placeholder.SLICE:  # `SET a[i] = x` keeps the rest of the old `a`
            column, *subscripts = column.expressions
            old = self.column(parts_of(column), Scope([target.item], None))
            value = computed("SUBSCRIPT", [value, old, *self.values(subscripts, scope)])
        self.assign(target, parts_of(column)[0], value)

    def _row_values(self, node: exp.Expr, scope: Scope) -> list[Value]:
        node = unwrap(node)
        if isinstance(node, exp.Query):
            return [each.value for each in known_prefix(self.query(node, scope))]
        elements = node.expressions if placeholder_of(node) == Placeholder.ROW else [node]
        return [each.value for element in elements for each in self.expanded(element, scope)]

    def _returning(self, clause: exp.Expr | None, target: WriteTarget, scope: Scope) -> list[Field]:
        if clause is None:
            return []
        rows, *targets = clause.expressions
        taken = {item.alias for item in scope.items}
        for name in parts_of(rows):
            if name not in taken:
                scope.items.append(FromItem(name, target.item.fields, qualified_only=True, is_table=True))
        return self.targets(targets, scope)


def _after(column: Field, write: FoundWrite) -> Field:
    """A temporary table's column, with what has just been written to it."""
    written = write.columns.get(column.name or "")
    return column if written is None else Field(column.name, either((column.value, written)))


def _is_one_column(value: Value) -> bool:
    return value.kind == "direct" and len(value.inputs) == 1
