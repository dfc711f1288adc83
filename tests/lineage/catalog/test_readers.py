import asyncio

import pytest

from gateway.demo.process import free_port
from lineage import Catalog, analyze
from lineage.catalog.entries import schema_name
from lineage.catalog.export import read_catalog
from lineage.catalog.postgres import PostgresReader
from lineage.catalog.postgres_reading import Request
from lineage.catalog.postgres_sessions import SchemaUse
from lineage.catalog.trino import TrinoReader
from lineage.model.names import TableName
from lineage.model.upstream import Upstream
from tests.support.engines import unique_name
from tests.support.resolving import inputs

SHOP = """
CREATE TYPE address AS (street text, city text);
CREATE TABLE t (id int, gone int, "Home" address);
ALTER TABLE t DROP COLUMN gone;
COMMENT ON TABLE t IS 'People'; COMMENT ON COLUMN t.id IS 'The key';
CREATE VIEW v AS SELECT id AS k FROM t;
CREATE MATERIALIZED VIEW m AS SELECT k FROM v;
CREATE TABLE whole (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF whole DEFAULT;
CREATE SCHEMA hidden;
"""


@pytest.fixture
def role(each_database):
    name = unique_name()
    each_database.run(f"CREATE ROLE {name} LOGIN PASSWORD 'secret'")
    yield name
    each_database.run(f"DROP ROLE {name}")


@pytest.fixture
def read(each_database, role):
    """Reads as a login with no grant at all, whose URL names another database."""
    each_database.run(SHOP)
    url = each_database.server.url("postgres", role, "secret")
    reader = PostgresReader(Upstream("postgres", "postgres", url), each_database.name)
    with asyncio.Runner() as runner:
        yield lambda *uses: runner.run(reader.answer(Request(frozenset(uses)))).snapshot
        reader.close()


def public(snapshot):
    return {name.name: entry for name, entry in snapshot.entries.items() if name.schema == "public"}


def test_postgres_is_read_without_a_grant(each_database, read, role):
    snapshot = read(*(SchemaUse(each, "hidden") for each in (role, "postgres", "no such role")))
    entries = public(snapshot)
    assert entries["t"].relation.columns == {"id": "integer", "Home": "public.address"}
    assert (entries["t"].attnums, entries["t"].comment) == ((1, 3), "People")
    assert entries["t"].column_comments == {"id": "The key"}
    assert entries["address"].fields == {"street": "text", "city": "text"}
    assert "FROM public.t" in entries["v"].relation.sql
    assert (entries["m"].relation.kind, entries["m"].reads) == ("materialized_view", [entries["v"].relation.name])
    assert (entries["whole"].listed, entries["part"].listed, entries["part"].logic.is_partition) == (True, True, True)
    assert schema_name(each_database.name, "hidden") in snapshot.entries
    assert snapshot.denied == {(role, "hidden")}
    assert snapshot.entries[TableName(each_database.name, "pg_catalog", "pg_tables")].relation.sql


def test_only_what_has_changed_is_read_again(each_database, read):
    before = read()
    each_database.run("INSERT INTO t VALUES (1); CREATE TEMP TABLE w (a int)")
    assert read() is before
    each_database.run("ALTER TABLE t RENAME id TO key; ALTER TABLE t RENAME TO u; COMMENT ON TABLE u IS NULL")
    after = public(read())
    assert "key AS k" in after["v"].relation.sql
    assert "FROM public.u" in after["v"].relation.sql
    assert ("t" in after, after["u"].comment) == (False, None)
    assert after["whole"] is public(before)["whole"]


def test_a_view_behind_open_ddl_is_left_for_later(each_database, read):
    each_database.run("CREATE VIEW free AS SELECT id FROM whole")
    with each_database.connect(autocommit=False) as connection:
        connection.execute("ALTER TABLE t ADD COLUMN more int")
        entries = public(read())
        assert (entries["v"].relation.sql, bool(entries["free"].relation.sql)) == (None, True)
    assert public(read())["v"].relation.sql


def test_search_path_defaults_follow_the_engine(each_database, read, role):
    assert read().search_path(role) == '"$user", public'
    for target in ("DATABASE {1}", "ROLE {0}", "ROLE {0} IN DATABASE {1}"):
        each_database.run(f'ALTER {target.format(role, each_database.name)} SET search_path = "S {len(target)}", b')
        with each_database.connect(user=role, password="secret") as connection:
            assert (read().search_path(role),) == connection.execute("SHOW search_path").fetchone()
    assert read().search_path("postgres") == '"S 12", b'


def test_a_postgres_url_gives_a_catalog_file(database):
    database.run(SHOP)
    catalog = read_catalog(database.url)
    assert catalog["materialized_views"][f"{database.name}.public.m"]["columns"] == {"k": "integer"}
    analysis = analyze('SELECT k, ("Home").* FROM v, t', catalog=Catalog.from_dict(catalog)).to_dict()
    assert inputs(analysis) == {"k": ["public.t.id"], "street": ["public.t.Home"], "city": ["public.t.Home"]}


def test_a_url_that_cannot_be_read_gives_one_line(postgres15):
    for url, cause in {
        postgres15.url(password="wrong-password"): "the login was refused",
        postgres15.url("absent"): "no such database",
        f"postgresql://reader@127.0.0.1:{free_port()}/shop": "cannot be reached",
        f"http://reader@127.0.0.1:{free_port()}": "cannot be reached",
        "mysql://db/shop": "starts with postgresql://",
    }.items():
        with pytest.raises(OSError, match=cause) as error:
            read_catalog(url)
        assert "wrong-password" not in str(error.value)


def test_trino_is_read_by_name_and_by_schema(trino_server, trino_schema):
    here = {"catalog": "memory", "schema": trino_schema}
    trino_server.run("""CREATE TABLE "it's" (id int COMMENT 'The key', r row(a varchar)) COMMENT 'People'""", **here)
    trino_server.run("""CREATE VIEW v AS SELECT id AS k FROM "it's" """, **here)
    reader, name = (
        TrinoReader(Upstream("trino", "trino", trino_server.url())),
        TableName("memory", trino_schema, "it's"),
    )
    [table] = reader.read(name, with_schema=False).entries.values()
    assert table.relation.columns == {"id": "integer", "r": "row(a varchar)"}
    assert (table.comment, table.column_comments) == ("People", {"id": "The key"})
    assert reader.read(name._replace(database="absent"), with_schema=True).entries == {}
    catalog = read_catalog(f"{trino_server.url()}/memory/{trino_schema}")
    assert list(catalog["tables"]) == [f"memory.{trino_schema}.it's"]
    assert "id k" in catalog["views"][f"memory.{trino_schema}.v"]["sql"]
