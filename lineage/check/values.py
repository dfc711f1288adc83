"""What goes to the checker, and what comes back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from lineage.catalog.constraints import Constraints
from lineage.catalog.entries import CatalogKey, Entry
from lineage.check.concern import Concern
from lineage.model.check import BlindSpot
from lineage.model.names import TableName
from lineage.model.upstream import Upstream

UNCHECKED = "lineage: unchecked"  # in a comment before a statement of a migration that is to be passed over

Entries = Mapping[CatalogKey, Entry | None]


class StartingCatalog(NamedTuple):
    entries: Entries
    constraints: Mapping[TableName, Constraints]
    search_path: tuple[str, ...]  # of a new session
    is_whole: bool  # A name that it lacks does not exist. Otherwise it may be one that the viewer cannot see.
    views: tuple[TableName, ...] | None = (
        None  # On Trino the entries are asked for one by one, and these are all views.
    )


class Job(NamedTuple):
    sql: str
    upstream: Upstream  # without its URL, which holds a password
    database: str | None
    search_path: tuple[str, ...]
    catalog: StartingCatalog


class Finding(NamedTuple):
    breaks: bool  # Otherwise it changes the meaning, or may fail for some values.
    reason: str
    line: int | None


class Applied(NamedTuple):
    """The checker's answer to a job."""

    concern: Concern
    definitions: dict[str, list[Finding]]  # by the node of a view, a routine or a table with logic
    blind_spots: list[BlindSpot]


class RecordedStatement(NamedTuple):
    sql: str  # of its last run
    masked: str
    database: str | None
    search_path: tuple[str, ...]
    can_be_resolved: bool  # It went to the same upstream, and its whole text is in the store.
    named: Mapping[str, list[str]]  # by its stored lineage: the datasets that it names, with the columns that it names
    starred: frozenset[str]  # those of them that it reads through a star
    is_plain_read: bool  # Its lineage is complete, and all of it comes from its own text.


class Verdict(NamedTuple):
    findings: list[Finding]
    is_resolved: bool  # Otherwise only its stored lineage was compared with the migration.


class AtLine(NamedTuple):
    """The checker has come to this line of the migration, which is to blame if the process now dies."""

    line: int


class Refused(NamedTuple):
    line: int
    reason: str
