"""Posts each run's events in order, and goes on after a failure with the first that was not taken."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from lineage.export.follower import Receipt
from lineage.export.http import Receiver
from lineage.export.openlineage.events import Run, Runs
from lineage.export.outage import ExportError
from lineage.export.refusals import Courier
from lineage.export.settings import OpenLineageSettings
from lineage.model.execution import Json
from lineage.model.upstream import Upstream
from lineage.store.exports import Settled

_MOST_PARENTS = 50_000


@dataclass(slots=True)
class _Statement:
    key: str
    run: Run
    is_taken: bool = False


class OpenLineageSink:
    batch_size = 100

    def __init__(self, settings: OpenLineageSettings, upstreams: Mapping[str, Upstream]) -> None:
        self._receiver = Receiver("openlineage", settings)
        self._runs = Runs(settings, upstreams)
        self._courier = Courier(self._post_runs)
        self._progress: dict[str, int] = {}  # by key: how many of an unfinished statement's events are taken
        self._ended_parents: OrderedDict[str, None] = OrderedDict()

    def send(self, items: Sequence[Settled]) -> Iterator[Receipt]:
        one_by_one = [[_Statement(item.key, self._runs.of(item))] for item in items]
        for statement, refusal in self._courier.deliver(one_by_one):
            if self._progress.pop(statement.key, 0) and refusal:
                self._end_without_datasets(statement.run)
            yield Receipt(statement.key, refusal)

    def close(self) -> None:
        self._receiver.close()

    def _post_runs(self, statements: Sequence[_Statement]) -> None:
        for statement in statements:
            key, run = statement.key, statement.run
            if statement.is_taken:  # It is repeated to test the receiver. Another START would reopen its run.
                self._post(run.end)
                continue
            for event in [run.start, run.end, *self._parent_events(run)][self._progress.get(key, 0) :]:
                self._post(event)
                self._progress[key] = self._progress.get(key, 0) + 1
            self._progress.pop(key, None)
            statement.is_taken = True
            self._note_parent_ended(run)

    def _end_without_datasets(self, run: Run) -> None:
        """The receiver took the START of a run that is given up, and would show it as running for ever."""
        with suppress(ExportError):
            for event in [run.end | {"inputs": [], "outputs": []}, *self._parent_events(run)]:
                self._post(event)

    def _parent_events(self, run: Run) -> list[Json]:
        """Marquez makes an unknown parent from its child's START, and only the parent's own event ends it."""
        parent = run.parent
        return [parent.start, parent.end] if parent and parent.id not in self._ended_parents else []

    def _note_parent_ended(self, run: Run) -> None:
        if run.parent:
            self._ended_parents[run.parent.id] = None
            if len(self._ended_parents) > _MOST_PARENTS:
                self._ended_parents.popitem(last=False)

    def _post(self, event: Json) -> None:
        self._receiver.request("POST", "/lineage", event)
