"""Runs one server for as long as standard input stays open, then stops it and removes its directory.

The pipe closes however the parent ends, `kill -9` included. This file is run as a script and imports nothing of ours.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from typing import Any

_STOP_SECONDS = 10


def keep(command: list[str], directory: str, stop_signal: int, account: dict[str, Any]) -> None:
    server = subprocess.Popen(command, cwd=directory, stdin=subprocess.DEVNULL, **account)
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    threading.Thread(target=lambda: (os.read(0, 1), stop.set()), daemon=True).start()
    while not stop.wait(0.1):
        if server.poll() is not None:
            return  # The directory holds the log that says why.
    server.send_signal(stop_signal)
    try:
        server.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()
        server.wait()
    shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    keep(**json.loads(sys.argv[1]))
