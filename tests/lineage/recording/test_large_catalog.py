"""A large catalog is read in parts, and only the names in use are compared. Here, five relations count as large."""

import asyncio

import pytest

from lineage.catalog import live_postgres
from lineage.catalog.entries import object_key
from lineage.catalog.pacing import Budget
from lineage.catalog.postgres import PostgresReader
from lineage.catalog.postgres_reading import Request
from lineage.model.execution import CATALOG_PARTIAL
from lineage.model.names import TableName
from lineage.model.upstream import Upstream
from tests.support.engines import unique_name
from tests.support.resolving import Backlog, gaps
from tests.support.waiting import wait_for

SCHEMA = """
CREATE TABLE a (x int PRIMARY KEY); CREATE TABLE b (x int); CREATE TABLE other (x int); CREATE VIEW v AS TABLE a;
CREATE FUNCTION copy() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO b VALUES (NEW.x); RETURN NULL; END';
CREATE TRIGGER copy AFTER UPDATE ON a FOR EACH ROW EXECUTE FUNCTION copy();
CREATE SCHEMA s; CREATE TABLE s.b (y int); CREATE DOMAIN d AS int;
"""
# Each changes what one of `a`, `v`, `new` and the domain `d` stands for.
CHANGES = """
ALTER TABLE a ADD y int; ALTER TABLE a ALTER y SET DEFAULT 1; ALTER TABLE a ALTER y DROP DEFAULT;
COMMENT ON COLUMN a.y IS 'Why'; COMMENT ON COLUMN a.y IS NULL; CREATE UNIQUE INDEX i ON a (y); DROP INDEX i;
ALTER TABLE b ADD CONSTRAINT k FOREIGN KEY (x) REFERENCES a; ALTER TABLE b RENAME CONSTRAINT k TO l;
ALTER TABLE b RENAME x TO z; ALTER TABLE b DROP CONSTRAINT l; ALTER TABLE a DISABLE TRIGGER copy;
ALTER FUNCTION copy RENAME TO paste; DROP TRIGGER copy ON a; CREATE POLICY p ON a USING (x IN (SELECT z FROM b));
ALTER TABLE b RENAME TO c; DROP POLICY p ON a; CREATE RULE r AS ON DELETE TO a DO INSTEAD NOTHING; DROP RULE r ON a;
CREATE TABLE child () INHERITS (a); ALTER TABLE child NO INHERIT a; CREATE OR REPLACE VIEW v AS SELECT z AS x FROM c;
ALTER TABLE c SET SCHEMA s; ALTER SCHEMA s RENAME TO t; CREATE TABLE new (); DROP TABLE new;
ALTER DOMAIN d SET DEFAULT 2; DROP DOMAIN d; CREATE DOMAIN d AS text; ALTER VIEW v RENAME TO w
"""


def test_every_change_to_a_name_is_found_without_looking_at_the_others(each_database):
    each_database.run(SCHEMA)
    names = [TableName(each_database.name, "public", name) for name in ("a", "v", "new", "d")]
    request = Request(only=[*names, object_key("domain", names[-1]), names[0]._replace(schema="pg_catalog")])
    reader = PostgresReader(Upstream("postgres", "postgres", each_database.url), each_database.name)
    with asyncio.Runner() as runner, each_database.connect() as direct:
        runner.run(reader.read())
        for ddl in CHANGES.split(";"):
            direct.execute(ddl)
            assert runner.run(reader.answer(request)).is_whole, ddl
            direct.execute("COMMENT ON TABLE other IS 'Another'")
            assert not runner.run(reader.answer(request)).is_whole, ddl
        reader.close()


@pytest.fixture(scope="module")
def large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(live_postgres, "_SMALL", 5)
        patch.setattr(live_postgres, "_NEARBY", 0)
        yield


@pytest.fixture
def started(database, large):
    """Nothing but statements has the catalog read further, until the test drains."""
    database.run(SCHEMA)
    with Backlog(database.url) as backlog:
        yield backlog, backlog.session(database.connect(), database.name).run


def published(backlog, monkeypatch):
    """The names of all that the graph is told from now until it has the whole catalog."""
    monkeypatch.setattr(live_postgres, "_SMALL", 100)
    names = set()

    def is_whole():
        batch = backlog.drain()
        names.update(each.dataset.split(".", 2)[2] for each in batch.definitions if not each.dropped)
        names.update(each.name.split(".", 2)[2] for each in batch.routines)
        assert not any(each.dropped for each in batch.definitions)
        return CATALOG_PARTIAL not in backlog.state

    wait_for(is_whole, "the whole catalog")
    return names


def test_what_a_statement_needs_is_read_first_and_the_graph_gets_the_rest(started, monkeypatch):
    backlog, run = started
    monkeypatch.setattr(live_postgres.PostgresCatalog, "max_age", 0)  # It counts as read when it was listed.
    view, update = run("TABLE v"), run("UPDATE a SET x = 1")
    assert (view.inputs, view.verdict) == ({"x": ["public.a.x"]}, ("matches",))
    assert ([each["table"] for each in update.analysis["writes"]], gaps(update.analysis)) == (
        ["public.a", "public.b"],
        [],
    )
    everything = {"public.a", "public.b", "public.other", "public.v", "s.b", "public.copy()"}
    first = {each.dataset.split(".", 2)[2] for each in backlog.drain().definitions}
    assert (first, CATALOG_PARTIAL in backlog.state) == ({"public.a", "public.b"}, True)
    assert first | published(backlog, monkeypatch) == everything
    monkeypatch.setattr(live_postgres, "_SMALL", 5)
    backlog.restart()
    assert published(backlog, monkeypatch) == everything


def test_a_restart_goes_on_with_a_database_that_no_client_returns_to(database, large, monkeypatch):
    database.run(SCHEMA)
    with Backlog(database.server.url()) as backlog:
        assert backlog.session(database.connect(), database.name).run("TABLE b").resolved
        backlog.end_sessions()
        backlog.restart()
        assert {"public.v", "s.b"} <= published(backlog, monkeypatch)


def test_a_table_that_changes_before_it_is_read_still_hides_another(started, database):
    backlog, _ = started
    run = backlog.session(database.connect(), database.name, ("s", "public")).run
    emptied = run("DELETE FROM b")
    run("ALTER TABLE b ADD z int")
    assert emptied.analysis["target"]["table"] == "s.b"


def test_a_saved_definition_is_not_believed_before_it_is_read_again(started, database):
    backlog, run = started
    assert run("TABLE v").inputs == {"x": ["public.a.x"]}
    database.run("CREATE OR REPLACE VIEW v AS TABLE b")
    backlog.restart()
    assert run("TABLE v").inputs == {"x": ["public.b.x"]}


@pytest.mark.parametrize("is_budget_spent", [False, True])
def test_ddl_made_elsewhere_counts_for_the_very_next_statement(started, database, monkeypatch, is_budget_spent):
    _, run = started
    if is_budget_spent:
        monkeypatch.setattr(Budget, "opens_at", 2**62)
    for table in "abab":
        database.run(f"CREATE OR REPLACE VIEW v AS TABLE {table}")
        assert run("SELECT -x AS x FROM v").inputs == {"x": [f"public.{table}.x"]}
        database.run(f"CREATE OR REPLACE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT max(x) FROM {table}'")
        assert run("SELECT f() AS f").inputs == {"f": [f"public.{table}.x"]}


def test_a_change_does_not_reach_back_past_a_reading_of_its_name(started, database):
    _, run = started
    assert run("SELECT * FROM v, b").resolved
    database.run("INSERT INTO other VALUES (1)")
    first, second = run("SELECT -x AS x FROM v"), run("SELECT x + 1 AS x FROM v")
    assert first.resolved
    database.run("CREATE OR REPLACE VIEW v AS TABLE b")
    second.session.backlog.catalogs._live[0].refresh(
        database.name, [TableName(database.name, "public", "v")], 2**62, urgent=False
    )
    assert (second.inputs, second.verdict) == ({"x": ["public.a.x"]}, ("matches",))


def test_a_table_made_elsewhere_is_read_at_once(started, database):
    _, run = started
    database.run("CREATE TABLE c (z int)")
    assert run("TABLE c").inputs == {"z": ["public.c.z"]}


def test_a_new_role_changes_no_definition(started, database):
    (backlog, _), role = started, unique_name()

    def read_as(login):
        connection = database.connect(options=f"-c role={login} -c search_path=s,public")
        return backlog.session(connection, database.name, ("s", "public"), login).run("TABLE b")

    database.run(f"GRANT SELECT ON b TO PUBLIC; CREATE ROLE {role}")
    try:
        assert read_as("postgres").inputs == {"y": ["s.b.y"]}
        assert backlog.sessions[0].run("TABLE b").resolved
        revision = backlog.catalogs._live[0].history.revision
        assert read_as(role).inputs == {"x": ["public.b.x"]}
        assert backlog.catalogs._live[0].history.revision == revision
    finally:
        database.run(f"DROP ROLE {role}")
