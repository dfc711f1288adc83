"""A `Client` that needs no running API, so that a command is written once for a store and for a remote gateway."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from starlette.routing import compile_path

from gateway.api.routes import ROUTES
from lineage.model.execution import Json, Viewer
from lineage.service import Service
from lineage_client import Client
from lineage_client.client import parameter_texts


class LocalClient(Client):
    """Calls each route's own function, so its parameters are checked, and its errors raised, as the API does."""

    def __init__(self, service: Service, viewer: Viewer) -> None:
        self._service = service
        self._viewer = viewer

    def close(self) -> None:
        self._service.close()

    def _request(self, method: str, path: str, parameters: Mapping[str, Any], body: Json | None = None) -> Json:
        for endpoint in ROUTES:
            if endpoint.method == method and (found := compile_path(endpoint.path)[0].match(unquote(path))):
                given = found.groupdict() | parameter_texts({**parameters, **(body or {})})
                reply: Json = endpoint.handler(
                    self._service, self._viewer, **endpoint.parameters.arguments(given.items())
                )
                return reply
        raise LookupError(f"no route answers {method} {path}")
