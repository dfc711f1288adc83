"""What committed transactions did to datasets, read from their statements' analyses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from lineage.database import clean
from lineage.model.execution import DatasetChange, Execution, Shape, query_id
from lineage.model.lineage import Lineage, Write

Action = Literal["change", "replace", "empty", "create", "rename", "attach", "inherit", "detach", "drop"]

_ACTIONS: dict[str, Action | None] = {
    "create_table_as": "replace",
    "create_materialized_view": "replace",
    "refresh": "replace",
    "rollback": "replace",
    "truncate": "empty",
    "create_table": "create",
    "create_view": None,
}


class Effect(NamedTuple):
    """What a statement of some shape does to one dataset."""

    action: Action
    dataset: str
    reads: tuple[str, ...] = ()
    to: str = ""  # the new name in a rename; the parent in attach, inherit and detach
    counted: bool = False  # the statement's row count is this effect's own, so a count of 0 means no change
    # It reads its own dataset only through a copy: `CREATE TEMP TABLE c AS TABLE t; TRUNCATE t; INSERT INTO t TABLE c`.
    restores: bool = False
    inferred: bool = False  # It comes from a function, a trigger or the like, which may have skipped it.
    appends: bool = False  # It only adds rows.
    only: bool = False  # It names its table with ONLY, and so leaves the children alone.


class Step(NamedTuple):
    """An effect, as one execution had it."""

    effect: Effect
    execution: int
    query_id: str
    snapshot: int
    ended: int
    started: int = 0  # 0 in a commit that store format 1 left waiting


class Commit(NamedTuple):
    at: int
    unit: int
    tenant: str
    steps: list[Step]

    def to_json(self) -> list[Any]:
        return [*self[:3], [[list(step.effect), *step[1:]] for step in self.steps]]

    @classmethod
    def from_json(cls, body: list[Any]) -> Commit:
        at, unit, tenant, steps = body
        return cls(at, unit, tenant, [Step(Effect(*effect), *rest) for effect, *rest in steps])


def datasets_read(shape: Shape) -> tuple[str, ...]:
    """CREATE VIEW names its tables and reads nothing, and an engine's own tables have no versions."""
    if shape.kind not in ("read", "write"):
        return ()
    return _pinned(shape.lineage, (source.dataset for source in shape.lineage.sources))


def _pinned(lineage: Lineage, datasets: Iterable[str]) -> tuple[str, ...]:
    """The time of a statement tells which version it read, unless it read `FOR VERSION AS OF` another."""
    return tuple(dict.fromkeys(clean(dataset) for dataset in datasets if dataset not in lineage.past_datasets))


def effects_of(shape: Shape) -> list[Effect]:
    return [
        *(_effect(shape.lineage, write, action) for write in shape.lineage.writes if (action := _action(shape, write))),
        *_changes_of_names(shape.changes),
    ]


def _changes_of_names(changes: Sequence[DatasetChange]) -> Iterator[Effect]:
    """An attached table brings its rows to the parent, unless the same statement has created it."""
    created = {change.dataset for change in changes if change.action == "create"}
    for change in changes:
        dataset, to = clean(change.dataset), clean(change.to or "")
        match change.action:
            case "attach" | "inherit" as action:
                yield Effect(action, dataset, () if change.dataset in created else (dataset,), to)
            case "rename" | "detach" | "drop" as action:
                yield Effect(action, dataset, to=to)


def _action(shape: Shape, write: Write) -> Action | None:
    action = _ACTIONS.get(write.operation, "change")
    if action is None or action == "change":
        return action
    if write.inferred:
        # A procedure's `IF full_load THEN TRUNCATE t; END IF` may not have run, so what t held is still a parent.
        return None if action == "create" else "change"
    if shape.lineage.if_not_exists and not any(change.action == "create" for change in shape.changes):
        return None
    if action == "replace" and shape.lineage.with_no_data:
        return "create" if write.operation == "create_table_as" else "empty"
    return action


def _effect(lineage: Lineage, write: Write, action: Action) -> Effect:
    stated = [each for each in lineage.writes if each.dataset == write.dataset and not each.inferred]
    is_target = lineage.target is not None and write.dataset == lineage.target.dataset
    is_fed = action in ("change", "replace") and write.operation != "truncate"
    return Effect(
        action,
        clean(write.dataset),
        reads=_pinned(lineage, lineage.upstream_of(write)) if is_fed else (),
        counted=action == "change" and is_target and not write.inferred and len(stated) == 1,
        restores=write.dataset in lineage.copied_datasets,
        inferred=write.inferred,
        appends=write.operation in ("insert", "copy"),
        only=write.dataset in lineage.only,
    )


def datasets_of(shape: Shape) -> list[str]:
    return [*datasets_read(shape), *(effect.dataset for effect in effects_of(shape))]


def snapshot_window(execution: Execution) -> tuple[int, int]:
    """The earliest and the latest time at which the engine can have taken the statement's snapshot.

    That is while the statement ran, unless an earlier one took it, as under REPEATABLE READ.
    """
    snapshot = execution.snapshot or execution.started
    return snapshot, snapshot if snapshot < execution.started else execution.started + (execution.duration or 0)


def steps_of(execution: Execution, effects: list[Effect], key: int, name: str) -> list[Step]:
    snapshot, ended = snapshot_window(execution)
    return [
        Step(each, key, name, snapshot, ended, execution.started)
        for each in effects
        if not (each.counted and execution.rows == 0)
    ]


def commits_of(executions: Sequence[Execution], journal: str, base: int) -> list[Commit]:
    """In the order in which they settled. `base` makes the journal's numbers unique in the store."""
    effects: dict[Shape, list[Effect]] = {}
    commits: dict[tuple[int, int], Commit] = {}
    for each in [each for each in executions if each.shape.kind in ("write", "ddl")]:
        if each.settled is None or each.status != "ok" or each.transaction != "committed":
            continue
        if each.shape not in effects:
            effects[each.shape] = effects_of(each.shape)
        name = clean(each.engine_id) if each.engine_id else query_id(journal, each.number)
        if steps := steps_of(each, effects[each.shape], base | each.number, name):
            key = each.settled, base | (each.unit or each.number)
            if key not in commits:
                commits[key] = Commit(*key, clean(each.context.tenant), [])
            commits[key].steps.extend(steps)
    return list(commits.values())
