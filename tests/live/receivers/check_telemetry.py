"""Real OTLP collectors and a real Prometheus, with a real gateway. `make receivers` installs them and runs this."""

import json
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import inject
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from prometheus_client.parser import text_string_to_metric_families

from lineage import label
from lineage.export.otel import OtelSink
from lineage.export.settings import Disclosure
from tests.support.exporting import AGENT, INSERT, SELECT, TRACE_ID, UPSTREAMS, Recorded
from tests.support.programs import otel_tui, prometheus, rotel
from tests.support.receivers import OtlpReceiver, attributes
from tests.support.stores import Site
from tests.support.waiting import wait_for

PROTOCOLS = pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])


def send(gateway, **labels):
    with gateway.connect() as connection:
        connection.execute(label("SELECT revenue FROM sales", **labels))
        return connection.info.parameter_status("lineage.query_id")


def exporting_to(ports, protocol):
    return {"OTEL_EXPORTER_OTLP_ENDPOINT": ports.url(protocol), "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}


@pytest.fixture
def shop(database):
    database.run("CREATE TABLE sales (revenue int)")
    return database.url


@PROTOCOLS
def test_the_collectors_receiver_takes_the_spans_and_the_histogram(shop, start_gateway, protocol):
    with otel_tui() as (ports, screen):
        gateway = start_gateway(shop, env=exporting_to(ports, protocol))
        send(gateway, **AGENT)
        gateway.wait_for_exports()
        assert gateway.status()["exports"]["otel"].items() >= {"sent": 1, "lost": 0, "error": None}.items()
        wait_for(lambda: b"lineage-gateway" in screen, "the span on the screen")
        assert gateway.stop() == 0  # The histogram goes out now.
    assert "the histogram is not taken" not in gateway.log


@PROTOCOLS
def test_a_span_comes_whole_through_a_collector(shop, start_gateway, protocol):
    with OtlpReceiver() as backend, rotel(backend.url) as ports:
        gateway = start_gateway(shop, env=exporting_to(ports, protocol))
        query_id = send(gateway, **AGENT, user_id="u7")
        (span,) = wait_for(lambda: backend.spans, "the span")
        gateway.stop()
        wait_for(lambda: backend.bodies("/v1/metrics"), "the histogram")
    expected = {"lineage.query_id": query_id, "db.user": "postgres", "user.id": "u7"}
    assert (span.trace_id.hex(), span.name) == (TRACE_ID, "SELECT sales")
    assert attributes(span).items() >= (expected | {"lineage.upstream_tables": ["public.sales"]}).items()
    assert backend.metrics[0].histogram.data_points[0].count == 1


def test_an_agents_spans_label_its_statement_through_a_collector(shop, start_gateway):
    gateway = start_gateway(shop)
    messages = [{"role": "user", "parts": [{"type": "text", "content": "Revenue?"}]}]
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "sql_agent"}
    tenant = gateway.record(send(gateway))["tenant_id"]
    with rotel(gateway.api_url, gateway.token(tenant, scopes=["traces"])) as ports:
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{ports.url()}/v1/traces")))
        with provider.get_tracer("shop").start_as_current_span("run", attributes=agent) as span:
            span.set_attribute("gen_ai.input.messages", json.dumps(messages))
            inject(headers := {})
            query_id = send(gateway, **headers)
        provider.shutdown()
        record = wait_for(lambda: (found := gateway.record(query_id))["labels_from_trace"] and found, "the labels")
    assert (record["agent_pipeline"], record["user_question"]) == (["sql_agent"], "Revenue?")


def test_prometheus_scrapes_every_metric(shop, start_gateway, tmp_path):
    gateway = start_gateway(shop)
    send(gateway)
    gateway.settle()
    families = text_string_to_metric_families(gateway.get("/metrics").text)
    served = {sample.name for family in families for sample in family.samples}
    with prometheus(tmp_path, gateway.api_url.removeprefix("http://"), gateway.token()) as query:
        (recorded,) = wait_for(lambda: query("lineage_statements_recorded_total"), "a scrape")
        assert {each["metric"]["__name__"] for each in query('{job="gateway"}')} >= served
    assert recorded["value"][1] == "1"


def test_refusals_and_rejected_spans_are_seen_over_grpc(tmp_path, monkeypatch):
    class StandIn(trace_service_pb2_grpc.TraceServiceServicer):
        rejects = 0

        def Export(self, request, context):
            if b"INSERT" in request.SerializeToString():
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, "no")
            return trace_service_pb2.ExportTraceServiceResponse(partial_success={"rejected_spans": self.rejects})

    def export():
        status = recorded.export(lambda: OtelSink(Disclosure(), UPSTREAMS, "instance"))
        return status["sent"], status["lost"]

    server = grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(receiver := StandIn(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    server.start()
    with Site(str(tmp_path / "store.sqlite")) as site:
        recorded = Recorded(site)
        recorded.run(INSERT)
        recorded.run(SELECT)
        assert export() == (1, 1)
        receiver.rejects = 2
        recorded.run(SELECT, count=5)
        assert export() == (4, 3)
    server.stop(0).wait()
