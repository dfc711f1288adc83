"""The statements that change run-time parameters: SET, RESET, and queries that call `set_config`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from lineage.sqltext.cursor import TokenCursor
from lineage.sqltext.lexer import ASCII_LOWER, NOTHING, Token
from lineage.sqltext.literals import quote_name, string_value
from lineage.sqltext.values import Command, ConfigCall, Reset, Set, SetConfig, UntrackedCommand

_SPELLED_OUT = {
    ("session", "authorization"): "session_authorization",
    ("time", "zone"): "timezone",
    ("transaction", "isolation", "level"): "transaction_isolation",
    ("schema",): "search_path",
    ("names",): "client_encoding",
    ("role",): "role",
}
_ISOLATION_LEVELS = (("serializable",), ("repeatable", "read"), ("read", "committed"), ("read", "uncommitted"))
_SELECT_CLAUSES = frozenset(
    {"from", "where", "having", "group", "limit", "offset", "fetch", "union", "intersect", "except", "into"}
)
_TEXT_TYPES = frozenset({"text", "varchar", "bool", "boolean"})
_TRUTH = {"t": True, "true": True, "y": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"f": False, "false": False, "n": False, "no": False, "off": False, "0": False}
_LONGEST_CONSTANT = 12  # tokens, as in `CAST(($1) AS text)`


def isolation_level(cursor: TokenCursor) -> str | None:
    level = None
    while cursor.seek("isolation", "level"):  # the last one counts
        level = next((" ".join(words) for words in _ISOLATION_LEVELS if cursor.accept(*words)), level)
    return level


def read_set(cursor: TokenCursor) -> Command:
    """What follows SET."""
    local = _scope(cursor) == "local"
    if cursor.peek(1).key != ".":
        if cursor.accept("transaction"):
            return _set_isolation(cursor, "transaction_isolation", local=True)
        if cursor.accept("session", "characteristics"):
            return _set_isolation(cursor, "default_transaction_isolation", local=local)
    name = _spelled_out(cursor)
    if name is None:
        name = parameter_name(cursor)
        if not (cursor.accept("=") or cursor.accept("to")):
            return UntrackedCommand()
    elif not cursor.accept("="):
        cursor.accept("to")
    if cursor.done or cursor.accept("default") or (name == "timezone" and cursor.accept("local")):
        return Set(name, None, local)
    values = _values(cursor)
    return Set(name, ", ".join(map(quote_name, values) if name == "search_path" else values), local)


def read_reset(cursor: TokenCursor) -> Command:
    """What follows RESET."""
    if cursor.accept("all"):
        return Reset(None)
    _scope(cursor)
    return Reset(_spelled_out(cursor) or parameter_name(cursor))


def parameter_name(cursor: TokenCursor) -> str:
    """The names of parameters ignore case, even when quoted."""
    return ".".join(cursor.dotted_name()).translate(ASCII_LOWER)


def _scope(cursor: TokenCursor) -> str:
    if cursor.peek().key in ("local", "session") and cursor.peek(1).key not in (
        ".",
        "authorization",
        "characteristics",
    ):
        return cursor.take().key
    return ""


def _spelled_out(cursor: TokenCursor) -> str | None:
    if cursor.peek(1).key == ".":
        return None
    return next((name for words, name in _SPELLED_OUT.items() if cursor.accept(*words)), None)


def _set_isolation(cursor: TokenCursor, name: str, *, local: bool) -> Command:
    level = isolation_level(cursor)
    return Set(name, level, local) if level else UntrackedCommand()


def _values(cursor: TokenCursor) -> list[str]:
    values: list[list[str]] = [[]]
    while not cursor.done:
        if cursor.accept(","):
            values.append([])
        else:
            values[-1].append(cursor.name() or _constant_text(cursor.take(), cursor.backslash))
    return ["".join(parts) for parts in values]


def _constant_text(token: Token, backslash: bool) -> str:
    if token.kind == "string":
        return string_value(token, backslash)
    if token.text.isdigit() and len(token.text) < 10:
        return str(int(token.text))  # the server reads an integer, so 007 is 7
    return "" if token.key == "+" else token.text


class Call(NamedTuple):
    """A call of `set_config`, as indexes into its statement's code."""

    start: int
    end: int
    arguments: list[range]
    nested: bool  # inside brackets, as in `coalesce(a, set_config(...))`, so it may not run


def set_config_calls(code: list[Token]) -> Iterator[Call]:
    """Each call, in the order in which they close."""
    levels: list[list[int]] = []  # for each open bracket, its index and those of its commas
    for index, token in enumerate(code):
        if token.key in ("(", "["):
            levels.append([index])
        elif token.key == "," and levels:
            levels[-1].append(index)
        elif token.key in (")", "]") and levels:
            marks = levels.pop()
            start = _set_config_start(code, marks[0])
            if start is not None and len(marks) == 3:
                arguments = [range(left + 1, right) for left, right in zip(marks, [*marks[1:], index], strict=True)]
                yield Call(start, index + 1, arguments, nested=bool(levels))


def _set_config_start(code: list[Token], bracket: int) -> int | None:
    if bracket < 2 or (code[bracket - 1].key or code[bracket - 1].text) not in ("set_config", '"set_config"'):
        return None
    if code[bracket - 2].key != ".":
        return bracket - 1
    return bracket - 3 if code[bracket - 3].text.strip('"').lower() == "pg_catalog" else None


def read_set_config(cursor: TokenCursor) -> SetConfig | None:
    """The calls in a query. One is certain to run when it is an output of a SELECT that has no other clause."""
    code = cursor.code
    calls = list(set_config_calls(code)) if any("set_config" in (token.key or token.text) for token in code) else []
    if not calls:
        return None
    outputs = _bare_outputs(code)
    certain = [not call.nested and call.start in outputs for call in calls]
    only = all(certain) and len(calls) == len(outputs) and all(_is_alias(code, call, outputs) for call in calls)
    only = only and not any(token.key in ("select", "table") for token in code[1:])  # a subquery may read a table
    return SetConfig(tuple(_config_call(cursor, *pair) for pair in zip(calls, certain, strict=True)), only)


def _bare_outputs(code: list[Token]) -> dict[int, int]:
    """The start and end of each output of a SELECT without clauses. `SELECT * FROM f()` counts as `SELECT f()`."""
    if code[0].key != "select":
        return {}
    start = 3 if [token.key for token in code[1:3]] == ["*", "from"] else 1
    outputs, depth = {}, 0
    for index in range(start, len(code)):
        key = code[index].key
        depth += (key in ("(", "[")) - (key in (")", "]"))
        if not depth and key in _SELECT_CLAUSES and code[index - 1].key != "as":
            return {}
        if not depth and key == ",":
            outputs[start], start = index, index + 1
    return outputs | {start: len(code)}


def _is_alias(code: list[Token], call: Call, outputs: dict[int, int]) -> bool:
    rest = code[call.end : outputs[call.start]]
    return len(rest) <= 1 or (len(rest) == 2 and rest[0].key == "as")


def _config_call(cursor: TokenCursor, call: Call, certain: bool) -> ConfigCall:
    name, value, local = (argument_value(cursor, argument) for argument in call.arguments)
    if isinstance(name, str):
        name = name.translate(ASCII_LOWER)
        if "." in name and _constant(cursor.code, call.arguments[1]).key == "null":
            value = ""  # NULL resets, and a custom parameter then shows as empty
    if isinstance(local, str):
        return ConfigCall(name, value, _TRUTH.get(local.strip().lower()), certain)
    word = _constant(cursor.code, call.arguments[2]).key
    return ConfigCall(name, value, word == "true" if word in ("true", "false") else local, certain)


def plain_values(code: list[Token], command: Command | None) -> list[Token]:
    """The strings that a SET, or each call of `set_config`, takes as they are. Empty, unless every value is one."""
    if isinstance(command, Set) and command.name != "search_path":
        is_plain = command.value is not None and code[-2].key in ("=", "to") and code[-1].kind == "string"
        return code[-1:] if is_plain and command.value == string_value(code[-1]) else []
    if isinstance(command, SetConfig):
        strings = [_constant(code, call.arguments[1]) for call in set_config_calls(code)]
        return strings if all(token.kind == "string" for token in strings) else []
    return []


def with_values(command: Command | None, values: Sequence[str]) -> Command | None:
    """The command as it would be if its `plain_values` were these."""
    if isinstance(command, Set):
        return Set(command.name, values[0], command.local)
    assert isinstance(command, SetConfig)
    calls = (replace(call, value=value) for call, value in zip(command.calls, values, strict=True))
    return SetConfig(tuple(calls), command.only)


def argument_value(cursor: TokenCursor, argument: range) -> str | int | None:
    """A string's value, the number of a parameter, or None for any other expression."""
    token = _constant(cursor.code, argument)
    if token.kind == "string":
        return string_value(token, cursor.backslash)
    return int(token.text[1:]) if token.kind == "parameter" and len(token.text) < 10 else None


def _constant(code: list[Token], argument: range) -> Token:
    """The one token that an argument holds, apart from brackets and casts that change nothing. Otherwise NOTHING."""
    if len(argument) > _LONGEST_CONSTANT:
        return NOTHING
    rest = [
        code[i]
        for i in argument
        if code[i].key not in _TEXT_TYPES and code[i].key not in ("(", ")", "::", "cast", "as")
    ]
    return rest[0] if len(rest) == 1 else NOTHING
