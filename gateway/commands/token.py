"""`token`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import click

from gateway.attribution import ANY_TENANT
from gateway.commands.options import with_settings, with_tenant

if TYPE_CHECKING:
    from gateway.settings import Settings

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def _duration(_context: click.Context, _option: click.Parameter, text: str) -> int:
    text = text.strip().lower()
    text += "s" if text.isdigit() else ""
    if re.fullmatch(r"([0-9]{1,9}[smhdw])+", text):
        seconds = sum(int(count) * _SECONDS[unit] for count, unit in re.findall(r"([0-9]+)(.)", text))
        if seconds:
            return seconds
    raise click.BadParameter("expected a time above 0, such as 90s, 30m, 12h or 7d")


@click.command()
@with_tenant()
@click.option("--ttl", metavar="TIME", default="12h", show_default=True, callback=_duration, help="How long it lasts.")
@click.option(
    "--scope",
    "scopes",
    type=click.Choice(["traces", "erase"], case_sensitive=False),
    multiple=True,
    help="`traces` sends spans to /v1/traces, and cannot read. `erase` may also erase. With neither, it only reads.",
)
@with_settings
def token(settings: Settings, tenant: str | None, ttl: int, scopes: tuple[str, ...]) -> None:
    """Print a JWT for the API, the web page and MCP.

    With neither --tenant nor --all-tenants, it is for the default tenant.
    """
    from gateway.tokens import mint

    if "traces" in scopes and tenant == ANY_TENANT:
        click.echo("Warning: /v1/traces refuses an all-tenants token. Make one for each tenant.", err=True)
    click.echo(mint(settings.jwt, settings.data_dir, tenant or settings.tenants.default, ttl, scopes))
