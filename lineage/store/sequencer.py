"""Puts the commits of all gateways in one order. Executions and edge counts commute, but versions do not.

A commit waits until every live gateway has promised, by its watermark, to bring nothing earlier. Whichever writer
holds the store's lock then assigns its versions.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import NamedTuple

from lineage.database import Transaction, decode, encode
from lineage.store import gateways
from lineage.store.gateways import LIVE, SECOND, Gateway
from lineage.store.versions.assign import assign
from lineage.store.versions.commits import Commit

log = logging.getLogger(__name__)

_LONGEST_WAIT = 10 * SECOND  # a gateway with a longer backlog is not waited for, and its commits arrive late
_COMMITS_A_STEP = 20_000
_MARK_READY = (
    "UPDATE gateways SET ready_position = greatest(ready_position, ?), ready_settled = greatest(ready_settled, ?)"
    " WHERE id = ?"
)


class _Waiting(NamedTuple):
    """A row of `commits`. One without a body marks the end of a gateway's batch."""

    at: int
    gateway: int
    settled: int
    position: int
    body: bytes | None


def is_alone(tx: Transaction, gateway: Gateway, now: int) -> bool:
    """No other gateway is live, and no commit waits."""
    others = "SELECT 1 FROM gateways WHERE seen > ? AND id <> ?"
    return not tx.value(f"SELECT EXISTS ({others}) OR EXISTS (SELECT 1 FROM commits)", now - LIVE, gateway.id)


def apply(tx: Transaction, gateway: Gateway, commits: Sequence[Commit], shared: str | None) -> None:
    """Assign a lone gateway's versions at once."""
    _assign(tx, gateway, commits, shared)
    tx.run(_MARK_READY, gateway.position, gateway.settled, gateway.id)


def enqueue(tx: Transaction, gateway: Gateway, commits: Sequence[Commit], recorded: int) -> None:
    waiting = tx.value("SELECT max(at) FROM commits WHERE gateway = ?", gateway.id) or 0
    end = max(gateway.watermark, waiting, *(commit.at for commit in commits))
    # Commits that have the same time are ordered by `settled`. The row that marks the batch's end sorts after them all.
    ordered = enumerate(commits, gateway.settled - len(commits))
    rows = [(commit.at, gateway.id, order, 0, 0, encode(commit.to_json())) for order, commit in ordered]
    mark = (end, gateway.id, gateway.settled, gateway.position, recorded, None)
    tx.load("commits", ("at", "gateway", "settled", "position", "recorded", "body"), [*rows, mark])


def waiting_statements(tx: Transaction, journal: str) -> int:
    sql = "SELECT CAST(sum(recorded) AS BIGINT) FROM commits JOIN gateways g ON g.id = gateway WHERE journal = ?"
    return tx.value(sql, journal) or 0


def drain(tx: Transaction, gateway: Gateway, now: int, shared: str | None) -> None:
    """Assign the versions of the commits that no live gateway can come before."""
    live = tx.column("SELECT watermark FROM gateways WHERE seen > ?", now - LIVE)
    horizon = max(min(live), now - _LONGEST_WAIT) if live else 2**62
    last = tx.value(f"SELECT at FROM commits ORDER BY at LIMIT 1 OFFSET {_COMMITS_A_STEP}")
    rows = tx.rows(
        "DELETE FROM commits WHERE at <= ? RETURNING at, gateway, settled, position, body",
        min(horizon, last or horizon),
    )
    due = sorted(map(_Waiting._make, rows), key=lambda row: (row.at, row.gateway, row.settled, row.position))
    _assign(tx, gateway, [Commit.from_json(decode(row.body)) for row in due if row.body is not None], shared)
    marks = {row.gateway: (row.position, row.settled, row.gateway) for row in due if row.body is None}
    tx.many(_MARK_READY, marks.values())


def _assign(tx: Transaction, gateway: Gateway, commits: Sequence[Commit], shared: str | None) -> None:
    """A damaged version row costs the commits that touch it, and never stops the recording."""
    if failed := tx.salvage(lambda some: assign(tx, some, shared), commits):
        log.error("%d commits made no version; run `lineage-gateway verify`", len(failed))
        gateways.count(tx, gateway.id, {"store_errors": len(failed)})
