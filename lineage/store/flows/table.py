"""The table `column_flows`. A flow is one row however often it runs, so the table grows only with the pipeline."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from lineage.database import Row, Transaction, clean, encode, ident
from lineage.database.values import decode_as, pack, unpack
from lineage.graph.rows import Period
from lineage.store import inheritance
from lineage.store.flows.model import ColumnPair, Flow, thinned
from lineage.store.former_names import table_key
from lineage.store.inheritance import Link

Flows = dict[Flow, list[Period]]

_MOST_PERIODS = 64
_SELECT = "SELECT kind, source, target, pairs, owner, periods FROM column_flows WHERE "
_COLUMNS = ("id", "source_key", "target_key", "owner_key", "kind", "source", "target", "pairs", "owner", "periods")


class FlowMap(NamedTuple):
    """A part of the pipeline: some datasets, their flows, and their ties to partitions and parents."""

    datasets: set[str]
    flows: Flows
    links: set[Link]


def add(tx: Transaction, flows: Flows) -> None:
    """Add periods to those that are stored."""
    if flows:
        ids = {flow: _id(flow) for flow in flows}
        stored = tx.mapping("SELECT id, periods FROM column_flows WHERE id IN ?", list(ids.values()))
        put(tx, {flow: [*_periods(stored.get(ids[flow], b"")), *periods] for flow, periods in flows.items()})


def put(tx: Transaction, flows: Mapping[Flow, Sequence[Period]]) -> None:
    rows = [_row(flow, thinned(periods, _MOST_PERIODS)) for flow, periods in flows.items()]
    tx.load("column_flows", _COLUMNS, sorted(rows), "ON CONFLICT (id) DO UPDATE SET periods = excluded.periods")


def owned_by(tx: Transaction, owners: Iterable[str]) -> Flows:
    return _select(tx, "owner_key IN ? AND owner_key <> 0", owners)


def endings_of(tx: Transaction, datasets: Iterable[str]) -> Flows:
    return _select(tx, "target_key IN ? AND kind IN ('emptied', 'removed')", datasets)


def upstream_of(tx: Transaction, datasets: Iterable[str]) -> FlowMap:
    """All that decides what these datasets have held. A tag on a table's later name holds for its earlier one too."""

    def step(level: Collection[str]) -> Flows:
        return _select(tx, "target_key IN ?", level) | _select(tx, "source_key IN ? AND kind = 'rename'", level)

    return _closure(tx, datasets, step)


def downstream_of(tx: Transaction, datasets: Iterable[str]) -> FlowMap:
    """All that decides where the values of these datasets have been, under their earlier names too."""

    def step(level: Collection[str]) -> Flows:
        own = _select(tx, "target_key IN ? AND kind IN ('rename', 'emptied', 'removed')", level)
        return own | _select(tx, "source_key IN ?", level)

    return _closure(tx, datasets, step)


def _closure(tx: Transaction, datasets: Iterable[str], step: Callable[[Collection[str]], Flows]) -> FlowMap:
    found, level = FlowMap(set(), {}, set()), set(datasets)
    while level:
        found.datasets.update(level)
        flows, keys = step(level), [*map(table_key, level)]
        links = [*inheritance.by_key(tx, "child", keys), *inheritance.by_key(tx, "parent", keys)]
        links = [link for link in links if link.child in level or link.parent in level]
        found.flows.update(flows)
        found.links.update(links)
        ends = [*((flow.source, flow.target) for flow in flows), *((link.child, link.parent) for link in links)]
        level = {name for pair in ends for name in pair if name} - found.datasets
    return found


def _select(tx: Transaction, condition: str, names: Iterable[str]) -> Flows:
    return {
        Flow(kind, source, target, decode_as(tuple[ColumnPair, ...], pairs), owner): _periods(periods)
        for kind, source, target, pairs, owner, periods in tx.rows(_SELECT + condition, [*map(ident, names)])
    }


def _id(flow: Flow) -> int:
    return ident(flow.kind, flow.source, flow.target, encode(flow.columns).decode(), flow.owner)


def _row(flow: Flow, periods: Sequence[Period]) -> Row:
    keys = ident(flow.source), ident(flow.target), ident(flow.owner) if flow.owner else 0
    names = flow.kind, clean(flow.source), clean(flow.target)
    return (
        _id(flow),
        *keys,
        *names,
        encode(flow.columns),
        clean(flow.owner),
        pack([at for each in periods for at in each]),
    )


def _periods(packed: bytes) -> list[Period]:
    times = unpack(packed)
    return [*map(Period, times[::2], times[1::2])]
