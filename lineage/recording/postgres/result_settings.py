"""The settings that change what a statement returns, as they were when it ran.

The server reports them, but only just before ReadyForQuery. That is too late for the second statement here:

    SET TimeZone = 'Asia/Tokyo'; SELECT sold_at::date FROM sales

So a value that the session has set since the last ReadyForQuery counts as it was written, and any other as reported.
"""

from __future__ import annotations

from collections.abc import Mapping

from lineage.model.execution import CHANGE_RESULTS
from lineage.session.settings import SettingValues


def chosen(current: SettingValues) -> SettingValues:
    """Those that the session has set itself."""
    return {name: current[name] for name in map(str.lower, CHANGE_RESULTS) if name in current}


def in_effect(
    current: SettingValues, when_ready: SettingValues, reported: Mapping[str, str], at_login: Mapping[str, str]
) -> dict[str, str]:
    """`when_ready` is what `chosen` gave at the last ReadyForQuery. A setting whose value is not known is left out."""
    values: dict[str, str | None] = {}
    for name in CHANGE_RESULTS:
        key = name.lower()
        is_reported = current.get(key, "") == when_ready.get(key, "")
        values[name] = reported.get(name) if is_reported else current.get(key, at_login.get(name))
    if reported.get("standard_conforming_strings") == "off":
        values["standard_conforming_strings"] = "off"
    return {name: value for name, value in values.items() if value is not None}
