"""Runs one server for as long as standard input stays open, then stops it and removes its directory.

Standard input is a pipe from the process that wanted the server. The pipe closes however that process ends, even by
`kill -9`, so no server is left behind. This file runs as a script, and imports nothing of ours.
"""

import json
import select
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

_STOP_SECONDS = 10


def watch(command: list[str], directory: str, stop_signal: int, account: dict[str, Any]) -> None:
    server = subprocess.Popen(command, cwd=directory, stdin=subprocess.DEVNULL, **account)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while not select.select([sys.stdin], [], [], 0.1)[0]:
            if server.poll() is not None:
                return  # The server has failed. Its directory stays, because the log in it says why.
    server.send_signal(stop_signal)
    try:
        server.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()
        server.wait()
    shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    watch(**json.loads(sys.argv[1]))
