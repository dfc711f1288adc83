"""No code for the gateway at all. An agent that sends OpenTelemetry's GenAI spans only points its exporter there.

OTEL_EXPORTER_OTLP_ENDPOINT and OTEL_EXPORTER_OTLP_HEADERS do that; see README.md.
"""

import asyncio

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.psycopg import PsycopgInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent
from shop_agents import QUESTION
from shop_agents.in_pydantic_ai import ask

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
Agent.instrument_all()
PsycopgInstrumentor().instrument(enable_commenter=True)  # Puts each statement's `traceparent` in a comment.

with trace.get_tracer("shop").start_as_current_span("POST /chat", attributes={"user.id": "u7"}):
    print(asyncio.run(ask(QUESTION, conversation_id="chat-7")))
