import ssl
from uuid import UUID

import pytest

from gateway.demo.process import free_port
from lineage.export.openlineage import OpenLineageSink
from lineage.export.settings import OpenLineageSettings
from lineage.model.execution import Definition
from tests.support.certificates import self_signed
from tests.support.exporting import AGENT, INSERT, SELECT, TABLES, TWO_WRITES, UPSTREAMS, schema_validator
from tests.support.receivers import OpenLineageReceiver

ENGINE = "postgres://db.internal:5432"


@pytest.fixture
def receiver():
    with OpenLineageReceiver() as receiver:
        yield receiver


def sink(url, **settings):
    return lambda: OpenLineageSink(OpenLineageSettings(url=url, **settings), UPSTREAMS)


def names(datasets):
    return [{"namespace": each["namespace"], "name": each["name"]} for each in datasets]


def roles(fields):
    return {
        f"{each['name'].rpartition('.')[2]}.{each['field']}": [
            f"{how['type']} {how['subtype']}" for how in each["transformations"]
        ]
        for each in fields
    }


def test_a_write_starts_and_completes_with_its_direct_and_indirect_roles(recorded, receiver):
    (query_id,) = recorded.run(INSERT, AGENT, duration=25_000)
    recorded.export(sink(receiver.url))
    start, end, *_ = receiver.events
    assert [(each["eventType"], each["eventTime"][-7:]) for each in (start, end)] == [
        ("START", "00.001Z"),
        ("COMPLETE", "00.026Z"),
    ]
    assert (start["run"], start["job"], UUID(end["run"]["runId"]).version) == (end["run"], end["job"], 7)
    assert names(end["inputs"]) == [
        {"namespace": ENGINE, "name": f"shop.public.{name}"} for name in ("customers", "sales")
    ]
    assert names(start["outputs"]) == [{"namespace": ENGINE, "name": "shop.public.totals"}]
    lineage = end["outputs"][0]["facets"]["columnLineage"]
    assert {name: roles(field["inputFields"]) for name, field in lineage["fields"].items()} == {
        "region": {"sales.region": ["DIRECT IDENTITY"]},
        "total": {"sales.revenue": ["DIRECT AGGREGATION"]},
    }
    assert roles(lineage["dataset"]) == {
        "customers.segment": ["INDIRECT FILTER"],
        "customers.id": ["INDIRECT JOIN"],
        "sales.customer_id": ["INDIRECT JOIN"],
        "sales.region": ["INDIRECT GROUP_BY"],
    }
    facets = end["run"]["facets"]
    assert facets["externalQuery"]["externalQueryId"] == query_id
    assert facets["parent"]["job"]["name"] == "acme.agents.router_agent.sql_agent"
    assert facets["lineageGateway_agent"]["agentPipeline"] == ["router_agent", "sql_agent"]
    assert end["job"]["facets"]["sql"]["query"].endswith("c.segment = ? GROUP BY s.region")
    assert b"planted" not in receiver.everything


def test_marquez_draws_the_column_edges_and_keeps_every_field(recorded, receiver):
    recorded.define("sales", "customers", "totals")
    recorded.run(INSERT)
    recorded.run("SELECT total FROM totals")
    recorded.export(sink(receiver.url))
    result = receiver.events[-1]["outputs"][0]["name"]
    assert receiver.edges == {
        ("shop.public.sales.region", "shop.public.totals.region"),
        ("shop.public.sales.revenue", "shop.public.totals.total"),
        ("shop.public.totals.total", f"{result}.total"),
    }
    assert all(receiver.fields[f"shop.public.{name}"] == [*TABLES[name]] for name in ("sales", "customers", "totals"))
    start, end = (event["outputs"][0]["facets"] for event in receiver.events[:2])
    assert (start, end["schema"]["fields"][0]) == ({"schema": end["schema"]}, {"name": "region", "type": "text"})
    assert b"partialSchemas" not in receiver.everything


def test_a_table_that_the_catalog_lacks_has_the_columns_used_and_is_named_as_partial(recorded, receiver):
    recorded.define("sales", "customers")
    recorded.run(INSERT)
    recorded.export(sink(receiver.url))
    assert (receiver.fields["shop.public.totals"], len(receiver.edges)) == (["region", "total"], 2)
    schema_validator("agent-facet.json").validate(agent := receiver.events[1]["run"]["facets"]["lineageGateway_agent"])
    assert agent["partialSchemas"] == [{"namespace": ENGINE, "name": "shop.public.totals"}]


def test_the_agents_run_is_ended_once(recorded, receiver):
    recorded.run(SELECT, AGENT, count=3)
    receiver.fail_next(None, None, 503, None, 503)
    with recorded.following(sink(receiver.url)):
        recorded.wait_until_delivered()
    assert (list(receiver.runs.values()), len(receiver.events)) == (["COMPLETE"] * 4, 8)


def test_a_name_too_long_for_marquez_loses_its_own_record_alone(recorded, receiver):
    recorded.define("sales")
    recorded.gateway.write(definitions=[Definition("postgres.shop.public.audit", "table", {"n" * 256: "text"})])
    recorded.run("SELECT id FROM audit")
    recorded.run(SELECT)
    assert recorded.export(sink(receiver.url)).items() >= {"sent": 1, "lost": 1, "lag": 0}.items()


def test_a_run_that_is_given_up_after_its_start_does_not_stay_running(recorded, receiver):
    recorded.run(INSERT, AGENT)
    recorded.run("TRUNCATE audit")
    receiver.fault = lambda request: b"AGGREGATION" in request.body and 413
    assert recorded.export(sink(receiver.url))["lost"] == 1
    assert list(receiver.runs.values()) == ["COMPLETE"] * 3


def test_a_select_has_one_synthetic_output_for_each_tenant_and_shape(recorded, receiver):
    sql = "SELECT s.id, c.id FROM sales s, customers c WHERE year = {}"
    for tenant, year in (("acme", 1), ("acme", 2), ("other", 1)):
        recorded.run(sql.format(year), {"tenant": tenant}, transaction="rolled_back")
    recorded.export(sink(receiver.url))
    first, second, other = (event["outputs"][0] for event in receiver.events if event["eventType"] == "COMPLETE")
    assert first == second
    assert first["name"] != other["name"]
    assert {
        name: roles(field["inputFields"]) for name, field in first["facets"]["columnLineage"]["fields"].items()
    } == {
        "id": {"sales.id": ["DIRECT IDENTITY"]},
        "id_2": {"customers.id": ["DIRECT IDENTITY"]},
    }


def test_a_filter_is_not_pinned_on_one_of_several_writes(recorded, receiver):
    recorded.run(TWO_WRITES)
    recorded.export(sink(receiver.url))
    facets = {output["name"]: output["facets"]["columnLineage"] for output in receiver.events[1]["outputs"]}
    assert {name: (list(facet["fields"]), facet["dataset"]) for name, facet in facets.items()} == {
        "shop.public.totals": (["total"], []),
        "shop.public.audit": (["id"], []),
    }


@pytest.mark.parametrize(
    ("status", "transaction", "event_type", "message"),
    [
        ("error", "rolled_back", "FAIL", "23505"),
        ("ok", "rolled_back", "FAIL", "rolled back"),
        ("skipped", "rolled_back", "FAIL", "skipped"),
        ("ok", "unknown", "ABORT", "unknown"),
    ],
)
def test_a_write_that_did_not_commit_names_no_output(recorded, receiver, status, transaction, event_type, message):
    recorded.run(INSERT, status=status, transaction=transaction, error_code="23505" if status == "error" else None)
    recorded.export(sink(receiver.url))
    assert [(each["eventType"], each["outputs"]) for each in receiver.events] == [("START", []), (event_type, [])]
    assert message in receiver.events[1]["run"]["facets"]["errorMessage"]["message"]


def test_settings_name_the_namespace_and_opt_in(recorded, receiver):
    recorded.run(SELECT, AGENT)
    options = {"token": "key", "namespaces": {"postgres": "postgres://shop:5432"}}
    recorded.export(sink(f"{receiver.url}/api/v1/", include_question=True, include_literals=True, **options))
    event = receiver.events[1]
    schema_validator("agent-facet.json").validate(agent := event["run"]["facets"]["lineageGateway_agent"])
    assert (agent["userQuestion"], event["job"]["facets"]["sql"]["query"]) == (AGENT["user_question"], SELECT)
    assert event["inputs"][0]["namespace"] == "postgres://shop:5432"
    assert receiver.accepted[0].headers["Authorization"] == "Bearer key"


def test_passing_faults_repeat_no_event(recorded, receiver):
    recorded.run(SELECT, count=3)
    receiver.fail_next(None, 503, None, 429, None, 500)
    with recorded.following(sink(receiver.url)):
        recorded.wait_until_delivered()
    assert [event["eventType"] for event in receiver.events] == ["START", "COMPLETE"] * 3


@pytest.mark.parametrize(
    ("status", "ending"),
    [(400, "Bad Request"), (401, "check openlineage.token"), (404, "check openlineage.url"), (301, "openlineage.url")],
)
def test_a_wrong_url_or_token_is_named_and_holds_the_cursor(recorded, receiver, status, ending):
    recorded.run(SELECT)
    receiver.fault = lambda request: status
    url = receiver.url.replace("//", "//user:planted-password@")
    after = recorded.export(sink(url, token="planted-token"))
    assert (after["lag"], after["lost"]) == (1, 0)
    assert after["error"].startswith(f"{receiver.url} answers {status}")
    assert after["error"].endswith(ending)


def test_a_closed_port_and_an_untrusted_certificate_are_named(recorded, tmp_path):
    recorded.run(SELECT)
    assert "Connection refused" in recorded.export(sink(f"http://127.0.0.1:{free_port()}"))["error"]
    tls, files = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self_signed(tmp_path)
    tls.load_cert_chain(*files)
    with OpenLineageReceiver(tls) as receiver:
        assert "certificate verify failed" in recorded.export(sink(receiver.url))["error"]
        assert "ca_file: No such file" in recorded.export(sink(receiver.url, ca_file=str(tmp_path / "none")))["error"]
        assert recorded.export(sink(receiver.url, ca_file=files[0]))["sent"] == 1


def test_the_outer_statements_filter_is_not_pinned_on_a_write(recorded, receiver):
    recorded.run("WITH i AS (INSERT INTO totals (total) VALUES (1)) SELECT id FROM customers WHERE id > 0")
    recorded.export(sink(receiver.url))
    assert receiver.events[1]["outputs"][0]["facets"]["columnLineage"]["dataset"] == []
    assert receiver.events[1]["inputs"] == []
