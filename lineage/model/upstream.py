"""An engine behind the gateway."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from lineage.model.names import Dialect, TableName, dotted, split_dotted

_DEFAULT_PORTS = {"http": 8080, "https": 443}


@dataclass(frozen=True, slots=True)
class Upstream:
    name: str
    dialect: Dialect
    url: str = field(repr=False)  # the server, and the login with which the gateway reads its catalog
    catalogs: Mapping[str, str] = field(default_factory=dict)  # Trino catalog to the `upstream.database` behind it
    ca_file: str | None = None  # verifies the server's certificate

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or "localhost"

    @property
    def port(self) -> int:
        url = urlsplit(self.url)
        return url.port or _DEFAULT_PORTS.get(url.scheme, 5432)

    def dataset(self, table: TableName) -> str:
        """The table's name in records and in the graph, the same whichever engine touched it."""
        if mapped := self.catalogs.get(table.database):
            return dotted(*split_dotted(mapped), table.schema, table.name)
        return dotted(self.name, *table)
