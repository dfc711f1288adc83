"""Removes the versions that no record can pin any more, and that nothing else refers to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from lineage.database import Transaction
from lineage.store.executions import StoredExecution
from lineage.store.versions.commits import datasets_of
from lineage.store.versions.history import History, Timelines, refer, references
from lineage.store.versions.model import SELECT, Version, current_at
from lineage.store.versions.pins import pins_of

_TIMELINES_A_STEP = 50
_VERSIONS_A_STEP = 4000
_KEPT = 2  # the version that was the head at the horizon, and the one before it, which may be its parent


def sweep(tx: Transaction, horizon: int) -> bool:
    """Remove some versions that were replaced before `horizon`. Tells whether there may be more to do."""
    due = tx.rows("SELECT id, swept FROM timelines WHERE due < ? ORDER BY due LIMIT ?", horizon, _TIMELINES_A_STEP)
    budget = _VERSIONS_A_STEP
    for timeline, swept in due:
        if budget > 0:
            budget -= _sweep_timeline(tx, timeline, swept, horizon)
    return bool(due)


def _sweep_timeline(tx: Transaction, timeline: int, swept: int, horizon: int) -> int:
    seen = max(swept, min(swept + _VERSIONS_A_STEP, _last_before(tx, timeline, horizon)))
    end = max(swept, seen - _KEPT)
    between = "timeline = ? AND version > ? AND version <= ?"
    rows = tx.rows(f"{SELECT} WHERE {between} AND content = 'derived'", timeline, swept, end)
    tx.run(f"DELETE FROM versions WHERE {between} AND refs = 0", timeline, swept, end)
    tx.run("DELETE FROM renames WHERE timeline = ? AND version <= ?", timeline, end)
    due = tx.value(
        "SELECT at FROM versions WHERE timeline = ? AND version > ? ORDER BY version LIMIT 1", timeline, seen
    )
    tx.run("UPDATE timelines SET swept = ?, due = ? WHERE id = ?", end, due, timeline)
    _release(tx, references(Version.from_row("", row) for row in rows))
    return end - swept


def _last_before(tx: Transaction, timeline: int, horizon: int) -> int:
    current, parameters = current_at(timeline, horizon - 1)
    return int(tx.value(f"SELECT {current}", *parameters))


def _release(tx: Transaction, counts: Counter[tuple[int, int]]) -> None:
    refer(tx, counts, -1)
    tx.many(
        "DELETE FROM versions WHERE timeline = ? AND version = ? AND refs = 0"
        " AND version <= (SELECT swept FROM timelines WHERE id = versions.timeline)",
        counts,
    )


def hold(tx: Transaction, shared: str | None, records: Sequence[StoredExecution], sign: int) -> None:
    """Keep (1) or let go (-1) the versions that records show, for every audience that sees them."""
    if not records:
        return
    timelines = Timelines(tx, shared)
    counts: Counter[tuple[int, int]] = Counter()
    for stored in records:
        execution = stored.execution
        for audience in timelines.audiences(execution.context.tenant, datasets_of(execution.shape)):
            pins = pins_of(History(timelines, audience), execution, stored.id, stored.unit)
            shown = [*pins.parents, *(version.as_parent() for version in pins.made.values())]
            counts.update((parent.timeline, parent.version) for parent in shown if parent.version)
    if sign > 0:
        refer(tx, counts, 1)
    else:
        _release(tx, counts)
