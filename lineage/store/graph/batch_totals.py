"""Adds up executions, so that the tables are written once for each edge in a batch and not once for each run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage.database import clean
from lineage.graph import gaps
from lineage.graph.footprint import EdgeRole
from lineage.graph.requesters import Requester
from lineage.graph.rows import CHECKED, COMPLETE, DAY, NEVER, NodeRow, Run, rank_verdict
from lineage.model.execution import Execution, Shape, query_id
from lineage.model.lineage import STALE
from lineage.store.graph.gap_log import GapRow, NodeGapRow
from lineage.store.graph.grouping import ended, grouped
from lineage.store.graph.keyed import KeyedFootprint, KeyedNode, Link, keyed_footprint, label_node
from lineage.store.graph.keys import key_of, type_at

Owned = tuple[int, str]  # a node's key, and a tenant

_NO_ROLE = EdgeRole(carries=0, stated=0)
_FEEDS = EdgeRole()


class Evidence(NamedTuple):
    """What the executions of one shape by one requester add up to."""

    runs: int
    rows: int
    failures: int
    last_run: str
    last_effect: str  # the last run that succeeded and, if it is a write, changed something
    since: int  # when the first run that succeeded ended, or NEVER
    seen: int
    grade: int  # CHECKED or COMPLETE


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
    earlier: str
    since: int
    past: str
    stated: int
    partition_step: int


@dataclass(slots=True)
class BatchTotals:
    journal_id: str
    known: set[Owned] = field(default_factory=set)  # the store has these already
    plain: set[Owned] = field(default_factory=set)  # the questions that are not led to by read sets
    nodes: dict[Owned, NodeRow] = field(default_factory=dict)
    edges: dict[tuple[int, int, str, int], EdgeTotals] = field(default_factory=dict)  # by dst, src, tenant and day
    questions: dict[tuple[str, str], set[int]] = field(default_factory=lambda: defaultdict(set))  # to what they read
    gaps: list[GapRow] = field(default_factory=list)
    node_gaps: list[NodeGapRow] = field(default_factory=list)
    clean_runs: dict[tuple[int, str], str] = field(default_factory=dict)  # without a gap, by statement and tenant
    emptied: dict[int, int] = field(default_factory=dict)  # by dataset, the time

    def add(
        self,
        executions: Iterable[Execution],
        stored: Callable[[set[int], set[str]], Iterable[Owned]],
        with_plain_edges: Callable[[set[int]], Iterable[Owned]],
        needing_shortcuts: Callable[[set[Shape]], set[Shape]],
    ) -> None:
        """Count executions that succeeded or failed. `stored` finds nodes by their keys and tenants."""
        groups, asked = grouped(executions)
        shapes = {group.shape for group in groups}
        shortcuts = needing_shortcuts(shapes)
        footprints = {shape: keyed_footprint(shape, shape in shortcuts) for shape in shapes}
        keys = {node.blank.node for keyed in footprints.values() for node in keyed.nodes}
        keys.update(key_of(group.requester.question) for group in asked if group.requester.question)
        self.known.update(stored(keys, {group.requester.tenant for group in groups}))
        self.plain.update(with_plain_edges({key for key, _ in self.known if type_at(key) == "question"}))
        for (requester, shape, _), runs in groups.items():
            self._add_statement(footprints[shape], requester, runs)
        for (requester, shape, _), runs in asked.items():
            self._add_question(footprints[shape], requester, runs)

    def _add_statement(self, keyed: KeyedFootprint, requester: Requester, group: list[Execution]) -> None:
        good = [execution for execution in group if execution.status == "ok"]
        evidence = self._evidence(group, good, keyed)
        if not _is_stale(group[0].shape):
            self._add_edges(self._links(keyed, requester, evidence), requester.tenant, evidence)
        if good:
            self._add_nodes(keyed, requester, evidence)
            self._add_gaps(keyed, requester, good[-1], evidence.last_run if good[-1] is group[-1] else None)

    def _add_question(self, keyed: KeyedFootprint, requester: Requester, group: list[Execution]) -> None:
        """Only what is the question's own, since an agent may bring a new one with every statement."""
        assert requester.question
        tenant, question = requester.tenant, key_of(requester.question)
        good = [execution for execution in group if execution.status == "ok"]
        evidence = self._evidence(group, good, keyed)
        # Retention finds a question's edges by its node, and a failure makes no node.
        if keyed.reads and (good or self._has(question, tenant)) and not _is_stale(group[0].shape):
            links = [(key_of(agent), question, _FEEDS) for agent in requester.agents]
            self._add_edges(links + self._links_to_question(keyed, question, tenant, evidence), tenant, evidence)
        if not good:
            return
        self.questions[tenant, requester.question].update(keyed.datasets)
        if keyed.reads:
            self._add_node(label_node(requester.question), tenant, evidence)
        if good[-1].shape.lineage.gaps or good[-1].check == "mismatch":
            self._add_gaps(keyed, requester, good[-1], evidence.last_run if good[-1] is group[-1] else None)

    def _links_to_question(self, keyed: KeyedFootprint, question: int, tenant: str, evidence: Evidence) -> list[Link]:
        if (question, tenant) in self.plain:
            return [(question, node, role) for node, role in keyed.reads]
        # The evidence of a read set's own edges is never shown, so one run that has made them is enough.
        first = self.edges.get((keyed.read_set, keyed.reads[0][0], tenant, evidence.seen // DAY))
        members = [] if first and first.made else [(keyed.read_set, node, role) for node, role in keyed.reads]
        return [*members, (question, keyed.read_set, _FEEDS)]

    def _evidence(self, group: list[Execution], good: list[Execution], keyed: KeyedFootprint) -> Evidence:
        shape, last_run = group[0].shape, self._packed(group[-1])
        always = bool(keyed.emptied) or shape.kind != "write"
        # The row count is that of the statement's own target, and says nothing of what a routine or trigger wrote.
        always = always or any(write.inferred for write in shape.lineage.writes)
        effect = next((execution for execution in reversed(good) if always or execution.rows != 0), None)
        return Evidence(
            runs=len(good),
            rows=sum([execution.rows or 0 for execution in good]),
            failures=len(group) - len(good),
            last_run=last_run,
            last_effect="" if effect is None else last_run if effect is group[-1] else self._packed(effect),
            since=ended(good[0]) if good else NEVER,
            seen=ended((good or group)[-1]),
            grade=CHECKED if {execution.check for execution in good} == {"matches"} else COMPLETE,
        )

    def _packed(self, execution: Execution) -> str:
        public_id = clean(execution.engine_id) if execution.engine_id else query_id(self.journal_id, execution.number)
        return Run(ended(execution), execution.status, execution.rows, public_id).pack()

    def _has(self, key: int, tenant: str) -> bool:
        return (key, tenant) in self.known or (key, tenant) in self.nodes

    def _links(self, keyed: KeyedFootprint, requester: Requester, evidence: Evidence) -> list[Link]:
        consumers = [key_of(consumer) for consumer in requester.consumers]
        links = [*keyed.links]
        # No evidence is shown for a query's edges, so its first run is all that they need.
        if keyed.query and evidence.runs and not self._has(keyed.query, requester.tenant):
            links += keyed.query_links
        if requester.source:
            links += [(node, key_of(requester.source), _FEEDS) for node in keyed.loads]
        return links + [(consumer, node, role) for consumer in consumers for node, role in keyed.reads]

    def _add_edges(self, links: list[Link], tenant: str, evidence: Evidence) -> None:
        edges, day = self.edges, evidence.seen // DAY
        by_role: dict[EdgeRole, EdgeTotals] = {}  # most edges have one of a few roles
        for dst, src, role in links:
            if (totals := by_role.get(role)) is None:
                totals = by_role[role] = _totals(role if evidence.runs else _NO_ROLE, evidence)
            earlier = edges.get(key := (dst, src, tenant, day))
            edges[key] = totals if earlier is None else _merged(earlier, totals)

    def _add_nodes(self, keyed: KeyedFootprint, requester: Requester, evidence: Evidence) -> None:
        tenant, seen = requester.tenant, evidence.seen
        for node in (*keyed.nodes, *map(label_node, _labelled(keyed, requester))):
            self._add_node(node, tenant, evidence)
        if keyed.query and (keyed.written or requester.is_test):
            # A write that changed no row depends on its columns all the same.
            row = self.nodes[keyed.query, tenant]
            kind = row.kind if keyed.written else "test"
            self.nodes[keyed.query, tenant] = row._replace(kind=kind, last_run=max(row.last_run, evidence.last_run))
        for dataset in keyed.emptied:
            self.emptied[dataset] = max(seen, self.emptied.get(dataset, 0))

    def _add_node(self, node: KeyedNode, tenant: str, evidence: Evidence) -> None:
        blank, is_read, is_made = node
        row, runs, seen = self.nodes.get(key := (blank.node, tenant), blank), evidence.runs, evidence.seen
        verdict = max(row.verdict, rank_verdict(evidence.grade, seen // DAY, is_made))
        last_run = max(row.last_run, evidence.last_effect) if is_made else row.last_run
        facts = verdict, max(row.seen, seen), last_run, row.reads + runs * is_read, row.writes + runs * is_made
        self.nodes[key] = NodeRow(row.node, tenant, row.name, row.folded, row.dataset, row.kind, row.detail, *facts)

    def _add_gaps(self, keyed: KeyedFootprint, requester: Requester, last: Execution, run: str | None) -> None:
        """A gap in a read says nothing against the table that it reads, unless the engine contradicted the catalog."""
        shape, tenant, run = last.shape, requester.tenant, run or self._packed(last)
        statement, mismatch = gaps.statement_key(last.context, shape), last.check == "mismatch"
        if not (mismatch or shape.lineage.gaps):
            self.clean_runs[statement, tenant] = max(run, self.clean_runs.get((statement, tenant), ""))
        elif shape.kind != "ddl" and (found := gaps.shortfall([shape.lineage], mismatch=mismatch)):
            named = {*keyed.datasets, *(key for key in keyed.written if type_at(key) == "dataset")}
            scope = gaps.scope_of_statement(last.context)
            self.gaps.append(GapRow.of(statement, tenant, scope, found, named, run, lasting=bool(keyed.written)))
            nodes = [*keyed.written, *map(key_of, _labelled(keyed, requester))]
            if not (shape.lineage.gaps or keyed.written):
                nodes += [node.blank.node for node in keyed.nodes if node.is_read]
            self.node_gaps += [NodeGapRow(node, tenant, statement, run) for node in nodes]


def _is_stale(shape: Shape) -> bool:
    """Then it makes no edge, which would outlive the doubt about it."""
    return any(gap.code == STALE for gap in shape.lineage.gaps)


def _labelled(keyed: KeyedFootprint, requester: Requester) -> tuple[str, ...]:
    """The nodes of a statement's labels that it has an edge to or from."""
    consumers = requester.consumers if keyed.reads else ()
    return (*consumers, requester.source) if requester.source and keyed.loads else consumers


def _totals(role: EdgeRole, evidence: Evidence) -> EdgeTotals:
    return EdgeTotals(
        min(evidence.runs, 1), role.carries, role.shapes_rows, role.transformation,
        evidence.runs, evidence.rows, evidence.failures, evidence.last_run, "", evidence.since, "", role.stated, 0,
    )  # fmt: skip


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
        one.earlier,
        min(one.since, other.since),
        one.past,
        one.stated | other.stated,
        one.partition_step,
    )
