"""Turns the filters of a list into a search."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import get_args

from lineage.database import Transaction
from lineage.model.execution import StatementKind, Viewer
from lineage.model.filters import Filters, Name
from lineage.store import search_terms
from lineage.store.aliases import aliases
from lineage.store.gateways import NUMBER_BITS, SILENCE
from lineage.store.search import LATEST, Place, Search, TermMatch

_DATASET_PARTS = 4
_GATEWAY_SEEN = f"(SELECT seen FROM gateways g WHERE g.id = e.id >> {NUMBER_BITS})"


def filtered(tx: Transaction, viewer: Viewer, filters: Filters, cursor: str | None, now: int) -> Search:
    search = Search(viewer, since=_time(filters.since or 0))
    if filters.until is not None:
        search.before = Place(_time(filters.until), 0)
    if cursor:
        search.before = min(search.before, Place.parse(cursor))
    _filter_outcome(search, filters, now)
    _filter_kinds(search, filters.kind)
    _filter_labels(tx, search, filters)
    for name in filters.names:
        _filter_names(tx, search, [name])
    if filters.tag:
        search.within(filters.tagged)
    if filters.coverage:
        terms = [search_terms.exact("coverage", each) for each in filters.coverage.split(",")]
        search.having_one_of([TermMatch(terms)])
    return search


def _time(microseconds: int) -> int:
    return max(0, min(microseconds, LATEST))


def _filter_outcome(search: Search, filters: Filters, now: int) -> None:
    """What a silent gateway left running or open is shown as unknown, as in `StoredExecution.as_of`."""
    search.status, search.error_code = filters.status or None, (filters.error_code or "").upper() or None
    if filters.status in ("running", "unknown"):
        sign = ">=" if filters.status == "running" else "<"
        search.where(f"(e.status <> 'running' OR {_GATEWAY_SEEN} {sign} ?)", now - SILENCE)
    if filters.transaction == "open":
        search.where(f"e.outcome = 'open' AND {_GATEWAY_SEEN} >= ?", now - SILENCE)
    elif filters.transaction == "unknown":
        search.where(f"(e.outcome = 'unknown' OR e.outcome = 'open' AND {_GATEWAY_SEEN} < ?)", now - SILENCE)
    elif filters.transaction:
        search.where("e.outcome || '' = ?", filters.transaction)  # else SQLite builds an index of the table for it


def _filter_kinds(search: Search, text: str | None) -> None:
    if not text:
        search.listed()
        return
    kinds = get_args(StatementKind) if text == "all" else [kind.strip() for kind in text.split(",")]
    if len(kinds) == 1:
        search.having("shape", search_terms.exact("kind", kinds[0]))
    else:
        search.where("grp.kind IN ?", kinds)


def _filter_labels(tx: Transaction, search: Search, filters: Filters) -> None:
    for name in ("agent", "session_id", "user", "user_id", "source", "consumer", "answer_id", "trace_id"):
        if value := getattr(filters, name):
            search.having("context", search_terms.exact(name, value.lower() if name == "trace_id" else value))
    if filters.q:
        search.asking(tx, filters.q)


def _filter_names(tx: Transaction, search: Search, names: Sequence[Name]) -> None:
    """Keep the statements that used any of these names, or one of their aliases while it held."""
    found = [(alias, _terms(alias.name)) for alias in aliases(tx, names)]
    # Of a thousand partitions, statements seldom name more than a few. The rest need not be tested on each row.
    in_use = search_terms.in_use(tx, {terms[0] for _, terms in found}) if len(found) > 1 else None
    alike: dict[TermMatch, list[int]] = defaultdict(list)
    for alias, (term, *also) in found:
        if in_use is None or term in in_use:
            alike[TermMatch((), tuple(also), alias.since, alias.until)].append(term)
    search.having_one_of([match._replace(any_of=terms) for match, terms in alike.items()])


def _terms(name: Name) -> list[int]:
    """The terms that a statement which used this name has."""
    table, column = name
    if column is None:
        return [search_terms.table(*table)]
    if len(table) in (0, 1, _DATASET_PARTS):
        return [search_terms.column(*table, column)]
    return [search_terms.column(table[-1], column), search_terms.table(*table)]
