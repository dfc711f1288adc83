"""Definitions that no reading confirms near the statement's time are a gap. Lag by itself is none."""

import pytest

from lineage.catalog.entries import Entry
from lineage.catalog.live_postgres import PostgresCatalog
from lineage.catalog.pacing import Budget
from lineage.catalog.trino import Reading, TrinoReader
from lineage.model.catalog import Relation
from lineage.model.clock import now
from lineage.recording.resolution import Namespace
from lineage.sqltext import statements
from tests.support.engines import fresh_database
from tests.support.resolving import Backlog, gaps, inputs
from tests.support.waiting import wait_for

SCHEMA = """
DROP SCHEMA IF EXISTS public CASCADE; CREATE SCHEMA public;
CREATE TABLE a (x int); CREATE TABLE b (x int); CREATE VIEW v AS TABLE a;
CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT max(x) FROM a';
CREATE FUNCTION copy() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO b VALUES (NEW.x); RETURN NULL; END';
"""
REPOINT = "CREATE OR REPLACE VIEW v AS TABLE b"
F_OF = "CREATE OR REPLACE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT max(x) FROM {}'".format
CHANGES = {
    "view": (REPOINT, "TABLE v"),
    "new view": ("CREATE VIEW w AS TABLE b", "TABLE w"),
    "function": (F_OF("b"), "SELECT f()"),
    "trigger": ("CREATE TRIGGER t AFTER UPDATE ON a FOR EACH ROW EXECUTE FUNCTION copy()", "UPDATE a SET x = 1"),
}


@pytest.fixture(scope="module")
def shop(postgres15):
    with fresh_database(postgres15) as database, Backlog(database.url) as backlog:
        yield database, backlog


@pytest.fixture
def direct(shop):
    return shop[0].run


@pytest.fixture
def run(shop, direct):
    database, backlog = shop
    backlog.end_sessions()
    direct(SCHEMA)
    run = backlog.session(database.connect(), database.name).run
    assert run("SELECT * FROM a, absent").resolved
    return run


@pytest.fixture
def late(monkeypatch):
    """Every reading is too far from every statement."""
    monkeypatch.setattr(PostgresCatalog, "max_age", 0)


def test_lag_is_no_gap_while_nothing_changes_elsewhere(run, late):
    ran = [run(sql) for sql in ("TABLE v", "SELECT f()", REPOINT, "TABLE v", F_OF("a"), "SELECT f()")]
    assert [gaps(each.analysis) for each in ran] == [[]] * len(ran)


def test_a_new_plain_table_needs_no_reading_in_time(run, direct, late):
    direct("CREATE TABLE c (z int)")
    assert run("TABLE c").verdict == ("matches",)


@pytest.mark.parametrize("kind", CHANGES)
def test_a_change_elsewhere_that_is_read_too_late(run, direct, late, kind):
    ddl, sql = CHANGES[kind]
    direct(ddl)
    assert gaps(run(sql).analysis) == ["catalog_stale"]


def test_a_masked_body_that_is_read_too_late_may_be_another(run, direct, late):
    ran = run(F_OF("a WHERE x > 0"), "SELECT f()")
    direct(F_OF("b"))
    assert gaps(ran.analysis) == ["catalog_stale"]


def test_an_overdue_reading_is_taken_whatever_it_costs(run, direct, monkeypatch):
    monkeypatch.setattr(Budget, "opens_at", 2**62)
    monkeypatch.setattr(PostgresCatalog, "max_age", 300_000)
    assert run("TABLE v").inputs == {"x": ["public.a.x"]}
    direct(REPOINT)
    direct("SELECT pg_sleep(0.3)")
    assert run("TABLE v").inputs == {"x": ["public.b.x"]}


def test_readings_go_on_while_the_recorder_is_held_up(database):
    database.run(SCHEMA)
    with Backlog(database.url) as backlog:
        backlog.catalogs.read_while_behind()
        run = backlog.session(database.connect(), database.name).run
        assert run("TABLE v").resolved
        state = backlog.catalogs._live[0]._databases[database.name]

        def then_a_reading(sql):
            ran = run(sql)
            wait_for(lambda: state._latest.began > ran.at, "a reading")
            return ran

        before = then_a_reading("TABLE v")
        unsure = run("TABLE v")
        database.run(REPOINT)
        then_a_reading("SELECT 1")
        after = then_a_reading("TABLE v")
        database.run("DROP VIEW v")
        assert (before.inputs, before.verdict) == ({"x": ["public.a.x"]}, ("matches",))
        assert "catalog_stale" in gaps(unsure.analysis) or unsure.inputs == before.inputs  # A reading may come between.
        assert (after.inputs, after.verdict) == ({"x": ["public.b.x"]}, ("matches",))


def test_a_call_has_only_its_own_database_read_again(run, shop, database):
    backlog = shop[1]
    assert backlog.session(database.connect(), database.name).run("SELECT 1").resolved
    assert run("DO $$ BEGIN EXECUTE 'SELECT 1'; END $$").resolved
    stale = {name for name, state in backlog.catalogs._live[0]._databases.items() if state.is_stale}
    assert stale == {shop[0].name}


def test_on_trino_a_definition_holds_for_the_refresh_period(monkeypatch):
    def read(_, name, with_schema):
        return Reading({name: Entry(Relation(name, "table", {"a": ""}))}, whole_schema=False)

    def refuse(*_, **__):
        raise ConnectionRefusedError

    with Backlog("http://reader@127.0.0.1:1") as backlog:
        session, [statement] = backlog.catalogs.session("key", "trino"), statements("SELECT * FROM t", "trino")

        def after(seconds):
            resolution = session.resolve(statement.form, Namespace("m", ("s",), "ana"), now() + seconds * 10**6, None)
            analysis = resolution.shape.lineage.to_dict()
            assert inputs(analysis) == {"a": ["s.t.a"]}
            return gaps(analysis)

        monkeypatch.setattr(TrinoReader, "read", read)
        assert after(0) == []
        monkeypatch.setattr(TrinoReader, "read", refuse)
        assert (after(10), after(31)) == ([], ["catalog_stale"])
