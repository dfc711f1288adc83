"""Remembers who asked a question when retention removes its records, so that it can still be erased from the graph."""

from __future__ import annotations

from collections.abc import Collection

from lineage.database import Transaction, clean
from lineage.graph.ids import label_id
from lineage.model.erasure import person_key
from lineage.store import contexts
from lineage.store.graph.keys import key_of

# A row goes with its node, so none is made for a question that has no node.
_REMEMBER = """INSERT INTO question_askers SELECT node, tenant, ? FROM graph_nodes WHERE node = ? AND tenant = ?
               ON CONFLICT DO NOTHING"""


def remember(tx: Transaction, context_ids: Collection[int]) -> None:
    asking = tx.column("SELECT id FROM contexts WHERE id IN ? AND question + 0 <> 0", list(context_ids))
    rows = [
        (person_key(context.tenant, context.labels.get("user_id")), key_of(node), clean(context.tenant))
        for context in contexts.load(tx, asking).values()
        if (node := label_id("question", context.labels.get("user_question")))
    ]
    tx.many(_REMEMBER, rows)
