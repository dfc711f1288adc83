"""Routes for when a number is wrong: why two results differ, and what a correction leaves to be redone."""

from typing import Annotated

from gateway.api.filters import Time, microseconds
from gateway.api.graph_schemas import IMPACT
from gateway.api.record_routes import PENDING, Cursor
from gateway.api.routing import Routes, about
from gateway.api.schemas import COUNT, FLAG, TEXT, TEXTS, array, members, nullable, one_of, ref
from lineage.model.execution import Json, Viewer
from lineage.service import Service

routes = Routes()

Compared = Annotated[str, about("The id of a statement or of an answer.", max_length=4000)]
Fix = Annotated[str, about("The id of the write that corrected the data.", max_length=4000)]
ReadSince = Annotated[Time, about("List only the statements that were sent since this time.")]

_ASPECTS = (
    "outputs",
    "sources",
    "filters",
    "joins",
    "grouping",
    "literals",
    "parameters",
    "role",
    "settings",
    "versions",
)
_PROBLEMS = {202: PENDING, 404: "No such id, or another tenant's.", 410: "Retention has removed the record."}
_BLIND_SPOTS = IMPACT["properties"]["blind_spots"]
_SIDE = members({"query_id": TEXT, "answer_id": TEXT})
_WRITE = members({"sql": TEXT, "user": TEXT, "rows": nullable(COUNT)}, version=COUNT, query_id=TEXT, timestamp=TEXT)
_DIFFERENCE = members(
    {"dataset": TEXT, "writes": array(_WRITE), "writes_truncated": FLAG}, aspect=one_of(*_ASPECTS), a={}, b={}
)
_COLUMNS = members(dataset=TEXT, columns=nullable(TEXTS))
_AFFECTED = members(
    query_id=TEXT,
    corrected=array(_COLUMNS),
    queries=array({"allOf": [ref("Summary"), members(old_data=array(_COLUMNS), after_fix=FLAG)]}),
    next_cursor=nullable(TEXT),
    datasets=TEXTS,
    stale=array(members(**_COLUMNS["properties"], query_id=nullable(TEXT), written_since=FLAG)),
    blind_spots=_BLIND_SPOTS,
    blind_spots_truncated=FLAG,
    pending=COUNT,
    warnings=TEXTS,
)


@routes.get(
    "/api/v1/lineage/diff",
    reply=members(a=_SIDE, b=_SIDE, differences=array(_DIFFERENCE), blind_spots=_BLIND_SPOTS),
    problems=_PROBLEMS,
)
def get_diff(service: Service, viewer: Viewer, *, a: Compared, b: Compared) -> Json:
    """Why two statements, or two answers, gave different results.

    `blind_spots` names what may differ although no aspect shows it.
    """
    return service.diff(viewer, a, b)


@routes.get("/api/v1/lineage/affected", reply=_AFFECTED, problems=_PROBLEMS)
def list_affected(
    service: Service,
    viewer: Viewer,
    *,
    query_id: Fix,
    since: ReadSince = None,
    limit: Annotated[int, about("Statements a page.", ge=1, le=1000)] = 50,
    cursor: Cursor = None,
) -> Json:
    """The statements that used what a write has corrected, newest first, and the tables that still hold it."""
    return service.affected(viewer, query_id, microseconds(since), limit, cursor)
