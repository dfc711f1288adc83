"""What PostgreSQL does of its own accord when a relation is read or written.

An expression is SQL text. Where it comes from a server, its names are qualified and its literals are masked. It is
UNREAD where it exists and its text is not known, as when DDL held a lock on its table.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from lineage.model.names import TableName

Event = Literal["insert", "update", "delete", "truncate"]
Timing = Literal["before", "after", "instead_of"]
Firing = Literal["origin", "replica", "always", "disabled"]  # under which session_replication_role
KeyAction = Literal["no_action", "restrict", "cascade", "set_null", "set_default"]
PolicyCommand = Literal["all", "select", "insert", "update", "delete"]

UNREAD = ""
EVERY_ROLE = "public"


@dataclass(frozen=True, slots=True)
class Trigger:
    name: str
    function: TableName
    timing: Timing
    events: tuple[Event, ...]
    for_each_row: bool = False
    columns: tuple[str, ...] = ()  # of UPDATE OF
    when: str | None = None
    # Literals, which are never written anywhere. None where they are not known.
    arguments: tuple[str, ...] | None = field(default=(), repr=False)
    old_table: str | None = None  # the names of its transition tables
    new_table: str | None = None
    firing: Firing = "origin"


@dataclass(frozen=True, slots=True)
class Rule:
    """A rewrite rule, other than the one that makes a view."""

    name: str
    event: Event
    instead: bool = False
    condition: str | None = None
    actions: tuple[str, ...] = ()  # statements; none for DO NOTHING
    firing: Firing = "origin"


@dataclass(frozen=True, slots=True)
class ForeignKey:
    """It is kept with the table that it refers to, since a write to that table is what sets off its action."""

    name: str
    table: TableName  # the one that refers
    columns: tuple[str, ...]  # of `table`
    referenced_columns: tuple[str, ...]
    on_delete: KeyAction = "no_action"
    on_update: KeyAction = "no_action"
    cleared_columns: tuple[str, ...] = ()  # of ON DELETE SET NULL (a, b); none stands for all of `columns`


@dataclass(frozen=True, slots=True)
class Policy:
    name: str
    command: PolicyCommand = "all"
    roles: tuple[str, ...] = (EVERY_ROLE,)
    using: str | None = None
    check: str | None = None
    permissive: bool = True


@dataclass(frozen=True, slots=True)
class TableLogic:
    triggers: tuple[Trigger, ...] = ()  # in the order of their names, in which they fire
    rules: tuple[Rule, ...] = ()  # likewise
    referenced_by: tuple[ForeignKey, ...] = ()
    generated: Mapping[str, str] = field(default_factory=dict)  # column to expression
    virtual: tuple[str, ...] = ()  # those of `generated` that are computed when they are read
    defaults: Mapping[str, str] = field(default_factory=dict)  # column to expression
    unique_keys: tuple[tuple[str, ...], ...] = ()  # the columns of each unique index, the primary key first

    policies: tuple[Policy, ...] = ()
    row_security: bool = False
    force_row_security: bool = False  # The policies bind the owner too.
    owner: str | None = None  # only known where it matters: of a view, and of a table with row security
    security_invoker: bool = False  # of a view: the tables beneath it are read as the caller, and not as its owner

    parents: tuple[TableName, ...] = ()  # the table that it is a partition of, or those that it inherits from
    is_partition: bool = False
    children: tuple[TableName, ...] = ()  # its partitions, or the tables that inherit from it
    partition_key: tuple[str, ...] | None = None  # the columns that choose a partition, if it is partitioned
    # No table below has logic of its own, so a write need not look up what may be thousands of partitions.
    children_are_plain: bool = False
    search_path: tuple[str, ...] = ()  # where unqualified names in its expressions are looked up

    def adds_nothing_to(self, parent: TableLogic) -> bool:
        """Whether a write to the parent does the same to this child's rows as the parent's own logic says."""
        # A partition has copies of its parent's row triggers. A table that merely inherits has none of its logic.
        inherited = tuple(trigger for trigger in parent.triggers if trigger.for_each_row and self.is_partition)
        own = tuple(trigger for trigger in self.triggers if trigger.for_each_row or "truncate" in trigger.events)
        is_alike = own == inherited and self.generated == parent.generated
        return is_alike and not self.referenced_by and self.partition_key is None

    def without_literals(self) -> TableLogic:
        """What may be written to the store."""
        if not any(trigger.arguments for trigger in self.triggers):
            return self
        triggers = tuple(replace(each, arguments=None) if each.arguments else each for each in self.triggers)
        return replace(self, triggers=triggers)


NO_LOGIC = TableLogic()
