"""dbt builds a model under a temporary name and swaps it in, in one transaction, so no other session sees that name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from msgspec import structs

from lineage.model import dbt
from lineage.model.execution import Execution, Shape
from lineage.model.lineage import Lineage, Target, Write
from lineage.recording.shapes import revised

_Written = TypeVar("_Written", Target, Write)


def name_after_models(committed: Sequence[Execution]) -> None:
    """Record the build of each model that this transaction swapped in as a write of the model itself."""
    changes = [change for each in committed for change in each.shape.changes]
    if not changes:
        return
    renamed = {each.dataset for each in changes if each.action == "rename" and dbt.swaps_in(each.dataset, each.to)}
    # One that was there before, or that is read by its temporary name, keeps the history that its renames give it.
    created = {each.dataset for each in changes if each.action == "create"}
    read = {source.dataset for each in committed for source in each.shape.lineage.sources}
    if swapped := {built: dbt.model_name(built) for built in (renamed & created) - read}:
        for execution in committed:
            execution.shape = _swapped(execution.shape, swapped)


def _swapped(shape: Shape, models: Mapping[str, str]) -> Shape:
    changes = tuple(
        replace(change, dataset=models.get(change.dataset, change.dataset))
        for change in shape.changes
        if not (change.action == "rename" and _is_a_step(change.dataset, change.to or "", models))
    )
    lineage = _renamed(shape.lineage, models)
    return shape if (lineage, changes) == (shape.lineage, shape.changes) else revised(shape, lineage, changes)


def _is_a_step(old: str, new: str, models: Mapping[str, str]) -> bool:
    return dbt.is_swap_step(old, new) and dbt.model_name(new) in models.values()


def _renamed(lineage: Lineage, models: Mapping[str, str]) -> Lineage:
    def renamed(write: _Written) -> _Written:
        if write.dataset not in models:
            return write
        return structs.replace(write, table=dbt.model_name(write.table), dataset=models[write.dataset])

    target = lineage.target and renamed(lineage.target)
    return structs.replace(lineage, target=target, writes=[renamed(write) for write in lineage.writes])
