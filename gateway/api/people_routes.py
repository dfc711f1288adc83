"""The route that erases a person."""

from typing import Annotated

from gateway.api.routing import Routes, about
from gateway.api.schemas import COUNT, TEXT, TEXTS, array, members
from lineage.model.execution import Json, Viewer
from lineage.service import Service

routes = Routes()

_ERASED = members(
    statements=COUNT,
    tenant_id=TEXT,
    questions_kept=COUNT,
    pending=COUNT,
    not_reached=array(members(code=TEXT, detail=TEXT)),
    warnings=TEXTS,
)


@routes.add(
    "DELETE",
    "/api/v1/people/{user_id:path}",
    reply=_ERASED,
    problems={403: "The token lacks the scope `erase`, or does not say which tenant is meant."},
    scope="erase",
)
def forget_person(
    service: Service,
    viewer: Viewer,
    *,
    user_id: Annotated[str, about("The `user_id` label.")],
    compact: Annotated[bool, about("Rewrite the store's files, so that no erased text lies in free space.")] = True,
) -> Json:
    """Erase one person's questions, notes and SQL literals in the token's own tenant. The lineage stays.

    It needs a token with the scope `erase`, and may be repeated.
    """
    return service.forget(viewer, user_id, compact=compact)
