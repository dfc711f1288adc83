"""Writes, lookups, impact, search and audits on a large store, beside the same on a tenth of it.

    python -m benchmarks.scale [--executions 1000000] [--datasets 10000] [--keep DIRECTORY | --store URL]

The datasets form ten layers. Each table above the first is built from two of the layer below, near its own position. A
tenth of the executions are those builds. The rest are reads, most of them of a few popular tables: half by agents with
questions, one distinct question for every twenty executions. The traffic covers 30 days.

Three kinds of write are also timed alone, on an empty SQLite store.
"""

import argparse
import gc
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import orjson
import psycopg

from lineage.graph.settings import ColumnSettings, DatasetSettings, GraphSettings
from lineage.model.execution import Batch, Execution, Shape, StatementContext, query_id
from lineage.model.lineage import Lineage
from lineage.service import Service
from lineage.store import Filters, open_store

JOURNAL = "00000005ca"
BATCH = 5000  # about what a recorder with a backlog takes at once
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
    return {"output": column, "kind": "direct", "transformation": None, "inputs": inputs, "expression": None}


def typed(kind, members):
    return msgspec.convert(Lineage.empty(kind).to_dict() | members, Lineage)


def write(key, number, operation, sources, outputs):
    target = {"table": dataset(number).split(".", 2)[2], "dataset": dataset(number), "operation": operation}
    lineage = {"sources": sources, "column_lineage": outputs, "target": target}
    lineage["writes"] = [target | {"column_lineage": outputs}]
    return Shape(key, key, f"{operation} t{number} ...", "write", typed("write", lineage))


@cache
def build(number, width):
    below = number - width
    parents = (below, below - below % width + (below + 1) % width)
    outputs = [output(parents[place % 2], column) for place, column in enumerate(COLUMNS)]
    sources = [source(parents[0], [*COLUMNS[::2]], join_columns=["id"])]
    sources.append(source(parents[1], ["id", *COLUMNS[1::2]], join_columns=["id"]))
    return write(f"w{number}", number, "insert", sources, outputs)


@cache
def read(number, variant):
    shown, filtered = COLUMNS[variant : variant + 2], COLUMNS[variant - 1]
    lineage = {"sources": [source(number, [*shown, filtered], filter_columns=[filtered])]}
    lineage["column_lineage"] = [output(number, column) for column in shown]
    key = f"r{number}.{variant}"
    return Shape(key, key, f"SELECT {', '.join(shown)} FROM t{number} ...", "read", typed("read", lineage))


@cache
def context(question=None):
    labels = {}
    if question is not None:
        text = (
            f"How did {SUBJECTS[question % len(SUBJECTS)]} {ASPECTS[question % len(ASPECTS)]} change, case {question}?"
        )
        labels = {"user_question": text, "agent_pipeline": f"router,agent_{question % 20}"}
        labels["session_id"] = f"session{question // 5}"
    return StatementContext(f"c{question}", "acme", "postgres", "postgres", "shop", "mart", "app", labels, (), {})


def statement(number, executions, datasets, chance):
    width = datasets // LAYERS
    if number % 10 == 0:
        return context(), build(width + number // 10 % (datasets - width), width)
    question = chance.randrange(executions // 20) if number % 2 else None
    picker = chance if question is None else random.Random(question)
    table = int(datasets * picker.random() ** 3) * 7919 % datasets
    return context(question), read(table, picker.randrange(4))


def timed_write(store, first, statements, start, step, state=None):
    """Write (context, shape) pairs as one batch, and give the CPU seconds that took."""
    end = first + len(statements)
    batch = Batch(end, start + end * step, state=state or {})
    for number, (who, shape) in enumerate(statements, first):
        at = start + number * step
        outcome = {"status": "ok", "transaction": "committed", "duration": 40, "rows": 10, "settled": at + 40}
        batch.executions.append(Execution(number, who, shape, f"{shape.masked} {number}", at, number, at, **outcome))
    gc.freeze()  # or the store would be charged for walking the benchmark's own objects
    began = time.process_time()
    store.write(JOURNAL, batch)
    return time.process_time() - began


def load(location, executions, datasets):
    """Goes on from where an earlier run stopped, and does nothing to a store that is full."""
    step = DAYS * 86_400_000_000 // executions
    with open_store(location) as store:
        position, state, _ = store.attach(JOURNAL)
        fresh = [time.time_ns() // 1000 - step * executions, 0.0, 0]
        start, spent, timed = orjson.loads(state["load"]) if state else fresh
        for first in range(position or 1, executions + 1, BATCH):
            chance, numbers = random.Random(first), range(first, min(first + BATCH, executions + 1))
            statements = [statement(number, executions, datasets, chance) for number in numbers]
            spent += timed_write(store, first, statements, start, step, {"load": orjson.dumps([start, spent, timed])})
            timed += len(statements)
        size = store.counters(JOURNAL)["store_bytes"]
    return {"write, CPU µs an execution": spent / max(timed, 1) * 1e6, "store, MB": size / 1e6}


def questions(service, tagged, executions, datasets):
    chance, graph, viewer = random.Random(1), service.graph, service.viewer("acme")

    def table():
        return dataset(chance.randrange(datasets))

    def column():
        return f"column:{table()}.{chance.choice(COLUMNS)}"

    def any_id():
        return query_id(JOURNAL, chance.randint(1, executions))

    def asked():
        return chance.randrange(executions // 20)

    return {
        "lookup by id": (1000, lambda: service.query(viewer, any_id())),
        "a column's impact": (300, lambda: graph.impact(viewer, column())),
        "a column's provenance": (100, lambda: graph.provenance(viewer, column())),
        "catalog search": (100, lambda: graph.catalog(viewer, f"{chance.choice(ASPECTS)}_{chance.randrange(20)}")),
        "catalog search, one letter": (20, lambda: graph.catalog(viewer, chance.choice("aeiot"))),
        "find": (100, lambda: graph.find(viewer, f"{chance.choice(ASPECTS)} {chance.choice(SUBJECTS)} by region")),
        "audit of a column": (50, lambda: service.audit(viewer, Filters(column=column()))),
        "audit of a tag": (20, lambda: tagged.audit(viewer, Filters(tag="pii"))),
        "audit of a tag, copies only": (20, lambda: tagged.audit(viewer, Filters(tag="pii"), ["copied"])),
        "lookup by id, with tags": (300, lambda: tagged.query(viewer, any_id())),
        "list by table": (50, lambda: service.queries(viewer, Filters(table=table()))),
        "list by session": (50, lambda: service.queries(viewer, Filters(session_id=f"session{asked() // 5}"))),
        "list by question": (50, lambda: service.queries(viewer, Filters(q=f"case {asked()}?"))),
    }


def tags(datasets):
    """On one column of ten tables in the lowest layer, the most read table among them."""
    declared = DatasetSettings(columns={"amount": ColumnSettings(tags=("pii",))})
    return GraphSettings(datasets={dataset(place * datasets // LAYERS // 10): declared for place in range(10)})


def measure(location, executions, datasets, clock):
    figures = {}
    with (
        tempfile.TemporaryDirectory() as no_journal,
        Service(partial(open_store, location), Path(no_journal)) as service,
        Service(partial(open_store, location), Path(no_journal), graph=tags(datasets)) as tagged,
    ):
        for name, (times, ask) in questions(service, tagged, executions, datasets).items():
            ask()
            taken = sorted(milliseconds(ask, clock) for _ in range(times))
            figures |= {f"{name}, median ms": taken[times // 2], f"{name}, p99 ms": taken[(times * 99 - 1) // 100]}
    return figures | {"reader's peak memory, MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000}


def milliseconds(ask, clock):
    began = clock()
    orjson.dumps(ask())
    return (clock() - began) * 1000


def single_writes(directory):
    """At 20,000 statements a second of simulated time."""
    update = write("update", 0, "update", [source(0, ["id", "amount"], filter_columns=["id"])], [output(0, "amount")])
    kinds = {
        "a repeated read": lambda number: (context(), read(0, 0)),
        "a repeated UPDATE": lambda number: (context(), update),
        "a read with a new question": lambda number: (context(number), read(0, 0)),
    }
    for place, (name, pick) in enumerate(kinds.items()):
        with open_store(Path(directory, f"{place}.sqlite")) as store:
            firsts, start = range(1, 4 * BATCH, BATCH), time.time_ns() // 1000
            spent = sum(timed_write(store, n, [*map(pick, range(n, n + BATCH))], start, 50) for n in firsts)
        print(f"{f'write {name}, CPU µs':42}{spent / len(firsts) / BATCH * 1e6:>10.1f}")


@contextmanager
def scratch_database(server):
    name = f"lineage_scale_{time.time_ns()}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def run(options, directory, executions, datasets):
    """Loading and reading each have a process of their own, so that the memory reported is the reader's."""
    figures, location = {}, f"{directory}/{executions}-{datasets}.sqlite"
    with ExitStack() as stack:
        if options.store:
            location = stack.enter_context(scratch_database(options.store))
        for phase in (load, partial(measure, clock=time.process_time if options.cpu else time.perf_counter)):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                figures |= process.submit(phase, location, executions, datasets).result()
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--executions", type=int, default=1_000_000)
    parser.add_argument("--datasets", type=int, default=10_000)
    parser.add_argument("--cpu", action="store_true", help="time reads by this process's CPU, for a busy machine")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--keep", metavar="DIRECTORY", help="keep the loaded stores here, and use those that it holds")
    where.add_argument("--store", metavar="URL", help="a PostgreSQL server for scratch databases; default: SQLite")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sizes = [(options.executions // part, options.datasets // part) for part in (10, 1)]
        small, large = (run(options, options.keep or scratch, *size) for size in sizes)
        print(f"{'executions':42}{options.executions // 10:>10,}{options.executions:>12,}{'ratio':>8}")
        for name in large:
            print(f"{name:42}{small[name]:>10.1f}{large[name]:>12.1f}{large[name] / (small[name] or 1):>8.1f}")
        single_writes(scratch)


if __name__ == "__main__":
    main()
