"""Random PL/pgSQL functions that always run, each of which may call the earlier ones."""

import random

SETUP = """
CREATE TABLE s (a text, b text, n int);
CREATE TABLE t (c text, d text, m int);
CREATE TABLE sink (x text, y text);
INSERT INTO s VALUES ('ant', 'bee', 1), ('ape', 'boa', 2);
INSERT INTO t VALUES ('cat', 'dog', 2), ('cow', 'doe', 1);
"""
TEXTS = {"s": ("a", "b"), "t": ("c", "d")}
NUMBERS = {"s": "n", "t": "m"}
VARIABLES = ("u", "v", "w", "pair.x", "pair.y")


def generated_cases(seed, count):
    """The text of a file of cases."""
    writer = Writer(random.Random(seed))
    functions = [writer.function(number) for number in range(count)]
    cases = [f"-- case: f{number}\nSELECT f{number}(c) FROM t WHERE m = 1" for number in range(count)]
    return "\n".join([SETUP, *functions, *cases])


class Writer:
    def __init__(self, rng):
        self.rng = rng
        self.callable = []
        self.labels = []
        self.has_called = False
        self.count = 0

    def function(self, number):
        self.has_called = False
        body = f"{self.statements(3, 4)} RETURN {self.expression()};"
        if not self.has_called:  # Calls within loops within calls would take the server too long.
            self.callable.append(f"f{number}")
        declared = "v text := 'v'; w text; pair sink; list text[] := '{}'; k int := 0; cur refcursor;"
        head = f"CREATE FUNCTION f{number}(u text) RETURNS text LANGUAGE plpgsql"
        return f"{head} AS $f$ DECLARE {declared} BEGIN\n{body} END $f$;"

    def pick(self, *makers):
        return self.rng.choice(makers)()

    def variable(self):
        return self.rng.choice(VARIABLES)

    def source(self):
        table = self.rng.choice(sorted(TEXTS))
        return table, *self.rng.sample(TEXTS[table], 2), NUMBERS[table]

    def expression(self):
        table, text, _, number = self.source()
        return self.pick(
            self.variable,
            self.variable,
            lambda: self.rng.choice(("'p'::text", "'q'::text", "NULL::text")),
            lambda: f"left(concat({self.variable()}, {self.variable()}), 40)",
            lambda: f"(SELECT {text} FROM {table} WHERE {number} = 1 ORDER BY 1 LIMIT 1)",
            lambda: f"coalesce(list[1], {self.variable()})",
            lambda: f"(CASE WHEN {self.condition()} THEN {self.variable()} ELSE 'p' END)",
            lambda: self.call() if self.callable else self.variable(),
        )

    def call(self):
        self.has_called = True
        return f"{self.rng.choice(self.callable)}({self.variable()})"

    def condition(self):
        table, _, _, number = self.source()
        return self.pick(
            lambda: f"{self.variable()} {self.rng.choice(('IS NULL', 'IS NOT NULL'))}",
            lambda: f"{self.variable()} {self.rng.choice(('=', '<>', '>', 'IS DISTINCT FROM'))} 'p'",
            lambda: f"{self.variable()} NOT IN ('q', 'v') {self.rng.choice(('AND', 'OR'))} {self.condition()}",
            lambda: f"NOT ({self.condition()})",
            lambda: f"(SELECT max({number}) FROM {table}) > 1",
            lambda: self.rng.choice(("FOUND", "k = 0", "k > 1")),
        )

    def statements(self, depth, most=2):
        makers = (self.simple, self.simple, lambda: self.compound(depth - 1)) if depth else (self.simple,)
        return "\n".join(self.pick(*makers) for _ in range(self.rng.randint(most // 2, most)))

    def simple(self):
        table, first, second, number = self.source()
        rows = f"SELECT {first}, {second} FROM {table}"
        return self.pick(
            lambda: f"{self.variable()} := {self.expression()};",
            lambda: f"{self.variable()} := {self.expression()};",
            lambda: f"{rows} INTO {self.rng.choice(('pair', 'v, w'))} WHERE {number} = k ORDER BY 1, 2;",
            lambda: (
                f"EXECUTE format('SELECT min(%I) || $1 FROM %s', '{first}', '{table}') INTO w USING {self.variable()};"
            ),
            lambda: f"OPEN cur FOR {rows} ORDER BY 1, 2; FETCH cur INTO u, w; CLOSE cur; cur := NULL;",
            lambda: f"list[{self.rng.randint(1, 2)}] := {self.expression()};",
            lambda: f"INSERT INTO sink VALUES ({self.expression()}, {self.variable()});",
            lambda: "k := k + 1;",
            lambda: f"IF {self.condition()} THEN RETURN {self.expression()}; END IF;",
            self.jump,
        )

    def jump(self):
        if not self.labels:
            return "NULL;"
        return f"{self.rng.choice(('EXIT', 'CONTINUE'))} {self.rng.choice(self.labels)} WHEN {self.condition()};"

    def compound(self, depth):
        def block():
            return self.statements(depth)

        table, first, second, number = self.source()
        return self.pick(
            lambda: f"IF {self.condition()} THEN {block()} ELSIF {self.condition()} THEN {block()} END IF;",
            lambda: f"CASE {self.variable()} WHEN 'p', 'v' THEN {block()} ELSE {block()} END CASE;",
            lambda: self.loop(f"FOR v, w IN SELECT {first}, {second} FROM {table} ORDER BY 1, 2", depth),
            lambda: self.loop(f"FOR i IN 1..(SELECT least(max({number}), 3) FROM {table})", depth),
            lambda: self.loop("FOREACH w IN ARRAY " + self.rng.choice(("list", "ARRAY['p', 'q']")), depth),
            lambda: f"DECLARE v text := {self.expression()}; BEGIN {block()} END;",
            lambda: (
                f"BEGIN {block()} IF {self.condition()} THEN RAISE 'no %', {self.variable()}; END IF; {block()}"
                f" EXCEPTION WHEN raise_exception THEN w := SQLERRM; {block()} END;"
            ),
        )

    def loop(self, head, depth):
        self.count += 1
        self.labels.append(label := f"loop{self.count}")
        body = self.statements(depth, 3)
        self.labels.pop()
        return f"<<{label}>> {head} LOOP {body} END LOOP;"
