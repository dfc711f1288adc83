"""`kill -9` and handovers under load. `make kills` runs a thousand."""

import itertools
import os
import random
import signal
import sys
import time
from contextlib import closing

import psutil
import pytest

from tests.support.gateway import has_ended
from tests.support.load import Load
from tests.support.waiting import wait_for

pytestmark = pytest.mark.drill


def kill_analyser(gateway):
    with gateway.connect() as connection:  # A new shape needs the analyser, so there is one afterwards.
        connection.execute(f"SELECT token AS t{time.time_ns()} FROM entries LIMIT 1")
        gateway.last_record(connection)
    for analyser in gateway.child("recorder").children():
        analyser.kill()


def kill_all(gateway):
    gateway.kill()
    gateway.start()


def kill_supervisor(gateway):
    """Its successor starts at once. A child that cannot notice the death must not keep the data directory from it."""
    gateway.child("recorder").suspend()
    orphans = psutil.Process(gateway.process.pid).children(recursive=True)
    gateway.process.kill()
    gateway.process.wait()
    gateway.start()
    wait_for(lambda: all(map(has_ended, orphans)), "the orphans to end")


def kill_relay(gateway):
    gateway.kill_child("relay")


def kill_recorder(gateway):
    gateway.kill_child("recorder")


def kill_copier(gateway):
    """There is none where the journal has no buffer."""
    if gateway.children("copier"):
        gateway.kill_child("copier")


def kill_old_relay_after_handover(gateway):
    """The old relay has the load's connections, and one more keeps it from ending by itself."""
    with closing(gateway.connect()):
        old = gateway.child("relay")
        assert "is done" in gateway.hand_over()
        old.kill()
    wait_for(lambda: has_ended(old), "the old relay to end")


def kill_new_relay_after_handover(gateway):
    """Its successor has to join the old relay, which the kills that follow will find still draining."""
    assert "is done" in gateway.hand_over()
    gateway.kill_child("relay")


def kill_all_during_handover(gateway):
    gateway.process.send_signal(signal.SIGUSR2)
    wait_for(lambda: len(gateway.children("api")) > 1, "the new processes")
    kill_all(gateway)


# A handover or a start takes ten times as long as the restart of a small child, so a long run has fewer of them.
EACH_KIND = (
    kill_copier,
    kill_relay,
    kill_analyser,
    kill_recorder,
    kill_new_relay_after_handover,
    kill_all,
    kill_old_relay_after_handover,
    kill_supervisor,
    kill_all_during_handover,
)
KILLS = (*EACH_KIND, *(kill_relay, kill_copier, kill_relay, kill_analyser, kill_relay, kill_copier, kill_recorder) * 6)


def test_every_committed_write_has_exactly_one_record(database, start_gateway):
    gateway = start_gateway(database.url)
    load, chance = Load(gateway, database), random.Random(1)
    count = int(os.environ.get("KILLS", len(EACH_KIND)))
    with load.running(clients=4, pause=0.002 if count < 100 else 0.015):
        for kill in itertools.islice(itertools.cycle(KILLS), count):
            kill(gateway)
            load.advance(chance.randrange(3, 30))
    outcomes = load.audit()
    assert {item["coverage"] for item in gateway.queries(kind="write", status="ok")} == {"complete"}
    assert gateway.cli("verify").returncode == 0
    print(f"{count} kills, {gateway.status()['relayed']} statements; writes: {dict(outcomes)}", file=sys.stderr)
