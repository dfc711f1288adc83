"""The index behind `find`: the words that lead to each dataset, and the store's full-text search over them.

A word is kept once for each dataset, tenant and field, so the index grows with the vocabulary and not with the
traffic. The full-text index covers the vocabulary alone. Its own ranking would weigh words by every tenant's text.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from lineage.database import Transaction
from lineage.graph.ids import key_of, type_at
from lineage.graph.tables import NodeRow
from lineage.model.names import split_dotted
from lineage_client.graph.ids import name_of

_WORD = re.compile(r"[^\W_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_TAG = re.compile(r"(?<!\S)#([^\W\d][\w-]*)")
_LONGEST_WORD = 64
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about all an and any are as at be been by can could did do does each for from give had has have how i in
        is it its many me much my of on or our per public s should show t that the their there these this those to us
        was we were what when where which who why will with would you your""",
    )
)
_SAME_STEM = {
    "sqlite": """SELECT word FROM graph_stems WHERE graph_stems MATCH '"' || ? || '"'""",
    # A stop word's vector is empty.
    "postgres": """SELECT word FROM graph_vocabulary
                   WHERE to_tsvector('english', word) = nullif(to_tsvector('english', ?), '')""",
}
_LATEST_NODE = """ON CONFLICT (word, dataset, tenant, field) DO UPDATE SET node = excluded.node
                  WHERE graph_words.node <> excluded.node"""


class Field(IntEnum):
    """Where a word stands, from the weakest sign to the strongest."""

    QUESTIONS = 1
    DESCRIPTION = 2
    COLUMNS = 3
    TAGS = 4
    NAME = 5


_ASKED = int(Field.QUESTIONS)


class WordRow(NamedTuple):
    word: str
    dataset: int
    tenant: str
    field: int
    node: int  # the latest node in which the word stood


def words_of(text: str) -> list[str]:
    """The distinct words that can tell datasets apart. `netRevenue` and `net_revenue` are two each."""
    words = _WORD.findall(_CAMEL_HUMP.sub(" ", text).casefold())
    return [word for word in dict.fromkeys(words) if word not in _STOP_WORDS and len(word) <= _LONGEST_WORD]


def tags_of(comment: str) -> list[str]:
    return _TAG.findall(comment)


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
    unused = "NOT EXISTS (SELECT 1 FROM graph_words w WHERE w.word = graph_vocabulary.word)"
    tx.run(f"DELETE FROM graph_vocabulary WHERE word IN ? AND {unused}", {row.word for row in rows})


def of_nodes(rows: Iterable[NodeRow]) -> Iterator[WordRow]:
    for row in rows:
        if row.dataset is not None:
            for field, text in _texts(row).items():
                yield from (WordRow(word, row.dataset, row.tenant, int(field), row.node) for word in words_of(text))


def of_answers(tenant: str, question: str, datasets: Iterable[int]) -> list[WordRow]:
    # A number in a question is a value to filter by. Keeping those would grow the index with the traffic.
    asked, node = [word for word in words_of(name_of(question)) if word.isalpha()], key_of(question)
    return [WordRow(word, dataset, tenant, _ASKED, node) for dataset in datasets for word in asked]


def _texts(row: NodeRow) -> dict[Field, str]:
    node_type = type_at(row.node)
    if node_type == "derivation":
        return {}
    parts = split_dotted(row.name)
    name = {Field.NAME: " ".join(parts[2:])} if node_type == "dataset" else {Field.COLUMNS: parts[-1]}
    return name | {Field.DESCRIPTION: row.detail, Field.TAGS: " ".join(tags_of(row.detail))}
