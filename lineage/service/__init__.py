"""Reads of lineage, each within one viewer's tenants. The API, the MCP tools and the commands all go through here.

`service` is the entry. `graph` is its part for the graph, with `overview`, `impact` and `find`.
"""

from lineage.graph.settings import Authority
from lineage.service.graph import Directions
from lineage.service.service import Service
from lineage.store import Filters
from lineage_client.graph.ids import PUBLIC_TYPES as NODE_TYPES
from lineage_client.graph.trace import DEFAULT_NODES, MOST_NODES

__all__ = ["DEFAULT_NODES", "MOST_NODES", "NODE_TYPES", "Authority", "Directions", "Filters", "Service"]
