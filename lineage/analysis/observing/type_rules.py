"""Which types go together. Only everyday types are judged, and any other is taken to fit.

Each rule gives the problem in words, or None. `check` reports every statement that uses a column whose type changes,
so all that these rules decide is whether it is sure to break.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from lineage.analysis.environment import Environment
from lineage.analysis.repair.keywords import words
from lineage.analysis.resolve.results import operation_type
from lineage.analysis.types import MOMENTS, NUMBERS, SCALAR, STRINGS, Type, parse_type, widens
from lineage.analysis.values import Value
from lineage.sqltext import string_value

BOOLEAN = Type("bool")

_INTEGERS = ("tinyint", "int2", "int4", "int8")
_FAMILIES = {
    **dict.fromkeys((*NUMBERS, "tinyint", "double"), "number"),
    **dict.fromkeys(STRINGS, "string"),
    **dict.fromkeys(MOMENTS, "moment"),
    **{name: name for name in ("array", "bool", "bytea", "json", "jsonb", "uuid")},
}
_SPELLINGS = {
    **{"int2": "smallint", "int4": "integer", "int8": "bigint", "float4": "real", "float8": "double precision"},
    **{"bool": "boolean", "bpchar": "char"},
}
_COMPARISONS = {"=", "<>", "<", "<=", ">", ">=", "IN", "BETWEEN", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"}
_ARITHMETIC = {"+", "-", "*", "/", "%"}
# The families that an operator's first operand may have.
_FIRST_OPERANDS = {
    **dict.fromkeys(("LIKE", "ILIKE", "SIMILAR TO", "~", "~*", "!~", "!~*"), ("string", "bytea")),
    **dict.fromkeys(("->", "->>", "#>", "#>>"), ("json", "jsonb")),
    **dict.fromkeys(("?", "?|", "?&"), ("jsonb",)),
    **dict.fromkeys(("@>", "<@"), ("jsonb", "array")),
}
# Likewise for common functions. The list of built-ins has no arguments for those whose overloads give one type.
_FIRST_ARGUMENTS = {
    **dict.fromkeys(words("TO_CHAR"), ("number", "moment")),
    **dict.fromkeys(words("AGE DATE_FORMAT DAY EXTRACT MONTH QUARTER WEEK YEAR"), ("moment",)),
    **dict.fromkeys(words("BOOL_AND BOOL_OR COUNT_IF EVERY"), ("bool",)),
    **dict.fromkeys(
        words(
            "CHAR_LENGTH INITCAP LEFT LENGTH LPAD MD5 REGEXP_LIKE REGEXP_REPLACE REPLACE RIGHT RPAD SPLIT_PART STRPOS"
        ),
        ("string", "bytea"),
    ),
}
_EXPLICIT_CASTS = {("number", "bool"), ("bool", "number"), ("jsonb", "number"), ("jsonb", "bool")}
_JSON = {"json", "jsonb"}
_LITERALS = {
    "integer": re.compile(r"[-+]?(\d[\d_]*|0[xob]\w+)", re.IGNORECASE),
    "number": re.compile(r"[-+]?([\d_.]+(e[-+]?\d+)?|nan|inf(inity)?|0[xob]\w+)", re.IGNORECASE),
    "bool": re.compile(r"t|tr|tru|true|f|fa|fal|fals|false|y|ye|yes|n|no|on|of|off|0|1", re.IGNORECASE),
    "uuid": re.compile(r"\{?([0-9a-f]{4}-?){8}\}?", re.IGNORECASE),
    "moment": re.compile(r"(?=(\D*\d){3}).*|(epoch|[-+]?infinity|now|today|tomorrow|yesterday).*", re.IGNORECASE),
    "array": re.compile(r"[{\[].*\}", re.DOTALL),
}


def string_in(value: Value) -> str | None:
    """What a value holds if it is a string literal, unless that has been masked."""
    span = value.text
    if span is None or value.type != SCALAR or value.inputs or span.first != span.last:
        return None
    token = span.source.tokens[span.first]
    return string_value(token) if token.kind == "string" and token.text != "'?'" else None


class TypeRules:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._trino = environment.dialect == "trino"

    def operation(self, name: str, operands: Sequence[Value]) -> str | None:
        families = list(map(self._family, operands))
        if name in _COMPARISONS and any(each.type and each.type.name == "row" for each in operands):
            return self._rows(name, operands)
        if name in _COMPARISONS:
            fits = self._share_a_type(operands) and (self._trino or "json" not in families)
        elif name in _ARITHMETIC:
            fits = self._is_arithmetic(name, operands)
        elif name in ("AND", "OR", "NOT"):
            fits = set(families) <= {"bool", None}
        elif name == "||":
            joinable = {"string", "array", "jsonb", "bytea", None}
            fits = "array" in families or (all if self._trino else any)(each in joinable for each in families)
        else:
            fits = len(operands) < 2 or families[0] in (*_FIRST_OPERANDS.get(name, families[:1]), None)
        return None if fits else f"{name} cannot take {self._listed(operands)}"

    def _rows(self, name: str, operands: Sequence[Value]) -> str | None:
        """`(a, b) IN (SELECT c, d ...)` compares field by field."""
        known = [each.type for each in operands if each.type and (each.type.name == "row" or self._family(each))]
        rows = [[member.type for member in each.members] if each.name == "row" else [each] for each in known]
        if len(set(map(len, rows))) > 1:
            return f"{name} compares rows of {min(map(len, rows))} and {max(map(len, rows))} columns"
        fields = ([Value(kind="direct", type=each) for each in types] for types in zip(*rows, strict=True))
        return next(filter(None, (self.operation(name, each) for each in fields)), None)

    def result(self, name: str, operands: Sequence[Value]) -> Type | None:
        if name in _COMPARISONS or name in ("AND", "OR", "NOT", "IS", "LIKE", "ILIKE"):
            return BOOLEAN
        if name == "->" and operands:
            return operands[0].type
        types = tuple(each.type for each in operands)
        is_sure = name not in _ARITHMETIC or all(self._family(each) == "number" for each in operands)
        is_sure |= {self._family(each) or (each.type and each.type.name) for each in operands} == {"moment", "interval"}
        return operation_type(name, types, only_arithmetic=name in _ARITHMETIC) if is_sure else None

    def union(self, construct: str, values: Sequence[Value]) -> str | None:
        return None if self._share_a_type(values) else f"{construct} cannot unite {self._listed(values)}"

    def assignment(self, value: Value, wanted: Type | None, column: str) -> str | None:
        """PostgreSQL stores anything in a string column."""
        target = Value(type=wanted, kind="direct")
        families = {self._family(value), self._family(target)}
        fits = self._share_a_type([value, target]) or families == _JSON
        if fits or (self._family(target) == "string" and not self._trino):
            return None
        return f"{column} is {self._listed([target])}, and cannot take {self._listed([value])}"

    def cast(self, value: Value, wanted: Type) -> str | None:
        target = Value(type=wanted, kind="direct")
        pair = self._family(value), self._family(target)
        if None in pair or "string" in pair or pair[0] == pair[1] or pair in _EXPLICIT_CASTS or set(pair) == _JSON:
            return None
        if self._trino and "json" in pair:
            return None
        return f"{self._listed([value])} cannot be cast to {self._listed([target])}"

    def call(self, function: str, arguments: Sequence[Value]) -> str | None:
        signatures = self._environment.builtins.signatures.get(function, [])
        overloads = [parameters for _, *parameters in signatures if len(parameters) == len(arguments)]
        fits = not overloads or any(all(map(self._fits, arguments, parameters)) for parameters in overloads)
        if allowed := _FIRST_ARGUMENTS.get(function.upper()) if arguments else None:
            fits = fits and self._family(arguments[-1 if function == "extract" else 0]) in (*allowed, None)
        return None if fits else f"{function}() cannot take {self._listed(arguments)}"

    def _fits(self, argument: Value, declared: str) -> bool:
        given, wanted = argument.type, parse_type(declared, self._environment.dialect)
        if given is None or wanted is None or self._family(argument) is None:
            return True
        if wanted.name not in _FAMILIES:  # a variable, as in `max(t)`, or a type that is never everyday
            return len(wanted.name) < 3 or wanted.name in ("any", "anynonarray", "oid", "regclass", "regconfig")
        if self._trino or _FAMILIES[wanted.name] == "string":
            return self._family(argument) == _FAMILIES[wanted.name]
        return given.name == wanted.name or widens(given.name, wanted.name)

    def _is_arithmetic(self, name: str, operands: Sequence[Value]) -> bool:
        families = {self._family(each) for each in operands}
        names = {each.type.name for each in operands if each.type}
        if "jsonb" in families:  # `-` takes a key out.
            return name == "-"
        if not families <= {"number", "moment", None}:
            return False
        if "moment" in families:  # Days can be added to a date, but to no other moment.
            counts_days = not self._trino and names <= {"date", *_INTEGERS[:-1]}
            return name in "+-" and ("number" not in families or counts_days)
        if "interval" in names and "number" in families:
            return name in "*/"
        is_float = not self._trino and bool(names & {"float4", "float8"})
        return not (name == "%" and is_float) and self._share_a_type(operands)

    def _share_a_type(self, values: Sequence[Value]) -> bool:
        typed = [each for each in values if self._family(each)]
        if len({self._family(each) for each in typed}) > 1:
            return False
        wanted = next((each.type for each in typed if each.type != SCALAR), None)
        return wanted is None or all(_can_be_read_as(text, wanted) for text in filter(None, map(string_in, values)))

    def _family(self, value: Value) -> str | None:
        """PostgreSQL reads a string literal as whatever type is wanted. On Trino it is a varchar."""
        if self._trino and string_in(value) is not None:
            return "string"
        return _FAMILIES.get(value.type.name) if value.type else None

    def _listed(self, values: Sequence[Value]) -> str:
        return " and ".join(dict.fromkeys(filter(None, map(_described, values))))


def _described(value: Value) -> str | None:
    if string_in(value) is not None:
        return "the string that is given"
    return None if value.type is None or value.type == SCALAR else _SPELLINGS.get(value.type.name, value.type.name)


def _can_be_read_as(text: str, wanted: Type) -> bool:
    if wanted.name in _JSON:
        with suppress(ValueError, RecursionError):
            json.loads(text)
            return True
        return False
    pattern = _LITERALS.get("integer" if wanted.name in _INTEGERS else _FAMILIES[wanted.name])
    return pattern is None or bool(pattern.fullmatch(text.strip()))
