"""A catalog that is read from a file."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from lineage.catalog.entries import CatalogKey, logic_entries
from lineage.model.catalog import Relation
from lineage.model.database_logic import Database, DatabaseLogic, DatabaseRole, Domain, SessionSetting
from lineage.model.documents import CatalogError, entries_of, object_at
from lineage.model.logic_file import LOGIC_SECTIONS, database_logic, with_table_logic
from lineage.model.names import Dialect, TableName
from lineage.model.routines import Operator, Routine
from lineage.model.text import decode

__all__ = ["Catalog", "CatalogError"]

_SECTIONS = ("tables", "views", "materialized_views", "types", *LOGIC_SECTIONS)


class Catalog:
    """The tables, views and composite types of one or more databases, and the logic that those hold."""

    def __init__(
        self,
        relations: Iterable[Relation] = (),
        types: Mapping[TableName, Mapping[str, str]] | None = None,
        logic: DatabaseLogic | None = None,
        schemas: Iterable[tuple[str, str]] = (),  # each a database and a schema, even if that is empty
    ) -> None:
        self._relations = {relation.name: relation for relation in relations}
        self._types = dict(types or {})
        self._logic = logic or DatabaseLogic()
        names = (*self._relations, *self._types, *self._logic.routines_by_name)
        self._schemas = {*schemas, *(name[:2] for name in names)}

    @classmethod
    def load(cls, path: str | PathLike[str], dialect: Dialect = "postgres", database: str | None = None) -> Catalog:
        """A JSON catalog; or else DDL, such as a schema dump or a folder of migrations, for `database`."""
        try:
            content = None if Path(path).is_dir() else Path(path).read_bytes()
            if content is not None and (Path(path).suffix.lower() == ".json" or _starts_as_json(content)):
                return cls.from_dict(json.loads(decode(content), object_pairs_hook=_without_repeats))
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
        from lineage.analysis.dumps import load_dump  # It analyses the DDL, which itself takes a catalog.

        return load_dump(str(path), content, dialect, database)

    @classmethod
    def from_dict(cls, document: Any) -> Catalog:
        for key in object_at(document, "the catalog"):
            if key not in _SECTIONS:
                raise CatalogError(f"unknown section {json.dumps(key)}; a catalog has {', '.join(_SECTIONS)}")
        relations = [Relation(name, "table", _columns(entry, at)) for name, entry, at in entries_of(document, "tables")]
        relations += [Relation(name, "view", *_view(entry, at)) for name, entry, at in entries_of(document, "views")]
        relations += [
            Relation(name, "materialized_view", *_view(entry, at))
            for name, entry, at in entries_of(document, "materialized_views")
        ]
        _without_repeats([(".".join(relation.name), relation) for relation in relations])
        types = {name: _columns(entry, at) for name, entry, at in entries_of(document, "types")}
        return cls(with_table_logic(relations, document), types, database_logic(document))

    @property
    def databases(self) -> set[str]:
        return {database for database, _ in self._schemas}

    def relation(self, name: TableName) -> Relation | None:
        return self._relations.get(name)

    def keys(self) -> Iterable[CatalogKey]:
        return (*self._relations, *logic_entries("", self._logic))

    def composite(self, name: TableName) -> Mapping[str, str] | None:
        return self._types.get(name)

    def schemas(self, database: str | None) -> list[str]:
        return sorted(schema for owner, schema in self._schemas if owner == database)

    def has_schema(self, database: str, schema: str) -> bool:
        return (database, schema) in self._schemas

    def routines(self, name: TableName) -> Sequence[Routine]:
        return self._logic.routines(name)

    def operators(self, name: TableName) -> Sequence[Operator]:
        return self._logic.operators(name)

    def domain(self, name: TableName) -> Domain | None:
        return self._logic.domain(name)

    def role(self, database: str, name: str) -> DatabaseRole | None:
        return self._logic.role(database, name)

    def database(self, name: str) -> Database | None:
        return self._logic.database(name)

    def setting(self, name: SessionSetting) -> str | None:
        return None


def _starts_as_json(content: bytes) -> bool:
    """In any of the encodings that a catalog may have. No SQL starts with a brace or a square bracket."""
    return content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] in (b"{", b"[")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise CatalogError(f"{json.dumps(key)} is given twice")
        found[key] = value
    return found


def _columns(entry: Any, place: str) -> dict[str, str]:
    if isinstance(entry, list) and all(isinstance(name, str) for name in entry):
        return dict.fromkeys(entry, "")
    for name, data_type in object_at(entry, place).items():
        if not isinstance(data_type, str):
            raise CatalogError(f"{place}[{json.dumps(name)}] must be the name of a type")
    return dict(entry)


def _view(entry: Any, place: str) -> tuple[dict[str, str], str]:
    if not isinstance(object_at(entry, place).get("sql"), str):
        raise CatalogError(f'{place} needs "sql", the text of its query')
    return _columns(entry.get("columns", []), f"{place}.columns"), entry["sql"]
