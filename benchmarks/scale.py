"""Writes, lookups, impact, search and audits on a large store, beside the same on a tenth of it.

    python -m benchmarks.scale [--executions 1000000] [--datasets 10000] [--keep DIRECTORY | --store URL]

The datasets form ten layers. Each table above the first is built from two of the layer below, near its own position. A
tenth of the executions are those builds. The rest are reads, most of them of a few popular tables: half by agents with
questions, one distinct question for every twenty executions. The traffic covers 30 days.

The stores are loaded in large batches, which is cheap. Writes are then timed in batches of a recorder's size, twice:
with the same traffic for both stores, which shows what the store's size costs, and with each store's own traffic, where
the larger has ten times as many statement shapes. With `--store`, two gateways write at once, each in a process of its
own, and the CPU is theirs alone, without the server's.
"""

import argparse
import gc
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec
import orjson
import psycopg

from lineage.graph.settings import ColumnSettings, DatasetSettings, GraphSettings
from lineage.model.execution import Batch, Execution, Shape, StatementContext, query_id
from lineage.model.lineage import Lineage
from lineage.service import Service
from lineage.store import Filters, StoreUnavailable, open_store
from lineage.store.settings import RetentionSettings
from lineage.store.texts import index as text_index

JOURNALS = ("00000005ca", "00000005cb")
BATCH = 5000  # about what a recorder with a backlog takes at once
LOAD_BATCH = 100_000
SHARED_LOAD_BATCH = 50_000  # A gateway gives up a shared store's lock if it is silent for 30 seconds.
TIMED_BATCHES = 2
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


@cache
def empty(kind):
    return Lineage.empty(kind).to_dict()


def typed(kind, members):
    return msgspec.convert(empty(kind) | members, Lineage)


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


class Traffic(NamedTuple):
    executions: int
    datasets: int
    first_question: int = 0

    def statement(self, number, chance):
        """Its context and its shape."""
        width = self.datasets // LAYERS
        if number % 10 == 0:
            return context(), build(width + number // 10 % (self.datasets - width), width)
        if number % 2:
            return asked(self.first_question + chance.randrange(self.executions // 20), self.datasets)
        return context(), any_read(chance, self.datasets)


@cache
def asked(question, datasets):
    return context(question), any_read(random.Random(question), datasets)


def any_read(chance, datasets):
    return read(int(datasets * chance.random() ** 3) * 7919 % datasets, chance.randrange(4))


def journal_of(number, gateways):
    return JOURNALS[number // 10 % gateways]


class Stretch(NamedTuple):
    """Statements with these numbers. Number 0 would have been sent at `start`, and one follows every `step`."""

    traffic: Traffic
    numbers: range
    start: int
    step: int

    def batch(self, journal, gateways):
        chance, last = random.Random(f"{journal}{self.numbers.start}"), self.numbers[-1]
        batch = Batch(last, self.start + (last + 1) * self.step, state={"start": b"%d" % self.start})
        for number in self.numbers:
            if journal_of(number, gateways) == journal:
                (who, shape), at = self.traffic.statement(number, chance), self.start + number * self.step
                outcome = {"status": "ok", "transaction": "committed", "duration": 40, "rows": 10, "settled": at + 40}
                sql = f"{shape.masked} {number}"
                batch.executions.append(Execution(number, who, shape, sql, at, number, at, **outcome))
        return batch

    def in_batches(self, size):
        return [self._replace(numbers=self.numbers[at : at + size]) for at in range(0, len(self.numbers), size)]


def write_as(journal, location, gateways, stretches):
    """Gives the CPU seconds of each batch. One that the store has already is left out."""
    gc.disable()  # or the store would be charged for walking the benchmark's own objects
    seconds = []
    with open_store(location, retention=RetentionSettings(days=0, max_megabytes=0)) as store:
        position = patiently(partial(store.attach, journal)).position
        for stretch in [each for each in stretches if each.numbers[-1] > position]:
            batch, began = stretch.batch(journal, gateways), time.process_time()
            patiently(partial(store.write, journal, batch))
            patiently(partial(store.maintain, journal))
            seconds.append(time.process_time() - began)
    return seconds


def patiently(action):
    """As a recorder does, when the other gateway holds the lock for long."""
    for _ in range(30):
        with suppress(StoreUnavailable):
            return action()
    return action()


def write_all(location, gateways, stretches):
    """Each gateway's CPU seconds, by batch."""
    work = partial(write_as, location=location, gateways=gateways, stretches=stretches)
    with ProcessPoolExecutor(gateways, get_context("spawn")) as processes:
        return list(processes.map(work, JOURNALS[:gateways]))


def load(location, gateways, traffic):
    """Goes on from where an earlier run stopped. Gives the stretch of traffic that the store then holds."""
    step = DAYS * 86_400_000_000 // traffic.executions
    with open_store(location) as store:
        position, state, _ = store.attach(JOURNALS[0])
    start = int(state.get("start", time.time_ns() // 1000 - step * traffic.executions))
    whole = Stretch(traffic, range(1, traffic.executions + 1), start, step)
    write_all(location, gateways, whole.in_batches(LOAD_BATCH if gateways == 1 else SHARED_LOAD_BATCH))
    with open_store(location) as store, store.database.write() as tx:
        while text_index.build_one(tx):  # A running gateway does this a little at a time.
            pass
    return whole._replace(numbers=range(1, max(position, traffic.executions) + 1))


def timed_writes(location, gateways, loaded, common):
    """Of each traffic, as many batches go first as are timed, so that most of its shapes are known to both stores."""
    count, figures, first = TIMED_BATCHES * BATCH, {}, loaded.numbers.stop
    for name, traffic in {"its own traffic": loaded.traffic, "the same traffic": common}.items():
        start = time.time_ns() // 1000 - (first + 2 * count) * 100
        stretch = Stretch(traffic, range(first, first + 2 * count), start, 100)
        seconds = write_all(location, gateways, stretch.in_batches(BATCH))
        first = stretch.numbers.stop
        figures[f"write {name}, CPU µs"] = sum(sum(each[TIMED_BATCHES:]) for each in seconds) / count * 1e6
    return figures


def questions(service, tagged, gateways, traffic):
    executions, datasets, _ = traffic
    chance, graph, viewer = random.Random(1), service.graph, service.viewer("acme")

    def table():
        return dataset(chance.randrange(datasets))

    def column():
        return f"column:{table()}.{chance.choice(COLUMNS)}"

    def any_id():
        return query_id(journal_of(number := chance.randint(1, executions), gateways), number)

    def any_question():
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
        "list by session": (50, lambda: service.queries(viewer, Filters(session_id=f"session{any_question() // 5}"))),
        "list by question": (50, lambda: service.queries(viewer, Filters(q=f"case {any_question()}?"))),
    }


def tags(datasets):
    """On one column of ten tables in the lowest layer, the most read table among them."""
    declared = DatasetSettings(columns={"amount": ColumnSettings(tags=("pii",))})
    return GraphSettings(datasets={dataset(place * datasets // LAYERS // 10): declared for place in range(10)})


def measure(location, gateways, traffic, clock, share):
    figures = {}
    with (
        tempfile.TemporaryDirectory() as no_journal,
        Service(partial(open_store, location), Path(no_journal)) as service,
        Service(partial(open_store, location), Path(no_journal), graph=tags(traffic.datasets)) as tagged,
    ):
        for name, (most, ask) in questions(service, tagged, gateways, traffic).items():
            ask()
            times = max(int(most * share), 1)
            taken = sorted(milliseconds(ask, clock) for _ in range(times))
            figures |= {f"{name}, median ms": taken[times // 2], f"{name}, p99 ms": taken[(times * 99 - 1) // 100]}
        figures["store, MB"] = service.store.counters(JOURNALS[0])["store_bytes"] / 1e6
    return figures | {"reader's peak memory, MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000}


def milliseconds(ask, clock):
    began = clock()
    orjson.dumps(ask())
    return (clock() - began) * 1000


@contextmanager
def scratch_database(server):
    name = f"lineage_scale_{time.time_ns()}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def run(options, directory, traffic, common):
    """Writing and reading have processes of their own, so that the memory reported is the reader's."""
    location, gateways = f"{directory}/{traffic.executions}-{traffic.datasets}.sqlite", 1
    with ExitStack() as stack:
        if options.store:
            location, gateways = stack.enter_context(scratch_database(options.store)), len(JOURNALS)
        began = time.perf_counter()
        loaded = load(location, gateways, traffic)
        figures = {"load, seconds": time.perf_counter() - began}
        if options.store:
            with psycopg.connect(location, autocommit=True) as connection:
                connection.execute("VACUUM ANALYZE")  # as autovacuum would have, over 30 days
        clock = time.process_time if options.cpu else time.perf_counter
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            figures |= process.submit(measure, location, gateways, traffic, clock, options.reads).result()
        return figures | timed_writes(location, gateways, loaded, common)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--executions", type=int, default=1_000_000)
    parser.add_argument("--datasets", type=int, default=10_000)
    parser.add_argument("--cpu", action="store_true", help="time reads by this process's CPU, for a busy machine")
    parser.add_argument("--reads", type=float, default=1, metavar="SHARE", help="make only this share of the reads")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--keep", metavar="DIRECTORY", help="keep and reuse the stores; each run adds to them")
    where.add_argument("--store", metavar="URL", help="a PostgreSQL server for scratch databases; default: SQLite")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sizes = [Traffic(options.executions // part, options.datasets // part) for part in (10, 1)]
        common = sizes[0]._replace(first_question=options.executions)
        small, large = (run(options, options.keep or scratch, size, common) for size in sizes)
        print(f"{'executions':42}{options.executions // 10:>10,}{options.executions:>12,}{'ratio':>8}")
        for name in large:
            print(f"{name:42}{small[name]:>10.1f}{large[name]:>12.1f}{large[name] / (small[name] or 1):>8.1f}")


if __name__ == "__main__":
    main()
