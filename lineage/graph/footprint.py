"""The nodes and edges that one statement shape stands for, whoever runs it. Pure."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage.database import clean
from lineage.graph.ids import column_id, short_hash
from lineage.model import dbt
from lineage.model.execution import Shape
from lineage.model.lineage import ColumnLineage, Lineage, Write
from lineage.model.names import split_dotted

_UNGRAPHED_SCHEMAS = ("pg_catalog", "information_schema", "pg_temp", "lineage_stamps")
_SQL_LENGTH = 1000


class EdgeRole(NamedTuple):
    """What the source of an edge does for its target. The flags are numbers, as the store keeps them."""

    carries: int = 1  # its value reaches the target
    shapes_rows: int = 0  # it filters, joins or groups
    transformation: str = ""


class NodeFacts(NamedTuple):
    """The fields of a `NodeRow` that a statement's text decides."""

    dataset: str | None = None
    kind: str = ""
    detail: str = ""


@dataclass(slots=True)
class Footprint:
    nodes: dict[str, NodeFacts] = field(default_factory=dict)
    edges: dict[tuple[str, str], EdgeRole] = field(default_factory=dict)
    reads: dict[str, EdgeRole] = field(default_factory=dict)  # each feeds whoever ran the statement, and its query
    loads: list[str] = field(default_factory=list)  # a `source` label feeds each of these
    made: set[str] = field(default_factory=set)  # the nodes whose last run this is
    replaces: bool = False  # it changes its target even when it writes no row

    def add_dataset(self, dataset: str) -> str:
        self.nodes.setdefault(node := f"dataset:{dataset}", NodeFacts(dataset))
        return node

    def add_column(self, dataset: str, column: str) -> str:
        self.nodes.setdefault(node := column_id(dataset, column), NodeFacts(dataset))
        return node


def is_graphed(dataset: str) -> bool:
    return not any(schema in _UNGRAPHED_SCHEMAS for schema in split_dotted(dataset)[2:3])


def of_shape(shape: Shape) -> Footprint:
    lineage, masked = shape.lineage, dbt.model_name(shape.masked)
    footprint = _reading(lineage)
    writes = [write for write in lineage.writes if is_graphed(write.dataset)]
    if shape.kind == "write":
        # The text names a derivation, so that it stays one node when its tables' definitions change.
        suffix = f"#{short_hash(masked)}"
        for write in writes:
            _add_write(footprint, lineage, write, suffix)
    elif shape.kind == "ddl":
        footprint.reads.clear()
        for write in writes:
            footprint.add_dataset(dbt.model_name(write.dataset))
    elif footprint.reads:
        footprint.nodes[query := f"query:{shape.key}"] = NodeFacts(detail=masked[:_SQL_LENGTH])
        footprint.made.add(query)
    return footprint


def of_view(dataset: str, lineage: Lineage) -> Footprint:
    footprint = _reading(lineage)
    _add_derivation(footprint, footprint.reads, dataset, "", "view", lineage.column_lineage)
    return footprint


def _reading(lineage: Lineage) -> Footprint:
    footprint = Footprint()
    outputs = [*lineage.column_lineage, *lineage.returning]
    outputs += [output for write in lineage.writes for output in write.column_lineage]
    carried = _inputs(outputs)
    for source in lineage.sources:
        if is_graphed(dataset := dbt.model_name(source.dataset)):
            footprint.reads[footprint.add_dataset(dataset)] = EdgeRole()
            shaping = {*source.filter_columns, *source.join_columns, *source.group_columns}
            for column in source.columns_read:
                node = footprint.add_column(dataset, column)
                footprint.reads[node] = EdgeRole(int(node in carried), int(column in shaping or node not in carried))
    for view in lineage.view_datasets:
        # A model that dbt fills through a view does not read itself.
        if is_graphed(view) and not dbt.is_temporary_name(view):
            footprint.reads[footprint.add_dataset(view)] = EdgeRole()
    return footprint


def _add_write(footprint: Footprint, lineage: Lineage, write: Write, suffix: str) -> None:
    dataset, operation, outputs = dbt.model_name(write.dataset), write.operation, write.column_lineage
    written = [footprint.add_dataset(dataset), *(footprint.add_column(dataset, item.output) for item in outputs)]
    footprint.made.update(written)
    footprint.replaces |= operation.startswith(("create", "refresh", "truncate"))
    if operation not in ("delete", "truncate"):
        footprint.loads += written
    upstream = set(lineage.upstream_of(write))
    unrelated = {dbt.model_name(source.dataset) for source in lineage.sources if source.dataset not in upstream}
    reads = {node: role for node, role in footprint.reads.items() if footprint.nodes[node].dataset not in unrelated}
    if reads or lineage.coverage != "complete":
        _add_derivation(footprint, reads, dataset, suffix, operation, outputs)


def _add_derivation(
    footprint: Footprint,
    reads: dict[str, EdgeRole],
    dataset: str,
    suffix: str,
    operation: str,
    outputs: list[ColumnLineage],
) -> None:
    derivation = f"derivation:{dataset}{suffix}"
    footprint.nodes[derivation] = NodeFacts(dataset, operation)
    footprint.made.add(derivation)
    footprint.edges[derivation, footprint.add_dataset(dataset)] = EdgeRole()
    footprint.edges.update(((node, derivation), role) for node, role in reads.items())
    for output in outputs:
        column = footprint.add_column(dataset, output.output)
        footprint.edges[derivation, column] = EdgeRole()
        for source in _inputs([output]) - {column}:
            if source in footprint.nodes:
                footprint.edges[source, column] = EdgeRole(transformation=clean(output.transformation or ""))


def _inputs(outputs: Iterable[ColumnLineage]) -> set[str]:
    return {column_id(dbt.model_name(item.dataset), item.column) for output in outputs for item in output.inputs}
