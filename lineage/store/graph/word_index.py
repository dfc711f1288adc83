"""The index behind `find`: the words that lead to each dataset, and the store's full-text search over them.

A word is kept once for each dataset, tenant and field, so the index grows with the vocabulary and not with the
traffic. The engine's full-text search is only asked which words share a stem. It does not rank, because it would weigh
a word by every tenant's text, and so tell one tenant about another's.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from lineage.database import Transaction
from lineage.graph.rows import NodeRow
from lineage.graph.words import Field, tags_of, words_of
from lineage.model.names import split_dotted
from lineage.store.graph.keys import key_of, type_at
from lineage_client.graph.ids import name_of

_SAME_STEM = {
    "sqlite": """SELECT word FROM graph_stems WHERE graph_stems MATCH '"' || ? || '"'""",
    # A stop word's vector is empty.
    "postgres": """SELECT word FROM graph_vocabulary
                   WHERE to_tsvector('english', word) = nullif(to_tsvector('english', ?), '')""",
}
_LATEST_NODE = """ON CONFLICT (word, dataset, tenant, field) DO UPDATE SET node = excluded.node
                  WHERE graph_words.node <> excluded.node"""
_ASKED = int(Field.QUESTIONS)


class WordRow(NamedTuple):
    word: str
    dataset: int
    tenant: str
    field: int
    node: int  # the latest node in which the word stood


def same_stem(tx: Transaction, word: str) -> list[str]:
    """The word, and those in the vocabulary that stem to the same. `word` must come from `words_of`."""
    return [word, *tx.column(_SAME_STEM[tx.engine], word)]


def put_words(tx: Transaction, rows: Iterable[WordRow]) -> None:
    distinct = {row[:4]: row for row in sorted(rows, reverse=True)}.values()
    tx.load("graph_vocabulary", ["word"], list({(row.word,) for row in distinct}), "ON CONFLICT DO NOTHING")
    tx.load("graph_words", WordRow._fields, sorted(distinct), _LATEST_NODE)


def remove_words(tx: Transaction, rows: Sequence[WordRow]) -> None:
    """Those stay that a later node has taken over."""
    tx.many(f"DELETE FROM graph_words WHERE {' AND '.join(f'{name} = ?' for name in WordRow._fields)}", rows)
    remove_unused(tx, {row.word for row in rows})


def remove_unused(tx: Transaction, words: set[str]) -> None:
    unused = "NOT EXISTS (SELECT 1 FROM graph_words w WHERE w.word = graph_vocabulary.word)"
    tx.run(f"DELETE FROM graph_vocabulary WHERE word IN ? AND {unused}", words)


def rebuild_stems(tx: Transaction) -> None:
    """SQLite's full-text index only notes that a word was deleted, and so still spells it."""
    if tx.engine == "sqlite":
        tx.run("INSERT INTO graph_stems (graph_stems) VALUES ('rebuild')")


def remove_names(tx: Transaction, datasets: Collection[int]) -> None:
    """Remove all the words of these datasets but those of their questions."""
    tx.run("DELETE FROM graph_words WHERE dataset IN ? AND field <> ?", list(datasets), _ASKED)


def of_nodes(rows: Iterable[NodeRow]) -> Iterator[WordRow]:
    for row in rows:
        if row.dataset is not None:
            for field, text in _texts(row).items():
                yield from (WordRow(word, row.dataset, row.tenant, int(field), row.node) for word in words_of(text))


def of_question(tenant: str, question: str, datasets: Iterable[int]) -> list[WordRow]:
    return of_questions({(tenant, question): datasets})


def of_questions(questions: Mapping[tuple[str, str], Iterable[int]]) -> list[WordRow]:
    """The datasets are given by tenant and question. Of questions that share a word, the lowest key has it."""
    nodes: dict[tuple[int, str], dict[str, int]] = defaultdict(dict)
    for node, (tenant, question) in sorted(((key_of(each[1]), each) for each in questions), reverse=True):
        # A number in a question is a value to filter by. Keeping those would grow the index with the traffic.
        asked = dict.fromkeys(filter(str.isalpha, words_of(name_of(question))), node)
        for dataset in questions[tenant, question]:
            nodes[dataset, tenant] |= asked
    return [WordRow(word, *place, _ASKED, node) for place, words in nodes.items() for word, node in words.items()]


def _texts(row: NodeRow) -> dict[Field, str]:
    node_type = type_at(row.node)
    if node_type not in ("dataset", "column"):
        return {}
    parts = split_dotted(row.name)
    name = {Field.NAME: " ".join(parts[2:])} if node_type == "dataset" else {Field.COLUMNS: parts[-1]}
    return name | {Field.DESCRIPTION: row.detail, Field.TAGS: " ".join(tags_of(row.detail))}
