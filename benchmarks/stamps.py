"""What stamps cost a table's writers, in time and storage: `python -m benchmarks.stamps [--rows N] [--rounds N]`.

The client talks straight to a PostgreSQL of its own, with the startup parameter set, so the triggers are all that
differs between the sides.
"""

import argparse
import asyncio
import time
from functools import partial
from statistics import median

import psycopg

from benchmarks.rounds import alternate, ratio
from gateway.demo.postgres import start_postgres
from lineage.model.upstream import Upstream
from lineage.stamps import admin, script
from lineage.stamps.databases import PARAMETER

MODES = {"plain": None, "stamps": {}, "values": {"values": True}, "column": {"column": True}}
COLUMNS = "id, name, region, revenue, updated"
TABLE = "(id bigint PRIMARY KEY, name text, region text, revenue numeric(12, 2), updated timestamptz)"
ROW = "{0}, 'Company ' || {0}, 'Europe', {0} * 1.5, now()"
SIDE_TABLES = ("lineage_stamps.changes", "lineage_stamps.writes")


async def stamp(url, table, modes):
    async with admin.administering(Upstream("postgres", "postgres", url)) as connection:
        await connection.execute(script.turn_on(await admin.find_target(connection, table), **modes))


def load(db, table, rows):
    db.execute(f"INSERT INTO {table} ({COLUMNS}) SELECT {ROW.format('n')} FROM generate_series(1, {rows}) n")


def copy(db, table, rows):
    lines = "".join(f"{n}\tCompany {n}\tEurope\t{n * 1.5}\t2026-03-15 10:00:00+00\n" for n in range(rows))
    with db.cursor().copy(f"COPY {table} ({COLUMNS}) FROM STDIN") as stream:
        stream.write(lines)


def update_all(db, table, rows):
    db.execute(f"UPDATE {table} SET revenue = revenue + 1")


def insert_each(db, table, rows):
    for n in range(rows):
        db.execute(f"INSERT INTO {table} ({COLUMNS}) VALUES ({ROW.format('%(n)s::int')})", {"n": n}, prepare=True)


def update_each(db, table, rows):
    for n in range(rows):
        db.execute(f"UPDATE {table} SET revenue = revenue + 1 WHERE id = %s", [n + 1], prepare=True)


def side_bytes(db):
    return sum(db.execute("SELECT pg_total_relation_size(%s)", [table]).fetchone()[0] for table in SIDE_TABLES)


def measure(db, work, rows, stored, table):
    """Seconds. `stored` gets the growth of the side tables, in bytes a row."""
    db.execute(f"TRUNCATE {table}")
    db.execute(f"TRUNCATE {', '.join(SIDE_TABLES)}")
    if work in (update_all, update_each):
        load(db, table, rows)
    before, start = side_bytes(db), time.perf_counter()
    work(db, table, rows)
    seconds = time.perf_counter() - start
    stored[table] = (side_bytes(db) - before) / rows
    return seconds


def report(db, title, work, rows, rounds):
    stored = {}
    figures = alternate({mode: partial(measure, db, work, rows, stored, f"t_{mode}") for mode in MODES}, rounds)
    print(f"\n{title}, {rows:,} rows")
    for mode, seconds in figures.items():
        cost = f"  x {ratio(seconds, figures['plain'])}  {stored[f't_{mode}']:4.0f} bytes a row" * (mode != "plain")
        print(f"  {mode:7}{median(seconds) / rows * 1e6:8.1f} us a row{cost}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="of a bulk statement; single writes are a 100th")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--postgres", type=int, choices=(15, 18), default=18, help="the server's version")
    options = parser.parse_args()
    singles = max(options.rows // 100, 1)
    durable = {"fsync": "on", "synchronous_commit": "on", "full_page_writes": "on"}
    with (
        start_postgres(options.postgres, settings=durable) as server,
        psycopg.connect(server.url(), autocommit=True, options=f"-c {PARAMETER}=benchmark") as db,
    ):
        for mode, modes in MODES.items():
            db.execute(f"CREATE TABLE t_{mode} {TABLE}")
            if modes is not None:
                asyncio.run(stamp(server.url(), f"t_{mode}", modes))
        report(db, "One INSERT ... SELECT", load, options.rows, options.rounds)
        report(db, "One COPY", copy, options.rows, options.rounds)
        report(db, "One UPDATE of one column", update_all, options.rows, options.rounds)
        report(db, "An INSERT and a commit for each row", insert_each, singles, options.rounds)
        report(db, "An UPDATE and a commit for each row", update_each, singles, options.rounds)


if __name__ == "__main__":
    main()
