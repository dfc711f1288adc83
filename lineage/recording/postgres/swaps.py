"""dbt builds a model under a temporary name and swaps it in, in one transaction, so no other session sees that name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lineage.model import dbt
from lineage.model.execution import Execution, Json, Shape
from lineage.recording.ledger import revised


def name_after_models(committed: Sequence[Execution]) -> None:
    """Record the build of each model that this transaction swapped in as a write of the model itself."""
    changes = [change for each in committed for change in each.shape.changes]
    if not changes:
        return
    renamed = {each.dataset for each in changes if each.action == "rename" and dbt.swaps_in(each.dataset, each.to)}
    # One that was there before, or that is read by its temporary name, keeps the history that its renames give it.
    created = {each.dataset for each in changes if each.action == "create"}
    read = {source["dataset"] for each in committed for source in each.shape.analysis["sources"]}
    if swapped := {built: dbt.model_name(built) for built in (renamed & created) - read}:
        for execution in committed:
            execution.shape = _swapped(execution.shape, swapped)


def _swapped(shape: Shape, models: Mapping[str, str]) -> Shape:
    changes = tuple(
        replace(change, dataset=models.get(change.dataset, change.dataset))
        for change in shape.changes
        if not (change.action == "rename" and _is_a_step(change.dataset, change.to or "", models))
    )
    analysis = _renamed(shape.analysis, models)
    return shape if (analysis, changes) == (shape.analysis, shape.changes) else revised(shape, analysis, changes)


def _is_a_step(old: str, new: str, models: Mapping[str, str]) -> bool:
    return dbt.is_swap_step(old, new) and dbt.model_name(new) in models.values()


def _renamed(analysis: Json, models: Mapping[str, str]) -> Json:
    def table(write: Json | None) -> Json | None:
        if write is None or write["dataset"] not in models:
            return write
        return write | {"table": dbt.model_name(write["table"]), "dataset": models[write["dataset"]]}

    return analysis | {"target": table(analysis["target"]), "writes": [*map(table, analysis["writes"])]}
