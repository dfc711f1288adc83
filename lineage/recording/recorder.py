"""The loop that moves the journal into the store."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from lineage.catalog.settings import AnalysisSettings
from lineage.journal import JournalReader
from lineage.journal.buffer import open_reader
from lineage.journal.files import PAUSE_SECONDS
from lineage.labels.settings import LabelSettings
from lineage.model import clock
from lineage.model.bell import Bell
from lineage.model.execution import Batch
from lineage.model.upstream import Upstream
from lineage.recording.interpreter import Interpreter
from lineage.recording.long_transactions import numbers_set_aside
from lineage.recording.rollbacks import Written
from lineage.recording.settings import RecorderSettings
from lineage.store import Checkpoint, Store, StoreError, StoreUnavailable, StoreWentBack

logger = logging.getLogger(__name__)

T = TypeVar("T")

# A commit costs as much as hundreds of rows, so the busier the journal, the longer frames gather for the next batch.
_SHORTEST_GATHER_SECONDS, _LONGEST_GATHER_SECONDS = 0.02, 0.3
_BUSY_BATCH_BYTES = 40_000
_LONGEST_BATCH_SECONDS = 0.25
_HEARTBEAT_SECONDS = 0.2  # Other gateways on a shared store wait for this one's watermark.
_MAINTENANCE_SECONDS = 1.0
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.005, 2.0


class _Stopped(Exception):
    """The gateway stopped while the store was away. The journal keeps the rest for the next start."""


def run(
    journal_directory: Path,
    open_store: Callable[[], Store],
    upstreams: Mapping[str, Upstream],
    settings: RecorderSettings,
    analysis: AnalysisSettings,
    labels: LabelSettings,
    stop: threading.Event,
    ready: Callable[[], None],
) -> None:
    """Record until `stop` is set and the journal is drained. `ready` is called once clients may be accepted."""
    with (
        suppress(_Stopped),
        closing(open_reader(journal_directory)) as reader,
        closing(Bell(journal_directory)) as bell,
        closing(_retry(open_store, stop, on_failure=ready)) as store,
    ):
        written = Written(journal_directory, reader.id)
        parameter_key = _retry(store.parameter_key, stop, on_failure=ready)
        new_interpreter = partial(
            Interpreter,
            upstreams=upstreams,
            settings=settings,
            analysis=analysis,
            labels=labels,
            parameter_key=parameter_key,
        )
        bell.listen()
        bell.ring_when(stop)
        while True:
            watermark = _retry(lambda: store.watermark(reader.id), stop, on_failure=ready)
            interpreter = _retry(lambda: _resume(reader, store, written, new_interpreter), stop, on_failure=ready)
            with closing(interpreter.catalogs) as catalogs, suppress(StoreWentBack):
                catalogs.warm()
                catalogs.read_while_behind()
                ready()
                _Recorder(reader, bell, interpreter, store, written, stop, watermark).run()
                return


def _resume(
    reader: JournalReader, store: Store, written: Written, new: Callable[[JournalReader, Checkpoint], Interpreter]
) -> Interpreter:
    checkpoint = store.attach(reader.id, numbers_set_aside)
    interpreter = new(reader, written.resume(checkpoint))
    reader.position = written.position
    if written.is_ahead_of(checkpoint):
        interpreter.skip_lost_batches(written.position, clock.now(), knows_connections=written.knows_connections)
    return interpreter


class _Recorder:
    def __init__(
        self,
        reader: JournalReader,
        bell: Bell,
        interpreter: Interpreter,
        store: Store,
        written: Written,
        stop: threading.Event,
        watermark: int,
    ) -> None:
        self._reader = reader
        self._bell = bell
        self._interpreter = interpreter
        self._store = store
        self._written = written
        self._stop = stop
        self._frames = interpreter.waiting
        self._last_erasure = watermark  # The saved connections have been through all earlier ones.
        self._maintained = 0.0

    def run(self) -> None:
        while True:
            began, stopping = time.monotonic(), self._stop.is_set()
            before = self._interpreter.position
            self._write(self._interpreter.batch(self._read(began + _LONGEST_BATCH_SECONDS)))
            self._maintain()
            if self._frames or (stopping and self._behind()):
                continue
            if stopping:
                return
            if load := min((self._interpreter.position - before) / _BUSY_BATCH_BYTES, 1):
                self._gather(began + max(_LONGEST_GATHER_SECONDS * load, _SHORTEST_GATHER_SECONDS))
            self._wait_for_frames(was_active=bool(load))

    def _read(self, deadline: float) -> int:
        """Handle frames until the journal's end or the deadline, and return the time up to which all is known."""
        reader, frames, handle = self._reader, self._frames, self._interpreter.handle
        now, journalled, end = clock.now(), reader.journalled, reader.end
        if frames or reader.position < end:
            self._learn_erasures()
        while frames or reader.position < end:
            if not frames:
                frames += reader.read()
            while frames:
                handle(frames.popleft())
                if frames and time.monotonic() > deadline:
                    return frames[0].time
        self._interpreter.reach(reader.position, journalled, now)
        waiting, _ = reader.peek_from(reader.position)  # in the buffer
        return min(now, waiting[0].time) if waiting else now

    def _learn_erasures(self) -> None:
        with suppress(StoreError):  # Asked again before the next batch.
            if erasures := self._store.erasures_after(self._last_erasure):
                self._interpreter.learn(erasures)
                self._last_erasure = erasures[-1].at

    def _write(self, batch: Batch) -> None:
        self._written.complete(batch)
        _retry(lambda: self._store.write(self._reader.id, batch), self._stop)
        self._written.note(batch)
        for execution in batch.executions:
            execution.stored = True
        with suppress(OSError):  # Tried again after the next batch.
            self._reader.erase_until(batch.position)

    def _maintain(self) -> None:
        if time.monotonic() - self._maintained >= _MAINTENANCE_SECONDS:
            with suppress(StoreUnavailable):
                self._store.maintain(self._reader.id)
            self._maintained = time.monotonic()

    def _gather(self, due: float) -> None:
        """Let frames gather until the next batch is due, or until the traffic stops and no more are to be had."""
        reader = self._reader
        while (left := due - time.monotonic()) > 0:
            written = reader.written
            if self._stop.wait(min(left, _SHORTEST_GATHER_SECONDS)) or written == reader.written == reader.end:
                return

    def _wait_for_frames(self, *, was_active: bool) -> None:
        """A frame that closely follows another has no ring of its own, so the first sleep after any is a short one."""
        heartbeat = time.monotonic() + _HEARTBEAT_SECONDS
        while not (self._behind() or self._stop.is_set()) and (left := heartbeat - time.monotonic()) > 0:
            was_active = self._bell.wait(PAUSE_SECONDS if was_active else left)

    def _behind(self) -> bool:
        return self._reader.position < self._reader.end


def _retry(action: Callable[[], T], stop: threading.Event, on_failure: Callable[[], None] | None = None) -> T:
    """Try until the store takes it. Meanwhile the journal holds what is new."""
    delay, logged = _FIRST_RETRY_SECONDS, None
    while True:
        try:
            result = action()
        except StoreWentBack:
            raise
        except StoreError as error:
            if str(error) != logged:
                logger.error("recording waits for the store: %s", logged := str(error))
            if on_failure:
                on_failure()
            if stop.wait(delay := min(delay * 4, _LONGEST_RETRY_SECONDS)):
                raise _Stopped from error
        else:
            if logged:
                logger.warning("recording goes on")
            return result
