"""Routines, triggers and roles, from a client's statement through a running gateway to its record."""

import pytest

from tests.support.engines import fresh_database, unique_name
from tests.support.gateway import running_gateway
from tests.support.resolving import gaps, inputs
from tests.support.waiting import wait_for

SCHEMA = """
CREATE TABLE a (id int, x int, note text DEFAULT 'planted-default'); CREATE TABLE b (id int, y int);
CREATE TABLE unused (z int); CREATE SCHEMA s; CREATE TABLE s.a (x int);
CREATE FUNCTION copy_x() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN INSERT INTO b (y) SELECT NEW.x WHERE NEW.note <> 'planted-body'; RETURN NULL; END $$;
CREATE TRIGGER t AFTER UPDATE ON a FOR EACH ROW EXECUTE FUNCTION copy_x('planted-argument');
CREATE FUNCTION idle() RETURNS int LANGUAGE sql AS 'SELECT max(z) FROM unused';
CREATE PROCEDURE become(who text) LANGUAGE plpgsql AS $$ BEGIN PERFORM set_config('role', who, true); END $$;
CREATE PROCEDURE move() LANGUAGE plpgsql AS $$ BEGIN SET search_path = s; END $$;
CREATE TABLE guarded (owner text, v int); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
CREATE POLICY p ON guarded USING (owner <> 'planted-policy'); GRANT SELECT ON guarded TO PUBLIC;
"""


@pytest.fixture(scope="module")
def shop(postgres15):
    with fresh_database(postgres15) as database:
        database.run(SCHEMA)
        yield database


@pytest.fixture(scope="module")
def gateway(shop, tmp_path_factory):
    with running_gateway(tmp_path_factory.mktemp("logic"), shop.url) as gateway:
        yield gateway


@pytest.fixture
def record_of(gateway):
    with gateway.connect() as connection:

        def record_of(*texts):
            for sql in texts:
                connection.execute(sql)
            return gateway.last_record(connection)

        yield record_of


@pytest.fixture
def role(shop):
    shop.run(f"CREATE ROLE {(name := unique_name())} LOGIN PASSWORD 'secret'")
    yield name
    shop.run(f"DROP ROLE {name}")


def written(record):
    assert gaps(record) == []
    return {write["table"]: inputs(write) for write in record["writes"]}


def test_routines_and_tables_are_in_the_graph_before_any_traffic(gateway, shop):
    def names():
        nodes = gateway.get("/api/v1/lineage").json()["nodes"]
        return {node["name"].removeprefix(f"postgres.{shop.name}.public.") for node in nodes}

    wait_for(lambda: names() >= {"idle()", "copy_x()", "unused", "guarded"}, "the definitions")


def test_a_do_block_is_followed_and_its_record_hides_it(record_of):
    record = record_of("DO $$ BEGIN INSERT INTO b (y) SELECT x FROM a WHERE note = 'planted-do'; END $$")
    assert (record["query"]["sql"], written(record)) == ("DO '***'", {"public.b": {"y": ["public.a.x"]}})


def test_a_trigger_is_followed_after_the_recorder_was_killed_unless_the_session_turns_it_off(gateway, record_of):
    gateway.settle()
    gateway.kill_child("recorder")
    assert written(record_of("UPDATE a SET id = 1"))["public.b"] == {"y": ["public.a.x"]}
    assert list(written(record_of("SET session_replication_role = replica", "UPDATE a SET id = 1"))) == ["public.a"]


def test_the_role_decides_the_policies(record_of, role):
    as_owner, as_role = record_of("SELECT v FROM guarded"), record_of(f"SET ROLE {role}", "SELECT v FROM guarded")
    seen = [(each["role"], each["sources"][0]["filter_columns"], gaps(each)) for each in (as_owner, as_role)]
    assert seen == [("postgres", [], []), (role, ["owner"], [])]


def test_a_login_starts_with_its_default_role(gateway, shop, role):
    shop.run(f"GRANT pg_monitor TO {role}; ALTER ROLE {role} SET role = pg_monitor")
    with gateway.connect(user=role, password="secret") as connection:
        for sql, expected in (("SELECT 1", "pg_monitor"), ("SET ROLE NONE", role), ("RESET ROLE", "pg_monitor")):
            connection.execute(sql)
            assert connection.execute("SELECT current_user, count(*) FROM guarded").fetchone() == (expected, 0)
            assert gateway.last_record(connection)["role"] == expected


def test_what_a_routine_sets_for_its_caller_is_not_known(record_of, role):
    assert record_of("BEGIN", f"CALL become('{role}')", "SELECT 1")["role"] is None
    assert record_of("COMMIT", "SELECT 1")["role"] == "postgres"
    assert gaps(record_of("CALL move()", "SELECT sum(x) FROM a")) == ["search_path_unknown"]


def test_no_literal_of_a_definition_is_written_anywhere(gateway, record_of, role):
    record_of("CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $$ SELECT max(note) || 'planted-new' FROM a $$")
    assert inputs(record_of("SELECT f() AS k")) == {"k": ["public.a.note"]}
    record_of("DO $$ BEGIN PERFORM 'planted-do'; END $$", "INSERT INTO a (id) VALUES (1)", "UPDATE a SET x = 2")
    record_of(f"SET ROLE {role}", "TABLE guarded")
    gateway.settle()
    files = [path for path in gateway.directory.rglob("*") if path.is_file()]
    assert files and [path.name for path in files if b"planted" in path.read_bytes()] == []
