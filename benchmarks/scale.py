"""Lookups, impact and search on a large store, beside the same on a tenth of it.

Run it with `python -m benchmarks.scale [--executions 1000000] [--datasets 10000] [--store URL]`.

The datasets form ten layers. Each table above the first is built from two of the layer below, near its own position. A
tenth of the executions are those builds. The rest are reads, most of them of a few popular tables: half by agents with
questions, one distinct question for every twenty executions. The traffic covers 30 days.
"""

import argparse
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import urlsplit

import orjson
import psycopg

from lineage.model import analysis
from lineage.model.execution import Batch, Context, Execution, Shape, query_id
from lineage.service import Service
from lineage.store import open_store

JOURNAL = "00000005ca"
BATCH = 1000
LAYERS = 10
DAYS = 30
COLUMNS = ("id", "region", "amount", "quantity", "created", "status")
SUBJECTS = ("orders", "customers", "invoices", "shipments", "refunds", "sessions", "payments", "products", "tickets")
ASPECTS = ("daily", "monthly", "churn", "margin", "forecast", "audit", "growth", "cohort", "backlog", "risk", "summary")


def dataset(number):
    return f"postgres.shop.mart.{SUBJECTS[number % len(SUBJECTS)]}_{ASPECTS[number % len(ASPECTS)]}_{number}"


def source(number, columns, **roles):
    read = {"filter_columns": [], "join_columns": [], "group_columns": [], "sort_columns": [], **roles}
    return {"table": dataset(number).split(".", 2)[2], "dataset": dataset(number), "columns_read": columns, **read}


def output(number, column):
    inputs = [{"table": "", "schema": "mart", "column": column, "dataset": dataset(number)}]
    return {"output": column, "kind": "direct", "transformation": None, "inputs": inputs}


@cache
def build(number, width):
    below = number - width
    parents = (below, below - below % width + (below + 1) % width)
    outputs = [output(parents[place % 2], column) for place, column in enumerate(COLUMNS)]
    target = {"table": dataset(number).split(".", 2)[2], "dataset": dataset(number), "operation": "insert"}
    sources = [source(parents[0], [*COLUMNS[::2]], join_columns=["id"])]
    sources.append(source(parents[1], ["id", *COLUMNS[1::2]], join_columns=["id"]))
    lineage = {"sources": sources, "column_lineage": outputs, "target": target}
    lineage["writes"] = [target | {"column_lineage": outputs}]
    return Shape(f"w{number}", f"w{number}", f"INSERT INTO t{number} ...", "write", analysis.empty("write") | lineage)


@cache
def read(number, variant):
    shown, filtered = COLUMNS[variant : variant + 2], COLUMNS[variant - 1]
    lineage = {"sources": [source(number, [*shown, filtered], filter_columns=[filtered])]}
    lineage["column_lineage"] = [output(number, column) for column in shown]
    key = f"r{number}.{variant}"
    return Shape(key, key, f"SELECT {', '.join(shown)} FROM t{number} ...", "read", analysis.empty("read") | lineage)


@cache
def context(question=None):
    labels = {}
    if question is not None:
        text = (
            f"How did {SUBJECTS[question % len(SUBJECTS)]} {ASPECTS[question % len(ASPECTS)]} change, case {question}?"
        )
        labels = {"user_question": text, "agent_pipeline": f"router,agent_{question % 20}"}
    return Context(f"c{question}", "acme", "postgres", "postgres", "shop", "mart", "app", labels, (), {})


def statement(number, executions, datasets, chance):
    width = datasets // LAYERS
    if number % 10 == 0:
        return context(), build(width + number // 10 % (datasets - width), width)
    question = chance.randrange(executions // 20) if number % 2 else None
    picker = chance if question is None else random.Random(question)
    table = int(datasets * picker.random() ** 3) * 7919 % datasets
    return context(question), read(table, picker.randrange(4))


def load(location, executions, datasets):
    chance, step = random.Random(0), DAYS * 86_400_000_000 // executions
    start, spent = time.time_ns() // 1000 - step * executions, 0.0
    with open_store(location) as store:
        store.attach(JOURNAL)
        for first in range(1, executions + 1, BATCH):
            batch = Batch(first + BATCH, start + (first + BATCH) * step)
            for number in range(first, min(first + BATCH, executions + 1)):
                who, shape = statement(number, executions, datasets, chance)
                at = start + number * step
                run = Execution(
                    number, who, shape, shape.masked, at, number, at, "ok", "committed", 900, 10, settled=at + 900
                )
                batch.executions.append(run)
            began = time.process_time()
            store.write(JOURNAL, batch)
            spent += time.process_time() - began
        size = store.counters(JOURNAL)["store_bytes"]
    return {"write, CPU µs an execution": spent / executions * 1e6, "store, MB": size / 1e6}


def measure(location, executions, datasets):
    chance, figures = random.Random(1), {}
    with (
        tempfile.TemporaryDirectory() as no_journal,
        Service(partial(open_store, location), Path(no_journal)) as service,
    ):
        graph, viewer = service.graph, service.viewer("acme")

        def column():
            return f"column:{dataset(chance.randrange(datasets // LAYERS, datasets))}.{chance.choice(COLUMNS)}"

        questions = {
            "lookup by id": (1000, lambda: service.query(viewer, query_id(JOURNAL, chance.randint(1, executions)))),
            "a column's impact": (200, lambda: graph.impact(viewer, column())),
            "a column's provenance": (200, lambda: graph.provenance(viewer, column())),
            "catalog search": (50, lambda: graph.catalog(viewer, f"{chance.choice(ASPECTS)}_{chance.randrange(20)}")),
            "find": (50, lambda: graph.find(viewer, f"{chance.choice(ASPECTS)} {chance.choice(SUBJECTS)} by region")),
        }
        for name, (times, ask) in questions.items():
            ask()
            taken = sorted(milliseconds(ask) for _ in range(times))
            figures |= {f"{name}, median ms": taken[times // 2], f"{name}, p99 ms": taken[times * 99 // 100]}
    return figures | {"reader's peak memory, MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000}


def milliseconds(ask):
    began = time.perf_counter()
    orjson.dumps(ask())
    return (time.perf_counter() - began) * 1000


def run(store, executions, datasets):
    """Loading and reading each have a process of their own, so that the memory reported is the reader's."""
    figures = {}
    with tempfile.TemporaryDirectory() as directory:
        for phase in (load, measure):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                figures |= process.submit(phase, store or f"{directory}/store.sqlite", executions, datasets).result()
    return figures


def run_in_scratch_database(server, executions, datasets):
    name = f"lineage_scale_{time.time_ns()}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            return run(urlsplit(server)._replace(path=f"/{name}").geturl(), executions, datasets)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--executions", type=int, default=1_000_000)
    parser.add_argument("--datasets", type=int, default=10_000)
    parser.add_argument("--store", help="a PostgreSQL server on which to make scratch databases; default: SQLite")
    options = parser.parse_args()
    at_size = partial(run_in_scratch_database if options.store else run, options.store)
    small, large = (at_size(options.executions // part, options.datasets // part) for part in (10, 1))
    print(f"{'executions':34}{options.executions // 10:>10,}{options.executions:>12,}{'ratio':>8}")
    for name in large:
        print(f"{name:34}{small[name]:>10.1f}{large[name]:>12.1f}{large[name] / small[name]:>8.1f}")


if __name__ == "__main__":
    main()
