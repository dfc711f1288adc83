"""OpenMetadata's REST calls, and its rules for names."""

from __future__ import annotations

import re
from dataclasses import dataclass
from hashlib import md5
from urllib.parse import quote

import httpx

from lineage.export.http import Receiver
from lineage.export.naming import digest
from lineage.export.outage import ExportError
from lineage.export.settings import OpenMetadataSettings
from lineage.model.execution import Json

_LONGEST_NAME = 256
_RESERVED = {"::": "colon", ">": "arrow", '"': "quote", "\n": "newline", "\r": "carriage_return", "\t": "tab"}
_ANY_RESERVED = re.compile("|".join(_RESERVED))


class Missing(Exception):
    """An entity is not in OpenMetadata, or not yet."""


class NotAllowed(ExportError):
    """The token is valid, and its bot may not create this kind of entity."""


def entity_name(name: str) -> str:
    """A name as OpenMetadata's own ingestion stores it."""
    name = _ANY_RESERVED.sub(lambda match: f"__reserved__{_RESERVED[match[0]]}__", name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 13]}_{digest(name)}"


def full_name(*names: str) -> str:
    return ".".join(f'"{name}"' if "." in name else name for name in map(entity_name, names))


@dataclass(frozen=True, slots=True)
class Table:
    id: str
    name: str  # the full one
    columns: tuple[str, ...]

    @property
    def reference(self) -> Json:
        return {"id": self.id, "type": "table"}

    def column(self, name: str) -> str | None:
        """A column's full name. Trino folds the case of names that other engines keep."""
        name = entity_name(name)
        matches = [name] if name in self.columns else [each for each in self.columns if each.lower() == name.lower()]
        return f"{self.name}.{full_name(*matches)}" if len(matches) == 1 else None


class Api:
    def __init__(self, settings: OpenMetadataSettings) -> None:
        self._receiver = Receiver("openmetadata", settings)
        self._last_edge: tuple[Table, Table] | None = None  # the last that was written

    def table(self, name: str) -> Table | None:
        found = self._get(f"/tables/name/{quote(name, safe='')}?fields=columns")
        if found is None:
            return None
        columns = tuple(column["name"] for column in found.get("columns") or ())
        return Table(found["id"], found.get("fullyQualifiedName") or name, columns)

    def edge(self, source: Table, target: Table) -> Json | None:
        """The edge's details, which may be empty. None if there is no edge."""
        found = self._get(f"/lineage/getLineageEdge/{source.id}/{target.id}")
        return None if found is None else found.get("edge") or {}

    def put_edge(self, source: Table, target: Table, details: Json) -> None:
        """Replaces all that the edge held."""
        edge = {"fromEntity": source.reference, "toEntity": target.reference, "lineageDetails": details}
        if self._receiver.request("PUT", "/lineage", {"edge": edge}, expect=(404,)).status_code == 404:
            raise Missing(f"{source.name}, {target.name} or their pipeline")
        self._last_edge = source, target

    def ensure_service(self, kind: str, name: str, service_type: str) -> None:
        """A PUT of a service that exists would replace what its owner has set, and needs a right that few bots have.

        A service depends on nothing, so a 404 for a new one means a wrong URL.
        """
        collection = f"services/{kind}Services"
        if self._get(f"/{collection}/name/{quote(name, safe='')}") is None:
            self._put(collection, {"name": name, "serviceType": service_type})

    def put(self, collection: str, body: Json) -> str:
        """Create or update an entity, and give its id."""
        response = self._put(collection, body, expect=(404,))
        if response.status_code == 404:
            raise Missing(f"the parent of a new entry in {collection}")
        return str(self._receiver.json(response)["id"])

    def rewrite_last_edge(self) -> bool:
        """Shows that the server takes writes, and changes nothing. False if there is no edge to show it with."""
        if self._last_edge is None or (details := self.edge(*self._last_edge)) is None:
            return False
        try:
            self.put_edge(*self._last_edge, details)
        except Missing:
            return False
        return True

    def add_query(self, body: Json) -> None:
        """A text has one entity, and a second PUT would replace its tables. So a known query only gains tables."""
        checksum = md5(body["query"].encode(), usedforsecurity=False).hexdigest()
        path = f"/queries/name/{quote(full_name(body['service'], checksum), safe='')}"
        if (known := self._get(path)) is None:
            status = self._receiver.request("PUT", "/queries", body, expect=(404, 409)).status_code
            if status == 404:
                raise Missing("a table or the pipeline of a query")
            known = self._get(path) if status == 409 else None  # Still none if another service owns the text.
        if known is not None:
            self._receiver.request("PUT", f"/queries/{known['id']}/usage", body["queryUsedIn"], expect=(404,))

    def close(self) -> None:
        self._receiver.close()

    def _put(self, collection: str, body: Json, expect: tuple[int, ...] = ()) -> httpx.Response:
        response = self._receiver.request("PUT", f"/{collection}", body, expect=(403, *expect))
        if response.status_code == 403:
            advice = "lineage-bot may not, so give openmetadata.token the token of ingestion-bot"
            raise NotAllowed(f"OpenMetadata answers 403 Forbidden to a new entry in {collection}; {advice}")
        return response

    def _get(self, path: str) -> Json | None:
        response = self._receiver.request("GET", path, expect=(404,))
        return None if response.status_code == 404 else self._receiver.json(response)
