"""A child's side of its link to the supervisor. The link closes however the supervisor ends, and the child ends too."""

from __future__ import annotations

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

from gateway.errors import GatewayError, one_line
from gateway.logs import start_logging
from gateway.settings import Settings
from lineage.model.errors import LineageError

log = logging.getLogger(__name__)

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


@dataclass(frozen=True, slots=True)
class State:
    """What the supervisor tells every child, whenever it changes."""

    up: Mapping[str, bool] = field(default_factory=dict)  # by process
    restarts: Mapping[str, int] = field(default_factory=dict)
    may_accept: bool = False  # the relay may accept clients: the catalogs are read, or the wait for them is over
    ready: bool = False  # every listener accepts


@dataclass(frozen=True, slots=True)
class Stop:
    """Supervisor to child: finish your work and exit."""


@dataclass(frozen=True, slots=True)
class Ready:
    """Child to supervisor: it has started, and is at work."""


@dataclass(frozen=True, slots=True)
class Failed:
    """Child to supervisor, just before it exits: a fault that the operator can mend, such as a wrong setting."""

    reason: str


class Link:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.state = State()
        self.may_accept = threading.Event()  # also set on a stop, or a child could wait for it for ever
        self.stop = threading.Event()

    def ready(self) -> None:
        self.send(Ready())

    def send(self, message: Ready | Failed) -> None:
        with suppress(OSError):
            self._connection.send(message)

    def listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                message = self._connection.recv()
                if isinstance(message, State):
                    self.state = message
                else:
                    self.stop.set()
                if self.stop.is_set() or self.state.may_accept:
                    self.may_accept.set()
        # The supervisor has gone. The journal and the store survive a kill at any instant, so nothing needs tidying.
        os._exit(1)


def main(name: str, run: Callable[[Settings, Link], None]) -> None:
    """Run a child's program. It calls `link.ready()` once it is at work, and returns after `link.stop` is set."""
    _leave_signals_to_the_supervisor()
    for descriptor in sys.argv[1:]:
        os.set_inheritable(int(descriptor), False)
    connection = Connection(int(sys.argv[1]))
    try:
        settings: Settings = connection.recv()
    except (EOFError, OSError):
        sys.exit(1)
    start_logging(settings.log, name)
    link = Link(connection)
    threading.Thread(target=link.listen, name="supervisor-link", daemon=True).start()
    try:
        run(settings, link)
    except (GatewayError, LineageError, OSError) as error:
        link.send(Failed(one_line(error)))
        os._exit(1)
    except Exception:
        log.exception("unexpected error")
        os._exit(1)
    os._exit(0)  # A thread that still waits on the network must not hold the exit up.


def _leave_signals_to_the_supervisor() -> None:
    """A terminal and systemd signal every process at once, but the relay must stop before the recorder does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: None)  # Unlike SIG_IGN, this does not pass to the child's own children.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
