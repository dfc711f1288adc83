"""Follows the values of some columns along the flows, to every column that held them and the periods in which it did.

    10:00  CREATE TABLE stage AS SELECT email FROM customers
    10:05  INSERT INTO mailing SELECT email FROM stage
    10:10  TRUNCATE stage

`stage.email` held customers' emails from 10:00 to 10:10, and `mailing.email` has since 10:05. Rows are never told
apart, so neither a DELETE nor an UPDATE ends a period.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import starmap
from typing import NamedTuple

from lineage.graph.rows import Period
from lineage.graph.settings import GraphSettings
from lineage.store.flows.model import ALWAYS, Column, ColumnPair, Flow, joined, within
from lineage.store.flows.movements import Input
from lineage.store.flows.table import FlowMap
from lineage.store.inheritance import FOR_EVER, Link


class Origin(NamedTuple):
    """A column or a table whose values are followed. Only with a `tag` can `clear_tags` stop them."""

    column: Column
    tag: str | None = None

    def has_tag(self, tag: str) -> bool:
        return self.tag is not None and self.tag.casefold() == tag.casefold()


class Holding(NamedTuple):
    """A column had an origin's values in it."""

    origin: Origin
    source: Column  # the origin's column, which is narrowed to one where the origin is a whole table
    place: Column
    periods: list[Period]
    through: tuple[Column, ...] = ()  # the copies and views on the way, ending with `place`; none for the origin itself
    is_borrowed: bool = False  # The place is a view or a parent table, which only shows the values.
    inferred: bool = False  # Only a definition says that they were copied on the way.

    def narrowed(self, name: str | None) -> Holding:
        """For one column, if it is about a whole table."""
        if self.place.name is not None or name is None:
            return self
        return self._replace(source=self.source._replace(name=name), place=self.place._replace(name=name))


class Spread:
    """The `origins` have always held the values. Those in `filled` got them from writes that ran at those times."""

    def __init__(
        self,
        flow_map: FlowMap,
        origins: Iterable[Origin],
        settings: GraphSettings,
        filled: Mapping[Origin, Sequence[Period]] | None = None,
    ) -> None:
        self._settings = settings
        self._outgoing: dict[Column, list[tuple[Flow, ColumnPair | None, list[Period]]]] = defaultdict(list)
        self._renames_to: dict[str, list[tuple[Flow, list[Period]]]] = defaultdict(list)
        self._endings: dict[Column, list[int]] = defaultdict(list)
        self._removals: dict[Column, list[int]] = defaultdict(list)
        self._links: dict[str, list[Link]] = defaultdict(list)
        self._holdings: dict[str, dict[str | None, dict[Hashable, Holding]]] = defaultdict(lambda: defaultdict(dict))
        self._index(flow_map)
        waiting = deque(holding for origin in origins for holding in self._under_every_name(origin))
        waiting.extend(each for each in starmap(self._filled, (filled or {}).items()) if not self._stops(each))
        while waiting:
            if holding := self._add(waiting.popleft()):
                waiting.extend(each for each in self._onward(holding) if each.periods and not self._stops(each))

    def __bool__(self) -> bool:
        return bool(self._holdings)

    @property
    def places(self) -> list[Column]:
        return [Column(dataset, name) for dataset, by_name in self._holdings.items() for name in by_name]

    def in_dataset(self, dataset: str) -> list[Holding]:
        return [each for found in self._holdings.get(dataset, {}).values() for each in found.values()]

    def reaching(self, read: Input) -> list[Holding]:
        """The holdings whose values this input brings, at one time or another."""
        if not (by_name := self._holdings.get(read.column.dataset)):
            return []
        found = [each for name in {None: 0, read.column.name: 0} for each in by_name.get(name, {}).values()]
        return [
            each.narrowed(read.column.name)
            for each in found
            if not self._clears(each, read.views if each.place.name else (*read.views, read.column))
        ]

    def _index(self, flow_map: FlowMap) -> None:
        for flow, periods in flow_map.flows.items():
            if not flow.source:
                place = Column(flow.target, flow.columns[0].target if flow.columns else None)
                times = [at for period in periods for at in period]
                self._endings[place] = sorted([*self._endings[place], *times])
                self._removals[place] += times if flow.kind == "removed" else []
                continue
            for pair in flow.columns:
                self._outgoing[Column(flow.source, pair.source)].append((flow, pair, periods))
            self._outgoing[Column(flow.source)] += [(flow, pair, periods) for pair in flow.columns or [None]]
            if flow.kind == "rename":
                self._renames_to[flow.target].append((flow, periods))
        for link in flow_map.links:
            self._links[link.child].append(link)
            self._links[link.parent].append(link)

    def _under_every_name(self, origin: Origin) -> Iterator[Holding]:
        """An earlier name counts from when it came to mean this table, since another may have had it before."""
        waiting, seen = [(origin.column, ALWAYS)], set()
        while waiting:
            place, period = waiting.pop()
            yield Holding(origin, origin.column, place, [period])
            for flow, runs in self._renames_to.get(place.dataset, ()):
                if flow.columns and flow.columns[0].target != place.name:
                    continue
                former = Column(flow.source, flow.columns[0].source if flow.columns else place.name)
                for run in (run for run in runs if period.since <= run.until and run.since < period.until):
                    if (found := (former, Period(self._named_at(former, run.since + 1), run.until))) not in seen:
                        seen.add(found)
                        waiting.append(found)

    def _filled(self, origin: Origin, runs: Sequence[Period]) -> Holding:
        always = Holding(origin, origin.column, origin.column, [ALWAYS])
        return always._replace(periods=self._copied(always, origin.column, runs, is_standing=False))

    def _add(self, holding: Holding) -> Holding | None:
        """Gives it with all of its periods, unless it adds none."""
        known = self._holdings[holding.place.dataset][holding.place.name]
        # Two ways into a column may have held at different times, so each keeps its own `through`.
        key = holding.origin, holding.source, holding.through[-2:], holding.is_borrowed, holding.inferred
        earlier = known.get(key)
        periods = joined([*holding.periods, *(earlier.periods if earlier else ())])
        if earlier and periods == earlier.periods:
            return None
        known[key] = (earlier or holding)._replace(periods=periods)
        return known[key]

    def _onward(self, holding: Holding) -> Iterator[Holding]:
        place = holding.place
        steps = self._outgoing.get(place, [])
        if place.name is not None:
            steps = [*steps, *(step for step in self._outgoing.get(Column(place.dataset), ()) if step[1] is None)]
        for flow, pair, runs in steps:
            if flow.kind == "rename" and (holding.is_borrowed or (pair and place.name is None)):
                continue  # A view's or a parent's new name has ties of its own, and a whole table covers every column.
            if not (pair and self._clears(holding, (*pair.views, *self._narrowing(place, pair)))):
                yield self._along(holding.narrowed(pair.source if pair else None), flow, pair, runs)
        for link in self._links.get(place.dataset, ()):
            tied = Period(link.since, link.until)
            if link.child == place.dataset:
                periods = list(within(holding.periods, tied))
                yield _moved(holding, Column(link.parent, place.name), periods)._replace(is_borrowed=True)
            elif not holding.is_borrowed:  # What a parent shows of one partition is not in the others.
                child = Column(link.child, place.name)
                yield _moved(holding, child, self._copied(holding, child, [tied], is_standing=True))

    @staticmethod
    def _narrowing(place: Column, pair: ColumnPair) -> list[Column]:
        return [Column(place.dataset, pair.source)] if place.name is None else []

    def _along(self, holding: Holding, flow: Flow, pair: ColumnPair | None, runs: list[Period]) -> Holding:
        target = Column(flow.target, pair.target if pair else holding.place.name)
        if flow.kind == "view":
            periods = [each for run in runs for each in within(holding.periods, run)]
        elif flow.kind == "passing":
            periods = [Period(each.since, run.until) for run in runs for each in within(holding.periods, run)]
        else:
            periods = self._copied(holding, target, runs, is_standing=flow.kind == "defined")
        if flow.kind == "rename":
            return holding._replace(
                place=target, periods=periods, through=holding.through and (*holding.through[:-1], target)
            )
        through = (*holding.through, *(pair.views if pair else ()), target)
        inferred = holding.inferred or flow.kind == "defined"
        return Holding(holding.origin, holding.source, target, periods, through, flow.kind == "view", inferred)

    def _copied(self, holding: Holding, target: Column, runs: Sequence[Period], *, is_standing: bool) -> list[Period]:
        """A statement writes as it ends, whatever has become of its source. A standing tie ends with the source."""
        return [
            Period(each.since, self._ending_after(target, each.until - 1 if is_standing else run.until))
            for run in runs
            for each in within(holding.periods, run)
        ]

    def _ending_after(self, place: Column, at: int) -> int:
        found = [self._endings.get(each, []) for each in (place, Column(place.dataset))]
        return min(
            (times[index] for times in found if (index := bisect_right(times, at)) < len(times)), default=FOR_EVER
        )

    def _named_at(self, place: Column, before: int) -> int:
        found = [self._removals.get(each, []) for each in (place, Column(place.dataset))]
        return max((times[index - 1] for times in found if (index := bisect_left(times, before))), default=0)

    def _stops(self, holding: Holding) -> bool:
        return self._clears(holding, [holding.place])

    def _clears(self, holding: Holding, columns: Iterable[Column]) -> bool:
        tag = holding.origin.tag
        return tag is not None and any(self._settings.clears(each.dataset, each.name, tag) for each in columns)


def _moved(holding: Holding, place: Column, periods: list[Period]) -> Holding:
    return holding._replace(place=place, periods=periods, through=(*holding.through, place))
