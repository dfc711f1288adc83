"""Connection URLs as hosted databases hand them out, made fit for asyncpg."""

from __future__ import annotations

from urllib.parse import parse_qsl, urlencode

# These tell a client how to connect. asyncpg would send them to the server as settings, and the login would fail.
_CLIENT_OPTIONS = frozenset(
    (
        *("connect_timeout", "channel_binding", "require_auth", "requirepeer", "hostaddr", "servicefile"),
        *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"),
        *("sslsni", "sslcompression", "sslcertmode", "sslcrldir", "sslkeylogfile", "gssencmode", "gssdelegation"),
        *("load_balance_hosts", "fallback_application_name", "min_protocol_version", "max_protocol_version"),
        *("oauth_issuer", "oauth_client_id", "oauth_client_secret", "oauth_scope"),
        *("scram_client_key", "scram_server_key", "ssl", "requiressl"),
        *("client_encoding", "replication"),  # The server knows these two, but asyncpg works with neither.
        # Those that Prisma, Supabase, Vercel and node-postgres add.
        *("pgbouncer", "supa", "workaround", "schema", "connection_limit", "pool_timeout", "socket_timeout"),
        *("sslaccept", "statement_cache_size", "uselibpqcompat"),
    )
)


def options_of(url: str) -> dict[str, str]:
    """The URL's query. libpq reads `ssl=true` and `requiressl=1` as `sslmode=require`."""
    options = dict(parse_qsl(url.partition("?")[2].partition("#")[0]))
    demands_tls = options.get("ssl") == "true" or options.get("requiressl") == "1"
    return {"sslmode": "require", **options} if demands_tls else options


def for_asyncpg(url: str) -> str:
    options = {name: value for name, value in options_of(url).items() if name not in _CLIENT_OPTIONS}
    return f"{url.partition('?')[0]}?{urlencode(options)}"
