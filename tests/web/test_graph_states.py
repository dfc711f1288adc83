"""What the graph says of tables that are dropped, old or rebuilt, and of the database's own logic."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import card, region
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def at(shop):
    """The id of `schema.table` or `schema.table.column`."""
    return lambda name: f"{'column' if name.count('.') == 2 else 'dataset'}:postgres.{shop.name}.{name}"


@pytest.fixture(scope="module", autouse=True)
def _traffic(send):
    send("CREATE TABLE works.mails AS SELECT email FROM raw.people UNION SELECT email FROM stg.people")
    send("INSERT INTO stg.people VALUES (2, 'b@example.com')")
    send("SELECT fax FROM raw.people")
    send("ALTER TABLE raw.people DROP COLUMN fax")
    send("INSERT INTO works.ticks VALUES (1)")
    send("INSERT INTO works.orders VALUES (1, 2, 3)")
    send("CREATE TABLE works.takings AS SELECT sum(cents) AS total FROM works.cents")
    send("SELECT works.log_orders()")
    send("CREATE TABLE works.guesses AS SELECT amount FROM forecast()")
    send("CREATE TABLE works.scrap AS SELECT id FROM works.orders")
    send("DROP TABLE works.scrap")
    send("CREATE TABLE works.ids AS SELECT id FROM raw.people")
    send("DROP TABLE works.ids")
    send("CREATE TABLE works.ids AS SELECT id FROM works.orders")


def frame(page, node):
    return page.locator(".node", has=card(page, node))


def panel(page):
    return page.get_by_role("complementary", name="Selected node")


def test_refresh_also_renews_the_panel(tab, send, at):
    page = tab.open("graph", node=at("works.takings"))
    expect(region(page, "Impact")).to_contain_text("Nothing that the gateway has seen")
    send("SELECT total FROM works.takings", consumer="dashboard:Takings")
    tab.gateway.settle()
    page.get_by_label("Refresh").click()
    expect(region(page, "Impact")).to_contain_text("1 dashboard")
    expect(region(page, "Recent runs")).to_contain_text("SELECT total")
    expect(card(page, "dashboard:Takings")).to_be_attached()


def test_what_is_dropped_is_marked_and_not_counted(tab, at):
    page = tab.open("graph", node=at("raw.people"))
    expect(region(page, "Columns").get_by_role("listitem").filter(has_text="fax")).to_contain_text("dropped")
    expect(card(page, at("works.scrap"))).to_have_count(0)
    page.get_by_role("combobox", name="Find a table").fill("works.scrap")
    page.get_by_role("option", name="works.scrap dropped table").click()
    expect(frame(page, at("works.scrap")).locator(".mark")).to_have_text(["Dropped"])
    expect(panel(page).locator(".badge", has_text="Dropped")).to_be_visible()

    tab.open("graph", node=at("works.orders"), past="true")
    expect(region(page, "Impact")).to_contain_text("Not counted: 1 dropped.")
    expect(region(page, "Impact").locator(".spread", has_text="works.scrap")).to_contain_text("dropped")
    tab.open("catalog", q="people.fax")
    expect(region(page, "Matches")).to_contain_text("Dropped")


def test_a_table_that_is_rebuilt_from_another_source_shows_its_past_on_request(tab, at):
    page = tab.open("graph", node=at("works.ids"))
    feeders = region(page, "Fed by").get_by_role("listitem")
    expect(feeders).to_have_text(["works.orders"])
    expect(frame(page, at("raw.people"))).to_contain_class("faded")
    expect(page.locator(".edges path.historical")).to_have_count(0)
    page.get_by_role("button", name="Show the past").click()
    page.reload()
    expect(feeders.filter(has_text="raw.people")).to_contain_text("formerly")
    expect(page.locator(".edges path.historical.lit").first).to_contain_text("Ended")


@pytest.mark.parametrize(
    ("state", "table", "mark", "reason"),
    [
        ("Stale", "works.ticks", "Stale", "older than the gateway’s stale_after_hours"),  # noqa: RUF001
        ("Outdated", "works.mails", "Outdated", "was last filled.stg.peoplewritten"),
        ("Lineage in doubt", "works.guesses", "Partial", "Dynamic sql"),
    ],
)
def test_a_state_is_on_the_card_with_a_filter_and_its_reason(tab, at, state, table, mark, reason):
    page = tab.open("graph")
    expect(frame(page, at(table)).locator(".mark", has_text=mark)).to_be_attached()
    page.get_by_label("State", exact=True).select_option(state)
    expect(card(page, at("works.cents"))).to_have_count(0)
    card(page, at(table)).click()
    expect(panel(page)).to_contain_text(reason)


def test_own_and_inherited_tags_show_and_filter(tab, at):
    page = tab.open("graph")
    expect(frame(page, at("raw.people")).locator(".mark.own")).to_have_text("private")
    expect(frame(page, at("works.mails")).locator(".mark.inherited")).to_have_text("private")
    page.get_by_label("Tag", exact=True).select_option("private")
    expect(card(page, at("works.orders"))).to_have_count(0)
    card(page, at("works.mails")).click()
    expect(panel(page).get_by_title("Inherited from people.email")).to_be_visible()


def test_a_trace_passes_through_views_and_routines_and_names_its_blind_spots(tab, at, shop):
    page = tab.open("graph", node=at("works.orders.amount"))
    expect(card(page, at("works.cents.cents"))).to_contain_text("= (orders.amount *")
    expect(card(page, f"routine:postgres.{shop.name}.works.log_orders()")).to_contain_text("log_orders()works · func")
    expect(page.locator(".edges path.lit.inferred").first).to_contain_text("Inferred")
    expect(page.get_by_label("Legend")).to_contain_text("Inferred")
    expect(frame(page, at("works.orders")).locator(".blind")).to_contain_text("blind spot")
    expect(frame(page, f"routine:postgres.{shop.name}.public.forecast()").locator(".blind")).to_have_text("Blind spot")


def test_an_impact_lists_what_it_counts_and_counts_further(tab, send, at):
    query_id = send("SELECT sum(n) FROM works.ticks")
    send(f"CREATE TABLE works.wide AS SELECT {', '.join(f'n AS n{i}' for i in range(1005))} FROM works.ticks")
    page = tab.open("graph", focus=at("works.ticks"), node=at("works.ticks.n"))
    impact = region(page, "Impact")
    expect(impact).to_contain_text("at least")
    impact.get_by_role("button", name="Count further").click()
    expect(impact).to_contain_text("A change reaches 1 dataset, 1,005 columns and 1 distinct query.")
    impact.get_by_role("button", name="Show 999 more").click()
    expect(impact.locator("a[title$='wide.n1004']")).to_be_attached()
    expect(impact.locator(f"a[href$='{query_id}']")).to_contain_text("sum(n)")
    send("DROP TABLE works.wide")


def test_enter_chooses_what_was_typed_last_and_more_matches_are_offered(tab, at):
    page = tab.open("graph")
    box = page.get_by_role("combobox", name="Find a table")
    box.fill("works.")
    options = page.get_by_role("listbox").get_by_role("option")
    expect(options.nth(10)).to_contain_text("More match")
    expect(options.filter(has_text="#")).to_have_count(0)
    box.fill("orders")
    expect(options.first).to_have_text("works.orderstable")
    page.keyboard.type(".quantity\n")
    expect(panel(page).get_by_role("heading").first).to_have_text("orders.quantity")


def test_back_returns_to_the_node_before(tab, at):
    page = tab.open("graph", focus=at("works.mails"))
    for table in ("works.mails", "raw.people"):
        card(page, at(table)).click()
        expect(card(page, at(table))).to_have_attribute("aria-pressed", "true")
    page.go_back()
    expect(panel(page).get_by_role("heading").first).to_have_text("works.mails")


def test_columns_of_tables_with_one_name_are_told_apart(tab, at):
    page = tab.open("graph", node=at("works.mails.email"))
    links = region(page, "Fed by").get_by_role("link")
    expect(links).to_have_count(2)
    assert sorted(links.all_inner_texts()) == ["raw.people.email", "stg.people.email"]


def test_the_keyboard_reaches_the_panel_in_a_few_stops_and_every_node_by_arrows(tab, at):
    page = tab.open("graph", node=at("works.mails.email"))
    expect(card(page, at("works.mails.email"))).to_be_visible()
    for key in ("/", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(panel(page)).to_be_focused()
    for _ in range(2):  # past React Flow's credit
        page.keyboard.press("Shift+Tab")
    expect(page.locator(".canvas")).to_be_focused()
    for key, node in [("Enter", "works.mails.email"), ("ArrowUp", "works.mails")]:
        page.keyboard.press(key)
        expect(card(page, at(node))).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.get_by_label("Columns of works.mails")).to_be_focused()
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".pill:focus")).to_have_accessible_name(re.compile("Derivation works.mails"))


def test_a_link_follows_a_column_and_its_table_through_renames(tab, send, at):
    send("CREATE TABLE works.draft AS SELECT quantity AS qty FROM works.orders")
    send("ALTER TABLE works.draft RENAME qty TO units")
    send("ALTER TABLE works.draft RENAME TO final")
    old = at("works.draft.qty")
    wait_for(lambda: "renamed_to" in tab.gateway.get("/api/v1/lineage/impact", send.tenant, node=old).json())
    assert "renamed_to" not in tab.gateway.get("/api/v1/lineage/impact", "stranger", node=old).json()
    tab.allow(404)
    page = tab.open("graph", focus=old, node=old)
    expect(card(page, at("works.final.units"))).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".scope")).to_contain_text("draft.qty has been renamed to final.units.")
