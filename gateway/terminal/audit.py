"""A page of an audit as lines of text."""

from __future__ import annotations

from collections.abc import Iterator

from gateway.errors import one_line
from lineage.model.audit_csv import HIDDEN
from lineage.model.execution import Json

_LONGEST_QUESTION = 200


def access_lines(page: Json) -> Iterator[str]:
    for access in page["accesses"]:
        rows = None if access["rows"] is None else f"{access['rows']:,} {'row' if access['rows'] == 1 else 'rows'}"
        who = [access["user"], access["user_id"], " > ".join(access["agent_pipeline"]), access["consumer"]]
        notes = [rows, access["status"] != "ok" and access["status"], access.get("inferred") and "inferred"]
        facts = " · ".join(filter(None, [*who, *notes]))
        yield one_line(f"{access['timestamp']} {access['query_id']} {access['how']} · {facts}")
        yield "  " + one_line(" > ".join(name or HIDDEN for name in (access["column"], *access["through"])))
        if question := one_line(access["user_question"] or ""):
            yield f"  {question[:_LONGEST_QUESTION]}{' …' if len(question) > _LONGEST_QUESTION else ''}"
    if page["next_cursor"]:
        yield f"There is more: --cursor {page['next_cursor']}"
    elif not page["accesses"]:
        yield "No recorded statement matches."


def caveats(page: Json) -> Iterator[str]:
    """What the audit may leave out."""
    if page["complete_since"]:
        yield f"Records go back to {page['complete_since']}."
    for spot in page["blind_spots"]:
        yield one_line(f"Blind spot: {spot.get('query_id', '')} {spot['code']}: {spot['detail']}")
    if page["blind_spots_truncated"]:
        yield "There are more blind spots. A shorter time, by --since and --until, shows them."
    behind = [f"{page['pending']:,} statements are not recorded yet, and may be missing."] if page["pending"] else []
    for warning in (*page["warnings"], *behind):
        yield f"Warning: {one_line(warning)}"
