"""Writes what the engine's catalog says of functions and procedures, so that they are in the graph before any call."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

from lineage.database import Transaction
from lineage.graph import footprint, gaps
from lineage.graph.rows import CATALOG, COMPLETE, NEVER, EdgeRow
from lineage.model.execution import RoutineDefinition
from lineage.store.graph import gap_log, read_sets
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

_BODY = -1  # stands for the node of a body, and is no key
_STORED_DATA = ("dataset", "column")
# An edge that passes a routine by, as from column to column, does not say which routine gave it. It stays while one
# that reads its source also writes its target.
_UNCLAIMED = f"""src IN ? AND dst IN ? AND tenant = '' AND stated = 0 AND NOT EXISTS (
    SELECT 1 FROM graph_edges writing CROSS JOIN graph_edges reading
    WHERE writing.dst = graph_edges.dst AND writing.src BETWEEN ? AND ? AND writing.since < {NEVER}
      AND reading.dst = writing.src AND reading.src = graph_edges.src AND reading.since < {NEVER})"""
_CALLERS = f"SELECT DISTINCT dst FROM graph_edges WHERE src = ? AND tenant <> '' AND {HOLDS}"


class Lost(NamedTuple):
    """What a body read, wrote and carried from one to the other, and its successor does not."""

    reads: set[int]
    writes: set[int]
    flows: set[tuple[int, int]]

    @classmethod
    def between(cls, former: list[EdgeRow], current: list[EdgeRow], is_body: Callable[[int], bool]) -> Lost | None:
        """A column whose value the body used, and which now only filters, counts as lost too."""

        def ends(edge: EdgeRow) -> tuple[int, int]:
            return _BODY if is_body(edge.src) else edge.src, _BODY if is_body(edge.dst) else edge.dst

        carries = {ends(edge): edge.carries for edge in sorted(current, key=attrgetter("carries"))}
        lost = {ends(edge) for edge in former if carries.get(ends(edge), -1) < edge.carries}
        reads, writes = {src for src, dst in lost if dst == _BODY}, {dst for src, dst in lost if src == _BODY}
        return cls(reads, writes, {each for each in lost if _BODY not in each}) if lost else None


def define(tx: Transaction, definitions: Iterable[RoutineDefinition], at: int) -> None:
    for definition in {definition.name: definition for definition in definitions}.values():
        if footprint.is_graphed(definition.name):
            _define(tx, definition, at)


def _define(tx: Transaction, definition: RoutineDefinition, at: int) -> None:
    routine = key_of(f"routine:{definition.name}")
    lineages = () if definition.dropped else definition.lineages
    touched = footprint.of_routine(definition.name, lineages, is_trigger=definition.kind == "trigger")
    former, edges = end_definition(tx, routine, at), defined_edges(touched, at)
    put_edges(tx, edges)
    if lost := Lost.between(former, edges, lambda key: key == routine):
        read_sets.dissolve(tx, [routine])
        end_inferred(tx, tx.column(_CALLERS, routine), lost, at)
    if definition.dropped:
        read_sets.dissolve(tx, [routine])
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


def end_definition(tx: Transaction, routine: int, at: int) -> list[EdgeRow]:
    """End the edges that its definition gave. Those to the views and routines that call it are theirs, and stay."""
    reads = end_edges(tx, at, "dst = ? AND tenant = ?", routine, CATALOG)
    writes = []
    for node_type in _STORED_DATA:
        writes += end_edges(
            tx, at, "src = ? AND dst BETWEEN ? AND ? AND tenant = ?", routine, *key_range(node_type), CATALOG
        )
    sources = [edge.src for edge in reads if type_at(edge.src) in _STORED_DATA]
    targets = [edge.dst for edge in writes]
    steps = key_range("routine")[0], key_range("definition")[1]  # Only tests lie between, and they write nothing.
    flows = end_edges(tx, at, _UNCLAIMED, sources, targets, *steps) if sources and targets else []
    return reads + writes + flows


def end_inferred(tx: Transaction, callers: list[int], lost: Lost, at: int) -> None:
    """End what the statements that ran a routine owed to the part of its body that is gone.

    Should another routine give one of them the same edge, impact still finds it by way of that routine.
    """
    derivations = [key for key in callers if type_at(key) == "derivation"]
    written = tx.rows("SELECT DISTINCT src, dst FROM graph_edges WHERE src IN ?", derivations)
    inferred = "tenant <> '' AND stated = 0"
    end_edges(tx, at, f"dst IN ? AND src IN ? AND {inferred}", [*callers, *(node for _, node in written)], lost.reads)
    idle = [derivation for derivation, node in written if node in lost.writes and type_at(node) == "dataset"]
    end_edges(tx, at, f"dst IN ? AND {inferred}", [*lost.writes, *idle])
    for source, target in lost.flows:
        end_edges(tx, at, f"dst = ? AND src = ? AND {inferred}", target, source)
