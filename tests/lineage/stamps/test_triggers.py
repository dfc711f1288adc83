"""What needs no gateway: the side tables under a dump and restore, and under PostgreSQL 18's virtual columns."""

import asyncio
import subprocess

from gateway.demo.postgres import postgres_binaries
from lineage.model.names import TableName
from lineage.model.upstream import Upstream
from lineage.stamps.reader import reading
from tests.support.engines import fresh_database
from tests.support.stamps import write_script


def operations(database, key):
    """For each field of a row of `t`, what has been done to it."""

    async def read():
        async with reading(Upstream("postgres", "postgres", database.url), database.name) as reader:
            return await reader.row(await reader.find(TableName(database.name, "public", "t")), {"id": str(key)})

    row = asyncio.run(read())
    return {each.name: [c.operation for c in row.changes if c.touches(each.number)] for each in row.stamped.fields}


def test_history_survives_a_restore_that_numbers_the_columns_afresh(database18):
    database18.run("CREATE TABLE t (gone int, id int PRIMARY KEY, a int, b int); ALTER TABLE t DROP gone")
    database18.run(write_script(database18.url, "t"))
    database18.run("INSERT INTO t VALUES (1, 0, 0); UPDATE t SET a = 1")
    programs = postgres_binaries(18)
    dump = subprocess.check_output([programs / "pg_dump", "--format=custom", database18.url])
    with fresh_database(database18.server) as copy:
        subprocess.run([programs / "pg_restore", "--exit-on-error", "--dbname", copy.url], input=dump, check=True)
        copy.run("UPDATE t SET a = 2")
        assert operations(copy, 1) == {"id": ["insert"], "a": ["insert", "update", "update"], "b": ["insert"]}


def test_a_virtual_column_is_no_field(database18):
    database18.run("CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (a * 2) VIRTUAL, a int)")
    database18.run(write_script(database18.url, "t", values=True, column=True))
    database18.run("INSERT INTO t (id) VALUES (1), (2); UPDATE t SET a = 1; UPDATE t SET a = 2 WHERE id = 1")
    with database18.connect() as db, db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        database18.run("ALTER TABLE t ADD later int GENERATED ALWAYS AS (a + 1) VIRTUAL")
        db.execute("DELETE FROM t")
    assert operations(database18, 1) == {"id": ["insert", "delete"], "a": ["insert", "update", "update", "delete"]}


def test_one_session_follows_the_table_as_it_changes_under_its_plans(each_database):
    each_database.run("CREATE TABLE t (gone int, id int PRIMARY KEY, a int)")
    each_database.run(write_script(each_database.url, "t", values=True))
    with each_database.connect() as db:
        db.execute("INSERT INTO t VALUES (0, 1, 0); UPDATE t SET a = 1")
        db.execute("ALTER TABLE t DROP gone, ADD t text DEFAULT 'x'; UPDATE t SET a = 2")
        db.execute("ALTER TABLE t ALTER a TYPE text; UPDATE t SET t = 'y'; INSERT INTO t VALUES (2), (3)")
    assert operations(each_database, 1) == {"id": ["insert"], "a": ["insert", "update", "update"], "t": ["update"]}
