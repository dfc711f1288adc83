"""The events in the journal: the contract between the relays and the recorder.

An event is a kind, a key and a payload. On PostgreSQL the key names the connection. A statement's number is the
journal position of the event that sent it, plus its index in that message. Text is UTF-8.

These numbers and layouts are a stored format. Add to them; never change one.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass, field
from typing import Final

from lineage.model.execution import Json, StatementStatus

Description = tuple[tuple[str, int, int], ...]  # each result column's name, table OID and attribute number

STARTED: Final = 1  # A relay process started, so every earlier connection is gone. No payload.
RELAY_ENDED: Final = 2  # One of the relays of a handover ended, and its connections with it. The key is its number.
RELAY_SHIFT: Final = 48  # The bits of a connection's key from here up are the number of its relay.

# PostgreSQL: the connection.
OPENED: Final = 10  # `Opened` as JSON. Sent again when recording resumes after INTERRUPTED.
REPORTED: Final = 11  # The server reported a setting: name, NUL, value.
INTERRUPTED: Final = 12  # Some of this connection's events are missing from here on. No payload.
CLOSED: Final = 13  # One byte: 1 if a request was still unanswered.

# PostgreSQL: statements on their way to the server.
QUERY: Final = 20  # The text of a simple query, with any number of statements.
EXECUTE: Final = 21  # The text of the statement behind a portal; empty if it is unknown.
OVERSIZED: Final = 22  # A message past the size limit, counted as one statement: its size in decimal.
REPLACED: Final = 23  # NUMBER, then the text that this EXECUTE turned out to run.
PREPARED: Final = 24  # NUMBER, then the text of the prepared statement that this SQL EXECUTE names.
BOUND: Final = 25  # NUMBER, then JSON: the parameters of its `set_config` calls, by position.
DIGESTED: Final = 26  # NUMBER, then a digest of all the values of its Bind. Only with `recorder.hash_parameters`.

# PostgreSQL: replies. The payload of the first five is OUTCOME and then text.
COMPLETED: Final = 30  # The command tag. The number is 0 for a completion that matches no statement.
SUSPENDED: Final = 31  # The portal's name.
FAILED: Final = 32  # The SQLSTATE. `rows` is the error's position in the text; the number is 0 outside a statement.
SKIPPED: Final = 33  # No text. `rows` statements from this number on never ran.
FETCHED: Final = 34  # More of a portal or cursor was read: its name, NUL, and the SQLSTATE if that failed.
READY: Final = 35  # The transaction status of ReadyForQuery, one byte.
DESCRIBED: Final = 36  # A codec's name, NUL, and a RowDescription's body. It stands until the next one.
STAMPED: Final = 37  # NUMBER, then the stamp under which the statement writes rows.

# Trino. The key is 0 for TRINO_SENT, and otherwise that event's number.
TRINO_SENT: Final = 50  # `TrinoSent` as JSON.
TRINO_DONE: Final = 51  # `TrinoDone` as JSON.

DIGEST_BYTES: Final = 16
NUMBER: Final = struct.Struct("<Q")
# The statement's number, the rows sent, a description flag, and the status of a ReadyForQuery right behind (or 0).
OUTCOME: Final = struct.Struct("<QQBB")

UNDESCRIBED: Final = 0
FRESH: Final = 1  # The latest DESCRIBED was given for this run.
REMEMBERED: Final = 2  # It was given for an earlier run of the same prepared statement, so it may be stale.


@dataclass(frozen=True, slots=True)
class Opened:
    """A PostgreSQL login that the server accepted."""

    upstream: str
    tenant: str
    user: str
    database: str
    parameters: dict[str, str] = field(default_factory=dict)  # startup settings, with lower-case names
    label_errors: tuple[str, ...] = ()
    reported: dict[str, str] = field(default_factory=dict)  # on resuming: the settings that the server last reported
    state_lost: bool = False  # on resuming: an unrecorded statement may have changed the session
    servers: tuple[str, ...] = ()  # the upstream's at the time, each as `host:port`


@dataclass(frozen=True, slots=True)
class TrinoSent:
    """A statement that Trino accepted, with the session that its headers describe."""

    upstream: str
    query_id: str
    tenant: str
    user: str
    sql: str
    catalog: str | None = None
    schema: str | None = None
    transaction: str | None = None  # a hash of the id of its explicit transaction
    prepared: dict[str, str] = field(default_factory=dict)  # the prepared statements that `sql` may name
    labels: tuple[tuple[str, str], ...] = ()  # from headers, still percent-encoded
    label_errors: tuple[str, ...] = ()
    client: Json = field(default_factory=dict)
    oversized: int = 0  # the size of a body past the limit; `sql` is then empty
    role: str | None = None  # that the client has chosen for its catalog, or else for the system
    settings: dict[str, str] = field(default_factory=dict)  # those that change results, as the record shows them
    parameters_digest: str | None = None  # in hex, of the values behind EXECUTE ... USING


@dataclass(frozen=True, slots=True)
class TrinoDone:
    status: StatementStatus
    rows: int | None = None
    error_code: str | None = None
    duration: int | None = None  # microseconds
    columns: tuple[str, ...] | None = None
    started_transaction: str | None = None
    polled: bool = True  # Trino runs nothing before the first poll
