"""All that has been sent, taken shape by shape, for the questions that must go through the whole of it."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from lineage.database import Transaction, ident
from lineage.database.values import decode_as
from lineage.model.execution import Shape, StatementContext, Viewer
from lineage.store import contexts, settlements
from lineage.store.executions import BUCKET_BITS

FIRST_SHAPE = -(2**63)

_SHAPES = """
SELECT s.id, s.body, (
    SELECT e.id FROM execution_groups grp CROSS JOIN executions e
    WHERE grp.shape = s.id AND grp.bucket >= ? AND {own} AND e.id BETWEEN grp.first_id AND grp.last_id
      AND e.group_id = grp.id AND e.status || '' = 'ok' AND e.started + 0 >= ?
    ORDER BY grp.bucket DESC, e.id DESC LIMIT 1)
FROM shapes s WHERE s.id >= ? ORDER BY s.id LIMIT ?
"""
_CONTEXTS = """
SELECT grp.context + 0 FROM execution_groups grp WHERE grp.shape = ? AND grp.bucket >= ? AND {own}
GROUP BY 1 ORDER BY max(grp.bucket) DESC LIMIT ?
"""
_CATALOG_STATE = b"catalog/history/"


class LiveShape(NamedTuple):
    id: int
    shape: Shape
    last_run: int  # the id of its latest execution that succeeded


class ShapePage(NamedTuple):
    shapes: list[LiveShape]
    next: int | None


class Traffic:
    """What one viewer's tenants have sent since a time."""

    def __init__(self, viewer: Viewer, since: int | None) -> None:
        self._viewer, tenants = viewer, viewer.tenants
        self._since = max(since or 0, 0)
        self._own = "TRUE" if tenants is None else "grp.tenant + 0 IN ?"
        self._tenants = [] if tenants is None else [[ident(tenant) for tenant in tenants]]

    def shapes(self, tx: Transaction, start: int, limit: int) -> ShapePage:
        """Those that have succeeded, among `limit` shapes from `start` on."""
        sql, since = _SHAPES.format(own=self._own), self._since
        rows = tx.rows(sql, since >> BUCKET_BITS, *self._tenants, since, start, limit)
        shapes = [LiveShape(key, decode_as(Shape, body), run) for key, body, run in rows if run is not None]
        return ShapePage(shapes, rows[-1][0] + 1 if len(rows) == limit else None)

    def contexts(self, tx: Transaction, shapes: Collection[int], limit: int) -> dict[int, list[StatementContext]]:
        """For each shape, the latest `limit` of those in which it was sent."""
        sql, bucket = _CONTEXTS.format(own=self._own), self._since >> BUCKET_BITS
        keys = {shape: tx.column(sql, shape, bucket, *self._tenants, limit) for shape in shapes}
        found = contexts.load(tx, (key for each in keys.values() for key in each))
        return {shape: [found[key] for key in each] for shape, each in keys.items()}

    def observed_since(self, tx: Transaction) -> int | None:
        """From when the store has the viewer's statements. One that stamped rows outlasts those of its time."""
        kept = tx.value("SELECT min(snapshot) FROM settlements")
        oldest = tx.value(
            "SELECT min(e.started) FROM executions e CROSS JOIN (SELECT id, first_id, last_id FROM execution_groups grp"
            f" WHERE grp.bucket >= ? AND {self._own} ORDER BY grp.bucket LIMIT 1) grp"
            " WHERE e.id BETWEEN grp.first_id AND grp.last_id AND e.group_id = grp.id",
            (kept or 0) >> BUCKET_BITS,
            *self._tenants,
        )
        return None if oldest is None else max(oldest, self._since, settlements.removed_until(tx, self._viewer))

    def last_loss(self, tx: Transaction) -> int | None:
        """When statements last ran without being recorded."""
        at: int | None = tx.value("SELECT max(at) FROM losses WHERE at >= ?", self._since)
        return at


def saved_catalogs(tx: Transaction) -> dict[str, bytes]:
    """The recorders' saved state of catalogs. Where gateways share a store, the one that wrote last wins."""
    rows = tx.rows(
        "SELECT s.name, s.value FROM gateways g CROSS JOIN recorder_state s"
        " WHERE s.gateway = g.id AND s.name >= ? AND s.name < ? ORDER BY g.seen",
        _CATALOG_STATE,
        _CATALOG_STATE + b"\xff",
    )
    return {name.decode(errors="surrogatepass"): value for name, value in rows}
