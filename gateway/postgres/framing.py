"""Cuts the server's bytes into messages, and puts the gateway's own in between."""

from __future__ import annotations

from gateway.postgres.replies import HANDLERS, SWALLOW, Replies
from gateway.postgres.wire import COMMAND_COMPLETE, COPY_DATA, DATA_ROW, HEADER_BYTES, READY_STATUS, LostPlace, header

_HEAD_BYTES = 256 * 1024  # how much is read of a reply; the widest RowDescription fits
_ROWS = frozenset({DATA_ROW, COPY_DATA})


class ReplyStream:
    """Rows are stepped over. Of any other message, the start is kept back until it can be read."""

    __slots__ = ("_held", "_needed", "_replies", "_skip", "followed")

    def __init__(self, replies: Replies) -> None:
        self.followed = b""  # once `feed` has raised: the bytes for the client, up to the message at fault
        self._replies = replies
        self._held = b""
        self._needed = 0  # the size at which `_held` can be read
        self._skip = 0  # what is still to come of a message that is only passed on

    @property
    def half_forwarded(self) -> bool:
        return self._skip > 0

    @property
    def between_messages(self) -> bool:
        return not (self._skip or self._held)

    def take_unread(self) -> bytes:
        held, self._held = self._held, b""
        return held

    def feed(self, data: bytes) -> bytes:
        """The bytes for the client."""
        if self._held:
            data = self.take_unread() + data
            if len(data) < self._needed:
                self._held = data
                return b""
        parts: list[bytes] = []
        replies, size, offset, forwarded = self._replies, len(data), self._skip, 0
        last_header = size - HEADER_BYTES
        self._needed = HEADER_BYTES
        try:
            while offset <= last_header:
                kind, length = header(data, offset)
                if kind in _ROWS:
                    offset = self._step_over_rows(data, offset + length + 1, kind)
                    continue
                if length < 4:
                    raise LostPlace
                stop = offset + length + 1
                if handler := HANDLERS[kind]:
                    read_to = stop if length < _HEAD_BYTES else offset + _HEAD_BYTES
                    if read_to > size:
                        self._needed = read_to - offset
                        break
                    ready = READY_STATUS.get(data[stop : stop + 6], 0) if kind == COMMAND_COMPLETE else 0
                    if extra := handler(replies, data[offset + HEADER_BYTES : read_to], ready):
                        if extra is not SWALLOW:
                            parts += data[forwarded:offset], extra
                            forwarded = offset
                        elif read_to == stop:
                            parts.append(data[forwarded:offset])
                            forwarded = stop
                offset = stop
        except Exception:
            self.followed = self._stop_at(offset, data, parts, forwarded)
            raise
        return self._stop_at(offset, data, parts, forwarded)

    def _stop_at(self, offset: int, data: bytes, parts: list[bytes], forwarded: int) -> bytes:
        """Hold what lies behind `offset`, and return what lies before. `parts` stand for `data[:forwarded]`."""
        self._skip, self._held = offset - len(data) if offset > len(data) else 0, data[offset:]
        return b"".join([*parts, data[forwarded:offset]]) if parts else data[:offset]

    def _step_over_rows(self, data: bytes, offset: int, row: int) -> int:
        """Count the row that ends at `offset` and those right behind it, and return where they end."""
        rows, last = 1, len(data) - HEADER_BYTES
        while offset <= last:
            kind, length = header(data, offset)
            if kind != row:
                break
            offset += length + 1
            rows += 1
        self._replies.count_rows(rows)
        return offset
