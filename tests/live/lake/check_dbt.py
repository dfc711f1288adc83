"""Two real builds by dbt-trino on Iceberg, with every export on.

The second rebuilds a table, merges into one incremental model through a view, refills another through a table, and
takes a snapshot. Each of these goes through a relation called `MODEL__dbt_tmp`.
"""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.engines import unique_name
from tests.support.environments import tool_programs
from tests.support.exporting import schema_validator
from tests.support.gateway import COMMAND, running_gateway
from tests.support.kafka import MockKafka
from tests.support.lake import PATIENT
from tests.support.openmetadata import OpenMetadata
from tests.support.receivers import OpenLineageReceiver, OtlpReceiver, attributes
from tests.support.waiting import wait_for

pytestmark = pytest.mark.timeout(900)

TOPIC = "lake"
# For each model, one of its columns and the column of `sales` that feeds it.
FED = {
    "totals": ("total", "revenue"),
    "ledger": ("cents", "revenue"),
    "journal": ("cents", "revenue"),
    "history": ("region", "region"),
}
SALE = "INSERT INTO sales VALUES ({0}, 'north', 8, TIMESTAMP '2025-01-0{0} 00:00:00')"


@pytest.fixture(scope="module")
def site(lake, tmp_path_factory):
    directory = tmp_path_factory.mktemp("dbt")
    with ExitStack() as stack:
        parts = {"kafka": MockKafka, "otlp": OtlpReceiver, "openlineage": OpenLineageReceiver, "metadata": OpenMetadata}
        site = SimpleNamespace(**{name: stack.enter_context(part()) for name, part in parts.items()})
        site.schema = unique_name()
        site.dataset = f"trino.iceberg.{site.schema}.{{}}".format
        site.direct = lambda sql: lake.run(sql, catalog="iceberg", schema=site.schema)
        site.direct(f"CREATE SCHEMA {site.schema}")
        site.direct("CREATE TABLE sales (id int, region varchar, revenue bigint, changed timestamp(6))")
        env = {
            "LINEAGE_KAFKA_BROKERS": site.kafka.address,
            "LINEAGE_KAFKA_TOPIC": TOPIC,
            "LINEAGE_OPENLINEAGE_URL": site.openlineage.url,
            "LINEAGE_OPENMETADATA_URL": site.metadata.url,
            "LINEAGE_OPENMETADATA_TOKEN": site.metadata.token,
            "OTEL_EXPORTER_OTLP_ENDPOINT": site.otlp.url,
        }
        config = f"{PATIENT}catalog_refresh_seconds = 900"
        gateway = stack.enter_context(running_gateway(directory, trino=lake.url("reader"), config=config, env=env))
        site.gateway = gateway
        _build_twice(site, shutil.copytree(Path(__file__).with_name("dbt_project"), directory / "project"))
        gateway.settle()
        wait_for(lambda: not any(each["lag"] for each in gateway.status()["exports"].values()), "the exports")
        site.events = [json.loads(each.value()) for each in site.kafka.messages(TOPIC)]
        yield site


def _build_twice(site, project):
    env = os.environ | {"TRINO_PORT": str(site.gateway.trino_port), "TRINO_SCHEMA": site.schema, "DO_NOT_TRACK": "1"}
    with site.gateway.connect_trino(catalog="iceberg", schema=site.schema) as connection:
        for run in (1, 2):
            connection.cursor().execute(SALE.format(run)).fetchall()
            command = [tool_programs("dbt-trino") / "dbt", "build"]
            built = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True, check=False)
            assert built.returncode == 0, built.stdout + built.stderr


def without(value, *members):
    """A JSON value as text, less the members of these names at any depth."""
    return str(json.loads(json.dumps(value), object_hook=lambda each: {k: each[k] for k in each if k not in members}))


def columns_of(site, table):
    return [row[0] for row in site.direct(f"DESCRIBE {table}")]


def test_every_statement_is_understood(site):
    records = [site.gateway.record(item["query_id"]) for item in site.gateway.queries(kind="all")]
    assert sum("__dbt_tmp" in record["query"]["sql"] for record in records) >= 2 * len(FED)
    faulty = [record for record in records if record["gaps"] or record["check"] == "mismatch"]
    assert [(record["masked_sql"], record["gaps"], record["check"]) for record in faulty] == []


@pytest.mark.parametrize("model", FED)
def test_the_graph_has_each_model_with_the_columns_that_trino_has(site, model):
    with site.gateway.client() as client:
        [hit] = [each for each in client.find(model)["results"] if each["dataset"] == site.dataset(model)]
        impact = client.impact(f"column:{site.dataset('sales')}.{FED[model][1]}")
        assert "__dbt_" not in str([client.graph(), client.catalog()])
    assert hit["columns"] == columns_of(site, model)
    assert len(site.direct(hit["how_to_query"])) == (1 if model == "totals" else 2)
    assert f"column:{site.dataset(model)}.{FED[model][0]}" in {node["id"] for node in impact["nodes"]}


@pytest.mark.parametrize("model", FED)
def test_the_events_of_both_builds_say_what_feeds_the_model(site, model):
    output, source = FED[model]
    feeding = [
        write
        for event in site.events
        for write in event["writes"]
        for column in write["column_lineage"]
        if (write["dataset"], column["output"]) == (site.dataset(model), output)
        and (site.dataset("sales"), source) in [(each["dataset"], each["column"]) for each in column["inputs"]]
    ]
    assert [write.get("staged", False) for write in feeding][:2] == [False, True]
    assert {each["output"] for write in feeding for each in write["column_lineage"]} == set(columns_of(site, model))


def test_no_export_names_a_working_table_outside_the_sql(site):
    for event in site.events:
        schema_validator("event.json").validate(event)
    assert "__dbt_" not in without(site.events, "sql", "masked_sql", "expression")
    spans = [[span.name, attributes(span)] for span in site.otlp.spans]
    assert [name for name, _ in spans].count("CREATE TABLE totals SELECT sales") == 2
    assert "__dbt_" not in without(spans, "db.query.text")
    assert "__dbt_" not in without(site.openlineage.events, "query")
    ended = [event for event in site.openlineage.events if event["eventType"] == "COMPLETE"]
    outputs = [output["name"] for event in ended for output in event["outputs"]]
    assert outputs.count(f"iceberg.{site.schema}.totals") == 2
    named = [each for event in ended for each in (*event["inputs"], *event["outputs"])]
    assert "dbt_change_type" not in str([each for each in named if each["name"].endswith(".history")])


def test_openmetadata_gets_an_edge_to_each_model(site):
    server = site.metadata
    ids = {
        table: server.ingest("trino", "iceberg", site.schema, table, columns=columns_of(site, table))
        for table in ("sales", *FED)
    }
    expected = {(ids["sales"], ids[model]) for model in FED}
    with subprocess.Popen([*COMMAND, "consume"], env=os.environ | site.gateway.env) as consumer:
        try:
            wait_for(lambda: expected <= set(server.edges), "an edge to each model")
        finally:
            consumer.terminate()
    assert {edge for edge in server.edges if edge[1] in ids.values()} == expected
    assert not [each for each in server.accepted if "__dbt_" in each.path]
