"""An answer's page, and following up a wrong number: comparing two results, and what a correction affects."""

import psycopg
import pytest
from playwright.sync_api import expect

from tests.support.browser import expect_to_fit, note, region

QUESTION = "How much did we <b>earn</b>?"
TOTAL = "SELECT sum(amount) FROM takings WHERE year = {}"


@pytest.fixture(scope="module", autouse=True)
def ids(send):
    send("CREATE TABLE takings AS SELECT 2025 AS year, 10 AS amount")
    send("CREATE TABLE takings_report AS SELECT sum(amount) AS total FROM takings")
    labels = {"user_question": QUESTION, "answer_id": "chat/1?", "user_id": "zoe"}
    with pytest.raises(psycopg.errors.UndefinedColumn):
        send("SELECT profit FROM takings", agent_pipeline=["router", "drafter"], **labels)
    ids = {"before": send(TOTAL.format(2025), agent_pipeline=["router", "fixer"], **labels)}
    ids["fix"] = send("UPDATE takings SET amount = 100 WHERE year = 2025", note="A lost zero")
    ids["after"] = send(TOTAL.format(2024) + " AND now() > '2000-01-01'", user_question="And before?", answer_id="2")
    send("SELECT total FROM takings_report", consumer="dashboard:Takings")
    return ids


def test_an_answer_shows_its_attempts_in_order_its_sources_and_its_citation(tab, ids):
    page = tab.open("activity")
    page.get_by_role("link", name=QUESTION).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(QUESTION)
    steps = region(page, "Statements").get_by_role("article")
    expect(steps).to_contain_text(["routerdrafterFailed", "routerfixerOK1 row"])
    expect(steps.first).to_contain_text("It names a column that does not exist.")
    expect(region(page, "Sources")).to_contain_text("public.takingsv1amount, yearFresh when read")
    expect(region(page, "Sources")).to_contain_text("It has been written since")
    citation = tab.gateway.client(tab.tenant).answer("chat/1?")["citation"]
    expect(region(page, "Citation").locator("blockquote")).to_have_text(citation)
    expect_to_fit(page, 360)

    steps.last.get_by_role("link", name="SELECT").press("Enter")
    expect(region(page, "Details")).to_contain_text(ids["before"])
    page.get_by_role("link", name="The whole answer").press("Enter")
    expect(steps).to_have_count(2)


def test_an_answer_follows_its_agent_and_says_what_is_in_doubt(tab, send):
    send("SELECT 1", answer_id="growing")
    page = tab.open("answer/growing")
    expect(region(page, "Sources")).to_contain_text("No statement that succeeded read a table.")
    send("SELECT amount FROM forecast()", answer_id="growing")
    expect(note(page, "It may have other sources than those listed.")).to_be_visible()

    tab.allow(404)
    expect(tab.open("answer/unheard-of").get_by_role("status")).to_contain_text("Not foundunheard-of")


def test_two_answers_are_compared_by_keyboard(tab, ids):
    page = tab.open("answer/2")
    page.get_by_role("link", name="Compare").press("Enter")
    region(page, "Choose B").get_by_role("link", name=QUESTION).press("Enter")
    expect(region(page, "Answer A")).to_contain_text("And before?")
    expect(region(page, "Answer B")).to_contain_text(QUESTION)
    expect(page.get_by_label("The values in the SQL").locator(".held")).to_have_text(["Ayear = 2024", "Byear = 2025"])
    expect(note(page, "now()")).to_be_visible()
    data = page.get_by_label("The data in")
    expect(data.locator(".held")).to_have_text(["Av2", "Bv1"])
    expect_to_fit(page, 360)
    data.get_by_role("link", name="A lost zero").press("Enter")
    expect(region(page, "Details")).to_contain_text(ids["fix"])


def test_a_comparison_names_an_unknown_side_and_claims_no_equality(tab, ids):
    tab.allow(404)
    page = tab.open("compare", a=ids["before"], b="q-none")
    expect(region(page, "Side B")).to_contain_text("Not foundq-none")
    region(page, "Side B").get_by_role("link", name="Choose another").click()
    page.get_by_label("The id of a statement or an answer").fill(f" {ids['before']} ")
    page.keyboard.press("Enter")
    expect(region(page, "Statement B")).to_contain_text(TOTAL.format(2025))
    expect(note(page, "does not prove that the results were equal")).to_be_visible()


def test_a_write_leads_to_what_used_the_old_data(tab, ids):
    page = tab.open(f"query/{ids['fix']}")
    page.get_by_role("link", name="What it affects").press("Enter")
    reads = region(page, "Statements that read the old data").get_by_role("article")
    expect(reads).to_contain_text(["After the correction", QUESTION, "CREATE TABLE takings_report"])
    expect(region(page, "Tables that still hold old data")).to_contain_text("public.takings_reporttotal")
    expect(note(page, "did not pass through a gateway")).to_be_visible()
    expect_to_fit(page, 360)
    page.get_by_label("Time").select_option("between")
    page.get_by_label("From").fill("2999-01-01T00:00")
    page.reload()
    expect(page.get_by_text("No recorded statement of this period read it.")).to_be_visible()

    tab.allow(400)
    expect(tab.open(f"affected/{ids['before']}").get_by_role("status")).to_contain_text("write")
