"""A catalog that is read from a JSON file."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from lineage.model.catalog import Relation
from lineage.model.names import TableName, split_dotted
from lineage.model.text import decode

_SECTIONS = ("tables", "views", "materialized_views", "types")


class CatalogError(ValueError):
    """A catalog cannot be read. The message is one line, and gives the place of the fault."""


class Catalog:
    """The tables, views and composite types of one or more databases."""

    def __init__(
        self, relations: Iterable[Relation] = (), types: Mapping[TableName, Mapping[str, str]] | None = None
    ) -> None:
        self._relations = {relation.name: relation for relation in relations}
        self._types = dict(types or {})
        self._schemas = {name[:2] for name in (*self._relations, *self._types)}

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Catalog:
        try:
            return cls.from_dict(json.loads(decode(Path(path).read_bytes()), object_pairs_hook=_without_repeats))
        except OSError as error:
            raise CatalogError(f"{path}: {error.strerror}") from None
        except UnicodeDecodeError as error:
            raise CatalogError(f"{path}: byte {error.start} is not valid in UTF-8 or UTF-16") from None
        except json.JSONDecodeError as error:
            raise CatalogError(f"{path}: line {error.lineno}, column {error.colno}: {error.msg}") from None
        except RecursionError:
            raise CatalogError(f"{path}: it is nested too deeply to be a catalog") from None
        except ValueError as error:
            raise CatalogError(f"{path}: {error}") from None

    @classmethod
    def from_dict(cls, document: Any) -> Catalog:
        for key in _object(document, "the catalog"):
            if key not in _SECTIONS:
                raise CatalogError(f"unknown section {json.dumps(key)}; a catalog has {', '.join(_SECTIONS)}")
        relations = [Relation(name, "table", _columns(entry, at)) for name, entry, at in _entries(document, "tables")]
        relations += [Relation(name, "view", *_view(entry, at)) for name, entry, at in _entries(document, "views")]
        relations += [
            Relation(name, "materialized_view", *_view(entry, at))
            for name, entry, at in _entries(document, "materialized_views")
        ]
        _without_repeats([(".".join(relation.name), relation) for relation in relations])
        return cls(relations, {name: _columns(entry, at) for name, entry, at in _entries(document, "types")})

    @property
    def databases(self) -> set[str]:
        return {database for database, _ in self._schemas}

    def relation(self, name: TableName) -> Relation | None:
        return self._relations.get(name)

    def names(self) -> Iterable[TableName]:
        return self._relations.keys()

    def composite(self, name: TableName) -> Mapping[str, str] | None:
        return self._types.get(name)

    def schemas(self, database: str | None) -> list[str]:
        return sorted(schema for owner, schema in self._schemas if owner == database)

    def has_schema(self, database: str, schema: str) -> bool:
        return (database, schema) in self._schemas


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise CatalogError(f"{json.dumps(key)} is given twice")
        found[key] = value
    return found


def _object(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise CatalogError(f"{place} must be an object")
    return value


def _entries(document: dict[str, Any], section: str) -> Iterator[tuple[TableName, Any, str]]:
    for key, entry in _object(document.get(section, {}), section).items():
        parts, place = split_dotted(key), f"{section}[{json.dumps(key)}]"
        if len(parts) != 3 or not all(parts):
            raise CatalogError(f"{place}: the name must be database.schema.name, with quotes on a part that has a dot")
        yield TableName(*parts), entry, place


def _columns(entry: Any, place: str) -> dict[str, str]:
    if isinstance(entry, list) and all(isinstance(name, str) for name in entry):
        return dict.fromkeys(entry, "")
    for name, data_type in _object(entry, place).items():
        if not isinstance(data_type, str):
            raise CatalogError(f"{place}[{json.dumps(name)}] must be the name of a type")
    return dict(entry)


def _view(entry: Any, place: str) -> tuple[dict[str, str], str]:
    if not isinstance(_object(entry, place).get("sql"), str):
        raise CatalogError(f'{place} needs "sql", the text of its query')
    return _columns(entry.get("columns", []), f"{place}.columns"), entry["sql"]
