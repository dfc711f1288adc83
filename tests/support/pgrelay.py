"""A PostgreSQL relay in a thread of the test's own process, and a server whose every byte the test writes."""

import asyncio
import socket
import threading
from contextlib import contextmanager

import psycopg
import uvloop

from gateway.attribution import Tenants
from gateway.postgres.relay import PostgresRelay
from gateway.postgres.settings import PostgresSettings
from lineage.model.upstream import Upstream
from tests.support.pgwire import LOGGED_IN, Wire, startup


class RunningRelay:
    def __init__(self, relay, loop):
        self._relay, self._loop = relay, loop
        asyncio.run_coroutine_threadsafe(relay.start(), loop).result()
        self.port = relay.port

    def stop(self, grace):
        """Begins to stop, and returns a future."""
        return asyncio.run_coroutine_threadsafe(self._relay.stop(grace), self._loop)

    def wire(self):
        return Wire.to(self.port)

    def connect(self, **options):
        defaults = {"host": "127.0.0.1", "port": self.port, "user": "postgres", "dbname": "postgres"}
        return psycopg.connect(**{**defaults, "autocommit": True, **options})


def _awaited(function):
    async def call(*arguments):
        return function(*arguments)

    return function and call


@contextmanager
def relay_to(port, query="", *, host="127.0.0.1", ca_file=None, journal=None, extra_parameter=None, **settings):
    """Fails the test if any callback of the relay raised."""
    upstream = Upstream("postgres", "postgres", f"postgresql://reader@{host}:{port}/postgres?{query}", ca_file=ca_file)
    settings = PostgresSettings(**{"listen": ("127.0.0.1", 0), **settings})
    loop, faults = uvloop.new_event_loop(), []
    loop.set_exception_handler(lambda _, context: faults.append(context))
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        relay = RunningRelay(PostgresRelay(upstream, settings, Tenants(), journal, _awaited(extra_parameter)), loop)
        try:
            yield relay
        finally:
            relay.stop(0).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
    assert not faults


class ScriptedServer:
    def __init__(self):
        self._sock = socket.create_server(("127.0.0.1", 0))
        self._sock.settimeout(60)
        self.port = self._sock.getsockname()[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._sock.close()

    def accept(self):
        return Wire(self._sock.accept()[0])

    @contextmanager
    def session(self, relay):
        """Both ends of a connection through `relay` that has logged in."""
        with relay.wire().send(startup()) as client, self.accept() as server:
            server.read_packet()
            server.send(LOGGED_IN)
            client.until("Z")
            yield client, server
