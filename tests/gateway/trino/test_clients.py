"""Trino's own clients, a whole gateway and the real Trino: what the client gets, and what the record says."""

import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
import sqlalchemy
import trino
from trino.transaction import IsolationLevel

from gateway.demo.trino import trino_prefix
from tests.support.engines import unique_name
from tests.support.gateway import running_gateway
from tests.support.waiting import wait_for

CONFIG = '[tenants.logins]\nalice = "acme"\nservice = "*"\n'
ENDLESS = "SELECT l_orderkey, l_comment FROM tpch.sf1000.lineitem"


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, trino_server):
    with running_gateway(
        tmp_path_factory.mktemp("gateway"), trino=trino_server.url("reader"), config=CONFIG
    ) as gateway:
        yield gateway


@pytest.fixture
def connect(gateway):
    return lambda **options: gateway.connect_trino(**{"catalog": "tpch", "schema": "tiny", **options})


def run(connection, sql, parameters=None):
    """The query's id."""
    cursor = connection.cursor()
    cursor.execute(sql, parameters).fetchall()
    return cursor.query_id


def outcome(record):
    return record["status"], record["transaction"], record["error_code"], record["rows"]


def lineage(record):
    return {
        column["output"]: [f"{source['dataset']}.{source['column']}" for source in column["inputs"]]
        for column in record["column_lineage"]
    }


def test_a_labelled_query_has_its_lineage_under_trinos_id(gateway, connect, trino_server):
    sql = "SELECT o_orderstatus, count(o_clerk) FROM tpch.tiny.orders GROUP BY 1 ORDER BY 1 /*session_id='comment'*/"
    headers = {
        "X-Lineage-User-Question": quote("注文は?"),
        "X-Lineage-Agent-Pipeline": "router,sql",
        "X-Lineage-Session-Id": "header",
        "X-Lineage-Note": "%ff",
        "traceparent": f"00-{'a' * 32}-{'b' * 16}-01",
    }
    cursor = connect(user="alice", source="agent", client_tags=["x", "y"], http_headers=headers).cursor()
    assert cursor.execute(sql).fetchall() == trino_server.run(sql)
    record = gateway.record(cursor.query_id, "acme")
    assert lineage(record) == {
        "o_orderstatus": ["trino.tpch.tiny.orders.o_orderstatus"],
        "count_o_clerk": ["trino.tpch.tiny.orders.o_clerk"],
    }
    assert outcome(record) == ("ok", "committed", None, 3)
    assert (record["query_id"], record["query"]["sql"], record["check"]) == (cursor.query_id, sql, "matches")
    assert (record["user_question"], record["agent_pipeline"]) == ("注文は?", ["router", "sql"])
    assert (record["session_id"], record["trace_id"], record["user"]) == ("comment", "a" * 32, "alice")
    assert record["client"] == {"source": "agent", "tags": ["x", "y"]}
    assert [error.partition(":")[0] for error in record["label_errors"]] == ["note"]
    assert gateway.get(f"/api/v1/lineage/query/{cursor.query_id}", "default").status_code == 404


def test_only_a_header_of_a_trusted_login_names_the_tenant(gateway, connect):
    sql, headers = "/*tenant_id='initech'*/ SELECT 1", {"X-Lineage-Tenant-Id": "globex"}
    records = [gateway.record(run(connect(user=user, http_headers=headers), sql)) for user in ("service", "alice")]
    assert [(each["tenant_id"], len(each["label_errors"])) for each in records] == [("globex", 1), ("acme", 2)]


def test_rows_of_many_pages_are_counted(gateway, connect):
    record = gateway.record(run(connect(), "SELECT l_orderkey, l_comment FROM lineitem"))
    assert outcome(record) == ("ok", "committed", None, 60175)


def test_an_error_after_many_rows_is_the_outcome(gateway, connect):
    sql = "SELECT rpad(l_comment, 2000, '.'), 1 / (l_orderkey - 14980) FROM lineitem"
    cursor, received = connect(legacy_primitive_types=True).cursor(), 0
    with pytest.raises(trino.exceptions.TrinoUserError, match="DIVISION_BY_ZERO"):
        for _ in cursor.execute(sql):
            received += 1
    record = gateway.record(cursor.query_id)
    assert outcome(record)[:3] == ("error", "rolled_back", "DIVISION_BY_ZERO")
    assert record["rows"] >= received > 0


@pytest.mark.parametrize(
    ("sql", "code"),
    [("SELEC 1", "SYNTAX_ERROR"), ("SELECT 1; SELECT 2", "SYNTAX_ERROR"), ("EXECUTE nothing", "NOT_FOUND")],
)
def test_what_cannot_be_read_reaches_trino_and_is_opaque(gateway, connect, sql, code):
    with pytest.raises(trino.exceptions.TrinoUserError) as raised:
        run(connect(), sql)
    record = gateway.record(raised.value.query_id)
    assert (record["coverage"], record["error_code"], record["query"]["sql"]) == ("opaque", code, sql)


@pytest.mark.parametrize("legacy", [False, True], ids=["execute immediate", "prepare"])
@pytest.mark.parametrize("padding", [1, 3000], ids=["short", "compressed"])
def test_a_query_with_parameters_is_unwrapped(gateway, connect, legacy, padding):
    sql = "SELECT n_name FROM nation WHERE n_regionkey = ? AND n_comment <> '{}'".format("it''s" * padding)
    record = gateway.record(run(connect(legacy_prepared_statements=legacy), sql, [3]))
    assert lineage(record) == {"n_name": ["trino.tpch.tiny.nation.n_name"]}
    assert record["sources"][0]["filter_columns"] == ["n_comment", "n_regionkey"]
    assert (record["rows"], record["check"], record["coverage"]) == (5, "matches", "complete")
    assert "n_regionkey = ?" in record["query"]["sql"]


def test_a_comment_inside_execute_immediate_labels_it(gateway, connect):
    record = gateway.record(run(connect(), "/*user_question='Why%3F'*/ SELECT ?", [1]))
    assert record["user_question"] == "Why?"


def test_use_changes_what_names_mean_and_writes_have_lineage(gateway, connect, trino_schema):
    connection, table = connect(), f"trino.memory.{trino_schema}.nation"
    use = run(connection, f"USE memory.{trino_schema}")
    create = run(connection, "CREATE TABLE nation AS SELECT r_name AS name FROM tpch.tiny.region")
    insert = run(connection, "INSERT INTO nation SELECT upper(n_name) FROM tpch.tiny.nation")
    read = run(connection, "SELECT * FROM nation")
    run(connection, "DROP TABLE nation")
    use, create, insert, read = map(gateway.record, (use, create, insert, read))
    assert (use["kind"], use["rows"]) == ("session", None)
    assert (create["target"]["dataset"], outcome(create)) == (table, ("ok", "committed", None, 5))
    assert (lineage(insert), insert["rows"]) == ({"name": ["trino.tpch.tiny.nation.n_name"]}, 25)
    assert (lineage(read), read["rows"], read["coverage"]) == ({"name": [f"{table}.name"]}, 30, "complete")


def test_a_cancelled_read_is_an_error(gateway, connect):
    cursor = connect().cursor().execute(ENDLESS)
    assert gateway.record(cursor.query_id)["status"] == "running"
    cursor.cancel()
    assert outcome(gateway.record(cursor.query_id))[:3] == ("error", "rolled_back", "USER_CANCELED")


def test_a_cancelled_write_that_is_in_place_is_never_called_rolled_back(gateway, trino_server, trino_schema, http):
    table = f"memory.{trino_schema}.t"
    trino_server.run(f"CREATE TABLE {table} (a int)")
    url = f"http://127.0.0.1:{gateway.trino_port}/v1/statement"
    latest = http.post(url, content=f"INSERT INTO {table} VALUES 1").json()
    while "/queued/" in latest["nextUri"]:
        latest = http.get(latest["nextUri"]).json()
    wait_for(lambda: trino_server.run(f"SELECT * FROM {table}"))
    http.delete(latest["nextUri"])
    assert outcome(gateway.record(latest["id"]))[:3] in [
        ("error", "unknown", "USER_CANCELED"),
        ("ok", "committed", None),
    ]


@pytest.mark.parametrize(("end", "expected"), [("commit", "committed"), ("rollback", "rolled_back")])
def test_a_transaction_settles_its_statements(gateway, connect, end, expected):
    connection = connect(isolation_level=IsolationLevel.READ_COMMITTED)
    query_id = run(connection, "SELECT * FROM region")
    assert outcome(gateway.record(query_id)) == ("ok", "open", None, 5)
    getattr(connection, end)()
    assert outcome(gateway.record(query_id)) == ("ok", expected, None, 5)


@pytest.mark.parametrize(("bad", "expected"), [("SELECT 1 / 0", "rolled_back"), ("SELEC 1", "committed")])
def test_trino_decides_whether_an_error_aborts_a_transaction(gateway, connect, bad, expected):
    connection = connect(isolation_level=IsolationLevel.READ_COMMITTED)
    query_id = run(connection, "SELECT * FROM region")
    with pytest.raises(trino.exceptions.TrinoUserError):
        run(connection, bad)
    try:
        connection.commit()
        seen = "committed"
    except trino.exceptions.DatabaseError:
        seen = "rolled_back"
    assert gateway.record(query_id)["transaction"] == seen == expected


def test_sqlalchemy_reflects_and_queries(gateway):
    session = unique_name()
    url = f"trino://test@127.0.0.1:{gateway.trino_port}/tpch/tiny"
    engine = sqlalchemy.create_engine(url, connect_args={"http_headers": {"X-Lineage-Session-Id": session}})
    nation = sqlalchemy.Table("nation", sqlalchemy.MetaData(), autoload_with=engine)
    with engine.connect() as connection:
        query = sqlalchemy.select(nation.c.n_name).where(nation.c.n_nationkey == 7)
        assert connection.execute(query).all() == [("GERMANY",)]
    latest = gateway.record(gateway.queries(session_id=session)[0]["query_id"])
    assert lineage(latest) == {"n_name": ["trino.tpch.tiny.nation.n_name"]}
    assert gateway.queries(session_id=session, kind="catalog")


def test_the_java_client_runs_a_session(gateway):
    script = [
        "USE tpch.tiny",
        "PREPARE ByKey FROM SELECT r_name FROM region WHERE r_regionkey < ?",
        "PREPARE other FROM SELECT 1",
        "START TRANSACTION",
        "EXECUTE ByKey USING 2",
        "COMMIT",
        "SELECT o_comment FROM orders",
        "SELECT nothing FROM orders",
    ]
    java = [trino_prefix() / "bin/java", "-XX:TieredStopAtLevel=1", "-cp", f"{trino_prefix()}/opt/trino-server/lib/*"]
    program = [Path(__file__).with_name("Statements.java"), f"http://127.0.0.1:{gateway.trino_port}", *script]
    finished = subprocess.run([*java, *program], capture_output=True, text=True, timeout=120)
    assert finished.returncode == 0, finished.stderr
    ids, rows, results = zip(*map(str.split, finished.stdout.splitlines()), strict=True)
    assert (rows[4], rows[6], results) == ("2", "15000", ("ok",) * 7 + ("COLUMN_NOT_FOUND",))
    records = [gateway.record(query_id, "acme") for query_id in ids]
    assert [record["transaction"] for record in records] == ["committed"] * 7 + ["rolled_back"]
    assert lineage(records[4]) == {"r_name": ["trino.tpch.tiny.region.r_name"]}
    assert (records[4]["rows"], records[6]["rows"], records[7]["error_code"]) == (2, 15000, "COLUMN_NOT_FOUND")
    assert records[4]["client"] == {"source": "java-client", "tags": ["nightly"]}


def test_a_running_query_and_its_transaction_outlive_the_recorder(gateway, connect):
    connection = connect(isolation_level=IsolationLevel.READ_COMMITTED)
    earlier = run(connection, "SELECT * FROM region")
    cursor = connection.cursor().execute("SELECT l_comment FROM lineitem")
    assert gateway.record(cursor.query_id)["status"] == "running"
    gateway.kill_child("recorder")
    cursor.fetchall()
    connection.commit()
    record = gateway.record(cursor.query_id)
    assert (outcome(record), record["check"]) == (("ok", "committed", None, 60175), "matches")
    assert lineage(record) == {"l_comment": ["trino.tpch.tiny.lineitem.l_comment"]}
    assert gateway.record(earlier)["transaction"] == "committed"


def test_after_a_crash_a_running_query_is_unknown_and_a_transaction_goes_on(gateway, connect):
    connection = connect(isolation_level=IsolationLevel.READ_COMMITTED)
    earlier = run(connection, "SELECT * FROM region")
    cursor = connect().cursor().execute("SELECT l_comment FROM lineitem")
    gateway.settle()
    gateway.kill()
    gateway.start()
    assert len(cursor.fetchall()) == 60175
    connection.commit()
    assert outcome(gateway.record(cursor.query_id)) == ("unknown", "unknown", None, None)
    assert gateway.record(earlier)["transaction"] == "committed"
    status = gateway.settle()
    assert (status["recorded"], status["gaps"]) == (status["relayed"], 0)
