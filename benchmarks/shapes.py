"""Statements that each need an analysis of their own, sent faster than the recorder takes them.

Run it with `python -m benchmarks.shapes`.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack

from gateway.demo.postgres import start_postgres
from tests.support.engines import fresh_database
from tests.support.gateway import running_gateway

SCHEMA = """
CREATE TABLE branches (id int PRIMARY KEY, name text);
CREATE TABLE tellers (id int PRIMARY KEY, branch int, balance int, name text);
CREATE VIEW in_cents AS SELECT id, branch, balance * 100 AS balance FROM tellers WHERE id > 0
"""
JOIN = (
    "SELECT b.id, sum(t.balance) AS total_{number} FROM {table} t JOIN branches b ON b.id = t.branch"
    " WHERE t.id > 5 GROUP BY b.id ORDER BY 2"
)


def bulk_update(rows):
    """As Django sends it."""
    arms = " ".join(f'WHEN ("tellers"."id" = {row}) THEN \'name {row}\'' for row in range(rows))
    keys = ", ".join(map(str, range(rows)))
    return f'UPDATE "tellers" SET "name" = (CASE {arms} ELSE NULL END)::text WHERE "tellers"."id" IN ({keys})'


def measure(gateway, title, texts):
    recorder = gateway.child("recorder")
    processes = [gateway.child("relay"), recorder, *recorder.children()]
    with gateway.connect() as connection:
        before, used, began = gateway.settle(), _cpu_seconds(processes), time.perf_counter()
        for text in texts:
            connection.execute(text)
        sent = time.perf_counter()
        while gateway.status()["pending"]:
            time.sleep(0.05)
        ended, spent = time.perf_counter(), _cpu_seconds(processes)
        assert gateway.status()["recorded"] - before["recorded"] == len(texts), "a statement has no record"
        assert gateway.last_record(connection)["coverage"] == "complete"
    relay, recording, analysing = ((b - a) * 1000 / len(texts) for a, b in zip(used, spent, strict=True))
    print(
        f"{title}: {len(texts) / (ended - began):,.0f} a second, the last record {ended - sent:.1f} s after its reply."
        f" CPU each: relay {relay:.2f} ms, recorder {recording:.2f} ms, analyser {analysing:.2f} ms",
        flush=True,
    )


def _cpu_seconds(processes):
    return [sum(process.cpu_times()[:2]) for process in processes]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=3000, help="of the joins of each kind")
    parser.add_argument("--updates", type=int, default=45, help="each with 5,000 arms or more, and no two alike")
    options = parser.parse_args()
    with ExitStack() as stack:
        database = stack.enter_context(fresh_database(stack.enter_context(start_postgres(15))))
        database.run(SCHEMA)
        gateway = stack.enter_context(running_gateway(stack.enter_context(tempfile.TemporaryDirectory()), database.url))
        for title, table in (("A join with a grouping", "tellers"), ("The same over a view", "in_cents")):
            measure(gateway, title, [JOIN.format(number=number, table=table) for number in range(options.count)])
        measure(gateway, "Bulk updates", [bulk_update(5000 + number) for number in range(options.updates)])


if __name__ == "__main__":
    main()
