"""A lookup finds the row that the database means by a key, and the branch of the statement that wrote each field."""

import pytest

from gateway.cli import run
from gateway.config import load_settings
from gateway.demo.process import free_port
from gateway.wiring import open_service
from lineage.model.errors import LineageError
from lineage.stamps.history import Change, Write
from lineage.stamps.origins import field_lineage
from tests.support.engines import fresh_database, unique_name
from tests.support.stamps import sent, stamped_site, write_script


@pytest.fixture(scope="module")
def site(postgres15, tmp_path_factory):
    with stamped_site(postgres15, tmp_path_factory.mktemp("stamps")) as site:
        site.run("CREATE EXTENSION citext; CREATE DOMAIN email AS citext; CREATE TYPE mood AS ENUM ('ok')")
        site.run("CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
        site.run("CREATE TABLE offers AS SELECT n AS k, n * 10 AS price, n * 100 AS list FROM generate_series(1, 4) n")
        yield site


@pytest.fixture
def db(site):
    with site.connect() as connection:
        yield connection


def names(lineage):
    return [each["column"] for each in lineage["inputs"]]


def origin(site, table, key, column):
    field = site.row(table, key)["fields"][column]
    return {"possible": sorted(map(names, field["possible"]))} if field["inputs"] is None else names(field)


def test_a_field_of_an_upsert_comes_from_the_branch_that_ran(site, db):
    t = site.table("id int PRIMARY KEY, a int, b int DEFAULT 7")
    db.execute(f"INSERT INTO {t} VALUES (1, 1, 1)")
    db.execute(
        f"INSERT INTO {t} (id, a) SELECT k, price FROM offers ON CONFLICT (id) DO UPDATE SET a = 0, b = excluded.a"
    )
    assert [origin(site, t, 1, column) for column in "ab"] == [[], ["price"]]
    assert [origin(site, t, 2, column) for column in "ab"] == [["price"], {"possible": []}]  # No branch sets `b`.


def test_a_merges_branches_are_told_apart_as_far_as_the_change_allows(site, db):
    t = site.table("id int PRIMARY KEY, a int, b int")
    db.execute(f"INSERT INTO {t} VALUES (1, 0, 0), (2, 0, 0)")
    db.execute(
        f"""MERGE INTO {t} USING offers ON id = k WHEN MATCHED AND k = 1 THEN UPDATE SET a = price, b = 1
        WHEN MATCHED THEN UPDATE SET a = list WHEN NOT MATCHED THEN INSERT VALUES (k, 5, price)"""
    )
    assert origin(site, t, 1, "a") == ["price"]
    assert origin(site, t, 2, "a") == {"possible": [["list"], ["price"]]}  # The first may have set `b` to what it was.
    assert [origin(site, t, 3, column) for column in "ab"] == [[], ["price"]]


def test_a_record_of_store_format_1_does_not_pass_the_union_of_its_branches_off_as_one():
    lineage = {"kind": "direct", "transformation": None, "expression": None, "inputs": [{"column": "price"}]}
    write = {"dataset": "pg.shop.public.t", "operation": "insert", "column_lineage": [{"output": "a", **lineage}]}
    noted = Write("stamp", 1, None, None, depth=1, announced=True, target=("public", "t"), columns={})

    def origin_under(sql):
        found = field_lineage(
            {"writes": [write], "masked_sql": sql, "followed": [], "coverage": "complete"}, Change(noted, "insert"), "a"
        )
        return found["inputs"], [each["inputs"] for each in found["possible"]]

    assert origin_under("INSERT INTO t SELECT price FROM offers") == (lineage["inputs"], [])
    assert origin_under("INSERT INTO t SELECT price FROM offers ON CONFLICT (id) DO UPDATE SET a = ?") == (
        None,
        [lineage["inputs"]],
    )


@pytest.mark.parametrize(
    ("column_type", "stored", "equal", "different"),
    [
        ("numeric", "1.50", "1.5", "1.51"),
        ("citext", 'Bob "B", \\ (x)', 'bOB "b", \\ (X)', "Bobby"),
        ("email", "Bob@X.org", "bob@x.org", "bob@y.org"),
        ("text COLLATE any_case", "Bob", "BOB", "Rob"),
        ("interval", "1 day", "24 hours", "25 hours"),
        ("float8", "-0", "0", "1"),
        ("jsonb", '{"a": 1.0}', '{"a":1}', '{"a": 2}'),
        ("numeric[]", "{1.0}", "{1}", "{2}"),
        ("mood", "ok", "ok", "OK"),
    ],
)
def test_a_key_is_compared_as_the_database_compares_it(site, db, column_type, stored, equal, different):
    t = site.table(f"n int, id {column_type}, a int, PRIMARY KEY (n, id)")
    insert = sent(db, f"INSERT INTO {t} VALUES (1, %s, 0)", [stored])
    assert site.writers(t, {"n": 1, "id": equal}) == dict.fromkeys(["n", "id", "a"], insert)
    delete = sent(db, f"DELETE FROM {t}")
    assert site.history(t, {"n": 1, "id": equal}, "a", "query_id") == [(insert,), (delete,)]
    assert site.row(t, {"n": 1, "id": equal})["key"] == {"n": 1, "id": stored}
    assert site.get(t, {"n": 1, "id": different}).status_code == 404


def test_a_statement_leads_to_the_row_that_it_changed_whoever_has_the_key_now(site, db, capsys):
    t = site.table("id int PRIMARY KEY, a text", values=True)
    db.execute(f"INSERT INTO {t} VALUES (10, 'ten')")
    second = sent(db, f"INSERT INTO {t} VALUES (11, 'eleven')")
    delete = sent(db, f"DELETE FROM {t} WHERE id = 10")
    db.execute(f"UPDATE {t} SET id = 10; INSERT INTO {t} VALUES (11, 'new')")

    [changed] = site.rows(delete)["rows"]
    with site.gateway.client() as client:
        deleted = client.row_provenance(changed["dataset"], changed["key"], stamp=changed["stamp"])
    assert deleted == site.row(t, 10, query_id=delete)
    assert (deleted["deleted"], deleted["fields"]["a"]["query_id"], deleted["fields"]["a"]["old"]) == (
        True,
        delete,
        "ten",
    )
    present = site.row(t, 10)
    assert (present["deleted"], present["fields"]["a"]["new"]) == (False, "eleven")
    assert [(each["query_id"], each["stamp"]) for each in present["earlier_rows"]] == [(delete, changed["stamp"])]
    assert site.row(t, 11, query_id=second) == present
    assert site.get(t, 11, query_id=delete).status_code == 404

    options = ["--data-dir", str(site.gateway.data_dir), "--postgres", site.url(site.reader)]
    assert run(["why", site.dataset(t), '{"id": 10}', *options]) == 0
    assert changed["stamp"] in capsys.readouterr().out


def test_following_a_row_shows_nothing_of_another_tenant(site, db):
    t = site.table()
    ours = sent(db, f"INSERT INTO {t} VALUES (1)")
    with site.connect("globex") as other:
        other.execute(f"INSERT INTO {t} VALUES (424242); DELETE FROM {t} WHERE id > 1; UPDATE {t} SET id = 424242")
    reply = site.get(t, 1, "acme", query_id=ours)
    assert (reply.status_code, "424242" in reply.text, reply.json()["earlier_rows"]) == (200, False, [])
    [theirs] = site.row(t, 424242)["earlier_rows"]
    assert site.get(t, 424242, "acme", stamp=theirs["stamp"]).status_code == 404


def service_of(site, url):
    """On the site's store, with no tenants configured."""
    return open_service(load_settings(flags={"postgres": url, "data_dir": str(site.gateway.data_dir)}))


def test_without_tenants_the_plain_token_sees_writes_from_outside(site, db):
    t = site.table(values=True)
    with site.connect("default") as own:
        insert = sent(own, f"INSERT INTO {t} VALUES (1, 'first', 1)")
    site.run(f"UPDATE {t} SET a = 'direct'")
    db.execute(f"UPDATE {t} SET b = 2")
    with service_of(site, site.url(site.reader)) as service:
        fields = service.stamps.lookup(service.viewer("default"), dataset=site.dataset(t), key='{"id": 1}')["fields"]
    assert [(each["origin"], each["query_id"], each["new"]) for each in fields["a"]["history"]] == [
        ("outside", None, "direct"),
        ("statement", insert, "first"),
    ]
    assert fields["b"]["origin"] == "hidden"
    assert site.writers(t, 1, "default")["a"] == "hidden"  # The site's own gateway has tenants.


def test_the_list_of_stamped_tables_says_why_a_database_is_missing(site, postgres15):
    down = f"postgresql://reader@127.0.0.1:{free_port()}/shop"
    with service_of(site, down) as service, pytest.raises(LineageError, match="cannot be reached"):
        service.stamps.tables(service.viewer("*"))
    with fresh_database(postgres15) as other:
        table = unique_name()
        other.run(f"CREATE TABLE {table} (id int PRIMARY KEY)")
        other.run(write_script(other.url, table))
        with service_of(site, postgres15.url(other.name, site.reader, "secret")) as service:
            everyone, tenant = (service.stamps.tables(service.viewer(name)) for name in ("*", "acme"))
    assert everyone["tables"]
    # Other tests may have stamped databases on the same server, each of which has a warning too.
    assert ["--reader" in each for each in everyone["warnings"] if other.name in each] == [True]
    assert any("--reader" in each for each in tenant["warnings"])
    assert not any(other.name in each for each in tenant["warnings"])
