"""Ends the edges that no longer hold, because what made them was dropped or replaced.

Missing a dependant is worse than listing a dead one, so an edge ends only when no data that came over it is left in
the pipeline. After this, `src` still feeds `mart`, and the edges through `stage` stay:

    CREATE TABLE stage AS SELECT x FROM src;
    INSERT INTO mart SELECT x FROM stage;
    DROP TABLE stage;

For the same reason TRUNCATE ends nothing: a second job that fills the table is live although it has not run since.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

from lineage.database import Transaction
from lineage.graph.rows import CATALOG, CREATES, NEVER, EdgeRow, Run
from lineage.store.graph import gap_log
from lineage.store.graph.keys import key_range, type_at
from lineage.store.graph.tables import HOLDS, keys_in, put_edges

# From datasets, through derivations, to the datasets on their other side.
_NEIGHBOURS = f"""
SELECT DISTINCT b.{{far}} FROM graph_edges a CROSS JOIN graph_edges b
WHERE a.{{near}} IN ? AND a.{{far}} BETWEEN ? AND ? AND a.since < {NEVER}
  AND b.{{near}} = a.{{far}} AND b.{{far}} BETWEEN ? AND ? AND b.since < {NEVER}
"""
# The edges by which columns only gave values to a dataset's derivations, where those values now go nowhere.
_IDLE_INPUTS = f"""src IN ? AND dst IN ? AND shapes_rows = 0 AND NOT EXISTS (
    SELECT 1 FROM graph_edges kept WHERE kept.src = graph_edges.src AND kept.dst IN ? AND kept.since < {NEVER})"""
# A statement's edges are written only by its first run, so it is its node that knows when it last ran.
_EARLIER_WRITERS = f"""SELECT DISTINCT src FROM graph_edges WHERE dst IN ? AND src BETWEEN ? AND ? AND {HOLDS}
    AND NOT EXISTS (SELECT 1 FROM graph_nodes WHERE node = graph_edges.src AND seen >= ?)"""
# The statements that read a dataset which they do not write.
_JOBS = f"""SELECT DISTINCT dst FROM graph_edges reading WHERE dst IN ? AND src BETWEEN ? AND ? AND {HOLDS}
    AND NOT EXISTS (SELECT 1 FROM graph_edges WHERE dst = reading.src AND src = reading.dst)"""


def end_edges(tx: Transaction, at: int, condition: str, *parameters: object) -> list[EdgeRow]:
    """End the edges that hold and pass a condition, and give them."""
    rows = tx.rows(f"DELETE FROM graph_edges WHERE {condition} AND {HOLDS} RETURNING *", *parameters)
    edges = [EdgeRow._make(row) for row in rows]
    put_edges(tx, (edge.ended(at) for edge in edges))
    # A query node's edges are written only by its first run. Marked as dropped, it has them written again.
    if queries := {key for edge in edges for key in (edge.src, edge.dst) if type_at(key) == "query"}:
        tx.run("UPDATE graph_nodes SET dropped = 1 WHERE node IN ?", queries)
    return edges


def replace_contents(tx: Transaction, dataset: int, at: int, built_from: Collection[int] = ()) -> None:
    """Another table takes this one's name. What filled the old one ends, unless the new one is made from its data."""
    if dataset not in _upstream(tx, built_from):
        _release_sources(tx, _end_writes(tx, keys_in(tx, [dataset]), at, before=at + 1), at)


def keep_only_build(tx: Transaction, dataset: int, built: int) -> None:
    """As `replace_contents`, when the graph already has the edges of the statement that built the new table."""
    nodes = keys_in(tx, [dataset])
    sql = "SELECT src FROM graph_edges WHERE dst IN ? AND src BETWEEN ? AND ? AND last_run >= ?"
    if dataset not in _upstream(tx, tx.column(sql, nodes, *key_range("dataset"), Run.lower_bound(built))):
        _release_sources(tx, _end_writes(tx, nodes, built, before=built), built)


def end_writes_to_views(tx: Transaction, views: Collection[int], at: int) -> None:
    """A view holds no data, so whatever filled a table of its name is over."""
    _end_writes(tx, keys_in(tx, views), at, before=at + 1)


def drop_dataset(tx: Transaction, dataset: int, at: int) -> None:
    """Its nodes are already marked as dropped."""
    nodes = keys_in(tx, [dataset])
    for end in ("src", "dst"):
        end_edges(tx, at, f"{end} IN ? AND partition_step <> 0", nodes)
    _release(tx, [dataset], at)


def drop_columns(tx: Transaction, dataset: int, columns: Collection[int], at: int) -> None:
    """A column whose values live on in its own table, as after `UPDATE t SET new = old`, keeps its sources."""
    for end in ("src", "dst"):
        end_edges(tx, at, f"{end} IN ? AND partition_step <> 0", list(columns))
    nodes = keys_in(tx, [dataset])
    siblings = [key for key in nodes if type_at(key) == "column" and key not in columns]
    copied = tx.column(f"SELECT src FROM graph_edges WHERE src IN ? AND dst IN ? AND {HOLDS}", list(columns), siblings)
    ended = _end_writes(tx, [key for key in columns if key not in copied], at, before=at + 1)
    sources = [edge.src for edge in ended if type_at(edge.src) == "column"]
    end_edges(tx, at, _IDLE_INPUTS, sources, [key for key in nodes if type_at(key) == "derivation"], siblings)


def end_view(tx: Transaction, nodes: Collection[int], at: int) -> list[EdgeRow]:
    """End the edges that the definitions of views gave to these nodes. Those into a table belong to routines."""
    derivations = [key for key in nodes if type_at(key) == "derivation"]
    sql = f"SELECT dst FROM graph_edges WHERE src IN ? AND dst BETWEEN ? AND ? AND tenant = ? AND {HOLDS}"
    views = tx.column(sql, derivations, *key_range("dataset"), CATALOG) if derivations else []
    own = keys_in(tx, views, "dataset", "column", "derivation")
    return end_edges(tx, at, "dst IN ? AND tenant = ?", own, CATALOG) if own else []


def _end_writes(tx: Transaction, nodes: Collection[int], at: int, *, before: int) -> list[EdgeRow]:
    """End what statements wrote to these nodes. Another gateway may have stored later writes already, which stay."""
    bound = Run.lower_bound(before)
    condition = "dst IN ? AND src NOT BETWEEN ? AND ? AND tenant <> ? AND last_run < ?"
    ended = end_edges(tx, at, condition, list(nodes), *key_range("query"), CATALOG, bound)
    gap_log.clear_contents(tx, nodes, bound)
    _end_statements(tx, nodes, at, before)
    # A dbt model's use of a source is over too, if it has not read the source since.
    if inputs := [edge for edge in ended if type_at(edge.dst) == "derivation"]:
        sources, runs = {edge.src for edge in inputs}, {edge.last_run for edge in inputs}
        end_edges(tx, at, "src IN ? AND dst BETWEEN ? AND ? AND last_run IN ?", sources, *key_range("model"), runs)
    return ended


def _end_statements(tx: Transaction, nodes: Collection[int], at: int, before: int) -> None:
    """The statement that created these nodes is over, and so is what any job read in order to fill them.

    An application's `INSERT INTO t VALUES` or `UPDATE t` is not: like a reader, it follows the name to the next table.
    """
    if writers := tx.column(_EARLIER_WRITERS, list(nodes), *key_range("query"), before):
        end_edges(tx, at, "dst IN ?", tx.column(_JOBS, writers, *key_range("dataset")))
        end_edges(tx, at, "dst IN ? AND src IN ? AND transformation = ?", list(nodes), writers, CREATES)


def _release(tx: Transaction, dropped: Iterable[int], at: int) -> None:
    """End the edges into dropped datasets whose data is in no dataset that exists, and go on upstream from those."""
    waiting = list(dropped)
    while waiting:
        if not _lives_on(tx, dataset := waiting.pop()):
            nodes = keys_in(tx, [dataset])
            waiting += _dropped_sources(tx, _end_writes(tx, nodes, at, before=at + 1) + end_view(tx, nodes, at))


def _release_sources(tx: Transaction, ended: list[EdgeRow], at: int) -> None:
    _release(tx, _dropped_sources(tx, ended), at)


def _dropped_sources(tx: Transaction, edges: list[EdgeRow]) -> list[int]:
    return _dropped(tx, {edge.src for edge in edges if type_at(edge.src) == "dataset"})


def _dropped(tx: Transaction, datasets: set[int]) -> list[int]:
    sql = "SELECT node FROM graph_nodes WHERE node IN ? GROUP BY node HAVING min(dropped) > 0"
    return tx.column(sql, datasets) if datasets else []


def _lives_on(tx: Transaction, dataset: int) -> bool:
    """Whether a dropped dataset feeds one that exists, directly or through other dropped ones."""
    seen, frontier = {dataset}, {dataset}
    while frontier := _neighbours(tx, frontier, "src", "dst") - seen:
        if len(_dropped(tx, frontier)) < len(frontier):
            return True
        seen |= frontier
    return False


def _upstream(tx: Transaction, datasets: Collection[int]) -> set[int]:
    """These datasets, and all that they are made from."""
    seen, frontier = set(datasets), set(datasets)
    while frontier and (frontier := _neighbours(tx, frontier, "dst", "src") - seen):
        seen |= frontier
    return seen


def _neighbours(tx: Transaction, datasets: set[int], near: str, far: str) -> set[int]:
    sql = _NEIGHBOURS.format(near=near, far=far)
    return set(tx.column(sql, datasets, *key_range("derivation"), *key_range("dataset")))
