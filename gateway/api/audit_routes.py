"""The route of audits."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Literal

from starlette.responses import Response

from gateway.api.record_routes import PENDING, Cursor
from gateway.api.responses import csv_response
from gateway.api.routing import Routes, about
from gateway.api.schemas import ref
from lineage.model.audit import HOWS, How
from lineage.model.audit_csv import csv_chunks
from lineage.model.errors import bad_parameter
from lineage.model.execution import Json, Viewer
from lineage.service import Filters, Service

routes = Routes()

_CSV_PAGE = 2000

Hows = Annotated[str | None, about("Only these, comma-separated: `returned`, `copied` or `used`.")]


@routes.get("/api/v1/audit", reply=ref("Audit"), problems={202: PENDING, 404: "No such column or tag."})
def audit(
    service: Service,
    viewer: Viewer,
    *,
    filters: Filters,
    how: Hows = None,
    format: Annotated[Literal["json", "csv"], about("`csv` streams every page as one `text/csv` file.")] = "json",
    limit: Annotated[int, about("Accesses a page.", ge=1, le=1000)] = 100,
    cursor: Cursor = None,
) -> Json | Response:
    """Who received the data of a column or a tag, newest first.

    Give either `column` or `tag`. Reads of anything that was made from the data count, for as long as it held them.
    """
    hows = hows_in(how)
    first = service.audit(viewer, filters, hows, limit if format == "json" else _CSV_PAGE, cursor)
    if format == "json":
        return first

    def later_pages(page: Json) -> Iterator[Json]:
        while page["next_cursor"]:
            yield (page := service.audit(viewer, filters, hows, _CSV_PAGE, page["next_cursor"]))

    headers = {
        "X-Lineage-Blind-Spots": f"{len(first['blind_spots'])}{'+' if first['blind_spots_truncated'] else ''}",
        "X-Lineage-Complete-Since": first["complete_since"] or "",
        "X-Lineage-Pending": str(first["pending"]),
    }
    return csv_response(csv_chunks(chain([first], later_pages(first))), "audit.csv", headers)


def hows_in(text: str | None) -> list[How]:
    given = {each.strip() for each in text.lower().split(",")} if text else set(HOWS)
    if not given.issubset(HOWS):
        raise bad_parameter("how", f"expected one or more of {', '.join(HOWS)}")
    return [how for how in HOWS if how in given]
