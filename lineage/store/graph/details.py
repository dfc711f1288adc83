"""Adds to the nodes of a reply what depends on other nodes: freshness, partitions, tags and reasons for verdicts.

A walk looks at many more nodes than it needs these for, so they are worked out once, for the finished reply.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from operator import attrgetter

from lineage.database.values import decode_as
from lineage.graph import present
from lineage.graph.freshness import Pipeline, freshness_of
from lineage.graph.gaps import Shortfall
from lineage.graph.rows import DAY, NodeRow, PartitionStep, Run
from lineage.model.execution import Json
from lineage.model.lineage import Gap
from lineage.store.flows.tags import add_inherited_tags
from lineage.store.graph.keys import key_of, key_range
from lineage.store.graph.reader import Reader
from lineage.store.graph.tables import HOLDS

_FEEDERS = f"""
SELECT dst, src, partition_step, last_run FROM graph_edges
WHERE dst IN ? AND src BETWEEN ? AND ? AND {HOLDS} AND {{own}}
"""
_WRITES = "SELECT node, max(kind), max(last_run) FROM graph_nodes WHERE node IN ? AND {own} GROUP BY node"
_GAPS = """
SELECT link.node, link.last_run, found.verdict, found.gaps, found.lasting
FROM (SELECT * FROM graph_node_gaps WHERE node IN ? AND {own}) link CROSS JOIN graph_gaps found
WHERE found.statement = link.statement AND found.tenant = link.tenant ORDER BY link.last_run DESC
"""


def add_details(reader: Reader, nodes: Iterable[Json]) -> None:
    by_key = {key_of(node["id"]): node for node in nodes if node["type"] != "entity"}
    _add_verdicts(reader, by_key)
    add_inherited_tags(reader, by_key.values())
    if datasets := {key: node for key, node in by_key.items() if node["type"] == "dataset"}:
        pipeline = _pipeline(reader, datasets)
        freshness, rows = freshness_of(pipeline), reader.rows(datasets)
        for key, node in datasets.items():
            node["freshness"] = reader.presenter.freshness(rows[key], freshness[key])
        _add_partitions(reader, datasets, pipeline)


def _add_verdicts(reader: Reader, nodes: dict[int, Json]) -> None:
    own, rows = reader.visibility.own, reader.rows(nodes)
    found: dict[int, list[tuple[Run | None, Shortfall]]] = defaultdict(list)
    sql = _GAPS.format(own=own.sql)
    for key, last_run, verdict, gaps, lasting in reader.tx.rows(sql, list(nodes), *own.parameters):
        if _counts(rows[key], run := Run.unpack(last_run), is_write=bool(lasting)):
            found[key].append((run, Shortfall(verdict, decode_as(list[Gap], gaps))))
    for key, shortfalls in found.items():
        nodes[key] |= present.poor_verdict(shortfalls)


def _counts(node: NodeRow, run: Run | None, *, is_write: bool) -> bool:
    """A write counts for as long as its data stays. Otherwise only the last active day of an unwritten node counts."""
    if run is None or (is_write and node.dataset is not None):
        return True
    return not node.writes and run.at // DAY >= node.seen // DAY


def _add_partitions(reader: Reader, datasets: dict[int, Json], pipeline: Pipeline) -> None:
    parents = reader.rows({parent for key in datasets for parent in pipeline.parents.get(key, ())})
    for key, node in datasets.items():
        names = [parents[parent].name for parent in pipeline.parents.get(key, ()) if parent in parents]
        node["partition_of"] = min(names, default=None)
    for key, children in reader.partitions(historical=False).children(datasets).items():
        datasets[key]["partitions"] = len(children)


def _pipeline(reader: Reader, datasets: Collection[int]) -> Pipeline:
    """Reads only keys and times, since there may be many times more upstream than the reply holds."""
    pipeline, own = Pipeline(), reader.visibility.own
    seen, frontier = set(datasets), set(datasets)
    while frontier:
        frontier = _add_level(reader, pipeline, frontier) - seen
        seen |= frontier
    for key, kind, last_run in reader.tx.rows(_WRITES.format(own=own.sql), seen, *own.parameters):
        pipeline.kinds[key] = kind
        if run := Run.unpack(last_run):
            pipeline.writes[key] = run
    return pipeline


def _add_level(reader: Reader, pipeline: Pipeline, datasets: set[int]) -> set[int]:
    """Note the inputs, parents and children of these datasets, and give them all."""
    own, reached = reader.visibility.own, set()
    sql, (first, last) = _FEEDERS.format(own=own.sql), key_range("dataset")
    filled: dict[int, list[tuple[int, str]]] = defaultdict(list)  # by derivation: its dataset, and its last run
    for dataset, feeder, step, last_run in reader.tx.rows(
        sql, datasets, first, key_range("derivation")[1], *own.parameters
    ):
        if feeder > last:
            filled[feeder].append((dataset, last_run))
            continue
        reached.add(feeder)
        if step == PartitionStep.TO_CHILD:
            pipeline.parents[dataset].add(feeder)
    for derivation, source, _, _ in reader.tx.rows(sql, list(filled), first, last, *own.parameters) if filled else ():
        for dataset, last_run in filled[derivation]:
            if source != dataset:
                reached.add(source)
                pipeline.inputs[dataset].add(source)
                if (run := Run.unpack(last_run)) and run.status == "ok":
                    pipeline.last_jobs[dataset] = max(run, pipeline.last_jobs.get(dataset, run), key=attrgetter("at"))
    return reached
