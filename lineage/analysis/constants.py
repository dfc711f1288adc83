"""The values that are known without any data. They decide branches, and spell the text of dynamic SQL.

They come from literals, so nothing here may reach a record: no repr shows them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

from lineage.analysis.repair.keywords import RESERVED
from lineage.analysis.types import Type
from lineage.analysis.values import Value
from lineage.sqltext.literals import quote_name

MAX_ALTERNATIVES = 64
MAX_TEXT_LENGTH = 100_000


class Unknown(Enum):
    UNKNOWN = 0


NOT_KNOWN = Unknown.UNKNOWN


@dataclass(frozen=True, slots=True, repr=False)
class Template:
    """Text in which data can only be a literal, as in `'... WHERE id = ' || quote_literal(id)`."""

    pieces: tuple[str | Value, ...]  # Its whole text is not known, so it decides no comparison.


@dataclass(frozen=True, slots=True, repr=False)
class Array:
    items: tuple[Constant, ...]
    first: int = 1  # the subscript of the first item; TG_ARGV starts at 0


@dataclass(frozen=True, slots=True, repr=False)
class Record:
    names: tuple[str | None, ...]
    items: tuple[Constant, ...]


Constant = str | int | bool | Template | Array | Record | Unknown | None  # None is NULL
Constants = tuple[Constant, ...]  # each value that something may have

ANY: Constants = (NOT_KNOWN,)
NULL: Constants = (None,)

_KEPT_AS: dict[str, type] = {
    **dict.fromkeys(("text", "varchar", "name"), str),
    **dict.fromkeys(("int2", "int4", "int8"), int),
    "bool": bool,
}
_SPECIFIER = re.compile(r"%(?:([1-9][0-9]{0,3})\$)?(.?)", re.S)


def one_of(alternatives: Iterable[Constant]) -> Constants:
    found = tuple(dict.fromkeys(alternatives))
    return ANY if NOT_KNOWN in found or len(found) > MAX_ALTERNATIVES else found


def converted(constant: Constant, data_type: Type | None) -> Constant:
    """A constant after a cast or an assignment. Only the conversions that change nothing are followed."""
    if constant is None or data_type is None:
        return constant
    if isinstance(constant, Array):
        items = tuple(converted(item, data_type.element) for item in constant.items)
        return Array(items, constant.first) if data_type.name == "array" else NOT_KNOWN
    if isinstance(constant, Record):
        return constant if data_type.name == "record" else NOT_KNOWN
    if data_type.name == "regclass" and isinstance(constant, str | Template):
        return Template(pieces_of(constant))  # Its text names the same table, perhaps in another spelling.
    kept = _KEPT_AS.get(data_type.name)
    if kept is str and type(constant) is int:
        constant = str(constant)
    if kept is str and isinstance(constant, str) and data_type.modifiers:
        limit = data_type.modifiers[0]
        return constant if limit.isdigit() and len(constant) <= int(limit) else NOT_KNOWN
    return constant if type(constant) is kept or (kept is str and isinstance(constant, Template)) else NOT_KNOWN


def field_of(row: Constant, name: str) -> Constant:
    return row.items[row.names.index(name)] if isinstance(row, Record) and name in row.names else NOT_KNOWN


def pieces_of(text: str | int | Template) -> tuple[str | Value, ...]:
    return text.pieces if isinstance(text, Template) else (str(text),)


def concatenated(operands: Sequence[Constant]) -> Constant:
    pieces: list[str | Value] = []
    for operand in operands:
        if not isinstance(operand, str | int | Template) or isinstance(operand, bool):
            return None if all(each is None or isinstance(each, str | Template) for each in operands) else NOT_KNOWN
        pieces += pieces_of(operand)
    if sum(len(piece) if isinstance(piece, str) else 1 for piece in pieces) > MAX_TEXT_LENGTH:
        return NOT_KNOWN
    return Template(tuple(pieces)) if Template in map(type, operands) else "".join(map(str, pieces))


def quoted_identifier(name: Constant) -> Constant:
    if not isinstance(name, str | int) or isinstance(name, bool):
        return None if name is None else NOT_KNOWN
    text = str(name)
    return f'"{text}"' if text.islower() and text.upper() in RESERVED["postgres"] else quote_name(text)


def quoted_literal(text: str | int) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def formatted(pattern: str, count: int, argument: Callable[[int, str], Constant]) -> Constant:
    """PostgreSQL's `format`. `argument` gives the text for a position and its specifier: s, I or L."""
    parts: list[Constant] = []
    end = position = 0
    for specifier in _SPECIFIER.finditer(pattern):
        parts.append(pattern[end : specifier.start()])
        end = specifier.end()
        if specifier[0] == "%%":
            parts.append("%")
            continue
        position = int(specifier[1] or position + 1)
        if specifier[2] not in ("s", "I", "L") or position > count:
            return NOT_KNOWN
        parts.append(argument(position - 1, specifier[2]))
    return concatenated([*parts, pattern[end:]])


def equal(left: Constant, right: Constant) -> bool | Unknown | None:
    if left is None or right is None:
        return None
    return left == right if type(left) is type(right) and isinstance(left, str | int) else NOT_KNOWN


def negated(truth: Constant) -> Constant:
    return not truth if isinstance(truth, bool) else None if truth is None else NOT_KNOWN


def any_true(truths: Iterable[Constant]) -> Constant:
    """SQL's OR."""
    found = list(truths)
    if any(truth is True for truth in found):
        return True
    if all(truth is False or truth is None for truth in found):
        return None if None in found else False
    return NOT_KNOWN
