"""`serve` as real processes: starting, restarting and stopping."""

import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
import pytest

from gateway.demo.process import free_port
from tests.support.engines import unique_name
from tests.support.gateway import has_ended, run_cli
from tests.support.waiting import wait_for


def lookup_of_a_new_query(gateway):
    with gateway.connect() as connection:
        connection.execute("SELECT 1")
        return gateway.last_record(connection)


def refuses_logins(gateway):
    try:
        gateway.connect().close()
    except psycopg.OperationalError as error:
        return "the gateway is stopping" in str(error)
    return False


def test_dead_children_are_restarted_and_none_outlives_the_supervisor(database, start_gateway):
    gateway = start_gateway(database.url)
    ids = []
    for name in ("relay", "recorder", "api"):
        gateway.kill_child(name)
        ids.append(lookup_of_a_new_query(gateway)["query_id"])
        assert f'lineage_process_restarts_total{{process="{name}"}} 1.0' in gateway.get("/metrics").text
    family = psutil.Process(gateway.process.pid).children(recursive=True)

    gateway.process.kill()
    wait_for(lambda: all(map(has_ended, family)), "the orphans to end")
    assert [item["query_id"] for item in gateway.start().queries()] == ids[::-1]
    events = [json.loads(line) for line in gateway.log.splitlines()]
    assert "restarting the relay process: ended by signal 9" in [event["message"] for event in events]


def test_sigterm_stops_accepting_finishes_statements_and_drains_the_journal(database, start_gateway):
    gateway = start_gateway(database.url, config="[shutdown]\ngrace_seconds = 60")
    with database.connect() as holder, gateway.connect() as client, ThreadPoolExecutor() as pool:
        holder.execute("SELECT pg_advisory_lock(1)")
        running = pool.submit(client.execute, "/*query_id='last'*/ SELECT 7 FROM pg_advisory_lock(1)")
        wait_for(lambda: database.run("SELECT 1 FROM pg_locks WHERE objid = 1 AND NOT granted"), "the statement")
        for process in (gateway.process, *map(gateway.child, ("relay", "recorder", "api"))):
            process.send_signal(signal.SIGTERM)  # as systemd does
        wait_for(lambda: refuses_logins(gateway), "logins to be refused")
        assert gateway.get("/readyz").status_code == 503
        holder.execute("SELECT pg_advisory_unlock(1)")
        assert running.result().fetchall() == [(7,)]
    assert gateway.process.wait(60) == 0
    assert json.loads(gateway.cli("show", "last", "--json").stdout)["status"] == "ok"


def test_a_second_gateway_on_a_data_directory_is_refused_by_name(database, start_gateway):
    gateway = start_gateway(database.url, env={"LINEAGE_ENABLED": "false"})
    second = gateway.cli("serve")
    message = f"the data directory {gateway.data_dir} is in use by another gateway (process {gateway.process.pid})"
    assert (second.returncode, second.stderr) == (1, f"Error: {message}\n")

    with gateway.connect() as connection:
        assert connection.execute("SELECT 1").fetchall() == [(1,)]
        assert connection.info.parameter_status("lineage.query_id") is None
    assert gateway.status()["relayed"] == 0
    assert not gateway.settings.journal_directory.exists()


def test_queries_go_on_with_no_store_no_catalog_and_one_engine_down(database, start_gateway):
    nowhere = f"postgresql://reader:planted@127.0.0.1:{free_port()}/none"
    gateway = start_gateway(
        database.server.url(database.name, password="planted"),
        config=f'[api]\npublic_metrics = true\n[upstreams.down]\nurl = "{nowhere}"',
        store=nowhere,
    )
    with gateway.connect(password=database.server.password) as connection:
        assert connection.execute("SELECT 1").fetchall() == [(1,)]
    with pytest.raises(psycopg.OperationalError, match="lineage-gateway"):
        gateway.connect("down")
    assert gateway.get("/api/v1/lineage/queries").status_code == 503
    metrics = gateway.get("/metrics", None).text
    assert "lineage_store_up 0.0" in metrics
    assert "lineage_statements_relayed_total 1.0" in metrics
    wait_for(lambda: "cannot reach the upstream down" in gateway.log, "the warning")
    assert gateway.stop(signal.SIGINT) == 0
    assert "planted" not in gateway.log

    gateway.env |= {"LINEAGE_STORE": "", "LINEAGE_PARSE_SQL": "false"}
    assert [(item["query"]["sql"], item["coverage"]) for item in gateway.start().queries()] == [("SELECT 1", "opaque")]


def test_the_example_has_the_same_lineage_on_both_engines(trino_server, start_gateway):
    database = trino_server.postgres
    schema = unique_name()
    database.run(f"CREATE SCHEMA {schema} CREATE TABLE sales (region text, revenue integer)")
    config = f'[upstreams.trino]\nurl = "{trino_server.url("reader")}"\ncatalogs.pg = "postgres.{database.name}"'
    gateway = start_gateway(database.url, config=config)
    sql = "SELECT region, SUM(revenue) FROM sales GROUP BY region"
    with gateway.connect(options=f"-c search_path={schema}") as connection:
        connection.execute(sql)
        on_postgres = gateway.last_record(connection)
    with gateway.connect_trino(catalog="pg", schema=schema) as connection:
        cursor = connection.cursor()
        cursor.execute(sql).fetchall()
        on_trino = gateway.record(cursor.query_id)
    database.run(f"DROP SCHEMA {schema} CASCADE")
    assert (on_postgres["upstream_tables"], on_postgres["coverage"]) == ([f"{schema}.sales"], "complete")
    for name in ("upstream_tables", "column_lineage", "sources", "transformations", "coverage", "check"):
        assert on_trino[name] == on_postgres[name]


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--api-listen", "127.0.0.1:{busy}", "cannot listen on 127.0.0.1:{busy} for the API: address already in use"),
        ("--api-listen", "127.0.0.1:{port}", "the upstream postgres and the API cannot both listen on"),
        ("--postgres", "postgresql://localhost:{port}", "points at the gateway's own port"),
        ("--data-dir", "{config}", "as the data directory"),
        ("--store", "mysql://127.0.0.1/x", "the store must be"),
        ("--config", "{config}", "cannot load api.tls_certificate"),
    ],
)
def test_what_prevents_a_start_is_one_line(postgres15, tmp_path, flag, value, cause):
    (tmp_path / "tls.toml").write_text('[api]\ntls_certificate = "missing.pem"')
    with socket.create_server(("127.0.0.1", 0)) as busy:
        names = {"busy": busy.getsockname()[1], "port": free_port(), "config": tmp_path / "tls.toml"}
        result = run_cli(
            *("serve", "--postgres", postgres15.url(), "--data-dir", tmp_path / "data", "--api-listen", "127.0.0.1:0"),
            *("--postgres-listen", f"127.0.0.1:{names['port']}", flag, value.format(**names)),
        )
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert cause.format(**names) in line
