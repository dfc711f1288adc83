"""Events to a Kafka topic, from an idempotent producer."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from lineage.export.event import encode_event, event_key
from lineage.export.follower import Receipt
from lineage.export.outage import ExportError
from lineage.export.refusals import Courier, Refused
from lineage.export.settings import KafkaSettings
from lineage.store.exports import Settled

Client = TypeVar("Client")

PRODUCER = {
    "enable.idempotence": True,
    "acks": "all",
    "compression.type": "lz4",
    "partitioner": "murmur2_random",  # as Java's clients, so that another producer puts a key in the same partition
}
# The errors that are about a message. A topic's own size limit may be lower than the producer's.
REFUSALS = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE, KafkaError.INVALID_RECORD)
_DEFAULT_MESSAGE_BYTES = 1_000_000
_FRAMING_BYTES = 256
_POLL_SECONDS = 0.5
_ACKNOWLEDGE_SECONDS = 10.0
# This part of a message differs on every try, and would make one outage look like many.
_TIMING = re.compile(r" \(after \d+ms.*", re.DOTALL)


class Cluster:
    """Makes Kafka clients, and keeps the latest error that librdkafka reported for them."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self.last_error: str | None = None  # stands until it is cleared, since librdkafka seldom repeats one
        self.fatal = False  # the client cannot recover, and must be replaced

    def client(self, kind: Callable[[dict[str, Any]], Client], defaults: dict[str, Any], **fixed: Any) -> Client:
        ours = {"client.id": "lineage-gateway", "log_level": 0, "reconnect.backoff.max.ms": 2000, **defaults}
        required = {"bootstrap.servers": ",".join(self._settings.brokers), "error_cb": self.on_error, **fixed}
        try:
            return kind({**ours, **self._settings.properties, **required})
        except KafkaException as error:
            raise ExportError(f"kafka.properties: {error.args[0].str()}") from None

    def on_error(self, error: KafkaError) -> None:
        self.fatal = self.fatal or error.fatal()
        if error.code() != KafkaError._ALL_BROKERS_DOWN:  # That one only follows the error that says why.
            self.last_error = _TIMING.sub("", error.str())

    def failure(self, topic: str) -> ExportError:
        cause = self.last_error or "no answer; check that the topic exists"
        return ExportError(f"Kafka at {','.join(self._settings.brokers)}, topic {topic}: {cause}")


class KafkaSink:
    """A message stays with the producer through an outage of any length, so the broker can drop its repeats."""

    batch_size = 2000

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._courier = Courier(self._post)
        self._refusals: dict[str, KafkaError] = {}
        self._open()
        self._most_bytes = int(settings.properties.get("message.max.bytes", _DEFAULT_MESSAGE_BYTES)) - _FRAMING_BYTES

    def send(self, items: Sequence[Settled]) -> Iterator[Receipt]:
        waiting = {item.key: item for item in items}
        try:
            for key in self._acknowledgements(items):
                if item := waiting.pop(key, None):
                    self._courier.note_taken(item)
                    yield Receipt(key)
        except Refused:
            # A broker refuses a whole batch for one message, so those at fault must be found.
            for item, refusal in self._courier.deliver([[item] for item in waiting.values()]):
                yield Receipt(item.key, refusal)

    def close(self) -> None:
        self._producer.purge()
        self._producer.flush(0)

    def _post(self, items: Sequence[Settled]) -> None:
        for _ in self._acknowledgements(items):
            pass

    def _acknowledgements(self, items: Sequence[Settled]) -> Iterator[str]:
        if self._cluster.fatal:
            self.close()
            self._open()
        elif not self._queued:
            self._producer.poll(0)
            self._cluster.last_error = None  # Brokers close idle connections, which is reported but is no fault.
        waiting, self._refusals = {item.key for item in items}, {}
        for item in items:
            if item.key not in self._queued and not self._produce(item):
                break
        deadline = time.monotonic() + _ACKNOWLEDGE_SECONDS
        while waiting:
            self._producer.flush(_POLL_SECONDS)
            if acknowledged := self._take_acknowledged():
                waiting.difference_update(acknowledged)
                deadline = time.monotonic() + _ACKNOWLEDGE_SECONDS
                if waiting <= self._queued:  # No message has failed.
                    self._cluster.last_error = None
                yield from acknowledged
            elif not self._queued and waiting <= self._refusals.keys():
                self._cluster.on_error(self._refusals[min(waiting)])
                raise Refused(str(self._cluster.failure(self._settings.topic)))
            elif self._cluster.last_error or not self._queued or time.monotonic() > deadline:
                raise self._cluster.failure(self._settings.topic)

    def _open(self) -> None:
        self._cluster = Cluster(self._settings)
        self._producer = self._cluster.client(Producer, {**PRODUCER, "message.timeout.ms": 0})
        self._queued: set[str] = set()
        self._acknowledged: list[str] = []

    def _produce(self, item: Settled) -> bool:
        key = event_key(item.record)
        value = encode_event(item, self._most_bytes - len(key))
        try:
            self._producer.produce(self._settings.topic, value, key, on_delivery=partial(self._delivered, item.key))
        except BufferError:
            self._cluster.last_error = "the producer's queue is full"
            return False
        except KafkaException as error:
            self._failed(item.key, error.args[0])
            return item.key in self._refusals
        self._queued.add(item.key)
        return True

    def _delivered(self, key: str, error: KafkaError | None, _: Message) -> None:
        if error is None:
            self._acknowledged.append(key)
        else:
            self._failed(key, error)

    def _failed(self, key: str, error: KafkaError) -> None:
        self._queued.discard(key)
        if error.code() in REFUSALS:
            self._refusals[key] = error
        else:
            self._cluster.on_error(error)

    def _take_acknowledged(self) -> list[str]:
        acknowledged, self._acknowledged = self._acknowledged, []
        self._queued.difference_update(acknowledged)
        return acknowledged
