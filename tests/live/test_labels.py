"""Labels on both engines, from a real client to the record: the manual's examples, each channel, and BI tools."""

import json
from contextlib import contextmanager
from urllib.parse import quote

import pytest

from lineage import label
from tests.support.engines import fresh_database, unique_name
from tests.support.gateway import running_gateway
from tests.support.pages import examples

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
LABELS = {
    "user_question": "Größe? 売上 100% 'a', \"b\" \\ */ /* $1 ?\n-- ;",
    "agent_pipeline": "router_agent,sql_agent",
    "session_id": "session 1",
    "user_id": "ana@example.com",
    "traceparent": f"00-{TRACE}-00f067aa0ba902b7-01",
    "note": "Checked twice",
    "note.total": "Before tax",
    "source": "sec.gov",
    "consumer": "feature_view:customer value",
}
HASH = "0123456789abcdef" * 4
MODE = {"user": "@ana", "email": "ana@example.com", "url": "https://modeanalytics.com/acme/reports/r1/runs/2/queries/3"}
TOOLS = {
    "dbt": ('/* {"app": "dbt", "node_id": "model.shop.totals"} */\nQUERY', {"model": "model.shop.totals"}),
    "metabase": (f"-- Metabase:: userID: 12 queryType: MBQL queryHash: {HASH}\nQUERY", {"tool_user": "12"}),
    "redash": (
        f"/* Username: ana@example.com, query_id: 7, Queue: queries, Job ID: j, Query Hash: {HASH} */ QUERY",
        {"tool_user": "ana@example.com"},
    ),
    "superset": ("-- [SQL LAB] ana 2026-01-05T10:00:00\nQUERY", {"tool_user": "ana"}),
    "looker": ('-- Looker Query Context \'{"user_id":12,"history_slug":"a"}\'\nQUERY', {"tool_user": "12"}),
    "mode": (f"QUERY\n-- {json.dumps(MODE)}", {"tool_user": "ana@example.com", "dashboard": "r1"}),
    "hex": ('QUERY\n-- Hex query metadata: {"cell_type": "SQL", "project_id": "p1"}', {"dashboard": "p1"}),
    "tableau": ('QUERY /* { "tableau-query-origins": { "workbook-luid": "w1" } } */', {"dashboard": "w1"}),
}
READ = {"postgres": "SELECT region FROM sales", "trino": "SELECT r_name FROM tpch.tiny.region"}
COLUMN = {"postgres": "sales.region", "trino": "region.r_name"}
each_engine = pytest.mark.parametrize("engine", READ)


@pytest.fixture(scope="module")
def shop(postgres15):
    with fresh_database(postgres15) as database:
        database.run("CREATE TABLE sales AS SELECT 'north' AS region, 8 AS revenue, 2025 AS year")
        yield database


@pytest.fixture(scope="module")
def gateway(shop, trino_server, tmp_path_factory):
    config = '[analysis]\ncatalog_wait_seconds = 60\n[tenants.logins]\npostgres = "*"\ntest = "*"'
    with running_gateway(tmp_path_factory.mktemp("labels"), shop.url, trino_server.url(), config=config) as gateway:
        yield gateway


@contextmanager
def session(gateway, engine, **labels):
    """Yields a function from SQL to its record. The labels go in the engine's weakest channel."""
    if engine == "postgres":
        with gateway.connect(options=startup_options(labels)) as connection:
            yield lambda *query: gateway.last_record(connection.execute(*query).connection)
    else:
        with gateway.connect_trino(http_headers=headers(labels)) as connection:

            def record(*query):
                cursor = connection.cursor()
                cursor.execute(*query).fetchall()
                return gateway.record(cursor.query_id)

            yield record


def startup_options(labels):
    def escaped(text):
        return "".join(f"\\{letter}" if letter.isspace() or letter == "\\" else letter for letter in text)

    return " ".join(f"-c lineage.{name}={escaped(value)}" for name, value in labels.items())


def headers(labels):
    names = {name: name if name == "traceparent" else f"X-Lineage-{name.replace('_', '-')}" for name in labels}
    return {names[name]: quote(value) for name, value in labels.items()}


@pytest.mark.parametrize(
    ("index", "rows", "question", "agents"),
    [
        (0, 1, "What is revenue by region?", ["router_agent", "sql_agent"]),
        (1, 1, "Which regions do we sell in?", ["sql_agent"]),
        (2, 5, "Which regions are there?", ["router_agent", "sql_agent"]),
    ],
    ids=["comment", "settings", "headers"],
)
def test_the_manuals_examples(gateway, shop, index, rows, question, agents):
    programs = [code for code in examples("labels.md", "python") if "SQL_QUERY_MUTATOR" not in code]
    assert len(programs) == 3
    address = f"postgres:{shop.server.password}@127.0.0.1:{gateway.postgres_port}/{shop.name}"
    code = programs[index].replace("agent@127.0.0.1:6543/shop", address).replace("8543", str(gateway.trino_port))
    exec(code, variables := {})
    record = gateway.record(variables["query_id"])
    assert (record["user_question"], record["agent_pipeline"], record["label_errors"]) == (question, agents, [])
    assert (len(variables["rows"]), record["rows"], record["check"]) == (rows, rows, "matches")


@each_engine
def test_the_manuals_comment(gateway, engine):
    [sql] = examples("labels.md", "sql")
    with session(gateway, engine) as run:
        record = run(sql.replace("SELECT ...", READ[engine]))
    assert (record["user_question"], record["agent_pipeline"]) == ("Revenue by region?", ["router_agent", "sql_agent"])


@pytest.mark.parametrize(
    ("engine", "channel"),
    [
        *((engine, channel) for engine in READ for channel in ("first", "last", "parameters", "connection")),
        ("postgres", "set"),
        ("postgres", "set_config"),
    ],
)
def test_each_channel_carries_every_label(gateway, engine, channel):
    labels, sql = LABELS | {"query_id": unique_name()}, READ[engine]
    with session(gateway, engine, **labels if channel == "connection" else {}) as run:
        match channel:
            case "first":
                record = run(label(sql, **labels))
            case "last":
                record = run(f"{sql} {label('', **labels)}")
            case "parameters":
                record = run(label(f"{sql} WHERE 1 = {'?' if engine == 'trino' else '%s'}", **labels), [1])
            case "set":
                record = run("".join(f"SET lineage.{name} = $v${value}$v$; " for name, value in labels.items()) + sql)
            case "set_config":
                assert run(sql)["labels"] == {}
                calls = ", ".join(f"set_config('lineage.{name}', %s, false)" for name in labels)
                run(f"SELECT {calls}", [*labels.values()])
                record = run(sql)
            case _:
                record = run(sql)
    assert (record["labels"], record["label_errors"]) == (labels, [])
    assert (record["user_question"], record["trace_id"]) == (LABELS["user_question"], TRACE)
    assert gateway.record(labels["query_id"])["query_id"] == record["query_id"]


def test_the_strongest_channel_wins_label_by_label_on_postgres(gateway):
    names = ("user_question", "note", "user_id", "session_id")
    with gateway.connect(options=startup_options(dict.fromkeys(names, "startup"))) as connection:

        def sources(sql=READ["postgres"]):
            connection.execute(sql)
            return [gateway.last_record(connection)[name] for name in names]

        connection.execute("".join(f"SET lineage.{name} = 'set';" for name in names[:3]))
        with connection.transaction():
            connection.execute("".join(f"SET LOCAL lineage.{name} = 'local';" for name in names[:2]))
            assert sources(label(READ["postgres"], user_question="comment")) == ["comment", "local", "set", "startup"]
            assert sources() == ["local", "local", "set", "startup"]
        with connection.transaction(force_rollback=True):
            connection.execute("SET lineage.session_id = 'undone'")
        assert sources() == ["set", "set", "set", "startup"]
        connection.execute("RESET lineage.note")
        assert sources() == ["set", "startup", "set", "startup"]
        connection.execute("DISCARD ALL")
        assert sources() == ["startup"] * 4


def test_a_comment_beats_a_header_for_its_statement_only(gateway):
    with session(gateway, "trino", user_question="header", note="header") as run:
        record = run(label(READ["trino"], user_question="comment"))
        assert (record["user_question"], record["note"]) == ("comment", "header")
        assert run(READ["trino"])["user_question"] == "header"


@each_engine
def test_the_tenant_comes_from_the_weakest_channel_alone(gateway, engine):
    with session(gateway, engine, tenant_id="acme") as run:
        record = run(label(READ[engine], tenant_id="other"))
    assert record["tenant_id"] == "acme"
    assert [error.partition(":")[0] for error in record["label_errors"]] == ["tenant_id"]


@each_engine
def test_a_bad_label_is_named_and_a_weaker_one_stands(gateway, engine):
    with session(gateway, engine, note="good", consumer="nonsense") as run:
        record = run(f"/*note='%FF',session_id='s'*/ {READ[engine]}")
    assert (record["status"], record["labels"]) == ("ok", {"note": "good", "session_id": "s"})
    assert sorted(error.partition(":")[0] for error in record["label_errors"]) == ["consumer", "note"]


@each_engine
@pytest.mark.parametrize("tool", TOOLS)
def test_a_tools_comment_names_it_and_its_consumer(gateway, engine, tool):
    template, expected = TOOLS[tool]
    with session(gateway, engine) as run:
        record = run(template.replace("QUERY", READ[engine]))
    assert record["client"].items() >= {"tool": tool, **expected}.items()
    assert (record["labels"], record["label_errors"], record["check"]) == ({}, [], "matches")
    nodes = {node["id"] for node in gateway.get("/api/v1/lineage/impact", node=COLUMN[engine]).json()["nodes"]}
    assert nodes >= {f"{kind}:{expected[kind]}" for kind in ("dashboard", "model") if kind in expected}
