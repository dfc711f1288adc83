import socket

import psycopg
import pytest

from gateway.postgres.login import is_loopback
from tests.support.pgrelay import relay_to
from tests.support.pgwire import LOGGED_IN, authentication, message, query, startup, types

ROLES = ["by_scram", "by_md5", "by_password"]


@pytest.fixture
def remote_clients(monkeypatch):
    """Every accepted socket seems to come from another machine."""
    accept = socket.socket.accept
    monkeypatch.setattr(socket.socket, "accept", lambda self: (accept(self)[0], ("192.0.2.7", 50000)))


@pytest.mark.parametrize("user", ROLES)
def test_the_server_decides_on_the_password(relay, remote_clients, user):
    with relay.connect(user=user, password="sesame") as connection:
        assert connection.execute("SELECT session_user").fetchone() == (user,)
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        relay.connect(user=user, password="wrong")


def test_an_error_after_authentication_reaches_the_client(relay):
    with pytest.raises(psycopg.OperationalError, match='database "absent" does not exist'):
        relay.connect(dbname="absent")


def test_a_remote_client_is_refused_when_the_server_asks_for_no_password(relay, remote_clients):
    with relay.wire().send(startup(), query("CREATE TABLE slipped_in ()")) as client:
        ((type_, body),) = client.until_closed()
    assert type_ == "E" and b"C28000" in body and b"allow_passwordless" in body


def test_nothing_of_a_refused_client_reaches_the_server(scripted, remote_clients):
    with relay_to(scripted.port) as relay, relay.wire().send(startup(), query("SELECT 1")), scripted.accept() as server:
        server.read_packet()
        assert server.send(LOGGED_IN).until_closed() == []


def test_a_setting_admits_remote_clients_without_a_password(tls_server, remote_clients):
    with relay_to(tls_server.port, allow_passwordless=True) as relay, relay.wire().log_in() as client:
        assert client.ask("SELECT 1") == ["1"]


def test_loopback_in_each_spelling():
    assert all(map(is_loopback, ["127.0.0.1", "127.8.0.1", "::1", "::ffff:127.0.0.1"]))
    assert not any(map(is_loopback, ["10.0.0.1", "::ffff:10.0.0.1", "fe80::1%eth0"]))


def test_the_last_gssapi_token_needs_no_answer(scripted):
    with relay_to(scripted.port) as relay, relay.wire().send(startup()) as client, scripted.accept() as server:
        server.read_packet()
        server.send(authentication(7))
        client.until("R")
        client.send(message("p", b"ticket"))
        assert server.read_message() == ("p", b"ticket")
        server.send(authentication(8, b"mutual"))
        assert client.read_message() == ("R", b"\0\0\0\x08mutual")
        server.send(LOGGED_IN)
        assert types(client.until("Z")) == "RZ"


def test_a_client_that_leaves_at_the_password_prompt_frees_the_server(scripted):
    with relay_to(scripted.port) as relay, relay.wire().send(startup()) as client, scripted.accept() as server:
        server.read_packet()
        server.send(authentication(3))
        client.until("R")
        client.sock.close()
        assert server.until_closed() == []
