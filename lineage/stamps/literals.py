"""Keys and values, between JSON and the row literals in which the triggers keep them."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from lineage.model.errors import bad_parameter
from lineage.model.execution import Json
from lineage.stamps.tables import Column

_FIELD = re.compile(r'(?:"((?:[^"\\]|""|\\.)*+)"|([^,)]*))[,)]', re.DOTALL)
_ESCAPE = re.compile(r'["\\](.)', re.DOTALL)
_INTEGER = re.compile(r"-?[0-9]{1,19}")
_INTEGERS = ("smallint", "integer", "bigint")


def split_row(literal: str) -> list[str | None]:
    """`(7,"a b",)` gives "7", "a b" and None."""
    fields = _FIELD.finditer(literal, 1)
    return [(field[2] or None) if field[1] is None else _ESCAPE.sub(r"\1", field[1]) for field in fields]


def to_json(text: str | None, column: Column | None) -> Any:
    """Integers and booleans are JSON's. The rest stays text, and so does what was kept before a change of type."""
    if text is None or column is None:
        return text
    if column.type in _INTEGERS and _INTEGER.fullmatch(text):
        return int(text)
    return {"t": True, "f": False}.get(text, text) if column.type == "boolean" else text


def parse_key(text: str) -> Json:
    """Numbers stay as they were written, since a float would lose digits."""
    try:
        key = json.loads(text.removeprefix("\ufeff"), parse_int=str, parse_float=str, parse_constant=str)
    except (ValueError, RecursionError):
        key = None
    if not isinstance(key, dict) or not key:
        raise bad_parameter("key", 'expected a JSON object with the columns of the primary key, such as {"id": 7}')
    return key


def key_texts(key: Json, columns: Sequence[Column]) -> list[str]:
    """The key's values in the order of `columns`, as PostgreSQL takes them in."""
    names = [column.name for column in columns]
    if set(key) != set(names):
        given = ", ".join(ascii(name)[1:-1] for name in key)
        raise bad_parameter("key", f"the primary key is ({', '.join(names)}), not ({given})")
    return [_text(name, key[name]) for name in names]


def _text(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        raise bad_parameter("key", f"{name} must be a string, a number or a boolean")
    if re.search("[\0\ud800-\udfff]", value):
        raise bad_parameter("key", f"{name} holds a character that PostgreSQL cannot store")
    return value
