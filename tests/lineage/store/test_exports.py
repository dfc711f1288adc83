from tests.support.stores import DAY, SECOND, context, parents, shape

READ = shape(["raw"])


def drain(gateway, name="kafka", limit=1000):
    exports, names = gateway.store.exports, []
    while delivery := exports.claim(name, gateway.journal, limit):
        names += [item.record["query_id"] for item in delivery.items]
        exports.confirm(delivery)
    return names


def status(gateway):
    return gateway.store.exports.status(gateway.journal)


def test_records_come_once_each_in_the_order_in_which_they_settled(gateway):
    slow = gateway.execution(READ, status="running", transaction="open", settled=None)
    names = gateway.write(slow, *(gateway.execution(READ) for _ in range(520)))[1:]
    gateway.run(shape(kind="session"))
    gateway.run(shape(kind="catalog"))
    assert drain(gateway, limit=130) == names
    slow.status, slow.transaction, slow.settled = "ok", "committed", gateway.clock.tick()
    assert drain(gateway) == []
    names += gateway.write(slow)
    assert drain(gateway) == names[-1:]
    assert drain(gateway, "otel") == names
    assert status(gateway)["kafka"] == {"sent": 521, "lag": 0, "lag_seconds": 0, "lost": 0, "error": None}


def test_an_export_can_look_past_its_batch_and_report_without_one(gateway):
    exports = gateway.store.exports
    *_, newest = gateway.write(*(gateway.execution(READ) for _ in range(150)))
    gateway.run(shape(kind="session"))
    (item,) = exports.newest(exports.claim("alert", gateway.journal, 10))
    assert item.record["query_id"] == newest
    for _ in range(2):
        exports.count_lost("alert", gateway.journal, 3)
    exports.show_error("alert", gateway.journal, "refused")
    assert status(gateway)["alert"].items() >= {"lost": 6, "error": "refused", "lag": 151}.items()


def test_a_delivery_comes_again_until_it_is_confirmed_and_shows_its_own_tenants_view(gateway):
    exports = gateway.store.exports
    gateway.run(shape(into="raw"), context("other"))
    gateway.run(READ)
    first = exports.claim("kafka", gateway.journal)
    exports.fail(first, "the broker is down")
    gateway.clock.tick(5 * SECOND)
    behind = status(gateway)["kafka"]
    assert (behind["lag"], round(behind["lag_seconds"]), behind["error"]) == (2, 5, "the broker is down")
    assert exports.status(gateway.journal, ["otel"])["otel"]["lag"] == 2
    again = exports.claim("kafka", gateway.journal)
    assert [(item.key, item.record) for item in again.items] == [(item.key, item.record) for item in first.items]
    assert parents(again.items[1].record) == {"raw": 0}
    exports.confirm(again)
    exports.confirm(first)
    assert (status(gateway)["kafka"]["sent"], status(gateway)["kafka"]["error"]) == (2, None)


def test_one_gateway_takes_over_from_a_silent_one(site):
    dead, second, third = site.gateway(), site.gateway(), site.gateway()
    name = dead.run(READ)
    second.write()
    third.write()
    assert dead.store.exports.claim("kafka", dead.journal)
    assert drain(second) == []
    site.clock.tick(11 * SECOND)
    second.write()
    delivery = second.store.exports.claim("kafka", second.journal)
    assert [item.record["query_id"] for item in delivery.items] == [name]
    assert drain(third) == drain(dead) == []
    second.store.exports.confirm(delivery)
    assert status(dead)["kafka"]["sent"] == 1


def test_retention_counts_what_it_removes_before_an_export_has_sent_it(gateway):
    gateway.write(*(gateway.execution(each) for each in [READ] * 4 + [shape(kind="session")]))
    gateway.run(READ)
    gateway.store.exports.confirm(gateway.store.exports.claim("kafka", gateway.journal, 3))
    drain(gateway, "otel")
    gateway.clock.tick(31 * DAY)
    kept = gateway.run(READ)
    gateway.maintain()
    assert {name: (each["lost"], each["lag"]) for name, each in status(gateway).items()} == {
        "kafka": (2, 1),
        "otel": (0, 1),
    }
    assert drain(gateway) == [kept]
