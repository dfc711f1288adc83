"""`affected` through a real gateway. In the last test, PostgreSQL says which reads went wrong."""

import os
import random

import psycopg
import pytest

from gateway.cli import run
from lineage import label
from lineage.model.errors import BadParameter, NotFound
from tests.support.mcp_calls import call_tool
from tests.support.stamps import sent
from tests.support.waiting import wait_for

pytestmark = pytest.mark.drill

FIX = "UPDATE sales SET revenue = revenue / 100 WHERE id = 1"


def listed(client, fix, **options):
    return {each["query_id"] for each in client.iter_affected(fix, **options)}


def stale(client, fix):
    return {each["dataset"].rpartition(".")[2]: each["columns"] for each in client.affected(fix)["stale"]}


def test_only_earlier_reads_of_the_corrected_columns_count(db, connect, client):
    db.execute("CREATE VIEW margins AS SELECT id, revenue - cost AS margin FROM sales")
    reads = ["SELECT * FROM sales", "SELECT margin FROM margins", "SELECT count(*) FROM sales WHERE revenue > 1"]
    expected = {sent(db, label(sql, answer_id="a1")) for sql in reads}
    db.execute("SELECT cost FROM sales; SELECT id FROM margins; SELECT count(*) FROM sales")
    connect("globex").execute(reads[0])
    repeatable = connect()
    repeatable.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sales")
    with db.transaction():
        fix = sent(db, FIX)
        db.execute(reads[0])
    db.execute(reads[0])
    late = sent(repeatable, reads[0])
    repeatable.execute("COMMIT")
    assert listed(client, fix) == {*expected, late}
    first = client.affected(fix, limit=2)
    second = client.affected(fix, limit=2, cursor=first["next_cursor"])
    items = [*first["queries"], *second["queries"]]
    assert [(each["answer_id"], each["after_fix"]) for each in items] == [(None, True), *[("a1", False)] * 3]
    assert second["next_cursor"] is None and items[0]["old_data"][0]["columns"] == ["revenue"]
    assert listed(client, fix, since=items[0]["timestamp"]) == {late}


def test_a_delete_corrects_whole_rows(db, client):
    count = sent(db, "SELECT count(*) FROM sales")
    assert listed(client, sent(db, "DELETE FROM sales WHERE id = 1")) == {count}


@pytest.mark.parametrize(
    "rebuild",
    [
        "TRUNCATE mart; INSERT INTO mart SELECT id, revenue FROM sales",
        "DELETE FROM mart; INSERT INTO mart SELECT id, revenue FROM sales",
        "UPDATE mart SET total = 0",
        "DROP TABLE mart; CREATE TABLE mart AS SELECT id, revenue AS total FROM sales",
        "CREATE TABLE next AS SELECT id, revenue AS total FROM sales; ALTER TABLE mart RENAME TO old;"
        " ALTER TABLE next RENAME TO mart; DROP TABLE old",
    ],
)
def test_a_derived_table_holds_the_old_data_until_it_is_rebuilt(db, client, rebuild):
    expected = {
        sent(db, "CREATE TABLE mart AS SELECT id, revenue AS total FROM sales"),
        sent(db, "CREATE TABLE costs AS SELECT cost FROM sales WHERE revenue > 0"),
    }
    fix = sent(db, FIX)
    expected.add(sent(db, "CREATE TABLE report AS SELECT id, total * 2 AS twice FROM mart"))
    expected |= {sent(db, sql) for sql in ("SELECT total FROM mart", "SELECT count(*) FROM costs")}
    db.execute("SELECT id FROM mart; SELECT id FROM report")
    assert stale(client, fix) == {"mart": ["total"], "costs": None, "report": ["twice"]}
    db.execute(f"{rebuild}; SELECT total FROM mart")
    db.execute("SELECT total FROM mart")
    expected.add(sent(db, "SELECT twice FROM report"))
    assert stale(client, fix) == {"costs": None, "report": ["twice"]}
    assert listed(client, fix) == expected


def test_renames_and_partitions_are_followed(db, client):
    db.execute("""CREATE TABLE ev (d int, amt int) PARTITION BY RANGE (d);
        CREATE TABLE ev_1 PARTITION OF ev FOR VALUES FROM (0) TO (10);
        CREATE TABLE ev_2 PARTITION OF ev FOR VALUES FROM (10) TO (20); INSERT INTO ev VALUES (1, 1), (11, 1)""")
    expected = {sent(db, sql) for sql in ("SELECT amt FROM ev_1", "CREATE TABLE copy AS SELECT amt FROM ev")}
    db.execute("SELECT amt FROM ev_2; ALTER TABLE ev RENAME amt TO amount; ALTER TABLE ev RENAME TO events")
    expected.add(sent(db, "SELECT amount FROM events"))
    fix = sent(db, "UPDATE ev_1 SET amount = 2")
    db.execute("ALTER TABLE copy RENAME amt TO sum; ALTER TABLE copy RENAME TO archive")
    expected.add(sent(db, "SELECT sum FROM archive"))
    assert listed(client, fix) == expected
    assert [*stale(client, fix)] == ["archive"]


def test_a_materialized_view_that_no_record_filled(shop, db, client, schema):
    shop.run(f"CREATE MATERIALIZED VIEW {schema}.totals AS SELECT id, revenue FROM {schema}.sales")
    read = sent(db, "SELECT revenue FROM totals")
    fix = sent(db, FIX)
    wait_for(lambda: stale(client, fix), "the view's definition to reach the graph", timeout=30)
    assert stale(client, fix) == {"totals": ["revenue"]} and listed(client, fix) == {read}
    db.execute("REFRESH MATERIALIZED VIEW totals")
    assert stale(client, fix) == {}


def test_bad_input_and_blind_spots(gateway, db, connect, client, capsys):
    hidden = sent(db, "SELECT query_to_xml(boss, true, true, '') FROM regions")
    with db.transaction(force_rollback=True):
        undone = sent(db, FIX)
    for name, cause in ((sent(db, "SELECT 1"), "wrote no table"), (undone, "rolled back")):
        with pytest.raises(BadParameter, match=cause):
            client.affected(name)
    with pytest.raises(NotFound):
        client.affected(sent(connect("globex"), FIX))
    assert "changed no row" in client.affected(sent(db, f"{FIX} AND false"))["warnings"][0]
    read, fix = sent(db, label("SELECT revenue FROM sales", answer_id="a[1]")), sent(db, FIX)
    with pytest.raises(BadParameter, match="cursor"):
        client.affected(fix, cursor="x")
    assert hidden in [spot.get("query_id") for spot in client.affected(fix)["blind_spots"]]
    assert call_tool(gateway, "list_affected", query_id=fix)["structuredContent"]["queries"][0]["query_id"] == read
    assert run(["affected", fix, "--data-dir", str(gateway.data_dir)]) == 0
    assert "Answer a[1]" in capsys.readouterr().out


def random_step(chance, tables):
    source, target = chance.choice(tables), chance.choice(tables[1:])
    x, y, z = (chance.choice("ab") for _ in range(3))
    query = f"SELECT {x}, {y} + 1 FROM {source}" + chance.choice(["", "", f" WHERE {z} < 50", " LIMIT 40"])
    writes = [
        f"TRUNCATE {target}; INSERT INTO {target} {query}",
        f"DELETE FROM {target}; INSERT INTO {target} {query}",
        f"INSERT INTO {target} {query}",
        f"UPDATE {target} SET {x} = (SELECT max({y}) FROM {source})",
        f"UPDATE {target} SET {x} = 0 WHERE {y} > 50",
        f"DELETE FROM {target} WHERE {x} IN (SELECT {y} FROM {source} WHERE {z} > 50)",
    ]
    return chance.choice(writes) if chance.random() < 0.4 else f"SELECT sum({x}) FROM {source}"


@pytest.mark.parametrize("seed", range(int(os.environ.get("AFFECTED_SEEDS", "3"))))
def test_no_read_is_missed_that_would_have_had_another_result(shop, db, client, schema, seed):
    """The same traffic runs on a twin schema, whose data was right from the start."""
    chance, tables, wrong, right = random.Random(seed), ["t0", "t1", "t2", "t3"], set(), set()
    with psycopg.connect(shop.url, autocommit=True, options=f"-c search_path={schema}_twin") as twin:
        twin.execute(f"CREATE SCHEMA {schema}_twin")
        for connection, value in ((db, 100), (twin, 1)):
            connection.execute("".join(f"CREATE TABLE {table} (a int, b int);" for table in tables))
            connection.execute(f"INSERT INTO t0 VALUES ({value}, 2), (3, 4)")
        for number in range(120):
            if number == 40:
                fix = sent(db, "UPDATE t0 SET a = 1 WHERE b = 2")
            sql = random_step(chance, tables)
            ours, theirs = db.execute(sql), twin.execute(sql)
            if sql.startswith("SELECT"):
                name = db.info.parameter_status("lineage.query_id")
                (right if ours.fetchall() == theirs.fetchall() else wrong).add(name)
    found = listed(client, fix)
    assert wrong and wrong <= found
    assert right - found
