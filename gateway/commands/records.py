"""`show` and `verify`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from gateway.commands.options import echo_json, json_option, with_client, with_settings
from gateway.errors import GatewayError, one_line
from lineage.model.errors import NotFound

if TYPE_CHECKING:
    from gateway.settings import Settings
    from lineage.model.execution import Json
    from lineage_client import Client


@click.command()
@click.argument("name", metavar="ID")
@json_option
@with_client
def show(client: Client, name: str, as_json: bool) -> None:
    """Print one record, or one answer, as a tree.

    ID is the gateway's id, Trino's id, a query_id label, or the id of an answer.
    """
    from gateway.terminal.answer_tree import answer_tree
    from gateway.terminal.tree import print_tree, record_tree

    found = _first_found(name, client.query, client.answer)
    if as_json:
        echo_json(found)
    else:
        print_tree(record_tree(found) if "query_id" in found else answer_tree(found))


def _first_found(name: str, *lookups: Callable[[str], Json]) -> Json:
    for lookup in lookups:
        with suppress(NotFound):
            return lookup(name)
    raise GatewayError(f"no statement has the id {name}")


@click.command()
@with_settings
def verify(settings: Settings) -> None:
    """Recompute each version's sources from its parents.

    The exit status is 1 if any differs from what is stored.
    """
    from gateway.wiring import open_existing_service

    with open_existing_service(settings) as service:
        service.catch_up()
        result = service.store.verify()
    for difference in result.differences:
        click.echo(one_line(difference))
    skipped = f", {result.skipped:,} skipped as retention has removed a parent" if result.skipped else ""
    click.echo(f"Versions: {result.checked:,} checked, {len(result.differences):,} different{skipped}.")
    if result.differences:
        raise click.exceptions.Exit(1)
