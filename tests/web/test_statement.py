"""A statement's page: how it ended, its formulas, and what the database did beyond its text."""

import re
from contextlib import suppress

import psycopg
import pytest
from playwright.sync_api import expect

from tests.support.browser import card, note, region

UNSEEN_WRITE = "DELETE FROM wage_log"[::-1]


@pytest.fixture
def attempt(send):
    def attempt(sql, **labels):
        with suppress(psycopg.Error):
            send(sql, **labels)
        return send.last_id

    return attempt


def test_a_failure_gives_its_cause_in_words(tab, send, attempt):
    causes = {
        attempt("SELECT pay / 0 FROM wages"): "It divided by zero.",
        attempt("INSERT INTO wages VALUES (1)"): "a duplicate of a key",
        attempt("SELECT sqrt(-1)"): "Invalid argument for power function.",
        attempt("DO $$ BEGIN RAISE SQLSTATE 'ZZ001'; END $$"): "It raised the error ZZ001",
        attempt("SELECT team FORM wages"): "syntax error",
    }
    with send.connection.transaction(force_rollback=True):
        send("SET LOCAL statement_timeout = 200")
        causes[attempt("SELECT pg_sleep(60)")] = "It ran past its time limit"
        attempt("SELECT 'too late'")
    page = tab.open("activity", status="error")
    expect(page.locator(".cause")).to_contain_text([*causes.values(), "An earlier statement of its transaction"][::-1])

    divided, duplicate, *_, misspelt, _ = causes
    expect(tab.open(f"query/{divided}").get_by_role("alert")).to_contain_text("It divided by zero.")
    expect(page.get_by_label("Outputs")).to_contain_text("Intended resultthe statement failed")
    expect(region(page, "Details")).to_contain_text("22012 division_by_zero")
    expect(region(page, "Pinned versions")).to_contain_text("Tried to readpublic.wages")
    expect(tab.open(f"query/{duplicate}").get_by_label("Outputs")).to_contain_text("insert · not written")
    expect(region(page, "Read later by")).to_have_count(0)
    expect(note(tab.open(f"query/{misspelt}"), 'after "SELECT team FORM"')).to_be_visible()


def test_whatever_may_have_written_shows_as_rolled_back(tab, send):
    statements = [
        "SELECT note_wage()",
        f"CALL run_again('{UNSEEN_WRITE}')",
        f"DO $$ BEGIN EXECUTE reverse('{UNSEEN_WRITE}'); END $$",
        f"SELECT run_text('{UNSEEN_WRITE}')",
        "SELECT 1",
    ]
    with send.connection.transaction(force_rollback=True):
        ids = [send(sql, session_id="undone") for sql in statements]
    page = tab.open("activity", session_id="undone")
    expect(page.locator(".statement .status")).to_have_text(["OK", *["Rolled back"] * 4])
    expect(note(tab.open(f"query/{ids[0]}"), "rolled back")).to_be_visible()
    expect(region(page, "Inside the database")).to_contain_text("Would have written public.wage_log")
    expect(region(page, "Read later by")).to_have_count(0)


def test_an_output_shows_its_formula_its_view_steps_and_its_tags(tab, send):
    sql = "SELECT sum(yearly)/count(*) AS mean, max(yearly)-min(yearly), max(yearly) FROM yearly_wages"
    page = tab.open(f"query/{send(sql)}", output="mean")
    expect(page.locator(".step")).to_have_text(["sum(yearly)/count(*)", "max(yearly)-min(yearly)", "MAX"])
    expect(region(page, "Inside the database")).to_contain_text("public.yearly_wages viewyearly= (wages.pay * ?)")
    page.get_by_label("Chosen output").get_by_role("link", name="salary").click()
    expect(page.get_by_label("Name of the tag")).to_have_value("salary")


def test_triggers_functions_and_policies_show_with_what_they_wrote(tab, send, shop):
    role = f"{shop.name}_clerk"
    shop.run(f"CREATE ROLE {role}; GRANT ALL ON wages, wage_log TO {role}")
    with send.connection.transaction():
        send(f"SET LOCAL ROLE {role}")
        query_id = send("UPDATE wages SET pay = pay + 1")
    inside = region(tab.open(f"query/{query_id}"), "Inside the database")
    expect(inside).to_contain_text(f"As the role {role}")
    expect(inside).to_contain_text("public.log_wage function")
    expect(inside).to_contain_text("public.wages.own_team policy")
    expect(inside).to_contain_text("public.wages.logged triggerWrites public.wage_logby INSERT: payInferred")


def test_a_function_leads_to_the_graph_and_an_overloaded_one_to_its_overloads(tab, send, shop):
    page = tab.open(f"query/{send('SELECT note_wage(), doubled(1), doubled(team) FROM wages')}")
    region(page, "Inside the database").get_by_role("link", name="public.note_wage").click()
    expect(card(page, f"routine:postgres.{shop.name}.public.note_wage()")).to_have_attribute("aria-pressed", "true")
    page.go_back()
    region(page, "Inside the database").get_by_role("link", name="public.doubled").click()
    expect(region(page, "Matches").get_by_role("listitem")).to_have_text([re.compile(r"doubled\(")] * 2)


def test_sql_that_is_too_long_to_keep_says_how_long_it_was(tab, send):
    page = tab.open(f"query/{send('SELECT 1' + ' ' * 149_990 + '+1')}")
    expect(region(page, "SQL")).to_contain_text("Only the start of this statement is kept. It had 150,000 characters")


def test_long_lines_are_laid_out_and_deep_brackets_do_not_freeze_the_page(tab, send):
    nested = f"SELECT {'(' * 1100}1{')' * 1100}"
    page = tab.open(f"query/{send(nested)}")
    expect(region(page, "SQL").locator("code")).to_contain_text("(")
    page.get_by_label("Back").get_by_role("link", name="Activity").click()

    wide = f"SELECT {', '.join(f'pay AS pay_{number}' for number in range(20))} FROM wages"
    tab.open(f"query/{send(wide)}")
    expect(region(page, "SQL").locator("code")).to_have_text(re.compile(r"\n  pay AS pay_7,\n"))
