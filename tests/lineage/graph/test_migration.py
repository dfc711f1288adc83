"""The graph of a store that release 0.1.0 wrote is corrected when the store is opened.

The fixture is never changed. That release recorded this into it, for the tenant acme:

    CREATE TABLE m AS SELECT x AS k FROM a;  DROP TABLE m;  CREATE TABLE m AS SELECT y AS k FROM b;  -- by a dbt model
    SELECT k FROM m;                                                                                 -- by a dbt test
    CREATE TABLE stage AS SELECT id AS k FROM a;  CREATE TABLE mart AS SELECT k FROM stage;  DROP TABLE stage;
    CREATE TABLE gone AS SELECT id AS k FROM b;  DROP TABLE gone;
    -- The view margins is SELECT region, revenue - year AS margin, revenue FROM sales.
    SELECT sum(margin) FROM margins;  SELECT region FROM margins;      -- for the questions "Margin?" and "Regions?"
    INSERT INTO totals (total) SELECT sum(margin) FROM margins;
    SELECT mystery(name) FROM customers;  INSERT INTO t (x) SELECT enigma(id) FROM customers;
    SELECT total FROM report;                                          -- for a question in Chinese
"""

import gzip
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from lineage.database.postgres import PostgresDatabase
from lineage.graph.settings import DatasetSettings, GraphSettings
from lineage.service.graph import GraphService
from lineage.store import open_store
from lineage.store.migrations import MIGRATIONS, migrate
from tests.support.engines import fresh_database
from tests.support.graph import ACME, SHOP, column, dataset, edge_in, ids, node_in

FIXTURE = Path(__file__).with_name("fixtures") / "schema-1.sqlite.gz"
WRITTEN_AT = 1_798_206_280 * 10**9


def copy_to_postgres(path, url):
    with closing(PostgresDatabase(url)) as database, closing(sqlite3.connect(path)) as released:
        migrate(database, MIGRATIONS[:1])
        with database.write() as tx:
            for table in tx.column("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"):
                rows = released.execute(f"SELECT * FROM {table}")
                tx.load(table, [each[0] for each in rows.description], rows.fetchall(), "ON CONFLICT DO NOTHING")


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def store(request, tmp_path_factory, postgres15):
    location = tmp_path_factory.mktemp("released") / "store.sqlite"
    location.write_bytes(gzip.decompress(FIXTURE.read_bytes()))
    with fresh_database(postgres15) as database:
        if request.param == "postgres":
            copy_to_postgres(location, location := database.url)
        with open_store(location) as store:
            yield store


@pytest.fixture
def graph(store, monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: WRITTEN_AT)
    return GraphService(lambda: store, lambda: 0, GraphSettings(), None)


def test_the_former_source_of_a_rebuilt_or_dropped_table_is_historical(graph):
    assert ids(graph.provenance(ACME, column("m.k")), "column") == {"column:m.k", "column:b.y"}
    assert [ids(graph.impact(ACME, column(name))) for name in ("a.x", "b.id")] == [{"column:a.x"}, {"column:b.id"}]
    assert edge_in(graph.impact(ACME, column("a.x"), historical=True), "column:a.x", "column:m.k")["historical"]
    assert "column:a.id" in ids(graph.provenance(ACME, column("mart.k")))


def test_a_views_columns_get_the_readers_that_must_or_may_have_used_them(graph):
    def questions(name):
        nodes = graph.impact(ACME, column(f"margins.{name}"))["nodes"]
        return {node["name"]: node["indirect"] for node in nodes if node["type"] == "question"}

    assert [*map(questions, ("region", "margin", "revenue"))] == [
        {"Regions?": False},
        {"Margin?": False},
        {"Margin?": True},
    ]
    assert edge_in(graph.provenance(ACME, column("totals.total")), "column:margins.margin", "column:totals.total")[
        "inferred"
    ]


def test_verdicts_get_their_reasons_and_impact_its_blind_spots(graph, store):
    whole = graph.whole(ACME)
    assert [node_in(whole, f"dataset:{table}")["verdict"] for table in ("customers", "t")] == ["complete", "partial"]
    [reason] = node_in(whole, "dataset:t")["verdict_reasons"]
    assert "enigma" in store.record(ACME, reason["query_id"])["query"]["sql"]
    assert [spot["code"] for spot in graph.impact(ACME, dataset("b"))["blind_spots"]] == ["user_function"] * 2


def test_an_impact_says_that_it_lacks_the_writes_from_before_the_upgrade(graph):
    assert [graph.impact(ACME, dataset(table))["writes_truncated"] for table in ("t", "b")] == [True, False]


def test_dbt_tests_and_chinese_questions_are_put_right(graph):
    assert graph.impact(ACME, dataset("m"))["summary"] == {"test": 1}
    assert [hit["dataset"] for hit in graph.find(ACME, "收入多少")["results"]] == [f"{SHOP}.report"]


def test_tags_follow_the_copies_and_views_from_before_the_upgrade(store):
    declared = {f"{SHOP}.{table}": DatasetSettings(tags=(table,)) for table in ("a", "b", "sales")}
    reply = GraphService(lambda: store, lambda: 0, GraphSettings(datasets=declared), None).whole(ACME)
    nodes = [node_in(reply, f"column:{name}") for name in ("m.k", "mart.k", "margins.margin", "totals.total")]
    assert [[each["tag"] for each in node["inherited_tags"]] for node in nodes] == [["b"], ["a"], ["sales"], ["sales"]]
