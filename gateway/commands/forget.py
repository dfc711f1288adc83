"""`forget`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from gateway.commands.options import echo_json, json_option, with_client
from gateway.errors import one_line

if TYPE_CHECKING:
    from lineage.model.execution import Json
    from lineage_client import Client


@click.command()
@click.option("--user-id", metavar="U", required=True, help="The person's user_id label.")
@click.option(
    "--no-compact", is_flag=True, help="Leave the store's files as they are, until the last of many erasures."
)
@json_option
@with_client
def forget(client: Client, user_id: str, no_compact: bool, as_json: bool) -> None:
    """Erase one person's questions, notes and SQL literals.

    Their lineage stays. This cannot be undone. With --url, the token needs the scope `erase`.
    """
    reply = client.forget(user_id, compact=not no_compact)
    if as_json:
        echo_json(reply)
    else:
        _echo_reply(reply)


def _echo_reply(reply: Json) -> None:
    count, kept = reply["statements"], reply["questions_kept"]
    click.echo(f"Erased {count:,} statement{'' if count == 1 else 's'} in the tenant {one_line(reply['tenant_id'])}.")
    if kept:
        click.echo(f"Questions that stay, because someone else asked them too: {kept:,}.")
    click.echo("Out of reach:")
    for place in reply["not_reached"]:
        click.echo(f"  {one_line(place['detail'])}")
    for warning in reply["warnings"]:
        click.echo(f"Warning: {one_line(warning)}", err=True)
