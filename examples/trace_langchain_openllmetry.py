"""OpenLLMetry's spans give the question, agents, session and user. `instrument()` ties each statement to its span."""

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from traceloop.sdk import Traceloop
from traceloop.sdk.instruments import Instruments

import lineage_client as lineage

Traceloop.init("shop", exporter=OTLPSpanExporter(), instruments={Instruments.LANGCHAIN}, telemetry_enabled=False)
lineage.instrument()

from shop_agents import QUESTION  # noqa: E402  OpenLLMetry must be set up before the agents are made.
from shop_agents.in_langchain import ask  # noqa: E402

Traceloop.set_association_properties({"session_id": "chat-7", "user_id": "u7"})
print(ask(QUESTION))
