"""PostgreSQL is the judge: it runs random migrations, and then every statement. MIGRATIONS=2000 runs more."""

import os
import random
from pathlib import Path

import psycopg
import pytest

pytestmark = pytest.mark.drill

STATEMENTS = Path(__file__).with_name("statements.sql").read_text().splitlines()
TYPES = ["int", "bigint", "numeric", "text", "date", "timestamptz", "boolean", "uuid", "jsonb"]
NAMES = ["id", "name", "total", "day", "note", "title", "region", "price", "fresh", "kind"]
COLUMNS = """
SELECT attrelid::regclass::text, attname::text FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
WHERE relkind IN ('r', 'p') AND NOT relispartition AND c.oid >= 16384 AND attnum > 0 AND NOT attisdropped
ORDER BY 1, attnum
"""
# After a change of type, a statement that fails with one of these may be called a change: not every type is judged.
ABOUT_TYPES = {"22P02", "22007", "42804", "42883"}
FIXED = [
    *(f"DROP {kind} {name}{{cascade}}" for kind, name in [("VIEW", "best"), ("VIEW", "by_region"), ("TYPE", "mood")]),
    *(f"DROP ROUTINE {name}{{cascade}}" for name in ("spent", "doubled", "heaviest", "listed", "note", "touch")),
    *(f"ALTER ROUTINE {name} RENAME TO {name}2" for name in ("spent", "doubled", "note", "touch")),
    *(f"ALTER TABLE customers DROP CONSTRAINT customers_{name}" for name in ("pkey", "email_key")),
    "DROP MATERIALIZED VIEW kinds",
    "DROP SCHEMA archive CASCADE",
    "ALTER SCHEMA archive RENAME TO attic",
    "ALTER TYPE mood RENAME TO temper",
    "ALTER SEQUENCE orders_id_seq RENAME TO numbers",
    "ALTER VIEW by_region RENAME COLUMN region TO area",
    "CREATE FUNCTION spent(who int, since date DEFAULT NULL) RETURNS numeric LANGUAGE sql RETURN 0",
    "CREATE OR REPLACE VIEW best AS SELECT region, twice FROM by_region",
    "CREATE OR REPLACE VIEW best AS SELECT twice FROM by_region",
    "CREATE UNIQUE INDEX emails ON customers (email)",
]
ON_A_COLUMN = [
    "ALTER TABLE {table} DROP COLUMN {column}{cascade}",
    "ALTER TABLE {table} DROP {column}{cascade}, ADD {column} {type}",
    "ALTER TABLE {table} RENAME {column} TO {name}",
    "ALTER TABLE {table} ADD COLUMN {name} {type}",
    "ALTER TABLE {table} ADD COLUMN {name} {type} NOT NULL",
    "ALTER TABLE {table} ALTER {column} TYPE {type} USING NULL",
    "ALTER TABLE {table} ALTER {column} SET NOT NULL",
    "ALTER TABLE {table} ALTER {column} DROP DEFAULT",
    "DO $$ BEGIN IF random() < 2 THEN ALTER TABLE {table} RENAME {column} TO {name}; END IF; END $$",
]
ON_A_TABLE = [
    "DROP TABLE {table}{cascade}",
    "ALTER TABLE {table} RENAME TO moved",
    "ALTER TABLE {table} SET SCHEMA archive",
    "ALTER TABLE {table} RENAME TO former; CREATE TABLE {table} ({column} {type})",
]


def random_statement(dice, connection):
    table, column = dice.choice(connection.execute(COLUMNS).fetchall())
    template = dice.choice(dice.choices([FIXED, ON_A_COLUMN, ON_A_TABLE], [3, 9, 1])[0])
    cascade = dice.choice(["", " CASCADE"])
    return template.format(
        table=table, column=column, name=dice.choice(NAMES), type=dice.choice(TYPES), cascade=cascade
    )


def outcome(connection, sql):
    """The error, or the names and types of the result's columns."""
    try:
        with connection.transaction(force_rollback=True):
            return [(each.name, each.type_code) for each in connection.execute(sql).description or ()]
    except psycopg.Error as error:
        return error


def random_migration(dice, connection):
    """Runs it too, and says whether its last statement failed because of a view or the like."""
    migration = []
    while len(migration) < dice.choice([1, 1, 2, 3]):
        sql = random_statement(dice, connection)
        try:
            with connection.transaction():
                connection.execute(sql)
            migration.append(sql)
        except psycopg.Error as error:
            if (
                ("depend" in str(error) and "DROP TYPE" not in sql)
                or "used " in str(error)
                or "from view" in str(error)
            ):
                return ";\n".join([*migration, sql]), True
    return ";\n".join(migration), False


def test_what_is_said_to_break_is_what_then_fails(shop, bench):
    dice, wrong, only_warned, failures = random.Random(16), [], [], 0
    with psycopg.connect(shop.url, autocommit=True, prepare_threshold=None) as connection:
        before = {sql: outcome(connection, sql) for sql in STATEMENTS}
        assert [each for each in before.values() if isinstance(each, Exception)] == []
        for _ in range(int(os.environ.get("MIGRATIONS", 50))):
            with connection.transaction(force_rollback=True):
                migration, is_refused = random_migration(dice, connection)
                after = {} if is_refused else {sql: outcome(connection, sql) for sql in STATEMENTS}
            checked = bench.check(migration, STATEMENTS)
            reasons = [each.reason for findings in checked.definitions.values() for each in findings]
            if any("the migration would fail" in reason for reason in reasons) != is_refused:
                wrong.append((migration, "refused" if is_refused else "not refused", reasons))
            for sql, result in after.items():
                fails, is_broken = isinstance(result, Exception), sql in checked.broken()
                failures += fails
                if (result != before[sql] and sql not in checked.statements) or (is_broken and not fails):
                    wrong.append((migration, sql, result, checked.statements.get(sql)))
                elif fails and not is_broken:
                    (only_warned if result.sqlstate in ABOUT_TYPES else wrong).append((migration, sql, result))
    print(f"{failures} failed, of which {len(only_warned)} were called changes", *only_warned, sep="\n")
    assert not wrong, "\n".join(map(str, wrong))
    assert len(only_warned) < failures / 20
