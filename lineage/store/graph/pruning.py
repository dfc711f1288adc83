"""Removes the parts of the graph that grow with the traffic: questions, read shapes and failures that made no edge."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, partial

from lineage.database import Row, Transaction
from lineage.graph.rows import DAY, EVIDENCE_DAYS
from lineage.store.graph import gap_log, read_sets, word_index
from lineage.store.graph.keys import HASH_BITS, TYPE_NUMBERS, key_range, type_at
from lineage.store.texts import table as texts
from lineage.store.texts.table import NODE_NAME

_NODES_A_STEP = 500
_SLICE_BITS = 12
# Spelt exactly as in the partial index `graph_nodes_passing`, or the engines would not use that index.
_EXPIRES = f"node >> {HASH_BITS} IN ({TYPE_NUMBERS['question']}, {TYPE_NUMBERS['query']})"
_BENEATH_VIEWS = """
SELECT reading.src FROM graph_edges defining CROSS JOIN graph_edges reading
WHERE defining.dst IN ? AND defining.src BETWEEN ? AND ? AND defining.tenant = ''
  AND reading.dst = defining.src AND reading.src BETWEEN ? AND ?
"""


def sweep_failures(tx: Transaction, now: int) -> None:
    """They have no index, so each second looks at another slice of the keys."""
    width = 1 << (HASH_BITS - _SLICE_BITS)
    first = now // 1_000_000 % (len(TYPE_NUMBERS) << _SLICE_BITS) * width
    sql = "DELETE FROM graph_edges WHERE dst BETWEEN ? AND ? AND day < ? AND made = 0"
    tx.run(sql, first, first + width - 1, now // DAY - EVIDENCE_DAYS)


def crowded_out(tx: Transaction, most: int) -> dict[str, int]:
    """By tenant, the time before which questions and read shapes must go, if only `most` are to stay in all.

    A tenant with less than an equal share keeps all of its own, and leaves the rest of its share to the others.
    """
    # It is spelt so that the engines read the partial index, and not all nodes.
    sql = f"SELECT count(*), min(tenant) FROM graph_nodes WHERE {_EXPIRES} AND seen >= 0 GROUP BY tenant || ''"
    counts = tx.rows(sql)
    sql = f"SELECT seen FROM graph_nodes WHERE {_EXPIRES} AND tenant = ? ORDER BY seen DESC LIMIT 1 OFFSET ?"
    times = {}
    for index, (count, tenant) in enumerate(sorted(counts)):
        share = max(most // (len(counts) - index), 1)
        most -= min(count, share)
        if count > share:
            times[tenant] = tx.value(sql, tenant, share - 1)
    return times


def sweep(tx: Transaction, now: int, crowded: Mapping[str, int]) -> bool:
    """Remove some that have no evidence left, or are crowded out. Tells whether there may be more."""
    more = _sweep(tx, (now // DAY - EVIDENCE_DAYS + 1) * DAY, None)
    for tenant, before in crowded.items():
        more |= _sweep(tx, before, tenant)
    return more


def _sweep(tx: Transaction, before: int, only: str | None) -> bool:
    sql = f"""SELECT tenant, node, {NODE_NAME} FROM graph_nodes n
              WHERE {_EXPIRES} AND seen < ? AND coalesce(?, tenant) = tenant ORDER BY seen LIMIT ?"""
    rows = tx.rows(sql, before, only, _NODES_A_STEP)
    gap_log.expire(tx, before, only)
    by_tenant: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_tenant[row[0]].append(row)
    for tenant, nodes in by_tenant.items():
        _remove(tx, tenant, nodes)
    return len(rows) == _NODES_A_STEP


def remove_nodes(tx: Transaction, tenant: str, keys: Sequence[int]) -> None:
    """With their gaps, edges and texts."""
    tx.run("DELETE FROM graph_nodes WHERE node IN ? AND tenant = ?", keys, tenant)
    tx.run("DELETE FROM graph_edges WHERE src IN ? AND tenant = ?", keys, tenant)
    sources = tx.column("DELETE FROM graph_edges WHERE dst IN ? AND tenant = ? RETURNING src", keys, tenant)
    read_sets.remove_unused(tx, sources)
    texts.remove_unused(tx, keys)
    tx.run("DELETE FROM graph_node_gaps WHERE node IN ? AND tenant = ?", keys, tenant)
    tx.run("DELETE FROM question_askers WHERE node IN ? AND tenant = ?", keys, tenant)


def datasets_of_question(tx: Transaction, tenant: str, question: int) -> set[int]:
    """Those to which its words lead."""
    read = read_sets.datasets_read(tx, tenant, [question])[question]
    return {each for dataset in read for each in _with_tables_beneath(tx, dataset)}


def _remove(tx: Transaction, tenant: str, nodes: Sequence[Row]) -> None:
    asked = {key: f"question:{name}" for _, key, name in nodes if type_at(key) == "question"}
    datasets_read = read_sets.datasets_read(tx, tenant, list(asked))
    remove_nodes(tx, tenant, [key for _, key, _ in nodes])
    beneath = cache(partial(_with_tables_beneath, tx))
    questions = [(node, {each for read in datasets_read[key] for each in beneath(read)}) for key, node in asked.items()]
    word_index.remove_words(tx, [row for question in questions for row in word_index.of_question(tenant, *question)])


def _with_tables_beneath(tx: Transaction, dataset: int) -> set[int]:
    """A question's edge is to the view that it read, but its words lead to the view's tables as well."""
    found, frontier = {dataset}, {dataset}
    while frontier := set(tx.column(_BENEATH_VIEWS, frontier, *key_range("derivation"), *key_range("dataset"))) - found:
        found |= frontier
    return found
