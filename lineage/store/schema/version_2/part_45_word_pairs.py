"""Splits the indexed words of scripts that have no spaces. Version 1 took a whole Chinese clause for one word."""

from __future__ import annotations

from lineage.database import Transaction
from lineage.graph.words import words_of


def apply(tx: Transaction) -> None:
    for word in tx.column("SELECT word FROM graph_vocabulary"):
        if not word.isascii() and (pieces := words_of(word)) != [word]:
            uses = tx.rows("DELETE FROM graph_words WHERE word = ? RETURNING dataset, tenant, field, node", word)
            tx.run("DELETE FROM graph_vocabulary WHERE word = ?", word)
            tx.many("INSERT INTO graph_vocabulary VALUES (?) ON CONFLICT DO NOTHING", [(each,) for each in pieces])
            rows = [(piece, *use) for piece in pieces for use in uses]
            tx.many("INSERT INTO graph_words VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)
