"""JSON Schemas of the replies. They name what a reader can rely on; a later release may add members."""

from __future__ import annotations

from typing import get_args

from lineage.model.execution import Json, ResultCheck, StatementKind, StatementStatus, TransactionOutcome


def ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def array(items: Json) -> Json:
    return {"type": "array", "items": items}


def nullable(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "null"}]}


def members(optional: Json | None = None, /, **required: Json) -> Json:
    return {"type": "object", "required": list(required), "properties": required | (optional or {})}


def one_of(*values: str) -> Json:
    return {"type": "string", "enum": list(values)}


TEXT: Json = {"type": "string"}
COUNT: Json = {"type": "integer"}
TEXTS = array(TEXT)

_EXECUTION: Json = {
    "query_id": TEXT,
    "query": members(sql=TEXT, dialect=one_of("postgres", "trino")),
    "kind": one_of(*get_args(StatementKind)),
    "coverage": one_of("complete", "partial", "opaque"),
    "check": one_of(*get_args(ResultCheck)),
    "upstream_tables": TEXTS,
    "tenant_id": TEXT,
    "session_id": nullable(TEXT),
    "timestamp": {"type": "string", "format": "date-time"},
    "agent_pipeline": TEXTS,
    "user_question": nullable(TEXT),
    "status": one_of(*get_args(StatementStatus)),
    "transaction": one_of(*get_args(TransactionOutcome)),
    "rows": nullable(COUNT),
}
_VERSIONING: Json = {
    "parents": array(members(dataset=TEXT, version=COUNT)),
    "source_lineage": array(members(dataset=TEXT, first=COUNT, last=COUNT)),
}

SCHEMAS: Json = {
    "Input": members(table=TEXT, column=TEXT, schema=nullable(TEXT), dataset=TEXT),
    "ColumnLineage": members(
        {"expression": nullable(TEXT)},
        output=TEXT,
        kind=one_of("direct", "aggregation", "window", "derived", "constant"),
        transformation=nullable(TEXT),
        inputs=array(ref("Input")),
    ),
    "Source": members(
        table=TEXT,
        dataset=TEXT,
        columns_read=TEXTS,
        filter_columns=TEXTS,
        join_columns=TEXTS,
        group_columns=TEXTS,
        sort_columns=TEXTS,
    ),
    "Record": members(
        {"other_executions": TEXTS, **_VERSIONING},
        **_EXECUTION,
        column_lineage=array(ref("ColumnLineage")),
        returning=array(ref("ColumnLineage")),
        sources=array(ref("Source")),
        joins=array(members(type=TEXT, left=ref("Input"), right=ref("Input"))),
        transformations=array(members(type=TEXT)),
        views=TEXTS,
        target=nullable(members({"version": nullable(COUNT)}, table=TEXT, dataset=TEXT, operation=TEXT)),
        writes=array(members(table=TEXT, dataset=TEXT, operation=TEXT, column_lineage=array(ref("ColumnLineage")))),
        gaps=array(members(code=TEXT, detail=TEXT)),
        downstream_consumers=array(members(query_id=TEXT)),
        user=TEXT,
        trace_id=nullable(TEXT),
        label_errors=TEXTS,
        error_code=nullable(TEXT),
        duration_ms=nullable({"type": "number"}),
    ),
    "Queries": members(queries=array(members(**_EXECUTION)), next_cursor=nullable(TEXT)),
    "Versions": members(
        dataset=TEXT,
        versions=array(members(version=COUNT, query_id=nullable(TEXT), **_VERSIONING)),
        next_cursor=nullable(TEXT),
    ),
    "Status": members(
        relayed=COUNT,
        recorded=COUNT,
        pending=COUNT,
        gaps=COUNT,
        exports={"type": "object", "additionalProperties": members(sent=COUNT, lag=COUNT, lost=COUNT)},
    ),
    "Problem": members({"parameter": TEXT, "suggestions": TEXTS}, type=TEXT, title=TEXT, status=COUNT, detail=TEXT),
}
