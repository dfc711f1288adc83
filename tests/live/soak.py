"""An hour of new questions, shapes and DDL under a small size cap: `make soak`. Memory and disk must stay flat."""

import argparse
import itertools
import random
import secrets
import statistics
import string
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil

from lineage import label
from tests.support import engines
from tests.support.gateway import running_gateway

CONFIG = "retention.max_megabytes = 4\njournal.max_bytes = 16_000_000"
MEGABYTE = 2**20
ALLOWED_GROWTH, NOISE = 0.05, MEGABYTE  # from the third quarter of the run to the fourth
COLUMNS = [f"c{number}" for number in range(8)]


def new_word():
    return "".join(random.choices(string.ascii_lowercase, k=10))


def answer(connection, chance):
    """The statements behind one answer. Its question, its ids, its temporary table and one of its shapes are new."""
    first, second = chance.sample(COLUMNS, 2)
    row, draft = chance.randrange(100), f"draft_{new_word()}"
    labels = {"user_question": f"How is {first} by {second} for {new_word()}?", "answer_id": secrets.token_hex(8)}
    for sql in (
        label(f"SELECT {first}, sum({second}) AS {new_word()} FROM facts WHERE id > {row} GROUP BY 1", **labels),
        label(f"SELECT {first} FROM facts LIMIT 1", query_id=secrets.token_hex(8), **labels),
        "BEGIN",
        f"CREATE TEMP TABLE {draft} ON COMMIT DROP AS SELECT id, {first} AS total FROM facts WHERE id = {row}",
        f"UPDATE totals SET total = draft.total FROM {draft} draft WHERE totals.id = draft.id",
        chance.choice(["COMMIT", "ROLLBACK"]),
        f"UPDATE facts SET {second} = {row} WHERE id = {row}",
    ):
        yield connection.execute(sql)
    for _ in range(20):
        yield connection.execute("SELECT total FROM totals WHERE id = %s", [row])


def migrate(connection, chance, names):
    """A table, a view and a function are made, used and dropped. The graph keeps each of the `names` for good."""
    name, (first, second) = f"report_{chance.randrange(names)}", chance.sample(COLUMNS[:3], 2)
    for sql in (
        f"CREATE TABLE {name} AS SELECT id, {first} AS total FROM facts {new_word()}",
        f"ALTER TABLE {name} ADD extra int",
        f"CREATE FUNCTION {name}_sum() RETURNS bigint LANGUAGE sql AS 'SELECT sum({second}) FROM facts {new_word()}'",
        f"CREATE VIEW {name}_view AS SELECT id, total + extra AS total FROM {name} {new_word()}",
        f"SELECT total, {name}_sum() FROM {name}_view LIMIT 1",
        f"DROP TABLE {name} CASCADE",
        f"DROP FUNCTION {name}_sum",
    ):
        yield connection.execute(sql)


def visit(gateway, chance, names):
    """One agent's connection. Yields after each statement."""
    options = f"-c lineage.session_id={secrets.token_hex(8)} -c lineage.user_id={new_word()}"
    with gateway.connect(options=options) as connection:
        for _ in range(5):
            yield from answer(connection, chance)
        yield from migrate(connection, chance, names)
        assert gateway.get("/api/v1/lineage/queries", limit=10).is_success


def ask_postgres(gateway, options, stop):
    chance, began = random.Random(1), time.monotonic()
    statements = itertools.chain.from_iterable(visit(gateway, chance, options.names) for _ in itertools.count())
    for count, _ in enumerate(statements):
        if stop.wait(max(began + count / options.rate - time.monotonic(), 0)):
            return


def ask_trino(gateway, stop):
    while not stop.wait(10):
        with gateway.connect_trino(catalog="tpch", schema="tiny") as connection:
            sql = label(f"SELECT count(*) AS {new_word()} FROM region", user_question=f"Where is {new_word()}?")
            connection.cursor().execute(sql).fetchall()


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


def watch(gateway, options):
    stop, samples = threading.Event(), []
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(ask_postgres, gateway, options, stop)]
        clients += [pool.submit(ask_trino, gateway, stop)] if gateway.trino_port else []
        try:
            for _ in range(120):
                time.sleep(options.minutes / 2)
                samples.append(sample(gateway))
                if len(samples) % 10 == 0:
                    print(*(f"{name} {size / MEGABYTE:.1f}" for name, size in samples[-1].items()), flush=True)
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
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--rate", type=float, default=80, help="PostgreSQL statements a second")
    parser.add_argument("--names", type=int, default=30, help="how many names its tables take in turn")
    parser.add_argument("--without-trino", action="store_true", help="for a machine that has no room for it")
    options = parser.parse_args()
    with ExitStack() as stack:
        trino = None if options.without_trino else engines.trino_at(stack.enter_context(engines.trino_variables()))
        server = trino.postgres.server if trino else stack.enter_context(engines.postgres_server(15))
        database = stack.enter_context(engines.fresh_database(server))
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        columns = ", ".join(f"id AS {name}" for name in COLUMNS)
        database.run(f"CREATE TABLE facts AS SELECT id, {columns} FROM generate_series(0, 99) id")
        database.run("CREATE TABLE totals AS SELECT id, 0 AS total FROM facts")
        with running_gateway(directory, database.url, trino and trino.url("reader"), config=CONFIG) as gateway:
            growing = report(watch(gateway, options))
            print(status := gateway.settle())
            restarted = "restarting" in gateway.log
    faults = [f"{name} still grows" for name in growing]
    faults += ["statements were lost"] * bool(status["gaps"]) + ["a process was restarted"] * restarted
    sys.exit("; ".join(faults) or 0)


if __name__ == "__main__":
    main()
