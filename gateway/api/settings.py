"""Settings of the HTTP API."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ApiSettings:
    listen: tuple[str, int] = ("127.0.0.1", 8000)
    tls_certificate: str | None = None  # with a certificate, the API speaks HTTPS only
    tls_key: str | None = None  # may be left out when the certificate's file holds the key
    public_url: str | None = None  # as clients reach the API, where a proxy changes its scheme or host
    public_metrics: bool = False  # /metrics needs no token
    wait_seconds: float = 2.0  # how long a read waits for the recorder to catch up

    def __post_init__(self) -> None:
        if self.tls_key and not self.tls_certificate:
            raise ValueError("tls_key needs tls_certificate")
        if self.public_url and not self.public_url.lower().startswith(("https://", "http://")):
            raise ValueError("public_url must start with https:// or http://")
        if self.wait_seconds < 0:
            raise ValueError("wait_seconds cannot be negative")
