"""Audits on both kinds of store, of traffic that needs no engine."""

import csv
import random

import pytest

from lineage.graph.rows import Period
from lineage.graph.settings import ColumnSettings, DatasetSettings, GraphSettings
from lineage.model.audit_csv import csv_chunks
from lineage.model.execution import Batch, Loss
from lineage.service import Filters, Service, audit
from lineage.store.flows.model import thinned
from tests.support.graph import ACME, JOURNAL, SHOP, column, node_in

TAGGED = GraphSettings(datasets={f"{SHOP}.a": DatasetSettings(columns={"x": ColumnSettings(tags=("pii",))})})


@pytest.fixture
def service(traffic, tmp_path):
    return Service(lambda: traffic.store, tmp_path, graph=TAGGED)


def audited(traffic, service, *hows, **filters):
    traffic.flush()
    reply = service.audit(ACME, Filters(tag="pii", **filters), hows or ("returned", "copied", "used"))
    return {each["query_id"]: each["how"] for each in reply["accesses"]}


@pytest.mark.parametrize("judged_shapes", [1000, 1], ids=["by shape", "by statement"])
def test_a_nightly_job_passes_the_data_on_only_while_its_source_has_it(traffic, service, monkeypatch, judged_shapes):
    monkeypatch.setattr(audit, "_JUDGED_SHAPES", judged_shapes)

    def night(source):
        traffic.run("TRUNCATE t, b")
        loaded = traffic.run(f"INSERT INTO t (z) SELECT {source} FROM a")
        return loaded, traffic.run("INSERT INTO b (y) SELECT z FROM t"), traffic.run("SELECT y FROM b")

    night("id")
    loaded, passed, read = night("x")
    night("id")
    filtering = traffic.run("SELECT id FROM a WHERE x > 0")
    assert audited(traffic, service) == {loaded: "copied", passed: "copied", read: "returned", filtering: "used"}
    assert audited(traffic, service, "returned") == {read: "returned"}
    assert audited(traffic, service, "copied").keys() == {loaded, passed}
    assert [each["query_id"] for each in service.queries(ACME, Filters(tag="pii"))["queries"]] == [read, passed, loaded]
    assert node_in(service.graph.whole(ACME), "column:b.y")["inherited_tags"] == []
    night("x")
    traffic.flush()
    inherited = node_in(service.graph.whole(ACME), "column:b.y")["inherited_tags"]
    assert inherited == [{"tag": "pii", "from": column("a.x")}]


def test_a_partition_shares_its_data_with_its_parent_and_not_with_its_siblings(traffic, service):
    for partition in ("t1", "t2"):
        traffic.define_partition(partition, "t")
    traffic.flush()
    traffic.run("INSERT INTO t1 (z) SELECT x FROM a")
    reads = [traffic.run(f"SELECT z FROM {table}") for table in ("t", "t1", "t2")]
    traffic.run("TRUNCATE t")
    traffic.run("SELECT z FROM t")
    assert audited(traffic, service, "returned").keys() == set(reads[:2])


def test_the_repeats_of_one_blind_spot_do_not_hide_another(traffic, service):
    traffic.run("SELECT x FROM a")
    rare = traffic.run("SELECT enigma()")
    for _ in range(510):
        traffic.run("SELECT mystery()")
    traffic.flush()
    traffic.store.write(JOURNAL, Batch(10_000, traffic.now(), losses=[Loss(traffic.now(), 3, "journal_full")]))
    reply = service.audit(ACME, Filters(column="a.x"))
    assert reply["blind_spots_truncated"] and reply["blind_spots"][0]["code"] == "unrecorded"
    assert rare in [spot.get("query_id") for spot in reply["blind_spots"]]


def test_readers_of_what_a_blind_spot_wrote_are_named_in_the_reply_and_in_the_file(traffic, service):
    traffic.run("SELECT x FROM a")
    traffic.run("SELECT z FROM t")
    expected = {traffic.run("INSERT INTO t (z) SELECT mystery()"): "user_function"}
    for sql in ("SELECT z FROM t", "INSERT INTO b (y) SELECT z FROM t", "SELECT y FROM b"):
        expected[traffic.run(sql)] = "unseen_copy"
    traffic.flush()
    for sql in ("SELECT 1 FROM t WHERE z > 0", "TRUNCATE t", "SELECT z FROM t"):
        traffic.run(sql)
    traffic.flush()
    reply = service.audit(ACME, Filters(tag="pii"))
    assert {spot["query_id"]: spot["code"] for spot in reply["blind_spots"]} == expected
    access, *spots, warning = csv.DictReader(b"".join(csv_chunks([reply])).decode("utf-8-sig").splitlines())
    assert (access["how"], access["blind_spot"]) == ("returned", "")
    assert {row["query_id"]: row["blind_spot"].split(":")[0] for row in spots} == expected
    assert warning["how"] == "unknown" and warning["blind_spot"].startswith("warning: Only the statements of your own")


def test_a_copy_outlasts_its_record_and_the_audit_says_what_retention_took(traffic, service):
    traffic.days_ago = 40
    traffic.run("INSERT INTO b (y) SELECT x FROM a")
    traffic.flush()
    traffic.days_ago = 0
    read = traffic.run("SELECT y FROM b")
    traffic.flush()
    traffic.store.maintain(JOURNAL)
    reply = service.audit(ACME, Filters(column="a.x"))
    assert [each["query_id"] for each in reply["accesses"]] == [read]
    assert [spot["code"] for spot in reply["blind_spots"]] == ["retention"]
    assert reply["complete_since"] == reply["accesses"][0]["timestamp"]


def test_thinning_keeps_every_moment_and_the_longest_pauses():
    chance = random.Random(1)
    periods = [Period(at, at + chance.randrange(5)) for at in (*chance.sample(range(1000), 200), 5000)]
    kept = thinned(periods, 8)
    assert len(kept) == 8 and kept[-1] == periods[-1]
    assert all(any(each.since <= since and until <= each.until for each in kept) for since, until in periods)
