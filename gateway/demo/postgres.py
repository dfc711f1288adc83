"""Starts a throwaway PostgreSQL server on loopback."""

from __future__ import annotations

import os
import pwd
import re
import secrets
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gateway.demo.packages import fetch
from gateway.demo.process import free_port, last_lines, running, scratch_directory
from gateway.errors import GatewayError

_OLDEST = 15
_NEWEST = 18
_INSTALL_DIRECTORIES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql@*/bin",
    "usr/local/opt/postgresql@*/bin",
)
_SETTINGS = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "fsync": "off"}


@dataclass(frozen=True, slots=True)
class PostgresServer:
    port: int
    password: str  # of the superuser `postgres`
    host: str = "127.0.0.1"

    def url(self, database: str = "postgres", user: str = "postgres", password: str | None = None) -> str:
        return f"postgresql://{user}:{password or self.password}@{self.host}:{self.port}/{database}"


def postgres_binaries(version: int | None = None) -> Path:
    """The directory that holds `initdb`, `psql` and the rest: an installed one if there is one, else a fetched one."""
    installed = {_major_version(directory): directory for directory in _installed()}
    wanted = version or max(installed, default=0)
    if wanted >= _OLDEST and wanted in installed:
        return installed[wanted]
    return fetch("postgresql", version or _NEWEST) / "bin"


@contextmanager
def start_postgres(
    version: int | None = None,
    *,
    port: int | None = None,
    password: str | None = None,
    settings: Mapping[str, str] | None = None,
    hba: str = "host all all 127.0.0.1/32 scram-sha-256",
    files: Mapping[str, bytes] | None = None,
) -> Iterator[PostgresServer]:
    """Run a new server until the block ends. `files`, such as `server.key`, are put in its data directory."""
    binaries = postgres_binaries(version)
    server = PostgresServer(port or free_port(), password or secrets.token_hex(8))
    with scratch_directory("postgres") as directory:
        data = _initialise(binaries, directory, server.password)
        for name, content in {"pg_hba.conf": f"{hba}\n".encode(), **(files or {})}.items():
            _write_private(data / name, content)
        options = {**_SETTINGS, "port": str(server.port), **(settings or {})}
        command = [str(binaries / "postgres"), "-D", str(data), *(f"--{key}={value}" for key, value in options.items())]
        with running(
            "PostgreSQL", command, directory, ready=lambda: _ready(data), stop_signal=signal.SIGQUIT, account=_account()
        ):
            yield server


def _account() -> dict[str, Any]:
    """Who runs the server, as arguments to `subprocess`. PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _give_to_server_account(path: Path) -> None:
    if account := _account():
        os.chown(path, account["user"], account["group"])


def _write_private(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    path.chmod(0o600)
    _give_to_server_account(path)


def _installed() -> list[Path]:
    directories = [directory for place in _INSTALL_DIRECTORIES for directory in Path("/").glob(place)]
    if initdb := shutil.which("initdb"):
        directories.append(Path(initdb).resolve().parent)
    return [directory for directory in directories if (directory / "initdb").exists()]


def _major_version(binaries: Path) -> int:
    """Zero for an installation that the server's account cannot run."""
    try:
        banner = subprocess.check_output([binaries / "postgres", "--version"], cwd="/", text=True, **_account())
    except (OSError, subprocess.CalledProcessError):
        return 0
    match = re.search(r"\) (\d+)", banner)
    return int(match[1]) if match else 0


def _initialise(binaries: Path, directory: Path, password: str) -> Path:
    _give_to_server_account(directory)
    _write_private(directory / "password", password.encode())
    options = ["--username=postgres", "--pwfile=password", "--encoding=UTF8", "--no-locale", "--no-sync"]
    result = subprocess.run(
        [binaries / "initdb", *options, "data"], cwd=directory, capture_output=True, text=True, **_account()
    )
    if result.returncode:
        raise GatewayError(f"PostgreSQL's initdb failed: {last_lines(result.stderr)}")
    return directory / "data"


def _ready(data: Path) -> bool:
    """The last line of the lock file is the server's state, which is how `pg_ctl` waits too."""
    try:
        return (data / "postmaster.pid").read_text().split()[-1:] == ["ready"]
    except FileNotFoundError:
        return False
