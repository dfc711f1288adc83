"""Keeps the edges from what a statement read to its question as one row.

Questions seldom repeat, and what they read mostly does. So the columns, datasets and routines that a statement reads
lead to a read set, a key without a node, and one edge leads from that to each question:

    sales, sales.region, sales.revenue  ->  read set  ->  "Revenue by region?", "Which region sold most?", ...

The first edges have the roles, and the second the evidence. `expanded` gives the plain edges that they stand for.
Whatever would move or end one of those calls `dissolve` first, which writes them out. A question that has plain edges
keeps to them, as do the questions of a format 1 store, so no edge is ever stored in both ways.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from lineage.database import Transaction, ident
from lineage.graph.footprint import EdgeRole
from lineage.graph.rows import EdgeRow
from lineage.store.graph.keys import HASH_BITS, key_range
from lineage.store.graph.tables import JOIN_TEXTS, LAST_DAY, put_edges
from lineage.store.graph.visibility import Filter
from lineage_client.graph.graph import Direction

_FIRST, _LAST = key_range("read_set")
_IS_SET = f"BETWEEN {_FIRST} AND {_LAST}"
_QUESTIONS_A_STEP = 2000
_ROWS_A_PIECE = 2000

_PLAIN = {"down": "src IN ? AND dst BETWEEN ? AND ?", "up": "dst IN ? AND src BETWEEN ? AND ?"}
_THROUGH_SETS = {
    "down": f"""graph_edges member CROSS JOIN graph_edges WHERE member.src IN ? AND member.dst {_IS_SET}
                AND graph_edges.src = member.dst AND graph_edges.dst BETWEEN ? AND ?""",
    "up": f"""graph_edges CROSS JOIN graph_edges member WHERE graph_edges.dst IN ? AND graph_edges.src {_IS_SET}
              AND member.dst = graph_edges.src AND member.src BETWEEN ? AND ?""",
}
# A failure gives an edge no role, which is what the multiplications are for.
_ROWS = f"""(
    SELECT src, dst, tenant, made, carries, shapes_rows, transformation, stated, partition_step, since, past, last_run,
           {LAST_DAY} || earlier AS days
    FROM graph_edges WHERE {{plain}}
    UNION ALL
    SELECT member.src, graph_edges.dst, graph_edges.tenant, graph_edges.made, member.carries * graph_edges.made,
           member.shapes_rows * graph_edges.made, CASE graph_edges.made WHEN 1 THEN member.transformation ELSE '' END,
           member.stated * graph_edges.made, 0, graph_edges.since, '', graph_edges.last_run,
           {LAST_DAY} || graph_edges.earlier
    FROM {{through_sets}} AND member.tenant = graph_edges.tenant
) edge WHERE {{own}}"""
_MERGED = """(
    SELECT src, dst, tenant, max(made) AS made, max(carries) AS carries, max(shapes_rows) AS shapes_rows,
           max(transformation) AS transformation, max(stated) AS stated, max(partition_step) AS partition_step,
           min(since) AS since, max(past) AS past, max(last_run) AS last_run,
           0 AS day, 0 AS runs, 0 AS row_count, 0 AS failures, {join}(days, '|') AS earlier
    FROM {rows} GROUP BY src, dst, tenant
) graph_edges WHERE TRUE"""


class Ends(NamedTuple):
    """The edges from some nodes to a range of keys."""

    near: Sequence[int]
    first: int
    last: int


def key_of_set(reads: Collection[tuple[int, EdgeRole]]) -> int:
    return _FIRST | ident(repr(sorted((node, *role) for node, role in reads))) % (1 << HASH_BITS)


def expanded(tx: Transaction, direction: Direction, ends: Ends, own: Filter) -> Filter:
    """What may follow FROM in place of `graph_edges WHERE ...`, with each tenant's edge as one row."""
    rows = _rows(direction, ends, own)
    return Filter(_MERGED.format(join=JOIN_TEXTS[tx.engine], rows=rows.sql), *rows.parameters)


def in_pieces(tx: Transaction, ends: Ends, own: Filter) -> Iterator[Ends]:
    """The edges down to questions, in the order of their keys and a few thousand at a time.

    A column may lead to a million questions, and `expanded` sorts all that it is asked for, whatever limit follows.
    """
    near, first, last = ends
    rows = _rows("down", ends, own)
    is_few = not tx.row(f"SELECT 1 FROM {rows.sql} LIMIT 1 OFFSET {_ROWS_A_PIECE}", *rows.parameters)
    if is_few or (len(near) == 1 and first == last):
        yield ends
        return
    if half := len(near) // 2:
        parts = [Ends(sorted(near)[:half], first, last), Ends(sorted(near)[half:], first, last)]
    else:
        parts = [Ends(near, first, middle := (first + last) // 2), Ends(near, middle + 1, last)]
    for part in parts:
        yield from in_pieces(tx, part, own)


def _rows(direction: Direction, ends: Ends, own: Filter) -> Filter:
    sql = _ROWS.format(plain=_PLAIN[direction], through_sets=_THROUGH_SETS[direction], own=own.sql)
    return Filter(sql, *(list(ends.near), ends.first, ends.last) * 2, *own.parameters)


def datasets_read(tx: Transaction, tenant: str, questions: Sequence[int]) -> dict[int, set[int]]:
    """By question."""
    rows = _rows("up", Ends(questions, *key_range("dataset")), Filter("tenant = ?", tenant))
    read = defaultdict(set)
    for question, dataset in tx.rows(f"SELECT dst, src FROM {rows.sql}", *rows.parameters):
        read[question].add(dataset)
    return read


def with_plain_edges(tx: Transaction, questions: Collection[int]) -> set[tuple[int, str]]:
    """Those of the questions that have some, each with the tenant."""
    sql = f"SELECT DISTINCT dst, tenant FROM graph_edges WHERE dst IN ? AND src NOT {_IS_SET}"
    return set(tx.rows(sql, list(questions))) if questions else set()


def dissolve(tx: Transaction, nodes: Collection[int]) -> None:
    """Give plain edges to every question that has read one of these nodes."""
    sets = tx.column(f"SELECT DISTINCT dst FROM graph_edges WHERE src IN ? AND dst {_IS_SET}", list(nodes))
    questions = tx.column("SELECT DISTINCT dst FROM graph_edges WHERE src IN ?", sets) if sets else []
    for start in range(0, len(questions), _QUESTIONS_A_STEP):
        some = questions[start : start + _QUESTIONS_A_STEP]
        taken = tx.rows(f"DELETE FROM graph_edges WHERE dst IN ? AND src {_IS_SET} RETURNING *", some)
        asked, members = [*map(EdgeRow._make, taken)], defaultdict(list)
        emptied = {edge.src for edge in asked}
        for member in map(EdgeRow._make, tx.rows("SELECT * FROM graph_edges WHERE dst IN ?", emptied)):
            members[member.dst, member.tenant].append(member)
        put_edges(tx, (_plain(member, edge) for edge in asked for member in members[edge.src, edge.tenant]))
        remove_unused(tx, emptied)
    remove_unused(tx, sets)


def _plain(member: EdgeRow, asked: EdgeRow) -> EdgeRow:
    edge = asked.moved(member.src, asked.dst) if asked.earlier else asked._replace(src=member.src)
    role = {name: getattr(member, name) for name in EdgeRole._fields} if asked.made else {}
    return edge._replace(**role)


def remove_unused(tx: Transaction, keys: Collection[int]) -> None:
    """Of these keys, the read sets that no longer lead to a question."""
    unused = "NOT EXISTS (SELECT 1 FROM graph_edges e WHERE e.src = graph_edges.dst AND e.tenant = graph_edges.tenant)"
    if sets := {key for key in keys if _FIRST <= key <= _LAST}:
        tx.run(f"DELETE FROM graph_edges WHERE dst IN ? AND {unused}", sets)
