"""The loop behind every export: take the records after its cursor, deliver them, and only then move the cursor."""

from __future__ import annotations

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol, runtime_checkable

from lineage.export.outage import Outage, cause_of
from lineage.export.refusals import Refused
from lineage.store import Store, StoreError
from lineage.store.exports import Delivery, Settled

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.2  # A claim takes the store's write lock, so records are left to gather.
_MOST_LOSSES_LOGGED = 100  # in a minute


class Receipt(NamedTuple):
    """The receiver has taken this record, or has refused it for good."""

    key: str
    refusal: str | None = None  # why a receiver that works will never take it
    is_stand_in: bool = False  # The receiver rejected some record of the request, and did not say which.


class Loss(NamedTuple):
    """Records that are given up."""

    what: str  # a query id, where it is known
    records: int
    refusal: str


class Sink(Protocol):
    batch_size: int

    def send(self, items: Sequence[Settled]) -> Iterator[Receipt]:
        """Gives a receipt for every item, or raises ExportError. Items without one are offered again."""

    def close(self) -> None: ...


@runtime_checkable
class Gathering(Protocol):
    """A sink that holds some things back, and keeps them safe meanwhile."""

    def send_due(self) -> Iterator[Loss]:
        """Gives what it has given up, and raises ExportError if something has to wait."""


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
        self._losses_logged, self._minute = 0, 0
        self._is_all_refused = False
        self._may_show_error = True  # The status keeps the error of an earlier process.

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
            if delivery is not None:
                self._deliver(store, sink, delivery)
            if isinstance(sink, Gathering):
                self._send_due(store, sink, delivery)
        except Exception as error:
            self._report(store, delivery, error)
            raise
        if delivery is not None:
            self._confirm(store, delivery)
        return delivery is not None and delivery.more

    def close(self) -> None:
        for part in (self._sink, self._store):
            if part is not None:
                part.close()
        self._sink = self._store = None

    def _deliver(self, store: Store, sink: Sink, delivery: Delivery) -> None:
        items = delivery.items
        if self._is_all_refused and delivery.more:
            # The whole batch may be bad, and then only a record from beyond it can show that the receiver works.
            items = list({item.key: item for item in [*items, *store.exports.newest(delivery)]}.values())
        unsent = [item for item in items if item.key not in self._receipts]
        self._is_all_refused = False
        try:
            for receipt in sink.send(unsent) if unsent else ():
                self._receipts[receipt.key] = receipt
                self._outage.progressed()
        except Refused:
            self._is_all_refused = True
            raise

    def _send_due(self, store: Store, sink: Gathering, delivery: Delivery | None) -> None:
        """While this fails the delivery stays unconfirmed, so that the status shows the export as behind."""
        try:
            for loss in sink.send_due():
                store.exports.count_lost(self._name, self._journal_id, loss.records)
                self._log_loss(loss)
        except Refused:
            # The sink has the batch safe, and only a later record may show that the receiver works.
            if delivery is None or not delivery.more:
                raise
        else:
            if self._may_show_error:
                store.exports.show_error(self._name, self._journal_id, None)
                self._may_show_error = False
                self._outage.ended()

    def _confirm(self, store: Store, delivery: Delivery) -> None:
        refused = [(item, receipt) for item in delivery.items if (receipt := self._receipts[item.key]).refusal]
        store.exports.confirm(delivery, lost=len(refused))
        for item, receipt in refused:
            if not receipt.is_stand_in:
                self._log_loss(Loss(item.record["query_id"], 1, str(receipt.refusal)))
        for refusal, count in Counter(receipt.refusal for _, receipt in refused if receipt.is_stand_in).items():
            self._log_loss(Loss(f"{count} of its records", count, str(refusal)))
        self._receipts.clear()
        if delivery.items:
            self._outage.ended()

    def _log_loss(self, loss: Loss) -> None:
        if (minute := int(time.monotonic() // 60)) != self._minute:
            self._losses_logged, self._minute = 0, minute
        self._losses_logged += 1
        if self._losses_logged <= _MOST_LOSSES_LOGGED:
            log.warning("the %s export leaves out %s, and counts that as lost: %s", self._name, loss.what, loss.refusal)
        elif self._losses_logged == _MOST_LOSSES_LOGGED + 1:
            log.warning("the %s export loses more records, which for a minute it only counts", self._name)

    def _report(self, store: Store, delivery: Delivery | None, error: Exception) -> None:
        self._may_show_error = True
        with suppress(StoreError):
            if delivery is not None:
                store.exports.fail(delivery, cause_of(error))
            elif isinstance(self._sink, Gathering):
                store.exports.show_error(self._name, self._journal_id, cause_of(error))
