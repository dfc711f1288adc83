"""An engine behind the gateway."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from lineage.model.libpq_urls import options_of
from lineage.model.names import Dialect, TableName, dotted, split_dotted

_DEFAULT_PORTS = {"http": 8080, "https": 443}
TARGET_SESSION_ATTRS = ("any", "read-write", "read-only", "primary", "standby", "prefer-standby")


class Host(NamedTuple):
    name: str
    port: int


@lru_cache(maxsize=64)  # An export asks for the host of every record.
def hosts_in(url: str) -> tuple[Host, ...]:
    """libpq's URLs may name several: `postgresql://a:5432,b:5433/shop`. Raises ValueError for a bad port."""
    scheme, _, rest = url.partition("://")
    authority = re.split("[/?#]", rest, maxsplit=1)[0].rpartition("@")[2]
    usual = _DEFAULT_PORTS.get(scheme.lower(), 5432)
    each = (urlsplit(f"//{address}") for address in authority.split(","))
    return tuple(Host(one.hostname or "", usual if one.port is None else one.port) for one in each)


@dataclass(frozen=True, slots=True)
class Upstream:
    name: str
    dialect: Dialect
    url: str = field(repr=False)  # the server, and the login with which the gateway reads its catalog
    catalogs: Mapping[str, str] = field(default_factory=dict)  # Trino catalog to the `upstream.database` behind it
    ca_file: str | None = None  # verifies the server's certificate
    catalog_connections: int = 4  # the most that the gateway opens to PostgreSQL for catalogs and the watcher of stamps

    def __post_init__(self) -> None:
        if self.catalog_connections < 1:
            raise ValueError("catalog_connections must be at least 1")

    @property
    def hosts(self) -> tuple[Host, ...]:
        """In the order in which they are tried."""
        return tuple(Host(name or "localhost", port) for name, port in hosts_in(self.url))

    @property
    def servers(self) -> tuple[str, ...]:
        """Each host as `name:port`."""
        return tuple(f"{name}:{port}" for name, port in self.hosts)

    @property
    def host(self) -> str:
        """The first host. It names the upstream in exports, whichever one serves."""
        return self.hosts[0].name

    @property
    def port(self) -> int:
        return self.hosts[0].port

    @property
    def options(self) -> dict[str, str]:
        """The URL's query, such as `sslmode`."""
        return options_of(self.url)

    @property
    def target_session_attrs(self) -> str:
        """Which kind of server is wanted among `hosts`, in libpq's words."""
        return self.options.get("target_session_attrs", "any")

    def dataset(self, table: TableName) -> str:
        """The table's name in records and in the graph, the same whichever engine touched it."""
        if mapped := self.catalogs.get(table.database):
            return dotted(*split_dotted(mapped), table.schema, table.name)
        return dotted(self.name, *table)
