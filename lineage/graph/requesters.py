"""The nodes that a statement's labels stand for: its question, its agents, other consumers, and a load's source."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from lineage.database import clean
from lineage.graph.ids import label_id
from lineage.model import dbt
from lineage.model.execution import StatementContext
from lineage_client.graph.ids import name_of, type_of

_NAMED_CONSUMERS = ("dashboard:", "model:", "feature_view:")


class Requester(NamedTuple):
    """The part of a context that the graph shows."""

    tenant: str
    question: str | None
    agents: tuple[str, ...]
    consumers: tuple[str, ...]  # the question and the agents included
    source: str | None
    is_test: bool  # dbt sent it for one of its tests


def requester_of(context: StatementContext) -> Requester:
    labels, client = context.labels, context.client
    named = [label_id("dashboard", client["dashboard"])] if "dashboard" in client else []
    if model := client.get("model"):
        named.append(label_id("test" if dbt.is_test(model) else "model", model))
    if (consumer := labels.get("consumer", "")).startswith(_NAMED_CONSUMERS):
        named.append(label_id(type_of(consumer), name_of(consumer)))
    question, agents = label_id("question", labels.get("user_question")), _agents(labels.get("agent_pipeline", ""))
    consumers = _distinct([question, *agents, *named])
    source, is_test = label_id("source", labels.get("source")), bool(model) and dbt.is_test(str(model))
    return Requester(clean(context.tenant), question, agents, consumers, source, is_test)


@lru_cache(maxsize=256)
def _agents(pipeline: str) -> tuple[str, ...]:
    return _distinct([label_id("agent", name) for name in pipeline.split(",")])


def _distinct(nodes: Sequence[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, nodes)))
