"""A gateway that has had no traffic, whose login is no superuser. What the page prints is run as it stands."""

import shlex

import pytest
from playwright.sync_api import expect

from tests.support import engines
from tests.support.browser import region
from tests.support.gateway import run_cli, running_gateway


@pytest.fixture(scope="module")
def site(postgres15, tmp_path_factory):
    login = engines.unique_name("gateway")
    with engines.fresh_database(postgres15) as database:
        database.run(f"CREATE ROLE {login} LOGIN PASSWORD 'secret'")
        database.run(f'CREATE TABLE "Big Parts" (id int PRIMARY KEY); GRANT SELECT ON "Big Parts" TO {login}')
        url = postgres15.url(database.name, login, "secret")
        with running_gateway(tmp_path_factory.mktemp("first"), url) as gateway:
            yield database, gateway
    engines.Database(postgres15, "postgres").run(f"DROP ROLE {login}")


@pytest.fixture
def tab(chromium, site):
    with chromium.open_tab(site[1], "default") as tab:
        yield tab


def test_a_first_visit_shows_the_schema_and_a_statement_that_works(tab):
    page = tab.open("activity")
    expect(region(page, "The schema that the gateway has read")).to_contain_text("public.Big Parts")
    with tab.gateway.connect() as connection:
        connection.execute(page.locator(".command").inner_text())
    expect(page.get_by_role("heading", name="What is in it?")).to_be_visible()


def test_a_table_without_stamps_gets_a_command_that_works(tab, site):
    database, _ = site
    page = tab.open("row")
    expect(page.locator(".command")).to_contain_text("stamp TABLE")
    page.get_by_label("Find a table").fill("parts")
    region(page, "Tables without stamps").get_by_role("link").click()
    command = page.locator(".command", has_text="Big Parts").inner_text()
    _, *arguments = shlex.split(command.replace(f"postgresql://OWNER@HOST/{database.name}", database.url))
    run_cli(*arguments, check=True)
    page.reload()
    expect(page.get_by_role("form", name="public.Big Parts")).to_be_visible()
    expect(page.locator(".command")).to_have_count(0)
