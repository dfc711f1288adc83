"""The examples, and Django, against a real gateway. Too large for CI, so `make agents` runs these."""

import pytest

from tests.support.agents import run_agent, shop_site

QUESTION = "What is revenue by region?"


@pytest.fixture(scope="module")
def site(postgres15, tmp_path_factory):
    with shop_site(postgres15, tmp_path_factory.mktemp("gateway")) as site:
        yield site


def latest_answer(site):
    """The answer of the program that has just run, and its two attempts."""
    with site.gateway.client() as client:
        answer = client.answer(client.answers(limit=1)["answers"][0]["answer_id"])
    attempts = site.records(answer["answer_id"])
    assert [record["status"] for record in attempts] == ["error", "ok"]
    [source] = answer["sources"]
    assert source["dataset"].endswith(".public.sales") and sorted(source["columns"]) == ["region", "revenue"]
    return answer, attempts


@pytest.mark.parametrize("framework", ["langchain", "llamaindex", "pydantic_ai"])
def test_a_context_labels_what_the_framework_sends(site, framework):
    api = {"LINEAGE_URL": site.gateway.api_url, "LINEAGE_TOKEN": site.gateway.token()}
    printed = run_agent(f"examples/label_{framework}.py", DATABASE_URL=site.url, **api)
    answer, attempts = latest_answer(site)
    assert "Africa" in printed and "sales" in printed.splitlines()[-1]
    assert (answer["user_question"], answer["agents"], answer["user_id"]) == (QUESTION, ["shop_assistant"], "u7")
    assert attempts[1]["query"]["sql"].startswith("SELECT region, SUM(revenue) AS revenue FROM sales WHERE region LIKE")


@pytest.mark.parametrize(
    "program", ["pydantic_ai", "langchain_openllmetry", "langchain_openinference", "llamaindex_openinference"]
)
def test_spans_label_the_statements(site, program):
    token = site.gateway.cli("token", "--tenant", "default", "--scope", "traces").stdout.strip()
    exporter = {"OTEL_EXPORTER_OTLP_ENDPOINT": site.gateway.api_url}
    exporter["OTEL_EXPORTER_OTLP_HEADERS"] = f"Authorization=Bearer%20{token}"
    assert "Africa" in run_agent(f"examples/trace_{program}.py", DATABASE_URL=site.url, **exporter)
    answer, attempts = latest_answer(site)
    for record in attempts:
        assert (record["user_question"], record["session_id"], record["user_id"]) == (QUESTION, "chat-7", "u7")
        assert (record["agent_pipeline"], record["trace_id"]) == (["router", "sql_agent"], answer["answer_id"])
        assert "user_question" in record["labels_from_trace"]


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_django(site, driver):
    answer_id = run_agent("tests/agents/django_program.py", driver, DATABASE_URL=site.url).strip()
    records = [record for record in site.records(answer_id) if record["sources"]]
    assert [record["user_question"] for record in records] == ["100% of sales?"] * 3
