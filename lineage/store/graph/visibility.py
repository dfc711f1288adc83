"""Which of the graph's rows a viewer may see, as conditions in SQL."""

from __future__ import annotations

from lineage.graph.rows import CATALOG, NAME_REUSED
from lineage.model.execution import Viewer

# The catalog's rows about a dataset or a routine are for the tenants that have used it.
_VISIBLE = f"""(n.tenant IN ? OR n.tenant = '' AND EXISTS (
    SELECT 1 FROM graph_nodes used
    WHERE used.node = n.dataset AND used.tenant IN ? AND used.dropped < {NAME_REUSED}))"""
# A view that another tenant made must not be counted, nor take a place under a limit.
_SHOWN = f"""(tenant IN ? OR tenant = '' AND EXISTS (
    SELECT 1 FROM graph_nodes n WHERE n.node = graph_edges.{{far}} AND {_VISIBLE}))"""


class Filter:
    """A condition, and its parameters."""

    def __init__(self, sql: str, *parameters: object) -> None:
        self.sql = sql
        self.parameters = parameters

    def __and__(self, other: Filter) -> Filter:
        return Filter(f"{self.sql} AND {other.sql}", *self.parameters, *other.parameters)


ANY = Filter("TRUE")


class Visibility:
    def __init__(self, viewer: Viewer, sees_unused: bool) -> None:
        """A viewer who `sees_unused` is shown the catalog's relations before any statement has used them."""
        tenants = self.tenants = viewer.tenants
        self.hides_unused = tenants is not None and not sees_unused
        # The rows of the viewer's tenants, and all of the catalog's.
        self.own = ANY if tenants is None else Filter("tenant IN ?", [*tenants, CATALOG])
        # The rows that may be shown, of a table `n` that has a tenant and a dataset.
        self.nodes = Filter(_VISIBLE, tenants, tenants) if self.hides_unused else self.own

    def edges(self, far: str) -> Filter:
        """The edges whose `far` end, `src` or `dst`, may be shown."""
        return Filter(_SHOWN.format(far=far), *[self.tenants] * 3) if self.hides_unused else self.own
