import asyncio
import json
from dataclasses import replace

import pytest

from lineage import Catalog
from lineage.catalog.export import read_catalog
from lineage.catalog.postgres import PostgresReader
from lineage.model.database_logic import DatabaseRole, Domain
from lineage.model.names import TableName
from lineage.model.routines import BUILT_IN, Argument, Signature
from lineage.model.table_logic import UNREAD, ForeignKey, Policy, Rule, Trigger
from lineage.model.upstream import Upstream
from tests.support.engines import unique_name

SCHEMA = """
CREATE DOMAIN code AS text DEFAULT 'secret';
CREATE TABLE people (id int PRIMARY KEY, name text DEFAULT 'secret',
    loud text GENERATED ALWAYS AS (upper(name)) STORED);
CREATE TABLE posts (id int, author int REFERENCES people ON DELETE SET NULL (author) ON UPDATE CASCADE);
CREATE TABLE log (line text);
CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, "a,b"
    AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER noted BEFORE INSERT OR UPDATE OF name ON people FOR EACH ROW WHEN (NEW.name <> 'secret')
    EXECUTE FUNCTION noted('one', 'two');
CREATE TRIGGER after AFTER DELETE ON people REFERENCING OLD TABLE AS gone EXECUTE FUNCTION noted();
ALTER TABLE people DISABLE TRIGGER after;
CREATE RULE twice AS ON UPDATE TO posts WHERE OLD.id > 77 DO ALSO (INSERT INTO log VALUES ('secret;'); DELETE FROM log);
CREATE RULE never AS ON DELETE TO posts DO INSTEAD NOTHING;
ALTER TABLE posts ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON posts FOR UPDATE USING (author IN (SELECT id FROM people WHERE name = 'secret'));
CREATE VIEW mine WITH (security_invoker = on) AS SELECT id FROM posts;
CREATE TABLE events (at date, kind text) PARTITION BY LIST (lower(kind));
CREATE TABLE events_rest PARTITION OF events DEFAULT;
CREATE TRIGGER noted AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION noted();
CREATE FUNCTION named(who int, OUT name text, prefix text DEFAULT 'secret') LANGUAGE sql STABLE
    BEGIN ATOMIC SELECT name FROM people WHERE id = who; END;
CREATE FUNCTION plus(int, int) RETURNS int LANGUAGE sql RETURN $1 + $2;
CREATE AGGREGATE total(int) (sfunc = plus, stype = int);
CREATE OPERATOR <+> (function = plus, leftarg = int, rightarg = int);
CREATE FUNCTION line_of(people) RETURNS log LANGUAGE sql AS 'SELECT $1.name';
CREATE CAST (people AS log) WITH FUNCTION line_of AS ASSIGNMENT;
CREATE FUNCTION on_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE EVENT TRIGGER on_ddl ON sql_drop WHEN TAG IN ('DROP VIEW') EXECUTE FUNCTION on_ddl();
CREATE SCHEMA lineage_stamps;
CREATE FUNCTION lineage_stamps.ours() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER ours AFTER INSERT ON log EXECUTE FUNCTION lineage_stamps.ours();
"""


class Reader:
    """Reads as a login with no grant at all."""

    def __init__(self, database, login, runner):
        self.database, self.login, self._runner = database, login, runner
        url = database.server.url("postgres", login, "secret")
        self.reader = PostgresReader(Upstream("postgres", "postgres", url), database.name)

    def read(self):
        return self._runner.run(self.reader.read())

    def name(self, name, schema="public"):
        return TableName(self.database.name, schema, name)

    def logic(self, table):
        return self.read().entries[self.name(table)].relation.logic

    def routine(self, name):
        [routine] = self.read().logic.routines(self.name(name))
        return routine


@pytest.fixture
def reader(each_database):
    login = unique_name()
    each_database.run(f"CREATE ROLE {login} LOGIN PASSWORD 'secret' IN ROLE pg_monitor; {SCHEMA}")
    with asyncio.Runner() as runner:
        reader = Reader(each_database, login, runner)
        yield reader
        reader.reader.close()
    each_database.run(f"DROP ROLE {login}")


def test_the_logic_of_tables_is_read_without_its_literals(reader):
    people, posts, noted = reader.logic("people"), reader.logic("posts"), reader.name("noted")
    assert people.triggers == (
        Trigger("after", noted, "after", ("delete",), old_table="gone", firing="disabled"),
        Trigger(
            "noted", noted, "before", ("insert", "update"), True, ("name",), "((new.name <> '?'::text))", ("one", "two")
        ),
    )
    assert people.without_literals().triggers[1].arguments is None
    assert (people.generated, people.defaults) == ({"loud": "upper(name)"}, {"name": "'?'::text"})
    assert people.unique_keys == (("id",),)
    assert people.referenced_by == (
        ForeignKey("posts_author_fkey", reader.name("posts"), ("author",), ("id",), "set_null", "cascade", ("author",)),
    )
    never, twice = posts.rules
    assert never == Rule("never", "delete", instead=True)
    assert (twice.condition, [action.split()[0] for action in twice.actions]) == ("(old.id > 1)", ["INSERT", "DELETE"])
    assert replace(posts.policies[0], using=None) == Policy("own", "update")
    assert "FROM public.people" in posts.policies[0].using
    assert (posts.row_security, posts.owner, reader.logic("mine").security_invoker) == (True, "postgres", True)
    assert "secret" not in repr(reader.read())
    assert reader.logic("log").triggers == ()


def test_routines_and_their_kin_are_read(reader):
    logic, named, noted = reader.read().logic, reader.routine("named"), reader.routine("noted")
    plus = Signature(reader.name("plus"), ("integer", "integer"))
    assert named.arguments == (
        Argument("who", "integer"),
        Argument("name", "text", "out"),
        Argument("prefix", "text", default="'?'::text"),
    )
    assert (named.volatility, named.body.split()[:2]) == ("stable", ["BEGIN", "ATOMIC"])
    assert (noted.result, noted.search_path, noted.security_definer) == ("trigger", ("public", "a,b"), True)
    assert (reader.routine("total").kind, reader.routine("total").transition) == ("aggregate", plus)
    assert [operator.function for operator in logic.operators(reader.name("<+>"))] == [plus]
    assert logic.domain(reader.name("code")) == Domain(reader.name("code"), "text", "'?'::text")
    assert logic.role("", reader.login) == DatabaseRole(reader.login, False, ("pg_monitor",))
    database = logic.database(reader.database.name)
    assert database.version in (15, 18)
    assert [(cast.source, cast.context) for cast in database.casts] == [("public.people", "assignment")]
    assert [(trigger.event, trigger.tags) for trigger in database.event_triggers] == [("sql_drop", ("DROP VIEW",))]
    assert logic.routines(reader.name("json_each", "pg_catalog"))[0].extension == BUILT_IN
    assert not logic.routines(reader.name("ours", "lineage_stamps"))


def test_a_parent_knows_whether_its_partitions_add_anything(reader):
    events = reader.logic("events")
    assert (events.children, events.partition_key) == ((reader.name("events_rest"),), ("kind",))
    assert (reader.logic("events_rest").parents, events.children_are_plain) == ((reader.name("events"),), True)
    reader.database.run("ALTER TABLE events_rest DISABLE TRIGGER noted")
    assert not reader.logic("events").children_are_plain


def test_renames_reach_the_texts_that_print_the_name(reader):
    before = reader.read()
    reader.database.run("INSERT INTO log VALUES ('a'); CREATE TEMP TABLE scratch (a serial)")
    assert reader.read() is before
    reader.database.run("ALTER TABLE people RENAME name TO called; ALTER TABLE people RENAME TO folk")
    assert "folk.called" in reader.logic("posts").policies[0].using
    assert "folk.called" in reader.routine("named").body
    assert reader.routine("line_of").signature.types == ("public.folk",)
    reader.database.run("ALTER TABLE posts RENAME author TO writer; ALTER FUNCTION noted RENAME TO seen")
    assert reader.logic("folk").referenced_by[0].columns == ("writer",)
    assert reader.logic("events").triggers[0].function == reader.name("seen")
    reader.database.run("ALTER TABLE folk DISABLE TRIGGER ALL")
    assert reader.logic("folk").referenced_by[0].on_delete == "no_action"


def test_an_expression_behind_open_ddl_is_left_for_later(reader):
    with reader.database.connect(autocommit=False) as connection:
        connection.execute("LOCK people")
        assert (reader.logic("people").generated, reader.routine("named").body) == ({"loud": UNREAD}, None)
        assert reader.logic("posts").policies[0].using == UNREAD
    assert reader.logic("people").generated == {"loud": "upper(name)"}
    assert reader.routine("named").body


def test_a_catalog_file_holds_all_that_was_read(reader):
    catalog = Catalog.from_dict(json.loads(json.dumps(read_catalog(reader.database.url))))
    snapshot = reader.read()
    for name, entry in snapshot.entries.items():
        if entry.relation and name.schema == "public":
            assert catalog.relation(name).logic == entry.relation.logic
    for name, routines in snapshot.logic.routines_by_name.items():
        assert catalog.routines(name) == routines
    assert catalog.operators(reader.name("<+>")) == snapshot.logic.operators(reader.name("<+>"))
    assert catalog.database(reader.database.name) == snapshot.logic.database(reader.database.name)


def test_a_server_that_hides_its_code_still_shows_its_triggers(reader):
    reader.database.run("REVOKE SELECT ON pg_proc FROM PUBLIC")
    assert reader.logic("events").triggers[0].function == reader.name("noted")
    assert reader.read().logic.routines(reader.name("noted")) == ()
    assert reader.read().logic.operators(reader.name("<+>"))
