"""librdkafka's mock cluster: real sockets and the real protocol, with outages and errors on demand."""

import ctypes
from contextlib import closing
from pathlib import Path

import confluent_kafka
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from tests.support.engines import unique_name
from tests.support.waiting import wait_for

_PRODUCE = 0  # the protocol's key of that request


def _librdkafka():
    package = Path(confluent_kafka.__file__).parent
    bundled = [*package.parent.glob("confluent_kafka.libs/librdkafka*"), *package.glob(".dylibs/librdkafka*")]
    library = ctypes.CDLL(str(bundled[0]))
    for name in ("conf_new", "new", "mock_cluster_new"):
        getattr(library, f"rd_kafka_{name}").restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    return library


class MockKafka:
    """It keeps about 5 MB a partition."""

    def __init__(self):
        self._library = library = _librdkafka()
        error = ctypes.create_string_buffer(512)
        conf = ctypes.c_void_p(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(conf, b"log_level", b"0", error, ctypes.c_size_t(512))
        self._handle = ctypes.c_void_p(library.rd_kafka_new(0, conf, error, ctypes.c_size_t(512)))
        self._cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(self._handle, 1))
        self.address = self._call("cluster_bootstraps").decode()
        self._call("group_initial_rebalance_delay_ms", 0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._call("cluster_destroy")
        self._library.rd_kafka_destroy(self._handle)

    def topic(self, name=None, partitions=4):
        name = name or unique_name("topic")
        self._call("topic_create", name.encode(), partitions, 1)
        return name

    def down(self):
        self._call("broker_set_down", 1)

    def up(self):
        self._call("broker_set_up", 1)

    def fail_produce_requests(self, *codes):
        array = (ctypes.c_int * len(codes))(*codes)
        self._call("push_request_errors_array", ctypes.c_int16(_PRODUCE), ctypes.c_size_t(len(codes)), array)

    def produce(self, topic, *values):
        producer = Producer({"bootstrap.servers": self.address})
        for value in values:
            producer.produce(topic, value, b"key")
        assert producer.flush(30) == 0

    def messages(self, topic):
        """All that the topic holds now, each partition's in order."""
        with closing(self._consumer(unique_name())) as consumer:
            partitions = self._partitions(consumer, topic)
            total = sum(high - low for low, high in map(consumer.get_watermark_offsets, partitions))
            consumer.assign(partitions)
            found = []
            wait_for(lambda: found.extend(consumer.consume(total - len(found), 0.1)) or len(found) == total, topic)
            return found

    def committed(self, group, topic):
        """How many of the topic's messages the group has committed."""
        with closing(self._consumer(group)) as consumer:
            return sum(max(each.offset, 0) for each in consumer.committed(self._partitions(consumer, topic), 30))

    def _consumer(self, group):
        quick = {"fetch.wait.max.ms": 10, "enable.auto.commit": False, "log_level": 0}
        return Consumer({"bootstrap.servers": self.address, "group.id": group, **quick})

    @staticmethod
    def _partitions(consumer, topic):
        numbers = consumer.list_topics(topic, 30).topics[topic].partitions
        return [TopicPartition(topic, number, OFFSET_BEGINNING) for number in numbers]

    def _call(self, name, *arguments):
        return getattr(self._library, f"rd_kafka_mock_{name}")(self._cluster, *arguments)
