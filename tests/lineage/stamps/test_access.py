"""Who may see and write stamps, how a gateway finds them, and the ways of asking."""

from dataclasses import replace

import httpx
import psycopg
import pytest

from gateway.cli import run
from lineage import label
from tests.support.engines import fresh_database, unique_name
from tests.support.pgclients import pgbouncer
from tests.support.stamps import sent, stamped_site, write_script
from tests.support.waiting import wait_for

PARAMETER = "SELECT current_setting('lineage.stamp_nonce', true)"


@pytest.fixture(scope="module")
def site(postgres15, tmp_path_factory):
    with stamped_site(postgres15, tmp_path_factory.mktemp("stamps")) as site:
        yield site


@pytest.fixture
def command(site, capsys):
    """Runs `stamp` as the owner, and gives its exit status and all that it printed."""

    def stamp(*arguments, url=None):
        status = run(["stamp", *arguments, "--postgres", url or site.url(site.owner)])
        return status, "".join(capsys.readouterr())

    return stamp


def write_as(site, tenant, sql):
    with site.connect(tenant) as connection:
        return sent(connection, label(sql, user_question=f"asked by {tenant}"))


def test_a_tenant_sees_its_own_and_shared_changes_and_only_its_own_values(site):
    t = site.table(values=True)
    shared = write_as(site, "etl", f"INSERT INTO {t} VALUES (1, 'from etl', 1)")
    first = write_as(site, "acme", f"UPDATE {t} SET a = 'acme 1'")
    second = write_as(site, "acme", f"UPDATE {t} SET a = 'acme 2'")
    theirs = write_as(site, "globex", f"UPDATE {t} SET a = 'globex', b = 2")
    site.run(f"INSERT INTO {t} VALUES (2, 'outside', 0)")
    last = write_as(site, "acme", f"UPDATE {t} SET a = 'acme 3' WHERE id = 1")
    write_as(site, "globex", f"INSERT INTO {t} VALUES (3, 'globex', 0)")

    assert site.writers(t, 1, "acme") == {"id": shared, "a": last, "b": "hidden"}
    assert site.history(t, 1, "a", "query_id", "old", "new", tenant="acme") == [
        (shared, ..., ...),
        (first, ..., "acme 1"),
        (second, "acme 1", "acme 2"),
        (last, ..., "acme 3"),
    ]
    assert [text for text in ("globex", theirs, "from etl") if text in site.get(t, 1, "acme").text] == []
    assert site.history(t, 1, "a", "old")[-1] == ("globex",)
    assert len({(reply.status_code, reply.text) for reply in (site.get(t, key, "acme") for key in (2, 3, 4))}) == 1
    stamp = site.row(t, 1)["fields"]["b"]["stamp"]
    refused = [
        site.gateway.get("/api/v1/provenance", "acme", **way) for way in ({"query_id": theirs}, {"stamp": stamp})
    ]
    assert [reply.status_code for reply in (site.get(t, 3, "acme"), *refused)] == [404] * 3


def test_pruning_does_not_pass_off_anothers_value_as_a_tenants_own(site, command):
    t = site.table(values=True)
    insert = write_as(site, "acme", f"INSERT INTO {t} VALUES (1, 'acme', 1), (2, 'gone', 1)")
    write_as(site, "globex", f"UPDATE {t} SET a = 'globex'; DELETE FROM {t} WHERE id = 2")
    last = write_as(site, "acme", f"UPDATE {t} SET a = 'again'")
    assert command(t, "--prune", "1", "--apply")[0] == 0
    assert len(site.history(t, 1, "a")) == 3
    site.run(command(t, "--prune", "0")[1])
    assert site.history(t, 1, "a", "query_id", "old") == [(insert, ...), (last, "globex")]
    assert site.history(t, 1, "a", "old", tenant="acme") == [(...,), (...,)]
    assert site.get(t, 2).status_code == 404


def test_a_tenant_is_listed_only_the_tables_that_it_has_used(site):
    t = site.table()
    write_as(site, "initech", f"INSERT INTO {t} VALUES (1)")
    with site.gateway.client("initech") as own, site.gateway.client("other") as other:
        mine, theirs = ({each["dataset"]: each for each in c.stamped_tables()["tables"]} for c in (own, other))
    assert mine[site.dataset(t)]["key_columns"] == ["id"]
    assert site.dataset(t) not in theirs


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT FROM lineage_stamps.changes",
        "DELETE FROM lineage_stamps.writes",
        "CREATE TABLE lineage_stamps.mine ()",
        "CREATE TEMP TABLE t (); CREATE TRIGGER t AFTER INSERT ON t EXECUTE FUNCTION lineage_stamps.record_changes()",
    ],
)
def test_a_writer_has_no_rights_on_the_stamps_despite_default_privileges(site, sql):
    with site.connect() as db, pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute(sql)


def test_a_stamp_that_a_client_has_seen_can_be_neither_claimed_nor_reused(site):
    t = site.table(column=True)
    site.run(f"INSERT INTO {t} VALUES (1, 'outside', 0)")
    stamps = [site.row(t, 1)["fields"]["a"]["stamp"], site.run(f"SELECT lineage_stamp::text FROM {t}")[0][0]]
    ((table_id,),) = site.run(f"SELECT id FROM lineage_stamps.tables WHERE relation = '{t}'::regclass")
    setting = f"'lineage_stamps.running_{table_id}'"
    with site.connect() as db, db.transaction():
        for stamp in stamps:
            notice = f"ERRCODE = 'LG001', MESSAGE = '{stamp}', DETAIL = current_setting('lineage.stamp_nonce')"
            db.execute(f"DO $$ BEGIN RAISE INFO USING {notice}; END $$")
        (state,) = db.execute(f"INSERT INTO {t} VALUES (2) RETURNING current_setting({setting})").fetchone()
        forger = sent(db, f"INSERT INTO {t} SELECT 3, set_config({setting}, %s, true)", [state])
    assert (site.writers(t, 1)["a"], site.writers(t, 3)["a"]) == ("outside", forger)
    assert site.run(f"SELECT count(DISTINCT lineage_stamp) FROM {t}") == [(3,)]
    assert site.gateway.get("/api/v1/provenance", stamp=stamps[1]).status_code == 404


def test_a_running_gateway_stamps_the_first_connection_after_apply_and_no_other_database(site, command):
    with fresh_database(site.database.server) as other:
        other.run("CREATE TABLE t (id int PRIMARY KEY)")
        superuser = {"dbname": other.name, "user": "postgres", "password": other.server.password}

        def has_parameter():
            with site.gateway.connect(**superuser) as db:
                return db.execute(PARAMETER).fetchone() != (None,)

        assert not has_parameter()
        assert "--reader" in command("t", "--apply", url=other.url)[1]
        with site.gateway.connect(**superuser) as db:
            insert = sent(db, "INSERT INTO t VALUES (1)")
        elsewhere = replace(site, database=other)
        refused = elsewhere.get("t", 1)
        assert (refused.status_code, f"--reader {site.reader}" in refused.json()["detail"]) == (503, True)
        other.run(command("t", "--reader", site.reader, url=other.url)[1])
        assert elsewhere.writers("t", 1) == {"id": insert}

        assert command("t", "--remove", "--apply", url=other.url)[0] == 0
        assert not has_parameter()
        assert other.run("SELECT to_regnamespace('lineage_stamps'), count(*) FROM pg_trigger") == [(None, 0)]
        printed = command("t", url=other.url)[1]
        for _ in range(2):
            other.run(printed)
        wait_for(has_parameter, "the gateway's next round")
        other.run("COMMENT ON SCHEMA lineage_stamps IS 'lineage-gateway row stamps, version 99'")
        assert "version 99" in command("t", url=other.url)[1]


def test_modes_stay_on_until_they_are_removed_one_by_one(site, command):
    t = site.table(values=True)
    assert "SELECT *" in command(t, "--column")[1]
    site.stamp(t, column=True)
    site.stamp(t)
    write_as(site, "acme", f"INSERT INTO {t} VALUES (1, 'a', 1)")
    assert (site.history(t, 1, "a", "new"), site.row(t, 1)["stamp_column"]) == ([("a",)], "lineage_stamp")
    site.run(command(t, "--remove", "--values")[1])
    assert (site.history(t, 1, "a", "new"), site.row(t, 1)["stamp_column"]) == ([(...,)], "lineage_stamp")
    site.run(command(t, "--remove")[1])
    assert site.run(f"INSERT INTO {t} VALUES (2) RETURNING *") == [(2, None, None)]
    assert "not stamped" in site.get(t, 1).json()["detail"]


@pytest.mark.parametrize(
    ("setup", "arguments", "cause"),
    [
        ("CREATE TABLE {t} (a int)", "{t}", "has no primary key"),
        ("CREATE VIEW {t} AS SELECT 1", "{t}", "is a view"),
        ("CREATE TABLE {t}_p (a int PRIMARY KEY); CREATE TABLE {t} () INHERITS ({t}_p)", "{t}_p", "inheritance"),
        (
            "CREATE TABLE {t}_p (a int PRIMARY KEY) PARTITION BY LIST (a); CREATE TABLE {t} PARTITION OF {t}_p DEFAULT",
            "{t}",
            "is a partition",
        ),
        ("CREATE TABLE {t} (a int PRIMARY KEY, lineage_stamp text)", "{t} --column", "already has a column"),
        ("CREATE TABLE {t} (a int PRIMARY KEY)", "{t} --column --reader nobody_here", "does not exist"),
        ("CREATE TABLE {t} (a int PRIMARY KEY)", "{t} --prune 3", "no stamps"),
        ("SELECT", "{t} --prune nan", "number of days"),
        ("SELECT", "{t}", "does not exist"),
        ("SELECT", '"{t}', "not a table's name"),
        ("SELECT", "hive.web.{t}", "Trino"),
    ],
)
def test_a_table_that_cannot_be_stamped_gets_one_line_and_no_change(site, command, setup, arguments, cause):
    t, count = unique_name("t"), "SELECT count(*), (SELECT count(*) FROM lineage_stamps.tables) FROM pg_trigger"
    site.run(setup.format(t=t))
    before = site.run(count)
    status, output = command(*arguments.format(t=t).split(), "--apply")
    assert (status != 0, cause in output, output.count("\n"), site.run(count)) == (True, True, 1, before), output


def test_a_login_or_url_that_will_not_do_is_named(site, command):
    t = site.table()
    assert "permission denied" in command(t, "--apply", url=site.url(site.reader))[1]
    assert "Trino" in command(t, url="http://reader@trino.invalid:8080")[1]
    assert "cannot log in" in command(t, url=site.url(site.owner).replace("secret", "wrong"))[1]


def test_a_malformed_lookup_names_its_cause(site):
    dataset = site.dataset(site.table("id int, code varchar(2), PRIMARY KEY (id, code)"))
    keys = {
        "7": "JSON object",
        "[" * 3000: "JSON object",
        '{"id": 7}': "(id, code)",
        '{"id": null, "code": "a"}': "must be a string",
        '{"id": "7 OR true", "code": "a"}': "invalid input syntax",
        '{"id": 99999999999, "code": "a"}': "out of range",
        '{"id": 7, "code": "abc"}': "does not fit",
        '{"id": 7, "code": "\\u0000"}': "cannot store",
    }
    cases = [({"dataset": dataset, "key": key}, cause) for key, cause in keys.items()] + [
        ({}, "give dataset and key"),
        ({"dataset": dataset}, "key: required"),
        ({"dataset": "sales", "key": '{"id": 1}'}, "upstream.database"),
        ({"stamp": "x"}, "UUID"),
        ({"query_id": "q", "cursor": "x"}, "cursor"),
    ]
    for parameters, cause in cases:
        reply = site.gateway.get("/api/v1/provenance", **parameters)
        assert (reply.status_code, cause in reply.json()["detail"]) == (400, True), reply.text
    for missing in ("postgres.nowhere.public.t", site.dataset("nothing"), "other.shop.public.t"):
        assert site.gateway.get("/api/v1/provenance", dataset=missing, key='{"id": 1}').status_code == 404


def test_the_command_and_the_tool_answer_and_the_graph_has_no_side_tables(site, capsys):
    t = site.table(values=True)
    write_as(site, "acme", f"INSERT INTO {t} VALUES (1, 'a', 1)")
    update = write_as(site, "acme", f"UPDATE {t} SET a = E'\\x1b[31m', b = NULL")
    gateway = site.gateway
    options = ["--data-dir", str(gateway.data_dir), "--postgres", site.url(site.reader)]
    assert run(["why", site.dataset(t), '{"id": 1}', "--history", *options]) == 0
    assert run(["why", "--query", update, *options]) == 0
    printed = capsys.readouterr().out
    assert [text in printed for text in ("1 → null", "asked by acme", "update: a, b", "\x1b")] == [*[True] * 3, False]

    call = {"name": "get_provenance", "arguments": {"dataset": site.dataset(t), "key": {"id": 1}, "column": "b"}}
    headers = {"Authorization": f"Bearer {gateway.token('acme')}", "Accept": "application/json, text/event-stream"}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    result = httpx.post(f"{gateway.api_url}/mcp", json=message, headers=headers, timeout=30).json()["result"]
    field = result["structuredContent"]["fields"]["b"]
    assert (field["query_id"], field["old"], field["new"], len(field["history"])) == (update, 1, None, 2)
    with site.connect(role=site.owner) as db:
        db.execute(write_script(site.url(site.owner), t))
        db.execute("SELECT count(*) FROM lineage_stamps.changes")
    for path in ("/api/v1/lineage", "/api/v1/catalog"):
        assert "lineage_stamps" not in gateway.get(path, limit=1000).text


def test_behind_pgbouncer_logins_succeed_with_one_warning(postgres15, database, start_gateway):
    database.run("CREATE TABLE t (id int PRIMARY KEY)")
    database.run(write_script(database.url, "t"))
    with pgbouncer(postgres15.port, postgres15.password, "transaction") as port:
        gateway = start_gateway(database.url.replace(f":{postgres15.port}/", f":{port}/"))
        for key in range(3):
            with gateway.connect() as db:
                db.execute("INSERT INTO t VALUES (%s)", [key])
        with gateway.client() as client:
            field = client.row_provenance(f"postgres.{database.name}.public.t", {"id": 2})["fields"]["id"]
    assert (field["query_id"], field["origin"]) == (None, "outside")
    assert gateway.log.count("refuses the startup parameter") == 1


def test_a_write_that_another_gateway_was_told_of_is_not_called_outside(site):
    t = site.table()
    with psycopg.connect(site.url(site.owner), options="-c lineage.stamp_nonce=elsewhere") as db:
        db.execute(f"INSERT INTO {t} VALUES (1)")
    assert site.writers(t, 1)["id"] == "unrecorded"


def test_stamps_outlive_a_crash_and_a_purged_statement_keeps_its_id(site):
    t, gateway = site.table(), site.gateway
    with site.connect() as db:
        insert = sent(db, f"INSERT INTO {t} VALUES (1, 'a', 1)")
        gateway.kill()
    gateway.env |= {"LINEAGE_RETENTION_DAYS": "1e-9", "LINEAGE_RETENTION_STAMPED_DAYS": "1e-9"}
    gateway.start()
    with site.connect() as db:
        update = sent(db, f"UPDATE {t} SET b = 2")
    wait_for(lambda: site.row(t, 1, "acme")["fields"]["a"]["origin"] == "purged", "retention")
    assert site.writers(t, 1, "acme") == {"id": insert, "a": insert, "b": update}
    assert gateway.get(f"/api/v1/lineage/query/{insert}").status_code == 410
