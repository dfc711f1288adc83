"""Run the analysis in a child process: some SQL makes the parser spin or crash, and no signal handler can stop it."""

from __future__ import annotations

import logging
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from lineage.catalog.entries import CatalogKey, Entry, Lookup
from lineage.catalog.settings import AnalysisSettings
from lineage.model.analysis import Analysis
from lineage.model.lineage import DefinitionKind, Gap
from lineage.model.names import TableName
from lineage.model.routines import Signature
from lineage.model.upstream import Upstream

log = logging.getLogger(__name__)

Lookups = Mapping[CatalogKey, Entry | None]  # in the order in which they were made

_START_SECONDS = 30.0
_BACK_OFF_SECONDS = 10.0
_CLOCK_TO_CPU = 10  # The deadline by the clock is for a child that has been stopped or starved.
_MAX_ANSWERS = 10_000  # that the child keeps


class RoutineSubject(NamedTuple):
    """A routine that is analysed by itself. A trigger function comes with one of its triggers."""

    signature: Signature
    table: TableName | None = None
    trigger: str = ""


class DefinitionSubject(NamedTuple):
    """A policy, a rule, a generated column or a default that is analysed by itself."""

    table: TableName
    kind: DefinitionKind
    name: str


class AnalysisRequest(NamedTuple):
    """All that an analysis depends on, apart from the entries that it looks up."""

    sql: str
    upstream: Upstream
    database: str | None
    search_path: tuple[str, ...]
    has_catalog: bool = True
    has_literals: bool = False  # Otherwise the literals in `sql` are neutral stand-ins.
    routine: RoutineSubject | DefinitionSubject | None = None  # in place of `sql`

    @property
    def key(self) -> Hashable:
        return (
            self.sql,
            self.upstream.name,
            self.database,
            self.search_path,
            self.has_catalog,
            self.has_literals,
            self.routine,
        )


class Task(NamedTuple):
    request: AnalysisRequest  # without the upstream's URL, which holds a password
    reuse_answers: bool  # The child may use the entries that it was given for earlier statements.
    forget_answers: bool


class Result(NamedTuple):
    analysis: Analysis
    used: list[CatalogKey]


class AnalysisFailed(Exception):
    def __init__(self, code: str, detail: str, *, lasting: bool) -> None:
        """A `lasting` failure is the statement's own doing, and would happen again."""
        super().__init__(detail)
        self.gap, self.lasting = Gap(code, detail), lasting


def still_hold(lookups: Lookups, lookup: Lookup) -> bool:
    """The rule of all caches: whether each name still stands for the entry that a result was made from."""
    return all((current := lookup(name)) is entry or current == entry for name, entry in lookups.items())


class _Child:
    def __init__(self, settings: AnalysisSettings) -> None:
        self.ready = False
        self.answers: dict[tuple[str, CatalogKey], Entry | None] = {}  # what it has been told, by upstream and name
        self.connection, far_end = Pipe()
        with far_end:
            module = "lineage.recording.resolution.analysis_child"
            self.process = start_confined(module, far_end, settings.cpu_seconds, settings.memory_mb)

    def receive(self, seconds: float) -> Any:
        if not self.connection.poll(seconds):
            raise TimeoutError
        return self.connection.recv()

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

    def _converse(
        self, child: _Child, request: AnalysisRequest, lookup: Lookup, *, reuse_answers: bool
    ) -> tuple[Analysis, Lookups]:
        if forget_answers := len(child.answers) > _MAX_ANSWERS:
            child.answers.clear()
        upstream = replace(request.upstream, url="")
        child.connection.send(Task(request._replace(upstream=upstream), reuse_answers, forget_answers))
        while not isinstance(reply := child.receive(self._settings.cpu_seconds * _CLOCK_TO_CPU), Result):
            child.answers[upstream.name, reply] = entry = lookup(reply)
            child.connection.send(entry)
        return reply.analysis, {name: child.answers[upstream.name, name] for name in reply.used}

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
        self._metrics["analyser_restarts"] += 1
        return child.stop()

    def _back_off(self) -> None:
        log.warning("the analyser process cannot start; statements are recorded as opaque")
        self._retry_at = time.monotonic() + _BACK_OFF_SECONDS
