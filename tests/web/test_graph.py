import itertools

import pytest
from playwright.sync_api import expect

from tests.support.browser import card, region
from tests.support.waiting import wait_for


@pytest.fixture(scope="module", autouse=True)
def _traffic(send):
    send("CREATE TABLE totals AS SELECT region, SUM(revenue) AS total FROM sales WHERE year = 2025 GROUP BY region")
    send("CREATE TABLE ranks AS SELECT region, RANK() OVER (ORDER BY total) AS place FROM totals")
    send("UPDATE totals SET total = total + place FROM ranks WHERE ranks.region = totals.region AND false")
    send("SELECT place FROM ranks", consumer="dashboard:League")
    send("SELECT revenue FROM large_sales", user_question="Which are large?", agent_pipeline="analyst")
    send("CREATE TABLE names AS SELECT name FROM customers")
    send("DROP TABLE names")


def boxes(page):
    return page.locator(".node").evaluate_all("nodes => nodes.map(node => node.getBoundingClientRect().toJSON())")


def boxes_of(page, *nodes):
    """Measured in one moment, so that the camera cannot move between two of them."""
    handles = [card(page, node).element_handle() for node in nodes]
    return page.evaluate("nodes => nodes.map(node => node.getBoundingClientRect().toJSON())", handles)


def overlap(a, b):
    return a["left"] < b["right"] and b["left"] < a["right"] and a["top"] < b["bottom"] and b["top"] < a["bottom"]


def test_data_flows_from_left_to_right_and_no_cards_overlap(tab, node):
    page = tab.open("graph", open=[node("sales"), node("totals")])
    chain = [node("sales"), node("totals"), node("ranks"), "dashboard:League"]
    lefts = [box["left"] for box in boxes_of(page, *chain)]
    assert lefts == sorted(set(lefts))
    assert not any(overlap(a, b) for a, b in itertools.combinations(boxes(page), 2))


def test_evidence_and_history_show_without_colour(tab, node):
    page = tab.open("graph", past="true")
    expect(card(page, node("names"))).to_have_accessible_name("Table public.names, complete, dropped")
    expect(page.locator(".node", has=card(page, node("names")))).to_have_css("outline-style", "dashed")
    edges = page.locator(".edges path")
    expect(edges.filter(has_text="definition only").first).not_to_have_css("stroke-dasharray", "none")
    few, many = (edges.filter(has_text=f" {rows} rows").first.get_attribute("stroke-width") for rows in (4, 900))
    assert float(few) < float(many)


def test_a_dataset_opens_in_place_and_a_column_is_traced(tab, node):
    page = tab.open("graph")
    page.get_by_label("Columns of public.sales").hover()  # It waits until the card is in sight and at rest.
    before = card(page, node("sales")).bounding_box()
    page.get_by_label("Columns of public.sales").click()
    expect(card(page, node("sales", "year"))).to_be_visible()
    wait_for(lambda: card(page, node("sales")).bounding_box() == pytest.approx(before, abs=1), "the card to stay put")

    card(page, node("sales", "revenue")).click()
    page.reload()
    expect(page.locator(".node-row.lit > span")).to_contain_text(["revenue", "total", "place"])
    expect(page.locator(".edges text", has_text="SUM")).to_be_visible()
    card(page, node("sales", "year")).click()
    expect(page.locator(".node-row.lit")).to_have_count(1)
    expect(region(page, "Impact").get_by_role("listitem").filter(has_text="League")).to_contain_text("indirect")


def test_the_panel_tells_inputs_impact_freshness_authority_and_runs(tab, node):
    page = tab.open("graph")
    card(page, node("ranks")).click()
    expect(region(page, "Fed by").get_by_role("link")).to_have_text(["public.totals"])
    expect(region(page, "Impact")).to_contain_text("1 dashboard")
    expect(page.get_by_label("Selected node")).to_contain_text("AuthorityNot declaredFreshnessFresh")
    region(page, "Recent runs").get_by_role("link", name="CREATE TABLE ranks").click()
    expect(region(page, "Column lineage")).to_contain_text("RANK")


def test_filters(tab, node):
    page = tab.open("graph")
    page.get_by_role("button", name="Types").click()
    page.get_by_label("Agents").check()
    expect(card(page, "agent:analyst")).to_be_attached()
    page.get_by_label("Derivations").uncheck()
    expect(page.locator(".pill")).to_have_count(0)
    expect(page.locator(".edges path", has_text="definition only")).to_have_count(1)
    page.keyboard.press("Escape")

    page.get_by_label("Tag", exact=True).select_option("finance")
    expect(card(page, node("customers"))).to_have_count(0)
    page.get_by_role("button", name="Systems of record only").click()
    expect(page.get_by_text("Nothing passes these filters")).to_be_visible()
    page.get_by_label("Tag", exact=True).select_option("Any tag")
    expect(page.locator(".node strong")).to_have_text(["customers"])


def test_search_pan_and_zoom_by_keyboard(tab, node):
    page = tab.open("graph")
    expect(card(page, node("ranks"))).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("ranks.place")
    expect(page.get_by_role("option", name="ranks.place")).to_be_visible()
    page.keyboard.press("Enter")
    place = card(page, node("ranks", "place"))
    expect(place).to_be_in_viewport()

    page.locator(".canvas").focus()
    for key in ("ArrowLeft", "+"):
        before = page.locator(".react-flow__viewport").get_attribute("style")
        page.keyboard.press(key)
        expect(page.locator(".react-flow__viewport")).not_to_have_attribute("style", before)
    page.keyboard.press("Escape")
    expect(page.get_by_label("Selected node")).to_have_count(0)


def test_the_search_text_is_in_the_address(tab, node):
    page = tab.open("graph")
    box = page.get_by_role("combobox", name="Find a table")
    for table in ("ranks", "totals"):
        box.fill(f"public.{table}")
        box.press("Enter")
        expect(card(page, node(table))).to_have_attribute("aria-pressed", "true")
    page.reload()
    expect(box).to_have_value("public.totals")
    tab.open("graph", find="ranks.place")
    expect(box).to_have_value("ranks.place")
    box.press("Enter")
    expect(card(page, node("ranks", "place"))).to_have_attribute("aria-pressed", "true")


def test_an_unknown_node_suggests_near_ones(tab, node):
    tab.allow(404)
    page = tab.open("graph", focus=node("totalz"))
    page.get_by_role("link", name="public.totals").click()
    expect(card(page, node("totals"))).to_be_visible()


def test_a_trace_that_leaves_the_neighbourhood_still_flows_to_the_right(tab, node):
    page = tab.open("graph", focus=node("sales", "revenue"), node=node("sales", "revenue"))
    place, league = boxes_of(page, node("ranks", "place"), "dashboard:League")
    assert league["left"] > place["right"]
