"""The Trino relay beside a direct connection, with recording fully on.

Run it with `python -m benchmarks.trino`. It starts a Trino, unless TEST_TRINO_URL names one.
"""

import argparse
import tempfile
import time
from functools import partial
from statistics import median

from benchmarks.rounds import alternate, ratio
from tests.support.engines import trino_at, trino_variables
from tests.support.gateway import running_gateway

# Title, statement, its rows, and how often one round runs it on each side.
WORK = (
    ("SELECT 1", "SELECT 1", 1, 100),
    ("A short query", "SELECT n_regionkey, count(*) FROM nation WHERE n_nationkey > 0 GROUP BY n_regionkey", 5, 50),
    ("A result of many pages", "SELECT * FROM lineitem", 60175, 2),
)
SESSION = {"catalog": "tpch", "schema": "tiny"}


def seconds(cursor, sql, rows):
    began = time.perf_counter()
    received = len(cursor.execute(sql).fetchall())
    assert received == rows, f"{received} rows, not {rows}"
    return time.perf_counter() - began


def compare(gateway, cursors, work, rounds):
    """The sides take turns at every statement, since the JVM keeps getting faster. The first round only warms it."""
    title, sql, rows, repeats = work
    sides = {side: partial(seconds, cursor, sql, rows) for side, cursor in cursors.items()}
    before = gateway.settle()
    _, *figures = [alternate(sides, repeats) for _ in range(rounds + 1)]
    ours, direct = ([sum(each[side]) / repeats for each in figures] for side in ("gateway", "direct"))
    after, record = gateway.settle(), gateway.record(cursors["gateway"].query_id)
    assert after["recorded"] - before["recorded"] == repeats * (rounds + 1), "a statement has no record"
    assert (after["gaps"], record["rows"], record["coverage"]) == (0, rows, "complete"), "a record is wrong"
    print(
        f"{title}: {median(ours) * 1000:,.1f} ms, direct {median(direct) * 1000:,.1f} ms;"
        f" {ratio(ours, direct)} of the direct time",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with trino_variables() as variables, tempfile.TemporaryDirectory() as directory:
        server = trino_at(variables)
        with running_gateway(directory, trino=server.url("reader")) as gateway:
            cursors = {
                "direct": server.connect(**SESSION).cursor(),
                "gateway": gateway.connect_trino(**SESSION).cursor(),
            }
            for work in WORK:
                compare(gateway, cursors, work, options.rounds)


if __name__ == "__main__":
    main()
