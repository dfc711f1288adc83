"""One connection's events on their way into the journal."""

from __future__ import annotations

import re
from dataclasses import replace

import orjson

from gateway.postgres import plans, wire
from gateway.postgres.plans import Plan
from lineage import capture
from lineage.capture import Opened
from lineage.journal import Journal

_SESSION_SETTINGS = {"application_name", "default_transaction_isolation", "role"}
_REPORTED_SETTINGS = {"application_name", "search_path", "standard_conforming_strings"}
_TEMPORARY = re.compile(rb"\b(?:temp|temporary|pg_temp)\b", re.IGNORECASE)

_Reading = tuple[bytes, str | None, bool]  # a text, and the codec and the rule for backslashes by which it is read


class Transcript:
    """Once an event has found no room, none is written until a statement does.

    With a ROLLBACK missing from the middle, the recorder would take the statements around it as committed.
    """

    __slots__ = (
        "_ahead",
        "_dropped_state",
        "_journal",
        "_key",
        "_known",
        "_live",
        "_opened",
        "backslash",
        "codec",
        "description",
    )

    def __init__(self, journal: Journal, opened: Opened) -> None:
        parameters = {
            name: value
            for name, value in opened.parameters.items()
            if name in _SESSION_SETTINGS or plans.is_followed(name)
        }
        self.codec: str | None = None  # None for UTF-8
        self.backslash = False  # standard_conforming_strings is off
        self._journal = journal
        self._key = journal.new_key()
        self._opened = replace(opened, parameters=parameters, reported={})
        self._live = False
        self._known = False  # The recorder has heard of this connection.
        self._dropped_state = False
        self._ahead: tuple[_Reading, tuple[bytes, Plan]] | None = None
        self.description: bytes | None = None  # the one that the recorder has

    def read(self, text: bytes) -> tuple[bytes, Plan]:
        """A client's text as it may be journalled, and its plan."""
        if self._ahead:
            (reading, result), self._ahead = self._ahead, None
            if reading == (text, self.codec, self.backslash):
                return result
        return _read(text, self.codec, self.backslash)

    def read_ahead(self, text: bytes) -> None:
        """Do the work of the next `read`. It journals nothing, so it may run in another thread."""
        reading = text, self.codec, self.backslash
        self._ahead = reading, _read(*reading)

    def decode(self, text: bytes) -> str:
        return text.decode(self.codec or "utf-8", "replace")

    def send(self, kind: int, text: bytes, plan: Plan, statements: int) -> int:
        """Journal statements, and return the number of the first; 0 if they go unrecorded."""
        if self._live or self._open():
            if number := self._journal.append(kind, self._key, text, statements):
                return number
            self.interrupt()
        else:
            self._journal.drop(statements)
        self._dropped_state = self._dropped_state or plan.sets or _TEMPORARY.search(text) is not None
        return 0

    def note(self, kind: int, payload: bytes) -> None:
        if self._live and not self._journal.append(kind, self._key, payload):
            self.interrupt()

    def describe(self, description: bytes) -> None:
        """Make `description` the one that outcomes refer to. Most statements repeat the last."""
        if description != self.description and self._live:
            self.description = description
            self.note(capture.DESCRIBED, b"%b\0%b" % ((self.codec or "utf-8").encode(), description))

    def report(self, name: str, value: bytes) -> None:
        """The server has reported a setting."""
        if name == "client_encoding":
            self.codec = wire.codec_of(value.decode(errors="replace"))
            self.description = None
        elif name in _REPORTED_SETTINGS:
            text = self._opened.reported[name] = self.decode(value)
            self.note(capture.REPORTED, f"{name}\0{text}".encode())
            if name == "standard_conforming_strings":
                self.backslash = text == "off"

    def overlooked(self) -> None:
        """Count a statement that ran although none was journalled."""
        self._journal.count_dropped(1)

    def interrupt(self) -> None:
        if self._live:
            self._live = False
            self._journal.append_eventually(capture.INTERRUPTED, self._key, b"")

    def close(self, *, unanswered: bool) -> None:
        if self._known:
            self._journal.append_eventually(capture.CLOSED, self._key, bytes([unanswered]))
        self._known = self._live = False

    def _open(self) -> bool:
        opened = replace(self._opened, state_lost=self._dropped_state)
        self._live = bool(self._journal.append(capture.OPENED, self._key, orjson.dumps(opened), reserve=False))
        self._known = self._known or self._live
        self.description = None
        return self._live


def _read(text: bytes, codec: str | None, backslash: bool) -> tuple[bytes, Plan]:
    return plans.read(text if codec is None else text.decode(codec, "replace").encode(), backslash)
