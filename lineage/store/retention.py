"""Removes the oldest records, a little at a time. The aggregates of the graph's datasets stay."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lineage.database import Database, Transaction, ident
from lineage.database.values import unpack_ids
from lineage.store import executions, exports, gateways, meta, search_terms, tombstones, trace_labels, traces
from lineage.store.erasure import askers
from lineage.store.gateways import NUMBER_BITS, SECOND
from lineage.store.graph import pruning as graph_pruning
from lineage.store.search import HIDDEN_KINDS
from lineage.store.settings import RetentionSettings
from lineage.store.versions import pruning

_DAY = 86_400 * SECOND
_STEP = 2000  # records in one transaction
_SECONDS_A_CALL = 0.25
_FEWEST_RECORDS = 1000  # the size limit leaves these, though the graph alone may exceed it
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
                more = self._remove_oldest(tx, now) | pruning.sweep(tx, _oldest_snapshot(tx, now))
                more |= graph_pruning.sweep(tx, now, meta.get(tx, "crowded_out"))
                more |= self._age_traces(tx, now)
            first = False

    def _age_traces(self, tx: Transaction, now: int) -> bool:
        """A trace gives the labels that it has held back before it goes. Tells whether more traces may be due to go."""
        cutoff = _cutoff(now, self.settings.trace_minutes / (24 * 60))
        trace_labels.stop_waiting(tx, max(cutoff, now - trace_labels.PARENT_WAIT))
        return traces.expire(tx, cutoff)

    @property
    def _max_bytes(self) -> int:
        return int(self.settings.max_megabytes * 2**20)

    def _check_size(self, tx: Transaction, now: int) -> None:
        """Work out what must go to bring the store under its size limit, and note that in `meta`.

        `excess` is the number of records to remove, and `passed` the number that retention has removed so far.
        `crowded_out` is the time before which the graph's questions and read shapes go.
        """
        if not self._max_bytes or 0 <= now - meta.get(tx, "weighed") < _CHECK_SIZE_EVERY[tx.engine]:
            return
        size, excess = tx.size(), 0
        if size > self._max_bytes:
            settled = tx.value("SELECT CAST(coalesce(sum(settled), 0) AS BIGINT) FROM gateways")
            held = settled - meta.get(tx, "passed")
            excess = max(0, min(held * (size - self._max_bytes) // size + 1, held - _FEWEST_RECORDS))
            most = max(self._max_bytes // _BYTES_A_QUESTION, _FEWEST_RECORDS)
            meta.put(tx, "crowded_out", graph_pruning.oldest_of_latest(tx, most))
        if _CHECK_SIZE_EVERY[tx.engine]:
            meta.put(tx, "weighed", now)
        if excess != meta.get(tx, "excess"):
            meta.put(tx, "excess", excess)

    def _remove_oldest(self, tx: Transaction, now: int) -> bool:
        cutoff, excess = _cutoff(now, self.settings.days), meta.get(tx, "excess") if self._max_bytes else 0
        settlements: dict[int, tuple[int, ...]] = {}
        count = 0
        sql = "SELECT id, at, executions FROM settlements WHERE at < ? ORDER BY at LIMIT 200"
        for key, at, packed in tx.rows(sql, 2**62 if excess else cutoff):
            if count >= _STEP or (at >= cutoff and count >= excess):
                break
            settlements[key] = unpack_ids(packed)
            count += len(settlements[key])
        if not settlements:
            return False
        rows = _describe(tx, [key for ids in settlements.values() for key in ids])
        exportable = {row.id for row in rows if row.kind not in HIDDEN_KINDS}
        exports.count_unsent(tx, settlements, exportable)
        stamped = self._keep_stamped(tx, [row.id for row in rows])
        _remove(tx, now, [row for row in rows if row.id not in stamped])
        tx.run("DELETE FROM settlements WHERE id IN ?", list(settlements))
        meta.put(tx, "passed", meta.get(tx, "passed") + count)
        meta.put(tx, "excess", max(0, excess - count))
        return True

    def _keep_stamped(self, tx: Transaction, ids: list[int]) -> set[int]:
        """Keep the executions whose stamps are in a user's rows, and give their ids. A rollback leaves no stamp."""
        claimed = set(tx.column("SELECT execution FROM stamps WHERE execution IN ?", ids))
        kept = [each for each in executions.load(tx, list(claimed)) if each.execution.transaction != "rolled_back"]
        for each in kept:
            pruning.hold(tx, self.shared, each.execution, each.id, each.unit, 1)
        kept_ids = {each.id for each in kept}
        tx.run("UPDATE stamps SET state = 'kept' WHERE execution IN ?", kept_ids)
        tx.run("DELETE FROM stamps WHERE execution IN ?", claimed - kept_ids)
        return kept_ids

    def _remove_leftovers(self, tx: Transaction, now: int) -> None:
        most = self._max_bytes // _BYTES_A_TOMBSTONE if self._max_bytes else None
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
            for each in executions.load(tx, ids):
                pruning.hold(tx, self.shared, each.execution, each.id, each.unit, -1)
            tx.run("UPDATE stamps SET state = 'purged' WHERE execution IN ?", ids)
            _remove(tx, now, _describe(tx, ids))


def _cutoff(now: int, days: float) -> int:
    return max(0, now - int(days * _DAY)) if days else 0


def _oldest_snapshot(tx: Transaction, now: int) -> int:
    """No record that is held, or still to come from a live gateway, pins a version by an earlier time."""
    times = tx.row(
        "SELECT (SELECT min(snapshot) FROM settlements),"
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
