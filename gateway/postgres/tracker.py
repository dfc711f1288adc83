"""Follows one logged-in PostgreSQL session: bytes in, the same bytes and journal events out.

Every event is in the journal before the bytes that it tells of are returned for forwarding.
"""

from __future__ import annotations

import logging

from gateway.postgres.replies import HANDLERS, SWALLOW, Replies
from gateway.postgres.requests import Requests
from gateway.postgres.transcript import Transcript
from gateway.postgres.wire import COMMAND_COMPLETE, DATA_ROW, HEADER_BYTES, READY_HEADER, LostPlace, header
from lineage.capture import Opened
from lineage.journal import Journal, Refused

__all__ = ["Opened", "Refused", "Tracker"]

logger = logging.getLogger(__name__)

_HEAD_BYTES = 256 * 1024  # how much is read of a reply; the widest RowDescription fits


class Tracker:
    __slots__ = ("_held", "_lost", "_needed", "_replies", "_requests", "_skip", "_transcript")

    def __init__(
        self, journal: Journal, opened: Opened, report_id: bool = True, stamp_nonce: str | None = None
    ) -> None:
        self._transcript = Transcript(journal, opened)
        self._requests = Requests(self._transcript)
        self._replies = Replies(self._transcript, self._requests, journal.id if report_id else None, stamp_nonce)
        self._held = b""  # the start of a reply, kept back until it has `_needed` bytes
        self._needed = 0
        self._skip = 0  # what is still to come of a reply that is only passed on
        self._lost = False

    @property
    def idle(self) -> bool:
        """Nothing is running, and no transaction is open."""
        return not self._lost and not self._requests.queue and self._replies.status == ord("I")

    @property
    def at_boundary(self) -> bool:
        """No message of the server's is half forwarded."""
        return not self._lost and not self._skip

    def from_client(self, data: bytes) -> bytes:
        if not self._lost:
            try:
                self._requests.feed(data)
            except Refused:
                raise
            except Exception as error:
                self._lose_place(error)
        return data

    def from_server(self, data: bytes) -> bytes:
        """The bytes for the client: the server's, with the query id put in between two messages."""
        if self._held:
            data, self._held = self._held + data, b""
            if len(data) < self._needed and not self._lost:
                self._held = data
                return b""
        if self._lost:
            return data
        replies, size = self._replies, len(data)
        offset, last, forwarded = self._skip, size - HEADER_BYTES, 0
        parts: list[bytes] = []
        try:
            while offset <= last:
                kind, length = header(data, offset)
                if length < 4:
                    raise LostPlace
                if kind == DATA_ROW:
                    offset += length + 1
                    replies.rows += 1
                    continue
                stop = offset + length + 1
                if handler := HANDLERS[kind]:
                    read_to = stop if length < _HEAD_BYTES else offset + _HEAD_BYTES
                    if read_to > size:
                        self._needed = read_to - offset
                        break
                    ends = kind == COMMAND_COMPLETE and stop < last and data[stop : stop + 5] == READY_HEADER
                    extra = handler(replies, data[offset + HEADER_BYTES : read_to], data[stop + 5] if ends else 0)
                    if extra is SWALLOW and read_to == stop:
                        parts.append(data[forwarded:offset])
                        forwarded = stop
                    elif extra and extra is not SWALLOW:
                        parts += data[forwarded:offset], extra
                        forwarded = offset
                offset = stop
            else:
                self._needed = HEADER_BYTES
        except Exception as error:
            self._lose_place(error)
            return b"".join([*parts, data[forwarded:]])
        self._skip = offset - size if offset > size else 0
        if offset < size:
            self._held, data = data[offset:], data[:offset]
        if not parts:
            return data
        parts.append(data[forwarded:])
        return b"".join(parts)

    def close(self) -> None:
        self._transcript.close(unanswered=bool(self._requests.queue))

    def _lose_place(self, error: Exception) -> None:
        """Go on as a plain pipe. The error's text is not logged, since it may quote the traffic."""
        logger.warning(
            "a PostgreSQL connection goes on unrecorded: its traffic was not understood (%s)", type(error).__name__
        )
        self._lost = True
        self._transcript.interrupt()
        self._transcript.overlooked()  # How many will follow is unknown, so the whole connection counts as one.
