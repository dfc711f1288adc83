"""Activity credits each statement to its sender, says what it leaves out, and keeps its place."""

import re
from datetime import datetime, timedelta

import psycopg
import pytest
from playwright.sync_api import expect

from tests.support.browser import note


@pytest.fixture(scope="module", autouse=True)
def traffic(send):
    with pytest.raises(psycopg.errors.DivisionByZero):
        send("SELECT 1 / 0", session_id="long", user_question="An early one")
    for number in range(130):
        send(f"SELECT {number}", user_question=f"Filler {number}", agent_pipeline="filler")
    send("SELECT 'late'", session_id="long", user_question="A late one")
    for agent in ("first", "second"):
        send(f"SELECT '{agent}'", user_question="Shared", agent_pipeline=agent)
    for answer in ("one", "one", "two"):
        send("SELECT holder FROM badges", user_question="Who?", answer_id=answer, user_id=f"asker of {answer}")


def thread(page, question):
    return page.get_by_role("article").filter(has=page.get_by_role("heading", name=question, exact=True))


def test_each_statement_is_under_its_own_agent_and_answer(tab):
    page = tab.open("activity")
    expect(thread(page, "Shared").get_by_role("listitem")).to_have_text(
        [re.compile(f"^{agent}SELECT '{agent}'") for agent in ("second", "first")]
    )
    expect(thread(page, "Who?")).to_contain_text(["asker of two", "asker of one"])
    expect(thread(page, "Who?").last.locator(".statement")).to_have_count(2)

    page.get_by_label("Tag", exact=True).fill("staff")
    expect(page.locator(".statement")).to_have_count(3)
    page.get_by_role("combobox", name="Person").fill("asker of two")
    expect(page.locator(".statement")).to_have_count(1)
    page.get_by_label("Tag", exact=True).fill("staf")
    expect(note(page, "Nothing has the tag staf. Did you mean: staff")).to_be_visible()


def test_a_question_that_is_asked_again_days_later_stands_apart(tab):
    def days_apart(route):
        reply = route.fetch().json()
        earlier = reply["queries"][-1]
        earlier["timestamp"] = (datetime.fromisoformat(earlier["timestamp"]) - timedelta(days=3)).isoformat()
        route.fulfill(json=reply | {"pending": 7})

    tab.page.route("**/lineage/queries?*", days_apart)
    page = tab.open("activity", q="Shared", paused=1)
    expect(thread(page, "Shared")).to_contain_text(["second", "first"])
    expect(note(page, "7 statements may be missing")).to_be_visible()


def test_a_session_that_goes_on_on_another_page_says_so(tab):
    page = tab.open("activity")
    session = page.locator(".group", has_text="Session long")
    expect(session).to_contain_text("1 more statement is not shown here, of which 1 failed.")
    session.get_by_role("link", name="Show the whole session").click()
    expect(page.locator(".statement")).to_contain_text(["'late'", "It divided by zero."])
    expect(page.locator(".statement", has_text="Failed").locator(".badge")).to_have_count(0)


def test_the_dates_follow_the_address_and_old_rows_are_never_called_live(tab):
    page = tab.open("activity", since="2020-01-02T03:04", q="Shared")
    local = "time => new Date(time - new Date(time).getTimezoneOffset() * 60000).toJSON().slice(0, 16)"
    expect(page.get_by_label("From")).to_have_value(page.evaluate(local, 1577934240000))
    expect(page.get_by_role("button", name="Live")).to_be_visible()

    page.route("**/lineage/queries?*", lambda route: None)  # Nothing answers.
    expect(page.get_by_role("button", name="Not updating")).to_be_visible()
    expect(note(page, "This may be out of date.")).to_be_visible()

    page.evaluate("location.hash = '#/activity?since=2021-01-02T03:04:00Z'")
    expect(page.get_by_label("From")).to_have_value(page.evaluate(local, 1609556640000))
    expect(page.get_by_text("Loading activity…")).to_be_visible()
    expect(page.locator(".statement")).to_have_count(0)


def test_coming_back_from_a_statement_finds_the_same_place(tab):
    page = tab.open("activity", agent="filler")
    page.get_by_role("link", name="Older").click()
    row = thread(page, "Filler 3").locator(".statement")
    row.focus()
    address = page.url
    back = page.get_by_label("Back").get_by_role("link", name="Activity")
    for come_back in (back.click, page.go_back, lambda: (page.reload(), back.click())):
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("Filler 3")
        come_back()
        expect(row).to_be_in_viewport()
        expect(row).to_be_focused()
        assert page.url == address


def test_signing_out_leaves_no_filters_for_the_next_tenant(tab):
    page = tab.open("activity", q="Shared")
    page.get_by_label("Sign out").click()
    page.get_by_label("Token").fill(tab.gateway.token("another"))
    page.keyboard.press("Enter")
    expect(page.get_by_label("Search questions")).to_have_value("")
    assert "Shared" not in page.url


def test_a_link_whose_token_is_cut_leaves_the_session_alone(tab):
    tab.allow(401)
    page = tab.open("activity")
    expect(thread(page, "Shared")).to_be_visible()
    page.goto(f"{tab.gateway.api_url}/#/activity?q=late&token={tab.gateway.token()[:-9]}")
    expect(page.get_by_role("alert")).to_contain_text("token was not used. The token is not valid.")
    page.reload()
    expect(page.locator(".statement")).to_contain_text(["'late'"])
    expect(page.get_by_role("banner")).to_contain_text(tab.tenant)
