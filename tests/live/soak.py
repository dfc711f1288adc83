"""A long run of mixed traffic under a small size cap: `make soak`. It fails unless memory and disk stay flat."""

import argparse
import itertools
import random
import secrets
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from lineage import label
from tests.support import engines
from tests.support.gateway import running_gateway

CONFIG = "retention.max_megabytes = 4\njournal.max_bytes = 16_000_000"
MEGABYTE = 2**20
ALLOWED_GROWTH, NOISE = 0.05, MEGABYTE  # from the third quarter of the run to the fourth
COLUMNS = [f"c{number}" for number in range(8)]


def visit(gateway, chance):
    """One agent's connection, with ids that never repeat. Yields after each statement."""
    first, second = chance.sample(COLUMNS, 2)
    with gateway.connect(options=f"-c lineage.session_id={secrets.token_hex(8)}") as connection:
        for _ in range(5):
            question = f"How is {first} by {second}?"
            row = chance.randrange(100)
            for sql in (
                f"SELECT {first}, sum({second}) FROM facts WHERE id > {row} GROUP BY 1",
                label(f"SELECT {first} FROM facts LIMIT 1", user_question=question, query_id=secrets.token_hex(8)),
                "BEGIN",
                f"CREATE TEMP TABLE draft ON COMMIT DROP AS SELECT id, {first} AS total FROM facts WHERE id = {row}",
                "UPDATE totals SET total = draft.total FROM draft WHERE totals.id = draft.id",
                chance.choice(["COMMIT", "ROLLBACK"]),
                f"UPDATE facts SET {second} = {row} WHERE id = {row}",
            ):
                yield connection.execute(sql)
            for _ in range(20):
                yield connection.execute("SELECT total FROM totals WHERE id = %s", [row])
        assert gateway.get("/api/v1/lineage/queries", limit=10).is_success


def ask_postgres(gateway, rate, stop):
    chance, began = random.Random(1), time.monotonic()
    statements = itertools.chain.from_iterable(visit(gateway, chance) for _ in itertools.count())
    for count, _ in enumerate(statements):
        if stop.wait(max(began + count / rate - time.monotonic(), 0)):
            return


def ask_trino(gateway, stop):
    while not stop.wait(3):
        with gateway.connect_trino(catalog="tpch", schema="tiny") as connection:
            connection.cursor().execute(label("SELECT * FROM region", session_id=secrets.token_hex(8))).fetchall()


def sample(gateway):
    """Bytes by process and on disk. The journal's mapped pages come and go with its segments, and count as disk."""
    supervisor = psutil.Process(gateway.process.pid)
    processes = {
        "supervisor": supervisor,
        **{name: gateway.child(name) for name in ("relay", "copier", "recorder", "api")},
    }
    processes["analyser"] = processes["recorder"].children()[0]
    sizes = {name: (memory := each.memory_info()).rss - memory.shared for name, each in processes.items()}
    sizes["disk"] = 0
    for path in gateway.data_dir.rglob("*"):
        with suppress(FileNotFoundError):
            sizes["disk"] += path.stat().st_size
    return sizes


def watch(gateway, minutes, rate):
    stop, samples = threading.Event(), []
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(ask_postgres, gateway, rate, stop), pool.submit(ask_trino, gateway, stop)]
        try:
            for _ in range(120):
                time.sleep(minutes / 2)
                samples.append(sample(gateway))
                for client in filter(lambda client: client.done(), clients):
                    client.result()
        finally:
            stop.set()
    return samples


def report(samples):
    """Print each size's median by quarter, and return the names of those that still grew."""
    growing = []
    print(f"{'MB, by quarter':<16}" + "".join(f"{quarter:>8}" for quarter in range(1, 5)))
    for name in samples[0]:
        medians = [statistics.median(each[name] for each in samples[at : at + 30]) for at in range(0, 120, 30)]
        print(f"{name:<16}" + "".join(f"{size / MEGABYTE:8.1f}" for size in medians))
        if medians[3] > medians[2] + max(medians[2] * ALLOWED_GROWTH, NOISE):
            growing.append(name)
    return growing


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--rate", type=float, default=300, help="PostgreSQL statements a second")
    options = parser.parse_args()
    with (
        engines.trino_variables() as variables,
        engines.fresh_database((trino := engines.trino_at(variables)).postgres.server) as database,
        tempfile.TemporaryDirectory() as directory,
    ):
        columns = ", ".join(f"id AS {name}" for name in COLUMNS)
        database.run(f"CREATE TABLE facts AS SELECT id, {columns} FROM generate_series(0, 99) id")
        database.run("CREATE TABLE totals AS SELECT id, 0 AS total FROM facts")
        with running_gateway(directory, database.url, trino.url("reader"), config=CONFIG) as gateway:
            growing = report(watch(gateway, options.minutes, options.rate))
            print(status := gateway.settle())
            restarted = "restarting" in gateway.log
    faults = [f"{name} still grows" for name in growing]
    faults += ["statements were lost"] * bool(status["gaps"]) + ["a process was restarted"] * restarted
    sys.exit("; ".join(faults) or 0)


if __name__ == "__main__":
    main()
