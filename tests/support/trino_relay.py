"""A Trino relay in this process, the events that it journals, and a stand-in for what Trino 434 cannot do."""

import asyncio
import json
import threading
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import uvloop

from gateway.attribution import Tenants
from gateway.trino.relay import TrinoRelay
from gateway.trino.settings import TrinoSettings
from lineage.capture import TRINO_DONE, TRINO_SENT
from lineage.journal import JournalReader
from lineage.model.upstream import Upstream


def journalled(directory):
    """Each statement's TRINO_SENT, with its TRINO_DONE under `done` once there is one."""
    reader, statements = JournalReader(directory), {}
    while frames := reader.read():
        for position, *_, kind, key, payload in frames:
            if kind == TRINO_SENT:
                statements[position] = {**json.loads(payload), "done": None}
            elif kind == TRINO_DONE:
                assert statements[key]["done"] is None, "a query ended twice"
                statements[key]["done"] = json.loads(payload)
    reader.close()
    return list(statements.values())


def page(token=None, query_id="q1", state="RUNNING", origin="http://gateway", **fields):
    """A page whose nextUri has this token; a last page without one."""
    urls = {"infoUri": f"{origin}/ui/query.html?{query_id}"}
    if token is not None:
        urls["nextUri"] = origin + page_path(token, query_id)
    return json.dumps({"id": query_id, **urls, **fields, "stats": {"state": state}}, separators=(",", ":")).encode()


def page_path(token, query_id="q1"):
    return f"/v1/statement/executing/{query_id}/planted_slug/{token}"


@dataclass
class RunningRelay:
    relay: TrinoRelay
    loop: asyncio.AbstractEventLoop
    scheme: str
    stopped: object = None

    @property
    def port(self):
        return self.relay.port

    @property
    def url(self):
        return f"{self.scheme}://localhost:{self.port}"

    def stop(self, grace_seconds=0):
        """Returns a future."""
        self.stopped = self.stopped or asyncio.run_coroutine_threadsafe(self.relay.stop(grace_seconds), self.loop)
        return self.stopped


@contextmanager
def running_relay(url, journal=None, tenants=None, ca_file=None, **options):
    settings = replace(TrinoSettings(listen=("127.0.0.1", 0)), **options)
    relay = TrinoRelay(Upstream("trino", "trino", url, ca_file=ca_file), settings, tenants or Tenants(), journal)
    loop = uvloop.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(relay.start(), loop).result()
        running = RunningRelay(relay, loop, "https" if settings.tls_certificate else "http")
        try:
            yield running
        finally:
            running.stop().result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class _Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # a small answer is one packet, as Trino's is

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.origin = f"http://{self.headers['host']}"
        self.server.requests.append(copy(self))  # one handler serves a whole connection
        self.server.answer(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = do_OPTIONS = do_PATCH = serve

    def reply(self, body=b"", status=200, headers=()):
        self.send_response(status)
        for name, value in (*headers, ("Content-Length", str(len(body)))):
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def stand_in(answer):
    """An HTTP server that calls `answer(request)`, which calls `request.reply(...)`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Request) as server:
        server.answer, server.requests, server.url = answer, [], f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None
        thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()


def outcome(sent):
    return sent["done"] and (sent["done"]["status"], sent["done"]["rows"])


@contextmanager
def before(answer, journal=None, **options):
    """A relay before a stand-in."""
    with stand_in(answer) as engine, running_relay(engine.url, journal, **options) as relay:
        yield relay, engine
