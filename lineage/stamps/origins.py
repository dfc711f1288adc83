"""Which part of a statement gave a field its value.

    INSERT INTO prices SELECT id, price FROM offers ON CONFLICT (id) DO UPDATE SET price = 0

This statement's lineage says that `price` comes from `offers`, but that holds only for the rows that it inserted. The
trigger has noted what happened to each row, and so tells us which branch ran.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from lineage.model.execution import Json
from lineage.model.names import split_dotted
from lineage.stamps.history import Change

_FROM_OUTPUT = ("kind", "transformation", "expression", "inputs")
LINEAGE_MEMBERS = (*_FROM_OUTPUT, "via")

_UPSERT = re.compile(r"\bdo\s+update\b", re.IGNORECASE)
# These can change a field that the branch which ran did not set.
_CHANGES_OTHER_FIELDS = ("trigger", "rule", "generated_column")


class _Branch(NamedTuple):
    columns: list[Json]
    via: str | None  # the function, trigger or the like that holds it


def field_lineage(record: Json, change: Change, column: str) -> Json:
    """The members of `LINEAGE_MEMBERS` if they are known, and in `possible` the candidates if several remain."""
    unknown: Json = {**dict.fromkeys(LINEAGE_MEMBERS), "possible": []}
    if change.ends_row:
        return unknown
    writes = [each for each in record["writes"] if _is_of(each, change) and _is_at_depth(each, change, record)]
    branches = [_Branch(columns, write.get("via")) for write in writes for columns in _branches(write, change, record)]
    if not any(each["kind"] in _CHANGES_OTHER_FIELDS for each in record["followed"]):
        branches = _explaining(branches, change)
    candidates: list[Json] = []
    for branch in branches:
        for output in (output for output in branch.columns if output["output"] == column):
            if (candidate := {name: output[name] for name in _FROM_OUTPUT} | {"via": branch.via}) not in candidates:
                candidates.append(candidate)
    # Where part of a routine could not be followed, that part may have made the change.
    may_be_unseen = record["coverage"] != "complete" and any(write.get("inferred") for write in writes)
    if len(candidates) == 1 and not may_be_unseen and not any(_lacks_branches(write, record) for write in writes):
        return unknown | candidates[0]
    return unknown | {"possible": candidates}


def _is_of(write: Json, change: Change) -> bool:
    return tuple(split_dotted(write["dataset"])[-2:]) == change.write.target


def _is_at_depth(write: Json, change: Change, record: Json) -> bool:
    """A stamp notes whether its write ran inside a trigger, which tells the statement's own INSERT from a trigger's."""
    if change.write.depth > 1:
        return bool(write.get("inferred"))
    return {"kind": "trigger", "name": write.get("via")} not in record["followed"]


def _branches(write: Json, change: Change, record: Json) -> list[list[Json]]:
    """The column lineage of each branch of a write that could have made this kind of change."""
    if "branches" in write:
        return [each["column_lineage"] for each in write["branches"] if each["action"] == change.operation]
    action = "update" if write["operation"] == "update" else "insert"
    return [write["column_lineage"]] if action == change.operation or _lacks_branches(write, record) else []


def _lacks_branches(write: Json, record: Json) -> bool:
    """Records of store format 1 have only the union of a write's branches."""
    is_upsert = write["operation"] == "insert" and _UPSERT.search(record["masked_sql"]) is not None
    return (is_upsert or write["operation"] == "merge") and not any("branches" in each for each in record["writes"])


def _explaining(branches: Sequence[_Branch], change: Change) -> list[_Branch]:
    """Of a MERGE's `UPDATE SET a = 1` and `UPDATE SET a = 2, b = 2`, only the second can have changed `b` too."""
    changed = {each.name for each in change.write.columns.values() if each.number in (change.changed or ())}
    fitting = [branch for branch in branches if changed <= {output["output"] for output in branch.columns}]
    return fitting or list(branches)
