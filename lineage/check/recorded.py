"""The text of a recorded statement, and what can be said of one that cannot be resolved again."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from lineage import sqltext
from lineage.analysis.repair.keywords import words
from lineage.check.catalog_copy import CatalogCopy
from lineage.check.edits import Edits, shown
from lineage.check.values import Finding, RecordedStatement
from lineage.model.names import Dialect, TableName

_WRAPPER = re.compile(r"(?i)\s*(declare|execute|prepare)\b")
_PIECE = re.compile(r'"(?:[^"]|"")*+"|[\w$]+|\S')
# A value may follow one of these, and none of them is a value.
_KEYWORDS = words(
    """all and any as asc at between both by case collate current day desc distinct else end escape except fetch filter
    following for from group having hour ilike in intersect into is join leading left like limit minute month not nulls
    offset on or order over placing preceding range returning right rows second select set similar then to trailing
    union using values when where window with year zone"""
)
_BEFORE_NUMBER = words("first limit next offset")


def text_of(statement: RecordedStatement, dialect: Dialect) -> str:
    """That of a cursor or a prepared statement is the query within."""
    sql = unmasked(statement.masked, dialect) if statement.sql == statement.masked else statement.sql
    if _WRAPPER.match(statement.masked):
        match sqltext.statements(sql, dialect)[0].command:
            case sqltext.Prepare(statement=inner) | sqltext.Declare(statement=inner) | sqltext.ExecuteImmediate(inner):
                return inner.sql
    is_wrapped = "execute" in sql.lower() and "execute" not in statement.masked.lower()
    return unmasked(statement.masked, dialect) if is_wrapped else sql


def unmasked(masked: str, dialect: Dialect) -> str:
    """A text that can be parsed, with a string of no known value for each `?`.

    PostgreSQL also has operators such as `?` and `?|`. In `WHERE tags ? ?`, the first stands between two values.
    """
    pieces = list(_PIECE.finditer(masked))
    texts, end, after_value = [*(each[0].lower() for each in pieces), "", ""], 0, False
    parts: list[str] = []
    for at, piece in enumerate(pieces):
        text = texts[at]
        is_operator = text == "?" and dialect == "postgres" and _is_operator(texts, at, after_value=after_value)
        if text == "?" and not is_operator:
            is_number = texts[at - 1] in _BEFORE_NUMBER
            parts += (masked[end : piece.start()], " 1 " if is_number else " '?' ")
            end = piece.end()
        after_value = text in (")", "]") or (_starts_value(text) and text != "(" and not is_operator)
    return "".join([*parts, masked[end:]])


def _is_operator(texts: list[str], at: int, *, after_value: bool) -> bool:
    """Whether the `?` at this place is one. In `date ? AND` it follows a word, but no value comes next."""
    following = texts[at + 2] if texts[at + 1] in ("|", "&") and texts[at + 2] != "|" else texts[at + 1]
    is_typed_literal = texts[at - 1] in ("date", "interval", "time", "timestamp") and following[:1] not in "?$"
    return (after_value or texts[at - 1] == "@") and _starts_value(following) and not is_typed_literal


def _starts_value(text: str) -> bool:
    return text in ("?", "(") or (text[:1] in '"$_' and text != "") or (text[:1].isalnum() and text not in _KEYWORDS)


def by_stored_lineage(
    statement: RecordedStatement, edited: Mapping[str, TableName], before: CatalogCopy, after: CatalogCopy, edits: Edits
) -> Iterator[Finding]:
    """`edited` has the relations that the migration touches, by their datasets."""
    for dataset in sorted(statement.named.keys() & edited.keys()):
        table, named = edited[dataset], statement.named[dataset]
        if (old := before.relation(table)) is None:
            continue
        new = after.relation(table)
        for edit in (each for each in edits.made if each.key == table):
            if edit.column is None or edit.column in named:
                subject = shown(table, edit.column) if edit.column else shown(table)
                is_gone = new is None or (edit.column in old.columns and edit.column not in new.columns)
                yield Finding(is_gone, f"it uses {subject} (the migration {edit.description})", edit.line)
            elif dataset in statement.starred:
                yield Finding(
                    False, f"it uses every column of {shown(table)} (the migration {edit.description})", edit.line
                )
