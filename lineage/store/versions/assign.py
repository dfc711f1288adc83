"""Turns commits into versions: one for each transaction and dataset, on the timeline of each audience."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby, takewhile
from operator import attrgetter

from lineage.database import Transaction
from lineage.store.versions.commits import Commit, Step
from lineage.store.versions.history import EVERYONE, History, Timelines
from lineage.store.versions.model import Version, union
from lineage.store.versions.relatives import with_relatives

_CARRIED_BY_RENAME = 1000


def assign(tx: Transaction, commits: Sequence[Commit], shared: str | None) -> None:
    timelines = Timelines(tx, shared)
    commits = with_relatives(timelines.inheritance, commits)
    timelines.load(_datasets(commits))

    @cache
    def histories(*audiences: str) -> list[History]:
        return [History(timelines, audience) for audience in audiences]

    for commit in commits:
        tenant = commit.tenant
        audiences = timelines.audiences(tenant, _datasets([commit])) if tenant == shared else {EVERYONE, tenant}
        in_place = _in_place(commit)
        for history in histories(*audiences):
            if not (in_place and _advance(history, commit, in_place)):
                _Replay(history, commit).run()
    timelines.save()


def _datasets(commits: Sequence[Commit]) -> set[str]:
    effects = [step.effect for commit in commits for step in commit.steps]
    return {name for effect in effects for name in (effect.dataset, effect.to, *effect.reads) if name}


def _in_place(commit: Commit) -> dict[str, tuple[int, str]]:
    """Each dataset's first writer and last query id, if each write is a stated change that reads no other dataset."""
    written: dict[str, tuple[int, str]] = {}
    for step in commit.steps:
        effect, dataset = step.effect, step.effect.dataset
        if effect.action != "change" or effect.restores or effect.inferred:
            return {}
        if effect.reads and [*effect.reads] != [dataset]:
            return {}
        first_writer, _ = written.get(dataset, (step.execution, ""))
        written[dataset] = first_writer, step.query_id
    return written


def _advance(history: History, commit: Commit, written: dict[str, tuple[int, str]]) -> bool:
    """The fast path for a commit such as `UPDATE accounts SET ...`, which is nearly all that an application sends.

    A raw dataset that is changed in place stays raw, so it only needs its next number. False if any is derived.
    """
    heads = [history.head(dataset) for dataset in written]
    if "derived" in [head.content for head in heads]:
        return False
    for head in heads:
        history.append(_after(history, head, commit, *written[head.dataset]))
    return True


def _after(history: History, previous: Version, commit: Commit, writer: int, query_id: str = "") -> Version:
    at = max(commit.at, previous.at)
    number = history.timelines.skip.next_number(previous)
    return Version(previous.dataset, 0, number, at, commit.at, commit.unit, writer, query_id)


@dataclass(slots=True)
class _Draft:
    """A version that its transaction may still add to."""

    version: Version
    previous: Version
    reads_itself: bool = False
    was_read: bool = False
    inputs: dict[tuple[str, int], tuple[Version, bool]] = field(default_factory=dict)

    def parents(self) -> list[tuple[Version, bool]]:
        """The versions that it read, and its own previous version if that is known to have left rows in it.

        A raw dataset that reads no other has no parents, and stays raw.
        """
        previous = self.previous
        if not self.inputs and previous.content != "derived":
            return []
        has_rows = self.reads_itself or (previous.number > 0 and previous.content != "empty")
        return [*self.inputs.values(), *([(previous, False)] if has_rows and not self.version.replaces else [])]


class _Replay:
    """Goes through the statements of one commit in order, and makes the versions that one audience sees."""

    def __init__(self, history: History, commit: Commit) -> None:
        self._history = history
        self._commit = commit
        self._drafts: dict[str, _Draft] = {}
        self._finished: dict[str, Version] = {}

    def run(self) -> None:
        for _, statement in groupby(self._commit.steps, attrgetter("execution")):
            steps = list(statement)
            # No part of a statement's own text sees what another part of it writes.
            for step, inputs in [(step, self._inputs(step)) for step in steps]:
                if step.effect.action == "rename":
                    self._rename(step)
                else:
                    self._write(step, inputs)
            if any(step.effect.inferred for step in steps):
                self._link_within(steps)
        self._finish(list(self._drafts))

    def _link_within(self, steps: list[Step]) -> None:
        """A function or a trigger does see what its statement has written, and the order of their work is not known.

        A procedure that fills `staging` from `raw`, and `mart` from `staging`, puts raw data into `mart`. So a read of
        a dataset that the statement also writes counts as a read of the new version too.
        """
        written = {step.effect.dataset for step in steps}
        inferred = {step.effect.dataset for step in steps if step.effect.inferred}
        changed = {step.effect.dataset for step in steps if not step.effect.appends}
        for step in steps:
            effect = step.effect
            seen = (written if effect.inferred else inferred).intersection(effect.reads) - {effect.dataset}
            for name in sorted(seen):
                self._add_own_input(step, name, only_added_to=effect.inferred and name not in changed)

    def _add_own_input(self, step: Step, dataset: str, *, only_added_to: bool) -> None:
        inputs = self._drafts[step.effect.dataset].inputs
        if only_added_to:  # Version 0 may be an empty table, and so is no parent of an INSERT either.
            inputs.pop((dataset, 0), None)
        version, concurrent = self._read(dataset, step)
        inputs.setdefault((dataset, version.number), (version, concurrent))

    def _inputs(self, step: Step) -> list[tuple[Version, bool]]:
        effect = step.effect
        inputs = [self._read(name, step) for name in effect.reads if name != effect.dataset]
        if effect.restores and self._was_emptied(effect.dataset):
            inputs.append(self._history.pin(effect.dataset, step.snapshot, step.ended))
        return inputs

    def _was_emptied(self, dataset: str) -> bool:
        draft = self._drafts.get(dataset)
        return draft.version.replaces if draft else self._history.head(dataset).content == "empty"

    def _write(self, step: Step, inputs: list[tuple[Version, bool]]) -> None:
        action, dataset, reads = step.effect.action, step.effect.dataset, step.effect.reads
        if action == "create" and dataset not in self._drafts and not self._history.head(dataset).number:
            return
        replaces = action != "change" and dataset not in reads
        if replaces and dataset in self._drafts and self._drafts[dataset].was_read:
            self._finish([dataset])  # a staging table is filled, read and emptied: its readers need what it held
        draft = self._drafts.get(dataset) or self._begin(dataset, step)
        if replaces:
            draft.inputs.clear()
            draft.version.replaces = True
        draft.version.query_id = step.query_id
        draft.version.inferred &= step.effect.inferred
        draft.version.content = "empty" if action in ("empty", "create") else "raw"
        draft.reads_itself |= dataset in reads and not step.effect.restores
        for version, concurrent in inputs:
            draft.inputs.setdefault((version.dataset, version.number), (version, concurrent))

    def _begin(self, dataset: str, step: Step) -> _Draft:
        previous = self._history.head(dataset)
        draft = self._drafts[dataset] = _Draft(_after(self._history, previous, self._commit, step.execution), previous)
        draft.version.inferred = step.effect.inferred
        return draft

    def _read(self, dataset: str, step: Step) -> tuple[Version, bool]:
        if draft := self._drafts.get(dataset):
            draft.was_read = True
            return draft.version, False
        if dataset in self._finished:
            return self._finished[dataset], False
        return self._history.pin(dataset, step.snapshot, step.ended)

    def _finish(self, datasets: list[str]) -> None:
        """Close these drafts, and those that they read."""
        derived = []
        for dataset in datasets:  # grows as it is walked
            if draft := self._drafts.pop(dataset, None):
                self._history.append(draft.version)
                self._finished[dataset] = draft.version
                if parents := draft.parents():
                    datasets.extend(name for name, _ in draft.inputs)
                    draft.version.content = "derived"
                    derived.append((draft.version, parents))
        if derived:
            _inherit(derived)

    def _rename(self, step: Step) -> None:
        """A new name takes the old one's history. A name with its own gets the old one's head as a new version."""
        history, old, new = self._history, step.effect.dataset, step.effect.to
        self._finish([old, new])
        head = history.head(old)
        if history.head(new).number:
            slot = self._begin(new, step).version
            del self._drafts[new]
            slot.query_id, slot.content, slot.replaces = head.query_id or step.query_id, head.content, True
            slot.parents, slot.inherited = head.parents, head.inherited
            slot.inferred = head.inferred
            history.append(slot)
        elif head.number:
            newest = enumerate(history.newest(old, head.number, _CARRIED_BY_RENAME))
            unbroken = takewhile(lambda pair: pair[1].number == head.number - pair[0], newest)
            for _, version in reversed(list(unbroken)):
                history.append(replace(version, dataset=new))
        self._finished[new] = history.head(new)
        if head.number:
            history.timelines.tx.run(
                "INSERT INTO renames VALUES (?, ?, ?, ?, ?)",
                *(history.key(old), head.number, self._commit.at, new, history.head(new).number),
            )


def _inherit(derived: list[tuple[Version, list[tuple[Version, bool]]]]) -> None:
    """Versions of one commit can be each other's parents, so their sources are spread until none changes."""
    for version, parents in derived:
        version.parents = tuple(sorted(parent.as_parent(concurrent) for parent, concurrent in parents))
    changed = True
    while changed:
        changed = False
        for version, parents in derived:
            inherited = union(source for parent, _ in parents for source in parent.sources)
            changed |= inherited != version.inherited and len(derived) > 1
            version.inherited = inherited
