"""The checker's process. It opens no file and no connection, and ends when its parent's end of the socket closes.

    parent: Job
    child:  AtLine before each statement of the migration; then Applied, or Refused
    parent: a list of RecordedStatement, any number of times
    child:  a Verdict for each

At any point the child may send a name, which the parent answers with entries from Trino.
"""

from __future__ import annotations

import gc
import resource
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from lineage.analysis.errors import MAX_DEPTH
from lineage.check.checker import Checker
from lineage.check.values import AtLine, Entries, Refused
from lineage.model.names import TableName
from lineage.sqlfiles import ScriptError

_CPU_SECONDS_A_STATEMENT = 5.0  # of the migration
_FRAMES_A_LEVEL = 20


def _serve(parent: Connection) -> None:
    def ask(name: TableName) -> Entries:
        parent.send(name)
        entries: Entries = parent.recv()
        return entries

    def at_line(line: int) -> None:
        """SIGPROF's default action ends the process, which works inside compiled code too."""
        parent.send(AtLine(line))
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_A_STATEMENT if line else 0)

    checker = Checker(parent.recv(), ask)
    try:
        parent.send(checker.apply(at_line))
    except ScriptError as error:
        parent.send(Refused(error.place.line, error.reason))
    gc.freeze()
    while True:
        parent.send([checker.judge(statement) for statement in parent.recv()])


def _main(descriptor: int, memory_mb: int, cpu_seconds: int) -> None:
    gc.set_threshold(50_000)
    sys.setrecursionlimit(MAX_DEPTH * _FRAMES_A_LEVEL)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    # The limit on processor time ends a child whose parent was killed in the middle of its work.
    limits = {resource.RLIMIT_AS: memory_mb << 20, resource.RLIMIT_CPU: cpu_seconds}
    for limit, value in (*limits.items(), (resource.RLIMIT_CORE, 0), (resource.RLIMIT_FSIZE, 0)):
        with suppress(ValueError, OSError):  # A lower limit is in force, or the system has no such limit.
            resource.setrlimit(limit, (value, value))
    with suppress(EOFError, ConnectionError):
        _serve(Connection(descriptor))


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
