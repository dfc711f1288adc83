"""Random PostgreSQL sessions, in which the database itself tells what happened.

Each write stores its own number, so the tables show what was committed. Each column holds its own marker, which is also
its default, so the rows of a read and a look at pg_attrdef right behind it show what the read's names resolved to.
"""

import itertools
import random
from dataclasses import dataclass, field

from tests.support.pgwire import COPY_DONE, bind, describe, execute, message, parse, strings

LOGS = ("w0", "w1", "deferred")
_PROBE = """SELECT pg_catalog.pg_get_expr(d.adbin, 0), n.nspname, c.relname, a.attname,
    pg_catalog.current_setting('lineage.note', true)
FROM pg_catalog.pg_attrdef d JOIN pg_catalog.pg_attribute a ON a.attrelid = d.adrelid AND a.attnum = d.adnum
JOIN pg_catalog.pg_class c ON c.oid = d.adrelid JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname LIKE '{}%'"""


@dataclass(eq=False)
class Step:
    """A statement, or one more Execute of a portal, and then what the server made of it."""

    sql: str
    number: int = 0  # what it stores, if it is a write
    messages: bytes = b""  # if it needs the extended protocol
    data: bytes = b""  # for COPY
    opens: str = ""  # a cursor or a portal
    resumes: str = ""
    reads: bool = False
    probe: bool = False
    quiet: bool = False

    status: str = "unknown"
    code: str | None = None
    tag: str = ""
    rows: list = field(default_factory=list)

    def __str__(self):
        return f"{self.status} {self.code} {'probe' if self.probe else self.sql}"


class Author:
    """Writes statements over few names, so that they often meet. Many fail, which is as good."""

    def __init__(self, seed, prefix):
        self.random = random.Random(seed)
        self.prefix = prefix
        self.role = f"{prefix}_a"
        self.schemas = [self.role, f"{prefix}_b", f"{prefix}_c"]
        self._numbers = itertools.count(1)

    def setup(self):
        a, b, c = self.schemas
        yield f"CREATE ROLE {a}; CREATE SCHEMA {a} AUTHORIZATION {a}; CREATE SCHEMA {b}; CREATE SCHEMA {c}"
        yield f"CREATE SCHEMA {self.prefix}; GRANT ALL ON SCHEMA {self.prefix}, {c} TO {a}"
        yield f"ALTER DEFAULT PRIVILEGES IN SCHEMA {self.prefix}, {a}, {c} GRANT ALL ON TABLES TO {a}"
        for log in LOGS:
            constraint = "UNIQUE DEFERRABLE INITIALLY DEFERRED" if log == "deferred" else ""
            yield f"CREATE TABLE {self.prefix}.{log} (n int {constraint})"
        for schema, table in itertools.product(self.schemas, ("t0", "t1")):
            yield from (step.sql for step in self._create(f"{schema}.{table}"))

    def sessions(self, count):
        return [f"{self.prefix}_{index}" for index in range(count)]

    def groups(self):
        """What a client sends in one turn. An error skips the rest of its group."""
        sizes = self.random.choices([1, 1, 1, 2, 4], k=self._one(1, 1, 3))
        return [[step for _ in range(size) for step in self._steps()] for size in sizes]

    def _steps(self):
        """A few steps that belong together."""
        kinds = {
            self._read: 8,
            self._write: 5,
            self._transaction: 6,
            self._setting: 3,
            self._ddl: 6,
            self._rebuild: 2,
            self._prepared: 5,
            self._cursor: 2,
            self._portal: 2,
            self._failure: 1,
        }
        return self.random.choices(list(kinds), list(kinds.values()))[0]()

    def _one(self, *options):
        return self.random.choice(options)

    def _name(self):
        return self._one("", "", "", f"{self._one(*self.schemas)}.") + self._one("t0", "t0", "t1", "t1", "t2")

    def _log(self):
        return f"{self.prefix}.{self._one(*LOGS)}"

    def _column(self, name):
        return f"{name} text DEFAULT 'm{next(self._numbers)}'"

    def _probed(self, step):
        step.reads = True
        return [step, Step(_PROBE.format(self.prefix), probe=True, quiet=True)]

    def _select(self):
        return f"SELECT {self._one('*', '*', 'x', 'y, x')} FROM {self._name()}"

    def _read(self):
        return self._probed(Step(self._select()))

    def _write(self):
        log, number = self._log(), next(self._numbers)
        values = self._one([number], [number], [number], [number, number])
        if self.random.random() < 0.7:
            return [Step(f"INSERT INTO {log} VALUES {', '.join(f'({value})' for value in values)}", number)]
        lines = [*values, *self._one([], [], [], ["bad"])]
        end = self._one(COPY_DONE, COPY_DONE, COPY_DONE, message("f", b"\0"))
        data = b"".join(message("d", f"{line}\n".encode()) for line in lines) + end
        return [Step(f"COPY {log} FROM STDIN", number, data=data)]

    def _transaction(self):
        point = self._one("p", "q")
        words = ["BEGIN"] * 3 + ["COMMIT"] * 4 + ["ROLLBACK", "COMMIT AND CHAIN", "ROLLBACK AND CHAIN"]
        sql = self._one(*words, f"BEGIN; SAVEPOINT {point}", f"SAVEPOINT {point}", f"RELEASE {point}")
        sql = self._one(sql, sql, sql, f"ROLLBACK TO {point}")
        return [Step(each, quiet=True) for each in sql.split("; ")]

    def _setting(self):
        path = ", ".join(self.random.sample([*self.schemas, '"$user"', "pg_temp"], 3))
        scope, note = self._one("", "", "LOCAL "), f"'note {next(self._numbers)}'"
        sql = self._one(
            f"SET {scope}search_path = {path}",
            f"SET {scope}search_path = {path}",
            f"SELECT set_config('search_path', '{path}', {bool(scope)})",
            f"SET {scope}lineage.note = {note}",
            f"SELECT set_config('lineage.note', {note}, {bool(scope)})",
            f"SET {scope}ROLE {self._one(self.role, 'NONE')}",
            f"SET {scope}SESSION AUTHORIZATION {self._one(self.role, 'DEFAULT', 'DEFAULT')}",
            self._one("RESET ROLE", "RESET search_path", "RESET ALL", "DISCARD ALL", "DISCARD TEMP"),
        )
        return [Step(sql, quiet=True)]

    def _create(self, name):
        columns = ", ".join(map(self._column, self._one("xy", "yx", "xyz")))
        return [Step(f"CREATE TABLE {name} ({columns})"), Step(f"INSERT INTO {name} VALUES (DEFAULT), (DEFAULT)")]

    def _ddl(self):
        name, (column, other) = self._name(), self.random.sample("xyz", 2)
        bare = name.rpartition(".")[2]
        if self.random.random() < 0.25:
            return self._create(name)
        sql = self._one(
            f"CREATE TEMP TABLE {bare} {self._one('', 'ON COMMIT DROP')} AS {self._select()}",
            f"CREATE {self._one('', 'OR REPLACE')} VIEW {name} AS {self._select()}",
            f"ALTER TABLE {name} ADD {self._column(column)}",
            f"ALTER TABLE {name} DROP {column}",
            f"ALTER TABLE {name} RENAME {column} TO {other}",
            f"ALTER TABLE {name} RENAME TO {self._one('t0', 't1', 't2')}",
            f"ALTER TABLE {name} SET SCHEMA {self._one(*self.schemas)}",
            f"DROP {self._one('TABLE', 'TABLE', 'VIEW')} {self._one('', 'IF EXISTS')} {name} CASCADE",
        )
        return [Step(sql)]

    def _rebuild(self):
        """DDL that mostly succeeds, with a read of what it leaves."""
        name, spare, (a, _, c) = self._one("t0", "t1"), f"{self.prefix}_spare", self.schemas
        replace = [Step("DROP VIEW IF EXISTS t2 CASCADE"), Step(f"CREATE VIEW t2 AS {self._select()}")]
        swap = [f"ALTER TABLE {name} RENAME TO old", f"ALTER TABLE new RENAME TO {name}", "DROP TABLE old CASCADE"]
        exchange = [f"ALTER SCHEMA {old} RENAME TO {new}" for old, new in ((a, spare), (c, a), (spare, c))]
        # Renaming a schema locks no table, and other DDL before its commit is found only by a reading, with a gap.
        exchanged = [*map(Step, exchange), Step("COMMIT", quiet=True)]
        steps = self._one(replace, replace, [*self._create("new"), *map(Step, swap)], exchanged)
        return [*steps, *self._probed(Step(f"SELECT * FROM {self._one(name, 't2')}"))]

    def _prepared(self):
        """Whichever text the name stands for, it takes the number of the run."""
        name, number = self._one("s0", "s1"), next(self._numbers)
        text = self._one(f"INSERT INTO {self._log()} VALUES ($1::int)", f"{self._select()} WHERE $1::int > 0")
        run = bind(name, b"%d" % number) + self._one(describe(), b"") + execute()
        close = message("C", b"S" + strings(name))
        match self._one("prepare", "parse", "bind", "bind", "execute", "deallocate"):
            case "prepare":
                return [Step(f"PREPARE {name} AS {text}", quiet=True)]
            case "parse":
                return self._probed(Step(text, number, self._one(close, close, b"") + parse(text, name) + run))
            case "bind":
                return self._probed(Step(f"(Bind {name})", number, run))
            case "execute":
                return self._probed(Step(f"EXECUTE {name}({number})", number))
        return [Step(f"DEALLOCATE {self._one(name, name, 'ALL')}", quiet=True)]

    def _cursor(self):
        fetch = Step(f"FETCH {self._one(1, 'ALL')} c", resumes="c", quiet=True)
        declare = Step(f"DECLARE c CURSOR {self._one('', 'WITH HOLD')} FOR {self._select()}", opens="c")
        return self._one([*self._probed(declare), fetch], [fetch], [Step("CLOSE c", quiet=True)])

    def _portal(self):
        sql, close = self._select(), message("C", b"Pk\0")
        opening = Step(sql, messages=close + parse(sql) + bind(portal="k") + execute("k", 1), opens="k")
        resuming = Step("", messages=execute("k", self._one(0, 1)), resumes="k", quiet=True)
        return self._one(self._probed(opening), [*self._probed(opening), resuming], [resuming])

    def _failure(self):
        return [Step(self._one("SELECT 1 / 0", "SELECT 1 / (n - 2) FROM generate_series(1, 3) n"))]
