"""`diff` and `affected`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from gateway.commands.options import echo_json, json_option, with_client

if TYPE_CHECKING:
    from lineage_client import Client


@click.command()
@click.argument("a", metavar="ID")
@click.argument("b", metavar="ID")
@json_option
@with_client
def diff(client: Client, a: str, b: str, as_json: bool) -> None:
    """Explain why two statements, or two answers, gave different results."""
    from gateway.terminal.corrections import diff_tree
    from gateway.terminal.tree import print_tree

    reply = client.diff(a, b)
    if as_json:
        echo_json(reply)
    else:
        print_tree(diff_tree(reply))


@click.command()
@click.argument("query_id", metavar="ID")
@click.option("--since", metavar="TIME", help="List only the statements that were sent since then.")
@click.option("--limit", type=click.IntRange(1, 1000), default=50, metavar="N", help="Statements a page.")
@click.option("--cursor", help="Continue after an earlier page.")
@json_option
@with_client
def affected(client: Client, query_id: str, since: str | None, limit: int, cursor: str | None, as_json: bool) -> None:
    """List what used the data that a write has corrected.

    ID is the correcting write. The tables that still hold the old data are listed too.
    """
    from gateway.terminal.corrections import affected_tree
    from gateway.terminal.tree import print_tree

    reply = client.affected(query_id, since=since, limit=limit, cursor=cursor)
    if as_json:
        echo_json(reply)
    else:
        print_tree(affected_tree(reply))
