"""Records and analyses as trees for a terminal. Users' text is shown as text: no markup, and no control characters."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from gateway.errors import one_line, printable
from lineage.model.execution import Json
from lineage.model.names import Dialect, dotted, split_dotted
from lineage.sqltext import tokens

_ROLES = {"filter_columns": "filter", "join_columns": "join", "group_columns": "group by", "sort_columns": "order by"}
_COLOURS = {"ok": "green", "complete": "green", "partial": "yellow", "error": "red", "opaque": "red", "mismatch": "red"}
_CHECKS = {"matches": "matches the engine's result", "mismatch": "differs from the engine's result"}
_LONGEST_SQL = 2000
_LONGEST_LEXED = 200_000
_LABELS_SHOWN_APART = ("user_question", "agent_pipeline", "traceparent", "answer_id")


def print_tree(tree: Tree) -> None:
    Console(highlight=False).print(tree)


def record_tree(record: Json) -> Tree:
    tree = Tree(styled_line((record["query_id"], "bold"), "  ", *outcome(record)), guide_style="dim")
    add_fact(tree, "Question", one_line(record["user_question"] or ""))
    add_fact(tree, "Agents", " → ".join(record["agent_pipeline"]))
    labels = (f"{name}={value}" for name, value in record["labels"].items() if name not in _LABELS_SHOWN_APART)
    add_fact(tree, "Labels", one_line(", ".join(labels)))
    add_fact(tree, "From spans", ", ".join(record["labels_from_trace"]))
    add_fact(tree, "Answer", record["answer_id"])
    add_fact(tree, "Sent", f"{record['timestamp']} by {record['user']}{_as_role(record)}, tenant {record['tenant_id']}")
    add_fact(tree, "Erased", "its question, notes and literals" if record.get("erased") else None)
    add_fact(tree, "SQL", statement_line(record["query"]["sql"], record["query"]["dialect"]))
    if record["query"].get("truncated"):
        add_fact(tree, "Cut", f"the record has only the start of its {record['query']['full_length']:,} characters")
    _add_analysis(tree, record)
    add_fact(tree, "Tags", ", ".join(record["tags"]))
    add_fact(tree, "Versions", ", ".join(f"{pin['dataset']} v{pin['version']}" for pin in record["parents"]))
    add_fact(tree, "Read by", ", ".join(consumer["query_id"] for consumer in record["downstream_consumers"]))
    add_fact(tree, "Same label", ", ".join(record.get("other_executions", ())))
    _add_list(tree, "Label errors", map(styled_line, record["label_errors"]))
    _add_verdict(tree, record)
    return tree


def analysis_tree(sql: str, dialect: Dialect, analysis: Json) -> Tree:
    tree = Tree(styled_line((statement_line(sql, dialect), "bold"), "  ", (analysis["kind"], "dim")), guide_style="dim")
    _add_analysis(tree, analysis)
    _add_verdict(tree, analysis)
    return tree


def outcome(record: Json) -> Iterator[str | tuple[str, str]]:
    yield record["status"], _COLOURS.get(record["status"], "yellow")
    rows, duration = record["rows"], record["duration_ms"]
    details = [
        _error(record),
        record["transaction"].replace("_", " ") if record["transaction"] != "committed" else None,
        None if rows is None else f"{rows:,} row{'' if rows == 1 else 's'}",
        None if duration is None else f"{duration:,.1f} ms",
        record["query"]["dialect"],
    ]
    yield from ((f" · {detail}", "dim") for detail in details if detail)


def _as_role(record: Json) -> str:
    role = record.get("role")
    return f" as {role}" if role and role != record["user"] else ""


def _error(record: Json) -> str | None:
    code: str | None = record["error_code"]
    name = record.get("error_name")
    return f"{code} {name}" if code and name and name != code.lower() else code


def _add_analysis(tree: Tree, analysis: Json) -> None:
    target = analysis["target"]
    _add_columns(tree, _writes(target, analysis) if target else "Columns", analysis["column_lineage"], bool(target))
    for write in analysis["writes"]:
        if not target or write["dataset"] != target["dataset"] or write.get("inferred"):
            _add_columns(tree, _writes(write, analysis), write["column_lineage"], always=True)
    _add_columns(tree, "Returning", analysis["returning"])
    _add_list(tree, "Reads", map(_source, analysis["sources"]))
    _add_list(tree, "Joins", map(_join, analysis["joins"]))
    add_fact(tree, "Through", ", ".join(analysis["views"]))
    followed = (f"{each['kind'].replace('_', ' ')} {each['name']}" for each in analysis.get("followed", ()))
    add_fact(tree, "Followed", ", ".join(followed))


def _add_columns(tree: Tree, title: str, columns: list[Json], always: bool = False) -> None:
    if columns or always:
        branch = tree.add(styled_line((title, "bold")))
        for column in columns:
            line = branch.add(_column(column))
            for step in column.get("through", ()):
                name = dotted(*split_dotted(step["dataset"])[-2:], step["column"])
                line.add(
                    styled_line(("through ", "dim"), name, f" = {step['expression']}" if step["expression"] else "")
                )


def _add_verdict(tree: Tree, analysis: Json) -> None:
    coverage, check = analysis["coverage"], analysis.get("check", "")
    checked = (f", {_CHECKS[check]}", _COLOURS.get(check, "")) if check in _CHECKS else ""
    verdict = tree.add(styled_line(("Coverage", "bold"), "  ", (coverage, _COLOURS[coverage]), checked))
    for gap in analysis["gaps"]:
        verdict.add(styled_line((gap["code"], "yellow"), f": {gap['detail']}"))


def _writes(write: Json, analysis: Json) -> str:
    version = f", version {write['version']}" if write.get("version") else ""
    what = f"{write['table']} ({write['operation'].replace('_', ' ')}{version})"
    if write.get("inferred"):
        return f"May write {what}" + (f" via {write['via']}" if "via" in write else "")
    stated = [each["dataset"] for each in analysis["writes"] if not each.get("inferred")]
    # An INSTEAD OF trigger or a rule sends the rows elsewhere.
    gets_no_rows = analysis.get("followed") and write["dataset"] not in stated and not write.get("temporary")
    return f"Names {what}, which gets no rows" if gets_no_rows else f"Writes {what}"


def _column(column: Json) -> Text:
    inputs = ", ".join(map(input_name, column["inputs"]))
    how = column["kind"] + (f": {column['transformation']}" if column["transformation"] else "")
    return styled_line((column["output"], "cyan"), f" ← {inputs}" if inputs else "", (f"  {how}", "dim"))


def _source(source: Json) -> Text:
    roles = "; ".join(f"{role} {', '.join(source[key])}" for key, role in _ROLES.items() if source[key])
    notes = "; ".join(filter(None, [roles, "inferred" if source.get("inferred") else ""]))
    return styled_line((source["table"], "magenta"), f" ({', '.join(source['columns_read'])})", (f"  {notes}", "dim"))


def _join(join: Json) -> Text:
    return styled_line(f"{input_name(join['left'])} with {input_name(join['right'])}", (f"  {join['type']}", "dim"))


def input_name(column: Json) -> str:
    name = dotted(*(column[part] for part in ("schema", "table", "column") if column[part]))
    return ", ".join(f"{name}.{field}" for field in column.get("fields", ())) or name


def add_fact(tree: Tree, title: str, value: str | None) -> None:
    if value:
        tree.add(styled_line((title, "bold"), "  ", value))


def _add_list(tree: Tree, title: str, lines: Iterable[Text]) -> None:
    if lines := list(lines):
        branch = tree.add(styled_line((title, "bold")))
        for line in lines:
            branch.add(line)


def statement_line(sql: str, dialect: Dialect) -> str:
    """On one line, cut short, and without the comments at its ends, where the labels are."""
    code = [token for token in tokens(sql[:_LONGEST_LEXED], dialect) if token.kind != "comment"]
    text = one_line(sql[code[0].start : code[-1].end] if code else sql[:_LONGEST_LEXED])
    return text if len(text) <= _LONGEST_SQL and len(sql) <= _LONGEST_LEXED else text[:_LONGEST_SQL] + " …"


def styled_line(*parts: str | tuple[str, str]) -> Text:
    styled = ((part, "") if isinstance(part, str) else part for part in parts)
    line = Text.assemble(*((printable(text), style) for text, style in styled))
    line.rstrip()
    line.overflow = "fold"
    return line
