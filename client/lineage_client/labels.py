"""The labels' names and limits, and `label`, which writes them into one statement."""

from __future__ import annotations

import re
from collections.abc import Mapping
from urllib.parse import quote

from lineage_client.values import LabelValue

# The longest value of each label, in characters.
LIMITS = {
    "user_question": 16_000,
    "note": 16_000,
    "agent_pipeline": 2_000,
    "source": 2_000,
    "consumer": 512,
    "session_id": 512,
    "answer_id": 512,
    "query_id": 512,
    "user_id": 512,
    "traceparent": 512,
}
MAX_COLUMN_NOTE = 2_000
MAX_NAME = 260

_PLACEHOLDER = re.compile(r"%[sbt(%]")


def is_label(name: str) -> bool:
    if name.startswith("note."):
        return len("note.") < len(name) <= MAX_NAME
    return name in LIMITS or name == "tenant_id"


def limit(name: str) -> int:
    return LIMITS.get(name, MAX_COLUMN_NOTE)


def label(sql: str, *, escape_percent: bool | None = None, **labels: LabelValue) -> str:
    """`sql` with a comment that holds the labels. A list is joined by commas, and None is left out.

    The comment goes first, where nothing in `sql` can swallow it or part it from its statement, and it holds no
    character that SQL or a driver gives a meaning to, apart from `%`. That is doubled when `sql` has placeholders such
    as `%s`, as psycopg needs; `escape_percent` overrides the guess. The gateway reads both spellings.

    Raises ValueError for a name that is not a label.
    """
    pairs = [f"{_encoded(name)}='{_encoded(text)}'" for name, text in label_texts(labels).items()]
    if not pairs:
        return sql
    comment = ",".join(pairs)
    if _PLACEHOLDER.search(sql) if escape_percent is None else escape_percent:
        comment = comment.replace("%", "%%")
    return f"/*{comment}*/ {sql}"


def label_texts(labels: Mapping[str, LabelValue]) -> dict[str, str]:
    """The labels that have a value, as text and in order of name."""
    for name in labels:
        if not is_label(name):
            raise ValueError(f"{name!r} is not a label")
    return {
        name: ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        for name, value in sorted(labels.items())
        if value is not None
    }


def _encoded(text: str) -> str:
    return quote(text, safe="", errors="replace")
