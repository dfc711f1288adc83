"""The public record, put together from an execution, its context and shape, and the versions."""

from __future__ import annotations

from lineage.database import Transaction, clean
from lineage.model.execution import Json, Viewer, timestamp
from lineage.model.lineage import Lineage, Target, Write
from lineage.store import executions, search_terms
from lineage.store.executions import StoredExecution
from lineage.store.search import Place, Search
from lineage.store.versions.history import History
from lineage.store.versions.pins import Lifetime, Pins, lifetimes, pins_of

_MOST_CONSUMERS = 50
_PLAIN_LABELS = ("session_id", "user_question", "user_id", "note", "source", "consumer")


def summary(stored: StoredExecution) -> Json:
    """An item of the list."""
    lineage = stored.execution.shape.lineage
    return {
        "query_id": stored.query_id,
        "upstream_tables": lineage.upstream_tables,
        "target": lineage.target and lineage.target.to_dict(),
        "kind": lineage.kind,
        "coverage": lineage.coverage,
        **_facts(stored),
    }


def full(tx: Transaction, viewer: Viewer, stored: StoredExecution) -> Json:
    history = History.of(tx, viewer)
    pins = pins_of(history, stored.execution, stored.id, stored.unit)
    consumers = _consumers(tx, viewer, stored, lifetimes(history, pins))
    return settled(stored, pins) | {
        "downstream_consumers": consumers[:_MOST_CONSUMERS],
        "downstream_consumers_truncated": len(consumers) > _MOST_CONSUMERS,
    }


def settled(stored: StoredExecution, pins: Pins) -> Json:
    """The record as it stands before anything has read what the statement wrote."""
    context, shape = stored.execution.context, stored.execution.shape
    return {
        "query_id": stored.query_id,
        "upstream_tables": [],
        "downstream_consumers": [],
        **shape.lineage.to_dict(),
        **_versioned(shape.lineage, pins),
        **_facts(stored),
        "masked_sql": shape.masked,
        "fingerprint": shape.fingerprint,
        "schema": context.schema,
        "labels": dict(context.labels),
        "label_errors": list(context.label_errors),
    }


def _versioned(lineage: Lineage, pins: Pins) -> Json:
    def with_version(table: Target | Write) -> Json:
        made = pins.made.get(clean(table.dataset))
        return table.to_dict() | {"version": made.number if made else None}

    target = lineage.target
    return {
        "target": target and with_version(target),
        "writes": [with_version(write) for write in lineage.writes],
        "parents": [parent.to_json() for parent in pins.parents],
        "source_lineage": [source._asdict() for source in pins.sources],
    }


def _facts(stored: StoredExecution) -> Json:
    execution, context = stored.execution, stored.execution.context
    return {
        "check": execution.check,
        "query": {"sql": execution.sql, "dialect": context.dialect},
        "tenant_id": context.tenant,
        "timestamp": timestamp(execution.started),
        "agent_pipeline": search_terms.agent_pipeline(context.labels),
        **{name: context.labels.get(name) for name in _PLAIN_LABELS},
        "user": context.user,
        "trace_id": search_terms.trace_id(context.labels),
        "status": execution.status,
        "transaction": execution.transaction,
        "error_code": execution.error_code,
        "rows": execution.rows,
        "duration_ms": None if execution.duration is None else execution.duration / 1000,
        "upstream": context.upstream,
        "database": context.database,
        "client": dict(context.client),
    }


def _consumers(tx: Transaction, viewer: Viewer, writer: StoredExecution, spells: list[Lifetime]) -> list[Json]:
    places: set[Place] = set()
    for spell in spells:
        search = Search(viewer, since=writer.execution.started, status="ok")
        if spell.until is not None:
            search.before = Place(spell.until, 0)
        search.having("shape", search_terms.reads(spell.dataset)).where("grp.kind <> 'ddl' AND e.id <> ?", writer.id)
        search.where("(e.snapshot >= ? OR (e.unit = ? AND e.id + 0 > ?))", spell.since, writer.unit, writer.id)
        places.update(search.newest(tx, _MOST_CONSUMERS + 1))
    newest = sorted(places, reverse=True)[: _MOST_CONSUMERS + 1]
    return [_consumer(stored) for stored in executions.load(tx, [place.id for place in newest])]


def _consumer(stored: StoredExecution) -> Json:
    item = summary(stored)
    names = ("query_id", "timestamp", "kind", "target", "agent_pipeline", "user_question", "consumer")
    return {name: item[name] for name in names}
