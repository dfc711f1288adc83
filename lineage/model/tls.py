"""How a PostgreSQL upstream's URL asks for TLS, read alike by the relay and the catalog's reader."""

from __future__ import annotations

import ssl

from lineage.model.upstream import Upstream

ALPN = "postgresql"
_PLAIN_MODES = ("disable", "allow", "prefer")
_MODES = (*_PLAIN_MODES, "require", "verify-ca", "verify-full")


def postgres_tls(upstream: Upstream) -> ssl.SSLContext | None:
    """None if TLS is not demanded. Unlike libpq's, `require` verifies: every client's login travels on this leg."""
    options = upstream.options
    roots, mode = upstream.ca_file or options.get("sslrootcert"), options.get("sslmode", "prefer")
    if mode not in _MODES:
        raise OSError(f"sslmode of upstream {upstream.name} must be one of {', '.join(_MODES)}")
    if mode == "disable" or (mode in _PLAIN_MODES and not roots):
        return None
    try:
        context = ssl.create_default_context(cafile=None if roots == "system" else roots)
    except OSError as error:
        reason = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise OSError(f"cannot load the certificate authorities in {roots}: {reason}") from None
    context.check_hostname = mode != "verify-ca"
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # on from Python 3.13; refuses certificates that libpq accepts
    context.set_alpn_protocols([ALPN])
    return context


def is_direct(upstream: Upstream) -> bool:
    """TLS starts at once, with no SSLRequest."""
    return upstream.options.get("sslnegotiation") == "direct"
