"""Qualified names, and how they are spelled when joined by dots."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

Dialect = Literal["postgres", "trino"]

_PART = re.compile(r'"((?:[^"]|"")*)"(?=\.|\Z)|([^.]*)')


class TableName(NamedTuple):
    """A relation in the engine's spelling. On Trino, `database` is the catalog."""

    database: str
    schema: str
    name: str


def dotted(*parts: str) -> str:
    """Join names with dots. A part that holds a dot, or that starts with a quote, is double-quoted."""
    return ".".join('"' + part.replace('"', '""') + '"' if "." in part or part[:1] == '"' else part for part in parts)


def split_dotted(name: str) -> list[str]:
    """The inverse of `dotted`."""
    if '"' not in name:
        return name.split(".")
    parts: list[str] = []
    position = 0
    while position <= len(name) and (match := _PART.match(name, position)):
        parts.append(match[2] if match[1] is None else match[1].replace('""', '"'))
        position = match.end() + 1
    return parts
