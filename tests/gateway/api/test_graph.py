"""The graph's routes, tools and commands on a real gateway, where two tenants use the tables of a shared one."""

import asyncio
import json
from contextlib import asynccontextmanager
from types import SimpleNamespace

import httpx
import httpx2
import jsonschema
import pytest
from mcp import Client as McpClient
from mcp import StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from gateway.api import graph_routes
from gateway.api.routes import ROUTES
from lineage import LineageError, label
from tests.support.engines import PASSWORD, fresh_database, unique_name
from tests.support.gateway import COMMAND, running_gateway

TENANTS = ("acme", "globex")
TOOLS = {
    "check_migration",
    "list_unused",
    "get_query_lineage",
    "list_queries",
    "audit",
    "search_catalog",
    "find_data",
    "trace_lineage",
    "impact_analysis",
    "get_provenance",
    "diff_queries",
    "list_affected",
    "get_answer",
}
CONFIG = """
[tenants]
shared = "etl"
[tenants.logins]
{login} = "*"
[upstreams.trino.catalogs]
pg = "postgres.{behind_trino}"
[graph]
authoritative = ["{public}.sales"]
[graph.entities.acme_buyer]
keys = ["{public}.acme_private.region"]
"""


@pytest.fixture(scope="module")
def world(trino_server, tmp_path_factory):
    server, login = trino_server.postgres.server, unique_name()
    with fresh_database(server) as database:
        database.run(f"CREATE ROLE {login} LOGIN SUPERUSER PASSWORD '{PASSWORD}'")
        public = f"postgres.{database.name}.public"
        config = CONFIG.format(login=login, public=public, behind_trino=trino_server.postgres.name)
        with running_gateway(
            tmp_path_factory.mktemp("graph"), database.url, trino_server.url("reader"), config=config
        ) as gateway:

            def connect(tenant):
                return gateway.connect(user=login, options=f"-c lineage.tenant_id={tenant}")

            with connect("etl") as etl:
                etl.execute(
                    "CREATE TABLE sales (region text, revenue int, year int);"
                    "CREATE TABLE totals (region text, total int)"
                )
                etl.execute("COMMENT ON TABLE sales IS 'Every purchase #finance'")
                etl.execute(label("INSERT INTO sales VALUES ('north', 1, 2025)", source="sec.gov"))
            ids = {}
            for tenant in TENANTS:
                with connect(tenant) as connection:
                    ids[tenant] = [_run(connection, sql) for sql in _traffic(tenant)]
            gateway.settle()
            yield SimpleNamespace(gateway=gateway, connect=connect, public=public, ids=ids)
        database.run(f"DROP OWNED BY {login} CASCADE; DROP ROLE {login}")


def _traffic(tenant):
    asked = {"user_question": f"What is {tenant} revenue?", "agent_pipeline": [f"{tenant}_agent"], "session_id": tenant}
    asked["answer_id"] = "both-use-this-id"
    return [
        f"CREATE TABLE {tenant}_private AS SELECT region, revenue AS {tenant}_figure FROM sales",
        f"CREATE VIEW {tenant}_view AS SELECT region FROM sales",
        label(f"INSERT INTO sales VALUES ('{tenant}', 2, 2025)", source=f"{tenant}.example"),
        f"INSERT INTO totals SELECT region, sum({tenant}_figure) FROM {tenant}_private GROUP BY region",
        label("SELECT total FROM totals", consumer=f"dashboard:{tenant} board"),
        label(f"SELECT region FROM {tenant}_private", consumer=f"feature_view:{tenant}_features"),
        label("SELECT region, sum(revenue) FROM sales WHERE year = 2025 GROUP BY region", **asked),
    ]


def _run(connection, sql):
    connection.execute(sql)
    return connection.info.parameter_status("lineage.query_id")


@asynccontextmanager
async def _over_http(gateway, tenant):
    headers = {"Authorization": f"Bearer {gateway.token(tenant)}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60) as http,
        McpClient(streamable_http_client(f"{gateway.api_url}/mcp", http_client=http)) as client,
    ):
        yield client


def call_tools(gateway, tenant, *calls):
    async def call():
        async with _over_http(gateway, tenant) as client:
            return [await client.call_tool(name, arguments) for name, arguments in calls]

    return asyncio.run(call())


def every_request(world, tenant, nodes):
    """(route, path, parameters) for everything that the tenant can ask about these nodes and its own statements."""
    fixed = [("/api/v1/lineage", {}), ("/api/v1/lineage", {"authority": "authoritative"}), ("/api/v1/status", {})]
    fixed += [("/api/v1/lineage/queries", {"kind": "all"}), ("/api/v1/catalog", {"limit": 1000})]
    fixed += [
        ("/api/v1/catalog/find", {"query": "acme globex revenue private figure region", "ai": ai})
        for ai in (False, True)
    ]
    for node in nodes:
        fixed += [
            (f"/api/v1/lineage/{walk}", {"node": node["id"], "columns": True}) for walk in ("impact", "provenance")
        ]
        if node["type"] == "dataset":
            fixed.append(("/api/v1/lineage/versions", {"dataset": node["name"]}))
        path = f"/api/v1/lineage/{node['type']}/{node['name'].replace('?', '%3F').replace('#', '%23')}"
        yield "/api/v1/lineage/{type}/{name:path}", path, {"depth": 9, "runs": 50, "columns": True}
    fixed += [("/api/v1/catalog/unused", {}), ("/api/v1/provenance/tables", {}), ("/api/v1/answers", {})]
    yield "/api/v1/answers/{answer_id:path}", "/api/v1/answers/both-use-this-id", {}
    fixed += [("/api/v1/provenance", {"query_id": query_id}) for query_id in world.ids[tenant]]
    fixed += [("/api/v1/lineage/affected", {"query_id": query_id}) for query_id in world.ids[tenant]]
    fixed += [("/api/v1/lineage/diff", {"a": query_id, "b": "both-use-this-id"}) for query_id in world.ids[tenant]]
    fixed += [("/api/v1/audit", asked) for asked in ({"tag": "finance"}, {"column": "revenue"})]
    yield from ((path, path, parameters) for path, parameters in fixed)
    for query_id in world.ids[tenant]:
        yield "/api/v1/lineage/query/{query_id:path}", f"/api/v1/lineage/query/{query_id}", {}


@pytest.mark.parametrize(("tenant", "other"), [TENANTS, TENANTS[::-1]])
def test_no_route_or_tool_shows_anything_of_another_tenant(world, tenant, other):
    gateway = world.gateway
    nodes = gateway.get("/api/v1/catalog", tenant, limit=1000).json()["results"]
    requests = list(every_request(world, tenant, nodes))
    assert {route for route, _, _ in requests} >= {endpoint.path for endpoint in ROUTES if endpoint.method == "GET"}
    calls = [("search_catalog", {"query": "", "limit": 100}), ("find_data", {"query": "acme globex revenue region"})]
    calls += [("get_provenance", {"query_id": query_id}) for query_id in world.ids[tenant]]
    calls += [(tool, {"node": node["id"]}) for node in nodes for tool in ("trace_lineage", "impact_analysis")]
    calls += [("get_query_lineage", {"query_id": query_id}) for query_id in world.ids[tenant]]
    calls += [("audit", asked) for asked in ({"tag": "finance"}, {"column": "revenue"}, {"column": "revenu"})]
    calls += [("list_queries", filters) for filters in ({"limit": 100}, {"column": "revenu"}, {"tag": "x"})]
    calls += [("get_answer", {"answer_id": "both-use-this-id"})]
    calls += [("diff_queries", {"a": query_id, "b": "both-use-this-id"}) for query_id in world.ids[tenant]]
    writes = gateway.queries(tenant, kind="write", status="ok")
    calls += [("list_affected", {"query_id": write["query_id"]}) for write in writes]
    calls += [("list_unused", {}), ("check_migration", {"sql": "DROP TABLE sales CASCADE", "upstream": "postgres"})]
    results = call_tools(gateway, tenant, *calls)
    assert {name for name, _ in calls} == TOOLS
    refused = [call for call, result in zip(calls, results, strict=True) if result.is_error]
    assert refused == [("audit", {"column": "revenu"})]  # Its near names must not be another tenant's either.
    replies = [gateway.get(path, tenant, **parameters) for _, path, parameters in requests]
    assert all(reply.status_code < 500 for reply in replies)
    shown = "".join([*(reply.text for reply in replies), *(result.content[0].text for result in results)])
    for own in ("{}_private", "{}_view", "{}_agent", "{} board", "{}.example", "What is {} revenue?"):
        assert own.format(tenant) in shown
    assert "sec.gov" in shown
    assert [secret for secret in (other, *(f'"{each}"' for each in world.ids[other])) if secret in shown] == []


def test_another_tenants_nodes_are_unknown_and_its_runs_are_not_counted(world):
    gateway = world.gateway
    theirs = [node["id"] for node in gateway.get("/api/v1/catalog", "globex", q="globex").json()["results"]]
    for node in theirs:
        reply = gateway.get("/api/v1/lineage/impact", "acme", node=node)
        assert reply.status_code == 404
        assert "globex" not in json.dumps(reply.json()["suggestions"])
    calls = [("get_query_lineage", {"query_id": world.ids["globex"][-1]}), ("trace_lineage", {"node": theirs[0]})]
    assert all(result.is_error for result in call_tools(gateway, "acme", *calls))
    with gateway.client("acme") as acme, gateway.client("*") as operator:
        [own], [everyones] = acme.find("totals")["results"], operator.find("totals")["results"]
    assert (own["evidence"]["writes"], everyones["evidence"]["writes"]) == (1, 2)
    assert own["freshness"]["query_id"] == world.ids["acme"][3]


def test_replies_fit_their_published_schemas(world):
    schemas = {endpoint.path: endpoint.reply for endpoint in graph_routes.routes}
    nodes = world.gateway.get("/api/v1/catalog", "acme", q="acme_private").json()["results"]
    for route, path, parameters in every_request(world, "acme", nodes[:1]):
        if route in schemas:
            jsonschema.validate(world.gateway.get(path, "acme", **parameters).raise_for_status().json(), schemas[route])


@pytest.mark.parametrize(
    ("path", "parameters", "named"),
    [
        ("/api/v1/lineage/impact", {}, "node"),
        ("/api/v1/lineage/provenance", {"node": "sales", "depth": -1}, "depth"),
        ("/api/v1/lineage/dataset/sales", {"direction": "sideways"}, "direction"),
        ("/api/v1/lineage/dataset/sales", {"runs": "some"}, "runs"),
        ("/api/v1/lineage/table/sales", {}, "type"),
        ("/api/v1/lineage", {"authority": "official"}, "authority"),
        ("/api/v1/catalog", {"limit": 0}, "limit"),
        ("/api/v1/catalog/find", {"query": " "}, "query"),
    ],
)
def test_a_bad_parameter_is_named(world, path, parameters, named):
    reply = world.gateway.get(path, **parameters)
    assert (reply.status_code, reply.json()["parameter"]) == (400, named)


def test_the_client_and_its_snapshot(world):
    with world.gateway.client("acme") as client:
        snapshot = client.snapshot()
        assert (
            client.neighbourhood("question:What is acme revenue?", runs=True)["runs"][0]["query_id"]
            == world.ids["acme"][-1]
        )
        assert client.impact("sales.revenue")["summary"] == snapshot.impact("sales.revenue")["summary"]
        assert client.provenance("totals")["summary"] == snapshot.provenance("totals")["summary"]
        assert client.catalog("purchase") == snapshot.catalog("purchase")
        with pytest.raises(LineageError) as error:
            client.impact("sales.revenu")
    assert error.value.members["suggestions"][0] == f"column:{world.public}.sales.revenue"
    sales = snapshot.resolve("sales")
    assert (sales["authority"], sales["tags"]) == ("authoritative", ["finance"])


def test_a_nodes_name_may_hold_anything_that_a_path_would_split_on(world):
    question = "Is a/b ../ 50%?\nOr #2 & <b>é</b>?"
    with world.connect("curious") as connection:
        connection.execute(label("SELECT year FROM sales", user_question=question))
    with world.gateway.client("curious") as client:
        assert client.neighbourhood(f"question:{question}")["summary"] == {"dataset": 1}


def test_tools_page_with_a_cursor_and_explain_their_errors(world):
    question = {"node": "sales.revenue", "limit": 3}
    whole, first, second, bad, unknown = call_tools(
        world.gateway,
        "acme",
        ("impact_analysis", {"node": "sales.revenue"}),
        ("impact_analysis", question),
        ("impact_analysis", question | {"cursor": "3"}),
        ("impact_analysis", question | {"cursor": "x"}),
        ("trace_lineage", {"node": "totls"}),
    )
    whole, first, second = (result.structured_content for result in (whole, first, second))
    assert (first["next_cursor"], first["truncated"], whole["next_cursor"], whole["truncated"]) == (
        "3",
        True,
        None,
        False,
    )
    assert first["nodes"] + second["nodes"] == whole["nodes"][:6]
    assert bad.is_error
    assert "cursor" in bad.content[0].text
    assert f"dataset:{world.public}.totals" in unknown.content[0].text


def test_mcp_needs_a_token_and_takes_any_host_name(world):
    url = f"{world.gateway.api_url}/mcp"
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    for headers in ({}, {"Authorization": "Bearer nonsense"}):
        assert httpx.post(url, json=message, headers=headers).status_code == 401
    headers = {
        "Authorization": f"Bearer {world.gateway.token()}",
        "Host": "lineage.example",
        "Accept": "application/json",
    }
    assert {tool["name"] for tool in httpx.post(url, json=message, headers=headers).json()["result"]["tools"]} == TOOLS
    assert httpx.get(url, headers=headers).status_code == 405


def test_mcp_over_stdio_serves_the_named_tenant(world):
    command, *arguments = [*COMMAND, "mcp", "--tenant", "acme"]

    async def call():
        async with McpClient(StdioServerParameters(command=command, args=arguments, env=world.gateway.env)) as client:
            return await client.call_tool("search_catalog", {"query": "_agent"})

    assert [node["id"] for node in asyncio.run(call()).structured_content["results"]] == ["agent:acme_agent"]
    refused = world.gateway.cli("mcp")
    assert refused.returncode == 2
    assert "--tenant" in refused.stderr


def test_the_commands(world):
    def run(*arguments):
        return world.gateway.cli(*arguments, "--tenant", "acme")

    assert "── question:What is acme revenue?  (indirect)" in run("impact", "sales.year").stdout
    assert json.loads(run("provenance", "totals", "--json").stdout)["summary"]["source"] == 2
    assert run("find", "purchases").stdout.startswith(f"{world.public}.sales  (authoritative, fresh)\n")
    missing = run("impact", "totls")
    assert missing.returncode == 1
    assert missing.stderr.count("\n") == 1
    assert "totals" in missing.stderr


def test_dbts_statements_leave_lineage_on_the_final_names(world):
    with world.connect("analytics") as connection:
        connection.execute("CREATE TABLE m AS SELECT 0 AS revenue")
        for _ in range(2):
            with connection.transaction():
                connection.execute("CREATE TABLE m__dbt_tmp AS SELECT revenue FROM sales")
                connection.execute("ALTER TABLE m RENAME TO m__dbt_backup")
                connection.execute("ALTER TABLE m__dbt_tmp RENAME TO m")
            connection.execute("DROP TABLE IF EXISTS m__dbt_backup CASCADE")
            with connection.transaction():
                connection.execute("CREATE VIEW mv__dbt_tmp AS SELECT revenue AS amount FROM m")
                connection.execute("ALTER TABLE mv__dbt_tmp RENAME TO mv")
            connection.execute(
                "CREATE TEMP TABLE w AS SELECT amount FROM mv;"
                "INSERT INTO totals (total) SELECT amount FROM w; DROP TABLE w"
            )
    with world.gateway.client("analytics") as client:
        impact, everything = client.impact("sales.revenue"), json.dumps([client.graph(), client.catalog(limit=1000)])
    columns = {node["name"].removeprefix(f"{world.public}.") for node in impact["nodes"] if node["type"] == "column"}
    assert columns == {"sales.revenue", "m.revenue", "mv.amount", "totals.total"}
    assert not any(node["historical"] for node in impact["nodes"])
    assert "__dbt" not in everything
    assert "pg_temp" not in everything


def test_a_table_is_one_node_whichever_engine_touched_it(world, trino_server):
    gateway, behind, schema = world.gateway, trino_server.postgres, unique_name()
    behind.run(f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.raw AS SELECT 1 AS n")
    try:
        with gateway.connect(dbname=behind.name) as postgres, gateway.connect_trino() as trino:
            postgres.execute(f"CREATE TABLE {schema}.staged AS SELECT n FROM {schema}.raw")
            trino.cursor().execute(
                f"CREATE TABLE pg.{schema}.mart AS SELECT sum(n) AS total FROM pg.{schema}.staged"
            ).fetchall()
            postgres.execute(label(f"SELECT total FROM {schema}.mart", user_question="What is the total?"))
            [source] = gateway.last_record(postgres)["source_lineage"]
    finally:
        behind.run(f"DROP SCHEMA {schema} CASCADE")
    with gateway.client("default") as client:
        nodes = client.provenance("question:What is the total?")["nodes"]
    expected = {f"postgres.{behind.name}.{schema}.{name}" for name in ("raw.n", "staged.n", "mart.total")}
    assert {node["name"] for node in nodes if node["type"] == "column"} == expected
    assert source == {"dataset": f"postgres.{behind.name}.{schema}.raw", "first": 0, "last": 0}


def test_a_tenant_learns_nothing_of_a_table_that_takes_a_name_it_dropped(world):
    for tenant, statements in (
        ("first", ["CREATE TABLE scratch AS SELECT year FROM sales", "DROP TABLE scratch"]),
        (
            "second",
            ["CREATE TABLE scratch (merger_price int)", "TABLE scratch", "ALTER TABLE scratch RENAME TO merger"],
        ),
    ):
        with world.connect(tenant) as connection:
            for sql in statements:
                connection.execute(sql)
                assert world.gateway.get("/api/v1/catalog", "first", q="merger").json()["results"] == []
    assert world.gateway.get("/api/v1/catalog", "second", q="merger").json()["results"]
