"""The first packets of a connection, good and bad."""

import random
import socket
import struct
from contextlib import ExitStack

import psycopg
import pytest

from gateway.demo.process import free_port
from gateway.postgres.settings import PostgresSettings
from tests.support.pgrelay import relay_to
from tests.support.pgwire import (
    GSSENC_REQUEST,
    LOGGED_IN,
    SSL_REQUEST,
    cancel_request,
    first_values,
    message,
    packet,
    query,
    startup,
    strings,
    types,
)


def test_encryption_is_declined_and_the_login_goes_on(relay):
    with relay.wire() as client:
        assert [client.send(request).read(1) for request in (GSSENC_REQUEST, SSL_REQUEST)] == [b"N", b"N"]
        assert client.log_in().ask("SELECT 1") == ["1"]


def test_encryption_is_asked_for_only_once(relay):
    with relay.wire().send(SSL_REQUEST, SSL_REQUEST) as client:
        assert client.read(1) == b"N"
        assert client.fatal()[0] == "0A000"


def test_a_start_that_arrives_byte_by_byte(relay):
    with relay.wire() as client:
        for byte in SSL_REQUEST + startup():
            client.send(bytes([byte]))
        assert client.read(1) == b"N"
        assert types(client.until("Z")) == "RKZ"


def test_a_query_sent_with_the_startup_packet_is_answered_even_after_a_half_close(relay):
    with relay.wire().send(startup(), query("SELECT 7")) as client:
        client.sock.shutdown(socket.SHUT_WR)
        assert first_values(client.until_closed()) == ["7"]


def test_the_server_negotiates_the_version(relay):
    with relay.wire().log_in((3, 9), **{"_pq_.unknown": "1"}) as client:
        assert client.greeting[0] == ("v", struct.pack("!HHI", 3, 2, 1) + b"_pq_.unknown\0")
        assert client.ask("SELECT 1") == ["1"]


@pytest.mark.parametrize(
    ("data", "sqlstate"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "08P01"),
        (b"\n", "08P01"),
        (b"\x16\x03\x01\x02\x00", "08P01"),
        (b"\xff" * 8, "08P01"),
        (struct.pack("!II", 3, 196608), "08P01"),
        (struct.pack("!II", 1_000_000, 196608), "08P01"),
        (packet(b"user\0postgres"), "08P01"),
        (startup((2, 0)), "0A000"),
    ],
)
def test_garbage_ends_that_connection_only(relay, data, sqlstate):
    with relay.wire().log_in() as other, relay.wire().send(data) as client:
        assert client.fatal()[0] == sqlstate
        assert other.ask("SELECT 1") == ["1"]


def test_damaged_startup_packets_all_end_in_a_closed_connection(relay):
    generator = random.Random(1)
    for _ in range(100):
        data = bytearray(startup(user="by_scram", options="-c a.b=c"))
        for _ in range(3):
            data[generator.randrange(len(data))] = generator.choice([0, 3, 255, generator.randrange(256)])
        with relay.wire().send(data) as client:
            client.sock.shutdown(socket.SHUT_WR)
            assert "Z" not in types(client.until_closed())


@pytest.mark.parametrize("sent", [b"", b"\0\0", startup()[:-3], startup(user="by_scram")])
def test_a_stalled_handshake_is_closed(tls_server, sent):
    with relay_to(tls_server.port, handshake_seconds=0.3) as relay, relay.wire().send(sent) as client:
        assert "timed out" in client.fatal()[1]


@pytest.mark.parametrize("answer", [b"p\x7f\xff\xff\xff", b"p\0\0\0\0", query("SELECT 1")])
def test_a_false_length_or_type_in_place_of_a_password_is_refused(relay, answer):
    with relay.wire().send(startup(user="by_scram")) as client:
        client.until("R")
        assert client.send(answer).fatal()[0] == "08P01"


def test_stalled_handshakes_give_way_to_new_clients(tls_server):
    with relay_to(tls_server.port, max_handshakes=3, handshake_seconds=60) as relay, ExitStack() as stack:
        stalled = [stack.enter_context(relay.wire()) for _ in range(5)]
        assert stack.enter_context(relay.wire()).log_in().ask("SELECT 1") == ["1"]
        assert [client.fatal()[0] for client in stalled[:3]] == ["53300"] * 3


def test_a_full_listener_refuses_a_login_but_passes_a_cancel(scripted):
    with relay_to(scripted.port, max_connections=1) as relay, scripted.session(relay):
        with pytest.raises(psycopg.OperationalError, match=r"max_connections \(1\)"):
            relay.connect()
        with relay.wire().send(cancel_request(b"12345678")), scripted.accept() as server:
            assert server.read_packet() == cancel_request(b"12345678")


@pytest.mark.parametrize("key_length", [4, 32, 256])
def test_a_cancel_passes_unchanged_and_its_socket_stays_open_until_the_server_has_acted(scripted, key_length):
    request = cancel_request(b"\xff\xff\xff\xfe" + random.Random(0).randbytes(key_length))
    with relay_to(scripted.port) as relay, relay.wire().send(request) as client:
        with scripted.accept() as server:
            assert server.read_packet() == request
            client.sock.settimeout(0.05)
            with pytest.raises(TimeoutError):
                client.read(1)
        client.sock.settimeout(60)
        assert client.until_closed() == []


def test_an_unreachable_server_is_named_without_its_address(caplog):
    port = free_port()
    with relay_to(port) as relay, relay.wire().send(startup()) as client:
        assert client.fatal() == ("08006", "lineage-gateway: cannot reach upstream postgres: Connection refused")
    assert f"127.0.0.1:{port}" in caplog.text


@pytest.mark.parametrize(("reply", "cause"), [(b"", "closed the connection"), (b"HTTP/1.1 400", "PostgreSQL protocol")])
def test_a_server_that_is_not_postgres_is_named_as_the_cause(scripted, reply, cause):
    with relay_to(scripted.port) as relay, relay.wire().send(startup()) as client:
        with scripted.accept() as server:
            server.read_packet()
            server.send(reply)
        assert cause in client.fatal()[1]


def test_a_busy_port_is_one_line(scripted):
    expected = f"on 127.0.0.1:{scripted.port}: Address already in use$"
    with pytest.raises(OSError, match=expected), relay_to(scripted.port, listen=("127.0.0.1", scripted.port)):
        pass


@pytest.mark.parametrize("wrong", [{"require_tls": True}, {"log_in_for_clients": True}, {"max_connections": 0}])
def test_a_setting_that_cannot_work_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        PostgresSettings(**wrong)


def test_the_extra_parameter_is_sent_for_its_database_only_and_wins_over_the_clients(tls_server):
    show = "SELECT coalesce(current_setting('lineage.extra', true), 'none')"
    with relay_to(tls_server.port, extra_parameter={"postgres": ("lineage.extra", "ours")}.get) as relay:
        with relay.wire().log_in(**{"lineage.extra": "theirs"}) as client:
            assert client.ask(show) == ["ours"]
        with relay.wire().log_in(database="template1") as client:
            assert client.ask(show) == ["none"]


def test_an_error_that_only_quotes_the_client_does_not_turn_the_extra_parameter_off(scripted):
    refusal = message("E", strings("SFATAL", "C28000", 'Mno pg_hba.conf entry for user "lineage.extra"', ""))
    with relay_to(scripted.port, extra_parameter=lambda _: ("lineage.extra", "1")) as relay:
        with relay.wire().send(startup()) as client:
            for _ in range(2):
                with scripted.accept() as server:
                    server.read_packet()
                    server.send(refusal)
            assert types(client.until("E")) == "E"
        with relay.wire().send(startup()), scripted.accept() as server:
            assert b"lineage.extra" in server.read_packet()


def test_a_refused_extra_parameter_is_left_out_unseen_by_the_client(scripted, caplog):
    refusal = message("E", strings("SFATAL", "C08P01", "Munsupported startup parameter: lineage.extra", ""))
    with relay_to(scripted.port, extra_parameter=lambda _: ("lineage.extra", "1")) as relay:
        with relay.wire().send(startup()) as client:
            with scripted.accept() as server:
                assert b"lineage.extra" in server.read_packet()
                server.send(refusal)
            with scripted.accept() as server:
                assert server.read_packet() == startup()
                server.send(LOGGED_IN)
                assert types(client.until("Z")) == "RZ"
        with relay.wire().send(startup()), scripted.accept() as server:
            assert server.read_packet() == startup()
    assert caplog.text.count("refuses the startup parameter") == 1
