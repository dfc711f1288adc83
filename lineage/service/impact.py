"""An impact: a node's descendants, the statements that depend on it, labelled or not, and the blind spots."""

from __future__ import annotations

from collections.abc import Iterable

from lineage.graph import present
from lineage.graph.rows import NodeRow, Run
from lineage.model.execution import Json
from lineage.store.graph.blind_spots import blind_spots
from lineage.store.graph.dependent_definitions import dependent_definitions
from lineage.store.graph.reader import Reader
from lineage_client.graph.trace import walk_from
from lineage_client.graph.walk import Walk

_LEAST_LISTED = 100
_NODES_A_STATEMENT = 10  # A higher limit on nodes also lists more statements.
_EDGES_A_STATEMENT = 20


def impact(reader: Reader, node: str, *, depth: int | None, columns: bool | None, limit: int) -> Json:
    walk, reply = walk_from(reader, node, ["down"], depth=depth, columns=columns, limit=limit)
    indirect = walk.used_by_statements()
    reply |= _statements(reader, walk, indirect, max(_LEAST_LISTED, limit // _NODES_A_STATEMENT))
    reply |= dependent_definitions(reader, walk.same_data(), indirect)
    reply |= blind_spots(reader, reply["nodes"])
    if walk.lacks_data_nodes:  # What depends on the nodes that were left out is missing from each list.
        reply |= {f"{name}_truncated": True for name in ("queries", "writes", "definitions")}
    if reader.has_unlisted_write(reply["node"]):
        reply["writes_truncated"] = True
    return reply | {"all_tenants": not reader.visibility.hides_unused}


def _statements(reader: Reader, walk: Walk, indirect: dict[str, bool], listed: int) -> Json:
    """`queries` are the reads of what was reached. `writes` read it too, or write the node that was asked about."""
    most_edges = listed * _EDGES_A_STATEMENT
    reading = reader.statements(indirect, "down", most_edges)
    writing = reader.statements(walk.same_data(), "up", most_edges)
    direct = {edge.statement.node for edge in reading if edge.carries and not indirect[edge.node]}
    direct.update(edge.statement.node for edge in writing)
    shapes = {edge.statement.node: edge.statement for edge in (*reading, *writing)}.values()
    is_cut = most_edges in (len(reading), len(writing))
    reply: Json = {}
    for name, is_write in (("queries", False), ("writes", True)):
        rows = [row for row in shapes if (row.kind == "write") == is_write]
        reply |= {name: _latest(rows, direct, listed), f"{name}_truncated": is_cut or len(rows) > listed}
    return reply


def _latest(rows: Iterable[NodeRow], direct: set[int], listed: int) -> list[Json]:
    """dbt's tests come last, since a project has more of them than of anything else."""
    latest = sorted(rows, key=lambda row: (row.kind != "test", row.last_run), reverse=True)[:listed]
    runs = ((row, Run.unpack(row.last_run)) for row in latest)
    return [present.statement(row, run, indirect=row.node not in direct) for row, run in runs if run]
