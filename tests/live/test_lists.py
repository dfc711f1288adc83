"""The list of statements through a real gateway: every filter, what it follows, and what it admits to."""

import json

import psycopg
import pytest

from gateway.cli import run
from lineage import label
from tests.support.engines import fresh_database
from tests.support.gateway import running_gateway
from tests.support.mcp_calls import call_tool
from tests.support.stamps import last_id, sent

LIST = "/api/v1/lineage/queries"
SCHEMA = """
CREATE TABLE customers (id int, email text, name text);
COMMENT ON COLUMN customers.email IS 'Where to write #pii';
CREATE TABLE sales (id int, revenue numeric, cost numeric);
CREATE VIEW margins AS SELECT id, revenue - cost AS margin FROM sales;
CREATE TABLE ev (d int, amt int) PARTITION BY RANGE (d);
CREATE TABLE ev_old PARTITION OF ev FOR VALUES FROM (0) TO (10);
CREATE TABLE src AS SELECT 5 AS amt;
"""


@pytest.fixture(scope="module")
def gateway(postgres15, tmp_path_factory):
    with fresh_database(postgres15) as database:
        database.run(SCHEMA)
        config = f'[graph.datasets."postgres.{database.name}.public.sales"]\ntags = ["finance"]'
        with running_gateway(tmp_path_factory.mktemp("lists"), database.url, config=config) as gateway:
            yield gateway


@pytest.fixture
def db(gateway):
    with gateway.connect() as connection:
        yield connection


def found(gateway, **filters):
    gateway.settle()
    return {item["query_id"] for item in gateway.get(LIST, **filters).raise_for_status().json()["queries"]}


def warnings(gateway, tenant="*", **filters):
    gateway.settle()
    return " ".join(gateway.get(LIST, tenant, **filters).json()["warnings"])


def test_each_filter_keeps_only_its_statements(gateway, db):
    def ask(sql, **labels):
        return sent(db, label(sql, session_id="each", **labels))

    trace = "ab" * 16
    zoe = ask("SELECT email FROM customers", user_id="zoe", consumer="dashboard:Mail", answer_id="a1")
    ask("SELECT name FROM customers", user_id="max")
    money = ask("SELECT margin FROM margins", source="sec.gov", traceparent=f"00-{trace}-{'1' * 16}-01")
    hidden = ask("SELECT query_to_xml(name, true, true, '') FROM customers")
    with pytest.raises(psycopg.errors.DivisionByZero):
        ask("SELECT 1 / 0")
    failed = last_id(db)
    with db.transaction(force_rollback=True):
        undone = ask("INSERT INTO customers (id) VALUES (1)")
        assert found(gateway, session_id="each", transaction="open") == {undone}
    cases = [
        ({"user_id": "zoe"}, {zoe}),
        ({"consumer": "dashboard:Mail", "user": "postgres"}, {zoe}),
        ({"user": "nobody"}, set()),
        ({"answer_id": "a1"}, {zoe}),
        ({"answer_id": trace}, {money}),
        ({"source": "sec.gov"}, {money}),
        ({"tag": "PII"}, {zoe}),
        ({"tag": "finance"}, {money}),
        ({"coverage": "partial,opaque"}, {hidden}),
        ({"error_code": "22012"}, {failed}),
        ({"error_code": "22012", "status": "ok"}, set()),
        ({"transaction": "rolled_back"}, {failed, undone}),
        ({"column": "margins.margin"}, {money}),
        ({"column": "sales.cost"}, {money}),
        ({"column": "margins.id"}, set()),
    ]
    assert [found(gateway, session_id="each", **filters) for filters, _ in cases] == [ids for _, ids in cases]


def test_the_command_and_the_tool_take_the_same_filters(gateway, db, capsys):
    ours = sent(db, label("SELECT 'x\x1b[31m'", user_id="ida"))
    remote = ["--url", gateway.api_url, "--token", gateway.token()]
    for source in (["--data-dir", str(gateway.data_dir)], remote):
        assert run(["queries", "--user-id", "ida", "--since", "2020-01-01", "--json", *source]) == 0
        assert [item["query_id"] for item in json.loads(capsys.readouterr().out)["queries"]] == [ours]
        assert run(["queries", "--coverage", "most", *source]) == 1
        assert "expected one or more of complete" in capsys.readouterr().err
    assert run(["queries", "--user-id", "ida", *remote]) == run(["queries", "--column", "emial", *remote]) == 0
    printed = capsys.readouterr()
    assert (ours in printed.out, "\x1b" in printed.out, "customers.email" in printed.err) == (True, False, True)
    assert run(["queries", "--tenant", "acme", *remote]) == 2

    reply = call_tool(gateway, "list_queries", user_id="ida", since="2020-01-01")["structuredContent"]
    assert ([item["query_id"] for item in reply["queries"]], reply["pending"]) == ([ours], 0)
    assert call_tool(gateway, "list_queries", database="shop")["isError"]
    assert call_tool(gateway, "impact_analysis", node="sales.cost", until="2020-01-01")["isError"]


def test_no_route_ignores_a_filter(gateway):
    paths = [
        path for path in gateway.get("/openapi.json").json()["paths"] if path.startswith("/api/") and "{" not in path
    ]
    for path in [*paths, "/api/v1/lineage/query/q", "/api/v1/lineage/dataset/d"]:
        for name in ("fingerprint", "duration_ms", "tenant_id", "Database"):
            reply = gateway.get(path, **{name: "x"})
            assert reply.status_code == 405 or (reply.status_code, reply.json()["parameter"]) == (400, name), path
    assert gateway.get("/api/v1/lineage/impact", node="sales.cost", until="2020-01-01").json()["parameter"] == "until"
    assert gateway.get(LIST, _="1700000000").status_code == 200


def test_a_filter_that_names_nothing_known_warns(gateway, db):
    db.execute(label("SELECT email FROM customers", agent_pipeline="router"))
    assert "public.customers.email" in warnings(gateway, column="customer.emial")
    assert "public.customers" in warnings(gateway, table="custmers")
    assert "Did you mean: finance" in warnings(gateway, tag="finnance")
    assert "Did you mean: router" in warnings(gateway, agent="ruoter")
    assert "user_id nobody" in warnings(gateway, user_id="nobody")
    assert warnings(gateway, column="sales.id", agent="router") == ""  # Both are known, and nobody has read it.
    assert "customers.email" not in warnings(gateway, "stranger", column="customers.emial")
    with gateway.client() as client, pytest.warns(UserWarning, match="customers.email"):
        assert list(client.iter_queries(column="emial")) == []


def test_a_new_name_finds_the_reads_from_before_the_rename(gateway, db):
    db.execute("CREATE TABLE s (email text)")
    first = sent(db, "SELECT email FROM s")
    db.execute("ALTER TABLE s RENAME email TO mail")
    second = sent(db, "SELECT mail FROM s")
    db.execute("ALTER TABLE s ADD email text")
    other_column = sent(db, "SELECT email FROM s")
    db.execute("ALTER TABLE s RENAME TO people; CREATE TABLE s (mail text)")
    third, other_table = sent(db, "SELECT mail FROM people"), sent(db, "SELECT mail FROM s")
    with db.transaction(force_rollback=True):
        db.execute("ALTER TABLE people RENAME email TO never")
    assert found(gateway, kind="read", column="people.mail") == {first, second, third}
    assert found(gateway, kind="read", table="public.people") == {first, second, other_column, third}
    assert found(gateway, kind="read", column="mail") == {first, second, third, other_table}
    assert found(gateway, kind="read", column="never") == set()
    assert "renamed to" in warnings(gateway, column="s.email")
    assert "renamed" not in warnings(gateway, "stranger", column="s.email")


def test_partitions_share_their_lists_and_versions_while_they_are_attached(gateway, db):
    def pinned(query_id):
        record = gateway.record(query_id)
        sources = sorted(each["dataset"].split(".")[-1] for each in record["source_lineage"])
        return [each["version"] for each in record["parents"]], sources

    db.execute("CREATE TABLE ev_new PARTITION OF ev FOR VALUES FROM (10) TO (20); CREATE TABLE loose (LIKE ev)")
    empty = sent(db, "SELECT sum(amt) FROM ev")
    write = sent(db, "INSERT INTO ev_old SELECT 1, amt FROM src")
    filled, sibling = sent(db, "SELECT sum(amt) FROM ev"), sent(db, "SELECT amt FROM ev_new")
    load = sent(db, "INSERT INTO loose SELECT 25, id FROM sales UNION SELECT 25, 1")
    db.execute("ALTER TABLE ev ATTACH PARTITION loose FOR VALUES FROM (20) TO (30)")
    attached = sent(db, "SELECT sum(amt) FROM ev")
    db.execute("ALTER TABLE ev DETACH PARTITION ev_old")
    db.execute("INSERT INTO ev SELECT 15, amt FROM src")
    routed, detached = sent(db, "SELECT amt FROM ev_new"), sent(db, "SELECT amt FROM ev_old")
    assert [pinned(each) for each in (empty, filled, attached, routed, detached)] == [
        ([0], ["ev"]),
        ([1], ["src"]),
        ([2], ["sales", "src"]),
        ([1], ["src"]),
        ([1], ["src"]),
    ]
    assert found(gateway, column="ev_old.amt") == {empty, write, filled, attached, detached}
    assert found(gateway, column="ev.amt") & {write, sibling, load, routed, detached} == {write, sibling, routed}


def test_only_leaves_the_children_alone(gateway, db):
    db.execute("CREATE TABLE base (a int); CREATE TABLE kid () INHERITS (base); INSERT INTO base VALUES (1)")
    for sql in ("UPDATE ONLY base SET a = 2", "UPDATE base SET a = 3", "TRUNCATE ONLY base"):
        db.execute(sql)
    assert [gateway.record(sent(db, f"TABLE {table}"))["parents"][0]["version"] for table in ("base", "kid")] == [4, 1]


def test_a_list_says_how_many_statements_are_pending(gateway, db):
    recorder = gateway.child("recorder")
    gateway.settle()
    recorder.suspend()
    try:
        db.execute("SELECT 1")
        assert gateway.get(LIST).json()["pending"] == 1
    finally:
        recorder.resume()


def test_trino_finds_a_read_by_the_views_column_and_by_the_one_beneath(trino_server, trino_schema, start_gateway):
    where = {"catalog": "memory", "schema": trino_schema}
    trino_server.run("CREATE TABLE sales (revenue int, cost int, region varchar)", **where)
    trino_server.run("CREATE VIEW margins AS SELECT region, revenue - cost AS margin FROM sales", **where)
    gateway = start_gateway(trino=trino_server.url("test"))
    with gateway.connect_trino(**where) as connection:
        cursor = connection.cursor()
        cursor.execute("SELECT margin FROM margins").fetchall()
    columns = ("margins.margin", "sales.cost", f"memory.{trino_schema}.sales.cost", "margins.region")
    assert [found(gateway, column=column) for column in columns] == [*[{cursor.query_id}] * 3, set()]
