"""Real receivers, each on free ports of the loopback address. `python -m tests.support.programs` installs them."""

import fcntl
import json
import os
import pty
import socket
import struct
import subprocess
import termios
import threading
from contextlib import contextmanager, suppress
from typing import NamedTuple

import httpx

from gateway.demo.packages import fetch
from gateway.demo.process import free_port
from tests.support.environments import tool_programs
from tests.support.waiting import wait_for


class OtlpPorts(NamedTuple):
    http: int
    grpc: int

    def url(self, protocol="http/protobuf"):
        return f"http://127.0.0.1:{self.grpc if protocol == 'grpc' else self.http}"


def _rotel():
    return next(tool_programs("rotel").parent.glob("lib/*/site-packages/rotel/rotel-agent"))


def _otel_tui():
    return fetch("otel-tui", 0) / "bin/otel-tui"


def _prometheus():
    return fetch("prometheus", 2) / "bin/prometheus"


@contextmanager
def _running(command, ports, **options):
    def listens():
        assert process.poll() is None, f"{command[0]} exited"
        with suppress(ConnectionError):
            for port in ports:
                socket.create_connection(("127.0.0.1", port)).close()
            return True

    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            wait_for(listens, command[0])
            yield
        finally:
            process.kill()


@contextmanager
def rotel(forward_to, token="none"):
    """A collector that decodes OTLP, batches it anew, and sends it on with gzip."""
    ports = OtlpPorts(free_port(), free_port())
    flags = {
        "otlp-http-endpoint": f"127.0.0.1:{ports.http}",
        "otlp-grpc-endpoint": f"127.0.0.1:{ports.grpc}",
        "otlp-exporter-endpoint": forward_to,
        "otlp-exporter-protocol": "http",
        "otlp-exporter-compression": "gzip",
        "otlp-exporter-custom-headers": f"Authorization=Bearer {token}",
    }
    with _running([_rotel(), "start", *(f"--{name}={value}" for name, value in flags.items())], ports):
        yield ports


@contextmanager
def otel_tui():
    """The OpenTelemetry Collector, built with a terminal viewer as its exporter. Gives its ports and what it draws."""
    ports, screen = OtlpPorts(free_port(), free_port()), bytearray()
    ours, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 60, 300, 0, 0))

    def read():
        with suppress(OSError), open(ours, "rb", buffering=0) as drawn:
            while data := drawn.read(65536):
                screen.extend(data)

    flags = ["--host=127.0.0.1", f"--http={ports.http}", f"--grpc={ports.grpc}", "--disable-internal-metrics"]
    options = {"stdin": terminal, "stdout": terminal, "env": {"TERM": "xterm", "LANG": "C.UTF-8"}}
    threading.Thread(target=read, daemon=True).start()
    try:
        with _running([_otel_tui(), *flags], ports, preexec_fn=lambda: os.login_tty(os.dup(0)), **options):
            yield ports, screen
    finally:
        os.close(terminal)


@contextmanager
def prometheus(directory, target, token):
    """Scrapes `target` every second. Gives a function from PromQL to its results."""
    job = {"job_name": "gateway", "scrape_interval": "1s", "authorization": {"credentials": token}}
    config, port = directory / "prometheus.yml", free_port()
    config.write_text(json.dumps({"scrape_configs": [job | {"static_configs": [{"targets": [target]}]}]}))

    def query(expression):
        reply = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": expression})
        return reply.json()["data"]["result"] if reply.is_success else []

    command = [_prometheus(), f"--config.file={config}", f"--web.listen-address=127.0.0.1:{port}", "--log.level=warn"]
    with _running(command, [port], cwd=directory):
        yield query


if __name__ == "__main__":
    for install in (_rotel, _otel_tui, _prometheus):
        install()
