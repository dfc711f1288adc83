"""Starts a throwaway Trino server on loopback."""

from __future__ import annotations

import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import trino

from gateway.demo.packages import fetch
from gateway.demo.postgres import PostgresServer
from gateway.demo.process import free_port, get_json, running, scratch_directory

Properties = Mapping[str, str]

_VERSION = 434
_TPCH = {"tpch": {"connector.name": "tpch", "tpch.column-naming": "STANDARD"}}
_JAVA_OPTIONS = (
    "-Xmx3G",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Djdk.attach.allowAttachSelf=true",
    "-Dnode.environment=demo",
    "-Dnode.id=n1",
    "-Dnode.internal-address=127.0.0.1",
    "-Dnode.bind-ip=127.0.0.1",
    "-Dconfig=etc/config.properties",
)


@dataclass(frozen=True, slots=True)
class TrinoServer:
    port: int
    host: str = "127.0.0.1"

    def url(self, user: str | None = None) -> str:
        return f"http://{user}@{self.host}:{self.port}" if user else f"http://{self.host}:{self.port}"


def trino_prefix() -> Path:
    """Holds `bin/java`, and the server under `opt/trino-server`."""
    return fetch("trino-server", _VERSION)


def postgres_catalog(server: PostgresServer, database: str) -> Properties:
    """A Trino catalog that is one database of a PostgreSQL server."""
    return {
        "connector.name": "postgresql",
        "connection-url": f"jdbc:postgresql://{server.host}:{server.port}/{database}",
        "connection-user": "postgres",
        "connection-password": server.password,
    }


@contextmanager
def start_trino(
    catalogs: Mapping[str, Properties],
    *,
    port: int | None = None,
    settings: Properties | None = None,
    files: Mapping[str, str] | None = None,
) -> Iterator[TrinoServer]:
    """Run a new server, with `tpch` and these catalogs, until the block ends.

    `settings` go in `config.properties`, and `files` beside it.
    """
    prefix = trino_prefix()
    home = prefix / "opt" / "trino-server"
    server = TrinoServer(port or free_port())
    catalogs = {**_TPCH, **catalogs}
    with scratch_directory("trino") as directory:
        (directory / "etc" / "catalog").mkdir(parents=True)
        (directory / "plugin").mkdir()
        for plugin in {"password-authenticators", *(catalog["connector.name"] for catalog in catalogs.values())}:
            (directory / "plugin" / plugin).symlink_to(home / "plugin" / plugin)
        etc = {
            "config.properties": _properties({**_coordinator(server, directory), **(settings or {})}),
            **{f"catalog/{name}.properties": _properties(catalog) for name, catalog in catalogs.items()},
            **(files or {}),
        }
        for name, text in etc.items():
            (directory / "etc" / name).write_text(text)
        command = [str(prefix / "bin" / "java"), "-cp", f"{home}/lib/*", *_JAVA_OPTIONS, "io.trino.server.TrinoServer"]
        with running("Trino", command, directory, ready=lambda: _ready(server), stop_signal=signal.SIGKILL):
            yield server


def _coordinator(server: TrinoServer, directory: Path) -> Properties:
    return {
        "coordinator": "true",
        "node-scheduler.include-coordinator": "true",
        "http-server.http.port": str(server.port),
        "http-server.log.enabled": "false",
        "discovery.uri": server.url(),
        "plugin.dir": str(directory / "plugin"),
    }


def _properties(values: Properties) -> str:
    return "".join(f"{key}={value}\n" for key, value in values.items())


def _ready(server: TrinoServer) -> bool:
    """For some seconds after it says that it has started, Trino finds no node on which to scan a table."""
    if get_json(f"{server.url()}/v1/info").get("starting") is not False:
        return False
    try:
        with trino.dbapi.connect(server.host, server.port, user="launcher") as connection:  # type: ignore[no-untyped-call]
            connection.cursor().execute("SELECT * FROM tpch.tiny.region").fetchall()
    except trino.exceptions.TrinoQueryError:
        return False
    return True
