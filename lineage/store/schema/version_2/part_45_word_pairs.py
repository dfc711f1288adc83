"""Splits the indexed words of scripts that have no spaces. Version 1 took a whole Chinese clause for one word."""

from __future__ import annotations

import re
import unicodedata

from lineage.database import Transaction

_WORD = re.compile(r"[^\W_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
# Thai and Lao, Burmese, Khmer, kana, Chinese characters, and Korean, whose particles are written on to the word.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af\uac00-\ud7a3]+"
)
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about all an and any are as at be been by can could did do does each for from give had has have how i in
        is it its many me much my of on or our per public s should show t that the their there these this those to us
        was we were what when where which who why will with would you your""",
    )
)


def apply(tx: Transaction) -> None:
    for word in tx.column("SELECT word FROM graph_vocabulary"):
        if not word.isascii() and (pieces := _words_of(word)) != [word]:
            uses = tx.rows("DELETE FROM graph_words WHERE word = ? RETURNING dataset, tenant, field, node", word)
            tx.run("DELETE FROM graph_vocabulary WHERE word = ?", word)
            tx.many("INSERT INTO graph_vocabulary VALUES (?) ON CONFLICT DO NOTHING", [(each,) for each in pieces])
            rows = [(piece, *use) for piece in pieces for use in uses]
            tx.many("INSERT INTO graph_words VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)


def _words_of(text: str) -> list[str]:
    text = _UNSPACED.sub(_pairs, unicodedata.normalize("NFKC", text))
    words = _WORD.findall(_CAMEL_HUMP.sub(" ", text).casefold())
    return [word for word in dict.fromkeys(words) if word not in _STOP_WORDS and len(word) <= 64]


def _pairs(run: re.Match[str]) -> str:
    letters = "".join(filter(str.isalpha, run[0]))
    return f" {' '.join(letters[start : start + 2] for start in range(max(len(letters) - 1, 1)))} "
