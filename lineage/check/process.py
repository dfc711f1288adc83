"""Runs the checker in a process of its own: some SQL makes the parser spin or crash, and the API must go on."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from multiprocessing import Pipe
from typing import Any, Self

from lineage.check.values import Applied, AtLine, Entries, Job, RecordedStatement, Refused, Verdict
from lineage.model.errors import BadParameter, Unavailable
from lineage.model.names import TableName
from lineage.recording.resolution.analysis_process import start_confined
from lineage.sqlfiles import Place, ScriptError


class OutOfTime(Exception):
    """The checker has died, or has not answered by the deadline."""


class CheckerProcess:
    def __init__(self, memory_mb: int, seconds: int) -> None:
        """It starts at once, and loads while the caller reads the catalog."""
        self._deadline = time.monotonic() + seconds
        self._connection, far_end = Pipe()
        self._line = 0
        self._ask: Callable[[TableName], Entries] = lambda _: {}
        with far_end:
            try:
                self._process = start_confined("lineage.check.child", far_end, memory_mb, seconds)
            except OSError as error:
                raise Unavailable(f"The checker's process cannot start: {error.strerror}.") from None

    def apply(self, job: Job, ask: Callable[[TableName], Entries]) -> Applied:
        """Raises BadParameter for a migration that cannot be followed."""
        self._ask = ask
        try:
            reply: Applied | Refused = self._exchange(job)
        except OutOfTime:
            if not self._line:
                raise BadParameter(
                    "This migration takes too long, or too much memory, to check.", parameter="sql"
                ) from None
            reply = Refused(self._line, "this takes too long, or too much memory, to understand")
        if isinstance(reply, Refused):
            raise ScriptError(Place("", reply.line), reply.reason)
        return reply

    def judge(self, statements: Sequence[RecordedStatement]) -> list[Verdict]:
        """Raises OutOfTime."""
        verdicts: list[Verdict] = self._exchange(statements)
        return verdicts

    def _exchange(self, message: object) -> Any:
        try:
            self._connection.send(message)
            while (left := self._deadline - time.monotonic()) > 0 and self._connection.poll(left):
                reply = self._connection.recv()
                if isinstance(reply, AtLine):
                    self._line = reply.line
                elif isinstance(reply, TableName):
                    self._connection.send(self._ask(reply))
                else:
                    return reply
        except (EOFError, ConnectionError):
            pass
        raise OutOfTime

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()
        self._process.kill()
        self._process.wait()
