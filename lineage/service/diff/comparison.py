"""Loads two statements or answers, and puts their differences together."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace

from lineage.database import Transaction
from lineage.model.errors import Gone, NotFound
from lineage.model.execution import Json, Viewer, timestamp
from lineage.model.lineage import Gap
from lineage.service.diff import aspects, blind_spots
from lineage.service.diff.side import Run, Side
from lineage.store import Removed, Store, answers, gateways, lookup, parameter_hashes
from lineage.store.executions import StoredExecution
from lineage.store.versions.between import VersionWrite, writes_between
from lineage.store.versions.history import History
from lineage.store.versions.pins import pins_of

_MOST_WRITES = 20  # of one dataset


def compare(store: Store, viewer: Viewer, first: str, second: str) -> Json:
    with store.database.read() as tx:
        tx.follow_indexes()
        history = History.of(tx, viewer)
        a, b = _side(history, viewer, "a", first), _side(history, viewer, "b", second)
        of_data, unrecorded = list(_versions(history, viewer, a, b)), list(_unrecorded(tx, a, b))
    of_text = list(aspects.of_text(a, b))
    unseen = [*([] if of_text else blind_spots.other_wording(a, b)), *unrecorded, *blind_spots.of_sides(a, b, viewer)]
    return {
        "a": a.described,
        "b": b.described,
        "differences": [*of_text, *aspects.of_values_and_sessions(a, b), *of_data],
        "blind_spots": unseen,
    }


def _side(history: History, viewer: Viewer, name: str, given: str) -> Side:
    """A statement's id wins over an answer's that is spelled the same, as it does for `show`."""
    tx, now = history.timelines.tx, time.time_ns() // 1000
    found = lookup.find(tx, viewer, given)
    if isinstance(found, lookup.Found):
        return Side(name, {"query_id": found.stored.query_id}, _runs(history, [found.stored.as_of(now)]))
    answer = answers.statements(tx, viewer, given, now)
    if answer.found:  # An attempt that failed gave the agent no numbers.
        return Side(name, {"answer_id": given}, _runs(history, answer.with_results or answer.found), answer.truncated)
    if isinstance(found, Removed) or answer.truncated:
        raise Gone(f"Retention has removed the record of {given}.", parameter=name)
    raise NotFound(f"No statement or answer has the id {given}.", parameter=name)


def _runs(history: History, found: list[StoredExecution]) -> list[Run]:
    hashes = parameter_hashes.load(history.timelines.tx, [stored.id for stored in found])
    return [
        Run(
            stored.query_id,
            replace(stored.execution, parameters_hash=hashes.get(stored.id)),
            pins_of(history, stored.execution, stored.id, stored.unit).parents,
        )
        for stored in found
    ]


def _versions(history: History, viewer: Viewer, a: Side, b: Side) -> Iterator[Json]:
    ours, theirs = a.versions, b.versions
    for dataset in sorted(ours.keys() & theirs.keys()):
        if ours[dataset] != theirs[dataset]:
            numbers = [*ours[dataset], *theirs[dataset]]
            between = writes_between(history, viewer, dataset, min(numbers), max(numbers), _MOST_WRITES)
            yield {
                "aspect": "versions",
                "dataset": dataset,
                "a": ours[dataset],
                "b": theirs[dataset],
                "writes": [_write(each) for each in between.writes],
                "writes_truncated": between.truncated,
            }


def _write(write: VersionWrite) -> Json:
    """Of a statement that retention has removed, only the id and the time of its commit are left."""
    shown: Json = {"version": write.version, "query_id": write.query_id, "timestamp": timestamp(write.committed)}
    if execution := write.execution:
        labels = execution.context.labels
        shown |= {"sql": aspects.shortened(execution.sql), "rows": execution.rows, "user": execution.context.user}
        shown |= {name: labels.get(name) for name in ("user_id", "user_question", "note")}
    return shown


def _unrecorded(tx: Transaction, a: Side, b: Side) -> Iterator[Json]:
    executions = [run.execution for run in (*a.runs, *b.runs)]
    if gateways.any_loss(tx, min(each.snapshot for each in executions), max(each.started for each in executions)):
        yield Gap("unrecorded", "Some statements in between have no record, and may have been writes.").to_dict()
