"""Commands that read the graph straight from the store."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

import click

from gateway.attribution import ANY_TENANT
from gateway.commands.options import echo_json, json_option, with_settings, with_tenant
from gateway.errors import GatewayError, one_line
from lineage.model.errors import NotFound
from lineage.model.execution import Json

if TYPE_CHECKING:
    from gateway.settings import Settings

_CUT_SHORT = "There is more; raise --limit to see it."

_depth_option = click.option("--depth", type=click.IntRange(min=1), metavar="N", help="The most steps to take.")
_limit_option = click.option(
    "--limit", type=click.IntRange(1, 100_000), default=1000, metavar="N", help="The most nodes to show."
)


@click.command()
@click.argument("node")
@_depth_option
@_limit_option
@json_option
@with_tenant(default=ANY_TENANT)
@with_settings
def impact(settings: Settings, tenant: str, node: str, depth: int | None, limit: int, as_json: bool) -> None:
    """Show what depends on NODE, such as sales.revenue or column:postgres.shop.public.sales.revenue."""
    reply = _trace(settings, tenant, node, depth, limit, upstream=False)
    if as_json:
        return echo_json(reply)
    _echo_tree(reply, "from", "to")
    if reply["queries"]:
        click.secho("\nReads that depend on it:", bold=True)
    for query in reply["queries"]:
        click.echo(f"  {query['query_id']}  {one_line(query['sql'])}{'  (indirect)' if query['indirect'] else ''}")
    if reply["queries_truncated"]:
        click.echo("  and more")
    return None


@click.command()
@click.argument("node")
@_depth_option
@_limit_option
@json_option
@with_tenant(default=ANY_TENANT)
@with_settings
def provenance(settings: Settings, tenant: str, node: str, depth: int | None, limit: int, as_json: bool) -> None:
    """Show where the data in NODE comes from."""
    reply = _trace(settings, tenant, node, depth, limit, upstream=True)
    if as_json:
        echo_json(reply)
    else:
        _echo_tree(reply, "to", "from")


@click.command()
@click.argument("question", nargs=-1, required=True)
@click.option("--ai", is_flag=True, help="Rank by meaning as well. It needs the `ai` extra.")
@click.option("--limit", type=click.IntRange(1, 100), default=10, metavar="N", help="The most datasets to show.")
@json_option
@with_tenant(default=ANY_TENANT)
@with_settings
def find(settings: Settings, tenant: str, question: tuple[str, ...], ai: bool, limit: int, as_json: bool) -> None:
    """Rank the datasets that may answer QUESTION."""
    from gateway.wiring import open_existing_service

    with open_existing_service(settings) as service:
        reply = service.graph.find(service.viewer(tenant), " ".join(question), ai=ai, limit=limit)
    if as_json:
        echo_json(reply)
    else:
        _echo_hits(reply)


def _trace(settings: Settings, tenant: str, node: str, depth: int | None, limit: int, upstream: bool) -> Json:
    from gateway.wiring import open_existing_service

    with open_existing_service(settings) as service:
        follow = service.graph.provenance if upstream else service.graph.impact
        try:
            return follow(service.viewer(tenant), node, depth=depth, limit=limit)
        except NotFound as error:
            near = error.members["suggestions"]
            raise GatewayError(f"{error} Did you mean: {', '.join(near)}" if near else str(error)) from None


def _echo_tree(reply: Json, near: str, far: str) -> None:
    """Each node is shown once, under the first of the nearest nodes that lead to it."""
    nodes = {node["id"]: node for node in reply["nodes"]}
    children = _spanning_tree(reply, near, far)
    stack = [(reply["node"], "", "")]
    while stack:
        node, lead, indent = stack.pop()
        marks = [mark for mark in ("indirect", "historical") if nodes[node][mark]]
        click.echo(lead + one_line(node) + (f"  ({', '.join(marks)})" if marks else ""))
        for place, child in enumerate(reversed(children[node])):
            stack.append((child, indent + ("├── " if place else "└── "), indent + ("│   " if place else "    ")))
    if reply["truncated"]:
        click.echo(_CUT_SHORT)


def _spanning_tree(reply: Json, near: str, far: str) -> dict[str, list[str]]:
    onward, children = defaultdict(list), defaultdict(list)
    for edge in reply["edges"]:
        onward[edge[near]].append(edge[far])
    queue, placed = [reply["node"]], {reply["node"]}
    for node in queue:
        children[node] = sorted(set(onward[node]) - placed)
        placed.update(children[node])
        queue += children[node]
    return children


def _echo_hits(reply: Json) -> None:
    for hit in reply["results"]:
        marks = [hit["authority"], hit["freshness"]["state"], *(["historical"] if hit["historical"] else [])]
        shown = ", ".join(mark for mark in marks if mark not in ("undeclared", "unknown"))
        click.echo(click.style(one_line(hit["dataset"]), bold=True) + (f"  ({shown})" if shown else ""))
        for line in filter(
            None, [hit["description"], *(f"Answered: {q}" for q in hit["questions"]), hit["how_to_query"]]
        ):
            click.echo(f"  {one_line(line)}")
    if not reply["results"]:
        click.echo("No dataset matches.")
    if reply["truncated"]:
        click.echo(_CUT_SHORT)
    if reply["note"]:
        click.echo(reply["note"], err=True)
