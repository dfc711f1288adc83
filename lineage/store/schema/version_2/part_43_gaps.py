"""Finds the reasons for poor verdicts, and the blind spots of impact, in the records that the store still holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from lineage.database import Transaction
from lineage.store.schema.version_2.frozen import decode, encode, ident, model_name, node_key, pack

_VERDICTS = {"partial": 3, "opaque": 4}
_LATEST_RUNS = """
SELECT c.body, e.started + coalesce(e.duration, 0), e.engine_id, g.journal, e.id
FROM execution_groups grp CROSS JOIN executions e CROSS JOIN contexts c CROSS JOIN gateways g
WHERE grp.shape = ? AND e.id BETWEEN grp.first_id AND grp.last_id AND e.group_id = grp.id AND e.status || '' = 'ok'
  AND (e.outcome = 'committed' OR grp.kind <> 'write') AND c.id = grp.context AND g.id = e.id >> 48
ORDER BY grp.bucket DESC LIMIT 1000
"""
# The top bits of a key are its node's type: 0 is a dataset, 1 a derivation and 9 a column.
_UNEXPLAINED = """
SELECT node, tenant, verdict & 7, last_run FROM graph_nodes n WHERE node >> 59 = 1 AND verdict & 7 > 2 AND tenant <> ''
AND NOT EXISTS (SELECT 1 FROM graph_node_gaps link WHERE link.node = n.node AND link.tenant = n.tenant)
"""
_NO_RECORD = {"code": "not_kept", "detail": "the lineage of this write was incomplete, and its gaps were not kept"}
_NOWHERE = -1  # as a scope


def apply(tx: Transaction) -> None:
    tx.follow_indexes()
    by_text, with_gaps = defaultdict(list), set()
    for key, shape in _shapes(tx):
        by_text[text := ident(model_name(shape["masked"]))].append(key)
        if shape["analysis"]["gaps"] and shape["kind"] in ("read", "write", "other"):
            with_gaps.add(text)
    for text in with_gaps:
        _add_text(tx, by_text[text])
    for derivation, tenant, verdict, run in tx.rows(_UNEXPLAINED):
        row = derivation, tenant, _NOWHERE, verdict, encode([_NO_RECORD]), b"", run, 0
        tx.run("INSERT INTO graph_gaps VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
        _link(tx, derivation, derivation, tenant, run)
    # These verdicts now come from the gaps.
    poor = "verdict & 7 > 2 AND tenant <> '' AND node >> 59 IN (0, 1, 9)"
    tx.run(f"UPDATE graph_nodes SET verdict = verdict - (verdict & 7) + 2 WHERE {poor}")


def _shapes(tx: Transaction) -> Iterator[tuple[int, Any]]:
    after = -(2**63)
    while page := tx.rows("SELECT id, body FROM shapes WHERE id > ? ORDER BY id LIMIT 1000", after):
        for after, body in page:
            try:
                yield after, decode(body)
            except ValueError:  # A damaged row must not keep the store from opening.
                continue


def _add_text(tx: Transaction, shapes: list[int]) -> None:
    """Of all the shapes of one text, the one that ran last counts, in each database and for each tenant."""
    latest: dict[tuple[str, str, str, str], tuple[str, Any]] = {}
    for key, body in tx.rows("SELECT id, body FROM shapes WHERE id IN ?", shapes):
        shape = decode(body)
        for context_body, at, engine_id, journal, execution in tx.rows(_LATEST_RUNS, key):
            context = decode(context_body)
            where = context["tenant"], context["dialect"], context["upstream"], context["database"] or ""
            query_id = engine_id or f"q-{journal}{execution % 2**48:x}"
            run = f"{at:017d} ok  {query_id}"
            if where not in latest or latest[where][0] < run:
                latest[where] = run, shape
    for (tenant, dialect, upstream, database), (run, shape) in latest.items():
        lineage, text = shape["analysis"], model_name(shape["masked"])
        if not lineage["gaps"]:
            continue
        statement = ident("statement", upstream, database, text)
        scope = ident(upstream, database) if dialect == "postgres" else 0
        written = [model_name(write["dataset"]) for write in lineage["writes"]]
        named = pack([node_key("dataset", each) for each in (*written, *(s["dataset"] for s in lineage["sources"]))])
        row = statement, tenant, scope, _VERDICTS[lineage["coverage"]], encode(lineage["gaps"]), named, run
        tx.run("INSERT INTO graph_gaps VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row, int(bool(written)))
        for dataset in written:
            _link(tx, node_key("derivation", f"{dataset}#{ident(text) % 2**32:08x}"), statement, tenant, run)


def _link(tx: Transaction, derivation: int, statement: int, tenant: str, run: str) -> None:
    """The gaps bear on a derivation, and on what it still fills."""
    filled = tx.column("SELECT dst FROM graph_edges WHERE src = ? AND tenant = ? AND since = 0", derivation, tenant)
    rows = [(node, tenant, statement, run) for node in (derivation, *filled)]
    tx.many("INSERT INTO graph_node_gaps VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)
