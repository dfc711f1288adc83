"""What PostgreSQL does of its own accord when a relation is read or written.

An expression is SQL text. Where it comes from a server, its names are qualified and its literals are masked. It is
UNREAD where it exists and its text is not known, as when DDL held a lock on its table.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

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
    references: tuple[TableName, ...] = ()  # the tables that keep its own foreign keys
    generated: Mapping[str, str] = field(default_factory=dict)  # column to expression
    virtual: tuple[str, ...] = ()  # those of `generated` that are computed when they are read
    defaults: Mapping[str, str] = field(default_factory=dict)  # column to expression
    unique_keys: tuple[tuple[str, ...], ...] = ()  # the columns of each unique index, the primary key first

    policies: tuple[Policy, ...] = ()
    row_security: bool = False
    force_row_security: bool = False  # The policies bind the owner too.
    owner: str | None = None  # only known where it matters: for views, row security, rules and keys' actions
    security_invoker: bool = False  # of a view: the tables beneath it are read as the caller, and not as its owner

    parents: tuple[TableName, ...] = ()  # the table that it is a partition of, or those that it inherits from
    is_partition: bool = False
    children: tuple[TableName, ...] = ()  # its partitions, or the tables that inherit from it
    partition_key: tuple[str, ...] | None = None  # the columns that choose a partition, if it is partitioned
    # No table below has logic of its own, so a write need not look up what may be thousands of partitions.
    children_are_plain: bool = False
    search_path: tuple[str, ...] = ()  # where unqualified names in its expressions are looked up

    @property
    def related(self) -> set[TableName]:
        """The tables whose own logic names this one."""
        return {*self.parents, *self.children, *self.references, *(key.table for key in self.referenced_by)}

    def with_table_renamed(self, table: TableName, to: TableName | None) -> TableLogic:
        """After a related table is renamed or, with None, dropped."""

        def renamed(names: tuple[TableName, ...]) -> tuple[TableName, ...]:
            return tuple(new for name in names if (new := to if name == table else name))

        return replace(
            self,
            referenced_by=tuple(replace(key, table=new) for key in self.referenced_by for new in renamed((key.table,))),
            references=renamed(self.references),
            parents=renamed(self.parents),
            children=renamed(self.children),
        )

    def with_referring_column_renamed(self, table: TableName, column: str, to: str) -> TableLogic:
        """After a column is renamed in a table that has a foreign key to this one."""
        rename = _ColumnRename(column, to)
        keys = (
            replace(key, columns=rename.names(key.columns), cleared_columns=rename.names(key.cleared_columns))
            if key.table == table
            else key
            for key in self.referenced_by
        )
        return replace(self, referenced_by=tuple(keys))

    def with_column_renamed(self, column: str, to: str) -> TableLogic:
        """After one of the table's own columns is renamed."""
        rename, logic = _ColumnRename(column, to), self.without_texts_naming(column)
        keys = (replace(key, referenced_columns=rename.names(key.referenced_columns)) for key in self.referenced_by)
        return replace(
            logic,
            triggers=tuple(replace(each, columns=rename.names(each.columns)) for each in logic.triggers),
            referenced_by=tuple(keys),
            generated={rename.name(name): text for name, text in logic.generated.items()},
            virtual=rename.names(self.virtual),
            defaults={rename.name(name): text for name, text in self.defaults.items()},
            unique_keys=tuple(map(rename.names, self.unique_keys)),
            partition_key=self.partition_key and rename.names(self.partition_key),
        )

    def without_texts_naming(self, *names: str) -> TableLogic:
        """A text that holds all these names is no longer known after a rename, as something else may take the name."""
        patterns = [r"(?<!\w)" + re.escape(name.replace('"', '""')) + r"(?!\w)" for name in names]

        def kept(text: str) -> str:
            return UNREAD if all(re.search(pattern, text, re.IGNORECASE) for pattern in patterns) else text

        return replace(
            self,
            triggers=tuple(replace(each, when=each.when and kept(each.when)) for each in self.triggers),
            rules=tuple(
                replace(each, condition=each.condition and kept(each.condition), actions=tuple(map(kept, each.actions)))
                for each in self.rules
            ),
            generated={name: kept(text) for name, text in self.generated.items()},
            defaults={name: kept(text) for name, text in self.defaults.items()},
            policies=tuple(
                replace(each, using=each.using and kept(each.using), check=each.check and kept(each.check))
                for each in self.policies
            ),
        )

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


class _ColumnRename(NamedTuple):
    column: str
    to: str

    def name(self, name: str) -> str:
        return self.to if name == self.column else name

    def names(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(self.name, names))
