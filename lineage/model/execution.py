"""What the recorder hands to the store. Times are microseconds since the epoch."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from msgspec import Struct

from lineage.model.lineage import Json as Json
from lineage.model.lineage import Lineage
from lineage.model.lineage import StatementKind as StatementKind
from lineage.model.names import Dialect

StatementStatus = Literal["running", "ok", "error", "skipped", "unknown"]
TransactionOutcome = Literal["open", "committed", "rolled_back", "unknown"]
ResultCheck = Literal["matches", "mismatch", "unchecked"]

# PostgreSQL reports these settings, and spells them so. With the search path, they are a record's `settings`.
CHANGE_RESULTS = ("TimeZone", "DateStyle", "IntervalStyle")

_EPOCH = datetime.fromtimestamp(0, UTC)
_MINTED_ID = re.compile(r"q-([0-9a-f]{10})([1-9a-f][0-9a-f]{0,14})")


def query_id(journal_id: str, number: int) -> str:
    """The id that a gateway mints for its statement `number`. A journal's id has ten hex digits."""
    return f"q-{journal_id}{number:x}"


def parse_query_id(text: str) -> tuple[str, int] | None:
    """The journal id and statement number in a minted id; None for any other text."""
    match = _MINTED_ID.fullmatch(text)
    return (match[1], int(match[2], 16)) if match else None


def timestamp(microseconds: int) -> str:
    """A time as records show it: UTC, to the millisecond."""
    return (_EPOCH + timedelta(microseconds=microseconds)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(frozen=True, slots=True)
class Viewer:
    """Who is reading. The tenant `*` sees everything; any other sees itself and `shared`."""

    tenant: str
    shared: str | None = None

    @property
    def tenants(self) -> tuple[str, ...] | None:
        """The visible tenants, or None for all."""
        if self.tenant == "*":
            return None
        return (self.tenant,) if self.shared is None or self.shared == self.tenant else (self.tenant, self.shared)


class StatementContext(Struct, frozen=True, eq=False, omit_defaults=True):
    """Who sent a statement, and why. Many statements share one; `key` is a hash of the other fields."""

    key: str
    tenant: str
    upstream: str
    dialect: Dialect
    database: str | None
    schema: str | None  # the first of the search path
    user: str
    labels: Mapping[str, str]  # by their public names, `note.COLUMN` included; never `tenant_id`
    label_errors: tuple[str, ...]
    client: Mapping[str, Any]  # of application_name, source, tags, tool, tool_user, model, dashboard: those known
    role: str | None = None  # the role in effect, as `current_user` gives it; None where it is not known
    labels_from_trace: tuple[str, ...] = ()  # the names of those labels that came from an agent's spans
    settings: dict[str, str] = {}  # those that change results, such as TimeZone
    erased: bool = False  # Its sender has been forgotten, so it has no question or note, and its SQL no literals.


@dataclass(frozen=True, slots=True)
class DatasetChange:
    """What a committed DDL statement does to a name in the graph."""

    action: Literal["create", "drop", "rename", "rename_column", "drop_column", "attach", "inherit", "detach"]
    dataset: str
    to: str | None = None  # the dataset's new name, the column's, or the parent that the dataset gains or loses
    column: str | None = None


class Shape(Struct, frozen=True, eq=False, rename={"lineage": "analysis"}):
    """A statement without its literals, analysed against one state of the catalog. `key` hashes the other fields."""

    key: str
    fingerprint: str  # a hash of the text alone, the same whatever the catalog held
    masked: str  # the text with `?` for literals and no comments
    kind: StatementKind
    lineage: Lineage
    changes: tuple[DatasetChange, ...] = ()


@dataclass(slots=True, eq=False)
class Execution:
    """One run of one statement.

    The store may be given it several times, as it goes from running to settled, and keeps the latest. It is given
    exactly once with `settled` set, and never again after that.
    """

    number: int  # unique in its journal, and rising in the order in which statements were sent
    context: StatementContext
    shape: Shape
    sql: str
    started: int
    unit: int = 0  # the number of the first statement in its transaction
    snapshot: int = (
        0  # the time of the data that it read; before `started` under REPEATABLE READ, or via a temporary table
    )
    status: StatementStatus = "running"
    transaction: TransactionOutcome = "open"
    duration: int | None = None
    rows: int | None = None
    error_code: str | None = None
    check: ResultCheck = "unchecked"
    settled: int | None = None  # when `status` and `transaction` became final; one commit gives one time
    engine_id: str | None = None  # Trino's own id, which is then the public one
    stamps: tuple[str, ...] = ()
    stored: bool = False  # an earlier batch has already written its row
    parameters_hash: str | None = None  # The store reads it back only where it is asked for, so no export has it.


@dataclass(frozen=True, slots=True)
class TableDefinition:
    """A policy, a rule, a key or the like. It has a lineage if it holds SQL, and otherwise only names columns."""

    kind: str  # as in a record's `followed`, or unique_key or partition_key
    name: str
    dataset: str  # the relation that has it; of a foreign key, the one that refers
    columns: tuple[tuple[str, str], ...] = ()  # each a dataset and a column
    writes_rows: bool = False  # of a foreign key: it has an action
    lineage: Lineage | None = None


@dataclass(frozen=True, slots=True)
class Definition:
    """A relation as its engine describes it, whether or not a statement has used it."""

    dataset: str
    kind: str  # table, view or materialized_view
    columns: Mapping[str, str]  # name to type, in order
    comment: str | None = None
    column_comments: Mapping[str, str] = field(default_factory=dict)
    lineage: Lineage | None = None  # of a view's query, with the view's own column names as outputs
    dropped: bool = False  # The engine no longer has it, although no statement was seen to drop it.
    parents: tuple[str, ...] = ()  # the datasets that it is a partition of, or inherits from
    is_partition: bool = False
    # Not 0 if it was dropped and made again outside the gateway: a time at which the former relation was still there.
    replaced_after: int = 0
    logic: tuple[TableDefinition, ...] = ()  # with the foreign keys that refer to it


@dataclass(frozen=True, slots=True)
class RoutineDefinition:
    """A function or procedure as its engine describes it, whether or not a statement has run it."""

    name: str  # upstream.database.schema.name(types)
    kind: Literal["function", "procedure", "trigger"]  # `trigger` is a function that returns trigger
    # What a call reads and writes. A trigger function has one for each enabled trigger, in terms of that one's table.
    lineages: tuple[Lineage, ...] = ()
    comment: str | None = None
    dropped: bool = False


@dataclass(frozen=True, slots=True)
class Loss:
    """Statements that were relayed and have no record."""

    at: int  # They were sent by this time, and after the watermark of the batch before.
    statements: int
    reason: str


@dataclass(frozen=True, slots=True)
class LongTransaction:
    """The outcome of statements that the store has, and that the recorder no longer holds."""

    pieces: Sequence[Sequence[int]]  # their numbers, in pieces that are small enough to be loaded
    outcome: TransactionOutcome
    at: int
    place: int  # So many of the batch's executions settled before them.


CATALOG_PARTIAL = "catalog/partial"  # A recorder's state has this key while the graph lacks part of a large catalog.


@dataclass(slots=True)
class Batch:
    """One store transaction: everything that the journal held up to `position`."""

    position: int
    watermark: int  # this gateway will settle nothing more with an earlier time
    # Each at most once. Settled ones come in the order in which they settled, those of one commit together.
    executions: list[Execution] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)
    state: dict[str, bytes | None] = field(default_factory=dict)  # what a restarted recorder needs; None deletes
    metrics: dict[str, int] = field(default_factory=dict)  # increments to the gateway's counters
    routines: list[RoutineDefinition] = field(default_factory=list)
    long_transactions: list[LongTransaction] = field(default_factory=list)
    follows: int = 0  # the position of the batch before. A store that lacks that one has gone back in time.
    store_went_back: bool = False  # This is the first batch since, and its losses are what the store lost.
    earlier_ddl: Sequence[Execution] = ()  # where the store writes a batch in parts: that of the parts before this one
