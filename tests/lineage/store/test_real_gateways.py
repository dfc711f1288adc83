"""Versions from real statements, through two gateways that share a store."""

from contextlib import ExitStack

import pytest

from tests.support.gateway import running_gateway

pytestmark = pytest.mark.drill


def pinned(record):
    return {each["dataset"].rpartition(".")[2]: each["version"] for each in record["parents"]}


def raw(record):
    return {each["dataset"].rpartition(".")[2]: (each["first"], each["last"]) for each in record["source_lineage"]}


def test_two_gateways_build_one_history(tmp_path, database, store_database):
    store_database.run("DROP SCHEMA IF EXISTS lineage_store CASCADE")
    database.run("CREATE TABLE events (id int); CREATE TABLE daily (id int)")
    with ExitStack() as stack:
        one, two = (
            stack.enter_context(running_gateway(tmp_path / name, database.url, store=store_database.url))
            for name in ("one", "two")
        )
        loader, modeller = stack.enter_context(one.connect()), stack.enter_context(two.connect())

        def run(connection, sql):
            connection.execute(sql)
            (one if connection is loader else two).settle()  # on a starved machine, a gateway would count as silent
            return connection.info.parameter_status("lineage.query_id")

        builds = []
        for _ in range(2):
            load = run(loader, "INSERT INTO events VALUES (1)")
            run(modeller, "BEGIN; INSERT INTO daily SELECT -1 FROM events; ROLLBACK")
            append = run(modeller, "INSERT INTO daily SELECT id FROM events")
            with modeller.transaction():
                builds.append(run(modeller, "CREATE TABLE mart__tmp AS SELECT count(*) AS n FROM daily"))
                run(modeller, "ALTER TABLE IF EXISTS mart RENAME TO mart__old")
                run(modeller, "ALTER TABLE mart__tmp RENAME TO mart")
            run(modeller, "DROP TABLE IF EXISTS mart__old")
        read = run(loader, "SELECT n FROM mart")
        batch = run(loader, "BEGIN; DELETE FROM events; COMMIT; SELECT id FROM events")

        assert (pinned(one.record(read)), raw(one.record(read))) == ({"mart": 2}, {"events": (1, 2)})
        assert pinned(one.record(batch)) == {"events": 3}
        assert pinned(one.record(append)) == {"events": 2, "daily": 1}
        assert [each["query_id"] for each in two.record(builds[1])["downstream_consumers"]] == [read]
        assert append in [each["query_id"] for each in two.record(load)["downstream_consumers"]]
        versions = two.get("/api/v1/lineage/versions", dataset=f"postgres.{database.name}.public.mart").json()
        assert [each["query_id"] for each in versions["versions"]] == builds[::-1]
        assert one.cli("verify").returncode == 0
