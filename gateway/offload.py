"""Runs a pure function on a very long text in a helper process.

A thread is not enough: a regular expression holds Python's lock until it has matched, and on a literal of 30 MB every
other client would wait a second for it.
"""

from __future__ import annotations

import logging
import os
import pickle
import select
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

log = logging.getLogger(__name__)

T = TypeVar("T")

LONG_BYTES = 1024**2  # A text of this size holds the lock for some hundredths of a second.
_PIPE_BYTES = 1024**2  # the most that Linux grants by default
_IDLE_SECONDS = 30
_MOST_IDLE_HELPERS = 2
# After an upgrade a new helper would run the next release, whose results this one may not understand.
_INSTALLATION = f"{(_file := os.stat(__file__)).st_ino}-{_file.st_mtime_ns}"

_idle: list[subprocess.Popen[bytes]] = []


def call(function: Callable[..., T], text: bytes, *arguments: Any) -> T:
    """`function(text, *arguments)`. It blocks, so it is for a thread other than the event loop's."""
    if len(text) >= LONG_BYTES:
        for _ in range(_MOST_IDLE_HELPERS + 1):  # The idle ones may have exited.
            with suppress(OSError, EOFError, pickle.PickleError):
                return cast(T, _ask(_helper(), (function, text, arguments)))
        log.warning("a long statement could not be read in a helper process, so other clients wait for it")
    return function(text, *arguments)


def _helper() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        return _idle.pop()
    command = [sys.executable, "-P", "-m", __name__, _INSTALLATION]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, pipesize=_PIPE_BYTES)


def _ask(helper: subprocess.Popen[bytes], request: object) -> object:
    assert helper.stdin and helper.stdout
    keep = False
    try:
        pickle.dump(request, helper.stdin)
        helper.stdin.flush()
        result = pickle.load(helper.stdout)
        keep = len(_idle) < _MOST_IDLE_HELPERS
        return result
    finally:
        if keep:
            _idle.append(helper)
        else:
            with suppress(OSError), helper:
                helper.kill()


def _serve() -> None:
    """Ends with its relay, or when it has had nothing to do for a while."""
    while select.select([sys.stdin], [], [], _IDLE_SECONDS)[0]:
        function, text, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(function(text, *arguments), sys.stdout.buffer)
        sys.stdout.buffer.flush()
        del text


if __name__ == "__main__" and sys.argv[1] == _INSTALLATION:
    _serve()
