"""From the text that was posted to the statement that runs."""

from __future__ import annotations

from dataclasses import dataclass, replace

import orjson

from lineage import labels, sqltext
from lineage.capture import TRINO_SENT, TrinoSent
from lineage.journal import Frame
from lineage.labels import Claims
from lineage.model.lineage import Gap
from lineage.sqltext import Execute, ExecuteImmediate, NormalForm, Statement

_NO_TEXT = Statement("", (), (), NormalForm("", "", "", 0, session_or_catalog=False), None)
_NOT_ONE = Gap("several_statements", "Trino takes exactly one statement at a time.")
_NOT_PREPARED = Gap("unknown_statement", "The request holds no prepared statement of this name.")


@dataclass(frozen=True, slots=True)
class Unwrapped:
    runs: Statement
    sql: str  # for the record: what was posted, or the prepared text that it names
    claims: tuple[Claims, ...] = ()  # of its comments, weakest first
    unread: Gap | None = None  # why what runs is not known


def unwrap(sent: TrinoSent) -> Unwrapped:
    if sent.oversized:
        detail = f"The statement has {sent.oversized:,} bytes, more than the gateway reads."
        return Unwrapped(_NO_TEXT, "", unread=Gap("statement_too_long", detail))
    posted = read(sent.sql)
    if posted.unread:
        return posted
    match posted.runs.command:
        case ExecuteImmediate(statement):
            inner = _unwrapped(statement)
            return replace(inner, sql=posted.sql, claims=(*inner.claims, *posted.claims))
        case Execute(name, prefix) if name in sent.prepared:
            inner = read(prefix + sent.prepared[name])
            return replace(inner, claims=(*inner.claims, *posted.claims))
        case Execute():
            return replace(posted, unread=_NOT_PREPARED)
    return posted


def read(text: str) -> Unwrapped:
    found = sqltext.statements(text, "trino")
    if len(found) == 1:
        return _unwrapped(found[0])
    masked = "; ".join(statement.form.masked for statement in found)
    form = replace(found[0].form, masked=masked) if found else _NO_TEXT.form
    claims = _claims(found[0].outer_comments, found[0].context) if found else ()
    return Unwrapped(Statement(text, (), (), form, None), text, claims, _NOT_ONE)


def sent_statement(frame: Frame) -> tuple[str, str] | None:
    """The upstream, and the text that it runs, if the frame sends a statement."""
    if frame.kind != TRINO_SENT:
        return None
    sent = TrinoSent(**orjson.loads(frame.payload))
    return sent.upstream, unwrap(sent).runs.sql


def _unwrapped(statement: Statement) -> Unwrapped:
    return Unwrapped(statement, statement.sql, _claims(statement.comments, statement.context))


def _claims(comments: tuple[str, ...], context: str) -> tuple[Claims, ...]:
    return labels.from_comments(comments), labels.from_context(context)
