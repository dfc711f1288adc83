"""CREATE and DROP of what runs a function without a call: aggregates, operators, casts, domains and event triggers."""

from __future__ import annotations

from dataclasses import replace

from lineage.analysis.declarations.attachments import function_name, read_firing
from lineage.analysis.declarations.columns import default_expression
from lineage.analysis.declarations.edits import expression_text, with_named
from lineage.analysis.declarations.routines import (
    aggregate_arguments,
    read_arguments,
    same_types,
    type_text,
    with_routine,
    word_or_string,
)
from lineage.analysis.environment import UNKNOWN_NAME, Environment
from lineage.analysis.tokens import NodeCursor, SqlText
from lineage.model.catalog import Change, SetDatabase, SetDomain, SetOperators
from lineage.model.database_logic import Database, Domain, EventTrigger
from lineage.model.names import TableName
from lineage.model.routines import Argument, Cast, CastContext, Comparison, Operator, Routine, Signature

_CONTEXTS: dict[str, CastContext] = {"ASSIGNMENT": "assignment", "IMPLICIT": "implicit"}


class _Options:
    """The `(name = value, ...)` of an aggregate or an operator. A value may be written in quotes."""

    def __init__(self, environment: Environment, cursor: NodeCursor) -> None:
        self._environment, self._cursor = environment, cursor
        self._values = {each.name(): each for each in cursor.group().split()}

    def _value(self, *names: str) -> NodeCursor | None:
        for name in names:
            if (value := self._values.get(name)) and value.take("="):
                return SqlText(word_or_string(value), "postgres").cursor() if value.node.name is None else value
        return None

    def type(self, *names: str) -> str | None:
        value = self._value(*names)
        return type_text(self._environment, value) if value else None

    def function(self, names: tuple[str, ...], types: list[str]) -> Signature | None:
        value = self._value(*names)
        return _signature(self._environment, value.qualified_name(), types) if value else None


def _signature(environment: Environment, parts: list[str], types: list[str]) -> Signature:
    """That of the overload which takes these types, or else of the only one that takes so many."""
    name = function_name(environment, parts)
    signatures = [
        each.signature for each in environment.logic.routines(name) if len(each.signature.types) == len(types)
    ]
    fitting = [each for each in signatures if same_types(each.types, types)] or signatures
    return fitting[0] if len(fitting) == 1 else Signature(name, tuple(types))


def create_aggregate(environment: Environment, cursor: NodeCursor) -> list[Change]:
    name = environment.new_name(cursor.qualified_name())
    arguments = aggregate_arguments(environment, cursor.group()) if cursor.peek() == "(" else None
    options = _Options(environment, cursor)
    if arguments is None:  # the old form
        base = options.type("basetype")
        arguments = (Argument(None, base),) if base and base.lower() != "any" else ()
    state = options.type("stype", "stype1") or ""
    transition = options.function(("sfunc", "sfunc1"), [state, *(each.type for each in arguments)])
    final = options.function(("finalfunc",), [state])
    finals = [each for each in environment.logic.routines(final.name) if each.signature == final] if final else []
    result = finals[0].result if finals else "" if final else state
    aggregate = Routine(name, "aggregate", arguments, result, language="internal", volatility="immutable")
    return [with_routine(environment, replace(aggregate, state_type=state, transition=transition, final=final))]


def create_operator(environment: Environment, cursor: NodeCursor) -> list[Change]:
    name = environment.new_name(_operator_name(cursor))
    options = _Options(environment, cursor)
    left, right = options.type("leftarg"), options.type("rightarg")
    function = options.function(("function", "procedure"), [each for each in (left, right) if each])
    if function is None or right is None:
        raise cursor.unexpected()
    others = [each for each in environment.logic.operators(name) if not _joins(each, left, right)]
    return [SetOperators(name, (*others, Operator(name, left, right, function)))]


def drop_operators(environment: Environment, cursor: NodeCursor) -> list[Change]:
    cursor.take("IF", "EXISTS")
    left_over: dict[TableName, tuple[Operator, ...]] = {}
    for _ in cursor.commas():
        names, operands = list(environment.candidates(_operator_name(cursor))), cursor.group()
        left = None if operands.take("NONE") else type_text(environment, operands)
        operands.expect(",")
        right = type_text(environment, operands)
        for name in names:
            operators = left_over.get(name, environment.logic.operators(name))
            if any(_joins(each, left, right) for each in operators):
                left_over[name] = tuple(each for each in operators if not _joins(each, left, right))
                break
    return [SetOperators(name, operators) for name, operators in left_over.items()]


def _operator_name(cursor: NodeCursor) -> list[str]:
    return [node.name or node.text for node in cursor.until(("(",)) if node.key != "."]


def _joins(operator: Operator, left: str | None, right: str) -> bool:
    return same_types((operator.left, operator.right), (left, right))


def create_operator_class(environment: Environment, cursor: NodeCursor) -> list[Change]:
    """Only a type's default class is used unasked, and its first function is the one that compares or hashes."""
    cursor.qualified_name()
    if not cursor.take("DEFAULT", "FOR", "TYPE"):
        return []
    data_type = type_text(environment, NodeCursor(cursor.until(("USING",)), cursor.source))
    cursor.expect("USING")
    arguments = {"btree": [data_type, data_type], "hash": [data_type]}.get(cursor.name())
    cursor.until(("AS",))
    cursor.expect("AS")
    for item in cursor.split():
        if arguments and item.take("FUNCTION") and item.next().text == "1":
            if item.key == "(":
                item.group()
            comparison = Comparison(data_type, _signature(environment, item.qualified_name(), arguments))
            name, database = _database(environment)
            return [SetDatabase(name, replace(database, comparisons=(*database.comparisons, comparison)))]
    return []


def create_cast(environment: Environment, cursor: NodeCursor) -> list[Change]:
    source, target = _cast_types(environment, cursor.group())
    if not cursor.take("WITH", "FUNCTION"):
        return []
    parts = cursor.qualified_name()
    types = [each.type for each in read_arguments(environment, cursor.group())] if cursor.key == "(" else [source]
    context = _CONTEXTS.get(cursor.peek(), "explicit")
    return _with_cast(environment, source, target, Cast(source, target, _signature(environment, parts, types), context))


def drop_cast(environment: Environment, cursor: NodeCursor) -> list[Change]:
    cursor.take("IF", "EXISTS")
    return _with_cast(environment, *_cast_types(environment, cursor.group()), None)


def _cast_types(environment: Environment, cursor: NodeCursor) -> tuple[str, str]:
    source = type_text(environment, cursor)
    cursor.expect("AS")
    return source, type_text(environment, cursor)


def _with_cast(environment: Environment, source: str, target: str, cast: Cast | None) -> list[Change]:
    name, database = _database(environment)
    others = [each for each in database.casts if not same_types((each.source, each.target), (source, target))]
    return [SetDatabase(name, replace(database, casts=(*others, cast) if cast else tuple(others)))]


def _database(environment: Environment) -> tuple[str, Database]:
    name = environment.database or UNKNOWN_NAME
    return name, environment.logic.database(name) or Database()


def create_domain(environment: Environment, cursor: NodeCursor) -> list[Change]:
    name = environment.new_name(cursor.qualified_name())
    cursor.take("AS")
    base = type_text(environment, cursor)
    cursor.until(("DEFAULT",))
    default = expression_text(cursor, default_expression(cursor)) if cursor.take("DEFAULT") else None
    return [SetDomain(name, Domain(name, base, default))]


def alter_domain(environment: Environment, cursor: NodeCursor) -> list[Change]:
    domain = _named_domain(environment, cursor)
    if domain is None or cursor.peek() != "DEFAULT":
        return []
    default = expression_text(cursor, cursor.until(())) if cursor.take("SET", "DEFAULT") else None
    return [SetDomain(domain.name, replace(domain, default=default))]


def drop_domains(environment: Environment, cursor: NodeCursor) -> list[Change]:
    cursor.take("IF", "EXISTS")
    return [SetDomain(domain.name, None) for _ in cursor.commas() if (domain := _named_domain(environment, cursor))]


def _named_domain(environment: Environment, cursor: NodeCursor) -> Domain | None:
    return next(filter(None, map(environment.logic.domain, environment.candidates(cursor.qualified_name()))), None)


def create_event_trigger(environment: Environment, cursor: NodeCursor) -> list[Change]:
    name = cursor.name()
    cursor.expect("ON")
    event = cursor.name()
    listed = cursor.group().split() if cursor.take("WHEN", "TAG", "IN") and environment.has_literals else []
    cursor.until(("EXECUTE",))
    cursor.skip(2)
    tags = tuple(word_or_string(each).upper() for each in listed)
    trigger = EventTrigger(name, function_name(environment, cursor.qualified_name()), event, tags)
    return _with_event_trigger(environment, name, trigger)


def alter_event_trigger(environment: Environment, cursor: NodeCursor) -> list[Change]:
    name = cursor.name()
    trigger = next((each for each in _database(environment)[1].event_triggers if each.name == name), None)
    if trigger and cursor.take("RENAME", "TO"):
        return _with_event_trigger(environment, name, replace(trigger, name=cursor.name()))
    if trigger and cursor.key in ("ENABLE", "DISABLE"):
        return _with_event_trigger(environment, name, replace(trigger, firing=read_firing(cursor)))
    return []


def drop_event_trigger(environment: Environment, cursor: NodeCursor) -> list[Change]:
    cursor.take("IF", "EXISTS")
    return _with_event_trigger(environment, cursor.name(), None)


def _with_event_trigger(environment: Environment, name: str, trigger: EventTrigger | None) -> list[Change]:
    key, database = _database(environment)
    return [SetDatabase(key, replace(database, event_triggers=with_named(database.event_triggers, name, trigger)))]
