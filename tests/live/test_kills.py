"""`kill -9` under load. `make kills` runs a hundred."""

import itertools
import os
import random
import sys
import time

import psutil

from tests.support.gateway import has_ended
from tests.support.load import Load
from tests.support.waiting import wait_for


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


EACH_KIND = (kill_relay, kill_analyser, kill_recorder, kill_all, kill_supervisor)
KILLS = (*EACH_KIND, kill_relay, kill_recorder, kill_relay, kill_analyser, kill_recorder)


def test_every_committed_write_has_exactly_one_record(database, start_gateway):
    gateway = start_gateway(database.url)
    load, chance = Load(gateway, database), random.Random(1)
    count = int(os.environ.get("KILLS", len(EACH_KIND)))
    with load.running(clients=4):
        for kill in itertools.islice(itertools.cycle(KILLS), count):
            kill(gateway)
            load.advance(chance.randrange(5, 200))
    outcomes = load.audit()
    assert {item["coverage"] for item in gateway.queries(kind="write", status="ok")} == {"complete"}
    assert gateway.cli("verify").returncode == 0
    print(f"{count} kills, {gateway.status()['relayed']} statements; writes: {dict(outcomes)}", file=sys.stderr)
