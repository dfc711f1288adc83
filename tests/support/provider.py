"""A real HTTP server in an identity provider's place."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

KEYS = {
    "first": (rsa.generate_private_key(65537, 2048), "RS256"),
    "second": (ec.generate_private_key(ec.SECP256R1()), "ES256"),
}


class Provider(ThreadingHTTPServer):
    published = ("first",)
    requests = 0

    @property
    def keys_url(self):
        return f"http://127.0.0.1:{self.server_port}/keys"


class KeysHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        keys = [
            jwt.get_algorithm_by_name(KEYS[name][1]).to_jwk(KEYS[name][0].public_key(), as_dict=True) | {"kid": name}
            for name in self.server.published
        ]
        self.send_response(200 if keys else 500)
        self.end_headers()
        self.wfile.write(json.dumps({"keys": keys}).encode())

    def log_message(self, *_):
        pass


@contextmanager
def running_provider(kind=Provider):
    with kind(("127.0.0.1", 0), KeysHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
