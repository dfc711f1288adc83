"""Each audience's own history of a dataset.

An audience is a tenant, or `*` for all. Its history holds only the commits that it may see, so neither a version's
number nor its sources tell anything of another tenant. A tenant shares the `shared` tenant's timeline of a dataset
until their histories differ, and has one of its own from then on.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from lineage.database import Transaction, clean, ident
from lineage.model.execution import Viewer
from lineage.store.gateways import NUMBER_BITS
from lineage.store.inheritance import Inheritance
from lineage.store.versions import skips
from lineage.store.versions.model import COLUMNS, FIELDS, Version
from lineage.store.versions.timeline import Timeline

EVERYONE = "*"


class Timelines:
    """The timelines that one store transaction has looked at. A dataset's are loaded together."""

    def __init__(self, tx: Transaction, shared: str | None) -> None:
        self.tx = tx
        self.shared = shared
        self.inheritance = Inheritance(tx)
        self._loaded: dict[str, dict[str, Timeline]] = {}

    @cached_property
    def skip(self) -> skips.Skip:
        return skips.load(self.tx)

    def load(self, datasets: Iterable[str]) -> None:
        missing = {ident(dataset): dataset for dataset in datasets if dataset not in self._loaded}
        if not missing:
            return
        rows = self.tx.rows(
            f"SELECT t.name, t.audience, t.base, t.swept, {FIELDS}"
            " FROM timelines t CROSS JOIN versions v WHERE t.name IN ? AND v.timeline = t.id AND v.version = t.head",
            list(missing),
        )
        self._loaded.update((dataset, {}) for dataset in missing.values())
        for name, audience, base, swept, *row in rows:
            head = Version.from_row(missing[name], tuple(row))
            timeline = Timeline(self.tx, head.timeline, head.dataset, audience, base, swept, [head], saved=1)
            self._loaded[head.dataset][audience] = timeline

    def of(self, dataset: str) -> dict[str, Timeline]:
        """By audience."""
        if dataset not in self._loaded:
            self.load([dataset])
        return self._loaded[dataset]

    def audiences(self, tenant: str, datasets: Iterable[str]) -> list[str]:
        """Those whose own timelines take a commit by this tenant. The shared one is last, as others branch from it."""
        others = {each for dataset in datasets for each in self.of(dataset)} if tenant == self.shared else set()
        return [*sorted((others | {EVERYONE}) - {tenant}), tenant]

    def save(self) -> None:
        changed = [each for group in self._loaded.values() for each in group.values() if len(each.recent) > each.saved]
        added = [version for each in changed for version in each.recent[each.saved :]]
        journals = self.tx.mapping(
            "SELECT id, journal FROM gateways WHERE id IN ?", {each.unit >> NUMBER_BITS for each in added}
        )
        self.tx.load("versions", COLUMNS, [version.to_row(journals) for version in added])
        self.tx.many(
            "INSERT INTO timelines VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET head = excluded.head, due = coalesce(timelines.due, excluded.due)",
            [each.to_row() for each in changed],
        )
        refer(self.tx, references(added), 1)


def references(versions: Iterable[Version]) -> Counter[tuple[int, int]]:
    """The parents that retention must keep for these versions, by timeline and number.

    A dataset's own previous version is not counted. Each version would keep the one before it, and none would ever go.
    """
    return Counter(
        (parent.timeline, parent.version)
        for version in versions
        for parent in version.parents
        if parent.version and parent.timeline != version.timeline
    )


def refer(tx: Transaction, counts: Counter[tuple[int, int]], sign: int) -> None:
    tx.many(
        "UPDATE versions SET refs = greatest(0, refs + ?) WHERE timeline = ? AND version = ?",
        [(sign * count, *key) for key, count in counts.items()],
    )


@dataclass(frozen=True, slots=True)
class History:
    """The datasets as one audience sees them."""

    timelines: Timelines
    audience: str

    @classmethod
    def of(cls, tx: Transaction, viewer: Viewer) -> History:
        return cls(Timelines(tx, viewer.shared), clean(viewer.tenant))

    def key(self, dataset: str) -> int:
        """The id of the audience's own timeline, whether or not it has one."""
        return ident(self.audience, dataset)

    def chain(self, dataset: str) -> list[tuple[Timeline, int]]:
        """The audience's own timeline and then the shared one, each with the last version that counts."""
        group = self.timelines.of(dataset)
        own, shared = group.get(self.audience), self.timelines.shared
        chain = [(own, own.recent[-1].number)] if own else []
        if shared in group and self.audience not in (shared, EVERYONE):
            chain.append((group[shared], own.base if own else group[shared].recent[-1].number))
        return chain

    def head(self, dataset: str) -> Version:
        if own := self.timelines.of(dataset).get(self.audience):
            return own.recent[-1]
        chain = self.chain(dataset)
        return chain[0][0].recent[-1] if chain else Version(dataset, 0)

    def at(self, dataset: str, time: int) -> Version:
        for timeline, last in self.chain(dataset):
            if (version := timeline.at(time)) and version.number <= last:
                return version
        return Version(dataset, 0)

    def numbered(self, dataset: str, number: int) -> Version | None:
        found = (timeline.numbered(number) for timeline, last in self.chain(dataset) if number <= last)
        return next(filter(None, found), None) if number else Version(dataset, 0)

    def newest(self, dataset: str, last: int, limit: int) -> list[Version]:
        chain = self.chain(dataset)
        return [version for timeline, end in chain for version in timeline.newest(min(last, end), limit)][:limit]

    def made_by(self, dataset: str, unit: int, committed: int, execution: int) -> Version | None:
        """The version that holds what a transaction had written to the dataset, up to and with this execution."""
        for timeline, last in self.chain(dataset):
            made = [
                each for each in timeline.made_by(unit, committed) if each.writer <= execution and each.number <= last
            ]
            if made:
                return max(made, key=lambda version: version.number)
        return None

    def pin(self, dataset: str, snapshot: int, ended: int) -> tuple[Version, bool]:
        """The version that a read saw, and whether the next was committed before that read ended."""
        version = self.at(dataset, snapshot)
        following = self.numbered(dataset, version.number + 1)
        if following is None and self.timelines.skip.numbers:
            following = self.numbered(dataset, self.timelines.skip.next_number(version))
        return version, following is not None and following.committed < ended

    def append(self, version: Version) -> None:
        """Add the next version. Its number and time are set, and its timeline is set here."""
        group = self.timelines.of(version.dataset)
        if self.audience not in group:
            key, base = self.key(version.dataset), self.head(version.dataset).number
            group[self.audience] = Timeline(
                self.timelines.tx, key, version.dataset, self.audience, base, swept=version.number - 1
            )
        timeline = group[self.audience]
        version.timeline = timeline.id
        timeline.recent.append(version)
