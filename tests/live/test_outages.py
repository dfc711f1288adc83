"""The store, the engine, the catalog's login and the gateway itself go away under load, and come back."""

import sqlite3
from contextlib import closing

import psutil
import psycopg
import pytest

from gateway.demo.postgres import start_postgres
from tests.support.engines import Database, fresh_database
from tests.support.load import Load
from tests.support.waiting import wait_for

pytestmark = pytest.mark.drill


def read_entries(gateway, **login):
    with gateway.connect(**login) as connection:
        connection.execute("SELECT * FROM entries LIMIT 1")
        return connection.info.parameter_status("lineage.query_id")


def test_a_locked_store_and_then_sigterm_lose_nothing(database, start_gateway):
    gateway = start_gateway(database.url)
    load = Load(gateway, database)
    with load.running():
        earlier = gateway.record(read_entries(gateway))["query_id"]
        with closing(sqlite3.connect(gateway.settings.store_location, timeout=60)) as intruder:
            intruder.execute("BEGIN IMMEDIATE")
            later = read_entries(gateway)
            assert gateway.get(f"/api/v1/lineage/query/{later}").status_code == 202
            assert gateway.get(f"/api/v1/lineage/query/{earlier}").status_code == 200
            wait_for(lambda: "recording waits for the store" in gateway.log, "the recorder to give up a try")
            load.advance()
        assert (gateway.record(later)["status"], load.errors) == ("ok", [])
        assert gateway.stop() == 0
    gateway.env["LINEAGE_ENABLED"] = "false"  # Nothing is recorded any more, so the journal must have been drained.
    status = gateway.start().status()
    assert (status["pending"], load.audit()["unknown"]) == (0, 0)


def test_a_postgres_server_that_holds_both_the_data_and_the_store(start_gateway):
    with start_postgres(15) as server, fresh_database(server) as database, fresh_database(server) as store:
        admin = Database(server, "postgres")
        admin.run("CREATE ROLE reader NOLOGIN PASSWORD 'planted'")
        gateway = start_gateway(server.url(database.name, "reader", "planted"), store=store.url)
        login = {"user": "postgres", "password": server.password}
        load = Load(gateway, database, **login)
        with load.running():
            the_catalog_login_fails(gateway, admin, login)
            the_store_is_unreachable(gateway, admin, store, load, login)
            assert load.errors == []
            the_server_crashes(admin, load)
        load.audit()
        assert gateway.record(read_entries(gateway, **login))["coverage"] == "complete"
        assert "planted" not in gateway.log
        assert "restarting" not in gateway.log
        gateway.stop()


def the_catalog_login_fails(gateway, admin, login):
    def gaps():
        return [gap["code"] for gap in gateway.record(read_entries(gateway, **login))["gaps"]]

    assert "catalog_unavailable" in gaps()
    admin.run("ALTER ROLE reader LOGIN")
    wait_for(lambda: not gaps(), "the catalog to be read")


def the_store_is_unreachable(gateway, admin, store, load, login):
    admin.run(f"ALTER DATABASE {store.name} ALLOW_CONNECTIONS false")
    admin.run("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [store.name])
    query_id = read_entries(gateway, **login)
    wait_for(lambda: "recording waits for the store" in gateway.log, "the recorder to notice")
    assert gateway.get(f"/api/v1/lineage/query/{query_id}").status_code == 503
    load.advance()
    admin.run(f"ALTER DATABASE {store.name} ALLOW_CONNECTIONS true")
    assert gateway.record(query_id)["status"] == "ok"


def the_server_crashes(admin, load):
    """When one backend is killed, the server ends the others and recovers as it does from any crash."""
    with psycopg.connect(admin.url, autocommit=True) as victim:
        psutil.Process(victim.info.backend_pid).kill()
    wait_for(lambda: load.errors, "the clients to lose their connections")
    load.advance()
