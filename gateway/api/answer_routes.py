"""Routes that read answers."""

from typing import Annotated

from gateway.api.record_routes import PENDING, Cursor
from gateway.api.routing import Routes, about
from gateway.api.schemas import ref
from lineage.model.execution import Json, Viewer
from lineage.service import Filters, Service

routes = Routes()


@routes.get("/api/v1/answers", reply=ref("Answers"))
def list_answers(
    service: Service,
    viewer: Viewer,
    *,
    filters: Filters,
    limit: Annotated[int, about("Answers a page.", ge=1, le=1000)] = 50,
    cursor: Cursor = None,
) -> Json:
    """Answers, newest first.

    An answer is listed if one of its statements passes all the filters.
    """
    return service.answers(viewer, filters, limit, cursor)


@routes.get(
    "/api/v1/answers/{answer_id:path}",
    reply=ref("Answer"),
    problems={202: PENDING, 404: "No such id, or another tenant's.", 410: "Retention has removed its statements."},
)
def get_answer(
    service: Service,
    viewer: Viewer,
    *,
    answer_id: Annotated[str, about("The `answer_id` label, or the trace id of statements that have none.")],
) -> Json:
    """All the statements behind one answer: what they read, how fresh it was, and a citation.

    On the gateway that relayed them, it can be read as soon as the last one has returned.
    """
    return service.answer(viewer, answer_id)
