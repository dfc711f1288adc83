"""PostgreSQL judges the audit. One column holds marked values, random traffic moves them about, and every statement
whose client really received a mark must be listed as `returned`.

Every table has the columns id, a and b, and every copy takes all rows. So the audit has few excuses for listing more,
and the test bounds that too. `AUDIT_SEEDS=50 pytest tests/live/test_audit_judged.py` tries more traffic.
"""

import os
import random
from itertools import count

import psycopg
import pytest

from tests.support.engines import fresh_database
from tests.support.gateway import running_gateway

pytestmark = pytest.mark.drill

SEEDS = range(int(os.environ.get("AUDIT_SEEDS", "2")))
MARK = "m4rk"
COLUMNS = "(id int, a text, b text)"
EXPRESSIONS = ("{}", "{}", "lower({})", "{} || '!'", "coalesce({}, '')", "(ARRAY[{}])[1]", "max({}) OVER ()")


@pytest.fixture(scope="module")
def gateway(postgres15, tmp_path_factory):
    with (
        fresh_database(postgres15) as database,
        running_gateway(tmp_path_factory.mktemp("judged"), database.url) as gateway,
    ):
        yield gateway


class Traffic:
    """A statement may well fail, as when its table has been dropped. That is traffic too."""

    def __init__(self, seed, connection, settle):
        self.sent, self.marked = {}, set()
        self._settle = settle
        self.tables, self.others = ["plain"], ["origin"]  # `others` are only read
        self._chance, self._connection, self._numbers = random.Random(seed), connection, count()

    def run(self, sql):
        print(f"{sql};")  # shown when the test fails
        try:
            cursor = self._connection.execute(sql)
            received = cursor.fetchall() if cursor.description else ()
        except psycopg.Error as error:
            received = error
        self.sent.setdefault(query_id := self._connection.info.parameter_status("lineage.query_id"), sql)
        if MARK in str(received):
            self.marked.add(query_id)
        if sql.startswith(("DO", "UPDATE")):
            # A new function's body comes from the catalog. If more DDL overtook that reading, it would be a blind spot.
            self._settle()

    def step(self):
        steps = (self.copy, self.insert, self.update, self.view, self.function, self.trigger, self.partitions)
        changes = (self.temporary, self.rename, self.swap_columns, self.swap_tables, self.rebuild, self.undone)
        self._chance.choice((*steps, *changes))()
        for _ in range(3):
            self.read(self._source())

    def read(self, source):
        value, other = self._value(), self._chance.choice("ab")
        forms = (
            f"SELECT {value} FROM {source}",
            f"SELECT {value} FROM {source} WHERE {other} IS NOT NULL",
            f"SELECT count({other}) FROM {source}",
            f"SELECT count({other}) || string_agg(a, '') FROM {source}",
            f"SELECT to_jsonb(s) FROM {source} s",
            f"WITH w AS (SELECT {other} AS v FROM {source}) SELECT v FROM w UNION SELECT 'x'",
            f"SELECT id FROM {source} WHERE {other}::int = 0",
        )
        self.run(self._chance.choice(forms))

    def copy(self):
        self.run(f"CREATE TABLE {(name := self._name())} AS {self._query()}")
        self.tables.append(name)

    def insert(self):
        self.run(f"INSERT INTO {self._table()} (id, a, b) {self._query()} RETURNING {self._chance.choice('ab')}")

    def update(self):
        self.run(f"UPDATE {self._table()} t SET a = t.a || s.v FROM (SELECT max(b) AS v FROM {self._source()}) s")

    def view(self):
        self.run(f"CREATE {self._chance.choice(['', 'MATERIALIZED'])} VIEW {(name := self._name())} AS {self._query()}")
        self.others.append(name)

    def function(self):
        name, target = self._name(), self._table()
        self.run(f"CREATE FUNCTION {name}() RETURNS TABLE {COLUMNS} LANGUAGE sql AS $$ {self._query()} $$")
        self.others.append(f"{name}()")
        self.run(f"DO $$ BEGIN INSERT INTO {target} (id, a, b) SELECT * FROM {name}(); END $$")

    def trigger(self):
        log, table = self._name(), self._table()
        self.run(f"CREATE TABLE {log} {COLUMNS}")
        body = f"BEGIN INSERT INTO {log} (id, a, b) VALUES (1, NEW.b, 'x'); RETURN NEW; END"
        self.run(f"CREATE FUNCTION {log}() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")
        self.run(f"CREATE TRIGGER {log} AFTER UPDATE ON {table} FOR EACH ROW EXECUTE FUNCTION {log}()")
        self.run(f"UPDATE {table} SET id = 1")
        self.others.append(log)

    def partitions(self):
        parent, child = self._name(), self._name()
        self.run(f"CREATE TABLE {parent} {COLUMNS} PARTITION BY LIST (id)")
        self.run(f"CREATE TABLE {child} PARTITION OF {parent} DEFAULT")
        self.run(f"INSERT INTO {self._chance.choice([parent, child])} {self._query()}")
        if self._chance.random() < 0.4:
            self.run(f"ALTER TABLE {parent} DETACH PARTITION {child}")
        self.others += [parent, child]

    def temporary(self):
        self.run(f"CREATE TEMP TABLE {(name := self._name())} AS {self._query()}")
        self.run(f"TRUNCATE {(table := self._table())}")
        self.read(name)
        self.run(f"INSERT INTO {table} (id, a, b) TABLE {name}")

    def rename(self):
        self.tables.remove(old := self._table())
        self.run(f"ALTER TABLE {old} RENAME TO {(new := self._name())}")
        self.tables.append(new)

    def swap_columns(self):
        table = self._table()
        self.run("; ".join(f"ALTER TABLE {table} RENAME {old} TO {new}" for old, new in ("ac", "ba", "cb")))

    def swap_tables(self):
        table, new, old = self._table(), self._name(), self._name()
        steps = f"CREATE TABLE {new} AS {self._query()}; ALTER TABLE {table} RENAME TO {old}"
        self.run(f"{steps}; ALTER TABLE {new} RENAME TO {table}")
        self.tables.append(old)

    def rebuild(self):
        table = self._table()
        fresh = (f"TRUNCATE {table}", f"DROP TABLE {table} CASCADE; CREATE TABLE {table} {COLUMNS}")
        self.run(f"{self._chance.choice(fresh)}; INSERT INTO {table} VALUES (1, '1', '2')")

    def undone(self):
        name = self._name()
        self.run("BEGIN")
        self.run(
            self._chance.choice([f"CREATE TABLE {name} AS {self._query()}", f"ALTER TABLE origin RENAME TO {name}"])
        )
        self.read(name)
        self.run("ROLLBACK")

    def _query(self):
        return f"SELECT DISTINCT 1 AS id, {self._value()} AS a, {self._value()} AS b FROM {self._source()}"

    def _value(self):
        return self._chance.choice(EXPRESSIONS).format(self._chance.choice("ab"))

    def _source(self):
        return self._chance.choice(["origin", *self.tables, *self.others])

    def _table(self):
        return self._chance.choice(self.tables)

    def _name(self):
        return f"t{next(self._numbers)}"


@pytest.mark.parametrize("seed", SEEDS)
def test_no_client_that_received_a_mark_is_missed(gateway, seed):
    with gateway.connect() as connection, gateway.client() as client:
        traffic = Traffic(seed, connection, gateway.settle)
        traffic.run(f"CREATE SCHEMA seed{seed}; SET search_path = seed{seed}; SET jit = off")
        traffic.run(f"CREATE TABLE origin {COLUMNS}; INSERT INTO origin VALUES (1, '{MARK}', '0')")
        traffic.run(f"CREATE TABLE plain {COLUMNS}; INSERT INTO plain VALUES (1, '1', '2')")
        for _ in range(25):
            traffic.step()
        gateway.settle()
        reply = client.audit(f"seed{seed}.origin.a", how="returned", limit=1000)
    listed = {access["query_id"] for access in reply["accesses"]}
    assert len(traffic.marked) > 10
    assert [traffic.sent[query_id] for query_id in traffic.marked - listed] == []
    surplus = [traffic.sent.get(query_id) for query_id in listed - traffic.marked]
    assert len(surplus) <= len(traffic.marked) / 3, surplus
