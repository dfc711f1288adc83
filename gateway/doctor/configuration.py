"""Settings that load, but would not do what their author meant."""

from __future__ import annotations

import os
import ssl
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509

from gateway.api.settings import ApiSettings
from gateway.config import unused_variables
from gateway.doctor.findings import Finding, fault, ok, warning
from gateway.errors import one_line
from gateway.postgres.settings import PostgresSettings
from gateway.settings import Settings, show_address
from gateway.tokens import STRONG_SECRET_LENGTH
from gateway.trino.settings import TrinoSettings
from lineage.store.store import file_of

_RENEWAL_TIME = timedelta(days=14)


def check(settings: Settings) -> Iterator[Finding]:
    yield ok("Every key is known, and has a valid value.")
    if not settings.upstreams:
        yield fault("There is no upstream.", "Give --postgres URL, --trino URL, or [upstreams.NAME] in --config.")
    if not settings.enabled:
        yield warning("Recording is turned off.", "Remove `enabled = false`.")
    for name in unused_variables(settings, os.environ):
        yield warning(f"{name} is not a setting, and has no effect.", "Unset it.")
    yield from _secret(settings)
    for name, listener in settings.upstreams.items():
        yield from _listener(f"upstreams.{name}", listener.relay)
    yield from _listener("api", settings.api)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _secret(settings: Settings) -> Iterator[Finding]:
    secret, mend = settings.jwt.secret, f"Set LINEAGE_JWT_SECRET to at least {STRONG_SECRET_LENGTH} random characters."
    if secret and len(secret) < STRONG_SECRET_LENGTH:
        yield warning("The JWT secret is short enough to be guessed.", mend)
    if not secret and file_of(settings.store_location) is None:
        yield warning("Each gateway of this store would make its own JWT secret, and refuse the others' tokens.", mend)


def _listener(section: str, listener: PostgresSettings | TrinoSettings | ApiSettings) -> Iterator[Finding]:
    if listener.tls_certificate:
        yield _certificate(section, listener.tls_certificate, listener.tls_key)
    elif not is_loopback(listener.listen[0]):
        yield warning(
            f"[{section}] takes other machines' credentials on {show_address(listener.listen)} without TLS.",
            "Set its tls_certificate and tls_key, unless TLS ends in front of it or you trust the network.",
        )


def _certificate(section: str, file: str, key: str | None) -> Finding:
    try:
        # Without a password, OpenSSL would ask for that of an encrypted key on the terminal.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(file, key, password="")
        expiry = x509.load_pem_x509_certificate(Path(file).read_bytes()).not_valid_after_utc
    except (OSError, ValueError) as error:
        cause = "they are not a pair" if isinstance(error, ssl.SSLError | ValueError) else one_line(error)
        files = f"{file} and {key}" if key else file
        return fault(
            f"The certificate and key of [{section}], in {files}, cannot be loaded: {cause}.",
            "Point tls_certificate and tls_key at a PEM certificate and its unencrypted key, readable by this user.",
        )
    left, renew = expiry - datetime.now(UTC), f"Replace {file}, and send the gateway SIGUSR1."
    if left < timedelta(0):
        return fault(f"The certificate of [{section}] expired on {expiry:%Y-%m-%d}.", renew)
    if left < _RENEWAL_TIME:
        return warning(f"The certificate of [{section}] expires on {expiry:%Y-%m-%d}.", renew)
    return ok(f"The certificate of [{section}] is valid until {expiry:%Y-%m-%d}.")
