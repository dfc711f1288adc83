"""Two real runs of dbt: the first creates a table, a view and an incremental model, and the second replaces them."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.engines import fresh_database
from tests.support.environments import tool_programs
from tests.support.gateway import run_cli, running_gateway
from tests.support.pgclients import run
from tests.support.resolving import inputs

MODELS = ("totals", "leaders", "ledger")


@pytest.fixture(scope="module")
def shop(postgres15):
    with fresh_database(postgres15) as database:
        database.run("CREATE TABLE sales (id int, region text, revenue numeric, year int)")
        yield database


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return shutil.copytree(Path(__file__).with_name("dbt_project"), tmp_path_factory.mktemp("dbt") / "project")


@pytest.fixture(scope="module")
def gateway(shop, project):
    with running_gateway(project.parent, shop.url) as gateway, gateway.connect() as connection:
        env = {"PGPORT": str(gateway.postgres_port), "PGPASSWORD": shop.server.password, "PGDATABASE": shop.name}
        for sale in [(1, "north", 8), (2, "north", 7)]:
            connection.execute("INSERT INTO sales VALUES (%s, %s, %s, 2025)", sale)
            run(tool_programs("dbt") / "dbt", "run", cwd=project, env=env | {"DO_NOT_TRACK": "1"})
        gateway.settle()
        yield gateway


@pytest.fixture
def client(gateway):
    with gateway.client() as client:
        yield client


@pytest.fixture
def name(shop):
    return lambda table: f"postgres.{shop.name}.{table}"


def builds(gateway, model):
    """The records of the statements that wrote a model, oldest first."""
    items = [item for item in gateway.queries(table=f"marts.{model}") if item["target"]]
    return [gateway.record(item["query_id"]) for item in reversed(items) if item["target"]["table"] == f"marts.{model}"]


def ids(graph, node_type):
    return {node["name"] for node in graph["nodes"] if node["type"] == node_type}


def test_the_models_hold_the_right_rows(gateway, shop):
    assert shop.run("SELECT * FROM marts.leaders") == [("north", 15)]
    assert shop.run("SELECT * FROM marts.ledger ORDER BY id") == [(1, 800), (2, 700)]


def test_analyze_follows_the_compiled_folder_from_model_to_model(gateway, shop, project, name):
    (project / "sources.sql").write_text("CREATE TABLE public.sales (id int, region text, revenue numeric, year int)")
    done = run_cli("analyze", "target/compiled", "--catalog", "sources.sql", "--json", cwd=project)
    items = {Path(item["file"]).stem: item for item in json.loads(done.stdout)}
    assert list(items) == ["leaders", "ledger", "totals"]
    leaders = items["leaders"]  # It sorts before the model that it reads.
    assert (leaders["model"], leaders["coverage"]) == (f'"{shop.name}"."marts"."leaders"', "complete")
    assert [source["dataset"] for source in leaders["sources"]] == [name("marts.totals")]


def test_every_statement_is_recorded_and_understood(gateway):
    assert gateway.status()["gaps"] == 0
    found = {(item["status"], item["coverage"], item["check"] == "mismatch") for item in gateway.queries(kind="all")}
    assert found == {("ok", "complete", False)}


@pytest.mark.parametrize(
    ("model", "operations", "expected"),
    [
        ("totals", ["create_table_as"] * 2, {"region": ["public.sales.region"], "total": ["public.sales.revenue"]}),
        ("leaders", ["create_view"] * 2, {"region": ["marts.totals.region"], "amount": ["marts.totals.total"]}),
        (
            "ledger",
            ["create_table_as", "delete", "insert"],
            {"id": ["public.sales.id"], "cents": ["public.sales.revenue"]},
        ),
    ],
)
def test_a_build_is_recorded_under_its_models_name(gateway, name, model, operations, expected):
    records = builds(gateway, model)
    assert [record["target"]["operation"] for record in records] == operations
    assert inputs(records[0]) == inputs(records[-1]) == expected
    for record in records:
        assert (record["target"]["dataset"], record["transaction"]) == (name(f"marts.{model}"), "committed")
        assert record["client"] == {"application_name": "dbt", "tool": "dbt", "model": f"model.shop.{model}"}


def test_the_graph_has_the_models_and_nothing_of_it_is_history(client, name):
    graph = client.graph()
    assert ids(graph, "dataset") == {name("public.sales"), *(name(f"marts.{model}") for model in MODELS)}
    assert not [node["id"] for node in graph["nodes"] if node["historical"] and node["type"] != "derivation"]
    assert ids(graph, "model") >= {"model.shop.totals", "model.shop.ledger"}


def test_a_columns_impact_reaches_every_model(client, name):
    impact = client.impact(f"column:{name('public.sales.revenue')}")
    direct = {node["name"] for node in impact["nodes"] if node["type"] == "column" and not node["indirect"]}
    columns = ["public.sales.revenue", "marts.totals.total", "marts.leaders.amount", "marts.ledger.cents"]
    assert direct == set(map(name, columns))


@pytest.mark.parametrize(("model", "oldest_sales"), [("totals", 2), ("ledger", 1)])
def test_each_run_makes_one_version(gateway, client, name, model, oldest_sales):
    second, first = client.versions(name(f"marts.{model}"))["versions"]
    assert (first["version"], first["parents"]) == (1, [{"dataset": name("public.sales"), "version": 1}])
    assert second["source_lineage"] == [{"dataset": name("public.sales"), "first": oldest_sales, "last": 2}]
    last = builds(gateway, model)[-1]
    assert (last["query_id"], last["target"]["version"]) == (second["query_id"], 2)


def test_no_temporary_or_backup_name_shows(gateway, client, name):
    assert "__dbt_" not in str([client.graph(), client.catalog(), client.find("totals leaders ledger dbt tmp backup")])
    assert "__dbt_" not in str([client.versions(name(f"marts.{model}")) for model in ("totals", "ledger")])
    # A record keeps its text as sent, and names the temporary table that an incremental model passes through.
    for item in gateway.queries():
        record = gateway.record(item["query_id"])
        members = ("upstream_tables", "sources", "column_lineage", "writes", "parents", "source_lineage")
        assert "__dbt_" not in str([record[member] for member in members])
