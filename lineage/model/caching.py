"""Caches whose limit is in bytes. A limit on the number of entries is none, if a client decides how large each is."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar, cast

import msgspec

_P = ParamSpec("_P")
_T = TypeVar("_T")

_ENTRY_BYTES = 200
# A value as Python's objects takes about so many times the room of its JSON.
OBJECT_BYTES_PER_JSON_BYTE = 6


def cache_within(megabytes: float, size: Callable[..., int]) -> Callable[[Callable[_P, _T]], Callable[_P, _T]]:
    """`size` is given a call's arguments, and estimates the bytes that they and the result keep alive.

    A full cache is emptied. That way a hit costs no more than with `functools.cache`, and hits are nearly all calls.
    """
    most = int(megabytes * 2**20)

    def decorate(function: Callable[_P, _T]) -> Callable[_P, _T]:
        used = 0

        @cache
        @wraps(function)
        def cached(*arguments: Any, **named: Any) -> _T:
            nonlocal used
            used += (added := _ENTRY_BYTES + size(*arguments, **named))
            if used > most:
                cached.cache_clear()
                used = added
            return function(*arguments, **named)

        return cast(Callable[_P, _T], cached)

    return decorate


def size_of(*values: object) -> int:
    """About the bytes that texts, or values that can be written as JSON, take in memory."""
    return sum(map(_size, values))


def _size(value: object) -> int:
    if isinstance(value, str | bytes):
        return len(value)
    try:
        return OBJECT_BYTES_PER_JSON_BYTE * len(msgspec.json.encode(value, enc_hook=dict))
    except UnicodeEncodeError:  # a lone surrogate
        return OBJECT_BYTES_PER_JSON_BYTE * len(repr(value))
