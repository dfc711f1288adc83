"""Commands that read the graph, from the store or from a gateway's API."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from gateway.commands.options import Command, echo_json, json_option, with_client
from gateway.terminal.graph import echo_hits, echo_impact, echo_provenance

if TYPE_CHECKING:
    from lineage_client import Client


def _walk_options(command: Command) -> Command:
    for option in (
        click.option(
            "--limit", type=click.IntRange(1, 100_000), default=1000, metavar="N", help="The most nodes to show."
        ),
        click.option("--historical", is_flag=True, help="Follow what was dropped or replaced too."),
        click.option("--depth", type=click.IntRange(1, 100_000), metavar="N", help="The most steps to take."),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("node")
@_walk_options
@click.option("--since", metavar="TIME", help="Only the consumers and statements that have run since this ISO time.")
@json_option
@with_client
def impact(client: Client, as_json: bool, **asked: Any) -> None:
    """Show what depends on NODE, such as sales.revenue or column:postgres.shop.public.sales.revenue."""
    (echo_json if as_json else echo_impact)(client.impact(**asked))


@click.command()
@click.argument("node")
@_walk_options
@json_option
@with_client
def provenance(client: Client, as_json: bool, **asked: Any) -> None:
    """Show where the data in NODE comes from."""
    (echo_json if as_json else echo_provenance)(client.provenance(**asked))


@click.command()
@click.argument("question", nargs=-1, required=True)
@click.option("--ai", is_flag=True, help="Rank by meaning as well. It needs the `ai` extra.")
@click.option("--limit", type=click.IntRange(1, 100), default=10, metavar="N", help="The most datasets to show.")
@json_option
@with_client
def find(client: Client, as_json: bool, question: tuple[str, ...], ai: bool, limit: int) -> None:
    """Rank the datasets that may answer QUESTION."""
    (echo_json if as_json else echo_hits)(client.find(" ".join(question), ai=ai, limit=limit))
