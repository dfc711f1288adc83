"""Removes the oldest records, a little at a time. The aggregates of the graph's datasets stay."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage.database import Database, Transaction, ident
from lineage.model.execution import Viewer
from lineage.store import (
    executions,
    exports,
    gateways,
    meta,
    search_terms,
    settlements,
    tombstones,
    trace_labels,
    traces,
)
from lineage.store.erasure import askers
from lineage.store.gateways import NUMBER_BITS, SECOND
from lineage.store.graph import pruning as graph_pruning
from lineage.store.graph import repeated_derivations
from lineage.store.search import HIDDEN_KINDS
from lineage.store.settings import RetentionSettings
from lineage.store.settlements import MIXED, Settlement
from lineage.store.versions import pruning

_DAY = 86_400 * SECOND
_STEP = 2000  # records in one transaction
_THIN_EVERY = 60 * SECOND  # It reads every derivation.
_SECONDS_A_CALL = 0.25
_FEWEST_BYTES = 500_000  # of records. The size limit leaves these, though the graph alone may exceed it.
_FEWEST_QUESTIONS = 1000
_BYTES_A_TOMBSTONE = 2000  # one for so many bytes of the size limit, so they take about a twentieth of it
_BYTES_A_QUESTION = 16_000  # likewise, so questions and read shapes take about a quarter of it
# PostgreSQL's size is an estimate from statistics, which take some seconds to show a removal.
_CHECK_SIZE_EVERY = {"sqlite": 0, "postgres": 15 * SECOND}


class _Expired(NamedTuple):
    """What retention needs to know of an execution that it is about to remove."""

    id: int
    tenant: int
    kind: str
    engine_id: str
    context: int


@dataclass(frozen=True, slots=True)
class Retention:
    database: Database
    settings: RetentionSettings
    shared: str | None
    # By tenant, the time before which the graph's questions and read shapes go.
    _crowded_out: dict[str, int] = field(default_factory=dict)

    def run(self, now: int) -> None:
        deadline = time.monotonic() + _SECONDS_A_CALL
        more = first = True
        while more and (first or time.monotonic() < deadline):
            with self.database.write() as tx:
                tx.lock()
                tx.follow_indexes()
                if first:
                    self._check_size(tx, now)
                    self._remove_leftovers(tx, now)
                more = self._free_versions(tx)
                more |= self._remove_oldest(tx, now) | pruning.sweep(tx, _oldest_snapshot(tx, now))
                more |= graph_pruning.sweep(tx, now, self._crowded_out)
                more |= self._age_traces(tx, now)
            first = False

    def _age_traces(self, tx: Transaction, now: int) -> bool:
        """A trace gives the labels that it has held back before it goes. Tells whether more traces may be due to go."""
        cutoff = _cutoff(now, self.settings.trace_minutes / (24 * 60))
        trace_labels.stop_waiting(tx, max(cutoff, now - trace_labels.PARENT_WAIT))
        return traces.expire(tx, cutoff)

    def _check_size(self, tx: Transaction, now: int) -> None:
        """Work out what must go to bring the store under its size limit, and note that in `meta`.

        `excess_bytes` is how much to remove, as settlements estimate their sizes. `passed` counts the records that
        retention has removed so far.
        """
        limit = self.settings.max_bytes
        if not limit or 0 <= now - meta.get(tx, "weighed") < _CHECK_SIZE_EVERY[tx.engine]:
            return
        size, excess = tx.size(), 0
        self._crowded_out.clear()
        if size > limit:
            held = sum(settlements.tenant_sizes(tx).values())
            excess = max(0, min(held * (size - limit) // size + 1, held - _FEWEST_BYTES))
            most = max(limit // _BYTES_A_QUESTION, _FEWEST_QUESTIONS)
            self._crowded_out.update(graph_pruning.crowded_out(tx, most))
            self._thin_derivations(tx, now)
        if _CHECK_SIZE_EVERY[tx.engine]:
            meta.put(tx, "weighed", now)
        for name, value in ("excess_bytes", excess), ("over_limit", int(size > limit)):
            if value != meta.get(tx, name):
                meta.put(tx, name, value)

    def _thin_derivations(self, tx: Transaction, now: int) -> None:
        if not 0 <= now - meta.get(tx, "thinned") < _THIN_EVERY:
            meta.put(tx, "thinned", now)
            for tenant, keys in repeated_derivations.find(tx).items():
                graph_pruning.remove_nodes(tx, tenant, keys)

    def _remove_oldest(self, tx: Transaction, now: int) -> bool:
        excess = meta.get(tx, "excess_bytes") if self.settings.max_bytes else 0
        aged = _one_step(settlements.select(tx, "at < ? ORDER BY at", _cutoff(now, self.settings.days)))
        if not (due := aged or self._oldest_of_largest(tx, excess)):
            return False
        ids = {each.id: each.executions for each in due}
        rows = _describe(tx, [key for each in due for key in each.executions])
        exports.count_unsent(tx, ids, {row.id for row in rows if row.kind not in HIDDEN_KINDS})
        stamped = self._keep_stamped(tx, [row.id for row in rows])
        self._hold(tx, [key for each in due if each.holds_versions for key in each.executions], -1)
        _remove(tx, now, [row for row in rows if row.id not in stamped])
        settlements.remove(tx, due)
        meta.put(tx, "passed", meta.get(tx, "passed") + sum(map(len, ids.values())))
        meta.put(tx, "excess_bytes", max(0, excess - sum(each.size for each in due)))
        return True

    def _oldest_of_largest(self, tx: Transaction, excess: int) -> list[Settlement]:
        """The tenant that uses most pays. Records from before tenants were weighed go first, being the oldest."""
        limit = self.settings.tenant_bytes
        sizes = settlements.tenant_sizes(tx) if excess or limit else {}
        mixed = sizes.pop(MIXED, 0)
        tenant = max(sizes, key=sizes.__getitem__, default=MIXED)
        largest = sizes.pop(tenant, 0)
        if limit and largest > limit:
            owed = largest - limit
        elif mixed:
            tenant, owed = MIXED, excess
        else:  # It pays until it is level with the next, and then they take turns.
            owed = min(excess, largest - max(sizes.values(), default=0) + _FEWEST_BYTES // 4)
        return _one_step(settlements.select(tx, "tenant = ? ORDER BY at", tenant), owed) if owed else []

    def _free_versions(self, tx: Transaction) -> bool:
        """Versions are kept from the time of the oldest record on. Tells whether there may be more to do.

        One old record of a quiet tenant would so keep all the versions that a busy one has made since, until those
        filled the store. When they begin to, old records hold just the versions that they show, and the rest can go.
        """
        limit = self.settings.max_bytes
        if not (limit and meta.get(tx, "over_limit")) or sum(settlements.tenant_sizes(tx).values()) > limit // 2:
            return False
        until = settlements.removed_until(tx, Viewer("*"))
        if not tx.value("SELECT 1 FROM settlements WHERE at < ? LIMIT 1", until - SECOND):
            return False
        old = _one_step(settlements.select(tx, "holds_versions = 0 AND snapshot < ? ORDER BY snapshot", until))
        self._hold(tx, [key for each in old for key in each.executions], 1)
        tx.run("UPDATE settlements SET holds_versions = 1 WHERE id IN ?", [each.id for each in old])
        return bool(old)

    def _hold(self, tx: Transaction, ids: Sequence[int], sign: int) -> None:
        pruning.hold(tx, self.shared, executions.load(tx, ids), sign)

    def _keep_stamped(self, tx: Transaction, ids: list[int]) -> set[int]:
        """Keep the executions whose stamps are in a user's rows, and give their ids. A rollback leaves no stamp."""
        claimed = set(tx.column("SELECT execution FROM stamps WHERE execution IN ?", ids))
        kept = [each for each in executions.load(tx, list(claimed)) if each.execution.transaction != "rolled_back"]
        pruning.hold(tx, self.shared, kept, 1)
        kept_ids = {each.id for each in kept}
        tx.run("UPDATE stamps SET state = 'kept' WHERE execution IN ?", kept_ids)
        tx.run("DELETE FROM stamps WHERE execution IN ?", claimed - kept_ids)
        return kept_ids

    def _remove_leftovers(self, tx: Transaction, now: int) -> None:
        most = self.settings.max_bytes // _BYTES_A_TOMBSTONE if self.settings.max_bytes else None
        tombstones.expire(tx, _cutoff(now, self.settings.gone_days), most)
        self._purge_stamped(tx, now)
        graph_pruning.sweep_failures(tx, now)
        cutoff = _cutoff(now, self.settings.days)
        tx.run("DELETE FROM losses WHERE at < ?", cutoff)
        # A gateway that never came back leaves statements that nothing will settle.
        abandoned = tx.column(
            "SELECT e.id FROM executions e WHERE e.settled = 0 AND e.started < ?"
            f" AND (SELECT seen FROM gateways g WHERE g.id = e.id >> {NUMBER_BITS}) < ? LIMIT {_STEP}",
            cutoff,
            cutoff,
        )
        _remove(tx, now, _describe(tx, abandoned))

    def _purge_stamped(self, tx: Transaction, now: int) -> None:
        sql = "SELECT execution FROM stamps WHERE state = 'kept' AND at < ? LIMIT 500"
        if ids := list(set(tx.column(sql, _cutoff(now, self.settings.stamped_days)))):
            self._hold(tx, ids, -1)
            tx.run("UPDATE stamps SET state = 'purged' WHERE execution IN ?", ids)
            _remove(tx, now, _describe(tx, ids))


def _one_step(candidates: Iterable[Settlement], size: float = math.inf) -> list[Settlement]:
    """The first of them: as many as one transaction should take, or as it needs to reach `size`."""
    taken, count = [], 0
    for settlement in candidates:
        taken.append(settlement)
        count, size = count + len(settlement.executions), size - settlement.size
        if count >= _STEP or size <= 0:
            break
    return taken


def _cutoff(now: int, days: float) -> int:
    return max(0, now - int(days * _DAY)) if days else 0


def _oldest_snapshot(tx: Transaction, now: int) -> int:
    """No record, stored or still to come, pins a version by an earlier time, unless it holds that version."""
    times = tx.row(
        "SELECT (SELECT min(snapshot) FROM settlements WHERE holds_versions = 0),"
        f" (SELECT min({executions.SNAPSHOT}) FROM executions e WHERE settled = 0),"
        " (SELECT min(watermark) FROM gateways WHERE seen > ?)",
        now - gateways.LIVE,
    )
    return min([now, *(at for at in times or () if at is not None)])


def _describe(tx: Transaction, ids: Sequence[int]) -> list[_Expired]:
    columns = "e.id, grp.tenant, grp.kind, e.engine_id, grp.context"
    sql = f"SELECT {columns} FROM executions e CROSS JOIN execution_groups grp WHERE e.id IN ? AND grp.id = e.group_id"
    return [_Expired(*row) for row in tx.rows(sql, ids)] if ids else []


def _remove(tx: Transaction, now: int, rows: Sequence[_Expired]) -> None:
    if not rows:
        return
    askers.remember(tx, {row.context for row in rows if row.kind not in HIDDEN_KINDS})
    contexts = executions.remove_empty_groups(tx, executions.delete(tx, [row.id for row in rows]))
    names = [(row.engine_id, row.tenant) for row in rows if row.engine_id]
    names += [(each.labels["query_id"], ident(each.tenant)) for each in contexts if "query_id" in each.labels]
    answers = [(search_terms.answer_id(each.labels), ident(each.tenant)) for each in contexts]
    names += [(tombstones.answer_name(answer_id), tenant) for answer_id, tenant in answers if answer_id]
    tombstones.add(tx, now, [(row.id, row.tenant) for row in rows], names)
    for gateway, removed in Counter([row.id >> NUMBER_BITS for row in rows]).items():
        gateways.count(tx, gateway, {"removed": removed})
