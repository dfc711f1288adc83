"""`demo`."""

from __future__ import annotations

import signal

import click


@click.command()
@click.option("--trino", is_flag=True, help="Add a real Trino. Its first start downloads 1.4 GB.")
@click.option("--exit", "exit_after_script", is_flag=True, help="Stop after the scripted queries.")
def demo(trino: bool, exit_after_script: bool) -> None:
    """Try the gateway on a real PostgreSQL.

    Starts the engine with sample data, sends scripted agent queries, prints their lineage, and keeps serving.
    """
    from gateway.demo.run import run_demo

    for number in (signal.SIGINT, signal.SIGTERM):  # A script's background job starts with SIGINT ignored.
        signal.signal(number, signal.default_int_handler)
    run_demo(with_trino=trino, keep_serving=not exit_after_script)
