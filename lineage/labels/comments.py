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
_NAME = re.compile(r"\s*+([^\s=',]++)\s*+=")
# The quote must follow the `=` at once. `-- source = 'web'` is more likely a condition that somebody commented out.
_VALUE = re.compile(r"'((?:[^'\\]++|\\.)*+)'\s*+(?:,|\Z)", re.DOTALL)
# Where reading goes on after a malformed value, so that one bad label does not cost the others.
_NEXT_PAIR = re.compile(r",(?=\s*+[\w.%-]++\s*+=\s*+')")
# `label` writes `%%20` for psycopg, which leaves it doubled when the query turns out to have no parameters.
_DOUBLED_PERCENT = re.compile(r"%%(?=[0-9a-fA-F]{2})")
_NO_CLAIMS = Claims({}, (), {})


def from_comments(comments: tuple[str, ...]) -> Claims:
    """The claims in a statement's comments, given without their delimiters. Of two that disagree, the first counts."""
    if not comments:
        return _NO_CLAIMS
    return _parse_comments_cached(comments) if sum(map(len, comments)) <= _LONGEST_CACHED else _parse_comments(comments)


def from_context(pairs: str) -> Claims:
    """The claims of a `context` block, from `Statement.context`. Its values have `~` for `%`, and `+` for a blank."""
    return from_comments((pairs.lstrip(",").replace("~", "%").replace("+", "%20"),))


def _parse_comments(comments: tuple[str, ...]) -> Claims:
    pairs: list[tuple[str, str]] = []
    errors: list[str] = []
    client: dict[str, str] = {}
    for comment in reversed(comments):  # `from_pairs` keeps the last value of a name, and the first comment must win.
        client = tool_client(comment) or client
        for name, value in _label_pairs(comment):
            if value is None:
                errors.append(f"{name}: not in the form name='value'")
            else:
                value = value.replace("\\'", "'")
                pairs.append((name, _DOUBLED_PERCENT.sub("%", value) if "%%" in value else value))
    claims = from_pairs(pairs, encoded=True)
    if not (errors or client):
        return claims
    return Claims(claims.labels, tuple(dict.fromkeys([*errors, *claims.errors]))[:MAX_ERRORS], client)


_parse_comments_cached = lru_cache(maxsize=1024)(_parse_comments)


def _label_pairs(comment: str) -> Iterator[tuple[str, str | None]]:
    """Our labels in a comment, with None for a malformed value. Other libraries add keys of their own."""
    position = 0
    while key := _NAME.match(comment, position):
        name = label_name(unquote(key[1].replace("%%", "%")) if "%" in key[1] else key[1])
        value = _VALUE.match(comment, key.end())
        if is_label(name):
            yield name, value and value[1]
        following = value or _NEXT_PAIR.search(comment, key.end())
        if not following:
            return
        position = following.end()
