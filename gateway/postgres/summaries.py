"""What the tracker must know of an SQL text before it is forwarded, worked out once for texts that look alike."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lineage import sqltext
from lineage.sqltext import Command, ConfigCall, Deallocate, Discard, Execute, Prepare, SetConfig
from lineage.sqltext.catalog_queries import CATALOG_HINTS
from lineage.sqltext.outlines import is_reliable, outline

_SETTINGS_OF_LINEAGE = frozenset({"search_path", "role", "session_authorization", "session_replication_role"})
_CACHED_TEXTS = 4096
_CACHED_TEXT_BYTES = 4096
_LOOKED_UP_BYTES = 32 * 1024  # A text with a long question may still have a short outline.
_ZERO_FOR_EVERY_DIGIT = bytes.maketrans(b"123456789", b"0" * 9)
_DIGIT_IN_DOLLAR_TAG = re.compile(r"\$[^ \t\n\r\f$0-9]*[0-9][^ \t\n\r\f$]*\$")


@dataclass(frozen=True, slots=True)
class TextSummary:
    """The statements of one text."""

    count: int
    reports_id: tuple[bool, ...]  # for each: false for a session or catalog statement, which leaves the last id alone
    commands: tuple[Command | None, ...] = ()  # empty unless one of them concerns prepared statements
    config_calls: tuple[ConfigCall, ...] = ()  # the `set_config` calls that take parameters
    changes_settings: bool = False
    ordinary: bool = False  # It is one statement, and needs no event but its own and its outcome's.


UNREAD = TextSummary(1, (True,))  # of a text that is unknown, or too long to read

_by_pattern: dict[bytes, TextSummary] = {}  # `WHERE id = 17` and `WHERE id = 42` share the key `WHERE id = 00`
_by_text: dict[bytes, TextSummary] = {}  # for the texts in which a digit may change the summary
_by_outline: dict[bytes, TextSummary] = {}  # `WHERE name = 'Ada'` and `WHERE name = 'Grace'` share this key


def cached(text: bytes) -> TextSummary | None:
    """The summary of a UTF-8 text that holds no secret, if one like it has been read with standard strings."""
    if len(text) > _LOOKED_UP_BYTES:
        return None
    pattern = text.translate(_ZERO_FOR_EVERY_DIGIT)
    return _by_pattern.get(pattern) or _by_text.get(text) or _by_outline.get(outline(pattern) or b"")


def clear_cache() -> None:
    _by_pattern.clear()
    _by_text.clear()
    _by_outline.clear()


def read(text: bytes, backslash: bool) -> tuple[bytes, TextSummary]:
    """The text as it may be journalled, with its secrets masked, and its summary. No text, if it is UNREAD."""
    if not backslash and (summary := cached(text)):
        return text, summary
    sql = text.decode(errors="replace")
    if sqltext.has_too_many_tokens(sql, "postgres", backslash):
        return b"", UNREAD
    if sqltext.may_hold_secret(text) and (masked := sqltext.mask_secrets(sql, "postgres", backslash)) != sql:
        return masked.encode(), _summarise(masked, backslash)
    summary = _summarise(sql, backslash)
    if not backslash and len(text) <= _LOOKED_UP_BYTES:
        _remember(text, sql, summary)
    return text, summary


def _remember(text: bytes, sql: str, summary: TextSummary) -> None:
    if len(_by_pattern) + len(_by_text) + len(_by_outline) >= _CACHED_TEXTS:
        clear_cache()
    if _digits_may_matter(sql.lower(), summary):
        _keep(_by_text, text, summary)
        return
    pattern = text.translate(_ZERO_FOR_EVERY_DIGIT)
    if (key := outline(pattern)) and is_reliable(pattern):
        _keep(_by_outline, key, summary)
    if not sqltext.may_hold_secret(text):
        _keep(_by_pattern, pattern, summary)


def _keep(cache: dict[bytes, TextSummary], key: bytes, summary: TextSummary) -> None:
    if len(key) <= _CACHED_TEXT_BYTES:
        cache[key] = summary


def _digits_may_matter(sql: str, summary: TextSummary) -> bool:
    """Whether the same text with other digits could have another summary. Digits matter where names are compared:

    EXECUTE p1                                      the summary holds the name
    SELECT $a1$ ; $a2$ ; $a1$                       the tags decide where the string ends, and so the statement
    WITH t1 AS (TABLE pg_class) SELECT * FROM t1    a catalog query, but not if it ends in the real table t2
    SELECT * FROM U&"\\0070g_class"                  an escape spells the name
    """
    if summary.commands or summary.config_calls or "u&" in sql or _DIGIT_IN_DOLLAR_TAG.search(sql):
        return True
    return "with" in sql and any(hint in sql for hint in CATALOG_HINTS)


def _summarise(sql: str, backslash: bool) -> TextSummary:
    statements = sqltext.classify(sql, "postgres", backslash)
    commands = tuple(statement.command for statement in statements)
    names_statements = any(isinstance(command, Prepare | Execute | Deallocate | Discard) for command in commands)
    calls = [call for command in commands if isinstance(command, SetConfig) for call in command.calls]
    config_calls = tuple(filter(_parameters_of, calls))
    return TextSummary(
        len(statements),
        tuple(not statement.session_or_catalog for statement in statements),
        commands if names_statements else (),
        config_calls,
        changes_settings=any(isinstance(each, sqltext.Set | sqltext.Reset | Discard | SetConfig) for each in commands),
        ordinary=len(statements) == 1 and not names_statements and not config_calls,
    )


def is_followed(setting: str) -> bool:
    """Whether a setting's value may be journalled from a Bind. Other settings often hold tokens."""
    return setting in _SETTINGS_OF_LINEAGE or setting.startswith("lineage.")


def config_parameters(calls: Sequence[ConfigCall], values: Sequence[str | None]) -> dict[str, str | None]:
    """The Bind values that give a label or the search path to `set_config`, by position."""
    known = dict(enumerate(values, start=1))
    kept: dict[str, str | None] = {}
    for call in calls:
        name = known.get(call.name) if isinstance(call.name, int) else call.name
        if name is not None and is_followed(name.lower()):
            kept |= {str(position): known[position] for position in _parameters_of(call) if position in known}
    return kept


def _parameters_of(call: ConfigCall) -> list[int]:
    return [part for part in (call.name, call.value, call.local) if type(part) is int]
