"""`demo`."""

from __future__ import annotations

import signal

import click

_PORT = click.IntRange(0, 65535)


@click.command()
@click.option("--trino", is_flag=True, help="Add a real Trino. Its first start downloads 1.4 GB.")
@click.option("--exit", "exit_after_script", is_flag=True, help="Stop after the scripted queries.")
@click.option("--postgres-port", type=_PORT, metavar="PORT", help="For PostgreSQL clients. [6543, or any free one]")
@click.option("--trino-port", type=_PORT, metavar="PORT", help="For Trino clients. [8543, or any free one]")
@click.option("--api-port", type=_PORT, metavar="PORT", help="For the API and the web page. [8000, or any free one]")
def demo(trino: bool, exit_after_script: bool, **ports: int | None) -> None:
    """Try the gateway on a real PostgreSQL.

    Starts the engine with sample data, sends scripted agent queries, prints their lineage, and keeps serving.
    """
    from gateway.demo.run import run_demo

    for number in (signal.SIGINT, signal.SIGTERM):  # A script's background job starts with SIGINT ignored.
        signal.signal(number, signal.default_int_handler)
    chosen = {name.removesuffix("_port"): port for name, port in ports.items() if port is not None}
    run_demo(with_trino=trino, keep_serving=not exit_after_script, ports=chosen)
