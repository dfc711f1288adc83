"""DDL that the engine may already have run, although the recorder has not come to it yet."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import orjson

from lineage import capture, sqltext
from lineage.journal import Frame, JournalReader
from lineage.model.names import Dialect
from lineage.recording.trino import sent_statement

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

    def __init__(self, reader: JournalReader, upstream_of: Callable[[int], str | None]) -> None:
        self._reader = reader
        self._upstream_of = upstream_of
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
            upstream = self._opened.get(key) or self._upstream_of(key)
            self._add(position, upstream, payload.decode(errors="replace"), "postgres")
        elif kind >= capture.TRINO_SENT and (sent := sent_statement(frame)):
            self._add(position, *sent, "trino")

    def _add(self, position: int, upstream: str | None, text: str, dialect: Dialect) -> None:
        self._found += (_Found(position, upstream, each) for each in ddl_among(sqltext.statements(text, dialect)))
