"""Settings of the tokens that the API accepts, and that the `token` command makes."""

from __future__ import annotations

from dataclasses import dataclass, field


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
