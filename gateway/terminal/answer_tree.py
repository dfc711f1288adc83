"""An answer as a tree for a terminal."""

from __future__ import annotations

from rich.text import Text
from rich.tree import Tree

from gateway.errors import one_line
from gateway.terminal.tree import add_fact, outcome, statement_line, styled_line
from lineage.model.execution import Json


def answer_tree(answer: Json) -> Tree:
    tree = Tree(styled_line(("Answer ", "dim"), (answer["answer_id"], "bold")), guide_style="dim")
    add_fact(tree, "Question", one_line(answer["user_question"] or ""))
    add_fact(tree, "Agents", " → ".join(answer["agents"]))
    add_fact(tree, "User", answer["user_id"])
    add_fact(tree, "Session", answer["session_id"])
    queries = tree.add(styled_line(("Queries", "bold"), "  only the latest" if answer["truncated"] else ""))
    for query in answer["queries"]:
        line = queries.add(styled_line(query["query_id"], "  ", *outcome(query)))
        line.add(styled_line(statement_line(query["query"]["sql"], query["query"]["dialect"])))
    if answer["sources"]:
        reads = tree.add(styled_line(("Reads", "bold")))
        for source in answer["sources"]:
            reads.add(_source(source))
    add_fact(tree, "Tags", ", ".join(answer["tags"]))
    add_fact(tree, "Coverage", answer["coverage"])
    add_fact(tree, "Citation", answer["citation"])
    return tree


def _source(source: Json) -> Text:
    freshness = source["freshness"]
    facts = [
        ", ".join(f"v{version}" for version in source["versions"]),
        "freshness unknown" if freshness["state"] == "unknown" else freshness["state"],
        freshness["outdated"] and "outdated",
        freshness["written_since"] and "written since",
    ]
    columns = f" ({', '.join(source['columns'])})" if source["columns"] else ""
    return styled_line((source["dataset"], "magenta"), columns, (f"  {' · '.join(filter(None, facts))}", "dim"))
