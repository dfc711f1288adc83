"""A resolver that notes what names stand for, those that stand for nothing, and lists that do not line up."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from sqlglot import exp
from typing_extensions import override

from lineage.analysis.effects.changes import Applied, Row, RowChange
from lineage.analysis.errors import Opaque
from lineage.analysis.invocation import Passed
from lineage.analysis.observing.observations import Arbiter, FaultKind, Observations, SeenWrite, Site, Uses
from lineage.analysis.repair.placeholders import STAR, parts_of
from lineage.analysis.resolve.calls import Output
from lineage.analysis.resolve.overloads import Given, Match
from lineage.analysis.resolve.reshaping import grouping_keys
from lineage.analysis.resolve.scope import FromItem, Scope
from lineage.analysis.resolve.targets import WriteTarget
from lineage.analysis.resolve.writes import StatementResolver
from lineage.analysis.values import Field, Value
from lineage.model.catalog import Relation
from lineage.model.names import TableName, dotted

_COMPARE_ROWS = frozenset({"distinct", "except", "intersect", "union"})


class NameObserver(StatementResolver):
    @cached_property
    def seen(self) -> Observations:
        """For a bound text, notes that nobody reads."""
        observations = self._observations
        return Observations() if observations.is_bound(self.notes.source) else observations

    @cached_property
    def uses(self) -> Uses:
        return self._observations.uses[self.notes.source.sql]

    @property
    def _observations(self) -> Observations:
        assert self.environment.observations is not None
        return self.environment.observations

    def fault(self, kind: FaultKind, problem: str) -> None:
        self.seen.fault(kind, problem)

    def site(self, *name: str) -> Site:
        return Site(self.notes.source.sql, name)

    @override
    def unknown(self, code: str, detail: str) -> Value:
        if code in ("unknown_column", "ambiguous_column", "unknown_columns"):
            self.fault("line_up" if code == "unknown_columns" else "column", detail)
        return super().unknown(code, detail)

    @override
    def column(self, parts: list[str], scope: Scope) -> Value:
        value = super().column(parts, scope)
        self.seen.columns[self.site(*parts)].append(value)
        if value.origin:
            self.uses.columns.add(value.origin)
        return value

    @override
    def field_of(self, value: Value, name: str) -> Value:
        fields = value.members if value.members is not None else self.environment.fields_of(value.type)
        if fields and all(each.name != name for each in fields):
            self.fault("column", f"a row has no field {dotted(name)}")
        return super().field_of(value, name)

    @override
    def star(self, qualifier: list[str], scope: Scope, *, reading: bool = True) -> list[Field]:
        fields = super().star(qualifier, scope, reading=reading)
        self.uses.columns.update(each.value.origin for each in fields if each.value.origin)
        if reading and any(token.key in _COMPARE_ROWS for token in self.notes.source.tokens):
            self.seen.compared[self.site("DISTINCT or a set operation")].update(_names(fields))
        return fields

    @override
    def _common_names(self, left: list[FromItem], right: list[FromItem]) -> list[str]:
        names = super()._common_names(left, right)
        self.seen.compared[self.site("a NATURAL join")].update(names)
        return names

    @override
    def locate(self, parts: Sequence[str]) -> tuple[TableName, Relation | None]:
        name, relation = super().locate(parts)
        if relation is None:
            self.fault("relation", f"there is no relation {dotted(*parts)}")
        else:
            self.uses.relations.add(name)
            self.seen.relations[self.site(*parts)].add(name)
        return name, relation

    @override
    def query(self, node: exp.Expr, outer: Scope, *, in_exists: bool = False) -> list[Field]:
        fields = super().query(node, outer, in_exists=in_exists)
        if self.notes.source is self.seen.statement:
            self.seen.outputs = fields  # The outermost query is the last to end.
        return fields

    @override
    def _subquery(self, node: exp.Expr, scope: Scope) -> Value:
        value = super()._subquery(node, scope)
        if _are_known(fields := self.subqueries[id(node)]) and len(fields) != 1:
            self.fault("line_up", f"a subquery in an expression gives {len(fields)} columns")
        return value

    @override
    def _combined(self, branches: list[list[Field]]) -> list[Field]:
        widths = sorted({len(fields) for fields in branches if _are_known(fields)})
        if len(widths) > 1:
            self.fault("line_up", f"the branches of a set operation have {widths[0]} and {widths[-1]} columns")
        return super()._combined(branches)

    @override
    def renamed(self, fields: list[Field], names: Sequence[str]) -> list[Field]:
        if len(names) > len(fields) and _are_known(fields):
            self.fault("line_up", f"{len(names)} names are given to {len(fields)} columns")
        return super().renamed(fields, names)

    @override
    def _output(self, node: exp.Expr, fields: list[Field]) -> Value | None:
        if type(node) is exp.Column and len(parts := parts_of(node)) == 1:
            meant = {each.value.inputs for each in fields if each.name == parts[0]}
            if len(meant) > 1:
                self.fault("column", f"{dotted(*parts)} could be more than one output")
        return super()._output(node, fields)

    @override
    def _group(self, keys: Sequence[exp.Expr], targets: Sequence[exp.Expr], fields: list[Field], scope: Scope) -> None:
        """Once `t` has a column `day`, `SELECT date(at) AS day FROM t GROUP BY day` no longer groups by its output."""
        super()._group(keys, targets, fields, scope)
        names = {
            parts[0] for node in grouping_keys(keys) if type(node) is exp.Column and len(parts := parts_of(node)) == 1
        }
        for each in fields:
            is_key = each.name in names and each.value.kind in ("direct", "derived")
            if is_key and not self.findings.uses["group"].keys() >= set(each.value.inputs):
                self.fault("column", f"GROUP BY {each.name} means a table's column, and not the output of that name")

    @override
    def defining_query(self, view: Relation, *, in_view: bool = True) -> list[Field]:
        fields = super().defining_query(view, in_view=in_view)
        if self.trino and view.columns and _are_known(fields):  # Trino expands a view's star anew, and then compares.
            is_same = len(fields) == len(view.columns) and all(
                each.name in (None, name) for each, name in zip(fields, view.columns, strict=True)
            )
            if not is_same:
                self.fault("line_up", f"the query of the view {dotted(*view.name[1:])} no longer gives its columns")
        return fields

    @override
    def assign(self, target: WriteTarget, change: RowChange, column: str, value: Value) -> None:
        if known := target.item.named(column):
            self.uses.columns.update(filter(None, [known[0].value.origin]))
        elif not target.item.lookups():
            self.fault("column", f"{target.write.table.name} has no column {dotted(column)}")
        super().assign(target, change, column, value)

    @override
    def _inserted(
        self, target: WriteTarget, columns: Sequence[exp.Expr], fields: list[Field], rows: list[list[exp.Expr]]
    ) -> RowChange:
        """Without a list of columns, PostgreSQL takes fewer values than the table has columns. Trino does not."""
        is_listed = [parts_of(column)[0] for column in columns] != [STAR]
        wanted = len(columns) if is_listed else len(target.columns)
        fits = len(fields) == wanted or (len(fields) < wanted and not is_listed and not self.trino)
        if not fits and _are_known(fields) and not target.item.lookups():
            table = target.write.table.name
            self.fault("line_up", f"an INSERT into {table} has {len(fields)} values for {wanted} columns")
        return super()._inserted(target, columns, fields, rows)

    @override
    def make_change(self, target: WriteTarget, change: RowChange) -> Applied:
        applied = super().make_change(target, change)
        if table := applied.stored_in:
            generated = table.logic.generated.keys()
            named = (each for name in change.columns if name not in generated for each in target.item.named(name))
            stated = tuple(each.value.origin for each in named if each.value.origin)
            nulls = frozenset(name for name, value in applied.columns.items() if _is_null(value))
            self._observations.writes.append(
                SeenWrite(table.name, change.event, stated, dict(applied.columns), nulls, frozenset(change.defaulted))
            )
            is_copy = not change.obeys_rules  # It passes over generated columns.
            for column in () if is_copy else (change.columns.keys() - change.defaulted) & generated:
                self.fault("column", f"{dotted(table.name.name, column)} is generated, and cannot be set")
        return applied

    @override
    def _on_conflict(self, conflict: exp.Expr, target: WriteTarget, proposed: Row, outer: Scope) -> None:
        keys = self.values([key.this for key in conflict.args.get("conflict_keys") or []], Scope([target.item], outer))
        columns = frozenset(column.column for key in keys for column in key.inputs)
        if (name := None if columns else self._named_constraint()) or columns:
            self.seen.arbiters.add(Arbiter(target.write.table, columns, name))
        super()._on_conflict(conflict, target, proposed, outer)

    def _named_constraint(self) -> str | None:
        """The tree does not hold the name after ON CONFLICT ON CONSTRAINT."""
        tokens = self.notes.source.tokens
        for at in range(3, len(tokens)):
            if [token.key for token in tokens[at - 3 : at]] == ["conflict", "on", "constraint"]:
                return tokens[at].key or tokens[at].text.strip('"')
        return None

    @override
    def invoke(self, match: Match, given: Sequence[Given], others: Sequence[Value] = ()) -> Passed:
        signature = match.routine.signature
        self.uses.routines.add(signature)
        self.seen.calls[self.site(signature.name.name)].add(signature)
        return super().invoke(match, given, others)

    @override
    def procedure(self, node: exp.Expr, scope: Scope) -> list[Output]:
        try:
            return super().procedure(node, scope)
        except Opaque:
            self.fault("routine", f"no procedure {dotted(*parts_of(node))}() takes these arguments")
            raise


def _are_known(fields: list[Field]) -> bool:
    return not any(each.lookup for each in fields)


def _names(fields: list[Field]) -> list[str]:
    return [each.name for each in fields if each.name]


def _is_null(value: Value) -> bool:
    return value.kind == "constant" and value.text is not None and value.text.masked().lower() == "null"
