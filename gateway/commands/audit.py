"""`audit`: who received the data of a column or a tag."""

from __future__ import annotations

import sys
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from gateway.commands.options import echo_json, json_option, with_client
from gateway.commands.queries import filter_options

if TYPE_CHECKING:
    from collections.abc import Iterator

    from lineage.model.execution import Json
    from lineage_client import Client

_LARGEST_PAGE = 1000


@click.command()
@filter_options
@click.option("--how", help="Only these, comma-separated: returned, copied or used.")
@click.option("--limit", type=click.IntRange(1, _LARGEST_PAGE), default=100, metavar="N", help="Accesses a page.")
@click.option("--cursor", help="Continue after an earlier page.")
@click.option("--csv", "as_csv", is_flag=True, help="Write every page as CSV.")
@json_option
@with_client
def audit(client: Client, as_json: bool, as_csv: bool, **asked: Any) -> None:
    """List who received the data of a --column or a --tag, directly or through any copy."""
    from gateway.terminal.audit import access_lines, caveats

    if bool(asked["column"]) == bool(asked["tag"]):
        raise click.UsageError("give either --column or --tag")
    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, not both")
    asked |= {"limit": _LARGEST_PAGE} if as_csv else {}
    page = client.audit(**asked)
    if as_json:
        echo_json(page)
        return
    if as_csv:
        _write_csv(chain([page], _later_pages(client, page, asked)))
    else:
        click.echo("\n".join(access_lines(page)))
    for line in caveats(page):
        click.echo(line, err=as_csv)


def _later_pages(client: Client, page: Json, asked: dict[str, Any]) -> Iterator[Json]:
    written = 0
    while page["next_cursor"]:
        written += len(page["accesses"])
        if sys.stderr.isatty():
            click.echo(f"{written:,} accesses so far\r", nl=False, err=True)
        yield (page := client.audit(**asked | {"cursor": page["next_cursor"]}))


def _write_csv(pages: Iterator[Json]) -> None:
    from lineage.model.audit_csv import csv_chunks

    for chunk in csv_chunks(pages):
        click.echo(chunk, nl=False)
