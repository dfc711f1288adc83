"""The variables with which a body starts: its arguments, or what a trigger's function is told."""

from __future__ import annotations

from collections.abc import Sequence

from lineage.analysis.constants import ANY, NULL, Array, Constants, Template
from lineage.analysis.invocation import Passed, TriggerCall
from lineage.analysis.routines.interpreter import Interpreter
from lineage.analysis.routines.variables import Held
from lineage.analysis.signatures import CallTypes
from lineage.analysis.types import INTEGER, TEXT, Type, array_of
from lineage.analysis.values import CONSTANT, Field, Value, row_of
from lineage.model.routines import Routine
from lineage.sqltext.literals import quote_name


def held(passed: Passed) -> Held:
    return Held(passed.value, passed.constants, frozenset(column.table for column in passed.value.inputs))


def bind_arguments(interpreter: Interpreter, routine: Routine, arguments: Sequence[Held]) -> None:
    """In PL/pgSQL an OUT argument is a variable, with a number. In an SQL function it only names a column."""
    types = CallTypes(routine, [each.value for each in arguments], interpreter.activation.environment.dialect)
    interpreter.result_type, interpreter.returns_set = types.result, routine.returns_set
    interpreter.gives_outputs_as_row = types.gives_outputs_as_row
    given, slots = iter(arguments), interpreter.namespace.slots
    interpreter.namespace.label = routine.name.name
    variables = [each for each in routine.arguments if each.is_input or routine.language == "plpgsql"]
    for at, argument in enumerate(variables, 1):
        slot = interpreter.define(
            routine, f"${at}", types.of(argument.type), next(given) if argument.is_input else None
        )
        if argument.name:
            slots[argument.name] = slot
        if argument.is_output and routine.language == "plpgsql":
            interpreter.outputs.append((argument.name, slot))
    if routine.language == "plpgsql":
        interpreter.define(routine, "$0", types.result)
        slots.setdefault("found", interpreter.found)


def trigger_rows(call: TriggerCall) -> list[Held]:
    """NEW, OLD and each transition table. Where there is no NEW or no OLD, it is a null row of the other's type."""
    shape = [Field(each.name, Value(type=each.value.type)) for each in call.new or call.old or ()]
    rows = [Passed(row_of(shape), NULL) if row is None else Passed(row_of(row)) for row in (call.new, call.old)]
    return [held(each) for each in (*rows, *(Passed(row_of(fields)) for fields in call.transitions.values()))]


def bind_trigger(interpreter: Interpreter, routine: Routine, call: TriggerCall, rows: Sequence[Held]) -> None:
    new, old, *transitions = rows
    bind_arguments(interpreter, routine, [])
    interpreter.result_type = new.value.type if new.value.members else None
    interpreter.activation.transitions = {
        name: row.value.members or fields
        for (name, fields), row in zip(call.transitions.items(), transitions, strict=True)
    }
    interpreter.new_row = interpreter.define(routine, "new", interpreter.result_type, new)
    interpreter.define(routine, "old", interpreter.result_type, old)
    for name, text in _trigger_texts(call).items():
        interpreter.define(routine, name, TEXT, Held(CONSTANT, ANY if text is None else (text,)))
    relation = (Template((".".join(map(quote_name, call.table[1:])),)),) if call.table else ANY
    interpreter.define(routine, "tg_relid", Type("regclass"), Held(CONSTANT, relation))
    known = call.arguments
    listed: Constants = ANY if known is None else (Array(known, first=0),) if known else NULL
    interpreter.define(routine, "tg_argv", array_of(TEXT), Held(CONSTANT, listed))
    interpreter.define(routine, "tg_nargs", INTEGER, Held(CONSTANT, ANY if known is None else (len(known),)))


def _trigger_texts(call: TriggerCall) -> dict[str, str | None]:
    schema, table = call.table[1:] if call.table else (None, None)
    texts = {"tg_name": call.own_name, "tg_when": call.timing, "tg_level": call.level, "tg_op": call.operation}
    of_events = {"tg_tag": call.operation, "tg_event": None}
    return texts | of_events | {"tg_table_schema": schema, "tg_table_name": table, "tg_relname": table}
