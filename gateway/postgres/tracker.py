"""Follows one logged-in PostgreSQL session: bytes in, the same bytes and journal events out.

Every event is in the journal before the bytes that it tells of are returned for forwarding.

`Requests` and `Replies` follow any traffic, message by message. Most traffic is simpler: on a connection with nothing
under way, one statement arrives in one read and its whole reply in another. The tracker takes such a lone exchange in
one step each way, at a third of the cost, and hands it over untouched as soon as it turns out to be anything else.
"""

from __future__ import annotations

import logging
import struct

from gateway.postgres import plans, wire
from gateway.postgres.framing import ReplyStream
from gateway.postgres.replies import Replies
from gateway.postgres.requests import LongStatement, Prepared, Requests
from gateway.postgres.transcript import Transcript
from gateway.postgres.wire import BIND, BIND_COMPLETE, COMMAND_COMPLETE, DATA_ROW, NO_DATA, ROW_DESCRIPTION, header
from lineage import capture
from lineage.capture import Opened
from lineage.journal import Journal, Refused

__all__ = ["LongStatement", "Opened", "Refused", "Tracker"]

logger = logging.getLogger(__name__)

_EXECUTE_AND_SYNC = b"E\0\0\0\x09\0\0\0\0\0S\0\0\0\x04"  # of the unnamed portal, with no row limit
_DESCRIBED = {b"D\0\0\0\x06P\0" + _EXECUTE_AND_SYNC: True, _EXECUTE_AND_SYNC: False}  # by what follows a Bind
_STATUS = {wire.READY_HEADER + bytes([status]): status for status in b"IT"}
_outcome = capture.OUTCOME.pack


class Tracker:
    __slots__ = (
        "_calm",
        "_describes",
        "_lone",
        "_lost",
        "_plan",
        "_replies",
        "_requests",
        "_statement",
        "_stream",
        "_transcript",
    )

    def __init__(
        self, journal: Journal, opened: Opened, report_id: bool = True, stamp_nonce: str | None = None
    ) -> None:
        self._transcript = Transcript(journal, opened)
        self._requests = Requests(self._transcript)
        self._replies = Replies(self._transcript, self._requests, journal.id if report_id else None, stamp_nonce)
        self._stream = ReplyStream(self._replies)
        self._lost = False
        self._calm = False  # Nothing is under way, so that a lone exchange may begin.
        self._lone = 0  # the number of the statement in one
        self._plan = plans.UNREAD
        self._statement: Prepared | None = None  # None for a simple query
        self._describes = False

    @property
    def idle(self) -> bool:
        """Nothing is running, and no transaction is open."""
        return not (self._lost or self._lone or self._requests.queue) and self._replies.status == ord("I")

    @property
    def at_boundary(self) -> bool:
        """No message of the server's is half forwarded."""
        return not self._lost and not self._stream.skip

    def from_client(self, data: bytes) -> bytes:
        if self._calm and len(data) > wire.HEADER_BYTES:
            self._calm = False
            kind, length = header(data)
            if kind == wire.QUERY and length + 1 == len(data):
                text = data[5:-1]
                if (plan := plans.known(text)) and plan.plain:
                    self._plan, self._statement = plan, None
                    self._lone = self._transcript.send(capture.QUERY, text, plan, 1)
                    return data if self._lone else self._hand_over(data)
            elif kind == BIND and not data[5] and (describes := _DESCRIBED.get(data[length + 1 :])) is not None:
                statement = self._requests.prepared.get(data[6 : data.find(0, 6)])
                if statement and (plan := statement.plan).plain:
                    self._plan, self._statement, self._describes = plan, statement, describes
                    self._lone = self._transcript.send(capture.EXECUTE, statement.text, plan, 1)
                    return data if self._lone else self._hand_over(data)
        return self._follow_client(data)

    def from_server(self, data: bytes) -> bytes:
        """The bytes for the client: the server's, with the query id put in between two messages."""
        number, statement = self._lone, self._statement
        if not number or (statement and data[0] != BIND_COMPLETE):
            return self._follow_server(data)
        offset, rows, description = 5 if statement else 0, 0, None
        try:
            kind, length = header(data, offset)
            if kind in (ROW_DESCRIPTION, NO_DATA):
                start, offset = offset + 5, offset + length + 1
                description = data[start:offset] or None
                kind, length = header(data, offset)
            while kind == DATA_ROW:
                offset += length + 1
                rows += 1
                kind, length = header(data, offset)
        except struct.error:
            return self._follow_server(data)
        stop = offset + length + 1
        if kind != COMMAND_COMPLETE or not (status := _STATUS.get(data[stop:])):
            return self._follow_server(data)

        described = capture.FRESH if description else capture.UNDESCRIBED
        if statement:
            if description:
                statement.description = description
            elif description := statement.description:
                described = capture.FRESH if statement.fresh else capture.REMEMBERED
            statement.fresh = False
        transcript, replies = self._transcript, self._replies
        if description and description != transcript.description:
            transcript.describe(description)
        transcript.note(capture.COMPLETED, _outcome(number, rows, described, status) + data[offset + 5 : stop - 1])
        replies.status, self._lone, self._calm = status, 0, True
        if self._plan.quiet[0] or not replies.id_prefix:
            return data
        return data[:stop] + replies.id_message(number) + data[stop:]

    def close(self) -> None:
        self._transcript.close(unanswered=bool(self._lone or self._requests.queue))

    def _hand_over(self, data: bytes) -> bytes:
        """Queue the lone exchange's requests, as if they had been followed one by one."""
        if self._statement is None:
            self._requests.queue_query(self._lone, Prepared(b"", self._plan))
        else:
            self._requests.queue_run(self._lone, self._statement, described=self._describes)
        self._lone = 0
        return data

    def _follow_client(self, data: bytes) -> bytes:
        self._calm = False
        if self._lone:
            self._hand_over(data)
        if not self._lost:
            try:
                self._requests.feed(data)
            except (Refused, LongStatement):
                raise
            except Exception as error:
                self._lose_place(error)
        return data

    def _follow_server(self, data: bytes) -> bytes:
        stream = self._stream
        if self._lost:
            data, stream.held = stream.held + data, b""
            return data
        if self._lone:
            self._hand_over(data)
        data = stream.feed(data)
        if stream.fault:
            self._lose_place(stream.fault)
        self._calm = not (self._lost or stream.skip or stream.held) and self._requests.calm and self._replies.calm
        return data

    def _lose_place(self, error: Exception) -> None:
        """Go on as a plain pipe. The error's text is not logged, since it may quote the traffic."""
        cause = type(error).__name__
        logger.warning("a PostgreSQL connection goes on unrecorded: its traffic was not understood (%s)", cause)
        self._lost = True
        self._transcript.interrupt()
        self._transcript.overlooked()  # How many will follow is unknown, so the whole connection counts as one.
