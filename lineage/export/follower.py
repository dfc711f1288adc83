"""The loop behind every export: take the records after its cursor, deliver them, and only then move the cursor."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol, runtime_checkable

from lineage.export.outage import Outage, cause_of
from lineage.store import Store, StoreError
from lineage.store.exports import Delivery, Settled

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.2  # A claim takes the store's write lock, so records are left to gather.
_REFUSAL_LOG_SECONDS = 60.0


class Receipt(NamedTuple):
    """The receiver has taken this record, or has refused it for good."""

    key: str
    refusal: str | None = None  # why a receiver that works will never take it


class Sink(Protocol):
    batch_size: int

    def send(self, items: Sequence[Settled]) -> Iterator[Receipt]:
        """Gives a receipt for every item, or raises ExportError. Items without one are offered again."""

    def close(self) -> None: ...


@runtime_checkable
class Gathering(Protocol):
    """A sink that holds some things back, and keeps them safe meanwhile."""

    def send_due(self) -> None: ...


class Follower:
    """The store and the sink are opened on first use, so a fault in either is an outage like any other."""

    def __init__(
        self, name: str, journal_id: str, open_store: Callable[[], Store], open_sink: Callable[[], Sink]
    ) -> None:
        self._name = name
        self._journal_id = journal_id
        self._open_store = open_store
        self._open_sink = open_sink
        self._store: Store | None = None
        self._sink: Sink | None = None
        self._outage = Outage(f"the {name} export")
        self._receipts: dict[str, Receipt] = {}  # of unconfirmed deliveries, so that a retry repeats nothing
        self._log_refusals_at = 0.0

    def run(self, stop: threading.Event) -> None:
        """After `stop`, goes on until nothing is left or the receiver fails."""
        try:
            while True:
                stopping = stop.is_set()
                try:
                    pause = 0.0 if self.step() else _IDLE_SECONDS
                except Exception as error:
                    pause = self._outage.failed(error)
                if stopping and pause:
                    return
                stop.wait(pause)
        finally:
            self.close()

    def step(self) -> bool:
        """Deliver one batch. True if more may be waiting."""
        store = self._store = self._store or self._open_store()
        try:
            sink = self._sink = self._sink or self._open_sink()
        except Exception as error:
            self._report(store, store.exports.claim(self._name, self._journal_id, 1), error)
            raise
        delivery = store.exports.claim(self._name, self._journal_id, sink.batch_size)
        try:
            if isinstance(sink, Gathering):
                sink.send_due()
            if delivery is None:
                return False
            self._deliver(sink, delivery)
        except Exception as error:
            self._report(store, delivery, error)
            raise
        self._confirm(store, delivery)
        return delivery.more

    def close(self) -> None:
        for part in (self._sink, self._store):
            if part is not None:
                part.close()
        self._sink = self._store = None

    def _deliver(self, sink: Sink, delivery: Delivery) -> None:
        if unsent := [item for item in delivery.items if item.key not in self._receipts]:
            for receipt in sink.send(unsent):
                self._receipts[receipt.key] = receipt
                self._outage.progressed()

    def _confirm(self, store: Store, delivery: Delivery) -> None:
        refused = [item for item in delivery.items if self._receipts[item.key].refusal]
        store.exports.confirm(delivery, lost=len(refused))
        if refused and time.monotonic() >= self._log_refusals_at:
            self._log_refusals_at = time.monotonic() + _REFUSAL_LOG_SECONDS
            query_id, refusal = refused[0].record["query_id"], self._receipts[refused[0].key].refusal
            log.warning("the %s export leaves out %s, and counts it as lost: %s", self._name, query_id, refusal)
        self._receipts.clear()
        if delivery.items:
            self._outage.ended()

    @staticmethod
    def _report(store: Store, delivery: Delivery | None, error: Exception) -> None:
        if delivery is not None:
            with suppress(StoreError):
                store.exports.fail(delivery, cause_of(error))
