"""`show` and `verify`, which read the store."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from gateway.attribution import ANY_TENANT
from gateway.commands.options import echo_json, json_option, with_settings, with_tenant
from gateway.errors import GatewayError, one_line
from lineage.model.errors import NotFound

if TYPE_CHECKING:
    from gateway.settings import Settings


@click.command()
@click.argument("query_id")
@json_option
@with_tenant(default=ANY_TENANT)
@with_settings
def show(settings: Settings, query_id: str, tenant: str, as_json: bool) -> None:
    """Print one record as a tree.

    QUERY_ID is the gateway's id, Trino's id, or a query_id label.
    """
    from gateway.terminal.tree import print_tree, record_tree
    from gateway.wiring import open_existing_service

    with open_existing_service(settings) as service:
        try:
            record = service.query(service.viewer(tenant), query_id)
        except NotFound:
            raise GatewayError(f"no statement has the id {query_id}") from None
    if as_json:
        echo_json(record)
    else:
        print_tree(record_tree(record))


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
