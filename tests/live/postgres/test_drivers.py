"""Drivers that run in this process: their results are unchanged, and their records true."""

import asyncio

import asyncpg
import psycopg
import psycopg2
import pytest
import sqlalchemy

from tests.support.pgclients import installed_file
from tests.support.waiting import wait_for

REGION = "SELECT region FROM sales WHERE id = %s"


@pytest.fixture(autouse=True)
def libpq_variables(shop, monkeypatch):
    for name, value in shop.env.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize("protocol", ["3.0", "3.2"])
def test_psycopg_before_and_after_it_prepares(shop, protocol):
    with shop.connect(max_protocol_version=protocol) as connection:
        ids = []
        for id_ in range(1, 9):
            assert connection.execute(REGION, [id_]).fetchone() == (["east", "west"][id_ % 2],)
            ids.append(connection.info.parameter_status("lineage.query_id"))
    records = shop.records()
    assert [record["query_id"] for record in records] == ids
    assert {(record["rows"], record["coverage"], record["check"]) for record in records} == {(1, "complete", "matches")}


def test_psycopg_pipeline(shop):
    with shop.connect() as connection, connection.pipeline() as pipeline:
        assert connection.execute(REGION, [1]).fetchone() == ("west",)
        assert shop.gateway.last_record(connection)["rows"] == 1
        pipeline.sync()
        # psycopg raises whenever it meets the error, and only the end of a pipeline block reads all that follows it.
        with pytest.raises(psycopg.errors.DivisionByZero), connection.pipeline():
            connection.cursor().executemany("INSERT INTO notes VALUES (2 / %s)", [[1], [0], [2]])
    assert shop.outcomes()[:3] == ["ok committed 1 sales", "ok rolled_back 1 >notes", "error rolled_back 22012 >notes"]
    assert shop.database.run("SELECT * FROM notes") == []


def test_psycopg_named_cursor_and_stream(shop):
    with shop.connect(autocommit=False) as connection:
        with connection.cursor("named") as cursor:
            cursor.itersize = 10
            assert len(list(cursor.execute("SELECT id FROM sales"))) == 25
        assert len(list(connection.cursor().stream("SELECT region FROM regions"))) == 2
    assert shop.outcomes() == ["ok committed 25 sales", "ok committed 2 sales"]


def test_psycopg_copy(shop):
    with shop.connect() as connection, connection.cursor() as cursor:
        with cursor.copy("COPY notes FROM STDIN") as copy:
            for id_ in range(20_000):
                copy.write_row((id_, "text"))
        with cursor.copy("COPY (SELECT body FROM notes) TO STDOUT") as copy:
            assert b"".join(copy) == b"text\n" * 20_000
        with pytest.raises(KeyError), cursor.copy("COPY notes FROM STDIN"):
            raise KeyError
    assert shop.outcomes() == [
        "ok committed 20000 >notes",
        "ok committed 20000 notes",
        "error rolled_back 57014 >notes",
    ]


def test_psycopg_savepoints_and_a_deferred_constraint(shop):
    with shop.connect() as connection:
        with connection.transaction():
            connection.execute("INSERT INTO notes VALUES (1)")
            with connection.transaction(force_rollback=True):
                connection.execute("INSERT INTO notes VALUES (2)")
        with pytest.raises(psycopg.errors.UniqueViolation), connection.transaction():
            connection.execute("INSERT INTO notes VALUES (1)")
    assert shop.outcomes() == ["ok committed 1 >notes", "ok rolled_back 1 >notes", "ok rolled_back 1 >notes"]


def test_psycopg_in_another_encoding(shop):
    with shop.connect(client_encoding="LATIN1") as connection:
        connection.execute("SELECT set_config('lineage.user_question', %s, false)", ["Où?"])
        assert connection.execute('SELECT region AS "région" FROM sales').description[0].name == "région"
    (record,) = shop.records()
    assert (record["column_lineage"][0]["output"], record["check"]) == ("région", "matches")
    assert record["user_question"] == "Où?"


def test_a_write_whose_client_has_left_is_recorded_as_the_server_ended_it(shop):
    connection = shop.connect()
    connection.pgconn.send_query(b"INSERT INTO notes SELECT 1 FROM pg_sleep(0.2)")
    connection.close()
    wait_for(lambda: shop.database.run("SELECT 1 FROM notes") and shop.listed(status="ok"))
    assert shop.outcomes() == ["ok committed 1 >notes"]


def test_psycopg2(shop):
    connection = psycopg2.connect("")
    with connection, connection.cursor() as cursor, connection.cursor("named") as named:
        cursor.execute("INSERT INTO notes SELECT id, region FROM sales WHERE region = %s", ["east"])
        query_id = connection.get_parameter_status("lineage.query_id")
        named.execute("SELECT body FROM notes")
        assert named.fetchmany(5) + named.fetchall() == [("east",)] * 12
    connection.close()
    assert shop.outcomes() == ["ok committed 12 sales >notes", "ok committed 12 notes"]
    assert shop.gateway.record(query_id)["column_lineage"][1]["inputs"][0]["column"] == "region"


def test_asyncpg(shop):
    async def session():
        async with asyncpg.create_pool(
            min_size=1, max_size=1, server_settings={"lineage.session_id": shop.session}
        ) as pool:
            async with pool.acquire() as connection:
                await connection.execute("SELECT set_config('lineage.user_question', $1, false)", "Why?")
                assert await connection.fetchval("INSERT INTO notes VALUES (1), (2) RETURNING id") == 1
                async with connection.transaction():
                    assert len([row async for row in connection.cursor("SELECT id FROM sales", prefetch=10)]) == 25
                await connection.copy_records_to_table("notes", records=[(3, "a"), (4, "b")])
            for id_ in (1, 3):
                assert await pool.fetchval("SELECT region FROM sales WHERE id = $1", id_) == "west"

    asyncio.run(session())
    assert shop.outcomes() == [
        "ok committed 1 notes >notes",  # suspended, with the one row that it sent
        "ok committed 25 sales",
        "ok committed 2 >notes",
        "ok committed 1 sales",
        "ok committed 1 sales",
    ]
    assert [item["user_question"] for item in shop.listed()] == ["Why?"] * 3 + [None] * 2  # the pool resets


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_sqlalchemy_reflects_unseen_and_queries(shop, driver):
    engine = sqlalchemy.create_engine(f"postgresql+{driver}://")
    sales = sqlalchemy.Table("sales", sqlalchemy.MetaData(), autoload_with=engine)
    total = sqlalchemy.func.sum(sales.c.revenue).label("total")
    with engine.begin() as connection:
        assert connection.scalar(sqlalchemy.select(total).where(sales.c.region == "east")) == 156
    engine.dispose()
    (record,) = shop.records()
    assert (record["column_lineage"][0]["transformation"], record["check"]) == ("SUM", "matches")
    assert record["sources"][0]["filter_columns"] == ["region"]


@pytest.mark.parametrize("fetching", ["", "UseDeclareFetch=1;Fetch=10"], ids=["whole", "by cursor"])
def test_psqlodbc(shop, fetching):
    driver = installed_file("psqlODBC", "usr/lib/*/odbc/psqlodbcw.so")
    pyodbc = pytest.importorskip("pyodbc", exc_type=ImportError)
    login = "Server={PGHOST};Port={PGPORT};Database={PGDATABASE};Uid={PGUSER};Pwd={PGPASSWORD}".format(**shop.env)
    connection = pyodbc.connect(f"Driver={driver};{login};{fetching}")
    cursor = connection.cursor()
    assert len(cursor.columns("sales").fetchall()) == 3
    assert len(cursor.execute("SELECT id FROM sales").fetchall()) == 25
    cursor.execute("INSERT INTO notes VALUES (?, ?)", 1, "kept")
    with pytest.raises(pyodbc.DataError):
        cursor.execute("INSERT INTO notes VALUES (1 / 0)")
    assert cursor.execute("SELECT body FROM notes WHERE id = ?", 1).fetchval() == "kept"
    connection.commit()
    connection.close()
    assert shop.outcomes() == [
        "ok committed 25 sales",
        "ok committed 1 >notes",
        "error rolled_back 22012 >notes",
        "ok committed 1 notes",
    ]
