"""Planted secrets and literals on both engines, searched for in every file, log, export and reply."""

from contextlib import suppress

import psycopg
import pytest
import trino

from tests.support.engines import TRINO_LOGIN, Database, unique_name
from tests.support.receivers import HttpReceiver
from tests.support.waiting import wait_for

SECRET, LITERAL, NUMBER = "planted", "aliteral", "918273645"


@pytest.fixture
def reader_url(database):
    """The catalog's login, whose password is a secret too."""
    role, admin = unique_name(), Database(database.server, "postgres")
    admin.run(f"CREATE ROLE {role} LOGIN PASSWORD '{SECRET}-reader'")
    yield database.server.url(database.name, role, f"{SECRET}-reader")
    admin.run(f"DROP ROLE {role}")


def everything_written(gateway):
    content = b""
    for path in gateway.directory.rglob("*"):
        with suppress(IsADirectoryError, FileNotFoundError):
            content += path.read_bytes()
    return content.decode(errors="replace")


def use_postgres(client):
    client.execute(f"CREATE TABLE notes (id integer DEFAULT {NUMBER}, body text CHECK (body <> '{LITERAL}-check'))")
    client.execute(f"CREATE VIEW kept AS SELECT id, '{LITERAL}-view' AS tag FROM notes WHERE id < {NUMBER}")
    client.execute(f"CREATE TEMP TABLE draft AS SELECT body || '{LITERAL}-temp' AS body FROM notes")
    client.execute(f"CREATE TEMP VIEW drafts AS SELECT body || '{LITERAL}-temp-view' AS body FROM draft")
    client.execute(f"INSERT INTO notes VALUES ({NUMBER}, '{LITERAL}'), (1, E'{LITERAL}'), (2, $${LITERAL}$$)")
    client.execute("INSERT INTO notes VALUES (3, %s)", [f"{SECRET}-bind"])
    client.execute(f"PREPARE p AS SELECT body FROM notes WHERE body IN ($1, '{LITERAL}'); EXECUTE p('{LITERAL}')")
    client.execute("SELECT * FROM kept, notes, drafts, outside")
    client.execute(f"SET app.key = '{SECRET}-setting'")
    client.execute(f"SELECT * FROM (VALUES {', '.join(private_settings(1000))}) v")
    for failing in (f"SELECT '{LITERAL}'::integer", f"SELEC '{LITERAL}'", f"SELECT '{LITERAL}"):
        with pytest.raises(psycopg.Error):
            client.execute(failing)
    client.execute(f"BEGIN; SAVEPOINT s; DECLARE c CURSOR FOR SELECT '{LITERAL}-cursor'; DELETE FROM notes")


def private_settings(count):
    yield "(set_config('lineage.note', 'harmless', true))"
    yield from (f"(set_config('app.key', '{SECRET}-{number}', true))" for number in range(count))


def use_trino(gateway, schema):
    credentials = {"extra_credential": [("key", f"{SECRET}-extra")], "session_properties": {"query_priority": "1"}}
    with gateway.connect_trino(catalog="memory", schema=schema, user=TRINO_LOGIN[0], **credentials) as connection:
        run = connection.cursor().execute
        run(f"CREATE TABLE notes AS SELECT '{LITERAL}' AS body, {NUMBER} AS id").fetchall()
        run(f"CREATE VIEW kept AS SELECT id FROM notes WHERE body = '{LITERAL}-view'").fetchall()
        run(f"SELECT * FROM kept WHERE id <> ? AND ? <> '{LITERAL}'", [int(NUMBER), LITERAL]).fetchall()
        run(f"SELECT '{SECRET}' AS password").fetchall()
        with pytest.raises(trino.exceptions.TrinoUserError):
            run(f"SELECT CAST('{LITERAL}' AS integer)").fetchall()


@pytest.mark.parametrize("literals", ["keep", "mask"])
def test_nothing_planted_is_written_down(database, reader_url, trino_server, trino_schema, start_gateway, literals):
    database.run("CREATE VIEW outside AS SELECT 1 AS one")
    with HttpReceiver() as receiver:
        env = {"LINEAGE_LITERALS": literals, "LINEAGE_JWT_SECRET": SECRET * 5, "LINEAGE_LOG_LEVEL": "debug"}
        env |= {"LINEAGE_OPENLINEAGE_URL": receiver.url, "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
        gateway = start_gateway(reader_url, trino_server.url("reader"), env=env)
        with gateway.connect(user="postgres", password=database.server.password) as client:
            recorder = gateway.child("recorder")
            recorder.suspend()  # so that the journal can be searched before it is consumed
            try:
                use_postgres(client)
                use_trino(gateway, trino_schema)
                gateway.wait_for_journal_on_disk()
                journalled = everything_written(gateway)
            finally:
                recorder.resume()
            # The transaction is still open, so what a restarted recorder would need is in the store too.
            replies = [str(gateway.record(item["query_id"])) for item in gateway.queries(kind="all")]
            replies += [gateway.get(path).text for path in ("/api/v1/lineage", "/api/v1/catalog", "/metrics")]
            assert gateway.status()["gaps"] == 0
        wait_for(lambda: receiver.bodies("/api/v1/lineage") and receiver.bodies("/v1/traces"), "the exports")
        assert gateway.stop() == 0
    stored, exported = everything_written(gateway) + "".join(replies), receiver.everything.decode(errors="replace")

    assert LITERAL in journalled
    assert mentions(journalled + stored + exported, SECRET, "/v1/statement/") == []
    assert mentions(exported + gateway.log, LITERAL, NUMBER) == []
    if literals == "mask":
        assert mentions(stored, LITERAL, NUMBER) == []
    else:
        assert LITERAL in stored


def test_under_mask_a_description_is_hidden_in_its_statement_and_kept_in_the_catalog(database, start_gateway):
    database.run("CREATE TABLE notes (id int)")
    gateway = start_gateway(database.url, env={"LINEAGE_LITERALS": "mask"})
    with gateway.connect() as client:
        client.execute(f"COMMENT ON TABLE notes IS '{LITERAL}'")
        record = gateway.last_record(client)
        assert (record["query"]["sql"], mentions(str(record), LITERAL)) == ("COMMENT ON TABLE notes IS ?", [])
        wait_for(lambda: LITERAL in gateway.get("/api/v1/catalog").text, "the description")


def mentions(text, *words):
    return [text[max(at - 80, 0) : at + 40] for word in words if (at := text.find(word)) >= 0]
