"""Starts a gateway's processes, restarts any that dies, and obeys signals."""

from __future__ import annotations

import logging
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from gateway.errors import GatewayError
from gateway.serve.child import SIGNALS
from gateway.serve.family import LISTENERS, Family
from gateway.serve.messages import API, Source, Stop, purpose_of
from gateway.serve.planner import make_plan
from gateway.serve.reserve import Ports, lock_data_directory
from gateway.serve.succession import Succession
from gateway.settings import Settings
from lineage.journal.buffer import close_buffer, open_buffer

log = logging.getLogger(__name__)

_EXIT_SECONDS = 3.0
_SUCCESSIONS = {signal.SIGUSR1: "reload", signal.SIGUSR2: "handover"}


def serve(settings: Settings, source: Source, on_ready: Callable[[Settings], None]) -> None:
    """Run a gateway until a signal stops it. `on_ready` gets the settings with the ports that are really in use."""
    with ExitStack() as held:
        lock = held.enter_context(lock_data_directory(settings.data_dir))
        plan, ports = make_plan(settings), held.enter_context(closing(Ports()))
        ports.bind(plan)
        buffered = settings.enabled and open_buffer(settings.journal_directory, settings.journal)
        if buffered:
            held.callback(close_buffer, settings.journal_directory)
        supervisor = _Supervisor(Family(plan, source, lock, ports, buffered))
        with supervisor.running():
            if supervisor.start():
                on_ready(_with_ports(settings, ports))
                supervisor.watch()
            supervisor.stop()


def _with_ports(settings: Settings, ports: Ports) -> Settings:
    upstreams = {
        name: replace(each, relay=replace(each.relay, listen=ports.address(purpose_of(name), each.relay.listen)))
        for name, each in settings.upstreams.items()
    }
    api = replace(settings.api, listen=ports.address(API, settings.api.listen))
    return replace(settings, upstreams=upstreams, api=api)


class _Supervisor:
    def __init__(self, family: Family) -> None:
        self._family = family
        self._stop_signals = 0
        self._asked: dict[str, None] = {}  # the successions that are still to begin, in order

    @contextmanager
    def running(self) -> Iterator[None]:
        # Under nohup SIGHUP is ignored, and must stay so.
        wanted = SIGNALS - ({signal.SIGHUP} if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else set())
        before = {number: signal.signal(number, self._on_signal) for number in wanted}
        try:
            yield
        finally:
            for worker in self._family.everyone:
                worker.kill()
            for number, handler in before.items():
                signal.signal(number, handler)

    def start(self) -> bool:
        """Start the children and wait until the gateway is ready. False if a signal came first.

        A fault that a child reports at this stage comes from a wrong setting. A restart would not mend it, so we give
        up.
        """
        while not self._stop_signals and not self._family.ready:
            for worker in self._family.tick():
                if worker.failure or (worker.name in LISTENERS and worker.restarts >= 2):
                    raise GatewayError(worker.failure or f"the {worker.name} process {worker.exit_reason}")
                worker.restart_soon()
        return not self._stop_signals

    def watch(self) -> None:
        while not self._stop_signals:
            if self._asked:
                kind = next(iter(self._asked))
                del self._asked[kind]
                Succession(self._family, kind, lambda: self._stop_signals > 0).run()
            for worker in self._family.tick():
                worker.restart_soon()

    def stop(self) -> None:
        log.info("stopping")
        self._family.stopping = True
        for name, worker in self._family.current.items():
            if name in ("copier", "recorder") and not worker.running:
                self._family.start(worker)  # It has died, and the journal is still to be drained.
            self._stop_all(name)
            self._family.ports.release(self._family.plan.addresses.get(name, {}))

    def _stop_all(self, name: str) -> None:
        family = self._family
        workers = [worker for worker in family.everyone if worker.name == name]
        deadline = time.monotonic() + max(each.plan.stop_seconds.get(name, 0) for each in workers) + _EXIT_SECONDS
        for worker in workers:
            worker.send(Stop())
        while any(worker.running for worker in workers) and self._stop_signals < 2 and time.monotonic() < deadline:
            family.tick()
        for worker in workers:
            if worker.running:
                log.warning("the %s process has not finished, and is ended", name)
                family.kill(worker)

    def _on_signal(self, number: int, _: object) -> None:
        """The first signal to stop does so in order, and a second one at once."""
        if kind := _SUCCESSIONS.get(signal.Signals(number)):
            self._asked[kind] = None
        else:
            self._stop_signals += 1
