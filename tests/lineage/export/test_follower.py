import logging

import pytest

from lineage.export.follower import Receipt
from lineage.export.outage import ExportError, Outage
from tests.support.exporting import SELECT
from tests.support.waiting import wait_for


class Sink:
    """Takes `room` records a try, and then fails."""

    batch_size = 10

    def __init__(self, room=10, error=None):
        self.room, self.error = room, error or ExportError("the receiver is away")
        self.taken, self.tries = [], 0

    def send(self, items):
        self.tries += 1
        for item in items[: self.room]:
            self.taken.append(item.record["query_id"])
            yield Receipt(item.key)
        if len(items) > self.room:
            raise self.error

    def close(self):
        pass


def test_a_stopping_follower_drains_and_the_next_goes_on_from_its_cursor(recorded):
    first, second = Sink(), Sink()
    before = recorded.run(SELECT, count=25)
    recorded.export(lambda: first)
    after = recorded.run(SELECT, count=3)
    assert recorded.export(lambda: second) == {"sent": 28, "lag": 0, "lag_seconds": 0, "lost": 0, "error": None}
    assert (first.taken, second.taken) == (before, after)


def test_a_receiver_that_never_takes_a_whole_batch_still_gets_each_record_once(recorded):
    sink, ids = Sink(room=4), recorded.run(SELECT, count=15)
    with recorded.following(lambda: sink):
        recorded.wait_until_delivered()
    assert sink.taken == ids


def test_an_outage_is_logged_once_and_shown_in_the_status_until_it_ends(recorded, caplog):
    caplog.set_level(logging.INFO, "lineage.export")
    sink, ids = Sink(room=0), recorded.run(SELECT, count=3)
    with recorded.following(lambda: sink):
        wait_for(lambda: sink.tries >= 3)
        assert (recorded.status["lag"], recorded.status["error"]) == (3, "the receiver is away")
        sink.room = 10
        assert recorded.wait_until_delivered()["error"] is None
    assert sink.taken == ids
    assert caplog.messages == [
        "the test export is held up, and keeps trying: the receiver is away",
        "the test export has resumed",
    ]


def test_an_unexpected_error_loses_nothing_and_is_named_by_its_type_alone(recorded):
    recorded.run(SELECT)
    status = recorded.export(lambda: Sink(room=0, error=KeyError("planted-literal")))
    assert (status["lag"], status["error"]) == (1, "unexpected KeyError")


def test_a_sink_that_cannot_be_opened_is_an_outage(recorded):
    def open_sink():
        raise ExportError("no such file")

    recorded.run(SELECT)
    assert recorded.export(open_sink)["error"] == "no such file"


def test_the_pause_doubles_to_a_cap_and_yields_to_retry_after():
    outage, error = Outage("it"), ExportError("away")
    assert [outage.failed(error) for _ in range(8)] == pytest.approx([0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 5, 5])
    assert [outage.failed(ExportError("busy", seconds)) for seconds in (30, 86_400)] == [30, 60]
    outage.ended()
    assert outage.failed(error) == 0.1
