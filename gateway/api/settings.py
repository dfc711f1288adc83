"""Settings of the HTTP API and of its tokens."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class ApiSettings:
    listen: tuple[str, int] = ("127.0.0.1", 8000)
    tls_certificate: str | None = None  # with a certificate, the API speaks HTTPS only
    tls_key: str | None = None  # may be left out when the certificate's file holds the key
    public_metrics: bool = False  # /metrics needs no token
    wait_seconds: float = 2.0  # how long a read waits for the recorder to catch up

    def __post_init__(self) -> None:
        if self.tls_key and not self.tls_certificate:
            raise ValueError("tls_key needs tls_certificate")
        if self.wait_seconds < 0:
            raise ValueError("wait_seconds cannot be negative")


@dataclass(frozen=True, slots=True)
class JwtSettings:
    secret: str | None = field(default=None, repr=False)  # unset, one is made and kept in the data directory
    jwks_url: str | None = None
    issuer: str | None = None
    audience: str | None = None
    tenant_claim: str = "tenant_id"  # in the identity provider's tokens
    jwks_refresh_seconds: float = 300.0  # a key that the provider withdraws is trusted for at most this long

    def __post_init__(self) -> None:
        if self.jwks_url and not self.jwks_url.lower().startswith(("https://", "http://")):
            raise ValueError("jwks_url must start with https:// or http://")
        if self.jwks_refresh_seconds <= 0:
            raise ValueError("jwks_refresh_seconds must be more than 0")
