"""A record that is always refused is passed over, and no outage is taken for one."""

import random
from contextlib import closing, suppress
from itertools import chain, cycle, product, repeat

import pytest

from lineage.export.openlineage import OpenLineageSink
from lineage.export.otel import OtelSink
from lineage.export.outage import ExportError
from lineage.export.refusals import Courier, Refused
from lineage.export.settings import Disclosure, OpenLineageSettings
from tests.support.exporting import INSERT, SELECT, UPSTREAMS
from tests.support.receivers import OpenLineageReceiver, OtlpReceiver


def lost_of(batches, is_down, bad=()):
    """Deliver each batch until it is done. `is_down` says of each request in turn whether an outage refuses it."""
    taken, lost = set(), set()

    def post(request):
        if next(is_down) or set(request) & set(bad):
            raise Refused("no")
        taken.update(request)

    courier = Courier(post)
    for batch in batches:
        while waiting := [unit for unit in batch if unit not in taken | lost]:
            with suppress(Refused):
                for unit, refusal in courier.deliver([waiting]):
                    assert (unit in taken) == (refusal is None)
                    lost.update([unit] if refusal else [])
    return lost


@pytest.mark.parametrize("size", [1, 3, 12])
def test_one_outage_loses_only_the_bad_record_wherever_it_starts_and_ends(size):
    batches = [range(start, start + size) for start in range(0, 12, size)]
    for start, length in product(range(30), range(30)):
        is_down = chain(repeat(False, start), repeat(True, length), repeat(False))
        assert lost_of(batches, is_down, bad={5}) == {5}


def test_a_load_balancer_with_broken_servers_behind_it_loses_nothing():
    for servers in chain.from_iterable(product([False, True], repeat=count) for count in range(2, 8)):
        if not all(servers):
            assert lost_of([[unit] for unit in range(10)], cycle(servers)) == set()


@pytest.mark.parametrize("share", [0.1, 0.5, 0.8])
def test_a_receiver_that_fails_at_random_loses_nothing(share):
    chance = random.Random(1)
    assert lost_of([[unit] for unit in range(500)], iter(lambda: chance.random() < share, None)) == set()


def test_a_receiver_that_has_only_just_begun_to_fail_at_random_loses_nothing():
    chance = random.Random(1)
    for _ in range(3000):
        assert lost_of([[0], [1]], chain([False], iter(lambda: chance.random() < 0.75, None))) == set()


def test_a_receiver_that_refuses_everything_is_not_sent_every_record():
    requests = []

    def post(request):
        requests.append(request)
        raise Refused("no")

    with pytest.raises(Refused):
        list(Courier(post).deliver([range(512)]))
    assert len(requests) < 30


@pytest.fixture(params=["otel", "openlineage"])
def receiver(request, recorded, monkeypatch):
    """Its `follower` has batches of four."""

    def open_sink():
        is_otel = request.param == "otel"
        settings = OpenLineageSettings(url=receiver.url)
        sink = OtelSink(Disclosure(), UPSTREAMS, "instance") if is_otel else OpenLineageSink(settings, UPSTREAMS)
        sink.batch_size = 4
        return sink

    with {"otel": OtlpReceiver, "openlineage": OpenLineageReceiver}[request.param]() as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{receiver.url}/v1/traces")
        with closing(recorded.follower(open_sink)) as receiver.follower:
            yield receiver


@pytest.mark.parametrize("status", [400, 413, 500])
def test_a_bad_record_is_counted_logged_once_and_passed(recorded, receiver, caplog, status):
    (bad,), good = recorded.run(INSERT), recorded.run(SELECT, count=3)
    receiver.fault = lambda request: bad.encode() in request.body and status
    receiver.follower.step()
    assert recorded.status.items() >= {"sent": 3, "lost": 1, "lag": 0, "error": None}.items()
    assert all(each.encode() in receiver.everything for each in good)
    assert [bad in message and str(status) in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("status", [400, 500])
def test_an_outage_that_begins_with_one_record_waiting_does_not_lose_it(recorded, receiver, status):
    recorded.run(SELECT)
    receiver.follower.step()
    (waiting,) = recorded.run(SELECT)
    receiver.fault = lambda request: status
    for _ in range(3):
        with pytest.raises(ExportError, match=str(status)):
            receiver.follower.step()
    receiver.fault = lambda request: None
    receiver.follower.step()
    assert (recorded.status["lost"], waiting.encode() in receiver.everything) == (0, True)


def test_more_than_a_batch_of_bad_records_at_the_start_holds_nothing_up(recorded, receiver):
    recorded.run(INSERT, count=5)
    recorded.run(SELECT)
    receiver.fault = lambda request: b"INSERT" in request.body and 500
    with pytest.raises(ExportError):
        receiver.follower.step()
    while receiver.follower.step():
        pass
    assert recorded.status.items() >= {"sent": 1, "lost": 5, "lag": 0}.items()
