"""Takes secrets out of SQL before it is written anywhere.

The result is valid SQL with the same statements and names, so its lineage is that of the original.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise

from lineage.model.names import Dialect
from lineage.sqltext.cursor import TokenCursor
from lineage.sqltext.do_blocks import HIDDEN, body_token, neutral_body
from lineage.sqltext.lexer import Token, comment_body, tokens
from lineage.sqltext.literals import string_value
from lineage.sqltext.parameters import argument_value, parameter_name, set_config_calls
from lineage.sqltext.patterns import many, simple_string
from lineage.sqltext.splitting import creates_routine, pieces

_MASK = HIDDEN

# Patterns are matched against lower-cased text. Each branch starts with a plain letter, which keeps the search fast.
_WORDS = (
    r"pass(?:word|wd|phrase)|pwd|secret(?!ar)|credential|a(?:pi|ccess|uth)[-_.]?(?:key|token)|private[-_.]?key"
    r"|conninfo|dblink|crypt(?!o)"
)
_CONNECTION = r"://[^/@\s:]{0,256}+:[^@\s]{0,256}+@|postgres(?:ql)?://|jdbc:|dbname\s*+=|host=|sslmode="
_SYNTAX = (
    r"function|procedure|program\b|subscription|mapping\b|do\b(?<!\wdo)(?!\s++(?:nothing|update))"
    r"|set_config(?!\('lineage\.[^'\\]*+'\s*+,)"
    r"""|set\b\s*+(?:(?:session|local)\b\s*+)?(?!lineage\.)(?:["/-]|[^\s=.;,()]{1,256}+\s*+[./-])"""
)
_may_need_masking = re.compile(f"{_WORDS}|{_CONNECTION}|{_SYNTAX}".encode()).search
_mentions_secret_in_bytes = re.compile(f"{_WORDS}|{_CONNECTION}".encode()).search
_mentions_secret = re.compile(f"{_WORDS}|{_CONNECTION}").search
# In a comment, `model.shop.password_resets` is a name, but `password: x` and `the password is x` may give one away.
_discloses_secret = re.compile(
    rf"""(?<![\w.%/-])(?:{_WORDS})s?(?![\w%-])|(?:{_WORDS})\w{{0,64}}+["']?\s*+[=:]|{_CONNECTION}"""
).search
_lone_update = re.compile(r"\s*+update\s[^;]*+;?\s*+").fullmatch
_PAIR = re.compile(r"(?P<key>[^\s=',]++)\s*+=\s*+'" + many(r"[^'\\]++|\\.") + "'")
_PAIRS = re.compile(many(_PAIR.pattern + r"\s*+,?\s*+"))
_TRACKED = frozenset({"search_path", "role", "session_authorization", "session_replication_role", "application_name"})
_BEFORE_STATEMENT = frozenset({"begin", "then", "else", "loop"})  # in PL/pgSQL
_SETTERS = frozenset({"set", "alter", "create"})

_Edit = tuple[Token, str]  # a token, and the text that replaces it


def may_hold_secret(text: bytes) -> bool:
    """False only if `mask_secrets` would change nothing."""
    return _may_need_masking(text.lower()) is not None


def mentions_secret(content: bytes) -> bool:
    """False only if a string or comment with this content is no reason to mask anything."""
    return _mentions_secret_in_bytes(content.lower()) is not None


def mask_secrets(text: str, dialect: Dialect, backslash: bool = False) -> str:
    """Mask the strings of a statement that mentions a secret, the bodies of routines, and custom parameters' values.

    Labels and the search path are kept, in comments and in settings. A DO block keeps its code, without any value.
    """
    lowered = text.lower()
    is_plain = not (_mentions_secret(lowered) or "set_config" in lowered or "function" in lowered)
    if is_plain and _lone_update(lowered):
        return text  # `UPDATE "t" SET "a" = ...` comes here for its SET, and may have thousands of CASE arms.
    found = tokens(text, dialect, backslash, elide=True, fold=is_plain)
    edits = {token: _masked_comment(token.text) for token in found if token.kind == "comment"}
    for piece in pieces(found, len(text), dialect):
        if piece.code:
            edits.update(_statement_edits(TokenCursor(piece.code, dialect, backslash)))
            edits.update(_do_body(piece.code, backslash) if dialect == "postgres" else ())
    return _edited(text, edits)


def with_known_literals(text: str, dialect: Dialect) -> str | None:
    """A journalled statement without its comments, or None if its literals may not be those that the client sent.

    They may have been masked as secrets, or made neutral for a restart of the recorder.
    """
    found = tokens(text, dialect)
    if not found or any(token.text in (_MASK, "'?'") for token in found):
        return None
    code = [token for token in found if token.kind != "comment"]
    if not code or code[0].key == "do":
        return None
    return _edited(text, {token: " " for token in found if token.kind == "comment"}).strip()


def _edited(text: str, edits: Mapping[Token, str]) -> str:
    output: list[str] = []
    position = 0
    for token in sorted(edits, key=lambda token: token.start):
        output += text[position : token.start], edits[token]
        position = token.end
    return "".join(output) + text[position:]


def _masked_comment(comment: str) -> str:
    if not _mentions_secret(comment.lower()):
        return comment
    if _PAIRS.fullmatch(comment_body(comment)):
        return comment[:2] + _PAIR.sub(_masked_pair, comment[2:])
    if not _discloses_secret(comment.lower()):
        return comment
    return "-- ***" if comment[0] == "-" else "/* *** */"


def _masked_pair(pair: re.Match[str]) -> str:
    key = pair["key"]
    return f"{key}={_MASK}" if _mentions_secret(key.lower()) and not key.lower().startswith("note.") else pair[0]


def _statement_edits(cursor: TokenCursor) -> Iterator[_Edit]:
    code = cursor.code
    if cursor.accept("set"):
        yield from _assignment(cursor)
        return
    kept: set[Token] = set()
    if cursor.dialect == "trino" and cursor.accept("execute", "immediate") and cursor.peek().kind == "string":
        kept.add(cursor.peek())
        yield from _immediate(cursor.peek())
    hidden, labels = _set_config_arguments(cursor)
    kept |= labels
    words = " ".join([token.text for token in code if token not in labels]).lower()
    everything = _mentions_secret(words) or _holds_code_or_login(code)
    for index, token in enumerate(code):
        if token not in kept and (everything or token in hidden or _is_inline_body(code, index)):
            yield from _masked_literal(cursor, index, numbers=token in hidden)
    while code[0].key in ("alter", "create") and cursor.seek("set"):
        yield from _assignment(cursor)


def _do_body(code: list[Token], backslash: bool) -> Iterator[_Edit]:
    """Besides its literals, the body loses the bare words that are values, as in `SET app.token = abc`."""
    if (token := body_token(code, backslash)) is None:
        return
    body = string_value(token, backslash)
    edits: dict[Token, str] = {}
    for piece in pieces(tokens(body, "postgres", backslash, elide=True), len(body), "postgres"):
        keys = ["begin", *(each.key for each in piece.code)]
        starts = (at for at, pair in enumerate(pairwise(keys)) if pair[0] in _BEFORE_STATEMENT and pair[1] in _SETTERS)
        if (start := next(starts, None)) is not None:
            edits.update(_statement_edits(TokenCursor(piece.code[start:], "postgres", backslash)))
    if neutral := neutral_body(_edited(body, edits), backslash):
        follows_word = any(other.end == token.start for other in code)  # `DO$body$` would be one name.
        yield token, " " * follows_word + neutral


def _holds_code_or_login(code: list[Token]) -> bool:
    head = [token.key for token in code[:3]]
    if head[0] == "copy":
        return any(token.key == "program" for token in code)
    return head[0] == "do" or creates_routine(code) or head[1:2] == ["subscription"] or head[1:] == ["user", "mapping"]


def _is_inline_body(code: list[Token], index: int) -> bool:
    """Trino's `WITH FUNCTION ... AS $$ ... $$`."""
    return code[index].text[:2] == "$$" and code[index - 1].key == "as" and any(t.key == "function" for t in code[:12])


def _masked_literal(cursor: TokenCursor, index: int, *, numbers: bool) -> Iterator[_Edit]:
    code = cursor.code
    token, previous = code[index], code[index - 1].key
    if token.kind == "string" and previous != "language":
        yield token, token.text[0] + "''" if token.text[0] in "bBxX" else _MASK
    elif token.kind == "unterminated":
        yield token, _MASK[:-1]
    elif token.kind == "elided":
        strings = rf"(\b[xX])?{simple_string(cursor.dialect, cursor.backslash)}"
        yield token, re.sub(strings, lambda string: "X''" if string[1] else _MASK, token.text)
    elif token.kind == "number" and (numbers or (previous == "=" and _mentions_secret(code[index - 2].text.lower()))):
        yield token, _MASK
    elif previous == "password" and token.kind != "symbol" and token.key != "null" and _alters_login(code):
        # A password in the wrong quotes, or in none, is a syntax error but still a password.
        yield token, _MASK


def _alters_login(code: list[Token]) -> bool:
    return code[0].key in ("create", "alter") and code[1].key in ("role", "user", "group")


def _is_private(name: str) -> bool:
    """Applications keep tokens in custom parameters, whose names hold a dot."""
    return not name.startswith("lineage.") and ("." in name or _mentions_secret(name) is not None)


def _assignment(cursor: TokenCursor) -> Iterator[_Edit]:
    """The value after SET, where even a bare word or a quoted name is a string."""
    if cursor.peek().key in ("session", "local") and cursor.peek(1).key != ".":
        cursor.take()
    name = parameter_name(cursor)
    if name.startswith("lineage.") or name in _TRACKED or name == "schema":
        return
    if not (cursor.accept("=") or cursor.accept("to")) and cursor.peek().kind != "string":
        return
    while not cursor.done:
        token = cursor.take()
        if token.kind != "symbol":
            disclosed = token.kind != "word" and _mentions_secret(token.text.lower())
            if token.key != "default" and (_is_private(name) or disclosed):
                yield token, _MASK[:-1] if token.kind == "unterminated" else _MASK
            if cursor.code[0].key != "set" and cursor.peek().key != ",":
                return


def _set_config_arguments(cursor: TokenCursor) -> tuple[set[Token], set[Token]]:
    """The tokens of `set_config` calls that must be masked, and those that must not."""
    code = cursor.code
    kept: set[Token] = set()
    changes = [0] * (len(code) + 1)  # where hidden ranges open and close; calls may nest
    for call in set_config_calls(code):
        names, values, scopes = call.arguments
        name = argument_value(cursor, names)
        known = name.lower() if isinstance(name, str) else None
        constants = [names] if known is not None else []
        if known is None or _is_private(known):
            changes[values.start] += 1
            changes[values.stop] -= 1
        elif known.startswith("lineage.") or known in _TRACKED:
            constants.append(values)
        for argument in (*constants, scopes):
            if isinstance(argument_value(cursor, argument), str):
                kept.update(code[index] for index in argument)
    return {token for token, depth in zip(code, accumulate(changes), strict=False) if depth}, kept


def _immediate(token: Token) -> Iterator[_Edit]:
    """The string of EXECUTE IMMEDIATE is the query itself."""
    inner = string_value(token)
    if (masked := mask_secrets(inner, "trino")) != inner:
        yield token, "'" + masked.replace("'", "''") + "'"
