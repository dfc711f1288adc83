"""Rows and declarations as the JSON that the routes give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from lineage.graph.footprint import EdgeRole
from lineage.graph.rows import DAY, EVIDENCE_DAYS, NodeRow, Run, counts_since, verdict_of
from lineage.graph.settings import DatasetSettings, GraphSettings
from lineage.graph.words import tags_of
from lineage.model.execution import Json, timestamp
from lineage.model.names import split_dotted

_HOUR = DAY // 24
_UNDECLARED = DatasetSettings()
_timestamp = lru_cache(maxsize=256)(timestamp)  # one run is the last of many nodes and edges


@dataclass(frozen=True, slots=True)
class Presenter:
    settings: GraphSettings
    now: int

    def node(self, node_type: str, row: NodeRow, owner: NodeRow | None) -> Json:
        """`owner` is the dataset of a column or derivation."""
        node = _plain(node_type, row.name, verdict_of(row.verdict), _timestamp(row.seen) if row.seen else None)
        if node_type == "dataset":
            node |= self._dataset(row)
        elif node_type == "query" and (run := Run.unpack(row.last_run)):
            node["last_run"] = {"query_id": run.query_id, "sql": row.detail, "at": _timestamp(run.at)}
        elif owner is not None:
            node |= self._column(row, owner) if node_type == "column" else self._derivation(row, owner)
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
            "authority": self.settings.authority(row.name),
            "freshness": self._freshness(row, declared.stale_after_hours or self.settings.stale_after_hours),
        }

    def _column(self, row: NodeRow, owner: NodeRow) -> Json:
        return {
            "historical": bool(row.dropped) or self._is_historical(owner),
            "description": row.detail or None,
            "tags": tags_of(row.detail),
            "dataset": owner.name,
            "column": split_dotted(row.name[len(owner.name) + 1 :])[0],
            "data_type": row.kind or None,
        }

    def _derivation(self, row: NodeRow, owner: NodeRow) -> Json:
        superseded = 0 < row.seen < max(owner.created, self.now - EVIDENCE_DAYS * DAY)
        historical = superseded or bool(row.dropped) or self._is_historical(owner)
        return {"historical": historical, "dataset": owner.name, "operation": row.kind}

    def _is_historical(self, dataset: NodeRow) -> bool:
        written = Run.unpack(dataset.last_run)
        return bool(dataset.dropped) or (written is not None and written.at < self.now - EVIDENCE_DAYS * DAY)

    def _freshness(self, row: NodeRow, hours: float) -> Json:
        if (run := Run.unpack(row.last_run)) is None:
            return {"state": "unknown", "last_write": None, "rows": None, "query_id": None}
        state = "stale" if self.now - run.at > hours * _HOUR else "fresh"
        return {"state": state, "last_write": _timestamp(run.at), "rows": run.rows, "query_id": run.query_id}


def edge(src: str, dst: str, role: EdgeRole, evidence: Json) -> Json:
    return {
        "from": src,
        "to": dst,
        "indirect": not role.carries,
        "shapes_rows": bool(role.shapes_rows),
        "transformation": role.transformation or None,
        "evidence": evidence,
    }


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
        "historical": False,
        "last_seen": last_seen,
        "description": None,
        "tags": [],
    }
