"""From a question in Activity or the catalog to the columns that answered it."""

import psycopg
import pytest
from playwright.sync_api import expect

from tests.support.browser import card, note, region

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
SPENDING = """SELECT c.name, SUM(s.revenue) AS spent FROM sales s JOIN customers c ON c.id = s.customer_id
WHERE c.segment = 'retail' GROUP BY c.name"""


@pytest.fixture(scope="module", autouse=True)
def ids(send):
    chat = {"session_id": "chat", "agent_pipeline": ["router", "analyst"]}
    spending = {"user_question": "Who spends most?", "traceparent": f"00-{TRACE}-{'1' * 16}-01", **chat}
    ids = {"spending": send(SPENDING, **spending)}
    ids["write"] = send("CREATE TABLE pages AS SELECT page FROM visits", user_question="List the pages")
    ids["partial"] = send("SELECT amount FROM forecast()", user_question="What comes next?", **chat)
    with pytest.raises(psycopg.errors.UndefinedColumn):
        send("SELECT profit FROM sales", **spending)
    ids["failed"] = send.last_id
    send("SELECT page FROM pages", consumer="dashboard:Traffic")
    return ids


def test_statements_are_grouped_by_session_and_question(tab):
    session = tab.open("activity").locator(".group", has_text="Session chat")
    expect(session.get_by_role("heading")).to_have_text(["Who spends most?", "What comes next?"])
    thread = session.get_by_role("article").first
    expect(thread.get_by_label("Agent pipeline").get_by_role("link")).to_have_text(["router", "analyst"])
    expect(thread.locator(".statement")).to_contain_text(["Failed", "customers, salesOK10 rowsChecked"])


def test_each_filter_narrows_the_list_and_is_kept_in_the_address(tab):
    page = tab.open("activity")
    statements = page.locator(".statement")
    typed = [("Search questions", "SPENDS", 2), ("Table", "visits", 1), ("Column", "segment", 1)]
    for name, text, expected in [*typed, ("Agent", "analyst", 3), ("Session", "other", 0)]:
        page.get_by_label(name, exact=True).fill(text)
        expect(statements).to_have_count(expected)
        page.get_by_role("link", name="Clear", exact=True).click()
        expect(statements).to_have_count(5)
    page.get_by_label("Status").select_option("Failed")
    page.get_by_label("Time").select_option("Last hour")
    page.reload()
    expect(statements).to_contain_text(["SELECT profit"])
    expect(statements).to_have_count(1)
    page.get_by_label("Time").select_option("between")
    page.get_by_label("To", exact=True).fill("2020-01-01T00:00")
    expect(page.get_by_text("No statement matches")).to_be_visible()


def test_a_source_column_is_two_clicks_from_activity(tab, node):
    page = tab.open("activity")
    page.locator(".statement", has_text="spent").click()
    page.get_by_label("Source columns").get_by_role("link", name="revenue").click()
    expect(card(page, node("sales", "revenue"))).to_have_attribute("aria-pressed", "true")
    expect(region(page, "Impact")).to_contain_text("Who spends most?")


def test_choosing_an_output_by_keyboard_lights_its_path(tab, ids):
    page = tab.open(f"query/{ids['spending']}")
    page.get_by_label("Outputs").get_by_role("button", name="name").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.reload()
    expect(page.locator(".diagram :is(.column, .step).lit")).to_have_text(["revenue", "SUM", "spent"])
    expect(page.get_by_label("Chosen output")).to_contain_text("spent is aggregated from")


def test_filters_joins_and_grouping_stand_apart_from_the_values(tab, ids):
    page = tab.open(f"query/{ids['spending']}")
    expect(page.get_by_label("Source columns").locator(".column")).to_have_text(["name", "revenue"])
    lines = region(page, "What shapes the rows").locator("dd")
    expect(lines).to_contain_text(["customers.segment", "sales.customer_id", "customers.name"])
    expect(region(page, "Details")).to_contain_text(TRACE)
    expect(region(page, "SQL").locator("code")).to_have_text(SPENDING)
    page.get_by_label("As sent").check()
    expect(region(page, "SQL")).to_contain_text("user_question=")


def test_gaps_and_failures_are_said_in_words(tab, ids):
    page = tab.open(f"query/{ids['partial']}")
    expect(note(page, "forecast()")).to_be_visible()
    expect(page.locator(".step")).to_have_text("unknown")
    expect(tab.open(f"query/{ids['failed']}").get_by_role("alert")).to_contain_text("column that does not exist")


def test_a_write_leads_to_its_later_readers_and_their_pinned_versions(tab, ids):
    page = tab.open(f"query/{ids['write']}")
    region(page, "Read later by").get_by_role("link", name="Traffic").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Traffic")
    expect(region(page, "Pinned versions")).to_contain_text("Readpublic.pagesv1")


def test_the_catalog_finds_by_name_and_by_question(tab):
    page = tab.open("catalog")
    expect(region(page, "Matches")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("revenue of each region")
    expect(region(page, "Data that may answer this").get_by_role("article").first).to_contain_text("public.sales")
    page.get_by_label("Search the catalog").fill("traf")
    page.get_by_role("button", name="Dashboards").click()
    region(page, "Matches").get_by_role("link", name="Traffic").click()
    expect(region(page, "Fed by")).to_contain_text("public.pages")
