"""The replies of `check` and `unused`."""

from __future__ import annotations

from msgspec import UNSET, UnsetType

from lineage.model.audit import BlindSpot as BlindSpot
from lineage.model.lineage import JsonValue


class Senders(JsonValue, frozen=True, kw_only=True):
    """Who depends on something: all who sent a statement, or sent one that used a view or a routine."""

    agents: list[str]
    dashboards: list[str]
    consumers: list[str]  # the other ones: dbt's models and tests, and feature views, each as `type:name`
    user_ids: list[str]
    users: list[str]  # logins
    applications: list[str]
    senders_truncated: bool  # Those who sent it least recently are left out.


class CheckItem(Senders, frozen=True, kw_only=True):
    """A statement or a definition that a migration would break or change."""

    reason: str
    line: int | None  # of the migration's statement that causes it
    query_id: str | UnsetType = UNSET  # of a statement: its last run
    sql: str | UnsetType = UNSET  # with `?` for its literals
    last_run: str | UnsetType = UNSET
    node: str | UnsetType = UNSET  # of a view, a routine, or the table of a trigger or a policy


class CheckResult(JsonValue, frozen=True):
    upstream: str
    database: str | None
    breaks: list[CheckItem]
    changes: list[CheckItem]
    blind_spots: list[BlindSpot]
    blind_spots_truncated: bool
    statements: int  # the shapes of recorded statements that were considered
    observed_since: str | None  # the time of the oldest record
    pending: int


class UnusedColumn(JsonValue, frozen=True):
    node: str
    only_by_star: bool  # Statements have read it, but none has named it.
    written: bool  # Statements still write it.
    in_key: bool  # It is part of a unique or a foreign key, which the engine reads to enforce it.


class UnusedDataset(JsonValue, frozen=True):
    node: str
    written: bool


class UnusedResult(JsonValue, frozen=True):
    columns: list[UnusedColumn]
    datasets: list[UnusedDataset]
    next_cursor: str | None
    observed_since: str | None  # From then on, no statement that the store holds has read them.
    blind_spots: list[BlindSpot]
    blind_spots_truncated: bool
    pending: int
