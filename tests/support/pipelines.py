"""A seeded random pipeline of tables, partitions, views and functions, which is then renamed, swapped and rebuilt.

Every value is a sum of a few small numbers, and every filter is true. So a huge number that is put into one column
shows in exactly the results that take that column's values.
"""

import random
from dataclasses import dataclass, field
from itertools import count


@dataclass(eq=False)
class Column:
    name: str


@dataclass(eq=False)
class Relation:
    name: str
    columns: list
    kind: str = "table"  # or "view", "partitioned", "partition"
    query: "Query | None" = None  # of a view
    parent: "Relation | None" = None
    key: int = 1  # of a partition: the `id` of its rows


@dataclass(eq=False)
class Function:
    name: str
    form: str
    query: "Query"


@dataclass
class Query:
    """It holds objects and not names, so that it can be written out again after a rename."""

    sources: list
    outputs: list  # each a list of terms: a Function, or a source's position and one of its columns
    condition: tuple | None

    def sql(self, names=()):
        def term(each):
            return f"{each.name}()" if isinstance(each, Function) else f"s{each[0]}.{each[1].name}"

        outputs = [f"max({' + '.join(map(term, terms))})" for terms in self.outputs]
        if names:
            outputs = [f"{output} AS {name}" for output, name in zip(outputs, names, strict=True)]
        sources = ", ".join(f"{source.name} s{place}" for place, source in enumerate(self.sources))
        where = f" WHERE {term(self.condition)} IS NOT NULL" if self.condition else ""
        return f"SELECT {', '.join(outputs)} FROM {sources}{where}"


@dataclass
class Statement:
    query: Query
    target: Relation | None = None
    columns: list = field(default_factory=list)
    sent: str = ""  # its text when it ran
    query_id: str = ""

    def sql(self):
        if self.target is None:
            return self.query.sql()
        keys = "(1), (2)" if self.target.kind == "partitioned" else f"({self.target.key})"
        names = ", ".join(column.name for column in self.columns)
        return f"INSERT INTO {self.target.name} (id, {names}) SELECT * FROM (VALUES {keys}) k, ({self.query.sql()}) q"


BODIES = {
    "string": "LANGUAGE sql STABLE AS $$ {} $$",
    "atomic": "LANGUAGE sql STABLE BEGIN ATOMIC {}; END",
    "plpgsql": "LANGUAGE plpgsql STABLE AS $$ DECLARE result bigint; BEGIN result := ({}); RETURN result; END $$",
}


class Pipeline:
    def __init__(self, seed, run):
        """`run` sends a statement, and gives its query id."""
        self.objects = []  # each uses only those before it
        self.statements = []
        self._chance, self._run, self._numbers = random.Random(seed), run, count()

    def build(self, steps):
        makers = [self.table, self.partitioned, self.view, self.view, self.function, self.derived, self.job]
        changes = [self.rename, self.rename_column, self.rebuild, self.swap, self.redefine, self.detach]
        self.table()
        self.table()
        for step in range(steps):
            self._chance.choice(changes if step > steps // 3 and self._chance.random() < 0.45 else makers)()
            self.read()

    def relations(self, *kinds):
        return [each for each in self.objects if isinstance(each, Relation) and (not kinds or each.kind in kinds)]

    def table(self):
        self._create(self._new("t", "table"))

    def partitioned(self):
        parent = self._new("p", "partitioned")
        self._run(f"CREATE TABLE {parent.name} ({self._typed(parent)}) PARTITION BY LIST (id)")
        for key in (1, 2):
            child = Relation(self._name("part"), parent.columns, "partition", parent=parent, key=key)
            self.objects.append(child)
            if self._chance.random() < 0.5:
                self._run(f"CREATE TABLE {child.name} PARTITION OF {parent.name} FOR VALUES IN ({key})")
            else:
                self._run(f"CREATE TABLE {child.name} ({self._typed(child)})")
                self._run(f"ALTER TABLE {parent.name} ATTACH PARTITION {child.name} FOR VALUES IN ({key})")
            self._run(f"INSERT INTO {child.name} VALUES ({key}, 1, 2, 3)")

    def view(self):
        query = self._query(3)
        view = self._new("v", "view")
        view.query = query
        self._define(view)

    def function(self):
        self.objects.append(Function(self._name("f"), self._chance.choice(list(BODIES)), self._query(1)))
        self._define(self.objects[-1])

    def derived(self):
        table = self._new("d", "table")
        self._build(table, table.name)

    def job(self):
        if targets := [each for each in self.relations() if each.kind != "view" and self._before(each)]:
            target = self._chance.choice(targets)
            self._send(Statement(self._query(3, target), target, self._chance.sample(target.columns, 3)))

    def read(self):
        self._send(Statement(self._query(self._chance.randint(1, 2))))

    def rename(self):
        relation = self._chance.choice(self.relations())
        old, relation.name = relation.name, self._name("renamed")
        self._run(f"ALTER TABLE {old} RENAME TO {relation.name}")
        self._define_all(Function)

    def rename_column(self):
        table = self._chance.choice(self.relations("table", "partitioned"))
        column = self._chance.choice(table.columns)
        if sum(column in each.columns for each in self.relations("table", "partitioned")) == 1:
            old, column.name = column.name, self._name("c")
            self._run(f"ALTER TABLE {table.name} RENAME {old} TO {column.name}")
            self._define_all(Function)

    def rebuild(self):
        if table := self._replaceable():
            self._run(f"DROP TABLE {table.name} CASCADE")
            self._build(table, table.name)
            self._define_all(Function, Relation)

    def swap(self):
        if table := self._replaceable():
            self._build(table, "incoming")
            self._run(f"ALTER TABLE {table.name} RENAME TO outgoing; ALTER TABLE incoming RENAME TO {table.name}")
            self._run("DROP TABLE outgoing CASCADE")
            self._define_all(Function, Relation)

    def redefine(self):
        if defined := [each for each in self.objects if each.query]:
            chosen = self._chance.choice(defined)
            chosen.query = self._query(len(chosen.query.outputs), chosen)
            self._define(chosen)

    def detach(self):
        if children := [each for each in self.relations("partition") if each.key == 2]:
            child = self._chance.choice(children)
            self._run(f"ALTER TABLE {child.parent.name} DETACH PARTITION {child.name}")
            self._run(f"CREATE TABLE {self._name('rest')} PARTITION OF {child.parent.name} DEFAULT")
            child.kind, child.parent = "table", None

    def _new(self, prefix, kind):
        self.objects.append(Relation(self._name(prefix), [Column(name) for name in "abc"], kind))
        return self.objects[-1]

    def _name(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def _typed(self, table):
        return ", ".join(f"{name} bigint" for name in ["id", *(column.name for column in table.columns)])

    def _create(self, table):
        self._run(f"CREATE TABLE {table.name} ({self._typed(table)})")
        self._run(f"INSERT INTO {table.name} VALUES (1, 1, 2, 3)")

    def _replaceable(self):
        tables = [each for each in self.relations("table") if self._before(each)]
        return tables and self._chance.choice(tables)

    def _build(self, table, name):
        """Whatever filled the table before is over."""
        self.statements = [each for each in self.statements if each.target is not table]
        job = Statement(self._query(3, table), table, table.columns)
        names = [column.name for column in table.columns]
        job.sent = f"SELECT 1 AS id, * FROM ({job.query.sql(names)}) q"
        job.query_id = self._run(f"CREATE TABLE {name} AS {job.sent}")
        self.statements.append(job)

    def _send(self, statement):
        statement.sent = statement.sql()
        if all(statement.sent != other.sent for other in self.statements):
            statement.query_id = self._run(statement.sent)
            self.statements.append(statement)

    def _define(self, each):
        if isinstance(each, Function):
            body = BODIES[each.form].format(each.query.sql())
            self._run(f"CREATE OR REPLACE FUNCTION {each.name}() RETURNS bigint {body}")
        else:
            self._run(f"CREATE OR REPLACE VIEW {each.name} AS {each.query.sql('abc')}")

    def _define_all(self, *classes):
        """Bring back what CASCADE took, and the bodies that a rename broke."""
        for each in self.objects:
            if each.query and isinstance(each, classes):
                self._define(each)

    def _before(self, user):
        user = getattr(user, "parent", None) or user
        return self.objects[: self.objects.index(user)] if user else self.objects

    def _query(self, width, user=None):
        usable, chance = self._before(user), self._chance
        sources = chance.choices([each for each in usable if isinstance(each, Relation)], k=chance.randint(1, 2))
        columns = [(place, column) for place, source in enumerate(sources) for column in source.columns]
        functions = [each for each in usable if isinstance(each, Function)]
        outputs = [chance.sample(columns, chance.randint(1, 2)) for _ in range(width)]
        if functions and chance.random() < 0.35:
            chance.choice(outputs).append(chance.choice(functions))
        return Query(sources, outputs, chance.choice(columns) if chance.random() < 0.4 else None)
