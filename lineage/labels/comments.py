"""Labels in SQL comments, in sqlcommenter's form: `/*name='percent-encoded value',...*/`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

from lineage.labels.claims import MAX_ERRORS, Claims, from_pairs, label_name
from lineage.labels.tools import tool_client
from lineage_client.labels import is_label

_LONGEST_CACHED = 4_000
# A blank after `=` makes a value malformed: `-- source = 'web'` is more likely a condition that was commented out.
_NAME = re.compile(r"\s*+([^\s=',]++)\s*+=")
_VALUE = re.compile(r"'((?:[^'\\]++|\\.)*+)'\s*+(?:,|\Z)", re.DOTALL)
_NEXT_PAIR = re.compile(r",(?=\s*+[\w.%-]++\s*+=\s*+')")
_DOUBLED_PERCENT = re.compile(r"%%(?=[0-9a-fA-F]{2})")
_NO_CLAIMS = Claims({}, (), {})


def from_comments(comments: tuple[str, ...]) -> Claims:
    """The claims in a statement's comments, given without their delimiters. Of two that disagree, the first counts."""
    if not comments:
        return _NO_CLAIMS
    return _cached(comments) if sum(map(len, comments)) <= _LONGEST_CACHED else _read(comments)


def _read(comments: tuple[str, ...]) -> Claims:
    pairs: list[tuple[str, str]] = []
    errors: list[str] = []
    client: dict[str, str] = {}
    for comment in reversed(comments):
        client = tool_client(comment) or client
        for name, value in _pairs(comment):
            if value is None:
                errors.append(f"{name}: not in the form name='value'")
            else:
                pairs.append((name, _DOUBLED_PERCENT.sub("%", value.replace("\\'", "'"))))
    claims = from_pairs(pairs, encoded=True)
    return Claims(claims.labels, tuple(dict.fromkeys([*errors, *claims.errors]))[:MAX_ERRORS], client)


_cached = lru_cache(maxsize=1024)(_read)


def _pairs(comment: str) -> Iterator[tuple[str, str | None]]:
    """Our labels in a comment, with None for a malformed value. Other libraries add keys of their own."""
    position = 0
    while key := _NAME.match(comment, position):
        name = label_name(unquote(key[1].replace("%%", "%")))
        value = _VALUE.match(comment, key.end())
        if is_label(name):
            yield name, value and value[1]
        following = value or _NEXT_PAIR.search(comment, key.end())
        if not following:
            return
        position = following.end()
