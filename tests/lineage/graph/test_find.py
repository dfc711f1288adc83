import shutil
import sys

import pytest
from huggingface_hub import hf_hub_download

from lineage.graph.settings import DatasetSettings, EntitySettings, GraphSettings
from tests.support.graph import ACME, SHOP, short

on_sqlite = pytest.mark.parametrize("traffic", ["sqlite"], indirect=True)


@pytest.fixture
def shop(traffic):
    traffic.define("sales", "One row for each purchase #finance", revenue="Net of refunds")
    traffic.run("INSERT INTO sales (id) VALUES (1)", labels={"source": "sec.gov"}, rows=1)
    traffic.run("INSERT INTO totals SELECT region, sum(revenue) FROM sales GROUP BY region")
    traffic.ask("Which accounts churned in 2025?", "SELECT name FROM customers")
    traffic.ask("Which territories lead?", "SELECT region, total FROM totals", agent_pipeline="sales_agent")
    return traffic


def tables(reply):
    return [hit["location"]["table"] for hit in reply["results"]]


def test_find_stems_names_columns_comments_tags_and_earlier_questions(shop):
    graph = shop.graph()
    for question, table, matched in [
        ("How many sale were there?", "sales", ["name"]),
        ("revenues", "sales", ["columns"]),
        ("refunded purchases", "sales", ["description"]),
        ("FINANCE", "sales", ["description", "tags"]),
        ("account churning", "customers", ["questions"]),
    ]:
        [hit] = graph.find(ACME, question)["results"]
        assert (hit["location"]["table"], hit["matched"]) == (table, matched)
    assert hit["questions"] == ["Which accounts churned in 2025?"]


def test_a_hit_says_where_the_data_is_and_how_to_query_it(shop):
    hit = shop.graph().find(ACME, "revenue by region")["results"][0]
    assert hit["location"] == {"upstream": "postgres", "database": "shop", "schema": "public", "table": "sales"}
    assert (
        hit["how_to_query"]
        == 'SELECT "id", "region", "revenue", "year", "customer_id" FROM "shop"."public"."sales" LIMIT 100'
    )
    assert hit["lineage"] == {"upstream": ["source:sec.gov"], "downstream": [f"dataset:{SHOP}.totals"]}
    assert (hit["evidence"]["reads"], hit["evidence"]["writes"], hit["freshness"]["state"]) == (1, 1, "fresh")


def test_systems_of_record_come_first_and_dropped_tables_last(shop):
    assert tables(shop.graph().find(ACME, "region")) == ["sales", "totals"]
    declared = shop.graph(authoritative=(f"{SHOP}.totals",))
    assert tables(declared.find(ACME, "region")) == ["totals", "sales"]
    assert tables(declared.find(ACME, "sales revenue by region")) == ["sales", "totals"]
    assert declared.find(ACME, "region", limit=1)["truncated"]
    shop.drop("sales")
    assert tables(shop.graph().find(ACME, "sales revenue by region")) == ["totals", "sales"]


def test_the_config_files_descriptions_and_tags_are_searched(shop):
    declared = {
        f"{SHOP}.{table}": DatasetSettings("People who subscribe", ("gold",)) for table in ("customers", "unused")
    }
    graph = shop.graph(datasets=declared)
    assert tables(graph.find(ACME, "subscribing")) == tables(graph.find(ACME, "gold")) == ["customers"]
    assert [short(node["id"]) for node in graph.catalog(ACME, "GOLD")["results"]] == ["dataset:customers"]
    assert graph.whole(ACME, tag="gold")["nodes"][0]["tags"] == ["gold"]
    assert graph.whole(ACME, tag="finance")["nodes"][0]["description"] == "One row for each purchase #finance"


def test_the_catalog_matches_every_type_and_counts_inputs(shop):
    graph = shop.graph()
    inputs = {short(node["id"]): node["inputs"] for node in graph.catalog(ACME, "TOTAL")["results"]}
    assert inputs == {"dataset:totals": 1, "derivation:totals": 1, "column:totals.region": 1, "column:totals.total": 1}
    few = graph.catalog(ACME, "sales", limit=3)
    assert ([node["type"] for node in few["results"]], few["truncated"]) == (["dataset", "agent", "column"], True)
    assert [node["name"] for node in graph.catalog(ACME, "", node_type="source")["results"]] == ["sec.gov"]


def test_search_text_is_never_syntax(shop):
    graph = shop.graph(datasets={f"{SHOP}.sales": DatasetSettings("Tills")})
    for text in [
        "%",
        "s_les",
        '"',
        "'",
        "\\",
        "sal*",
        "a AND (",
        "NEAR(x y)",
        "-x",
        "x:y",
        "!a & b",
        "\ud800",
        "ⅷ",
        "٣",
        "ǅ",
    ]:
        assert graph.catalog(ACME, text)["results"] == []
        assert graph.find(ACME, text)["results"] == []
    assert tables(graph.find(ACME, 'NOT "customers" OR*')) == ["customers", "sales"]


@on_sqlite
def test_the_model_finds_by_meaning_from_its_name_or_a_folder(shop, tmp_path):
    question = "clients who cancelled their subscription"
    assert shop.graph().find(ACME, question)["results"] == []
    by_name = shop.graph().find(ACME, question, ai=True)
    assert (by_name["ai"], tables(by_name)[0], by_name["results"][0]["matched"]) == (True, "customers", ["meaning"])
    for name in ("tokenizer.json", "onnx/model.onnx"):
        shutil.copy(hf_hub_download(GraphSettings().embedding_model, name), tmp_path)
    assert shop.graph(embedding_model=str(tmp_path)).find(ACME, question, ai=True) == by_name


@on_sqlite
def test_without_the_extra_or_the_model_the_reply_says_what_to_do(shop, tmp_path, monkeypatch):
    reply = shop.graph(embedding_model=str(tmp_path)).find(ACME, "customers", ai=True)
    assert (reply["ai"], tables(reply)) == (False, ["customers", "sales"])
    assert "embedding_model" in reply["note"]
    monkeypatch.delitem(sys.modules, "lineage.graph.embedding")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install 'lineage-gateway[ai]'" in shop.graph().find(ACME, "customers", ai=True)["note"]


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: GraphSettings(authoritative=("p.d.s.t",), derived=("p.d.s.t",)), "conflicts"),
        (lambda: GraphSettings(authoritative=("p.d.*",), derived=("p.d.s.t",)), "conflicts"),
        (lambda: GraphSettings(authoritative=("p.d.s.*",), derived=("p.*",)), "conflicts"),
        (lambda: GraphSettings(authoritative=("sales",)), "upstream.database.schema.table"),
        (lambda: GraphSettings(stale_after_hours=0), "above 0"),
        (lambda: EntitySettings(("id",)), "table.column"),
        (lambda: EntitySettings(), "needs `keys`"),
    ],
)
def test_bad_declarations_are_refused(declare, message):
    with pytest.raises(ValueError, match=message):
        declare()
