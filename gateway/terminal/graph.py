"""The graph's replies as text."""

from __future__ import annotations

from collections import defaultdict

import click

from gateway.errors import one_line
from lineage.model.execution import Json

_CUT_SHORT = "There is more; raise --limit to see it."
_STATEMENTS = {"queries": "Reads that depend on it:", "writes": "Writes that depend on it:"}


def echo_provenance(reply: Json) -> None:
    _echo_tree(reply, "to", "from")
    _echo_pending(reply)


def echo_impact(reply: Json) -> None:
    _echo_tree(reply, "from", "to")
    for name, title in _STATEMENTS.items():
        lines = [_line(each["query_id"], each["sql"], _marks(each, "indirect", "test")) for each in reply[name]]
        _echo_list(title, lines, reply[f"{name}_truncated"])
    named = [_line(each["kind"].replace("_", " "), each["name"]) for each in reply["definitions"]]
    _echo_list("Definitions that depend on it:", named, reply["definitions_truncated"])
    spots = [
        _line(each.get("query_id") or each["node"], f"{each['code']}: {each['detail']}")
        for each in reply["blind_spots"]
    ]
    _echo_list("Blind spots, behind which more may depend on it:", spots, reply["blind_spots_truncated"])
    if not reply["all_tenants"]:
        click.echo("This leaves out what only other tenants use.", err=True)
    _echo_pending(reply)


def _line(*texts: str) -> str:
    return "  ".join(one_line(text) for text in texts if text)


def _marks(facts: Json, *names: str) -> str:
    shown = [name for name in names if facts.get(name)]
    return f"({', '.join(shown)})" if shown else ""


def _echo_list(title: str, lines: list[str], is_cut: bool) -> None:
    if is_cut:
        lines = [*lines, "and more" if lines else "there may be some that are not listed"]
    if lines:
        click.secho(f"\n{title}", bold=True)
        click.echo("\n".join(f"  {line}" for line in lines))


def _echo_pending(reply: Json) -> None:
    if reply["pending"]:
        click.echo(f"This leaves out statements that are not recorded yet: {reply['pending']:,}.", err=True)


def _echo_tree(reply: Json, near: str, far: str) -> None:
    """Each node is shown once, under the first of the nearest nodes that lead to it."""
    nodes = {node["id"]: node for node in reply["nodes"]}
    children = _spanning_tree(reply, near, far)
    stack: list[tuple[str, Json, str, str]] = [(reply["node"], {}, "", "")]
    while stack:
        node, edge, lead, indent = stack.pop()
        click.echo(lead + _described(nodes[node], edge))
        for place, child in enumerate(reversed(children[node])):
            stack.append(
                (child[far], child, indent + ("├── " if place else "└── "), indent + ("│   " if place else "    "))
            )
    if reply["truncated"]:
        click.echo(_CUT_SHORT)


def _described(node: Json, edge: Json) -> str:
    """`edge` is the one by which the tree reaches the node."""
    facts = edge | node | node.get("freshness", {}) | {"historical": node["historical"] or edge.get("historical")}
    step = "" if edge.get("expression") else edge.get("transformation")  # A view's column shows its own expression.
    reason = next((f"{node['verdict']}: {reason['code']}" for reason in node["verdict_reasons"]), "")
    expression = f"= {node['expression']}" if node.get("expression") else ""
    marks = _marks(facts, "indirect", "historical", "inferred", "outdated")
    return _line(node["id"], expression, f"[{step}]" if step else "", marks, reason)


def _spanning_tree(reply: Json, near: str, far: str) -> dict[str, list[Json]]:
    """For each node, the edges to its children."""
    onward, children = defaultdict(list), {}
    for edge in sorted(reply["edges"], key=lambda edge: edge[far]):
        onward[edge[near]].append(edge)
    queue, placed = [reply["node"]], {reply["node"]}
    for node in queue:
        children[node] = [edge for edge in onward[node] if edge[far] not in placed]
        placed.update(reached := [edge[far] for edge in children[node]])
        queue += reached
    return children


def echo_hits(reply: Json) -> None:
    for hit in reply["results"]:
        marks = [
            hit["authority"],
            "outdated" if hit["freshness"]["outdated"] else hit["freshness"]["state"],
            *(["historical"] if hit["historical"] else []),
        ]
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
    _echo_pending(reply)
