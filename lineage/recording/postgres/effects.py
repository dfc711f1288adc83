"""What a session command does once the server has run it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lineage import sqltext
from lineage.model.execution import Execution
from lineage.recording.postgres.sent import Sent

if TYPE_CHECKING:
    from lineage.recording.postgres.session import Session


def changes_settings(sent: Sent) -> bool:
    return isinstance(sent.runs.command, sqltext.Set | sqltext.Reset | sqltext.SetConfig | sqltext.Discard)


def ends_transaction(sent: Sent) -> bool:
    ending = sqltext.Commit | sqltext.Rollback | sqltext.PrepareTransaction
    return sent.unread is not None or isinstance(sent.runs.command, ending)


def change_settings(session: Session, sent: Sent, rows: int) -> None:
    variables = session.variables
    match sent.runs.command:
        case sqltext.Begin(isolation=str(isolation)):
            variables.set("transaction_isolation", isolation, local=True)
        case sqltext.Set(name=name, value=None, local=local):
            variables.reset(name, local=local)
        case sqltext.Set(name=name, value=value, local=local):
            variables.set(name, value, local=local or name == "transaction_isolation")
        case sqltext.Reset(name=str(name)):
            variables.reset(name)
        case sqltext.Reset():
            variables.reset_all()
        case sqltext.SetConfig(calls=calls):
            for call in calls:
                variables.set_config(call, sent.parameters or {}, rows)
        case sqltext.Discard(what="all"):
            variables.restore(({}, {}))


def change_transaction(session: Session, command: sqltext.Command, execution: Execution, tag: bytes, at: int) -> None:
    """The tag decides how a transaction ends: the COMMIT of one that has failed answers ROLLBACK."""
    transaction = session.transaction
    match command:
        case sqltext.Begin():
            transaction.explicit = True
        case sqltext.Commit(chain=chain) | sqltext.Rollback(chain=chain):
            transaction.end("committed" if tag == b"COMMIT" else "rolled_back", at, chain=chain)
        case sqltext.PrepareTransaction() if tag == b"ROLLBACK":
            transaction.end("rolled_back", at)
        case sqltext.PrepareTransaction():
            session.variables.end_transaction(keep=True)
            transaction.end("unknown", at)
        case sqltext.Savepoint(name=name):
            transaction.save(name, execution.number)
        case sqltext.Release(name=name):
            transaction.release(name)
        case sqltext.RollbackTo(name=name):
            transaction.pending.pop()
            transaction.roll_back_to(name, at)
            transaction.pending.append(execution)
        case sqltext.Declare(name=name, hold=hold):
            execution.rows = 0
            transaction.open_cursor(name, execution, at, hold=hold)
        case sqltext.Fetch(name=name, move=False):
            session.fetched(name, execution.rows or 0, "", at)
        case sqltext.Close(name=closed):
            transaction.close_cursors(closed, at)
        case sqltext.Discard(what="all"):
            transaction.close_cursors(None, at)
            session.catalog.discard_temp()
            session.state_lost = False
        case sqltext.Discard(what="temp"):
            session.catalog.discard_temp()
