"""Finds the statements that may have met a spread. Their shapes are judged first, so a million runs cost no more."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from lineage.database import Transaction
from lineage.graph.rows import Period
from lineage.model.execution import Shape
from lineage.model.filters import ShapeWindow
from lineage.model.names import split_dotted
from lineage.store import search_terms
from lineage.store.flows.model import joined
from lineage.store.flows.spread import Holding, Spread
from lineage.store.inheritance import FOR_EVER
from lineage.store.shapes import load as load_shapes

_SHAPES_A_STEP = 2000


def terms_of(spread: Spread) -> list[int]:
    """A shape that names any place of the spread has one of these."""
    return [
        search_terms.table(*split_dotted(dataset))
        if name is None
        else search_terms.column(*split_dotted(dataset), name)
        for dataset, name in spread.places
    ]


def shapes_with(tx: Transaction, terms: list[int]) -> list[int]:
    return tx.column("SELECT DISTINCT owner FROM search_terms WHERE term IN ?", terms)


def loaded(tx: Transaction, shapes: list[int]) -> Iterator[tuple[int, Shape]]:
    for start in range(0, len(shapes), _SHAPES_A_STEP):
        yield from load_shapes(tx, shapes[start : start + _SHAPES_A_STEP]).items()


def windows(
    shapes: Iterable[tuple[int, Shape]], meets: Callable[[Shape], Iterable[Holding]]
) -> tuple[ShapeWindow, ...]:
    """When the statements of these shapes, given with their ids, met a holding."""
    found: dict[Period, list[int]] = defaultdict(list)
    for key, shape in shapes:
        periods = joined(period for holding in meets(shape) for period in holding.periods)
        if periods and shape.lineage.older_datasets:  # A temporary table or a snapshot keeps what its source has lost.
            periods = [Period(periods[0].since, FOR_EVER)]
        for period in periods:
            found[period].append(key)
    return tuple(ShapeWindow(frozenset(keys), *period) for period, keys in found.items())
