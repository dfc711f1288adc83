"""Very long SQL is cut, and then ends in a note that says so.

The note is no comment. `DELETE FROM t WHERE a = 1` may be the start of a longer condition, and must not run if somebody
copies it from a record.
"""

from __future__ import annotations

import re

# All in characters.
LONGEST_STORED = 100_000
LONGEST_LISTED = 10_000
_LONGEST_MASKED = 1_000_000  # A shape is stored once, and `check` resolves its text again, so it keeps more.

_NOTE = re.compile(r"… \[cut from ([0-9][0-9,]{0,19}) characters\]")


def cut(sql: str, limit: int = LONGEST_STORED) -> str:
    """For a text as its client sent it."""
    return sql if len(sql) <= limit else _with_note(sql[:limit], len(sql))


def cut_masked(masked: str) -> str:
    """For the text of a shape."""
    return masked if len(masked) <= _LONGEST_MASKED else cut(masked)


def cut_stored(sql: str, limit: int = LONGEST_STORED) -> str:
    """For a text from the store, which may have been cut before."""
    return sql if len(sql) <= limit else _with_note(sql[:limit], full_length(sql))


def was_cut(sql: str) -> bool:
    """Whether a text from the store lacks its end."""
    return _NOTE.fullmatch(sql, LONGEST_STORED) is not None


def full_length(sql: str) -> int:
    """How long a text from the store was when it was sent."""
    note = _NOTE.fullmatch(sql, LONGEST_STORED)
    return int(note[1].replace(",", "")) if note else len(sql)


def _with_note(start: str, length: int) -> str:
    return f"{start}… [cut from {length:,} characters]"
