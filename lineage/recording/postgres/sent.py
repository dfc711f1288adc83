"""A statement between its way to the server and the reply."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from msgspec import Struct, structs

from lineage import sqltext
from lineage.labels import Claims
from lineage.model.execution import Execution
from lineage.model.lineage import Gap
from lineage.recording.postgres.identity import comment_claims, context_claims
from lineage.session.settings import SettingValues
from lineage.sqltext import Declare, Execute, NormalForm, Statement

UNKNOWN_STATEMENT = Gap("unknown_statement", "The gateway did not see the text of this prepared statement.")
_NO_TEXT = Statement("", (), (), NormalForm("", "", "", 0, session_or_catalog=False), None)


class SentStatement(Struct, eq=False):
    number: int
    started: int
    statement: Statement
    runs: Statement  # the same, unless it is an SQL EXECUTE
    claims: Sequence[Claims]  # of its comments, weakest first
    unread: Gap | None = None  # the gap that says why its text is not known
    parameters: SettingValues | None = None  # the Bind values of its `set_config` calls
    stamps: list[str] | None = None  # A loop in a function may report one for each row.
    offset: int = 0  # of its first character, in a message of several statements
    execution: Execution | None = None  # once it has been stored as running
    parameters_hash: str | None = None

    @classmethod
    def of(cls, number: int, at: int, statement: Statement) -> SentStatement:
        claims: Sequence[Claims] = ()
        if statement.comments or statement.outer_comments or statement.context:
            claims = comment_claims(statement) + context_claims(statement)
        if statement.command is None:
            return cls(number, at, statement, statement, claims)
        if isinstance(statement.command, Declare):
            claims = [*comment_claims(statement.command.statement), *claims]
        unread = UNKNOWN_STATEMENT if isinstance(statement.command, Execute) else None
        return cls(number, at, statement, statement, claims, unread)

    @classmethod
    def unreadable(cls, number: int, at: int, gap: Gap) -> SentStatement:
        return cls(number, at, _NO_TEXT, _NO_TEXT, (), gap)

    @classmethod
    def prepared(cls, number: int, at: int, text: str, backslash: bool) -> SentStatement:
        """A run of a text from a Parse message."""
        statements = sqltext.statements(text, "postgres", backslash)
        if len(statements) == 1:
            return cls.of(number, at, statements[0])
        if not statements:
            return cls.unreadable(number, at, UNKNOWN_STATEMENT)
        masked = "; ".join(statement.form.masked for statement in statements)
        form = replace(statements[0].form, masked=masked)
        whole = structs.replace(statements[0], sql=text, form=form, command=None)
        gap = Gap("several_statements", "A prepared statement cannot hold several statements.")
        return cls(number, at, whole, whole, [*comment_claims(whole), *context_claims(whole)], gap)

    def name_prepared(self, text: str, backslash: bool) -> None:
        """This is an SQL EXECUTE of `text`."""
        command = self.statement.command
        if not isinstance(command, Execute):
            return
        found = sqltext.statements(f"{command.prefix}{text}\n{command.suffix}", "postgres", backslash) if text else ()
        if len(found) == 1 and not isinstance(found[0].command, Execute):
            self.runs, self.unread = found[0], None
            # The context in which the text was prepared may be another answer's, so only the EXECUTE's counts.
            self.claims = [*comment_claims(found[0]), *comment_claims(self.statement), *context_claims(self.statement)]
        else:
            self.runs, self.unread = self.statement, UNKNOWN_STATEMENT
