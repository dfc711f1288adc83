"""`analyze`."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

import click

from gateway.commands.options import echo_json, json_option, variables_option
from gateway.errors import GatewayError, one_line, printable
from lineage.model.names import Dialect

if TYPE_CHECKING:
    from lineage.analysis import Catalog
    from lineage.analysis.files import PlacedAnalysis


@click.command()
@click.argument("files", metavar="FILE|FOLDER|-...", nargs=-1, required=True)
@click.option(
    "--dialect",
    type=click.Choice(["postgres", "trino"], case_sensitive=False),
    default="postgres",
    show_default=True,
    help="The engine that the SQL is written for.",
)
@click.option("--catalog", metavar="FILE|URL", help="A schema dump, a JSON catalog, or a server to read it from.")
@click.option("--database", metavar="NAME", help="The session's database; on Trino, its catalog.")
@click.option("--search-path", metavar="SCHEMAS", help="Where unqualified names are looked up, comma-separated.")
@variables_option
@click.option("--strict", is_flag=True, help="Exit with 1 if any lineage has a gap.")
@json_option
def analyze(
    files: tuple[str, ...],
    dialect: Dialect,
    catalog: str | None,
    database: str | None,
    search_path: str | None,
    variables: dict[str, str],
    strict: bool,
    as_json: bool,
) -> None:
    """Print the lineage of SQL files, with no gateway running. Nothing in them is run.

    It takes psql scripts, dumps, folders of migrations and dbt's compiled folder. Each statement sees the tables, views
    and search path that those before it leave behind.
    """
    from lineage.analysis.files import analyze_files
    from lineage.analysis.scripts import Script
    from lineage.sqlfiles import read_files

    statements = list(read_files(files, dialect, variables))
    definitions, lacks = _catalog(catalog, dialect, database)
    results = analyze_files(statements, Script(dialect, definitions, database, search_path or None))
    if not results:
        names = ", ".join("standard input" if file == "-" else file for file in files)
        raise GatewayError(f"{names} {'holds' if len(files) == 1 else 'hold'} no SQL statement")
    for notice in (*lacks, *(f"{each.place}: \\! was not run" for each in statements if each.is_shell_escape)):
        click.echo(f"Warning: {one_line(notice)}", err=True)
    if as_json:
        echo_json([each.to_dict() for each in results])
    else:
        _print(results, dialect)
    if strict and (lacks or any(each.analysis.lineage.gaps for each in results)):
        raise click.exceptions.Exit(1)


def _print(results: list[PlacedAnalysis], dialect: Dialect) -> None:
    from gateway.terminal.tree import analysis_tree, print_tree

    for number, each in enumerate(results):
        if number:
            click.echo()
        if len(results) > 1:
            click.secho(printable(f"{each.place}  makes {each.model}" if each.model else str(each.place)), dim=True)
        print_tree(analysis_tree(each.sql, dialect, each.analysis.to_dict()))


def _catalog(location: str | None, dialect: Dialect, database: str | None) -> tuple[Catalog | None, list[str]]:
    """The catalog, and what it is known to lack."""
    from lineage.analysis import Catalog, CatalogError

    if location is None:
        return None, []
    try:
        if "://" in location:
            from lineage.catalog.export import read_catalog

            return Catalog.from_dict(read_catalog(location)), []
        with warnings.catch_warnings(record=True, category=UserWarning, action="always") as caught:
            return Catalog.load(location, dialect, database), [str(each.message) for each in caught]
    except CatalogError as error:
        raise GatewayError(str(error)) from None
