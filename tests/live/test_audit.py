"""Tags, audits and alerts, through a real gateway."""

import csv
import io
import json
from itertools import count

import httpx
import psycopg
import pytest

from lineage import label
from lineage_client.errors import BadParameter, NotFound
from tests.support.engines import fresh_database, unique_name
from tests.support.gateway import running_gateway
from tests.support.receivers import HttpReceiver
from tests.support.waiting import wait_for

SCHEMA = """
CREATE TABLE customers (id int, name text, email text);
COMMENT ON COLUMN customers.email IS 'Where we write to (#pii), see https://wiki/crm#emails';
INSERT INTO customers VALUES (1, 'Ann', 'ann@example.com'), (2, 'Bo', 'bo@example.com');
CREATE VIEW contacts AS SELECT id, lower(email) AS address FROM customers;
CREATE VIEW masked AS SELECT md5(email) AS digest, email AS raw FROM customers;
CREATE VIEW tally AS SELECT count(email) AS n FROM customers;
CREATE MATERIALIZED VIEW frozen AS SELECT address FROM contacts;
CREATE TABLE changes (old_value text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN INSERT INTO changes VALUES (OLD.email); RETURN NEW; END $$;
CREATE TRIGGER noted AFTER UPDATE ON customers FOR EACH ROW EXECUTE FUNCTION note();
CREATE FUNCTION email_of(who int) RETURNS text LANGUAGE sql AS 'SELECT email FROM customers WHERE id = who';
CREATE FUNCTION run(query text) RETURNS text LANGUAGE plpgsql AS
    $$ DECLARE found text; BEGIN EXECUTE query INTO found; RETURN found; END $$;
CREATE TABLE logins (email text, folded text GENERATED ALWAYS AS (lower(email)) STORED);
INSERT INTO logins VALUES ('Ann@example.com');
CREATE TABLE wages AS SELECT 1 AS id, 100 AS amount;
GRANT CREATE ON SCHEMA public TO PUBLIC;
GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC;
"""
CONFIG = """
[tenants.logins]
{guest} = "guests"

[graph.datasets."{public}.masked".columns.digest]
clear_tags = ["pii"]

[graph.datasets."{public}.hashed"]
clear_tags = ["PII"]

[graph.datasets."{public}.wages"]
tags = ["payroll"]

[[alerts]]
name = "wages"
tag = "payroll"
except_logins = ["{guest}"]
webhook = "{webhook}/services/secret-path"
gather_seconds = 1
"""
_sessions = count()


@pytest.fixture(scope="module")
def webhook():
    with HttpReceiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def gateway(postgres15, webhook, tmp_path_factory):
    with fresh_database(postgres15) as database:
        guest, public = unique_name("guest"), f"postgres.{database.name}.public"
        database.run(f"{SCHEMA}; CREATE ROLE {guest} LOGIN PASSWORD 'guest'")
        config = CONFIG.format(guest=guest, public=public, webhook=webhook.url)
        with running_gateway(tmp_path_factory.mktemp("audit"), database.url, config=config) as gateway:
            gateway.guest, gateway.public = guest, public
            yield gateway


class Sender:
    """Its statements have a session of their own, so that a test's audit shows no other test's."""

    def __init__(self, gateway, connection, client):
        self.gateway, self.connection, self.client = gateway, connection, client
        self.session = f"s{next(_sessions)}"

    def __call__(self, sql, **labels):
        self.connection.execute(label(sql, session_id=self.session, **labels))
        return self.connection.info.parameter_status("lineage.query_id")

    def failing(self, sql):
        with pytest.raises(psycopg.Error):
            self(sql)
        return self.connection.info.parameter_status("lineage.query_id")

    def audit(self, **parameters):
        subject = {} if {"tag", "column"} & parameters.keys() else {"column": "customers.email"}
        return self.client.audit(session_id=self.session, **subject, **parameters)

    def accesses(self, **parameters):
        """For each statement: how, and through which columns."""
        return {
            each["query_id"]: " ".join([each["how"], *(self.short(name) for name in each["through"])])
            for each in self.audit(**parameters)["accesses"]
        }

    def inherited(self, node):
        node_type, name = node.split(":")
        found = self.client.neighbourhood(f"{node_type}:{self.gateway.public}.{name}")["nodes"][0]
        return [(each["tag"], self.short(each["from"])) for each in found["inherited_tags"]]

    def short(self, name):
        return name.replace(f"{self.gateway.public}.", "") if name else "None"


@pytest.fixture
def send(gateway):
    with gateway.connect() as connection, gateway.client() as client:
        yield Sender(gateway, connection, client)


@pytest.fixture
def guest(gateway):
    with gateway.connect(user=gateway.guest, password="guest") as connection, gateway.client("guests") as client:
        yield Sender(gateway, connection, client)


@pytest.mark.parametrize(
    ("sql", "access"),
    [
        ("SELECT upper(email) FROM customers", "returned"),
        ("SELECT c FROM customers c", "returned"),
        ("SELECT address FROM contacts", "returned contacts.address"),
        ("SELECT email_of(1)", "returned"),
        ("DO $$ BEGIN RAISE NOTICE '%', email_of(1); END $$", "returned"),
        ("DO $$ BEGIN RAISE NOTICE '%', (SELECT count(email) FROM customers); END $$", "used"),
        ("SELECT * FROM frozen", "returned contacts.address frozen.address"),
        ("SELECT count(email) || max(email) FROM customers", "returned"),
        ("SELECT count(email)::text FROM customers UNION SELECT email FROM customers", "returned"),
        ("SELECT name FROM customers WHERE email LIKE 'a%'", "used"),
        ("SELECT count(DISTINCT email) + 1 FROM customers", "used"),
        ("SELECT string_agg(name, ',' ORDER BY email) FILTER (WHERE email > '') FROM customers", "used"),
        ("SELECT string_agg(name, email ORDER BY id) FILTER (WHERE id > 0) FROM customers", "returned"),
        ("SELECT mode() WITHIN GROUP (ORDER BY email) FROM customers", "returned"),
        ("SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY email) FROM customers", "returned"),
        ("EXPLAIN ANALYZE SELECT email FROM customers", "used"),
        ("SELECT n FROM tally", "used"),
        ("SELECT rank() OVER (ORDER BY email) FROM customers", "used"),
        ("CREATE TEMP TABLE mine AS SELECT email FROM customers", "copied"),
        ("UPDATE customers SET name = name", "copied"),
        ("SELECT name FROM customers", None),
        ("SELECT id FROM contacts", None),
        ("EXPLAIN SELECT email FROM customers", None),
    ],
)
def test_values_count_and_carry_their_tags_but_filters_and_counts_do_not(send, sql, access):
    query_id = send(sql)
    assert send.accesses() == send.accesses(tag="PII") == ({query_id: access} if access else {})
    tags = ["pii"] if access and access != "used" else []
    assert send.client.query(query_id)["tags"] == tags
    listed = send.client.queries(session_id=send.session, tag="pii")["queries"]
    assert [each["tags"] for each in listed] == ([tags] if tags else [])


def test_outputs_nodes_search_results_and_answers_have_inherited_tags(send):
    record = send.client.query(send("CREATE TABLE leads AS SELECT id, address FROM contacts", answer_id="a"))
    for outputs in (record["column_lineage"], record["writes"][0]["column_lineage"]):
        assert [output["tags"] for output in outputs] == [[], ["pii"]]
    assert send.client.answer("a")["tags"] == ["pii"]
    origin = [("pii", "column:customers.email")]
    for node in ("column:leads.address", "dataset:leads", "dataset:contacts", "dataset:frozen"):
        assert send.inherited(node) == origin
    wait_for(lambda: send.inherited("column:changes.old_value") == origin, "the trigger's definition")
    assert send.inherited("column:leads.id") == send.inherited("column:tally.n") == []
    assert send.inherited("column:customers.email") == []
    assert send.inherited("column:wages.amount") == [("payroll", "dataset:wages")]
    for hit in (send.client.catalog("leads", type="dataset")["results"][0], send.client.find("leads")["results"][0]):
        assert [each["tag"] for each in hit["inherited_tags"]] == ["pii"]


def test_clear_tags_stops_a_tag_and_not_the_audit_of_a_column(send):
    copied = send("CREATE TABLE hashed AS SELECT md5(email) AS digest FROM customers")
    send("CREATE TABLE digests AS SELECT digest FROM masked")
    cleared = [send(f"SELECT digest FROM {table}") for table in ("masked", "hashed", "digests")]
    mixed = send("SELECT digest || raw FROM masked")
    assert send.accesses(tag="pii") == {copied: "copied", mixed: "returned masked.raw"}
    assert [send.client.query(each)["tags"] for each in cleared] == [[], [], []]
    assert send.inherited("dataset:hashed") == send.inherited("column:masked.digest") == []
    assert set(cleared) < send.accesses(how="returned").keys()


def test_a_read_counts_only_while_its_table_held_the_data(send):
    send("CREATE TABLE stage AS SELECT name AS x FROM customers")
    send("SELECT x FROM stage")
    expected = {send("INSERT INTO stage SELECT email FROM customers"): "copied"}
    expected[send("SELECT x FROM stage")] = "returned stage.x"
    expected[send("CREATE TABLE mart AS TABLE stage")] = "copied stage.x"
    send("TRUNCATE stage; INSERT INTO stage SELECT name FROM customers")
    send("CREATE TABLE clean AS TABLE stage")
    send("SELECT x FROM clean")
    send("ALTER TABLE mart RENAME TO report; ALTER TABLE report RENAME x TO y; DROP TABLE stage")
    expected[send("SELECT y FROM report")] = "returned stage.x report.y"
    send("DROP TABLE report; CREATE TABLE report AS SELECT name AS y FROM customers")
    send("SELECT y FROM report")
    assert send.accesses() == expected
    assert send.inherited("dataset:report") == []


def test_a_rename_carries_the_history_and_leaves_the_name_to_another_table(send):
    send("CREATE TABLE staff AS SELECT 'x' AS phone")
    send("CREATE VIEW phones AS SELECT phone FROM staff")
    before = send("SELECT phone FROM staff")
    send("ALTER TABLE staff RENAME TO people; ALTER TABLE people RENAME phone TO mobile")
    send("CREATE TABLE staff AS SELECT 'y' AS phone")
    send("SELECT phone FROM staff")
    after = {send("SELECT mobile FROM people"), send("SELECT phone FROM phones")}
    assert send.accesses(column="people.mobile").keys() == {before, *after}
    send("COMMENT ON COLUMN people.mobile IS '#phone'")
    wait_for(lambda: send.inherited("column:phones.phone") == [("phone", "column:people.mobile")], "the comment")


def test_a_change_of_type_can_copy_another_column(send):
    made = send("CREATE TABLE notes AS SELECT email, name AS note FROM customers")
    send("ALTER TABLE notes ALTER note TYPE varchar USING note::varchar")
    copied, read = send("ALTER TABLE notes ALTER COLUMN note TYPE text USING email"), send("SELECT note FROM notes")
    assert send.accesses() == {made: "copied", copied: "copied notes.email", read: "returned notes.email notes.note"}


def test_a_generated_column_held_its_values_before_the_gateway_came(send):
    read = send("SELECT folded FROM logins")
    wait_for(lambda: send.accesses(column="logins.email") == {read: "returned logins.folded"}, "the definition")
    assert send.audit(column="logins.email")["accesses"][0]["inferred"]


def test_rollbacks_errors_and_empty_results(send):
    with send.connection.transaction(force_rollback=True):
        undone = send("CREATE TABLE brief AS SELECT email FROM customers")
        inside = send("SELECT email FROM brief")
        wait_for(lambda: "open_transaction" in str(send.audit()["blind_spots"]), "the open transaction")
    send.failing("SELECT email, nothing FROM customers")
    quoted = send.failing("SELECT id FROM customers WHERE email::int = 0")
    empty = send("SELECT email FROM customers LIMIT 0")
    assert send.accesses() == {undone: "used", inside: "returned brief.email", quoted: "returned", empty: "used"}
    assert send.accesses(how="returned").keys() == {inside, quoted}


def test_what_cannot_be_seen_into_is_named(send):
    hidden = send("SELECT run(name) FROM customers WHERE id = 0")
    reply = send.audit()
    assert (hidden, "dynamic_sql") in [(spot["query_id"], spot["code"]) for spot in reply["blind_spots"]]
    assert reply["complete_since"] <= send.client.query(hidden)["timestamp"]
    assert hidden not in str(send.audit(until="1h")["blind_spots"])


def test_the_planner_s_samples_and_the_row_in_an_error_are_blind_spots(send):
    send("SELECT n_distinct FROM pg_stats")
    for view in ("pg_stats", "pg_stats_ext"):
        send(f"SELECT most_common_vals FROM {view} RIGHT JOIN (SELECT) one ON true")
    send("CREATE TABLE members (id int NOT NULL, email text); INSERT INTO members SELECT id, email FROM customers")
    send.failing("INSERT INTO members VALUES (NULL, 'mine')")
    failures = {
        send.failing("CREATE UNIQUE INDEX ON members (right(email, 4))"),
        send.failing("UPDATE members SET id = NULL"),
        send.failing("MERGE INTO members USING (SELECT) one ON true WHEN MATCHED THEN UPDATE SET id = NULL"),
    }
    spots = send.audit()["blind_spots"]
    assert [spot["code"] for spot in spots].count("statistics") == 2
    assert {spot["query_id"] for spot in spots if spot["code"] == "failing_row"} == failures


def test_a_tenant_sees_its_own_accesses_and_no_name_that_it_has_not_used(send, guest):
    send("CREATE TABLE secret AS SELECT email FROM customers; CREATE TABLE handout AS TABLE secret")
    send("GRANT SELECT ON handout TO PUBLIC")
    send("SELECT email FROM handout")
    own = guest("SELECT email FROM handout")
    reply = guest.client.audit(tag="pii")
    assert [(each["query_id"], each["column"], each["through"]) for each in reply["accesses"]] == [
        (own, None, [None, f"{guest.gateway.public}.handout.email"])
    ]
    assert (reply["blind_spots"], len(reply["warnings"])) == ([], 1)
    assert guest.inherited("column:handout.email") == [("pii", "None")]
    for unseen in ({"column": "secret.email"}, {"column": "secrt.email"}, {"tag": "payroll"}, {"tag": "payrol"}):
        with pytest.raises(NotFound) as raised:
            guest.client.audit(**unseen)
        assert "secret" not in str(raised.value.members) and "payroll" not in str(raised.value.members)


def test_bad_input_is_an_error_with_near_names(send):
    for asked, meant in (({"column": "customers.emial"}, "customers.email"), ({"tag": "pi"}, "pii")):
        with pytest.raises(NotFound) as raised:
            send.client.audit(**asked)
        assert meant in str(raised.value.members["suggestions"])
    for asked in ({}, {"tag": "pii", "column": "email"}, {"tag": "pii", "how": "seen"}, {"tag": "pii", "cursor": "1"}):
        with pytest.raises(BadParameter):
            send.client.audit(**asked)


def test_pages_the_csv_the_command_and_the_tool_agree(gateway, send):
    question = '=HYPERLINK("http://example.com"),\n"é"'
    for _ in range(2):
        send("INSERT INTO changes SELECT email FROM customers RETURNING old_value", user_question=question)
    whole = send.audit(since="7d")["accesses"]
    assert [each["how"] for each in whole] == ["copied", "returned"] * 2
    asked = {"tag": "pii", "session_id": send.session}
    for limit in (1, 3):
        pages = [send.client.audit(**asked, limit=limit)]
        while pages[-1]["next_cursor"]:
            pages.append(send.client.audit(**asked, limit=limit, cursor=pages[-1]["next_cursor"]))
        assert [each for page in pages for each in page["accesses"]] == whole
    response = gateway.get("/api/v1/audit", **asked, format="csv", limit=1)
    rows = list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))
    rows = [row for row in rows if not row["blind_spot"]]
    assert [(row["query_id"], row["user_question"]) for row in rows] == [(a["query_id"], f"'{question}") for a in whole]
    assert response.content.startswith(b"\xef\xbb\xbfquery_id,") and "X-Lineage-Blind-Spots" in response.headers
    assert (
        gateway.cli("audit", "--tag=pii", "--session-id", send.session, "--csv", text=False).stdout == response.content
    )
    headers = {"Authorization": f"Bearer {gateway.token()}", "Accept": "application/json, text/event-stream"}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "audit", "arguments": asked}}
    result = httpx.post(f"{gateway.api_url}/mcp", json=message, headers=headers, timeout=60).json()["result"]
    assert [each["how"] for each in result["structuredContent"]["accesses"]] == [each["how"] for each in whole]


def test_an_alert_outlasts_an_outage_gathers_repeats_and_keeps_its_url_secret(gateway, webhook, send, guest):
    def posted():
        return [json.loads(body) for body in webhook.bodies("/services/secret-path")]

    webhook.fault = lambda _: 404
    guest("SELECT amount FROM wages")
    send("SELECT count(*) FROM wages WHERE amount > 0")
    ids = [send("SELECT amount FROM wages", agent_pipeline="<!channel> & co") for _ in range(20)]
    status = wait_for(lambda: (found := gateway.status()["exports"]["alert:wages"])["error"] and found, "the outage")
    webhook.fault = lambda _: None
    wait_for(lambda: sum(body["count"] for body in posted()) >= len(ids), "the alerts")
    first, *_ = bodies = posted()
    assert (sum(body["count"] for body in bodies), bodies[-1]["query_id"]) == (len(ids), ids[-1])
    assert len(bodies) <= 3 and {body["user"] for body in bodies} == {"postgres"}
    assert (first["alert"], first["columns"]) == ("wages", [f"{gateway.public}.wages.amount"])
    assert "&lt;!channel&gt; &amp; co" in first["text"] and first["agent_pipeline"] == ["<!channel> & co"]
    assert "404" in status["error"] and "secret-path" not in f"{status} {gateway.log} {gateway.settings}"
