"""A real pg_dump, as a catalog, gives the lineage that the server's own catalog gives."""

import subprocess
from pathlib import Path

import pytest

from gateway.demo.postgres import postgres_binaries
from lineage import Catalog, analyze
from lineage.analysis import CatalogError
from lineage.catalog.export import read_catalog
from tests.support.experiments.judge import read_cases

FOLDER = Path(__file__).parent / "experiments"
SCHEMAS = [FOLDER / "tables.sql", FOLDER / "warehouse.sql"]


def dump(database, file, *options):
    subprocess.run([postgres_binaries(18) / "pg_dump", "--file", file, *options, database.url], check=True)
    return file


def inputs(sql, catalog, **options):
    analysis = analyze(sql, catalog=catalog, **options).to_dict()
    assert analysis["gaps"] == []
    return {each["output"]: [one["dataset"] for one in each["inputs"]] for each in analysis["column_lineage"]}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("path", SCHEMAS, ids=lambda path: path.stem)
def test_a_dump_with_data_agrees_with_the_server(database, tmp_path, path):
    setup, cases = read_cases(path.read_text())
    database.run(setup)
    live, dumped = Catalog.from_dict(read_catalog(database.url)), Catalog.load(dump(database, tmp_path / "dump.sql"))
    for case in cases:
        expected, found = (analyze(case.sql, catalog=each, database=database.name).to_dict() for each in (live, dumped))
        assert found == expected, case.name


EVERY_KIND = """
CREATE EXTENSION citext; CREATE EXTENSION pgcrypto; CREATE EXTENSION postgres_fdw; CREATE SCHEMA "Odd Name";
CREATE TYPE mood AS ENUM ('a', 'b'); CREATE TYPE span AS RANGE (subtype = float8); CREATE TYPE pair AS (x int, y text);
CREATE DOMAIN positive AS int CHECK (VALUE > 0); CREATE COLLATION plain (locale = 'C'); CREATE SEQUENCE counter;
CREATE TABLE people (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n serial, mail citext UNIQUE, m mood, s span,
  p pair, q positive, name text COLLATE plain, twice int GENERATED ALWAYS AS (q * 2) STORED,
  EXCLUDE USING gist (s WITH &&)) WITH (fillfactor = 70);
CREATE TABLE staff (boss int REFERENCES people ON DELETE SET NULL, CHECK (boss > 0) NO INHERIT) INHERITS (people);
CREATE TABLE typed OF pair; CREATE UNLOGGED TABLE "Odd Name"."a.b" ("Mixed Case" text[]); CREATE TABLE bare ();
CREATE TABLE events (at date, who int, PRIMARY KEY (at)) PARTITION BY RANGE (at);
CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
CREATE TABLE events_2 PARTITION OF events DEFAULT;
CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw; CREATE USER MAPPING FOR PUBLIC SERVER far;
CREATE FOREIGN TABLE remote (a int OPTIONS (column_name 'b')) SERVER far;
CREATE VIEW by_key AS SELECT id, name, count(*) FROM people GROUP BY id;
CREATE VIEW checked WITH (security_barrier) AS SELECT id, name FROM people WHERE q > 1 WITH CHECK OPTION;
CREATE RECURSIVE VIEW chain (id) AS SELECT boss FROM staff UNION SELECT id FROM chain;
CREATE MATERIALIZED VIEW totals AS SELECT who, count(*) FROM events GROUP BY 1; CREATE INDEX ON totals (who);
CREATE STATISTICS both_columns ON id, n FROM people; CREATE TEXT SEARCH CONFIGURATION words (COPY = english);
CREATE PUBLICATION changes FOR TABLE people; ALTER TABLE people REPLICA IDENTITY FULL, CLUSTER ON people_pkey;
ALTER TABLE people ALTER name SET STATISTICS 5, ALTER name SET STORAGE MAIN; COMMENT ON TABLE people IS 'a; b';
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC; GRANT SELECT (name) ON people TO PUBLIC;
SELECT lo_from_bytea(0, 'x'); INSERT INTO typed VALUES (1, E'\\\\.\\n');
"""


@pytest.mark.filterwarnings("error")
def test_every_kind_of_relation_has_the_columns_and_sources_that_the_server_has(each_database, tmp_path):
    each_database.run(EVERY_KIND)
    live = Catalog.from_dict(read_catalog(each_database.url))
    dumped = Catalog.load(dump(each_database, tmp_path / "dump.sql"))
    relations = "SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND oid > 16383"
    for (name,) in each_database.run(relations):
        expected, found = (inputs(f"TABLE {name}", each, database=each_database.name) for each in (live, dumped))
        assert list(found.items()) == list(expected.items())


def test_a_dump_stands_for_any_database_unless_it_names_its_own(database, tmp_path):
    database.run("CREATE TABLE sales (region text); INSERT INTO sales VALUES ('é; it''s')")
    plain = Catalog.load(dump(database, tmp_path / "plain.sql", "--clean", "--if-exists", "--encoding=LATIN1"))
    assert inputs("TABLE sales", plain, database="shop") == {"region": ["postgres.shop.public.sales"]}
    assert inputs('TABLE "dw".public.sales', plain) == {"region": ["postgres.dw.public.sales"]}

    named = Catalog.load(dump(database, tmp_path / "named", "--create", "--inserts"))
    assert inputs("TABLE sales", named) == {"region": [f"postgres.{database.name}.public.sales"]}

    with pytest.raises(CatalogError, match="pg_restore --file"):
        Catalog.load(dump(database, tmp_path / "archive", "--format=custom"))


def test_a_folder_of_migrations_is_a_catalog(tmp_path):
    (tmp_path / "2_add.up.sql").write_text("CREATE TABLE t (a int)")
    (tmp_path / "2_add.down.sql").write_text("DROP TABLE t")
    (tmp_path / "10_rename.up.sql").write_text("CREATE VIEW v AS TABLE t; ALTER TABLE t RENAME TO u")
    assert inputs("TABLE v", Catalog.load(tmp_path), database="shop") == {"a": ["postgres.shop.public.u"]}


def test_what_a_dump_cannot_give_is_said(tmp_path):
    (tmp_path / "dump.sql").write_text("CREATE TABLE t (a int);\nCREATE VIEW v AS SELECT FROM WHERE;")
    with pytest.warns(UserWarning, match=r"dump\.sql:2: the catalog lacks what this does"):
        Catalog.load(tmp_path / "dump.sql")


@pytest.mark.parametrize(
    ("content", "cause"),
    [("table,column\nsales,region\n", "is not SQL"), ("SELECT 1", "defines no table"), ("", "defines no table")],
)
def test_another_kind_of_file_is_refused_with_what_was_expected(tmp_path, content, cause):
    (tmp_path / "catalog").write_text(content)
    with pytest.raises(CatalogError, match=f"{cause}.*a catalog is a JSON file, or DDL"):
        Catalog.load(tmp_path / "catalog")
