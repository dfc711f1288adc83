"""A seeded generator of valid PostgreSQL queries and writes.

All columns are integers and few names are used, so names collide at every turn. Each reference is chosen by the
engine's rules for what is visible, and the engine is left to say what it resolves to.
"""

import random
from dataclasses import dataclass, field

TABLES = {"t": ["a", "b", "c"], "u": ["a", "d"], "v": ["b", "d", "e"], "w": ["a", "b", "x"]}
SCHEMA = """
CREATE TABLE t (a int PRIMARY KEY, b int, c int);
CREATE TABLE u (a int PRIMARY KEY, d int);
CREATE TABLE v (b int PRIMARY KEY, d int, e int);
CREATE VIEW w AS SELECT t.a, t.b + u.d AS b, (SELECT max(e) FROM v WHERE v.b = t.c) AS x FROM t JOIN u USING (a);
"""
NAMES = ["a", "b", "c", "d", "e", "x", "y"]


@dataclass
class Level:
    """What one FROM offers: the names that need no qualifier, with repeats, and the columns of each alias."""

    bare: list = field(default_factory=list)
    aliases: dict = field(default_factory=dict)

    def __add__(self, other):
        return Level(self.bare + other.bare, self.aliases | other.aliases)


def unique(names):
    return [name for name in names if names.count(name) == 1]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.count = 0

    def chance(self, share):
        return self.random.random() < share

    def alias(self):
        self.count += 1
        return f"r{self.count}"

    def statement(self):
        if self.chance(0.75):
            return self.query([], TABLES, 3)[0]
        return self.pick([self.insert, self.update, self.delete, self.merge])(self.pick(["t", "u", "v"]))

    def column(self, levels):
        choices, hidden = [], set()
        for level in reversed(levels):
            choices += [name for name in unique(level.bare) if name not in hidden] * 2
            choices += [f"{alias}.{name}" for alias, names in level.aliases.items() for name in unique(names)]
            hidden.update(level.bare)
        return self.pick(choices) if choices else "(1 + 0)"

    def expression(self, levels, tables, depth):
        if depth <= 0 or self.chance(0.5):
            return self.column(levels)

        def part():
            return self.expression(levels, tables, depth - 1)

        return self.pick(
            [
                lambda: f"{part()} {self.pick('+-*%#&')} {part()}",
                lambda: f"{self.pick(['coalesce', 'greatest', 'nullif', 'gcd'])}({part()}, {part()})",
                lambda: f"CASE WHEN {self.condition(levels, tables, depth - 1)} THEN {part()} ELSE {part()} END",
                lambda: f"({self.query(levels, tables, depth - 1, width=1)[0]})",
                lambda: f"(ARRAY[{part()}, {part()}])[{part()}]",
                lambda: f"cardinality(ARRAY({self.query(levels, tables, depth - 1, width=1)[0]}))",
                lambda: f"({part()})::int",
                lambda: self.whole_row(levels),
            ]
        )()

    def whole_row(self, levels):
        aliases = [alias for level in levels for alias in level.aliases]
        return f"length(to_json({self.pick(aliases)}{self.pick(['', '.*'])})::text)" if aliases else "(2 + 0)"

    def condition(self, levels, tables, depth):
        def part():
            return self.expression(levels, tables, depth - 1)

        simple = [
            lambda: f"{part()} {self.pick(['=', '=', '<', 'IS NOT DISTINCT FROM'])} {part()}",
            lambda: f"{part()} NOT BETWEEN {part()} AND {part()}",
            lambda: f"{part()} IS NULL",
        ]
        nested = [
            lambda: f" {self.pick(['AND', 'OR', 'AND NOT'])} ".join(self.condition(levels, tables, 0) for _ in "ab"),
            lambda: f"{part()} {self.pick(['IN', '> ALL'])} ({self.query(levels, tables, depth - 1, width=1)[0]})",
            lambda: f"EXISTS (SELECT {self.pick('*1')} FROM ({self.query(levels, tables, depth - 1)[0]}) e)",
        ]
        return self.pick(simple + nested if depth > 0 else simple)()

    def query(self, levels, tables, depth, width=None):
        """The text of a query, and the names of its outputs."""
        if depth > 0 and self.chance(0.15):
            return self.with_query(levels, tables, depth, width)
        if depth > 0 and self.chance(0.15):
            left, names = self.query(levels, tables, depth - 1, width)
            right, _ = self.query(levels, tables, depth - 1, len(names))
            return f"({left}) {self.pick(['UNION', 'UNION ALL', 'INTERSECT', 'EXCEPT'])} ({right})", names
        return self.select(levels, tables, depth, width)

    def with_query(self, levels, tables, depth, width):
        body, names = self.query(levels, tables, depth - 1)
        name, keyword = self.pick([*TABLES, "q"]), "WITH"
        if self.chance(0.3):
            name, keyword, names = self.alias(), "WITH RECURSIVE", (NAMES * len(names))[: len(names)]
            scope = [*levels, Level(names, {name: names})]
            step = ", ".join(self.expression(scope, tables, 1) for _ in names)
            definition = f"{name} ({', '.join(names)}) AS (({body}) UNION SELECT {step} FROM {name})"
        else:
            definition = f"{name} AS ({body})"
        text, outputs = self.select(levels, tables | {name: names}, depth - 1, width)
        return f"{keyword} {definition} {text}", outputs

    def select(self, levels, tables, depth, width):
        source, level = self.from_list(levels, tables, depth)
        scope = [*levels, level]
        where = f" WHERE {self.condition(scope, tables, depth)}" if self.chance(0.5) else ""
        if width is None and self.chance(0.2):
            alias = self.pick([None, *level.aliases])
            star, names = (f"{alias}.*", level.aliases[alias]) if alias else ("*", level.bare)
            return f"SELECT {star} FROM {source}{where}", names
        names = [self.pick(NAMES) for _ in range(width or self.random.randint(1, 3))]
        values, tail = self.grouped(level, names) if self.chance(0.2) else self.plain(scope, tables, depth, names)
        items = ", ".join(f"{value} AS {name}" for value, name in zip(values, names, strict=True))
        return f"SELECT {items} FROM {source}{where}{tail}", names

    def grouped(self, level, names):
        key = self.column([level])
        values = [key, *(f"max({self.column([level])}) FILTER (WHERE {self.column([level])} > 0)" for _ in names[1:])]
        by_alias = [names[0]] if names[0] in unique(names) and names[0] not in level.bare else []
        having = f" HAVING min({self.column([level])}) > 0" if self.chance(0.5) else ""
        return values, f" GROUP BY {self.pick(['1', key, f'ROLLUP ({key})', *by_alias])}{having}"

    def plain(self, scope, tables, depth, names):
        values, tail = [self.expression(scope, tables, depth) for _ in names], ""
        if self.chance(0.2):
            values[0] = f"lag({values[0]}) OVER (win ORDER BY {self.column(scope)})"
            tail = f" WINDOW win AS (PARTITION BY {self.column(scope)})"
        if self.chance(0.2):
            tail += f" ORDER BY {self.pick(['1', *unique(names), self.column(scope) + ' + 1'])} LIMIT 1"
        return values, tail

    def from_list(self, levels, tables, depth):
        text, level = self.joined(levels, Level(), tables, depth)
        if self.chance(0.25):
            more, other = self.joined(levels, level, tables, depth - 1)
            return f"{text}, {more}", level + other
        return text, level

    def joined(self, levels, before, tables, depth):
        text, level = self.relation(levels, before, tables, depth)
        while self.chance(0.35):
            kind = self.pick(["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"])
            lateral = before + level if kind in ("JOIN", "LEFT JOIN") else None
            more, right = self.relation(levels, lateral, tables, depth - 1)
            common = [name for name in unique(level.bare) if name in unique(right.bare)]
            both = level + right
            if common and self.chance(0.5):
                name = self.pick(common)
                text += f" {kind} {more} USING ({name})"
                both.bare = [name, *(each for each in both.bare if each != name)]
            else:
                text += f" {kind} {more} ON {self.condition([*levels, both], tables, depth - 1)}"
            level = both
        return text, level

    def relation(self, levels, before, tables, depth):
        """`before` is what LATERAL may see, or None where it may not be used."""
        alias, draw = self.alias(), self.random.random()
        scope = [*levels, before] if before else levels
        if depth <= 0 or draw < 0.55:
            text = self.pick(sorted(tables))
            names = tables[text]
        elif draw < 0.7 or not before:
            text, names = self.query(levels, tables, depth - 1)
            text = f"({text})"
        elif draw < 0.8:
            text, names = self.query(scope, tables, depth - 1)
            text = f"LATERAL ({text})"
        elif draw < 0.9:
            names = [self.pick(NAMES), self.pick(NAMES)]
            first, second = self.column(scope), self.column(scope)
            text = self.pick([f"unnest(ARRAY[{first}], ARRAY[{second}])", f"LATERAL (VALUES ({first}, {second}))"])
            return f"{text} {alias}({', '.join(names)})", Level(names, {alias: names})
        else:
            left, one = self.relation(levels, before, tables, depth - 1)
            right, other = self.relation(levels, before + one, tables, depth - 1)
            text, names = f"({left} CROSS JOIN {right})", one.bare + other.bare
        renamed = [self.pick(NAMES)] if self.chance(0.2) else []
        names = renamed + names[len(renamed) :]
        return f"{text} {alias}{f'({renamed[0]})' if renamed else ''}", Level(names, {alias: names})

    def target(self, table):
        alias = self.alias()
        return f"{table} AS {alias}", Level(TABLES[table], {alias: TABLES[table]})

    def assignments(self, table, scope):
        first, second = self.random.sample(TABLES[table], 2)
        if self.chance(0.3):
            return f"({first}, {second}) = ({self.select(scope, TABLES, 1, 2)[0]})"
        return f"{first} = {self.expression(scope, TABLES, 2)}, {second} = {self.expression(scope, TABLES, 1)}"

    def returning(self, scope):
        return f" RETURNING {self.pick(['*', self.expression(scope, TABLES, 1)])}" if self.chance(0.5) else ""

    def insert(self, table):
        target, own = self.target(table)
        columns = self.random.sample(TABLES[table], 2)
        text = f"INSERT INTO {target} ({', '.join(columns)}) {self.query([], TABLES, 2, width=2)[0]}"
        if self.chance(0.5):
            scope = [own + Level(TABLES[table], {"excluded": TABLES[table]})]
            text += f" ON CONFLICT ({TABLES[table][0]}) DO UPDATE SET {self.assignments(table, scope)}"
        return text + self.returning([own])

    def update(self, table):
        (target, own), (source, level) = self.target(table), self.from_list([], TABLES, 2)
        scope = [own + level]
        where = self.condition(scope, TABLES, 2)
        return (
            f"UPDATE {target} SET {self.assignments(table, scope)} FROM {source} WHERE {where}{self.returning(scope)}"
        )

    def delete(self, table):
        (target, own), (source, level) = self.target(table), self.from_list([], TABLES, 2)
        scope = [own + level]
        return f"DELETE FROM {target} USING {source} WHERE {self.condition(scope, TABLES, 2)}{self.returning(scope)}"

    def merge(self, table):
        (target, own), (source, level) = self.target(table), self.joined([], Level(), TABLES, 2)
        scope = [level + own]
        return (
            f"MERGE INTO {target} USING {source} ON {self.condition(scope, TABLES, 1)}"
            f" WHEN MATCHED AND {self.condition(scope, TABLES, 1)} THEN UPDATE SET {self.assignments(table, scope)}"
            f" WHEN NOT MATCHED THEN INSERT VALUES ({self.expression([level], TABLES, 1)}){self.returning(scope)}"
        )
