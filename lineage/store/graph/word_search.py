"""Reads the word index for one viewer."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from typing import NamedTuple

from lineage.graph.words import Field, words_of
from lineage.store.graph.reader import Reader
from lineage.store.graph.visibility import ANY, Filter

_STRONGEST_FIELDS = "SELECT dataset, max(field) FROM graph_words n WHERE word IN ? AND {visible} GROUP BY dataset"
_OCCURRENCES = "SELECT dataset, field, node FROM graph_words n WHERE word IN ? AND dataset IN ? AND {visible}"
_FULLEST_QUESTIONS = """
SELECT dataset, node FROM (
    SELECT dataset, node, row_number() OVER (PARTITION BY dataset ORDER BY count(*) DESC, node) AS place
    FROM graph_words WHERE dataset IN ? AND field = ? AND {own} GROUP BY dataset, node
) ranked WHERE place <= ?
"""


class Occurrence(NamedTuple):
    """A word stands in this field of a dataset. `node` is the dataset, column or question whose text has it."""

    dataset: int
    field: Field
    node: int


class DeclaredText(NamedTuple):
    dataset: int
    field: Field
    text: str


def _searched(reader: Reader) -> Filter:
    """Even a match without the text would tell that someone asked about `layoffs`, and of which table."""
    shared = ANY if reader.settings.share_questions else Filter("field <> ?", int(Field.QUESTIONS))
    return reader.visibility.nodes & shared


def strongest_fields(reader: Reader, words: Collection[str]) -> dict[int, int]:
    """For each dataset that has any of the words, the strongest `Field` in which one stands."""
    searched = _searched(reader)
    return dict(reader.tx.rows(_STRONGEST_FIELDS.format(visible=searched.sql), list(words), *searched.parameters))


def occurrences(reader: Reader, words: Collection[str], datasets: Collection[int]) -> list[Occurrence]:
    searched = _searched(reader)
    rows = reader.tx.rows(_OCCURRENCES.format(visible=searched.sql), list(words), list(datasets), *searched.parameters)
    return [Occurrence(dataset, Field(field), node) for dataset, field, node in rows]


def questions_of(reader: Reader, datasets: Collection[int], limit: int) -> list[Occurrence]:
    """Up to `limit` earlier questions for each dataset: those that have the most words in the index."""
    if not reader.settings.share_questions:
        return []
    sql = _FULLEST_QUESTIONS.format(own=reader.visibility.own.sql)
    rows = reader.tx.rows(sql, list(datasets), int(Field.QUESTIONS), *reader.visibility.own.parameters, limit)
    return [Occurrence(dataset, Field.QUESTIONS, question) for dataset, question in rows]


def in_declared(texts: Iterable[DeclaredText], words: Sequence[str]) -> dict[str, list[Occurrence]]:
    """Where each word stands in texts of the config file. The store lacks those, so they get an index in memory."""
    rows = [(" ".join(words_of(each.text)), each.dataset, int(each.field)) for each in texts]
    if not rows:
        return {word: [] for word in words}
    found = {}
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(
            "CREATE VIRTUAL TABLE texts USING fts5(text, dataset UNINDEXED, field UNINDEXED, tokenize=porter)"
        )
        index.executemany("INSERT INTO texts VALUES (?, ?, ?)", rows)
        for word in words:
            matches = index.execute("SELECT dataset, field FROM texts WHERE texts MATCH ?", [f'"{word}"'])
            found[word] = [Occurrence(dataset, Field(field), dataset) for dataset, field in matches]
    return found
