"""Throwaway servers, which never outlive the process that started them."""

from __future__ import annotations

import json
import os
import socket
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

from gateway.demo import watchdog
from gateway.errors import GatewayError, one_line
from lineage.model.execution import Json

_START_SECONDS = 240


def free_port(preferred: int = 0) -> int:
    """The preferred loopback port if it is free, else any that is."""
    try:
        listener = socket.create_server(("127.0.0.1", preferred))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    with listener:
        return int(listener.getsockname()[1])


def get_json(url: str) -> Json:
    """The JSON at a local URL; empty unless it answers with a 200."""
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=5) as response:
            reply: Json = json.load(response)
    except (OSError, HTTPException, ValueError):
        return {}
    return reply


@contextmanager
def scratch_directory(name: str) -> Iterator[Path]:
    parent = Path(tempfile.gettempdir()).resolve()
    if os.geteuid() == 0 and not all(step.stat().st_mode & stat.S_IXOTH for step in (parent, *parent.parents)):
        parent = Path("/tmp")  # Root runs PostgreSQL as another user, who cannot enter a private TMPDIR.
    with tempfile.TemporaryDirectory(prefix=f"lineage-{name}-", dir=parent, ignore_cleanup_errors=True) as directory:
        yield Path(directory)


@contextmanager
def running(
    name: str,
    command: Sequence[str],
    directory: Path,
    *,
    ready: Callable[[], bool],
    stop_signal: int,
    account: Mapping[str, Any] | None = None,
) -> Iterator[None]:
    """Run a server from the moment it is ready to the end of the block. Its directory is then removed."""
    arguments = {"command": command, "directory": str(directory), "stop_signal": stop_signal, "account": account or {}}
    log = directory / "server.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [sys.executable, "-I", "-S", watchdog.__file__, json.dumps(arguments)],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,  # Ctrl-C reaches the parent alone, which stops its servers in order.
        ) as process,
    ):
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise GatewayError(f"{name} did not start: {last_lines(log.read_text(errors='replace'))}")
            time.sleep(0.05)
        yield


def last_lines(output: str) -> str:
    return one_line(" ".join(output.strip().splitlines()[-3:]))
