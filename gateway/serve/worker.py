"""The supervisor's handle on one child process. The same object stays when the process is restarted."""

from __future__ import annotations

import ctypes
import logging
import math
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe

from gateway.serve import messages
from gateway.serve.child import SIGNALS
from gateway.serve.messages import Failed, Heartbeat, Order, Plan, Prepared, Ready, Report, Start, State

log = logging.getLogger(__name__)

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 5.0

# A child exits when its link to the supervisor closes, but it cannot notice that while it is still importing, or after
# a SIGSTOP. So on Linux the kernel is also asked to kill it when the supervisor dies.
_PR_SET_PDEATHSIG = 1
_die_with_parent = (
    partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, signal.SIGKILL) if sys.platform == "linux" else None
)


class Worker:
    def __init__(self, name: str, plan: Plan, *, reloads: bool = False) -> None:
        self.name = name
        self.plan = plan
        self.reloads = reloads
        self.connection: Connection | None = None  # None while no process runs
        self.prepared = self.up = False
        self.proposal: Plan | None = None  # from a planner
        self.number = 0  # of a relay
        self.heartbeat = Heartbeat()
        self.heard = 0.0  # when its last message came
        self.restarts = -1  # The first start makes it 0.
        self.failure: str | None = None  # what the child reported before it exited
        self.start_at = 0.0
        self.leave_by = math.inf
        self._pause = 0.0
        self._logged_cause: str | None = None
        self._sent_state: State | None = None

    @property
    def running(self) -> bool:
        return self.connection is not None

    def start(self, start: Start, lock: int) -> None:
        ours, theirs = Pipe()
        # The child shares the lock, so that no new gateway starts while an orphan can still write.
        descriptors = (theirs.fileno(), lock, *(each for sockets in start.sockets.values() for each in sockets))
        command = [sys.executable, "-P", "-m", f"gateway.serve.{self.name}", *map(str, descriptors)]
        # The child inherits the mask, so a Ctrl-C cannot reach it before it has chosen to ignore one.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        try:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=descriptors, preexec_fn=_die_with_parent
            )
        except OSError as error:
            self._schedule_restart(f"cannot be started: {error.strerror}")
            return
        finally:
            theirs.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self.connection, self.failure, self._sent_state = ours, None, None
        self.restarts += 1
        self.number, self.heartbeat = start.number, Heartbeat()
        self.send(start)

    def send(self, message: Order) -> None:
        if self.connection is not None:
            with suppress(OSError):  # A dead child is noticed when its link is read.
                self.connection.send_bytes(messages.encode(message))

    def send_state(self, state: State) -> None:
        """A child that is not reading, as on a frozen disk, gets the latest state later and holds nobody up."""
        if self.connection and state != self._sent_state and select.select([], [self.connection], [], 0)[1]:
            self.send(state)
            self._sent_state = state

    def receive(self) -> bool:
        """Take one message. False once the child has ended."""
        assert self.connection is not None
        try:
            report: Report = messages.decode_report(self.connection.recv_bytes())
        except (EOFError, OSError):
            self.kill()
            return False
        self.heard = time.monotonic()
        match report:
            case Heartbeat():
                self.heartbeat = report
            case Failed():
                self.failure = report.reason
            case Prepared():
                self.prepared, self.proposal = True, report.plan
            case Ready():
                if self._logged_cause:
                    log.info("the %s process is back", self.name)
                self.up, self._logged_cause = True, None
        return True

    def kill(self) -> None:
        if self.connection is not None:
            self._process.kill()
            self._process.wait()
            self.connection.close()
        self.connection, self.up, self.prepared = None, False, False

    @property
    def exit_reason(self) -> str:
        status = self._process.returncode
        return self.failure or (f"ended by signal {-status}" if status < 0 else f"exited with status {status}")

    def restart_soon(self) -> None:
        """A child that was killed restarts at once. One that keeps failing by itself waits longer each time."""
        if self._logged_cause is None and self._process.returncode < 0:
            self._pause = 0.0
        self._schedule_restart(self.exit_reason)

    def _schedule_restart(self, cause: str) -> None:
        if cause != self._logged_cause:
            log.error("restarting the %s process: %s", self.name, cause)
        self._logged_cause = cause
        self.start_at = time.monotonic() + self._pause
        self._pause = min(max(self._pause * 2, _FIRST_PAUSE), _LONGEST_PAUSE)
