"""asyncpg, instrumented, through a real gateway."""

import asyncio
import gc
import io
from contextlib import asynccontextmanager

import asyncpg
import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine

import lineage_client as lineage
from lineage_client import context

pytestmark = [pytest.mark.usefixtures("instrumented"), pytest.mark.anyio]

SQL = "SELECT region FROM sales WHERE id = $1"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def connected(url, **options):
    connection = await asyncpg.connect(url, **options)
    try:
        yield connection
    finally:
        await connection.close()


def last_labels(site, connection):
    return site.gateway.record(getattr(connection.get_settings(), "lineage.query_id"))["labels"]


async def test_every_way_to_send(site):
    async with connected(site.url) as connection, context(user_question="100% of $1?") as answer:
        await (transaction := connection.transaction()).start()
        await connection.execute("INSERT INTO notes VALUES (1); INSERT INTO notes VALUES (2)")
        await connection.executemany(command="INSERT INTO notes VALUES ($1)", args=[[3], [4]])
        await connection.copy_to_table("notes", source=io.BytesIO(b"5\ta\n"))
        await connection.copy_records_to_table("notes", records=[(6, "b")])
        await connection.copy_from_query("SELECT id FROM notes WHERE id > $1", 4, output=(copied := io.BytesIO()))
        assert copied.getvalue() == b"5\n6\n"
        assert await connection.fetchval(SQL, 1) == (await connection.fetchrow(SQL, 1))[0] == "west"
        assert await connection.fetch(SQL, 1) == await connection.fetchmany(SQL, [[1]])
        assert [row[0] async for row in connection.cursor(SQL, 2)] == ["east"]
        await transaction.rollback()
    tables = [record["target"] or record["upstream_tables"] for record in site.records(answer)]
    assert (sum("notes" in str(each) for each in tables), sum("sales" in str(each) for each in tables)) == (7, 5)


@pytest.mark.parametrize(("name", "cache"), [(None, 100), (None, 0), ("mine", 100), ("", 100)])
async def test_a_prepared_statement_gets_the_answer_under_which_it_runs(site, name, cache):
    async with connected(site.url, statement_cache_size=cache) as connection:
        with context(user_question="Prepared"):
            statement = await connection.prepare(SQL, name=name)
            assert (statement.get_query(), await statement.fetchval(1)) == (SQL, "west")
            assert last_labels(site, connection)["user_question"] == "Prepared"
        with context(user_question="Run") as answer:
            assert await statement.fetch(2) == await statement.fetchmany([[2]])
            assert statement.get_statusmsg() == "SELECT 1"
            async with connection.transaction():
                assert [row[0] async for row in statement.cursor(1)] == ["west"]
        assert [record["user_question"] for record in site.records(answer)] == ["Run"] * 3
        assert await statement.fetchval(1) == "west"
        assert last_labels(site, connection) == {}


async def test_copies_of_a_statement_are_reused_and_do_not_pile_up(site):
    async with connected(site.url) as connection:
        statement = await connection.prepare(SQL)
        for _ in range(20):
            with context():
                for _ in range(3):
                    await statement.fetch(1)
        runs = "SELECT generic_plans + custom_plans FROM pg_prepared_statements WHERE name LIKE 'lineage%'"
        assert [row[0] for row in await connection.fetch(runs)] == [3]
        del statement
        gc.collect()
        await connection.fetch("SELECT 'asyncpg closes statements when it prepares another'")
        assert await connection.fetch(runs) == []


async def test_a_statement_that_fails_to_prepare_belongs_to_the_answer(site):
    async with connected(site.url) as connection, context() as answer:
        with pytest.raises(asyncpg.UndefinedColumnError):
            await connection.prepare("SELECT nope FROM sales")
    assert [record["status"] for record in site.records(answer)] == ["error"]


async def test_a_stale_or_released_statement_raises_as_it_always_did(site):
    async with asyncpg.create_pool(site.url, min_size=1, max_size=1) as pool:
        async with pool.acquire() as connection:
            await connection.execute("CREATE TEMP TABLE changing (a int)")
            stale, released = await connection.prepare("SELECT * FROM changing"), await connection.prepare(SQL)
            await connection.execute("ALTER TABLE changing ADD b int")
            with context(), pytest.raises(asyncpg.InvalidCachedStatementError):
                await stale.fetch()
        with context(), pytest.raises(asyncpg.InterfaceError, match="released back to the pool"):
            await released.fetch(1)


async def test_answers_on_one_pool_never_mix(site):
    async def ask(number):
        with context(note=number) as answer:
            for _ in range(number):
                await pool.fetch(SQL, 1)
        return answer

    async with asyncpg.create_pool(site.url, min_size=2, max_size=2) as pool:
        answers = await asyncio.gather(*map(ask, range(1, 6)))
    for number, answer in enumerate(answers, start=1):
        assert [record["note"] for record in site.records(answer)] == [str(number)] * number


async def test_no_label_goes_to_another_database_or_is_left_after_undoing(site):
    sql = "SELECT current_query()"
    async with connected(site.direct.url) as direct, connected(site.url) as connection, context(note="n"):
        assert await direct.fetchval(sql) == await (await direct.prepare(sql)).fetchval() == sql
        statement = await connection.prepare(sql)
        assert await statement.fetchval() != sql
        lineage.uninstrument()
        assert await connection.fetchval(sql) == await statement.fetchval() == sql


async def test_sqlalchemy_and_its_cache_of_prepared_statements(site):
    engine = create_async_engine(site.url.replace("postgresql", "postgresql+asyncpg", 1), pool_size=1)
    text = sqlalchemy.text("SELECT count(*) FROM sales WHERE region LIKE 'e%' AND id > :id")
    for question in ("First", "Second"):
        async with context(user_question=question) as answer, engine.connect() as connection:
            assert await connection.scalar(text, {"id": 20}) == 2
            assert [row async for row in await connection.stream(text, {"id": 20})] == [(2,)]
        assert [record["user_question"] for record in site.records(answer)] == [question] * 2
    await engine.dispose()
