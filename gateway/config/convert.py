"""Turns tables of a file, and text of variables and flags, into settings dataclasses by their type hints."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from gateway.settings import Address, show_address
from lineage.model.errors import nearest
from lineage.model.names import dotted

KeyPath = tuple[str, ...]
Section = TypeVar("Section")

_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([^\s:/\[\]]+)):([0-9]{1,5})")


class SettingError(Exception):
    """The message never quotes a value that may be a credential."""

    def __init__(self, path: KeyPath, reason: str) -> None:
        super().__init__(reason)
        self.path = path


def key_paths(section: type) -> Iterator[KeyPath]:
    """Every key of a section and of the sections in it."""
    for name, hint in get_type_hints(section).items():
        if isinstance(hint, type) and is_dataclass(hint):
            yield from ((name, *path) for path in key_paths(hint))
        else:
            yield (name,)


def build(section: type[Section], table: Any, path: KeyPath, **prebuilt: Any) -> Section:
    """One section from its table. `prebuilt` holds fields that the caller has built itself."""
    hints = get_type_hints(section)
    values = dict(prebuilt)
    for key, value in as_table(table, path).items():
        if key not in hints:
            raise unknown_key((*path, key), list(key_paths(section)))
        if key not in prebuilt:
            values[key] = convert(hints[key], value, (*path, key))
    for field in fields(section):  # type: ignore[arg-type]
        if field.name not in values and field.default is MISSING and field.default_factory is MISSING:
            raise SettingError(path, f"needs `{field.name}`")
    try:
        return section(**values)
    except ValueError as error:
        raise SettingError(path, str(error)) from None


def build_listening(section: type[Section], table: Any, path: KeyPath, host: str) -> Section:
    """A section with a `listen`, which is on `host` unless it names its own."""
    _, usual_port = section().listen  # type: ignore[attr-defined]
    listen = str(as_table(table, path).get("listen", usual_port)).strip()
    if (port := listen.removeprefix(":")).isdecimal():
        listen = show_address((host.strip("[]"), int(port)))
    return build(section, {**table, "listen": listen}, path)


def unknown_key(path: KeyPath, known: list[KeyPath]) -> SettingError:
    """Suggests a key of the same table, or the section in which the key belongs."""
    candidates = {keys[-1]: dotted(*keys) for keys in known} | {keys[0]: keys[0] for keys in known}
    meant = nearest(path[-1], candidates)
    return SettingError(path, f"unknown key; did you mean `{candidates[meant]}`?" if meant else "unknown key")


def as_table(value: Any, path: KeyPath) -> dict[str, Any]:
    if isinstance(value, str):
        try:
            value = json.loads(value)  # A variable gives a table as a JSON object.
        except ValueError:
            raise SettingError(path, "expected a table") from None
    if not isinstance(value, dict):
        raise SettingError(path, "expected a table")
    return value


def convert(hint: Any, value: Any, path: KeyPath) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType) and len(arguments) == 2 and arguments[1] is NoneType:
        return convert(arguments[0], value, path)
    if isinstance(hint, type) and is_dataclass(hint):
        return build(hint, value, path)
    if hint == Address:
        return _address(value, path)
    if origin is Mapping:
        return {key: convert(arguments[1], item, (*path, key)) for key, item in as_table(value, path).items()}
    if origin is tuple and is_dataclass(arguments[0]) and isinstance(value, str):
        value = as_table(f'{{"tables": {value}}}', path)["tables"]  # A variable gives a list of tables as JSON.
    if origin is tuple:
        return tuple(convert(arguments[0], item, path) for item in _as_list(value, path))
    if isinstance(value, str) and (origin is Literal or hint is bool):
        value = value.strip().lower()
    return _scalar(hint, value, path)


def _as_list(value: Any, path: KeyPath) -> list[Any]:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    if not isinstance(value, list):
        raise SettingError(path, "expected a list")
    return value


def _address(value: Any, path: KeyPath) -> Address:
    match = _ADDRESS.fullmatch(str(value).strip())
    if match is None or int(match[3]) > 65535:
        raise SettingError(path, "expected HOST:PORT, such as 127.0.0.1:6543, with a port of at most 65535")
    return match[1] or match[2], int(match[3])


def _scalar(hint: Any, value: Any, path: KeyPath) -> Any:
    if isinstance(value, bool) and hint in (int, float):
        raise SettingError(path, "expected a number")
    try:
        return _adapter(hint).validate_python(value)
    except ValidationError as error:
        reason = "true or false" if hint is bool else error.errors()[0]["msg"].partition(", unable")[0]
        raise SettingError(path, f"expected {reason.removeprefix('Input should be ')}") from None


@cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    return TypeAdapter(hint, config=ConfigDict(allow_inf_nan=False))
