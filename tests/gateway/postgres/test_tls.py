"""Each test asserts which legs are encrypted, since libpq falls back to plain text without a word."""

import ssl

import psycopg
import pytest
from psycopg import sql

from gateway.postgres.messages import Fatal
from gateway.postgres.scram import Scram
from tests.support.engines import Database, unique_name
from tests.support.gateway import running_gateway
from tests.support.pgrelay import relay_to
from tests.support.pgwire import (
    LOGGED_IN,
    SSL_REQUEST,
    Wire,
    authentication,
    cancel_request,
    error_fields,
    message,
    query,
    startup,
    types,
)
from tests.support.waiting import wait_for

SCRAM = {"user": "by_scram", "password": "sesame"}


def encrypted_legs(relay, **options):
    with relay.connect(**{**SCRAM, **options}) as connection:
        (upstream,) = connection.execute("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()").fetchone()
        return connection.pgconn.ssl_in_use, upstream


def direct_tls(relay, certificates, alpn="postgresql"):
    return Wire(certificates.client_context(alpn).wrap_socket(relay.wire().sock, server_hostname="127.0.0.1"))


@pytest.fixture
def client_leg(tls_server, certificates):
    with relay_to(tls_server.port, tls_certificate=certificates.gateway, require_tls=True) as relay:
        yield relay


@pytest.fixture
def on_behalf(tls_server, certificates):
    settings = {"tls_certificate": certificates.gateway, "log_in_for_clients": True}
    with relay_to(tls_server.port, ca_file=certificates.authority, **settings) as relay:
        yield relay


@pytest.mark.parametrize("negotiation", ["postgres", "direct"])
def test_tls_from_the_client(client_leg, certificates, negotiation):
    options = {"sslmode": "verify-full", "sslrootcert": certificates.authority, "sslnegotiation": negotiation}
    assert encrypted_legs(client_leg, **options) == (True, False)


def test_direct_tls_needs_alpn(client_leg, certificates):
    with direct_tls(client_leg, certificates, "http/1.1") as client:
        assert "ALPN" in client.fatal()[1]


def test_require_tls_refuses_plain_text(client_leg):
    with pytest.raises(psycopg.OperationalError, match="requires TLS"):
        client_leg.connect(sslmode="disable")


@pytest.mark.parametrize("encrypted", [False, True], ids=["in plain text", "inside TLS"])
def test_a_cancel_passes_require_tls(client_leg, tls_server, certificates, encrypted):
    asleep = "SELECT 1 FROM pg_stat_activity WHERE pid = %s AND wait_event = 'PgSleep'"
    with direct_tls(client_leg, certificates).log_in() as client:
        client.send(query("SELECT pg_sleep(60)"))
        wait_for(lambda: Database(tls_server, "postgres").run(asleep, [int.from_bytes(client.key_data[:4])]))
        with direct_tls(client_leg, certificates) if encrypted else client_leg.wire() as canceller:
            assert canceller.send(cancel_request(client.key_data)).until_closed() == []
        assert error_fields(client.until("E")[-1][1])["C"] == "57014"


def test_stopping_does_not_wait_for_an_idle_client_to_end_its_tls(on_behalf, certificates):
    with direct_tls(on_behalf, certificates).log_in() as client:
        on_behalf.stop(60).result(20)
        assert client.fatal()[0] == "57P01"


def test_a_slow_reader_gets_its_whole_result_although_the_gateway_is_stopping(on_behalf, certificates):
    with direct_tls(on_behalf, certificates).log_in() as client:
        client.send(query("SELECT repeat('x', 1000) FROM generate_series(1, 30000)")).until("T")
        on_behalf.stop(60)
        assert types(client.until_closed()) == "D" * 30000 + "CZE"


def test_plain_text_behind_an_ssl_request_is_never_taken_for_encrypted(client_leg, certificates):
    with client_leg.wire().send(SSL_REQUEST, startup()) as client:
        assert client.read(1) == b"S"
        with pytest.raises(OSError):
            certificates.client_context().wrap_socket(client.sock, server_hostname="127.0.0.1")


def test_a_stalled_tls_handshake_is_closed(tls_server, certificates):
    with (
        relay_to(tls_server.port, tls_certificate=certificates.gateway, handshake_seconds=0.3) as relay,
        relay.wire().send(SSL_REQUEST) as client,
    ):
        assert client.read(1) == b"S"
        assert client.until_closed() == []


@pytest.mark.parametrize(
    "options", ["sslmode=require", "sslmode=verify-full", "sslmode=require&sslnegotiation=direct", ""]
)
def test_tls_to_the_server(tls_server, certificates, options):
    with relay_to(tls_server.port, f"{options}&sslrootcert={certificates.authority}") as relay:
        assert encrypted_legs(relay) == (False, True)


@pytest.mark.parametrize("mode", ["require", "verify-ca", "verify-full"])
def test_a_certificate_of_another_authority_is_refused(tls_server, certificates, mode):
    with (
        relay_to(tls_server.port, f"sslmode={mode}", ca_file=certificates.stranger) as relay,
        pytest.raises(psycopg.OperationalError, match="its certificate was not accepted"),
    ):
        relay.connect()


def test_only_verify_ca_accepts_a_certificate_for_another_name(tls_server, certificates):
    options = {"host": "localhost", "ca_file": certificates.authority}
    with relay_to(tls_server.port, "sslmode=verify-ca", **options) as relay:
        assert encrypted_legs(relay) == (False, True)
    with relay_to(tls_server.port, "sslmode=require", **options) as relay, relay.wire().send(startup()) as client:
        assert "Hostname mismatch" in client.fatal()[1]


def test_a_server_without_tls_is_sent_nothing_in_plain_text(scripted):
    with relay_to(scripted.port, "sslmode=require") as relay, relay.wire().send(startup()) as client:
        with scripted.accept() as server:
            assert server.read_packet() == SSL_REQUEST
            assert server.send(b"N").until_closed() == []
        assert "does not offer TLS" in client.fatal()[1]


def test_plain_text_behind_the_servers_yes_is_never_taken_for_encrypted(scripted):
    with (
        relay_to(scripted.port, "sslmode=require") as relay,
        relay.wire().send(startup()) as client,
        scripted.accept() as server,
    ):
        server.read_packet()
        server.send(b"S", LOGGED_IN)
        assert [type_ for type_, _ in client.until_closed()] == ["E"]


def test_what_a_client_sent_before_it_left_reaches_a_server_behind_tls(tls_server, certificates):
    table = unique_name()
    with relay_to(tls_server.port, ca_file=certificates.authority) as relay:
        with relay.wire().log_in() as client:
            client.send(query(f"CREATE TABLE {table} ()"))
        assert wait_for(
            lambda: Database(tls_server, "postgres").run("SELECT 1 FROM pg_class WHERE relname = %s", [table])
        )


def test_channel_binding_works_with_the_databases_own_certificate(tls_server, certificates):
    with relay_to(tls_server.port, ca_file=certificates.authority, tls_certificate=certificates.server) as relay:
        assert encrypted_legs(relay, channel_binding="require") == (True, True)
        assert encrypted_legs(relay, sslmode="disable") == (False, True)


@pytest.mark.parametrize("mode", ["require", "prefer"])
def test_fault_14_tls_on_both_legs_with_two_certificates_names_the_choices(tls_server, certificates, mode):
    with relay_to(tls_server.port, ca_file=certificates.authority, tls_certificate=certificates.gateway) as relay:
        with pytest.raises(psycopg.OperationalError, match=r"own certificate.*log_in_for_clients"):
            relay.connect(**SCRAM, sslmode=mode)
        assert encrypted_legs(relay, user="by_md5", sslmode=mode) == (True, True)


def test_a_login_on_the_clients_behalf(on_behalf):
    assert encrypted_legs(on_behalf) == (True, True)
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        on_behalf.connect(user="by_scram", password="wrong", sslmode="require")


def test_a_whole_gateway_records_with_tls_on_every_leg(tls_server, certificates, tmp_path):
    Database(tls_server, "postgres").run("CREATE TABLE sealed AS SELECT 1 AS id; GRANT SELECT ON sealed TO by_scram")
    url = f"{tls_server.url('postgres', **SCRAM)}?sslmode=verify-full&sslnegotiation=direct"
    settings = f'ca_file = "{certificates.authority}", tls_certificate = "{certificates.gateway}"'
    config = f"upstreams.postgres = {{ {settings}, require_tls = true, log_in_for_clients = true }}"
    with running_gateway(tmp_path, url, config=config) as gateway, gateway.connect() as connection:
        assert encrypted_legs(gateway) == (True, True)
        connection.execute("SELECT * FROM sealed")
        record = gateway.last_record(connection)
    assert (record["user"], record["coverage"], record["check"]) == ("by_scram", "complete", "matches")


def test_a_client_without_tls_is_never_asked_for_its_password_in_clear(on_behalf):
    assert encrypted_legs(on_behalf, sslmode="disable", require_auth="scram-sha-256") == (False, True)


@pytest.mark.parametrize(
    "password", ["pässwörd", "I\u00adX", "\u2168", "a\u00a0b", "bell\a\u2168", "\u06271\u2168", "😀\u2168", "\u00ad"]
)
def test_a_password_is_prepared_as_the_server_prepares_it(on_behalf, tls_server, password):
    user = unique_name()
    create = sql.SQL("CREATE ROLE {} LOGIN PASSWORD {}").format(sql.Identifier(user), password)
    Database(tls_server, "postgres").run(create)
    assert encrypted_legs(on_behalf, user=user, password=password) == (True, True)


def test_a_server_that_skips_its_proof_is_refused(scripted, certificates):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates.server)
    settings = {"tls_certificate": certificates.gateway, "log_in_for_clients": True}
    with (
        relay_to(scripted.port, "sslnegotiation=direct", ca_file=certificates.authority, **settings) as relay,
        direct_tls(relay, certificates).send(startup()) as client,
        Wire(context.wrap_socket(scripted.accept().sock, server_side=True)) as server,
    ):
        server.read_packet()
        server.send(authentication(10, b"SCRAM-SHA-256-PLUS\0\0"))
        client.until("R")
        client.send(message("p", b"sesame\0"))
        assert b"sesame" not in server.read_message()[1]
        server.send(LOGGED_IN)
        assert "did not prove" in client.fatal()[1]


@pytest.mark.parametrize("challenge", [b"", b"r=another,s=c2FsdA==,i=1", b"r=x,s=c2FsdA==,i=0", b"r=x,s=c,i=1"])
def test_a_bad_scram_challenge_is_refused(challenge):
    with pytest.raises(Fatal, match="did not prove"):
        Scram(b"sesame", b"").response(challenge)


def test_fault_08_messages_that_straddle_tls_records_and_buffers_arrive_whole(on_behalf):
    with on_behalf.connect(**SCRAM, sslmode="require") as connection:
        for size in (16_370, 16_384, 65_536, 262_140, 5_000_000):
            assert connection.execute("SELECT %s::text", ["x" * size]).fetchone() == ("x" * size,)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tls_certificate": "absent.pem"}, "absent.pem: No such file"),
        ({"tls_certificate": __file__}, "cannot load a PEM certificate"),
        ({"ca_file": "absent.pem"}, "authorities in absent.pem: No such file"),
        ({"query": "sslmode=requier"}, "sslmode of upstream postgres must be one of"),
    ],
)
def test_a_wrong_tls_setting_is_named_at_the_start(scripted, options, cause):
    with pytest.raises(OSError, match=cause), relay_to(scripted.port, **options):
        pass
