"""Writes what the engine's catalog says of functions and procedures, so that they are in the graph before any call."""

from __future__ import annotations

from collections.abc import Iterable

from lineage.database import Transaction
from lineage.graph import footprint, gaps
from lineage.graph.rows import CATALOG, COMPLETE, NEVER, EdgeRow
from lineage.model.execution import RoutineDefinition
from lineage.store.graph import gap_log
from lineage.store.graph.endings import end_edges
from lineage.store.graph.keys import key_of, key_range, type_at
from lineage.store.graph.tables import (
    HOLDS,
    defined_edges,
    defined_nodes,
    node_row,
    put_edges,
    put_missing_nodes,
)

_STORED_DATA = ("dataset", "column")
# An edge that passes a routine by, as from column to column, does not say which routine gave it. It stays while one
# that reads its source also writes its target.
_UNCLAIMED = f"""src IN ? AND dst IN ? AND tenant = '' AND stated = 0 AND NOT EXISTS (
    SELECT 1 FROM graph_edges writing CROSS JOIN graph_edges reading
    WHERE writing.dst = graph_edges.dst AND writing.src BETWEEN ? AND ? AND writing.since < {NEVER}
      AND reading.dst = writing.src AND reading.src = graph_edges.src AND reading.since < {NEVER})"""


def define(tx: Transaction, definitions: Iterable[RoutineDefinition], at: int) -> None:
    for definition in {definition.name: definition for definition in definitions}.values():
        if footprint.is_graphed(definition.name):
            _define(tx, definition, at)


def _define(tx: Transaction, definition: RoutineDefinition, at: int) -> None:
    routine = key_of(f"routine:{definition.name}")
    lineages = () if definition.dropped else definition.lineages
    touched = footprint.of_routine(definition.name, lineages, is_trigger=definition.kind == "trigger")
    former, edges = _end_definition(tx, routine, at), defined_edges(touched, at)
    put_edges(tx, edges)
    carries = {(edge.src, edge.dst): edge.carries for edge in edges}
    # A column whose value the body used, and which now only filters, counts as lost too.
    _end_inferred(tx, routine, [edge for edge in former if carries.get((edge.src, edge.dst), -1) < edge.carries], at)
    if definition.dropped:
        end_edges(tx, at, "src = ? AND tenant <> ?", routine, CATALOG)
    else:
        tx.run("DELETE FROM graph_nodes WHERE node = ? AND tenant = ?", routine, CATALOG)
        row = node_row(f"routine:{definition.name}", CATALOG, None, definition.kind, definition.comment or "")
        put_missing_nodes(tx, [row._replace(verdict=COMPLETE), *defined_nodes(touched)])
    tx.run("UPDATE graph_nodes SET dropped = ? WHERE node = ?", int(definition.dropped), routine)
    gap_log.clear_definitions(tx, [routine])
    if found := gaps.shortfall(lineages):
        named = [key_of(node) for node in touched.nodes if node.startswith("dataset:")]
        gap_log.put_definition(tx, routine, definition.name, found, named, [routine])


def _end_definition(tx: Transaction, routine: int, at: int) -> list[EdgeRow]:
    """End the edges that its definition gave. Those to the views and routines that call it are theirs, and stay."""
    reads = end_edges(tx, at, "dst = ? AND tenant = ?", routine, CATALOG)
    writes = []
    for node_type in _STORED_DATA:
        writes += end_edges(
            tx, at, "src = ? AND dst BETWEEN ? AND ? AND tenant = ?", routine, *key_range(node_type), CATALOG
        )
    sources = [edge.src for edge in reads if type_at(edge.src) in _STORED_DATA]
    targets = [edge.dst for edge in writes]
    flows = end_edges(tx, at, _UNCLAIMED, sources, targets, *key_range("routine")) if sources and targets else []
    return reads + writes + flows


def _end_inferred(tx: Transaction, routine: int, lost: list[EdgeRow], at: int) -> None:
    """End what the statements that ran the routine owed to the part of its body that is gone.

    Should another routine give one of them the same edge, impact still finds it by way of that routine.
    """
    if not lost:
        return
    callers = tx.column(f"SELECT DISTINCT dst FROM graph_edges WHERE src = ? AND tenant <> '' AND {HOLDS}", routine)
    derivations = [key for key in callers if type_at(key) == "derivation"]
    written = tx.rows("SELECT DISTINCT src, dst FROM graph_edges WHERE src IN ?", derivations)
    inferred = "tenant <> '' AND stated = 0"
    unread = [edge.src for edge in lost if edge.dst == routine]
    end_edges(tx, at, f"dst IN ? AND src IN ? AND {inferred}", [*callers, *(node for _, node in written)], unread)
    unwritten = {edge.dst for edge in lost if edge.src == routine}
    idle = [derivation for derivation, node in written if node in unwritten and type_at(node) == "dataset"]
    end_edges(tx, at, f"dst IN ? AND {inferred}", [*unwritten, *idle])
    for edge in lost:
        if routine not in (edge.src, edge.dst):
            end_edges(tx, at, f"dst = ? AND src = ? AND {inferred}", edge.dst, edge.src)
