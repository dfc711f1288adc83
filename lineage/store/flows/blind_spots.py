"""What an audit could not see into: statements with gaps, open transactions, and records that are lost or removed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import count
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
from lineage.store.flows.writer import is_moving
from lineage.store.inheritance import FOR_EVER
from lineage.store.search import Search, TermMatch
from lineage.store.shared_values import SHAPES

_SHOWN = 100
_STEPS, _A_STEP = 4, 500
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


def blind_spots(tx: Transaction, viewer: Viewer, filters: Filters, datasets: Collection[str], now: int) -> BlindSpots:
    """For an audit of values that have been in these datasets."""
    # A write that cannot be followed may have made a copy, and whoever read that later is missing too.
    writes = Filters(kind="write,other", until=filters.until)
    samples = [_sample_with_gaps(tx, filtered(tx, viewer, each, None, now)) for each in (filters, writes)]
    scopes = {gaps.ANY_DATABASE, *map(gaps.scope_of_name, datasets)}
    found = [*_missing_records(tx, filters), *_open_copies(tx, viewer, datasets)]
    for stored in _distinct_first({each.id: each for sample in samples for each in sample.found}.values()):
        execution = stored.execution
        if may_have_run(execution) and gaps.scope_of_statement(execution.context) in scopes:
            hiding = gaps.hiding(execution.shape.lineage.gaps, names_a_reached_table=_names_any(execution, datasets))
            found += [BlindSpot(gap.code, gap.detail, stored.query_id) for gap in hiding]
    return BlindSpots(found[:_SHOWN], len(found) > _SHOWN or any(sample.is_cut for sample in samples))


def _sample_with_gaps(tx: Transaction, search: Search) -> _Sample:
    """Each further step leaves out the shapes that it has seen, or one dashboard's repeats would hide all the rest."""
    search.having_one_of([TermMatch([search_terms.exact("coverage", each) for each in ("partial", "opaque")])])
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
