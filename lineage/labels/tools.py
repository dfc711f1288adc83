"""The comments that dbt and BI tools add to their SQL: which tool, for whom, and for what model or dashboard."""

from __future__ import annotations

import json
import re
from typing import Any

from lineage.labels.claims import storable

_LONGEST_COMMENT = 32_000
_LONGEST_VALUE = 512
_METABASE = re.compile(r"Metabase(?:::|\Z)")
_SUPERSET = re.compile(r"\[SQL LAB\](?: ++(?!\d{4}-\d\d-\d\d)(\S+))?")
_REDASH = re.compile(r"(?:^|, )(?:Query Hash|Job ID|Task ID): ")
_MODE_REPORT = re.compile(r"https://(?:[\w-]++\.)?mode(?:analytics)?\.com/(?:[^/]++/reports/([^/?#]+))?")
_LOOKER = "Looker Query Context"
_HEX = "Hex query metadata:"

_ClientFields = dict[str, object]


def tool_client(comment: str) -> dict[str, str]:
    """What a tool's comment says of the client; nothing for any other comment."""
    if len(comment) > _LONGEST_COMMENT or not (found := _from_text(comment) or _from_json(comment)):
        return {}
    values = {key: str(value) for key, value in found.items() if type(value) in (str, int)}
    return {key: storable(value[:_LONGEST_VALUE]) for key, value in values.items() if value}


def _from_text(comment: str) -> _ClientFields:
    """Tools that sign their comment in words, as in `Metabase:: userID: 12 queryType: MBQL`."""
    if _METABASE.match(comment):
        user, dashboard = _first_group(comment, r"\buserID: (\d+)"), _first_group(comment, r"\bdashboardID: (\d+)")
        return {"tool": "metabase", "tool_user": user, "dashboard": dashboard}
    if superset := _SUPERSET.match(comment):
        return {"tool": "superset", "tool_user": superset[1]}
    if ": " in comment and _REDASH.search(comment):  # The search alone would be slow on every label's comment.
        return {"tool": "redash", "tool_user": _first_group(comment, r"(?:^|, )Username: ([^,]+)")}
    if comment.startswith(_LOOKER):
        context = _json_object(comment.removeprefix(_LOOKER).strip("' "))
        return {"tool": "looker", "tool_user": context.get("user_id"), "dashboard": context.get("dashboard_id")}
    if comment.startswith(_HEX):
        metadata = _json_object(comment.removeprefix(_HEX))
        return {"tool": "hex", "tool_user": metadata.get("user_email"), "dashboard": metadata.get("project_id")}
    return {}


def _from_json(comment: str) -> _ClientFields:
    """Tools whose whole comment is JSON, as in `{"app": "dbt", "node_id": "model.shop.sales"}`."""
    if not comment.startswith("{"):
        return {}
    fields = _json_object(comment)
    if fields.get("app") == "dbt":
        return {"tool": "dbt", "model": fields.get("node_id")}
    if isinstance(origins := fields.get("tableau-query-origins"), dict):
        dashboard = origins.get("dashboard-luid") or origins.get("workbook-luid")
        return {"tool": "tableau", "tool_user": origins.get("user-luid"), "dashboard": dashboard}
    if report := _MODE_REPORT.match(str(fields.get("url"))):
        return {"tool": "mode", "tool_user": fields.get("email") or fields.get("user"), "dashboard": report[1]}
    return {}


def _first_group(comment: str, pattern: str) -> str | None:
    match = re.search(pattern, comment)
    return match and match[1]


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
