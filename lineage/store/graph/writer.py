"""Keeps the graph's tables up to date, inside the store's transactions and under its writers' lock."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from lineage.database import Transaction
from lineage.model.execution import Batch, Execution
from lineage.store.graph import definitions, renames, word_index
from lineage.store.graph.batch_totals import BatchTotals, ended
from lineage.store.graph.tables import put_edges, put_nodes

_GRAPHED_KINDS = frozenset(("read", "write", "ddl"))
_STORED = "SELECT node, tenant FROM graph_nodes WHERE node IN ? AND tenant IN ? AND dropped = 0"


def write(tx: Transaction, batch: Batch, journal_id: str) -> None:
    """Add a batch's settled executions and its definitions. Writing a batch twice counts it twice."""
    counted = _counted(batch.executions)
    vacated: set[str] = set()
    start = 0
    for end in [index for index, execution in enumerate(counted, 1) if execution.shape.changes]:
        if (execution := counted[end - 1]).status == "ok":
            _add(tx, counted[start:end], journal_id)
            _change(tx, execution, vacated)
            start = end
    _add(tx, counted[start:], journal_id)
    # A definition has no place in the batch's order, and must not bring back a name that has gone since.
    definitions.define(tx, (definition for definition in batch.definitions if definition.dataset not in vacated))


def _counted(executions: Sequence[Execution]) -> list[Execution]:
    """Failures, committed work, and reads whose rows were sent."""
    settled = [run for run in executions if run.settled is not None and run.shape.kind in _GRAPHED_KINDS]
    # A read in such a transaction may have been of a table that never came to exist.
    undone = {run.unit for run in settled if run.transaction != "committed" and run.shape.changes}
    return [
        run
        for run in settled
        if run.status == "error"
        or (
            run.status == "ok"
            and (run.transaction == "committed" or (run.shape.kind == "read" and run.unit not in undone))
        )
    ]


def _add(tx: Transaction, executions: Sequence[Execution], journal_id: str) -> None:
    if not executions:
        return
    totals = BatchTotals(journal_id)
    totals.add(executions, partial(tx.rows, _STORED))
    named = word_index.of_nodes(row for key, row in totals.nodes.items() if key not in totals.known)
    asked = [
        row for question, datasets in totals.questions.items() for row in word_index.of_question(*question, datasets)
    ]
    word_index.put_words(tx, [*named, *asked])
    put_nodes(tx, totals.nodes.values())
    put_edges(tx, [key + rest for key, rest in totals.edges.items()])


def _change(tx: Transaction, execution: Execution, vacated: set[str]) -> None:
    for change in execution.shape.changes:
        renames.apply(tx, change, execution.context.tenant, ended(execution))
        if change.action in ("drop", "rename"):
            vacated.add(change.dataset)
        if change.action in ("create", "rename"):
            vacated.discard(change.to or change.dataset)
