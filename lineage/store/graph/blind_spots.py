"""What an impact could not see into: statements, views and routines with gaps, and statements that have no record."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from lineage.database.values import decode_as, unpack
from lineage.graph import gaps
from lineage.graph.rows import Run
from lineage.model.execution import Json, timestamp
from lineage.model.lineage import Gap
from lineage.store.gateways import is_catalog_partial
from lineage.store.graph.gap_log import GapRow
from lineage.store.graph.keys import dataset_key, key_range
from lineage.store.graph.reader import Reader

_CATALOG_PARTIAL = Gap("catalog_partial", "a large catalog is still being read, so some definitions are missing")
_SHOWN = 50
_EXAMINED = 1000
_STATEMENTS = "SELECT * FROM graph_gaps WHERE scope IN ? AND last_run >= ? AND {own} ORDER BY last_run DESC LIMIT ?"
# A gap in a view or a routine has that as its subject, and one in a policy or the like has its table.
_DEFINITIONS = """
SELECT n.dataset, found.gaps, found.datasets
FROM graph_gaps found CROSS JOIN graph_node_gaps link CROSS JOIN (SELECT * FROM graph_nodes n WHERE {visible}) n
WHERE found.scope IN ? AND found.last_run = '' AND link.statement = found.statement AND link.tenant = ''
  AND n.node = link.node AND n.tenant = '' AND n.dropped = 0 AND (n.node = n.dataset OR n.node + 0 BETWEEN ? AND ?)
ORDER BY link.node LIMIT ?
"""


def blind_spots(reader: Reader, nodes: Sequence[Json]) -> Json:
    """For an impact that has reached these nodes. The first is the one that was asked about."""
    names = {node.get("dataset") or node["name"] for node in nodes if node["type"] in ("dataset", "column", "routine")}
    reached, scopes = set(map(dataset_key, names)), list({gaps.ANY_DATABASE, *map(gaps.scope_of_name, names)})
    if not names:
        return {"blind_spots": [], "blind_spots_truncated": False}
    own, visible = reader.visibility.own, reader.visibility.nodes
    parameters = (*visible.parameters, scopes, *key_range("definition"), _EXAMINED)
    defined = reader.tx.rows(_DEFINITIONS.format(visible=visible.sql), *parameters)
    since = Run.lower_bound(reader.evidence_since)
    run = reader.tx.rows(_STATEMENTS.format(own=own.sql), scopes, since, *own.parameters, _EXAMINED)
    subjects = reader.at([key for key, _, _ in defined])
    found = chain(
        _unrecorded(reader, nodes[0]["id"]),
        [_CATALOG_PARTIAL.to_dict() | {"node": nodes[0]["id"]}] if is_catalog_partial(reader.tx) else [],
        *(
            _spots(found, named, reached, node=subjects[key]["id"])
            for key, found, named in defined
            if key in subjects and not subjects[key]["historical"]
        ),
        *(_of_statement(GapRow._make(row), reached) for row in run),
    )
    spots = list(islice(found, _SHOWN + 1))
    is_cut = len(spots) > _SHOWN or _EXAMINED in (len(defined), len(run))
    return {"blind_spots": spots[:_SHOWN], "blind_spots_truncated": is_cut}


def _of_statement(row: GapRow, reached: set[int]) -> Iterator[Json]:
    if run := Run.unpack(row.last_run):
        yield from _spots(row.gaps, row.datasets, reached, query_id=run.query_id)


def _spots(found: bytes, named: bytes, reached: set[int], **subject: str) -> Iterator[Json]:
    names_a_reached_table = not reached.isdisjoint(unpack(named))
    for gap in gaps.hiding(decode_as(list[Gap], found), names_a_reached_table=names_a_reached_table):
        yield gap.to_dict() | subject


def _unrecorded(reader: Reader, node: str) -> Iterator[Json]:
    """Whose statements they were is not known, so every tenant is told, and none is told how many."""
    if at := reader.tx.value("SELECT max(at) FROM losses WHERE at >= ?", reader.evidence_since):
        detail = f"some statements ran without being recorded, the latest at {timestamp(at)}"
        yield {"code": "unrecorded", "detail": detail, "node": node}
