"""Starts a gateway's processes, restarts any that dies, and stops them in order."""

from __future__ import annotations

import logging
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import wait

from gateway.errors import GatewayError
from gateway.serve.child import STOP_SIGNALS, State, Stop
from gateway.serve.reserve import lock_data_directory, reserve_addresses
from gateway.serve.worker import Worker
from gateway.settings import Settings
from gateway.tokens import signing_secret

log = logging.getLogger(__name__)

_LISTENERS = ("relay", "api")
_WARM_UP_SECONDS = 8.0  # the longest that clients wait for the recorder's first look at the catalogs
_EXIT_SECONDS = 3.0
_TICK = 0.05


def _processes(settings: Settings) -> list[str]:
    """Modules of this package, in the order in which they stop: each finishes the work of those before it."""
    return ["relay", "recorder", *settings.exports, "api"] if settings.enabled else ["relay", "api"]


def serve(settings: Settings, on_ready: Callable[[Settings], None]) -> None:
    """Run a gateway until a signal stops it. `on_ready` gets the settings with the ports that are really in use."""
    with lock_data_directory(settings.data_dir) as lock:
        settings = reserve_addresses(settings)
        signing_secret(settings.jwt, settings.data_dir)
        supervisor = _Supervisor(settings, lock)
        with supervisor.running():
            if supervisor.start():
                on_ready(settings)
                supervisor.watch()
            supervisor.stop()


class _Supervisor:
    def __init__(self, settings: Settings, lock: int) -> None:
        self._workers = {name: Worker(name, settings, lock) for name in _processes(settings)}
        self._shutdown = settings.shutdown
        self._accept_by = time.monotonic() + _WARM_UP_SECONDS
        self._may_accept = not settings.enabled
        self._signals = 0

    @contextmanager
    def running(self) -> Iterator[None]:
        # Under nohup SIGHUP is ignored, and must stay so.
        wanted = STOP_SIGNALS - ({signal.SIGHUP} if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else set())
        before = {number: signal.signal(number, self._on_signal) for number in wanted}
        try:
            yield
        finally:
            for worker in self._workers.values():
                worker.kill()
            for number, handler in before.items():
                signal.signal(number, handler)

    def start(self) -> bool:
        """Start the children and wait until the gateway is ready. False if a signal came first.

        A fault that a child reports at this stage comes from a wrong setting. A restart would not mend it, so we give
        up.
        """
        while not self._signals and not self._state().ready:
            self._start_due()
            for worker in self._poll():
                if worker.failure or (worker.name in _LISTENERS and worker.restarts >= 2):
                    raise GatewayError(worker.failure or f"the {worker.name} process {worker.exit_reason}")
                worker.restart_soon()
        return not self._signals

    def watch(self) -> None:
        while not self._signals:
            self._start_due()
            for worker in self._poll():
                worker.restart_soon()

    def stop(self) -> None:
        log.info("stopping")
        limits = {"relay": self._shutdown.grace_seconds, "recorder": self._shutdown.drain_seconds}
        for worker in self._workers.values():
            deadline = time.monotonic() + limits.get(worker.name, 0) + _EXIT_SECONDS
            if worker.name == "recorder" and worker.connection is None:
                worker.start()  # It has died, and the journal is still to be drained.
            worker.send(Stop())
            while worker.connection is not None and self._signals < 2 and time.monotonic() < deadline:
                self._poll()
            if worker.connection is not None:
                log.warning("the %s process has not finished, and is ended", worker.name)
                worker.kill()

    def _on_signal(self, *_: object) -> None:
        """The first signal stops the gateway in order, and a second one at once."""
        self._signals += 1

    def _start_due(self) -> None:
        for worker in self._workers.values():
            if worker.connection is None and time.monotonic() >= worker.start_at:
                worker.start()

    def _poll(self) -> list[Worker]:
        """Send the children any new state, read their messages, and return those that have ended."""
        state = self._state()
        living = {worker.connection: worker for worker in self._workers.values() if worker.connection is not None}
        for worker in living.values():
            worker.send_state(state)
        readable = wait(list(living), _TICK)
        return [worker for connection, worker in living.items() if connection in readable and not worker.receive()]

    def _state(self) -> State:
        up = {name: worker.up for name, worker in self._workers.items()}
        restarts = {name: max(worker.restarts, 0) for name, worker in self._workers.items()}
        self._may_accept = self._may_accept or up["recorder"] or time.monotonic() >= self._accept_by
        return State(up, restarts, self._may_accept, ready=not self._signals and all(up[name] for name in _LISTENERS))
