import pytest

from lineage.model.execution import Viewer
from lineage.store import Removed
from lineage.store.flows.blind_spots import complete_since
from lineage.store.settings import RetentionSettings
from tests.support.stores import DAY, EVERYONE, SECOND, Site, context, parents, shape, sources

READ = shape(["raw"])
LOAD = shape(into="raw")
APPEND = shape(["raw"], "mart")


def count(gateway, table):
    with gateway.store.database.read() as tx:
        return tx.value(f"SELECT count(*) FROM {table}")


def age(gateway, days):
    gateway.clock.tick(days * DAY)
    gateway.maintain()


def test_a_removed_id_is_gone_for_its_tenant_for_a_time_and_then_unknown(gateway):
    executions = [gateway.execution(READ, context(tenant, query_id=f"{tenant}-label")) for tenant in ("acme", "other")]
    mine, theirs, trino = gateway.write(*executions, gateway.execution(READ, engine_id="trino-1"))
    age(gateway, 29)
    recent = gateway.run(shape(["stock"]))
    assert gateway.record(mine)["query_id"] == mine
    age(gateway, 2)
    for name in (mine, trino, "acme-label"):
        assert gateway.record(name, Viewer("acme")) == gateway.record(name) == Removed(name)
        assert gateway.record(name, Viewer("other")) is None
    assert gateway.record(theirs, Viewer("acme")) is gateway.record(mine[:-1] + "9") is None
    assert [item["query_id"] for item in gateway.store.queries(EVERYONE)["queries"]] == [recent]
    assert gateway.store.counters(gateway.journal)["removed"] == 3
    age(gateway, 8)
    assert gateway.record(mine) is gateway.record(trino) is None

    edges = count(gateway, "graph_edges")
    age(gateway, 30)
    for table in ("executions", "execution_groups", "shapes", "contexts", "search_terms", "settlements"):
        assert count(gateway, table) == 0
    assert count(gateway, "graph_edges") == edges
    assert gateway.record(gateway.run(READ))["upstream_tables"] == ["public.raw"]


def test_the_size_limit_removes_the_oldest_and_leaves_the_newest(site):
    gateway = site.gateway(max_megabytes=0.1)
    names = []
    for _ in range(6):
        names += gateway.write(*(gateway.execution(READ, sql="x" * 200) for _ in range(500)))
    if gateway.store.database.engine == "postgres":
        with gateway.store.database.write() as tx:
            tx.run("ANALYZE executions")
    gateway.maintain()
    assert gateway.record(names[0]) == Removed(names[0])
    assert gateway.record(names[-1000])["query_id"] == names[-1000]


def test_the_file_stops_growing_under_a_size_limit(tmp_path):
    with Site(tmp_path / "store.sqlite") as site:
        gateway, sizes = site.gateway(max_megabytes=2), []
        for step in range(60):
            who = context(session_id=str(step))
            gateway.write(*(gateway.execution(each, who, sql="x" * 100) for each in [READ] * 400 + [LOAD, APPEND] * 20))
            gateway.maintain()
            sizes.append(gateway.store.counters(gateway.journal)["store_bytes"])
        assert 2**20 < min(sizes[25:]) <= max(sizes[25:]) < 2.2 * 2**20
        assert gateway.store.verify().differences == []


def test_versions_stay_while_a_record_or_a_head_refers_to_them(gateway):
    for statement in (LOAD, LOAD, shape(["raw"], "snapshot"), *[LOAD, APPEND] * 6):
        gateway.run(statement)
    gateway.clock.tick(29 * DAY)
    reader = gateway.run(shape(["raw", "mart"]))
    gateway.run(LOAD)
    age(gateway, 2)
    assert [each["version"] for each in gateway.versions("raw")] == [9, 8, 7, 2]
    assert [each["version"] for each in gateway.versions("mart")] == [6, 5]
    assert (parents(gateway.record(reader)), sources(gateway.record(reader))) == (
        {"raw": 8, "mart": 6},
        {"raw": (3, 8)},
    )
    result = gateway.store.verify()
    assert (result.differences, result.skipped) == ([], 2)

    for _ in range(2):
        gateway.run(shape(["elsewhere"], "snapshot", "refresh"))
    age(gateway, 31)
    assert gateway.versions("raw", version=2) is None


def test_a_stamped_execution_outlives_the_others_with_its_pins(site):
    gateway = site.gateway(stamped_days=100)
    gateway.run(LOAD)
    stamped = gateway.run(APPEND, stamps=("kept",))
    undone = gateway.run(APPEND, stamps=("undone",), transaction="rolled_back")
    for statement in [LOAD, APPEND] * 4:
        gateway.run(statement)
    age(gateway, 31)
    record = gateway.store.record_by_stamp(Viewer("acme"), "kept")
    assert (record["query_id"], record["target"]["version"], parents(record)) == (stamped, 1, {"raw": 1})
    assert gateway.record(undone) == Removed(undone)
    age(gateway, 70)
    age(gateway, 70)
    assert gateway.store.record_by_stamp(Viewer("acme"), "kept") == gateway.record(stamped) == Removed(stamped)
    assert gateway.record(stamped, Viewer("other")) is gateway.versions("mart", version=1) is None


def test_an_unsettled_execution_goes_only_with_a_gateway_that_never_came_back(site):
    live, dead = site.gateway(), site.gateway()
    running, abandoned = (each.run(READ, status="running", transaction="open", settled=None) for each in (live, dead))
    age(live, 31)
    assert (live.record(running)["status"], live.record(abandoned)) == ("running", Removed(abandoned))


def flood(gateway, statements, batches, sql="x" * 200):
    for _ in range(batches):
        names = gateway.write(*(gateway.execution(each, context("busy"), sql=sql) for each in statements))
        gateway.clock.tick(SECOND)
        gateway.maintain()
    return names


def test_the_tenant_that_uses_most_pays_and_is_told(tmp_path):
    with Site(tmp_path / "store.sqlite") as site:
        gateway = site.gateway(max_megabytes=3)
        quiet = gateway.write(*(gateway.execution(READ, context("quiet")) for _ in range(5000)))
        first, last = (flood(gateway, [READ] * 20, batches, "x" * 100_000) for batches in (1, 4))

        assert gateway.store.counters(gateway.journal)["store_bytes"] < 3.3 * 2**20
        assert len(gateway.store.queries(Viewer("quiet"), limit=9999)["queries"]) == len(quiet)
        assert (gateway.record(first[0]), gateway.record(last[-1])["status"]) == (Removed(first[0]), "ok")
        with gateway.store.database.read() as tx:
            assert complete_since(tx, Viewer("quiet")) < gateway.clock.now - 4 * SECOND
            assert complete_since(tx, EVERYONE) == complete_since(tx, Viewer("busy")) > gateway.clock.now - 3 * SECOND


def test_a_tenant_keeps_to_its_own_limit(site):
    gateway = site.gateway(tenant_megabytes=0.5)
    quiet = gateway.run(READ, context("quiet"))
    flood(gateway, [READ] * 10, 10, "x" * 10_000)
    assert 40 <= len(gateway.store.queries(Viewer("busy"), limit=999)["queries"]) <= 52
    assert gateway.record(quiet)["status"] == "ok"


def test_an_old_record_keeps_its_own_versions_and_not_all_that_came_after(tmp_path):
    with Site(tmp_path / "store.sqlite") as site:
        gateway = site.gateway(max_megabytes=1.5)
        gateway.transaction(LOAD, who=context("busy"))
        quiet = gateway.run(shape(["raw"], "own"), context("quiet"))
        before = gateway.record(quiet), gateway.record(quiet, Viewer("quiet"))
        flood(gateway, [LOAD] * 500, 40, "")

        assert (gateway.record(quiet), gateway.record(quiet, Viewer("quiet"))) == before
        assert gateway.store.counters(gateway.journal)["store_bytes"] < 1.8 * 2**20
        assert gateway.versions("raw", version=2) is None
        assert gateway.store.verify().differences == []


def test_the_operator_is_told_how_long_records_last(tmp_path, caplog):
    with Site(tmp_path / "store.sqlite") as site:
        gateway = site.gateway(max_megabytes=2)
        assert (gateway.store.holds_hours(), site.open(days=0).holds_hours()) == (720, None)
        for _ in range(40):
            flood(gateway, [READ] * 10, 1, "x" * 10_000)
            gateway.clock.tick(59 * SECOND)
        minutes_held = len(gateway.store.queries(EVERYONE, limit=999)["queries"]) / 10

        assert gateway.store.holds_hours() * 60 == pytest.approx(minutes_held, rel=0.25)
        assert caplog.text.count("although retention.days is 30") == 1


def test_a_negative_limit_is_refused():
    with pytest.raises(ValueError, match="max_megabytes"):
        RetentionSettings(max_megabytes=-1)
