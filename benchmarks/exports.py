"""What each export costs: records a second, and CPU a record, reading the store included.

python -m benchmarks.exports [--records 50000] [--store URL]

The receivers run in another process, so their CPU is not counted. They are the tests' stand-ins.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections import deque
from contextlib import closing, contextmanager
from functools import partial
from itertools import cycle, islice

from lineage.export.event import encode_event
from lineage.export.follower import Follower
from lineage.export.kafka import KafkaSink
from lineage.export.openlineage import OpenLineageSink
from lineage.export.openmetadata.event import decode
from lineage.export.openmetadata.writer import Writer
from lineage.export.otel import OtelSink
from lineage.export.settings import Disclosure, KafkaSettings, OpenLineageSettings, OpenMetadataSettings
from tests.support.exporting import AGENT, INSERT, SELECT, TABLES, UPSTREAMS, Recorded
from tests.support.kafka import MockKafka
from tests.support.openmetadata import OpenMetadata
from tests.support.receivers import HttpReceiver
from tests.support.stores import Site

SESSION = 20  # statements with one set of labels: a write, and then reads


def serve(pipe):
    with MockKafka() as kafka, HttpReceiver() as http, OpenMetadata() as metadata:
        http.accepted = deque(maxlen=1)
        for name in ("sales", "customers", "totals"):
            metadata.ingest("postgres", "shop", "public", name, columns=TABLES[name])
        pipe.send((kafka.address, http.url, metadata.url))
        pipe.recv()


@contextmanager
def receivers():
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(theirs,), daemon=True)
    process.start()
    try:
        yield ours.recv()
    finally:
        ours.send("stop")
        process.join()


def fill(recorded, records):
    for session in range(records // SESSION):
        labels = AGENT | {"session_id": f"session-{session}"}
        recorded.run(INSERT, labels)
        recorded.run(SELECT, labels, count=SESSION - 1)


def report(title, work):
    """`work` gives the number of records that it has handled."""
    began, cpu_began = time.perf_counter(), time.process_time()
    records = work()
    seconds, cpu = time.perf_counter() - began, time.process_time() - cpu_began
    print(f"{title:<30}{records:>9,}{records / seconds:>12,.0f}{cpu / records * 1e6:>14,.0f}", flush=True)


def follow(recorded, name, open_sink, seconds=10):
    """Deliver until nothing is left or the time is up."""
    journal, deadline = recorded.gateway.journal, time.monotonic() + seconds
    with closing(Follower(name, journal, recorded.site.open, open_sink)) as follower:
        while follower.step() and time.monotonic() < deadline:
            pass
    return recorded.gateway.store.exports.status(journal)[name]["sent"]


def consume(recorded, url, records):
    """The consumer's two paths, without Kafka's own client."""
    messages = [encode_event(item, 1_000_000) for item in recorded.items()[:2]]
    with closing(Writer(OpenMetadataSettings(url=url, token=OpenMetadata.token))) as writer:

        def handle(step, count):
            return len([step(decode(message)) for message in islice(cycle(messages), count)])

        report("OpenMetadata, written", lambda: handle(writer.write, 100))
        report("OpenMetadata, a repeat", lambda: handle(writer.identity, records))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=50_000)
    parser.add_argument("--store", help="an empty PostgreSQL database, in place of an SQLite file")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as directory,
        receivers() as (brokers, url, metadata_url),
        Site(options.store or f"{directory}/store.sqlite") as site,
    ):
        fill(recorded := Recorded(site), options.records)
        os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = url
        sinks = {
            "Kafka": lambda: KafkaSink(KafkaSettings((brokers,))),
            "OpenTelemetry": lambda: OtelSink(Disclosure(), UPSTREAMS, "benchmark"),
            "OpenLineage": lambda: OpenLineageSink(OpenLineageSettings(url=url), UPSTREAMS),
        }
        print(f"{'':<30}{'records':>9}{'a second':>12}{'CPU us each':>14}")
        for name, open_sink in sinks.items():
            report(name, partial(follow, recorded, name, open_sink))
        consume(recorded, metadata_url, options.records)


if __name__ == "__main__":
    main()
