"""The replies of `check` and `unused`, for a terminal and for GitHub's annotations."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from gateway.errors import one_line
from lineage.model.execution import Json
from lineage.model.names import dotted, split_dotted
from lineage_client.graph.ids import name_of

_LONGEST_SQL = 160
_SENDERS = {
    "agents": "agents",
    "dashboards": "dashboards",
    "consumers": "consumers",
    "user_ids": "people",
    "applications": "applications",
    "users": "logins",
}
_MOST_NAMED = 8


@contextmanager
def progress(doing: str) -> Iterator[None]:
    """A spinner and the time so far, on a terminal only."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    with Progress(SpinnerColumn(), doing, TimeElapsedColumn(), console=Console(stderr=True), transient=True) as shown:
        shown.add_task(doing, total=None)
        yield


def echo_check(reply: Json) -> None:
    for title, colour, items in (("Breaks", "red", reply["breaks"]), ("Changes", "yellow", reply["changes"])):
        if items:
            click.secho(title, fg=colour, bold=True)
        for item in items:
            click.secho(f"  {_subject(item)}", bold=True)
            for line in filter(None, [_place(item) + item["reason"], _senders(item)]):
                click.echo(f"    {one_line(line)}")
    _echo_blind_spots(reply)
    click.echo(_summary(reply))


def echo_annotations(reply: Json) -> None:
    for level, title, items in (("error", "Breaks", reply["breaks"]), ("warning", "Changes", reply["changes"])):
        for item in items:
            _annotate(
                level,
                f"{title} {item.get('query_id') or item['node']}",
                item,
                [item["reason"], item.get("sql"), _senders(item)],
            )
    for spot in reply["blind_spots"]:
        _annotate("notice", "Blind spot", spot, [spot["detail"], spot.get("query_id") or spot.get("node")])
    click.echo(_summary(reply))


def echo_refusal(place: tuple[str, int], reason: str) -> None:
    _annotate("error", "The migration cannot be checked", {"file": place[0], "line": place[1]}, [reason])


def _annotate(level: str, title: str, place: Json, lines: Sequence[str | None]) -> None:
    """A workflow command. A line break in users' text would start another one, so all text is escaped."""

    def escaped(value: object, special: str) -> str:
        return "".join(f"%{ord(char):02X}" if char in special else char for char in one_line(value))

    properties = {name: place[name] for name in ("file", "line") if place.get(name)} | {"title": title}
    listed = ",".join(f"{name}={escaped(value, '%:,')}" for name, value in properties.items())
    click.echo(f"::{level} {listed}::{'%0A'.join(escaped(line, '%') for line in lines if line)}")


def _subject(item: Json) -> str:
    if "node" in item:
        return one_line(item["node"])
    sql = one_line(item["sql"])
    return f"{one_line(item['query_id'])}  {sql[:_LONGEST_SQL]}{' …' if len(sql) > _LONGEST_SQL else ''}"


def _place(item: Json) -> str:
    return f"{item['file']}:{item['line']}: " if "file" in item else ""


def _senders(item: Json) -> str:
    parts = [f"{word} {_listed(item[kind])}" for kind, word in _SENDERS.items() if item[kind]]
    parts += ["and earlier senders"] * item["senders_truncated"]
    return " · ".join([*parts, *([f"last run {item['last_run']}"] if "last_run" in item else [])])


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (
        f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    )


def _summary(reply: Json) -> str:
    since = f" since {reply['observed_since']}" if reply["observed_since"] else ""
    where = ".".join(filter(None, (reply["upstream"], reply["database"])))
    counts = f"Breaks: {len(reply['breaks']):,}. Changes: {len(reply['changes']):,}."
    more = " or more" * reply["blind_spots_truncated"]
    checked = f"Checked {where} against {reply['statements']:,} distinct statements{since}."
    return one_line(f"{counts} Blind spots: {len(reply['blind_spots'])}{more}. {checked}")


def _echo_blind_spots(reply: Json) -> None:
    if reply["blind_spots"]:
        click.secho("Blind spots", bold=True)
    for spot in reply["blind_spots"]:
        subject = spot.get("query_id") or spot.get("node")
        click.echo(f"  {one_line(_place(spot) + (f'{subject}: ' if subject else '') + spot['detail'])}")
    if reply["blind_spots_truncated"]:
        click.echo("  and more")


def echo_unused(reply: Json) -> None:
    unread = {name_of(each["node"]) for each in reply["datasets"]}
    if unread:
        click.secho("Tables and views that nothing has read", bold=True)
    for each in reply["datasets"]:
        click.echo(f"  {one_line(name_of(each['node']))}{'  (written)' * each['written']}")
    for title, by_star in (("Columns that nothing has read", False), ("Columns that only a * has read", True)):
        by_dataset = defaultdict(list)
        for each in (each for each in reply["columns"] if each["only_by_star"] == by_star):
            *dataset, column = split_dotted(name_of(each["node"]))
            marks = ", ".join(["written"] * each["written"] + ["key"] * each["in_key"])
            by_dataset[dotted(*dataset)].append(f"{column} ({marks})" if marks else column)
        lines = [f"{dataset}: {', '.join(columns)}" for dataset, columns in by_dataset.items() if dataset not in unread]
        if lines:
            click.secho(title, bold=True)
            click.echo("\n".join(f"  {one_line(line)}" for line in lines))
    if not (reply["columns"] or unread):
        click.echo("Every column has been read.")
    _echo_blind_spots(reply)
    if reply["observed_since"]:
        click.echo(f"Observed since {reply['observed_since']}.")
