"""The trigger functions in C that come with PostgreSQL and its contrib modules. None of them touches another table."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lineage.analysis.effects.changes import Row
from lineage.analysis.values import Value, computed

_Setter = Callable[[Sequence[str], Row], Row]  # from the trigger's arguments and NEW, to the columns that it sets


def _text_search(skipped: int) -> _Setter:
    """`(target, configuration, column, ...)`. In one of the two functions, a column holds the configuration."""

    def setter(arguments: Sequence[str], new: Row) -> Row:
        operands = [new[name] for name in arguments[skipped:] if name in new]
        return {name: computed("TO_TSVECTOR", operands) for name in arguments[:1]}

    return setter


def _stamping(function: str) -> _Setter:
    return lambda arguments, _: dict.fromkeys(arguments[:1], Value(transformation=function))


def _numbering(arguments: Sequence[str], new: Row) -> Row:
    """`(column, sequence, ...)`. A value that is neither null nor 0 stays."""
    return {name: computed("NEXTVAL", [new[name]]) for name in arguments[::2] if name in new}


SETTERS: dict[str, _Setter] = {
    "tsvector_update_trigger": _text_search(2),
    "tsvector_update_trigger_column": _text_search(1),
    "moddatetime": _stamping("NOW"),
    "insert_username": _stamping("CURRENT_USER"),
    "autoinc": _numbering,
}
SETTING_NOTHING = frozenset({"suppress_redundant_updates_trigger", "triggered_change_notification", "lo_manage"})
