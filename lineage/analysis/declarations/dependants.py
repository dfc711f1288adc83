"""What a rename or a drop does to the logic of other tables. Only a script needs this: a gateway asks its server.

PostgreSQL binds a policy to the table that it named. After `ALTER TABLE members RENAME TO former` and a new table
`members`, the policy's text would lead to the wrong one. So such a text becomes UNREAD, which is a gap.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from lineage.model.catalog import Change, Relation, Rename, RenameColumn, SetLogic, SetRoutines
from lineage.model.database_logic import LogicDefinitions
from lineage.model.names import TableName
from lineage.model.table_logic import TableLogic


def changes_to_dependants(
    changes: Sequence[Change], before: LogicDefinitions, relations: Callable[[], Iterable[Relation]]
) -> list[Change]:
    """They are to be made before `changes`, while each table still has its old name."""
    words: list[tuple[str, ...]] = []
    moved: dict[TableName, TableName | None] = {}
    for change in changes:
        match change:
            case Rename(table):
                words.append((table.name,))
            case RenameColumn(table, column):
                words.append((table.name, column))
            case SetRoutines(name, overloads) if len(overloads) < len(before.routines(name)):
                words.append((name.name,))
                if all(each.signature.types for each in overloads):  # A trigger's function takes no arguments.
                    moved[name] = _new_name(changes, before)
    edited = ((each, _following(each.logic, words, moved)) for each in (relations() if words else ()))
    return [SetLogic(relation.name, logic) for relation, logic in edited if logic != relation.logic]


def _new_name(changes: Sequence[Change], before: LogicDefinitions) -> TableName | None:
    """A rename takes a routine from one name and gives it to another."""
    routines = (each for each in changes if isinstance(each, SetRoutines))
    return next((each.name for each in routines if len(each.overloads) > len(before.routines(each.name))), None)


def _following(logic: TableLogic, words: list[tuple[str, ...]], moved: dict[TableName, TableName | None]) -> TableLogic:
    """A trigger's function can be dropped only with CASCADE, which drops the trigger too."""
    for each in words:
        logic = logic.without_texts_naming(*each)
    functions = ((trigger, moved.get(trigger.function, trigger.function)) for trigger in logic.triggers)
    return replace(logic, triggers=tuple(replace(each, function=name) for each, name in functions if name))
