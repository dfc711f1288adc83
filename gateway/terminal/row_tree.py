"""Row provenance as trees for a terminal."""

from __future__ import annotations

import json
from typing import Any

from rich.tree import Tree

from gateway.errors import one_line
from gateway.terminal.tree import add_fact, input_name, styled_line
from lineage.model.execution import Json

_LONGEST_VALUE = 200


def row_tree(row: Json, history: bool = False) -> Tree:
    state = ("  deleted", "red") if row["deleted"] else ""
    tree = Tree(styled_line((row["dataset"], "bold"), " ", _json(row["key"]), state), guide_style="dim")
    for name, field in row["fields"].items():
        branch = tree.add(styled_line((name, "cyan"), "  ", _change(field)))
        _add_origin(branch, field)
        earlier = [change for change in field["history"] if change["stamp"] != field["stamp"]] if history else []
        for change in earlier:
            _add_origin(branch.add(styled_line(("Earlier", "bold"), "  ", _change(change))), change)
        if history and field["history_truncated"]:
            add_fact(branch, "More", "Earlier changes are left out. Raise --limit to see them.")
    for earlier in row["earlier_rows"]:
        ended = f"{earlier['operation']} at {earlier['written_at']}; see it with --stamp {earlier['stamp']}"
        add_fact(tree, "Another row had this key", ended)
    return tree


def rows_tree(page: Json) -> Tree:
    nothing = "" if page["rows"] else "  changed no stamped rows"
    tree = Tree(styled_line((page["query_id"], "bold"), nothing), guide_style="dim")
    for row in page["rows"]:
        how = f"  {row['operation']}: {', '.join(row['columns'])}"
        tree.add(styled_line((row["dataset"], "magenta"), " ", _json(row["key"]), (how, "dim")))
    add_fact(tree, "More", page["next_cursor"] and f"--cursor {page['next_cursor']}")
    return tree


def _change(change: Json) -> str:
    diff = " → ".join(_json(change[side]) for side in ("old", "new") if side in change)
    when = change["operation"] and f"{change['operation']} at {change['written_at']}"
    return " · ".join(filter(None, [diff, when, change["query_id"]]))


def _add_origin(tree: Tree, change: Json) -> None:
    add_fact(tree, "Origin", change["explanation"])
    add_fact(tree, "Question", one_line(change["user_question"] or ""))
    add_fact(tree, "Agents", " → ".join(change["agent_pipeline"]))
    add_fact(tree, "Source", change["source"])
    add_fact(tree, "From", _made_from(change))
    add_fact(tree, "Via", change.get("via"))
    add_fact(tree, "Perhaps from", " or ".join(_made_from(each) or "a constant" for each in change["possible"]))
    add_fact(tree, "Versions", ", ".join(f"{pin['dataset']} v{pin['version']}" for pin in change["parents"]))
    add_fact(tree, "Notes", one_line("; ".join(filter(None, [change["column_note"], change["note"]]))))


def _made_from(lineage: Json) -> str:
    inputs = ", ".join(map(input_name, lineage["inputs"] or ()))
    return f"{lineage['transformation']} of {inputs}" if inputs and lineage["transformation"] else inputs


def _json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]} …"
