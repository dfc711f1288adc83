"""The time at which routines stop being followed, for a caller that ends an analysis which takes too long.

Counting steps bounds the work alike on every machine, but not the time: a slow machine, or a statement over views,
which is analysed more than once, could reach the caller's limit first. The whole record would then be lost, where only
one routine's part of it has to be.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_has_passed: ContextVar[Callable[[], bool]] = ContextVar("has_passed", default=lambda: False)


@contextmanager
def with_deadline(has_passed: Callable[[], bool]) -> Iterator[None]:
    """The caller reads the clock, so that the analysis by itself always gives the same answer."""
    token = _has_passed.set(has_passed)
    try:
        yield
    finally:
        _has_passed.reset(token)


def is_past_deadline() -> bool:
    return _has_passed.get()()
