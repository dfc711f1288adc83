"""Routes that say what may be changed: what a migration would break, and what nothing reads."""

from typing import Annotated

from gateway.api import filters
from gateway.api.bodies import MAX_JSON_BYTES
from gateway.api.record_routes import Cursor
from gateway.api.routing import Routes, about
from gateway.api.schemas import ref
from lineage.model.execution import Json, Viewer
from lineage.service import Service

routes = Routes()

Sql = Annotated[str, about("The migration. It is never run, and no file is opened.", max_length=MAX_JSON_BYTES)]
UpstreamName = Annotated[str | None, about("The upstream that it is for, unless only one fits.")]
DatabaseName = Annotated[str | None, about("Its database, unless only one fits. On Trino, the session's catalog.")]
SearchPath = Annotated[str | None, about("The schemas in which it starts, comma-separated.")]
Since = Annotated[filters.Time, about("Only count the statements since this time. Default: all that the store holds.")]


@routes.add(
    "POST",
    "/api/v1/check",
    reply=ref("CheckResult"),
    problems={
        400: "A parameter is wrong, or the migration cannot be understood or would fail. `line` says where.",
        413: "The body is too large.",
        503: "The store or the engine's catalog cannot be read, or too many checks are running.",
    },
)
def check_migration(
    service: Service,
    viewer: Viewer,
    *,
    sql: Sql,
    upstream: UpstreamName = None,
    database: DatabaseName = None,
    search_path: SearchPath = None,
    since: Since = None,
) -> Json:
    """The recorded statements, views and routines that a migration would break or change, and who depends on them.

    It changes nothing.
    """
    return service.changes.check(
        viewer, sql, upstream=upstream, database=database, search_path=search_path, since=filters.microseconds(since)
    )


@routes.get("/api/v1/catalog/unused", reply=ref("UnusedResult"))
def list_unused(
    service: Service,
    viewer: Viewer,
    *,
    since: Since = None,
    limit: Annotated[int, about("Columns and datasets a page.", ge=1, le=100_000)] = 1000,
    cursor: Cursor = None,
) -> Json:
    """The columns and tables that no statement has read and no definition reads, by name."""
    return service.changes.unused(viewer, since=filters.microseconds(since), limit=limit, cursor=cursor)
