"""Routes that read the graph and search it."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from gateway.api.filters import Time, microseconds
from gateway.api.graph_schemas import GRAPH, HITS, IMPACT, NODES
from gateway.api.routing import Routes, about
from lineage.model.execution import Json, Viewer
from lineage.service import DEFAULT_NODES, MOST_NODES, Authority, Directions, Service

routes = Routes()

_NO_NODE = {202: "The recorder has not caught up yet.", 404: "No such node. `suggestions` lists near ids."}

_FOLDED = BeforeValidator(str.lower)
_RUNS_FOR_FLAG = {"true": 10, "false": 0}

Node = Annotated[str, about("A node's id, such as `column:postgres.shop.public.sales.revenue`.")]
Depth = Annotated[int | None, about("The most steps to take. Default: no limit.", ge=1, le=MOST_NODES)]
Columns = Annotated[bool | None, about("Include columns. Default: true unless the node is a dataset.")]
Historical = Annotated[bool, about("Include the edges whose table, column, view or routine was dropped or replaced.")]
Since = Annotated[Time, about("Only the consumers and statements that have run since this ISO 8601 time.")]
Limit = Annotated[int, about("The most nodes to give.", ge=1, le=MOST_NODES)]


def _runs(text: str) -> Any:
    return _RUNS_FOR_FLAG.get(text.lower(), text)


@routes.get("/api/v1/lineage", reply=GRAPH)
def get_graph(
    service: Service,
    viewer: Viewer,
    *,
    columns: Annotated[bool, about("Include columns.")] = True,
    authority: Annotated[Authority | None, _FOLDED, about("Only such datasets, and their chains.")] = None,
    tag: Annotated[str | None, about("Only the datasets with this tag, and their chains.")] = None,
    historical: Historical = True,
    partitions: Annotated[bool, about("Include every partition that has lineage of its own.")] = False,
    limit: Limit = DEFAULT_NODES,
) -> Json:
    """The graph."""
    return service.graph.whole(
        viewer, columns=columns, authority=authority, tag=tag, historical=historical, partitions=partitions, limit=limit
    )


@routes.get("/api/v1/lineage/provenance", reply=GRAPH, problems=_NO_NODE)
def get_provenance(
    service: Service,
    viewer: Viewer,
    *,
    node: Node,
    depth: Depth = None,
    columns: Columns = None,
    historical: Historical = False,
    limit: Limit = DEFAULT_NODES,
) -> Json:
    """A node's ancestors, as a graph."""
    return service.graph.provenance(viewer, node, depth=depth, columns=columns, historical=historical, limit=limit)


@routes.get("/api/v1/lineage/impact", reply=IMPACT, problems=_NO_NODE)
def get_impact(
    service: Service,
    viewer: Viewer,
    *,
    node: Node,
    depth: Depth = None,
    columns: Columns = None,
    historical: Historical = False,
    since: Since = None,
    limit: Limit = DEFAULT_NODES,
) -> Json:
    """A node's descendants, as a graph, the statements that depend on it, and what could not be seen into."""
    return service.graph.impact(
        viewer, node, depth=depth, columns=columns, historical=historical, since=microseconds(since), limit=limit
    )


@routes.get("/api/v1/lineage/{type}/{name:path}", reply=GRAPH, problems=_NO_NODE)
def get_neighbourhood(
    service: Service,
    viewer: Viewer,
    *,
    type: Annotated[str, about("The node's type.")],
    name: Annotated[str, about("The node's name.")],
    direction: Annotated[Directions, _FOLDED, about("`up` is towards the sources.")] = "both",
    depth: Annotated[int, about("The most steps to take.", ge=1, le=MOST_NODES)] = 1,
    runs: Annotated[int, about("Recent statements to list; `true` is 10.", ge=0, le=100), BeforeValidator(_runs)] = 0,
    columns: Annotated[bool, about("Include the node's columns and their edges.")] = False,
    historical: Historical = False,
    limit: Limit = DEFAULT_NODES,
) -> Json:
    """The graph around one node."""
    return service.graph.neighbourhood(
        viewer,
        type,
        name,
        direction=direction,
        depth=depth,
        runs=runs,
        columns=columns,
        historical=historical,
        limit=limit,
    )


@routes.get("/api/v1/catalog", reply=NODES)
def search_catalog(
    service: Service,
    viewer: Viewer,
    *,
    q: Annotated[str, about("A part of a name, description or tag.")] = "",
    type: Annotated[str | None, about("Only nodes of this type.")] = None,
    limit: Annotated[int, about("The most results to give.", ge=1, le=1000)] = 50,
) -> Json:
    """Nodes of every type that match."""
    return service.graph.catalog(viewer, q, node_type=type, limit=limit)


@routes.get("/api/v1/catalog/find", reply=HITS)
def find_data(
    service: Service,
    viewer: Viewer,
    *,
    query: Annotated[str, about("A question in plain words.")],
    ai: Annotated[bool, about("Rank by meaning as well. It needs the `ai` extra.")] = False,
    limit: Annotated[int, about("The most datasets to give.", ge=1, le=100)] = 10,
) -> Json:
    """Datasets that may answer a question, the best first. Nothing is executed."""
    return service.graph.find(viewer, query, ai=ai, limit=limit)
