"""OpenInference's spans give the question, agents, session and user. `instrument()` ties each statement to its span."""

from openinference.instrumentation import using_attributes
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from shop_agents import QUESTION
from shop_agents.in_langchain import ask

import lineage_client as lineage

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
LangChainInstrumentor().instrument(tracer_provider=provider)
lineage.instrument()

with using_attributes(session_id="chat-7", user_id="u7"):
    print(ask(QUESTION))
