"""Run the analysis in a child process: some SQL makes the parser spin or crash, and no signal handler can stop it."""

from __future__ import annotations

import logging
import os
import select
import signal
import subprocess
import sys
import time
from collections import Counter, deque
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from lineage.catalog.entries import CatalogKey, Entry, Lookup
from lineage.catalog.settings import AnalysisSettings
from lineage.model.analysis import Analysis
from lineage.model.lineage import Gap
from lineage.model.upstream import Upstream
from lineage.recording.resolution.analysis_messages import AnalysisRequest, Result, Task, send

log = logging.getLogger(__name__)

Lookups = Mapping[CatalogKey, Entry | None]  # in the order in which they were made

_START_SECONDS = 30.0
_BACK_OFF_SECONDS = 10.0
_CLOCK_TO_CPU = 10  # The deadline by the clock is for a child that has been stopped or starved.
_LONGEST_POLL_SECONDS = 86_400
_MAX_ANSWERS = 10_000  # that the child keeps
_MOST_AHEAD = 256  # requests that wait to be sent
_MOST_BYTES_AHEAD = 1 << 20  # of the results that wait for their statements, encoded
_SECONDS_KEPT = 10.0  # A result that has not been asked for by then came of a wrong guess.


class AnalysisFailed(Exception):
    def __init__(self, code: str, detail: str, *, lasting: bool) -> None:
        """A `lasting` failure is the statement's own doing, and would happen again."""
        super().__init__(detail)
        self.gap, self.lasting = Gap(code, detail), lasting


def still_hold(lookups: Lookups, lookup: Lookup) -> bool:
    """The rule of all caches: whether each name still stands for the entry that a result was made from."""
    return all((current := lookup(name)) is entry or current == entry for name, entry in lookups.items())


_Outcome = tuple[Analysis, Lookups] | AnalysisFailed


class _Early(NamedTuple):
    """An analysis that was made before the recorder came to its statement."""

    outcome: _Outcome
    size: int
    received: float


class _Child:
    def __init__(self, settings: AnalysisSettings) -> None:
        self.ready = False
        self.answers: dict[tuple[str, CatalogKey], Entry | None] = {}  # what it has been told, by upstream and name
        self.working_on: deque[AnalysisRequest] = deque()  # those that were sent ahead, and have had no reply yet
        self.connection, far_end = Pipe()
        self._replies = select.poll()  # `Connection.poll` would set up a new selector each time.
        self._replies.register(self.connection, select.POLLIN)
        with far_end:
            module = "lineage.recording.resolution.analysis_child"
            self.process = start_confined(module, far_end, settings.cpu_seconds, settings.memory_mb)

    def has_reply(self, seconds: float = 0) -> bool:
        return bool(self._replies.poll(min(seconds, _LONGEST_POLL_SECONDS) * 1000))

    def receive(self, seconds: float) -> Any:
        if not self.has_reply(seconds):
            raise TimeoutError
        return self.connection.recv()

    def read(self, result: Result, upstream: Upstream) -> tuple[Analysis, Lookups]:
        analysis, used = result.decoded()
        return analysis, {name: self.answers[upstream.name, name] for name in used}

    def stop(self) -> int:
        self.connection.close()
        self.process.kill()
        return self.process.wait()


def start_confined(module: str, far_end: Connection, *arguments: float) -> subprocess.Popen[bytes]:
    """A process that will parse SQL. Its first argument is the descriptor of its one connection."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *map(str, (far_end.fileno(), *arguments))],
        pass_fds=[far_end.fileno()],
        env=_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,  # The parser's warnings quote SQL.
        start_new_session=True,  # Ctrl-C must not end it while the recorder drains the journal.
    )


def _environment() -> dict[str, str]:
    """What Python needs to start, and none of the gateway's secrets."""
    kept = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_", "DYLD_"))}
    return kept | {"PYTHONPATH": os.pathsep.join(os.path.abspath(path) for path in sys.path)}


class AnalysisProcess:
    def __init__(self, settings: AnalysisSettings, metrics: Counter[str]) -> None:
        self._settings = settings
        self._metrics = metrics
        self._child: _Child | None = None
        self._retry_at = 0.0
        self._unsent: dict[Hashable, AnalysisRequest] = {}
        self._sent: set[Hashable] = set()  # the keys of what the child is working on
        self._early: dict[Hashable, _Early] = {}  # the oldest first
        self._early_size = 0
        self._without_url: dict[str, Upstream] = {}

    def start(self) -> None:
        """Start the child if it is not running. It loads while the caller does other work."""
        if self._child and self._child.ready and self._child.process.poll() is not None:
            self._discard()
        if self._child is None and time.monotonic() >= self._retry_at:
            try:
                self._child = _Child(self._settings)
            except OSError:
                self._back_off()

    def wait_until_ready(self) -> bool:
        self.start()
        if self._child and not self._child.ready:
            try:
                self._child.ready = bool(self._child.receive(_START_SECONDS))
            except (EOFError, OSError):
                if self._discard() not in (-signal.SIGKILL, -signal.SIGTERM):
                    self._back_off()
        return self._child is not None

    def analyze(self, request: AnalysisRequest, lookup: Lookup) -> tuple[Analysis, Lookups]:
        """The analysis, and the entries on which it depends. Raises AnalysisFailed.

        A round trip for every name would be slow, so the child first uses the entries that it remembers. If one of them
        turns out to have changed, the analysis runs again, and this time asks for each.
        """
        early = self._take_early(request.key)
        if isinstance(early, AnalysisFailed):
            raise early
        if early and still_hold(early[1], lookup):
            return early
        self._collect(until=None)
        return self._analyze_now(request, lookup)

    def make_room_ahead(self) -> bool:
        """Drop the results that nobody has come for, and tell whether more requests are welcome."""
        expired = time.monotonic() - _SECONDS_KEPT
        while self._early and self._early[oldest := next(iter(self._early))].received < expired:
            self._early_size -= self._early.pop(oldest).size
        return len(self._unsent) < _MOST_AHEAD and self._early_size < _MOST_BYTES_AHEAD

    def analyze_ahead(self, requests: Iterable[AnalysisRequest]) -> None:
        """Have the child work on what `analyze` is likely to be asked for, while the caller does other things.

        A wrong guess costs time and nothing else, since `analyze` takes a result only for an equal request, and only
        if the entries behind it still hold. It never waits.
        """
        for request in requests:
            if (key := request.key) not in self._sent and key not in self._early:
                self._unsent[key] = request
        if (child := self._child) is None or not child.ready or not self._unsent:
            return
        while child is self._child and child.working_on and child.has_reply():
            self._receive_early(child)
        if child is self._child and not child.working_on:
            unsent, self._unsent = self._unsent, {}
            with suppress(OSError):  # It has died, which the next analysis finds out.
                send(child.connection, [Task(self._confined(request)) for request in unsent.values()])
                child.working_on += unsent.values()
                self._sent.update(unsent)

    def _take_early(self, key: Hashable) -> _Outcome | None:
        self._unsent.pop(key, None)
        if key in self._sent:
            self._collect(until=key)
        if (early := self._early.pop(key, None)) is None:
            return None
        self._early_size -= early.size
        return early.outcome

    def _collect(self, until: Hashable | None) -> None:
        """Wait for the reply to one request that was sent ahead, or else to all."""
        while self._child and self._child.working_on and (until is None or until in self._sent):
            self._receive_early(self._child)

    def _receive_early(self, child: _Child) -> None:
        request = child.working_on.popleft()
        self._sent.discard(request.key)
        try:
            if result := child.receive(self._settings.cpu_seconds * _CLOCK_TO_CPU):
                self._keep_early(request.key, child.read(result, request.upstream), len(result.encoded))
        except TimeoutError:
            self._discard()
        except (EOFError, OSError):
            if lasting := self._cause_of_death(child):
                self._keep_early(request.key, lasting, len(request.sql))

    def _keep_early(self, key: Hashable, outcome: _Outcome, size: int) -> None:
        self._early[key] = _Early(outcome, size, time.monotonic())
        self._early_size += size

    def _analyze_now(self, request: AnalysisRequest, lookup: Lookup) -> tuple[Analysis, Lookups]:
        failure = AnalysisFailed("analyser_unavailable", "the analyser process is not running", lasting=False)
        for _ in range(3):  # A child that someone else has killed says nothing about the statement.
            if not self.wait_until_ready() or self._child is None:
                continue
            try:
                analysis, lookups = self._converse(self._child, request, lookup, reuse_answers=True)
                if still_hold(lookups, lookup):
                    return analysis, lookups
                return self._converse(self._child, request, lookup, reuse_answers=False)
            except TimeoutError:
                self._discard()
                failure = AnalysisFailed("analyser_unavailable", "the analyser process did not answer", lasting=False)
                break
            except (EOFError, OSError):
                if lasting := self._cause_of_death(self._child):
                    failure = lasting
                    break
            except BaseException:
                self._discard()  # It is in the middle of a conversation.
                raise
        self.start()
        raise failure

    def close(self) -> None:
        if self._child:
            self._child.stop()
            self._child = None
            self._sent.clear()

    def _converse(
        self, child: _Child, request: AnalysisRequest, lookup: Lookup, *, reuse_answers: bool
    ) -> tuple[Analysis, Lookups]:
        if forget_answers := len(child.answers) > _MAX_ANSWERS:
            child.answers.clear()
        send(child.connection, Task(self._confined(request), reuse_answers, forget_answers))
        while not isinstance(reply := child.receive(self._settings.cpu_seconds * _CLOCK_TO_CPU), Result):
            child.answers[request.upstream.name, reply] = entry = lookup(reply)
            send(child.connection, entry)
        return child.read(reply, request.upstream)

    def _confined(self, request: AnalysisRequest) -> AnalysisRequest:
        name = request.upstream.name
        if name not in self._without_url:
            self._without_url[name] = replace(request.upstream, url="")
        return request._replace(upstream=self._without_url[name])

    def _cause_of_death(self, child: _Child) -> AnalysisFailed | None:
        """Why the child died, if the statement was the cause."""
        with suppress(subprocess.TimeoutExpired):
            child.process.wait(1)
        status = self._discard()
        if status in (-signal.SIGKILL, -signal.SIGTERM):
            return None
        if status == -signal.SIGPROF:
            detail = f"the analysis took more than {self._settings.cpu_seconds:g} s of processor time"
            return AnalysisFailed("too_slow", detail, lasting=True)
        return AnalysisFailed("analyser_crashed", "the analysis ran out of memory or stack", lasting=True)

    def _discard(self) -> int:
        assert self._child is not None
        child, self._child = self._child, None
        self._sent.clear()
        self._metrics["analyser_restarts"] += 1
        return child.stop()

    def _back_off(self) -> None:
        log.warning("the analyser process cannot start; statements are recorded as opaque")
        self._retry_at = time.monotonic() + _BACK_OFF_SECONDS
