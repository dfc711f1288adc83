"""Which of the routines of one name a call means.

To pick the wrong one would be wrong lineage, and to take too many is only less exact. So a routine is ruled out only by
types that are known, and all that are left count.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from lineage.analysis.constants import ANY, Constants
from lineage.analysis.environment import Environment
from lineage.analysis.signatures import is_any_array, is_polymorphic
from lineage.analysis.types import SCALAR, STRINGS, Type, is_common, parse_type, widens
from lineage.analysis.values import Value
from lineage.model.routines import Routine


class Given(NamedTuple):
    """An argument of a call."""

    value: Value
    constants: Constants = ANY
    name: str | None = None
    is_variadic: bool = False
    is_string: bool = False  # It is a quoted literal, which takes whatever type is wanted.


class Match(NamedTuple):
    routine: Routine
    places: list[int]  # for each given argument, its position among the routine's
    spreads: bool  # The last ones are the elements of a variadic array.


class Fit(IntEnum):
    NONE = 0
    POSSIBLE = 1
    EXACT = 2


def matched(routine: Routine, given: Sequence[Given]) -> Match | None:
    """By the number and the names of the arguments alone. A procedure is given its outputs too."""
    listed = {at: each for at, each in enumerate(routine.arguments) if each.is_input or routine.kind == "procedure"}
    order, names = list(listed), {each.name: at for at, each in listed.items()}
    is_variadic = bool(order) and listed[order[-1]].mode == "variadic"
    spreads = is_variadic and not any(each.is_variadic or each.name for each in given)
    if spreads:
        order += order[-1:] * len(given)
    if len(given) > len(order) or any(each.name and each.name not in names for each in given):
        return None
    places = [names[each.name] if each.name else order[at] for at, each in enumerate(given)]
    is_whole = all(at in places or each.default is not None for at, each in listed.items())
    return Match(routine, places, spreads) if is_whole and (spreads or len(set(places)) == len(places)) else None


def best(matches: list[Match], given: Sequence[Given], environment: Environment) -> list[Match]:
    """PostgreSQL's rules, as far as the types are known. Empty if the types rule out every one."""
    wanted = [_wanted(match, environment) for match in matches]
    fits = [[fit(each.value, to, environment) for each, to in zip(given, types, strict=True)] for types in wanted]
    left = [at for at in range(len(matches)) if Fit.NONE not in fits[at]]
    if len(left) > 1 and all(each.is_string or each.value.type not in (None, SCALAR) for each in given):
        most = max(fits[at].count(Fit.EXACT) for at in left)
        left = [at for at in left if fits[at].count(Fit.EXACT) == most]
        for place in (place for place, each in enumerate(given) if each.is_string):
            left = [at for at in left if (to := wanted[at][place]) and to.name in STRINGS] or left
    return [matches[at] for at in left]


def _wanted(match: Match, environment: Environment) -> list[Type | None]:
    arguments = [match.routine.arguments[at] for at in match.places]
    types = [parse_type(each.type, environment.dialect) for each in arguments]
    return [
        data_type.element if data_type and match.spreads and argument.mode == "variadic" else data_type
        for argument, data_type in zip(arguments, types, strict=True)
    ]


def fit(value: Value, wanted: Type | None, environment: Environment) -> Fit:
    if value.type == SCALAR and value.inputs:  # It is no literal, and has neither fields nor elements.
        is_nested = wanted is not None and (wanted.name == "array" or environment.fields_of(wanted) is not None)
        return Fit.NONE if is_nested and value.transformation not in ("||", "CASE", "COALESCE") else Fit.POSSIBLE
    return _type_fit(value.type, wanted, environment)


def _type_fit(given: Type | None, wanted: Type | None, environment: Environment) -> Fit:
    if given is None or wanted is None or given == SCALAR:
        return Fit.POSSIBLE
    if given.name == wanted.name == "array":
        return _type_fit(given.element, wanted.element, environment)
    if _is_same(given, wanted):
        return Fit.EXACT
    given, wanted = environment.base_type(given) or given, environment.base_type(wanted) or wanted
    if is_polymorphic(wanted):
        return Fit.NONE if is_any_array(wanted) and is_common(given) else Fit.POSSIBLE
    if _is_same(given, wanted) or "record" in (given.name, wanted.name):
        return Fit.POSSIBLE
    if is_common(given) and is_common(wanted):
        is_text = given.name in STRINGS and wanted.name in STRINGS
        is_cast = is_text or widens(given.name, wanted.name) or wanted.name in ("regclass", "interval")
        return Fit.POSSIBLE if is_cast else Fit.NONE
    if "array" in (given.name, wanted.name):
        return Fit.NONE
    return _row_fit(given, wanted, environment)


def _row_fit(given: Type, wanted: Type, environment: Environment) -> Fit:
    """A whole row is known here only by its columns. A child table's row fits its parent's type."""
    have, want = environment.fields_of(given), environment.fields_of(wanted)
    if have is None or want is None:
        return Fit.POSSIBLE if have is want else Fit.NONE
    names, wanted_names = [each.name for each in have], [each.name for each in want]
    if given.name == "row" and names == wanted_names:
        return Fit.EXACT
    return (
        Fit.POSSIBLE
        if set(names) >= set(wanted_names) or (given.name == "row" and len(have) == len(want))
        else Fit.NONE
    )


def _is_same(given: Type, wanted: Type) -> bool:
    schemas = {each.qualifier[-1] for each in (given, wanted) if each.qualifier}
    return given.name == wanted.name and len(schemas) < 2
