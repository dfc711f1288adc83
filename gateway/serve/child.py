"""A child's side of its link to the supervisor. The link closes however the supervisor ends, and the child ends too."""

from __future__ import annotations

import logging
import os
import pickle
import select
import signal
import socket
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import cast

from gateway.errors import GatewayError, one_line
from gateway.logs import start_logging
from gateway.serve import messages
from gateway.serve.messages import Failed, Order, Prepared, Ready, Reload, Report, Retire, Start, State, Stop
from gateway.settings import Settings
from lineage.model import clock
from lineage.model.errors import LineageError

log = logging.getLogger(__name__)

SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}


class Link:
    def __init__(self, connection: Connection) -> None:
        """Waits for the first two messages, so that a child never acts on a state that it has only assumed."""
        self._connection = connection
        self._sending = threading.Lock()
        self._on_duty = threading.Event()
        self.may_accept = threading.Event()  # also set on a stop, or a child could wait for it for ever
        self.retire = threading.Event()
        self.stop = threading.Event()
        self.reloads: deque[Settings] = deque()
        self.start = cast(Start, messages.decode_order(connection.recv_bytes()))
        self.state = State()
        first = self.state
        while self.state is first:
            self._receive()

    def sockets(self, purpose: str) -> list[socket.socket]:
        return [socket.socket(fileno=descriptor) for descriptor in self.start.sockets[purpose]]

    def stand_by(self) -> None:
        """Say that nothing is left to check, and wait until any predecessor has made way."""
        self.send(Prepared())
        self._on_duty.wait()

    def ready(self) -> None:
        self.send(Ready())

    def send(self, message: Report) -> None:
        with suppress(OSError), self._sending:
            self._connection.send_bytes(messages.encode(message))

    def send_if_heard(self, message: Report) -> None:
        """For an event loop, which must not wait for a supervisor that has stopped reading."""
        if select.select([], [self._connection], [], 0)[1]:
            self.send(message)

    def listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._receive()
        # The supervisor has gone. The journal and the store survive a kill at any instant, so nothing needs tidying.
        os._exit(1)

    def _receive(self) -> None:
        order: Order = messages.decode_order(self._connection.recv_bytes())
        match order:
            case State():
                self.state = order
            case Reload():
                self.reloads.append(pickle.loads(order.plan.settings))
            case Retire():
                self.retire.set()
            case Stop():
                self.stop.set()
        if self.state.on_duty:
            self._on_duty.set()
        if self.state.on_duty and (self.stop.is_set() or self.state.may_accept):
            self.may_accept.set()


def main(name: str, run: Callable[[Settings, Link], None]) -> None:
    """Run a child's program.

    It calls `link.stand_by()` before it does anything that two must not do at once, `link.ready()` once it is at work,
    and returns after `link.stop` is set.
    """

    def run_with_settings(link: Link) -> None:
        settings: Settings = pickle.loads(link.start.plan.settings)
        start_logging(settings.log, name)
        clock.share_through(settings.data_dir / "clock.json")
        run(settings, link)

    main_without_settings(run_with_settings)


def main_without_settings(run: Callable[[Link], None]) -> None:
    _leave_signals_to_the_supervisor()
    for descriptor in sys.argv[1:]:
        os.set_inheritable(int(descriptor), False)
    try:
        link = Link(Connection(int(sys.argv[1])))
    except (EOFError, OSError):
        sys.exit(1)
    threading.Thread(target=link.listen, name="supervisor-link", daemon=True).start()
    try:
        run(link)
    except (GatewayError, LineageError, OSError) as error:
        link.send(Failed(one_line(error)))
        os._exit(1)
    except Exception:
        log.exception("unexpected error")
        os._exit(1)
    os._exit(0)  # A thread that still waits on the network must not hold the exit up.


def _leave_signals_to_the_supervisor() -> None:
    """A terminal and systemd signal every process at once, but the relay must stop before the recorder does."""
    for number in SIGNALS - {signal.SIGTERM}:
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: None)  # Unlike SIG_IGN, this does not pass to the child's own children.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
