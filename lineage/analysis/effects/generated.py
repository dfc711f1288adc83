"""Generated columns. Their inputs are other columns of the same row, so provenance passes through those."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from lineage.analysis.effects.changes import Row, row_from
from lineage.analysis.effects.evaluator import Evaluator, followed, own_row
from lineage.analysis.environment import Environment
from lineage.analysis.findings import Findings
from lineage.analysis.values import Field, Value, computed, inputs_of
from lineage.model.catalog import TEMP_SCHEMA, BaseColumn, Relation
from lineage.model.names import TableName


class Generated(NamedTuple):
    column: str
    stored: Value  # for `total AS (net + tax)`, from the table's own `net` and `tax`
    flowing: Value  # from what the statement put in those, as a trigger then finds it in NEW


def regenerated(
    evaluator: Evaluator, holder: Relation, named: TableName, new: Row, changed: Collection[str] | None
) -> Iterator[Generated]:
    """The generated columns of `holder` that use one of `changed`, or with None all of them.

    `holder` may be a partition, whose rows count for the table that was `named`.
    """
    own = {name: Value((BaseColumn(named, name),), "direct", type=value.type) for name, value in new.items()}
    for column, expression in holder.logic.generated.items():
        if column not in new or not (changed is None or uses_any(evaluator, holder, column, changed)):
            continue
        with evaluator.following(followed("generated_column", holder.name, column)) as inner:
            stored = inner.value(holder, expression, own_row(holder.name, own), reading=False)
            operands = [
                new[each.column] if each.table == named and each.column in new else Value((each,), "direct")
                for each in stored.inputs
            ]
            flowing = stored._replace(inputs=inputs_of(operands), type=new[column].type, origin=None, used_only=())
            inner.findings.use("read", flowing.inputs)
        yield Generated(column, flowing if named.schema == TEMP_SCHEMA else stored, flowing)


def uses_any(evaluator: Evaluator, table: Relation, column: str, others: Collection[str]) -> bool:
    """Whether a generated column uses any of `others`. One whose expression is not known may use all."""
    trial = evaluator.on_trial()
    own = row_from(trial.resolver().table_fields(table.name, table))
    value = trial.value(table, table.logic.generated[column], own_row(table.name, own))
    return bool(trial.findings.gaps) or any(each.column in others for each in value.inputs if each.table == table.name)


def with_virtual_columns(evaluator: Evaluator, table: Relation, fields: list[Field]) -> list[Field]:
    """A virtual column is computed when it is read, so reading it reads the columns that it uses."""
    row, found = row_from(fields), []
    for each in fields:
        if each.name in table.logic.virtual and (expression := table.logic.generated.get(each.name)) is not None:
            trial = evaluator.on_trial(followed("generated_column", table.name, each.name))
            value = trial.value(table, expression, own_row(table.name, row))
            evaluator.findings.gaps.update(trial.findings.gaps)
            value = computed(value.transformation, (each.value, value), each.value.type)._replace(text=value.text)
            each = Field(each.name, value._replace(origin=each.value.origin))
        found.append(each)
    return found


def list_virtual_columns(environment: Environment, findings: Findings) -> None:
    """Add those that were read to `followed`. When their table was scanned, it was not yet known which would be."""
    read = findings.whole().uses["read"]
    for name in dict.fromkeys(column.table for column in read):
        table = environment.relation(name)
        for column in table.logic.virtual if table else ():
            if BaseColumn(name, column) in read:
                findings.follow(followed("generated_column", name, column))
