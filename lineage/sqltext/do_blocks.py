"""The body of a DO block. It is a string to PostgreSQL, and no catalog keeps it, so it has to come from the statement.

DO $$ BEGIN UPDATE t SET a = 'x' WHERE b > 42; /* why */ END $$             what the client sent
DO $body$BEGIN UPDATE t SET a = '?' WHERE b > 1; END$body$                  what is journalled and analysed
DO '***'                                                                    what the record shows
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lineage.sqltext.lexer import Token, tokens
from lineage.sqltext.literals import name_value, string_value
from lineage.sqltext.normalizer import Normalizer

HIDDEN = "'***'"

_QUOTE = "$body$"
_LONGEST_BODY = 100_000  # characters; the relay reads a body while the client waits


def body_token(code: Sequence[Token], backslash: bool) -> Token | None:
    """The body of a DO block in PL/pgSQL, unless it is hidden or too long.

    Another language has other rules for its strings and comments, so we could not find them all.
    """
    if code[0].key != "do":
        return None
    rest = list(code[1:])
    for at, token in enumerate(rest[:-1]):
        if token.key == "language":
            name = rest[at + 1]
            if (string_value(name, backslash) if name.kind == "string" else name_value(name, "postgres")) != "plpgsql":
                return None
            del rest[at : at + 2]
            break
    if len(rest) != 1 or rest[0].kind != "string":
        return None
    return rest[0] if rest[0].text != HIDDEN and len(rest[0].text) <= _LONGEST_BODY else None


def neutral_body(body: str, backslash: bool) -> str | None:
    """The body without its values and comments, in quotes. None if it is not certain where its strings end."""
    code = [token for token in tokens(body, "postgres", backslash, elide=True) if token.kind != "comment"]
    if any(token.kind == "unterminated" for token in code):
        return None
    text = " ".join(Normalizer(part, "postgres").neutral() for part in _statements(code))
    quoted = f"{_QUOTE}{text}{_QUOTE}"
    return quoted if quoted.find(_QUOTE, 1) == len(_QUOTE) + len(text) else None


def with_hidden_body(sql: str) -> str:
    """A journalled DO block as its record shows it."""
    found = (token for token in tokens(sql, "postgres") if token.kind == "string" and token.text.startswith(_QUOTE))
    body = next(found, None)
    return sql[: body.start] + HIDDEN + sql[body.end :] if body else sql


def _statements(code: list[Token]) -> Iterator[list[Token]]:
    """LOOP ends a query as a semicolon does: in `... ORDER BY 1 LOOP RAISE '%', 42`, the 42 names no column."""
    start = 0
    for end, token in enumerate(code, start=1):
        if token.key in (";", "loop") or end == len(code):
            yield code[start:end]
            start = end
