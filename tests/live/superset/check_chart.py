"""A real Apache Superset, configured as docs/labels.md says. `make superset` runs this, and `make test` does not."""

import json
import secrets
from pathlib import Path

import pytest

from tests.support.engines import fresh_database
from tests.support.environments import tool_programs
from tests.support.pages import examples
from tests.support.pgclients import run
from tests.support.resolving import inputs

pytestmark = pytest.mark.timeout(1800)

SALES = """
CREATE TABLE {}.sales AS
SELECT * FROM (VALUES ('north', 8, 2025), ('north', 7, 2025), ('south', 3, 2025), ('south', 9, 2024))
AS sale (region, revenue, year)
"""


@pytest.fixture(scope="module")
def metadata(postgres15):
    """Superset's own database."""
    with fresh_database(postgres15) as database:
        yield database


@pytest.fixture(scope="module")
def superset(metadata, tmp_path_factory):
    home, programs = tmp_path_factory.mktemp("superset"), tool_programs("superset")
    [mutator] = [code for code in examples("labels.md", "python") if "SQL_QUERY_MUTATOR" in code]
    (home / "config.py").write_text(
        f"{mutator}\nWTF_CSRF_ENABLED = False\nSQLALCHEMY_DATABASE_URI = {metadata.url!r}\n"
    )
    env = {
        "SUPERSET_HOME": str(home),
        "SUPERSET_CONFIG_PATH": str(home / "config.py"),
        "SUPERSET_SECRET_KEY": secrets.token_hex(32),
    }
    run(programs / "superset", "db", "upgrade", env=env, timeout=None)
    browser = [programs / "python", Path(__file__).with_name("browser.py")]
    return lambda *arguments: json.loads(run(*browser, *arguments, env=env, timeout=None).splitlines()[-1])


def check_chart(gateway, shown, schema, dataset):
    assert shown["rows"] == [{"region": "north", "total": 15}, {"region": "south", "total": 3}]
    item = gateway.queries(table=f"{schema}.sales", column="year", kind="read")[0]
    record = gateway.record(item["query_id"])
    assert inputs(record) == {"region": [f"{schema}.sales.region"], "total": [f"{schema}.sales.revenue"]}
    assert record["sources"][0]["filter_columns"] == ["year"]
    assert [record[name] for name in ("status", "rows", "coverage", "check")] == ["ok", 2, "complete", "matches"]
    assert (record["client"]["tool"], record["client"]["tool_user"]) == ("superset", "ana")
    for column, indirect in (("revenue", False), ("year", True)):
        impact = gateway.get("/api/v1/lineage/impact", node=f"column:{dataset}.{column}").json()
        dashboards = {node["id"]: node["indirect"] for node in impact["nodes"] if node["type"] == "dashboard"}
        assert dashboards == {f"dashboard:superset-{shown['dashboard']}": indirect}
    assert gateway.status()["gaps"] == 0
    assert not [item["query"] for item in gateway.queries(kind="all") if item["check"] == "mismatch"]


def test_a_chart_on_postgres(superset, database, start_gateway):
    database.run(SALES.format("public"))
    gateway = start_gateway(database.url)
    url = f"postgresql://postgres:{database.server.password}@127.0.0.1:{gateway.postgres_port}/{database.name}"
    check_chart(gateway, superset(url, "public"), "public", f"postgres.{database.name}.public.sales")


def test_a_chart_on_trino(superset, trino_server, trino_schema, start_gateway):
    trino_server.run(SALES.format(f"memory.{trino_schema}"))
    gateway = start_gateway(None, trino_server.url("reader"))
    shown = superset(f"trino://superset@127.0.0.1:{gateway.trino_port}/memory", trino_schema)
    check_chart(gateway, shown, trino_schema, f"trino.memory.{trino_schema}.sales")
