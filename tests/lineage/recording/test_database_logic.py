"""Routines, triggers and policies are those of the statement's time, however far the recorder has fallen behind."""

import pytest

from tests.support.engines import fresh_database, unique_name
from tests.support.resolving import Backlog, gaps, inputs
from tests.support.waiting import wait_for

X, Y = {"k": ["public.a.x"]}, {"k": ["public.b.y"]}
CALL = "SELECT f() AS k"
SCHEMA = """
DROP SCHEMA IF EXISTS public, s CASCADE; CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO PUBLIC;
CREATE TABLE a (id int, x int); CREATE TABLE b (id int, y int);
CREATE FUNCTION f() RETURNS int LANGUAGE sql AS $$ SELECT max(x) FROM a WHERE id::text <> 'planted' $$;
CREATE FUNCTION copy_x() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN INSERT INTO b (y) VALUES (NEW.x); RETURN NULL; END $$;
CREATE FUNCTION count_of(t text) RETURNS int LANGUAGE plpgsql AS $$
    DECLARE n int; BEGIN EXECUTE format('SELECT max(id) FROM %I', t) INTO n; RETURN n; END $$;
"""
F_OF_Y = "CREATE OR REPLACE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT max(y) FROM b'"
F_OF_X = "CREATE OR REPLACE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT max(x) FROM a'"
TRIGGER = "CREATE TRIGGER t AFTER UPDATE ON a FOR EACH ROW EXECUTE FUNCTION copy_x({})"
UPDATE = "UPDATE a SET id = 1"


@pytest.fixture(scope="module")
def shop(postgres15):
    with fresh_database(postgres15) as database, Backlog(database.url) as backlog:
        yield database, backlog


@pytest.fixture
def direct(shop):
    """Runs SQL that the recorder never hears of."""
    database, backlog = shop
    backlog.end_sessions()
    database.run(SCHEMA)
    assert backlog.session(database.connect(), database.name).run("SELECT * FROM a, b, absent").resolved
    backlog.drain()
    return database.run


@pytest.fixture
def backlog(shop, direct):
    return shop[1]


@pytest.fixture
def connect(shop, backlog):
    def connect(role="postgres"):
        return backlog.session(shop[0].connect(options=f"-c role={role}"), shop[0].name, ("public",), role).run

    return connect


@pytest.fixture
def run(connect):
    return connect()


def understood(ran):
    assert gaps(ran.analysis) == []
    return ran.inputs


def written(ran):
    assert gaps(ran.analysis) == []
    return [write["table"] for write in ran.analysis["writes"]]


def test_a_function_that_is_replaced_later_does_not_reach_back(run):
    before, after = run(CALL), run(F_OF_Y, CALL)
    assert (understood(before), understood(after)) == (X, Y)


def test_a_body_that_no_reading_ever_saw_is_a_gap(run):
    between, last = run(F_OF_Y, CALL), run(F_OF_X, CALL)
    assert (gaps(between.analysis), understood(last)) == (["user_function"], X)


def test_a_function_that_is_replaced_by_itself_keeps_its_body(run):
    assert understood(run(F_OF_Y, CALL)) == Y
    first, second = run(CALL), run(F_OF_Y, CALL)
    assert understood(first) == understood(second) == Y


def test_a_replacement_is_a_gap_inside_its_transaction_and_unseen_outside(connect):
    mine, other = connect(), connect()
    inside, outside = mine("BEGIN", F_OF_Y, CALL), other(CALL)
    assert (gaps(inside.analysis), understood(outside)) == (["user_function"], X)
    assert understood(mine("ROLLBACK", CALL)) == X


def test_a_temporary_function_is_a_gap(run):
    ran = run(F_OF_Y.replace(" f()", " pg_temp.f()"), "SELECT pg_temp.f() AS k")
    assert (gaps(ran.analysis), understood(run(CALL))) == (["user_function"], X)


def test_a_function_that_is_replaced_outside(run, direct):
    assert understood(run(CALL)) == X
    direct(F_OF_Y)
    assert understood(run(CALL)) == Y


def test_a_change_outside_that_is_found_late_is_a_gap(run, direct, monkeypatch):
    monkeypatch.setattr("lineage.recording.resolution.uncertainty._SOON", 0)
    ran = run(CALL)
    direct(F_OF_Y)
    assert gaps(ran.analysis) == ["catalog_read_later"]


def test_calls_that_follow_do_not_hide_the_body_of_a_new_procedure(run):
    body = "BEGIN EXECUTE 'INSERT INTO b SELECT * FROM a'; END"
    run(f"CREATE PROCEDURE p() LANGUAGE plpgsql AS $$ {body} $$")
    calls = [run("CALL p()") for _ in range(3)]
    assert [written(call) for call in calls] == [["public.b"]] * 3
    assert [call.resolved.changes for call in calls] == [()] * 3


def test_functions_move_with_their_schema(run):
    assert understood(run("BEGIN", "ALTER SCHEMA public RENAME TO s", "CREATE SCHEMA public", "TABLE s.a"))
    assert run("CREATE TABLE a (x int, id int)", "SELECT s.f() AS k").analysis["followed"][0]["name"] == "s.f"
    run("ROLLBACK")


def test_a_trigger_counts_from_its_creation_to_its_drop(run):
    before, inside = run(UPDATE), run("BEGIN", TRIGGER.format(""), UPDATE)
    disabled = run("SAVEPOINT p", "ALTER TABLE a DISABLE TRIGGER t", UPDATE)
    committed, after = run("ROLLBACK TO p", "COMMIT", UPDATE), run("DROP TRIGGER t ON a", UPDATE)
    assert written(before) == written(disabled) == written(after) == ["public.a"]
    assert written(inside) == written(committed) == ["public.a", "public.b"]


def test_a_trigger_s_arguments_come_from_the_catalog(run):
    body = "BEGIN EXECUTE format('DELETE FROM %I', TG_ARGV[0]); RETURN NULL; END"
    run(f"CREATE OR REPLACE FUNCTION copy_x() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")
    assert written(run(TRIGGER.format("'b'"), UPDATE)) == ["public.a", "public.b"]


def test_ddl_on_a_parent_reaches_its_partitions_inside_the_transaction(run):
    run("CREATE TABLE p (id int, x int) PARTITION BY LIST (id)", "CREATE TABLE c PARTITION OF p FOR VALUES IN (1)")
    read = run("BEGIN", "ALTER TABLE p RENAME x TO y", "ALTER TABLE p ADD z int", "SELECT * FROM c")
    assert (list(understood(read)), read.resolved.check) == (["id", "y", "z"], "matches")
    run("ROLLBACK")


def test_a_trigger_that_hidden_code_makes_is_a_gap_until_it_can_be_read(run):
    before = run(UPDATE)
    inside = run("BEGIN", f"DO $$ BEGIN EXECUTE '{TRIGGER.format('')}'; END $$", UPDATE)
    after = run("COMMIT", UPDATE)
    assert (gaps(before.analysis), gaps(inside.analysis)) == (["catalog_read_later"], ["uncommitted_ddl"])
    assert written(after) == ["public.a", "public.b"]


def test_a_table_that_code_changes_is_a_gap_until_the_commit(run):
    changed, other = run("BEGIN", f"DO $$ BEGIN {TRIGGER.format('')}; END $$", UPDATE), run("TABLE b")
    assert (gaps(changed.analysis), gaps(other.analysis)) == (["uncommitted_ddl"], [])
    assert written(run("COMMIT", UPDATE)) == ["public.a", "public.b"]


def test_a_trigger_that_a_cascade_drops_is_not_claimed_as_certain(run):
    assert written(run(TRIGGER.format(""), UPDATE)) == ["public.a", "public.b"]
    inside = run("BEGIN", "DROP FUNCTION copy_x CASCADE", UPDATE)
    assert gaps(inside.analysis) or written(inside) == ["public.a"]
    assert written(run("COMMIT", UPDATE)) == ["public.a"]


def test_a_literal_that_picks_a_table_has_a_key_of_its_own(run, backlog):
    calls = [run(f"SELECT count_of('{table}') AS k /* {n} */") for n, table in enumerate("aba")]
    assert [understood(call) for call in calls] == [{"k": [f"public.{table}.id"]} for table in "aba"]
    assert calls[0].resolved.shape is calls[2].resolved.shape


def test_only_a_statement_with_a_policy_is_analysed_for_each_role(connect, direct, backlog):
    roles = [unique_name() for _ in range(6)]
    direct("".join(f"CREATE ROLE {role}; GRANT SELECT ON a, b TO {role};" for role in roles))
    direct(f"ALTER TABLE a ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON a TO {roles[0]} USING (id > 0)")
    try:
        runs = [connect(role) for role in roles]
        guarded = [run("SELECT x FROM a").analysis["sources"][0]["filter_columns"] for run in runs]
        assert guarded == [["id"], [], [], [], [], []]
        assert runs[0]("SELECT y FROM b").resolved
        misses = backlog.metrics()["shape_cache_misses"]
        assert all(run(sql).resolved for run in runs for sql in ("SELECT x FROM a", "SELECT y FROM b"))
        assert backlog.metrics()["shape_cache_misses"] == misses
    finally:
        direct(f"DROP OWNED BY {', '.join(roles)} CASCADE; DROP ROLE {', '.join(roles)}")


def test_saved_state_has_no_literal_and_a_restart_loses_no_body(run, direct, backlog, monkeypatch):
    monkeypatch.setattr("lineage.recording.resolution.uncertainty._SOON", 0)
    direct(TRIGGER.format("'planted'") + "; ALTER TABLE b ALTER y SET DEFAULT length('planted')")
    direct("CREATE POLICY p ON b USING (y::text = 'planted')")
    direct("CREATE PROCEDURE p() LANGUAGE sql AS $$ CREATE TEMP VIEW v AS SELECT 'planted' AS c FROM a $$")
    assert run("CALL p()", "BEGIN", "ALTER TABLE a ADD z int", "ROLLBACK", CALL).resolved
    call, update = run(CALL), run(UPDATE)
    backlog.restart()
    assert not [key for key, value in backlog.state.items() if b"planted" in value]
    assert (understood(call), written(update)) == (X, ["public.a", "public.b"])


class Published:
    """The latest that the graph has heard of each name."""

    def __init__(self, backlog, run):
        self._backlog, self._run, self._found = backlog, run, {}

    def until(self, name, holds=lambda definition: True):
        def arrived():
            assert self._run("SELECT id FROM b").resolved  # Any statement makes the gateway look.
            batch = self._backlog.drain()
            self._found |= {each.dataset.split(".", 3)[3]: each for each in batch.definitions}
            self._found |= {each.name.split(".", 3)[3]: each for each in batch.routines}
            return name in self._found and holds(self._found[name]) and self._found[name]

        return wait_for(arrived, name, timeout=20)


@pytest.fixture
def published(backlog, run):
    return Published(backlog, run)


def test_a_partition_is_published_with_its_parent(run, published):
    run("CREATE TABLE p (id int, x int) PARTITION BY LIST (id)", "CREATE TABLE c PARTITION OF p FOR VALUES IN (1)")
    child = published.until("c")
    assert ([parent.rpartition(".")[2] for parent in child.parents], child.is_partition) == (["p"], True)
    run("ALTER TABLE p DETACH PARTITION c")
    published.until("c", lambda child: (child.parents, child.is_partition) == ((), False))
    run("ALTER TABLE c INHERIT a")
    published.until("c", lambda child: child.parents and child.parents[0].endswith(".a") and not child.is_partition)


def test_a_table_that_is_made_again_outside_is_published_as_replaced(direct, published):
    direct("ALTER TABLE a ADD z int")
    assert published.until("a", lambda table: "z" in table.columns)
    direct("ALTER TABLE a ADD w int")
    assert published.until("a", lambda table: "w" in table.columns).replaced_after == 0
    direct("DROP TABLE a; CREATE TABLE a (v int)")
    assert published.until("a", lambda table: "v" in table.columns).replaced_after > 0


def test_a_view_is_published_again_when_its_function_is_replaced(direct, published):
    direct("CREATE VIEW v AS SELECT f() AS k")
    published.until("v", lambda view: inputs(view.lineage.to_dict()) == X)
    direct(F_OF_Y)
    published.until("v", lambda view: inputs(view.lineage.to_dict()) == Y)


def test_a_routine_is_published_when_it_is_made_replaced_and_dropped(run, direct, published):
    def reads(table):
        return lambda routine: [each.upstream_tables for each in routine.lineages] == [[table]]

    direct("CREATE FUNCTION g(n int) RETURNS int LANGUAGE sql AS 'SELECT f() + n'")
    assert published.until("g(integer)", reads("public.a")).kind == "function"
    run(F_OF_Y)
    published.until("f()", reads("public.b"))
    published.until("g(integer)", reads("public.b"))
    run("DROP FUNCTION g")
    published.until("g(integer)", lambda routine: routine.dropped)


def test_a_trigger_function_is_published_in_terms_of_its_tables(run, published):
    run(TRIGGER.format(""))
    routine = published.until("copy_x()", lambda routine: routine.lineages)
    [lineage] = routine.lineages
    [write] = lineage.to_dict()["writes"]
    assert (routine.kind, write["table"], inputs(write)) == ("trigger", "public.b", {"y": ["public.a.x"]})
    assert [(source.table, source.columns_read) for source in lineage.sources] == [("public.a", ["x"])]
    run("ALTER TABLE a DISABLE TRIGGER t")
    published.until("copy_x()", lambda routine: not routine.lineages)


def test_a_trigger_that_sets_a_column_writes_its_own_table(direct, published):
    direct("CREATE FUNCTION twice() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.x := NEW.id * 2; RETURN NEW; END'")
    direct("CREATE TRIGGER t BEFORE INSERT ON a FOR EACH ROW EXECUTE FUNCTION twice()")
    [lineage] = published.until("twice()", lambda routine: routine.lineages).lineages
    assert [(write["table"], inputs(write)) for write in lineage.to_dict()["writes"]] == [
        ("public.a", {"x": ["public.a.id"]})
    ]
