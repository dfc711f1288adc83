"""A gateway serves while it upgrades its store. A lock on one table stands in for the time that a large store takes."""

from contextlib import closing

import psycopg

from lineage.store.migrations import MIGRATIONS, migrate
from lineage.store.store import database_at
from tests.support.engines import fresh_database
from tests.support.gateway import running_gateway
from tests.support.waiting import wait_for


def test_queries_go_on_and_the_api_says_how_far_the_upgrade_is(database, postgres15, tmp_path):
    with fresh_database(postgres15) as store, psycopg.connect(store.url) as blocker:
        with closing(database_at(store.url)) as released:
            migrate(released, MIGRATIONS[:1])
        blocker.execute("LOCK lineage_store.graph_edges")
        with running_gateway(tmp_path, database.url, store=store.url) as gateway:
            with gateway.connect() as connection:
                assert connection.execute("SELECT 42").fetchone() == (42,)
                query_id = connection.info.parameter_status("lineage.query_id")

            def names_the_step(path, status, field):
                reply = gateway.get(path)
                return reply.status_code == status and "(graph), after" in reply.json().get(field, "")

            wait_for(lambda: names_the_step("/readyz", 200, "store"), "/readyz to name the step")
            wait_for(lambda: names_the_step("/api/v1/status", 503, "detail"), "the status to name the step")
            blocker.rollback()
            wait_for(lambda: gateway.get("/readyz").json() == {"status": "ready"}, "the upgrade")
            assert gateway.settle()["gaps"] == 0
            assert gateway.record(query_id)["query"]["sql"] == "SELECT 42"
