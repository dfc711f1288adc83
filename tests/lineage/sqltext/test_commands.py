import psycopg
import pytest

from lineage import sqltext as s


def command(sql, dialect="postgres"):
    (statement,) = s.statements(sql, dialect)
    return statement.command


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("begin", s.Begin()),
        ("START TRANSACTION READ ONLY, ISOLATION LEVEL REPEATABLE READ", s.Begin("repeatable read")),
        ("END WORK AND NO CHAIN", s.Commit()),
        ("COMMIT AND CHAIN", s.Commit(chain=True)),
        ("ABORT", s.Rollback()),
        ("COMMIT PREPARED 'x'", s.UntrackedCommand()),
        ("PREPARE TRANSACTION 'x'", s.PrepareTransaction()),
        ('SAVEPOINT "A"', s.Savepoint("A")),
        ("RELEASE SAVEPOINT A", s.Release("a")),
        ("ROLLBACK WORK TO savepoint", s.RollbackTo("savepoint")),
        ('SET LOCAL "Lineage".Note TO Word', s.Set("lineage.note", "word", local=True)),
        ("SET session.a TO DEFAULT", s.Set("session.a", None)),
        ("SET ROLE 'Ana'", s.Set("role", "Ana")),
        ("SET LOCAL SESSION AUTHORIZATION ana", s.Set("session_authorization", "ana", local=True)),
        ("SET SESSION AUTHORIZATION DEFAULT", s.Set("session_authorization", None)),
        ("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", s.Set("transaction_isolation", "serializable", local=True)),
        ("SET TRANSACTION READ ONLY", s.UntrackedCommand()),
        ("SET CONSTRAINTS ALL DEFERRED", s.UntrackedCommand()),
        ("RESET ALL", s.Reset(None)),
        ("RESET SESSION AUTHORIZATION", s.Reset("session_authorization")),
        ("RESET lineage.note", s.Reset("lineage.note")),
        ("DISCARD TEMPORARY", s.Discard("temp")),
        ("EXECUTE P(1)", s.Execute("p")),
        ("EXPLAIN (ANALYZE) EXECUTE p", s.Execute("p", "EXPLAIN (ANALYZE) ")),
        ("CREATE TABLE t AS EXECUTE p WITH NO DATA", s.Execute("p", "CREATE TABLE t AS ", " WITH NO DATA")),
        ("DEALLOCATE PREPARE ALL", s.Deallocate(None)),
        ('DEALLOCATE "all"', s.Deallocate("all")),
        ("FETCH FORWARD 5 FROM c", s.Fetch("c")),
        ("MOVE ALL IN c", s.Fetch("c", move=True)),
        ("CLOSE ALL", s.Close(None)),
        ("LISTEN c", s.UntrackedCommand()),
        ("CREATE TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION f()", None),
        ("CREATE VIEW v AS SELECT set_config('a.b', 'c', false)", None),
        ("EXPLAIN SELECT a AS execute FROM t", None),
        ("SELECT mine.set_config('a.b', 'c', false)", None),
        ("CALL p()", None),
    ],
)
def test_postgres_commands(sql, expected):
    assert command(sql) == expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ('USE Hive."Web"', s.Use("hive", "web")),
        ("USE web", s.Use(None, "web")),
        ("EXECUTE MyQuery USING 1", s.Execute("MyQuery")),
        ("EXPLAIN ANALYZE EXECUTE p USING 1", s.Execute("p", "EXPLAIN ANALYZE ")),
        ("DESCRIBE OUTPUT p", s.UntrackedCommand()),
    ],
)
def test_trino_commands(sql, expected):
    assert command(sql, "trino") == expected


def test_wrappers_give_their_own_inner_text():
    for number in (1, 2):
        inner = s.statements(f"SELECT {number} /*c{number}*/", "postgres")[0]
        assert command(f"PREPARE p (int) AS {inner.sql};") == s.Prepare("p", inner)
        assert command(f"DECLARE c NO SCROLL CURSOR WITH HOLD FOR {inner.sql}") == s.Declare("c", inner, hold=True)
    assert command("PREPARE P FROM SELECT ?", "trino").statement.sql == "SELECT ?"


@pytest.mark.parametrize(
    ("sql", "calls", "only"),
    [
        ("SELECT pg_catalog.set_config('Search_Path', '', false)", [("search_path", "", False, True)], True),
        ("SELECT set_config($1, $2::text, $3) AS a", [(1, 2, 3, True)], True),
        ("SELECT * FROM set_config('a.b', NULL, 't')", [("a.b", "", True, True)], True),
        ("SELECT set_config('a.b', 'c' || d, true), 1", [("a.b", None, True, True)], False),
        ("SELECT set_config('a.b', 'c', true) WHERE false", [("a.b", "c", True, False)], False),
        ("SELECT CASE WHEN false THEN set_config('a.b', 'c', true) END", [("a.b", "c", True, False)], False),
        ("SELECT set_config('a.b', (SELECT c FROM t), true)", [("a.b", None, True, True)], False),
    ],
)
def test_set_config(sql, calls, only):
    assert command(sql) == s.SetConfig(tuple(s.ConfigCall(*call) for call in calls), only)
    assert s.is_session(command(sql)) is only


@pytest.mark.parametrize(
    "sql",
    [
        """SET search_path = A, "B c", 'd, e', '$user'""",
        "SET search_path TO ''",
        "SET SCHEMA 'Sales'",
        "SET lineage.query_id = -007",
        "SET lineage.query_id = 1.50",
        "SET SESSION lineage.note = TRUE",
        "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ COMMITTED",
    ],
)
def test_a_value_is_what_show_gives(postgres15, sql):
    with psycopg.connect(postgres15.url()) as connection:
        connection.execute(sql)
        assert connection.execute(f"SHOW {command(sql).name}").fetchone() == (command(sql).value,)


def test_parse_search_path():
    assert s.parse_search_path('"$user", Public,"A ""b"", c" , ""') == ("$user", "public", 'A "b", c')
