"""The logic of the tables that one statement changes. A foreign key or a partition changes two of them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter
from typing import Any, TypeVar

from lineage.analysis.environment import Environment
from lineage.analysis.tokens import Node, NodeCursor
from lineage.model.catalog import Change, SetLogic
from lineage.model.database_logic import EventTrigger
from lineage.model.names import TableName
from lineage.model.table_logic import NO_LOGIC, ForeignKey, Policy, Rule, TableLogic, Trigger
from lineage.sqltext import without_literals

SESSION_ROLES = ("CURRENT_ROLE", "CURRENT_USER", "SESSION_USER")

_Named = TypeVar("_Named", bound=Trigger | Rule | Policy | EventTrigger)


class LogicEdits:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self._edited: dict[TableName, TableLogic] = {}

    def __getitem__(self, table: TableName) -> TableLogic:
        return self._edited.get(table) or self._stored(table)

    def _stored(self, table: TableName) -> TableLogic:
        relation = self.environment.relation(table)
        return relation.logic if relation else NO_LOGIC

    def start(self, table: TableName) -> None:
        """The table is being created, so it has nothing of what a former one of its name had."""
        self._edited[table] = NO_LOGIC

    def take(self, table: TableName) -> TableLogic:
        """The table's logic, for a caller that will define the whole relation. `changes` then leaves it out."""
        return self._edited.pop(table, None) or self._stored(table)

    def update(self, table: TableName, **fields: Any) -> None:
        before = self[table]
        if (after := replace(before, **fields)) != before:
            self._edited[table] = replace(after, children_are_plain=False)
            for parent in before.parents:
                self.update(parent, children_are_plain=False)

    def bind_names(self, table: TableName) -> None:
        """An expression was added, whose unqualified names mean what they do under the present search path."""
        self.update(table, search_path=tuple(dict.fromkeys((*self.environment.search_path, *self[table].search_path))))

    def changes(self) -> list[Change]:
        return [SetLogic(table, logic) for table, logic in self._edited.items() if logic != self._stored(table)]

    def descendants(self, table: TableName) -> list[TableName]:
        found = dict.fromkeys(self[table].children)
        pending = list(found)
        while pending:
            new = [child for child in self[pending.pop()].children if child not in found]
            found.update(dict.fromkeys(new))
            pending += new
        return list(found)

    def partitions(self, table: TableName) -> list[TableName]:
        return [] if self[table].partition_key is None else self.descendants(table)

    def adopt(self, parent: TableName, child: TableName, *, as_partition: bool) -> None:
        self.update(parent, children=(*without(self[parent].children, child), child))
        self.update(child, parents=(*without(self[child].parents, parent), parent), is_partition=as_partition)

    def disown(self, parent: TableName, child: TableName) -> None:
        """A partition loses its copies of the parent's row triggers."""
        copies = {each.name for each in self[parent].triggers if each.for_each_row and self[child].is_partition}
        triggers = tuple(trigger for trigger in self[child].triggers if trigger.name not in copies)
        self.update(parent, children=without(self[parent].children, child))
        self.update(child, parents=without(self[child].parents, parent), is_partition=False, triggers=triggers)

    def add_key(self, key: ForeignKey, referenced: TableName) -> None:
        self.update(referenced, referenced_by=(*self[referenced].referenced_by, key))
        self.update(key.table, references=(*without(self[key.table].references, referenced), referenced))

    def keys_of(self, table: TableName) -> list[tuple[ForeignKey, TableName]]:
        """Each foreign key of a table, with the table that it refers to."""
        keys = ((key, other) for other in self[table].references for key in self[other].referenced_by)
        return [(key, referenced) for key, referenced in keys if key.table == table]

    def drop_key(self, key: ForeignKey, referenced: TableName) -> None:
        self.update(referenced, referenced_by=without(self[referenced].referenced_by, key))
        self.update(key.table, references=tuple(dict.fromkeys(other for _, other in self.keys_of(key.table))))


def without(values: Iterable[Any], unwanted: object) -> tuple[Any, ...]:
    return tuple(each for each in values if each != unwanted)


def with_named(values: Iterable[_Named], name: str, new: _Named | None) -> tuple[_Named, ...]:
    """Triggers, rules or policies, with `new` in place of the one called `name`, in the order in which they fire."""
    others = [each for each in values if each.name != name]
    return tuple(sorted([*others, new] if new else others, key=attrgetter("name")))


def expression_text(cursor: NodeCursor, nodes: list[Node]) -> str:
    """The logic of a table may be saved, so its literals are masked."""
    if not nodes:
        raise cursor.unexpected()
    return without_literals(cursor.source.text(nodes), "postgres")


def bracketed_text(cursor: NodeCursor) -> str:
    return expression_text(cursor, cursor.group().nodes)


def role_name(cursor: NodeCursor) -> str | None:
    """None for one that depends on the session."""
    return None if cursor.take_any(SESSION_ROLES) else cursor.name()
