"""Clients that are programs of their own: their results are unchanged, and their records true."""

import json
import re
from collections import Counter
from pathlib import Path

import psycopg
import pytest

from tests.support.engines import fresh_database
from tests.support.gateway import running_gateway
from tests.support.pgclients import installed_file, node_modules, pgbouncer, program, run

PROGRAMS = Path(__file__).parent / "programs"
BY_REGION = "SELECT region, SUM(revenue) FROM sales GROUP BY region ORDER BY 1"


def direct(shop):
    return {**shop.env, "PGPORT": str(shop.database.server.port)}


def test_psql(shop):
    script = f"""
        {BY_REGION};
        \\d sales
        SELECT 1 \\; SELECT 1 / 0 \\; SELECT 3;
        \\set ON_ERROR_ROLLBACK on
        BEGIN; INSERT INTO notes VALUES (1, 'kept'); INSERT INTO notes VALUES (1 / 0); COMMIT;
        \\copy notes TO stdout
        DELETE FROM notes;
        \\set FETCH_COUNT 10
        SELECT id FROM sales;
    """
    through, plain = (run(shop.binary("psql"), "-X", env=env, input=script) for env in (shop.env, direct(shop)))
    assert through == plain
    assert shop.outcomes() == [
        "ok committed 2 sales",
        "ok rolled_back 1",
        "error rolled_back 22012",
        "skipped rolled_back",
        "ok committed 1 >notes",
        "error rolled_back 22012 >notes",
        "ok committed 1 notes",
        "ok committed 1 >notes",
        "ok committed 25 sales",
    ]
    first = shop.records()[0]
    assert [column["output"] for column in first["column_lineage"]] == ["region", "sum_revenue"]
    assert (first["coverage"], first["check"], first["user"]) == ("complete", "matches", "postgres")


def test_fault_16_pg_dump_with_its_empty_search_path_makes_the_same_dump(shop):
    dumps = (run(shop.binary("pg_dump"), env=env) for env in (shop.env, direct(shop)))
    through, plain = (re.sub(r"\\(un)?restrict \w+", "", dump) for dump in dumps)  # a random key
    assert through == plain
    assert shop.outcomes(kind="read,write") == ["ok rolled_back 0 notes", "ok rolled_back 25 sales"]


def test_a_parallel_dump_and_restore_into_another_database(shop, tmp_path):
    run(shop.binary("pg_dump"), "--jobs=2", "--format=directory", "--file", tmp_path / "dump", env=shop.env)
    with fresh_database(shop.database.server) as copy:
        run(shop.binary("pg_restore"), "--jobs=2", "--dbname", copy.name, tmp_path / "dump", env=shop.env)
        assert copy.run(BY_REGION) == shop.database.run(BY_REGION)
        loads = {record["target"]["dataset"]: record["rows"] for record in shop.records(kind="write") if record["rows"]}
    assert loads == {f"pg{shop.version}.{copy.name}.public.sales": 25}


@pytest.mark.parametrize("mode", ["simple", "extended", "prepared"])
def test_pgbench(shop, mode, tmp_path):
    (tmp_path / "script").write_text(
        "\\set id random(1, 25)\nBEGIN;\nSELECT revenue FROM sales WHERE id = :id;\n"
        "INSERT INTO notes SELECT txid_current(), region FROM sales WHERE id = :id;\nEND;\n"
    )
    run(shop.binary("pgbench"), "-n", "-c3", "-t20", "-M", mode, "-f", tmp_path / "script", env=shop.env)
    assert shop.database.run("SELECT count(*) FROM notes") == [(60,)]
    for table, count in (("sales", 120), ("notes", 60)):
        items = shop.listed(table=table)
        assert Counter((i["status"], i["transaction"], i["rows"]) for i in items) == {("ok", "committed", 1): count}


@pytest.fixture(scope="module")
def jdbc(tmp_path_factory):
    jar, classes = installed_file("pgjdbc", "usr/share/java/postgresql.jar"), tmp_path_factory.mktemp("classes")
    run(program("javac"), "-J-XX:TieredStopAtLevel=1", "-cp", jar, "-d", classes, PROGRAMS / "Jdbc.java")
    return lambda shop, name: run(
        "java", "-XX:TieredStopAtLevel=1", "-cp", f"{jar}:{classes}", "Jdbc", name, env=shop.env
    )


def test_pgjdbc(shop, jdbc):
    query_id, *printed = jdbc(shop, "session").split()
    assert printed == ["25", "2", "true", "large"]
    assert shop.gateway.record(query_id)["query"]["sql"] == "SELECT region FROM sales WHERE id = $1"
    assert shop.outcomes() == [
        *["ok committed 1 sales"] * 7,  # named from the fifth run on
        "ok committed 1",  # split by the driver
        "ok committed 25 sales",
        *["ok committed 1 >notes"] * 3,  # a batch
        "ok committed 25 sales",  # fetched by tens
        "ok committed 3 notes",  # between two fetches
        "ok committed 2 sales",  # suspended and never resumed
        "ok rolled_back 3 >notes",  # to a savepoint
    ]


def test_fault_12_pgjdbc_gets_the_servers_own_process_id_and_can_cancel(shop, jdbc):
    assert jdbc(shop, "cancel").split() == ["true", "57014"]
    assert shop.outcomes(kind="all", status="error") == ["error rolled_back 57014"]


def test_fault_18_a_very_large_jdbc_bind(shop, jdbc):
    assert jdbc(shop, "largeBind").split() == ["40000000"]
    assert shop.outcomes() == ["ok committed 1 sales"]


def node(shop, name):
    return json.loads(run(program("node"), PROGRAMS / name, env={**shop.env, "NODE_PATH": str(node_modules())}))


def test_node_postgres(shop):
    result = node(shop, "node-postgres.js")
    assert result["values"] == [25, "west", "east", 10, 10, 5, 10, "22012"]
    assert result["ids"] == [item["query_id"] for item in shop.listed()]
    assert shop.outcomes() == [
        "ok committed 25 sales",
        "ok committed 1 sales",
        "ok committed 1 sales",
        "ok committed 25 sales",
        "ok committed 10 sales",
        "error rolled_back 22012",
    ]


def test_fault_01_postgres_js_gets_its_description_after_a_flush(shop):
    assert node(shop, "postgres-js.mjs") == ["west", "east", "west"]
    assert shop.outcomes() == ["ok committed 1 sales"] * 3


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_pgbouncer_in_front(shop, mode):
    with pgbouncer(shop.port, shop.database.server.password, mode) as port:
        for region in ("east", "west"):
            with shop.connect(port=port, options="") as connection:
                labelled = f"/*session_id='{shop.session}',user_id='{region}'*/ SELECT id FROM sales WHERE region = %s"
                rows = connection.execute(labelled, [region]).fetchall()
                assert shop.gateway.last_record(connection)["rows"] == len(rows)
    assert shop.outcomes() == ["ok committed 12 sales", "ok committed 13 sales"]


def test_pgbouncer_behind(shop, tmp_path):
    server = shop.database.server
    with pgbouncer(server.port, server.password, "transaction") as port:
        url = shop.database.url.replace(f":{server.port}/", f":{port}/")
        with running_gateway(tmp_path, url) as gateway, gateway.connect() as one, gateway.connect() as other:
            assert one.execute(BY_REGION).fetchall() == [("east", 156), ("west", 169)]
            other.execute("SELECT region FROM regions WHERE region = %s", ["east"])
            for connection, rows in ((one, 2), (other, 1)):
                record = gateway.last_record(connection)
                assert (record["rows"], record["upstream_tables"]) == (rows, ["public.sales"])
            with pytest.raises(psycopg.OperationalError, match="unsupported startup parameter"):
                gateway.connect(options=shop.options)


def test_a_replication_connection_is_a_plain_pipe(shop):
    with shop.connect(replication="database") as connection:
        assert connection.execute("IDENTIFY_SYSTEM").fetchone()[3] == shop.database.name
    assert shop.listed(kind="all") == []
