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
from typing import NamedTuple

from rich.console import Console

from gateway.demo.postgres import postgres_binaries
from gateway.demo.script import AUDITED_COLUMN, CHECKED_MIGRATION, POSTGRES_STEPS, SHOWN_ROW, TRINO_STEPS, Step
from gateway.demo.stack import Stack, start_stack
from gateway.demo.traffic import AGENT, DATABASE, send_to_postgres, send_to_trino, write_past_the_gateway
from gateway.terminal.audit import access_lines, caveats
from gateway.terminal.check import echo_check
from gateway.terminal.row_tree import row_tree
from gateway.terminal.tree import print_tree, record_tree
from lineage import Client

_console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)


class _Sent(NamedTuple):
    step: Step
    query_id: str


def run_demo(with_trino: bool, keep_serving: bool, ports: Mapping[str, int]) -> None:
    for name in ("no_proxy", "NO_PROXY"):  # Every server of the demo is on this machine.
        os.environ[name] = ",".join(filter(None, [os.environ.get(name), "127.0.0.1"]))
    with start_stack(with_trino, lambda text: _console.print(f"{text} ...", style="dim"), ports) as stack:
        sent = _send(stack, with_trino)
        _print_lineage(stack, sent)
        if not keep_serving:
            return
        with suppress(KeyboardInterrupt):
            _print_next_steps(stack, with_trino, first_id=sent[0].query_id)
            signal.pause()
        _console.print("\nStopping ...", style="dim")


def _send(stack: Stack, with_trino: bool) -> list[_Sent]:
    ids = asyncio.run(send_to_postgres(stack.postgres_url, POSTGRES_STEPS))
    asyncio.run(write_past_the_gateway(stack.settings.engines["postgres"].port))
    sent = [_Sent(step, query_id) for step, query_id in zip(POSTGRES_STEPS, ids, strict=True)]
    if with_trino:
        sent += [_Sent(step, send_to_trino(stack.port("trino"), step)) for step in TRINO_STEPS]
    return sent


def _print_lineage(stack: Stack, sent: list[_Sent]) -> None:
    shown = [each for each in sent if each.step.heading]
    _console.print(f"\nAgents and a dashboard sent {len(sent)} statements through the gateway. Here are {len(shown)}.")
    with Client(stack.api_url, stack.token) as client:
        for step, query_id in shown:
            _console.print(f"\n{step.heading}", style="bold underline")
            print_tree(record_tree(client.query(query_id)))
        _console.print("\nEach field of a stamped row has its own origin", style="bold underline")
        print_tree(row_tree(client.row_provenance(*SHOWN_ROW)))
        _console.print(f"\nAn audit of {AUDITED_COLUMN} also finds the reader of a copy", style="bold underline")
        audit = client.audit(AUDITED_COLUMN)
        _console.print("\n".join([*access_lines(audit), *caveats(audit)]))
        _console.print("\nA check says what a migration would break, and runs nothing", style="bold underline")
        _console.print(CHECKED_MIGRATION)
        echo_check(client.check(CHECKED_MIGRATION, upstream="postgres"))


def _print_next_steps(stack: Stack, with_trino: bool, first_id: str) -> None:
    psql = "psql" if shutil.which("psql") else shlex.quote(str(postgres_binaries() / "psql"))
    command = "lineage-gateway" if shutil.which("lineage-gateway") else shlex.quote(sys.argv[0])
    record_url = f"{stack.api_url}/api/v1/lineage/query/{first_id}"
    lines = {
        "Open the web page, already signed in": f"{stack.api_url}/#token={stack.token}",
        "Send queries of your own": f"{psql} {stack.postgres_url}",
        "Ask for a record": f"curl -H 'Authorization: Bearer {stack.token}' {record_url}",
        "Or print it": f"{command} show {first_id} --config {shlex.quote(str(stack.config))}",
    }
    if with_trino:
        lines["Trino's clients connect to"] = f"trino://{AGENT}@127.0.0.1:{stack.port('trino')}/{DATABASE}/public"
    for title, line in lines.items():
        _console.print(f"\n{title}:", style="bold")
        _console.print(f"  {line}")
    _console.print("\nThe gateway is serving. Ctrl-C stops everything and removes the data.", style="bold green")
