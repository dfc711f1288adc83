"""`check` and `unused` against many distinct statements, on a real PostgreSQL and an SQLite store.

    python -m benchmarks.check [--shapes 5000] [--executions 1000000] [--tables 100]

Each statement joins the one table `accounts` to another. So a migration of `accounts` bears on every one of them, and
a migration of another table on a hundredth. Half of the executions come from agents, with a new question every twenty.
"""

import argparse
import random
import tempfile
import time
from functools import partial
from pathlib import Path

from lineage import sqltext
from lineage.analysis import Catalog, analyze_statement
from lineage.catalog.export import read_catalog
from lineage.model.execution import Batch, Definition, Execution, StatementContext
from lineage.model.upstream import Upstream
from lineage.recording.shapes import make_shape
from lineage.service import Service
from lineage.store import open_store
from tests.support import engines

JOURNAL = "00000c4ec4"
BATCH = 5000
COLUMNS = [f"c{number}" for number in range(20)]
MIGRATIONS = {
    "Add a column to the table that all use": "ALTER TABLE accounts ADD COLUMN fresh int",
    "Drop a column that a tenth use": "ALTER TABLE accounts DROP COLUMN c0",
    "Rename a table that a hundredth use": "ALTER TABLE t1 RENAME TO former",
    "Change the type of a column that a tenth use": "ALTER TABLE accounts ALTER c0 TYPE bigint",
    "Change the type of the column that all use": "ALTER TABLE accounts ALTER id TYPE bigint",
    "Rename the table that all use": "ALTER TABLE accounts RENAME TO former",
}


def statement(number, tables, chance):
    key, other = chance.sample(COLUMNS, 2)
    measure, condition = chance.sample(COLUMNS, 2)
    return (
        f"SELECT a.{key}, sum(t.{measure}) AS total_{number} FROM t{number % tables} t JOIN accounts a ON a.id = t.id"
        f" WHERE t.{condition} > 5 AND a.{other} IN (1, 2) GROUP BY a.{key} ORDER BY 2 DESC LIMIT 10"
    )


def fill(store, upstream, name, options):
    document, chance = read_catalog(upstream.url), random.Random(1)
    analyze = partial(analyze_statement, database=name, search_path=["public"], dataset=upstream.dataset)
    catalog, texts = Catalog.from_dict(document), [statement(n, options.tables, chance) for n in range(options.shapes)]
    forms = [sqltext.statements(sql, "postgres")[0].form for sql in texts]
    shapes = [make_shape(form, analyze(form.neutral, "postgres", catalog).lineage) for form in forms]
    tables = [Definition(f"postgres.{table}", "table", columns) for table, columns in document["tables"].items()]
    store.attach(JOURNAL)
    start, contexts = time.time_ns() // 1000 - options.executions * 100_000, {}
    for first in range(0, options.executions, BATCH):
        executions = []
        for number in range(first, min(first + BATCH, options.executions)):
            question = number // 20 if number % 2 else None
            labels = {} if question is None else {"user_question": f"Case {question}?", "agent_pipeline": "sql_agent"}
            made = StatementContext(
                f"c{question}", "acme", "postgres", "postgres", name, "public", "app", labels, (), {}
            )
            picked, at = (
                number if number < options.shapes else chance.randrange(options.shapes),
                start + number * 100_000,
            )
            execution = Execution(number + 1, contexts.setdefault(question, made), shapes[picked], texts[picked], at)
            execution.status, execution.transaction, execution.settled = "ok", "committed", at
            executions.append(execution)
        store.write(JOURNAL, Batch(first + 1, at, executions, tables if first == 0 else []))


def main():
    parser = argparse.ArgumentParser()
    for flag, default in (("--shapes", 5000), ("--executions", 1_000_000), ("--tables", 100)):
        parser.add_argument(flag, type=int, default=default)
    options = parser.parse_args()
    with engines.postgres_server(18) as server, engines.fresh_database(server) as database:
        columns = ", ".join(f"{column} int" for column in ("id", *COLUMNS))
        for table in ("accounts", *(f"t{number}" for number in range(options.tables))):
            database.run(f"CREATE TABLE {table} ({columns})")
        with tempfile.TemporaryDirectory() as directory:
            measure(Upstream("postgres", "postgres", database.url), Path(directory), options)


def measure(upstream, directory, options):
    opened = partial(open_store, str(directory / "store.sqlite"))
    with opened() as store:
        fill(store, upstream, upstream.url.rpartition("/")[2], options)
    print(f"{options.shapes:,} shapes, {options.executions:,} executions")
    with Service(opened, directory / "journal", upstreams={"postgres": upstream}) as service:
        viewer = service.viewer("*")
        for title, sql in MIGRATIONS.items():
            began = time.perf_counter()
            reply = service.changes.check(viewer, sql)
            assert (reply["statements"], reply["blind_spots"]) == (options.shapes, [])
            print(f"{title}: {time.perf_counter() - began:.2f} s, {len(reply['breaks'] + reply['changes']):,} found")
        began = time.perf_counter()
        service.changes.unused(viewer)
        print(f"Unused columns: {time.perf_counter() - began:.2f} s")


if __name__ == "__main__":
    main()
