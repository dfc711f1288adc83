"""Peers that go dark on either leg."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support.darkness import go_dark
from tests.support.trino_relay import running_relay
from tests.support.waiting import wait_for


def test_a_dark_engine_gives_502_and_a_dark_client_is_dropped():
    with (
        socket.create_server(("127.0.0.1", 0)) as engine,
        running_relay(
            f"http://127.0.0.1:{engine.getsockname()[1]}", keepalive_seconds=4, handshake_seconds=600
        ) as relay,
        socket.create_connection(("127.0.0.1", relay.port)) as vanishing,
        ThreadPoolExecutor() as pool,
    ):
        answer = pool.submit(httpx.get, f"http://127.0.0.1:{relay.port}/v1/info", timeout=60)
        with engine.accept()[0] as exchange:
            exchange.recv(4096)
            time.sleep(0.3)  # for the last acknowledgements
            go_dark(exchange)
            go_dark(vanishing)
            assert answer.result().status_code == 502
        wait_for(lambda: relay.relay.connections == 0, "the dark client to be dropped")
