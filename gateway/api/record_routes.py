"""Routes that read records, versions and the gateway's status."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, get_args

from pydantic import AfterValidator, BeforeValidator

from gateway.api.routing import Routes, about
from gateway.api.schemas import ref
from lineage.model.errors import bad_parameter
from lineage.model.execution import Json, StatementKind, StatementStatus, Viewer
from lineage.service import Filters, Service

routes = Routes()

_EPOCH = datetime.fromtimestamp(0, UTC)
_KINDS = (*get_args(StatementKind), "all")
_PENDING = "The recorder has not caught up yet. Ask again after `Retry-After` seconds."

Cursor = Annotated[str | None, about("The `next_cursor` of the page before.")]


def _kinds(text: str | None) -> str:
    kinds = [kind.strip() for kind in (text or "").lower().split(",")]
    if not set(kinds) <= set(_KINDS):
        raise ValueError(f"expected one or more of {', '.join(_KINDS)}")
    return "all" if "all" in kinds else ",".join(kinds)


def _time(text: str) -> datetime:
    try:
        # A `+` that was not percent-encoded arrives as a blank.
        time = datetime.fromisoformat(re.sub(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)", r"\1+", text.upper()))
    except ValueError:
        raise ValueError("expected an ISO 8601 time, such as 2026-03-15T10:00:00Z") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _microseconds(time: datetime | None) -> int | None:
    return None if time is None else (time - _EPOCH) // timedelta(microseconds=1)


@routes.get(
    "/api/v1/lineage/query/{query_id:path}",
    reply=ref("Record"),
    problems={202: _PENDING, 404: "No such id, or another tenant's.", 410: "Retention has removed the record."},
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
    table: Annotated[str | None, about("A table that was read or written: its name, or a qualified name.")] = None,
    column: Annotated[str | None, about("A column that was read or written.")] = None,
    agent: Annotated[str | None, about("An agent of the pipeline.")] = None,
    session_id: Annotated[str | None, about("The `session_id` label.")] = None,
    trace_id: Annotated[str | None, about("The trace id of the `traceparent` label.")] = None,
    q: Annotated[str | None, about("Text of the user's question.")] = None,
    kind: Annotated[
        str | None, AfterValidator(_kinds), about("Kinds, comma-separated, or `all`. Default: no catalog or session.")
    ] = None,
    status: Annotated[StatementStatus | None, BeforeValidator(str.lower), about("The statement's status.")] = None,
    since: Annotated[datetime | None, BeforeValidator(_time), about("ISO 8601; UTC if it names no zone.")] = None,
    until: Annotated[datetime | None, BeforeValidator(_time), about("ISO 8601; UTC if it names no zone.")] = None,
    limit: Annotated[int, about("Statements a page.", ge=1, le=1000)] = 50,
    cursor: Cursor = None,
) -> Json:
    """Statements, newest first."""
    if since and until and until < since:
        raise bad_parameter("until", "is earlier than `since`")
    filters = Filters(
        table=table,
        column=column,
        agent=agent,
        session_id=session_id,
        trace_id=trace_id,
        q=q,
        kind=kind,
        status=status,
        since=_microseconds(since),
        until=_microseconds(until),
    )
    return service.queries(viewer, filters, limit, cursor)


@routes.get("/api/v1/lineage/versions", reply=ref("Versions"), problems={202: _PENDING, 404: "No such version."})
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
