"""Change one column's data, run a statement again, and see which results and written columns change with it."""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field

import psycopg
from psycopg import sql

MARK = "zq9"  # Appended to a text column. Where it shows up, the value itself has flowed.
CHANGES = {  # by pg_type.typcategory
    "N": ["{c} + 1", "{c} + 1000", "{c} * 3", "0", "NULL"],
    "S": ["{c} || '" + MARK + "'", "'" + MARK + "'", "NULL"],
    "B": ["NOT {c}", "NULL"],
    "D": ["{c} + interval '1 day'", "{c} + interval '45 days'", "{c} - interval '4000 days'", "'2001-02-03'", "NULL"],
}
SHUFFLE = "(SELECT o.{c} FROM {t} o WHERE o.{c}::text <> x.{c}::text ORDER BY o.{c}::text LIMIT 1)"
TABLES = """
SELECT n.nspname, c.relname, rn.nspname, r.relname,
       (SELECT json_agg(json_build_array(attname, typcategory) ORDER BY attnum)
        FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = c.oid AND attnum > 0)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_class r ON r.oid = coalesce(pg_partition_root(c.oid), c.oid) JOIN pg_namespace rn ON rn.oid = r.relnamespace
WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^(pg_|information_schema$)'
"""
LOCKED = """
SELECT nspname || '.' || relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE c.oid IN (SELECT coalesce(pg_partition_root(relation), relation) FROM pg_locks WHERE pid = pg_backend_pid())
"""


@dataclass
class Case:
    name: str
    sql: str
    role: str | None
    gap: bool  # No reading of the text can know this statement, so the right record names a gap.


@dataclass
class Truth:
    """A place is a result column's position or a written `schema.table.column`. A table stands for rows deleted."""

    written: set[str]
    depends: set[tuple[int | str, frozenset[str]]] = field(default_factory=set)  # on one of the columns that changed
    flows: set[tuple[int | str, frozenset[str]]] = field(default_factory=set)


class Laboratory:
    def __init__(self, connection):
        self.connection, self.roots, self.columns = connection, {}, {}
        for schema, name, root_schema, root, columns in connection.execute(TABLES):
            self.roots[f"{schema}.{name}"] = f"{root_schema}.{root}"
            if (schema, name) == (root_schema, root):
                self.columns[f"{schema}.{name}"] = columns or []
        self.sequences = connection.execute(
            "SELECT format('%I.%I', schemaname, sequencename), coalesce(last_value, start_value),"
            " last_value IS NOT NULL FROM pg_sequences"
        ).fetchall()

    def truth(self, case):
        with self.trial():
            self.run(case)
            locked = [name for (name,) in self.connection.execute(LOCKED) if name in self.columns]
        data, places = self.observe(case, locked)
        control = [(table, self.columns[table][0][0], "{c}") for table in locked]
        again = [self.observe(case, locked, change) for change in [None, *control]]
        unstable = {place for place in places for run in again if run and run[1].get(place) != places[place]}
        truth = Truth({place for place in places if place in self.columns})
        for table in locked:
            for column, category in self.columns[table]:
                for change in [*CHANGES.get(category, ["NULL"]), SHUFFLE]:
                    if not (changed := self.observe(case, locked, (table, column, change))):
                        continue
                    name = f"{table}.{column}"  # A generated column changes along with it.
                    causes = frozenset({name, *(other for other in data if data[other] != changed[0][other])})
                    for place in places.keys() - unstable - {name}:
                        if (values := changed[1].get(place, Counter())) != places[place]:
                            truth.depends.add((place, causes))
                            if any(MARK in str(value).lower() for value in values):
                                truth.flows.add((place, causes))
        return truth

    def observe(self, case, tables, change=None):
        """Each column's data before the statement, and each place's values after it. None if the change breaks it."""
        try:
            with self.trial():
                if change:
                    self.change(*change)
                before = self.dump(tables)
                rows = self.run(case)
                after = self.dump(tables)
        except psycopg.Error:
            if change:
                return None
            raise
        places = {position: Counter(map(repr, values)) for position, values in enumerate(zip(*rows, strict=True))}
        data = {}
        for table in tables:
            new = [row for key, row in after[table].items() if key not in before[table]]
            gone = [row for key, row in before[table].items() if key not in after[table]]
            if new or gone:
                places[table] = Counter({"deleted": max(len(gone) - len(new), 0)})
            for position, (column, _) in enumerate(self.columns[table]):
                data[f"{table}.{column}"] = Counter(row[position] for row in before[table].values())
                if values := Counter(row[position] for row in new) - Counter(row[position] for row in gone):
                    places[f"{table}.{column}"] = values
        return data, places

    @contextmanager
    def trial(self):
        for sequence in self.sequences:
            self.connection.execute("SELECT setval(%s, %s, %s)", sequence)
        with self.connection.transaction(force_rollback=True):
            self.connection.execute("SET LOCAL statement_timeout = '10s'")
            yield

    def change(self, table, column, value):
        statement = sql.SQL("UPDATE {t} x SET {c} = " + value)
        self.connection.execute("SET LOCAL session_replication_role = replica")  # fires no trigger or rule
        self.connection.execute(statement.format(t=sql.Identifier(*table.split(".")), c=sql.Identifier(column)))
        self.connection.execute("SET LOCAL session_replication_role = origin")

    def dump(self, tables):
        rows = {}
        for table in tables:
            values = sql.SQL(", ").join(sql.SQL("{}::text").format(sql.Identifier(c)) for c, _ in self.columns[table])
            query = sql.SQL("SELECT pg_relation_filenode(tableoid)::text || ctid::text, {} FROM {}")
            found = self.connection.execute(query.format(values, sql.Identifier(*table.split("."))))
            rows[table] = {row[0]: row[1:] for row in found}
        return rows

    def run(self, case):
        if case.role:
            self.connection.execute(f"SET LOCAL ROLE {case.role}")
        cursor = self.connection.execute(case.sql, prepare=False)
        rows = cursor.fetchall() if cursor.description else []
        self.connection.execute("SET CONSTRAINTS ALL IMMEDIATE; RESET ROLE")
        return rows

    def name(self, dataset, column=None):
        table = dataset.split(".", 2)[2]
        return self.roots.get(table, table) + (f".{column}" if column else "")
