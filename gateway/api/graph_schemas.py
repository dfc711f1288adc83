"""JSON Schemas of the graph's replies."""

from gateway.api.schemas import COUNT, TEXT, TEXTS, array, members, nullable, one_of
from lineage.model.execution import Json
from lineage.service import NODE_TYPES

_FLAG: Json = {"type": "boolean"}
_FRESHNESS = members(
    state=one_of("fresh", "stale", "unknown"),
    last_write=nullable(TEXT),
    rows=nullable(COUNT),
    query_id=nullable(TEXT),
    outdated=_FLAG,
)
_INHERITED_TAGS = array(members(tag=TEXT, **{"from": nullable(TEXT)}))
_NODE = members(
    {
        "inherited_tags": _INHERITED_TAGS,
        "freshness": _FRESHNESS,
        "partition_of": nullable(TEXT),
        "is_partition": _FLAG,
        "partitions": COUNT,
        "expression": nullable(TEXT),
    },
    id=TEXT,
    type=one_of(*NODE_TYPES),
    name=TEXT,
    verdict=nullable(one_of("checked", "complete", "partial", "opaque", "mismatch")),
    verdict_reasons=array(members(code=TEXT, detail=TEXT, query_id=nullable(TEXT))),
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
    {"until": TEXT, "expression": TEXT, "inferred": _FLAG, "partition": one_of("to_parent", "to_child")},
    **{"from": TEXT},
    to=TEXT,
    indirect=_FLAG,
    shapes_rows=_FLAG,
    transformation=nullable(TEXT),
    historical=_FLAG,
    evidence=_EVIDENCE,
)
_STATEMENTS = array(members({"test": _FLAG}, query_id=TEXT, sql=TEXT, at=TEXT, indirect=_FLAG))
_HIT = members(dataset=TEXT, score={"type": "number"}, matched=TEXTS, questions=TEXTS, columns=TEXTS, how_to_query=TEXT)

GRAPH = members({"node": TEXT}, nodes=array(_NODE), edges=array(_EDGE), truncated=_FLAG, pending=COUNT)
IMPACT = members(
    **GRAPH["properties"],
    queries=_STATEMENTS,
    queries_truncated=_FLAG,
    writes=_STATEMENTS,
    writes_truncated=_FLAG,
    definitions=array(members(kind=TEXT, name=TEXT, node=TEXT)),
    definitions_truncated=_FLAG,
    all_tenants=_FLAG,
    blind_spots=array(members({"query_id": TEXT, "node": TEXT}, code=TEXT, detail=TEXT)),
    blind_spots_truncated=_FLAG,
)
NODES = members(results=array(_NODE), truncated=_FLAG, pending=COUNT)
HITS = members(results=array(_HIT), truncated=_FLAG, ai=_FLAG, note=nullable(TEXT), pending=COUNT)
