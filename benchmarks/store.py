"""What the store costs: writes a statement, and lookups and lists at a given size.

python -m benchmarks.store [--executions 1000000] [--datasets 10000] [--store URL]
"""

import argparse
import random
import resource
import tempfile
import time
from pathlib import Path

from lineage.model import analysis
from lineage.model.execution import Batch, Context, Execution, Shape, Viewer, query_id
from lineage.store import Filters, open_store

JOURNAL = "00000be9c4"
BATCH = 1000


def shape(reads, into=None):
    def table(number):
        return {"table": f"public.t{number}", "dataset": f"pg.shop.public.t{number}"}

    roles = {f"{role}_columns": [] for role in ("filter", "join", "group", "sort")}
    target = None if into is None else table(into) | {"operation": "insert"}
    kind = "write" if target else "read"
    public = analysis.empty(kind) | {
        "sources": [table(number) | {"columns_read": ["id", f"c{number}"], **roles} for number in reads],
        "target": target,
        "writes": [target | {"column_lineage": []}] if target else [],
    }
    text = f"{reads} into {into}"
    return Shape(text, text, text, kind, public)


def context(number):
    labels = {"session_id": f"s{number}", "query_id": f"label{number}", "user_question": f"What is figure {number}?"}
    return Context(str(number), f"tenant{number % 3}", "pg", "postgres", "shop", "public", "reader", labels, (), {})


class Traffic:
    """Plays the recorder at 20,000 statements a second of simulated time."""

    def __init__(self, store):
        self.store = store
        self.position = store.attach(JOURNAL).position
        self.now = time.time_ns() // 1000 - 3600 * 10**6
        self.writes = []
        self.ids = []

    def play(self, title, count, pick):
        spent = cpu = 0.0
        for _ in range(count // BATCH):
            executions = [self._execution(*pick()) for _ in range(BATCH)]
            began, cpu_began = time.perf_counter(), time.process_time()
            self.store.write(JOURNAL, Batch(self.position, self.now, executions))
            spent += time.perf_counter() - began
            cpu += time.process_time() - cpu_began
            self.ids += [query_id(JOURNAL, each.number) for each in executions[:10]]
            self.writes += [query_id(JOURNAL, each.number) for each in executions[:50] if each.shape.kind == "write"]
        print(f"{title:44}{spent / count * 1e6:8.1f} µs a statement, {cpu / count * 1e6:.1f} µs of it CPU")

    def _execution(self, who, statement):
        self.position += 200
        self.now += 50
        sql, now = f"SELECT abalance FROM pgbench_accounts WHERE aid = {self.position}", self.now
        return Execution(
            self.position, who, statement, sql, now, self.position, now, "ok", "committed", 40, 1, settled=now + 40
        )


def measure(title, read, arguments):
    times = []
    for argument in arguments:
        began = time.perf_counter()
        read(argument)
        times.append((time.perf_counter() - began) * 1000)
    times.sort()
    print(f"{title:44}{times[len(times) // 2]:8.2f} ms, {times[len(times) * 99 // 100]:.2f} ms at the 99th percentile")


def fill(traffic, executions, datasets, rng):
    reads = [shape([number]) for number in range(datasets)]
    writes = [shape([number // 2], number) for number in range(1, datasets)]
    who, update = context(0), shape([0], 0)
    traffic.play("write: one repeated read", executions // 10, lambda: (who, reads[0]))
    traffic.play("write: one repeated UPDATE", executions // 50, lambda: (who, update))
    traffic.play("write: a new label set each time", executions // 50, lambda: (context(traffic.position), reads[1]))

    def mixed():
        step = traffic.position // 200
        choices = writes if rng.random() < 0.05 else reads
        return contexts[step // 1000 % len(contexts)], choices[(step // 100 + rng.randrange(20)) % len(choices)]

    contexts = [context(number) for number in range(1000)]
    traffic.play("write: many shapes, 5% derivations", executions * 86 // 100, mixed)


def read(store, traffic, datasets, rng):
    everyone, tenant = Viewer("*"), Viewer("tenant0")
    measure("lookup by id", lambda name: store.record(everyone, name), rng.choices(traffic.ids, k=500))
    measure("lookup of a write", lambda name: store.record(everyone, name), rng.choices(traffic.writes, k=300))
    measure("lookup by label", lambda n: store.record(everyone, f"label{n}"), range(100))
    lists = {
        "newest": lambda n: Filters(),
        "by table": lambda n: Filters(table=f"t{n}"),
        "by a common column": lambda n: Filters(column="id"),
        "by session": lambda n: Filters(session_id=f"s{n % 1000}"),
        "by question": lambda n: Filters(q=f"figure {n}?"),
        "of errors": lambda n: Filters(status="error"),
    }
    for title, filters in lists.items():
        measure(
            f"list {title}", lambda each: store.queries(tenant, each), map(filters, rng.sample(range(datasets), 30))
        )


def export(store):
    began, count = time.perf_counter(), 0
    while count < 200_000 and (delivery := store.exports.claim("benchmark", JOURNAL)):
        store.exports.confirm(delivery)
        count += len(delivery.items)
    print(f"{'read for an export':44}{count / (time.perf_counter() - began):8.0f} records a second")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--executions", type=int, default=1_000_000, help="a multiple of 50,000")
    parser.add_argument("--datasets", type=int, default=10_000)
    parser.add_argument("--store", help="an empty PostgreSQL database; else a temporary SQLite file")
    options, rng = parser.parse_args(), random.Random(1)
    with tempfile.TemporaryDirectory() as folder, open_store(options.store or Path(folder, "store.sqlite")) as store:
        traffic = Traffic(store)
        fill(traffic, options.executions, options.datasets, rng)
        read(store, traffic, options.datasets, rng)
        export(store)
        print(f"{'size':44}{store.counters(JOURNAL)['store_bytes'] / options.executions:8.0f} bytes a statement")
    print(f"{'peak memory':44}{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:8.0f} MB")


if __name__ == "__main__":
    main()
