import pytest

from gateway.settings import Settings
from lineage.export.otel import OtelSink
from lineage.export.settings import Disclosure
from tests.support.exporting import AGENT, INSERT, PARENT_ID, SELECT, TRACE_ID, UPSTREAMS
from tests.support.receivers import OtlpReceiver, attributes

DATABASE = {
    "db.system.name": "postgresql",
    "db.namespace": "shop|public",
    "server.address": "db.internal",
    "server.port": 5432,
}


@pytest.fixture
def receiver(monkeypatch):
    with OtlpReceiver() as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
        yield receiver


def sink(**disclosure):
    return lambda: OtelSink(Disclosure(**disclosure), UPSTREAMS, "instance")


def test_a_statement_is_a_client_span_under_its_callers(recorded, receiver):
    (query_id,) = recorded.run(SELECT, AGENT | {"user_id": "u7"}, duration=1800, rows=4)
    recorded.export(sink())
    (span,), started = receiver.spans, recorded.items()[0].execution.started
    assert (span.name, span.kind, span.status.code) == ("SELECT sales", span.SPAN_KIND_CLIENT, 0)
    assert (span.trace_id.hex(), span.parent_span_id.hex()) == (TRACE_ID, PARENT_ID)
    assert (span.start_time_unix_nano, span.end_time_unix_nano) == (started * 1000, (started + 1800) * 1000)
    assert attributes(span) == DATABASE | {
        "db.query.summary": "SELECT sales",
        "db.query.text": "SELECT region, SUM(revenue) FROM sales WHERE year = ? AND region <> ? GROUP BY region",
        "db.user": "agent",
        "user.id": "u7",
        "gen_ai.agent.name": "sql_agent",
        "gen_ai.conversation.id": "sess-1",
        "lineage.query_id": query_id,
        "lineage.tenant_id": "acme",
        "lineage.kind": "read",
        "lineage.coverage": "complete",
        "lineage.status": "ok",
        "lineage.transaction": "committed",
        "lineage.rows": 4,
        "lineage.upstream_tables": ["public.sales"],
        "lineage.column_lineage": ["region <- public.sales.region", "sum_revenue <- SUM(public.sales.revenue)"],
        "lineage.agent_pipeline": ["router_agent", "sql_agent"],
    }
    assert attributes(receiver.resource_spans[0].resource)["service.name"] == "lineage-gateway"
    assert b"planted" not in receiver.everything


def test_a_failure_has_its_code_and_a_bad_traceparent_starts_a_new_trace(recorded, receiver):
    recorded.run(INSERT, {"traceparent": "nonsense"}, status="error", transaction="rolled_back", error_code="23505")
    recorded.export(sink())
    (span,) = receiver.spans
    assert (span.name, span.parent_span_id) == ("INSERT totals SELECT customers sales", b"")
    assert span.status.code == span.status.STATUS_CODE_ERROR
    assert attributes(span).items() >= {"error.type": "23505", "db.response.status_code": "23505"}.items()


@pytest.mark.parametrize("literals", [False, True])
@pytest.mark.parametrize("question", [False, True])
def test_literals_and_the_question_each_need_their_own_opt_in(recorded, receiver, literals, question):
    recorded.run(SELECT, AGENT)
    recorded.run(f"/*user_question='planted-question'*/ {SELECT}", AGENT)
    recorded.export(sink(include_literals=literals, include_question=question))
    assert (b"planted-literal" in receiver.everything) == literals
    assert (b"planted-question" in receiver.everything) == question


def test_a_refused_span_comes_again_as_the_same_span_and_is_measured_once(recorded, receiver, caplog):
    recorded.run(SELECT, duration=3000)
    receiver.fail_next(401, 401)
    with recorded.following(sink()):
        recorded.wait_until_delivered()
    assert [request.body for request in receiver.refused] == receiver.bodies("/v1/traces") * 2
    assert [message.partition(": ")[2] for message in caplog.messages] == [
        f"{receiver.url} does not take spans: status 401"
    ]
    assert receiver.metrics[0].histogram.data_points[0].count == 1


def test_spans_that_a_success_rejects_are_lost_and_not_sent_again(recorded, receiver, caplog):
    ids, receiver.rejects = recorded.run(SELECT, count=5), 2
    assert recorded.export(sink()).items() >= {"sent": 3, "lost": 2, "lag": 0}.items()
    (message,) = caplog.messages
    assert len(receiver.spans) == 5
    assert "leaves out 2 of its records" in message and not any(each in message for each in ids)


def test_a_redirect_is_no_delivery(recorded, receiver):
    recorded.run(SELECT)
    receiver.fault = lambda request: 308
    status = recorded.export(sink())
    assert (status["lag"], status["error"]) == (1, f"{receiver.url} does not take spans: status 308")


def test_a_span_that_sampling_leaves_out_does_not_show_that_the_receiver_works(recorded, receiver):
    recorded.run(SELECT)
    recorded.run(SELECT, {"traceparent": f"00-{TRACE_ID}-{PARENT_ID}-00"})
    receiver.fault = lambda request: 400
    assert recorded.export(sink()).items() >= {"lost": 0, "lag": 2}.items()


def test_sampling_thins_the_spans_and_not_the_histogram(recorded, receiver, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", "0.25")
    recorded.run(SELECT, count=400, duration=3000)
    recorded.run(SELECT, {"traceparent": f"00-{TRACE_ID}-{PARENT_ID}-00"}, count=20, duration=70_000)
    recorded.run(SELECT, status="unknown", duration=None)
    assert recorded.export(sink())["sent"] == 421
    assert 60 < len(receiver.spans) < 140
    assert TRACE_ID not in {span.trace_id.hex() for span in receiver.spans}
    (metric,) = receiver.metrics
    (point,) = metric.histogram.data_points
    assert (metric.name, metric.unit) == ("db.client.operation.duration", "s")
    assert attributes(point) == DATABASE | {"lineage.kind": "read"}
    assert {bound: n for bound, n in zip(point.explicit_bounds, point.bucket_counts, strict=False) if n} == {
        0.005: 400,
        0.1: 20,
    }


def test_the_standard_variables_apply(recorded, receiver, monkeypatch):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "edge")
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "deployment.environment.name=test")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-api-key=key")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
    monkeypatch.setenv("OTEL_METRICS_EXPORTER", "none")
    recorded.run(SELECT)
    recorded.export(sink())
    (request,), resource = receiver.accepted, attributes(receiver.resource_spans[0].resource)
    assert (request.headers["x-api-key"], request.headers["Content-Encoding"]) == ("key", "gzip")
    assert (resource["service.name"], resource["deployment.environment.name"]) == ("edge", "test")


def test_long_statements_are_cut_and_spread_over_small_requests(recorded, receiver):
    recorded.run(SELECT.replace("planted-literal", "x" * 100_000), count=40)
    recorded.export(sink(include_literals=True))
    assert len(receiver.spans) == 40
    assert max(map(len, receiver.bodies("/v1/traces"))) < 1_000_000


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("ENDPOINT", "127.0.0.1", "must start with http://"), ("PROTOCOL", "http/json", "must be http/protobuf or grpc")],
)
def test_a_wrong_variable_is_named(recorded, receiver, monkeypatch, name, value, cause):
    monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", value)
    recorded.run(SELECT)
    assert f"OTEL_EXPORTER_OTLP_{name} {cause}" in recorded.export(sink())["error"]


def test_only_an_endpoint_turns_the_export_on(monkeypatch):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "edge")
    assert Settings().exports == []
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://127.0.0.1:4318/v1/traces")
    assert (Settings().exports, Settings(enabled=False).exports) == (["otel"], [])
    monkeypatch.setenv("OTEL_SDK_DISABLED", "TRUE")
    assert Settings().exports == []
