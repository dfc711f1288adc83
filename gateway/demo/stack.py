"""The demo's servers: the engines, and a gateway in front of them."""

from __future__ import annotations

import asyncio
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from gateway.config import load_settings
from gateway.demo.postgres import PostgresServer, start_postgres
from gateway.demo.process import free_port, get_json, running, scratch_directory
from gateway.demo.traffic import AGENT, DATABASE, READER, create_shop
from gateway.demo.trino import postgres_catalog, start_trino
from gateway.errors import GatewayError
from gateway.settings import Settings, show_address
from gateway.tokens import mint
from lineage.journal.files import status_of

_TOKEN_SECONDS = 7 * 86400
_USUAL_PORTS = {"postgres": 6543, "trino": 8543, "api": 8000}
_ATTEMPTS = 5


@dataclass(frozen=True, slots=True)
class Stack:
    settings: Settings
    config: Path
    token: str

    @property
    def api_url(self) -> str:
        return f"http://{show_address(self.settings.api.listen)}"

    @property
    def postgres_url(self) -> str:
        return PostgresServer(self.port("postgres"), AGENT).url(DATABASE, AGENT)

    def port(self, upstream: str) -> int:
        return self.settings.upstreams[upstream].relay.listen[1]


@contextmanager
def start_stack(
    with_trino: bool, progress: Callable[[str], None], ports: Mapping[str, int] | None = None
) -> Iterator[Stack]:
    """`ports` are those that the user chose, by listener. The others are the usual ones if free."""
    with ExitStack() as servers:
        progress("Starting PostgreSQL with sample data")
        postgres = servers.enter_context(start_postgres())
        asyncio.run(create_shop(postgres))
        flags = {"postgres": postgres.url(DATABASE, READER, READER)}
        config = files(__package__).joinpath("gateway.toml").read_text()
        if with_trino:
            progress("Starting Trino, with that database as its catalog")
            trino = servers.enter_context(start_trino({DATABASE: postgres_catalog(postgres, DATABASE)}))
            flags["trino"] = trino.url(READER)
            config += f'\n[upstreams.trino]\nurl = "{flags["trino"]}"\ncatalogs.{DATABASE} = "postgres.{DATABASE}"\n'
        progress("Starting the gateway")
        yield _start_on_free_ports(servers, config, flags, ports or {})


def _start_on_free_ports(servers: ExitStack, config: str, flags: dict[str, str], chosen: Mapping[str, int]) -> Stack:
    """A port that was free may be taken, as by another demo, before the gateway has bound it."""
    listeners = [name for name in _USUAL_PORTS if name in flags or name == "api"]
    attempts = _ATTEMPTS
    while True:
        ports = {name: chosen.get(name) or free_port(chosen.get(name, _USUAL_PORTS[name])) for name in listeners}
        addresses = {f"{name}_listen": f"127.0.0.1:{port}" for name, port in ports.items()}
        try:
            return servers.enter_context(_start_gateway(config, flags | addresses))
        except GatewayError as error:
            attempts -= 1
            taken = [name for name, port in ports.items() if f"cannot listen on 127.0.0.1:{port} " in str(error)]
            if not (attempts and taken) or taken[0] in chosen:
                raise


@contextmanager
def _start_gateway(config_text: str, flags: dict[str, str]) -> Iterator[Stack]:
    """Flags outrank variables, so the demo never writes to a store that the user's LINEAGE_STORE names."""
    with scratch_directory("demo") as directory:
        config = directory / "gateway.toml"
        config.write_text(f'data_dir = "."\n{config_text}')
        flags |= {"data_dir": str(directory), "store": str(directory / "store.sqlite")}
        settings = load_settings(str(config), flags)
        if not settings.enabled:
            raise GatewayError("LINEAGE_ENABLED is false, so the demo would have no lineage to show")
        stack = Stack(settings, config, mint(settings.jwt, directory, "*", _TOKEN_SECONDS))
        arguments = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        command = [sys.executable, "-m", "gateway", "serve", f"--config={config}", *arguments]

        def ready() -> bool:
            """The journal is made once the ports are ours. Until then `/readyz` may be another gateway's."""
            return bool(status_of(settings.journal_directory) and get_json(f"{stack.api_url}/readyz"))

        with running("serve", command, directory, ready=ready, stop_signal=signal.SIGTERM):
            yield stack
