"""The gateway's own connections: few, none while it has no clients, and a gap when it can have none."""

import threading
import time
from contextlib import ExitStack

import psycopg
import pytest

from tests.support.engines import Database, fresh_database, unique_name
from tests.support.gateway import running_gateway
from tests.support.stamps import sent, write_script
from tests.support.waiting import wait_for

pytestmark = pytest.mark.drill

LIMIT = 2
CONFIG = f"[upstreams.postgres]\ncatalog_connections = {LIMIT}\n[analysis]\ncatalog_refresh_seconds = 0.2"


class Site:
    def __init__(self, server, databases, reader, gateway):
        self.admin, self.databases = Database(server, "postgres"), databases
        self.reader, self.gateway, self._password = reader, gateway, server.password

    def connect(self, database):
        return self.gateway.connect(user="postgres", password=self._password, dbname=database.name)

    def counts(self, until):
        """The numbers of the gateway's own connections, as often as the server will tell."""
        with psycopg.connect(self.admin.url, autocommit=True) as connection:
            while not until():
                sql = "SELECT count(*) FROM pg_stat_activity, pg_sleep(0.005) WHERE usename = %s"
                yield connection.execute(sql, [self.reader]).fetchone()[0]

    def wait_until_left_alone(self):
        def stays_away():
            end = time.monotonic() + 1
            return not any(self.counts(lambda: time.monotonic() > end))

        self.gateway.settle()
        wait_for(stays_away, "a second, or five refresh periods, without a connection")


@pytest.fixture(scope="module")
def site(postgres15, tmp_path_factory):
    admin, reader = Database(postgres15, "postgres"), unique_name()
    with ExitStack() as stack:
        admin.run(f"CREATE ROLE {reader} LOGIN PASSWORD 'secret'")
        stack.callback(admin.run, f"DROP ROLE {reader}")
        databases = [stack.enter_context(fresh_database(postgres15)) for _ in range(4)]
        for database in databases:
            database.run("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int); CREATE VIEW v AS TABLE a")
        url = postgres15.url(databases[0].name, reader, "secret")
        gateway = stack.enter_context(running_gateway(tmp_path_factory.mktemp("connections"), url, config=CONFIG))
        yield Site(postgres15, databases, reader, gateway)


def test_many_databases_share_a_few_connections(site):
    done, counts = threading.Event(), []
    counter = threading.Thread(target=lambda: counts.extend(site.counts(done.is_set)))
    counter.start()
    try:
        with ExitStack() as stack:
            connections = [stack.enter_context(site.connect(database)) for database in site.databases]
            for each in connections:
                site.gateway.record(sent(each, "TABLE a"))
            texts = ("DO $$ BEGIN EXECUTE 'SELECT 1'; END $$", "TABLE v")
            reads = [sent(each, sql) for _ in range(3) for each in connections for sql in texts][1::2]
            assert {site.gateway.record(each)["coverage"] for each in reads} == {"complete"}
    finally:
        done.set()
        counter.join()
    assert 0 < max(counts) <= LIMIT


def test_an_idle_server_is_left_alone_and_the_next_login_finds_new_stamps(site):
    database = site.databases[1]
    site.wait_until_left_alone()
    database.run(write_script(database.url, "a", readers=[site.reader]))
    with site.connect(database) as connection:
        query_id = sent(connection, "INSERT INTO a VALUES (1)")
    site.gateway.settle()  # A first look at this database's catalog may take longer than a read waits.
    row = site.gateway.get("/api/v1/provenance", dataset=f"postgres.{database.name}.public.a", key='{"id": 1}')
    assert row.status_code == 200, row.text
    assert row.json()["fields"]["id"]["query_id"] == query_id


def test_without_the_login_a_record_is_stale_and_makes_no_edge(site):
    database, gateway = site.databases[2], site.gateway
    database.run("CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT max(id) FROM a'; CREATE TABLE c (id int)")
    copy, target = "INSERT INTO c SELECT f()", f"column:postgres.{database.name}.public.c.id"

    def sources():
        gateway.settle()
        return gateway.get("/api/v1/lineage/provenance", node=target).raise_for_status().text

    with site.connect(database) as connection:
        assert gateway.record(sent(connection, "SELECT f()"))["coverage"] == "complete"
        site.admin.run(f"ALTER ROLE {site.reader} NOLOGIN")
        site.admin.run("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = %s", [site.reader])
        database.run("CREATE OR REPLACE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT max(id) FROM b'")
        stale = gateway.record(sent(connection, copy))
        assert (stale["coverage"], [gap["code"] for gap in stale["gaps"]]) == ("partial", ["catalog_stale"])
        assert "public.a" not in sources()
        site.admin.run(f"ALTER ROLE {site.reader} LOGIN")
        wait_for(lambda: not gateway.record(sent(connection, copy))["gaps"], "a reading")
        assert ("public.a.id" in sources(), "public.b.id" in sources()) == (False, True)
