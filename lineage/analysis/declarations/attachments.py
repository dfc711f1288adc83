"""CREATE, ALTER and DROP of what is attached to a table by name: triggers, rules and policies."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar, get_args

from lineage.analysis.declarations.edits import SESSION_ROLES, LogicEdits, bracketed_text, expression_text, with_named
from lineage.analysis.environment import Environment
from lineage.analysis.tokens import STRING, NodeCursor
from lineage.model.names import TableName
from lineage.model.table_logic import EVERY_ROLE, Event, Firing, Policy, PolicyCommand, Rule, Timing, Trigger
from lineage.sqltext import string_value

_T = TypeVar("_T")

# The word in the statement, and the field of TableLogic.
FIELDS = {"TRIGGER": "triggers", "RULE": "rules", "POLICY": "policies"}

_EVENTS: dict[str, Event] = {event.upper(): event for event in get_args(Event)}
_COMMANDS: dict[str, PolicyCommand] = {command.upper(): command for command in get_args(PolicyCommand)}
_TIMINGS: dict[str, Timing] = {"BEFORE": "before", "AFTER": "after", "INSTEAD": "instead_of"}


def create_trigger(edits: LogicEdits, cursor: NodeCursor) -> None:
    name, timing = cursor.name(), _one_of(cursor, _TIMINGS)
    cursor.take("OF")
    events, columns = _trigger_events(cursor)
    table = _table_after(edits, cursor, "ON")
    clauses = NodeCursor(cursor.until(("EXECUTE",)), cursor.source)
    cursor.skip(2)
    function = function_name(edits.environment, cursor.qualified_name())
    trigger = Trigger(name, function, timing, events, columns=columns, arguments=_arguments(edits, cursor.group()))
    trigger = _with_clauses(trigger, clauses)
    if table:
        for each in (table, *_holders_of_copies(edits, table, name)):
            edits.update(each, triggers=with_named(edits[each].triggers, name, trigger))
        if trigger.when:
            edits.bind_names(table)


def _trigger_events(cursor: NodeCursor) -> tuple[tuple[Event, ...], tuple[str, ...]]:
    events: list[Event] = []
    columns: list[str] = []
    while not events or cursor.take("OR"):
        events.append(_one_of(cursor, _EVENTS))
        if cursor.take("OF"):
            columns = cursor.names()
    return tuple(event for event in _EVENTS.values() if event in events), tuple(columns)


def _with_clauses(trigger: Trigger, clauses: NodeCursor) -> Trigger:
    while not clauses.done:
        if clauses.take("FOR"):
            clauses.take("EACH")
            trigger = replace(trigger, for_each_row=clauses.next().key == "ROW")
        elif clauses.take("WHEN"):
            trigger = replace(trigger, when=bracketed_text(clauses))
        elif clauses.peek() == "TABLE" and (rows := clauses.take_any(("OLD", "NEW"))):
            clauses.next()
            clauses.take("AS")
            alias = clauses.name()
            trigger = replace(trigger, old_table=alias) if rows == "OLD" else replace(trigger, new_table=alias)
        else:
            clauses.next()
    return trigger


def _arguments(edits: LogicEdits, cursor: NodeCursor) -> tuple[str, ...] | None:
    """Each is a string, a number or a name. The function gets all of them as strings."""
    nodes = [argument.next() for argument in cursor.split()]
    if not edits.environment.has_literals and any(node.name is None for node in nodes):
        return None
    tokens = cursor.source.tokens
    return tuple(string_value(tokens[node.index]) if node.key == STRING else node.name or node.text for node in nodes)


def function_name(environment: Environment, parts: list[str]) -> TableName:
    """The function that a trigger, an operator or an aggregate names. PostgreSQL finds it now, and not when it runs."""
    names = list(environment.candidates(parts))
    known = next((name for name in names if environment.logic.routines(name)), None)
    if known is None and len(parts) == 1 and parts[0] in environment.builtins.functions:
        return names[0]._replace(schema="pg_catalog")
    return known or environment.new_name(parts)


def _holders_of_copies(edits: LogicEdits, table: TableName, name: str) -> list[TableName]:
    """The partitions that list a copy of this trigger. Those that list none fire their parent's all the same."""
    if not any(each.name == name and each.for_each_row for each in edits[table].triggers):
        return []
    return [child for child in edits.partitions(table) if any(each.name == name for each in edits[child].triggers)]


def read_firing(cursor: NodeCursor) -> Firing:
    if cursor.next().key == "DISABLE":
        return "disabled"
    return "replica" if cursor.take("REPLICA") else "always" if cursor.take("ALWAYS") else "origin"


def set_trigger_firing(edits: LogicEdits, table: TableName, name: str | None, firing: Firing) -> None:
    """Of one trigger or of all. It may be one that the table has from its parent, and it reaches the partitions."""
    relation = edits.environment.relation(table)
    for trigger in edits.environment.triggers_of(relation) if relation else ():
        if name in (None, trigger.name):
            for each in (table, *_holders_of_copies(edits, table, trigger.name)):
                triggers = with_named(edits[each].triggers, trigger.name, replace(trigger, firing=firing))
                edits.update(each, triggers=triggers)


def create_rule(edits: LogicEdits, cursor: NodeCursor) -> None:
    name = cursor.name()
    cursor.expect("AS", "ON")
    if cursor.key == "SELECT":  # an old way to make a view
        raise cursor.unexpected()
    event, table = _one_of(cursor, _EVENTS), _table_after(edits, cursor, "TO")
    condition = expression_text(cursor, cursor.until(("DO",))) if cursor.take("WHERE") else None
    cursor.expect("DO")
    instead = cursor.take_any(("ALSO", "INSTEAD")) == "INSTEAD"
    rule = Rule(name, event, instead, condition, () if cursor.take("NOTHING") else _actions(cursor))
    if table:
        edits.update(table, rules=with_named(edits[table].rules, name, rule))
        edits.bind_names(table)


def _actions(cursor: NodeCursor) -> tuple[str, ...]:
    if cursor.key == "(" and not cursor.peek():
        cursor = cursor.group()
    actions = []
    while not cursor.done:
        if nodes := cursor.until((";",)):
            actions.append(expression_text(cursor, nodes))
        cursor.take(";")
    return tuple(actions)


def create_policy(edits: LogicEdits, cursor: NodeCursor) -> None:
    policy, table = Policy(cursor.name()), _table_after(edits, cursor, "ON")
    if cursor.take("AS"):
        policy = replace(policy, permissive=cursor.next().key == "PERMISSIVE")
    if cursor.take("FOR"):
        policy = replace(policy, command=_one_of(cursor, _COMMANDS))
    if table:
        _set_policy(edits, table, policy, cursor)


def _set_policy(edits: LogicEdits, table: TableName, policy: Policy, cursor: NodeCursor) -> None:
    if cursor.take("TO"):
        # Who CURRENT_USER was is not known, so the policy may bind anybody.
        roles = (EVERY_ROLE if each.key in SESSION_ROLES else each.name() for each in _roles(cursor))
        policy = replace(policy, roles=tuple(roles))
    if cursor.take("USING"):
        policy = replace(policy, using=bracketed_text(cursor))
    if cursor.take("WITH", "CHECK"):
        policy = replace(policy, check=bracketed_text(cursor))
    edits.update(table, policies=with_named(edits[table].policies, policy.name, policy))
    edits.bind_names(table)


def _roles(cursor: NodeCursor) -> list[NodeCursor]:
    return NodeCursor(cursor.until(("USING", "WITH")), cursor.source).split()


def alter_attachment(edits: LogicEdits, cursor: NodeCursor, kind: str) -> None:
    name, table = cursor.name(), _table_after(edits, cursor, "ON")
    attached = (
        next((each for each in getattr(edits[table], FIELDS[kind]) if each.name == name), None) if table else None
    )
    if table is None or attached is None:
        return
    if cursor.take("RENAME", "TO"):
        _replace(edits, kind, table, name, replace(attached, name=cursor.name()))
    elif isinstance(attached, Policy):
        _set_policy(edits, table, attached, cursor)


def drop_attachment(edits: LogicEdits, cursor: NodeCursor, kind: str) -> None:
    cursor.take("IF", "EXISTS")
    name = cursor.name()
    if table := _table_after(edits, cursor, "ON"):
        _replace(edits, kind, table, name, None)


def _replace(edits: LogicEdits, kind: str, table: TableName, name: str, new: Trigger | Rule | Policy | None) -> None:
    for each in (table, *(_holders_of_copies(edits, table, name) if kind == "TRIGGER" else ())):
        edits.update(each, **{FIELDS[kind]: with_named(getattr(edits[each], FIELDS[kind]), name, new)})


def _table_after(edits: LogicEdits, cursor: NodeCursor, keyword: str) -> TableName | None:
    """None for one that the catalog lacks. Every statement on it has a gap already."""
    cursor.expect(keyword)
    relation = edits.environment.find(cursor.qualified_name())
    return relation.name if relation else None


def _one_of(cursor: NodeCursor, meanings: dict[str, _T]) -> _T:
    if cursor.key not in meanings:
        raise cursor.unexpected()
    return meanings[cursor.next().key]
