"""A real `lineage-gateway serve`, as a user would run it."""

import os
import re
import signal
import subprocess
import sys
import tomllib
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import psycopg
import trino
from psycopg.conninfo import conninfo_to_dict

from gateway.config import load_settings
from gateway.demo.process import free_port
from gateway.tokens import mint
from lineage import Client
from lineage.journal import journal_status
from lineage.journal.files import status_of
from tests.support.waiting import wait_for

COMMAND = [sys.executable, "-m", "gateway"]


def run_cli(*arguments, env=None, **options):
    """Run the command to its end. The result has `returncode`, `stdout` and `stderr`."""
    options = {"capture_output": True, "text": True, "timeout": 120, **options}
    return subprocess.run([*COMMAND, *map(str, arguments)], env={**os.environ, **(env or {})}, **options)


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Gateway:
    """`postgres` and `trino` are the upstreams' URLs, `config` is TOML text, and `env` holds more variables.

    `wrapper` goes in front of the command, and must exec it.
    Every listener gets a free port unless `config` names one. Ports and data stay the same across restarts.
    """

    def __init__(self, directory, postgres=None, trino=None, *, config="", env=None, store=None, wrapper=()):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.data_dir = self.directory / "data"
        self.config_file = self.directory / "gateway.toml"
        self.config_file.write_text(config)
        self.env = {"LINEAGE_CONFIG": str(self.config_file), "LINEAGE_DATA_DIR": str(self.data_dir)}
        self.env |= {"LINEAGE_SHUTDOWN_GRACE_SECONDS": "2"} if "grace_seconds" not in config else {}
        self.env |= {"LINEAGE_API_WAIT_SECONDS": "8"}  # On a busy machine the recorder may need more than the usual 2.
        self.env |= {"LINEAGE_STORE": str(store)} if store else {}
        self.env |= _listeners(tomllib.loads(config), postgres=postgres, trino=trino) | (env or {})
        self.settings = load_settings(environ=self.env)
        self.ports = {name: listener.relay.listen[1] for name, listener in self.settings.upstreams.items()}
        self.postgres_port, self.trino_port = self.ports.get("postgres"), self.ports.get("trino")
        self.api_url = f"http://127.0.0.1:{self.settings.api.listen[1]}"
        self.process = None
        self._wrapper = wrapper
        self._http = httpx.Client(base_url=self.api_url, timeout=30)
        self._log = self.directory / "gateway.log"

    def start(self):
        with self._log.open("ab") as log:
            command = [*self._wrapper, *COMMAND, "serve"]
            self.process = subprocess.Popen(command, env={**os.environ, **self.env}, stdout=log, stderr=log)
        self.wait_until_ready()
        return self

    def wait_until_ready(self):
        def ready():
            assert self.process.poll() is None, f"the gateway exited:\n{self.log}"
            with suppress(httpx.TransportError):
                return self._http.get("/readyz").status_code == 200

        wait_for(ready, "/readyz")

    def stop(self, signal_number=signal.SIGTERM):
        """Signal the supervisor, wait until every process has ended, and return the exit status."""
        if self.process is not None and self.process.poll() is None:
            family = psutil.Process(self.process.pid).children(recursive=True)
            self.process.send_signal(signal_number)
            self.process.wait(60)
            wait_for(lambda: all(map(has_ended, family)), "the gateway's children to end")
        return self.process and self.process.returncode

    def kill(self):
        """`kill -9` of every process at once."""
        family = psutil.Process(self.process.pid).children(recursive=True)
        for process in (self.process, *family):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        wait_for(lambda: all(map(has_ended, family)), "the gateway's children to end")

    def restart(self):
        self.stop()
        return self.start()

    def child(self, name):
        """The psutil.Process of `relay`, `recorder` or `api`, once there is one."""

        return wait_for(lambda: self.children(name), f"the {name} process")[-1]

    def kill_child(self, name):
        """`kill -9` of one child. Returns once its successor exists and every listener accepts."""
        victim = self.child(name)
        known = set(self.children(name))
        victim.kill()
        wait_for(lambda: set(self.children(name)) - known, f"a new {name} process")
        self.wait_until_ready()

    def reload(self):
        """SIGUSR1. Returns the line of the log that says how it went."""
        return self._succession(signal.SIGUSR1, "reload")

    def hand_over(self):
        return self._succession(signal.SIGUSR2, "handover")

    def _succession(self, number, kind):
        start = self._log.stat().st_size
        self.process.send_signal(number)

        def outcome():
            with self._log.open() as log:
                log.seek(start)
                return re.search(f"the {kind} (is done|failed).*", log.read())

        return wait_for(outcome, f"the {kind}")[0]

    def children(self, name):
        """The processes of one kind, oldest first. During a handover there are several."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if f"gateway.serve.{name}" in child.cmdline():
                    found.append((child.create_time(), child))
        return [child for _, child in sorted(found, key=lambda each: each[0])]

    @property
    def log(self):
        return self._log.read_text()

    def token(self, tenant="*", seconds=3600, scopes=()):
        return mint(self.settings.jwt, self.data_dir, tenant, seconds, scopes)

    def client(self, tenant="*"):
        return Client(self.api_url, self.token(tenant))

    def get(self, path, tenant="*", **parameters):
        """The raw response. `tenant=None` sends no token."""
        headers = {"Authorization": f"Bearer {self.token(tenant)}"} if tenant else {}
        return self._http.get(path, params=parameters or None, headers=headers)

    def record(self, query_id, tenant="*"):
        with self.client(tenant) as client:
            return client.query(query_id)

    def last_record(self, connection, tenant="*"):
        """The record of the latest statement on a psycopg connection."""
        return self.record(connection.info.parameter_status("lineage.query_id"), tenant)

    def queries(self, tenant="*", **filters):
        """Every list item that matches, newest first, once nothing is pending."""
        self.settle()
        with self.client(tenant) as client:
            return list(client.iter_queries(**{"limit": 1000, **filters}))

    def status(self):
        return self.get("/api/v1/status").raise_for_status().json()

    def settle(self):
        """The status, once nothing is pending."""
        return wait_for(lambda: (status := self.status())["pending"] == 0 and status, "the recorder")

    def wait_for_exports(self, *names):
        """Until these exports, or all of them, have dealt with every statement that has settled."""

        def behind():
            exports = self.settle()["exports"]
            return any(exports[name]["lag"] for name in names or exports)

        wait_for(lambda: not behind(), f"the exports {names}")

    def wait_for_journal_on_disk(self):
        directory = self.settings.journal_directory
        end = journal_status(directory).end
        wait_for(lambda: (status := status_of(directory)) and status.end >= end, "the journal to reach the disk")

    def cli(self, *arguments, **options):
        """Run another command with this gateway's settings."""
        return run_cli(*arguments, env=self.env, **options)

    def connect(self, upstream="postgres", **options):
        """A psycopg connection through the gateway: the login and database of the upstream's URL, in autocommit."""
        url = conninfo_to_dict(self.settings.engines[upstream].url)
        login = {key: url[key] for key in ("user", "password", "dbname") if key in url}
        address = {"host": "127.0.0.1", "port": self.ports[upstream]}
        return psycopg.connect(**{**login, **address, "autocommit": True, **options})

    def connect_trino(self, upstream="trino", **options):
        return trino.dbapi.connect(**{"host": "127.0.0.1", "port": self.ports[upstream], "user": "test", **options})

    def close(self):
        self.stop()
        self._http.close()


@contextmanager
def running_gateway(directory, postgres=None, trino=None, **options):
    gateway = Gateway(directory, postgres, trino, **options)
    try:
        yield gateway.start()
    finally:
        gateway.close()
        if gateway.process:
            print(gateway.log)  # Shown when the test fails.


def _listeners(config, **urls):
    env = {f"LINEAGE_{name.upper()}_URL": url for name, url in urls.items() if url}
    tables = {name: {} for name, url in urls.items() if url} | config.get("upstreams", {})
    sections = {f"UPSTREAMS_{name.upper().replace('-', '_')}": table for name, table in tables.items()}
    for section, table in {**sections, "API": config.get("api", {})}.items():
        if "listen" not in table:
            env[f"LINEAGE_{section}_LISTEN"] = f"127.0.0.1:{free_port()}"
    return env
