"""The replies of `diff` and `affected` as trees for a terminal."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from rich.tree import Tree

from gateway.errors import one_line
from gateway.terminal.tree import add_fact, statement_line, styled_line
from lineage.model.execution import Json

_COLOURS = {"a": "red", "b": "green"}


def diff_tree(reply: Json) -> Tree:
    a, b = (next(iter(reply[side].values())) for side in "ab")
    tree = Tree(styled_line(("a ", "dim"), (a, "bold"), ("  b ", "dim"), (b, "bold")), guide_style="dim")
    for difference in reply["differences"]:
        branch = tree.add(styled_line((difference["aspect"].capitalize(), "bold"), _of_dataset(difference)))
        for side, colour in _COLOURS.items():
            for line in _values(difference[side]) or ["(none)"]:
                branch.add(styled_line((f"{side}  ", colour), one_line(line)))
        if "writes" in difference:
            _add_writes(branch, difference)
    if not reply["differences"]:
        tree.add(styled_line(("No difference was found.", "bold")))
    _add_blind_spots(tree, reply)
    return tree


def _of_dataset(difference: Json) -> str:
    return f" of {difference['dataset']}" if "dataset" in difference else ""


def _values(shown: Any) -> list[str]:
    if isinstance(shown, dict):
        return [f"{name} = {'(default)' if value is None else value}" for name, value in shown.items()]
    return [f"v{each}" if isinstance(each, int) else each for each in shown] if isinstance(shown, list) else [shown]


def _add_writes(tree: Tree, difference: Json) -> None:
    writes = tree.add(styled_line("Written in between", " (only some)" if difference["writes_truncated"] else ""))
    for write in difference["writes"]:
        facts = _facts(write["timestamp"], write.get("user"), write.get("user_id"))
        line = writes.add(styled_line(f"v{write['version']}  ", write["query_id"], facts))
        for text in filter(None, (write.get(name) for name in ("sql", "user_question", "note"))):
            line.add(styled_line(one_line(text)))


def affected_tree(reply: Json) -> Tree:
    corrected = ", ".join(map(_columns, reply["corrected"])) or "nothing"
    tree = Tree(styled_line((reply["query_id"], "bold"), " corrected ", (corrected, "magenta")), guide_style="dim")
    if reply["stale"]:
        tables = tree.add(styled_line(("Still holding the old data", "bold")))
        for table in reply["stale"]:
            filled = table["query_id"] and f"filled by {table['query_id']}"
            tables.add(
                styled_line((_columns(table), "magenta"), _facts(filled, table["written_since"] and "written since"))
            )
    _add_queries(tree, reply["queries"])
    add_fact(tree, "There is more", reply["next_cursor"] and f"--cursor {reply['next_cursor']}")
    behind = [f"{reply['pending']:,} statements are not recorded yet, and may be missing."] if reply["pending"] else []
    for warning in (*reply["warnings"], *behind):
        add_fact(tree, "Warning", warning)
    _add_blind_spots(tree, reply)
    return tree


def _add_queries(tree: Tree, queries: list[Json]) -> None:
    by_answer: defaultdict[str | None, list[Json]] = defaultdict(list)
    for query in queries:
        by_answer[query["answer_id"]].append(query)
    readers = tree.add(styled_line(("Used the old data" if queries else "No statement used the old data.", "bold")))
    for answer_id, some in by_answer.items():
        branch = readers.add(styled_line(("Answer ", "dim"), answer_id)) if answer_id else readers
        for query in some:
            facts = _facts(query["timestamp"], query["user"], query["user_id"], query["after_fix"] and "after the fix")
            line = branch.add(styled_line(query["query_id"], facts))
            add_fact(line, "Question", one_line(query["user_question"] or ""))
            line.add(styled_line(statement_line(query["query"]["sql"], query["query"]["dialect"])))


def _columns(table: Json) -> str:
    return f"{table['dataset']} ({'whole rows' if table['columns'] is None else ', '.join(table['columns'])})"


def _facts(*facts: Any) -> tuple[str, str]:
    return f"  {' · '.join(filter(None, facts))}", "dim"


def _add_blind_spots(tree: Tree, reply: Json) -> None:
    if reply["blind_spots"]:
        spots = tree.add(
            styled_line(("Cannot see", "bold"), " (only some)" if reply.get("blind_spots_truncated") else "")
        )
        for spot in reply["blind_spots"]:
            where = _facts(spot.get("query_id"), spot.get("node"))
            spots.add(styled_line((spot["code"], "yellow"), "  ", one_line(spot["detail"]), where))
