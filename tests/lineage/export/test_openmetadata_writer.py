import json
from contextlib import closing

import pytest

from lineage.export.event import encode_event
from lineage.export.openmetadata.api import Missing
from lineage.export.openmetadata.event import Malformed, decode
from lineage.export.openmetadata.writer import Writer
from lineage.export.outage import ExportError
from lineage.export.settings import OpenMetadataSettings
from tests.support.exporting import AGENT, INSERT, SELECT, TABLES, TWO_WRITES, schema_validator
from tests.support.openmetadata import OpenMetadata

SALES, CUSTOMERS, TOTALS, AUDIT = (f"pg.shop.public.{name}" for name in ("sales", "customers", "totals", "audit"))


@pytest.fixture
def server():
    with OpenMetadata() as server:
        for name in ("sales", "customers", "totals", "audit"):
            server.ingest("pg", "shop", "public", name, columns=TABLES[name])
        yield server


@pytest.fixture
def message(recorded):
    def run(sql, labels=None, **outcome):
        recorded.run(sql, labels, **outcome)
        return encode_event(recorded.items()[-1], 1_000_000)

    return run


def writer(server, **settings):
    options = {"url": server.url, "token": server.token, "services": {"postgres": "pg"}, **settings}
    return Writer(OpenMetadataSettings(**options))


def write(server, *messages, **settings):
    with closing(writer(server, **settings)) as each:
        for message in messages:
            each.write(decode(message))
        return each


def columns(details):
    return {
        each["toColumn"].rpartition(".")[2]: [name.rpartition(".")[2] for name in each["fromColumns"]]
        for each in details.get("columnsLineage", ())
    }


def test_a_write_becomes_table_and_column_edges(server, message):
    write(server, message(INSERT, AGENT))
    (pipeline,) = server.entities["pipelines"].values()
    assert pipeline["tasks"] == [{"name": "router_agent", "downstreamTasks": ["sql_agent"]}, {"name": "sql_agent"}]
    common = {
        "source": "QueryLineage",
        "sqlQuery": INSERT.replace("'planted-literal'", "?"),
        "pipeline": {"id": pipeline["id"], "type": "pipeline"},
    }
    mappings = [
        {"fromColumns": [f"{SALES}.region"], "toColumn": f"{TOTALS}.region"},
        {"fromColumns": [f"{SALES}.revenue"], "toColumn": f"{TOTALS}.total", "function": "SUM"},
    ]
    assert server.edges == {(CUSTOMERS, TOTALS): common, (SALES, TOTALS): common | {"columnsLineage": mappings}}
    assert b"planted" not in server.everything


@pytest.mark.parametrize("source", [{"source": "Manual"}, {}])
def test_hand_made_lineage_and_earlier_statements_survive(server, message, source):
    by_hand = {"fromColumns": [f"{SALES}.customer_id"], "toColumn": f"{TOTALS}.owner", "function": "lookup"}
    server.draw_edge(SALES, TOTALS, {**source, "description": "Drawn by Ann", "columnsLineage": [by_hand]})
    events = [
        message("INSERT INTO totals (total) SELECT revenue FROM sales", AGENT),
        message("INSERT INTO totals (region, total) SELECT region, year FROM sales"),
    ]
    write(server, *events, include_question=True)
    edge = server.edges[SALES, TOTALS]
    assert (edge.get("source"), edge["description"]) == (source.get("source"), "Drawn by Ann")
    assert edge["columnsLineage"][0] == by_hand
    assert columns(edge) == {"owner": ["customer_id"], "total": ["revenue", "year"], "region": ["region"]}
    written = len(server.bodies("/api/v1/lineage"))
    write(server, *events, include_question=True)
    assert len(server.bodies("/api/v1/lineage")) == written


def test_a_select_runs_from_its_question_to_its_sql_and_columns(server, message):
    write(server, message(SELECT, AGENT), include_question=True)
    (query,), (pipeline,) = server.entities["queries"].values(), server.entities["pipelines"].values()
    assert (query["displayName"], query["triggeredBy"]["id"]) == (AGENT["user_question"], pipeline["id"])
    assert query["description"] == "What is planted-question &lt;b&gt;revenue&lt;/b&gt;?"
    assert query["queryUsedIn"] == [{"id": server.entities["tables"][SALES]["id"], "type": "table"}]
    (((source, name), edge),) = server.edges.items()
    result = server.entities["tables"][name]
    assert name.startswith("lineage-gateway-results.acme.results.select_sales_")
    assert (result["displayName"], result["schemaDefinition"]) == (AGENT["user_question"], query["query"])
    assert (source, columns(edge)) == (SALES, {"region": ["region"], "sum_revenue": ["revenue"]})
    assert b"planted-literal" not in server.everything


def test_result_nodes_are_one_for_each_tenant_and_shape_and_can_be_turned_off(server, message):
    write(server, message(SELECT), result_nodes=False)
    assert (len(server.entities["queries"]), server.edges) == (1, {})
    write(server, message(SELECT, AGENT), message(SELECT.replace("2025", "1")), message(SELECT, {"tenant": "other"}))
    assert (len(server.entities["queries"]), len(server.edges)) == (1, 2)
    assert b"planted" not in server.everything


def test_a_known_query_keeps_its_tables_and_one_of_another_service_is_left_alone(server, message):
    write(server, event := message(SELECT))
    (query,) = server.entities["queries"].values()
    query["queryUsedIn"] = [by_hand := {"id": server.entities["tables"][AUDIT]["id"], "type": "table"}]
    elsewhere = server.ingest("replica", "shop", "public", "sales", columns=TABLES["sales"])
    write(server, event)
    write(server, event, services={"postgres": "replica"})
    (query,) = server.entities["queries"].values()
    assert query["queryUsedIn"] == [by_hand, {"id": server.entities["tables"][SALES]["id"], "type": "table"}]
    assert {source for source, _ in server.edges} == {SALES, elsewhere}


def test_several_writes_get_only_the_edges_that_are_certain(server, message):
    write(server, message(TWO_WRITES), message("UPDATE totals SET total = total + 1"))
    assert server.edges.keys() == {(CUSTOMERS, AUDIT), (SALES, TOTALS)}


def test_odd_names_follow_openmetadatas_rules(server, message):
    name = "odd.__reserved__quote__name__reserved__quote__/__reserved__colon____reserved__arrow__"
    odd = server.ingest("pg", "shop", "public", name, columns=["a.b", "Line__reserved__newline__Two"])
    labels = {"tenant": "a.b", "agent_pipeline": f"x::y,x::y,{'z' * 300},?"}
    write(server, message('SELECT *, "a.b" FROM "odd.""name""/::>"', labels))
    (((_, result), edge),) = server.edges.items()
    assert [(each["fromColumns"], each["toColumn"]) for each in edge["columnsLineage"]] == [
        ([f'{odd}."a.b"'], f'{result}."a.b"'),
        ([f"{odd}.Line__reserved__newline__Two"], f"{result}.Line__reserved__newline__Two"),
        ([f'{odd}."a.b"'], f'{result}."a.b_2"'),
    ]


def test_an_unknown_column_is_counted_and_case_is_forgiven(server, message):
    server.ingest("pg", "shop", "public", "sales", columns=["REGION"])
    assert write(server, message(INSERT)).unknown_columns == 1
    assert columns(server.edges[SALES, TOTALS]) == {"region": ["REGION"]}


def test_a_missing_table_is_named_after_the_other_edges_are_written(server, message):
    del server.entities["tables"][CUSTOMERS]
    server.ingest("pg", "shop", "scratch", "customers", columns=TABLES["customers"])
    with pytest.raises(Missing, match=CUSTOMERS):
        write(server, message(INSERT))
    assert server.edges.keys() == {(SALES, TOTALS)}


def test_a_partition_that_was_not_ingested_counts_as_its_partitioned_table(server, recorded, message):
    del server.entities["tables"][AUDIT], server.entities["tables"][CUSTOMERS]
    recorded.define("audit", parents=("postgres.shop.public.customers",), is_partition=True)
    recorded.define("customers", parents=("postgres.shop.public.sales",), is_partition=True)
    event = message("INSERT INTO totals (total) SELECT id FROM audit")
    schema_validator("event.json").validate(json.loads(event))
    write(server, event, message("INSERT INTO audit (id) SELECT id FROM sales"))
    assert {ends: columns(edge) for ends, edge in server.edges.items()} == {(SALES, TOTALS): {"total": ["id"]}}


def test_a_service_is_made_once_and_never_updated(server, message):
    for _ in range(2):
        write(server, message(SELECT, AGENT))
    assert [len(server.bodies(f"/api/v1/services/{kind}Services")) for kind in ("pipeline", "database")] == [1, 1]


def test_the_lineage_bot_writes_what_it_may_and_is_told_which_token_the_rest_needs(server, message):
    server.lineage_bot = True
    write(server, message(INSERT), message(SELECT), result_nodes=False)
    assert (len(server.edges), len(server.entities["queries"])) == (2, 1)
    with pytest.raises(ExportError, match=r"403 Forbidden to a new entry in services/pipelineServices.*ingestion-bot"):
        write(server, message(INSERT, AGENT))


def test_a_deleted_pipeline_is_made_again(server, message):
    with closing(writer(server)) as each:
        each.write(decode(message(INSERT, AGENT)))
        server.entities["pipelines"].clear()
        with pytest.raises(Missing):
            each.write(event := decode(message(SELECT, AGENT)))
        each.write(event)
    assert len(server.entities["queries"]) == 1


def test_a_wrong_url_is_not_taken_for_a_missing_table(server, message):
    with pytest.raises(ExportError, match=r"404 Not Found; check openmetadata\.url"):
        write(server, message(INSERT), url=f"{server.url}/wrong")


def test_only_what_took_effect_and_read_a_table_has_lineage(server, message):
    nothing = [
        message(INSERT, transaction="rolled_back"),
        message(INSERT, transaction="unknown"),
        message(SELECT, status="error"),
        message("INSERT INTO audit VALUES (1)"),
        message("CREATE TEMP TABLE w AS SELECT id FROM sales"),
    ]
    with closing(writer(server)) as each:
        assert [each.identity(decode(event)) for event in nothing] == [None] * 5
        assert each.identity(decode(message(SELECT, transaction="rolled_back")))


def test_an_event_of_another_producer_is_masked_here(server, message):
    event = json.loads(message(INSERT))
    write(
        server, json.dumps({key: event[key] for key in event.keys() - {"masked_sql", "fingerprint", "writes"}}).encode()
    )
    assert columns(server.edges[SALES, TOTALS]) == {"region": ["region"], "total": ["revenue"]}
    assert b"planted" not in server.everything


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"event_type": "planted"}, "event_type"),
        ({"sources": [{"dataset": "planted"}]}, "upstream.database.schema.table"),
        ({"query": "planted"}, "query"),
        ({"timestamp": "planted"}, "timestamp"),
    ],
)
def test_a_malformed_event_is_named_by_its_field_alone(message, change, reason):
    with pytest.raises(Malformed, match=reason) as error:
        decode(json.dumps(json.loads(message(SELECT)) | change).encode())
    assert "planted" not in str(error.value)


def test_a_write_gets_no_edge_from_what_the_outer_statement_reads(server, message):
    write(server, message("WITH i AS (INSERT INTO totals (total) SELECT revenue FROM sales) SELECT id FROM customers"))
    assert {source for source, target in server.edges if target == TOTALS} == {SALES}
