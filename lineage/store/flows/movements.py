"""What a statement does with the values of columns: which it returns, which it copies, and which it only uses."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lineage.graph.rows import Period
from lineage.model.caching import cache_within, size_of
from lineage.model.execution import Execution, Shape
from lineage.model.lineage import ColumnLineage, Lineage, SourceTable, Write
from lineage.store.flows.model import Column
from lineage.store.inheritance import FOR_EVER
from lineage.store.versions.commits import effects_of

_EXPLAIN = re.compile(r"explain\b", re.IGNORECASE)


class Input(NamedTuple):
    """A column that a statement reads.

    A read through a view has two: the view's column, and the base column with the view as one of its `views`. The
    second does not depend on when the gateway learnt of the view. The first is left when a view clears a tag, and then
    tells `SELECT masked FROM v` from `SELECT masked || raw FROM v`.
    """

    column: Column
    views: tuple[Column, ...] = ()


class Copy(NamedTuple):
    target: Column
    inputs: list[Input]
    is_counted: bool  # The statement's row count is that of this write, so with a count of 0 nothing was copied.


class Movements(NamedTuple):
    results: list[list[Input]]  # for each column that the client gets
    notified: list[Input]  # sent to the client in a notice
    copies: list[Copy]  # into relations that outlive the session
    staged: list[Input]  # into a temporary table
    read: list[Input]  # in any role. A table of which no column is named is there by itself.


@cache_within(4, size_of)
def movements_of(shape: Shape) -> Movements:
    lineage, direct = shape.lineage, shape.lineage.direct
    copies = list(_copies(shape))
    if shape.kind == "ddl":  # CREATE VIEW names columns, and reads none.
        return Movements([], [], copies, [], [])
    outputs = _paired(lineage.column_lineage, direct.column_lineage)
    results = outputs if lineage.target is None else _paired(lineage.returning, direct.returning)
    staged = [each for inputs in outputs for each in inputs] if lineage.target and lineage.target.temporary else []
    notified = [Input(Column(dataset, name)) for dataset, names in lineage.notified_columns.items() for name in names]
    # EXPLAIN ANALYZE runs its statement, and the client gets only the plan.
    return Movements([] if _EXPLAIN.match(shape.masked) else results, notified, copies, staged, _read(lineage))


def written_inputs(lineage: Lineage, write: Write) -> dict[str, list[Input]]:
    """For each column that a write fills, those whose values it gets."""
    direct = defaultdict(list)
    for other in lineage.direct.writes:
        for output in other.column_lineage if (other.dataset, other.via) == (write.dataset, write.via) else ():
            direct[output.output].append(output)
    return {output.output: carried(output, direct[output.output]) for output in write.column_lineage}


def defined_inputs(lineage: Lineage) -> dict[str, list[Input]]:
    """For each column of a view, those that its query names. Each view beneath has a definition of its own."""
    return {output.output: carried(output, []) for output in lineage.direct.column_lineage}


def carried(output: ColumnLineage, direct: Sequence[ColumnLineage]) -> list[Input]:
    """The columns whose values reach an output. `direct` is the same output with views taken as tables."""
    named = dict.fromkeys(column for each in direct for column in _value_columns(each))
    views = tuple(Column(step.dataset, step.column) for step in reversed(output.through))
    return [*map(Input, named), *(Input(column, views) for column in _value_columns(output) if column not in named)]


def read_period(execution: Execution) -> Period:
    """The time from which the data that a statement read may be."""
    since = execution.snapshot or execution.started
    if execution.shape.lineage.older_datasets and since >= execution.started:
        since = 0  # It reads a temporary table or a snapshot, and when that was filled is not known.
    if execution.duration is None:
        return Period(since, execution.settled or FOR_EVER)
    return Period(since, execution.started + execution.duration + 1)


def _value_columns(output: ColumnLineage) -> list[Column]:
    return [Column(each.dataset, each.column) for each in output.inputs if each not in output.used_only]


def _paired(outputs: Sequence[ColumnLineage], direct: Sequence[ColumnLineage]) -> list[list[Input]]:
    in_step = len(outputs) == len(direct)
    return [carried(output, [direct[at]] if in_step else []) for at, output in enumerate(outputs)]


def _copies(shape: Shape) -> Iterator[Copy]:
    filling = [effect for effect in effects_of(shape) if effect.action in ("change", "replace")]
    for write in shape.lineage.writes:
        effects = [effect for effect in filling if effect.dataset == write.dataset]
        if effects or write.inferred:
            is_counted = not write.inferred and any(effect.counted for effect in effects)
            for name, inputs in written_inputs(shape.lineage, write).items():
                yield Copy(Column(write.dataset, name), inputs, is_counted)


def _read(lineage: Lineage) -> list[Input]:
    named, views = _columns_read(lineage.direct.sources), tuple(_columns_read(lineage.view_sources))
    beneath = [column for column in (*_columns_read(lineage.sources), *views) if column not in named]
    return [*map(Input, named), *(Input(column, views) for column in beneath)]


def _columns_read(sources: Sequence[SourceTable]) -> list[Column]:
    named = [Column(source.dataset, name) for source in sources for name in source.columns_read]
    return [*named, *(Column(source.dataset) for source in sources if not source.columns_read)]
