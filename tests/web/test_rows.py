"""From a query to the rows that it stamped, and from a field back to its query."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import expect_to_fit, note, region

KEY = 2**53 + 1  # The first integer that JavaScript would round.
BIO = "A <img src=x onerror=alert(1)> maker of desks and chairs, based in {}"


@pytest.fixture(scope="module", autouse=True)
def ids(shop, send):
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
    expect_to_fit(page, 400)
    field(page, "bio").get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Where is it now?")


def test_a_row_is_looked_up_by_its_key_and_an_outside_write_is_named(tab, shop):
    tab.tenant = "*"
    tab.allow(404)
    page = tab.open("row")
    # This token sees every database of the server, which other tests share.
    key = page.get_by_role("form", name="public.firms").filter(has_text=shop.name).get_by_label("id")
    key.fill("7")
    key.press("Enter")
    page.get_by_role("link", name="Look up another row").click()
    key.fill(str(KEY))
    key.press("Enter")
    expect(field(page, "phone")).to_contain_text("Outside the gateway")
    expect(region(page, "History of phone").locator("del, ins").first).to_have_text("NULL")


@pytest.fixture(scope="module", autouse=True)
def parts(shop, send):
    send("UPDATE parts SET price = 2")
    return f"postgres.{shop.name}.public.parts"


def test_a_key_is_found_despite_blanks_quotes_and_case_and_a_miss_says_what_was_asked(tab, parts):
    tab.allow(404)
    page = tab.open("row")
    key = page.get_by_role("form", name="public.parts").get_by_label("code")
    for typed in ("AB-100 ", "'AB-100'", "ab-100"):
        key.fill(typed)
        key.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("parts where code = AB-100")
        expect(note(page, "differs only in blanks, quotes or letter case")).to_be_visible()
        page.go_back()
        expect(key).to_have_value(typed)
    key.fill("AB-101")
    key.press("Enter")
    expect(note(page, "No row was found in public.parts where code = AB-101.")).to_be_visible()
    expect(key).to_have_value("AB-101")


def test_fields_keep_their_order_and_a_value_that_is_not_known_says_why(tab, shop, parts):
    tab.tenant = "*"
    page = tab.open("row", dataset=parts, key='{"code": "AB-100"}')
    expect(region(page, "Fields").get_by_role("button")).to_have_text(["code", "price", "2024", "2023"])
    expect(field(page, "2024")).to_contain_text("written before stamping")
    expect(field(page, "price").locator("td").first).to_have_text("2")
    shop.run("ALTER TABLE parts ALTER price TYPE int USING price * 100")
    page.reload()
    expect(field(page, "price")).to_contain_text("May have been rewritten")
    expect(region(page, "History of price")).not_to_contain_text("Unchanged since")


def test_a_long_history_is_paged(tab, send, parts):
    send("INSERT INTO parts VALUES ('busy', 0)")
    send("DO $$ BEGIN FOR n IN 1..130 LOOP UPDATE parts SET price = n WHERE code = 'busy'; END LOOP; END $$")
    page = tab.open("row", dataset=parts, key='{"code": "busy"}')
    expect(field(page, "price")).to_contain_text("131 changes")
    history = region(page, "History of price")
    history.get_by_role("link", name="Earlier").last.click()
    expect(history).to_contain_text("Changes 1 to 31 of 131")
    expect(history.get_by_role("listitem").last).to_contain_text("Inserted")
    history.get_by_role("link", name="Later").first.click()
    expect(history.locator("ins").first).to_have_text("130")


def test_a_statements_rows_have_a_position_a_search_and_a_reason_for_being_fewer(tab, send, parts):
    load = send("INSERT INTO parts SELECT 'P-' || n, n FROM generate_series(1, 5000) n")
    page = tab.open(f"query/{load}")
    rows = region(page, "Rows that it changed")
    for button, position in [("Next", "21 to 40"), ("Last", "4,981 to 5,000"), ("Previous", "4,961 to 4,980")]:
        rows.get_by_role("button", name=button).click()
        expect(rows).to_contain_text(f"Rows {position} of 5,000")
    expect(rows.get_by_role("link").first).to_have_text("code = P-4961")
    rows.get_by_label("Find a key").fill("p-4321")
    expect(rows.get_by_role("link", name="code =")).to_have_text(["code = P-4321"])

    for price, listed in [("least(price, 2)", "1 is"), ("price", "none is")]:
        update = send(f"UPDATE parts SET price = {price} WHERE code IN ('P-1', 'P-2', 'P-3')")
        tab.open(f"query/{update}")
        expect(rows).to_contain_text(f"reported 3 rows, and {listed} listed. A row that already held the new values")
