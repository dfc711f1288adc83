"""The engines of a test run. `python -m tests.support.engines` keeps them running for many runs.

A server is reused when its variable is set: TEST_POSTGRES15_URL, TEST_POSTGRES18_URL, or TEST_TRINO_URL together with
TEST_TRINO_POSTGRES_URL, the database behind Trino's catalog `pg`.
"""

import base64
import hashlib
import os
import signal
import sys
import uuid
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import jwt
import psycopg
import trino

from gateway.demo.postgres import PostgresServer, postgres_binaries, start_postgres
from gateway.demo.trino import TrinoServer, postgres_catalog, start_trino, trino_prefix

PASSWORD = "postgres"
POSTGRES_SETTINGS = {"max_connections": "300", "max_prepared_transactions": "10"}
TRINO_CATALOGS = {
    "memory": {"connector.name": "memory"},
    "tpcds": {"connector.name": "tpcds"},
}
# Plain HTTP is open. A request that is forwarded as HTTPS needs TRINO_LOGIN, or a token signed with TRINO_JWT_KEY.
TRINO_LOGIN = ("alice", "planted-trino-password")
TRINO_JWT_KEY = b"a key of the tests that is long enough for HMAC with SHA-256"
TRINO_SETTINGS = {
    "http-server.process-forwarded": "true",
    "http-server.authentication.type": "PASSWORD,JWT",
    "http-server.authentication.jwt.key-file": "etc/jwt.key",
    "http-server.authentication.jwt.principal-field": "email",
    "http-server.authentication.allow-insecure-over-http": "true",
    "internal-communication.shared-secret": "tests",
    "protocol.v1.alternate-header-name": "Presto",
}
_DIGEST = hashlib.pbkdf2_hmac("sha1", TRINO_LOGIN[1].encode(), b"salt", 1000)
TRINO_FILES = {
    "password-authenticator.properties": "password-authenticator.name=file\nfile.password-file=etc/passwords\n",
    "passwords": f"{TRINO_LOGIN[0]}:1000:{b'salt'.hex()}:{_DIGEST.hex()}\n",
    "jwt.key": base64.b64encode(TRINO_JWT_KEY).decode(),
}


def trino_token(**claims):
    return jwt.encode(claims, TRINO_JWT_KEY)


def unique_name(prefix="t"):
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


@dataclass(frozen=True)
class Database:
    server: PostgresServer
    name: str

    @property
    def url(self):
        return self.server.url(self.name)

    def connect(self, **options):
        """A direct connection as the superuser, in autocommit unless told otherwise."""
        return psycopg.connect(self.url, **{"autocommit": True, **options})

    def run(self, sql, parameters=None):
        with self.connect() as connection:
            cursor = connection.execute(sql, parameters)
            return cursor.fetchall() if cursor.description else None


@dataclass(frozen=True)
class Trino(TrinoServer):
    postgres: Database = None  # what the catalog `pg` shows

    def connect(self, **options):
        return trino.dbapi.connect(**{"host": self.host, "port": self.port, "user": "test", **options})

    def run(self, sql, **options):
        with self.connect(**options) as connection:
            return connection.cursor().execute(sql).fetchall()


@contextmanager
def fresh_database(server):
    name, admin = unique_name(), Database(server, "postgres")
    admin.run(f"CREATE DATABASE {name}")
    try:
        yield Database(server, name)
    finally:
        admin.run(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@contextmanager
def postgres_server(version):
    if url := os.environ.get(f"TEST_POSTGRES{version}_URL"):
        yield _database_at(url).server
    else:
        with start_postgres(version, password=PASSWORD, settings=POSTGRES_SETTINGS) as server:
            yield server


@contextmanager
def trino_variables(more_catalogs=None):
    """Start Trino, with a PostgreSQL of its own, unless one is named. Yields the variables that lead to it."""
    if "TEST_TRINO_URL" in os.environ:
        yield {name: os.environ[name] for name in ("TEST_TRINO_URL", "TEST_TRINO_POSTGRES_URL")}
        return
    with postgres_server(15) as postgres, fresh_database(postgres) as database:
        catalogs = {**TRINO_CATALOGS, "pg": postgres_catalog(postgres, database.name), **(more_catalogs or {})}
        with start_trino(catalogs, settings=TRINO_SETTINGS, files=TRINO_FILES) as server:
            yield {"TEST_TRINO_URL": server.url(), "TEST_TRINO_POSTGRES_URL": database.url}


def trino_at(variables):
    url = urlsplit(variables["TEST_TRINO_URL"])
    return Trino(url.port, url.hostname, _database_at(variables["TEST_TRINO_POSTGRES_URL"]))


def _database_at(url):
    parts = urlsplit(url)
    return Database(PostgresServer(parts.port, parts.password, parts.hostname), parts.path.lstrip("/"))


def _keep_running():
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        for version in (15, 18):
            os.environ[f"TEST_POSTGRES{version}_URL"] = stack.enter_context(postgres_server(version)).url()
        os.environ.update(stack.enter_context(trino_variables()))
        for name, value in os.environ.items():
            if name.startswith(("TEST_POSTGRES", "TEST_TRINO")):
                print(f"export {name}={value}", flush=True)
        signal.pause()


def _fetch():
    """Download ahead of a run, where the progress bar can be seen and no test's time limit applies."""
    for version in (15, 18):
        postgres_binaries(version)
    trino_prefix()


if __name__ == "__main__":
    if sys.argv[1:] == ["--fetch"]:
        _fetch()
    else:
        _keep_running()
