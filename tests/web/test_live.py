"""Activity and a query follow the traffic as it happens."""

from playwright.sync_api import expect

from tests.support.browser import note, region


def test_new_statements_arrive_and_older_ones_are_a_page_away(tab, send_alone):
    send_alone("SELECT 1", user_question="The first")
    page = tab.open("activity")
    expect(page.get_by_role("heading", name="The first")).to_be_visible()
    for _ in range(100):
        send_alone("SELECT 2", user_question="The rest")
    expect(page.get_by_role("button", name="Show 94 more")).to_be_visible()
    page.get_by_role("link", name="Older").click()
    expect(page.get_by_role("heading", level=2)).to_have_text(["The first"])


def test_a_write_is_followed_until_its_transaction_ends(tab, send):
    with send.connection.transaction(force_rollback=True):
        page = tab.open(f"query/{send('INSERT INTO visits VALUES (1)')}")
        expect(page.get_by_text("Uncommitted")).to_be_visible()
    expect(note(page, "This write was rolled back.")).to_be_visible()
    expect(region(page, "Details")).to_contain_text("Rolled back")
