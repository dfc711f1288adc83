"""What an audit could not see into: statements with gaps, open transactions, and records that are lost or removed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, count, islice
from typing import NamedTuple

from lineage.database import Transaction, ident
from lineage.graph import gaps
from lineage.model.audit import BlindSpot
from lineage.model.execution import Execution, Viewer, timestamp
from lineage.model.filters import Filters
from lineage.model.lineage import Gap
from lineage.store import executions, meta, search_terms, settlements, tombstones
from lineage.store.executions import StoredExecution
from lineage.store.filtering import filtered
from lineage.store.flows.accesses import may_have_run, may_quote_values
from lineage.store.flows.unseen_copies import UnseenCopies
from lineage.store.flows.writer import is_moving
from lineage.store.graph.reader import Reader
from lineage.store.inheritance import FOR_EVER
from lineage.store.search import Search, TermMatch
from lineage.store.shapes import id_of

_SHOWN = 100
_STEPS, _A_STEP = 4, 500
# PostgreSQL's detail of these errors shows the whole row, so `UPDATE customers SET id = NULL` gives away an email.
_SHOWING_THE_ROW = ["23502", "23514", "44000"]
_FAILING_ROW = Gap(
    "failing_row", "it failed to update a table that has held the data, and its error may show the whole row"
)
_FAILING_DDL = Gap("failing_row", "a table's data did not fit its definition, and its error may show a value")
_OPEN = Gap(
    "open_transaction", "it has copied or renamed the data, and reads of that are listed once its transaction ends"
)


class BlindSpots(NamedTuple):
    found: list[BlindSpot]
    truncated: bool


class _Sample(NamedTuple):
    found: list[StoredExecution]
    is_cut: bool


def complete_since(tx: Transaction, viewer: Viewer) -> int | None:
    """From this time on, every recorded statement of the viewer is still there."""
    oldest = "min(at)" if meta.get(tx, "passed") else "min(snapshot)"
    found: int | None = tx.value(f"SELECT {oldest} FROM settlements")
    return found and max(found, settlements.removed_until(tx, viewer))


def blind_spots(
    reader: Reader, viewer: Viewer, filters: Filters, tag: str | None, datasets: frozenset[str]
) -> BlindSpots:
    """For an audit of values that have been in these datasets. The `filters` are those that choose statements."""
    tx = reader.tx

    def search(chosen: Filters) -> Search:
        return filtered(tx, viewer, chosen, None, reader.presenter.now)

    # A write that cannot be followed may have made a copy, and whoever read that later is missing too.
    writes = Filters(kind="write,other", until=filters.until)
    samples = [_sample(tx, _with_gaps(search(each))) for each in (filters, writes)]
    unfollowed = (each.execution for each in _distinct_first(samples) if _hiding(each.execution, datasets))
    copies = UnseenCopies(tx, reader.settings, datasets, islice(unfollowed, _SHOWN), tag)
    # A read of pg_stats is of the kind `catalog`, which a list leaves out.
    samples.append(_sample(tx, search(replace(filters, kind=filters.kind or "all")).within(copies.windows)))
    if filters.status in (None, "error"):
        failures = search(replace(filters, status="error"))
        samples.append(_sample(tx, failures.where("(e.error_code IN ? OR grp.kind = 'ddl')", _SHOWING_THE_ROW)))
    of_statements = (
        BlindSpot(gap.code, gap.detail, each.query_id)
        for each in _distinct_first(samples)
        for gap in chain(
            _hiding(each.execution, datasets), copies.gaps(each.execution), _in_error(each.execution, datasets)
        )
    )
    spots = chain(_missing_records(tx, viewer, filters), _open_copies(tx, viewer, datasets), of_statements)
    found = list(islice(spots, _SHOWN + 1))
    return BlindSpots(found[:_SHOWN], len(found) > _SHOWN or copies.is_cut or any(each.is_cut for each in samples))


def _hiding(execution: Execution, datasets: frozenset[str]) -> list[Gap]:
    """The gaps behind which it may have reached the datasets."""
    hiding = gaps.hiding(execution.shape.lineage.gaps, names_a_reached_table=_names_any(execution, datasets))
    return hiding if hiding and may_have_run(execution) and _is_in_their_database(execution, datasets) else []


def _in_error(execution: Execution, datasets: frozenset[str]) -> Iterator[Gap]:
    """The row of an INSERT holds only what the statement gave or read. Of DDL, the table is not always known."""
    writes = [write for write in execution.shape.lineage.writes if write.dataset in datasets]
    actions = {action for write in writes for action in (write.operation, *(each.action for each in write.branches))}
    if execution.error_code in _SHOWING_THE_ROW and "update" in actions:
        yield _FAILING_ROW
    elif execution.shape.kind == "ddl" and may_quote_values(execution) and _is_in_their_database(execution, datasets):
        yield _FAILING_DDL


def _is_in_their_database(execution: Execution, datasets: frozenset[str]) -> bool:
    scope = gaps.scope_of_statement(execution.context)
    return scope == gaps.ANY_DATABASE or scope in _scopes(datasets)


@lru_cache(maxsize=8)
def _scopes(datasets: frozenset[str]) -> set[int]:
    return set(map(gaps.scope_of_name, datasets))


def _with_gaps(search: Search) -> Search:
    return search.having_one_of([TermMatch([search_terms.exact("coverage", each) for each in ("partial", "opaque")])])


def _sample(tx: Transaction, search: Search) -> _Sample:
    """Each further step leaves out the shapes that it has seen, or one dashboard's repeats would hide all the rest."""
    found: list[StoredExecution] = []
    for step in range(_STEPS):
        found += (latest := executions.load(tx, [place.id for place in search.newest(tx, _A_STEP)]))
        if len(latest) < _A_STEP:
            return _Sample(found, is_cut=step > 0)
        search.where("grp.shape + 0 NOT IN ?", {id_of(each.execution.shape) for each in latest})
    return _Sample(found, is_cut=True)


def _distinct_first(samples: Iterable[_Sample]) -> list[StoredExecution]:
    """The latest run of every shape, then the one before it, and so on."""
    statements = {each.id: each for sample in samples for each in sample.found}.values()
    repeats: dict[str, Iterator[int]] = defaultdict(count)
    return sorted(statements, key=lambda each: next(repeats[each.execution.shape.key]))


def _names_any(execution: Execution, datasets: frozenset[str]) -> bool:
    lineage = execution.shape.lineage
    named = [*lineage.view_datasets, *(each.dataset for each in lineage.sources)]
    return any(name in datasets for name in (*named, *(change.dataset for change in execution.shape.changes)))


def _open_copies(tx: Transaction, viewer: Viewer, datasets: frozenset[str]) -> Iterator[BlindSpot]:
    for stored in executions.load(tx, list(executions.unsettled_ids(tx))[: _STEPS * _A_STEP]):
        execution = stored.execution
        is_visible = tombstones.sees(viewer, ident(execution.context.tenant))
        if is_visible and execution.status == "ok" and is_moving(execution.shape) and _names_any(execution, datasets):
            yield BlindSpot(_OPEN.code, _OPEN.detail, stored.query_id)


def _missing_records(tx: Transaction, viewer: Viewer, filters: Filters) -> Iterator[BlindSpot]:
    """Whose statements they were is not known, so every tenant is told, and none is told how many."""
    since, until = filters.since or 0, min(filters.until or FOR_EVER, FOR_EVER)
    if meta.get(tx, "passed") and since < (oldest := complete_since(tx, viewer) or FOR_EVER):
        before = f" before {timestamp(oldest)}" if oldest < FOR_EVER else ""
        yield BlindSpot("retention", f"retention has removed the records of statements{before}")
    if at := tx.value("SELECT max(at) FROM losses WHERE at >= ? AND at < ?", since, until):
        yield BlindSpot("unrecorded", f"some statements ran without being recorded, the latest at {timestamp(at)}")
