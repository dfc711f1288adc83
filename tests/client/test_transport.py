import gzip
import json
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from lineage_client import Client
from lineage_client.errors import Unavailable


class Echo(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        seen = {"path": self.path, "port": self.client_address[1], "headers": dict(self.headers)}
        body = gzip.compress(json.dumps(seen).encode())
        self.send_response(302 if self.path.endswith("moved") else 200)
        self.send_header("Location", "/")
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = self.path.endswith("last")

    def log_message(self, *_):
        pass


@contextmanager
def echo_server(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def address():
    with echo_server() as address:
        yield address


def test_a_request_keeps_the_urls_path_and_encodes_its_parameters(address):
    with Client(f"http://{address}/behind/", " token\n") as client:
        seen = client.find("é & b", ai=True)
    assert seen["path"] == "/behind/api/v1/catalog/find?query=%C3%A9+%26+b&ai=true"
    assert seen["headers"]["Authorization"] == "Bearer token"


def test_a_connection_is_kept_and_replaced_once_the_server_closes_it(address):
    with Client(f"http://{address}", "token") as client:
        first, last, after = (client.query(name)["port"] for name in ("first", "last", "after"))
    assert first == last != after


def test_threads_share_a_client(address):
    names = [f"q{number}" for number in range(24)]
    with Client(f"http://{address}", "token") as client, ThreadPoolExecutor(6) as threads:
        assert [seen["path"].rpartition("/")[2] for seen in threads.map(client.query, names)] == names


def test_a_redirect_is_not_followed(address):
    with Client(f"http://{address}", "token") as client, pytest.raises(Unavailable, match="HTTP 302"):
        client.query("moved")


def test_a_broken_token_is_not_quoted(address):
    with Client(f"http://{address}", "sec\nret") as client, pytest.raises(Unavailable, match="line break") as error:
        client.status()
    assert "sec" not in str(error.value)


def test_the_environment_chooses_a_proxy(address, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://ann:p%40ss@{address}")
    for bypassed, path in (("nowhere", f"http://{address}/api/v1/status"), ("127.0.0.1", "/api/v1/status")):
        monkeypatch.setenv("no_proxy", bypassed)
        with Client(f"http://{address}", "token") as client:
            seen = client.status()
        assert seen["path"] == path
        assert seen["headers"].get("Proxy-Authorization") == ("Basic YW5uOnBAc3M=" if bypassed == "nowhere" else None)


def test_a_certificate_is_checked(tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with echo_server(tls) as address:
        with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
            Client(f"https://{address}", "token").status()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert Client(f"https://{address}", "token").status()["path"] == "/api/v1/status"
