"""Adds to the scores of `find` how close an embedding model puts each dataset to the question."""

from __future__ import annotations

import logging
import threading
import time
from collections import defaultdict
from typing import TYPE_CHECKING

from lineage.database import clean
from lineage.graph.words import words_of
from lineage.model.names import split_dotted
from lineage.service.find import Matches
from lineage.store.graph import word_search
from lineage.store.graph.reader import Reader

if TYPE_CHECKING:
    from lineage.graph.embedding import Model

log = logging.getLogger(__name__)

_DATASETS = 1000
_QUESTIONS = 3
_UNRELATED = 0.2  # a cosine below this says nothing
_WEIGHT = 6.0  # a cosine of 0.5 counts as much as a rare word in a dataset's name
_RETRY_SECONDS = 30.0


class Similarity:
    def __init__(self, model_name: str) -> None:
        self._model_name = model_name
        self._model: Model | None = None
        self._failure = ""
        self._retry_at = float("-inf")
        self._loading = threading.Lock()

    def load(self) -> str | None:
        """Have the model ready, or say what is in the way."""
        with self._loading:
            if self._model is None and time.monotonic() >= self._retry_at:
                self._load()
            return None if self._model else f"Ranked by words only. {self._failure}"

    def score(self, question: str, texts: dict[int, list[str]], matches: Matches) -> None:
        if self._model is None:
            return
        cosines = iter(self._model.similarities(clean(question), [text for each in texts.values() for text in each]))
        for dataset, each in texts.items():
            if (closest := max(next(cosines) for _ in each)) >= _UNRELATED:
                matches.scores[dataset] += _WEIGHT * closest
                matches.reasons[dataset].add("meaning")

    def forget_texts(self) -> None:
        if self._model is not None:
            self._model.forget_texts()

    def _load(self) -> None:
        try:
            from lineage.graph.embedding import Model

            self._model = Model(self._model_name)
        except ImportError:
            self._failure = "Ranking by meaning needs an extra: pip install 'lineage-gateway[ai]'"
        except Exception as error:  # the hub, the tokenizer and the runtime share no base class
            log.warning("cannot load the model in graph.embedding_model: %s", type(error).__name__)
            self._failure = "The model in `graph.embedding_model` cannot be loaded; check its name or folder."
            self._retry_at = time.monotonic() + _RETRY_SECONDS


def texts_of_datasets(reader: Reader) -> dict[int, list[str]]:
    """For each recent dataset, a sentence that describes it and some of the questions that it has answered."""
    datasets = reader.at(
        reader.latest(["dataset"], _DATASETS, without=reader.partitions(historical=False).left_out(keep_used=False))
    )
    columns: dict[int | None, list[str]] = defaultdict(list)
    for row in reader.nodes_of(datasets, "column"):
        columns[row.dataset].append(_spoken(row.name))
    texts = {
        key: [
            f"{_spoken(node['name'])}: {' '.join([node['description'] or '', *node['tags']])} {', '.join(columns[key])}"
        ]
        for key, node in datasets.items()
    }
    asked = word_search.questions_of(reader, datasets, _QUESTIONS)
    questions = reader.rows({found.node for found in asked})
    for found in asked:
        if found.node in questions:
            texts[found.dataset].append(questions[found.node].name)
    return texts


def _spoken(name: str) -> str:
    return " ".join(words_of(split_dotted(name)[-1]))
