"""The types of results. They tell how many columns an UNNEST or a star gives, and which side of a USING is taken."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from lineage.analysis.builtins import builtins_of
from lineage.analysis.types import (
    BIGINT,
    INTEGER,
    MOMENTS,
    NUMBERS,
    NUMERIC,
    SCALAR,
    STRINGS,
    TEXT,
    Type,
    TypeMember,
    common_type,
    parse_type,
    unless_huge,
    widens,
)
from lineage.model.names import Dialect

Types = tuple[Type | None, ...]
Variables = dict[
    str, Type
]  # what the variables of a signature stand for, as `t` does in `element_at(array(t), bigint)`

_VARIABLE = re.compile(r"[a-z]\d?")
_PREFERRED = ("float8", "text", "timestamptz")
_MISFIT = -100

# These belong to the grammar, so no server lists their signatures.
_UNLISTED: dict[str, Callable[[Types], Type | None]] = {
    **dict.fromkeys(("coalesce", "greatest", "least"), common_type),
    **dict.fromkeys(("nullif", "try"), lambda types: next(iter(types), None)),
    "if": lambda types: common_type(types[1:]),
    "current_date": lambda _: Type("date"),
    "current_timestamp": lambda _: Type("timestamptz"),
}


@lru_cache(maxsize=4096)
def result_type(dialect: Dialect, function: str, arguments: Types) -> Type | None:
    """The type on which the overloads that fit best agree. A lambda's type is that of its body."""
    if function in _UNLISTED:
        return _UNLISTED[function](arguments)
    fits: dict[int, set[Type | None]] = {}
    for result, *parameters in _overloads(dialect, function, len(arguments)):
        variables: Variables = {}
        fit = _fit_all(tuple(parameters), arguments, variables)
        fits.setdefault(fit, set()).add(_bound(result, variables))
    best = fits[max(fits)] if fits else set()
    if len(best) > 1 and all(each and not each.members for each in best):
        return SCALAR if dialect == "trino" else None
    return unless_huge(best.pop()) if len(best) == 1 else None


def lambda_parameters(dialect: Dialect, function: str, earlier: Types, count: int) -> Types:
    """The types of a lambda's parameters, which the arguments before it settle."""
    for _, *parameters in _signatures(dialect, function):
        declared = parameters[len(earlier)] if len(earlier) < len(parameters) else None
        if declared and declared.name == "function" and len(declared.members) == count + 1:
            variables: Variables = {}
            _fit_all(tuple(parameters), earlier, variables)
            return tuple(_bound(member, variables) for _, member in declared.members[:-1])
    return (None,) * count


@lru_cache(maxsize=1024)
def _signatures(dialect: Dialect, function: str) -> list[Types]:
    written = builtins_of(dialect).signatures.get(function, [])
    return [tuple(parse_type(text, dialect) for text in signature) for signature in written]


def _overloads(dialect: Dialect, function: str, count: int) -> list[Types]:
    """Where none takes as many arguments, one of them has defaults or is variadic."""
    signatures = _signatures(dialect, function)
    return [each for each in signatures if len(each) == count + 1] or signatures


def _fit_all(parameters: Types, arguments: Types, variables: Variables) -> int:
    return sum(_fit(*pair, variables) for pair in zip(parameters, arguments, strict=False))


def _fit(parameter: Type | None, argument: Type | None, variables: Variables) -> int:
    """The same type fits best, then a variable, then a type to which the argument is cast."""
    if parameter is None or argument is None:
        return 0
    if parameter.name == "function":
        return _fit(parameter.members[-1].type, argument, variables)
    if _VARIABLE.fullmatch(parameter.name):
        if variables.get(parameter.name, SCALAR) == SCALAR:
            variables[parameter.name] = argument
        return 3
    if argument == SCALAR:
        return -1 if parameter.members else 3
    if parameter.name == argument.name:
        return 4 + _fit_all(_member_types(parameter), _member_types(argument), variables)
    if widens(argument.name, parameter.name):
        return 2 if parameter.name in _PREFERRED else 1
    return _MISFIT


def _member_types(data_type: Type) -> Types:
    return tuple(member for _, member in data_type.members)


def _bound(declared: Type | None, variables: Variables) -> Type | None:
    """A function's result never has a length or a precision."""
    if declared and _VARIABLE.fullmatch(declared.name):
        found = variables.get(declared.name)
        return found and found._replace(modifiers=())
    return declared and Type(
        declared.name, tuple(TypeMember(name, _bound(each, variables)) for name, each in declared.members)
    )


def operation_type(outermost: str, operands: Types, *, only_arithmetic: bool) -> Type | None:
    """The type of a whole chain of operators."""
    if only_arithmetic:
        return _arithmetic_type(operands)
    if outermost == "||":
        return _concatenated_type(operands)
    return TEXT if outermost in ("->>", "#>>") else SCALAR


def _concatenated_type(operands: Types) -> Type | None:
    known = [each for each in operands if each]
    if array := next((each for each in known if each.name == "array"), None):
        return array
    if any(each.name in STRINGS for each in known):
        return TEXT
    return SCALAR if all(operands) else None


def _arithmetic_type(operands: Types) -> Type:
    names = [each.name if each else None for each in operands]
    moments = [name for name in names if name in MOMENTS]
    if len(moments) == 1:
        return Type("timestamp" if moments == ["date"] and "interval" in names else str(moments[0]))
    return Type(max(map(str, names), key=NUMBERS.index)) if set(names) <= set(NUMBERS) else SCALAR


def literal_type(text: str) -> Type:
    if not text.isdigit():
        return NUMERIC if text else SCALAR
    return INTEGER if len(text) < 10 else BIGINT
