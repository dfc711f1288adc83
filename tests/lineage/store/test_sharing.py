"""Several gateways on one store."""

from concurrent.futures import ThreadPoolExecutor

from lineage.store import Filters
from tests.support.stores import EVERYONE, SECOND, context, parents, shape, sources

LOAD = shape(into="raw")
APPEND = shape(["raw"], "mart")


def test_versions_follow_the_clock_and_not_the_order_of_writing(site):
    slow, quick = site.gateway(), site.gateway()
    load = slow.execution(LOAD)
    [derived] = quick.write(quick.execution(APPEND), metrics={"recorded": 1})
    assert quick.store.counters(quick.journal)["recorded"] == 0
    assert quick.store.position(quick.journal) < quick.position
    assert quick.store.exports.claim("kafka", quick.journal) is None
    assert quick.store.waits_for_others(quick.journal)
    slow.write(load)
    assert quick.store.position(quick.journal) == quick.position
    assert quick.store.counters(quick.journal)["recorded"] == 1
    assert not quick.store.waits_for_others(quick.journal)
    assert (parents(slow.record(derived)), sources(slow.record(derived))) == ({"raw": 1}, {"raw": (1, 1)})


def test_a_silent_gateway_is_not_waited_for_and_its_commits_come_late(site):
    silent, live = site.gateway(), site.gateway()
    delayed = silent.execution(LOAD)
    on_time = live.run(LOAD)
    site.clock.tick(6 * SECOND)
    live.maintain()
    assert live.store.position(live.journal) == live.position
    [late] = silent.write(delayed)
    live.maintain()
    assert [(each["query_id"], each["late"]) for each in live.versions("raw")] == [(late, True), (on_time, False)]
    assert live.record(late)["target"]["version"] == 2


def test_a_gateway_that_stops_holds_nobody_up(site):
    leaving, staying = site.gateway(), site.gateway()
    name = staying.run(LOAD)
    leaving.store.close()
    assert staying.record(name)["target"]["version"] == 1


def test_gateways_start_and_write_at_once(site):
    def work(_):
        gateway, names = site.gateway(), []
        for step in range(8):
            who = context(session_id=str(step))
            names += gateway.write(*(gateway.execution(each, who) for each in [LOAD, APPEND, shape(["mart"])] * 3))
        gateway.store.close()
        return names

    with ThreadPoolExecutor(3) as pool:
        names = [name for some in pool.map(work, range(3)) for name in some]
    reader = site.gateway()
    listed = reader.store.queries(EVERYONE, Filters(), limit=1000)["queries"]
    assert sorted(item["query_id"] for item in listed) == sorted(names)
    assert [each["version"] for each in reader.versions("mart")] == list(range(72, 0, -1))
    assert reader.store.verify().differences == []


def test_what_a_dead_gateway_left_in_flight_is_unknown_until_it_returns(site):
    def outcomes():
        records = [live.record(name) for name in names]
        listed = [live.store.queries(EVERYONE, Filters(status=status))["queries"] for status in ("running", "unknown")]
        return [(each["status"], each["transaction"]) for each in records], [len(each) for each in listed]

    dead, live = site.gateway(), site.gateway()
    names = [dead.run(LOAD, status=status, transaction="open", settled=None) for status in ("running", "ok")]
    in_flight = [("running", "open"), ("ok", "open")], [1, 0]
    assert outcomes() == in_flight
    site.clock.tick(11 * SECOND)
    assert outcomes() == ([("unknown", "unknown"), ("ok", "unknown")], [0, 1])
    dead.write()
    assert outcomes() == in_flight
