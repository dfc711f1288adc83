"""Write lineage/analysis/builtins/*.json from running servers.

    python scripts/builtins_from_servers.py --postgres URL15 URL16 URL17 URL18 --trino http://127.0.0.1:8080

Give the PostgreSQL servers oldest first: a later one's definition replaces an earlier one's.
"""

from __future__ import annotations

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psycopg
import trino

OUT = Path(__file__).parent.parent / "lineage" / "analysis" / "builtins"

FUNCTIONS = """
SELECT proname, prokind, coalesce(
    (SELECT array_agg(coalesce(nullif(name, ''), 'column' || place) ORDER BY place)
     FROM (SELECT name, row_number() OVER (ORDER BY n) AS place
           FROM unnest(proargnames, proargmodes) WITH ORDINALITY AS a(name, mode, n)
           WHERE mode IN ('o', 'b', 't')) AS outs),
    (SELECT array_agg(attname::text ORDER BY attnum) FROM pg_attribute JOIN pg_type t ON attrelid = typrelid
     WHERE t.oid = prorettype AND attnum > 0)),
    ARRAY(SELECT format_type(type, -1) FROM unnest(prorettype || proargtypes::oid[]) AS type)
FROM pg_proc WHERE pronamespace IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace) ORDER BY oid
"""
# `uuid(x)` is a cast, although no function has that name.
TYPES = """
SELECT typname, format_type(oid, -1) FROM pg_type
WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm') AND typcategory <> 'A'
"""
RELATIONS = """
SELECT relnamespace::regnamespace || '.' || relname, CASE relkind WHEN 'v' THEN pg_get_viewdef(oid) END,
    (SELECT json_object_agg(attname, format_type(atttypid, atttypmod) ORDER BY attnum)
     FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0)
FROM pg_class c
WHERE relkind IN ('r', 'v') AND relnamespace IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
"""
TRINO_COLUMNS = """
SELECT table_schema || '.' || table_name, column_name, data_type FROM system.information_schema.columns
ORDER BY table_schema, table_name, ordinal_position
"""

# PostgreSQL's polymorphic types, as Trino would write them.
VARIABLES = {
    **dict.fromkeys(("anyelement", "anynonarray", "anycompatible", "anycompatiblenonarray"), "T"),
    **dict.fromkeys(("anyarray", "anycompatiblearray"), "T[]"),
}
VARIABLE = re.compile(r"\b[A-Za-z]\d?\b")

Sections = dict[str, dict[str, Any]]


def distinct_signatures(signatures: list[list[str]]) -> list[list[str]]:
    """A signature is the type of the result, and then those of the arguments, if they can make a difference."""
    results = {signature[0] for signature in signatures}
    if len(results) == 1 and not VARIABLE.search(signatures[0][0]) and "function(" not in str(signatures):
        return [[*results]]
    return [list(signature) for signature in sorted(set(map(tuple, signatures)))]


def from_postgres(urls: list[str]) -> Sections:
    found: Sections = {"functions": {}, "out_columns": {}, "relations": {}, "signatures": {}}
    for url in urls:
        with psycopg.connect(url, options="-c search_path=") as connection:
            overloads, signatures = defaultdict(list), defaultdict(list)
            for name, data_type in connection.execute(TYPES):
                found["functions"].setdefault(name, "other")
                signatures[name].append([data_type])
            for name, kind, columns, types in connection.execute(FUNCTIONS):
                overloads[name].append(columns or [])
                signatures[name].append([VARIABLES.get(each, each) for each in types])
                # rank() is both a window function and an aggregate, and it is the aggregate that needs telling apart.
                if found["functions"].get(name) != "aggregate":
                    found["functions"][name] = "aggregate" if kind == "a" else "other"
            for name, lists in overloads.items():
                if any(lists):
                    found["out_columns"][name] = [list(columns) for columns in dict.fromkeys(map(tuple, lists))]
            found["signatures"].update({name: distinct_signatures(each) for name, each in signatures.items()})
            for name, sql, columns in connection.execute(RELATIONS):
                found["relations"][name] = {"columns": columns, "sql": sql and " ".join(sql.split()).rstrip(";")}
    return found


def from_trino(url: str) -> Sections:
    found: Sections = {"functions": {}, "out_columns": {}, "relations": {}}
    address, signatures = urlsplit(url), defaultdict(list)
    with trino.dbapi.connect(host=address.hostname, port=address.port, user="builtins") as connection:
        for name, result, arguments, kind, *_ in connection.cursor().execute("SHOW FUNCTIONS").fetchall():
            signatures[name.lower()].append([result, *filter(None, arguments.split(", "))])
            if found["functions"].get(name.lower()) != "aggregate":
                found["functions"][name.lower()] = "aggregate" if kind == "aggregate" else "other"
        for table, column, data_type in connection.cursor().execute(TRINO_COLUMNS).fetchall():
            found["relations"].setdefault(table, {"columns": {}, "sql": None})["columns"][column] = data_type
    return found | {"signatures": {name: distinct_signatures(each) for name, each in signatures.items()}}


def write(dialect: str, sections: Sections) -> None:
    """One entry a line, so that a new server version shows as a small diff."""

    def section(entries: dict[str, Any]) -> str:
        return ",\n".join(f"{json.dumps(name)}: {json.dumps(entries[name])}" for name in sorted(entries))

    body = ",\n".join(f'"{title}": {{\n{section(entries)}\n}}' for title, entries in sections.items())
    (OUT / f"{dialect}.json").write_text(f"{{\n{body}\n}}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--postgres", nargs="+", metavar="URL")
    parser.add_argument("--trino", metavar="URL")
    args = parser.parse_args()
    if args.postgres:
        write("postgres", from_postgres(args.postgres))
    if args.trino:
        write("trino", from_trino(args.trino))


if __name__ == "__main__":
    main()
