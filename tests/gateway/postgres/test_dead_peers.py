"""Peers that go dark, statements that outlive their connections, and hosts that cannot serve."""

import asyncio
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager

import psycopg
import pytest

from gateway import sockets
from gateway.demo import postgres
from gateway.demo.process import free_port, running, scratch_directory
from lineage.journal import Journal
from tests.support.darkness import go_dark
from tests.support.pgrelay import ScriptedServer, relay_to
from tests.support.pgwire import LOGGED_IN, cancel_request, error_fields, query, startup, types
from tests.support.waiting import wait_for

pytestmark = pytest.mark.drill


def wait_until_blocked(observer):
    wait_for(lambda: observer.ask("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"), "the statement")


@pytest.mark.parametrize("recorded", [True, False])
def test_a_stop_cancels_a_running_statement_and_those_behind_it(tls_server, tmp_path, recorded):
    sleep = query("SELECT pg_sleep(600)")
    with (
        closing(Journal(tmp_path)) as journal,
        relay_to(tls_server.port, journal=journal if recorded else None) as relay,
        relay_to(tls_server.port) as other,
        relay.wire().log_in() as client,
        other.wire().log_in() as observer,
    ):
        client.send(sleep, sleep)
        wait_until_blocked(observer)
        relay.stop(0).result()
        assert [error_fields(body)["C"] for type_, body in client.until_closed() if type_ == "E"][-1] == "57P01"
        wait_for(lambda: not observer.ask("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"), timeout=20)


def test_a_cancel_passes_during_a_drain(relay):
    with relay.wire().log_in() as client:
        with relay.wire().log_in() as observer:
            client.send(query("SELECT pg_sleep(600)"))
            wait_until_blocked(observer)
            stopped = relay.stop(600)
            assert observer.fatal()[0] == "57P01"
        with relay.wire().send(cancel_request(client.key_data)) as cancel:
            cancel.until_closed()
        assert error_fields(dict(client.until())["E"])["C"] == "57014"
    stopped.result(30)


def test_dark_peers_are_given_up_and_one_that_only_stops_reading_is_not(tls_server):
    """They share one wait."""
    with ExitStack() as stack:
        enter = stack.enter_context
        real = enter(relay_to(tls_server.port, keepalive_seconds=4))
        scripted = enter(ScriptedServer())
        staged = enter(relay_to(scripted.port, keepalive_seconds=4))
        idle, busy, slow, waiter = (enter(real.wire().log_in()) for _ in range(4))
        slow.send(query("SELECT repeat('x', 1000) FROM generate_series(1, 30000)"))
        idle.ask("SELECT pg_advisory_lock(31)")
        busy.ask("SELECT pg_advisory_lock(32)")
        busy.send(query("SELECT pg_sleep(600)"))
        (waiting, under_a_query), (sending, before_a_query) = (enter(scripted.session(staged)) for _ in range(2))
        waiting.send(query("SELECT 1"))
        under_a_query.read_message()
        time.sleep(0.3)  # for the last acknowledgements
        for end in (idle, busy, under_a_query, before_a_query):
            go_dark(end.sock)
        sending.send(query("SELECT 1"))

        assert waiter.ask("SELECT 1 FROM pg_advisory_lock(31) a, pg_advisory_lock(32) b") == ["1"]
        assert waiting.fatal()[0] == sending.fatal()[0] == "08006"
        assert types(slow.until()).count("D") == 30000


def test_a_dark_first_address_falls_to_the_second():
    with socket.create_server(("127.0.0.1", 0)) as dark, socket.create_server(("127.0.0.1", 0)) as live:
        go_dark(dark)
        peers = [sockets.Peer("db", socket.AF_INET, each.getsockname()) for each in (dark, live)]
        sock, peer = asyncio.run(asyncio.wait_for(sockets.connect(peers, 30), 30))
        sock.close()
    assert peer == peers[1]


def test_a_dark_first_host_falls_to_the_second(tls_server):
    with socket.create_server(("127.0.0.1", 0)) as dark:
        go_dark(dark)
        hosts = f"127.0.0.1:{dark.getsockname()[1]},127.0.0.1"
        with relay_to(tls_server.port, host=hosts, handshake_seconds=3) as relay, relay.wire().log_in() as client:
            assert client.ask("SELECT 1") == ["1"]


def test_logins_beyond_max_handshakes_wait_their_turn(scripted):
    with relay_to(scripted.port, max_handshakes=2) as relay, ExitStack() as stack:
        clients = [stack.enter_context(relay.wire().send(startup())) for _ in range(20)]
        for _ in clients:
            server = stack.enter_context(scripted.accept())
            server.read_packet()
            server.send(LOGGED_IN)
        assert {types(client.until()) for client in clients} == {"RZ"}


@contextmanager
def standby_of(primary):
    binaries, port, account = postgres.postgres_binaries(15), free_port(), postgres._account()
    with scratch_directory("standby") as directory:
        postgres._give_to_server_account(directory)
        copy = [binaries / "pg_basebackup", "-d", primary.url(), "-D", "data", "-R", "-c", "fast", "--no-sync"]
        subprocess.run(copy, cwd=directory, check=True, **account)
        data = directory / "data"
        command = [str(binaries / "postgres"), "-D", str(data), "-p", str(port), "-k", "", "-h", "127.0.0.1"]
        options = {"stop_signal": signal.SIGQUIT, "account": account}
        with running("the standby", command, directory, ready=lambda: postgres._ready(data), **options):
            yield port


def port_behind(relay):
    with relay.connect() as connection:
        return connection.execute("SELECT inet_server_port()").fetchone()[0]


def test_new_sessions_follow_a_promotion_and_cancels_find_their_host():
    hba = "host all all 127.0.0.1/32 trust\nhost replication all 127.0.0.1/32 trust"
    with ExitStack() as stack, ExitStack() as first:
        primary = first.enter_context(postgres.start_postgres(15, hba=hba))
        with psycopg.connect(primary.url(), autocommit=True) as direct:
            direct.execute("CREATE ROLE reader LOGIN")
        standby = stack.enter_context(standby_of(primary))
        hosts = f"127.0.0.1:{standby},127.0.0.1"
        relays = {
            wanted: stack.enter_context(relay_to(primary.port, f"target_session_attrs={wanted}", host=hosts))
            for wanted in ("any", "read-write", "primary", "read-only", "standby", "prefer-standby")
        }
        assert [wanted for wanted, relay in relays.items() if port_behind(relay) != standby] == [
            "read-write",
            "primary",
        ]

        with relays["read-write"].wire().log_in() as client, relays["read-write"].wire().log_in() as observer:
            client.send(query("SELECT pg_sleep(600)"))
            wait_until_blocked(observer)
            with relays["any"].wire().send(cancel_request(client.key_data)) as through_another_relay:
                through_another_relay.until_closed()
            assert error_fields(dict(client.until())["E"])["C"] == "57014"

        first.close()
        with pytest.raises(psycopg.OperationalError, match="cannot reach upstream"):
            relays["read-write"].connect()
        with relays["any"].connect() as connection:
            connection.execute("SELECT pg_promote()")
        time.sleep(1.1)  # A host's role is believed for a second.
        assert port_behind(relays["read-write"]) == port_behind(relays["prefer-standby"]) == standby
