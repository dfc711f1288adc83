"""The limits in docs/operations.md: below one a statement has full lineage, and past it the query still runs."""

import random
import socket
import tracemalloc
from contextlib import suppress

import httpx
import psycopg
import pytest

from gateway.postgres import summaries
from gateway.postgres.prepared import MAX_PREPARED_STATEMENTS
from gateway.postgres.requests import MAX_STATEMENT_BYTES
from lineage import analyze, label
from lineage.sqltext import statements
from tests.support.engines import fresh_database
from tests.support.gateway import running_gateway
from tests.support.sqltexts import python_steps
from tests.support.waiting import wait_for

pytestmark = pytest.mark.drill

ROWS = ("({}, 'a;b', now())", "({} + 1, upper('c'), NULL)", "(-{}, DEFAULT, '2026-01-01'::timestamp with time zone)")


def in_list(count):
    return f"SELECT name FROM items WHERE id IN ({', '.join(map(str, range(count)))})"


def in_list_of_casts(count):
    casts = (f"CAST('{number}' AS integer)" for number in range(count))
    return f"SELECT name FROM items WHERE id IN ({', '.join(casts)})"


def mixed_rows(count):
    chance = random.Random(1)
    rows = [chance.choice(ROWS).format(number) for number in range(count - 2)]
    rows.insert(count // 2, "(0, (SELECT word FROM words), NULL)")
    return f"INSERT INTO loaded VALUES {', '.join(rows)}, (0, 'the password is planted', NULL)"


@pytest.fixture(scope="module")
def gateway(postgres15, trino_server, tmp_path_factory):
    with fresh_database(postgres15) as database:
        database.run("CREATE TABLE items (id integer, name text, at timestamptz); CREATE TABLE loaded (LIKE items)")
        database.run("CREATE TABLE words AS SELECT 'one' AS word")
        urls, config = (database.url, trino_server.url("reader")), "upstreams.trino.max_connections = 3"
        with running_gateway(tmp_path_factory.mktemp("gateway"), *urls, config=config) as gateway:
            yield gateway


@pytest.fixture
def client(gateway):
    with gateway.connect() as connection:
        yield connection


def gaps(record):
    return [gap["code"] for gap in record["gaps"]]


def inputs(record):
    return {each["output"]: [found["column"] for found in each["inputs"]] for each in record["column_lineage"]}


@pytest.mark.parametrize("build", [in_list, in_list_of_casts])
def test_a_list_of_100_000_values_has_full_lineage(gateway, client, build):
    client.execute(build(100_000), prepare=build is in_list)
    record = gateway.last_record(client)
    assert (record["coverage"], inputs(record)) == ("complete", {"name": ["name"]})
    assert record["sources"][0]["filter_columns"] == ["id"]


def test_100_000_rows_of_mixed_structure_with_a_password_have_full_lineage(gateway, client):
    client.execute(mixed_rows(100_000))
    record = gateway.last_record(client)
    assert (record["coverage"], record["rows"]) == ("complete", 100_000)
    assert inputs(record) == {"id": [], "name": ["word"], "at": []}
    assert "planted" not in record["query"]["sql"]
    assert client.execute("SELECT count(*) FROM loaded WHERE name LIKE '%planted'").fetchone() == (1,)


def test_a_long_list_with_a_password_on_trino(gateway):
    values = ", ".join(f"'planted password {number}'" for number in range(3000))
    with gateway.connect_trino() as connection:
        cursor = connection.cursor()
        assert cursor.execute(f"SELECT r_name FROM tpch.tiny.region WHERE r_name IN ({values})").fetchall() == []
    record = gateway.record(cursor.query_id)
    assert (record["coverage"], inputs(record)) == ("complete", {"r_name": ["r_name"]})
    assert "planted" not in record["query"]["sql"]


@pytest.mark.parametrize("build", [in_list, in_list_of_casts, mixed_rows])
def test_work_and_memory_grow_no_faster_than_the_statement(build):
    def read(sql):
        text, _ = summaries.read(sql.encode(), backslash=False)  # the relay
        statements(text.decode(), "postgres")  # the recorder
        analyze(sql)

    def cost(count):
        sql = build(count)
        tracemalloc.start()
        try:
            return python_steps(read, sql), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    read(build(6_000))  # compiles the patterns
    (steps, memory), (more_steps, more_memory) = cost(1_500), cost(15_000)
    assert more_steps < 12 * steps
    assert more_memory < 15 * memory  # The numbers are a digit longer.


BOMBS = {
    "too_deep": "SELECT * FROM (" * 10_000 + "SELECT 1" + ") t" * 10_000,
    "too_long": f"SELECT 1 AS {'a' * 1_000_000}",
    "statement_too_long": "SELECT 1" + " " * MAX_STATEMENT_BYTES,
}


@pytest.mark.parametrize("gap", BOMBS)
def test_past_a_limit_the_statement_reaches_the_server_and_its_record_says_why(gateway, client, gap):
    with suppress(psycopg.errors.SyntaxError):  # The server's own parser has a limit on nesting too.
        assert client.execute(BOMBS[gap]).fetchall() == [(1,)]
    record = gateway.last_record(client)
    assert (record["coverage"], gaps(record)) == ("opaque", [gap])


def test_a_statement_that_runs_out_of_time_does_so_once_even_across_a_restart(database, start_gateway):
    database.run("CREATE TABLE items (at date)")
    gateway = start_gateway(database.url, config="analysis.cpu_seconds = 0.1")
    slow = " UNION ".join(["SELECT at, at + 1, at + 2, at + 3 FROM items"] * 1500)
    for _ in range(2):
        with gateway.connect() as client:
            with suppress(psycopg.errors.UndefinedTable):
                client.execute(f"{slow} UNION TABLE missing")
            assert gaps(gateway.last_record(client)) == ["too_slow"]
            client.execute(f"SELECT {'date(' * 30}at{')' * 30} AS day FROM items")
            assert inputs(gateway.last_record(client)) == {"day": ["at"]}
        assert "lineage_analyser_restarts_total 1.0" in gateway.get("/metrics").text
        gateway.kill_child("recorder")


def test_a_label_past_its_limit_is_named(gateway, client):
    client.execute(label("SELECT 1", user_question="q" * 16_001, session_id="s" * 513))
    record = gateway.last_record(client)
    assert (len(record["user_question"]), record["session_id"], len(record["label_errors"])) == (16_000, None, 2)


def test_a_prepared_statement_past_the_limit_runs_and_is_opaque(gateway, client):
    connection = client.pgconn
    connection.enter_pipeline_mode()
    for number in range(MAX_PREPARED_STATEMENTS + 1):
        connection.send_prepare(b"s%d" % number, b"SELECT word FROM words")
    connection.pipeline_sync()
    while not (result := connection.get_result()) or result.status != psycopg.pq.ExecStatus.PIPELINE_SYNC:
        pass
    connection.exit_pipeline_mode()
    for number, expected in ((MAX_PREPARED_STATEMENTS - 1, []), (MAX_PREPARED_STATEMENTS, ["unknown_statement"])):
        assert connection.exec_prepared(b"s%d" % number, []).get_value(0, 0) == b"one"
        assert gaps(gateway.last_record(client)) == expected


def test_a_trino_connection_past_the_limit_gets_503(gateway):
    url = f"http://127.0.0.1:{gateway.trino_port}/v1"
    held = [socket.create_connection(("127.0.0.1", gateway.trino_port)) for _ in range(3)]
    answer = httpx.post(f"{url}/statement", content="SELECT 1" + " " * 10**6)
    assert (answer.status_code, answer.text) == (503, "lineage-gateway: max_connections (3) is reached\n")
    for each in held:
        each.close()
    wait_for(lambda: httpx.get(f"{url}/info").is_success, "room")
