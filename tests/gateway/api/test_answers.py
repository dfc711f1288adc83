"""Spans, answers, scopes and pinned labels, on a real gateway."""

import gzip
import json
import os

import httpx
import jsonschema
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from gateway.api.routes import ROUTES
from gateway.api.trace_route import JSON, MAX_BODY_BYTES, PROTOBUF
from gateway.tokens import mint
from lineage import label
from tests.support.engines import fresh_database
from tests.support.gateway import running_gateway
from tests.support.spans import QUESTION, agent, as_json, as_protobuf, chat, delegation, request, span, traceparent

CONFIG = """
[tenants.logins]
postgres = "*"
[labels.logins.pinned_bi]
agent_pipeline = ["vendor", "mcp"]
consumer = "dashboard:sales"
"""
SETUP = """
CREATE TABLE sales (region text, revenue int); COMMENT ON COLUMN sales.revenue IS 'Net. #finance';
DROP ROLE IF EXISTS pinned_bi; CREATE ROLE pinned_bi LOGIN PASSWORD 'sesame'
"""
REVENUE = "SELECT region, SUM(revenue) FROM sales GROUP BY region"


@pytest.fixture(scope="module")
def gateway(postgres15, tmp_path_factory):
    with fresh_database(postgres15) as database:
        database.run(SETUP)
        with running_gateway(tmp_path_factory.mktemp("answers"), database.url, config=CONFIG) as gateway:
            run(gateway, "INSERT INTO sales VALUES ('north', 10)")
            gateway.settle()
            yield gateway


def run(gateway, sql, **labels):
    with gateway.connect(options="-c lineage.tenant_id=acme") as connection:
        connection.execute(label(sql, **labels))
        return connection.info.parameter_status("lineage.query_id")


def bearer(gateway, tenant="acme", scopes=("traces",)):
    return {"Authorization": f"Bearer {mint(gateway.settings.jwt, gateway.data_dir, tenant, 600, scopes)}"}


def post(gateway, body, media_type=JSON, authorization=None, **headers):
    headers = {"Content-Type": media_type, **(bearer(gateway) if authorization is None else authorization), **headers}
    return httpx.post(f"{gateway.api_url}/v1/traces", content=body, headers=headers, timeout=60)


def test_a_real_exporter_labels_a_statement_which_then_shows_everywhere(gateway):
    token = gateway.cli("token", "--tenant", "acme", "--scope", "traces").stdout.strip()
    headers = {"Authorization": f"Bearer {token}"}
    exporter = OTLPSpanExporter(f"{gateway.api_url}/v1/traces", headers=headers, compression=Compression.Gzip)
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("test")
    with tracer.start_as_current_span("invoke_agent", attributes=agent("analyst", **{"user.id": "u7"})):
        tracer.start_span("chat", attributes=chat("planted history", "planted reply", QUESTION)).end()
        with tracer.start_as_current_span("query") as current:
            trace_id = f"{current.get_span_context().trace_id:032x}"
            query_id = run(gateway, REVENUE, traceparent=traceparent(current.get_span_context().span_id, trace_id))
    provider.shutdown()

    gateway.settle()
    with gateway.client("acme") as client:
        assert client.query(query_id)["labels_from_trace"] == ["agent_pipeline", "user_id", "user_question"]
        answer = client.answer(trace_id)
        assert [each["answer_id"] for each in client.iter_answers(agent="analyst", user_id="u7")] == [trace_id]
        assert f"question:{QUESTION}" in {node["id"] for node in client.impact("sales.revenue")["nodes"]}
    assert (answer["user_question"], answer["agents"], answer["tags"]) == (QUESTION, ["analyst"], ["finance"])
    assert [(each["versions"], each["freshness"]["state"]) for each in answer["sources"]] == [([1], "fresh")]
    assert not any(b"planted" in path.read_bytes() for path in gateway.data_dir.glob("store.sqlite*"))

    shown = gateway.cli("show", trace_id).stdout
    assert all(text in shown for text in (QUESTION, query_id, "v1 · fresh", "Based on public.sales"))
    remote = gateway.cli("show", trace_id, "--json", "--url", gateway.api_url, "--token", gateway.token("acme"))
    assert json.loads(remote.stdout) == answer


def test_the_replies_are_as_described_and_mcp_gives_them_too(gateway):
    run(gateway, REVENUE, answer_id="a/1 ?")
    gateway.settle()
    document = gateway.get("/openapi.json", None).json()
    for route, path in (("/api/v1/answers",) * 2, ("/api/v1/answers/{answer_id}", "/api/v1/answers/a%2F1%20%3F")):
        schema = document["paths"][route]["get"]["responses"]["200"]["content"][JSON]["schema"]
        reply = gateway.get(path, "acme").raise_for_status().json()
        jsonschema.validate(reply, schema | {"components": document["components"]})
    assert "post" in document["paths"]["/v1/traces"]
    assert gateway.get(path, "globex").status_code == 404

    call = {"name": "get_answer", "arguments": {"answer_id": "a/1 ?"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    headers = bearer(gateway, scopes=()) | {"Accept": "application/json, text/event-stream"}
    result = httpx.post(f"{gateway.api_url}/mcp", json=message, headers=headers, timeout=60).json()["result"]
    assert result["structuredContent"]["citation"] == reply["citation"]
    assert result["structuredContent"]["queries"][0]["sql"].endswith(REVENUE)


def test_a_token_either_sends_spans_for_one_tenant_or_reads(gateway):
    refused = [{}, bearer(gateway, scopes=()), bearer(gateway, scopes=["erase"]), bearer(gateway, "*")]
    assert [post(gateway, b"{}", authorization=each).status_code for each in refused] == [401, 403, 403, 403]
    with httpx.Client(base_url=gateway.api_url, headers=bearer(gateway, scopes=["erase", "traces"])) as http:
        asked = [*((endpoint.method, endpoint.path) for endpoint in ROUTES), ("GET", "/metrics"), ("POST", "/mcp")]
        assert {http.request(method, path, json={}).status_code for method, path in asked} == {403}
        assert http.get("/api/v1/answers", headers=bearer(gateway, scopes=["erase", "openid"])).status_code == 200


def test_success_and_partial_success_are_answered_in_the_requests_encoding(gateway):
    good = request(delegation(os.urandom(16).hex()))
    assert (post(gateway, as_json(good)).json(), post(gateway, as_protobuf(good), PROTOBUF).content) == ({}, b"")
    mixed = request([span(1), span(0)])
    assert post(gateway, as_json(mixed), f"{JSON}; charset=utf-8").json()["partialSuccess"]["rejectedSpans"] == "1"
    reply = ExportTraceServiceResponse.FromString(post(gateway, as_protobuf(mixed), PROTOBUF).content)
    assert (reply.partial_success.rejected_spans, reply.partial_success.error_message) == (1, "a span has a bad id")


@pytest.mark.parametrize(
    ("make", "encoding", "status"),
    [
        (lambda: b"\xff planted", "identity", 400),
        (lambda: gzip.compress(b"{}")[:-3], "gzip", 400),
        (lambda: b"{}", "gzip", 400),
        (lambda: b"{}", "br", 415),
        (lambda: bytes(MAX_BODY_BYTES + 1), "identity", 413),
        (lambda: gzip.compress(bytes(MAX_BODY_BYTES + 1), 1), "gzip", 413),
    ],
)
def test_a_bad_body_gets_a_status_message(gateway, make, encoding, status):
    in_json, in_protobuf = (post(gateway, make(), kind, **{"Content-Encoding": encoding}) for kind in (JSON, PROTOBUF))
    assert [(each.status_code, each.headers["content-type"]) for each in (in_json, in_protobuf)] == [
        (status, JSON),
        (status, PROTOBUF),
    ]
    assert in_json.json()["code"] == Status.FromString(in_protobuf.content).code != 0
    assert "planted" not in in_json.json()["message"] + gateway.log


def test_another_content_type_is_refused(gateway):
    assert post(gateway, b"{}", "text/plain").status_code == 415


def test_no_channel_overrides_a_pinned_label(gateway):
    trace = os.urandom(16).hex()
    post(gateway, as_json(request(delegation(trace))), authorization=bearer(gateway, "default")).raise_for_status()
    with gateway.connect(user="pinned_bi", password="sesame", options="-c lineage.agent_pipeline=a") as connection:
        connection.execute("SET lineage.consumer = ''")
        in_context = "/*lineage='context',agent_pipeline='b'*/\n"
        connection.execute(in_context + label("SELECT 1", agent_pipeline="c", traceparent=traceparent(7, trace)))
        record = gateway.last_record(connection)
    assert (record["agent_pipeline"], record["consumer"]) == (["vendor", "mcp"], "dashboard:sales")
    assert (record["user_question"], record["label_errors"]) == (QUESTION, ["agent_pipeline: pinned for this login"])
    assert gateway.record(run(gateway, "SELECT 1"))["consumer"] is None
