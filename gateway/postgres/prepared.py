"""The prepared statements and portals that the server holds for one connection, by name.

A client may use a name before the server has confirmed it, as in Parse, Bind, Execute in one packet. Each name
therefore has two meanings. The *expected* one holds if every unanswered request succeeds, and is journalled before the
request is forwarded. The *confirmed* one follows the server's replies, and corrects the journal where the two differ.
"""

from __future__ import annotations

import msgspec

from gateway.postgres.summaries import UNREAD, TextSummary
from lineage import capture

MAX_PREPARED_STATEMENTS = 20_000  # on one connection


class ClientSql(msgspec.Struct, eq=False, gc=False):
    """The text of a simple query or of a prepared statement, with its secrets masked."""

    text: bytes
    summary: TextSummary
    event: int = capture.EXECUTE  # the kind of event that journals a run of it
    name: bytes = b""  # once the server has confirmed it
    description: bytes | None = None  # the body of its latest RowDescription
    newly_described: bool = False  # It has not run since that RowDescription.

    @property
    def prepared_text(self) -> bytes:
        """Empty if the text is unknown, or was too long to keep."""
        return self.text if self.event == capture.EXECUTE else b""


NO_SQL = ClientSql(b"", TextSummary(0, ()))  # of a request that has no text, and of a portal that is already running
UNKNOWN_SQL = ClientSql(b"", UNREAD)


class PreparedStatements:
    """SQL's PREPARE and the protocol's Parse share one namespace."""

    __slots__ = ("_confirmed", "_expected")

    def __init__(self) -> None:
        self._confirmed: dict[bytes, ClientSql] = {}
        self._expected: dict[bytes, ClientSql] = {}

    def expected(self, name: bytes) -> ClientSql:
        return self._expected.get(name) or self._confirmed.get(name, UNKNOWN_SQL)

    def confirmed(self, name: bytes) -> ClientSql:
        return self._confirmed.get(name, UNKNOWN_SQL)

    def expect(self, name: bytes, sql: ClientSql) -> None:
        self._expected[name] = sql

    def confirm(self, name: bytes, sql: ClientSql) -> None:
        if len(self._confirmed) < MAX_PREPARED_STATEMENTS or name in self._confirmed or not name:
            self._confirmed[name], sql.name = sql, name

    def close(self, name: bytes) -> None:
        self._confirmed.pop(name, None)

    def close_named(self) -> None:
        """DEALLOCATE ALL leaves the unnamed statement."""
        self._confirmed = {name: sql for name, sql in self._confirmed.items() if not name}

    def all_answered(self) -> None:
        self._expected.clear()


class Portals:
    """Only a portal's first Execute runs a statement. Later ones fetch more of its rows, and find NO_SQL here."""

    __slots__ = ("_config_parameters", "_confirmed", "_expected", "digests")

    def __init__(self) -> None:
        self._confirmed: dict[bytes, ClientSql] = {}
        self._expected: dict[bytes, ClientSql] = {}
        self._config_parameters: dict[bytes, bytes] = {}  # the Bind values of `set_config` calls, as JSON
        self.digests: dict[bytes, bytes | None] = {}  # of all the Bind values, until the portal runs

    @property
    def empty(self) -> bool:
        return not (self._confirmed or self._expected)

    def expected(self, name: bytes) -> ClientSql:
        return self._expected.get(name) or self._confirmed.get(name, NO_SQL)

    def confirmed(self, name: bytes) -> ClientSql | None:
        return self._confirmed.get(name)

    def expect(self, name: bytes, sql: ClientSql) -> None:
        self._expected[name] = sql

    def expect_run(self, name: bytes) -> ClientSql:
        """The client has sent an Execute. Returns what it is expected to run."""
        sql = self._expected.get(name) or self._confirmed.get(name, NO_SQL)
        self._expected[name] = NO_SQL
        return sql

    def confirm(self, name: bytes, sql: ClientSql) -> None:
        self._confirmed[name] = sql

    def remove(self, name: bytes) -> ClientSql | None:
        """The server has run or closed the portal. Returns what it was bound to, unless it had run before."""
        return self._confirmed.pop(name, None)

    def keep_config_parameters(self, name: bytes, values: bytes) -> None:
        self._config_parameters[name] = values

    def take_config_parameters(self, name: bytes) -> bytes | None:
        return self._config_parameters.pop(name, None)

    def transaction_ended(self) -> None:
        self._confirmed.clear()

    def all_answered(self) -> None:
        self._expected.clear()
        if not self._confirmed:
            self._config_parameters.clear()
            self.digests.clear()
