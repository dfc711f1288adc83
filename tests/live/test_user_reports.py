"""Lineage that users of other tools reported as wrong, from a real engine to the graph.

tests/lineage/analysis/cases/reports.sql has the same statements against a catalog file.
"""

import pytest

from tests.support.engines import fresh_database, unique_name
from tests.support.gateway import running_gateway

TABLES = ["CREATE TABLE b AS SELECT 1 AS id, 2 AS y", "CREATE TABLE t AS SELECT 1 AS id, 2 AS x, 3 AS z"]
POSTGRES_TABLES = ["CREATE TABLE a AS SELECT 2 AS id, 2 AS x", "ALTER TABLE t ADD PRIMARY KEY (id)"]
TRINO_TABLES = [
    "CREATE TABLE a AS SELECT 2 AS id, 2 AS x, ARRAY['new'] AS tags,"
    " CAST(ARRAY[ROW(1)] AS array(row(p int))) AS r1, CAST(ARRAY[ROW(2)] AS array(row(q int))) AS r2"
]

# The statements, the column edges that they make, and the columns that only choose rows.
ON_BOTH = {
    "where and on": (
        "INSERT INTO t(x, id) SELECT a.x, 5 FROM a JOIN b ON a.id=b.id WHERE b.y>0",
        "a.x>t.x",
        "a.id b.id b.y",
    ),
    "nested union": (
        "CREATE TABLE n AS SELECT v FROM (SELECT x AS v FROM a UNION ALL SELECT y FROM b) q",
        "a.x>n.v b.y>n.v",
        "",
    ),
    "target also read": (
        "INSERT INTO t(id) SELECT q.id FROM (SELECT a.id FROM a LEFT JOIN t ON t.id=a.id WHERE t.id IS NULL) q",
        "a.id>t.id",
        "t.id",
    ),
    "two writes": (
        "INSERT INTO t(x, id) SELECT x, 5 FROM a; INSERT INTO t(z, id) SELECT id, 6 FROM a",
        "a.x>t.x a.id>t.z",
        "",
    ),
}
ON_TRINO = {
    "unnest": ("CREATE TABLE n AS SELECT u.tag FROM a CROSS JOIN UNNEST(a.tags) AS u(tag)", "a.tags>n.tag", ""),
    "two unnests": (
        "CREATE TABLE n AS SELECT q FROM a CROSS JOIN UNNEST(r1) CROSS JOIN UNNEST(r2)",
        "a.r2>n.q",
        "a.r1",
    ),
}
ON_POSTGRES = {
    "table only in merge's on": (
        "MERGE INTO t USING a ON t.id IN (SELECT id FROM b) WHEN MATCHED THEN UPDATE SET x=a.x",
        "a.x>t.x",
        "b.id t.id",
    ),
    "subquery in set": ("UPDATE t SET x=(SELECT max(y) FROM b)", "b.y>t.x", ""),
    "update from": ("UPDATE t SET x=b.y FROM b WHERE b.id=t.id", "b.y>t.x", "b.id t.id"),
    "update after with": (
        "WITH c AS (SELECT id,y FROM b) UPDATE t SET x=c.y FROM c WHERE c.id=t.id",
        "b.y>t.x",
        "b.id t.id",
    ),
    "upsert": (
        "INSERT INTO t(id,x) SELECT id,y FROM b ON CONFLICT (id) DO UPDATE SET z=excluded.x",
        "b.id>t.id b.y>t.x b.y>t.z",
        "t.id",
    ),
    "ctes under a union": (
        "INSERT INTO b(y) WITH c AS (SELECT x FROM a), d AS (SELECT z FROM t)"
        " SELECT q.x FROM (SELECT x FROM c UNION ALL SELECT z FROM d) q",
        "a.x>b.y t.z>b.y",
        "",
    ),
    "subquery in a function": ("CREATE TABLE n AS SELECT abs((SELECT max(k.y) FROM b k)) AS m FROM a", "b.y>n.m", ""),
    "temporary table": ("CREATE TEMP TABLE w AS SELECT x FROM a; INSERT INTO b(y) SELECT x FROM w", "a.x>b.y", ""),
    "same name elsewhere": ("CREATE SCHEMA scratch; CREATE TABLE scratch.t AS SELECT x FROM a", "a.x>scratch.t.x", ""),
}


@pytest.fixture(scope="module")
def gateway(postgres15, trino_server, tmp_path_factory):
    config = '[analysis]\ncatalog_wait_seconds = 60\n[tenants.logins]\npostgres = "*"\ntest = "*"'
    with (
        fresh_database(postgres15) as database,
        running_gateway(tmp_path_factory.mktemp("reports"), database.url, trino_server.url(), config=config) as gateway,
    ):
        yield gateway


@pytest.fixture
def play(gateway, request):
    """Runs statements in a new schema and as a tenant of the same name. Gives that name."""

    def play(engine, script):
        if engine == "trino":
            name = request.getfixturevalue("trino_schema")
            connection = gateway.connect_trino(
                catalog="memory", schema=name, http_headers={"X-Lineage-Tenant-Id": name}
            )
            tables = [*TABLES, *TRINO_TABLES]
        else:
            name = unique_name()
            connection = gateway.connect(options=f"-c search_path={name} -c lineage.tenant_id={name}")
            tables = [f"CREATE SCHEMA {name}", *TABLES, *POSTGRES_TABLES]
        with connection:
            for sql in [*tables, *script.split("; ")]:
                cursor = connection.cursor().execute(sql)
                if cursor.description:
                    cursor.fetchall()
        assert {item["coverage"] for item in gateway.queries(name)} == {"complete"}
        return name

    return play


def short(column, schema):
    return column.split(".", 2)[2].removeprefix(f"{schema}.")


@pytest.mark.parametrize(
    ("engine", "script", "flows", "indirect"),
    [
        pytest.param(engine, *case, id=f"{name} on {engine}")
        for engine, cases in (("postgres", ON_BOTH | ON_POSTGRES), ("trino", ON_BOTH | ON_TRINO))
        for name, case in cases.items()
    ],
)
def test_a_write_makes_exactly_its_edges(gateway, play, engine, script, flows, indirect):
    name = play(engine, script)
    edges = [
        edge for edge in gateway.get("/api/v1/lineage", name).json()["edges"] if edge["from"].startswith("column:")
    ]
    between_columns = [edge for edge in edges if edge["to"].startswith("column:")]
    assert {f"{short(edge['from'], name)}>{short(edge['to'], name)}" for edge in between_columns} == set(flows.split())
    assert {short(edge["from"], name) for edge in edges if edge["indirect"]} == set(indirect.split())


@pytest.mark.parametrize("engine", ["postgres", "trino"])
def test_a_read_has_lineage_with_its_filter_apart_and_shows_in_impact_through_a_view(gateway, play, engine):
    read = "SELECT id, sum(k) AS s FROM v WHERE k>0 GROUP BY id"
    name = play(engine, f"CREATE VIEW v AS SELECT id, x AS k FROM a; {read}")
    [query] = gateway.get("/api/v1/lineage/impact", name, node="a.x").json()["queries"]
    record = gateway.record(query["query_id"], name)
    assert record["query"]["sql"] == read
    assert [[source["column"] for source in output["inputs"]] for output in record["column_lineage"]] == [["id"], ["x"]]
    assert [step["columns"] for step in record["transformations"] if step["type"] == "filter"] == [["x"]]


@pytest.mark.parametrize(
    ("sql", "written", "upstream"),
    [
        ("INSERT INTO b VALUES (7, 7) RETURNING id", "b", set()),
        ("INSERT INTO b SELECT id, x FROM a RETURNING id", "b", {"a"}),
        ("WITH i AS (INSERT INTO b VALUES (7, 7)) SELECT * FROM a", "b", set()),
        ("WITH d AS (DELETE FROM a RETURNING *) INSERT INTO b SELECT d.id, t.z FROM d, t", "a", set()),
        ("WITH d AS (DELETE FROM a RETURNING *) INSERT INTO b SELECT d.id, t.z FROM d, t", "b", {"a", "t"}),
    ],
)
def test_a_write_is_not_fed_by_what_its_statement_reads_afterwards(gateway, play, sql, written, upstream):
    name = play("postgres", sql)
    with gateway.client(name) as client:
        table, *ancestors = client.provenance(written)["nodes"]
        parents = client.versions(table["name"])["versions"][0]["parents"]
    assert {short(node["name"], name) for node in ancestors if node["type"] == "dataset"} == upstream
    assert {short(parent["dataset"], name) for parent in parents} - {written} == upstream


def test_a_model_that_dbt_fills_through_a_view_does_not_feed_itself(gateway, play):
    view = "b__dbt_tmp"
    name = play("trino", f"CREATE VIEW {view} AS SELECT id, x FROM a; INSERT INTO b SELECT * FROM {view}")
    edges = gateway.get("/api/v1/lineage/provenance", name, node="b").json()["edges"]
    assert {short(edge["from"], name) for edge in edges if edge["from"].startswith("dataset:")} == {"a"}
