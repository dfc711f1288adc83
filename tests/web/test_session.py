"""The page's files, signing in, themes, and what shows when there is nothing to show."""

import re

import pytest
from playwright.sync_api import expect


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


@pytest.mark.parametrize("path", ["/", "/static/app.js", "/static/layout.js", "/static/NOTICES.txt"])
def test_files_need_no_token_and_carry_a_strict_policy(gateway, path):
    response = gateway.get(path, tenant=None)
    policy = response.headers["Content-Security-Policy"]
    assert response.status_code == 200
    assert "default-src 'none'" in policy
    assert not re.search(r"unsafe|\*|https?:|data:", policy)


def test_an_unchanged_file_is_not_sent_again(tab):
    url = f"{tab.gateway.api_url}/static/app.js"
    tag = tab.page.request.get(url).headers["etag"]
    assert tab.page.request.get(url, headers={"If-None-Match": tag}).status == 304


@pytest.mark.parametrize("path", ["/static/", "/static/missing.js", "/static/%2e%2e/page.py"])
def test_nothing_else_is_served(gateway, path):
    assert gateway.get(path, tenant=None).status_code == 404


def test_a_link_signs_in_and_loses_its_token(tab):
    page = tab.page
    page.goto(f"{tab.gateway.api_url}/#token={tab.gateway.token()}")
    expect(page.get_by_text("All tenants")).to_be_visible()
    assert "token" not in page.url
    page.reload()
    page.get_by_label("Sign out").click()
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_refused_token_is_explained_and_a_shared_address_survives_it(tab):
    page = tab.page
    tab.allow(401)
    page.goto(f"{tab.gateway.api_url}/#/catalog?q=sales")
    sign_in(page, tab.gateway.token(seconds=-60))
    expect(page.get_by_role("alert")).to_contain_text("The token has expired.")
    sign_in(page, "not a token ✓")
    expect(page.get_by_role("alert")).to_contain_text("The token is not valid.")
    sign_in(page, tab.gateway.token())
    expect(page.get_by_label("Search the catalog")).to_have_value("sales")


def test_a_new_token_shows_nothing_of_the_last_one(tab, send):
    query_id = send("SELECT region FROM sales", user_question="A private question")
    page = tab.open(f"query/{query_id}")
    expect(page.get_by_role("heading", name="A private question")).to_be_visible()
    tab.allow(404)
    tab.tenant = "another"
    tab.open(f"query/{query_id}")
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()
    expect(page.get_by_text("A private question")).to_have_count(0)


def test_every_empty_view_says_what_to_do(tab):
    tab.tenant = "newcomer"
    advice = {
        "activity": "Point a client at the gateway",
        "graph": "Send a query through the gateway",
        "catalog": "It fills as queries pass",
        "nowhere": "Check the address",
    }
    for view, text in advice.items():
        expect(tab.open(view).get_by_text(text)).to_be_visible()


def test_the_page_waits_out_a_gateway_that_does_not_answer(tab):
    tab.allow(0)
    tab.page.route("**/api/**", lambda route: route.abort())
    page = tab.open("graph")
    expect(page.get_by_text("The gateway does not answer")).to_be_visible()
    page.get_by_role("link", name="Activity").click()
    expect(page.get_by_text("This page keeps trying.")).to_be_visible()
    page.unroute("**/api/**")
    expect(page.get_by_role("button", name="Live")).to_be_visible()


def test_the_theme_follows_the_system_until_one_is_chosen(tab):
    tab.page.emulate_media(color_scheme="dark")
    page = tab.open("activity")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.get_by_label("Use the light theme").click()
    page.reload()
    expect(page.get_by_label("Use the dark theme")).to_be_visible()
    expect(page.locator("html")).to_have_css("color-scheme", "light")
