"""The API of a real gateway in front of a real PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime

import httpx
import jsonschema
import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from gateway.api.routes import ROUTES
from lineage import Client, label
from lineage.model.errors import BadParameter, NotFound, Unauthorized, Unavailable
from tests.support.engines import fresh_database
from tests.support.gateway import running_gateway
from tests.support.waiting import wait_for

CONFIG = '[tenants.logins]\npostgres = "*"'
REVENUE = "SELECT region, SUM(revenue) FROM sales WHERE year = 2025 GROUP BY region"
RECORD = "/api/v1/lineage/query/{query_id}"
QUERIES = "/api/v1/lineage/queries"


@pytest.fixture(scope="module")
def gateway(postgres15, tmp_path_factory):
    with fresh_database(postgres15) as database:
        database.run("CREATE TABLE sales AS SELECT 'north' AS region, 10 AS revenue, 2025 AS year")
        with running_gateway(tmp_path_factory.mktemp("api"), database.url, config=CONFIG) as gateway:
            yield gateway


def send(gateway, sql, tenant="acme", **labels):
    with gateway.connect(options=f"-c lineage.tenant_id={tenant}") as connection:
        connection.execute(label(sql, **labels))
        return connection.info.parameter_status("lineage.query_id")


def assert_described(gateway, path, response):
    document = gateway.get("/openapi.json", None).json()
    content = document["paths"][path]["get"]["responses"][str(response.status_code)]["content"]
    schema = content[response.headers["content-type"]]["schema"]
    jsonschema.validate(response.json(), schema | {"components": document["components"]})


@contextmanager
def recorder_paused(gateway):
    gateway.settle()
    recorder = gateway.child("recorder")
    recorder.suspend()
    try:
        yield
    finally:
        recorder.resume()


def test_a_record_can_be_read_as_soon_as_the_query_returns(gateway):
    gateway.record(send(gateway, REVENUE))  # The first analysis may wait for the analyser to start.
    for _ in range(5):
        query_id = send(gateway, REVENUE, user_question="Why?")
        response = gateway.get(RECORD.format(query_id=query_id), "acme")
        record = response.json()
        assert (record["query_id"], record["status"], record["user_question"]) == (query_id, "ok", "Why?")
    assert [column["output"] for column in record["column_lineage"]] == ["region", "sum_revenue"]
    assert_described(gateway, RECORD, response)


def test_another_tenants_id_is_the_same_as_an_unknown_one(gateway):
    query_id = send(gateway, REVENUE, query_id="acme-only")
    unknown = gateway.get(RECORD.format(query_id="nothing"), "globex")
    for name in (query_id, "acme-only"):
        response = gateway.get(RECORD.format(query_id=name), "globex")
        assert (response.status_code, response.json()) == (404, unknown.json())
        assert gateway.record(name, "*")["tenant_id"] == "acme"
    assert_described(gateway, RECORD, unknown)
    assert gateway.queries("globex") == []


@pytest.mark.parametrize("name", ["run/7?x=1#y", "..", "naïve 100%"])
def test_any_label_can_be_looked_up(gateway, name):
    earlier, later = (send(gateway, "SELECT 1", query_id=name) for _ in range(2))
    record = gateway.record(name, "acme")
    assert (record["query_id"], record["other_executions"]) == (later, [earlier])


def test_a_pending_statement_is_a_202_and_a_settled_one_is_still_served(gateway):
    settled = gateway.record(send(gateway, REVENUE))["query_id"]
    with recorder_paused(gateway):
        pending = send(gateway, REVENUE)
        response = gateway.get(RECORD.format(query_id=pending))
        assert (response.status_code, response.headers["retry-after"]) == (202, "1")
        assert gateway.get(RECORD.format(query_id=settled)).status_code == 200
        assert gateway.status()["pending"] == 1
    assert_described(gateway, RECORD, response)
    assert gateway.record(pending)["status"] == "ok"


def test_a_statement_is_pending_while_its_outcome_waits_for_the_recorder(gateway):
    with gateway.connect() as holder, ThreadPoolExecutor(1) as pool:
        holder.execute("SELECT pg_advisory_lock(1)")
        relayed = gateway.settle()["relayed"]
        blocked = pool.submit(send, gateway, "SELECT pg_advisory_xact_lock(1)")
        wait_for(lambda: gateway.status()["recorded"] > relayed, "the running statement's record")
        with recorder_paused(gateway):
            holder.close()
            blocked.result()
            status = gateway.status()
    assert (status["recorded"], status["pending"]) == (status["relayed"], 1)


def test_a_removed_record_is_a_410_for_its_own_tenant_only(database, start_gateway):
    gateway = start_gateway(database.url, config=f"{CONFIG}\n[retention]\ndays = 0.000001")
    path = RECORD.format(query_id=send(gateway, "SELECT 1"))
    wait_for(lambda: gateway.get(path, "acme").status_code == 410, "retention")
    assert_described(gateway, RECORD, gateway.get(path, "acme"))
    assert gateway.get(path, "globex").status_code == 404


def test_every_route_that_reads_lineage_needs_a_token(gateway):
    for method, path in [*((endpoint.method, endpoint.path) for endpoint in ROUTES), ("GET", "/metrics")]:
        response = httpx.request(method, gateway.api_url + path)
        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), path
        assert response.headers["content-type"] == "application/problem+json"
    assert [gateway.get(path, None).status_code for path in ("/healthz", "/readyz", "/openapi.json")] == [200] * 3
    assert [gateway.get(path, "acme").status_code for path in ("/api/v1/status", "/metrics")] == [403] * 2


def test_lists_are_filtered_and_paged(gateway):
    before = datetime.now(UTC)
    ids = [send(gateway, REVENUE, "lister", session_id=f"s{number % 2}") for number in range(5)]
    with gateway.client("lister") as client:
        assert [item["query_id"] for item in client.iter_queries(limit=2, since=before)] == ids[::-1]
        assert len(client.queries(session_id="s1", table="sales", status="OK", kind=["read", "write"])["queries"]) == 2
        assert client.queries(until=before) == {"queries": [], "next_cursor": None, "pending": 0, "warnings": []}
    response = gateway.get(f"{QUERIES}?since=2020-01-01T00:00:00+02:00&until=9999-12-31&agent=&_=1", "lister")
    assert len(response.json()["queries"]) == 5
    assert_described(gateway, QUERIES, response)


@pytest.mark.parametrize(
    "query",
    [
        "limit=0",
        "limit=many",
        "limit=1&limit=2",
        "since=yesterday",
        "until=2020-01-01&since=2021-01-01",
        "kind=reed",
        "status=fine",
        "cursor=nonsense",
        "sesion_id=s1",
        "table=%00",
        "q=" + "x" * 5000,
    ],
    ids=lambda query: query[:20],
)
def test_a_bad_parameter_is_a_400_that_names_it(gateway, query):
    response = gateway.get(f"{QUERIES}?{query}")
    name = query.partition("=")[0]
    assert (response.status_code, response.json()["parameter"]) == (400, name)
    assert response.json()["detail"].startswith(f"{name}: ")


def test_versions_of_a_derived_table(gateway):
    query_id = send(gateway, "CREATE TABLE totals AS SELECT SUM(revenue) AS total FROM sales")
    response = gateway.get(RECORD.format(query_id=query_id))
    assert_described(gateway, RECORD, response)
    record, path = response.json(), "/api/v1/lineage/versions"
    response = gateway.get(path, "acme", dataset=record["target"]["dataset"])
    (version,) = response.json()["versions"]
    assert (version["query_id"], version["source_lineage"]) == (query_id, record["source_lineage"])
    assert_described(gateway, path, response)
    assert gateway.get(path, "acme", dataset=record["target"]["dataset"], version=9).status_code == 404
    assert gateway.get(path, "globex", dataset=record["target"]["dataset"]).status_code == 404
    assert gateway.get(path).json()["detail"] == "dataset: required"


def test_status_and_metrics_count_the_same_statements(gateway):
    before = gateway.settle()
    with pytest.raises(psycopg.errors.SyntaxError):
        send(gateway, "SELEC nothing")
    status = gateway.settle()
    assert 0 < status.pop("store_holds_hours") <= 720  # It follows the rate, and so differs from one call to the next.
    del before["store_holds_hours"]
    assert status == before | {"relayed": before["relayed"] + 1, "recorded": before["recorded"] + 1}
    assert_described(gateway, "/api/v1/status", gateway.get("/api/v1/status"))
    families = text_string_to_metric_families(gateway.get("/metrics").text)
    samples = {(sample.name, *sample.labels.values()): sample.value for each in families for sample in each.samples}
    assert samples["lineage_statements_relayed_total",] == status["relayed"]
    assert samples["lineage_statements_recorded_total",] == status["recorded"]
    assert samples["lineage_coverage_total", "opaque"] >= 1
    assert samples["lineage_process_up", "relay"] == samples["lineage_store_up",] == 1


def test_a_wrong_path_or_method_is_a_problem_document(gateway):
    responses = [gateway.get("/api/v2/nothing"), httpx.post(gateway.api_url + QUERIES)]
    assert [response.json()["status"] for response in responses] == [404, 405]
    assert {response.headers["content-type"] for response in responses} == {"application/problem+json"}


def test_openapi_describes_every_parameter(gateway):
    paths = gateway.get("/openapi.json", None).json()["paths"]
    operations = [operation for path in paths.values() for operation in path.values()]
    parameters = [parameter for operation in operations for parameter in operation.get("parameters", ())]
    assert all(parameter["description"] and "$ref" not in str(parameter["schema"]) for parameter in parameters)
    assert paths[RECORD]["get"]["parameters"][0].items() >= {"name": "query_id", "in": "path"}.items()
    limit = next(parameter for parameter in paths[QUERIES]["get"]["parameters"] if parameter["name"] == "limit")
    assert limit["schema"] == {"type": "integer", "default": 50, "minimum": 1, "maximum": 1000}


def test_the_client_raises_what_the_gateway_answers(gateway):
    with gateway.client() as client:
        with pytest.raises(NotFound):
            client.query("nothing")
        with pytest.raises(BadParameter) as error:
            client.queries(limit=0)
        assert (error.value.status, error.value.members) == (400, {"parameter": "limit"})
    with pytest.raises(Unauthorized), Client(gateway.api_url, "wrong") as client:
        client.status()


def test_the_client_names_an_address_that_is_no_api(gateway):
    port = gateway.postgres_port
    with Client(f"http://127.0.0.1:{port}", "token") as client, pytest.raises(Unavailable, match=str(port)):
        client.status()
