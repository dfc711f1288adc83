"""Keeps the graph's tables up to date, inside the store's transactions and under its writers' lock."""

from __future__ import annotations

from collections.abc import Sequence

from lineage.database import Transaction
from lineage.graph import definitions, renames, words
from lineage.graph.ids import HASH_BITS, TYPES, key_range
from lineage.graph.tables import DAY, EVIDENCE_DAYS, put_edges, put_nodes
from lineage.graph.tally import Tally, ended
from lineage.model.execution import Batch, Execution

_GRAPHED_KINDS = frozenset(("read", "write", "ddl"))
_SLICE_BITS = 12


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


def sweep(tx: Transaction, now: int) -> None:
    """Remove old read shapes, and old failures that made no edge, from the slice of keys that the second picks."""
    width = 1 << (HASH_BITS - _SLICE_BITS)
    first = now // 1_000_000 % (len(TYPES) << _SLICE_BITS) * width
    last, expired = first + width - 1, now // DAY - EVIDENCE_DAYS
    queries = key_range("query")[0]
    tx.run(
        "DELETE FROM graph_edges WHERE dst BETWEEN ? AND ? AND day < ? AND (made = 0 OR dst >= ?)",
        first,
        last,
        expired,
        queries,
    )
    tx.run("DELETE FROM graph_nodes WHERE node BETWEEN ? AND ? AND seen < ?", max(first, queries), last, expired * DAY)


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
    tally = Tally(journal_id)
    tally.add(executions)
    if named := [row for row in tally.nodes.values() if row.dataset is not None]:
        keys, tenants = list({row.node for row in named}), list({row.tenant for row in named})
        known = set(tx.rows("SELECT node, tenant FROM graph_nodes WHERE node IN ? AND tenant IN ?", keys, tenants))
        words.put_words(tx, words.of_nodes(row for row in named if (row.node, row.tenant) not in known))
    words.put_words(tx, words.of_answers(tally.answers))
    put_nodes(tx, tally.nodes.values())
    put_edges(tx, tally.edges.values())


def _change(tx: Transaction, execution: Execution, vacated: set[str]) -> None:
    for change in execution.shape.changes:
        renames.apply(tx, change, ended(execution))
        if change.action in ("drop", "rename"):
            vacated.add(change.dataset)
        if change.action in ("create", "rename"):
            vacated.discard(change.to or change.dataset)
