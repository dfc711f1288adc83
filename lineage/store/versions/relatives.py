"""Passes a write on to the tables that share its rows: a partition's or child's parents, and a parent's descendants.

    INSERT INTO events_2025 SELECT * FROM staging;    -- a version of events_2025, and one of events, both from staging
    INSERT INTO events SELECT * FROM staging;         -- a version of events, and one of each of its partitions

The gateway cannot see which partitions the second statement's rows went to, so it counts for all of them. With a
thousand partitions that would be a thousand versions for each commit. So a parent with many descendants is *bypassed*:
its write makes no version of them, and whoever reads one of them from then on pins the parent's version as well.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from lineage.store.inheritance import FOR_EVER, Inheritance, Link
from lineage.store.versions.commits import Commit, Effect, Step

MOST_DESCENDANTS = 16
_RELINKING = ("attach", "inherit", "detach", "drop")


def bypassing_ancestors(inheritance: Inheritance, dataset: str, at: int = FOR_EVER - 1) -> list[str]:
    """The ancestors whose writes up to this time are not all in the dataset's own versions."""
    return [link.parent for link in inheritance.chain("child", dataset, at) if 0 < link.bypassed <= at]


def with_relatives(inheritance: Inheritance, commits: Sequence[Commit]) -> list[Commit]:
    """The commits with the steps that they imply. Their attachments, drops and renames are applied to the links."""
    effects = [step.effect for commit in commits for step in commit.steps]
    written = {effect.dataset for effect in effects}
    inheritance.load("child", written.union(*(effect.reads for effect in effects)))
    inheritance.load("parent", written)
    if inheritance.has_no_links and not any(effect.action in _RELINKING for effect in effects):
        return list(commits)
    spread = _Spread(inheritance)
    return [commit._replace(steps=list(spread.steps(commit.steps))) for commit in commits]


class _Spread:
    """Goes through steps in the order of their commits, so the links that hold now are those that each step met."""

    def __init__(self, inheritance: Inheritance) -> None:
        self._inheritance = inheritance
        self._implied: dict[Effect, list[Effect]] = {}  # by a write, while the links stay as they are

    def steps(self, steps: Sequence[Step]) -> Iterator[Step]:
        for _, group in groupby(steps, attrgetter("execution")):
            statement = list(group)
            implied = [step._replace(effect=effect) for step in statement for effect in self._effects(step)]
            # `TRUNCATE parent, child` leaves the parent empty, although emptying a child only changes its parent.
            emptied = {step.effect.dataset for step in implied if step.effect.action == "empty"}
            yield from (
                step
                for step in implied
                if step.effect.action != "change" or step.effect.inferred or step.effect.dataset not in emptied
            )

    def _effects(self, step: Step) -> list[Effect]:
        effect, at = step.effect, step.started or step.snapshot
        if effect.action in ("change", "replace", "empty"):
            if effect not in self._implied:
                self._implied[effect] = self._write(effect, at)
            return self._implied[effect]
        self._implied.clear()
        match effect.action:
            case "attach" | "inherit":
                return self._attach(effect, at)
            case "detach":
                return self._detach(effect, at)
            case "drop":
                return self._drop(effect.dataset, at)
            case "rename":
                self._rename(effect, at)
        return [effect]

    def _write(self, effect: Effect, at: int) -> list[Effect]:
        others = (name for name in effect.reads if name != effect.dataset)
        through = [ancestor for name in others for ancestor in bypassing_ancestors(self._inheritance, name)]
        effect = effect._replace(reads=tuple(dict.fromkeys([*effect.reads, *through])))
        below = self._inheritance.chain("parent", effect.dataset)
        if below and effect.only:  # The children's rows are still there.
            return self._upwards(effect._replace(action="change"))
        if effect.appends:  # An INSERT is routed to partitions, but never to inheritance children.
            below = [link for link in below if link.is_partition]
        if effect.action == "change" and len(below) > MOST_DESCENDANTS:
            direct = [link for link in below if link.parent == effect.dataset and not link.bypassed]
            if direct:
                self._inheritance.update(direct, bypassed=at)
                self._implied.clear()
            below = []
        return [*self._upwards(effect), *(_moved(effect, link.child) for link in below)]

    def _upwards(self, effect: Effect) -> list[Effect]:
        above = self._inheritance.chain("child", effect.dataset)
        return [effect, *(_moved(effect, link.parent)._replace(action="change") for link in above)]

    def _attach(self, effect: Effect, at: int) -> list[Effect]:
        if known := self._links(effect):  # A reading of the catalog was ahead of this statement.
            self._inheritance.update([link for link in known if not link.since], since=at)
        else:
            self._inheritance.open(Link(effect.dataset, effect.to, int(effect.action == "attach"), at))
        return self._upwards(Effect("change", effect.to, effect.reads)) if effect.reads else []

    def _detach(self, effect: Effect, at: int) -> list[Effect]:
        """The child takes along what a bypassing write may have put into it."""
        missed = tuple(bypassing_ancestors(self._inheritance, effect.dataset))
        self._inheritance.update(self._links(effect), until=at)
        return [
            *([Effect("change", effect.dataset, missed)] if missed else []),
            *self._upwards(Effect("change", effect.to)),
        ]

    def _drop(self, dataset: str, at: int) -> list[Effect]:
        above = self._inheritance.links("child", dataset, at)
        self._inheritance.update([*above, *self._inheritance.links("parent", dataset)], until=at)
        return [effect for link in above for effect in self._upwards(Effect("change", link.parent))]

    def _rename(self, effect: Effect, at: int) -> None:
        above, below = (
            self._inheritance.links("child", effect.dataset),
            self._inheritance.links("parent", effect.dataset),
        )
        self._inheritance.update([*above, *below], until=at)
        renamed = [
            *(link._replace(child=effect.to) for link in above),
            *(link._replace(parent=effect.to) for link in below),
        ]
        for link in renamed:
            if all(known.parent != link.parent for known in self._inheritance.links("child", link.child)):
                self._inheritance.open(link._replace(since=at))

    def _links(self, effect: Effect) -> list[Link]:
        return [link for link in self._inheritance.links("child", effect.dataset) if link.parent == effect.to]


def _moved(effect: Effect, dataset: str) -> Effect:
    """The same effect on a relative. An UPDATE reads the table that it writes, and so reads the relative."""
    reads = tuple(dict.fromkeys(dataset if name == effect.dataset else name for name in effect.reads))
    return effect._replace(dataset=dataset, reads=reads, restores=False)
