"""TLS towards clients, and its failures on either leg in plain words."""

from __future__ import annotations

import re
import ssl
from dataclasses import dataclass
from pathlib import Path

from gateway.postgres.settings import PostgresSettings
from lineage.model.tls import ALPN

_CERTIFICATE = re.compile(f"{ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", re.DOTALL)


@dataclass(frozen=True, slots=True)
class ListenerTls:
    context: ssl.SSLContext
    certificate: bytes  # DER, to compare with the server's


def listener_tls(settings: PostgresSettings) -> ListenerTls | None:
    if not settings.tls_certificate:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols([ALPN])
    context.num_tickets = 0  # like the server: its clients never resume a session
    try:
        # Without a password, OpenSSL would ask for that of an encrypted key on the terminal.
        context.load_cert_chain(settings.tls_certificate, settings.tls_key, password="")
        chain = _CERTIFICATE.findall(Path(settings.tls_certificate).read_text("latin-1"))
    except OSError as error:
        files = " and ".join(filter(None, (settings.tls_certificate, settings.tls_key)))
        raise OSError(f"cannot load a PEM certificate and its unencrypted key from {files}: {cause(error)}") from None
    return ListenerTls(context, ssl.PEM_cert_to_DER_cert(chain[0]) if chain else b"")


def cause(error: OSError) -> str:
    """Why a socket or TLS call failed, without error numbers or OpenSSL's source lines."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate was not accepted ({error.verify_message})"
    if isinstance(error, ssl.SSLError):
        return (getattr(error, "reason", None) or "unreadable data").replace("_", " ").lower()
    if isinstance(error, TimeoutError):
        return "timed out"
    return error.strerror or str(error) or "the connection was closed"
