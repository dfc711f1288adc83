"""`check` and `unused`, which say what may be changed."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from gateway.commands.options import echo_json, json_option, variables_option, with_client
from gateway.errors import GatewayError
from lineage.model.errors import BadParameter

if TYPE_CHECKING:
    from lineage.model.execution import Json
    from lineage.sqlfiles import Place, ScriptStatement
    from lineage_client import Client

_since_option = click.option("--since", metavar="TIME", help="Only count statements since this time, or such as 7d.")
_MOST_A_PAGE = 100_000


@click.command()
@click.argument("files", metavar="FILE|FOLDER|-...", nargs=-1, required=True)
@click.option("--database", metavar="NAME", help="The database that it is for; on Trino, the session's catalog.")
@click.option("--upstream", metavar="NAME", help="The upstream that it is for.")
@click.option("--search-path", metavar="SCHEMAS", help="The schemas in which it starts, comma-separated.")
@variables_option
@_since_option
@click.option("--format", "style", type=click.Choice(["text", "github"]), default="text", help="github: annotations.")
@json_option
@with_client
def check(
    client: Client, files: tuple[str, ...], variables: dict[str, str], style: str, as_json: bool, **asked: str | None
) -> None:
    """Show what a migration would break, and who depends on that. Nothing is run.

    The exit status is 1 if something would break, or if the migration cannot be understood.
    """
    from gateway.terminal import check as terminal
    from lineage.sqlfiles import ScriptError, only_if_known, read_files

    if as_json and style != "text":
        raise click.UsageError("give --json or --format, not both")
    try:
        script = _JoinedScript(only_if_known(read_files(files, variables=variables, skip_down=True)))
        with terminal.progress("Checking the migration against the recorded statements"):
            reply = script.checked_by(client, asked)
    except ScriptError as error:
        if style == "github":
            terminal.echo_refusal(error.place, error.reason)
        raise
    (echo_json if as_json else terminal.echo_annotations if style == "github" else terminal.echo_check)(reply)
    if reply["breaks"] or any(spot["code"] == "incomplete" for spot in reply["blind_spots"]):
        raise click.exceptions.Exit(1)


class _JoinedScript:
    """The statements of several files as the one text that the route takes, and the way back from its lines."""

    def __init__(self, statements: Iterable[ScriptStatement]) -> None:
        self._statements = list(statements)
        if not self._statements:
            raise GatewayError("the files hold no SQL statement")
        self._texts: list[str] = []
        self._lines: list[int] = []  # at which each text starts
        line = 1
        for each in self._statements:
            self._texts.append("\n".join([*each.comments, each.sql, ";\n"]))
            self._lines.append(line)
            line += self._texts[-1].count("\n")

    def checked_by(self, client: Client, asked: dict[str, str | None]) -> Json:
        """The route's reply, with `file` and `line` of the files."""
        from lineage.sqlfiles import ScriptError

        try:
            reply = client.check("".join(self._texts), **(asked | {"database": self._database(asked["database"])}))
        except BadParameter as error:
            if "line" in error.members:
                raise ScriptError(self._place(error.members["line"]), error.members["reason"]) from None
            raise
        for item in (*reply["breaks"], *reply["changes"], *reply["blind_spots"]):
            if item.get("line"):
                item.update(self._place(item["line"])._asdict())
        return reply

    def _place(self, line: int) -> Place:
        return self._statements[bisect_right(self._lines, line) - 1].place

    def _database(self, given: str | None) -> str | None:
        from lineage.sqlfiles import ScriptError

        for each in self._statements:
            given = given or each.database
            if each.database not in (None, given):
                raise ScriptError(each.place, f"this is for the database {each.database}, and the check is of {given}")
        return given


@click.command()
@_since_option
@json_option
@with_client
def unused(client: Client, since: str | None, as_json: bool) -> None:
    """List the columns and tables that nothing has read, and apart from them those that only a * has."""
    from gateway.terminal import check as terminal

    with terminal.progress("Going through the recorded statements"):
        reply = client.unused(since=since, limit=_MOST_A_PAGE)
        while reply["next_cursor"]:
            page = client.unused(since=since, limit=_MOST_A_PAGE, cursor=reply["next_cursor"])
            reply = page | {name: reply[name] + page[name] for name in ("columns", "datasets")}
    (echo_json if as_json else terminal.echo_unused)(reply)
