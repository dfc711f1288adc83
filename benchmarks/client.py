"""What `instrument()` adds to a statement, and how long `lineage_client` takes to import.

    python -m benchmarks.client [--rounds 40] [--statements 50]

Each side sends one small query through a gateway, and the figure is the client's own processor time in the best
round, because the gateway and the server disturb the others. "New answer" is the worst case:
every statement has a text that the driver has never prepared.
"""

import argparse
import asyncio
import subprocess
import sys
import time
from contextlib import AsyncExitStack, closing, nullcontext
from tempfile import TemporaryDirectory

import asyncpg
import psycopg
import psycopg2
from opentelemetry.sdk.trace import TracerProvider

import lineage_client as lineage
from tests.support.agents import shop_site
from tests.support.engines import postgres_server

SQL = "SELECT region FROM sales WHERE id = {}"
LABELS = {"user_question": "What is revenue by region, for the last twelve months?", "agent": "router", "user_id": "u7"}
_TIMED_IMPORT = "import time; t = time.process_time(); import lineage_client; print(time.process_time() - t)"


async def senders(url, stack):
    """For each driver, a coroutine function that sends the query once."""
    new = stack.enter_context(psycopg.connect(url, autocommit=True)).cursor()
    old = stack.enter_context(closing(psycopg2.connect(url))).cursor()
    old.connection.autocommit = True
    connection = await asyncpg.connect(url)
    stack.push_async_callback(connection.close)
    prepared = await connection.prepare(SQL.format("$1"))

    def blocking(cursor):
        async def send():
            cursor.execute(SQL.format("%s"), [1])

        return send

    return {
        "psycopg": blocking(new),
        "psycopg2": blocking(old),
        "asyncpg": lambda: connection.fetch(SQL.format("$1"), 1),
        "asyncpg, prepared": lambda: prepared.fetch(1),
    }


async def microseconds(send, statements, *, instrumented, new_answers):
    if instrumented:
        lineage.instrument()
    with nullcontext() if new_answers else lineage.context(**LABELS):
        for _ in range(10):  # until the driver has prepared it
            await send()
        started = time.process_time()
        for _ in range(statements):
            with lineage.context(**LABELS) if new_answers and instrumented else nullcontext():
                await send()
        spent = time.process_time() - started
    lineage.uninstrument()
    return spent / statements * 1e6


async def compare(url, rounds, statements):
    print(f"{'µs a statement':20}{'plain':>8}{'added in one answer':>22}{'added, new answer':>20}")
    async with AsyncExitStack() as stack:
        stack.enter_context(TracerProvider().get_tracer("benchmark").start_as_current_span("tool"))
        for name, send in (await senders(url, stack)).items():
            plain, same, fresh = [], [], []
            for _ in range(rounds):
                plain.append(await microseconds(send, statements, instrumented=False, new_answers=False))
                same.append(await microseconds(send, statements, instrumented=True, new_answers=False))
                fresh.append(await microseconds(send, statements, instrumented=True, new_answers=True))
            base = min(plain)
            print(f"{name:20}{base:8.1f}{min(same) - base:22.1f}{min(fresh) - base:20.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--statements", type=int, default=50)
    options = parser.parse_args()
    imports = [float(subprocess.check_output([sys.executable, "-c", _TIMED_IMPORT])) for _ in range(options.rounds)]
    print(f"import lineage_client: {min(imports) * 1000:.1f} ms")
    with postgres_server(15) as postgres, TemporaryDirectory() as directory, shop_site(postgres, directory) as site:
        asyncio.run(compare(site.url, options.rounds, options.statements))


if __name__ == "__main__":
    main()
