"""The page's main paths in Firefox: `make firefox`."""

import pytest
from marionette_driver.keys import Keys

from tests.support.firefox import running_firefox
from tests.support.gateway import run_cli
from tests.support.waiting import wait_for

KEY = 2**53 + 1  # The first integer that JavaScript would round.
QUESTION = "What is revenue by region?"
REVENUE = "SELECT region, SUM(revenue) AS total FROM sales WHERE year = {} GROUP BY region"


@pytest.fixture(scope="module")
def ids(shop, send, gateway):
    shop.run("CREATE TABLE mills (id bigint PRIMARY KEY, town text)")
    run_cli("stamp", "mills", "--postgres", shop.url, "--values", "--apply", check=True)
    send.reconnect()
    send(f"INSERT INTO mills VALUES ({KEY}, 'Oslo')")
    send("SELECT town FROM mills", user_question="Where is the mill?")
    ids = {"move": send("UPDATE mills SET town = 'Bergen'")}
    send(f"CREATE TABLE regions AS {REVENUE.format(2025)}")
    send("SELECT total FROM regions", consumer="dashboard:Regions")
    ids["before"] = send(REVENUE.format(2024))
    ids["now"] = send(REVENUE.format(2025), user_question=QUESTION, answer_id="revenue", user_id="zoe")
    gateway.settle()
    return ids


@pytest.fixture(scope="module")
def signed_in(gateway, send, ids, tmp_path_factory):
    with running_firefox(tmp_path_factory.mktemp("firefox"), gateway.api_url) as firefox:
        firefox.open("activity")
        firefox.find("input").send_keys(gateway.token(send.tenant), Keys.ENTER)
        firefox.find("h1", "Activity")
        yield firefox


@pytest.fixture
def firefox(signed_in):
    yield signed_in
    assert signed_in.faults() == []


def test_a_question_leads_to_its_statement_its_source_column_and_back(firefox):
    firefox.open("activity", q=QUESTION)
    firefox.click(".statement", "SUM(revenue)")
    firefox.click("[aria-label='Source columns'] a", "revenue")
    firefox.find(".node-row.lit", "total")
    firefox.find("[aria-label=Impact]", "1\N{NO-BREAK SPACE}dashboard")
    firefox.click(".node-title", "regions")
    firefox.find(".panel h2", "public.regions")
    firefox.driver.go_back()
    firefox.find(".panel h2", "sales.revenue")


def test_the_graph_is_searched_and_walked_by_keyboard(firefox):
    firefox.open("graph")
    firefox.find(".node-title", "regions")
    firefox.press("/", "sales.revenue", Keys.ENTER)
    firefox.find(".node-row[aria-pressed=true]", "revenue")
    firefox.press(Keys.TAB, Keys.ENTER)
    firefox.find(".panel:focus")
    firefox.press(Keys.ESCAPE)
    firefox.find(".graph:not(:has(.panel, .lit)) .canvas:focus")
    firefox.press(Keys.ENTER)
    firefox.find("[data-node]:focus")
    firefox.click("button", "Types")
    firefox.click("#types label", "Derivations")
    firefox.find(".canvas:not(:has(.pill))")


def test_the_catalog_answers_a_question_and_lists_what_is_unused(firefox):
    firefox.open("catalog", q=QUESTION)
    firefox.find(".hit", "public.sales")
    firefox.open("catalog", type="unused")
    firefox.find(".unused .chip", "customer_id")


def test_a_write_leads_to_its_row_with_every_digit_of_the_key(firefox, ids):
    firefox.open(f"query/{ids['move']}")
    firefox.click("[aria-label='Rows that it changed'] a", "town")
    firefox.find("h1", f"mills where id = {KEY}")
    firefox.find(".diff del", "Oslo")


def test_an_answer_a_comparison_and_what_a_write_affects(firefox, ids):
    firefox.open("answer/revenue")
    firefox.find("[aria-label=Citation]", "sales")
    firefox.open("compare", a=ids["before"], b=ids["now"])
    firefox.find(".held", "year = 2024")
    firefox.open(f"affected/{ids['move']}")
    firefox.find("main", "Where is the mill?")


def test_an_audit_is_drawn_and_downloaded(firefox):
    firefox.open("audit", column="sales.revenue")
    firefox.find("[aria-label=Who]", "zoe")
    firefox.click("button", "Download CSV")
    wait_for(lambda: any(QUESTION in file.read_text() for file in firefox.directory.glob("*.csv")), "the download")


def test_a_migration_is_checked(firefox):
    firefox.open("check")
    firefox.find("textarea").send_keys("ALTER TABLE mills DROP COLUMN town")
    firefox.click("main button", "Check")
    firefox.find("[aria-label=Breaks]", "SELECT town")


def test_no_view_is_wider_than_a_narrow_window(firefox, ids):
    firefox.driver.set_window_rect(width=500, height=900)
    for view, ready in [
        ("activity", ".statement"),
        (f"query/{ids['now']}", "[aria-label=Details]"),
        ("answer/revenue", "blockquote"),
        ("graph", ".node"),
        ("catalog", ".matches"),
        ("row", ".lookup"),
    ]:
        firefox.open(view)
        firefox.find(ready)
        assert firefox.sideways_overflow() == 0, view
