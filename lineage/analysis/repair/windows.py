"""Windows, and the row patterns that Trino allows in them and in MATCH_RECOGNIZE."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from lineage.analysis.repair.calls import CallRepair
from lineage.analysis.repair.keywords import words
from lineage.analysis.repair.output import AS, COMMA, NULL
from lineage.analysis.repair.placeholders import Placeholder, name_token
from lineage.analysis.tokens import Node, NodeCursor

Clauses = dict[str, list[Node]]

_FRAME_UNITS = words("ROWS RANGE GROUPS")
_FRAME_WORDS = words("AND BETWEEN CURRENT EXCLUDE FOLLOWING GROUP NO OTHERS PRECEDING ROW TIES UNBOUNDED")
_AFTER_FRAME = words("AFTER INITIAL PATTERN SEEK")
_MATCH_CLAUSES = words("AFTER ALL DEFINE INITIAL MEASURES ONE ORDER PATTERN SEEK SUBSET")


class WindowRepair(CallRepair):
    def over(self, cursor: NodeCursor) -> None:
        if cursor.key in ("IGNORE", "RESPECT") and cursor.peek() == "NULLS":
            cursor.skip(2)
        if cursor.key == "OVER" and cursor.peek() not in (",", "FROM", ""):
            self.words(cursor.next().key)
            self.window(cursor)

    def window(self, cursor: NodeCursor) -> None:
        """Write a window as `([name] PARTITION BY key, ...)`, with its sort keys, bounds and pattern as keys too."""
        inner = cursor.group() if cursor.key == "(" else NodeCursor([cursor.next()], cursor.source)
        has_pattern = self.trino and inner.has("PATTERN") and inner.has("DEFINE")
        self.open()
        starts_frame = inner.key in _FRAME_UNITS or (has_pattern and inner.key == "MEASURES")
        if not (inner.done or inner.peek() == "BY" or (starts_frame and inner.peek() not in ("", "ORDER"))):
            self.emit(name_token((inner.name(),)))
        self.words("PARTITION BY")
        self.tokens += (NULL, COMMA)
        if inner.take("PARTITION", "BY"):
            self.each(inner, self.expression)
            self.emit(COMMA)
        self.sort_keys(inner)
        self._frame(self._window_pattern(inner) if has_pattern else inner)
        self.close()

    def _window_pattern(self, inner: NodeCursor) -> NodeCursor:
        """Write the pattern, and give the frame, which stands between its measures and its other clauses."""
        measures: list[Node] = []
        if inner.take("MEASURES"):
            while not (inner.key == "ROWS" and [node.key for node in measures[-2:-1]] == ["AS"]):
                measures.append(inner.next())
        frame = NodeCursor(inner.until(_AFTER_FRAME), inner.source)
        self.row_pattern(match_clauses(inner) | {"MEASURES": measures})
        self.emit(COMMA)
        return frame

    def _frame(self, inner: NodeCursor) -> None:
        if inner.take_any(_FRAME_UNITS):
            while not inner.done:
                if not inner.take_any(_FRAME_WORDS):
                    self.expression(inner)
                    self.emit(COMMA)
        inner.finish()

    def row_pattern(self, clauses: Clauses) -> None:
        self.open(Placeholder.PATTERN)
        self.match_clause(clauses.get("MEASURES", []), self._measure)
        self.match_clause(clauses.get("DEFINE", []), self._definition)
        self.open(Placeholder.ROW)
        self.names(_pattern_variables([*clauses.get("PATTERN", []), *clauses.get("SUBSET", [])]))
        self.close()
        self.close()

    def match_clause(self, nodes: list[Node], item: Callable[[NodeCursor], None]) -> None:
        self.listed(Placeholder.ROW, NodeCursor(_without_modes(nodes), self.notes.source), item)
        self.emit(COMMA)

    def _measure(self, cursor: NodeCursor) -> None:
        first = cursor.node.index
        self.expression(cursor)
        last = cursor.last
        cursor.expect("AS")
        self.tokens += (AS, name_token((cursor.name(),), first, last))

    def _definition(self, cursor: NodeCursor) -> None:
        cursor.name()
        cursor.expect("AS")
        self.condition(cursor)

    def condition(self, cursor: NodeCursor) -> None:
        start, first = len(self.tokens), cursor.node.index
        self.expression(cursor)
        self.wrap(start, Placeholder.CONDITION, first, cursor.last)
        self.close()


def match_clauses(inner: NodeCursor) -> Clauses:
    clauses: Clauses = {}
    while not inner.done:
        key = inner.next().key
        inner.take("BY")
        nodes = clauses[key] = []
        # Most of these words are not reserved, so one that stands where a name must come is a name.
        while not inner.done and not (inner.key in _MATCH_CLAUSES and _may_end_clause(key, nodes)):
            nodes.append(inner.next())
    return clauses


def _may_end_clause(clause: str, nodes: list[Node]) -> bool:
    if not nodes:
        return clause in ("INITIAL", "SEEK")
    return clause != "DEFINE" and nodes[-1].key not in ("AS", ",", ".")


def _without_modes(nodes: list[Node]) -> list[Node]:
    """Drop RUNNING and FINAL from before calls."""
    kept = []
    for at, node in enumerate(nodes):
        ahead = nodes[at + 1 : at + 3]
        if node.key in ("RUNNING", "FINAL") and len(ahead) == 2 and ahead[0].name and ahead[1].key == "(":
            continue
        kept.append(node.holding(_without_modes(node.items)) if node.items else node)
    return kept


def _pattern_variables(nodes: list[Node]) -> Iterator[str]:
    for node in nodes:
        if node.name is not None:
            yield node.name
        yield from _pattern_variables(node.items)
