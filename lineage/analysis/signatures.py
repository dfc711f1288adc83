"""The types that a routine declares, and what becomes of a value that is passed as one of them."""

from __future__ import annotations

from collections.abc import Sequence

from lineage.analysis.environment import Environment
from lineage.analysis.types import SCALAR, Type, TypeMember, array_of, parse_type
from lineage.analysis.values import CONSTANT, Field, Value, without_origin
from lineage.model.names import Dialect
from lineage.model.routines import Argument, Routine

_ELEMENTS = frozenset({"anyelement", "anynonarray", "anyenum", "anycompatible", "anycompatiblenonarray"})
_ARRAYS = frozenset({"anyarray", "anycompatiblearray"})
_POLYMORPHIC = (
    _ELEMENTS | _ARRAYS | {"any", "anyrange", "anymultirange", "anycompatiblerange", "anycompatiblemultirange"}
)


def is_polymorphic(data_type: Type) -> bool:
    return data_type.name in _POLYMORPHIC


def is_any_array(data_type: Type) -> bool:
    return data_type.name in _ARRAYS


def inputs(routine: Routine) -> list[Argument]:
    return [argument for argument in routine.arguments if argument.is_input]


class CallTypes:
    """A routine's types in one call: with `f(a anyarray) RETURNS anyelement`, `f(text[])` gives text."""

    def __init__(self, routine: Routine, arguments: Sequence[Value], dialect: Dialect) -> None:
        self._routine = routine
        self._dialect = dialect
        self._elements: dict[bool, Type] = {}  # The `anycompatible` types are settled apart from the others.
        for argument, value in zip(inputs(routine), arguments, strict=False):
            if value.type and argument.type in _ELEMENTS | _ARRAYS:
                element = value.type.element if argument.type in _ARRAYS else value.type
                if element and self._elements.get("compatible" in argument.type, SCALAR) == SCALAR:
                    self._elements["compatible" in argument.type] = element

    def of(self, declared: str) -> Type | None:
        data_type = parse_type(declared, self._dialect)
        if data_type is None or not is_polymorphic(data_type):
            return data_type
        element = self._elements.get("compatible" in declared)
        return array_of(element) if declared in _ARRAYS else element if declared in _ELEMENTS else None

    @property
    def outputs(self) -> tuple[TypeMember, ...]:
        outputs = (argument for argument in self._routine.arguments if argument.is_output)
        return tuple(TypeMember(each.name or f"column{at}", self.of(each.type)) for at, each in enumerate(outputs, 1))

    @property
    def gives_outputs_as_row(self) -> bool:
        return len(self.outputs) > (0 if self._routine.kind == "procedure" else 1)

    @property
    def result(self) -> Type | None:
        if self.gives_outputs_as_row:
            return Type("row", self.outputs)
        return self.outputs[0].type if self.outputs else self.of(self._routine.result)


def coerced(value: Value, data_type: Type | None, environment: Environment) -> Value:
    """A value as one of a declared type. The fields of a row take that type's names, by position."""
    if data_type is None or (data_type.name == "record" and value.members is not None):
        return without_origin(value)
    if value.members is None and value.type == data_type:
        return without_origin(value)
    members = value.members
    if members is not None and data_type.name != "refcursor":
        row = data_type.element if data_type.name == "array" else data_type
        if (declared := environment.fields_of(row)) is not None:
            values = [*(each.value for each in members), *[CONSTANT] * len(declared)]
            pairs = zip(declared, values, strict=False)
            members = tuple(Field(field.name, coerced(each, field.type, environment)) for field, each in pairs)
        elif row and row.name != "record":
            members = None
    return value._replace(type=data_type, origin=None, members=members)
