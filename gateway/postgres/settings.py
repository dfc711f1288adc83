"""Settings of one PostgreSQL listener. TLS towards the server is set by `sslmode` in the upstream's URL."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class PostgresSettings:
    listen: tuple[str, int] = ("127.0.0.1", 6543)
    tls_certificate: str | None = None  # PEM file; offers TLS to clients
    tls_key: str | None = None  # PEM file, unless the certificate's file holds the key
    require_tls: bool = False  # refuse clients that do not use TLS
    log_in_for_clients: bool = False  # ask for the password inside TLS, and do SCRAM with the server
    allow_passwordless: bool = False  # admit clients of other machines when the server asks for no password
    report_query_id: bool = True  # send the ParameterStatus messages `lineage.gateway` and `lineage.query_id`
    max_connections: int = 10_000
    max_handshakes: int = 1_000  # logins under way; more wait their turn
    handshake_seconds: float = 10.0  # for each step of a client's login, and for reaching the server
    keepalive_seconds: float = 30.0  # after which a peer that has gone dark is given up, on either leg

    def __post_init__(self) -> None:
        for name in ("tls_key", "require_tls", "log_in_for_clients"):
            if getattr(self, name) and not self.tls_certificate:
                raise ValueError(f"{name} needs tls_certificate")
        for name in ("max_connections", "max_handshakes", "handshake_seconds"):
            if getattr(self, name) <= 0:
                raise ValueError(f"{name} must be above 0")
        if not 4 <= self.keepalive_seconds <= 32_767:
            raise ValueError("keepalive_seconds must be from 4 to 32767")
