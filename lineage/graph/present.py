"""Rows and declarations as the JSON that the routes give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from lineage.graph.freshness import Freshness
from lineage.graph.gaps import Shortfall
from lineage.graph.rows import (
    DAY,
    EVIDENCE_DAYS,
    NEVER,
    VERDICTS,
    NodeRow,
    PartitionStep,
    Run,
    counts_since,
    periods_in,
    verdict_of,
)
from lineage.graph.settings import DatasetSettings, GraphSettings
from lineage.graph.words import tags_of
from lineage.model.execution import Json, timestamp
from lineage.model.lineage import Gap
from lineage.model.names import split_dotted

_HOUR = DAY // 24
_MOST_REASONS = 20
_UNDECLARED = DatasetSettings()
_timestamp = lru_cache(maxsize=256)(timestamp)  # one run is the last of many nodes and edges


class EdgeFacts(NamedTuple):
    """The fields of an edge's rows that a reply shows, merged over the viewer's tenants."""

    carries: int
    shapes_rows: int
    transformation: str
    stated: int
    partition_step: int
    since: int
    past: str


@dataclass(frozen=True, slots=True)
class Presenter:
    settings: GraphSettings
    now: int

    def node(self, node_type: str, row: NodeRow, owner: NodeRow | None) -> Json:
        """`owner` is the dataset of a column or derivation."""
        node = _plain(node_type, row.name, verdict_of(row.verdict), _timestamp(row.seen) if row.seen else None)
        if node_type == "dataset":
            node |= self._dataset(row)
        elif node_type == "routine":
            node |= self._routine(row)
        elif owner is not None:
            node |= self._column(row, owner) if node_type == "column" else self._derivation(row, owner)
        if node_type != "derivation" and (row.dropped or (owner and owner.dropped)):
            node["dropped"] = True
        return node

    def entity(self, name: str, keys: Sequence[str]) -> Json:
        description = self.settings.entities[name].description
        return _plain("entity", name, None, None) | {"description": description, "keys": list(keys)}

    def _dataset(self, row: NodeRow) -> Json:
        declared = self.settings.datasets.get(row.name, _UNDECLARED)
        return {
            "historical": self._is_historical(row),
            "description": declared.description or row.detail or None,
            "tags": list(dict.fromkeys([*declared.tags, *tags_of(row.detail)])),
            "kind": row.kind or "table",
            "is_partition": bool(row.is_partition),
            "authority": self.settings.authority(row.name),
        }

    def _routine(self, row: NodeRow) -> Json:
        return {
            "historical": bool(row.dropped),
            "description": row.detail or None,
            "tags": tags_of(row.detail),
            "kind": row.kind or "function",
        }

    def _column(self, row: NodeRow, owner: NodeRow) -> Json:
        name = split_dotted(row.name[len(owner.name) + 1 :])[0]
        declared = self.settings.datasets.get(owner.name, _UNDECLARED).columns.get(name)
        return {
            "historical": bool(row.dropped) or self._is_historical(owner),
            "description": row.detail or None,
            "tags": list(dict.fromkeys([*(declared.tags if declared else ()), *tags_of(row.detail)])),
            "dataset": owner.name,
            "column": name,
            "data_type": row.kind or None,
            "expression": row.expression or None,
        }

    def _derivation(self, row: NodeRow, owner: NodeRow) -> Json:
        superseded = 0 < row.seen < max(owner.created, self.now - EVIDENCE_DAYS * DAY)
        historical = superseded or bool(row.dropped) or self._is_historical(owner)
        return {"historical": historical, "dataset": owner.name, "operation": row.kind}

    def _is_historical(self, dataset: NodeRow) -> bool:
        written = Run.unpack(dataset.last_run)
        return bool(dataset.dropped) or (written is not None and written.at < self.now - EVIDENCE_DAYS * DAY)

    def freshness(self, row: NodeRow, found: Freshness) -> Json:
        if (run := found.last_write) is None:
            return {"state": "unknown", "last_write": None, "rows": None, "query_id": None, "outdated": found.outdated}
        hours = self.settings.datasets.get(row.name, _UNDECLARED).stale_after_hours or self.settings.stale_after_hours
        return {
            "state": "stale" if row.dropped or self.now - run.at > hours * _HOUR else "fresh",
            "last_write": _timestamp(run.at),
            "rows": run.rows,
            "query_id": run.query_id,
            "outdated": found.outdated,
        }


def statement(row: NodeRow, run: Run, *, indirect: bool) -> Json:
    """A `query` node, as impact lists it."""
    shown = {"query_id": run.query_id, "sql": row.detail, "at": _timestamp(run.at), "indirect": indirect}
    return shown | {"test": True} if row.kind == "test" else shown


def poor_verdict(shortfalls: Sequence[tuple[Run | None, Shortfall]]) -> Json:
    """The verdict of a node that has gaps, and its reasons. Each comes with its run, the latest first."""
    reasons: dict[Gap, Json] = {}
    for run, shortfall in sorted(shortfalls, key=lambda each: -each[1].verdict):
        for gap in shortfall.gaps:
            reasons.setdefault(gap, gap.to_dict() | {"query_id": run and run.query_id})
    verdict = VERDICTS[max(shortfall.verdict for _, shortfall in shortfalls)]
    shown = {"verdict": verdict, "verdict_reasons": list(reasons.values())[:_MOST_REASONS]}
    return shown | {"verdict_reasons_truncated": True} if len(reasons) > _MOST_REASONS else shown


def edge(source: Json, target: Json, members: Json) -> Json:
    shown = {"from": source["id"], "to": target["id"], **members}
    is_current_definition = members["evidence"]["definition_only"] and not members["historical"]
    if is_current_definition and source["type"] == "column" and target.get("expression"):
        shown["expression"] = target["expression"]
    return shown


def edge_members(facts: EdgeFacts, evidence: Json) -> Json:
    """Those that do not depend on the edge's ends."""
    shown = {
        "indirect": not facts.carries,
        "shapes_rows": bool(facts.shapes_rows),
        "transformation": facts.transformation or None,
        "historical": facts.since == NEVER,
        "evidence": evidence,
    }
    if facts.since == NEVER and facts.past:
        shown["until"] = _timestamp(periods_in(facts.past)[0].until)
    if not facts.stated:
        shown["inferred"] = True
    if facts.partition_step:
        shown["partition"] = PartitionStep(facts.partition_step).name.lower()
    return shown


def evidence(first_day: int, last_run: str, histories: str) -> Json:
    """`histories` holds the days of each tenant's row, with `|` between tenants."""
    runs, rows, failures = counts_since(first_day, histories.split("|"))
    run = Run.unpack(last_run)
    return {
        "runs": runs,
        "rows": rows,
        "failures": failures,
        "definition_only": run is None,
        "last_run": run and {"at": _timestamp(run.at), "status": run.status, "query_id": run.query_id},
    }


def _plain(node_type: str, name: str, verdict: str | None, last_seen: str | None) -> Json:
    return {
        "id": f"{node_type}:{name}",
        "type": node_type,
        "name": name,
        "verdict": verdict,
        "verdict_reasons": [],
        "historical": False,
        "last_seen": last_seen,
        "description": None,
        "tags": [],
    }
