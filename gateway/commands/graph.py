"""Commands that read the graph, from the store or from a gateway's API."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from gateway.attribution import ANY_TENANT
from gateway.commands.options import (
    Command,
    echo_json,
    json_option,
    remote_client,
    remote_options,
    with_settings,
    with_tenant,
)
from gateway.errors import GatewayError
from gateway.terminal.graph import echo_hits, echo_impact, echo_provenance
from lineage.model.errors import NotFound
from lineage.model.execution import Json

if TYPE_CHECKING:
    from gateway.settings import Settings


def _source_options(command: Command) -> Command:
    return json_option(remote_options(with_tenant(default=ANY_TENANT)(with_settings(command))))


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
@_source_options
def impact(**options: Any) -> None:
    """Show what depends on NODE, such as sales.revenue or column:postgres.shop.public.sales.revenue."""
    _answer("impact", "get_impact", echo_impact, **options)


@click.command()
@click.argument("node")
@_walk_options
@_source_options
def provenance(**options: Any) -> None:
    """Show where the data in NODE comes from."""
    _answer("provenance", "get_provenance", echo_provenance, **options)


@click.command()
@click.argument("question", nargs=-1, required=True)
@click.option("--ai", is_flag=True, help="Rank by meaning as well. It needs the `ai` extra.")
@click.option("--limit", type=click.IntRange(1, 100), default=10, metavar="N", help="The most datasets to show.")
@_source_options
def find(question: tuple[str, ...], **options: Any) -> None:
    """Rank the datasets that may answer QUESTION."""
    _answer("find", "find_data", echo_hits, query=" ".join(question), **options)


def _answer(
    method: str,
    handler: str,
    echo: Callable[[Json], None],
    /,
    settings: Settings,
    tenant: str,
    url: str | None,
    token: str | None,
    as_json: bool,
    **asked: Any,
) -> None:
    """Ask a gateway by a method of `Client`, or else the store by the handler of the same route."""
    given = {name: value for name, value in asked.items() if value is not None}
    try:
        if url:
            with remote_client(url, token) as client:
                reply = getattr(client, method)(**given)
        else:
            reply = _from_store(settings, tenant, handler, given)
    except NotFound as error:
        near = error.members.get("suggestions")
        raise GatewayError(f"{error} Did you mean: {', '.join(near)}" if near else str(error)) from None
    (echo_json if as_json else echo)(reply)


def _from_store(settings: Settings, tenant: str, name: str, given: dict[str, Any]) -> Json:
    from gateway.api import graph_routes
    from gateway.api.routing import Parameters
    from gateway.wiring import open_existing_service

    handler: Callable[..., Json] = getattr(graph_routes, name)
    arguments = Parameters(handler).arguments((key, str(value)) for key, value in given.items())
    with open_existing_service(settings) as service:
        return handler(service, service.viewer(tenant), **arguments)
