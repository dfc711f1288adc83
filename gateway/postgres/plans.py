"""What the tracker must know of a text before it is forwarded, worked out once for texts that look alike."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lineage import sqltext
from lineage.sqltext import Command, ConfigCall, Deallocate, Discard, Execute, Prepare, SetConfig

_CACHED_TEXTS = 4096
_CACHED_TEXT_BYTES = 4096
_SAME_DIGIT = bytes.maketrans(b"123456789", b"0" * 9)
_DIGIT_IN_DOLLAR_TAG = re.compile(rb"\$[^\s$\d]*\d[^\s$]*\$")  # the one place where a digit decides how text splits


@dataclass(frozen=True, slots=True)
class Plan:
    """The statements of one text."""

    count: int
    quiet: tuple[bool, ...]  # for each: it leaves the reported query id unchanged
    commands: tuple[Command | None, ...] = ()  # empty unless one of them concerns prepared statements
    config_calls: tuple[ConfigCall, ...] = ()  # the `set_config` calls that take parameters
    sets: bool = False  # one of them changes a setting
    plain: bool = False  # It is one statement, and the tracker has nothing more to do for it.


UNREAD = Plan(1, (False,))  # a text that is unknown, or too long to read

_plans: dict[bytes, Plan] = {}


def known(text: bytes) -> Plan | None:
    """The plan of a UTF-8 text that holds no secret, if one like it has been read with standard strings."""
    return _plans.get(text.translate(_SAME_DIGIT)) if len(text) <= _CACHED_TEXT_BYTES else None


def read(text: bytes, backslash: bool) -> tuple[bytes, Plan]:
    """The text as it may be journalled, with its secrets masked, and its plan. Nothing, if it is UNREAD."""
    if not backslash and (plan := known(text)):
        return text, plan
    sql = text.decode(errors="replace")
    if sqltext.has_too_many_tokens(sql, "postgres", backslash):
        return b"", UNREAD
    if sqltext.may_hold_secret(text):
        sql = sqltext.mask_secrets(sql, "postgres", backslash)
        return sql.encode(), _plan(sql, backslash)
    plan = _plan(sql, backslash)
    same_for_any_digits = not (plan.commands or plan.config_calls or backslash)
    if same_for_any_digits and len(text) <= _CACHED_TEXT_BYTES and not _DIGIT_IN_DOLLAR_TAG.search(text):
        if len(_plans) >= _CACHED_TEXTS:
            _plans.clear()
        _plans[text.translate(_SAME_DIGIT)] = plan
    return text, plan


def _plan(sql: str, backslash: bool) -> Plan:
    classified = sqltext.classify(sql, "postgres", backslash)
    commands = tuple(command for command, _ in classified)
    names_statements = any(isinstance(command, Prepare | Execute | Deallocate | Discard) for command in commands)
    calls = [call for command in commands if isinstance(command, SetConfig) for call in command.calls]
    config_calls = tuple(filter(_parameters_of, calls))
    return Plan(
        len(classified),
        tuple(quiet for _, quiet in classified),
        commands if names_statements else (),
        config_calls,
        sets=any(isinstance(command, sqltext.Set | sqltext.Reset | Discard | SetConfig) for command in commands),
        plain=len(classified) == 1 and not names_statements and not config_calls,
    )


def is_followed(setting: str) -> bool:
    """Whether a setting's value may be journalled from a Bind. Other settings often hold tokens."""
    return setting == "search_path" or setting.startswith("lineage.")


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
