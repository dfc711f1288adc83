"""The table `texts`. A question's row is the only place that spells it: its contexts and its node refer to that.

Any other node's row is a copy of its `folded`. The copy may outlast the node, so a search tests the node too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from lineage.database import Transaction, clean
from lineage.graph.rows import CATALOG, NodeRow
from lineage.store.graph.keys import HASH_BITS, TYPE_NUMBERS, key_of, type_at
from lineage.store.texts import index

# Of a row `n` of `graph_nodes`. A question's name is empty there, except in format 1.
NODE_NAME = """coalesce(nullif(n.name, ''),
    (SELECT text FROM texts t WHERE t.node = n.node AND t.tenant = n.tenant LIMIT 1), '')"""
_UNSEARCHED = ("query", "definition")
_REMOVE = f"""
DELETE FROM texts WHERE node IN ?
AND NOT EXISTS (SELECT 1 FROM contexts WHERE question = texts.id)
AND NOT EXISTS (SELECT 1 FROM graph_nodes n WHERE n.node = texts.node AND (
    n.folded = texts.text OR n.tenant = texts.tenant AND n.node >> {HASH_BITS} = {TYPE_NUMBERS["question"]}))
RETURNING id
"""


class Text(NamedTuple):
    node: int
    tenant: str  # of a question
    text: str
    size: int  # the length of the node's name, by which matches are sorted


class Saved(NamedTuple):
    ids: dict[Text, int]
    new: set[Text]


def of_question(tenant: str, question: str) -> Text:
    """Its key is that of its node, unless the node's name is trimmed or cut."""
    return Text(key_of(f"question:{question}"), clean(tenant), clean(question), len(question))


def save(tx: Transaction, texts: Iterable[Text]) -> Saved:
    """`ids` also has the other texts that are stored for the same nodes."""
    wanted = dict.fromkeys(texts)
    if not wanted:
        return Saved({}, set())
    sql = "SELECT id, node, tenant, text, size FROM texts WHERE node IN ?"
    ids = {Text._make(row[1:]): row[0] for row in tx.rows(sql, [text.node for text in wanted])}
    new: dict[str, list[Text]] = defaultdict(list)
    for text in wanted:
        if text not in ids:
            new[type_at(text.node)].append(text)
    for node_type, some in new.items():
        ids.update(zip(some, index.new_ids(tx, node_type, len(some)), strict=True))
        rows = [(ids[each], *each, "" if each.text.isascii() else each.text.casefold()) for each in some]
        tx.load("texts", ("id", *Text._fields, "folded"), rows)
    return Saved(ids, {text for some in new.values() for text in some})


def add_nodes(tx: Transaction, rows: Iterable[NodeRow]) -> None:
    """Call it once the rows are stored. A text that one of them replaces, as a new comment does, is removed."""
    ids, new = save(tx, (_of_node(row) for row in rows if type_at(row.node) not in _UNSEARCHED))
    remove_unused(tx, {text.node for text in new} & {text.node for text in ids if text not in new})


def _of_node(row: NodeRow) -> Text:
    if type_at(row.node) == "question":
        return Text(row.node, row.tenant, row.name, len(row.name))
    return Text(row.node, CATALOG, row.folded, len(row.name))


def remove_unused(tx: Transaction, nodes: Collection[int]) -> None:
    if nodes:
        index.note_removal(tx, tx.column(_REMOVE, list(nodes)))
