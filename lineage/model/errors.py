"""What can go wrong with a read. The classes are the client's, so the gateway raises what a caller catches."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches

from lineage_client.errors import (
    BadParameter,
    Forbidden,
    Gone,
    LineageError,
    NotFound,
    Pending,
    Unauthorized,
    Unavailable,
    bad_parameter,
)

__all__ = [
    "BadParameter",
    "Forbidden",
    "Gone",
    "LineageError",
    "NotFound",
    "Pending",
    "Unauthorized",
    "Unavailable",
    "bad_parameter",
    "nearest",
]


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that `name` is most likely a misspelling of."""
    by_folded = {candidate.lower(): candidate for candidate in known}
    matches = get_close_matches(name.lower()[:200], by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None
