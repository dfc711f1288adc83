import pytest

from lineage import analyze
from lineage.model.catalog import (
    Contents,
    CreateSchema,
    Define,
    Drop,
    DropSchema,
    Refetch,
    Relation,
    Rename,
    RenameColumn,
    RenameSchema,
)
from lineage.model.names import TableName
from tests.support.cases import small_catalog

B, N, TEMPORARY = TableName("db", "public", "b"), TableName("db", "public", "n"), TableName("db", "pg_temp", "n")


def table(name, **columns):
    return Define(Relation(name, "table", columns))


@pytest.mark.parametrize(
    ("sql", "changes"),
    [
        ("CREATE TABLE n (p int[] NOT NULL, exclude text, CHECK (true))", [table(N, p="int[]", exclude="text")]),
        ("CREATE TABLE n AS SELECT y, id + 1 FROM b", [table(N, y="int8", **{"?column?": ""})]),
        (
            "CREATE GLOBAL TEMPORARY TABLE n () ON COMMIT DROP",
            [Define(Relation(TEMPORARY, "table", {}, contents=Contents()), on_commit_drop=True)],
        ),
        ("CREATE TABLE n (LIKE missing)", [Refetch(N)]),
        ("CREATE TABLE n AS TABLE missing", [Refetch(N)]),
        ("CREATE TABLE n AS SELECT FROM FROM", [Refetch()]),
        ("ALTER TABLE ONLY b DROP COLUMN id, ADD z date, ALTER y TYPE text", [table(B, y="text", z="date")]),
        ("ALTER TABLE b ADD COLUMN IF NOT EXISTS y text, ADD CHECK (id > 0), SET (fillfactor = 50)", []),
        ("ALTER TABLE b OF pair", [Refetch(B)]),
        ("ALTER TABLE b RENAME TO n", [Rename(B, N)]),
        ("ALTER TABLE b SET SCHEMA s", [Rename(B, B._replace(schema="s"))]),
        ('ALTER TABLE b RENAME y TO "Y"', [RenameColumn(B, "y", "Y")]),
        ("ALTER TABLE b RENAME CONSTRAINT c TO d", []),
        ("ALTER TABLE IF EXISTS missing RENAME TO n", []),
        ("DROP VIEW IF EXISTS missing, b CASCADE", [Drop(B, cascade=True)]),
        ("CREATE SCHEMA IF NOT EXISTS s", [CreateSchema("db", "s")]),
        ("DROP SCHEMA s CASCADE", [DropSchema("db", "s")]),
        ("ALTER SCHEMA s RENAME TO r", [RenameSchema("db", "s", "r")]),
        ("COMMENT ON COLUMN b.y IS 'why'", [Refetch(B)]),
        ("CREATE UNIQUE INDEX ON b (y)", []),
        ("DROP FUNCTION f CASCADE", [Refetch()]),
        ("CREATE TYPE mood AS ENUM ('glad')", [Refetch()]),
        ("DO $$ $$", [Refetch()]),
    ],
)
def test_changes(sql, changes):
    assert list(analyze(sql, catalog=small_catalog()).changes) == changes


def test_trino_renames_across_schemas():
    changes = analyze("ALTER TABLE b RENAME TO s.n", "trino", small_catalog(), search_path=["public"]).changes
    assert changes == (Rename(B, TableName("db", "s", "n")),)
