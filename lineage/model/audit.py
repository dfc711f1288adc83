"""The reply of an audit. docs/audit.md describes each member."""

from __future__ import annotations

from typing import Literal, get_args

from lineage.model.execution import StatementStatus
from lineage.model.lineage import JsonValue
from lineage.model.record import Timestamp

How = Literal["returned", "copied", "used"]
HOWS: tuple[How, ...] = get_args(How)


class Access(JsonValue, frozen=True, kw_only=True):
    """One statement's contact with the values of one audited column."""

    query_id: str
    timestamp: Timestamp
    user: str
    role: str | None
    user_id: str | None
    agent_pipeline: list[str]
    user_question: str | None
    rows: int | None
    column: str | None  # None if the viewer may not see it, as in `through`
    how: How
    through: list[str | None]
    status: StatementStatus
    tenant_id: str
    consumer: str | None
    answer_id: str | None
    inferred: bool = False  # Only a definition, such as a trigger's, says that the values got there.


class BlindSpot(JsonValue, frozen=True):
    """Something that could not be seen into, and behind which there may be more that belongs in the answer."""

    code: str
    detail: str
    query_id: str | None = None
    node: str | None = None
    line: int | None = None  # in a check: of the migration


class Audit(JsonValue, frozen=True, kw_only=True):
    accesses: list[Access]
    next_cursor: str | None
    blind_spots: list[BlindSpot]
    blind_spots_truncated: bool
    complete_since: Timestamp | None
    pending: int
    warnings: list[str]
