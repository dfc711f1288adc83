"""`check` and `unused` through a whole gateway: who sent what, tenants, the commands and the routes."""

import json

import httpx
import jsonschema
import pytest

from gateway.cli import run
from lineage import label
from lineage.model.errors import BadParameter
from tests.support import engines
from tests.support.gateway import running_gateway

SCHEMA = """
CREATE TABLE people (id int PRIMARY KEY, name text, email text, fax text, phone text, team text, old text, tags jsonb);
CREATE TABLE wide (a int, b int, c int);
CREATE TABLE secret_plans (plot text);
CREATE TABLE idle (a int PRIMARY KEY);
CREATE TABLE sources (for_view int, for_routine int, for_trigger int, for_policy int, for_formula int, spare int,
    formula int GENERATED ALWAYS AS (for_formula + 1) STORED);
CREATE TABLE events (day date, kind text, size int, spare int) PARTITION BY RANGE (day);
CREATE TABLE events_all PARTITION OF events DEFAULT;
CREATE VIEW contacts AS SELECT name, phone FROM people;
CREATE VIEW sourced AS SELECT for_view FROM sources;
CREATE FUNCTION most() RETURNS int LANGUAGE sql AS 'SELECT max(for_routine) FROM sources';
CREATE FUNCTION copying() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN INSERT INTO idle VALUES (NEW.for_trigger); RETURN NEW; END';
CREATE TRIGGER copying AFTER INSERT ON sources FOR EACH ROW EXECUTE FUNCTION copying();
CREATE POLICY few ON wide USING (EXISTS (SELECT FROM sources WHERE for_policy > 0));
"""
CONFIG = """
[recorder]
literals = "mask"
[tenants.logins]
postgres = "*"
"""


@pytest.fixture(scope="module")
def site(postgres15, tmp_path_factory):
    with engines.fresh_database(postgres15) as database:
        database.run(SCHEMA)
        with running_gateway(tmp_path_factory.mktemp("check"), database.url, config=CONFIG) as gateway:
            gateway.ids = {}
            for name, (tenant, sql, labels) in STATEMENTS.items():
                with gateway.connect(options=f"-c lineage.tenant_id={tenant}") as connection:
                    connection.execute(label(sql, **labels) if labels else sql)
                    gateway.ids[name] = connection.info.parameter_status("lineage.query_id")
                gateway.settle()
            yield gateway


EMAILS = "SELECT email FROM people WHERE tags ? 'vip' AND name = 'Ann' LIMIT 5"
STATEMENTS = {
    "earlier": ("acme", EMAILS, {"consumer": "dashboard:Sales"}),
    "emails": ("acme", EMAILS, {"agent_pipeline": "router,mailer", "user_id": "zoe"}),
    "contacts": ("acme", "SELECT name FROM contacts", {"agent_pipeline": "caller"}),
    "block": ("acme", "DO $$ BEGIN PERFORM team FROM people; END $$", {}),
    "star": ("acme", "SELECT * FROM wide WHERE a = 1", {}),
    "old": ("acme", "SELECT old FROM people", {}),
    "rename": ("acme", "ALTER TABLE people RENAME old TO newer", {}),
    "parent": ("acme", "SELECT kind FROM events", {}),
    "child": ("acme", "SELECT size FROM events_all", {}),
    "write": ("acme", "UPDATE people SET fax = 'x' WHERE false", {}),
    "theirs": ("globex", "SELECT email, plot FROM people, secret_plans", {"agent_pipeline": "globex_agent"}),
}


def ids(items):
    return {item.get("query_id") or item["node"].split(".", 3)[3] for item in items}


def test_a_break_names_its_last_run_and_all_who_sent_it(site):
    before = site.status()["relayed"]
    reply = site.client().check("\nALTER TABLE people DROP COLUMN email;\nALTER TABLE wide ADD d int")
    assert (ids(reply["breaks"]), ids(reply["changes"])) == (
        {site.ids["emails"], site.ids["theirs"]},
        {site.ids["star"]},
    )
    [item] = [each for each in reply["breaks"] if each["query_id"] == site.ids["emails"]]
    assert (item["agents"], item["dashboards"], item["user_ids"]) == (["mailer", "router"], ["Sales"], ["zoe"])
    assert (item["line"], "drops public.people.email" in item["reason"], reply["blind_spots"]) == (2, True, [])
    document = site.get("/openapi.json", None).json()
    schema = document["paths"]["/api/v1/check"]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
    jsonschema.validate(reply, schema | {"components": document["components"]})
    assert site.status()["relayed"] == before


def test_a_view_is_listed_with_its_readers_and_a_block_is_judged_by_its_record(site):
    reply = site.client().check("ALTER TABLE people DROP phone CASCADE, DROP team")
    assert ids(reply["breaks"]) == {"contacts", site.ids["contacts"], site.ids["block"]}
    assert reply["breaks"][0]["agents"] == ["caller"]


def test_a_tenant_learns_nothing_of_what_it_has_not_used(site):
    client = site.client("acme")
    reply = client.check("ALTER TABLE people DROP email")
    assert ids(reply["breaks"]) == {site.ids["emails"]}
    assert [spot["code"] for spot in reply["blind_spots"]] == ["other_tenants"]
    hidden, absent = (client.check(f"ALTER TABLE {name} DROP nothing") for name in ("secret_plans", "secret_plant"))
    assert json.dumps(hidden) == json.dumps(absent).replace("secret_plant", "secret_plans")
    with pytest.raises(BadParameter, match="none fits"):
        client.check("SELECT 1", database="template1")
    assert "secret" not in json.dumps(client.unused())


def test_the_command_reads_files_and_says_their_lines(site, tmp_path, capsys):
    (tmp_path / "2_add.sql").write_bytes(b"\xef\xbb\xbf\\set t people\r\nALTER TABLE :t ADD x int;\r\n")
    (tmp_path / "10_drop.sql").write_text("-- later\n\nALTER TABLE :t\n  DROP x, DROP email")
    remote = ["--url", site.api_url, "--token", site.token("acme")]
    assert run(["check", str(tmp_path / "2_add.sql"), *remote]) == 0
    assert "Breaks: 0." in capsys.readouterr().out
    assert run(["check", str(tmp_path), "--format", "github", *remote]) == 1
    assert capsys.readouterr().out.startswith(f"::error file={tmp_path}/10_drop.sql,line=3,title=Breaks q-")
    assert run(["check", str(tmp_path), "--data-dir", str(site.data_dir)]) == 1
    shown = capsys.readouterr().out
    assert all(text in shown for text in ("10_drop.sql:3: no relation has a column email", "mailer", "no upstream"))
    (tmp_path / "11.sql").write_text("SELECT 1;\nDROP TABEL x")
    assert run(["check", str(tmp_path), *remote]) == 1
    assert f"{tmp_path}/11.sql:2: this cannot be understood" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"DROP TABLE t", 400, "not JSON"),
        (b"{}", 400, "sql: required"),
        (b'{"sql": 1}', 400, "must be a string"),
        (b'{"sql": "SELECT 1", "upstream": "x"}', 400, "expected one of postgres"),
        (b'{"sql": "SELECT 1;\\n\\\\i gateway.toml"}', 400, "line 2: no file is opened"),
        (b'{"sql": "%s"}' % (b" " * (8 << 20)), 413, "8 MiB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_names_its_cause(site, body, status, cause):
    reply = httpx.post(
        f"{site.api_url}/api/v1/check", content=body, headers={"Authorization": f"Bearer {site.token()}"}, timeout=60
    )
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text


def test_unused_spares_what_definitions_parents_and_former_names_read(site, capsys):
    reply = site.client().unused()
    columns = {each["node"].split(".", 3)[3]: each for each in reply["columns"]}
    assert set(columns) == {
        *("people.id", "people.fax", "wide.b", "wide.c", "idle.a", "events.spare", "contacts.phone"),
        *("sources.spare", "sources.formula", "sourced.for_view"),
    }
    flagged = {
        flag: {name for name in columns if columns[name][flag]} for flag in ("only_by_star", "written", "in_key")
    }
    assert flagged == {
        "only_by_star": {"wide.b", "wide.c"},
        "written": {"people.fax"},
        "in_key": {"people.id", "idle.a"},
    }
    assert (ids(reply["datasets"]), reply["blind_spots"]) == ({"idle", "sourced"}, [])
    assert reply["observed_since"] == site.record(site.ids["earlier"])["timestamp"]

    first = site.client().unused(limit=5)
    rest = site.client().unused(cursor=first["next_cursor"])
    assert first["columns"] + rest["columns"] == reply["columns"]
    later = site.client().unused(since=site.record(site.ids["write"])["timestamp"])
    assert "wide.a" in ids(later["columns"])
    assert run(["unused", "--data-dir", str(site.data_dir)]) == 0
    assert "people: fax (written), id (key)" in capsys.readouterr().out
