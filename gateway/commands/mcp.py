"""The command that serves the MCP tools on stdio."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from gateway.commands.options import api_token, remote_client, remote_options, with_settings, with_tenant

if TYPE_CHECKING:
    from mcp.server import MCPServer

    from gateway.settings import Settings


@click.command()
@click.option("--sql", metavar="URL", help="Add the tool run_sql. URL holds your login, and leads to a gateway.")
@click.option("--max-rows", type=click.IntRange(1, 10_000), default=200, metavar="N", help="Of one run_sql (200).")
@click.option("--max-seconds", type=click.FloatRange(0.1, 3600), default=30, metavar="S", help="Of one run_sql (30).")
@remote_options
@with_tenant()
@with_settings
def mcp(
    settings: Settings,
    tenant: str | None,
    sql: str | None,
    max_rows: int,
    max_seconds: float,
    url: str | None,
    token: str | None,
) -> None:
    """Serve the MCP tools on standard input and output."""
    from gateway.api.mcp import instructions
    from gateway.logs import start_logging

    start_logging(settings.log, "mcp")
    text = instructions(runs_sql=sql is not None)
    with _remote_server(url, token, text) if url else _local_server(settings, tenant, text) as server:
        if sql is not None:
            _add_run_sql(server, sql, max_rows, max_seconds)
        server.run()


@contextmanager
def _local_server(settings: Settings, tenant: str | None, instructions: str) -> Iterator[MCPServer]:
    from gateway.api.mcp import create_server
    from gateway.wiring import open_existing_service

    if tenant is None:
        raise click.UsageError("give --tenant T or --all-tenants, or --url with a token")
    with open_existing_service(settings) as service:
        yield create_server(service, lambda _: service.viewer(tenant), instructions)


@contextmanager
def _remote_server(url: str, token: str | None, instructions: str) -> Iterator[MCPServer]:
    from gateway.api.mcp_remote import RemoteServer

    with remote_client(url, token) as client:
        client.queries(limit=1)  # A wrong address or token is told now, and not at the first call of a tool.
    yield RemoteServer(url, api_token(token), instructions)


def _add_run_sql(server: MCPServer, url: str, max_rows: int, max_seconds: float) -> None:
    import asyncio

    from gateway.run_sql.engine import Limits
    from gateway.run_sql.tool import SqlTool, engine_at

    engine = engine_at(url)
    warnings = asyncio.run(engine.check())
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)
    SqlTool(server, engine, Limits(max_rows, max_seconds), warnings).register()
