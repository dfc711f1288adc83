"""`stamp`, which turns row provenance on and off, and `why`, which asks it."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import click

from gateway.commands.options import echo_json, json_option, with_client
from gateway.errors import GatewayError, one_line
from lineage.model.upstream import Upstream

if TYPE_CHECKING:
    from lineage.stamps.script import Target
    from lineage_client import Client

_MOST_DAYS = 365_000
_COLUMN_WARNING = (
    "Warning: the new column lineage_stamp changes what SELECT * returns, and breaks COPY without a column list "
    "and INSERT ... SELECT * into other tables."
)
_NO_READER = "Lookups use the gateway's own login. Unless it can read the stamps already, repeat with --reader ROLE."


@click.command()
@click.argument("table")
@click.option("--postgres", "url", metavar="URL", required=True, help="The database, and a login that owns the table.")
@click.option("--apply", is_flag=True, help="Run the SQL instead of printing it.")
@click.option("--remove", is_flag=True, help="Remove stamps and history; with --values or --column, only that.")
@click.option("--values", is_flag=True, help="Also keep old and new values, in this database.")
@click.option("--column", is_flag=True, help="Also put the stamp in a new column, lineage_stamp.")
@click.option("--reader", "readers", metavar="ROLE", multiple=True, help="Grant lookups to the gateway's login.")
@click.option("--prune", metavar="DAYS", type=float, help="Delete history older than this that no field still needs.")
def stamp(
    table: str,
    url: str,
    apply: bool,
    remove: bool,
    values: bool,
    column: bool,
    readers: tuple[str, ...],
    prune: float | None,
) -> None:
    """Print, or apply, the SQL that turns row provenance on or off.

    TABLE is a PostgreSQL table with a primary key, written as in SQL.
    """
    import asyncio

    from lineage.stamps import script

    upstream = _upstream(url)
    if prune is not None:
        if remove or values or column or readers:
            raise click.UsageError("--prune goes with --apply alone")
        if not 0 <= prune <= _MOST_DAYS:
            raise click.UsageError(f"--prune: expected a number of days from 0 to {_MOST_DAYS}")
        asyncio.run(_run(upstream, table, partial(script.prune, days=prune), apply, "Pruned the history of"))
    elif remove:
        if readers:
            raise click.UsageError("--reader cannot go with --remove")
        write = partial(script.turn_off, values=values, column=column)
        what = " and ".join(name for name, given in (("values", values), ("stamp column", column)) if given)
        asyncio.run(_run(upstream, table, write, apply, f"Removed the {what or 'stamps'} of"))
    else:
        write = partial(script.turn_on, values=values, column=column, readers=readers)
        asyncio.run(_run(upstream, table, write, apply, "Stamped"))
        if column:
            click.echo(_COLUMN_WARNING, err=True)
        if apply:
            click.echo("Writes over connections that the gateway opens from now on are traced to their statements.")
        if apply and not readers:
            click.echo(_NO_READER)


def _upstream(url: str) -> Upstream:
    from gateway.config.convert import SettingError
    from gateway.config.upstreams import dialect_of

    if re.match("(https?|trino)://", url, re.IGNORECASE):
        raise GatewayError("a Trino table cannot be stamped; give the URL of the PostgreSQL database behind it")
    try:
        return Upstream("postgres", dialect_of(url, (), "postgres"), url)
    except SettingError:
        raise click.UsageError("--postgres: expected a URL such as postgresql://owner@host:5432/shop") from None


async def _run(upstream: Upstream, table: str, write: Callable[[Target], str], apply: bool, done: str) -> None:
    """Print the script that `write` makes, or apply it and report that with the words `done`."""
    from lineage.stamps import admin

    async with admin.administering(upstream) as connection:
        target = await admin.find_target(connection, table)
        sql = write(target)
        if apply:
            await admin.apply(connection, sql)
    click.echo(one_line(f"{done} {target.table}.") if apply else sql)


@click.command()
@click.argument("dataset", required=False)
@click.argument("key", required=False)
@click.option("--query", "query_id", metavar="ID", help="List the rows that it changed; with KEY, follow that one.")
@click.option("--stamp", metavar="UUID", help="Print the statement behind it; with KEY, the row that it changed.")
@click.option("--history", is_flag=True, help="Also print each field's earlier changes.")
@click.option("--limit", type=click.IntRange(1, 1000), default=100, help="Changes a field, or rows a page.")
@click.option("--cursor", help="With --query: continue after an earlier page.")
@click.option("--postgres", metavar="URL", help="The gateway's upstream, unless --config names it.")
@json_option
@with_client
def why(client: Client, as_json: bool, history: bool, limit: int, **lookup: str | None) -> None:
    """Print where each field of a stamped row came from.

    DATASET is upstream.database.schema.table, and KEY is the row's primary key as JSON: '{"id": 7}'.
    """
    from gateway.terminal.row_tree import row_tree, rows_tree
    from gateway.terminal.tree import print_tree, record_tree

    answer = client.get("/api/v1/provenance", limit=limit, **lookup)
    if as_json:
        echo_json(answer)
    elif "fields" in answer:
        print_tree(row_tree(answer, history))
    else:
        print_tree(rows_tree(answer) if "rows" in answer else record_tree(answer["record"]))
