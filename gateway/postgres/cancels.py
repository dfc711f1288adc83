"""What a connection reads of the server's messages in order to cancel its own statement."""

from __future__ import annotations

from collections.abc import Iterator

from gateway.postgres.messages import CANCEL_CODE

_HEADER_BYTES = 5
_LONGEST_GREETING = 65_536


def cancel_request(greeting: bytes) -> bytes | None:
    """The packet for the BackendKeyData in the first bytes after a login. Empty if none came; None if it still may."""
    for start, stop in _messages(greeting):
        if greeting[start] == ord("Z"):
            return b""
        if greeting[start] == ord("K") and stop <= len(greeting):
            key = greeting[start + _HEADER_BYTES : stop]
            return (len(key) + 8).to_bytes(4) + CANCEL_CODE + key
    return b"" if len(greeting) > _LONGEST_GREETING else None


def first_error(replies: bytes) -> int | None:
    """Where the first ErrorResponse starts."""
    return next((start for start, _ in _messages(replies) if replies[start] == ord("E")), None)


def _messages(data: bytes) -> Iterator[tuple[int, int]]:
    start = 0
    while start + _HEADER_BYTES <= len(data):
        stop = start + 1 + int.from_bytes(data[start + 1 : start + _HEADER_BYTES])
        yield start, stop
        start = stop
