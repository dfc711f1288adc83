"""Catalog values to and from JSON as a person writes it: names are dotted, and what has a default may be left out."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from lineage.model.names import TableName, dotted, split_dotted

_T = TypeVar("_T")
_hints: Callable[[type], dict[str, Any]] = cache(get_type_hints)


class CatalogError(ValueError):
    """A catalog cannot be read. The message is one line, and gives the place of the fault."""


def object_at(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise CatalogError(f"{place} must be an object")
    return value


def name_at(value: Any, place: str) -> TableName:
    parts = split_dotted(value) if isinstance(value, str) else []
    if len(parts) != 3 or not all(parts):
        raise CatalogError(f"{place}: the name must be database.schema.name, with quotes on a part that has a dot")
    return TableName(*parts)


def entries_of(document: Mapping[str, Any], section: str) -> Iterator[tuple[TableName, Any, str]]:
    """The name, the value and the place of each entry of a section that is keyed by qualified names."""
    for key, entry in object_at(document.get(section, {}), section).items():
        place = f"{section}[{json.dumps(key)}]"
        yield name_at(key, place), entry, place


def read_value(kind: type[_T], value: Any, place: str, **given: Any) -> _T:
    """A dataclass from an object. The fields in `given` are known from where the object stands."""
    hints = {name: hint for name, hint in _hints(kind).items() if name not in given}
    for key in object_at(value, place).keys() - hints.keys():
        raise CatalogError(f"{place} has the unknown member {json.dumps(key)}; it may have {', '.join(hints)}")
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        if field.name not in value and field.name not in given and _default(field) is dataclasses.MISSING:
            raise CatalogError(f"{place} needs {json.dumps(field.name)}")
    return kind(**given, **{key: _read(hints[key], each, f"{place}.{key}") for key, each in value.items()})


def _read(hint: Any, value: Any, place: str) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType and NoneType in arguments:
        return None if value is None else _read(arguments[0], value, place)
    if hint is TableName:
        return name_at(value, place)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return read_value(hint, value, place)
    if origin is tuple and isinstance(value, list):
        return tuple(_read(arguments[0], each, f"{place}[{at}]") for at, each in enumerate(value))
    if origin is Literal:  # SQL's keywords, which people write in either case: INSTEAD OF is instead_of
        if (word := str(value).lower().replace(" ", "_")) not in arguments:
            raise CatalogError(f"{place} must be one of {', '.join(arguments)}")
        return word
    try:
        return msgspec.convert(value, hint)
    except msgspec.ValidationError as error:
        raise CatalogError(f"{place}: {error}") from None


def written(value: Any, *, without: tuple[str, ...] = ()) -> Any:
    """The inverse of `read_value`."""
    if isinstance(value, TableName):
        return dotted(*value)
    if dataclasses.is_dataclass(value):
        fields = (field for field in dataclasses.fields(value) if field.name not in without)
        return {
            field.name: written(item) for field in fields if (item := getattr(value, field.name)) != _default(field)
        }
    if isinstance(value, Mapping):
        return dict(value)
    return [written(each) for each in value] if isinstance(value, tuple) else value


def _default(field: dataclasses.Field[Any]) -> Any:
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
