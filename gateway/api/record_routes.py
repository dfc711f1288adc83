"""Routes that read records, versions and the gateway's status."""

from typing import Annotated

from gateway.api.routing import Routes, about
from gateway.api.schemas import ref
from lineage.model.execution import Json, Viewer
from lineage.service import Filters, Service

routes = Routes()

PENDING = "The recorder has not caught up yet. Ask again after `Retry-After` seconds."

Cursor = Annotated[str | None, about("The `next_cursor` of the page before.")]


@routes.get(
    "/api/v1/lineage/query/{query_id:path}",
    reply=ref("Record"),
    problems={202: PENDING, 404: "No such id, or another tenant's.", 410: "Retention has removed the record."},
)
def get_query(
    service: Service,
    viewer: Viewer,
    *,
    query_id: Annotated[str, about("The gateway's id, Trino's id, or a `query_id` label.")],
) -> Json:
    """The record of one statement.

    On the gateway that relayed the statement, it can be read as soon as the statement has returned.
    """
    return service.query(viewer, query_id)


@routes.get("/api/v1/lineage/queries", reply=ref("Queries"))
def list_queries(
    service: Service,
    viewer: Viewer,
    *,
    filters: Filters,
    limit: Annotated[int, about("Statements a page.", ge=1, le=1000)] = 50,
    cursor: Cursor = None,
) -> Json:
    """Statements, newest first."""
    return service.queries(viewer, filters, limit, cursor)


@routes.get("/api/v1/lineage/versions", reply=ref("Versions"), problems={202: PENDING, 404: "No such version."})
def list_versions(
    service: Service,
    viewer: Viewer,
    *,
    dataset: Annotated[str, about("`upstream.database.schema.table`.")],
    version: Annotated[int | None, about("Only this version.", ge=0, lt=2**53)] = None,
    limit: Annotated[int, about("Versions a page.", ge=1, le=1000)] = 100,
    cursor: Cursor = None,
) -> Json:
    """A dataset's versions, newest first.

    Each has the versions that it was made from, and the raw data that is ultimately in it.
    """
    return service.versions(viewer, dataset, version, limit, cursor)


@routes.get("/api/v1/status", reply=ref("Status"), problems={403: "The token is for one tenant."})
def get_status(service: Service, viewer: Viewer) -> Json:
    """This gateway's statement counts, and the lag of its exports.

    It needs an all-tenants token.
    """
    return service.status(viewer)
