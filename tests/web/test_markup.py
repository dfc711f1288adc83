"""Questions, SQL and names are users' text, and stay text in every view."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import card, region

QUESTION = '<script>alert(1)</script> & <a href="javascript:alert(2)">why</a>?\n100% /../#?'
TABLE = "<img src=x onerror=alert(3)>"
COLUMN = '<u>a.b</u> "c"'
LITERAL = "</code><iframe src=x></iframe>"
AGENT = "<u onclick=alert(4)>agent</u>"
DASHBOARD = "<style>* { display: none }</style>"


@pytest.fixture(scope="module")
def query_id(send):
    column = COLUMN.replace('"', '""')
    send(f'CREATE TABLE "{TABLE}" ("{column}" text)')
    labels = {"agent_pipeline": AGENT, "session_id": TABLE, "note": LITERAL, "consumer": f"dashboard:{DASHBOARD}"}
    return send(f"""SELECT "{column}", '{LITERAL}' AS x FROM "{TABLE}" """, user_question=QUESTION, **labels)


def shows_as_text(page, *texts):
    for text in texts:
        expect(page.locator("main")).to_contain_text(text)
    expect(page.locator("main").locator("script, img, iframe, style, u, a[href^='javascript']")).to_have_count(0)


def test_markup_stays_text_from_the_question_to_the_graph(query_id, tab):
    page = tab.open("activity")
    shows_as_text(page, QUESTION, TABLE, LITERAL, AGENT)
    page.get_by_role("link", name=QUESTION).click()
    page.get_by_label("Outputs").get_by_role("button", name=COLUMN).click()
    shows_as_text(page, QUESTION, TABLE, COLUMN, LITERAL, AGENT, DASHBOARD)

    page.get_by_label("Source columns").get_by_role("link", name=COLUMN).click()
    expect(page.locator(".node-row[aria-pressed=true]")).to_contain_text(COLUMN)
    shows_as_text(page, QUESTION, TABLE, COLUMN, AGENT, DASHBOARD)
    card(page, f"question:{QUESTION}").click()
    expect(region(page, "Fed by")).to_contain_text(TABLE)


def test_markup_stays_text_in_the_catalog_and_in_an_address(query_id, tab):
    shows_as_text(tab.open("catalog", q="<"), QUESTION, TABLE, COLUMN, AGENT, DASHBOARD)
    shows_as_text(tab.open("activity", trace_id=TABLE), TABLE)
