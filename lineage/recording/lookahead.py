"""What the recorder has not come to yet: DDL that the engine may already have run, and statements to analyse."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import orjson

from lineage import capture, sqltext
from lineage.journal import Frame, JournalReader
from lineage.model.names import Dialect
from lineage.recording.postgres.identity import Identity
from lineage.recording.resolution import UpcomingStatement
from lineage.recording.trino import sent_statement

_FRAMES_A_STEP = 24
_MOST_FRAMES_AHEAD = 1500
_LONGEST_AHEAD = 16_000  # bytes. Only a text that `sqltext` remembers is not read twice.
_HINT = re.compile(rb"\b(?:create|alter|drop|grant|revoke|do|call|(?<!insert )into)\b", re.IGNORECASE)
_DDL = re.compile(
    r"\s*(?:(?:create|alter|drop|do|call)\b|(?:grant|revoke)\b(?!.*\bon\b)|select\b.*\binto\b)",
    re.IGNORECASE | re.DOTALL,
)


def ddl_among(statements: Iterable[sqltext.Statement]) -> Iterator[str]:
    """The texts of those statements that may define something."""
    return (statement.form.neutral for statement in statements if _DDL.match(statement.form.neutral))


class _Found(NamedTuple):
    position: int
    upstream: str | None  # None if its connection is not known
    text: str


class Lookahead:
    """Reads the journal ahead of the recorder, when asked, and each part of it once."""

    def __init__(self, reader: JournalReader, identity_of: Callable[[int], Identity | None]) -> None:
        self._reader = reader
        self._identity_of = identity_of
        self._scanned = 0
        self._opened: dict[int, str] = {}  # the upstreams of connections that open further on
        self._found: deque[_Found] = deque()

    def ddl(self, upstream: str, position: int) -> list[str]:
        """The DDL that was sent to an upstream from `position` on."""
        if self._scanned <= position:
            self._scanned, self._opened = position, {}
        while self._found and self._found[0].position < position:
            self._found.popleft()
        end = self._reader.written
        while self._scanned < end:
            frames, self._scanned = self._reader.peek_from(self._scanned)
            for frame in frames:
                self._scan(frame)
        return [found.text for found in self._found if found.upstream in (upstream, None)]

    def _scan(self, frame: Frame) -> None:
        position, _, _, _, _, kind, key, payload = frame
        if kind == capture.OPENED:
            self._opened[key] = orjson.loads(payload)["upstream"]
        elif kind in (capture.QUERY, capture.EXECUTE) and _HINT.search(payload):
            identity = self._identity_of(key)
            upstream = self._opened.get(key) or (identity.opened.upstream if identity else None)
            self._add(position, upstream, payload.decode(errors="replace"), "postgres")
        elif kind >= capture.TRINO_SENT and (sent := sent_statement(frame)):
            self._add(position, *sent, "trino")

    def _add(self, position: int, upstream: str | None, text: str, dialect: Dialect) -> None:
        self._found += (_Found(position, upstream, each) for each in ddl_among(sqltext.statements(text, dialect)))


class UpcomingStatements:
    """PostgreSQL's statements in the frames that wait for their turn. Trino takes far longer than any analysis."""

    def __init__(self, frames: deque[Frame], identity_of: Callable[[int], Identity | None]) -> None:
        self._frames, self._identity_of = frames, identity_of
        self._seen = 0  # the position up to which they have been looked at

    def next_few(self, upstream: str) -> Iterator[UpcomingStatement]:
        """Only a few for each call, so that little is wasted where a new shape is the exception."""
        start = bisect_left(self._frames, self._seen, key=attrgetter("position"))
        for frame in islice(self._frames, start, min(start + _FRAMES_A_STEP, _MOST_FRAMES_AHEAD)):
            self._seen = frame.position + 1
            if frame.kind not in (capture.QUERY, capture.EXECUTE) or len(frame.payload) > _LONGEST_AHEAD:
                continue
            if (identity := self._identity_of(frame.key)) and identity.opened.upstream == upstream:
                for each in sqltext.statements(frame.payload.decode(errors="replace"), "postgres", identity.backslash):
                    if each.command is None:
                        yield UpcomingStatement(each.form, identity.namespace)
