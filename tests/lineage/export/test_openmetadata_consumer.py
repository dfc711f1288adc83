import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from gateway.demo.process import free_port
from lineage.export.event import encode_event
from lineage.export.openmetadata.consumer import Member
from lineage.export.settings import KafkaSettings, OpenMetadataSettings
from tests.support.exporting import INSERT, SELECT, TABLES
from tests.support.openmetadata import OpenMetadata
from tests.support.waiting import wait_for

TOPIC, GROUP = KafkaSettings().topic, OpenMetadataSettings().group
COPY = "INSERT INTO totals (total) SELECT revenue FROM sales"


@pytest.fixture
def server():
    with OpenMetadata() as server:
        for name in ("sales", "totals"):
            server.ingest("postgres", "shop", "public", name, columns=TABLES[name])
        yield server


@pytest.fixture
def publish(recorded, kafka):
    def run(sql, count=1):
        recorded.run(sql, count=count)
        kafka.produce(TOPIC, *(encode_event(item, 1_000_000) for item in recorded.items()[-count:]))

    return run


@contextmanager
def consuming(brokers, server, properties=None, **settings):
    options = OpenMetadataSettings(url=server.url, token=server.token, **settings)
    member, stop = Member(KafkaSettings((brokers,), properties=properties or {}), options), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(member.run, stop)
        try:
            yield member
        finally:
            stop.set()
        running.result()


def reasons(kafka):
    return [dict(message.headers())["lineage.reason"].decode() for message in kafka.messages(f"{TOPIC}-rejected")]


def test_an_event_is_committed_only_once_openmetadata_has_taken_it(kafka, server, publish, caplog):
    publish(COPY, count=50)
    server.fault = lambda request: request.path == "/api/v1/lineage" and 401
    with consuming(kafka.address, server) as member:
        wait_for(lambda: len(server.refused) >= 3)
        assert kafka.committed(GROUP, TOPIC) == 0
        assert len(caplog.messages) == 1
        assert caplog.messages[0].endswith("answers 401 Unauthorized; check openmetadata.token")
        server.fault = lambda request: None
        wait_for(lambda: member.counts.total() == 50)
    assert (+member.counts, len(server.edges)) == ({"written": 1, "repeated": 49}, 1)
    assert kafka.committed(GROUP, TOPIC) == 50


def test_a_member_that_stops_in_an_outage_leaves_its_event_uncommitted(kafka, server, publish):
    publish(SELECT)
    publish(COPY)
    statuses = [429, 500]
    server.fault = lambda request: b"INSERT" in request.body and (statuses.pop(0) if statuses else 503)
    with consuming(kafka.address, server):
        wait_for(lambda: len(server.refused) >= 3)
    assert kafka.committed(GROUP, TOPIC) == 1


def test_an_event_is_parked_until_its_table_is_there_and_holds_no_other_up(kafka, server, publish):
    publish(INSERT)
    publish(SELECT)
    with consuming(kafka.address, server, retry_seconds=0.3) as member:
        wait_for(lambda: member.counts["written"] and member.counts["parked again"])
        customers = server.ingest("postgres", "shop", "public", "customers", columns=TABLES["customers"])
        wait_for(lambda: member.counts["written"] == 2)
    assert (customers, "postgres.shop.public.totals") in server.edges
    assert kafka.committed(GROUP, f"{TOPIC}-parked") == len(kafka.messages(f"{TOPIC}-parked"))


def test_what_can_never_be_written_is_set_aside_with_its_reason(kafka, server, publish):
    kafka.produce(TOPIC, b"\xff not json", None, b"[]", b'{"event_id": "lin-1"}')
    publish(SELECT)
    publish("INSERT INTO audit (id) SELECT id FROM sales")
    publish(COPY)
    server.fault = lambda request: request.path == "/api/v1/queries" and 400
    with consuming(kafka.address, server, park_hours=0) as member:
        wait_for(lambda: member.counts["written"])
    assert kafka.messages(f"{TOPIC}-rejected")[0].value() == b"\xff not json"
    assert reasons(kafka) == [
        "malformed event: the message is not JSON",
        "malformed event: the message is not JSON",
        "malformed event: Expected `object`, got `array`",
        "malformed event: Object missing required field `event_type`",
        f"{server.url} answers 400 Bad Request",
        "OpenMetadata lacks the table postgres.shop.public.audit",
    ]
    assert kafka.committed(GROUP, TOPIC) == 7


def test_an_event_that_always_gets_a_500_is_set_aside_once_others_are_written(kafka, server, publish):
    publish(SELECT)
    publish(COPY)
    server.fault = lambda request: request.path == "/api/v1/queries" and 500
    with consuming(kafka.address, server, retry_seconds=0.1) as member:
        wait_for(lambda: member.counts["rejected"])
    assert (reasons(kafka), len(server.edges)) == ([f"{server.url} answers 500 Internal Server Error"], 1)


@pytest.mark.parametrize(("status", "methods"), [(400, ("GET", "PUT")), (500, ("PUT",))])
def test_an_outage_that_refuses_the_only_waiting_event_sets_nothing_aside(kafka, server, publish, status, methods):
    publish(COPY)
    with consuming(kafka.address, server) as member:
        wait_for(lambda: member.counts["written"])
        server.fault = lambda request: request.method in methods and status
        publish(SELECT)
        wait_for(lambda: len(server.refused) >= 9)
        server.fault = lambda request: None
        wait_for(lambda: member.counts.total() == 2)
    assert +member.counts == {"written": 2}


def test_the_new_group_protocol_can_be_chosen(kafka, server, publish):
    publish(COPY)
    with consuming(kafka.address, server, {"group.protocol": "consumer"}) as member:
        wait_for(lambda: member.counts["written"])
    assert len(server.edges) == 1


def test_a_wrong_broker_is_named(server, caplog):
    with consuming(wrong := f"127.0.0.1:{free_port()}", server):
        wait_for(lambda: caplog.messages)
    assert wrong in caplog.messages[0]
    assert caplog.messages[0].endswith("Connection refused")
