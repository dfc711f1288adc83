"""Names resolve as they did when a statement ran, though the engine has long since moved on."""

import random

import pytest

from lineage.model.clock import now
from lineage.model.execution import DatasetChange
from tests.support.engines import fresh_database, unique_name
from tests.support.resolving import Backlog, inputs
from tests.support.waiting import wait_for

FITS = ("matches",)


@pytest.fixture(scope="module")
def shop(postgres15):
    with fresh_database(postgres15) as database, Backlog(database.url) as backlog:
        yield database, backlog


@pytest.fixture
def direct(shop):
    """Runs SQL that the recorder never hears of. Each test starts with tables `a` and `b`, both known."""
    database, backlog = shop
    backlog.end_sessions()
    database.run("DROP SCHEMA IF EXISTS public, s CASCADE; CREATE SCHEMA public")
    database.run("CREATE TABLE a (id int, x int); CREATE TABLE b (id int, y int)")
    assert backlog.session(database.connect(), database.name).run("SELECT * FROM a, b, absent").resolved
    backlog.drain()
    return database.run


@pytest.fixture
def backlog(shop, direct):
    return shop[1]


@pytest.fixture
def connect(shop, backlog):
    def connect(path=("public",), user="postgres"):
        options = f"-c search_path={','.join(path)} -c role={user}"
        return backlog.session(shop[0].connect(options=options), shop[0].name, path, user)

    return connect


@pytest.fixture
def run(connect):
    return connect().run


def test_a_table_is_created_read_and_dropped(run):
    read = run("CREATE TABLE t AS SELECT x AS k FROM a", "SELECT * FROM t")
    gone = run("DROP TABLE t", "SELECT k FROM t")
    assert (read.inputs, read.verdict) == ({"k": ["public.t.k"]}, FITS)
    assert "unknown_table" in gone.verdict


def test_a_later_alter_does_not_reach_back(run):
    write = run("CREATE TABLE t AS SELECT * FROM a")
    after = run("ALTER TABLE a ADD z int", "ALTER TABLE a DROP id", "ALTER TABLE a RENAME x TO w", "SELECT * FROM a")
    run("DROP TABLE a")
    assert (list(write.inputs), write.verdict) == (["id", "x"], ("unchecked",))
    assert (list(after.inputs), after.verdict) == (["w", "z"], FITS)


def test_a_temporary_table_hides_a_real_one_for_its_own_session(connect):
    mine, other = connect(), connect()
    before = mine.run("SELECT x FROM a")
    hidden = mine.run("CREATE TEMP TABLE a AS SELECT y AS x FROM b", "SELECT x FROM a")
    elsewhere = other.run("SELECT x FROM a")
    after = mine.run("DROP TABLE a", "SELECT x FROM a")
    assert (hidden.inputs, hidden.verdict) == ({"x": ["public.b.y"]}, FITS)
    assert before.inputs == elsewhere.inputs == after.inputs == {"x": ["public.a.x"]}


def test_on_commit_drop_outlasts_a_write_and_not_the_commit(run):
    run("BEGIN", "CREATE TEMP TABLE a (x int) ON COMMIT DROP", "INSERT INTO a SELECT y FROM b")
    inside, outside = run("SELECT x FROM a"), run("COMMIT", "SELECT x FROM a")
    assert (inside.inputs, outside.inputs) == ({"x": ["public.b.y"]}, {"x": ["public.a.x"]})


@pytest.mark.parametrize(
    ("option", "between", "kept"),
    [
        ("", "DELETE FROM w", []),
        ("", "DELETE FROM w WHERE x = 1", ["public.a.x"]),
        ("ON COMMIT DELETE ROWS", "TABLE w", []),
    ],
)
def test_an_emptied_temporary_table_forgets_what_filled_it(run, option, between, kept):
    run(f"CREATE TEMP TABLE w (x int) {option}", "INSERT INTO w SELECT x FROM a", between)
    assert run("BEGIN", "INSERT INTO w SELECT y FROM b", "TABLE w").inputs == {"x": [*kept, "public.b.y"]}


def test_a_table_rebuilt_with_its_columns_in_another_order(run):
    def copy_from(columns):
        return run(f"CREATE TABLE t ({columns})", "INSERT INTO a SELECT * FROM t"), run("DROP TABLE t")

    (first, _), (second, _) = copy_from("p int, q int"), copy_from("q int, p int")
    assert first.inputs == {"id": ["public.t.p"], "x": ["public.t.q"]}
    assert second.inputs == {"id": ["public.t.q"], "x": ["public.t.p"]}


def test_ddl_is_private_until_it_commits_and_is_undone_by_a_rollback(connect):
    mine, other = connect(("s", "public")), connect(("s", "public"))
    inside = mine.run("BEGIN", "CREATE SCHEMA s", "CREATE TABLE a (z int)", "SELECT * FROM a")
    elsewhere = other.run("SELECT * FROM a")
    undone = mine.run("SAVEPOINT p", "ALTER TABLE a ADD w int", "ROLLBACK TO p", "SELECT * FROM a")
    after = mine.run("ROLLBACK", "SELECT * FROM a")
    assert inside.inputs == undone.inputs == {"z": ["s.a.z"]}
    assert elsewhere.inputs == after.inputs == {"id": ["public.a.id"], "x": ["public.a.x"]}
    assert {ran.verdict for ran in (inside, elsewhere, undone, after)} == {FITS}


def test_a_cached_shape_depends_on_the_names_that_it_did_not_find(connect):
    run = connect(("s", "public")).run
    assert run("SELECT x + 1 AS k FROM a").inputs == {"k": ["public.a.x"]}
    assert run("CREATE SCHEMA s", "CREATE TABLE s.a (x int)", "SELECT x + 2 AS k FROM a").inputs == {"k": ["s.a.x"]}


def test_ddl_on_other_tables_leaves_a_shape_cached(run, backlog):
    first = run("SELECT x FROM a WHERE id = 1").resolved
    assert run("CREATE TEMP TABLE w (a int)", "CREATE TABLE t (a int)").resolved
    assert run("SELECT x FROM a WHERE id = 2").resolved.shape is first.shape
    assert backlog.drain().metrics["shape_cache_hits"] >= 1


@pytest.mark.parametrize("seen", [True, False], ids=["replayed view", "fetched view"])
def test_a_view_stays_bound_through_a_swap(run, direct, seen):
    (run if seen else direct)("CREATE VIEW v AS SELECT x FROM a")
    assert seen or run("SELECT x FROM v").resolved
    run("CREATE TABLE a_tmp AS SELECT y AS x FROM b", "BEGIN", "ALTER TABLE a RENAME TO a_backup")
    swap = run("ALTER TABLE a_tmp RENAME TO a")
    read = run("ALTER TABLE a_backup RENAME x TO old", "COMMIT", "SELECT v.x AS was, a.x AS now FROM v, a")
    drop = run("DROP TABLE a_backup CASCADE")
    assert (read.inputs, read.verdict) == ({"was": ["public.a_backup.old"], "now": ["public.a.x"]}, FITS)
    prefix = f"postgres.{read.namespace.database}.public."
    assert swap.resolved.shape.changes == (DatasetChange("rename", prefix + "a_tmp", prefix + "a"),)
    assert drop.resolved.shape.changes == tuple(DatasetChange("drop", prefix + name) for name in ("a_backup", "v"))


def test_a_renamed_schema_takes_its_tables_along(run):
    run("CREATE SCHEMA green", "CREATE TABLE green.t (z int)", "CREATE VIEW green.v AS SELECT z FROM green.t")
    rename, read = run("BEGIN", "ALTER SCHEMA green RENAME TO s"), run("SELECT z FROM s.v")
    run("COMMIT")
    assert (read.inputs, read.verdict) == ({"z": ["s.t.z"]}, FITS)
    assert [change.to.split(".", 2)[2] for change in rename.resolved.shape.changes] == ["s.t", "s.v"]


def test_the_graph_hears_of_ddl_but_not_on_temporary_tables(run):
    expected = {
        "CREATE TABLE t (p int, q int)": [("create", None, None)],
        "ALTER TABLE t ADD r int": [],
        "ALTER TABLE t DROP p": [("drop_column", None, "p")],
        "ALTER TABLE t RENAME q TO z": [("rename_column", "z", "q")],
        "CREATE TEMP TABLE w AS TABLE t": [],
        "DROP TABLE w, t": [("drop", None, None)],
    }
    for ran in [run(sql) for sql in expected]:
        assert [(change.action, change.to, change.column) for change in ran.resolved.shape.changes] == expected[ran.sql]


@pytest.mark.parametrize(
    ("outside", "sql", "expected"),
    [
        ("CREATE TABLE t (z int)", "SELECT * FROM t", {"z": ["public.t.z"]}),
        ("ALTER TABLE a DROP id, ADD z int", "SELECT * FROM a", {"x": ["public.a.x"], "z": ["public.a.z"]}),
        ("CREATE SCHEMA s; CREATE TABLE s.a (x int)", "SELECT x FROM a", {"x": ["s.a.x"]}),
        (
            "ALTER TABLE a RENAME TO c; CREATE VIEW a AS SELECT y AS x FROM b",
            "SELECT -x k FROM a",
            {"k": ["public.b.y"]},
        ),
        ("ALTER TABLE a DROP x", "INSERT INTO b SELECT * FROM a", {"id": ["public.a.id"]}),
    ],
)
def test_ddl_made_outside_the_gateway(connect, direct, outside, sql, expected):
    run = connect(("s", "public")).run
    assert run(sql).resolved
    direct(outside)
    ran = run(sql)
    assert (ran.inputs, ran.analysis["coverage"]) == (expected, "complete")
    assert ran.resolved.check != "mismatch"


def test_outside_ddl_just_after_a_statement_does_not_reach_back(run, direct):
    star, named = run("SELECT * FROM a"), run("SELECT y + 1 AS k FROM b")
    direct("ALTER TABLE a ADD z int; DROP TABLE b")
    assert (list(star.inputs), star.verdict) == (["id", "x"], FITS)
    assert (named.inputs, named.verdict) == ({"k": ["public.b.y"]}, FITS)


def test_ddl_in_a_do_block_is_found(run):
    read = run("DO $$ BEGIN CREATE TABLE t (z int); END $$", "SELECT * FROM t")
    assert (read.inputs, read.verdict) == ({"z": ["public.t.z"]}, FITS)


def test_a_late_reading_is_a_gap_only_for_a_table_that_ddl_touched_since(run, direct):
    direct("CREATE TABLE t (z int); CREATE TABLE u (z int)")
    touched, spared = run("SELECT z FROM t"), run("SELECT z FROM u")
    run("ALTER TABLE t ADD w int", "CREATE TABLE copy AS SELECT z FROM u")
    assert (touched.verdict, spared.verdict) == (("matches", "catalog_read_later"), FITS)


def test_a_mismatch_that_no_reading_cures_is_recorded(run):
    read = run("DO $$ BEGIN EXECUTE 'CREATE TEMP TABLE a (x int)'; END $$", "SELECT x FROM a")
    assert read.resolved.check == "mismatch"


def test_the_search_path_passes_over_a_schema_that_the_role_cannot_use(connect, direct):
    role = unique_name()
    direct(f"CREATE ROLE {role}; CREATE SCHEMA s; CREATE TABLE s.a (x int); CREATE SCHEMA {role} AUTHORIZATION {role}")
    direct(f"GRANT USAGE ON SCHEMA public TO {role}; CREATE TABLE {role}.b (y int)")
    direct(f"GRANT SELECT ON a, {role}.b TO {role}")
    try:
        read = connect(("s", "$user", "public"), role).run("SELECT -x AS x, -y AS y FROM a, b")
        assert read.inputs == {"x": ["public.a.x"], "y": [f"{role}.b.y"]}
    finally:
        direct(f"DROP OWNED BY {role} CASCADE; DROP ROLE {role}")


def test_another_database_is_read_when_it_is_first_used(backlog, database):
    database.run(f"CREATE SCHEMA s; CREATE TABLE s.a (z int); ALTER DATABASE {database.name} SET search_path = s")
    path = (backlog.catalogs.default_settings("postgres", database.name, "postgres", now())["search_path"],)
    read = backlog.session(database.connect(), database.name, path).run("SELECT * FROM a")
    assert (read.analysis["sources"][0]["dataset"], read.verdict) == (f"postgres.{database.name}.s.a", FITS)
    others = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'lineage%'"
    wait_for(lambda: not database.run(others), "the idle catalog connection to close")


def test_a_backlog_older_than_the_first_reading_is_resolved_once_a_shape(backlog, database):
    database.run("CREATE TABLE t (z int)")
    run = backlog.session(database.connect(), database.name).run
    first, second = run("SELECT z FROM t WHERE z = 1"), run("SELECT z FROM t WHERE z = 2")
    assert (first.resolved is second.resolved, second.verdict) == (True, FITS)


def test_definitions_reach_the_graph_after_the_ddl_before_them(run, direct, backlog):
    direct("COMMENT ON TABLE a IS 'Sales'; CREATE MATERIALIZED VIEW m (k) AS SELECT x FROM a")
    first = run("SELECT id FROM a")
    run("ALTER TABLE b RENAME TO c", "CREATE VIEW v AS SELECT k AS j FROM m")
    assert first.resolved
    assert {item.dataset.rpartition(".")[2] for item in backlog.drain().definitions} <= {"a"}  # only its comment is new
    backlog.catch_up()
    found = {}

    def published():
        found.update({item.dataset.rpartition(".")[2]: item for item in backlog.drain().definitions})
        return found.keys() >= {"a", "c", "m", "v"}

    wait_for(published)
    assert (found["a"].comment, found["c"].columns) == ("Sales", {"id": "integer", "y": "integer"})
    assert (inputs(found["m"].lineage.to_dict()), inputs(found["v"].lineage.to_dict())) == (
        {"k": ["public.a.x"]},
        {"j": ["public.m.k"]},
    )
    assert found["v"].lineage.to_dict()["views"] == []


def test_a_restarted_recorder_carries_on(connect, backlog):
    session = connect()
    session.run("CREATE TABLE t (z int)", "CREATE TEMP TABLE w AS SELECT x FROM a", "BEGIN", "CREATE TABLE u (p int)")
    session.run("SAVEPOINT p", "ALTER TABLE u ADD q int")
    backlog.catch_up()
    read = session.run("ROLLBACK TO p", "SELECT * FROM t, w, u")
    session.run("COMMIT", "DROP TABLE t, u")
    backlog.restart()
    assert (read.inputs, read.verdict) == ({"z": ["public.t.z"], "x": ["public.a.x"], "p": ["public.u.p"]}, FITS)
    backlog.end_sessions()
    backlog.drain()
    assert not [key for key in backlog.state if key.startswith("catalog/session/")]


def random_ddl(choose, number):
    one, other = choose("abcd"), choose("abcd")
    column = choose(["id", "x", "y", "z"])
    return choose(
        [
            f"CREATE {choose(['', 'TEMP'])} TABLE {one} AS SELECT * FROM {other}",
            f"CREATE TABLE {one} (id int, x int)",
            f"CREATE OR REPLACE VIEW {one} AS SELECT * FROM {other}",
            f"ALTER TABLE {one} RENAME TO {other}",
            f"ALTER TABLE {one} RENAME {column} TO {choose('xyz')}",
            f"ALTER TABLE {one} ADD c{number} int",
            f"ALTER TABLE {one} DROP {column}",
            f"DROP {choose(['TABLE', 'VIEW'])} {one} CASCADE",
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_random_ddl_at_any_lag_leaves_every_read_matching_the_engine(connect, backlog, seed):
    generator, sessions, reads = random.Random(seed), [connect(), connect()], []
    for number in range(100):
        run = generator.choice(sessions).run
        run("BEGIN")
        if not run(random_ddl(generator.choice, number)).failed:
            reads.append(run(f"SELECT 1, * FROM {generator.choice('abcd')}"))
        run("ROLLBACK" if backlog.waiting[-1].failed or generator.random() < 0.2 else "COMMIT")
        reads.append(generator.choice(sessions).run(f"SELECT 1, * FROM {generator.choice('abcd')}"))
        if generator.random() < 0.15:
            backlog.catch_up(generator.choice(backlog.waiting))
    assert {read.verdict for read in reads if not read.failed} == {FITS}
