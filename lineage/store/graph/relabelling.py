"""Moves statements that the graph has already counted to the question and the agents that their spans name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from lineage.database import Transaction
from lineage.graph.rows import NEVER
from lineage.model.execution import Execution, StatementContext
from lineage.store.graph import gap_log, pruning, read_sets, word_index, writer
from lineage.store.graph.batch_totals import BatchTotals, EdgeTotals
from lineage.store.graph.keys import key_of, type_at
from lineage.store.graph.tables import put_edges, put_nodes

_UNUSED_EDGE = """DELETE FROM graph_edges WHERE dst = ? AND src = ? AND tenant = ?
                  AND runs <= 0 AND failures <= 0 AND earlier = ''"""


def move(tx: Transaction, journal_id: str, new_contexts: Mapping[Execution, StatementContext]) -> None:
    """Add up the statements under their old labels and under their new ones, and write the difference."""
    before = writer.totals_of(tx, [*new_contexts], journal_id)
    after = writer.totals_of(tx, [replace(run, context=context) for run, context in new_contexts.items()], journal_id)
    _take_away(tx, before, after)
    _add(tx, before, after)


def _add(tx: Transaction, before: BatchTotals, after: BatchTotals) -> None:
    put_nodes(tx, [row for row in after.nodes.values() if _is_labelled(row.node)])
    gap_log.put(tx, [], [row for row in after.node_gaps if _is_labelled(row.node)])
    word_index.put_words(tx, word_index.of_questions(after.questions))
    changed = {key: each for key, each in after.edges.items() if _is_labelled(key[0]) and each != before.edges.get(key)}
    put_edges(tx, [key + _less(totals, before.edges.get(key)) for key, totals in changed.items()])
    put_edges(tx, [key + totals for key, totals in after.edges.items() if type_at(key[0]) == "read_set"])


def _take_away(tx: Transaction, before: BatchTotals, after: BatchTotals) -> None:
    """A sub-agent's prompt may have passed for the question, if its parent's span came very late. It must go."""
    gone = {key: each for key, each in before.edges.items() if _is_labelled(key[0]) and key not in after.edges}
    put_edges(tx, [key + _less(_without_runs(totals), totals) for key, totals in gone.items()])
    tx.many(_UNUSED_EDGE, {(dst, src, tenant) for dst, src, tenant, _ in gone})
    read_sets.remove_unused(tx, [src for _, src, _, _ in gone])
    for node, tenant in {(dst, tenant) for dst, _, tenant, _ in gone}:
        if not tx.value("SELECT 1 FROM graph_edges WHERE dst = ? AND tenant = ? LIMIT 1", node, tenant):
            pruning.remove_nodes(tx, tenant, [node])
    for (tenant, question), datasets in before.questions.items():
        node = key_of(question)
        unread = datasets - read_sets.datasets_read(tx, tenant, [node])[node]
        word_index.remove_words(tx, word_index.of_question(tenant, question, unread))


def _is_labelled(node: int) -> bool:
    """Whether spans can name it. Every edge that they change ends at such a node."""
    return type_at(node) in ("question", "agent")


def _without_runs(totals: EdgeTotals) -> EdgeTotals:
    return totals._replace(made=0, runs=0, row_count=0, failures=0, since=NEVER)


def _less(totals: EdgeTotals, counted: EdgeTotals | None) -> EdgeTotals:
    if counted is None:
        return totals
    return totals._replace(
        runs=totals.runs - counted.runs,
        row_count=totals.row_count - counted.row_count,
        failures=totals.failures - counted.failures,
    )
