"""An answer: all the statements that an agent sent for one question. docs/api.md describes each member."""

from __future__ import annotations

from typing import Literal

from lineage.model.execution import Execution
from lineage.model.lineage import Coverage, Json, JsonValue
from lineage.model.record import Timestamp


def gave_result(run: Execution) -> bool:
    """On Trino, a client that reads the first rows and cancels the rest has used a query that counts as failed."""
    return run.status == "ok" or (run.error_code == "USER_CANCELED" and bool(run.rows))


class ReadFreshness(JsonValue, frozen=True):
    """How fresh a dataset was when an answer last read it."""

    state: Literal["fresh", "stale", "unknown"]
    last_write: Timestamp | None
    rows: int | None  # of that write
    query_id: str | None
    written_since: bool  # The dataset has a newer version now.
    outdated: bool | None  # Something upstream is newer. Not known once the dataset has been written again.


class AnswerSource(JsonValue, frozen=True):
    """A dataset that the successful statements of an answer read."""

    dataset: str
    columns: list[str]
    versions: list[int]
    freshness: ReadFreshness


class AnswerSummary(JsonValue, frozen=True, kw_only=True):
    """An answer as an item of a list."""

    answer_id: str
    timestamp: Timestamp  # of its latest statement
    user_question: str | None
    agents: list[str]
    user_id: str | None
    session_id: str | None
    tenants: list[str]
    statements: int
    failures: int
    datasets: list[str]
    coverage: Coverage
    truncated: bool  # It has, or had, more statements than were looked at.
    maybe_unrecorded: bool  # Statements went unrecorded around its time, and some may have been its own.


class Answer(AnswerSummary, frozen=True, kw_only=True):
    """What the statements behind one answer read, at which versions, and how fresh it was."""

    queries: list[Json]  # as in the list of statements, but the oldest first
    sources: list[AnswerSource]
    tags: list[str]
    citation: str
