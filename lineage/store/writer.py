"""Writes one batch: executions, graph, versions, the recorder's state and its position, all or nothing."""

from __future__ import annotations

import logging
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lineage.database import Database, StoreError, StoreUnavailable, StoreWentBack, Transaction, ident
from lineage.model.execution import Batch, Definition, Execution, Loss, RoutineDefinition
from lineage.store import batch_parts, executions, former_names, gateways, meta, sequencer, trace_labels
from lineage.store.erasure import marks
from lineage.store.flows import writer as flow_writer
from lineage.store.gateways import NUMBER_MASK, Gateway
from lineage.store.graph import writer as graph_writer
from lineage.store.inheritance import Inheritance, split_definitions
from lineage.store.migrations import refuse_newer
from lineage.store.versions import skips
from lineage.store.versions.commits import Commit, commits_of

log = logging.getLogger(__name__)

_Add = Callable[[Transaction, Gateway, Batch], Batch]


class _Added(NamedTuple):
    batch: Batch  # as it was stored; of a batch in parts, the last
    commits: list[Commit]


@dataclass(frozen=True, slots=True)
class Writer:
    database: Database
    shared: str | None

    def write(self, journal: str, batch: Batch, now: int) -> bool:
        """Tells whether this gateway is the store's only live one."""
        if batch.position > NUMBER_MASK:
            raise StoreError("the journal has used up its statement numbers: start the gateway with a new one")
        try:
            return self._write(journal, batch, now, _add)
        except (StoreUnavailable, StoreWentBack):
            raise
        except Exception as error:
            # The journal would bring the same batch for ever, so find what fails and leave only that out.
            alone = self._write(journal, batch, now, _add_piecemeal)
            log.error("a batch could not be stored whole (%s), and was stored in parts", type(error).__name__)
            return alone

    def _write(self, journal: str, batch: Batch, now: int, add: _Add) -> bool:
        with self.database.write() as tx:
            tx.lock()
            tx.follow_indexes()  # a plan made while the tables were small must not outlast that
            refuse_newer(meta.get(tx, "schema_version"))
            gateway = gateways.enrol(tx, journal)
            if gateway.position < batch.follows:
                raise StoreWentBack("the store has been replaced by an older copy")
            alone = sequencer.is_alone(tx, gateway, now)
            digest = _digest(batch)
            if batch.position < gateway.position or digest == gateway.batch:
                return alone
            if batch.store_went_back:
                skips.add(tx, sum(loss.statements for loss in batch.losses))
            advanced = batch.position > gateway.position or bool(batch.executions or batch.long_transactions)
            whole, added = batch, _add_parts(tx, gateway, batch, add)
            batch = added.batch
            gateways.save_state(tx, gateway, batch.state)
            gateways.save_losses(tx, gateway, batch.losses, since=gateway.watermark or batch.watermark)
            gateways.count(tx, gateway.id, batch.metrics)
            gateway = replace(gateway, position=batch.position, watermark=batch.watermark, seen=now, batch=digest)
            gateways.save(tx, gateway)
            before, after = split_definitions(batch)
            Inheritance(tx).define(before, batch.watermark)
            self._sequence(tx, gateway, added, alone=alone, advanced=advanced)
            Inheritance(tx).define(after, batch.watermark)
            _add_flows(tx, gateway, whole if whole.long_transactions else batch)
            return alone

    def _sequence(self, tx: Transaction, gateway: Gateway, added: _Added, *, alone: bool, advanced: bool) -> None:
        batch, commits = added
        if alone:
            sequencer.apply(tx, gateway, commits, self.shared)
            return
        if advanced:
            sequencer.enqueue(tx, gateway, commits, batch.metrics.get("recorded", 0))
        sequencer.drain(tx, gateway, gateway.seen, self.shared)


def _digest(batch: Batch) -> int:
    """Tells a retry from the next batch, which an idle recorder may write at the same position."""
    state = [(name, value and zlib.crc32(value)) for name, value in batch.state.items()]
    ends = [(each.number, each.status, each.settled) for each in (*batch.executions[:1], *batch.executions[-1:])]
    sizes = (len(batch.executions), len(batch.definitions) + len(batch.routines))
    return ident(repr((batch.position, batch.watermark, sizes, ends, state, batch.losses, batch.metrics)))


def _add_parts(tx: Transaction, gateway: Gateway, batch: Batch, add: _Add) -> _Added:
    joined, metrics, losses = batch_parts.JoinedCommits(), Counter[str](), []
    for part in batch_parts.parts(tx, gateway, batch):
        stored = add(tx, gateway, part)
        former_names.save(tx, stored.executions)
        commits = commits_of(stored.executions, gateway.journal, gateway.base)
        if not batch.long_transactions:
            return _Added(stored, commits)
        joined.add(commits)
        metrics.update(stored.metrics)
        losses += stored.losses
    return _Added(replace(stored, metrics=metrics, losses=losses), list(joined))


def _add(tx: Transaction, gateway: Gateway, batch: Batch) -> Batch:
    if batch.executions:
        batch = replace(batch, executions=marks.erase_arriving(tx, trace_labels.label_new(tx, batch.executions)))
        executions.save(tx, gateway, batch.executions)
    if batch.executions or batch.definitions or batch.routines:
        graph_writer.write(tx, batch, gateway.journal)
    return batch


def _add_flows(tx: Transaction, gateway: Gateway, batch: Batch) -> None:
    """They come last, since they need the batch's partitions. A damaged row among them must not stop the recording."""
    settled = (each for part in batch_parts.parts(tx, gateway, batch) for each in part.executions)
    if tx.salvage(lambda _: flow_writer.write(tx, batch, settled), [batch]):
        gateways.count(tx, gateway.id, {"store_errors": 1})
        log.error("the copies of a batch could not be stored, so tags and audits may miss them")


def _add_piecemeal(tx: Transaction, gateway: Gateway, batch: Batch) -> Batch:
    """Gives the batch as it was stored: an execution that the store refuses becomes a counted loss."""

    def save(some: Sequence[Execution]) -> None:
        trial = replace(gateway)
        executions.save(tx, trial, [replace(each, stored=True) for each in some])  # replaces any earlier row
        gateway.group_count, gateway.settled = trial.group_count, trial.settled

    def add_to_graph(some: Sequence[Execution]) -> None:
        graph_writer.write(tx, replace(batch, executions=list(some), definitions=[], routines=[]), gateway.journal)

    def define(some: Sequence[Definition]) -> None:
        graph_writer.write(tx, replace(batch, executions=[], definitions=list(some), routines=[]), gateway.journal)

    def define_routines(some: Sequence[RoutineDefinition]) -> None:
        graph_writer.write(tx, replace(batch, executions=[], definitions=[], routines=list(some)), gateway.journal)

    if batch.executions:
        batch = replace(batch, executions=marks.erase_arriving(tx, batch.executions))
    refused = set(tx.salvage(save, batch.executions))
    kept = [each for each in batch.executions if each not in refused]
    not_in_graph = len(tx.salvage(define, batch.definitions)) + len(tx.salvage(add_to_graph, kept))
    not_in_graph += len(tx.salvage(define_routines, batch.routines))
    gateways.count(tx, gateway.id, {"store_errors": len(refused) + not_in_graph})
    losses = [Loss(batch.watermark, 1, "store_refused") for each in refused if not each.stored]
    metrics = batch.metrics | {"recorded": batch.metrics.get("recorded", 0) - len(losses)}
    return replace(batch, executions=kept, losses=[*batch.losses, *losses], metrics=metrics)
