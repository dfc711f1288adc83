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
from lineage.export.settings import KafkaSettings
from lineage.store.exports import Settled

Client = TypeVar("Client")

PRODUCER = {
    "enable.idempotence": True,
    "acks": "all",
    "compression.type": "lz4",
    "partitioner": "murmur2_random",  # as Java's clients, so that another producer puts a key in the same partition
}
_DEFAULT_MESSAGE_BYTES = 1_000_000
_FRAMING_BYTES = 256
_POLL_SECONDS = 0.5
_PATIENCE_SECONDS = 10.0
_VARYING = re.compile(r" \(after \d+ms.*", re.DOTALL)


class Cluster:
    """Makes clients, and turns librdkafka's stream of complaints into one stable cause."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self.complaint: str | None = None  # stands until it is cleared, since librdkafka seldom repeats one
        self.fatal = False  # the client that complained must be replaced

    def client(self, kind: Callable[[dict[str, Any]], Client], defaults: dict[str, Any], **fixed: Any) -> Client:
        ours = {"client.id": "lineage-gateway", "log_level": 0, "reconnect.backoff.max.ms": 2000, **defaults}
        wiring = {"bootstrap.servers": ",".join(self._settings.brokers), "error_cb": self.note, **fixed}
        try:
            return kind({**ours, **self._settings.properties, **wiring})
        except KafkaException as error:
            raise ExportError(f"kafka.properties: {error.args[0].str()}") from None

    def note(self, error: KafkaError) -> None:
        self.fatal = self.fatal or error.fatal()
        if error.code() != KafkaError._ALL_BROKERS_DOWN:  # It follows the error that says why.
            self.complaint = _VARYING.sub("", error.str())

    def failure(self, topic: str) -> ExportError:
        cause = self.complaint or "no answer; check that the topic exists"
        return ExportError(f"Kafka at {','.join(self._settings.brokers)}, topic {topic}: {cause}")


class KafkaSink:
    """A message stays with the producer through an outage of any length, so the broker can drop its repeats."""

    batch_size = 2000

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._open()
        self._most_bytes = int(settings.properties.get("message.max.bytes", _DEFAULT_MESSAGE_BYTES)) - _FRAMING_BYTES

    def send(self, items: Sequence[Settled]) -> Iterator[Receipt]:
        if self._cluster.fatal:
            self.close()
            self._open()
        elif not self._queued:
            self._producer.poll(0)
            self._cluster.complaint = None  # Brokers close idle connections.
        waiting = {item.key for item in items}
        for item in items:
            if item.key not in self._queued and not self._produce(item):
                break
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while waiting:
            self._producer.flush(_POLL_SECONDS)
            if acknowledged := self._take_acknowledged():
                waiting.difference_update(acknowledged)
                deadline = time.monotonic() + _PATIENCE_SECONDS
                if waiting <= self._queued:  # No message has failed.
                    self._cluster.complaint = None
                yield from map(Receipt, acknowledged)
            elif self._cluster.complaint or not self._queued or time.monotonic() > deadline:
                raise self._cluster.failure(self._settings.topic)

    def close(self) -> None:
        self._producer.purge()
        self._producer.flush(0)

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
            self._cluster.complaint = "the producer's queue is full"
            return False
        except KafkaException as error:
            self._cluster.note(error.args[0])
            return False
        self._queued.add(item.key)
        return True

    def _delivered(self, key: str, error: KafkaError | None, _: Message) -> None:
        if error is None:
            self._acknowledged.append(key)
        else:
            self._queued.discard(key)
            self._cluster.note(error)

    def _take_acknowledged(self) -> list[str]:
        acknowledged, self._acknowledged = self._acknowledged, []
        self._queued.difference_update(acknowledged)
        return acknowledged
