"""The sections of a catalog file that hold a database's logic, read and written."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any, TypeVar

from lineage.model.catalog import Relation
from lineage.model.database_logic import Database, DatabaseLogic, DatabaseRole, Domain, by_name
from lineage.model.documents import CatalogError, entries_of, name_at, object_at, read_value, written
from lineage.model.names import TableName, dotted
from lineage.model.routines import Operator, Routine
from lineage.model.table_logic import ForeignKey, Policy, Rule, TableLogic, Trigger

_T = TypeVar("_T", Routine, Operator)

_LISTS: Mapping[str, type] = {"triggers": Trigger, "rules": Rule, "policies": Policy}
_OF_TABLES = (*_LISTS, "foreign_keys", "table_options")
LOGIC_SECTIONS = ("routines", "operators", "domains", *_OF_TABLES, "roles", "databases")
# The fields of TableLogic that are no options of a table: they have sections of their own, or follow from those.
_NO_OPTIONS = (*_LISTS, "referenced_by", "references", "children")


def database_logic(document: Mapping[str, Any]) -> DatabaseLogic:
    return DatabaseLogic(
        by_name(_overloads(document, "routines", Routine)),
        by_name(_overloads(document, "operators", Operator)),
        {name: read_value(Domain, entry, at, name=name) for name, entry, at in entries_of(document, "domains")},
        {name: read_value(DatabaseRole, entry, at, name=name) for name, entry, at in _by_word(document, "roles")},
        {name: read_value(Database, entry, at) for name, entry, at in _by_word(document, "databases")},
    )


def with_table_logic(relations: list[Relation], document: Mapping[str, Any]) -> list[Relation]:
    names = {relation.name for relation in relations}
    for section in _OF_TABLES:
        for name, _, place in entries_of(document, section):
            _require(name, names, place)
    options = {
        name: read_value(TableLogic, entry, at, **dict.fromkeys(_NO_OPTIONS, ()))
        for name, entry, at in entries_of(document, "table_options")
    }
    lists: defaultdict[TableName, defaultdict[str, tuple[Any, ...]]] = defaultdict(lambda: defaultdict(tuple))
    for section, kind in _LISTS.items():
        for name, entry, place in entries_of(document, section):
            values: list[Any] = [read_value(kind, each, at) for each, at in _items(entry, place)]
            lists[name][section] = tuple(sorted(values, key=attrgetter("name")))
    for referenced, key in _foreign_keys(document, names):
        lists[referenced]["referenced_by"] += (key,)
        lists[key.table]["references"] = tuple(sorted({*lists[key.table]["references"], referenced}))
    for name, logic in options.items():
        for parent in logic.parents:
            _require(parent, names, f"table_options[{json.dumps(dotted(*name))}].parents")
            lists[parent]["children"] += (name,)
    return [_with_logic(each, options.get(each.name, each.logic), lists.get(each.name, {})) for each in relations]


def _with_logic(relation: Relation, options: TableLogic, lists: Mapping[str, Any]) -> Relation:
    return replace(relation, logic=replace(options, **lists)) if lists or options is not relation.logic else relation


def _foreign_keys(document: Mapping[str, Any], names: set[TableName]) -> Iterator[tuple[TableName, ForeignKey]]:
    """A file lists a key under the table that refers, as SQL does."""
    for table, entry, place in entries_of(document, "foreign_keys"):
        for each, at in _items(entry, place):
            members = dict(object_at(each, at))
            referenced = name_at(members.pop("references", None), f"{at}.references")
            _require(referenced, names, f"{at}.references")
            key = read_value(ForeignKey, members, at, table=table)
            if len(key.columns) != len(key.referenced_columns):
                raise CatalogError(f"{at}: columns and referenced_columns must be equally long")
            yield referenced, key


def _require(name: TableName, names: set[TableName], place: str) -> None:
    if name not in names:
        raise CatalogError(f"{place}: the catalog has no table or view {json.dumps(dotted(*name))}")


def _overloads(document: Mapping[str, Any], section: str, kind: type[_T]) -> Iterator[_T]:
    for name, entry, place in entries_of(document, section):
        for each, at in _items(entry, place):
            yield read_value(kind, each, at, name=name)


def _items(entry: Any, place: str) -> list[tuple[Any, str]]:
    """One object may stand for a list of one."""
    return [(each, f"{place}[{at}]") for at, each in enumerate(entry)] if isinstance(entry, list) else [(entry, place)]


def _by_word(document: Mapping[str, Any], section: str) -> Iterator[tuple[str, Any, str]]:
    for name, entry in object_at(document.get(section, {}), section).items():
        yield name, entry, f"{section}[{json.dumps(name)}]"


def logic_sections(relations: Iterable[Relation], logic: DatabaseLogic) -> dict[str, Any]:
    """Those sections that have any entry."""
    sections: dict[str, dict[str, Any]] = {section: {} for section in LOGIC_SECTIONS}
    for section, overloaded in (("routines", logic.routines_by_name), ("operators", logic.operators_by_name)):
        for name, overloads in overloaded.items():
            sections[section][dotted(*name)] = [written(each, without=("name",)) for each in overloads]
    sections["domains"] = {dotted(*name): written(each, without=("name",)) for name, each in logic.domains.items()}
    sections["roles"] = {name: written(each, without=("name",)) for name, each in logic.roles.items()}
    sections["databases"] = {name: written(each) for name, each in logic.databases.items()}
    for relation in relations:
        _add_table(sections, relation)
    return {section: entries for section, entries in sections.items() if entries}


def _add_table(sections: dict[str, dict[str, Any]], relation: Relation) -> None:
    name, logic = dotted(*relation.name), relation.logic
    for section in _LISTS:
        if values := getattr(logic, section):
            sections[section][name] = written(values)
    for key in logic.referenced_by:
        entry = written(key, without=("table",)) | {"references": name}
        sections["foreign_keys"].setdefault(dotted(*key.table), []).append(entry)
    if options := written(logic, without=_NO_OPTIONS):
        sections["table_options"][name] = options
