"""Lays variables and flags over the file, and remembers where each value came from."""

from __future__ import annotations

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gateway.config.convert import KeyPath, as_table, key_paths
from gateway.config.upstreams import RELAY_SETTINGS, upstream_keys
from gateway.errors import GatewayError
from gateway.files import read_text
from gateway.settings import Settings
from lineage.model.errors import nearest
from lineage.model.names import dotted

FLAGS: dict[str, KeyPath] = {
    "postgres": ("upstreams", "postgres", "url"),
    "trino": ("upstreams", "trino", "url"),
    "postgres_listen": ("upstreams", "postgres", "listen"),
    "trino_listen": ("upstreams", "trino", "listen"),
    "api_listen": ("api", "listen"),
    "data_dir": ("data_dir",),
    "store": ("store",),
}

_PREFIX = "LINEAGE_"
# Names besides the regular LINEAGE_SECTION_KEY.
_SHORT_NAMES: dict[str, KeyPath] = {
    **{name.upper(): path for name, path in FLAGS.items()},
    "PARSE_SQL": ("analysis", "parse_sql"),
    "LITERALS": ("recorder", "literals"),
    "JWKS_URL": ("jwt", "jwks_url"),
}
_FILE_KEYS = {"data_dir", "store", "ca_file", "tls_certificate", "tls_key"}


class Layers:
    """The file's table, with each variable and flag written over it."""

    def __init__(self, file: str | None) -> None:
        self._file = file
        self._origins: dict[KeyPath, str] = {}
        self.table = _read_file(Path(file)) if file else {}

    def add_variables(self, environ: Mapping[str, str]) -> None:
        known = _variables(self._table_at(("upstreams",)))
        for name in _unknown(environ, known):
            # The environment is shared, and Kubernetes adds LINEAGE_*_PORT of its own, so only a near miss is an error.
            if meant := nearest(name.removeprefix(_PREFIX), known, cutoff=0.85):
                raise GatewayError(f"{name}: unknown variable; did you mean {_PREFIX}{meant}?")
        for name, path in known.items():
            if value := environ.get(_PREFIX + name, "").strip():
                self._set(path, value, _PREFIX + name)

    def add_flags(self, flags: Mapping[str, str | None]) -> None:
        for name, value in flags.items():
            flag = "--" + name.replace("_", "-")
            if value == "":
                raise GatewayError(f"{flag}: cannot be empty")
            if value is not None:
                self._set(FLAGS[name], value, flag)

    def upstream_tables(self) -> dict[str, dict[str, Any]]:
        """The table of each upstream.

        A container image may set LINEAGE_TRINO_LISTEN and then be run with no Trino. So a `listen` from a variable or a
        flag does not make an upstream by itself.
        """
        tables = {name: self._table_at(("upstreams", name)) for name in self._table_at(("upstreams",))}
        return {
            name: table
            for name, table in tables.items()
            if list(table) != ["listen"] or ("upstreams", name, "listen") not in self._origins
        }

    def origin(self, path: KeyPath) -> str:
        """Where the user should look for a key, or for the keys of a section."""
        for length in range(len(path), 0, -1):
            if path[:length] in self._origins:
                return self._origins[path[:length]]
        inside = [origin for keys, origin in self._origins.items() if keys[: len(path)] == path]
        if inside:
            return f"[{dotted(*path)}] (from {', '.join([self._file, *inside] if self._file else inside)})"
        return f"{self._file}: {dotted(*path)}"

    def _set(self, path: KeyPath, value: str, origin: str) -> None:
        self._table_at(path[:-1])[path[-1]] = value
        self._origins[path] = origin

    def _table_at(self, path: KeyPath) -> dict[str, Any]:
        table = self.table
        for depth, key in enumerate(path, 1):
            table[key] = as_table(table.get(key, {}), path[:depth])
            table = table[key]
        return table


def unused_variables(settings: Settings, environ: Mapping[str, str]) -> list[str]:
    return _unknown(environ, _variables(settings.upstreams))


def _unknown(environ: Mapping[str, str], known: Mapping[str, KeyPath]) -> list[str]:
    ours = (name for name in environ if name.startswith(_PREFIX) and name != "LINEAGE_CONFIG")
    return sorted(name for name in ours if name.removeprefix(_PREFIX) not in known)


def _variables(upstreams: Iterable[str]) -> dict[str, KeyPath]:
    """Each variable's name without the prefix, and the key that it sets."""
    keys = {dialect: upstream_keys(dialect) for dialect in RELAY_SETTINGS}
    paths = [path for path in key_paths(Settings) if path != ("upstreams",)]
    paths += [("upstreams", name, *key) for name in upstreams for dialect in keys for key in keys[dialect]]
    usual = [("upstreams", name, *key) for name in keys for key in keys[name]]
    names = {_variable(path): path for path in [*paths, *usual]}
    return names | {_variable(path[1:]): path for path in usual} | _SHORT_NAMES


def _variable(path: KeyPath) -> str:
    return "_".join(path).upper().replace("-", "_")


def _read_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise GatewayError(f"{path} is not valid TOML: {error}") from None
    _resolve_relative_paths(table, path.parent)
    upstreams = table.get("upstreams")
    sections = [table.get(name) for name in ("api", "openlineage", "openmetadata")]
    for section in [*sections, *(upstreams.values() if isinstance(upstreams, dict) else ())]:
        _resolve_relative_paths(section, path.parent)
    return table


def _resolve_relative_paths(table: object, directory: Path) -> None:
    """A relative path in the file starts at the file, so that every command finds the same data from anywhere."""
    if isinstance(table, dict):
        for key in _FILE_KEYS & table.keys():
            if isinstance(table[key], str) and table[key] and "://" not in table[key]:
                table[key] = str(directory / Path(table[key]).expanduser())
