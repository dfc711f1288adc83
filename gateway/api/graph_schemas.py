"""JSON Schemas of the graph's replies."""

from gateway.api.schemas import COUNT, FLAG, TEXT, TEXTS, array, members, nullable, one_of
from lineage.service import NODE_TYPES

_FRESHNESS = members(
    state=one_of("fresh", "stale", "unknown"),
    last_write=nullable(TEXT),
    rows=nullable(COUNT),
    query_id=nullable(TEXT),
    outdated=FLAG,
)
_INHERITED_TAGS = array(members(tag=TEXT, **{"from": nullable(TEXT)}))
_NODE = members(
    {
        "inherited_tags": _INHERITED_TAGS,
        "column_tags": TEXTS,
        "dropped": FLAG,
        "freshness": _FRESHNESS,
        "partition_of": nullable(TEXT),
        "is_partition": FLAG,
        "partitions": COUNT,
        "expression": nullable(TEXT),
    },
    id=TEXT,
    type=one_of(*NODE_TYPES),
    name=TEXT,
    verdict=nullable(one_of("checked", "complete", "partial", "opaque", "mismatch")),
    verdict_reasons=array(members(code=TEXT, detail=TEXT, query_id=nullable(TEXT))),
    historical=FLAG,
    last_seen=nullable(TEXT),
    description=nullable(TEXT),
    tags=TEXTS,
)
_EVIDENCE = members(
    runs=COUNT,
    rows=COUNT,
    failures=COUNT,
    definition_only=FLAG,
    last_run=nullable(members(at=TEXT, status=TEXT, query_id=TEXT)),
)
_EDGE = members(
    {"until": TEXT, "expression": TEXT, "inferred": FLAG, "partition": one_of("to_parent", "to_child")},
    **{"from": TEXT},
    to=TEXT,
    indirect=FLAG,
    shapes_rows=FLAG,
    transformation=nullable(TEXT),
    historical=FLAG,
    evidence=_EVIDENCE,
)
_STATEMENTS = array(members({"test": FLAG}, query_id=TEXT, sql=TEXT, at=TEXT, indirect=FLAG))
_HIT = members(
    dataset=TEXT,
    score={"type": "number"},
    matched=TEXTS,
    matched_columns=TEXTS,
    questions=TEXTS,
    columns=TEXTS,
    how_to_query=TEXT,
)

GRAPH = members({"node": TEXT}, nodes=array(_NODE), edges=array(_EDGE), truncated=FLAG, pending=COUNT)
IMPACT = members(
    **GRAPH["properties"],
    queries=_STATEMENTS,
    queries_truncated=FLAG,
    writes=_STATEMENTS,
    writes_truncated=FLAG,
    definitions=array(members(kind=TEXT, name=TEXT, node=TEXT)),
    definitions_truncated=FLAG,
    all_tenants=FLAG,
    blind_spots=array(members({"query_id": TEXT, "node": TEXT}, code=TEXT, detail=TEXT)),
    blind_spots_truncated=FLAG,
)
NODES = members(results=array(_NODE), truncated=FLAG, pending=COUNT)
HITS = members(results=array(_HIT), truncated=FLAG, ai=FLAG, note=nullable(TEXT), pending=COUNT)
