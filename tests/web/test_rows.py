"""From a query to the rows that it stamped, and from a field back to its query."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import region, sideways_overflow
from tests.support.gateway import run_cli

KEY = 2**53 + 1  # The first integer that JavaScript would round.
BIO = "A <img src=x onerror=alert(1)> maker of desks and chairs, based in {}"


@pytest.fixture(scope="module", autouse=True)
def ids(shop, send):
    shop.run("CREATE TABLE firms (id bigint PRIMARY KEY, bio text, revenue numeric, phone text)")
    run_cli("stamp", "firms", "--postgres", shop.url, "--values", "--apply", check=True)
    send.reconnect()  # Only a new connection reports its stamps.
    load = send(f"INSERT INTO firms VALUES ({KEY}, '{BIO.format('Oslo')}', 90)", user_question="Load the firms")
    send(f"UPDATE firms SET bio = '{BIO.format('Bergen')}'", user_question="Where is it now?", source="brreg.no")
    refresh = "UPDATE firms SET revenue = (SELECT SUM(revenue) FROM sales)"
    refresh = send(refresh, user_question="Refresh revenue", **{"note.revenue": "Restated"})
    shop.run("UPDATE firms SET phone = '555'")
    return {"load": load, "refresh": refresh}


def field(page, name):
    return region(page, "Fields").get_by_role("row").filter(has=page.get_by_role("button", name=name))


def test_a_query_links_to_its_rows_and_a_field_to_its_query(tab, ids):
    page = tab.open(f"query/{ids['refresh']}")
    region(page, "Rows that it changed").get_by_role("link", name="revenue").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"firms where id = {KEY}")
    latest = region(page, "History of revenue").get_by_role("listitem").first
    expect(latest.locator("del, ins")).to_have_text(["90", "500500"])
    expect(latest).to_contain_text("sales.revenue")
    expect(latest).to_contain_text("Restated")

    field(page, "bio").get_by_role("button").click()
    latest = region(page, "History of bio").get_by_role("listitem").first
    expect(latest.locator("del, ins")).to_have_text(["Oslo", "Bergen"])
    expect(latest).to_contain_text("<img src=x onerror=alert(1)>")
    page.set_viewport_size({"width": 400, "height": 900})
    assert sideways_overflow(page) == 0
    field(page, "bio").get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Where is it now?")


def test_a_row_is_looked_up_by_its_key_and_an_outside_write_is_named(tab):
    tab.tenant = "*"
    tab.allow(404)
    page = tab.open("row")
    key = page.get_by_role("form", name="public.firms").get_by_label("id")
    key.fill("7")
    key.press("Enter")
    page.get_by_role("link", name="Look up another row").click()
    key.fill(str(KEY))
    key.press("Enter")
    expect(field(page, "phone")).to_contain_text("Outside the gateway")
    expect(region(page, "History of phone").locator("del, ins").first).to_have_text("NULL")
