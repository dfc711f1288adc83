"""The time at which routines stop being followed, for a caller that ends an analysis which takes too long.

Counting steps bounds the work alike on every machine, but not the time: a slow machine, or a statement over views,
which is analysed more than once, could reach the caller's limit first. The whole record would then be lost, where only
one routine's part of it has to be.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_SHARE_FOR_ROUTINES = 0.6  # The rest is for the statement's own text, and for the report.
_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


@contextmanager
def ending_within(cpu_seconds: float) -> Iterator[None]:
    token = _deadline.set(time.thread_time() + cpu_seconds * _SHARE_FOR_ROUTINES)
    try:
        yield
    finally:
        _deadline.reset(token)


def is_past_deadline() -> bool:
    deadline = _deadline.get()
    return deadline < math.inf and time.thread_time() >= deadline
