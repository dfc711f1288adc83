"""The versions that a statement read and made, found from its times when its record is asked for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from lineage.database import ident
from lineage.model.execution import Execution
from lineage.versions.commits import datasets_read, effects_of, moment_of, steps_of
from lineage.versions.history import EVERYONE, History
from lineage.versions.model import Parent, Source, Version, union

_MOST_RENAMES = 8


@dataclass(frozen=True, slots=True)
class Pins:
    made: dict[str, Version]
    parents: list[Parent]
    sources: tuple[Source, ...]


class Lifetime(NamedTuple):
    """A time during which a dataset held what a statement wrote."""

    dataset: str
    since: int
    until: int | None


def pins_of(history: History, execution: Execution, key: int, unit: int) -> Pins:
    """A statement that made versions has their parents. Any other has the versions that it read."""
    committed = execution.settled if execution.transaction == "committed" else None
    made = _made(history, execution, key, unit, committed) if committed and execution.status == "ok" else {}
    if made:
        parents = {parent for version in made.values() for parent in version.parents}
        return Pins(made, sorted(parents), union(source for version in made.values() for source in version.sources))
    datasets = sorted(datasets_read(execution.shape))
    history.timelines.load(datasets)
    read = []
    for dataset in datasets:
        own = history.made_by(dataset, unit, committed, key) if committed and unit != key else None
        read.append((own, False) if own else history.pin(dataset, *moment_of(execution)))
    sources = union(source for version, _ in read for source in version.sources)
    return Pins({}, [version.as_parent(concurrent) for version, concurrent in read], sources)


def _made(history: History, execution: Execution, key: int, unit: int, committed: int) -> dict[str, Version]:
    if not execution.shape.lineage.writes:
        return {}
    datasets = [step.effect.dataset for step in steps_of(execution, effects_of(execution.shape), key, "")]
    return {name: version for name in datasets if (version := history.made_by(name, unit, committed, key))}


def lifetimes(history: History, pins: Pins) -> list[Lifetime]:
    """What was written lasts until the dataset is replaced, and goes along with a rename."""
    found = []
    for version in pins.made.values():
        dataset, number, since = version.dataset, version.number, version.committed
        for _ in range(_MOST_RENAMES if version.content != "empty" else 0):
            replacement = _replacement(history, dataset, number)
            rename = _rename(history, dataset, number, replacement)
            found.append(Lifetime(dataset, since, rename[0] if rename else replacement.at if replacement else None))
            if rename is None:
                break
            since, dataset, number = rename
    return found


def _replacement(history: History, dataset: str, number: int) -> Version | None:
    for timeline, last in reversed(history.chain(dataset)):
        if last > number and (
            later := timeline.select(
                "replaces = 1 AND version > ? AND version <= ? ORDER BY version LIMIT 1", number, last
            )
        ):
            return later[0]
    return None


def _rename(history: History, dataset: str, number: int, replacement: Version | None) -> tuple[int, str, int] | None:
    """The first rename of this version or of one that builds on it. The audience's own row wins over the shared one."""
    shared, own = history.timelines.shared, history.key(dataset)
    keys = [own] if shared is None or history.audience == EVERYONE else [own, ident(shared, dataset)]
    rows = history.timelines.tx.rows(
        "SELECT at, timeline, to_dataset, to_version FROM renames WHERE timeline IN ? AND version >= ? AND version < ?",
        *(keys, number, replacement.number if replacement else 2**62),
    )
    first = min(rows, key=lambda row: (row[0], row[1] != own), default=None)
    return (first[0], first[2], first[3]) if first else None
