"""Notes the flows of a batch: what its statements copied, renamed and emptied, and what its definitions imply."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from lineage.database import Transaction
from lineage.graph.rows import Period
from lineage.model.caching import cache_within, size_of
from lineage.model.execution import Batch, DatasetChange, Definition, Execution, RoutineDefinition, Shape
from lineage.model.lineage import Lineage
from lineage.store.flows import table
from lineage.store.flows.model import Column, ColumnPair, Flow, FlowKind
from lineage.store.flows.movements import Input, defined_inputs, movements_of, read_period, written_inputs
from lineage.store.flows.table import Flows
from lineage.store.inheritance import FOR_EVER, Inheritance
from lineage.store.versions.commits import effects_of

_MAY_COMMIT_ITSELF = re.compile(r"(?:call|do)\b", re.IGNORECASE)

Definitions = Mapping[str, Sequence[Flow]]  # by owner; with none, the owner is gone


class _Work(NamedTuple):
    """The flows of a shape."""

    moves: list[Flow]  # copies and renames
    moves_without_rows: list[Flow]  # those that a row count of 0 does not rule out
    endings: list[Flow]
    definitions: Definitions


def write(tx: Transaction, batch: Batch, executions: Iterable[Execution]) -> None:
    """`executions` are those of all the batch's parts."""
    flows: Flows = defaultdict(list)
    for execution, work, period in _in_order(executions):
        for flow in work.moves_without_rows if execution.rows == 0 else work.moves:
            if _may_have_lasted(execution):
                flows[flow].append(period)
            elif execution.status == "ok":  # Its own transaction could read the copy until the rollback.
                flows[flow._replace(kind="passing")].append(
                    Period(period.since, max(period.until, execution.settled or 0))
                )
        if execution.status == "ok" and execution.transaction == "committed":
            for flow in _with_partitions(tx, execution, work.endings):
                flows[flow].append(Period(period.until, period.until))
            _define(tx, work.definitions, period.until, is_new=True)
    table.add(tx, flows)
    found = {each.dataset: _of_relation(each) for each in batch.definitions}
    _define(tx, found | {each.name: _of_routine(each) for each in batch.routines}, batch.watermark, is_new=False)


def is_moving(shape: Shape) -> bool:
    """Whether it puts the values of any column under another name."""
    return bool((work := _work_of(shape)) and work.moves)


def _in_order(executions: Iterable[Execution]) -> Iterator[tuple[Execution, _Work, Period]]:
    """Each with the time at which it ran. Statements that were sent together have the same times, yet order matters:

    TRUNCATE stage; INSERT INTO stage SELECT ...; ALTER TABLE stage RENAME TO report
    """
    earlier: tuple[Execution, Period] | None = None
    for each in executions:
        if each.settled and each.shape.kind in ("write", "ddl") and (work := _work_of(each.shape)):
            since, until = read_period(each)
            until = max(until - 1, each.started + 1)
            if earlier and (earlier[0].started == each.started or (each.unit and earlier[0].unit == each.unit)):
                until = max(until, earlier[1].until + 1)
                since = max(since, earlier[1].until) if since >= each.started else since
            earlier = each, Period(since, until)
            yield each, work, earlier[1]


def _may_have_lasted(execution: Execution) -> bool:
    if execution.status == "error":
        return bool(_MAY_COMMIT_ITSELF.match(execution.shape.masked))
    return execution.status != "skipped" and execution.transaction != "rolled_back"


def _with_partitions(tx: Transaction, execution: Execution, endings: list[Flow]) -> Iterator[Flow]:
    for flow in endings:
        yield flow
        if flow.kind == "emptied" and flow.target not in execution.shape.lineage.only:
            links = Inheritance(tx).chain("parent", flow.target, execution.started)
            yield from (flow._replace(target=link.child) for link in links)


@cache_within(4, size_of)
def _work_of(shape: Shape) -> _Work | None:
    lineage, copies = shape.lineage, movements_of(shape).copies
    replaced = [effect.dataset for effect in effects_of(shape) if effect.action in ("replace", "empty")]
    # A table that goes back to one of its snapshots may hold anything that it held before.
    emptied = [dataset for dataset in replaced if dataset not in lineage.past_datasets]
    refilled = {*emptied, *lineage.older_datasets}
    renames = [flow for change in shape.changes for flow in _renames(change)]
    moves = _flows("copy", [(each.target, each.inputs) for each in copies], refilled=refilled)
    uncounted = _flows(
        "copy", [(each.target, each.inputs) for each in copies if not each.is_counted], refilled=refilled
    )
    endings = [*(Flow("emptied", "", name) for name in emptied), *filter(None, map(_removal, shape.changes))]
    definitions: dict[str, list[Flow]] = {
        each.target: [] for each in endings if each.kind == "removed" and not each.columns
    }
    for write in lineage.writes:
        if write.operation == "create_view" and not write.inferred:
            definitions[write.dataset] = _defined("view", write.dataset, defined_inputs(lineage))
    work = _Work([*moves, *renames], [*uncounted, *renames], endings, definitions)
    return work if any(work) else None


def _renames(change: DatasetChange) -> Iterator[Flow]:
    if change.action == "rename" and change.to:
        yield Flow("rename", change.dataset, change.to)
    elif change.action == "rename_column" and change.column and change.to:
        yield Flow("rename", change.dataset, change.dataset, (ColumnPair(change.column, change.to),))


def _removal(change: DatasetChange) -> Flow | None:
    if change.action in ("create", "drop", "rename"):
        return Flow("removed", "", change.dataset)
    return Flow("removed", "", change.dataset, (ColumnPair("", change.column),)) if change.column else None


def _flows(
    kind: FlowKind, copies: Iterable[tuple[Column, list[Input]]], owner: str = "", refilled: Iterable[str] = ()
) -> list[Flow]:
    """`SET n = n + 1` moves nothing. A column flows into itself only where its table is emptied and `refilled`."""
    pairs: dict[tuple[str, str], set[ColumnPair]] = defaultdict(set)
    for target, inputs in copies:
        for source, views in inputs:
            if source.name and target.name and (source != target or target.dataset in refilled):
                pairs[source.dataset, target.dataset].add(ColumnPair(source.name, target.name, views))
    return [Flow(kind, source, target, tuple(sorted(found)), owner) for (source, target), found in pairs.items()]


def _defined(kind: FlowKind, dataset: str, inputs: Mapping[str, list[Input]], owner: str = "") -> list[Flow]:
    return _flows(kind, [(Column(dataset, name), found) for name, found in inputs.items()], owner or dataset)


def _of_relation(definition: Definition) -> list[Flow]:
    """Those of its query, and of its generated columns, defaults and rules."""
    if definition.dropped:
        return []
    flows = _of_writes([each.lineage for each in definition.logic if each.lineage], definition.dataset)
    if definition.lineage is not None:
        kind: FlowKind = "view" if definition.kind == "view" else "defined"
        flows += _defined(kind, definition.dataset, defined_inputs(definition.lineage))
    return flows


def _of_routine(routine: RoutineDefinition) -> list[Flow]:
    """A trigger also fires for writes that pass the gateway by. Any other routine counts when it is seen to run."""
    return _of_writes(routine.lineages, routine.name) if routine.kind == "trigger" and not routine.dropped else []


def _of_writes(lineages: Iterable[Lineage], owner: str) -> list[Flow]:
    return [
        flow
        for lineage in lineages
        for write in lineage.writes
        for flow in _defined("defined", write.dataset, written_inputs(lineage, write), owner)
    ]


def _define(tx: Transaction, definitions: Definitions, at: int, *, is_new: bool) -> None:
    """Give these owners exactly these flows from now on. What the gateway finds in place has always been so."""
    if not definitions:
        return
    stored = table.owned_by(tx, definitions)
    wanted = {flow for flows in definitions.values() for flow in flows}
    holding = {flow for flow, periods in stored.items() if periods[-1].until == FOR_EVER}
    changed: Flows = {}
    for flow in holding - wanted:
        *earlier, (since, _) = stored[flow]
        changed[flow] = [*earlier, Period(since, max(since, at))]
    if new := wanted - holding:
        with_history = {flow.target for flow in (*stored, *table.endings_of(tx, {flow.target for flow in new}))}
        for flow in new:
            changed[flow] = [
                *stored.get(flow, ()),
                Period(at if is_new or flow.target in with_history else 0, FOR_EVER),
            ]
    table.put(tx, changed)
