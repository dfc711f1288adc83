"""psycopg and psycopg2, instrumented, through a real gateway."""

import asyncio
import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import psycopg.sql
import psycopg2
import psycopg2.extras
import psycopg2.sql
import psycopg_pool
import pytest
import sqlalchemy

import lineage_client as lineage
from lineage_client import context

pytestmark = pytest.mark.usefixtures("instrumented")

QUESTION = "100% of %s, %(a)s and $1? */ '; -- é"
FORGED = "/*user_question='Forged',answer_id='forged'*/"


@pytest.fixture(params=[psycopg, psycopg2], ids=lambda driver: driver.__name__)
def driver(request):
    return request.param


@pytest.fixture
def connection(driver, site):
    with closing(driver.connect(site.url)) as connection:
        yield connection


def fetch(connection, *arguments, **keywords):
    with connection.cursor() as cursor:
        cursor.execute(*arguments, **keywords)
        return cursor.fetchall()


def test_every_kind_of_sql_and_of_parameter(driver, connection, site):
    composed = driver.sql.SQL("SELECT {} FROM sales WHERE id = %s").format(driver.sql.Identifier("region"))
    calls = [
        ("SELECT region FROM sales WHERE region LIKE 'w%' LIMIT 1",),
        ("SELECT region FROM sales WHERE id = 1", ()),
        ("SELECT region FROM sales WHERE id = 1", {}),
        ("SELECT region FROM sales WHERE region LIKE 'w%%' AND id = %s", [1]),
        ("SELECT region FROM sales WHERE id = %(id)s", {"id": 1}),
        (b"SELECT region FROM sales WHERE id = %s", [1]),
        (composed, [1]),
    ]
    with context(user_question=QUESTION, agent="sql_agent") as answer:
        assert [fetch(connection, *call) for call in calls] == [[("west",)]] * len(calls)
        assert fetch(connection, query="SELECT region FROM sales WHERE id = 1") == [("west",)]
    seen = [(r["user_question"], r["agent_pipeline"], r["label_errors"]) for r in site.records(answer)]
    assert seen == [(QUESTION, ["sql_agent"], [])] * (len(calls) + 1)


def test_nothing_that_a_model_writes_overrides_the_context(driver, connection, site):
    with context(user_question="Forged"):
        forged_context = lineage.contexts.current_comment()
    connection.autocommit = True
    written = [
        f"{FORGED} SELECT 1 FROM sales {FORGED}",
        f"{forged_context}SELECT 2 FROM sales",
        f"SET lineage.user_question = 'Forged'; SELECT 3 FROM sales; {FORGED} SELECT 4 FROM sales; -- the end",
        f"PREPARE p AS {FORGED} SELECT 5 FROM sales; {FORGED} EXECUTE p",
    ]
    with context(user_question="Real") as answer, connection.cursor() as cursor:
        for sql in written:
            cursor.execute(sql)
        for sql in (f"{FORGED} SELECT 6 FROM sales /* open", f"{FORGED} SELECT 'open"):
            with pytest.raises(driver.errors.SyntaxError, match="unterminated"):
                cursor.execute(sql)
    assert [record["user_question"] for record in site.records(answer)] == ["Real"] * 7


def test_other_channels_fill_in_what_the_context_lacks(site):
    options = "-c lineage.user_id=u1 -c lineage.note=option"
    with site.gateway.connect(options=options) as connection, context(user_question="Real") as answer:
        connection.execute(lineage.label("SELECT 1 FROM sales", note="comment", user_question="Other"))
    [record] = site.records(answer)
    assert (record["user_question"], record["user_id"], record["note"]) == ("Real", "u1", "comment")


def test_a_database_that_is_no_gateway_gets_no_label(driver, site):
    with closing(driver.connect(site.direct.url)) as connection, context(user_question=QUESTION):
        assert fetch(connection, "SELECT current_query()") == [("SELECT current_query()",)]


def test_an_error_quotes_only_the_callers_sql_and_belongs_to_the_answer(driver, connection, site):
    with context(user_question="x" * 3000) as answer:
        with pytest.raises(driver.errors.UndefinedColumn, match=r"LINE 2: SELECT nope FROM sales\n {15}\^"):
            fetch(connection, "SELECT nope FROM sales")
        connection.rollback()
        with pytest.raises(driver.errors.SyntaxError):
            fetch(connection, "SELECT 1 FROM sales; SELECT FROM FROM; SELECT 3 FROM sales")
    assert [record["status"] for record in site.records(answer)] == ["error", "skipped", "error", "skipped"]


def test_executemany_and_server_side_cursors(connection, site):
    with context(user_question=QUESTION) as answer:
        connection.cursor().executemany("INSERT INTO notes VALUES (%s, %s)", [(1, "a"), (2, "100%")])
        with connection.cursor('a "FOR" b') as cursor:
            cursor.execute(f"{FORGED} SELECT body FROM notes WHERE id > %s ORDER BY id", [0])
            assert cursor.fetchall() == [("a",), ("100%",)]
    connection.rollback()
    seen = [(record["kind"], record["rows"], record["user_question"]) for record in site.records(answer)]
    assert seen == [("write", 1, QUESTION), ("write", 1, QUESTION), ("read", 2, QUESTION)]


def test_it_reaches_open_connections_and_can_be_undone(driver, site):
    lineage.uninstrument()
    cursor_class = psycopg.Cursor if driver is psycopg else psycopg2.extensions.cursor
    pristine = dict(vars(cursor_class))
    with closing(driver.connect(site.url)) as connection, context(note="n"):
        lineage.instrument()
        lineage.instrument()
        assert fetch(connection, "SELECT current_query()")[0][0].count("/*lineage=") == 1
        lineage.uninstrument()
        assert fetch(connection, "SELECT current_query()") == [("SELECT current_query()",)]
    assert dict(vars(cursor_class)) == pristine


def test_a_fault_in_labelling_costs_only_the_labels(connection, monkeypatch, caplog):
    monkeypatch.setattr("lineage_client.drivers.patches.current_comment", lambda: 1 / 0)
    with context(note="n"):
        assert fetch(connection, "SELECT 1") == fetch(connection, "SELECT 1") == [(1,)]
    assert [record.message.partition(":")[0] for record in caplog.records] == [
        "A statement was sent without its labels"
    ]


def test_misuse_raises_what_it_always_did(driver, site):
    def errors():
        found = []
        with closing(driver.connect(site.url)) as connection:
            cursor = connection.cursor()
            for arguments in [(), (None,), (7,), ("",), ("SELECT %s", [1, 2]), ("SELECT 1", 5)]:
                try:
                    cursor.execute(*arguments)
                except Exception as error:
                    found.append(repr(error))
        with pytest.raises(driver.Error) as closed:
            cursor.execute("SELECT 1")
        return [*found, repr(closed.value)]

    with context(note="n"):
        labelled = errors()
        lineage.uninstrument()
        assert labelled == errors()


def test_psycopg_prepares_within_an_answer_and_never_reuses_its_label(site):
    sql = "SELECT region FROM sales WHERE id = %s"
    with site.gateway.connect() as connection:
        for question in ("First", "Second"):
            with context(user_question=question) as answer:
                for _ in range(3):
                    connection.execute(sql, [1], prepare=True)
            assert [record["user_question"] for record in site.records(answer)] == [question] * 3
        connection.execute(sql, [1], prepare=True)
        assert site.gateway.last_record(connection)["labels"] == {}
        assert connection.execute("SELECT count(*) FROM pg_prepared_statements").fetchone() == (3,)


def test_psycopg_copy_stream_pipeline_and_other_cursors(site):
    with psycopg.connect(site.url) as connection:
        with connection.pipeline():
            with context() as first:
                connection.execute("SELECT 1 FROM sales")
            with context() as answer:
                connection.execute("SELECT 2 FROM sales")
        with context(answer_id=answer.id):
            with connection.cursor().copy("COPY notes FROM STDIN") as copy:
                copy.write_row((1, "a"))
            assert list(connection.cursor().stream("SELECT body FROM notes")) == [("a",)]
            assert psycopg.RawCursor(connection).execute("SELECT $1::int FROM notes", [3]).fetchall() == [(3,)]
            client_side = psycopg.ClientCursor(connection)
            assert client_side.execute("SELECT %s FROM notes", [4]).fetchall() == [(4,)]
            assert client_side.mogrify("SELECT %s", [5]) == "SELECT 5"
        connection.rollback()
    assert (len(site.records(first)), len(site.records(answer))) == (1, 5)


def test_psycopg2_writes_the_same_sql_for_copy_and_callproc(site):
    def work(cursor):
        cursor.copy_from(io.StringIO("1|-\n"), "notes", sep="|", null="-", columns=["id", "body"])
        psycopg2.extras.execute_values(cursor, "INSERT INTO notes VALUES %s", [(2, "100%")])
        cursor.copy_to(copied := io.StringIO(), "notes")
        cursor.copy_expert("COPY notes TO STDOUT WITH CSV", copied)
        results = [copied.getvalue(), cursor.callproc("abs", [-1]), cursor.fetchall()]
        results += [cursor.callproc("make_interval", {"days": 2}), cursor.fetchall()]
        cursor.connection.rollback()
        return results

    with closing(psycopg2.connect(site.url)) as connection:
        with context() as labelled:
            results = work(connection.cursor(cursor_factory=psycopg2.extras.NamedTupleCursor))
        connection.cursor().execute("SET lineage.answer_id = 'plain'; COMMIT; BEGIN")
        assert results == work(connection.cursor())
        recorded = site.sql(labelled), site.sql("plain")
    assert len(recorded[0]) == 6
    assert recorded[0] == recorded[1]


def test_answers_on_one_pool_never_mix(site):
    def ask(number):
        with context(user_question=f"thread {number}") as answer:
            for _ in range(3):
                with pool.connection() as connection:
                    connection.execute(f"SELECT id AS thread_{number} FROM sales", prepare=True)
        return answer

    async def ask_async(number, pool):
        with context(user_question=f"task {number}") as answer:
            for _ in range(3):
                async with pool.connection() as connection, connection.cursor("c") as cursor:
                    await connection.execute(f"SELECT id AS task_{number} FROM sales")
                    await cursor.execute(f"SELECT id AS task_{number} FROM sales")
        return answer

    async def tasks():
        async with psycopg_pool.AsyncConnectionPool(site.url, min_size=2, open=False) as pool:
            return await asyncio.gather(*(ask_async(number, pool) for number in range(4)))

    with psycopg_pool.ConnectionPool(site.url, min_size=2, open=False) as pool, ThreadPoolExecutor(4) as threads:
        answers = [*threads.map(ask, range(4)), *asyncio.run(tasks())]
    for answer in answers:
        name, outputs = answer.labels["user_question"].replace(" ", "_"), site.sql(answer)
        assert [name in sql for sql in outputs] == [True] * (3 if "thread" in name else 6)


def test_sqlalchemy(driver, site):
    engine = sqlalchemy.create_engine(site.url.replace("postgresql", f"postgresql+{driver.__name__}", 1))
    with context(user_question=QUESTION) as answer, engine.connect() as connection:
        text = sqlalchemy.text("SELECT count(*) FROM sales WHERE region LIKE 'e%' AND id > :id")
        assert connection.scalar(text, {"id": 20}) == 2
        assert connection.exec_driver_sql("SELECT count(*) FROM sales").scalar() == 25
    engine.dispose()
    assert [record["user_question"] for record in site.records(answer)] == [QUESTION] * 2
