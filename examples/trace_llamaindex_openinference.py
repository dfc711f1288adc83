"""OpenInference's spans give the question, agents, session and user. `instrument()` ties each statement to its span."""

import asyncio

from openinference.instrumentation import using_attributes
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from shop_agents import QUESTION
from shop_agents.in_llamaindex import ask

import lineage_client as lineage

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
LlamaIndexInstrumentor().instrument(tracer_provider=provider)
lineage.instrument()

with using_attributes(session_id="chat-7", user_id="u7"):
    print(asyncio.run(ask(QUESTION)))
