"""Settings of one Trino listener."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class TrinoSettings:
    listen: tuple[str, int] = ("127.0.0.1", 8543)
    tls_certificate: str | None = None  # with a certificate, the listener speaks HTTPS only
    tls_key: str | None = None  # may be left out when the certificate's file holds the key
    # Forwarded and X-Forwarded-*: send none, send the gateway's own, or pass on those of a load balancer in front.
    forwarded_headers: Literal["drop", "send", "pass"] = "drop"
    keep_host: bool = True  # false sends the engine's own name as Host, for a load balancer that routes by it
    principal_field: str = "sub"  # the claim of a bearer token that names the login, as in Trino's principal-field
    max_connections: int = 10_000
    connect_seconds: float = 10.0  # seconds to reach the engine
    handshake_seconds: float = 10.0  # seconds for a client to send its headers, and between two pieces of its body
    abandon_seconds: float = 330.0  # seconds without a poll; keep it above Trino's query.client.timeout
    keepalive_seconds: float = 30.0  # after which a peer that has gone dark is given up, on either leg

    def __post_init__(self) -> None:
        if self.tls_key and not self.tls_certificate:
            raise ValueError("tls_key needs tls_certificate")
        if not self.principal_field:
            raise ValueError("principal_field must name a claim")
        for name in ("max_connections", "connect_seconds", "handshake_seconds", "abandon_seconds"):
            if getattr(self, name) <= 0:
                raise ValueError(f"{name} must be more than 0")
        if not 4 <= self.keepalive_seconds <= 32_767:
            raise ValueError("keepalive_seconds must be from 4 to 32767")
