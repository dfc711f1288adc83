"""After the login: backpressure, the ways in which a connection ends, and stopping."""

import socket
import struct
from contextlib import suppress

import pytest

from tests.support.pgrelay import relay_to
from tests.support.pgwire import first_values, message, query, startup, types
from tests.support.waiting import wait_for

FAR_ABOVE_SOCKET_BUFFERS = 200_000_000


def send_until_blocked(wire):
    sent, chunk = 0, bytes(1 << 20)
    wire.sock.settimeout(0.3)
    with suppress(TimeoutError):
        while sent < FAR_ABOVE_SOCKET_BUFFERS:
            sent += wire.sock.send(chunk)
    wire.sock.settimeout(60)
    return sent


def refuses_logins(relay):
    with relay.wire() as client:
        return client.send(startup()).fatal()[0] in ("57P01", "57P03")


@pytest.mark.parametrize("writer", [0, 1], ids=["client writes", "server writes"])
def test_a_side_that_does_not_read_holds_up_the_other_and_loses_nothing(scripted, writer):
    with relay_to(scripted.port) as relay, scripted.session(relay) as ends:
        sent = send_until_blocked(ends[writer])
        assert sent < FAR_ABOVE_SOCKET_BUFFERS
        ends[1 - writer].send(b"the other way")
        assert ends[writer].read(13) == b"the other way"
        ends[writer].sock.close()
        assert ends[1 - writer].read(sent) == bytes(sent)
        assert ends[1 - writer].until_closed() == []


def test_a_client_that_has_finished_writing_gets_its_replies(relay):
    with relay.wire().log_in() as client:
        client.send(query("SELECT 7 FROM pg_sleep(0.1)")).sock.shutdown(socket.SHUT_WR)
        assert first_values(client.until_closed()) == ["7"]


def test_a_client_that_is_reset_frees_its_locks(relay):
    with relay.wire().log_in() as other:
        with relay.wire().log_in() as client:
            client.ask("SELECT pg_advisory_lock(1)")
            client.send(query("SELECT generate_series(1, 1e9::int)")).until("D")
            client.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        assert other.ask("SELECT 1 FROM pg_advisory_lock(1)") == ["1"]


def test_the_servers_last_words_reach_the_client(relay):
    with relay.wire().log_in() as client:
        assert client.send(query("SELECT pg_terminate_backend(pg_backend_pid())")).fatal()[0] == "57P01"


def test_a_closed_connection_makes_room_for_the_next(tls_server):
    def logs_in():
        with relay.wire().send(startup()) as client:
            return client.read_message()[0] == "R"

    with relay_to(tls_server.port, max_connections=1) as relay:
        for _ in range(3):
            assert wait_for(logs_in)


def test_stopping_ends_idle_connections_and_handshakes_and_lets_a_transaction_finish(relay):
    with relay.wire() as starting, relay.wire().log_in() as idle, relay.wire().log_in() as busy:
        busy.ask("BEGIN")
        stopped = relay.stop(60)
        assert idle.fatal()[0] == starting.fatal()[0] == "57P01"
        assert refuses_logins(relay)
        assert busy.ask("SELECT 1") == ["1"]
        assert not stopped.done()
        assert types(busy.send(query("COMMIT")).until_closed()) == "CZE"
        stopped.result(30)


def test_stopping_lets_a_running_statement_finish(scripted):
    with relay_to(scripted.port) as relay, scripted.session(relay) as (client, server):
        client.send(query("VACUUM"))
        server.read_message()
        relay.stop(60)
        assert refuses_logins(relay)
        server.send(message("C", b"VACUUM\0"), message("Z", b"I"))
        assert types(client.until_closed()) == "CZE"


def test_stopping_writes_no_error_into_a_half_sent_message(scripted):
    with relay_to(scripted.port) as relay, scripted.session(relay) as (client, server):
        client.send(query("SELECT 1"))
        server.send(b"T\0\0")
        assert client.read(3) == b"T\0\0"
        relay.stop(0).result(30)
        assert client.sock.recv(1) == b""


def test_stopping_does_not_wait_for_a_client_that_never_reads(scripted):
    with relay_to(scripted.port) as relay, scripted.session(relay) as (_, server):
        send_until_blocked(server)
        relay.stop(0).result(30)
        assert server.until_closed() == []
