"""The demo from start to finish."""

from __future__ import annotations

import asyncio
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress

from rich.console import Console

from gateway.demo.postgres import postgres_binaries
from gateway.demo.script import ANSWER, AUDITED_COLUMN, CHECKED_MIGRATION, FIRST_QUERY, POSTGRES_STEPS, TRINO_STEPS
from gateway.demo.stack import Stack, start_stack
from gateway.demo.traffic import AGENT, DATABASE, send_to_postgres, send_to_trino, write_past_the_gateway
from gateway.terminal.answer_tree import answer_tree
from gateway.terminal.audit import access_lines, caveats
from gateway.terminal.check import echo_check
from gateway.terminal.tree import print_tree, record_tree
from lineage import Client

_console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)


def run_demo(with_trino: bool, keep_serving: bool, ports: Mapping[str, int]) -> None:
    for name in ("no_proxy", "NO_PROXY"):  # Every server of the demo is on this machine.
        os.environ[name] = ",".join(filter(None, [os.environ.get(name), "127.0.0.1"]))
    with start_stack(with_trino, lambda text: _console.print(f"{text} ...", style="dim"), ports) as stack:
        _send(stack)
        on_trino = [send_to_trino(stack.port("trino"), step) for step in TRINO_STEPS if with_trino]
        count = len(POSTGRES_STEPS) + len(on_trino)
        _console.print(f"\nAgents and a dashboard sent {count} statements through the gateway.")
        with Client(stack.api_url, stack.token) as client:
            _tell_story(client)
            for query_id in on_trino:
                _heading("The first question again, through Trino")
                print_tree(record_tree(client.query(query_id)))
        if not keep_serving:
            return
        with suppress(KeyboardInterrupt):
            _print_next_steps(stack, with_trino)
            signal.pause()
        _console.print("\nStopping ...", style="dim")


def _send(stack: Stack) -> None:
    asyncio.run(send_to_postgres(stack.postgres_url, POSTGRES_STEPS))
    asyncio.run(write_past_the_gateway(stack.settings.engines["postgres"].port))


def _tell_story(client: Client) -> None:
    _heading("1. An agent answers Maria's question")
    print_tree(answer_tree(client.answer(ANSWER)))
    _heading("2. Each column of the answer leads to its source")
    print_tree(record_tree(client.query(FIRST_QUERY)))
    _heading(f"3. Who has seen {AUDITED_COLUMN}? An audit also finds the reader of a copy")
    audit = client.audit(AUDITED_COLUMN)
    _console.print("\n".join([*access_lines(audit), *caveats(audit)]))
    _heading("4. Would this migration break Maria's answer? A check says so, and runs nothing")
    _console.print(CHECKED_MIGRATION)
    echo_check(client.check(CHECKED_MIGRATION, upstream="postgres"))


def _heading(text: str) -> None:
    _console.print(f"\n{text}", style="bold underline")


def _print_next_steps(stack: Stack, with_trino: bool) -> None:
    psql = "psql" if shutil.which("psql") else shlex.quote(str(postgres_binaries() / "psql"))
    command = "lineage-gateway" if shutil.which("lineage-gateway") else shlex.quote(sys.argv[0])
    record_url = f"{stack.api_url}/api/v1/lineage/query/{FIRST_QUERY}"
    lines = {
        "Open the web page, already signed in": f"{stack.api_url}/#token={stack.token}",
        "Send queries of your own": f"{psql} {stack.postgres_url}",
        "Ask for a record": f"curl -H 'Authorization: Bearer {stack.token}' {record_url}",
        "Or print it": f"{command} show {FIRST_QUERY} --config {shlex.quote(str(stack.config))}",
    }
    if with_trino:
        lines["Trino's clients connect to"] = f"trino://{AGENT}@127.0.0.1:{stack.port('trino')}/{DATABASE}/public"
    for title, line in lines.items():
        _console.print(f"\n{title}:", style="bold")
        _console.print(f"  {line}")
    _console.print("\nThe gateway is serving. Ctrl-C stops everything and removes the data.", style="bold green")
