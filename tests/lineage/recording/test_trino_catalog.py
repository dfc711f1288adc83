"""Trino's catalog is read name by name. A stand-in for the reader shows what is asked, and when."""

import pytest

from lineage.catalog.entries import Entry
from lineage.catalog.pacing import Budget
from lineage.catalog.trino import Reading, TrinoReader
from lineage.model.catalog import Relation
from lineage.model.clock import now
from lineage.model.names import TableName
from lineage.recording.resolution import Namespace
from lineage.sqltext import statements
from tests.support.resolving import Backlog, gaps, inputs

HERE = Namespace("memory", ("s",), "ana")


@pytest.fixture(scope="module")
def session():
    with Backlog("http://reader@127.0.0.1:1") as backlog:
        yield backlog.catalogs.session("key", "trino")


def resolve(session, sql, at, description=None):
    return session.resolve(statements(sql, "trino")[0].form, HERE, at, description)


def test_the_names_beneath_a_view_are_fetched_in_turn_and_once(session, monkeypatch):
    view, table = TableName("memory", "s", "v"), TableName("memory", "other", "t")
    known = {
        view: Relation(view, "view", {"k": ""}, "SELECT a AS k FROM other.t"),
        table: Relation(table, "table", {"a": ""}),
    }
    asked = []

    def read(_, name, with_schema):
        asked.append(name)
        return Reading({name: Entry(known[name])}, whole_schema=False)

    monkeypatch.setattr(TrinoReader, "read", read)
    analyses = [resolve(session, "SELECT * FROM v", now()).shape.lineage.to_dict() for _ in range(2)]
    assert [(inputs(each), gaps(each)) for each in analyses] == [({"k": ["other.t.a"]}, [])] * 2
    assert asked == [view, table]


def test_a_slow_reading_does_not_reach_back_to_a_statement_that_ran_meanwhile(session, monkeypatch):
    during = []

    def read(_, name, with_schema):
        during.append(now())  # The client reads the table now, and drops it before Trino has answered us.
        while now() == during[-1]:
            pass
        return Reading({}, whole_schema=True)

    monkeypatch.setattr(TrinoReader, "read", read)
    created = now()
    session.apply(resolve(session, "CREATE TABLE n (a int)", created))
    session.commit(created)
    analysis = resolve(session, "SELECT * FROM n", during[0], (("a", 0, 0),)).shape.lineage.to_dict()
    assert (inputs(analysis), gaps(analysis)) == ({"a": ["s.n.a"]}, [])


@pytest.mark.parametrize("code", ["PERMISSION_DENIED", "COLUMN_NOT_FOUND", None])
def test_a_query_that_trino_has_not_allowed_shows_only_what_its_text_names(session, monkeypatch, code):
    def read(_, name, with_schema):
        view = Relation(name, "view", {"band": ""}, "SELECT salary AS band FROM hr.payroll")
        relation = view if name.name == "report" else Relation(name, "table", {"salary": ""})
        return Reading({name: Entry(relation)}, whole_schema=False)

    monkeypatch.setattr(TrinoReader, "read", read)
    sql = "SELECT * FROM memory.hr.report"
    shape = resolve(session, sql, now()).shape
    shown = session.disclosed(statements(sql, "trino")[0].form, HERE, shape, code).lineage
    assert (shape.lineage.upstream_tables, shown.upstream_tables) == (["hr.payroll"], ["hr.report"])
    assert [word for word in ("payroll", "salary", "band") if word in repr(shown)] == []


def test_after_ddl_that_cannot_be_replayed_the_old_definition_is_stale_until_it_is_read(session, monkeypatch):
    def answer(*columns):
        def read(_, name, with_schema):
            return Reading({name: Entry(Relation(name, "table", dict.fromkeys(columns, "")))}, whole_schema=False)

        monkeypatch.setattr(TrinoReader, "read", read)

    def copied():
        return resolve(session, "CREATE TABLE copy AS SELECT * FROM restored", now()).shape.lineage.to_dict()

    answer("a")
    assert gaps(copied()) == []
    restore = "CREATE OR REPLACE TABLE restored AS SELECT * FROM restored FOR VERSION AS OF 7"
    session.apply(resolve(session, restore, now()))
    session.commit(now())
    with monkeypatch.context() as busy:
        busy.setattr(Budget, "opens_at", 2**62)
        assert gaps(copied()) == ["catalog_stale"]
    answer("a", "b")
    after = copied()
    assert (list(inputs(after)), gaps(after)) == (["a", "b"], [])
