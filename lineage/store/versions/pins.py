"""The versions that a statement read and made, found from its times when its record is asked for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from lineage.database import clean, ident
from lineage.model.execution import Execution
from lineage.store.versions.commits import datasets_read, effects_of, snapshot_window, steps_of
from lineage.store.versions.history import EVERYONE, History
from lineage.store.versions.model import Parent, RawSource, Version, union
from lineage.store.versions.relatives import bypassing_ancestors

_MOST_RENAMES = 8


@dataclass(frozen=True, slots=True)
class Pins:
    """A record is pinned to the versions that its statement read and made."""

    made: dict[str, Version]
    parents: list[Parent]
    sources: tuple[RawSource, ...]


class Lifetime(NamedTuple):
    """A time during which a dataset held what a statement wrote."""

    dataset: str
    since: int
    until: int | None


class _Rename(NamedTuple):
    at: int
    dataset: str  # the new name
    version: int  # the version that it became under that name


def pins_of(history: History, execution: Execution, key: int, unit: int) -> Pins:
    """A statement whose text made versions has their parents. Any other has the versions that it read.

    `SELECT restock()` has both what it read and the parents of what its function wrote. What an UPDATE's trigger wrote
    elsewhere is no parent of the UPDATE, and is found from that write's own version.
    """
    committed = execution.settled if execution.transaction == "committed" else None
    made = _made(history, execution, key, unit, committed) if committed and execution.status == "ok" else {}
    stated = {clean(write.dataset) for write in execution.shape.lineage.writes if not write.inferred}
    own = [version for dataset, version in made.items() if dataset in stated]
    versions = own or list(made.values())
    read = [] if own else _read(history, execution, key, unit, committed)
    parents = {parent for version in versions for parent in version.parents}
    parents.update(version.as_parent(concurrent) for version, concurrent in read)
    sources = union(source for version in (*versions, *(version for version, _ in read)) for source in version.sources)
    return Pins(made, sorted(parents), sources)


def _read(
    history: History, execution: Execution, key: int, unit: int, committed: int | None
) -> list[tuple[Version, bool]]:
    """Each version that the statement read, and whether another commit overlapped the read."""
    named, inheritance = datasets_read(execution.shape), history.timelines.inheritance
    inheritance.load("child", named)
    datasets = sorted(
        {*named, *(up for each in named for up in bypassing_ancestors(inheritance, each, execution.started))}
    )
    history.timelines.load(datasets)
    read = []
    for dataset in datasets:
        own = history.made_by(dataset, unit, committed, key) if committed and unit != key else None
        read.append((own, False) if own else history.pin(dataset, *snapshot_window(execution)))
    return read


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
            found.append(Lifetime(dataset, since, rename.at if rename else replacement.at if replacement else None))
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


def _rename(history: History, dataset: str, number: int, replacement: Version | None) -> _Rename | None:
    """The first rename of this version or of one that builds on it. The audience's own row wins over the shared one."""
    shared, own = history.timelines.shared, history.key(dataset)
    keys = [own] if shared is None or history.audience == EVERYONE else [own, ident(shared, dataset)]
    rows = history.timelines.tx.rows(
        "SELECT at, timeline, to_dataset, to_version FROM renames WHERE timeline IN ? AND version >= ? AND version < ?",
        *(keys, number, replacement.number if replacement else 2**62),
    )
    renames = [(at, timeline != own, _Rename(at, name, version)) for at, timeline, name, version in rows]
    return min(renames)[-1] if renames else None
