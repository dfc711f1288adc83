"""The analyser process. It opens no file and no connection: it asks its parent for each definition that it lacks.

    parent: (Request, whether to trust earlier answers, whether to forget them)
    child:  TableName, any number of times; the parent answers each with an Entry or None
    child:  (Analysis, the names that it used)

It ends when its parent's end of the socket closes.
"""

from __future__ import annotations

import gc
import resource
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection

from lineage.analysis import analyze_statement
from lineage.catalog.history import Entry, schema_name
from lineage.model.catalog import Relation
from lineage.model.names import TableName
from lineage.recording.analyser import Request


class _Definitions:
    """Answers from earlier statements are used on trust; the parent checks them afterwards."""

    def __init__(
        self, parent: Connection, request: Request, answers: dict[TableName, Entry | None], trust: bool
    ) -> None:
        self.used: dict[TableName, None] = {}
        self._parent, self._answers, self._trust = parent, answers, trust
        self._has_types = request.upstream.dialect == "postgres"

    def relation(self, name: TableName) -> Relation | None:
        entry = self._entry(name)
        return entry.relation if entry else None

    def composite(self, name: TableName) -> Mapping[str, str] | None:
        entry = self._entry(name) if self._has_types else None
        if entry is None:
            return None
        return entry.relation.columns if entry.relation else entry.fields  # A table is also the type of its rows.

    def has_schema(self, database: str, schema: str) -> bool:
        return self._entry(schema_name(database, schema)) is not None

    def _entry(self, name: TableName) -> Entry | None:
        if name not in self._answers or not (self._trust or name in self.used):
            self._parent.send(name)
            self._answers[name] = self._parent.recv()
        self.used[name] = None
        return self._answers[name]


def _serve(parent: Connection, cpu_seconds: float) -> None:
    answers: dict[str, dict[TableName, Entry | None]] = {}
    while True:
        request, trust, forget = parent.recv()
        if forget:
            answers.clear()
        definitions = _Definitions(parent, request, answers.setdefault(request.upstream.name, {}), trust)
        # SIGPROF's default action ends the process, which works inside compiled code too. Counting CPU time, not the
        # clock's, means that a busy machine makes no statement opaque.
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        analysis = analyze_statement(
            request.sql,
            request.upstream.dialect,
            definitions if request.has_catalog else None,
            database=request.database,
            search_path=request.search_path,
            dataset=request.upstream.dataset,
        )
        signal.setitimer(signal.ITIMER_PROF, 0)
        parent.send((analysis, list(definitions.used)))


def _main(descriptor: int, cpu_seconds: float, memory_mb: int) -> None:
    for dialect in ("postgres", "trino"):  # Whatever loads on first use loads now, outside any deadline.
        analyze_statement("SELECT abs(a) FROM t", dialect, None, database=None, search_path=(), dataset=str)
    gc.freeze()
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    for limit, value in ((resource.RLIMIT_AS, memory_mb << 20), (resource.RLIMIT_CORE, 0), (resource.RLIMIT_FSIZE, 0)):
        with suppress(ValueError, OSError):  # A lower limit is in force, or the system has no such limit.
            resource.setrlimit(limit, (value, value))
    parent = Connection(descriptor)
    with suppress(EOFError, ConnectionError):
        parent.send("ready")
        _serve(parent, cpu_seconds)


if __name__ == "__main__":
    _main(int(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]))
