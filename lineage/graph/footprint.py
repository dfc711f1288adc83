"""The nodes and edges that a statement shape, a view or a routine stands for, whoever runs it.

A view is a step of its own. With a view `cents` of `revenue * 100 AS amount`, the view's definition gives the edge from
`sales.revenue` to `cents.amount`, and `SELECT sum(amount) FROM cents` gives only the edge that leaves `cents.amount`.
When the view is replaced, its readers therefore follow it to the new source without having run again.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage.database import clean
from lineage.graph.gaps import identifying_text
from lineage.graph.ids import column_id, short_hash
from lineage.graph.rows import CREATES
from lineage.model import dbt
from lineage.model.execution import Shape, TableDefinition
from lineage.model.lineage import ColumnLineage, DirectLineage, Lineage, SourceTable, Write
from lineage.model.names import split_dotted
from lineage_client.graph.ids import type_of

_UNGRAPHED_SCHEMAS = ("pg_catalog", "information_schema", "pg_temp", "lineage_stamps")
_SQL_LENGTH = 1000


class EdgeRole(NamedTuple):
    """What the source of an edge does for its target. The flags are numbers, as the store keeps them."""

    carries: int = 1  # its value reaches the target
    shapes_rows: int = 0  # it filters, joins or groups
    transformation: str = ""
    stated: int = (
        1  # by a statement's or a view's own text; 0 when it is inferred from a routine, a trigger or the like
    )

    def united(self, other: EdgeRole) -> EdgeRole:
        return EdgeRole._make(map(max, self, other))


class NodeFacts(NamedTuple):
    """The fields of a `NodeRow` that a statement's text decides."""

    dataset: str | None = None
    kind: str = ""
    detail: str = ""


_INFERRED = EdgeRole(stated=0)
Reads = dict[str, EdgeRole]  # by the node that is read


@dataclass(slots=True)
class Footprint:
    nodes: dict[str, NodeFacts] = field(default_factory=dict)
    edges: dict[tuple[str, str], EdgeRole] = field(default_factory=dict)  # by source and target
    reads: Reads = field(default_factory=dict)  # each feeds whoever ran the statement, and its query node
    writes: dict[str, EdgeRole] = field(default_factory=dict)  # the datasets and columns that its query node feeds
    written_views: list[str] = field(default_factory=list)  # it writes through these, and so breaks without them
    used: set[str] = field(default_factory=set)  # all that it reads, whether by name or beneath a view
    loads: list[str] = field(default_factory=list)  # a `source` label feeds each of these
    made: set[str] = field(default_factory=set)  # the nodes whose last run this is
    emptied: set[str] = field(default_factory=set)  # the datasets in which it leaves nothing of what they held
    query: str | None = None  # the node under which impact lists the statement itself

    def add_dataset(self, dataset: str) -> str:
        self.nodes.setdefault(node := f"dataset:{dataset}", NodeFacts(dataset))
        return node

    def add_column(self, dataset: str, column: str) -> str:
        self.nodes.setdefault(node := column_id(dataset, column), NodeFacts(dataset))
        return node

    def add_edge(self, source: str, target: str, role: EdgeRole) -> None:
        self.edges[source, target] = role.united(self.edges.get((source, target), role))


def is_graphed(dataset: str) -> bool:
    return not any(schema in _UNGRAPHED_SCHEMAS for schema in split_dotted(dataset)[2:3])


def views_of(lineage: Lineage) -> list[str]:
    """The views that are steps. dbt fills a model through a view under a temporary name, which is not one."""
    return [view for view in lineage.view_datasets if is_graphed(view) and not dbt.is_temporary_name(view)]


def of_shape(shape: Shape, *, shortcuts: bool = False) -> Footprint:
    """With `shortcuts`, edges also come straight from the base columns, for a view whose definition the graph lacks."""
    lineage, masked, footprint = shape.lineage, dbt.model_name(shape.masked), Footprint()
    if shape.kind == "ddl":
        named = [*(source.dataset for source in lineage.sources), *(write.dataset for write in lineage.writes)]
        for dataset in filter(is_graphed, [*named, *views_of(lineage)]):
            footprint.add_dataset(dbt.model_name(dataset))
        return footprint
    _add_used(footprint, lineage)
    text_hash = short_hash(identifying_text(shape))
    base = DirectLineage(lineage.sources, lineage.column_lineage, lineage.returning, lineage.writes)
    for level in (base, lineage.direct) if shortcuts else (lineage.direct,):
        reads = _reads(footprint, lineage, level)
        footprint.reads |= reads
        for write in level.writes:
            if is_graphed(write.dataset):
                # The text names a derivation, so that it stays one node when its tables' definitions change.
                _add_write(footprint, lineage, write, _feeding(footprint, reads, level, write), text_hash)
    _add_written_views(footprint, lineage)
    if footprint.reads or footprint.made:
        footprint.query = f"query:{shape.key}"
        footprint.nodes[footprint.query] = NodeFacts(None, shape.kind, masked[:_SQL_LENGTH])
        footprint.made.add(footprint.query)
    return footprint


def of_view(dataset: str, lineage: Lineage) -> Footprint:
    footprint = Footprint()
    reads = _reads(footprint, lineage, lineage.direct)
    footprint.nodes[derivation := f"derivation:{dataset}"] = NodeFacts(dataset, "view")
    _add_step(footprint, derivation, reads, dataset, lineage.direct.column_lineage, EdgeRole())
    return footprint


def of_routine(name: str, lineages: Iterable[Lineage], *, is_trigger: bool) -> Footprint:
    footprint = Footprint()
    for lineage in lineages:
        _add_body(footprint, f"routine:{name}", lineage, is_passed_by=is_trigger)
    return footprint


def of_table_definition(node: str, owner: str, definition: TableDefinition) -> Footprint:
    footprint = Footprint({node: NodeFacts(owner, definition.kind, f"dataset:{definition.dataset}")})
    if definition.lineage:
        _add_body(footprint, node, definition.lineage, is_passed_by=True)
    for dataset, column in definition.columns:
        for source in (footprint.add_dataset(dataset), footprint.add_column(dataset, column)):
            footprint.add_edge(source, node, EdgeRole(carries=0, stated=0))
    if definition.writes_rows:
        footprint.add_edge(node, f"dataset:{definition.dataset}", _INFERRED)
    return footprint


def _add_body(footprint: Footprint, step: str, lineage: Lineage, *, is_passed_by: bool) -> None:
    """What a routine or the like reads feeds it, and it feeds what it writes. Every edge is inferred."""
    reads = _reads(footprint, lineage, lineage.direct)
    reads.pop(step, None)
    for node, role in reads.items():
        footprint.add_edge(node, step, role._replace(stated=0))
    for write in lineage.direct.writes:
        if is_graphed(write.dataset):
            _add_step(footprint, step, {}, dbt.model_name(write.dataset), write.column_lineage, _INFERRED)
            if is_passed_by:
                _add_bypass(footprint, reads, write)


def _add_bypass(footprint: Footprint, reads: Reads, write: Write) -> None:
    """Lead from what one trigger reads straight to what it writes.

    A function such as `set_updated_at()` serves many tables. A walk that passed through its node would get from each of
    them to all the others, so walks end there and take these edges.
    """
    dataset = dbt.model_name(write.dataset)
    for node, role in reads.items():
        if type_of(node) == "dataset" and node != f"dataset:{dataset}":
            footprint.add_edge(node, f"dataset:{dataset}", _INFERRED)
        elif type_of(node) == "column" and role.shapes_rows:
            for column in {column_id(dataset, output.output) for output in write.column_lineage} - {node}:
                footprint.add_edge(node, column, EdgeRole(carries=0, shapes_rows=1, stated=0))


def _add_used(footprint: Footprint, lineage: Lineage) -> None:
    """A tenant is shown the definitions of what it has used, so all that lies beneath a view gets its node too."""
    footprint.used.update(map(footprint.add_dataset, views_of(lineage)))
    for dataset, source in _graphed((*lineage.sources, *lineage.view_sources)):
        footprint.used.add(footprint.add_dataset(dataset))
        footprint.used.update(footprint.add_column(dataset, column) for column in source.columns_read)


def _add_written_views(footprint: Footprint, lineage: Lineage) -> None:
    for view in set(views_of(lineage)).intersection(lineage.written_views):
        footprint.written_views.append(node := footprint.add_dataset(view))
        columns = (footprint.add_column(view, column) for column in lineage.written_views[view])
        footprint.writes |= dict.fromkeys((node, *columns), EdgeRole())


def _graphed(sources: Iterable[SourceTable]) -> list[tuple[str, SourceTable]]:
    return [(dbt.model_name(source.dataset), source) for source in sources if is_graphed(source.dataset)]


def _reads(footprint: Footprint, lineage: Lineage, level: DirectLineage) -> Reads:
    written = (output for write in level.writes for output in write.column_lineage)
    carried = _inputs([*level.column_lineage, *level.returning, *written])
    reads: Reads = {}
    for dataset, source in _graphed(level.sources):
        reads[footprint.add_dataset(dataset)] = EdgeRole(stated=int(not source.inferred))
        shaping = {*source.filter_columns, *source.join_columns, *source.group_columns}
        inferred = source.columns_read if source.inferred else lineage.inferred_columns.get(source.dataset, ())
        for column in source.columns_read:
            node = footprint.add_column(dataset, column)
            shapes_rows = column in shaping or node not in carried
            reads[node] = EdgeRole(int(node in carried), int(shapes_rows), stated=int(column not in inferred))
    if lineage.views_as_tables is None:  # Which columns of its views it uses is not known.
        reads.update((footprint.add_dataset(view), EdgeRole()) for view in views_of(lineage))
    for use in lineage.routines:
        footprint.nodes[routine := f"routine:{use.routine}"] = NodeFacts()
        reads[routine] = EdgeRole()
    return reads


def _feeding(footprint: Footprint, reads: Reads, level: DirectLineage, write: Write) -> Reads:
    """Those of a statement's reads that bear on one of its writes."""
    upstream = set(level.upstream_of(write))
    unrelated = {dataset for dataset, source in _graphed(level.sources) if source.dataset not in upstream}
    return {node: role for node, role in reads.items() if footprint.nodes[node].dataset not in unrelated}


def _add_write(footprint: Footprint, lineage: Lineage, write: Write, reads: Reads, text_hash: str) -> None:
    dataset, operation, outputs = dbt.model_name(write.dataset), write.operation, write.column_lineage
    written = [footprint.add_dataset(dataset), *(footprint.add_column(dataset, item.output) for item in outputs)]
    footprint.made.update(written)
    footprint.writes |= dict.fromkeys(
        written, EdgeRole(transformation=CREATES if operation.startswith("create") else "")
    )
    if operation.startswith(("create", "refresh", "truncate")) and dataset == write.dataset:  # Not dbt's working table.
        footprint.emptied.add(dataset)
    if operation not in ("delete", "truncate"):
        footprint.loads += written
    if reads or lineage.coverage != "complete":
        footprint.nodes[derivation := f"derivation:{dataset}#{text_hash}"] = NodeFacts(dataset, operation)
        footprint.made.add(derivation)
        _add_step(footprint, derivation, reads, dataset, outputs, _INFERRED if write.inferred else EdgeRole())


def _add_step(
    footprint: Footprint, step: str, reads: Reads, dataset: str, outputs: list[ColumnLineage], writing: EdgeRole
) -> None:
    """Add the edges into and out of a derivation or a routine, and those from column to column that pass it."""
    footprint.add_edge(step, footprint.add_dataset(dataset), writing)
    for node, role in reads.items():
        footprint.add_edge(node, step, role if writing.stated else role._replace(stated=0))
    for output in outputs:
        footprint.add_edge(step, column := footprint.add_column(dataset, output.output), writing)
        for source in _inputs([output]) - {column}:
            if source in footprint.nodes:
                stated = writing.stated & reads.get(source, writing).stated
                footprint.add_edge(source, column, EdgeRole(1, 0, clean(output.transformation or ""), stated))


def _inputs(outputs: Iterable[ColumnLineage]) -> set[str]:
    return {column_id(dbt.model_name(item.dataset), item.column) for output in outputs for item in output.inputs}
