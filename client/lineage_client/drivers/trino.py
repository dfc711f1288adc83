"""Trino's Python client, which posts every statement from one method."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

import trino.client

from lineage_client.drivers.patches import Patches, logger, prefix_text

ANNOUNCEMENT = "X-Lineage-Gateway"  # the header that a gateway adds to the reply to `GET /v1/info`

_INFO_PATH = "/v1/info"
_MAX_QUERY_LENGTH = 1_000_000  # Trino's default for `query.max-length`
_PROBE_TIMEOUT_SECONDS = 2
_TRUSTED_FOR_SECONDS = 60


class _Probe(NamedTuple):
    is_gateway: bool
    expires: float


_probes: dict[str, _Probe] = {}


def install(patches: Patches) -> None:
    patches.label_argument(trino.client.TrinoRequest, "post", "sql", _is_gateway, _prefix)


def _prefix(comment: str, sql: Any) -> Any:
    if isinstance(sql, str) and len(sql) <= _MAX_QUERY_LENGTH < len(comment) + len(sql):
        logger.warning("A statement was sent without its labels, which would have made it too long for Trino.")
        return sql
    return prefix_text(comment, sql)


def _is_gateway(request: Any) -> bool:
    """HTTP has no login at which a gateway could announce itself, so the address is asked ahead of a statement."""
    url = request.get_url(_INFO_PATH)
    probe = _probes.get(url)
    if probe is None or probe.expires < time.monotonic():
        try:
            probe = _probes[url] = _Probe(announces_gateway(request), time.monotonic() + _TRUSTED_FOR_SECONDS)
        except Exception:
            if probe is None:
                raise
    return probe.is_gateway


def announces_gateway(request: Any) -> bool:
    options = {"timeout": _PROBE_TIMEOUT_SECONDS, "allow_redirects": False, "proxies": trino.client.PROXIES}
    reply = request._http_session.get(request.get_url(_INFO_PATH), **options)
    if reply.status_code >= 500:  # A load balancer may be answering for a gateway that is restarting.
        reply.raise_for_status()
    return ANNOUNCEMENT in reply.headers
