"""`lineage-gateway mcp --sql`, as a desktop agent starts it."""

import asyncio
import os

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import Implementation

from gateway.run_sql.engine import Limits, QueryFailed
from gateway.run_sql.tool import engine_at
from tests.support.engines import unique_name
from tests.support.gateway import COMMAND

LIMITS = ("--max-rows", "3", "--max-seconds", "1")


def call(site, arguments, *calls):
    """The names of the tools, and the result of each call. Plain text is SQL for `run_sql`."""
    command, *arguments = [*COMMAND, "mcp", *arguments]
    server = StdioServerParameters(command=command, args=arguments, env={**os.environ, **site.gateway.env})
    calls = [("run_sql", {"sql": each, "question": "Why?"}) if isinstance(each, str) else each for each in calls]

    async def talk():
        async with Client(server, client_info=Implementation(name="desk", version="1")) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            return names, [await client.call_tool(*each) for each in calls]

    return asyncio.run(talk())


def error_of(result):
    assert result.is_error, result
    return result.content[0].text


@pytest.fixture(scope="module")
def reader(site):
    """The URL of a login that may read and write the tables, and has no power beyond that."""
    name = unique_name("reader")
    site.direct.run(f"CREATE ROLE {name} LOGIN PASSWORD 'p'; GRANT ALL ON sales, notes TO {name}")
    yield f"postgresql://{name}:p@{site.url.partition('@')[2]}"
    site.direct.run(f"DROP OWNED BY {name}; DROP ROLE {name}")


def test_it_returns_rows_with_their_lineage_and_runs_nothing_but_one_read(site, reader):
    refused = {
        "SELECT 1; DELETE FROM sales": "one query at a time",
        "COMMIT": "only a query",
        "/* c */ DO $$ BEGIN DELETE FROM sales; END $$": "only a query",
        " ; ": "only a query",
        "WITH gone AS (DELETE FROM sales RETURNING id) SELECT * FROM gone": "read-only transaction",
        "SELECT set_config('transaction_read_only', 'off', true)": "before any query",
        "SELECT set_config('statement_timeout', '0', false), pg_sleep(60)": "cancelled after 1 seconds",
        "SELECT revenu FROM sales": 'Perhaps you meant to reference the column "sales.revenue"',
    }
    _, [total, many, long, catalog, unasked, blank, *failures] = call(
        site,
        ["--tenant", "default", "--sql", reader, *LIMITS],
        "/*user_question='Forged'*/ SELECT region, sum(revenue) AS total FROM sales GROUP BY 1 ORDER BY 1; -- c",
        "SELECT id, id, ';' FROM sales ORDER BY 1",
        "SELECT repeat(region, 1000) FROM sales LIMIT 1",
        "SHOW transaction_read_only",
        ("run_sql", {"sql": "SELECT 1"}),
        ("run_sql", {"sql": "SELECT 1", "question": " "}),
        *refused,
    )
    reply = total.structured_content
    assert (reply["columns"], reply["rows"]) == (["region", "total"], [["east", 156], ["west", 169]])
    assert (reply["truncated"], reply["warnings"]) == (False, [])
    assert reply["lineage"]["column_lineage"][1]["inputs"] == [f"postgres.{site.direct.name}.public.sales.revenue"]
    [record] = site.records(reply["answer_id"])
    assert (record["query_id"], record["transaction"]) == (reply["query_id"], "rolled_back")
    assert (record["user_question"], record["agent_pipeline"]) == ("Why?", ["desk"])
    assert record["user"].startswith("reader")
    assert many.structured_content["rows"] == [[1, 1, ";"], [2, 2, ";"], [3, 3, ";"]]
    assert many.structured_content["truncated"] and many.structured_content["lineage"]["status"] == "ok"
    assert long.structured_content["truncated"] and long.structured_content["rows"][0][0].endswith("… (cut)")
    assert (catalog.structured_content["rows"], catalog.structured_content["lineage"]) == ([["on"]], None)
    assert "question" in error_of(unasked) and "question" in error_of(blank)
    for expected, failure in zip(refused.values(), failures, strict=True):
        assert expected in error_of(failure)
    assert site.direct.run("SELECT count(*) FROM sales") == [(25,)]
    assert site.direct.run("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND usename ~ 'reader'") == []


def test_a_desktop_needs_only_a_token_and_is_warned_of_a_superuser(site):
    names, [ran, found, missing] = call(
        site,
        ["--url", site.gateway.api_url, "--token", site.gateway.token("default"), "--sql", site.url],
        "SELECT max(revenue) FROM sales",
        ("search_catalog", {"query": "sales", "type": "dataset"}),
        ("get_query_lineage", {"query_id": "nothing"}),
    )
    assert {"run_sql", "find_data"} <= set(names)
    assert ran.structured_content["lineage"]["user_question"] == "Why?"
    assert "is a superuser" in ran.structured_content["warnings"][0]
    assert len(found.structured_content["results"]) == 1
    assert "No statement has this id" in error_of(missing)


def test_a_member_of_a_privileged_role_is_warned_of(site, reader):
    login = reader.removeprefix("postgresql://").partition(":")[0]
    site.direct.run(f"GRANT pg_read_server_files TO {login}")
    [warning] = asyncio.run(engine_at(reader).check())
    site.direct.run(f"REVOKE pg_read_server_files FROM {login}")
    assert "has the rights of pg_read_server_files" in warning


def test_values_are_not_rounded(site):
    expected = {
        "0.10000000000000000001": "0.10000000000000000001",
        "'NaN'::float8": "NaN",
        "interval '1 month -2 days 0.5 seconds'": "1 months -2 days 0.5 seconds",
        "date 'infinity'": "infinity",
        "date '9999-12-31'": "9999-12-31",
        "timestamptz '2025-01-01 02:00+02'": "2025-01-01T00:00:00Z",
        "ARRAY[date '2025-01-02', NULL]": ["2025-01-02", None],
        "ROW(1, 'a'::text)": [1, "a"],
        "'\\x00ff'::bytea": "\\x00ff",
        "0.1::real": 0.1,
        "ARRAY[0.1::real]": [0.1],
        "time '24:00'": "24:00:00",
        "pg_lsn '1/2'": "1/2",
        "path '[(1,1),(2,2)]'": "[(1,1),(2,2)]",
        "'a'::\"char\"": "a",
        "(SELECT pg_stats.most_common_vals FROM pg_stats LIMIT 0)": None,
        "int4range(1, NULL)": "[1,)",
        "'{\"a\": 1}'::jsonb": '{"a": 1}',
    }
    engine = engine_at(site.url)
    assert asyncio.run(engine.run(f"SELECT {', '.join(expected)}", Limits(1, 30))).rows == [list(expected.values())]
    for unreadable in ("date '20000-01-01'", "ROW(time '24:00')"):
        with pytest.raises(QueryFailed, match="Cast it to text"):
            asyncio.run(engine.run(f"SELECT {unreadable}", Limits(1, 30)))


def test_a_wrong_url_is_told_at_the_start_without_its_password(site):
    for url, cause in [
        (site.direct.url, "must lead to a gateway"),
        (site.url.replace(":postgres@", ":hunter2@"), "password authentication failed"),
        ("mysql://ann:hunter2@127.0.0.1/shop", "give a postgresql:// URL"),
    ]:
        result = site.gateway.cli("mcp", "--all-tenants", "--sql", url, input="")
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert cause in result.stderr and "hunter2" not in result.stderr
    both = site.gateway.cli("mcp", "--url", site.gateway.api_url, "--tenant", "acme", input="")
    assert "--url cannot be given with --tenant" in both.stderr


def test_on_trino(trino_site):
    url = f"http://ann@127.0.0.1:{trino_site.gateway.trino_port}/tpch/tiny"
    _, [rows, many, slow, wrong, write] = call(
        trino_site,
        ["--all-tenants", "--sql", url, "--max-rows", "3", "--max-seconds", "8"],
        "SELECT r_name AS name, DECIMAL '0.10' AS part FROM region WHERE r_regionkey = 0;",
        "SELECT o_orderkey FROM tpch.sf100.orders",
        "SELECT count(*) FROM tpch.sf1000.lineitem WHERE l_comment LIKE '%x%'",
        "SELECT nope FROM region",
        "CREATE TABLE memory.default.t AS SELECT 1 AS a",
    )
    reply = rows.structured_content
    assert (reply["columns"], reply["rows"]) == (["name", "part"], [["AFRICA", "0.10"]])
    assert reply["lineage"]["column_lineage"][0]["inputs"] == ["trino.tpch.tiny.region.r_name"]
    [record] = trino_site.records(reply["answer_id"])
    assert (record["user"], record["user_question"], record["transaction"]) == ("ann", "Why?", "rolled_back")
    assert (len(many.structured_content["rows"]), many.structured_content["truncated"]) == (3, True)
    assert "cancelled after 8 seconds" in error_of(slow)
    assert "COLUMN_NOT_FOUND" in error_of(wrong) and "only a query" in error_of(write)
    with pytest.raises(QueryFailed, match="READ_ONLY_VIOLATION"):
        asyncio.run(engine_at(url).run("CREATE TABLE memory.default.t AS SELECT 1 AS a", Limits(1, 30)))
    direct = trino_site.gateway.cli("mcp", "--all-tenants", "--sql", f"http://ann@127.0.0.1:{trino_site.direct.port}")
    assert "must lead to a gateway" in direct.stderr
