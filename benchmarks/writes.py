"""What a statement costs the store in bytes and in CPU, for four kinds of traffic, on an empty SQLite store.

    python -m benchmarks.writes [select] [tpcb] [questions] [agents] [--statements 20000]

The statements come from eight connections, at the rate and in the batches of a busy gateway. The bytes are those of
whole pages, from SQLite's `dbstat`. `benchmarks.postgres` measures the same traffic through a whole gateway.
"""

import argparse
import gc
import random
import re
import tempfile
import time
from collections import Counter
from functools import cache
from itertools import chain, islice
from pathlib import Path
from urllib.parse import unquote

from benchmarks import traffic
from lineage import Catalog, analyze
from lineage.model.execution import Batch, Execution, Shape, StatementContext
from lineage.store import open_store

JOURNAL = "00000005ca"
CLIENTS = 8
BATCHES_A_SECOND = 5
TABLES = {
    "accounts": "aid bid abalance filler",
    "branches": "bid bbalance filler",
    "tellers": "tid bid tbalance filler",
    "history": "tid bid aid delta mtime filler",
}
CATALOG = Catalog.from_dict(
    {"tables": {f"shop.public.pgbench_{name}": dict.fromkeys(TABLES[name].split(), "integer") for name in TABLES}}
)
SETTINGS = {"TimeZone": "Etc/UTC", "DateStyle": "ISO, MDY", "IntervalStyle": "postgres"}
SELECT = "SELECT abalance FROM pgbench_accounts WHERE aid = {aid}"
TPCB = (
    "BEGIN",
    "UPDATE pgbench_accounts SET abalance = abalance + {delta} WHERE aid = {aid}",
    SELECT,
    "UPDATE pgbench_tellers SET tbalance = tbalance + {delta} WHERE tid = {tid}",
    "UPDATE pgbench_branches SET bbalance = bbalance + {delta} WHERE bid = {bid}",
    "INSERT INTO pgbench_history (tid, bid, aid, delta, mtime)"
    " VALUES ({tid}, {bid}, {aid}, {delta}, CURRENT_TIMESTAMP)",
    "END",
)


def pgbench(script):
    def transactions(chance):
        while True:
            limits = {"aid": 10**6, "tid": 100, "bid": 10, "delta": 5000}
            values = {name: chance.randint(1, limit) for name, limit in limits.items()}
            yield [sql.format_map(values) for sql in script]

    return transactions


# Each with its statements a second.
KINDS = {
    "select": (pgbench([SELECT]), 10_000),
    "tpcb": (pgbench(TPCB), 5000),
    "questions": (traffic.new_questions, 3000),
    "agents": (traffic.agents, 3000),
}


@cache
def shape(masked):
    if " " not in masked:
        return Shape(masked, masked, masked, "session", analyze(masked, "postgres").lineage)
    sql = masked.replace("?", "NULL")
    lineage = analyze(sql, "postgres", catalog=CATALOG, database="shop", search_path=["public"]).lineage
    return Shape(masked, masked, masked, lineage.kind, lineage)


@cache
def context(comment, _client):
    labels = {name: unquote(value) for name, value in re.findall(r"(\w+)='([^']*)'", comment)}
    login = ("default", "postgres", "postgres", "shop", "public", "postgres")
    key = random.Random(comment).randbytes(16).hex()
    return StatementContext(key, *login, labels, (), {"application_name": "pgbench"}, "postgres", settings=SETTINGS)


def executions(kind):
    groups, rate = KINDS[kind]
    chance, start, number = random.Random(0), time.time_ns() // 1000, 0
    for texts in groups(chance):
        client, drawn, unit = chance.randrange(CLIENTS), str(chance.randrange(10**12)), number + 1
        for text in texts:
            number += 1
            sql, at = text.replace("NUMBER", drawn), start + number * 10**6 // rate
            comment = "".join(re.findall(r"/\*.*?\*/", sql))
            masked = re.sub(r"'[^']*'|\b\d+\b", "?", sql.replace(comment, "").strip())
            run = Execution(number, context(comment, client), shape(masked), sql, at, number, at, "ok", "committed")
            run.duration, run.rows, run.check, run.settled = 300, 1, "matches", at + 300
            if kind == "tpcb":
                run.unit, run.settled = unit, start + (unit + len(texts)) * 10**6 // rate + 300
            yield run


def pages(store):
    """Bytes by table, with its indexes."""
    sql = "SELECT m.tbl_name, sum(s.pgsize) FROM dbstat s JOIN sqlite_master m USING (name) GROUP BY 1"
    with store.database.read() as tx:
        return Counter(tx.mapping(sql))


def measure(kind, directory, statements):
    size = KINDS[kind][1] // BATCHES_A_SECOND // len(TPCB) * len(TPCB)
    source, spent = executions(kind), 0.0
    batches = [list(islice(source, size)) for _ in range(statements // size)]
    gc.freeze()  # or the store would be charged for walking the benchmark's own objects
    gc.set_threshold(50_000)  # as in the recorder
    with open_store(Path(directory, f"{kind}.sqlite")) as store:
        before, began = pages(store), time.process_time()
        for place, runs in enumerate(batches, 1):
            store.write(JOURNAL, Batch(runs[-1].number, runs[-1].settled, runs))
            if place % BATCHES_A_SECOND == 0:
                store.maintain(JOURNAL)
        spent, grown, count = time.process_time() - began, pages(store) - before, len([*chain(*batches)])
    tables = ", ".join(f"{name} {size / count:.0f}" for name, size in grown.most_common() if size >= count)
    print(f"{kind}: {spent / count * 1e6:.0f} µs and {grown.total() / count:.0f} B a statement ({tables})")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kinds", nargs="*", default=list(KINDS), metavar="KIND")
    parser.add_argument("--statements", type=int, default=20_000)
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(KINDS):
        parser.error(f"no traffic is called {min(unknown)}")
    with tempfile.TemporaryDirectory() as directory:
        for kind in options.kinds:
            measure(kind, directory, options.statements)


if __name__ == "__main__":
    main()
