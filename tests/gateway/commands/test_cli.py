"""The commands that need no running gateway."""

import codecs
import io
import json
import sqlite3
from contextlib import closing

import jwt
import pytest

from gateway.cli import run
from tests.support.gateway import run_cli

CATALOG = {"tables": {"shop.public.sales": {"region": "text", "revenue": "numeric", "year": "integer"}}}
REVENUE = "SELECT region, SUM(revenue) FROM sales WHERE year = 2025 GROUP BY region"


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    (tmp_path / "shop.json").write_text(json.dumps(CATALOG))
    (tmp_path / "revenue.sql").write_text(REVENUE)

    def command(*arguments, stdin=b""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return run(list(arguments)), *capsys.readouterr()

    return command


def test_help_lists_the_commands_and_version_answers(command):
    status, output, _ = command()
    assert status == 0
    assert all(f"  {name} " in output for name in ("demo", "serve", "token", "show", "analyze", "verify"))
    assert run_cli("--version").stdout.startswith("lineage-gateway, version ")


@pytest.mark.parametrize(
    ("arguments", "tenant", "seconds"),
    [((), "default", 43200), (("--tenant", "acme", "--ttl", "1H30m"), "acme", 5400), (("--all-tenants",), "*", 43200)],
)
def test_token_prints_a_jwt_and_nothing_else(command, tmp_path, arguments, tenant, seconds):
    status, output, errors = command("token", "--data-dir", "data", *arguments)
    claims = jwt.decode(output.removesuffix("\n"), (tmp_path / "data/jwt-secret").read_text().strip(), ["HS256"])
    assert (status, errors, claims["tenant_id"], claims["exp"] - claims["iat"]) == (0, "", tenant, seconds)


def test_analyze_prints_a_tree(command):
    assert command("analyze", "revenue.sql", "--dialect", "Postgres", "--catalog", "shop.json")[1].splitlines() == [
        f"{REVENUE}  read",
        "├── Columns",
        "│   ├── region ← public.sales.region  direct",
        "│   └── sum_revenue ← public.sales.revenue  aggregation: SUM",
        "├── Reads",
        "│   └── public.sales (region, revenue, year)  filter year; group by region",
        "└── Coverage  complete",
    ]


def test_analyze_reads_a_script_from_windows_on_standard_input(command):
    script = "CREATE TEMP TABLE t AS SELECT revenue AS r FROM sales;\r\nSELECT * FROM t;\r\nSELEC 1"
    _, output, _ = command("analyze", "-", "--catalog", "shop.json", "--json", stdin=codecs.BOM_UTF8 + script.encode())
    _, second, third = json.loads(output)
    assert [column["column"] for column in second["column_lineage"][0]["inputs"]] == ["revenue"]
    assert third["coverage"] == "opaque"


def test_analyze_reads_the_catalog_of_a_server(command, database):
    database.run("CREATE TABLE sales (region text, revenue integer)")
    _, output, _ = command("analyze", "-", "--catalog", database.url, "--json", stdin=b"SELECT * FROM sales")
    assert [column["output"] for column in json.loads(output)[0]["column_lineage"]] == ["region", "revenue"]


def test_users_text_stays_text_in_a_terminal(command):
    _, output, _ = command("analyze", "-", stdin=b'SELECT 1 AS "[red]\x1b[2J:smile:"')
    assert "\x1b" not in output
    assert output.count(r"[red]\x1b[2J:smile:") == 2


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("serv", 2, "did you mean serve?"),
        ("serve --postgress x", 2, "--postgres"),
        ("serve", 2, "no upstream"),
        ("serve --config nothing.toml", 1, "cannot read nothing.toml: No such file"),
        ("token --tenant a --all-tenants", 2, "not both"),
        ("token --tenant *", 2, "cannot be the name of a tenant"),
        ("token --ttl soon", 2, "--ttl"),
        ("token --ttl 0s", 2, "--ttl"),
        ("show q-1 --data-dir elsewhere", 1, "there is no store at elsewhere/store.sqlite"),
        ("impact t --url http://127.0.0.1:1 --token x --store s", 2, "--url cannot be given with --store"),
        ("why --url http://127.0.0.1:1 --token x --postgres p", 2, "--url cannot be given with --postgres"),
        ("find t --url http://127.0.0.1:1", 2, "--url needs --token or LINEAGE_TOKEN"),
        ("provenance t --token x", 2, "--token goes with --url"),
        ("show q-1 --url= --token x", 2, "must start with http://"),
        ("verify --store shop.json", 1, "shop.json"),
        ("analyze nothing.sql", 1, "cannot read nothing.sql"),
        ("analyze -", 1, "standard input holds no SQL statement"),
        ("analyze - --dialect oracle", 2, "--dialect"),
        ("analyze revenue.sql --catalog revenue.sql", 1, "revenue.sql"),
        ("analyze revenue.sql --catalog nothing.json", 1, "nothing.json"),
        ("analyze revenue.sql --catalog ftp://127.0.0.1", 1, "starts with postgresql://"),
    ],
)
def test_bad_input_gets_one_line(command, arguments, status, cause):
    found, output, errors = command(*arguments.split())
    (line,) = errors.splitlines()
    assert (found, output) == (status, "")
    assert cause in line


def test_show_and_verify_read_a_gateways_store(command, database, start_gateway):
    database.run("CREATE TABLE sales AS SELECT 'north' AS region, 10 AS revenue, 2025 AS year")
    gateway = start_gateway(database.url)
    data = ("--data-dir", str(gateway.data_dir))
    with gateway.connect() as connection:
        connection.execute(f"/*query_id='load',user_question='Why%3F'*/ CREATE TABLE totals AS {REVENUE}")
    _, tree, _ = command("show", "load", *data)
    for text in ("ok · 1 row", "Question  Why?", "Writes public.totals (create table as, version 1)"):
        assert text in tree
    assert json.loads(command("show", "load", "--json", *data)[1]) == gateway.record("load")
    assert command("show", "load", "--tenant", "acme", *data) == (1, "", "Error: no statement has the id load\n")
    remote = ("--url", gateway.api_url, "--token", gateway.token())
    for asked in ("show load", "impact sales.revenue", "provenance totals", "find totals", "impact totls", "why t"):
        answer = command(*asked.split(), *data)
        assert answer == command(*asked.split(), *remote)
        assert "totals" in answer[1] + answer[2] or "key: required" in answer[2]
    assert command("verify", *data) == (0, "Versions: 2 checked, 0 different.\n", "")

    gateway.stop()
    with closing(sqlite3.connect(gateway.settings.store_location)) as store, store:
        store.execute("UPDATE versions SET lineage = ? WHERE content = 'derived'", (b"{",))
    status, output, _ = command("verify", *data)
    assert status == 1
    assert "totals" in output
