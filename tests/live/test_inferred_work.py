"""What functions and triggers do reaches versions, row provenance, every export, the terminal and MCP."""

import json
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from gateway.api import mcp_replies
from lineage.export.openmetadata.event import decode
from lineage.export.openmetadata.writer import Writer
from lineage.export.settings import OpenMetadataSettings
from tests.support.engines import fresh_database
from tests.support.exporting import schema_validator
from tests.support.gateway import running_gateway
from tests.support.kafka import MockKafka
from tests.support.openmetadata import OpenMetadata
from tests.support.receivers import OpenLineageReceiver, OtlpReceiver, attributes
from tests.support.stamps import sent, write_script

TOPIC = "inferred-work"
TABLES = {
    "leads": "id email",
    "people": "id email",
    "mailing": "id address",
    "sales": "id revenue",
    "totals": "id total",
}
SCHEMA = """
CREATE TABLE leads (id int PRIMARY KEY, email text);
CREATE TABLE people (id int PRIMARY KEY, email text);
CREATE TABLE mailing (id int PRIMARY KEY, address text);
CREATE TABLE sales (id int PRIMARY KEY, revenue int);
CREATE TABLE totals (id int PRIMARY KEY, total int);
INSERT INTO leads VALUES (1, 'A@example.com');
INSERT INTO sales VALUES (1, 5);
CREATE VIEW cents AS SELECT id, revenue * 100 AS amount FROM sales;
CREATE FUNCTION subscribe() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO mailing VALUES (NEW.id, lower(NEW.email) || 'planted-literal'); RETURN NULL; END $$;
CREATE TRIGGER copy_email AFTER INSERT ON people FOR EACH ROW EXECUTE FUNCTION subscribe();
CREATE FUNCTION restock() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN INSERT INTO totals SELECT 1, sum(amount) FROM cents; RETURN (SELECT max(revenue) FROM sales); END $$"""
AMOUNT = "(sales.revenue * ?)"  # as the server spells the view's text
STATEMENTS = {"trigger": "INSERT INTO people SELECT * FROM leads WHERE id > 0", "function": "SELECT restock() AS best"}


@pytest.fixture(scope="module")
def site(tmp_path_factory, postgres15):
    with ExitStack() as stack:
        parts = {"kafka": MockKafka, "otlp": OtlpReceiver, "openlineage": OpenLineageReceiver}
        site = SimpleNamespace(**{name: stack.enter_context(part()) for name, part in parts.items()})
        database = stack.enter_context(fresh_database(postgres15))
        database.run(SCHEMA)
        for table in ("mailing", "totals"):
            database.run(write_script(database.url, table))
        env = {
            "LINEAGE_KAFKA_BROKERS": site.kafka.address,
            "LINEAGE_KAFKA_TOPIC": TOPIC,
            "LINEAGE_OPENLINEAGE_URL": site.openlineage.url,
            "OTEL_EXPORTER_OTLP_ENDPOINT": site.otlp.url,
        }
        gateway = stack.enter_context(running_gateway(tmp_path_factory.mktemp("gateway"), database.url, env=env))
        with gateway.connect() as connection:
            site.ids = {name: sent(connection, sql) for name, sql in STATEMENTS.items()}
        site.gateway, site.schema = gateway, f"postgres.{database.name}.public"
        site.records = {name: gateway.record(query_id) for name, query_id in site.ids.items()}
        gateway.wait_for_exports()
        yield site


def short(dataset):
    return dataset.rpartition(".")[2]


def test_a_function_that_writes_makes_its_statement_a_write_without_a_target(site):
    record = site.records["function"]
    assert (record["kind"], record["target"], record["coverage"]) == ("write", None, "complete")
    [write] = record["writes"]
    assert (write["inferred"], write["via"], write["version"]) == (True, "public.restock", 1)
    step = {"dataset": f"{site.schema}.cents", "column": "amount", "expression": AMOUNT}
    assert write["column_lineage"][1]["through"] == [step]


@pytest.mark.parametrize(
    ("statement", "table", "raw"), [("trigger", "mailing", "leads"), ("function", "totals", "sales")]
)
def test_an_inferred_write_makes_a_version_with_its_sources(site, statement, table, raw):
    [version] = site.gateway.get("/api/v1/lineage/versions", dataset=f"{site.schema}.{table}").json()["versions"]
    assert (version["inferred"], version["query_id"]) == (True, site.ids[statement])
    assert [short(each["dataset"]) for each in version["source_lineage"]] == [raw]


@pytest.mark.parametrize(
    ("statement", "table", "column", "via", "source"),
    [
        ("trigger", "mailing", "address", "public.people.copy_email", "email"),
        ("function", "totals", "total", "public.restock", "revenue"),
    ],
)
def test_a_stamped_field_has_the_lineage_of_the_inferred_write(site, statement, table, column, via, source):
    with site.gateway.client() as client:
        field = client.row_provenance(f"{site.schema}.{table}", {"id": 1})["fields"][column]
    assert (field["query_id"], field["via"]) == (site.ids[statement], via)
    assert [each["column"] for each in field["inputs"]] == [source]


def test_spans_name_what_is_inferred(site):
    spans = {attributes(span)["lineage.query_id"]: span for span in site.otlp.spans}
    trigger, function = (attributes(spans[query_id]) for query_id in site.ids.values())
    assert trigger["db.query.summary"] == "INSERT people SELECT leads"
    assert trigger["lineage.written_tables"] == ["public.people", "public.mailing"]
    assert trigger["lineage.inferred_writes"] == ["public.mailing"]
    assert "trigger public.people.copy_email" in trigger["lineage.followed"]
    assert function["lineage.inferred_reads"] == ["public.sales"]


def test_openlineage_has_the_inferred_outputs_beside_the_stated_one_or_the_result(site):
    ends = [event for event in site.openlineage.events if event["eventType"] == "COMPLETE"]
    runs = {event["run"]["facets"]["externalQuery"]["externalQueryId"]: event for event in ends}
    trigger, function = (runs[query_id] for query_id in site.ids.values())
    people, mailing = (each["facets"]["columnLineage"] for each in trigger["outputs"])
    assert ([each["field"] for each in people["dataset"]], list(mailing["fields"])) == (["id"], ["id", "address"])
    assert [short(each["name"]) for each in function["outputs"]] == ["result", "totals"]
    facet = trigger["run"]["facets"]["lineageGateway_agent"]
    schema_validator("agent-facet.json").validate(facet)
    assert [(short(each["name"]), each["via"]) for each in facet["inferredOutputs"]] == [
        ("mailing", "public.people.copy_email")
    ]


def test_events_fit_their_schema_and_give_openmetadata_the_inferred_edges(site):
    events = [message.value() for message in site.kafka.messages(TOPIC)]
    with OpenMetadata() as server, closing(Writer(OpenMetadataSettings(url=server.url, token=server.token))) as writer:
        for table, columns in TABLES.items():
            server.ingest(*site.schema.split("."), table, columns=columns.split())
        for event in events:
            schema_validator("event.json").validate(json.loads(event))
            writer.write(decode(event))
    edges = {(short(source), short(target).partition("_")[0]) for source, target in server.edges}
    assert edges >= {("leads", "people"), ("leads", "mailing"), ("sales", "totals"), ("sales", "select")}
    assert b"planted" not in b"".join([*events, site.otlp.everything, site.openlineage.everything, server.everything])


def test_the_terminal_and_mcp_say_what_is_inferred(site):
    shown = site.gateway.cli("show", site.ids["function"]).stdout
    for line in (
        "May write public.totals (insert, version 1) via public.restock",
        f"through public.cents.amount = {AMOUNT}",
    ):
        assert line in shown
    reply = mcp_replies.record(site.records["function"], mcp_replies.Page(None, 50))
    assert (reply["followed"], reply["sources"][0]["inferred"]) == (["function public.restock"], True)
    [write] = reply["inferred_writes"]
    assert write["column_lineage"][1]["through"] == [f"{site.schema}.cents.amount = {AMOUNT}"]
