"""The commonest traffic, followed in one step each way.

On a connection with nothing under way, one statement arrives in one read and its whole reply in another. Taking that
whole costs a third of what `Requests` and `Replies` spend on it message by message. As soon as the exchange turns out
to be anything else, it is handed over to them.
"""

from __future__ import annotations

import struct

from gateway.postgres import summaries, wire
from gateway.postgres.bind_digest import digest_of_bind
from gateway.postgres.outcomes import Outcomes
from gateway.postgres.prepared import ClientSql, PreparedStatements
from gateway.postgres.transcript import Transcript
from gateway.postgres.unanswered import SYNC, Request, Unanswered
from gateway.postgres.wire import BIND, COMMAND_COMPLETE, DATA_ROW, NO_DATA, PARSE, QUERY, ROW_DESCRIPTION, header
from lineage import capture

_EXECUTE_AND_SYNC = b"E\0\0\0\x09\0\0\0\0\0S\0\0\0\x04"  # of the unnamed portal, with no row limit
_DESCRIBES = {b"D\0\0\0\x06P\0" + _EXECUTE_AND_SYNC: True, _EXECUTE_AND_SYNC: False}  # by what follows the Bind
_FIRST_NAME = wire.HEADER_BYTES  # where a Bind names its portal and a Parse its statement; a 0 there is the unnamed one
_BOUND = b"2\0\0\0\x04"
_PARSED_AND_BOUND = b"1\0\0\0\x04" + _BOUND


class LoneExchange:
    """It takes three forms. The portal is the unnamed one, and a Describe may stand before the Execute.

    Query                         of a text like one seen before
    Bind, Execute, Sync           of a prepared statement
    Parse, Bind, Execute, Sync    of the unnamed statement, with a text like one seen before
    """

    __slots__ = ("_describes", "_number", "_opening", "_outcomes", "_sql", "_statements", "_transcript")

    def __init__(self, transcript: Transcript, statements: PreparedStatements, outcomes: Outcomes) -> None:
        self._transcript = transcript
        self._statements = statements
        self._outcomes = outcomes
        self._sql: ClientSql | None = None  # None unless an exchange is under way
        self._number = 0
        self._opening = b""  # how the reply must begin, which differs for each form
        self._describes: bool | None = None

    @property
    def under_way(self) -> bool:
        return self._sql is not None

    def begin(self, data: bytes) -> bool:
        """Journal `data` if it has one of the three forms. Otherwise do nothing."""
        if len(data) <= 5:
            return False
        kind, length = header(data)
        if kind == QUERY and length + 1 == len(data) and (summary := summaries.cached(text := data[5:-1])):
            sql, self._opening = ClientSql(text, summary, capture.QUERY), b""
        elif kind == BIND and self._is_run(data, length):
            sql, self._opening = self._statements.confirmed(data[6 : data.find(0, 6)]), _BOUND
        elif kind == PARSE and (parsed := self._unnamed_statement(data, length)):
            sql, self._opening = parsed, _PARSED_AND_BOUND
        else:
            return False
        if not sql.summary.ordinary:
            return False
        self._number, self._sql = self._transcript.send(sql), sql
        if self._transcript.digests_values and kind != QUERY:
            self._note_digest(data if kind == BIND else data[length + 1 :])
        return True

    def _note_digest(self, run: bytes) -> None:
        self._transcript.note_digest(self._number, digest_of_bind(run[5 : header(run)[1] + 1]))

    def _is_run(self, data: bytes, bind_length: int) -> bool:
        self._describes = _DESCRIBES.get(data[bind_length + 1 :])
        return self._describes is not None and not data[_FIRST_NAME]

    def _unnamed_statement(self, data: bytes, parse_length: int) -> ClientSql | None:
        """The text of a Parse that has no name, if a run of it is all that follows."""
        run = data[parse_length + 1 :]
        binds_unnamed = run[:1] == b"B" and run[5:7] == b"\0\0"  # Both of its names are empty.
        if data[_FIRST_NAME] or not binds_unnamed or not self._is_run(run, header(run)[1]):
            return None
        if (text_end := data.find(0, 6, parse_length + 1)) < 0:
            return None
        summary = summaries.cached(text := data[6:text_end])
        return ClientSql(text, summary) if summary else None

    def finish(self, data: bytes) -> bytes | None:
        """The bytes for the client, if `data` is the whole reply of a success. Else None, and nothing has changed."""
        sql, opening = self._sql, self._opening
        if sql is None or (opening and not data.startswith(opening)):
            return None
        offset, rows, description = len(opening), 0, b""
        try:
            kind, length = header(data, offset)
            if kind in (ROW_DESCRIPTION, NO_DATA):
                start, offset = offset + 5, offset + length + 1
                description = data[start:offset]
                kind, length = header(data, offset)
            while kind == DATA_ROW:
                offset += length + 1
                rows += 1
                kind, length = header(data, offset)
        except struct.error:  # More is to come in another read.
            return None
        stop = offset + length + 1
        if kind != COMMAND_COMPLETE or not (status := wire.READY_STATUS.get(data[stop:])):
            return None
        if description:
            sql.description, sql.newly_described = description, True
        if opening is _PARSED_AND_BOUND:
            self._statements.confirm(b"", sql)
            self._statements.all_answered()
        self._sql = None
        self._outcomes.succeeded(capture.COMPLETED, self._number, sql, 0, rows, data[offset + 5 : stop - 1], status)
        id_message = self._outcomes.take_id_message()
        return data[:stop] + id_message + data[stop:] if id_message else data

    def hand_over(self, unanswered: Unanswered) -> None:
        """Queue the requests of an exchange that is under way, as if they had been followed one by one."""
        sql, self._sql = self._sql, None
        if sql is None:
            return
        if not self._opening:
            unanswered.add_until_ready(Request(QUERY, sql, self._number))
            return
        if self._opening is _PARSED_AND_BOUND:
            self._statements.expect(b"", sql)
            unanswered.add(Request(PARSE, sql, statement=b""))
        unanswered.add(Request(BIND, sql, statement=sql.name))
        if self._describes:
            unanswered.add(Request(wire.DESCRIBE, sql))
        unanswered.add(Request(wire.EXECUTE, sql, self._number))
        unanswered.add_until_ready(SYNC)
