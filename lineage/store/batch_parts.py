"""A batch that ends a long transaction is written in parts, so that its statements are never all in memory.

The parts share one store transaction, and their commits are joined again: it makes one version of each table.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter

from lineage.database import Transaction
from lineage.model.execution import Batch, Execution, LongTransaction
from lineage.store import executions
from lineage.store.gateways import Gateway
from lineage.store.versions.commits import Commit, Step


def parts(tx: Transaction, gateway: Gateway, batch: Batch) -> Iterator[Batch]:
    """In the order in which their executions settled. The last has the batch's definitions, state and so on."""
    earlier_ddl: list[Execution] = []
    start = 0

    def part(some: list[Execution], metrics: dict[str, int]) -> Iterator[Batch]:
        yield Batch(batch.position, batch.watermark, some, metrics=metrics, earlier_ddl=earlier_ddl)
        earlier_ddl.extend(replace(each, sql="") for each in some if each.shape.changes)

    for ended in batch.long_transactions:
        yield from part(batch.executions[start : ended.place], {})
        for numbers in ended.pieces:
            some = _settled(tx, gateway, ended, numbers)
            yield from part(some, Counter(f"coverage_{each.shape.lineage.coverage}" for each in some))
        start = ended.place
    yield replace(batch, executions=batch.executions[start:], earlier_ddl=earlier_ddl)


def _settled(tx: Transaction, gateway: Gateway, ended: LongTransaction, numbers: Sequence[int]) -> list[Execution]:
    found = executions.load_whole(tx, [gateway.base | number for number in numbers])
    for execution in found:
        execution.transaction, execution.settled = ended.outcome, ended.at
    return found


@dataclass(slots=True)
class _Steps:
    """The steps of one commit, without those that can make no difference to its versions.

    Of 100,000 runs of `INSERT INTO t VALUES (...)`, the first is the version's writer and the last gives its query id.
    Those in between add nothing. But every `INSERT INTO t TABLE s` counts, as it may see another version of s.
    """

    statements: dict[Hashable, list[Step]] = field(default_factory=dict)
    # A stretch of statements ends with one that does more than change rows. These two are of the current stretch.
    stretch: int = 0
    changed: set[str] = field(default_factory=set)
    seen: set[Hashable] = field(default_factory=set)

    def add(self, steps: list[Step]) -> None:
        """The steps of one statement."""
        effects = tuple(step.effect for step in steps)
        key: Hashable = steps[0].execution
        if any(effect.action != "change" or effect.restores for effect in effects):
            self.stretch, self.changed, self.seen = steps[0].execution, set(), set()
        elif not all(self.changed.issuperset((effect.dataset, *effect.reads)) for effect in effects):
            self.changed.update(effect.dataset for effect in effects)
        elif effects in self.seen:
            self.statements.pop(key := (self.stretch, effects), None)
        else:
            self.seen.add(effects)
        self.statements[key] = steps


class JoinedCommits:
    """The commits of a batch's parts."""

    def __init__(self) -> None:
        self._steps: dict[tuple[int, int, str], _Steps] = {}  # by the other fields of a commit

    def add(self, commits: Iterable[Commit]) -> None:
        for commit in commits:
            joined = self._steps.setdefault((commit.at, commit.unit, commit.tenant), _Steps())
            for _, statement in groupby(commit.steps, attrgetter("execution")):
                joined.add(list(statement))

    def __iter__(self) -> Iterator[Commit]:
        for key, joined in self._steps.items():
            yield Commit(*key, [step for steps in joined.statements.values() for step in steps])
