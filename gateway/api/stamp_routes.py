"""Routes of row provenance."""

from typing import Annotated

from gateway.api.routing import Routes, about
from gateway.api.schemas import COUNT, FLAG, TEXT, TEXTS, array, members, nullable, ref
from lineage.model.execution import Json, Viewer
from lineage.service import Service

routes = Routes()

_CHANGE = {"origin": TEXT, "query_id": nullable(TEXT), "written_at": nullable(TEXT), "operation": nullable(TEXT)}
_FIELD = members(
    {"maybe_rewritten": FLAG},
    **_CHANGE,
    history=array(members(None, **_CHANGE)),
    history_total=COUNT,
    next_cursor=nullable(TEXT),
)
_KEY = {"type": "object"}
_ROW = members(dataset=TEXT, key=_KEY, columns=TEXTS, fields={"type": "object", "additionalProperties": _FIELD})
_ROWS = members(
    {"counts": {"type": "object", "additionalProperties": COUNT}},
    query_id=TEXT,
    rows=array(members(dataset=TEXT, key=_KEY, columns=TEXTS, stamp=TEXT)),
    next_cursor=nullable(TEXT),
)
_STATEMENT = members(stamp=TEXT, query_id=TEXT, record=ref("Record"))


@routes.get(
    "/api/v1/provenance",
    reply={"anyOf": [_ROW, _ROWS, _STATEMENT]},
    problems={
        202: "The recorder has not caught up yet. Ask again after `Retry-After` seconds.",
        404: "The table is not stamped, or the token may see no such row, statement or stamp.",
        410: "Retention has removed the statement.",
        503: "The database cannot be reached, or the gateway's login lacks a grant.",
    },
)
def get_row_provenance(
    service: Service,
    viewer: Viewer,
    *,
    dataset: Annotated[str | None, about("A stamped table: `upstream.database.schema.table`.")] = None,
    key: Annotated[str | None, about('The primary key of a row of `dataset`, as JSON: `{"id": 7}`.')] = None,
    query_id: Annotated[str | None, about("A statement's id, or its `query_id` label.")] = None,
    stamp: Annotated[str | None, about("A value of the column `lineage_stamp`.")] = None,
    limit: Annotated[int, about("Changes a field, or rows a page.", ge=1, le=1000)] = 100,
    cursor: Annotated[str | None, about("With `query_id` or `column`: the last page's `next_cursor`.")] = None,
    column: Annotated[str | None, about("With `key`: only this field.")] = None,
    q: Annotated[str, about("With `query_id`: only the rows whose key holds this text, in any case.")] = "",
    offset: Annotated[int, about("With `query_id`: skip this many rows.", ge=0, le=10**12)] = 0,
    count: Annotated[bool, about("With `query_id`: also count the rows of each table, on all pages.")] = False,
) -> Json:
    """Where the fields of a row came from, the rows that a statement changed, or the statement behind a stamp.

    Give `dataset` and `key`, or `query_id`, or `stamp`. With a key, `query_id` or `stamp` chooses the row that had
    that key when that statement changed it.
    """
    return service.stamps.lookup(
        viewer,
        dataset=dataset,
        key=key,
        query_id=query_id,
        stamp=stamp,
        limit=limit,
        cursor=cursor,
        column=column,
        q=q,
        offset=offset,
        count=count,
    )


@routes.get(
    "/api/v1/provenance/tables",
    reply=members(tables=array(members(dataset=TEXT, key_columns=TEXTS)), warnings=TEXTS, readers={"type": "object"}),
    problems={503: "No database can be read. `detail` says why."},
)
def list_stamped_tables(
    service: Service,
    viewer: Viewer,
    *,
    lenient: Annotated[bool, about("Give `warnings` in place of a 503 when no table can be listed.")] = False,
) -> Json:
    """The stamped tables that the gateway's login can read, with the columns of their keys.

    `warnings` names each database that could not be read.
    """
    return service.stamps.tables(viewer, lenient=lenient)
