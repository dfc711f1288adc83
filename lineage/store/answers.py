"""Finds the statements that share an answer id. An answer has no row of its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from lineage.database import Transaction
from lineage.model.answer import gave_result
from lineage.model.execution import Viewer
from lineage.model.filters import Filters
from lineage.store import executions, gateways, search_terms, tombstones
from lineage.store.executions import StoredExecution
from lineage.store.filtering import filtered
from lineage.store.search import Place
from lineage.store.versions.history import History
from lineage.store.versions.model import Version
from lineage.store.versions.pins import pins_of

MAX_STATEMENTS = 1000  # of one answer
_LONGEST_PAUSE = 60 * gateways.SECOND  # A statement so long before an answer's first or after its last may be its own.
_SCANNED_A_STEP = 200
_NOT_IN = "NOT EXISTS (SELECT 1 FROM search_terms WHERE term IN ? AND owner = grp.context)"


class Statements(NamedTuple):
    """Those of one answer, the oldest first, without session and catalog statements."""

    answer_id: str
    found: list[StoredExecution]
    truncated: bool  # There are earlier ones, or retention has removed some.
    unrecorded: bool  # Statements went unrecorded around that time, and nothing tells whose they were.

    @property
    def with_results(self) -> list[StoredExecution]:
        return [each for each in self.found if gave_result(each.execution)]


class Page(NamedTuple):
    answers: list[Statements]
    next_cursor: str | None


@dataclass(slots=True)
class DatasetRead:
    """What the successful statements of an answer read of one dataset."""

    columns: dict[str, None] = field(default_factory=dict)
    versions: set[int] = field(default_factory=set)
    last_read: int = 0
    newest: Version | None = None  # of `versions`, unless retention has removed it
    written_since: bool = False


def statements(tx: Transaction, viewer: Viewer, answer_id: str, now: int) -> Statements:
    places = filtered(tx, viewer, Filters(answer_id=answer_id), None, now).newest(tx, MAX_STATEMENTS + 1)
    found = executions.load(tx, [place.id for place in reversed(places[:MAX_STATEMENTS])])
    truncated = len(places) > MAX_STATEMENTS or tombstones.names(tx, viewer, tombstones.answer_name(answer_id))
    times = [each.execution.started + end for each in found for end in (0, each.execution.duration or 0)]
    unrecorded = bool(times) and gateways.any_loss(tx, min(times) - _LONGEST_PAUSE, max(times) + _LONGEST_PAUSE)
    return Statements(answer_id, [each.as_of(now) for each in found], truncated, unrecorded)


def page(tx: Transaction, viewer: Viewer, filters: Filters, limit: int, cursor: str | None, now: int) -> Page:
    """The answers that have a statement which passes the filters. Each stands where the latest such statement does."""
    found: list[Statements] = []
    last = None
    for answer_id, place in _latest_of_each(tx, viewer, filters, cursor, now):
        # An answer that has a later statement was on an earlier page.
        own = replace(filters, answer_id=answer_id)
        if cursor and filtered(tx, viewer, own, None, now).newest(tx, 1) != [place]:
            continue
        if (answer := statements(tx, viewer, answer_id, now)).found:
            if len(found) == limit:
                return Page(found, last)
            found.append(answer)
            last = place.cursor
    return Page(found, None)


def _latest_of_each(
    tx: Transaction, viewer: Viewer, filters: Filters, cursor: str | None, now: int
) -> Iterator[tuple[str, Place]]:
    seen: set[str] = set()
    while True:
        candidates = filtered(tx, viewer, filters, cursor, now).having("context", search_terms.IN_AN_ANSWER)
        if seen:  # One answer may have a million statements, which the engine steps over faster than we would.
            candidates.where(_NOT_IN, [search_terms.exact("answer_id", answer_id) for answer_id in seen])
        places = candidates.newest(tx, _SCANNED_A_STEP)
        for place, stored in zip(places, executions.load(tx, [place.id for place in places]), strict=True):
            if (answer_id := search_terms.answer_id(stored.execution.context.labels)) and answer_id not in seen:
                seen.add(answer_id)
                yield answer_id, place
        if len(places) < _SCANNED_A_STEP:
            return
        cursor = places[-1].cursor


def datasets_read(tx: Transaction, viewer: Viewer, answer: Statements) -> dict[str, DatasetRead]:
    history = History.of(tx, viewer)
    reads: defaultdict[str, DatasetRead] = defaultdict(DatasetRead)
    for stored in answer.with_results:
        execution = stored.execution
        parents = pins_of(history, execution, stored.id, stored.unit).parents
        for source in execution.shape.lineage.sources:
            read = reads[source.dataset]
            read.columns |= dict.fromkeys(source.columns_read)
            read.versions.update(parent.version for parent in parents if parent.dataset == source.dataset)
            read.last_read = execution.started
    for dataset, read in reads.items():
        if read.versions:
            read.newest = history.numbered(dataset, max(read.versions))
            read.written_since = history.head(dataset).number > max(read.versions)
    return dict(reads)
