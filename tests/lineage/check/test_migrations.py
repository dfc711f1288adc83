"""What the random migrations do not reach: changes of meaning, definitions, and migrations that are refused."""

import pytest
import trino

from lineage.check.recorded import unmasked
from lineage.sqlfiles import ScriptError
from tests.support.checking import Bench

ORDER = "INSERT INTO orders (customer_id) VALUES (1)"


@pytest.mark.parametrize(
    ("migration", "statement", "reason"),
    [
        ("ALTER TABLE products ADD x int", "SELECT * FROM products", "its result gains x"),
        ("ALTER TABLE products ADD x int", "SELECT to_json(p.*) FROM products p", "made of other columns: x"),
        ("ALTER TABLE products ADD x int", "SELECT count(*) FROM (SELECT DISTINCT * FROM products) p", "compares"),
        ("ALTER TABLE products ADD price int", "SELECT sku FROM items NATURAL JOIN products", "a NATURAL join"),
        ("ALTER TABLE log ADD sku text", "SELECT (SELECT max(sku) FROM log) FROM items", "stands for public.log.sku"),
        ("ALTER TABLE events DROP kind CASCADE", "INSERT INTO events VALUES (NULL, NULL)", "go into other columns"),
        ("ALTER TABLE log RENAME TO a; CREATE TABLE log (LIKE a)", "SELECT what FROM log", "another relation"),
        ("ALTER TABLE log ALTER amount TYPE int", "SELECT amount FROM log", "changes the type of public.log.amount"),
        ("CREATE OR REPLACE VIEW best AS SELECT region FROM customers", "TABLE best", "gets another query"),
        ("CREATE OR REPLACE FUNCTION spent(who int) RETURNS numeric RETURN 0", "SELECT spent(1)", "another definition"),
        (
            "DROP TRIGGER touching ON items",
            "DELETE FROM items",
            "trig",
        ),
        ("ALTER TABLE notes ENABLE ROW LEVEL SECURITY", "SELECT body FROM notes", "row security"),
        ("ALTER TABLE orders ALTER total SET DEFAULT 1", ORDER, "leaves public.orders.total to its default"),
        ("ALTER TABLE orders ADD CHECK (customer_id > 1)", ORDER, "adds a constraint"),
        ("ALTER TYPE mood RENAME VALUE 'sad' TO 'low'", "SELECT id FROM customers WHERE mood = 'sad'", "changes mood"),
        ("ALTER TABLE events DETACH PARTITION events_all", "SELECT day FROM events", "detaches"),
    ],
)
def test_a_change_of_meaning_is_no_break(bench, migration, statement, reason):
    findings = bench.check(migration, [statement]).statements[statement]
    assert not any(each.breaks for each in findings)
    assert any(reason in each.reason and each.line == 1 for each in findings), findings


@pytest.mark.parametrize(
    "migration",
    [
        "ALTER TABLE orders ADD IF NOT EXISTS x int NOT NULL DEFAULT 0, ADD y serial; CREATE INDEX ON orders (x)",
        "BEGIN; DROP TABLE orders CASCADE; ROLLBACK; DROP TABLE IF EXISTS nothing",
        "ALTER TABLE orders RENAME total TO a; ALTER TABLE orders RENAME a TO total",
        "SET search_path = archive; DROP TABLE orders",
        "UPDATE orders SET note = 'x'; COMMENT ON TABLE orders IS 'DROP TABLE orders'; GRANT ALL ON orders TO PUBLIC",
        "DO $$ BEGIN IF false OR random() > 2 THEN CREATE TABLE orders (a int); END IF; END $$",
        "CREATE OR REPLACE FUNCTION spent(who int) RETURNS numeric LANGUAGE sql AS\n"
        "'SELECT sum(total) FROM orders WHERE customer_id = who'",
        "-- migrate:up\nCREATE TABLE a (b int);\n-- migrate:down\nDROP TABLE orders CASCADE",
    ],
)
def test_a_harmless_migration_finds_nothing(bench, migration):
    checked = bench.check(migration, [ORDER, "SELECT spent(1), sum(total) FROM orders"])
    assert (checked.statements, checked.definitions, checked.blind_spots) == ({}, {}, [])


def test_definitions_break_whether_or_not_anything_has_run_them(bench):
    checked = bench.check("SELECT 1;\nALTER TABLE orders DROP total CASCADE;\nALTER TABLE log DROP what")
    found = {node: (findings[0].breaks, findings[0].line) for node, findings in checked.definitions.items()}
    lines = {"by_region": 2, "best": 2, "spent(integer)": 2, "note(text)": 3, "items": 3}
    assert found == {node: (True, line) for node, line in lines.items()}
    assert checked.definitions["items"][0].reason.startswith("in the trigger touching, log has no column what")


def test_a_view_that_is_made_again_is_not_lost(bench):
    checked = bench.check("DROP TABLE events CASCADE; CREATE VIEW kinds AS SELECT 'a' AS kind", ["TABLE kinds"])
    assert (checked.definitions, checked.broken(), list(checked.statements)) == ({}, set(), ["TABLE kinds"])


def test_a_copy_sends_as_many_fields_as_before(bench):
    statements = ["COPY log FROM STDIN", "COPY log (what) FROM STDIN"]
    assert bench.check("ALTER TABLE log ADD x int", statements).broken() == {"COPY log FROM STDIN"}
    assert (
        bench.check("ALTER TABLE log ADD x numeric GENERATED ALWAYS AS (amount) STORED", statements).broken() == set()
    )


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("ALTER TABEL orders DROP note", "known kind of object"),
        ("ALTER TABLE orders REMOVE note", "could not be parsed"),
        ("ALTER TABLE orders DROP COLUMN", "could not be parsed"),
        ("ALTER TABLE orders DROP note extra", "could not be parsed"),
        ("CREATE TABLE a (b int)\nDROP TABLE log", "a semicolon is missing before DROP TABLE"),
        ("hello world", "no known statement"),
        ("DROP TABLE order_", "there is no relation order_; is orders meant?"),
        ("ALTER TABLE orders DROP nota", "has no column nota; is note meant?"),
        ("ALTER TABLE orders ADD note text", "has a column note already"),
        ("CREATE TABLE log (a int)", "exists already"),
        ("DROP FUNCTION spent(text)", "there is no routine spent"),
        ("CREATE VIEW v AS SELECT nothing FROM log", "no relation has a column nothing"),
        ("DO $$ DECLARE t text; BEGIN SELECT what INTO t FROM log; EXECUTE 'DROP TABLE ' || t; END $$", "unchecked"),
        ("SELECT " + "(" * 5000, "nested"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_understood_or_would_fail_names_its_line(bench, statement, cause):
    with pytest.raises(ScriptError) as raised:
        bench.check(f"SELECT 1;\n-- next\n{statement}")
    assert (raised.value.place.line, cause in raised.value.reason) == (3, True), raised.value


def test_what_is_not_followed_is_a_blind_spot(bench):
    migration = "REVOKE ALL ON log FROM PUBLIC;\n\\! rm x\nDROP EXTENSION a;\n-- lineage: unchecked\nhello"
    found = [(spot.code, spot.line) for spot in bench.check(migration).blind_spots]
    assert found == [("privileges", 1), ("shell_escape", 2), ("unchecked_ddl", 3), ("unchecked", 5)]


@pytest.mark.parametrize(
    ("masked", "text"),
    [
        (
            "SELECT ?, a->>? x FROM t WHERE b=? AND c IN (?) LIMIT ?",
            "SELECT '?',a->>'?' x FROM t WHERE b='?' AND c IN ('?') LIMIT 1",
        ),
        ('SELECT ?||a, date ? AS d, interval ? day, "?"', "SELECT '?'||a, date '?' AS d, interval '?' day, \"?\""),
        (
            "WHERE a ? ? AND b ?| ARRAY[?] AND c @? ? OR d ? $1",
            "WHERE a ? '?' AND b ?| ARRAY['?'] AND c @? '?' OR d ? $1",
        ),
    ],
)
def test_a_masked_literal_is_told_from_an_operator(masked, text):
    assert unmasked(masked, "postgres").replace(" ", "") == text.replace(" ", "")


def test_trino_is_the_judge_of_its_own_migrations(trino_server, trino_schema):
    """The table is in the catalog `pg`, since `memory` cannot alter one. Only `memory` can hold views."""
    table, views = f"pg.public.{trino_schema}", f"memory.{trino_schema}"
    statements = [f"SELECT {columns} FROM {table}" for columns in ("a", "b", "*")]
    statements += [f"SELECT a FROM {views}.{view}" for view in ("named", "starred")]
    statements += [f"INSERT INTO {table} VALUES (1, 'x')", f"INSERT INTO {table} (a) VALUES (1)"]
    actions = ("ADD COLUMN c bigint", "RENAME COLUMN a TO z", "DROP COLUMN b")
    for migration in [*(f"ALTER TABLE {table} {each}" for each in actions), f"DROP TABLE {table}"]:
        trino_server.run(f"DROP TABLE IF EXISTS {table}")
        trino_server.run(f"CREATE TABLE {table} (a bigint, b varchar)")
        trino_server.run(f"CREATE OR REPLACE VIEW {views}.named AS SELECT a FROM {table}")
        trino_server.run(f"CREATE OR REPLACE VIEW {views}.starred AS SELECT * FROM {table}")
        checked = Bench(trino_server.url(), "memory", "trino", trino_schema).check(migration, statements)
        trino_server.run(migration)
        assert checked.broken() == {sql for sql in statements if _fails(trino_server, sql)} != set(), migration
        assert "starred" in checked.definitions


def _fails(server, sql):
    try:
        server.run(f"EXPLAIN {sql}")
    except trino.exceptions.TrinoUserError:
        return True
    return False
