"""Reloads and handovers. New children start beside the old ones, and nothing changes until all of them are prepared."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable

from gateway import figures
from gateway.errors import GatewayError
from gateway.serve.family import LISTENERS, Family
from gateway.serve.messages import Plan, Reload, Retire, Stop
from gateway.serve.worker import Worker

log = logging.getLogger(__name__)

_PREPARE_SECONDS = 600.0
_PLAN_SECONDS = 60.0
_LEAVE_SECONDS = 15.0
_RESUME_FROM_DISK = ("copier", "recorder")  # Their successors go on from wherever they are killed.


class Succession:
    """`kind` is `reload`, which keeps the relay, or `handover`. `interrupted` says that the gateway is to stop."""

    def __init__(self, family: Family, kind: str, interrupted: Callable[[], bool]) -> None:
        self._family = family
        self._kind = kind
        self._interrupted = interrupted

    def run(self) -> None:
        family = self._family
        log.info("starting a %s", self._kind)
        try:
            plan = self._plan()
            self._prepare(plan)
        except GatewayError as error:
            self._dismiss_successors()
            figures.count("reloads", self._kind, "failed")
            log.error("the %s failed, and the gateway goes on as it was: %s", self._kind, error)
        else:
            self._take_over(plan)
            figures.count("reloads", self._kind, "ok")
            log.info("the %s is done; release %s is serving", self._kind, plan.release)
        finally:
            family.ports.keep(family.plan)

    def _plan(self) -> Plan:
        running = self._family.plan
        planner = Worker("planner", running, reloads=self._kind == "reload")
        self._await_prepared({"planner": planner}, _PLAN_SECONDS)
        self._dismiss_successors()
        assert planner.proposal
        for name, value in running.fixed.items():
            if planner.proposal.fixed.get(name) != value:
                raise GatewayError(f"a change of `{name}` needs a restart")
        return planner.proposal

    def _prepare(self, plan: Plan) -> None:
        self._family.ports.bind(plan)
        successors = self._family.workers_for(plan)
        if self._kind == "reload":
            del successors["relay"]
            successors.pop("copier", None)
        self._await_prepared(successors, _PREPARE_SECONDS)

    def _await_prepared(self, successors: dict[str, Worker], seconds: float) -> None:
        self._family.successors = successors
        deadline = time.monotonic() + seconds
        while waiting := [name for name, worker in successors.items() if not worker.prepared]:
            if self._interrupted():
                raise GatewayError("the gateway is stopping")
            if time.monotonic() > deadline:
                raise GatewayError(f"the new {waiting[0]} process has not started in {seconds:.0f} seconds")
            self._tick()

    def _tick(self) -> None:
        ended = self._family.tick()
        failed = [worker for worker in ended if worker in self._family.successors.values()]
        for worker in ended:
            if worker not in failed:
                worker.restart_soon()
        for worker in failed:
            raise GatewayError(worker.failure or f"the new {worker.name} process {worker.exit_reason}")

    def _dismiss_successors(self) -> None:
        for worker in self._family.successors.values():
            self._family.kill(worker)
        self._family.successors = {}

    def _take_over(self, plan: Plan) -> None:
        family = self._family
        before, successors = family.current, family.successors
        family.current = {name: successors.get(name) or before[name] for name in family.workers_for(plan)}
        family.plan, family.successors = plan, {}
        for name, old in before.items():
            if new := successors.get(name):
                new.restarts = max(old.restarts, 0)
                new.up = name in LISTENERS  # Its port is open, and clients queue for the instant that it needs.
            if family.current.get(name) is old:
                old.plan = plan
                old.send(Reload(plan))
            else:
                self._send_away(old)
        for warning in plan.warnings:
            log.warning("%s", warning)
        self._await_new_settings_everywhere()

    def _send_away(self, worker: Worker) -> None:
        if worker.name in _RESUME_FROM_DISK or not worker.up:
            self._family.kill(worker)
            return
        worker.send(Retire() if worker.name in LISTENERS else Stop())
        if worker.name != "relay":  # That one has a limit of its own.
            worker.leave_by = time.monotonic() + _LEAVE_SECONDS
        self._family.leaving.append(worker)

    def _await_new_settings_everywhere(self) -> None:
        family, deadline = self._family, time.monotonic() + _LEAVE_SECONDS
        while time.monotonic() < deadline and not self._interrupted():
            self._tick()
            if all(each.name == "relay" for each in family.leaving) and all(w.up for w in family.current.values()):
                return
