"""SIGUSR2 and SIGUSR1 on a running gateway."""

import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import psycopg
import pytest

from gateway.demo.process import free_port
from tests.support.certificates import self_signed
from tests.support.gateway import has_ended
from tests.support.load import Load
from tests.support.pgwire import SSL_REQUEST
from tests.support.trino_relay import page, page_path, stand_in
from tests.support.waiting import wait_for

pytestmark = pytest.mark.drill


def metric(gateway, sample):
    lines = gateway.get("/metrics").text.splitlines()
    return next(float(line.rpartition(" ")[2]) for line in lines if line.startswith(f"lineage_{sample} "))


def test_a_handover_refuses_nobody_and_records_both_relays(database, start_gateway):
    gateway = start_gateway(database.url)
    load, old = Load(gateway, database), gateway.child("relay")
    with load.running(), gateway.connect() as staying, ThreadPoolExecutor() as pool:
        staying.execute("BEGIN; CREATE TEMP TABLE mine AS SELECT amount FROM entries")
        handover = pool.submit(gateway.hand_over)
        while not handover.done():
            gateway.connect().close()
            assert gateway.get("/healthz").status_code == 200
        assert "is done" in handover.result()
        assert gateway.child("relay") != old

        with gateway.connect() as newcomer:
            for _ in range(20):
                newcomer.execute("SELECT token FROM entries")
                assert gateway.last_record(newcomer)["upstream_tables"] == ["public.entries"]
                staying.execute("SELECT amount FROM mine")
                assert gateway.last_record(staying)["coverage"] == "complete"
        staying.execute("COMMIT")
        assert metric(gateway, "relays_draining") == 1

        sleeping = pool.submit(staying.execute, "SELECT pg_sleep(60)")
        wait_for(lambda: database.run("SELECT 1 FROM pg_stat_activity WHERE query = 'SELECT pg_sleep(60)'"))
        staying.cancel()
        with pytest.raises(psycopg.errors.QueryCanceled):
            sleeping.result(30)
    wait_for(lambda: has_ended(old), "the old relay to end")
    assert (load.errors, load.audit()["unknown"], "restarting" in gateway.log) == ([], 0, False)
    assert metric(gateway, 'reloads_total{kind="handover",outcome="ok"}') == 1
    assert metric(gateway, 'connections_accepted_total{upstream="postgres"}') > 5
    wait_for(lambda: metric(gateway, 'connections{upstream="postgres"}') == 0, "the connections to be counted out")


def test_a_session_left_on_another_server_has_a_gap(database, postgres18, start_gateway):
    tables = "CREATE TABLE old (a int); CREATE TABLE new (a int); CREATE VIEW v AS TABLE"
    database.run(f"{tables} old")
    with psycopg.connect(postgres18.url(), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {database.name}")
        try:
            with psycopg.connect(postgres18.url(database.name)) as namesake:
                namesake.execute(f"{tables} new")
            gateway = start_gateway(config=f'[upstreams.postgres]\nurl = "{database.url}"\n')
            with gateway.connect() as staying:
                gateway.config_file.write_text(f'[upstreams.postgres]\nurl = "{postgres18.url(database.name)}"\n')
                assert "is done" in gateway.hand_over()
                staying.execute("TABLE v")
                left = gateway.last_record(staying)
            with gateway.connect() as newcomer:
                newcomer.execute("TABLE v")
                moved = gateway.last_record(newcomer)
        finally:
            admin.execute(f"DROP DATABASE {database.name} (FORCE)")
    assert (left["coverage"], "another server" in str(left["gaps"])) == ("partial", True)
    assert (moved["upstream_tables"], "another server" in str(moved["gaps"])) == (["public.new"], False)


def test_a_query_that_polls_both_relays_in_turn_has_one_whole_record(start_gateway):
    def answer(request):
        token = -1 if request.command == "POST" else request.path.rpartition("/")[2]
        if not request.path.startswith("/v1/statement") or request.headers["x-trino-user"] != "ana":
            request.reply(status=404)  # The catalog's reader.
        elif token == "3":
            request.reply(page(state="FINISHED"))
        else:
            request.reply(page(int(token) + 1, origin=request.origin, data=[[1]] if token != -1 else []))

    with stand_in(answer) as engine:
        gateway = start_gateway(trino=engine.url, env={"LINEAGE_PARSE_SQL": "false"})
        options = {"base_url": f"http://127.0.0.1:{gateway.trino_port}", "headers": {"x-trino-user": "ana"}}
        with httpx.Client(**options, limits=httpx.Limits(keepalive_expiry=None)) as kept_alive:
            kept_alive.post("/v1/statement", content="SELECT 1").raise_for_status()
            old = gateway.child("relay")
            assert "is done" in gateway.hand_over()
            with httpx.Client(**options) as fresh:
                assert "connection" not in fresh.get(page_path(0)).headers
                assert kept_alive.get(page_path(1)).headers["connection"] == "close"
                fresh.get(page_path(2))
                wait_for(lambda: has_ended(old), "the old relay to end")
                fresh.get(page_path(3))
        record = gateway.record("q1")
    assert (record["status"], record["rows"], record["transaction"]) == ("ok", 3, "committed")


def test_a_failed_handover_leaves_the_old_processes_serving(database, start_gateway):
    gateway = start_gateway(database.url)
    before = [gateway.child(name) for name in ("relay", "recorder", "api")]
    with gateway.connect() as connection, socket.create_server(("127.0.0.1", 0)) as busy:
        second = f'[upstreams.second]\nurl = "{database.url}"\nlisten = "127.0.0.1:{busy.getsockname()[1]}"'
        for config, cause in (
            ("[tenants", "gateway.toml"),
            ('journal.on_full = "refuse"', "needs a restart"),
            (second, "address already in use"),
            ('api.tls_certificate = "missing.pem"', "cannot load api.tls_certificate"),
        ):
            gateway.config_file.write_text(config)
            assert cause in gateway.hand_over().partition("goes on as it was")[2]
            connection.execute("SELECT 1")
            assert gateway.last_record(connection)["status"] == "ok"
    assert [each for name in ("relay", "recorder", "api") for each in gateway.children(name)] == before
    assert metric(gateway, 'reloads_total{kind="handover",outcome="failed"}') == 4


def test_a_stop_after_a_handover_cancels_what_the_old_relay_still_runs(database, start_gateway):
    gateway = start_gateway(database.url, config="shutdown.grace_seconds = 0.2")
    database.run("CREATE TABLE t (a integer)")
    insert = "/*query_id='slow'*/ INSERT INTO t SELECT 1 FROM pg_advisory_xact_lock(7)"
    with database.connect() as holder, closing(gateway.connect()) as client, ThreadPoolExecutor() as pool:
        holder.execute("SELECT pg_advisory_lock(7)")
        running = pool.submit(client.execute, insert)
        assert "is done" in gateway.hand_over()
        assert gateway.stop(signal.SIGHUP) == 0
        with pytest.raises(psycopg.errors.AdminShutdown):
            running.result()
        assert database.run("SELECT 1 FROM pg_locks WHERE objid = 7 AND NOT granted") == []
    assert database.run("SELECT * FROM t") == []
    assert '"transaction": "rolled_back"' in gateway.cli("show", "slow", "--json").stdout


def served_certificate(port, request=b""):
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with socket.create_connection(("127.0.0.1", port)) as plain:
        if request:
            plain.sendall(request)
            plain.recv(1)
        with context.wrap_socket(plain) as secured:
            return ssl.DER_cert_to_PEM_cert(secured.getpeercert(binary_form=True))


def test_a_reload_takes_certificates_tenants_and_labels_and_keeps_the_relay(database, start_gateway, tmp_path):
    certificate, key = self_signed(tmp_path)
    tls = f'tls_certificate = "{certificate}"\ntls_key = "{key}"\n'
    config = f'[upstreams.postgres]\nurl = "{database.url}"\n{tls}'
    config += f'[upstreams.trino]\nurl = "http://127.0.0.1:{free_port()}"\n{tls}'
    gateway = start_gateway(config=config)
    relay = gateway.child("relay")
    with gateway.connect() as earlier:
        Path(certificate).write_text("half a file")
        assert "cannot load a PEM certificate" in gateway.reload()

        self_signed(tmp_path)
        more = '[tenants.logins]\npostgres = "acme"\n[labels.logins.postgres]\nconsumer = "model:renewed"\n'
        gateway.config_file.write_text(f"{config}{more}[journal]\nfsync_seconds = 2")
        assert "is done" in gateway.reload()
        assert served_certificate(gateway.postgres_port, SSL_REQUEST) == Path(certificate).read_text()
        assert served_certificate(gateway.trino_port) == Path(certificate).read_text()
        with gateway.connect() as later:
            later.execute("SELECT 1")
            assert "renewed" in str(gateway.last_record(later, "acme"))
        earlier.execute("SELECT 2")
        assert gateway.last_record(earlier, "default")["status"] == "ok"
    assert gateway.children("relay") == [relay]
    assert "a reload cannot apply all the changes to `journal`" in gateway.log
