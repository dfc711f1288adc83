"""What a command does to a connection's transaction and cursors, once the server has run it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lineage import sqltext
from lineage.model.execution import Execution
from lineage.recording.postgres.sent import SentStatement

if TYPE_CHECKING:
    from lineage.recording.postgres.connection import Connection


def ends_transaction(sent: SentStatement) -> bool:
    """Whether it may: a statement whose text is not known could be a COMMIT."""
    ending = sqltext.Commit | sqltext.Rollback | sqltext.PrepareTransaction
    return sent.unread is not None or isinstance(sent.runs.command, ending)


def change_transaction(
    connection: Connection, command: sqltext.Command, execution: Execution, tag: bytes, at: int
) -> None:
    """The tag decides how a transaction ends: the COMMIT of one that has failed answers ROLLBACK."""
    transaction = connection.transaction
    match command:
        case sqltext.Begin():
            transaction.explicit = True
        case sqltext.Commit(chain=chain) | sqltext.Rollback(chain=chain):
            transaction.end("committed" if tag == b"COMMIT" else "rolled_back", at, chain=chain)
        case sqltext.PrepareTransaction() if tag == b"ROLLBACK":
            transaction.end("rolled_back", at)
        case sqltext.PrepareTransaction():
            connection.settings.end_transaction(keep=True)
            transaction.end("unknown", at)
        case sqltext.Savepoint(name=name):
            transaction.save(name, execution.number)
        case sqltext.Release(name=name):
            transaction.release(name)
        case sqltext.RollbackTo(name=name):
            transaction.pending.pop()  # This statement itself is not undone.
            transaction.roll_back_to(name, at)
            transaction.pending.append(execution)
        case sqltext.Declare(name=name, hold=hold):
            execution.rows = 0
            transaction.open_cursor(name, execution, at, hold=hold)
        case sqltext.Fetch(name=name, move=False):
            connection.fetched(name, execution.rows or 0, "", at)
        case sqltext.Close(name=closed):
            transaction.close_cursors(closed, at)
        case sqltext.Discard(what="all"):
            transaction.close_cursors(None, at)
            connection.catalog.discard_temp()
            connection.state_lost = False
        case sqltext.Discard(what="temp"):
            connection.catalog.discard_temp()
