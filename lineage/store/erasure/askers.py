"""Remembers who asked a question when retention removes its records, so that it can still be erased from the graph."""

from __future__ import annotations

from collections.abc import Collection

from lineage.database import Transaction, clean
from lineage.database.values import decode_as
from lineage.graph.ids import label_id
from lineage.model.erasure import person_key
from lineage.model.execution import StatementContext
from lineage.store.graph.keys import key_of

# A row goes with its node, so none is made for a question that has no node.
_REMEMBER = """INSERT INTO question_askers SELECT node, tenant, ? FROM graph_nodes WHERE node = ? AND tenant = ?
               ON CONFLICT DO NOTHING"""


def remember(tx: Transaction, contexts: Collection[int]) -> None:
    bodies = tx.column("SELECT body FROM contexts WHERE id IN ? AND question <> ''", list(contexts))
    rows = [
        (person_key(context.tenant, context.labels.get("user_id")), key_of(node), clean(context.tenant))
        for context in (decode_as(StatementContext, body) for body in bodies)
        if (node := label_id("question", context.labels.get("user_question")))
    ]
    tx.many(_REMEMBER, rows)
