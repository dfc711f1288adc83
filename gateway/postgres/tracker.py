"""Follows one logged-in PostgreSQL session: bytes in, the same bytes and journal events out.

Every event is in the journal before the bytes that it tells of are returned. This file alone decides what becomes of
the bytes; the parts that it puts together only raise, and `Connection` only carries out.

    forward   They were followed, and are returned.
    hold      They complete a long statement: `LongStatement` is raised.
    pipe      They cannot be followed. They and all later ones are returned unread, and one lost statement is counted.
    close     They cannot be followed or recorded, and `on_full` is `refuse`: `MustClose` is raised.
"""

from __future__ import annotations

import logging

from gateway.postgres.framing import ReplyStream
from gateway.postgres.lone_exchange import LoneExchange
from gateway.postgres.messages import DISK_FULL, PROGRAM_LIMIT_EXCEEDED, PROTOCOL_VIOLATION, Fatal, refusal
from gateway.postgres.outcomes import Outcomes
from gateway.postgres.prepared import Portals, PreparedStatements
from gateway.postgres.replies import Replies
from gateway.postgres.requests import LongStatement, Requests, UncountableQuery
from gateway.postgres.transcript import Transcript
from gateway.postgres.unanswered import Unanswered
from lineage.capture import Opened
from lineage.journal import Journal, Refused

__all__ = ["LongStatement", "MustClose", "Opened", "Tracker"]

logger = logging.getLogger(__name__)


class MustClose(Exception):
    """Forward `followed` in place of the bytes just fed, and then end the connection with `error`."""

    def __init__(self, error: Fatal, followed: bytes) -> None:
        self.error = error
        self.followed = followed


class Tracker:
    __slots__ = (
        "_at_rest",
        "_lone",
        "_outcomes",
        "_piping",
        "_portals",
        "_replies",
        "_requests",
        "_stream",
        "_transcript",
        "_unanswered",
    )

    def __init__(
        self,
        journal: Journal,
        opened: Opened,
        report_id: bool = True,
        stamp_nonce: str | None = None,
        hash_parameters: bool = False,
    ) -> None:
        transcript = self._transcript = Transcript(journal, opened, hash_parameters)
        unanswered = self._unanswered = Unanswered()
        statements, portals = PreparedStatements(), Portals()
        self._portals = portals
        self._outcomes = Outcomes(transcript, statements, journal.id if report_id else None)
        self._requests = Requests(transcript, unanswered, statements, portals)
        self._replies = Replies(transcript, unanswered, statements, portals, self._outcomes, stamp_nonce)
        self._stream = ReplyStream(self._replies)
        self._lone = LoneExchange(transcript, statements, self._outcomes)
        self._piping = False
        self._at_rest = False  # Nothing is under way, so that a lone exchange may begin.

    @property
    def idle(self) -> bool:
        """Nothing is running, and no transaction is open."""
        return not (self._piping or self._lone.under_way or self._unanswered or self._outcomes.in_transaction)

    @property
    def running(self) -> bool:
        """The server may be at work on a request."""
        return self._piping or self._lone.under_way or bool(self._unanswered)

    @property
    def at_boundary(self) -> bool:
        """No message of the server's is half forwarded."""
        return not (self._piping or self._stream.half_forwarded)

    def from_client(self, data: bytes) -> bytes:
        at_rest, self._at_rest = self._at_rest, False
        try:
            if not ((at_rest and self._lone.begin(data)) or self._piping):
                self._lone.hand_over(self._unanswered)
                self._requests.feed(data)
        except LongStatement:
            raise
        except Exception as fault:
            self._pipe_or_close(fault, followed=b"")
        return data

    def from_server(self, data: bytes) -> bytes:
        """The bytes for the client: the server's, with the query id put in between two messages."""
        if self._piping:
            return self._stream.take_unread() + data
        try:
            if (reply := self._lone.finish(data)) is not None:
                self._at_rest = True
                return reply
            self._lone.hand_over(self._unanswered)
            reply = self._stream.feed(data)
        except Exception as fault:
            self._pipe_or_close(fault, followed=self._stream.followed)
            return self._stream.followed + self._stream.take_unread()
        self._at_rest = self._nothing_under_way()
        return reply

    def close(self) -> None:
        self._transcript.close(unanswered=self._lone.under_way or bool(self._unanswered))

    def _nothing_under_way(self) -> bool:
        return (
            not self._unanswered
            and self._stream.between_messages
            and self._requests.between_messages
            and self._replies.between_statements
            and self._outcomes.all_reported
            and self._portals.empty
            and self._transcript.reads_as_cached
        )

    def _pipe_or_close(self, fault: Exception, followed: bytes) -> None:
        """Any exception comes here, since a bug in the tracker must no more break a query than strange traffic does."""
        if isinstance(fault, Refused):
            raise MustClose(refusal(DISK_FULL, fault.cause), followed)
        if isinstance(fault, UncountableQuery):
            cause = "the query is too long to split into statements (a prepared statement may be this long)"
            raise MustClose(refusal(PROGRAM_LIMIT_EXCEEDED, cause), followed)
        closes = self._transcript.must_be_complete
        effect = "is closed" if closes else "goes on unrecorded"
        # The fault's text is not logged, since it may quote the traffic.
        logger.warning("a PostgreSQL connection %s: its traffic was not understood (%s)", effect, type(fault).__name__)
        self._transcript.interrupt()
        if closes:
            raise MustClose(refusal(PROTOCOL_VIOLATION, "this connection's traffic was not understood"), followed)
        self._piping, self._at_rest = True, False
        self._transcript.count_unrecorded()  # How many will follow is unknown, so the whole connection counts as one.
