"""How a statement ends: its outcome goes to the journal, and its query id to the client.

Both ways of following traffic, `Replies` and `LoneExchange`, end their statements here.
"""

from __future__ import annotations

from gateway.postgres import summaries
from gateway.postgres.prepared import ClientSql, PreparedStatements
from gateway.postgres.transcript import Transcript
from gateway.postgres.wire import IDLE
from lineage import capture, sqltext
from lineage.model.execution import query_id

_QUERY_ID = b"lineage.query_id\0"


class Outcomes:
    """`number` is a statement's in the journal, or 0 if it has no record. `index` is its place in its text."""

    __slots__ = ("_id_setting", "_statements", "_status", "_transcript", "_unreported")

    def __init__(self, transcript: Transcript, statements: PreparedStatements, journal_id: str | None) -> None:
        """Without `journal_id`, no query id is reported."""
        self._transcript = transcript
        self._statements = statements
        self._id_setting = journal_id and _QUERY_ID + query_id(journal_id, 0)[:-1].encode()  # all but the number
        self._unreported: int | None = None
        self._status = IDLE

    @property
    def in_transaction(self) -> bool:
        return self._status != IDLE

    @property
    def all_reported(self) -> bool:
        return self._unreported is None

    def succeeded(
        self, event: int, number: int, sql: ClientSql, index: int, rows: int, text: bytes, ready: int
    ) -> None:
        """`ready` is the status of a ReadyForQuery right behind the completion, or 0. That saves it an event."""
        summary = sql.summary
        if summary.commands:
            self._follow_command(number, summary.commands[index])
        if summary.reports_id[index]:
            self._unreported = number
        if ready:
            self._status = ready
        self._transcript.note_success(event, number, sql, rows, text, ready)

    def failed(self, number: int, sql: ClientSql, index: int, code: bytes, position: int = 0) -> None:
        if sql.summary.commands:
            self._transcript.note_executed_text(number, sql.summary.commands[index], self._statements.confirmed)
        if sql.summary.reports_id[index]:
            self._unreported = number
        self._transcript.note_outcome(capture.FAILED, number, code, position)

    def ready(self, status: int) -> bytes | None:
        """A ReadyForQuery has come. Returns the message to put in front of it."""
        self._status = status
        return self.take_id_message()

    def take_id_message(self) -> bytes | None:
        """A ParameterStatus with the id of the latest statement that is worth one; empty if that has no record."""
        number, self._unreported = self._unreported, None
        if number is None or not self._id_setting:
            return None
        setting = b"%b%x" % (self._id_setting, number) if number else _QUERY_ID
        return b"S\0\0\0%c%b\0" % (len(setting) + 5, setting)

    def _follow_command(self, number: int, command: sqltext.Command | None) -> None:
        transcript, statements = self._transcript, self._statements
        match command:
            case sqltext.Prepare():
                text, summary = summaries.read(command.statement.sql.encode(), transcript.backslash)
                statements.confirm(transcript.wire_name(command.name), ClientSql(text, summary))
            case sqltext.Deallocate(name=str(name)):
                statements.close(transcript.wire_name(name))
            case sqltext.Deallocate() | sqltext.Discard(what="all"):
                statements.close_named()
            case sqltext.Execute():
                transcript.note_executed_text(number, command, statements.confirmed)
