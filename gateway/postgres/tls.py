"""TLS contexts for the two legs."""

from __future__ import annotations

import re
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from gateway.postgres.settings import PostgresSettings
from lineage.model.upstream import Upstream

ALPN = "postgresql"
_PLAIN_MODES = ("disable", "allow", "prefer")
_TLS_MODES = ("require", "verify-ca", "verify-full")
_CERTIFICATE = re.compile(f"{ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", re.DOTALL)


@dataclass(frozen=True, slots=True)
class ListenerTls:
    context: ssl.SSLContext
    certificate: bytes  # DER, to compare with the server's


@dataclass(frozen=True, slots=True)
class UpstreamTls:
    context: ssl.SSLContext
    direct: bool  # no SSLRequest first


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


def upstream_tls(upstream: Upstream) -> UpstreamTls | None:
    """Unlike libpq, `require` verifies the certificate and its name: every client's login travels on this leg."""
    options = dict(parse_qsl(urlsplit(upstream.url).query))
    roots = upstream.ca_file or options.get("sslrootcert")
    mode = options.get("sslmode", "prefer")
    if mode not in _PLAIN_MODES + _TLS_MODES:
        raise OSError(f"sslmode of upstream {upstream.name} must be one of {', '.join(_PLAIN_MODES + _TLS_MODES)}")
    if mode == "disable" or (mode in _PLAIN_MODES and not roots):
        return None
    try:
        context = ssl.create_default_context(cafile=None if roots == "system" else roots)
    except OSError as error:
        raise OSError(f"cannot load the certificate authorities in {roots}: {cause(error)}") from None
    context.check_hostname = mode != "verify-ca"
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # on from Python 3.13; refuses certificates that libpq accepts
    context.set_alpn_protocols([ALPN])
    return UpstreamTls(context, direct=options.get("sslnegotiation") == "direct")


def cause(error: OSError) -> str:
    """Why a socket or TLS call failed, without error numbers or OpenSSL's source lines."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate was not accepted ({error.verify_message})"
    if isinstance(error, ssl.SSLError):
        return (getattr(error, "reason", None) or "unreadable data").replace("_", " ").lower()
    if isinstance(error, TimeoutError):
        return "timed out"
    return error.strerror or str(error) or "the connection was closed"
