"""Tells a record that a receiver will never take from an outage.

A status cannot tell them apart. Marquez answers 500 to a name that is too long, and also when its database is away. A
wrong URL may answer 400 to everything. So a record is given up only if it is refused again and again, while the
receiver takes something else before and after those tries.
"""

from __future__ import annotations

import random
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from lineage.export.outage import ExportError

Unit = TypeVar("Unit")

# How often a record is tried in each round. The rounds differ, so that a load balancer which takes a broken server and
# a sound one in turn cannot refuse just the record each time.
_ROUNDS = (3, 4, 3, 4)
# A receiver that fails at random would sooner or later pass for one that refuses a record. So after it has refused
# something that it takes at other times, it must go through more rounds.
_ROUNDS_WHILE_UNSTEADY = (3, 4, 5, 6, 7, 8)
_UNSTEADY_SECONDS = 300.0
_LIKELY_OUTAGE = 5  # records refused in a row


class Refused(ExportError):
    """The answer may be about what was sent, and not about the state of the receiver."""

    def __init__(self, detail: str, *, blames_body: bool = True) -> None:
        super().__init__(detail)
        self.blames_body = blames_body  # as a 400 does, and a 500 does not


class Verdict(NamedTuple, Generic[Unit]):
    unit: Unit
    refusal: str | None = None  # why the receiver will never take it


class Retrial(Generic[Unit]):
    """`post` sends one unit. `prove_working` sends something that the receiver should take. Both may raise Refused."""

    def __init__(self, post: Callable[[Unit], None], prove_working: Callable[[], None]) -> None:
        self._post, self._prove_working = post, prove_working
        self._unsteady_until = float("-inf")

    def offer(self, unit: Unit, tries: int = 2) -> Refused | None:
        """None if the receiver took it."""
        refusal = None
        for _ in range(tries):
            try:
                self._post(unit)
            except Refused as error:
                refusal = error
            else:
                if refusal:
                    self._note_unsteady()
                return None
        return refusal

    def judge(self, refused: Sequence[Unit]) -> Iterator[Verdict[Unit]]:
        """Try again what `offer` could not deliver. In an outage this raises, and gives nothing up."""
        suspects = [Verdict(unit) for unit in refused]
        rounds = 0
        while suspects:
            self.require_working()
            plan = _ROUNDS_WHILE_UNSTEADY if time.monotonic() < self._unsteady_until else _ROUNDS
            if rounds >= len(plan):
                break
            tried, suspects = suspects, []
            for unit, _ in tried:
                if refusal := self.offer(unit, plan[rounds]):
                    suspects.append(Verdict(unit, str(refusal)))
                else:
                    self._note_unsteady()
                    yield Verdict(unit)
            rounds += 1
        yield from suspects

    def require_working(self) -> None:
        try:
            self._prove_working()
        except Refused:
            self._note_unsteady()
            raise

    def _note_unsteady(self) -> None:
        self._unsteady_until = time.monotonic() + _UNSTEADY_SECONDS


class Courier(Generic[Unit]):
    """Delivers to a receiver that can be sent a unit twice. `post` makes one request, and may raise Refused."""

    def __init__(self, post: Callable[[Sequence[Unit]], None]) -> None:
        self._post = post
        self._retrial: Retrial[Unit] = Retrial(lambda unit: self._send([unit]), self._prove_working)
        self._last_taken: list[Unit] = []
        self._waiting: deque[Sequence[Unit]] = deque()
        self._last_refusal = Refused("")

    def deliver(self, requests: Sequence[Sequence[Unit]]) -> Iterator[Verdict[Unit]]:
        """A refused request is halved until the units at fault stand alone. They are judged after all the others."""
        self._waiting = deque(requests)
        refused: list[Unit] = []
        in_a_row = 0
        while self._waiting:
            request = self._waiting.popleft()
            if self._is_taken(request) if len(request) > 1 else not self._retrial.offer(request[0]):
                in_a_row = 0
                yield from map(Verdict, request)
            elif half := len(request) // 2:
                self._waiting.extendleft([request[half:], request[:half]])
            else:
                refused += request
                in_a_row += 1
                if in_a_row == _LIKELY_OUTAGE:  # A receiver that is down is spared the rest.
                    self._retrial.require_working()
        yield from self._retrial.judge(refused)

    def note_taken(self, unit: Unit) -> None:
        self._last_taken = [unit]

    def _prove_working(self) -> None:
        """Repeat the last unit that was taken. There is none after a start, so then some that wait are tried early."""
        early = [self._waiting[-1][-1], random.choice(random.choice(self._waiting))] if self._waiting else []
        if not any(self._is_taken([unit]) for unit in [*self._last_taken, *early]):
            raise self._last_refusal

    def _is_taken(self, request: Sequence[Unit]) -> bool:
        try:
            self._send(request)
        except Refused:
            return False
        return True

    def _send(self, request: Sequence[Unit]) -> None:
        try:
            self._post(request)
        except Refused as refusal:
            self._last_refusal = refusal.with_traceback(None)
            raise
        self.note_taken(request[-1])
