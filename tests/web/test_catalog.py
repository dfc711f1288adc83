"""The catalog says when it shows only some matches, what matched, and what nothing reads."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import expect_to_fit, region

DEPOTS = [f"depot_{number}" for number in range(7)]


@pytest.fixture(scope="module", autouse=True)
def _traffic(send):
    send("".join(f"CREATE TABLE {name} ({', '.join(f'bay_{n} int' for n in range(15))});" for name in DEPOTS))
    send("CREATE TABLE subscribers (id int, ended date, legacy text, plan text)")
    send("COMMENT ON COLUMN subscribers.ended IS 'The day of the cancellation'")
    send("INSERT INTO subscribers (id, legacy) VALUES (1, 'x')")
    send(f"SELECT * FROM {', '.join(DEPOTS)}")
    send("SELECT id, ended FROM subscribers")


def test_lists_that_are_cut_say_so_and_lead_to_the_rest(tab):
    page = tab.open("catalog", q="depot")
    for name, role, first, whole in [("Data that may answer this", "article", 4, 7), ("Matches", "listitem", 100, 112)]:
        expect(region(page, name).get_by_role(role)).to_have_count(first)
        region(page, name).get_by_role("button", name="Show more").click()
        page.reload()
        expect(region(page, name).get_by_role(role)).to_have_count(whole)
        expect(region(page, name)).not_to_contain_text("There are more")


def test_a_match_in_a_columns_comment_names_the_column(tab):
    page = tab.open("catalog", q="cancellations")
    page.get_by_role("article").get_by_role("link", name="ended").click()
    expect(page.get_by_role("complementary")).to_contain_text("The day of the cancellation")


def test_earlier_results_are_marked_while_a_search_is_under_way(tab):
    page = tab.open("catalog", q="depot")
    expect(page.locator(".found[aria-busy=false]")).to_contain_text("depot_0")
    held = []
    page.route("**/api/v1/catalog?*", lambda route: held.append(route))
    page.get_by_label("Search the catalog").fill("subscribers")
    expect(page.locator(".found[aria-busy=true]")).to_contain_text("Searching")


def test_ranking_by_meaning_finds_what_shares_no_word(tab):
    page = tab.open("catalog", q="customers who quit their membership")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.get_by_label("Rank by meaning too").check()
    expect(page.get_by_role("article").first).to_contain_text("public.subscribers", timeout=120_000)
    expect(page.get_by_role("article").first).to_contain_text("Matched onMeaning")
    assert "ai=true" in page.url


def test_unused_columns_are_listed_by_table(tab):
    page = tab.open("catalog")
    page.get_by_role("button", name="Unused").click()
    unused = region(page, "Unused columns")
    expect(unused.get_by_role("link", name="bay_0").first).to_contain_text("read only through *")
    page.get_by_label("Search the catalog").fill("subscribers")
    expect(unused.locator(".unused .chip")).to_have_text(["legacystill written", "plan"])
    expect_to_fit(page, 400)
    expect(page.get_by_role("button", name="Unused")).to_be_in_viewport()
