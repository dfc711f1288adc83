"""Who received some data, and what a migration would break."""

import csv
import re
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.browser import expect_to_fit, note, region

READS = 60


@pytest.fixture(scope="module", autouse=True)
def traffic(send):
    send("CREATE TABLE call_list AS SELECT phone FROM patients", user_id="omar", agent_pipeline="exporter")
    send("SELECT count(*) FROM patients WHERE phone > ''", consumer="dashboard:Wards")
    send("SELECT amount FROM forecast()")
    for _ in range(READS):
        send("SELECT phone FROM call_list", user_id="zoe", agent_pipeline="caller", user_question="<b>Whom</b> next?")


def test_an_audit_by_keyboard_gives_a_chart_recipients_a_table_and_a_file(tab):
    page = tab.open("audit")
    page.get_by_label("What to audit").select_option("Tag")
    page.get_by_label("Name of the tag").fill("#health")
    page.keyboard.press("Enter")
    expect(page.locator(".tally dd")).to_have_text([str(READS), "1", "1"])
    expect(region(page, "Who").get_by_role("link")).to_contain_text(["zoe through caller", "Wards", "omar"])
    expect(note(page, "Only the statements of your own tenant")).to_be_visible()
    expect(note(page, "forecast()")).to_be_visible()
    rows = region(page, "Accesses").locator("tbody tr")
    expect(rows.first).to_contain_text("<b>Whom</b> next? Returnedpublic.patients.phonethrough public.call_list.phone")
    page.get_by_role("link", name="Older").press("Enter")
    page.reload()
    expect(region(page, "Accesses")).to_contain_text("51 to 62 of 62")
    expect(rows.last).to_contain_text("Copied")

    bars = page.get_by_label("Statements over time").get_by_role("link")
    labels = bars.evaluate_all("bars => bars.map(bar => bar.ariaLabel)")
    assert sum(map(int, re.findall(r"(\d+) returned", " ".join(labels)))) == READS
    expect_to_fit(page, 360)

    page.get_by_label("Access", exact=True).select_option("Copied")
    expect(rows).to_have_count(1)
    bars.press("Enter")
    expect(page.get_by_label("From")).not_to_have_value("")
    expect(rows).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").press("Enter")
    saved = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [(row["user_id"], row["how"]) for row in saved if not row["blind_spot"]] == [("omar", "copied")]


def test_an_audit_that_is_cut_or_names_nothing_says_so_and_offers_the_way_on(tab):
    def small_pages(route):
        route.continue_(url=route.request.url.replace("limit=1000", "limit=10"))

    tab.allow(404)
    tab.page.route("**/v1/audit?*", small_pages)
    page = tab.open("audit", column="patients.phoen")
    page.get_by_role("link", name="public.patients.phone").click()
    expect(page.get_by_text("This is only the latest 50 accesses.")).to_be_visible()
    expect(page.locator(".tally dd").first).to_have_text("50+")
    page.get_by_role("link", name="Load more").click()
    expect(page.locator(".tally dd").first).to_have_text(str(READS))

    region(page, "Who").get_by_role("link", name="omar").click()
    expect(page.locator(".tally dd")).to_have_text(["0", "1", "0"])
    page.get_by_role("link", name="Person omar").click()
    expect(page.locator(".tally dd").first).to_have_text("50+")


def test_time_before_the_records_does_not_pass_for_time_without_access(tab):
    page = tab.open("audit", tag="health", since="2020-01-01T00:00Z", until="2020-02-01T00:00Z")
    expect(page.get_by_text("No access was found")).to_be_visible()
    expect(note(page, "This period starts before that")).to_be_visible()
    tab.open("audit", tag="health", since="2020-01-01T00:00Z")
    expect(region(page, "Over time")).to_contain_text("The shaded time is before the records begin.")
    tab.open("audit", tag="health", since="2999-01-01T00:00Z")
    expect(page.get_by_text("No access was found")).to_be_visible()
    expect(note(page, "This period starts before that")).to_have_count(0)


def test_the_arrows_move_among_a_charts_bars(tab):
    def on_two_days(route):
        reply = route.fetch().json()
        latest = datetime.fromisoformat(reply["accesses"][0]["timestamp"])
        for access in reply["accesses"]:
            access["timestamp"] = (latest - timedelta(days=3 if access["how"] == "copied" else 0)).isoformat()
        route.fulfill(json=reply)

    tab.page.route("**/v1/audit?*", on_two_days)
    page = tab.open("audit", tag="health")
    page.get_by_role("button", name="Download CSV").focus()
    for key, counts in [("Tab", f"{READS} returned, 1 used"), ("ArrowLeft", "1 copied"), ("ArrowRight", "1 used")]:
        page.keyboard.press(key)
        expect(page.locator(".readout")).to_contain_text(counts)


def test_a_check_says_what_breaks_where_and_whom_to_tell(tab):
    migration = "-- Tidy up\nALTER TABLE call_list DROP COLUMN phone;"
    page = tab.open("check")
    box = page.get_by_label("Migration")
    box.fill(migration)
    box.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("1 thing would break.", timeout=120_000)
    expect(note(page, "blind spot")).to_be_visible()
    expect(region(page, "Whom to tell")).to_contain_text("PeoplezoeAgentscaller")
    page.get_by_role("button", name="Line 2").press("Enter")
    assert box.evaluate("box => box.value.slice(box.selectionStart, box.selectionEnd)") == migration.splitlines()[1]
    expect_to_fit(page, 360)

    region(page, "Breaks").get_by_role("link", name="SELECT phone FROM call_list").click()
    expect(region(page, "Details")).to_contain_text("zoe")
    page.go_back()
    expect(box).to_have_value(migration)
    expect(region(page, "Breaks")).to_be_visible()
    box.press("/")
    expect(page.get_by_text("You have changed it since the check below.")).to_be_visible()


def test_a_long_migration_that_is_refused_keeps_its_text_and_names_the_line(tab):
    tab.allow(400)
    migration = f"-- {'long ' * 4000}\n\\i other.sql"
    page = tab.open("check")
    page.get_by_label("Migration").fill(migration)
    page.get_by_role("button", name="Check").click()
    expect(page.get_by_role("alert")).to_contain_text("Show line 2", timeout=120_000)
    expect(note(page, "too long for an address")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Migration")).to_have_value(migration)
