"""Adds up executions, so that the tables are written once for each edge in a batch and not once for each run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage.graph import footprint
from lineage.graph.footprint import Footprint, Member, Role
from lineage.graph.ids import key_of, label_id, name_of, type_of
from lineage.graph.tables import DAY, EdgeRow, NodeRow, Run, grade, node_row, rank_verdict
from lineage.model.execution import Context, Execution, Shape, query_id

_NAMED_CONSUMERS = ("dashboard:", "model:", "feature_view:")
_NO_ROLE = Role(carries=0)


class Audience(NamedTuple):
    """The part of a context that the graph shows."""

    tenant: str
    question: str | None
    agents: tuple[str, ...]
    consumers: tuple[str, ...]  # the question and the agents included
    source: str | None


class Evidence(NamedTuple):
    runs: int
    rows: int
    failures: int
    last_run: str
    last_effect: str  # the last run that succeeded and, if it is a write, changed something
    seen: int
    grade: int


@dataclass(slots=True)
class Tally:
    journal_id: str
    nodes: dict[tuple[int, str], NodeRow] = field(default_factory=dict)
    edges: dict[tuple[int, int, str, int], EdgeRow] = field(default_factory=dict)
    answers: set[tuple[str, str, str]] = field(default_factory=set)  # tenant, question, dataset

    def add(self, executions: Iterable[Execution]) -> None:
        """Count executions that succeeded or failed."""
        for (audience, shape), group in _grouped(executions).items():
            touched = footprint.of_shape(shape)
            evidence = self._evidence(group, touched)
            self._add_edges(touched, audience, evidence)
            if evidence.runs:
                self._add_nodes(touched, audience, evidence)

    def _evidence(self, group: list[Execution], touched: Footprint) -> Evidence:
        good = [execution for execution in group if execution.status == "ok"]
        shape = group[0].shape
        always = touched.replaces or shape.kind != "write"
        effect = next((execution for execution in reversed(good) if always or execution.rows != 0), None)
        return Evidence(
            runs=len(good),
            rows=sum(execution.rows or 0 for execution in good),
            failures=len(group) - len(good),
            last_run=self._packed(group[-1]),
            last_effect=self._packed(effect) if effect else "",
            seen=ended((good or group)[-1]),
            grade=max((grade(shape.analysis, check) for check in {execution.check for execution in good}), default=0),
        )

    def _packed(self, execution: Execution) -> str:
        public_id = execution.engine_id or query_id(self.journal_id, execution.number)
        return Run(ended(execution), execution.status, execution.rows, public_id).pack()

    def _add_edges(self, touched: Footprint, audience: Audience, evidence: Evidence) -> None:
        tenant, day, made = audience.tenant, evidence.seen // DAY, min(evidence.runs, 1)
        runs, rows, failures, last_run = evidence[:4]
        for (src, dst), role in _edges(touched, audience):
            key = key_of(dst), key_of(src), tenant, day
            carries, shapes_rows, transformation = role if made else _NO_ROLE
            row = EdgeRow(*key, made, carries, shapes_rows, transformation, runs, rows, failures, last_run)
            self.edges[key] = _merged(self.edges[key], row) if key in self.edges else row

    def _add_nodes(self, touched: Footprint, audience: Audience, evidence: Evidence) -> None:
        labelled = [*audience.consumers] if touched.reads else []
        if audience.source and touched.loads:
            labelled.append(audience.source)
        for node, member in (touched.nodes | dict.fromkeys(labelled, Member())).items():
            made = node in touched.made
            key = key_of(node), audience.tenant
            row = self.nodes.get(key) or node_row(node, audience.tenant, *member)
            self.nodes[key] = row._replace(
                verdict=max(row.verdict, rank_verdict(evidence.grade, evidence.seen // DAY, made)),
                seen=max(row.seen, evidence.seen),
                last_run=max(row.last_run, evidence.last_effect if made else ""),
                reads=row.reads + evidence.runs * (node in touched.reads),
                writes=row.writes + evidence.runs * made,
            )
        if audience.question:
            datasets = (node for node in touched.reads if type_of(node) == "dataset")
            self.answers.update((audience.tenant, audience.question, name_of(node)) for node in datasets)


def ended(execution: Execution) -> int:
    return execution.started + (execution.duration or 0)


def _merged(one: EdgeRow, other: EdgeRow) -> EdgeRow:
    return EdgeRow(
        *one[:4],
        one.made | other.made,
        one.carries | other.carries,
        one.shapes_rows | other.shapes_rows,
        max(one.transformation, other.transformation),
        one.runs + other.runs,
        one.row_count + other.row_count,
        one.failures + other.failures,
        max(one.last_run, other.last_run),
    )


def _grouped(executions: Iterable[Execution]) -> dict[tuple[Audience, Shape], list[Execution]]:
    # Contexts and shapes hash by identity, so this first pass is all that a repeated statement costs.
    by_context: dict[tuple[Context, Shape], list[Execution]] = defaultdict(list)
    for execution in executions:
        by_context[execution.context, execution.shape].append(execution)
    groups: dict[tuple[Audience, Shape], list[Execution]] = defaultdict(list)
    for (context, shape), group in by_context.items():
        groups[_audience(context), shape] += group
    for group in groups.values():
        group.sort(key=ended)
    return groups


def _audience(context: Context) -> Audience:
    labels, client = context.labels, context.client
    question = label_id("question", labels.get("user_question"))
    agents = [label_id("agent", name) for name in labels.get("agent_pipeline", "").split(",")]
    named = [label_id(kind, client.get(kind)) for kind in ("dashboard", "model")]
    if (consumer := labels.get("consumer", "")).startswith(_NAMED_CONSUMERS):
        named.append(label_id(type_of(consumer), name_of(consumer)))
    consumers = _distinct([question, *agents, *named])
    return Audience(context.tenant, question, _distinct(agents), consumers, label_id("source", labels.get("source")))


def _distinct(nodes: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, nodes)))


def _edges(touched: Footprint, audience: Audience) -> Iterator[tuple[tuple[str, str], Role]]:
    yield from touched.edges.items()
    for consumer in audience.consumers:
        yield from (((node, consumer), role) for node, role in touched.reads.items())
    if audience.question and touched.reads:
        yield from (((audience.question, agent), Role()) for agent in audience.agents)
    if audience.source:
        yield from (((audience.source, node), Role()) for node in touched.loads)
