"""The `lineage-gateway` command."""

from __future__ import annotations

import io
import sys
from importlib import import_module

import click

from gateway.errors import GatewayError, one_line
from lineage.model.errors import LineageError, nearest

# Command to its module in `gateway.commands`, where it is the function of the same name.
_COMMANDS = {
    "demo": "demo",
    "serve": "serve",
    "doctor": "doctor",
    "token": "token",
    "show": "records",
    "queries": "queries",
    "audit": "audit",
    "check": "check",
    "unused": "check",
    "analyze": "analyze",
    "impact": "graph",
    "provenance": "graph",
    "find": "graph",
    "diff": "corrections",
    "affected": "corrections",
    "forget": "forget",
    "mcp": "mcp",
    "consume": "consume",
    "verify": "records",
    "stamp": "stamps",
    "why": "stamps",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            meant = nearest(cmd_name, _COMMANDS)
            hint = f"did you mean {meant}?" if meant else "see --help"
            raise click.UsageError(f"no such command {cmd_name!r}; {hint}")
        command: click.Command = getattr(import_module(f"gateway.commands.{_COMMANDS[cmd_name]}"), cmd_name)
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="lineage-gateway", prog_name="lineage-gateway")
def cli() -> None:
    """A PostgreSQL and Trino proxy that records column lineage."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names may hold what the terminal's encoding lacks.
    sys.exit(run(sys.argv[1:]))


def run(arguments: list[str]) -> int:
    """Run a command and return its exit status. A fault that the user can mend is one line, with no traceback."""
    try:
        return int(cli.main(arguments or ["--help"], "lineage-gateway", standalone_mode=False) or 0)
    except click.Abort:
        return 130
    except click.ClickException as error:
        message, status = error.format_message(), error.exit_code
    except LineageError as error:
        near = error.members.get("suggestions")
        message, status = f"{error} Did you mean: {', '.join(near)}" if near else str(error), 1
    except (GatewayError, OSError) as error:
        message, status = one_line(error), 1
    click.echo(f"Error: {one_line(message)}", err=True)
    return status
