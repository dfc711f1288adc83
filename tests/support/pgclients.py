"""PostgreSQL's client programs. One that only root can install skips its test, by name, where it is missing."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from gateway.demo.packages import cache_directory
from gateway.demo.process import free_port, running, scratch_directory

NODE_PACKAGES = ("pg@8.23", "pg-cursor@2", "postgres@4.3")


def run(*command, env=None, **options):
    """The standard output of a program that must succeed."""
    options = {"env": {**os.environ, **(env or {})}, "capture_output": True, "text": True, "timeout": 120, **options}
    result = subprocess.run(list(map(str, command)), **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"{name} is not installed")


def installed_file(name, pattern):
    return next(Path("/").glob(pattern), None) or pytest.skip(f"{name} is not installed")


def node_modules():
    directory = cache_directory() / "+".join(NODE_PACKAGES)
    if not (directory / "installed").exists():
        directory.mkdir(parents=True, exist_ok=True)
        run(program("npm"), "install", "--prefix", directory, "--ignore-scripts", "--no-audit", *NODE_PACKAGES)
        (directory / "installed").touch()
    return directory / "node_modules"


@contextmanager
def pgbouncer(port, password, mode):
    """Yields the port of a pool of one connection to the server at `port`, for the user `postgres`."""
    listen_port = free_port()
    with scratch_directory("pgbouncer") as directory:
        (directory / "users").write_text(f'"postgres" "{password}"\n')
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": listen_port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": directory / "users",
            "pool_mode": mode,
            "default_pool_size": 1,
            **({"user": "nobody"} if os.geteuid() == 0 else {}),
        }
        lines = ["[databases]", f"* = host=127.0.0.1 port={port}", "[pgbouncer]"]
        (directory / "ini").write_text(
            "\n".join([*lines, *(f"{key} = {value}" for key, value in settings.items()), ""])
        )
        directory.chmod(0o755)
        command = [program("pgbouncer"), str(directory / "ini")]
        with running("PgBouncer", command, directory, ready=lambda: _accepts(listen_port), stop_signal=signal.SIGKILL):
            yield listen_port


def _accepts(port):
    with socket.socket() as sock:
        return sock.connect_ex(("127.0.0.1", port)) == 0
