"""INSERT, UPDATE, DELETE and MERGE."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from lineage.analysis.effects.changes import Row, RowChange
from lineage.analysis.repair.placeholders import STAR, Placeholder, parts_of, placeholder_of
from lineage.analysis.resolve.expressions import unwrap
from lineage.analysis.resolve.scope import FromItem, Scope
from lineage.analysis.resolve.targets import TargetResolver, WriteTarget
from lineage.analysis.values import CONSTANT, UNKNOWN, Field, Value, computed, inputs_of, known_prefix
from lineage.model.names import dotted


class StatementResolver(TargetResolver):
    def write(self, node: exp.Expr, outer: Scope) -> list[Field]:
        table = node.this.this if type(node.this) is exp.Schema else node.this
        alias, returning = table.args.get("alias"), node.args.get("returning")
        target = self.target(parts_of(table), node.key)
        target.write.only = tuple(parts_of(table)) in self.notes.only_targets
        target.has_returning = returning is not None
        if alias and (name := parts_of(alias)[0]):
            target.item.alias, target.item.table = name, None
        handlers = {"insert": self._insert, "update": self._update, "delete": self._delete, "merge": self._merge}
        visible = handlers[node.key](node, target, outer)
        self.record(target, has_branches=node.key == "merge" or len(target.results) > 1)
        return self._returning(returning, target, Scope(visible, outer)) if returning else []

    def _inserted(
        self, target: WriteTarget, columns: Sequence[exp.Expr], fields: list[Field], rows: list[list[exp.Expr]]
    ) -> RowChange:
        """`rows` holds the cells of a VALUES list, which may say DEFAULT."""
        names = [parts_of(column)[0] for column in columns]
        known = known_prefix(fields)
        if names == [STAR]:
            names = target.columns[: len(known)] if len(known) == len(fields) else target.columns
        if len(names) != len(known) or len(known) != len(fields):
            table = dotted(*target.write.table[1:])
            self.findings.gap("unknown_columns", f"the values could not be lined up with the columns of {table}")
        change = RowChange("insert")
        for at, name in enumerate(names):  # A column is named twice when two of its fields are set.
            self.assign(target, change, name, known[at].value if at < len(known) else UNKNOWN)
        for cells in rows:
            # After `t.*` the positions are not those of the cells, so any column may be meant.
            meant = (
                names if len(cells) != len(names) else [n for n, c in zip(names, cells, strict=True) if _is_default(c)]
            )
            change.defaulted.update(meant if any(map(_is_default, cells)) else ())
        return change

    def _insert(self, node: exp.Expr, target: WriteTarget, outer: Scope) -> list[FromItem]:
        fields = self.query(node.expression, outer)
        change = self._inserted(target, node.this.expressions, fields, _rows_of_values(node.expression))
        applied = self.make_change(target, change)
        if conflict := node.args.get("conflict"):
            self._on_conflict(conflict, target, {**change.columns, **applied.new}, outer)
        return [target.item]

    def _on_conflict(self, conflict: exp.Expr, target: WriteTarget, proposed: Row, outer: Scope) -> None:
        """EXCLUDED is the row that would have been inserted, after its defaults and its BEFORE triggers."""
        own = Scope([target.item], outer)
        keys = self.values([key.this for key in conflict.args.get("conflict_keys") or []], own)
        self.filter(conflict.args.get("index_predicate"), own)
        excluded = [Field(name, proposed.get(name, CONSTANT)) for name in target.columns or proposed]
        scope = Scope([target.item, FromItem("excluded", excluded, qualified_only=True)], outer)
        change = self._assignments(conflict.expressions, target, scope)
        self.filter(conflict.args.get("where"), scope)
        if change.columns:
            self.make_change(target, change)
        if self.findings.inferred.followed:
            self._conflict_decides(target, keys, proposed)

    def _conflict_decides(self, target: WriteTarget, keys: list[Value], proposed: Row) -> None:
        """Which rows conflict decides what the definitions around the statement do, so the key's columns join."""
        names = [column.column for column in inputs_of(keys)]
        if not keys and target.named:
            names = [column for key in target.named.logic.unique_keys for column in key]
        stored = [each.value for name in names for each in target.item.named(name)]
        self.findings.use("join", inputs_of([*keys, *stored, *(proposed[name] for name in names if name in proposed)]))

    def _update(self, node: exp.Expr, target: WriteTarget, outer: Scope) -> list[FromItem]:
        clause = node.args.get("from_")
        scope = Scope([target.item, *(self.relation(clause.this, outer, []) if clause else [])], outer)
        change = self._assignments(node.expressions, target, scope)
        self.filter(node.args.get("where"), scope, may_join=True)
        self.make_change(target, change)
        return scope.items

    def _delete(self, node: exp.Expr, target: WriteTarget, outer: Scope) -> list[FromItem]:
        using, named = node.args.get("using"), target.named
        may_keep_rows = named is not None and (named.kind == "view" or named.logic.triggers or named.logic.rules)
        target.write.empties = not (using or node.args.get("where") or may_keep_rows)
        scope = Scope([target.item, *(self.relation(using[0], outer, []) if using else [])], outer)
        self.filter(node.args.get("where"), scope, may_join=True)
        self.make_change(target, RowChange("delete"))
        return scope.items

    def _merge(self, node: exp.Expr, target: WriteTarget, outer: Scope) -> list[FromItem]:
        source = self.relation(node.args["using"], outer, [])
        self.join_condition(node.args["on"], Scope([target.item, *source], outer), "inner")
        for when in node.args["whens"].expressions:
            unmatched = [target.item] if when.args.get("source") else source
            scope = Scope([target.item, *source] if when.args.get("matched") else unmatched, outer)
            self.filter(when.args.get("condition"), scope)
            if change := self._merge_action(when.args["then"], target, scope):
                self.make_change(target, change)
        return [*source, target.item]

    def _merge_action(self, action: exp.Expr, target: WriteTarget, scope: Scope) -> RowChange | None:
        if type(action) is exp.Update:
            return self._assignments(action.expressions, target, scope)
        if type(action) is exp.Insert:
            cells = action.expression.expressions
            return self._inserted(target, action.this.expressions, self.targets(cells, scope), [cells])
        return RowChange("delete") if action.name.upper() == "DELETE" else None

    def _assignments(self, nodes: Sequence[exp.Expr], target: WriteTarget, scope: Scope) -> RowChange:
        change = RowChange("update")
        for node in nodes:
            [cell] = node.expression.expressions
            if placeholder_of(node.this) == Placeholder.ROW:
                columns, values, cells = node.this.expressions, self._row_values(cell.this, scope), _elements(cell.this)
            else:
                columns, values, cells = [node.this], [self.labelled(cell.this, cell.args["alias"], scope)], [cell]
            if len(values) != len(columns):
                unknown = self.unknown("unknown_columns", "a row could not be lined up with its columns")
                values = [unknown] * len(columns)
            for column, value in zip(columns, values, strict=True):
                self._assignment(column, value, target, change, scope)
            defaulted = (column for column, each in zip(columns, cells, strict=False) if _is_default(each))
            change.defaulted.update(parts_of(column)[0] for column in defaulted if not placeholder_of(column))
        return change

    def _assignment(self, column: exp.Expr, value: Value, target: WriteTarget, change: RowChange, scope: Scope) -> None:
        if placeholder_of(column) == Placeholder.SLICE:  # `SET a[i] = x` keeps the rest of the old `a`
            column, *subscripts = column.expressions
            old = self.column(parts_of(column), Scope([target.item], None))
            value = computed("SUBSCRIPT", [value, old, *self.values(subscripts, scope)], old.type)
        self.assign(target, change, parts_of(column)[0], value)

    def _row_values(self, node: exp.Expr, scope: Scope) -> list[Value]:
        if isinstance(query := unwrap(node), exp.Query):
            return [each.value for each in known_prefix(self.query(query, scope))]
        return [each.value for element in _elements(node) for each in self.expanded(element, scope)]

    def _returning(self, clause: exp.Expr, target: WriteTarget, scope: Scope) -> list[Field]:
        rows, *targets = clause.expressions
        old, target.item.fields = target.item.fields, self.returned_fields(target)
        taken = {item.alias for item in scope.items}
        for name, fields in zip(parts_of(rows), (old, target.item.fields), strict=True):
            if name not in taken:
                scope.items.append(FromItem(name, fields, qualified_only=True, is_table=True))
        return self.targets(targets, scope)


def _elements(row: exp.Expr) -> list[exp.Expr]:
    row = unwrap(row)
    return row.expressions if placeholder_of(row) == Placeholder.ROW else [row]


def _rows_of_values(query: exp.Expr) -> list[list[exp.Expr]]:
    """The cells of each row of `VALUES (...), (...)`, and none for any other query."""
    while type(query) in (exp.Subquery, exp.Paren):
        query = query.this
    first = next(iter(query.expressions), None) if type(query) is exp.Select else None
    return (
        [row.expressions for row in first.expressions] if first and placeholder_of(first) == Placeholder.VALUES else []
    )


def _is_default(cell: exp.Expr) -> bool:
    return placeholder_of(unwrap(cell.this if type(cell) is exp.Alias else cell)) == Placeholder.DEFAULT
