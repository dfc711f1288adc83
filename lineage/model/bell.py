"""How one of a gateway's processes wakes another, so that an idle gateway need not poll.

A ring is only a hint: it carries nothing, it may be lost, and whoever waits for it also looks now and then unasked.
It is a datagram to a socket in Linux's abstract namespace. Sending one never waits, not even while the disk is frozen,
and leaves no special file in the data directory to trip up a backup. Without such a socket, waiting is polling.
"""

from __future__ import annotations

import select
import socket
import threading
from contextlib import suppress
from pathlib import Path

_POLL_SECONDS = 0.01
_MOST_RINGS = 1000  # taken in one wait, so that a flood of them cannot keep the listener from its work


class Bell:
    """Says that there is something new in a directory. Any number of processes may ring, and one may listen."""

    def __init__(self, directory: Path) -> None:
        found = directory.stat()
        self._address = f"\0lineage-bell-{found.st_dev:x}-{found.st_ino:x}"
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._listening = False

    def ring(self) -> None:
        with suppress(OSError):  # Nobody listens, or the listener has rings enough to wake it.
            self._socket.sendto(b"!", self._address)

    def listen(self) -> bool:
        """False if no ring will be heard."""
        with suppress(OSError):
            self._socket.bind(self._address)
            self._listening = True
        return self._listening

    def fileno(self) -> int:
        """For an event loop, which calls `wait(0)` when this is readable."""
        return self._socket.fileno()

    def ring_when(self, event: threading.Event) -> None:
        """For a listener that must also wake when it is told to stop."""

        def wait_and_ring() -> None:
            event.wait()
            self.ring()

        threading.Thread(target=wait_and_ring, name="bell", daemon=True).start()

    def wait(self, seconds: float) -> bool:
        """Sleep until the bell rings, or for that long at most. True if it has rung since the last wait."""
        waiting = select.poll()
        waiting.register(self._socket, select.POLLIN)
        if not waiting.poll(1000 * max(seconds if self._listening else min(seconds, _POLL_SECONDS), 0)):
            return False
        with suppress(OSError):
            for _ in range(_MOST_RINGS):
                self._socket.recv(1)
        return True

    def close(self) -> None:
        self._socket.close()
