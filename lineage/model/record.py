"""The record of one statement, as the API and the exports give it. docs/api.md describes each member.

The OpenAPI schemas are made from these classes, and `make schemas` writes the page's types from those.
"""

from __future__ import annotations

from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType

from lineage.model.execution import ResultCheck, StatementStatus, TransactionOutcome
from lineage.model.lineage import FollowedDefinition, Json, JsonValue, PublicLineage, StatementKind, Target
from lineage.model.names import Dialect

Timestamp = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]


class QueryText(JsonValue, frozen=True):
    sql: str
    dialect: Dialect
    truncated: bool = False  # `sql` has only the start of the text. The lineage is that of all of it.
    full_length: int | UnsetType = UNSET  # in characters, if it is truncated


class ParentVersion(JsonValue, frozen=True):
    """A version of a dataset that was read."""

    dataset: str
    version: int
    concurrent: bool = False  # Another commit overlapped the read, which may have seen it.


class SourceVersions(JsonValue, frozen=True):
    """A raw dataset in the data. Its versions from `first` to `last` may be there, and no others are."""

    dataset: str
    first: int
    last: int


class DatasetVersion(JsonValue, frozen=True):
    """What one transaction left in a dataset."""

    version: int
    query_id: str | None
    timestamp: Timestamp | None
    late: bool
    parents: list[ParentVersion]
    source_lineage: list[SourceVersions]
    inferred: bool = False  # Only followed definitions wrote it, so it may not differ from the one before.


class Consumer(JsonValue, frozen=True):
    """A later statement that read what a statement wrote."""

    query_id: str
    timestamp: Timestamp
    kind: StatementKind
    target: Target | None
    agent_pipeline: list[str]
    user_question: str | None
    consumer: str | None


class Record(PublicLineage, frozen=True, kw_only=True):
    """One run of one statement: its lineage, who sent it and why, how it ended, and the versions that it touched."""

    followed: list[FollowedDefinition]  # A record always has it, although `analyze` leaves an empty one out.
    query_id: str
    downstream_consumers: list[Consumer]
    parents: list[ParentVersion]
    source_lineage: list[SourceVersions]
    check: ResultCheck
    query: QueryText
    tenant_id: str
    timestamp: Timestamp
    agent_pipeline: list[str]
    session_id: str | None
    user_question: str | None
    user_id: str | None
    note: str | None
    source: str | None
    consumer: str | None
    user: str
    role: str | None
    settings: dict[str, str]
    trace_id: str | None
    answer_id: str | None
    status: StatementStatus
    transaction: TransactionOutcome
    error_code: str | None
    error_name: str | None
    rows: int | None
    duration_ms: float | None
    upstream: str
    database: str | None
    client: dict[str, Any]
    masked_sql: str
    fingerprint: str
    schema: str | None
    labels: dict[str, str]
    label_errors: list[str]
    tags: list[str]  # of what it returned or wrote
    labels_from_trace: list[str]  # the names of those labels that came from spans
    erased: bool  # Its question, notes and literals have been erased.
    downstream_consumers_truncated: bool | UnsetType = UNSET  # An export has no consumers to cut.
    parameters_hash: str | UnsetType | None = UNSET  # It is never exported.
    other_executions: list[str] | UnsetType = UNSET  # where a `query_id` label found it, and others have that label

    def to_dict(self) -> Json:
        return {"query_id": self.query_id, **super().to_dict()}  # The id comes first, for people who read the JSON.

    def summary(self) -> Json:
        """The record as an item of a list."""
        summary: Json = msgspec.to_builtins({name: getattr(self, name) for name in SUMMARY_MEMBERS})
        return summary


# A list leaves out what is long, and what takes further reads of the store.
_ONLY_IN_FULL = {
    *PublicLineage.__struct_fields__,
    *("downstream_consumers", "downstream_consumers_truncated", "other_executions", "parents", "source_lineage"),
    *("masked_sql", "fingerprint", "schema", "labels", "label_errors", "settings", "parameters_hash"),
} - {"upstream_tables", "target", "kind", "coverage"}
SUMMARY_MEMBERS = tuple(dict.fromkeys(["query_id", *(n for n in Record.__struct_fields__ if n not in _ONLY_IN_FULL)]))
