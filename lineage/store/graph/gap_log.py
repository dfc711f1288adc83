"""Keeps the gaps of each statement's latest run and of each definition, and which nodes they bear on."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from lineage.database import Transaction, encode
from lineage.database.values import pack
from lineage.graph.gaps import Shortfall, scope_of_name
from lineage.graph.rows import CATALOG, Run

_LATEST_GAPS = """ON CONFLICT (statement, tenant) DO UPDATE SET verdict = excluded.verdict, gaps = excluded.gaps,
    datasets = excluded.datasets, last_run = excluded.last_run WHERE excluded.last_run >= graph_gaps.last_run"""
_LATEST_RUN = """ON CONFLICT (node, tenant, statement) DO UPDATE
    SET last_run = greatest(graph_node_gaps.last_run, excluded.last_run)"""
_EXPIRED_A_STEP = 500


class GapRow(NamedTuple):
    statement: int  # see `statement_key`; of a definition, the key of its view's derivation or of its routine
    tenant: str
    scope: int  # the database in which it ran
    verdict: int
    gaps: bytes  # JSON
    datasets: bytes  # the packed keys of those that it names
    last_run: str  # empty for a definition
    lasting: int  # It defines or fills a dataset, so the row does not expire.

    @classmethod
    def of(
        cls, statement: int, tenant: str, scope: int, found: Shortfall, datasets: Iterable[int], run: str, lasting: bool
    ) -> GapRow:
        gaps, named = encode(found.gaps), pack(sorted(datasets))
        return cls(statement, tenant, scope, found.verdict, gaps, named, run, int(lasting))


class NodeGapRow(NamedTuple):
    node: int
    tenant: str
    statement: int
    last_run: str


def put(tx: Transaction, gaps: Iterable[GapRow], nodes: Iterable[NodeGapRow]) -> None:
    tx.load("graph_gaps", GapRow._fields, list(gaps), _LATEST_GAPS)
    tx.load("graph_node_gaps", NodeGapRow._fields, list(nodes), _LATEST_RUN)


def put_definition(
    tx: Transaction, key: int, name: str, found: Shortfall, datasets: Iterable[int], nodes: Iterable[int]
) -> None:
    row = GapRow.of(key, CATALOG, scope_of_name(name), found, datasets, "", lasting=True)
    put(tx, [row], [NodeGapRow(node, CATALOG, key, "") for node in nodes])


def clear_statements(tx: Transaction, clean_runs: dict[tuple[int, str], str]) -> None:
    """These statements, by key and tenant, have run without a gap. The value is that run."""
    sql = "SELECT statement, tenant, last_run FROM graph_gaps WHERE statement IN ?"
    rows = tx.rows(sql, [statement for statement, _ in clean_runs])
    _remove(
        tx, [(statement, tenant) for statement, tenant, run in rows if run < clean_runs.get((statement, tenant), "")]
    )


def clear_contents(tx: Transaction, nodes: Collection[int], before: str) -> None:
    """What earlier statements wrote to these nodes is gone, so their gaps no longer decide the nodes' verdicts."""
    tx.run("DELETE FROM graph_node_gaps WHERE node IN ? AND tenant <> ? AND last_run < ?", list(nodes), CATALOG, before)


def clear_definitions(tx: Transaction, nodes: Collection[int]) -> None:
    sql = "SELECT DISTINCT statement, tenant FROM graph_node_gaps WHERE node IN ? AND tenant = ?"
    _remove(tx, tx.rows(sql, list(nodes), CATALOG))


def move(tx: Transaction, keys: dict[int, int], strangers: list[str]) -> None:
    """Follow nodes to their new keys."""
    rows = tx.rows("DELETE FROM graph_node_gaps WHERE node IN ? AND tenant NOT IN ? RETURNING *", list(keys), strangers)
    put(tx, [], [row._replace(node=keys[row.node]) for row in map(NodeGapRow._make, rows)])


def expire(tx: Transaction, before: int, tenant: str | None) -> None:
    """Those of one tenant, or of all."""
    sql = """SELECT statement, tenant FROM graph_gaps WHERE lasting = 0 AND last_run < ?
             AND coalesce(?, tenant) = tenant ORDER BY last_run LIMIT ?"""
    _remove(tx, tx.rows(sql, Run.lower_bound(before), tenant, _EXPIRED_A_STEP))


def _remove(tx: Transaction, statements: Collection[tuple[int, str]]) -> None:
    for table in ("graph_gaps", "graph_node_gaps"):
        tx.many(f"DELETE FROM {table} WHERE statement = ? AND tenant = ?", statements)
