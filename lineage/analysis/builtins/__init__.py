"""The engines' own functions and relations. scripts/builtins_from_servers.py writes the JSON files."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from lineage.model.catalog import Relation
from lineage.model.names import Dialect, TableName

SYSTEM_SCHEMAS = ("pg_catalog", "information_schema")

# These are written like functions, but belong to the grammar or are hidden, so no server lists them.
_UNLISTED = {
    "postgres": """all any coalesce current_catalog current_date current_role current_time current_timestamp greatest
        grouping json json_array json_exists json_query json_scalar json_serialize json_table json_value least
        localtime localtimestamp merge_action nullif some treat user xmlattributes xmlconcat xmlelement xmlforest
        xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable""",
    "trino": """all any apply classifier coalesce current_catalog current_path current_schema current_time
        current_timestamp current_user extract fail first format grouping if json_array json_exists json_object
        json_query json_table json_value last localtime localtimestamp match_number next nullif position prev some try
        unnest version""",
}
_UNLISTED_AGGREGATES = {"postgres": ("json_arrayagg", "json_objectagg"), "trino": ()}

# Built in, but they read tables or a cursor that an argument names.
_DYNAMIC = frozenset(
    f"{subject}_to_xml{suffix}"
    for subject in ("table", "cursor", "schema", "database")
    for suffix in ("", "_and_xmlschema")
)


@dataclass(frozen=True, slots=True)
class Builtins:
    dialect: Dialect
    functions: frozenset[str]  # those that read no table, unless in a query that they are given
    aggregates: frozenset[str]
    out_columns: dict[str, list[str]]  # of the functions whose overloads all return the same named columns
    signatures: dict[str, list[list[str]]]  # of each overload, the type of its result and then those of its arguments
    _relations: dict[str, dict[str, Any]]

    def owns(self, name: TableName) -> bool:
        """Whether a relation of this name would be part of the engine's own catalog."""
        if self.dialect == "postgres":
            return name.schema in SYSTEM_SCHEMAS
        return name.database == "system" or name.schema == "information_schema"

    def relation(self, name: TableName) -> Relation | None:
        entry = self._relations.get(f"{name.schema}.{name.name}") if self.owns(name) else None
        if entry is None:
            return None
        return Relation(name, "view" if entry["sql"] else "table", entry["columns"], entry["sql"])


@cache
def builtins_of(dialect: Dialect) -> Builtins:
    data = json.loads(files(__name__).joinpath(f"{dialect}.json").read_bytes())
    aggregates = {name for name, kind in data["functions"].items() if kind == "aggregate"}
    aggregates.update(_UNLISTED_AGGREGATES[dialect])
    functions = frozenset({*data["functions"], *aggregates, *_UNLISTED[dialect].split()}) - _DYNAMIC
    out_columns = {name: overloads[0] for name, overloads in data["out_columns"].items() if len(overloads) == 1}
    return Builtins(dialect, functions, frozenset(aggregates), out_columns, data["signatures"], data["relations"])
