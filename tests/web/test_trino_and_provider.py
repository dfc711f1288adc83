"""A gateway in front of Trino, whose readers sign in with an identity provider's tokens."""

import time

import jwt
import pytest
import trino
from playwright.sync_api import expect

from lineage import label
from tests.support.browser import region
from tests.support.gateway import running_gateway
from tests.support.provider import KEYS, running_provider

BY_REGION = """SELECT r_name, count(*) * 2 AS doubled, max(n_nationkey) AS last
FROM nation JOIN region ON r_regionkey = n_regionkey GROUP BY r_name"""


@pytest.fixture(scope="module")
def gateway(trino_server, tmp_path_factory):
    with running_provider() as provider:
        config = f'[jwt]\njwks_url = "{provider.keys_url}"\nissuer = "idp"\naudience = "lineage"\ntenant_claim = "org"'
        with running_gateway(tmp_path_factory.mktemp("web"), trino=trino_server.url(), config=config) as gateway:
            yield gateway


@pytest.fixture(scope="module")
def send(gateway):
    """Gives Trino's own id of the query."""

    def send(sql, **labels):
        with gateway.connect_trino(catalog="tpch", schema="tiny") as connection:
            cursor = connection.cursor()
            try:
                cursor.execute(label(sql, **labels)).fetchall()
            except trino.exceptions.TrinoUserError as error:
                return error.query_id
            return cursor.query_id

    send.tenant = "default"
    return send


def issued(signer="first", **claims):
    claims = {"iss": "idp", "aud": "lineage", "org": "default", "exp": time.time() + 3600, **claims}
    return jwt.encode(claims, *KEYS[signer], {"kid": signer})


def test_a_trino_record_opens_by_trinos_id(tab, send):
    page = tab.open(f"query/{send(BY_REGION, user_question='Nations by region?')}")
    expect(page.get_by_role("heading", level=1)).to_have_text("Nations by region?")
    expect(page.get_by_label("Outputs")).to_contain_text("returned to the client")
    expect(page.get_by_label("Source columns").get_by_role("heading")).to_have_text(["tiny.region", "tiny.nation"])
    expect(page.locator(".step")).to_have_text(["", "count(*) * ?", "MAX"])
    expect(region(page, "Details")).to_contain_text("trino / tpch")
    expect(region(page, "What shapes the rows")).to_contain_text("nation.n_regionkey")


def test_a_rows_field_is_named(tab, send, trino_server, trino_schema):
    row = "CAST(ROW('Oslo', 1) AS ROW(city varchar, zip int))"
    trino_server.run(f"CREATE TABLE memory.{trino_schema}.homes AS SELECT {row} AS address")
    page = tab.open(f"query/{send(f'SELECT address.city FROM memory.{trino_schema}.homes')}", output="city")
    expect(page.get_by_label("Source columns").locator(".column")).to_have_text(["address.city"])
    expect(page.get_by_label("Chosen output")).to_contain_text("address.city")


def test_trinos_errors_are_said_in_words(tab, send):
    causes = {
        "SELECT 1 / (n_nationkey - n_nationkey) FROM nation": "It divided by zero.",
        "SELECT missing FROM nation": "It names a column that does not exist.",
        "SELECT n_name FORM nation": "Its SQL has a syntax error.",
        "SELECT n_name FROM nation ORDER BY 9": "Invalid column reference.",
    }
    divided, *_ = [send(sql) for sql in causes]
    page = tab.open("activity", status="error")
    expect(page.locator(".cause")).to_have_text([*causes.values()][::-1])
    expect(tab.open(f"query/{divided}").get_by_role("alert")).to_contain_text("It divided by zero.")
    expect(region(page, "Details")).to_contain_text("ErrorDIVISION_BY_ZERO")


def test_a_providers_token_signs_in_as_its_person_and_a_wrong_one_is_explained(tab, send):
    send("SELECT 1", user_question="Anyone there?")
    tab.allow(401)
    page = tab.page
    page.goto(tab.gateway.api_url)

    def sign_in(token):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")

    for token, cause in [(issued(aud="other"), "for another audience"), (issued("second"), "by an unknown key")]:
        sign_in(token)
        expect(page.get_by_role("alert")).to_contain_text(cause)
    sign_in(f"Bearer {issued(email='zoë@example.org', tenant_id='of the provider')}")
    expect(page.get_by_role("heading", name="Anyone there?")).to_be_visible()
    expect(page.get_by_title("Whose token this is")).to_have_text("zoë@example.org")
