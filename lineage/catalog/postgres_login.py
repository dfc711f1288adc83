"""Log in to a PostgreSQL upstream as its URL says. The URL is libpq's, and asyncpg understands only part of that."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

import asyncpg

from lineage.model.libpq_urls import for_asyncpg
from lineage.model.tls import postgres_tls
from lineage.model.upstream import Host, Upstream

_CONNECT_SECONDS = 5
_QUERY_SECONDS = 60
_SILENT_SECONDS = 30  # how long a host that gave no answer is tried last

_silent_until: dict[Host, float] = {}


def home_database(upstream: Upstream) -> str:
    """The database that the URL names."""
    return upstream.options.get("dbname") or unquote(urlsplit(upstream.url).path.lstrip("/")) or "postgres"


async def connect(upstream: Upstream, database: str, name: str, query_seconds: float | None = _QUERY_SECONDS) -> Any:
    """An asyncpg connection with the URL's login, and `name` as its application_name.

    The hosts are tried one by one, since asyncpg has one timeout for them all, which a silent host would use up.
    """
    wrong_kind: Exception | None = None
    failure: Exception = ConnectionError("the URL names no host")
    for host, wanted in _candidates(upstream):
        try:
            return await asyncpg.connect(
                for_asyncpg(upstream.url),
                host=host.name,
                port=host.port,
                database=database,
                target_session_attrs=wanted,
                ssl=postgres_tls(upstream),
                timeout=_connect_seconds(upstream),
                command_timeout=query_seconds,
                statement_cache_size=0,  # for PgBouncer
                server_settings={"application_name": name},
            )
        except asyncpg.TargetServerAttributeNotMatched:
            wrong_kind = ConnectionError(f"no host that answers is {upstream.target_session_attrs}")
        except (OSError, asyncpg.CannotConnectNowError) as error:
            failure = error
            if isinstance(error, TimeoutError):
                _silent_until[host] = time.monotonic() + _SILENT_SECONDS
    raise wrong_kind or failure  # In a failover, the news is that no standby has been promoted yet.


def _candidates(upstream: Upstream) -> Iterator[tuple[Host, str]]:
    """Each host, with the kind of server that it has to be."""
    wanted, present = upstream.target_session_attrs, time.monotonic()
    silent = [host for host in upstream.hosts if _silent_until.get(host, 0) > present]
    for hosts in ([host for host in upstream.hosts if host not in silent], silent):
        for kind in ("standby", "any") if wanted == "prefer-standby" else (wanted,):
            yield from ((host, kind) for host in hosts)


def _connect_seconds(upstream: Upstream) -> int:
    """To libpq, zero means for ever. Recording cannot wait that long."""
    given = upstream.options.get("connect_timeout", "")
    return (int(given) if given.isdecimal() else 0) or _CONNECT_SECONDS
