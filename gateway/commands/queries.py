"""`queries`, the list of statements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from gateway.commands.options import Command, echo_json, json_option, with_client
from gateway.errors import one_line
from lineage.model.filters import DESCRIPTIONS

if TYPE_CHECKING:
    from lineage.model.execution import Json
    from lineage_client import Client

_LONGEST_SQL = 200


def filter_options(command: Command) -> Command:
    for name, description in reversed(DESCRIPTIONS.items()):
        flag = "--question" if name == "q" else f"--{name.replace('_', '-')}"
        command = click.option(flag, name, help=description.replace("`", ""))(command)
    return command


@click.command()
@filter_options
@click.option("--limit", type=click.IntRange(1, 1000), default=50, metavar="N", help="Statements a page.")
@click.option("--cursor", help="Continue after an earlier page.")
@json_option
@with_client
def queries(client: Client, as_json: bool, **asked: Any) -> None:
    """List statements, newest first."""
    page = client.queries(**asked)
    if as_json:
        echo_json(page)
    else:
        _echo_page(page)


def _echo_page(page: Json) -> None:
    for item in page["queries"]:
        facts = [item["timestamp"], item["user"], item["user_id"], item["status"], item["error_code"]]
        click.echo(f"{click.style(one_line(item['query_id']), bold=True)}  {one_line(' · '.join(filter(None, facts)))}")
        for text in filter(None, [item["user_question"], item["query"]["sql"]]):
            line = one_line(text)
            click.echo(f"  {line[:_LONGEST_SQL]}{' …' if len(line) > _LONGEST_SQL else ''}")
    if not page["queries"]:
        click.echo("No statement matches.")
    if page["next_cursor"]:
        click.echo(f"There is more: --cursor {page['next_cursor']}")
    behind = [f"{page['pending']:,} statements are not recorded yet, and may be missing."] if page["pending"] else []
    for warning in (*page["warnings"], *behind):
        click.echo(f"Warning: {one_line(warning)}", err=True)
