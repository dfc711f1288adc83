"""Trino's MATCH_RECOGNIZE and PIVOT, which make a relation with other columns of the one before them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial

from sqlglot import exp

from lineage.analysis.repair.placeholders import Placeholder, parts_of, placeholder_of
from lineage.analysis.resolve.expressions import unwrap
from lineage.analysis.resolve.joins import JoinResolver
from lineage.analysis.resolve.names import engine_name
from lineage.analysis.resolve.scope import Scope
from lineage.analysis.values import Field, Value, computed, inputs_of, unknown_columns, used_only
from lineage.model.catalog import BaseColumn


class ReshapingResolver(JoinResolver):
    @abstractmethod
    def targets(self, nodes: Sequence[exp.Expr], scope: Scope, *, reading_stars: bool = True) -> list[Field]: ...

    def match_recognize(self, node: exp.Expr, outer: Scope) -> list[Field]:
        relation, partition, order, pattern, *all_rows = node.expressions
        scope = Scope(self.relation(relation, outer, []), outer)
        keys = [Field(engine_name(self, key), self.value(key, scope)) for key in partition.expressions]
        ordered = [Field(engine_name(self, key), self.value(key, scope)) for key in order.expressions]
        self.findings.use("group", inputs_of(each.value for each in keys))
        self.findings.use("sort", inputs_of(each.value for each in ordered))
        measures, definitions, variables = pattern.expressions
        labelled = self.pattern_scope(variables, scope)
        for definition in definitions.expressions:
            self.filter(definition, labelled)
        measured = self.targets(measures.expressions, labelled)
        if not all_rows:
            return keys + measured
        listed = {each.name for each in keys + ordered}
        return keys + ordered + measured + [each for each in scope.visible() if each.name not in listed]

    def pivot(self, node: exp.Expr, outer: Scope) -> list[Field]:
        """`sum(a) FOR k IN (1 AS one)` gives the column `sum(a) FILTER (WHERE k = 1) AS one`."""
        relation, aggregations, keys, values, *grouping = node.expressions
        scope = Scope(self.relation(relation, outer, []), outer)
        fields = self._grouping_columns(grouping, scope)
        chosen_by = self.values(keys.expressions, scope)
        results = [
            Field(_alias(node), _filtered(each.value, chosen_by))
            for node, each in zip(aggregations.expressions, self.targets(aggregations.expressions, scope), strict=False)
        ]
        self.findings.spend(len(values.expressions) * len(results))
        for value in map(_alias, values.expressions):
            if value:
                fields += [each.renamed(f"{value}_{each.name}" if each.name else value) for each in results]
            elif not any(each.lookup for each in fields):
                fields.append(unknown_columns(partial(self._named_by_literal, results)))
        return fields

    def _grouping_columns(self, grouping: Sequence[exp.Expr], scope: Scope) -> list[Field]:
        """Grouping sets may name one key several times, as `region` and as `s.region`, and it gives one column.

        Whether two expressions of the same inputs are one key may depend on their literals, which a shape lacks. Then
        the number of columns is not known, and neither are the places of those that follow.
        """
        columns: dict[tuple[str | None, tuple[BaseColumn, ...]], Field] = {}
        is_count_known = True
        for key in grouping_keys(grouping):
            field = Field(engine_name(self, key), self.value(key, scope))
            self.findings.use("group", field.value.inputs)
            identity = (field.name, field.value.inputs)
            is_count_known &= identity not in columns or type(key) is exp.Column
            if is_count_known or field.name:
                columns.setdefault(identity, field)
            else:
                columns.setdefault((None, ()), unknown_columns())
        return list(columns.values())

    def _named_by_literal(self, results: list[Field], name: str) -> Value:
        """`IN (1, 2)` gives the columns `1` and `2`. A shape has neither those literals nor their number."""
        fitting = [each.value for each in results if not each.name or name.endswith(f"_{each.name}")]
        return fitting[0] if len(fitting) == 1 else self.unknown("unknown_column", "the PIVOT may have no such column")


def grouping_keys(nodes: Sequence[exp.Expr]) -> Iterator[exp.Expr]:
    """`a`, `b` and `c`, of `GROUP BY a, ROLLUP ((b, c))`."""
    for node in map(unwrap, nodes):
        if placeholder_of(node) in (Placeholder.GROUPING_SET, Placeholder.ROW):
            yield from grouping_keys([each.this if type(each) is exp.Alias else each for each in node.expressions])
        else:
            yield node


def _alias(node: exp.Expr) -> str:
    return parts_of(node.args["alias"])[0]


def _filtered(aggregate: Value, keys: list[Value]) -> Value:
    both = computed(aggregate.transformation, [aggregate, *keys], aggregate.type)
    return both._replace(text=aggregate.text, used_only=used_only([aggregate], keys))
