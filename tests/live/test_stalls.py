"""What may not hold a query up, and how a stall shows."""

from contextlib import contextmanager

import pytest

from tests.support.waiting import wait_for

pytestmark = pytest.mark.drill


@contextmanager
def suspended(*processes):
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            process.resume()


def test_the_relay_touches_no_disk_and_a_stall_of_its_own_shows(database, start_gateway):
    gateway = start_gateway(database.url)
    relay, data = gateway.child("relay"), str(gateway.data_dir)
    with gateway.connect() as connection:
        with suspended(gateway.child("copier"), gateway.child("recorder")):  # as a frozen volume holds them
            connection.execute("SELECT length('" + "x" * 9_000_000 + "')")
            assert connection.execute("SELECT 7").fetchall() == [(7,)]
            assert [each.path for each in relay.memory_maps() if each.path.startswith(data)] == []
            assert gateway.status()["pending"] == 2
        assert gateway.settle()["gaps"] == 0
        assert gateway.last_record(connection)["status"] == "ok"

    with suspended(relay):
        wait_for(lambda: "stalled" in gateway.get("/readyz").text, "the stall to show")
        assert "lineage_relay_stalled 1.0" in gateway.get("/metrics").text
    gateway.wait_until_ready()
