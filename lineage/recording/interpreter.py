"""From journal frames to store batches, with an account of every statement that the relays counted."""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Iterable, Mapping

import orjson

from lineage import capture
from lineage.catalog.settings import AnalysisSettings
from lineage.journal import Frame, JournalReader
from lineage.labels.settings import LabelSettings
from lineage.model.erasure import Erasure
from lineage.model.execution import Batch, Loss
from lineage.model.upstream import Upstream
from lineage.recording.batch_builder import BatchBuilder
from lineage.recording.internal_errors import log_internal_error
from lineage.recording.long_transactions import SetAside
from lineage.recording.lookahead import Lookahead, UpcomingStatements, ddl_among
from lineage.recording.postgres import PostgresConnections
from lineage.recording.resolution import Catalogs
from lineage.recording.settings import RecorderSettings
from lineage.recording.trino import TrinoQueries
from lineage.store import Checkpoint

logger = logging.getLogger(__name__)

_COUNTS = "recorder/counts"


class Interpreter:
    def __init__(
        self,
        reader: JournalReader,
        checkpoint: Checkpoint,
        upstreams: Mapping[str, Upstream],
        settings: RecorderSettings,
        analysis: AnalysisSettings,
        labels: LabelSettings | None = None,
        parameter_key: bytes = b"",
    ) -> None:
        self.position = checkpoint.position  # where the last frame stopped
        self.waiting: deque[Frame] = deque()  # read, and not yet handled
        upcoming = UpcomingStatements(self.waiting, lambda key: self._postgres.identity_of(key))
        self.catalogs = Catalogs(upstreams, analysis, checkpoint.state, self._ddl_ahead, upcoming.next_few)
        self._erasures: list[Erasure] = []  # those that the journal has not come to yet
        self._reader = reader
        set_aside = SetAside(checkpoint.state)
        self._builder = BatchBuilder(self.catalogs, set_aside, upstreams, settings, labels, parameter_key)
        unsettled = {execution.number: execution for execution in checkpoint.unsettled}
        self._postgres = PostgresConnections(self._builder, checkpoint.state, unsettled)
        self._trino = TrinoQueries(self._builder, checkpoint.state, unsettled)
        claimed = self._postgres.units() | self._trino.units()
        # These were left open by an earlier run of the recorder, and no open transaction will settle them.
        self._inherited = [each for each in checkpoint.unsettled if each.unit not in claimed]
        self._lookahead = Lookahead(reader, self._postgres.identity_of)
        # The statements in the journal up to `position`, and those that found no room in it, as of the last batch.
        self._accounted, self._dropped = orjson.loads(checkpoint.state.get(_COUNTS, b"[0,0]"))
        self._journalled: int = self._accounted
        self._store_went_back = False

    def handle(self, frame: Frame) -> None:
        position, following, at, total, _, kind, key, payload = frame
        follows_on, self.position, self._journalled = position == self.position, following, total
        try:
            if self._erasures and at > self._erasures[0].at:
                self._forget(at)
            if not follows_on and kind != capture.STARTED:
                self._step_over_damage(at)
            if capture.OPENED <= kind < capture.TRINO_SENT:
                self._postgres.handle(position, at, kind, key, payload)
            elif kind == capture.STARTED:
                self._restart(at)
            elif kind == capture.RELAY_ENDED:  # Trino's queries go on through the other relays.
                self._postgres.abandon(at, relay=key)
            elif kind >= capture.TRINO_SENT:
                self._trino.handle(frame)
        except Exception as error:
            log_internal_error("an event was not understood", error)
            self._postgres.interrupt(at, key)

    def skip_lost_batches(self, position: int, at: int, *, knows_connections: bool) -> None:
        """The checkpoint is from before `position`, up to which the journal has been erased."""
        self._postgres.interrupt(at, keep_state=knows_connections)
        self._trino.abandon(at)
        self._settle_orphans(at)
        self.position, self._store_went_back = position, True

    def learn(self, erasures: list[Erasure]) -> None:
        self._erasures += erasures

    def _forget(self, now: int) -> None:
        """While a backlog lasts, an older SET may still bring a question. One that is sent after the erasure stays."""
        for erasure in self._erasures:
            self._postgres.forget(erasure.person)
        self._erasures = [erasure for erasure in self._erasures if erasure.at >= now]

    def reach(self, position: int, journalled: int, at: int) -> None:
        """The reader has come to the journal's end at `position`, where the writer had counted `journalled`."""
        if position > self.position:
            self._step_over_damage(at)
        elif not self._store_went_back:
            return
        self.position, self._journalled = position, max(self._journalled, journalled)

    def batch(self, watermark: int) -> Batch:
        batch = Batch(self.position, watermark)
        self._forget(watermark)
        self._postgres.save(batch)
        self._trino.save(batch)
        self._builder.drain(batch)
        self.catalogs.drain(batch)
        self._account(batch)
        return batch

    def _account(self, batch: Batch) -> None:
        """Count the losses. A statement gets its record in the batch that reads it, so any other is lost."""
        dropped = self._reader.dropped
        missing = self._journalled - self._accounted - batch.metrics.get("recorded", 0)
        batch.store_went_back, self._store_went_back = self._store_went_back, False
        if batch.store_went_back:
            logger.error("the store has been replaced by an older copy; the %d records that it lacks are gaps", missing)
        if missing > 0:
            reason = "store_went_back" if batch.store_went_back else "journal_unreadable"
            batch.losses.append(Loss(batch.watermark, missing, reason))
        if dropped > self._dropped:  # This count is the relay's as of now, however far behind the batch is.
            batch.losses.append(Loss(time.time_ns() // 1000, dropped - self._dropped, "not_journalled"))
        if (self._journalled, dropped) != (self._accounted, self._dropped):
            self._accounted, self._dropped = self._journalled, dropped
            batch.state[_COUNTS] = orjson.dumps([self._accounted, dropped])

    def _restart(self, at: int) -> None:
        self._postgres.abandon(at)
        self._trino.abandon(at)
        self._settle_orphans(at)

    def _settle_orphans(self, at: int) -> None:
        """What no session has claimed belongs to an upstream that is no longer configured, or its end was lost."""
        orphans = [each for each in self._inherited if each.settled is None]
        for execution in orphans:
            execution.status = "unknown" if execution.status == "running" else execution.status
        for unit in self._builder.set_aside.pieces.keys() - self._trino.units():
            self._builder.settle_set_aside(unit, "unknown", at)
        self._builder.settle(orphans, "unknown", at)
        self._inherited = []

    def _step_over_damage(self, at: int) -> None:
        logger.error("part of the journal is damaged or missing; its statements are counted as gaps")
        self._postgres.interrupt(at)
        self._trino.abandon(at)

    def _ddl_ahead(self, upstream: str) -> Iterable[str]:
        return [
            *ddl_among(self._postgres.running(upstream)),
            *ddl_among(self._trino.running(upstream)),
            *self._lookahead.ddl(upstream, self.position),
        ]
