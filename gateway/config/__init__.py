"""Reads settings. Flags override `LINEAGE_*` variables, which override the TOML file.

`sources` lays the three over one another, `convert` turns tables into dataclasses, and `upstreams` reads the engines.
"""

from __future__ import annotations

import os
from collections.abc import Mapping

from gateway.api.settings import ApiSettings
from gateway.config.convert import SettingError, build, build_listening, convert
from gateway.config.sources import FLAGS, Layers, unused_variables
from gateway.config.upstreams import build_listeners
from gateway.errors import GatewayError
from gateway.settings import Settings

__all__ = ["FLAGS", "load_settings", "unused_variables"]


def load_settings(
    file: str | None = None, flags: Mapping[str, str | None] | None = None, environ: Mapping[str, str] = os.environ
) -> Settings:
    layers = Layers(file or environ.get("LINEAGE_CONFIG"))
    try:
        layers.add_variables(environ)
        layers.add_flags(flags or {})
        host = convert(str, layers.table.get("listen_host", Settings().listen_host), ("listen_host",))
        upstreams = build_listeners(layers.upstream_tables(), host)
        api = build_listening(ApiSettings, layers.table.get("api", {}), ("api",), host)
        return build(Settings, layers.table, (), upstreams=upstreams, api=api)
    except SettingError as error:
        raise GatewayError(f"{layers.origin(error.path)}: {error}") from None
