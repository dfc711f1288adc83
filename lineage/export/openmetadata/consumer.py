"""A member of the consumer group. A message's offset is committed once OpenMetadata or another topic has taken it."""

from __future__ import annotations

import logging
import threading
import time
from collections import Counter, OrderedDict
from contextlib import suppress
from functools import partial
from typing import NamedTuple, Self

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from lineage.export.kafka import PRODUCER, Cluster
from lineage.export.openmetadata.api import Missing
from lineage.export.openmetadata.event import Malformed, decode
from lineage.export.openmetadata.writer import Writer
from lineage.export.outage import ExportError, Outage
from lineage.export.refusals import Retrial
from lineage.export.settings import KafkaSettings, OpenMetadataSettings
from lineage.model.execution import Json

log = logging.getLogger(__name__)

_CONSUMER = {
    "auto.offset.reset": "earliest",
    "auto.commit.interval.ms": 1000,
    "topic.metadata.refresh.interval.ms": 5000,  # A topic that is made later is noticed this soon.
    "fetch.wait.max.ms": 100,
}
# Under `group.protocol=consumer` the broker sets this, and librdkafka refuses to start if a client does.
_CLASSIC_GROUP = {"session.timeout.ms": 10_000}
# librdkafka commits in the background, but only the offsets that it is told to store.
_COMMITTING = {"enable.auto.commit": True, "enable.auto.offset.store": False}
_POLL_SECONDS = 0.2
_FIRST_RETRY_SECONDS = 5.0
_REPEAT_SECONDS = 60.0
_REPORT_SECONDS = 60.0
_MOST_REMEMBERED = 100_000
_MOST_WARNINGS = 20  # between two reports


class _Parking(NamedTuple):
    """Kept in a parked message's headers, as seconds since the epoch."""

    since: float
    due: float

    @classmethod
    def of(cls, message: Message) -> Self | None:
        headers = dict(message.headers() or ())
        try:
            return cls(*(float(headers[f"lineage.parked.{name}"] or "") for name in cls._fields))
        except (KeyError, ValueError):
            return None

    @property
    def headers(self) -> Json:
        return {f"lineage.parked.{name}": f"{value:.3f}" for name, value in self._asdict().items()}


class _ExpiringMap:
    """Values that are forgotten after a time."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._entries: OrderedDict[str, tuple[float, str]] = OrderedDict()

    def get(self, key: str) -> str | None:
        expiry, value = self._entries.get(key, (0.0, None))
        return value if time.monotonic() < expiry else None

    def put(self, key: str, value: str) -> None:
        self._entries[key] = time.monotonic() + self._seconds, value
        self._entries.move_to_end(key)
        if len(self._entries) > _MOST_REMEMBERED:
            self._entries.popitem(last=False)


class Member:
    def __init__(self, kafka: KafkaSettings, settings: OpenMetadataSettings) -> None:
        self.counts = Counter[str]()
        self._settings = settings
        self._topic, self._parked, self._rejected = kafka.topic, f"{kafka.topic}-parked", f"{kafka.topic}-rejected"
        self._writer = Writer(settings)
        self._retrial = Retrial(self._writer.write, self._prove_working)
        self._takes_writes = False  # whether the latest proof had a write in it
        self._reading, self._writing = Cluster(kafka), Cluster(kafka)
        is_classic = str(kafka.properties.get("group.protocol", "classic")).lower() == "classic"
        defaults = _CONSUMER | _CLASSIC_GROUP if is_classic else _CONSUMER
        self._consumer = self._reading.client(Consumer, defaults, **_COMMITTING, **{"group.id": settings.group})
        self._producer = self._new_producer()
        self._outage, self._kafka_outage = Outage("the consumer"), Outage("reading from Kafka")
        self._paused_until: dict[tuple[str, int], float] = {}  # by topic and partition
        self._handled = _ExpiringMap(min(_REPEAT_SECONDS, settings.retry_seconds))  # identity to event id
        self._waiting = _ExpiringMap(2 * settings.retry_seconds)  # identity to the id of the parked event that has it
        self._warned: set[str] = set()
        self._reported, self._report_at = Counter[str](), time.monotonic() + _REPORT_SECONDS

    def run(self, stop: threading.Event) -> None:
        try:
            self._wait_for_openmetadata(stop)
            self._subscribe()
            while not stop.is_set():
                self._resume_due()
                if (message := self._poll()) is not None:
                    stop.wait(self._take(message))
                if time.monotonic() >= self._report_at:
                    self._report()
        finally:
            self._report()
            self._consumer.close()
            self._writer.close()

    def _wait_for_openmetadata(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._writer.check()
            except ExportError as error:
                stop.wait(self._outage.failed(error))
            else:
                self._outage.ended()
                return

    def _subscribe(self) -> None:
        topics = [self._topic, self._parked]
        # A broker that makes topics on first use does so now, which saves the group a rebalance later.
        with suppress(KafkaException):
            for topic in topics:
                self._producer.list_topics(topic, timeout=1)
        self._consumer.subscribe(topics, on_assign=self._assigned)

    def _poll(self) -> Message | None:
        message = self._consumer.poll(_POLL_SECONDS)
        error = message.error() if message is not None else None
        if message is not None and error is None:
            self._kafka_outage.ended()
            return message
        # The parked topic need not exist until something is parked.
        if error and not (error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART and self._parked in error.str()):
            self._reading.on_error(error)
        if self._reading.fatal:
            raise self._reading.failure(self._topic)
        if self._reading.last_error:
            self._kafka_outage.failed(self._reading.failure(self._topic))
            self._reading.last_error = None
        return None

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._kafka_outage.ended()
        log.info("reading %d partitions as a member of %s", len(partitions), self._settings.group)

    def _take(self, message: Message) -> float:
        """The seconds to wait. Polling goes on between tries, so that the member keeps its place in the group."""
        parking = _Parking.of(message) if message.topic() == self._parked else None
        place = TopicPartition(message.topic() or "", message.partition() or 0, message.offset() or 0)
        try:
            if parking and 0 < parking.due - time.time() <= self._settings.retry_seconds + 1:
                self._consumer.pause([place])
                self._paused_until[place.topic, place.partition] = parking.due
                self._consumer.seek(place)
                return 0.0
            try:
                self.counts[self._handle(message, parking)] += 1
            except Exception as error:
                pause = self._outage.failed(error)
                self._consumer.seek(place)
                return pause
            self._consumer.store_offsets(message)
            self._outage.ended()
        except KafkaException as error:
            if error.args[0].code() not in (KafkaError._STATE, KafkaError._UNKNOWN_PARTITION):
                raise ExportError(f"Kafka: {error.args[0].str()}") from None
            # The partition has gone to another member, which starts from the last commit.
        return 0.0

    def _resume_due(self) -> None:
        for place in [place for place, due in self._paused_until.items() if due <= time.time()]:
            del self._paused_until[place]
            self._consumer.resume([TopicPartition(*place)])

    def _handle(self, message: Message, parking: _Parking | None) -> str:
        """Write the message's lineage, park it or reject it. Returns the name of the count that it adds to."""
        try:
            event = decode(message.value())
        except Malformed as error:
            return self._reject(message, f"malformed event: {error}")
        identity = self._writer.identity(event)
        if identity is None:
            return "without lineage"
        if parking is None and self._handled.get(identity):
            return "repeated"
        park = partial(self._park, message, parking, identity, event["event_id"])
        try:
            refusal = self._write(event)
        except Missing as missing:
            outcome = park(f"OpenMetadata lacks {missing}")
        else:
            if refusal is None:
                outcome = "written"
            elif self._takes_writes:
                outcome = self._reject(message, refusal)
            else:  # A server whose database is read-only answers, and refuses every write. A later try will tell.
                outcome = park(refusal)
        self._handled.put(identity, event["event_id"])
        return outcome

    def _write(self, event: Json) -> str | None:
        """Why OpenMetadata refuses this event while it takes other requests, if it does."""
        if self._retrial.offer(event) is None:
            return None
        (verdict,) = self._retrial.judge([event])
        return verdict.refusal

    def _prove_working(self) -> None:
        self._takes_writes = self._writer.prove_working()

    def _park(self, message: Message, parking: _Parking | None, identity: str, event_id: str, reason: str) -> str:
        now = time.time()
        since = parking.since if parking else now
        if now - since >= self._settings.park_hours * 3600:
            return self._reject(message, reason)
        if parking is not None and self._waiting.get(identity) not in (None, event_id):
            return "repeated"  # Another parked event holds the same lineage.
        wait = min(max(now - since, _FIRST_RETRY_SECONDS), self._settings.retry_seconds)  # as long again as so far
        self._forward(message, self._parked, {"lineage.reason": reason, **_Parking(since, now + wait).headers})
        self._waiting.put(identity, event_id)
        if parking is None:
            self._warn(f"events wait in {self._parked}: {reason}")
        return "parked again" if parking else "parked"

    def _reject(self, message: Message, reason: str) -> str:
        origin = f"{message.topic()}/{message.partition()}/{message.offset()}"
        self._forward(message, self._rejected, {"lineage.reason": reason, "lineage.origin": origin})
        self._warn(f"a message is set aside in {self._rejected}: {reason}")
        return "rejected"

    def _forward(self, message: Message, topic: str, headers: Json) -> None:
        if self._writing.fatal:
            self._writing.fatal, self._producer = False, self._new_producer()
        errors: list[KafkaError | None] = []
        try:
            self._producer.produce(
                topic,
                message.value(),
                message.key(),
                headers=headers,
                on_delivery=lambda error, _: errors.append(error),
            )
        except KafkaException as error:
            errors.append(error.args[0])
        self._producer.flush()
        if failure := errors[0]:
            self._writing.on_error(failure)
            raise self._writing.failure(topic)

    def _new_producer(self) -> Producer:
        # Whatever the topic held must fit again, with its new headers.
        ours = {**PRODUCER, "linger.ms": 0, "message.timeout.ms": 10_000, "message.max.bytes": 100_000_000}
        return self._writing.client(Producer, ours)

    def _warn(self, text: str) -> None:
        if text not in self._warned and len(self._warned) < _MOST_WARNINGS:
            self._warned.add(text)
            log.warning("%s", text)

    def _report(self) -> None:
        self.counts["unknown columns"] = self._writer.unknown_columns
        if news := self.counts - self._reported:
            log.info("events: %s", ", ".join(f"{count} {outcome}" for outcome, count in sorted(news.items())))
        if len(self._warned) == _MOST_WARNINGS:
            self._warned.clear()
        self._reported, self._report_at = self.counts.copy(), time.monotonic() + _REPORT_SECONDS
