"""A PostgreSQL upstream: each of its hosts, the catalog's login, and what clients' logins will meet."""

from __future__ import annotations

import asyncio
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import asyncpg

from gateway.doctor.configuration import is_loopback
from gateway.doctor.findings import Finding, fault, ok, warning
from gateway.errors import one_line
from gateway.postgres.settings import PostgresSettings
from gateway.postgres.tls import cause, listener_tls
from gateway.settings import Listener, Settings, show_address
from lineage.catalog.postgres_login import connect, home_database
from lineage.model.tls import postgres_tls
from lineage.model.upstream import Host, Upstream

_SECONDS = 5
_SKEW_SECONDS = 10
_SSL_REQUEST = bytes.fromhex("0000000804d2162f")
_FACTS = """
SELECT current_setting('server_version'), quote_ident(current_user), current_setting('is_superuser') = 'on',
  has_column_privilege('pg_catalog.pg_proc', 'prosrc', 'SELECT'),
  ARRAY(SELECT quote_ident(datname) FROM pg_catalog.pg_database
        WHERE datallowconn AND NOT datistemplate AND NOT has_database_privilege(oid, 'CONNECT') ORDER BY 1),
  current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
    - (SELECT sum(numbackends)::int - 1 FROM pg_catalog.pg_stat_database),
  extract(epoch FROM clock_timestamp())::float8
"""
_LOGIN_ERRORS = (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
_MENDS = {  # by SQLSTATE
    "28P01": "Give the password in the URL, in PGPASSWORD or in ~/.pgpass. Percent-encode it in a URL.",
    "28000": "Create the role with LOGIN, and admit this machine in pg_hba.conf. If that demands TLS, add sslmode.",
    "3D000": "Name a database that exists at the end of the URL.",
    "42501": "Grant the role CONNECT on the database.",
    "42704": "Take that option out of the URL.",
    "53300": "Raise the server's max_connections, or the role's CONNECTION LIMIT.",
}


@dataclass(frozen=True, slots=True)
class _Server:
    version: str
    login: str  # quoted for SQL, as the databases are
    superuser: bool
    reads_routines: bool
    closed_databases: list[str]
    free_connections: int
    clock: float
    is_gateway: bool


def check(listener: Listener, settings: Settings) -> Iterator[Finding]:
    upstream, relay = listener.upstream, listener.relay
    assert isinstance(relay, PostgresSettings)
    try:
        tls = postgres_tls(upstream)
    except OSError as error:
        yield fault(f"TLS cannot be set up: {one_line(error)}.", "Correct sslmode in the URL, or ca_file.")
        return
    reached = False
    for host in upstream.hosts:
        try:
            certificate = _greet(host, tls)
        except (OSError, UnicodeError) as error:
            yield _unreachable(host, error)
        else:
            reached = True
            yield ok(f"{show_address(host)} answers{', and its certificate is trusted' if tls else ''}.")
            yield from _scram(relay, certificate)
    if reached:
        yield from _plain_text(upstream, tls)
        yield from _login(upstream)


def _greet(host: Host, tls: ssl.SSLContext | None) -> bytes | None:
    """The server's certificate, if TLS is to be used."""
    with socket.create_connection(host, _SECONDS) as connection:
        connection.sendall(_SSL_REQUEST)
        answer = connection.recv(1)
        if answer not in (b"S", b"N"):
            raise OSError("what answers there is not PostgreSQL")
        if tls is None:
            return None
        if answer == b"N":
            raise OSError("it offers no TLS, which the URL demands")
        with tls.wrap_socket(connection, server_hostname=host.name) as secured:
            return secured.getpeercert(binary_form=True)


def _unreachable(host: Host, error: OSError | UnicodeError) -> Finding:
    mend = "Check the URL's host, port and sslmode, the server's listen_addresses, and any firewall."
    if isinstance(error, ssl.SSLCertVerificationError):
        mend = "Give its authority, or its own certificate, as ca_file. sslmode=verify-ca leaves the name unchecked."
    reason = cause(error) if isinstance(error, OSError) else "not a host name"
    return fault(f"Cannot reach {show_address(host)}: {reason}.", mend)


def _scram(relay: PostgresSettings, certificate: bytes | None) -> Iterator[Finding]:
    with suppress(OSError):  # The check of the settings reports a certificate that cannot be loaded.
        ours = listener_tls(relay)
        if certificate and ours and ours.certificate != certificate and not relay.log_in_for_clients:
            yield fault(
                "SCRAM logins would fail, because the two legs have TLS with different certificates.",
                "Set log_in_for_clients = true, or give the gateway the database's own certificate and key.",
            )


def _plain_text(upstream: Upstream, tls: ssl.SSLContext | None) -> Iterator[Finding]:
    if tls is None and not all(is_loopback(host.name) for host in upstream.hosts):
        yield warning(
            "Clients' traffic would reach the server without TLS.",
            "Add sslmode=verify-full to the URL, unless you trust the network.",
        )
    if upstream.options.get("channel_binding") == "require":
        yield warning(
            "The catalog's login does not use channel binding, although the URL asks for it.",
            "Keep sslmode at require or above: the gateway then verifies the server's certificate in its place.",
        )


def _login(upstream: Upstream) -> Iterator[Finding]:
    try:
        server = asyncio.run(_ask(upstream))
    except _LOGIN_ERRORS as error:
        # The driver's own complaints about a URL may quote a part of its password.
        reason = "the URL is not valid" if isinstance(error, ValueError) else one_line(error) or "no answer in time"
        mend = _MENDS.get(getattr(error, "sqlstate", ""), "Try the same URL with psql, from this machine.")
        yield fault(f"The catalog's login fails, so records would have no lineage: {reason}.", mend)
        return
    yield ok(f"{server.login} logs in to {home_database(upstream)}, on PostgreSQL {server.version.split()[0]}.")
    if server.is_gateway:
        yield fault("The URL leads to a gateway.", "Name the database server itself.")
    yield from _privileges(server)
    if server.free_connections <= upstream.catalog_connections:
        yield warning(
            f"The server has room for {server.free_connections} more connections, and the gateway may take "
            f"{upstream.catalog_connections}.",
            "Raise the server's max_connections, or lower catalog_connections.",
        )
    if (skew := abs(server.clock - time.time())) > _SKEW_SECONDS:
        yield warning(f"The server's clock differs from this machine's by {skew:.0f} s.", "Run NTP on both.")


def _privileges(server: _Server) -> Iterator[Finding]:
    if server.superuser:
        yield warning(
            "The catalog's login is a superuser, and needs no privilege but CONNECT.",
            "CREATE ROLE lineage_reader LOGIN PASSWORD '...'; and name that role in the URL.",
        )
    if not server.reads_routines:
        yield fault(
            "The login may not read pg_proc, so each call of a user's function, and each trigger, would be a gap.",
            f"GRANT SELECT ON pg_catalog.pg_proc TO {server.login};",
        )
    if server.closed_databases:
        names = ", ".join(server.closed_databases)
        yield warning(
            f"The login may not connect to {names}, so statements there would have no lineage.",
            f"GRANT CONNECT ON DATABASE {names} TO {server.login};",
        )


async def _ask(upstream: Upstream) -> _Server:
    connection = await connect(upstream, home_database(upstream), "lineage-gateway doctor", _SECONDS)
    try:
        is_gateway = hasattr(connection.get_settings(), "lineage.gateway")
        return _Server(*await connection.fetchrow(_FACTS), is_gateway=is_gateway)  # type: ignore[misc]
    finally:
        await connection.close(timeout=_SECONDS)
