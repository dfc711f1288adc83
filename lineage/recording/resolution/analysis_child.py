"""The analysis process. It opens no file and no connection: it asks its parent for each entry that it lacks.

`analysis_messages` has the conversation. The process ends when its parent's end of the socket closes.
"""

from __future__ import annotations

import gc
import resource
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from lineage.analysis import LoneDefinition, LoneTrigger, analyze_routine, analyze_statement
from lineage.analysis.deadline import with_deadline
from lineage.catalog.definitions import EntryDefinitions
from lineage.catalog.entries import CatalogKey, Entry, is_setting
from lineage.model.analysis import Analysis
from lineage.model.lineage import Lineage
from lineage.model.names import TableName
from lineage.model.routines import Routine, Signature
from lineage.recording.resolution.analysis_messages import (
    AnalysisRequest,
    DefinitionSubject,
    Result,
    RoutineSubject,
    Task,
    send,
)

_SHARE_FOR_ROUTINES = 0.6  # of the time limit. The rest is for the statement's own text, and for the report.
_SECONDS_AHEAD = 0.25  # of work on one list of tasks. The parent cannot have another analysed meanwhile.
_MISSES_AHEAD = 2  # After so many tasks in a row that need new entries, the rest are likely to as well.

_Remembered = dict[CatalogKey, Entry | None]


class _NotRemembered(BaseException):
    """It has to pass through the analysis, which turns any `Exception` into a gap."""


class _Answers:
    """The entries for one analysis. Without a `parent` to ask, they can only come from memory."""

    def __init__(self, parent: Connection | None, remembered: _Remembered, *, reuse: bool) -> None:
        self.used: _Remembered = {}
        self._parent, self._remembered, self._reuse = parent, remembered, reuse

    def entry(self, name: CatalogKey) -> Entry | None:
        if name in self.used:
            return self.used[name]
        if self._parent is None:
            if name not in self._remembered:
                raise _NotRemembered
        elif name not in self._remembered or not self._reuse or is_setting(name):  # Settings differ by session.
            send(self._parent, name)
            self._remembered[name] = self._parent.recv()
        entry = self.used[name] = self._remembered[name]
        return entry


def _analyze(request: AnalysisRequest, definitions: EntryDefinitions) -> Analysis:
    upstream, path = request.upstream, request.search_path
    if request.routine is None:
        return analyze_statement(
            request.sql,
            upstream.dialect,
            definitions if request.has_catalog else None,
            database=request.database,
            search_path=path,
            dataset=upstream.dataset,
            has_literals=request.has_literals,
        )
    if subject := _find(definitions, request.routine):
        return analyze_routine(subject, definitions, search_path=path, dataset=upstream.dataset)
    return Analysis(Lineage.empty("other"))  # A remembered entry lacks it. The parent will see that, and ask again.


def _find(
    definitions: EntryDefinitions, subject: RoutineSubject | DefinitionSubject
) -> Routine | LoneTrigger | LoneDefinition | None:
    if isinstance(subject, DefinitionSubject):
        relation = definitions.relation(subject.table)
        return LoneDefinition(relation, subject.kind, subject.name) if relation else None
    signature, table, trigger = subject
    return _find_trigger(definitions, table, trigger) if table else _find_routine(definitions, signature)


def _find_routine(definitions: EntryDefinitions, signature: Signature) -> Routine | None:
    return next((each for each in definitions.routines(signature.name) if each.signature == signature), None)


def _find_trigger(definitions: EntryDefinitions, table: TableName, name: str) -> LoneTrigger | None:
    relation = definitions.relation(table)
    found = (LoneTrigger(relation, each) for each in relation.logic.triggers if each.name == name) if relation else ()
    return next(iter(found), None)


def _after(cpu_seconds: float) -> Callable[[], bool]:
    deadline = time.thread_time() + cpu_seconds
    return lambda: time.thread_time() >= deadline


class _Server:
    def __init__(self, parent: Connection, cpu_seconds: float) -> None:
        self._parent, self._cpu_seconds = parent, cpu_seconds
        self._remembered: defaultdict[str, _Remembered] = defaultdict(dict)  # by upstream

    def serve(self) -> None:
        while True:
            message: Task | list[Task] = self._parent.recv()
            if isinstance(message, Task):
                send(self._parent, self._result(message, self._parent))
            else:
                self._work_ahead(message)

    def _work_ahead(self, tasks: list[Task]) -> None:
        is_time_up, misses = _after(_SECONDS_AHEAD), 0
        for task in tasks:
            result = None
            if misses < _MISSES_AHEAD and not is_time_up():
                with suppress(_NotRemembered):
                    result = self._result(task, None)
                misses = 0 if result else misses + 1
            send(self._parent, result)

    def _result(self, task: Task, parent: Connection | None) -> Result:
        request, upstream = task.request, task.request.upstream
        if task.forget_answers:
            self._remembered.clear()
        answers = _Answers(parent, self._remembered[upstream.name], reuse=task.reuse_answers)
        # SIGPROF's default action ends the process, which works inside compiled code too. Counting CPU time, not the
        # clock's, means that a busy machine makes no statement opaque.
        signal.setitimer(signal.ITIMER_PROF, self._cpu_seconds)
        try:
            with with_deadline(_after(self._cpu_seconds * _SHARE_FOR_ROUTINES)):
                analysis = _analyze(request, EntryDefinitions(answers.entry, upstream.dialect))
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        return Result.of(analysis, answers.used)


def _main(descriptor: int, cpu_seconds: float, memory_mb: int) -> None:
    for dialect in ("postgres", "trino"):  # Whatever loads on first use loads now, outside any deadline.
        analyze_statement("SELECT abs(a) FROM t", dialect, None, database=None, search_path=(), dataset=str)
    gc.freeze()
    gc.set_threshold(50_000)  # The trees of a long routine are many small objects, and none is garbage yet.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    for limit, value in ((resource.RLIMIT_AS, memory_mb << 20), (resource.RLIMIT_CORE, 0), (resource.RLIMIT_FSIZE, 0)):
        with suppress(ValueError, OSError):  # A lower limit is in force, or the system has no such limit.
            resource.setrlimit(limit, (value, value))
    parent = Connection(descriptor)
    with suppress(EOFError, ConnectionError):
        parent.send("ready")
        _Server(parent, cpu_seconds).serve()


if __name__ == "__main__":
    _main(int(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]))
