"""Routines and triggers in the graph, through a real gateway, and the graph's answers in every interface."""

import asyncio
import json

import pytest
from mcp import Client as McpClient

from gateway.api.mcp import create_server
from gateway.wiring import open_existing_service
from lineage import label
from tests.support.engines import fresh_database
from tests.support.gateway import running_gateway
from tests.support.waiting import wait_for

SCHEMA = """
CREATE TABLE rates (rate numeric, spare numeric, unused numeric);
CREATE TABLE orders (id int, amount numeric);
CREATE TABLE totals (total numeric, ceiling numeric);
CREATE FUNCTION converted(value numeric) RETURNS numeric LANGUAGE sql AS 'SELECT value * rate FROM rates';
CREATE PROCEDURE roll_up() LANGUAGE plpgsql AS $$
BEGIN INSERT INTO totals SELECT sum(amount), max(id) FROM orders; END $$;
CREATE TABLE customers (email text, name text, touched timestamptz);
CREATE TABLE vendors (email text, touched timestamptz);
CREATE TABLE audit (address text);
CREATE FUNCTION log_email() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO audit VALUES (NEW.email); RETURN NEW; END $$;
CREATE TRIGGER logged AFTER UPDATE ON customers FOR EACH ROW EXECUTE FUNCTION log_email();
CREATE TRIGGER logged AFTER UPDATE ON vendors FOR EACH ROW EXECUTE FUNCTION log_email();
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN IF NEW.email <> OLD.email THEN NEW.touched := now(); END IF; RETURN NEW; END $$;
CREATE TRIGGER touched BEFORE UPDATE ON customers FOR EACH ROW EXECUTE FUNCTION touch();
CREATE TRIGGER touched BEFORE UPDATE ON vendors FOR EACH ROW EXECUTE FUNCTION touch();
CREATE TABLE members (login text, team int, spare int);
CREATE TABLE bills (id int PRIMARY KEY, team int, state text, net int, gross int GENERATED ALWAYS AS (net * 2) STORED);
CREATE TABLE bill_lines (bill int CONSTRAINT owned REFERENCES bills ON DELETE CASCADE);
CREATE TABLE states (state text);
CREATE POLICY own ON bills USING (team IN (SELECT team FROM members WHERE login = current_user));
CREATE RULE noted AS ON UPDATE TO bills DO ALSO INSERT INTO states VALUES (NEW.state);
"""


class Site:
    def __init__(self, database, gateway):
        self.gateway, self.client, self.connection = gateway, gateway.client(), gateway.connect()
        self.prefix = f"postgres.{database.name}.public."

    def run(self, sql, **labels):
        self.connection.execute(label(sql, **labels))
        return self.connection.info.parameter_status("lineage.query_id")

    def short(self, node):
        return node.replace(self.prefix, "").partition("#")[0]

    def reached(self, node, walk="impact", **options):
        """Each node, with whether it is indirect."""
        reply = getattr(self.client, walk)(node, **options)
        return {self.short(each["id"]): each["indirect"] for each in reply["nodes"][1:]}


@pytest.fixture(scope="module")
def site(postgres15, tmp_path_factory):
    with fresh_database(postgres15) as database:
        database.run(SCHEMA)
        with running_gateway(tmp_path_factory.mktemp("routines"), database.url) as gateway:
            site = Site(database, gateway)
            with site.client, site.connection:
                site.run("SELECT 1")
                wait_for(lambda: len(site.client.catalog(type="routine")["results"]) == 4, "the routines")
                yield site


def test_a_procedure_is_in_the_graph_column_by_column_before_any_call(site):
    assert site.reached("orders.amount") == {
        "routine:roll_up()": False,
        "column:totals.total": False,
        "dataset:totals": False,
    }
    assert {"routine:roll_up()", "column:orders.id"} <= site.reached("totals.ceiling", "provenance").keys()
    edges = site.client.provenance("roll_up")["edges"]
    assert {(edge["inferred"], edge["evidence"]["definition_only"]) for edge in edges} == {(True, True)}


def test_a_trigger_leads_to_what_it_writes_and_not_to_its_other_tables(site):
    columns = {node: indirect for node, indirect in site.reached("customers.email").items() if "column" in node}
    assert columns.keys() == {"column:audit.address", "column:customers.touched"}
    assert columns["column:audit.address"] is False
    assert site.reached("customers").keys() == {"routine:log_email()", "routine:touch()", "dataset:audit"}
    assert site.reached("customers.name") == {}
    site.run("UPDATE vendors SET email = lower(email)")
    site.run("SELECT email FROM vendors", user_question="Vendors?")
    assert not {"dataset:vendors", "question:Vendors?"} & site.reached("customers").keys()
    site.run("DROP TRIGGER logged ON vendors")
    wait_for(lambda: "column:audit.address" not in site.reached("vendors.email"), "the trigger to go")
    assert "column:audit.address" in site.reached("vendors.email", historical=True)
    assert "column:audit.address" in site.reached("customers.email")


def test_the_callers_of_a_replaced_function_follow_it_without_running_again(site):
    site.run("CREATE TABLE priced AS SELECT converted(id) AS price FROM orders")
    site.run("SELECT converted(1)", user_question="Rate?")
    assert [site.reached("rates.rate")[node] for node in ("column:priced.price", "question:Rate?")] == [False, False]
    assert {"routine:converted(numeric)", "column:rates.rate"} <= site.reached("priced.price", "provenance").keys()
    site.run(
        "CREATE OR REPLACE FUNCTION converted(value numeric) RETURNS numeric RETURN (SELECT value * spare FROM rates)"
    )
    wait_for(lambda: site.reached("rates.spare"), "the new body")
    assert site.reached("rates.rate") == {}
    assert {"dataset:priced", "question:Rate?"} <= site.reached("rates.spare").keys()
    assert "column:priced.price" in site.reached("rates.rate", historical=True)
    site.run("DROP FUNCTION converted")
    wait_for(lambda: not site.reached("rates.spare"), "the function to go")
    assert [node["historical"] for node in site.client.catalog("converted", type="routine")["results"]] == [True]


def test_the_past_and_the_blind_spots_reach_the_commands_and_the_tools(site):
    site.run("CREATE TABLE copied AS SELECT unused FROM rates")
    site.run("DROP TABLE copied")
    site.run(
        "CREATE PROCEDURE anything(text) LANGUAGE plpgsql AS"
        " $$ BEGIN EXECUTE $1 || (SELECT max(name) FROM customers); END $$"
    )
    wait_for(lambda: site.client.impact("rates.unused")["blind_spots"], "the procedure")
    [spot] = site.client.impact("rates.unused")["blind_spots"]
    assert (spot["code"], site.short(spot["node"])) == ("dynamic_sql", "routine:anything(text)")

    gateway = site.gateway
    shown = gateway.cli("impact", "rates.unused", "--historical").stdout
    assert "copied.unused  (historical)" in shown
    assert "anything(text)  dynamic_sql" in shown
    remote = gateway.cli("impact", "rates.unused", "--json", "--url", gateway.api_url, "--token", gateway.token())
    assert json.loads(remote.stdout) == site.client.impact("rates.unused")

    async def call(**arguments):
        with open_existing_service(gateway.settings) as service:
            async with McpClient(create_server(service, lambda _: service.viewer("*"), "")) as client:
                return (
                    await client.call_tool("impact_analysis", {"node": "rates.unused", **arguments})
                ).structured_content

    now, past = asyncio.run(call(since="2020-01-01")), asyncio.run(call(historical=True))
    assert (now["nodes"], now["blind_spots"], now["pending"]) == ([], [spot], 0)
    assert [*map(site.short, past["nodes"][0]["formerly_via"])] == ["column:rates.unused"]


def test_since_filters_an_impact_and_an_unsupported_filter_is_refused(site):
    site.run("SELECT ceiling FROM totals", user_question="Ceiling?")
    assert [len(site.reached("totals.ceiling", since=year)) for year in ("2020-01-01", "2999-01-01")] == [1, 0]
    for parameters in ({"since": "soon"}, {"user_id": "zoe"}):
        assert site.gateway.get("/api/v1/lineage/impact", node="totals.ceiling", **parameters).status_code == 400


def definitions(site, node):
    return {(each["kind"], site.short(each["name"])) for each in site.client.impact(node)["definitions"]}


def test_the_logic_of_a_table_is_in_an_impact_before_any_statement(site):
    policy, rule = ("policy", "public.bills.own"), ("rule", "public.bills.noted")
    key = ("foreign_key", "public.bill_lines.owned")
    expected = {
        "members.login": {policy},
        "members.spare": set(),
        "bills.team": {policy},
        "bills.state": {rule},
        "states.state": {rule},
        "bills.net": {("generated_column", "public.bills.gross")},
        "bills.id": {key, ("unique_key", "public.bills(id)")},
        "bill_lines.bill": {key},
        "totals.total": {("procedure", "roll_up()")},
    }
    wait_for(lambda: definitions(site, "members.login"), "the policy")
    assert {node: definitions(site, node) for node in expected} == expected
    assert (
        site.reached("bills.net")["column:bills.gross"] is site.reached("bills.state")["column:states.state"] is False
    )
    assert "policy  public.bills.own" in site.gateway.cli("impact", "members.login").stdout


def test_what_was_inferred_from_a_rule_or_a_key_ends_with_it(site):
    site.run("UPDATE bills SET team = 1")
    site.run("DELETE FROM bills")
    assert "dataset:bill_lines" in site.reached("bills")
    site.run("DROP RULE noted ON bills; DROP POLICY own ON bills; ALTER TABLE bill_lines DROP CONSTRAINT owned")
    wait_for(lambda: not definitions(site, "bill_lines.bill"), "the key to go")
    assert definitions(site, "members.login") == definitions(site, "bills.state") == set()
    assert not {"dataset:states", "dataset:bill_lines"} & site.reached("bills").keys()
    assert site.reached("bills.state") == {}
    assert "column:states.state" in site.reached("bills.state", historical=True)
