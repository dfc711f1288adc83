"""An analysis that is made before its statement's turn is used only if it is the one that its turn would give."""

from collections import Counter, deque
from contextlib import closing
from types import SimpleNamespace

import pytest

from lineage import capture
from lineage.catalog.entries import Entry
from lineage.catalog.settings import AnalysisSettings
from lineage.journal import Frame
from lineage.model.catalog import Relation
from lineage.model.names import TableName
from lineage.model.upstream import Upstream
from lineage.recording.lookahead import UpcomingStatements
from lineage.recording.resolution.analysis_messages import AnalysisRequest
from lineage.recording.resolution.analysis_process import AnalysisFailed, AnalysisProcess
from tests.support.resolving import inputs

T, U, V = (TableName("d", "public", name) for name in "tuv")


def table(name, *columns):
    return Entry(Relation(name, "table", dict.fromkeys(columns, "integer")))


def request(sql):
    return AnalysisRequest(sql, Upstream("pg", "postgres", "postgresql://u:secret@db"), "d", ("public",))


@pytest.fixture(scope="module")
def process():
    with closing(AnalysisProcess(AnalysisSettings(cpu_seconds=0.5), Counter())) as process:
        yield process


@pytest.fixture
def entries():
    return {T: table(T, "a"), U: table(U, "b")}


@pytest.fixture
def analyze(process, entries):
    def analyze(sql):
        return inputs(process.analyze(request(sql), entries.get)[0].to_dict())

    analyze("SELECT * FROM t")
    return analyze


def test_results_are_taken_in_any_order_without_another_conversation(process, analyze, monkeypatch):
    process.analyze_ahead(request(f"SELECT a AS x{n} FROM t") for n in range(3))
    monkeypatch.setattr(process, "_analyze_now", None)
    assert [analyze(f"SELECT a AS x{n} FROM t") for n in (2, 0, 1)] == [{f"x{n}": ["public.t.a"]} for n in (2, 0, 1)]


def test_one_from_definitions_that_have_changed_or_were_not_known_is_made_again(process, analyze, entries):
    process.analyze_ahead(map(request, ("TABLE t", "TABLE u", "SELECT a AS never_asked_for FROM t")))
    entries[T] = table(T, "c")
    assert (analyze("TABLE t"), analyze("TABLE u")) == ({"c": ["public.t.c"]}, {"b": ["public.u.b"]})


def test_a_view_is_followed_again_when_a_table_beneath_it_changes(process, entries):
    entries[V] = Entry(Relation(V, "view", {"x": "integer"}, "SELECT a + 1 AS x FROM t, u"))
    for holder, other in ((T, U), (U, T), (T, U)):
        entries |= {holder: table(holder, "a"), other: table(other, "b")}
        for alias in "yz":
            analysis, lookups = process.analyze(request(f"SELECT x AS {alias} FROM v"), entries.get)
            assert analysis.lineage.view_dependencies == {f"pg.d.public.{holder.name}": ["a"]}
            assert lookups.keys() >= {T, U, V}


def test_only_the_statement_that_ends_the_process_is_blamed(process, analyze):
    bomb = " UNION ALL ".join(f"SELECT a + a + a + a AS x{n} FROM t" for n in range(20_000))
    process.analyze_ahead(map(request, ("SELECT a AS before FROM t", bomb, "SELECT a AS after FROM t")))
    assert analyze("SELECT a AS after FROM t") == {"after": ["public.t.a"]}
    assert analyze("SELECT a AS before FROM t") == {"before": ["public.t.a"]}
    with pytest.raises(AnalysisFailed, match="processor time"):
        analyze(bomb)


def test_each_waiting_statement_of_the_upstream_is_given_once():
    def identity(upstream):
        return SimpleNamespace(opened=SimpleNamespace(upstream=upstream), backslash=False, namespace=upstream)

    frames = deque(Frame(n, n + 1, 0, 0, 1, capture.QUERY, n % 3, b"BEGIN; SELECT c%d" % n) for n in range(60))
    upcoming = UpcomingStatements(frames, {0: identity("ours"), 1: identity("other")}.get)
    found = []
    for _ in range(5):
        found += [each.form.neutral for each in upcoming.next_few("ours")]
        frames.popleft()
    assert found == [f"SELECT c{n}" for n in range(0, 60, 3)]
