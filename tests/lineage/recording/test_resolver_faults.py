"""Whatever happens to the analyser or the catalog, each statement gets a shape that says what is missing."""

import socket
import subprocess
import sys

import psutil
import pytest

from gateway.demo.postgres import PostgresServer, start_postgres
from gateway.demo.process import free_port
from lineage.catalog.settings import AnalysisSettings
from lineage.model.clock import now
from lineage.recording.resolution import Namespace
from lineage.sqltext import statements
from tests.support.engines import Database, unique_name
from tests.support.gateway import has_ended
from tests.support.resolving import Backlog, gaps, inputs
from tests.support.waiting import wait_for

HEAVY = " UNION ALL ".join(f"SELECT a{n} + b{n} FROM t{n}" for n in range(3000))


def analyse(backlog, sql, database="postgres"):
    session = backlog.catalogs.session("key", backlog.upstream.name)
    [statement] = statements(sql, backlog.upstream.dialect)
    return session.resolve(
        statement.form, Namespace(database, ("$user", "public"), "postgres"), now(), None
    ).shape.lineage.to_dict()


def analysers(parent=None):
    children = psutil.Process(parent).children()
    return [child for child in children if not has_ended(child) and "analysis_child" in " ".join(child.cmdline())]


def test_limits_and_a_killed_analyser(postgres15):
    with Backlog(postgres15.url(), max_length=100, max_depth=5) as backlog:
        long, deep = "SELECT " + "a + " * 50 + "1", "SELECT " + "(" * 6 + "1" + ")" * 6
        refused = [analyse(backlog, sql) for sql in (long, deep)]
        assert [(each["coverage"], *gaps(each)) for each in refused] == [("opaque", "too_long"), ("opaque", "too_deep")]
        values = ", ".join(map(str, range(10_000)))
        assert analyse(backlog, f"SELECT relname FROM pg_class WHERE oid IN ({values})")["coverage"] == "complete"
        [child] = analysers()
        child.kill()
        assert analyse(backlog, "SELECT nspname FROM pg_namespace")["coverage"] == "complete"
        assert backlog.drain().metrics["analyser_restarts"] == 1


def test_a_shape_that_ran_out_of_time_is_remembered_across_a_restart(postgres15):
    with Backlog(postgres15.url(), cpu_seconds=0.05) as backlog:
        assert gaps(analyse(backlog, HEAVY)) == ["too_slow"]
        assert analyse(backlog, "SELECT 1")["coverage"] == "complete"
        backlog.restart()
        assert gaps(analyse(backlog, HEAVY)) == ["too_slow"]
        assert "analyser_restarts" not in backlog.drain().metrics


def test_the_analyser_ends_with_its_parent():
    script = (
        "import collections; from lineage.catalog.settings import AnalysisSettings;"
        "from lineage.recording.resolution.analysis_process import AnalysisProcess;"
        "analyser = AnalysisProcess(AnalysisSettings(), collections.Counter());"
        "print(analyser.wait_until_ready(), flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"True\n"
        [child] = analysers(parent.pid)
        parent.kill()
    wait_for(lambda: has_ended(child), "the analyser to end")


def test_without_parsing_there_is_no_analyser_and_no_catalog(postgres15):
    with Backlog(postgres15.url(), parse_sql=False) as backlog:
        analysis = analyse(backlog, "SELECT a FROM t")
        assert (analysis["coverage"], gaps(analysis)) == ("opaque", ["not_parsed"])
        assert (analysers(), backlog.drain().metrics) == ([], {})


def test_a_refused_login_is_a_gap_until_it_is_mended(database, caplog):
    role = unique_name()
    database.run("CREATE TABLE t (a int)")
    with Backlog(database.server.url(database.name, role, "hunter2")) as backlog:
        analysis = analyse(backlog, "SELECT a FROM t", database.name)
        assert (analysis["coverage"], analysis["upstream_tables"]) == ("partial", ["public.t"])
        assert analysis["gaps"][-1]["code"] == "catalog_unavailable"
        assert analysis["gaps"][-1]["detail"].endswith("the login was refused")
        assert gaps(analyse(backlog, "SELECT 1", database.name)) == []
        database.run(f"CREATE ROLE {role} LOGIN PASSWORD 'hunter2'")
        try:
            wait_for(lambda: not gaps(analyse(backlog, "SELECT a FROM t", database.name)), "the catalog")

            database.run(f"ALTER ROLE {role} NOLOGIN; CREATE TABLE u (a int)")
            database.run("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = %s", [role])
            assert gaps(analyse(backlog, "SELECT a FROM t", database.name)) == ["catalog_stale"]
            assert "catalog_unavailable" in gaps(analyse(backlog, "SELECT a FROM u", database.name))
        finally:
            database.run(f"DROP ROLE {role}")
    assert "hunter2" not in caplog.text


def test_an_engine_that_starts_late_and_is_then_rebuilt(monkeypatch):
    monkeypatch.setattr("lineage.catalog.pacing._WAIT_WHILE_FAILING", 15)  # for a first reading on a busy machine
    port = free_port()
    with Backlog(PostgresServer(port, "secret").url()) as backlog:
        for column in ("a", "b"):
            with start_postgres(15, port=port, password="secret") as server:
                Database(server, "postgres").run(f"CREATE TABLE t ({column} int)")
                assert inputs(analyse(backlog, "SELECT * FROM t")) == {column: [f"public.t.{column}"]}
            last_known = analyse(backlog, "SELECT * FROM t")
            assert (list(inputs(last_known)), gaps(last_known)) == ([column], ["catalog_stale"])


@pytest.mark.parametrize("scheme", ["postgresql", "http"])
def test_a_silent_engine_is_waited_for_once(scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"{scheme}://reader@127.0.0.1:{silent.getsockname()[1]}"
        with Backlog(url, catalog_wait_seconds=0.05) as backlog:
            for number in range(5):
                assert "catalog_unavailable" in gaps(analyse(backlog, f"SELECT a FROM t{number}"))
            assert backlog.drain().metrics["catalog_read_failures"] == 1


@pytest.mark.parametrize("value", [0, -1, float("nan"), float("inf")])
def test_a_limit_must_be_above_zero(value):
    with pytest.raises(ValueError, match="cpu_seconds must be a number above zero"):
        AnalysisSettings(cpu_seconds=value)
