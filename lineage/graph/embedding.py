"""A sentence-embedding model on ONNX Runtime. Only this module imports the `ai` extra."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

_TOKENS = 128
_REMEMBERED = 10_000


class Model:
    def __init__(self, name: str) -> None:
        """`name` is a folder, or else a model on the Hugging Face hub."""
        tokenizer = Tokenizer.from_file(_file(name, "tokenizer.json"))
        tokenizer.padding, tokenizer.truncation = None, Truncation(_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the relay needs a core
        self._session = onnxruntime.InferenceSession(_file(name, "onnx/model.onnx"), options)
        self._vectors: OrderedDict[str, NDArray[np.float32]] = OrderedDict()
        self._lock = threading.Lock()

    def similarities(self, question: str, texts: Sequence[str]) -> list[float]:
        """The cosine between the question and each text."""
        with self._lock:
            asked = self._embed(question)
            return [float(asked @ self._remembered(text)) for text in texts]

    def forget_texts(self) -> None:
        with self._lock:
            self._vectors.clear()

    def _remembered(self, text: str) -> NDArray[np.float32]:
        vector = self._vectors.pop(text) if text in self._vectors else self._embed(text)
        self._vectors[text] = vector
        if len(self._vectors) > _REMEMBERED:
            self._vectors.popitem(last=False)
        return vector

    def _embed(self, text: str) -> NDArray[np.float32]:
        # One text at a time: padding a batch would let a text's vector depend on its neighbours.
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {each.name: inputs[each.name] for each in self._session.get_inputs()})[0]
        mean = tokens[0].mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), dtype=np.float32)


def _file(model: str, name: str) -> str:
    if not (folder := Path(model).expanduser()).is_dir():
        return hf_hub_download(model, name)
    return str(folder / name if (folder / name).exists() else folder / Path(name).name)
