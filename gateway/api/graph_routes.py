"""Routes that read the graph and search it."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from gateway.api.routing import Routes, about
from gateway.api.schemas import COUNT, TEXT, TEXTS, array, members, nullable, one_of
from lineage.model.execution import Json, Viewer
from lineage.service import DEFAULT_NODES, MOST_NODES, NODE_TYPES, Authority, Directions, Service

routes = Routes()

_FLAG: Json = {"type": "boolean"}
_NODE = members(
    id=TEXT,
    type=one_of(*NODE_TYPES),
    name=TEXT,
    verdict=nullable(one_of("checked", "complete", "partial", "opaque", "mismatch")),
    historical=_FLAG,
    last_seen=nullable(TEXT),
    description=nullable(TEXT),
    tags=TEXTS,
)
_EVIDENCE = members(
    runs=COUNT,
    rows=COUNT,
    failures=COUNT,
    definition_only=_FLAG,
    last_run=nullable(members(at=TEXT, status=TEXT, query_id=TEXT)),
)
_EDGE = members(
    **{"from": TEXT}, to=TEXT, indirect=_FLAG, shapes_rows=_FLAG, transformation=nullable(TEXT), evidence=_EVIDENCE
)
_GRAPH = members({"node": TEXT}, nodes=array(_NODE), edges=array(_EDGE), truncated=_FLAG)
_HIT = members(dataset=TEXT, score={"type": "number"}, matched=TEXTS, questions=TEXTS, columns=TEXTS, how_to_query=TEXT)
_NO_NODE = {202: "The recorder has not caught up yet.", 404: "No such node. `suggestions` lists near ids."}

_FOLDED = BeforeValidator(str.lower)
_RUNS_FOR_FLAG = {"true": 10, "false": 0}

Node = Annotated[str, about("A node's id, such as `column:postgres.shop.public.sales.revenue`.")]
Depth = Annotated[int | None, about("The most steps to take. Default: no limit.", ge=1, le=MOST_NODES)]
Columns = Annotated[bool | None, about("Include columns. Default: true unless the node is a dataset.")]
Limit = Annotated[int, about("The most nodes to give.", ge=1, le=MOST_NODES)]


def _runs(text: str) -> Any:
    return _RUNS_FOR_FLAG.get(text.lower(), text)


@routes.get("/api/v1/lineage", reply=_GRAPH)
def get_graph(
    service: Service,
    viewer: Viewer,
    *,
    columns: Annotated[bool, about("Include columns.")] = True,
    authority: Annotated[Authority | None, _FOLDED, about("Only such datasets, and their chains.")] = None,
    tag: Annotated[str | None, about("Only the datasets with this tag, and their chains.")] = None,
    limit: Limit = DEFAULT_NODES,
) -> Json:
    """The graph."""
    return service.graph.whole(viewer, columns=columns, authority=authority, tag=tag, limit=limit)


@routes.get("/api/v1/lineage/provenance", reply=_GRAPH, problems=_NO_NODE)
def get_provenance(
    service: Service,
    viewer: Viewer,
    *,
    node: Node,
    depth: Depth = None,
    columns: Columns = None,
    limit: Limit = DEFAULT_NODES,
) -> Json:
    """A node's ancestors, as a graph."""
    return service.graph.provenance(viewer, node, depth=depth, columns=columns, limit=limit)


@routes.get("/api/v1/lineage/impact", reply=_GRAPH, problems=_NO_NODE)
def get_impact(
    service: Service,
    viewer: Viewer,
    *,
    node: Node,
    depth: Depth = None,
    columns: Columns = None,
    limit: Limit = DEFAULT_NODES,
) -> Json:
    """A node's descendants, as a graph, and the reads that depend on it."""
    return service.graph.impact(viewer, node, depth=depth, columns=columns, limit=limit)


@routes.get("/api/v1/lineage/{type}/{name:path}", reply=_GRAPH, problems=_NO_NODE)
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
    limit: Limit = DEFAULT_NODES,
) -> Json:
    """The graph around one node."""
    return service.graph.neighbourhood(
        viewer, type, name, direction=direction, depth=depth, runs=runs, columns=columns, limit=limit
    )


@routes.get("/api/v1/catalog", reply=members(results=array(_NODE), truncated=_FLAG))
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


@routes.get("/api/v1/catalog/find", reply=members(results=array(_HIT), truncated=_FLAG, ai=_FLAG, note=nullable(TEXT)))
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
