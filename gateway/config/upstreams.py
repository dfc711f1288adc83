"""The `[upstreams.NAME]` tables. The scheme of the URL says which engine it is, and so which other keys apply."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from gateway.config.convert import KeyPath, SettingError, build, build_listening, key_paths, unknown_key
from gateway.postgres.settings import PostgresSettings
from gateway.settings import Listener
from gateway.trino.settings import TrinoSettings
from lineage.model.names import Dialect, split_dotted
from lineage.model.upstream import TARGET_SESSION_ATTRS, Upstream, hosts_in

RELAY_SETTINGS: dict[str, type[PostgresSettings | TrinoSettings]] = {
    "postgres": PostgresSettings,
    "trino": TrinoSettings,
}

_DIALECTS: dict[str, Dialect] = {"postgresql": "postgres", "postgres": "postgres", "http": "trino", "https": "trino"}
_EXAMPLES = {"postgres": "postgresql://reader@host:5432/shop", "trino": "http://reader@host:8080"}
_ENGINE_KEYS = {"postgres": ("url", "ca_file", "catalog_connections"), "trino": ("url", "ca_file", "catalogs")}


def upstream_keys(dialect: str) -> list[KeyPath]:
    return [*((key,) for key in _ENGINE_KEYS[dialect]), *key_paths(RELAY_SETTINGS[dialect])]


def build_listeners(tables: Mapping[str, dict[str, Any]], listen_host: str) -> dict[str, Listener]:
    listeners = {name: _listener(name, table, listen_host) for name, table in tables.items()}
    for name, listener in listeners.items():
        if listener.upstream.target_session_attrs not in TARGET_SESSION_ATTRS:
            known = ", ".join(TARGET_SESSION_ATTRS)
            raise SettingError(("upstreams", name, "url"), f"target_session_attrs must be one of {known}")
        for catalog, target in listener.upstream.catalogs.items():
            if len(parts := split_dotted(target)) != 2 or not all(parts):
                raise SettingError(("upstreams", name, "catalogs", catalog), "expected UPSTREAM.DATABASE")
    return listeners


def dialect_of(url: object, path: KeyPath, expected: str | None = None) -> Dialect:
    """The engine that a URL names. The errors leave the URL out, since it may hold a password."""
    example = _EXAMPLES.get(expected or "", " or ".join(_EXAMPLES.values()))
    text = url if isinstance(url, str) else ""
    dialect = _DIALECTS.get(text.partition("://")[0].lower())
    try:
        hosts = hosts_in(text)
    except ValueError:
        raise SettingError(path, "the URL's host or port is not valid; percent-encode a password") from None
    if dialect is None or expected not in (None, dialect) or not all(host.name and host.port for host in hosts):
        raise SettingError(path, f"expected a URL such as {example}")
    if dialect == "trino" and len(hosts) > 1:
        raise SettingError(path, "a Trino URL names one coordinator")
    return dialect


def _listener(name: str, table: dict[str, Any], listen_host: str) -> Listener:
    path = ("upstreams", name)
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise SettingError(path, "an upstream's name may hold letters, digits, `_` and `-`")
    if "url" not in table:
        _check_keys(table, path, [key for dialect in RELAY_SETTINGS for key in upstream_keys(dialect)])
        raise SettingError(path, "needs `url`")
    dialect = dialect_of(table["url"], (*path, "url"), name if name in RELAY_SETTINGS else None)
    _check_keys(table, path, upstream_keys(dialect))
    engine = {key: value for key, value in table.items() if key in _ENGINE_KEYS[dialect]}
    relay = {key: value for key, value in table.items() if key not in engine}
    return Listener(
        build(Upstream, engine, path, name=name, dialect=dialect),
        build_listening(RELAY_SETTINGS[dialect], relay, path, listen_host),
    )


def _check_keys(table: dict[str, Any], path: KeyPath, known: list[KeyPath]) -> None:
    for key in table:
        if key not in {keys[0] for keys in known}:
            raise unknown_key((*path, key), known)
