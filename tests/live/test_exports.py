"""A real gateway and `consume`, with every export on at once."""

import json
import os
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from gateway.demo.process import free_port
from lineage import label
from tests.support.engines import fresh_database
from tests.support.exporting import AGENT, TRACE_ID, schema_validator
from tests.support.gateway import COMMAND, run_cli, running_gateway
from tests.support.kafka import MockKafka
from tests.support.openmetadata import OpenMetadata
from tests.support.receivers import OpenLineageReceiver, OtlpReceiver, attributes
from tests.support.waiting import wait_for

TOPIC = "lineage-of-the-test"


@pytest.fixture(scope="module")
def site(tmp_path_factory, postgres15, trino_server):
    with ExitStack() as stack:
        parts = {"kafka": MockKafka, "otlp": OtlpReceiver, "openlineage": OpenLineageReceiver, "metadata": OpenMetadata}
        site = SimpleNamespace(**{name: stack.enter_context(part()) for name, part in parts.items()})
        site.database = stack.enter_context(fresh_database(postgres15))
        site.database.run("CREATE TABLE sales (region text, revenue int); CREATE TABLE totals (region text, total int)")
        env = {
            "LINEAGE_KAFKA_BROKERS": site.kafka.address,
            "LINEAGE_KAFKA_TOPIC": TOPIC,
            "LINEAGE_OPENLINEAGE_URL": site.openlineage.url,
            "LINEAGE_OPENMETADATA_URL": site.metadata.url,
            "LINEAGE_OPENMETADATA_TOKEN": site.metadata.token,
            "OTEL_EXPORTER_OTLP_ENDPOINT": site.otlp.url,
        }
        upstreams = site.database.url, trino_server.url("reader")
        directory = tmp_path_factory.mktemp("gateway")
        # The store is in the very database that the gateway stands in front of.
        site.gateway = stack.enter_context(running_gateway(directory, *upstreams, env=env, store=site.database.url))
        yield site


def run(gateway, sql):
    with gateway.connect() as connection:
        connection.execute(sql)
        return connection.info.parameter_status("lineage.query_id")


def test_statements_of_both_engines_reach_every_receiver(site):
    gateway, server = site.gateway, site.metadata
    sales = server.ingest("postgres", site.database.name, "public", "sales", columns=["region", "revenue"])
    totals = server.ingest("postgres", site.database.name, "public", "totals", columns=["region", "total"])
    nation = server.ingest("trino", "tpch", "tiny", "nation", columns=["n_name"])
    write = "INSERT INTO totals SELECT region, sum(revenue) FROM sales WHERE region <> 'planted-literal' GROUP BY 1"
    run(gateway, "SET application_name = 'sends no event'")
    ids = [run(gateway, label(write, **AGENT))]
    with gateway.connect_trino() as connection:
        cursor = connection.cursor()
        cursor.execute(label("SELECT n_name FROM tpch.tiny.nation WHERE n_name <> ?", **AGENT), ["planted-literal"])
        cursor.fetchall()
        ids.append(cursor.query_id)
    gateway.wait_for_exports("kafka", "otel", "openlineage")

    events = {event["query_id"]: event for event in (json.loads(each.value()) for each in site.kafka.messages(TOPIC))}
    spans = {attributes(span)["lineage.query_id"]: span for span in site.otlp.spans}
    statements = [each for each in site.openlineage.events if each["run"]["facets"]]
    runs = {each["run"]["facets"]["externalQuery"]["externalQueryId"]: each for each in statements}
    for query_id, system in zip(ids, ("postgresql", "trino"), strict=True):
        schema_validator("event.json").validate(events[query_id])
        assert events[query_id]["user_question"] == AGENT["user_question"]
        assert (spans[query_id].trace_id.hex(), attributes(spans[query_id])["db.system.name"]) == (TRACE_ID, system)
        assert (runs[query_id]["eventType"], len(runs[query_id]["inputs"])) == ("COMPLETE", 1)
    assert set(site.openlineage.runs.values()) == {"COMPLETE"}
    assert len(site.openlineage.fields["tpch.tiny.nation"]) == 4
    assert not [event for event in events.values() if event["kind"] == "session"]

    with subprocess.Popen([*COMMAND, "consume"], env=os.environ | gateway.env, stderr=subprocess.PIPE) as consumer:
        try:
            wait_for(lambda: {source for source, _ in server.edges} == {sales, nation}, "both edges")
        finally:
            consumer.terminate()
        log = consumer.stderr.read()
    assert consumer.returncode == 0
    assert server.edges[sales, totals]["columnsLineage"][1]["function"] == "SUM"
    for seen in (site.otlp.everything, site.openlineage.everything, server.everything, log, gateway.log.encode()):
        assert b"planted" not in seen


def test_a_new_table_reaches_marquez_with_all_its_columns_and_their_edges(site):
    run(site.gateway, "CREATE TABLE best AS SELECT revenue AS amount, 1 AS place FROM sales")
    run(site.gateway, "INSERT INTO best (place) SELECT total FROM totals")
    site.gateway.wait_for_exports("openlineage")
    schema = f"{site.database.name}.public"
    assert site.openlineage.fields[f"{schema}.best"] == ["amount", "place"]
    assert site.openlineage.fields[f"{schema}.sales"] == ["region", "revenue"]
    assert (f"{schema}.sales.revenue", f"{schema}.best.amount") in site.openlineage.edges
    assert (f"{schema}.totals.total", f"{schema}.best.place") in site.openlineage.edges


def test_a_receiver_that_is_down_holds_up_its_own_export_alone(site):
    gateway = site.gateway
    gateway.wait_for_exports("openlineage")
    site.openlineage.fault = lambda request: 503
    query_id = run(gateway, "SELECT region FROM sales")
    gateway.wait_for_exports("kafka", "otel")
    wait_for(lambda: len(site.openlineage.refused) >= 3)
    behind = gateway.status()["exports"]["openlineage"]
    assert (behind["lag"], behind["error"]) == (1, f"{site.openlineage.url} answers 503 Service Unavailable")
    assert 'lineage_export_lag{export="openlineage"} 1.0' in gateway.get("/metrics").text
    assert gateway.log.count("answers 503") == 1
    assert gateway.record(query_id)["status"] == "ok"

    gateway.kill_child("openlineage")
    site.openlineage.fault = lambda request: None
    gateway.wait_for_exports("openlineage")
    assert site.openlineage.everything.count(query_id.encode()) == 2


def test_the_stores_own_tables_and_traffic_are_not_lineage(site):
    gateway = site.gateway
    run(gateway, "SELECT total FROM totals")
    gateway.wait_for_exports("kafka")
    assert {item["client"].get("application_name") for item in gateway.queries(kind="all")} <= {None, "sends no event"}
    assert "lineage_store" not in gateway.get("/api/v1/lineage").text + gateway.get("/api/v1/catalog", q="span").text


def test_a_store_behind_the_gateway_itself_is_refused(tmp_path):
    listen = f"127.0.0.1:{free_port()}"
    flags = ["--postgres", "postgresql://reader@127.0.0.1/shop", "--postgres-listen", listen, "--data-dir", tmp_path]
    result = run_cli("serve", *flags, "--store", f"postgresql://lineage@{listen}/lineage")
    assert (result.returncode, "the store points at the gateway's own port" in result.stderr) == (1, True)
