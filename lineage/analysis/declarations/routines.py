"""CREATE, ALTER and DROP of functions and procedures."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from lineage.analysis.declarations.edits import expression_text, role_name
from lineage.analysis.environment import Environment
from lineage.analysis.errors import Opaque
from lineage.analysis.tokens import STRING, NodeCursor
from lineage.analysis.types import Type, parse_type, read_type
from lineage.model.catalog import Change, SetRoutines
from lineage.model.names import TableName
from lineage.model.routines import Argument, ArgumentMode, Routine, RoutineKind, Volatility
from lineage.sqltext import string_value

_MODES: dict[str, ArgumentMode] = {"IN": "in", "OUT": "out", "INOUT": "inout", "VARIADIC": "variadic"}
_VOLATILITIES: dict[str, Volatility] = {"IMMUTABLE": "immutable", "STABLE": "stable", "VOLATILE": "volatile"}


def create_routine(environment: Environment, cursor: NodeCursor, kind: RoutineKind) -> list[Change]:
    name = environment.new_name(cursor.qualified_name())
    routine = _with_result(environment, Routine(name, kind, read_arguments(environment, cursor.group())), cursor)
    routine = _with_options(environment, routine, cursor)
    if routine.language not in ("sql", "plpgsql") or not environment.has_literals:
        routine = replace(routine, body=None)
    return [with_routine(environment, routine)]


def with_routine(environment: Environment, routine: Routine) -> SetRoutines:
    """It takes the place of an overload with the same argument types."""
    others = [each for each in environment.logic.routines(routine.name) if not _takes(each, routine.arguments)]
    return SetRoutines(routine.name, (*others, routine))


def read_arguments(environment: Environment, cursor: NodeCursor) -> tuple[Argument, ...]:
    return tuple(_argument(environment, each) for each in cursor.split())


def _argument(environment: Environment, cursor: NodeCursor) -> Argument:
    """`[mode] [name] [mode] type [DEFAULT value]`. In `double precision`, the first word is no name."""
    head = NodeCursor(cursor.until(("DEFAULT", "=")), cursor.source)
    default = expression_text(cursor, cursor.nodes[cursor.at + 1 :]) if not cursor.done else None
    mode = _mode(head)
    name = None if _is_only_a_type(head) else head.name()
    mode = mode or _mode(head)
    return Argument(name, type_text(environment, head), mode or "in", default)


def _mode(cursor: NodeCursor) -> ArgumentMode | None:
    return "inout" if cursor.take("IN", "OUT") else _MODES.get(cursor.take_any(_MODES) or "")


def _is_only_a_type(cursor: NodeCursor) -> bool:
    rest = NodeCursor(cursor.nodes[cursor.at :], cursor.source)
    with suppress(Opaque):
        read_type(rest)
        return rest.done or rest.key == "%"
    return False


def type_text(environment: Environment, cursor: NodeCursor) -> str:
    """As it is written, except that `table.column%TYPE` is looked up. Empty where that fails."""
    start = cursor.at
    data_type = read_type(cursor)
    if not cursor.take("%", "TYPE"):
        return cursor.source.text(cursor.nodes[start : cursor.at])
    relation = environment.find(data_type.qualifier) if data_type.qualifier else None
    return relation.columns.get(data_type.name, "") if relation else ""


def _with_result(environment: Environment, routine: Routine, cursor: NodeCursor) -> Routine:
    if cursor.take("RETURNS", "TABLE"):
        columns = (replace(each, mode="table") for each in read_arguments(environment, cursor.group()))
        routine = replace(routine, arguments=(*routine.arguments, *columns), returns_set=True)
    elif cursor.peek() != "NULL" and cursor.take("RETURNS"):
        returns_set, result = cursor.take("SETOF"), type_text(environment, cursor)
        return replace(routine, returns_set=returns_set, result=result if '"' in result else result.lower())
    outputs = [each.type for each in routine.arguments if each.is_output]
    is_single = len(outputs) == 1 and routine.kind == "function"
    return replace(routine, result=outputs[0] if is_single else "record" if outputs else "void")


def _with_options(environment: Environment, routine: Routine, cursor: NodeCursor) -> Routine:
    """They come in any order. Those that bear on no lineage, such as COST 5, are skipped."""
    while not cursor.done:
        if cursor.key in ("RETURN", "BEGIN"):
            # The names in such a body are looked up now, and not when it is called.
            path = environment.search_path if routine.search_path is None else routine.search_path
            return replace(routine, body=cursor.source.text(cursor.until(())), search_path=path)
        if cursor.take("AS"):
            routine = replace(routine, body=word_or_string(cursor))
        elif cursor.take("LANGUAGE"):
            routine = replace(routine, language=word_or_string(cursor).lower())
        elif cursor.key in ("SET", "RESET"):
            routine = _with_setting(environment, routine, cursor)
        else:
            routine = _with_flag(routine, cursor)
    return routine


def _with_flag(routine: Routine, cursor: NodeCursor) -> Routine:
    key = cursor.next().key
    if key in _VOLATILITIES:
        return replace(routine, volatility=_VOLATILITIES[key])
    if key == "SECURITY":
        return replace(routine, security_definer=cursor.next().key == "DEFINER")
    if key in ("STRICT", "RETURNS", "CALLED"):  # RETURNS NULL ON NULL INPUT, CALLED ON NULL INPUT
        return replace(routine, strict=key != "CALLED")
    return replace(routine, kind="window") if key == "WINDOW" else routine


def _with_setting(environment: Environment, routine: Routine, cursor: NodeCursor) -> Routine:
    verb, name = cursor.next().key, ".".join(cursor.qualified_name())
    values: tuple[str, ...] | None = None
    if verb == "SET" and cursor.take("FROM", "CURRENT"):
        values = environment.search_path if name == "search_path" else None
    elif verb == "SET":
        cursor.take_any(("TO", "="))
        values = None if cursor.take("DEFAULT") else tuple(word_or_string(cursor) for _ in cursor.commas())
    if name in ("search_path", "all"):
        routine = replace(routine, search_path=values and tuple(filter(None, values)))
    return replace(routine, role=values[0] if values else None) if name in ("role", "all") else routine


def word_or_string(cursor: NodeCursor) -> str:
    node = cursor.next()
    return string_value(cursor.source.tokens[node.index]) if node.key == STRING else node.name or node.text


def alter_routine(environment: Environment, cursor: NodeCursor) -> list[Change]:
    routine = _named_routine(environment, cursor)
    if routine is None:
        return []
    if cursor.take("RENAME", "TO"):
        return _moved(environment, routine, routine.name._replace(name=cursor.name()))
    if cursor.take("SET", "SCHEMA"):
        return _moved(environment, routine, routine.name._replace(schema=cursor.name()))
    if cursor.take("OWNER", "TO"):
        return [with_routine(environment, replace(routine, owner=role_name(cursor)))]
    if not environment.has_literals and cursor.has("SET"):  # Its search path may be among the masked strings.
        routine = replace(routine, body=None)
    return [with_routine(environment, _with_options(environment, routine, cursor))]


def _moved(environment: Environment, routine: Routine, to: TableName) -> list[Change]:
    return [*_dropped(environment, [routine]), with_routine(environment, replace(routine, name=to))]


def drop_routines(environment: Environment, cursor: NodeCursor) -> list[Change]:
    cursor.take("IF", "EXISTS")
    return _dropped(environment, [routine for _ in cursor.commas() if (routine := _named_routine(environment, cursor))])


def _dropped(environment: Environment, routines: Sequence[Routine]) -> list[Change]:
    return [
        SetRoutines(name, tuple(each for each in environment.logic.routines(name) if each not in routines))
        for name in dict.fromkeys(routine.name for routine in routines)
    ]


def _named_routine(environment: Environment, cursor: NodeCursor) -> Routine | None:
    """`name`, where it has no overloads, or `name(arguments)`."""
    names = list(environment.candidates(cursor.qualified_name()))
    arguments = aggregate_arguments(environment, cursor.group()) if cursor.key == "(" else None
    routines = (routine for name in names for routine in environment.logic.routines(name))
    return next((routine for routine in routines if arguments is None or _takes(routine, arguments)), None)


def aggregate_arguments(environment: Environment, cursor: NodeCursor) -> tuple[Argument, ...]:
    """Like those of a function, but they may also be `*` or `a ORDER BY b`."""
    cursor.take("*")
    direct = read_arguments(environment, NodeCursor(cursor.until(("ORDER",)), cursor.source))
    return direct + read_arguments(environment, cursor) if cursor.take("ORDER", "BY") else direct


def _takes(routine: Routine, arguments: Iterable[Argument]) -> bool:
    return same_types(routine.signature.types, [each.type for each in arguments if each.is_input])


def same_types(these: Iterable[str | None], those: Iterable[str | None]) -> bool:
    """`int` is `integer`, `varchar(10)` is `varchar`, and `customers` is `public.customers`."""
    one, other = ([_identity(parse_type(text or "", "postgres")) for text in texts] for texts in (these, those))
    return one == other


def _identity(data_type: Type | None) -> str:
    if data_type is None:
        return ""
    return f"{_identity(data_type.element)}[]" if data_type.name == "array" else data_type.name
