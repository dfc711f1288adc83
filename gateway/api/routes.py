"""Every route that is a plain function over the service."""

from gateway.api import (
    answer_routes,
    audit_routes,
    check_routes,
    correction_routes,
    graph_routes,
    people_routes,
    record_routes,
    stamp_routes,
)

# Tried in this order, so a fixed path goes before a pattern that would match it.
ROUTES = [
    *record_routes.routes,
    *answer_routes.routes,
    *audit_routes.routes,
    *check_routes.routes,
    *correction_routes.routes,
    *people_routes.routes,
    *graph_routes.routes,
    *stamp_routes.routes,
]
