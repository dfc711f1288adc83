"""What an audit could not see into: statements with gaps, open transactions, and records that are lost or removed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

from lineage.database import Transaction, ident
from lineage.graph import gaps
from lineage.model.audit import BlindSpot
from lineage.model.execution import Execution, Viewer, timestamp
from lineage.model.filters import Filters
from lineage.model.lineage import Gap
from lineage.store import executions, meta, search_terms, tombstones
from lineage.store.executions import StoredExecution
from lineage.store.filtering import filtered
from lineage.store.flows.accesses import may_have_run
from lineage.store.flows.unseen_copies import UnseenCopies
from lineage.store.flows.writer import is_moving
from lineage.store.graph.reader import Reader
from lineage.store.inheritance import FOR_EVER
from lineage.store.search import Search, TermMatch
from lineage.store.shared_values import SHAPES

_SHOWN = 100
_STEPS, _A_STEP = 4, 500
# PostgreSQL's detail of these errors shows the whole row, so `UPDATE customers SET id = NULL` gives away an email.
_SHOWING_THE_ROW = ("23502", "23514", "44000")
_FAILING_ROW = Gap(
    "failing_row", "it failed to update a table that has held the data, and its error may show the whole row"
)
_OPEN = Gap(
    "open_transaction", "it has copied or renamed the data, and reads of that are listed once its transaction ends"
)


class BlindSpots(NamedTuple):
    found: list[BlindSpot]
    truncated: bool


class _Sample(NamedTuple):
    found: list[StoredExecution]
    is_cut: bool


def complete_since(tx: Transaction) -> int | None:
    """From this time on, every recorded statement is still there."""
    oldest = "min(at)" if meta.get(tx, "passed") else "min(snapshot)"
    found: int | None = tx.value(f"SELECT {oldest} FROM settlements")
    return found


def blind_spots(
    reader: Reader, viewer: Viewer, filters: Filters, tag: str | None, datasets: Collection[str]
) -> BlindSpots:
    """For an audit of values that have been in these datasets. The `filters` are those that choose statements."""
    tx, now = reader.tx, reader.presenter.now
    # A write that cannot be followed may have made a copy, and whoever read that later is missing too.
    writes = Filters(kind="write,other", until=filters.until)
    samples = [_sample(tx, _with_gaps(filtered(tx, viewer, each, None, now))) for each in (filters, writes)]
    statements = _distinct_first({each.id: each for sample in samples for each in sample.found}.values())
    unfollowed = list(islice(_unfollowed(statements, datasets), _SHOWN + 1))
    copies = UnseenCopies(tx, reader.settings, datasets, [stored.execution for stored, _ in unfollowed], tag)
    # A read of pg_stats is of the kind `catalog`, which a list leaves out.
    search = filtered(tx, viewer, replace(filters, kind=filters.kind or "all"), None, now)
    readers = _sample(tx, search.within(copies.windows(tx)))
    codes = [code for code in _SHOWING_THE_ROW if filters.error_code in (None, "", code)]
    failures = [_sample(tx, filtered(tx, viewer, replace(filters, error_code=code), None, now)) for code in codes]
    found = [
        *_missing_records(tx, filters),
        *_open_copies(tx, viewer, datasets),
        *(BlindSpot(gap.code, gap.detail, stored.query_id) for stored, hiding in unfollowed for gap in hiding),
        *(spot for stored in _distinct_first(readers.found) for spot in copies.spots(stored)),
        *_failing_rows(_distinct_first(each for sample in failures for each in sample.found), datasets),
    ]
    return BlindSpots(
        found[:_SHOWN], len(found) > _SHOWN or any(sample.is_cut for sample in (*samples, readers, *failures))
    )


def _unfollowed(
    statements: Iterable[StoredExecution], datasets: Collection[str]
) -> Iterator[tuple[StoredExecution, list[Gap]]]:
    """Those that may have reached the datasets unseen, each with the gaps that would hide it."""
    scopes = {gaps.ANY_DATABASE, *map(gaps.scope_of_name, datasets)}
    for stored in statements:
        execution = stored.execution
        hiding = gaps.hiding(execution.shape.lineage.gaps, names_a_reached_table=_names_any(execution, datasets))
        if hiding and may_have_run(execution) and gaps.scope_of_statement(execution.context) in scopes:
            yield stored, hiding


def _failing_rows(failures: Iterable[StoredExecution], datasets: Collection[str]) -> Iterator[BlindSpot]:
    """The row of an INSERT holds only what the statement gave or read."""
    for stored in failures:
        writes = [write for write in stored.execution.shape.lineage.writes if write.dataset in datasets]
        if any(
            write.operation == "update" or any(each.action == "update" for each in write.branches) for write in writes
        ):
            yield BlindSpot(_FAILING_ROW.code, _FAILING_ROW.detail, stored.query_id)


def _with_gaps(search: Search) -> Search:
    return search.having_one_of([TermMatch([search_terms.exact("coverage", each) for each in ("partial", "opaque")])])


def _sample(tx: Transaction, search: Search) -> _Sample:
    """Each further step leaves out the shapes that it has seen, or one dashboard's repeats would hide all the rest."""
    found: list[StoredExecution] = []
    for step in range(_STEPS):
        found += (latest := executions.load(tx, [place.id for place in search.newest(tx, _A_STEP)]))
        if len(latest) < _A_STEP:
            return _Sample(found, is_cut=step > 0)
        search.where("grp.shape + 0 NOT IN ?", {ident(SHAPES.table, each.execution.shape.key) for each in latest})
    return _Sample(found, is_cut=True)


def _distinct_first(statements: Iterable[StoredExecution]) -> list[StoredExecution]:
    """The latest run of every shape, then the one before it, and so on."""
    repeats: dict[str, Iterator[int]] = defaultdict(count)
    return sorted(statements, key=lambda each: next(repeats[each.execution.shape.key]))


def _names_any(execution: Execution, datasets: Collection[str]) -> bool:
    lineage = execution.shape.lineage
    named = [*lineage.view_datasets, *(each.dataset for each in lineage.sources)]
    return any(name in datasets for name in (*named, *(change.dataset for change in execution.shape.changes)))


def _open_copies(tx: Transaction, viewer: Viewer, datasets: Collection[str]) -> Iterator[BlindSpot]:
    for stored in executions.load(tx, list(executions.unsettled_ids(tx))[: _STEPS * _A_STEP]):
        execution = stored.execution
        is_visible = tombstones.sees(viewer, ident(execution.context.tenant))
        if is_visible and execution.status == "ok" and is_moving(execution.shape) and _names_any(execution, datasets):
            yield BlindSpot(_OPEN.code, _OPEN.detail, stored.query_id)


def _missing_records(tx: Transaction, filters: Filters) -> Iterator[BlindSpot]:
    """Whose statements they were is not known, so every tenant is told, and none is told how many."""
    since, until = filters.since or 0, min(filters.until or FOR_EVER, FOR_EVER)
    if meta.get(tx, "passed") and since < (oldest := complete_since(tx) or FOR_EVER):
        before = f" before {timestamp(oldest)}" if oldest < FOR_EVER else ""
        yield BlindSpot("retention", f"retention has removed the records of statements{before}")
    if at := tx.value("SELECT max(at) FROM losses WHERE at >= ? AND at < ?", since, until):
        yield BlindSpot("unrecorded", f"some statements ran without being recorded, the latest at {timestamp(at)}")
