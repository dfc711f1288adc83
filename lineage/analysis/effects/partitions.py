"""The tables that hold the rows of a partitioned or inherited one. Each may have row triggers and keys of its own."""

from __future__ import annotations

from typing import NamedTuple

from lineage.analysis.effects.changes import RowChange
from lineage.analysis.effects.evaluator import Evaluator
from lineage.analysis.environment import Environment
from lineage.model.catalog import Relation
from lineage.model.names import TableName, dotted
from lineage.model.table_logic import ForeignKey, Trigger

_FEW = 8  # With more tables than this, a trigger is followed once for all that have it, and TG_TABLE_NAME is not known.


class Holder(NamedTuple):
    table: Relation
    triggers: tuple[Trigger, ...]  # its row triggers
    stands_for_many: bool = False


class Storage(NamedTuple):
    holders: list[Holder]
    keys: list[ForeignKey]  # that refer to any of their rows
    partition_keys: set[str]  # A change to one of these columns may move a row from one holder to another.


def storage_of(evaluator: Evaluator, table: Relation, change: RowChange) -> Storage:
    logic, environment = table.logic, evaluator.environment
    is_partitioned = logic.partition_key is not None
    # An INSERT into a table that others merely inherit from stays in that table.
    descends = bool(logic.children) and (is_partitioned or not (change.event == "insert" or change.only))
    own = _holder(environment, table)
    holders, below = [own], []
    if descends and logic.children_are_plain and not (own.triggers and len(logic.children) <= _FEW):
        holders = [own._replace(stands_for_many=True)] if is_partitioned else [own, Holder(table, ())]
    elif descends:
        below = descendants(evaluator, table)
        holding = [each for each in (table, *below) if each.logic.partition_key is None]
        holders = _grouped([_holder(environment, each) for each in holding]) or holders
    keys = [key for each in (table, *environment.partitioned_above(table), *below) for key in each.logic.referenced_by]
    return Storage(holders, keys, {column for each in (table, *below) for column in each.logic.partition_key or ()})


def _holder(environment: Environment, table: Relation) -> Holder:
    return Holder(table, tuple(trigger for trigger in environment.triggers_of(table) if trigger.for_each_row))


def _grouped(holders: list[Holder]) -> list[Holder]:
    if len(holders) <= _FEW:
        return holders
    groups: dict[object, Holder] = {}
    for holder in holders:
        logic = (holder.triggers, tuple(holder.table.logic.generated.items()), tuple(holder.table.columns))
        groups[logic] = groups[logic]._replace(stands_for_many=True) if logic in groups else holder
    return list(groups.values())


def descendants(evaluator: Evaluator, table: Relation) -> list[Relation]:
    found: dict[TableName, Relation] = {}
    pending = [table]
    for parent in pending:
        for name in parent.logic.children:
            if name not in found and name != table.name and (child := related_table(evaluator, name)):
                found[name] = child
                pending.append(child)
    return list(found.values())


def related_table(evaluator: Evaluator, name: TableName) -> Relation | None:
    """A table that the logic of another one names."""
    table = evaluator.environment.relation(name)
    if table is None:
        evaluator.findings.gap("unknown_table", f"the catalog has no relation {dotted(*name[1:])}")
    return table
