"""Every child of a supervisor: those at work, those that are to succeed them, and those that are leaving."""

from __future__ import annotations

import logging
import time
from collections import Counter, deque
from itertools import count
from multiprocessing.connection import wait

from gateway import figures
from gateway.serve.messages import Address, Plan, Source, Start, State
from gateway.serve.reserve import Ports
from gateway.serve.worker import Worker

log = logging.getLogger(__name__)

LISTENERS = ("relay", "api")  # The only ones that may work beside their predecessors.
_WARM_UP_SECONDS = 8.0  # the longest that clients wait for the recorder's first look at the catalogs
_STALL_SECONDS = 2.0
_TICK = 0.05
_RELAY_NUMBERS = 1 << 15


class Family:
    def __init__(self, plan: Plan, source: Source, lock: int, ports: Ports, buffered: bool) -> None:
        self.plan = plan
        self.ports = ports
        self._source = source
        self._lock = lock
        self._buffered = buffered
        self.current = self.workers_for(plan)
        self.successors: dict[str, Worker] = {}
        self.leaving: list[Worker] = []
        self.stopping = False
        self._accept_by = time.monotonic() + _WARM_UP_SECONDS
        self._may_accept = "recorder" not in self.current
        self._sharing = 0
        self._sharings, self._relay_numbers = count(1), count()
        self._ended_relays: deque[int] = deque(maxlen=16)
        self._past_counters: Counter[str] = Counter()  # of the relays that have ended

    @property
    def everyone(self) -> list[Worker]:
        return [*self.current.values(), *self.successors.values(), *self.leaving]

    @property
    def relays(self) -> list[Worker]:
        return [worker for worker in self.everyone if worker.name == "relay"]

    @property
    def ready(self) -> bool:
        return not self.stopping and all(self.current[name].up for name in LISTENERS)

    def workers_for(self, plan: Plan) -> dict[str, Worker]:
        return {name: Worker(name, plan) for name in plan.processes if name != "copier" or self._buffered}

    def tick(self) -> list[Worker]:
        """Start what is due, send any new state, read messages, and return the children that have ended."""
        self._sharing = (self._sharing or next(self._sharings)) if len(self.relays) > 1 else 0
        for worker in () if self.stopping else (*self.current.values(), *self.successors.values()):
            if not worker.running and time.monotonic() >= worker.start_at and self._may_start(worker):
                self.start(worker)
        running = {worker.connection: worker for worker in self.everyone if worker.connection is not None}
        for worker in running.values():
            worker.send_state(self._state_for(worker))
        readable = wait(list(running), _TICK)
        ended = [worker for connection, worker in running.items() if connection in readable and not worker.receive()]
        for worker in ended:
            self._note_end(worker)
        for worker in [worker for worker in self.leaving if time.monotonic() > worker.leave_by]:
            log.warning("the old %s process has not finished, and is ended", worker.name)
            self.kill(worker)
        return [worker for worker in ended if worker in self.everyone]

    def start(self, worker: Worker) -> None:
        is_relay = worker.name == "relay"
        start = Start(
            worker.plan,
            self._source,
            sockets=self.ports.descriptors(worker.plan.addresses.get(worker.name, {})),
            buffered=self._buffered,
            number=next(self._relay_numbers) % _RELAY_NUMBERS if is_relay else 0,
            joins=is_relay and any(relay.running for relay in self.relays),
            reloads=worker.reloads,
        )
        worker.start(start, self._lock)

    def kill(self, worker: Worker) -> None:
        if worker.running:
            worker.kill()
            self._note_end(worker)

    def _may_start(self, worker: Worker) -> bool:
        """A relay waits until the others take turns at the journal."""
        others = (relay for relay in self.relays if relay.running)
        return worker.name != "relay" or all(relay.heartbeat.sharing == self._sharing != 0 for relay in others)

    def _note_end(self, worker: Worker) -> None:
        if worker.name == "relay":
            self._past_counters.update(worker.heartbeat.counters)
            if any(relay.running for relay in self.relays):
                self._ended_relays.append(worker.number)
        if worker in self.leaving:
            self.leaving.remove(worker)
            if worker.name == "relay":
                log.info("an old relay has ended")

    def _state_for(self, worker: Worker) -> State:
        recorder, relay = self.current.get("recorder"), self.current["relay"]
        self._may_accept = self._may_accept or bool(recorder and recorder.up) or time.monotonic() >= self._accept_by
        waits = worker.name not in LISTENERS and any(other.name == worker.name for other in self.leaving)
        stalled = relay.up and time.monotonic() - relay.heard > _STALL_SECONDS
        return State(
            up={name: each.up for name, each in self.current.items()},
            restarts={name: max(each.restarts, 0) for name, each in self.current.items()},
            on_duty=not waits and worker not in self.successors.values(),
            may_accept=self._may_accept,
            ready=self.ready and not stalled,
            stalled=stalled,
            sharing=self._sharing,
            draining=sum(each.name == "relay" for each in self.leaving),
            ended_relays=list(self._ended_relays),
            servers=self._servers(),
            figures=self._figures() if worker.name == "api" else {},
        )

    def _servers(self) -> dict[str, list[Address]]:
        plans = [relay.plan for relay in self.relays]
        return {name: [host for plan in plans for host in plan.servers.get(name, ())] for name in self.plan.servers}

    def _figures(self) -> dict[str, float]:
        total = self._past_counters.copy()
        total.update(figures.counters)
        for relay in self.relays:
            if relay.running:
                total.update(relay.heartbeat.counters)
                total.update(relay.heartbeat.gauges)
        return dict(total)
