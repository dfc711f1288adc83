"""`doctor`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from gateway.commands.options import echo_json, gateway_options, json_option, with_settings
from gateway.errors import printable

if TYPE_CHECKING:
    from gateway.doctor.findings import Finding
    from gateway.settings import Settings

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


@click.command()
@gateway_options
@json_option
@with_settings
def doctor(settings: Settings, as_json: bool) -> None:
    """Check a configuration, and say how to mend each fault.

    It takes the flags of `serve`, and tries the ports, the engines, the store and the receivers. It changes nothing,
    and sends no record. The exit status is 1 if there is a fault; warnings alone leave it 0.
    """
    from gateway.doctor.examination import examine

    subjects = examine(settings)
    findings = [{"subject": subject, **asdict(each)} for subject, found in subjects.items() for each in found]
    levels = [each["level"] for each in findings]
    if as_json:
        echo_json({"findings": findings})
    else:
        _print(subjects)
        click.echo(f"Faults: {levels.count('fault')}. Warnings: {levels.count('warning')}.")
    click.get_current_context().exit(1 if "fault" in levels else 0)


def _print(subjects: dict[str, list[Finding]]) -> None:
    for subject, findings in subjects.items():
        click.secho(printable(subject), bold=True)
        for finding in findings:
            click.echo(f"  {click.style(finding.level.ljust(8), fg=_COLOURS[finding.level])} {printable(finding.text)}")
            if finding.mend:
                click.echo(f"  {'':8} To mend: {printable(finding.mend)}")
        click.echo()
