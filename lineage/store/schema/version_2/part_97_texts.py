"""Gives questions and the graph's names a table of their own. `lineage/store/texts/` explains it.

The index of the texts is left to the running gateway. Until it is there, a search reads them all, as it did before.
"""

from __future__ import annotations

from collections import Counter

from lineage.database import Transaction
from lineage.store.schema.version_2.frozen import clean, decode, node_key

_TABLES = """
CREATE TABLE texts (
    id INTEGER PRIMARY KEY,   -- the type of its node, shifted, and a count
    node BIGINT NOT NULL,
    tenant TEXT NOT NULL,     -- of a question
    text TEXT NOT NULL,
    size BIGINT NOT NULL,     -- the length of the node's name
    folded TEXT NOT NULL      -- empty if the text is ASCII
);
CREATE INDEX texts_by_node ON texts (node);
CREATE INDEX texts_by_size ON texts ((id >> 40), size);

CREATE TABLE text_segments (
    id INTEGER PRIMARY KEY,   -- that of its first text
    used BIGINT NOT NULL,     -- how many of its ids have been given out
    indexed BIGINT NOT NULL   -- how many texts it had when it was indexed, or 0
);
CREATE TABLE text_grams (
    segment BIGINT NOT NULL, gram TEXT NOT NULL, blocks BYTEA NOT NULL, PRIMARY KEY (segment, gram)
) WITHOUT ROWID;

ALTER TABLE contexts RENAME TO former_contexts;
CREATE TABLE contexts (
    id INTEGER PRIMARY KEY,   -- a count; in a row from version 1, the hash
    question BIGINT NOT NULL, -- the id of its text, or 0
    hash BIGINT NOT NULL,
    terms BYTEA NOT NULL,
    body BYTEA NOT NULL
);
CREATE INDEX contexts_by_question ON contexts (question, hash);
"""
_PAGE = 2000
_SEGMENT = 4096
_QUESTION, _QUERY = 8, 10  # The top bits of a key are its node's type.

_Text = tuple[int, str, str, int]  # a node, a tenant, a text and a size


def apply(tx: Transaction) -> None:
    tx.script(_TABLES)
    tx.follow_indexes()
    counts = Counter[int]()  # by type
    _add_nodes(tx, counts)
    _copy_contexts(tx, counts)
    tx.script("DROP TABLE former_contexts;")
    segments = [
        ((node_type << 40) + _SEGMENT + start, min(count - start, _SEGMENT), 0)
        for node_type, count in counts.items()
        for start in range(0, count, _SEGMENT)
    ]
    tx.load("text_segments", ("id", "used", "indexed"), segments)


def _add_nodes(tx: Transaction, counts: Counter[int]) -> None:
    """The columns of a table have neighbouring keys, and so come to share a block of the index."""
    after = -1
    while keys := tx.column("SELECT node FROM graph_nodes WHERE node > ? ORDER BY node LIMIT ?", after, _PAGE):
        sql = "SELECT node, tenant, name, folded FROM graph_nodes WHERE node > ? AND node <= ? ORDER BY node"
        texts = [
            (node, tenant, name, len(name)) if node >> 59 == _QUESTION else (node, "", folded, len(name))
            for node, tenant, name, folded in tx.rows(sql, after, keys[-1])
            if node >> 59 != _QUERY
        ]
        _save(tx, counts, texts)
        after = keys[-1]


def _copy_contexts(tx: Transaction, counts: Counter[int]) -> None:
    after = -(2**63)
    while rows := tx.rows("SELECT id, terms, body FROM former_contexts WHERE id > ? ORDER BY id LIMIT ?", after, _PAGE):
        asked = {key: text for key, _, body in rows if (text := _question(body))}
        ids = _save(tx, counts, list(asked.values()))
        copies = [(key, ids[asked[key]] if key in asked else 0, key, terms, body) for key, terms, body in rows]
        tx.load("contexts", ("id", "question", "hash", "terms", "body"), copies)
        after = rows[-1][0]
        tx.run("DELETE FROM former_contexts WHERE id BETWEEN ? AND ?", rows[0][0], after)  # SQLite reuses the pages.


def _question(body: bytes) -> _Text | None:
    try:
        context = decode(body)
    except ValueError:  # A damaged row must not keep the store from opening.
        return None
    text = clean(context["labels"].get("user_question", ""))
    return (node_key("question", text), clean(context["tenant"]), text, len(text)) if text else None


def _save(tx: Transaction, counts: Counter[int], texts: list[_Text]) -> dict[_Text, int]:
    stored = tx.rows("SELECT id, node, tenant, text, size FROM texts WHERE node IN ?", [node for node, *_ in texts])
    ids = {(node, tenant, text, size): key for key, node, tenant, text, size in stored}
    rows = []
    for each in texts:
        if each not in ids:
            node, _, text, _ = each
            ids[each] = (node >> 59 << 40) + _SEGMENT + counts[node >> 59]
            counts[node >> 59] += 1
            rows.append((ids[each], *each, "" if text.isascii() else text.casefold()))
    tx.load("texts", ("id", "node", "tenant", "text", "size", "folded"), rows)
    return ids
