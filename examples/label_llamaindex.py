"""LlamaIndex: label every statement behind an answer, and show the answer's sources."""

import asyncio
import os

from shop_agents import QUESTION
from shop_agents.in_llamaindex import ask

import lineage_client as lineage

lineage.instrument()
with lineage.context(user_question=QUESTION, agent="shop_assistant", user_id="u7") as answer:
    print(asyncio.run(ask(QUESTION)))

gateway = lineage.Client(os.environ.get("LINEAGE_URL", "http://127.0.0.1:8000"), os.environ["LINEAGE_TOKEN"])
print(gateway.answer(answer.id)["citation"])
