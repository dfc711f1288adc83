"""Sorts a batch's executions into groups whose members all add to the same nodes and edges."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from lineage.graph.requesters import Requester, requester_of
from lineage.graph.rows import DAY
from lineage.model.execution import Execution, Shape, StatementContext


class Group(NamedTuple):
    requester: Requester
    shape: Shape
    day: int


Groups = dict[Group, list[Execution]]  # each in the order in which its executions ended


def ended(execution: Execution) -> int:
    return execution.started + (execution.duration or 0)


def grouped(executions: Iterable[Execution]) -> tuple[Groups, Groups]:
    """Those whose requesters have no question, and those whose requesters have it as their only consumer.

    An execution with a question is in one of each, so all that questions have in common is added up once.
    """
    # Contexts and shapes hash by identity, so this first pass is all that a repeated statement costs.
    by_context: dict[tuple[StatementContext, Shape], list[Execution]] = defaultdict(list)
    for execution in executions:
        by_context[execution.context, execution.shape].append(execution)
    groups: Groups = defaultdict(list)
    asked: Groups = defaultdict(list)
    for (context, shape), runs in by_context.items():
        requester, day = requester_of(context), ended(runs[-1]) // DAY
        tenant, question, agents, consumers, source, is_test = requester
        if question:
            asked[Group(Requester(tenant, question, agents, (question,), None, is_test), shape, day)] += runs
            others = tuple(consumer for consumer in consumers if consumer != question)
            requester = Requester(tenant, None, agents, others, source, is_test)
        groups[Group(requester, shape, day)] += runs
    for runs in (*groups.values(), *asked.values()):
        runs.sort(key=ended)
    return groups, asked
