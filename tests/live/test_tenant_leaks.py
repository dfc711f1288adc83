"""A tenant learns from the gateway no more than the engine would tell it."""

import json
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.stamps import last_id, sent, stamped_site
from tests.support.waiting import wait_for

SECRETS = ("payroll", "salary", "bonus", "band")
SCHEMA = """
CREATE SCHEMA hr; GRANT USAGE ON SCHEMA hr TO PUBLIC;
CREATE TABLE payroll (id int, salary int, bonus int); COMMENT ON TABLE payroll IS 'Monthly #bonus';
CREATE VIEW report AS SELECT id, salary * 2 AS band FROM payroll WHERE bonus > 0;
CREATE VIEW open_report AS SELECT id FROM payroll;
CREATE FUNCTION top() RETURNS int LANGUAGE sql AS 'SELECT max(salary) FROM payroll';
CREATE TABLE inbox (id int, bonus int);
CREATE FUNCTION pay() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE payroll SET salary = NEW.id; RETURN NULL; END';
CREATE TRIGGER pay AFTER INSERT ON inbox FOR EACH ROW EXECUTE FUNCTION pay();
REVOKE ALL ON payroll, report, inbox FROM {writer}; REVOKE ALL ON FUNCTION top FROM PUBLIC, {writer};
"""
ATTEMPTS = (
    "SELECT * FROM report",
    "SELECT *, typo FROM report",
    "SELECT *, 'x'::int FROM report",
    "SELECT *, 1/0 FROM report",
    "SELECT top(), 1/0",
    "INSERT INTO inbox VALUES (1/0, 2)",
    "SELECT 1/0; SELECT * FROM report",
    "BEGIN; DECLARE c CURSOR FOR SELECT * FROM report",
    "EXPLAIN SELECT * FROM report",
    "SELECT top()",
    "SELECT * FROM inbox",
    "INSERT INTO inbox VALUES (1, 2)",
)


@pytest.fixture(scope="module")
def site(postgres15, tmp_path_factory):
    with stamped_site(postgres15, tmp_path_factory.mktemp("leaks")) as site:
        site.run(SCHEMA.format(writer=site.writer))
        for sql in ATTEMPTS:
            with site.connect("acme") as connection, pytest.raises(psycopg.Error):
                connection.execute(sql)
        site.gateway.settle()
        yield site


def leaks(text):
    return [secret for secret in SECRETS if secret in text]


def test_records_of_refused_statements_hold_only_what_their_texts_name(site):
    ids = [item["query_id"] for item in site.gateway.queries("acme", kind="all")]
    records = [site.gateway.record(each, "acme") for each in ids]
    assert len(records) >= len(ATTEMPTS)
    assert {record["query"]["sql"]: found for record in records if (found := leaks(json.dumps(record)))} == {}
    denied = next(record for record in reversed(records) if record["query"]["sql"] == ATTEMPTS[0])
    assert (denied["error_code"], denied["upstream_tables"]) == ("42501", ["public.report"])
    assert (denied["coverage"], denied["gaps"][-1]["code"]) == ("partial", "not_authorized")
    assert "unknown_table" not in [gap["code"] for gap in denied["gaps"]]


def test_a_statement_that_waits_for_a_lock_shows_only_the_views_that_its_login_may_read(site):
    with (
        site.direct() as owner,
        site.connect("hooli") as denied,
        site.connect("hooli") as allowed,
        ThreadPoolExecutor() as pool,
    ):

        def records(status):
            found = [site.gateway.record(item["query_id"]) for item in site.gateway.queries("hooli")]
            return [each["status"] for each in found] == [status] * 2 and sorted(found, key=lambda r: r["query"]["sql"])

        owner.execute("BEGIN; LOCK payroll")
        try:
            pool.submit(allowed.execute, "SELECT * FROM open_report")
            pool.submit(denied.execute, "SELECT * FROM report")
            running = wait_for(lambda: records("running"), "both to be running")
            waiting = "SELECT count(*) FROM pg_locks WHERE relation = 'payroll'::regclass AND NOT granted"
            wait_for(lambda: site.run(waiting)[0][0] >= 2, "both to wait")
            allowed.cancel()
            denied.cancel()
            cancelled = wait_for(lambda: records("error"), "both to be cancelled")
        finally:
            owner.execute("ROLLBACK")
    for pair in (running, cancelled):
        assert [each["upstream_tables"] for each in pair] == [["public.payroll"], ["public.report"]]
        assert leaks(json.dumps(pair[1])) == []


def test_no_route_tells_more(site):
    view, gateway = site.dataset("report"), site.gateway
    replies = [
        *(
            gateway.get(f"/api/v1/lineage/{route}", "acme", node=node)
            for route in ("provenance", "impact")
            for node in (f"dataset:{view}", f"column:{view}.ban", f"dataset:{site.dataset('payrol')}", "routine:top")
        ),
        gateway.get("/api/v1/lineage", "acme"),
        gateway.get("/api/v1/catalog", "acme"),
        gateway.get("/api/v1/catalog/find", "acme", query="monthly report"),
        *(
            gateway.get("/api/v1/lineage/queries", "acme", **near)
            for near in ({"table": "payrol"}, {"column": "report.ban"}, {"column": "inbox.bonu"}, {"tag": "bonu"})
        ),
    ]
    assert {reply.status_code for reply in replies} == {200, 404}
    assert all("suggestions" in reply.json() for reply in replies if reply.status_code == 404)
    assert {str(reply.url): found for reply in replies if (found := leaks(reply.text))} == {}
    assert gateway.get("/api/v1/lineage/queries", "acme", table="payroll").json()["queries"] == []
    assert "payroll" in gateway.get("/api/v1/lineage/queries", table="payrol").text


def test_a_statement_that_fails_at_work_keeps_its_lineage(site):
    table = site.table()
    site.run(f"CREATE VIEW twice AS SELECT 1 AS id FROM generate_series(1, 2), {table}; INSERT INTO {table} VALUES (1)")
    with site.connect("globex") as connection:
        with pytest.raises(psycopg.errors.UniqueViolation):
            connection.execute(f"INSERT INTO {table} SELECT * FROM twice")
        record = site.gateway.record(last_id(connection), "globex")
    assert (record["coverage"], record["views"]) == ("complete", ["public.twice"])


def test_row_provenance_says_the_same_of_another_tenant_s_table_as_of_none(site):
    table = site.table()
    with site.connect("globex") as connection:
        site.gateway.record(sent(connection, f"INSERT INTO {table} VALUES (1)"))
    asked = [(table, 1), (table, {"wrong": 1}), (table, {"id": "x"}), ("absent", 1), ("report", 1), ("inbox", 1)]
    replies = [site.get(name, key, "acme") for name, key in asked]
    replies.append(site.gateway.get("/api/v1/provenance", "acme", dataset="postgres.absent.s.t", key='{"id": 1}'))
    assert {(reply.status_code, reply.text) for reply in replies} == {(404, replies[0].text)}
    assert site.get(table, {"wrong": 1}, "globex").status_code == 400


def test_a_failed_statement_does_not_put_a_table_on_the_list_of_stamped_ones(site):
    table = site.table()
    with site.connect("initech") as connection, pytest.raises(psycopg.errors.UndefinedColumn):
        connection.execute(f"SELECT typo FROM {table}")
    site.gateway.settle()
    assert site.gateway.get("/api/v1/provenance/tables", "initech").json()["tables"] == []
