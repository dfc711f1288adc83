"""What a client says about a statement: each label's value is checked here, whatever channel brought it."""

from __future__ import annotations

import re
from binascii import a2b_qp
from collections.abc import Iterable
from typing import NamedTuple

from lineage_client.labels import LIMITS, MAX_NAME, is_label, limit

MAX_COLUMN_NOTES = 200
MAX_ERRORS = 20

_FREE_TEXT = ("user_question", "note")
_CONSUMER = re.compile(r"(?:dashboard|model|feature_view):\s*\S.*", re.DOTALL)
_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(?:-\S*)?")
_STRAY_PERCENT = re.compile(r"%(?![0-9a-fA-F]{2})")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Claims(NamedTuple):
    """What one channel, such as a comment or the session's settings, says about a statement.

    Many statements share one cached instance, so never change its dicts.
    """

    labels: dict[str, str]
    errors: tuple[str, ...]  # each is `name: cause`, and never quotes the value
    client: dict[str, str]  # `tool`, `tool_user`, `model` and `dashboard`, as far as a BI tool's comment gives them


def from_pairs(pairs: Iterable[tuple[str, str]], *, encoded: bool = False) -> Claims:
    """Check labels given by name, without a prefix. The last of a name counts, and an empty value removes it.

    `encoded` values are percent-encoded UTF-8.
    """
    labels: dict[str, str] = {}
    errors: dict[str, None] = {}
    column_notes = 0
    for given, text in pairs:
        name = label_name(given)
        if not text.strip():
            labels.pop(name, None)
            continue
        try:
            if name.startswith("note.") and (column_notes := column_notes + (name not in labels)) > MAX_COLUMN_NOTES:
                raise ValueError(f"more than {MAX_COLUMN_NOTES} column notes")
            value, longest = checked_value(name, _percent_decoded(text) if encoded else text), limit(name)
            labels[name] = value[:longest]
            if len(value) > longest:
                raise ValueError(f"cut to {longest} characters")
        except ValueError as error:
            errors[f"{storable(name[:MAX_NAME])}: {error}"] = None
    return Claims(labels, tuple(errors)[:MAX_ERRORS], {})


def label_name(given: str) -> str:
    """Names ignore case and take `-` for `_`, as headers and startup options spell them. A column's name is kept."""
    if given in LIMITS:
        return given
    head, dot, column = given.strip().partition(".")
    return head.lower().replace("-", "_") + dot + storable(column)


def checked_value(name: str, value: str) -> str:
    """The value as it is recorded, or a ValueError that says what is wrong with it.

    A question or a note that is too long is still worth having, so the caller cuts it. Any other value that is too
    long is refused, because an id that was cut would be another id.
    """
    if name == "tenant_id":
        raise ValueError("only a login mapped to * may name its tenant, at startup or in a header")
    if not is_label(name):
        raise ValueError("not a label")
    value = storable(value)
    if name.partition(".")[0] in _FREE_TEXT:
        return value
    value = value.strip()
    if name == "agent_pipeline":
        value = ",".join(filter(None, map(str.strip, value.split(","))))
    if len(value) > limit(name):
        raise ValueError(f"longer than {limit(name)} characters")
    if not value:
        raise ValueError("has no value")
    if name == "consumer" and not _CONSUMER.fullmatch(value):
        raise ValueError("not dashboard:NAME, model:NAME or feature_view:NAME")
    if name == "traceparent" and not _TRACEPARENT.fullmatch(value):
        raise ValueError("not a W3C traceparent")
    return value


def storable(text: str) -> str:
    """No store can hold a NUL or half a surrogate pair."""
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)


def _percent_decoded(text: str) -> str:
    """Quoted-printable is the same encoding with `=` for `%`, and Python decodes that one in C, ten times as fast."""
    if "%" not in text and text.isascii():
        return text
    if _STRAY_PERCENT.search(text):
        raise ValueError("not percent-encoded UTF-8")
    try:
        return a2b_qp(text.replace("=", "=3D").replace("%", "=").encode()).decode()
    except UnicodeError:
        raise ValueError("not percent-encoded UTF-8") from None
