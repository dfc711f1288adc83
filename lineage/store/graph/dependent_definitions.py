"""The definitions in an impact that are not among its nodes: a table's own logic, and routines that write the node."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from lineage.graph.rows import CATALOG
from lineage.model.execution import Json
from lineage.store.graph.keys import key_of, key_range, type_at
from lineage.store.graph.reader import Reader
from lineage.store.graph.tables import HOLDS

_SHOWN = 100
_LINKED = f"""SELECT DISTINCT {{far}} FROM graph_edges
    WHERE {{near}} IN ? AND {{far}} BETWEEN ? AND ? AND tenant = ? AND {HOLDS}"""
# These use no values, so only a change to the very column that they name can break them.
_STRUCTURAL = ("foreign_key", "unique_key", "partition_key", "trigger")


def dependent_definitions(reader: Reader, asked: Collection[str], reached: Collection[str]) -> Json:
    """`asked` is the node in question with its partitions and parents, and `reached` all whose readers depend on it."""
    naming = _linked(reader, asked, "src", "dst", "definition")
    writing = _linked(reader, asked, "dst", "src", "definition") | _linked(reader, asked, "dst", "src", "routine")
    reading = reader.rows(_linked(reader, reached, "src", "dst", "definition"))
    keys = naming | writing | {key for key, row in reading.items() if row.kind not in _STRUCTURAL}
    found = sorted(_described(reader, keys), key=lambda each: (each["kind"], each["name"]))
    return {"definitions": found[:_SHOWN], "definitions_truncated": len(found) > _SHOWN}


def _linked(reader: Reader, nodes: Collection[str], near: str, far: str, far_type: str) -> set[int]:
    sql = _LINKED.format(near=near, far=far)
    return set(reader.tx.column(sql, [*map(key_of, nodes)], *key_range(far_type), CATALOG))


def _described(reader: Reader, keys: set[int]) -> Iterator[Json]:
    rows = reader.rows(keys)
    # A foreign key is kept with the table that it refers to, and the viewer may not know the table that has it.
    tables = reader.nodes({row.detail for key, row in rows.items() if type_at(key) == "definition"})
    for key, row in rows.items():
        if type_at(key) == "routine":
            yield {"kind": row.kind or "function", "name": row.name, "node": f"routine:{row.name}"}
        elif row.detail in tables:
            yield {"kind": row.kind, "name": row.name.partition(f"#{row.kind}:")[2], "node": row.detail}
