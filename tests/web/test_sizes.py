"""Long names, wide tables and large graphs."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import card, expect_to_fit, region

LONG = "customer_lifetime_value_attribution_by_marketing_channel_v2"
COLUMNS = [f"a_rather_long_name_for_the_measure_that_has_the_number_{number}" for number in range(60)]


@pytest.fixture
def _500_nodes(send_alone):
    for number in range(248):
        send_alone("SELECT name FROM customers", consumer=f"dashboard:Board {number}")
        send_alone("SELECT page FROM visits", consumer=f"model:Model {number}")
    send_alone("SELECT name, page FROM customers, visits", consumer="dashboard:Both")
    send_alone("SELECT name FROM customers", consumer="dashboard:Last")


@pytest.mark.usefixtures("_500_nodes")
def test_500_nodes_are_drawn_and_more_open_as_a_neighbourhood_that_expands(tab, send_alone, node):
    page = tab.open("graph")
    page.get_by_label("Fit the graph").click()
    expect(page.locator(".node")).to_have_count(500)

    send_alone("SELECT name FROM customers", consumer="dashboard:One too many")
    tab.gateway.settle()
    page.get_by_label("Refresh").click()
    expect(page.locator(".scope")).to_contain_text("more than 500 nodes. This is the neighbourhood of public.customers")
    expect(card(page, node("customers"))).to_be_in_viewport()

    page.get_by_role("link", name="draw more").click()
    expect(page.locator(".scope")).not_to_contain_text("left out")

    tab.open("graph", focus="model:Model 7")
    expect(page.locator(".node")).to_have_count(2)
    page.get_by_label("Add the neighbours of public.visits").click()
    expect(page.locator(".node").nth(10)).to_be_attached()


@pytest.mark.usefixtures("_500_nodes")
def test_in_a_large_graph_a_search_moves_the_neighbourhood_and_a_click_keeps_it(tab, send_alone, node):
    send_alone("CREATE TABLE link_0 (n int)")
    for number in range(1, 6):
        send_alone(f"CREATE TABLE link_{number} AS SELECT n FROM link_{number - 1}")
    page = tab.open("graph")
    expect(page.locator(".scope")).to_contain_text("public.customers")
    page.get_by_role("combobox", name="Find a table").fill("link_2")
    page.keyboard.press("Enter")
    expect(page.locator(".scope")).to_contain_text("neighbourhood of public.link_2")
    card(page, node("link_3")).click()
    expect(card(page, node("link_3"))).to_have_attribute("aria-pressed", "true")
    for number in range(5):
        expect(card(page, node(f"link_{number}"))).to_be_in_viewport()
    region(page, "Impact").get_by_role("link", name="public.link_5", exact=True).click()
    expect(card(page, node("link_5"))).to_be_in_viewport()
    page.reload()
    expect(page.locator(".scope")).to_contain_text("neighbourhood of public.link_2")
    expect(page.locator(".node-title")).to_have_count(6)


def test_a_wide_table_with_long_names_fits_every_view(tab, send_alone, node):
    send_alone(f"CREATE TABLE {LONG} ({', '.join(f'{column} int' for column in COLUMNS)})")
    labels = {"user_question": "Why? " * 400, "agent_pipeline": [LONG] * 4, "session_id": LONG * 4}
    query_id = send_alone(f"SELECT * FROM {LONG} WHERE {COLUMNS[0]} > 0", **labels)
    for view, parameters, ready in [
        ("activity", {"table": LONG}, ".statement"),
        ("catalog", {"q": "measure"}, ".hit"),
        (f"query/{query_id}", {"output": COLUMNS[-1]}, ".explanation"),
    ]:
        page = tab.open(view, **parameters)
        expect(page.locator(ready).first).to_be_visible()
        for width in (400, 1440):
            expect_to_fit(page, width)

    tab.open("graph", focus=node(LONG), open=node(LONG))
    page.get_by_role("button", name="48 more columns").click()
    expect(page.locator(".node-row > span")).to_have_text(COLUMNS)
