"""One connection's events on their way into the journal."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import orjson

from gateway import offload
from gateway.postgres import summaries, wire
from gateway.postgres.prepared import ClientSql
from gateway.postgres.summaries import TextSummary
from lineage import capture, sqltext
from lineage.capture import NUMBER, OUTCOME, Opened
from lineage.journal import Journal, Refused
from lineage.model.execution import CHANGE_RESULTS

_SESSION_SETTINGS = {"application_name", "default_transaction_isolation"}
_REPORTED_SETTINGS = {"application_name", "search_path", "standard_conforming_strings", *CHANGE_RESULTS}
_TEMPORARY = re.compile(rb"\b(?:temp|temporary|pg_temp)\b", re.IGNORECASE)
_outcome = OUTCOME.pack


class _Unread(NamedTuple):
    """A client's text, and the rules by which the server will read it."""

    text: bytes
    codec: str | None
    backslash: bool


class Transcript:
    """Once an event has found no room, none is written until a statement does.

    With a ROLLBACK missing from the middle, the recorder would take the statements around it as committed.
    """

    __slots__ = (
        "_backslash",
        "_codec",
        "_description",
        "_journal",
        "_key",
        "_known_to_recorder",
        "_opened",
        "_read_ahead",
        "_recording",
        "_shares",
        "_state_lost",
        "digests_values",
    )

    def __init__(self, journal: Journal, opened: Opened, digests_values: bool) -> None:
        parameters = {
            name: value
            for name, value in opened.parameters.items()
            if name in _SESSION_SETTINGS or summaries.is_followed(name)
        }
        self.digests_values = digests_values  # A digest of each Bind's values is journalled.
        self._journal = journal
        self._shares = journal.shares
        self._shares.meet(opened.tenant)
        self._key = journal.new_key()
        self._opened = replace(opened, parameters=parameters, reported={})
        self._codec: str | None = None  # None for UTF-8
        self._backslash = False
        self._recording = False  # No event is missing since the last OPENED.
        self._known_to_recorder = False
        self._state_lost = False  # An unrecorded statement may have changed what names mean.
        self._read_ahead: tuple[_Unread, tuple[bytes, TextSummary]] | None = None
        self._description: bytes | None = None  # the one that the recorder has

    @property
    def must_be_complete(self) -> bool:
        """The operator prefers a failed statement to an unrecorded one."""
        return self._journal.refuses

    @property
    def backslash(self) -> bool:
        """A backslash escapes in every string, as standard_conforming_strings is off."""
        return self._backslash

    @property
    def reads_as_cached(self) -> bool:
        """The cache of summaries is for UTF-8 and standard strings."""
        return not (self._codec or self._backslash)

    def read(self, text: bytes) -> tuple[bytes, TextSummary]:
        """A client's text as it may be journalled, and its summary."""
        if self._read_ahead:
            (unread, result), self._read_ahead = self._read_ahead, None
            if unread == (text, self._codec, self._backslash):
                return result
        return summaries.read(_as_utf8(text, self._codec) if self._codec else text, self._backslash)

    def read_ahead(self, text: bytes) -> None:
        """Do the work of the next `read`. It journals nothing, so it may run in another thread."""
        unread = _Unread(text, self._codec, self._backslash)
        utf8 = _as_utf8(text, unread.codec) if unread.codec else text
        masked, summary = offload.call(_read_if_changed, utf8, unread.backslash)
        too_long = masked == b"" and summary == summaries.UNREAD  # Others know UNREAD by its identity.
        self._read_ahead = unread, (utf8 if masked is None else masked, summaries.UNREAD if too_long else summary)

    def decode(self, text: bytes) -> str:
        return text.decode(self._codec or "utf-8", "replace")

    def wire_name(self, name: str) -> bytes:
        """A prepared statement's name from SQL, as a Parse or a Bind would spell it."""
        return name.encode(self._codec or "utf-8", "replace")[: wire.NAME_BYTES]

    def send(self, sql: ClientSql, statements: int = 1, reserve: bool = False) -> int:
        """Journal statements, and return the number of the first. With no room it returns 0, or raises `Refused`."""
        if self._shares.crowded and not (reserve or self._take_share(sql.text, statements)):
            self.interrupt()
        elif self._recording or self._open():
            if number := self._journal.append(sql.event, self._key, sql.text, statements, reserve):
                return number
            self.interrupt()
        else:
            self._journal.drop(statements)
        self._state_lost = self._state_lost or sql.summary.changes_settings or bool(_TEMPORARY.search(sql.text))
        return 0

    def require_room(self) -> None:
        """Raise `Refused` now if a statement would be, since `send_late` could not keep one from running."""
        if self.must_be_complete and not ((self._recording or self._open()) and self._journal.has_room()):
            raise Refused

    def send_late(self, sql: ClientSql) -> int:
        """Journal a statement that the server has already run. Like an outcome, it may use the last of the room."""
        try:
            return self.send(sql, reserve=True)
        except Refused:
            self.count_unrecorded()
            raise

    def note(self, event: int, payload: bytes) -> None:
        """Journal an event that sends no statement."""
        if self._shares.crowded and self._recording:  # A short EXECUTE may bring a long prepared text.
            self._shares.charge(self._opened.tenant, len(payload))
        if self._recording and not self._journal.append(event, self._key, payload):
            self.interrupt()

    def note_digest(self, number: int, digest: bytes | None) -> None:
        if number and digest:
            self.note(capture.DIGESTED, NUMBER.pack(number) + digest)

    def note_outcome(self, event: int, number: int, text: bytes, rows: int = 0) -> None:
        self.note(event, _outcome(number, rows, capture.UNDESCRIBED, 0) + text)

    def note_executed_text(
        self, number: int, command: sqltext.Command | None, find: Callable[[bytes], ClientSql]
    ) -> None:
        """Tell the recorder which text an SQL EXECUTE runs."""
        if number and isinstance(command, sqltext.Execute):
            self.note(capture.PREPARED, NUMBER.pack(number) + find(self.wire_name(command.name)).prepared_text)

    def note_success(self, event: int, number: int, sql: ClientSql, rows: int, text: bytes, ready: int) -> None:
        """A result's columns are journalled only when they differ from the last, since most statements repeat them."""
        described = capture.UNDESCRIBED
        if (description := sql.description) is not None:
            described, sql.newly_described = capture.FRESH if sql.newly_described else capture.REMEMBERED, False
            if description != self._description:
                self._description = description
                self.note(capture.DESCRIBED, b"%b\0%b" % ((self._codec or "utf-8").encode(), description))
        payload = _outcome(number, rows, described, ready) + text
        if self._recording and not self._journal.append(event, self._key, payload):
            self.interrupt()

    def report(self, name: str, value: bytes) -> None:
        """The server has reported a setting."""
        if name == "client_encoding":
            self._codec = wire.codec_of(value.decode(errors="replace"))
            self._description = None
        elif name in _REPORTED_SETTINGS:
            text = self._opened.reported[name] = self.decode(value)
            self.note(capture.REPORTED, f"{name}\0{text}".encode())
            if name == "standard_conforming_strings":
                self._backslash = text == "off"

    def count_unrecorded(self) -> None:
        """Count a statement that ran although none was journalled."""
        self._journal.count_dropped(1)

    def interrupt(self) -> None:
        if self._recording:
            self._recording = False
            self._journal.append_eventually(capture.INTERRUPTED, self._key, b"")

    def close(self, *, unanswered: bool) -> None:
        if self._known_to_recorder:
            self._journal.append_eventually(capture.CLOSED, self._key, bytes([unanswered]))
        self._known_to_recorder = self._recording = False

    def _take_share(self, text: bytes, statements: int) -> bool:
        return self._journal.take_share(self._opened.tenant, text, statements)

    def _open(self) -> bool:
        opened = replace(self._opened, state_lost=self._state_lost)
        self._recording = bool(self._journal.append(capture.OPENED, self._key, orjson.dumps(opened), reserve=False))
        self._known_to_recorder = self._known_to_recorder or self._recording
        self._description = None
        return self._recording


def _read_if_changed(text: bytes, backslash: bool) -> tuple[bytes | None, TextSummary]:
    """Like `summaries.read`, with None for a text that stays as it is and need not be sent back."""
    masked, summary = summaries.read(text, backslash)
    return None if masked == text else masked, summary


def _as_utf8(text: bytes, codec: str) -> bytes:
    return text.decode(codec, "replace").encode()
