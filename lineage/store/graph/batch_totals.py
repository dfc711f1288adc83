"""Adds up executions, so that the tables are written once for each edge in a batch and not once for each run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from lineage.database import clean
from lineage.graph import footprint
from lineage.graph.footprint import EdgeRole
from lineage.graph.ids import label_id
from lineage.graph.rows import DAY, NodeRow, Run, grade, rank_verdict
from lineage.model.execution import Execution, Shape, StatementContext, query_id
from lineage.store.graph.keys import key_of, type_at
from lineage.store.graph.tables import node_row
from lineage_client.graph.ids import name_of, type_of

Owned = tuple[int, str]  # a node's key, and a tenant
Link = tuple[int, int, EdgeRole]  # to, from

_NAMED_CONSUMERS = ("dashboard:", "model:", "feature_view:")
_NO_ROLE = EdgeRole(carries=0)
_FEEDS = EdgeRole()


class Requester(NamedTuple):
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


class EdgeTotals(NamedTuple):
    """The fields of an `EdgeRow` that follow its key and day."""

    made: int
    carries: int
    shapes_rows: int
    transformation: str
    runs: int
    row_count: int
    failures: int
    last_run: str
    earlier: str = ""


class KeyedFootprint(NamedTuple):
    """A shape's footprint by keys, worked out once."""

    nodes: list[tuple[NodeRow, bool, bool]]  # with whether it is read, and whether it is made
    links: list[Link]
    query: int | None
    reads: list[tuple[int, EdgeRole]]
    datasets: list[int]  # those that it reads
    loads: list[int]
    replaces: bool


@dataclass(slots=True)
class BatchTotals:
    journal_id: str
    known: set[Owned] = field(default_factory=set)  # the store has these already
    edges: dict[tuple[int, int, str, int], EdgeTotals] = field(default_factory=dict)  # by dst, src, tenant and day
    questions: dict[tuple[str, str], set[int]] = field(default_factory=lambda: defaultdict(set))  # to what they read
    nodes: dict[Owned, NodeRow] = field(default_factory=dict)

    def add(self, executions: Iterable[Execution], stored: Callable[[set[int], set[str]], Iterable[Owned]]) -> None:
        """Count executions that succeeded or failed. `stored` finds nodes by their keys and tenants."""
        groups = [(requester, _keyed(shape), group) for (requester, shape), group in _grouped(executions).items()]
        keys = {row.node for _, keyed, _ in groups for row, _, _ in keyed.nodes}
        keys.update(key_of(requester.question) for requester, _, _ in groups if requester.question)
        self.known.update(stored(keys, {requester.tenant for requester, _, _ in groups}))
        for requester, keyed, group in groups:
            evidence = self._evidence(group, keyed)
            self._add_edges(self._links(keyed, requester, evidence), requester.tenant, evidence)
            if evidence.runs:
                self._add_nodes(keyed, requester, evidence)

    def _evidence(self, group: list[Execution], keyed: KeyedFootprint) -> Evidence:
        good = [execution for execution in group if execution.status == "ok"]
        shape, last_run = group[0].shape, self._packed(group[-1])
        always = keyed.replaces or shape.kind != "write"
        effect = next((execution for execution in reversed(good) if always or execution.rows != 0), None)
        return Evidence(
            runs=len(good),
            rows=sum([execution.rows or 0 for execution in good]),
            failures=len(group) - len(good),
            last_run=last_run,
            last_effect="" if effect is None else last_run if effect is group[-1] else self._packed(effect),
            seen=ended((good or group)[-1]),
            grade=max([grade(shape.lineage, check) for check in {execution.check for execution in good}], default=0),
        )

    def _packed(self, execution: Execution) -> str:
        public_id = clean(execution.engine_id) if execution.engine_id else query_id(self.journal_id, execution.number)
        return Run(ended(execution), execution.status, execution.rows, public_id).pack()

    def _has(self, key: int, tenant: str) -> bool:
        return (key, tenant) in self.known or (key, tenant) in self.nodes

    def _links(self, keyed: KeyedFootprint, requester: Requester, evidence: Evidence) -> list[Link]:
        consumers = [key_of(consumer) for consumer in requester.consumers]
        links = [*keyed.links]
        if requester.question and keyed.reads:
            question = key_of(requester.question)
            # Retention finds a question's edges by its node, and a failure makes no node.
            if evidence.runs or self._has(question, requester.tenant):
                links += [(key_of(agent), question, _FEEDS) for agent in requester.agents]
            else:
                consumers.remove(question)
        # No evidence is shown for a query's edges, so its first run is all that they need.
        if keyed.query and evidence.runs and not self._has(keyed.query, requester.tenant):
            consumers.append(keyed.query)
        if requester.source:
            links += [(node, key_of(requester.source), _FEEDS) for node in keyed.loads]
        return links + [(consumer, node, role) for consumer in consumers for node, role in keyed.reads]

    def _add_edges(self, links: list[Link], tenant: str, evidence: Evidence) -> None:
        edges, day, made = self.edges, evidence.seen // DAY, min(evidence.runs, 1)
        counts = evidence.runs, evidence.rows, evidence.failures, evidence.last_run
        by_role: dict[EdgeRole, EdgeTotals] = {}  # most edges have one of a few roles
        for dst, src, role in links:
            if (totals := by_role.get(role)) is None:
                totals = by_role[role] = EdgeTotals._make((made, *(role if made else _NO_ROLE), *counts, ""))
            earlier = edges.get(key := (dst, src, tenant, day))
            edges[key] = totals if earlier is None else _merged(earlier, totals)

    def _add_nodes(self, keyed: KeyedFootprint, requester: Requester, evidence: Evidence) -> None:
        tenant, runs, seen = requester.tenant, evidence.runs, evidence.seen
        labelled = [*requester.consumers] if keyed.reads else []
        if requester.source and keyed.loads:
            labelled.append(requester.source)
        for blank, read, made in (*keyed.nodes, *map(_label_node, labelled)):
            row = self.nodes.get(key := (blank.node, tenant), blank)
            verdict = max(row.verdict, rank_verdict(evidence.grade, seen // DAY, made))
            last_run = max(row.last_run, evidence.last_effect) if made else row.last_run
            facts = verdict, max(row.seen, seen), last_run, row.reads + runs * read, row.writes + runs * made
            self.nodes[key] = NodeRow(row.node, tenant, row.name, row.folded, row.dataset, row.kind, row.detail, *facts)
        if requester.question:
            self.questions[tenant, requester.question].update(keyed.datasets)


def ended(execution: Execution) -> int:
    return execution.started + (execution.duration or 0)


@lru_cache(maxsize=4096)
def _keyed(shape: Shape) -> KeyedFootprint:
    touched = footprint.of_shape(shape)
    keys = {node: key_of(node) for node in touched.nodes}
    return KeyedFootprint(
        nodes=[
            (node_row(node, "", *facts), node in touched.reads, node in touched.made)
            for node, facts in touched.nodes.items()
        ],
        links=[(keys[dst], keys[src], role) for (src, dst), role in touched.edges.items()],
        query=next((key for key in keys.values() if type_at(key) == "query"), None),
        reads=[(keys[node], role) for node, role in touched.reads.items()],
        datasets=[keys[node] for node in touched.reads if type_of(node) == "dataset"],
        loads=[keys[node] for node in touched.loads],
        replaces=touched.replaces,
    )


@lru_cache(maxsize=256)
def _label_node(node: str) -> tuple[NodeRow, bool, bool]:
    return node_row(node, "", None), False, False


def _merged(one: EdgeTotals, other: EdgeTotals) -> EdgeTotals:
    return EdgeTotals(
        one.made | other.made,
        one.carries | other.carries,
        one.shapes_rows | other.shapes_rows,
        max(one.transformation, other.transformation),
        one.runs + other.runs,
        one.row_count + other.row_count,
        one.failures + other.failures,
        max(one.last_run, other.last_run),
    )


def _grouped(executions: Iterable[Execution]) -> dict[tuple[Requester, Shape], list[Execution]]:
    # Contexts and shapes hash by identity, so this first pass is all that a repeated statement costs.
    by_context: dict[tuple[StatementContext, Shape], list[Execution]] = defaultdict(list)
    for execution in executions:
        by_context[execution.context, execution.shape].append(execution)
    groups: dict[tuple[Requester, Shape], list[Execution]] = defaultdict(list)
    for (context, shape), group in by_context.items():
        groups[_requester(context), shape] += group
    for group in groups.values():
        group.sort(key=ended)
    return groups


def _requester(context: StatementContext) -> Requester:
    labels, client = context.labels, context.client
    named = [label_id(kind, client[kind]) for kind in ("dashboard", "model") if kind in client]
    if (consumer := labels.get("consumer", "")).startswith(_NAMED_CONSUMERS):
        named.append(label_id(type_of(consumer), name_of(consumer)))
    question, agents = label_id("question", labels.get("user_question")), _agents(labels.get("agent_pipeline", ""))
    consumers = _distinct([question, *agents, *named])
    return Requester(clean(context.tenant), question, agents, consumers, label_id("source", labels.get("source")))


@lru_cache(maxsize=256)
def _agents(pipeline: str) -> tuple[str, ...]:
    return _distinct([label_id("agent", name) for name in pipeline.split(",")])


def _distinct(nodes: Sequence[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, nodes)))
