"""Keep reads of an engine's catalog from stalling the recorder or loading the engine."""

from __future__ import annotations

import logging
import re
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, NamedTuple, TypeVar

from lineage.model.clock import now

_T = TypeVar("_T")
log = logging.getLogger(__name__)

NO_DATABASE = "no such database"

_UNREACHABLE = "the engine cannot be reached"
_FIRST_BACK_OFF = 0.25
_LONGEST_BACK_OFF = 10.0
_WAIT_WHILE_FAILING = 0.5


class LoginError(Exception):
    """No login could be tried. The message says why, and holds no secret."""


class Budget:
    """A token bucket of seconds: reads may take `burst` seconds at once, and `share` of the time in the long run."""

    def __init__(self, burst: float, share: float, least: float) -> None:
        self._burst, self._share, self._least = burst, share, least
        self._full_at = 0  # when the bucket will have filled up again

    @property
    def opens_at(self) -> int:
        """The time from which the bucket is no longer empty."""
        return self._full_at - int(self._burst / self._share * 1e6)

    def spend(self, seconds: float, at: int) -> None:
        # One slow read may empty the bucket, and no more.
        cost = min(max(seconds, self._least), self._burst)
        self._full_at = max(self._full_at, at) + int(cost / self._share * 1e6)


class _RunningRead(NamedTuple):
    future: Future[Any]
    keep: Callable[[Any, int], None]
    began: int


class Pacer:
    """Runs the reads of one database, one at a time, with a bounded wait and with back-off after a failure.

    A read that outlasts the wait goes on in the background, and its result is taken when it has come.
    """

    def __init__(self, title: str, wait_seconds: float, metrics: Counter[str]) -> None:
        self.failure: str | None = None  # why the last read gave nothing
        self._title = title
        self._wait_seconds = wait_seconds
        self._metrics = metrics
        self._back_off = 0.0
        self._retry_at = self._hurried_at = 0.0
        self._running: _RunningRead | None = None

    @property
    def is_reading(self) -> bool:
        return self._running is not None

    def read(self, start: Callable[[], Future[_T]], keep: Callable[[_T, int], None], *, patient: bool = True) -> None:
        """Start a read and hand its result to `keep`, with the time at which it began.

        A `patient` caller has a statement to resolve, and waits for the result. Any other leaves it to `collect`.
        """
        if self._running and patient and not self.failure:
            self._await(self._running.future)
        self.collect()
        if self._running or not self._may_try(patient):
            return
        began = now()
        future = start()
        self._running = _RunningRead(future, keep, began)
        if patient:
            self._await(future)
            self.collect()

    def collect(self) -> None:
        """Take the result of a read that has ended."""
        if self._running is None or not self._running.future.done():
            return
        (future, keep, began), self._running = self._running, None
        if error := future.exception():
            self._fail(describe_failure(error))
            self._back_off = min(max(2 * self._back_off, _FIRST_BACK_OFF), _LONGEST_BACK_OFF)
            self._retry_at = time.monotonic() + self._back_off
            return
        if self.failure:
            log.info("the catalog of %r can be read again", self._title)
        self.failure, self._back_off = None, 0.0
        self._metrics["catalog_reads"] += 1
        keep(future.result(), began)

    def _may_try(self, patient: bool) -> bool:
        present = time.monotonic()
        if patient and self.failure == _UNREACHABLE and present >= self._hurried_at + _FIRST_BACK_OFF:
            self._hurried_at = present  # A client has got through, so the engine is likely to be back.
            return True
        return present >= self._retry_at

    def _await(self, future: Future[Any]) -> None:
        wait([future], min(self._wait_seconds, _WAIT_WHILE_FAILING) if self.failure else self._wait_seconds)
        if not future.done():
            self._fail(self.failure or "no answer in time")

    def _fail(self, reason: str) -> None:
        if reason != self.failure:
            log.warning("cannot read the catalog of %r: %s", self._title, reason)
        self.failure = reason
        self._metrics["catalog_read_failures"] += 1


def describe_failure(error: BaseException) -> str:
    """The cause in a few words. An engine's own message may quote a query or a login, so it is left out."""
    if isinstance(error, LoginError):
        return str(error)
    code = getattr(error, "sqlstate", None) or getattr(error, "error_name", None)
    if str(code).startswith("28") or "error 401" in str(error):
        return "the login was refused"
    if code == "3D000":
        return NO_DATABASE
    if code == "42704" and str(error).startswith("unrecognized configuration parameter"):
        return f"the URL has an option that the server does not know: {error}"
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "the server's certificate is not trusted"
    if isinstance(error, OSError) or "Connection" in type(error).__name__ or str(code).startswith("57P"):
        return _UNREACHABLE
    if status := re.match(r"error (\d{3})\b", str(error)):  # as Trino's client words it
        return f"the engine answered HTTP {status[1]}"
    return f"the engine answered {code}" if code else type(error).__name__
