"""The live catalog, from a client's statement through a running gateway to its record."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import asyncpg
import psycopg
import pytest

from tests.support.engines import fresh_database
from tests.support.gateway import running_gateway
from tests.support.resolving import gaps, inputs
from tests.support.waiting import wait_for

TABLES = """
DROP SCHEMA IF EXISTS public, s CASCADE; CREATE SCHEMA public; CREATE SCHEMA s;
CREATE TABLE a (id int, x int); CREATE TABLE b (id int, y int); CREATE TABLE s.a (x int);
"""


@pytest.fixture(scope="module")
def shop(postgres15):
    with fresh_database(postgres15) as database:
        yield database


@pytest.fixture(scope="module")
def gateway(shop, trino_server, tmp_path_factory):
    config = "[analysis]\ncatalog_wait_seconds = 60"  # for a Trino that has just started
    with running_gateway(tmp_path_factory.mktemp("catalog"), shop.url, trino_server.url(), config=config) as gateway:
        yield gateway


@pytest.fixture
def client(gateway, shop):
    gateway.settle()
    shop.run(TABLES)
    with gateway.connect() as connection:
        connection.execute("SELECT * FROM a, b, s.a AS other")  # The gateway hears of the new tables.
        gateway.settle()
        yield connection


@pytest.fixture
def lineage(gateway, client):
    """Runs a statement or a message, and gives the inputs of the last read in it. That must be fully understood."""

    def lineage(sql, connection=client, **options):
        connection.execute(sql, **options)
        return understood(gateway.record(gateway.queries(kind="read")[0]["query_id"]))

    return lineage


def understood(record):
    assert (record["gaps"], record["coverage"], record["check"]) == ([], "complete", "matches")
    return inputs(record)


def test_a_table_is_created_read_and_dropped_in_one_message(lineage):
    assert lineage("CREATE TABLE t AS SELECT x AS k FROM a; SELECT * FROM t; DROP TABLE t") == {"k": ["public.t.k"]}


def test_an_alter_in_the_same_message_does_not_reach_back(lineage):
    assert list(lineage("SELECT * FROM a; ALTER TABLE a ADD z int; ALTER TABLE a RENAME TO c")) == ["id", "x"]
    assert lineage("SELECT z FROM c") == {"z": ["public.c.z"]}


def test_a_temporary_table_is_private_and_is_followed(gateway, client, lineage):
    assert lineage("CREATE TEMP TABLE a AS SELECT y AS x FROM b; SELECT x FROM a") == {"x": ["public.b.y"]}
    with gateway.connect() as other:
        assert lineage("SELECT x FROM a", other) == {"x": ["public.a.x"]}
    client.execute("INSERT INTO s.a (x) SELECT x FROM a")
    assert inputs(gateway.last_record(client)) == {"x": ["public.b.y"]}
    assert lineage("DISCARD TEMP; SELECT x FROM a") == {"x": ["public.a.x"]}


@pytest.mark.parametrize("empty", ["LIMIT 0", "WITH NO DATA"])
def test_a_staging_table_owes_nothing_to_the_query_that_only_shaped_it(lineage, empty):
    assert lineage(f"CREATE TEMP TABLE w AS SELECT x FROM a {empty}; TABLE w") == {"x": ["public.a.x"]}
    assert lineage("INSERT INTO w SELECT y FROM b; TABLE w") == {"x": ["public.b.y"]}
    assert lineage("INSERT INTO w SELECT id FROM b; TABLE w") == {"x": ["public.b.id", "public.b.y"]}


def test_a_search_path_set_out_of_sight_is_a_gap_once_a_result_betrays_it(gateway, client, lineage):
    client.execute("DO $$ BEGIN EXECUTE 'SET search_path = s'; END $$")
    for sql in ("SELECT x FROM a", "SELECT sum(x) FROM a"):
        client.execute(sql)
        assert gaps(gateway.last_record(client)) == ["search_path_unknown"]
    assert lineage("SET search_path = s; SELECT x FROM a") == {"x": ["s.a.x"]}


def test_a_read_whose_reply_is_overtaken_by_a_drop(gateway, shop, client):
    sql = "BEGIN; SELECT id, y FROM b; COMMIT; SELECT pg_advisory_xact_lock(2)"
    with shop.connect() as holder, ThreadPoolExecutor() as pool, gateway.connect() as other:
        holder.execute("SELECT pg_advisory_lock(2)")
        running = pool.submit(client.execute, sql, prepare=False)
        wait_for(lambda: shop.run("SELECT 1 FROM pg_locks WHERE objid = 2 AND NOT granted"), "the read")
        other.execute("DROP TABLE b")
        holder.close()
        running.result()
    [read] = [item for item in gateway.queries(kind="read")[:2] if item["query"]["sql"] == "SELECT id, y FROM b"]
    assert understood(gateway.record(read["query_id"])) == {"id": ["public.b.id"], "y": ["public.b.y"]}


def test_ddl_that_is_rolled_back_leaves_no_trace(client, lineage):
    assert list(lineage("BEGIN; ALTER TABLE a DROP id; SAVEPOINT p; ALTER TABLE a ADD z int; TABLE a")) == ["x", "z"]
    assert list(lineage("ROLLBACK TO p; TABLE a")) == ["x"]
    assert list(lineage("ROLLBACK; TABLE a")) == ["id", "x"]
    with pytest.raises(psycopg.errors.DivisionByZero):
        client.execute("CREATE TEMP TABLE a (z int); SELECT 1 / 0")
    assert list(lineage("TABLE a")) == ["id", "x"]


def test_a_prepared_statement_follows_the_search_path(client, lineage):
    client.execute("PREPARE p AS SELECT x FROM a")
    for schema in ("public", "s"):
        client.execute(f"SET search_path = {schema}")
        assert lineage("EXECUTE p") == lineage("SELECT x FROM a", prepare=True) == {"x": [f"{schema}.a.x"]}


def test_a_description_that_a_driver_remembers_does_not_mislead(gateway, shop, client):
    async def fetch_twice():
        connection = await asyncpg.connect(shop.url, host="127.0.0.1", port=gateway.postgres_port)
        statement = await connection.prepare("SELECT x FROM a")
        await statement.fetch()
        await connection.execute("SET search_path = s")
        await statement.fetch()
        await connection.close()

    asyncio.run(fetch_twice())
    second, first = (gateway.record(item["query_id"]) for item in gateway.queries(kind="read")[:2])
    assert (understood(first), inputs(second)) == ({"x": ["public.a.x"]}, {"x": ["s.a.x"]})
    assert second["check"] != "mismatch"


def test_a_view_stays_bound_through_a_swap(client, lineage):
    client.execute("CREATE VIEW v AS SELECT * FROM a")
    swap = "CREATE TABLE a_tmp AS SELECT y AS x FROM b; ALTER TABLE a RENAME TO a_old; ALTER TABLE a_tmp RENAME TO a"
    expected = {"was": ["public.a_old.x"], "now": ["public.a.x"]}
    read = "SELECT v.x AS was, a.x AS now FROM v, a"
    assert lineage(f"BEGIN; {swap}; {read}") == expected
    assert lineage(f"COMMIT; {read}; DROP TABLE a_old CASCADE") == expected


def test_ddl_made_outside_the_gateway(shop, lineage):
    shop.run("CREATE VIEW v AS SELECT x AS k FROM a")
    assert lineage("SELECT * FROM v") == {"k": ["public.a.x"]}
    shop.run("CREATE OR REPLACE VIEW v AS SELECT y AS k FROM b")
    assert lineage("SELECT * FROM v") == {"k": ["public.b.y"]}
    shop.run("CREATE OR REPLACE VIEW v AS SELECT y AS k, id FROM b")
    assert lineage("SELECT * FROM v") == {"k": ["public.b.y"], "id": ["public.b.id"]}


def test_what_is_dropped_outside_the_gateway_becomes_historical(gateway, shop, lineage):
    def historical():
        lineage("SELECT x FROM s.a")  # Any statement makes the gateway look.
        nodes = gateway.get("/api/v1/lineage").json()["nodes"]
        prefix = f"postgres.{shop.name}.public."
        return {node["name"].removeprefix(prefix) for node in nodes if node["historical"] and "gone" in node["name"]}

    shop.run("CREATE TABLE gone (k int); CREATE TABLE stays (k int, gone int)")
    lineage("SELECT * FROM gone, stays")
    assert historical() == set()
    shop.run("DROP TABLE gone; ALTER TABLE stays DROP gone")
    wait_for(lambda: historical() == {"gone", "gone.k", "stays.gone"}, "the drops to show")
    shop.run("CREATE TABLE gone (j int)")
    wait_for(lambda: historical() == {"gone.k", "stays.gone"}, "the new table to show")


def test_a_reading_of_the_catalog_does_not_reach_back_into_a_message_under_way(gateway, shop, client):
    """The server holds back its replies, so the catalog is read after the DROP and before the gateway hears of it."""
    sql = "BEGIN; SET search_path = s, public; SELECT x FROM a; DROP TABLE a; COMMIT; SELECT pg_advisory_xact_lock(1)"
    with shop.connect() as holder, ThreadPoolExecutor() as pool, gateway.connect() as other:
        holder.execute("SELECT pg_advisory_lock(1)")
        running = pool.submit(client.execute, sql, prepare=False)
        wait_for(lambda: shop.run("SELECT to_regclass('s.a')") == [(None,)], "the drop")
        other.execute("SELECT y FROM b")
        gateway.last_record(other)
        holder.close()
        running.result()
    [read] = [item for item in gateway.queries(kind="read")[:3] if item["query"]["sql"] == "SELECT x FROM a"]
    assert understood(gateway.record(read["query_id"])) == {"x": ["s.a.x"]}
    client.execute("SELECT x FROM a")
    assert understood(gateway.last_record(client)) == {"x": ["public.a.x"]}


def test_another_database_with_its_own_default_search_path(gateway, database, lineage):
    database.run(f"CREATE SCHEMA o; CREATE TABLE o.a (z int); ALTER DATABASE {database.name} SET search_path = o")
    with gateway.connect(dbname=database.name) as connection:
        assert lineage("SELECT * FROM a", connection) == {"z": ["o.a.z"]}
    # The gateway's own connection does not stand in the way.
    with gateway.connect() as connection:
        connection.execute(f"DROP DATABASE {database.name}")


def test_a_killed_recorder_keeps_temporary_tables_and_open_transactions(gateway, client, lineage):
    client.execute("CREATE TEMP TABLE w AS SELECT y FROM b")
    client.execute("BEGIN; CREATE TABLE t (z int)")
    gateway.settle()
    gateway.kill_child("recorder")
    assert lineage("SELECT * FROM w, t") == {"y": ["public.b.y"], "z": ["public.t.z"]}


def test_a_killed_analyser_and_time_bombs_cost_no_other_record(gateway, client, lineage):
    [analyser] = gateway.child("recorder").children()
    analyser.kill()
    assert lineage("SELECT id AS after_kill FROM a") == {"after_kill": ["public.a.id"]}
    client.execute("SELECT " + "date(" * 30 + "now()" + ")" * 30)
    assert gateway.last_record(client)["status"] == "ok"
    with pytest.raises(psycopg.Error):
        client.execute("SELECT * FROM (" * 10_000 + "SELECT 1" + ") t" * 10_000)
    assert gaps(gateway.record(gateway.queries(status="error")[0]["query_id"])) == ["too_deep"]
    assert lineage("SELECT id AS after_bomb FROM a") == {"after_bomb": ["public.a.id"]}


def test_trino_ddl_inside_and_outside_the_gateway(gateway, trino_server, trino_schema):
    here = {"catalog": "memory", "schema": trino_schema}
    with gateway.connect_trino(**here) as connection:

        def run(*texts):
            for sql in texts:
                cursor = connection.cursor()
                cursor.execute(sql).fetchall()
            return cursor.query_id

        read = run("CREATE TABLE t AS SELECT 1 AS k", "ALTER TABLE t RENAME TO u", "SELECT * FROM u")
        run("DROP TABLE u")
        gateway.settle()
        assert understood(gateway.record(read)) == {"k": [f"{trino_schema}.u.k"]}
        trino_server.run("CREATE VIEW u AS SELECT r_name AS j FROM tpch.tiny.region", **here)
        read = run("SELECT * FROM u")
        gateway.settle()
        assert understood(gateway.record(read)) == {"j": ["tiny.region.r_name"]}
        trino_server.run("CREATE OR REPLACE VIEW u AS SELECT n_name AS n FROM tpch.tiny.nation", **here)
        read = run("SELECT * FROM u")
        gateway.settle()
        assert understood(gateway.record(read)) == {"n": ["tiny.nation.n_name"]}


def test_a_comment_can_be_searched_once_its_statement_is_recorded(gateway, client):
    for word in ("turnover", "headcount", "backlog"):
        client.execute(f"COMMENT ON TABLE a IS 'The {word}'")
        [found] = gateway.get("/api/v1/catalog", q=word).json()["results"]
        assert found["description"] == f"The {word}"
