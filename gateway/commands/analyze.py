"""`analyze`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gateway.commands.options import echo_json, json_option
from gateway.errors import GatewayError
from gateway.files import decode, read_text
from lineage.model.names import Dialect

if TYPE_CHECKING:
    from lineage.analysis import Catalog


@click.command()
@click.argument("file", metavar="FILE|-")
@click.option(
    "--dialect",
    type=click.Choice(["postgres", "trino"], case_sensitive=False),
    default="postgres",
    show_default=True,
    help="The engine that the SQL is written for.",
)
@click.option("--catalog", metavar="FILE|URL", help="A JSON file of tables and views, or a server to read them from.")
@click.option("--database", metavar="NAME", help="The session's database; on Trino, its catalog.")
@click.option("--search-path", metavar="SCHEMAS", help="Where unqualified names are looked up, comma-separated.")
@json_option
def analyze(
    file: str, dialect: Dialect, catalog: str | None, database: str | None, search_path: str | None, as_json: bool
) -> None:
    """Print the lineage of SQL text, with no gateway running.

    Each statement sees the tables, views and search path that those before it leave behind.
    """
    from gateway.terminal.tree import analysis_tree, print_tree
    from lineage.analysis import analyze_script
    from lineage.sqltext import parse_search_path, statements

    name = "standard input" if file == "-" else file
    sql = decode(sys.stdin.buffer.read(), name) if file == "-" else read_text(Path(file))
    found = statements(sql, dialect)
    if not found:
        raise GatewayError(f"{name} holds no SQL statement")
    path = parse_search_path(search_path) if search_path else None
    analyses = [each.to_dict() for each in analyze_script(sql, dialect, _catalog(catalog), database, path)]
    if as_json:
        echo_json(analyses)
        return
    for number, (statement, analysis) in enumerate(zip(found, analyses, strict=True)):
        if number:
            click.echo()
        print_tree(analysis_tree(statement.sql, dialect, analysis))


def _catalog(location: str | None) -> Catalog | None:
    from lineage.analysis import Catalog, CatalogError

    if location is None:
        return None
    try:
        if "://" not in location:
            return Catalog.load(location)
        from lineage.catalog.export import read_catalog

        return Catalog.from_dict(read_catalog(location))
    except CatalogError as error:
        raise GatewayError(str(error)) from None
