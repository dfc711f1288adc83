"""Trino's PIVOT and NEAREST, which make a relation of another one."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable

from lineage.analysis.repair.output import COMMA
from lineage.analysis.repair.placeholders import Placeholder
from lineage.analysis.repair.windows import WindowRepair
from lineage.analysis.tokens import NodeCursor


class ReshapingRepair(WindowRepair):
    @abstractmethod
    def group_by(self, cursor: NodeCursor) -> None: ...

    def at_pivot(self, cursor: NodeCursor) -> bool:
        """The word is not reserved: in `FROM t pivot (a, b)` it is an alias."""
        if not (self.trino and cursor.key == "PIVOT" and cursor.peek() == "("):
            return False
        return any(node.key == "FOR" for node in cursor.nodes[cursor.at + 1].items)

    def pivot_arguments(self, inner: NodeCursor) -> None:
        """Write all that follows the input among the arguments of Placeholder.PIVOT."""
        self.emit(COMMA)
        self.listed(Placeholder.ROW, NodeCursor(inner.until(("FOR",)), inner.source), self.aliased)
        inner.expect("FOR")
        self.emit(COMMA)
        self.listed(Placeholder.ROW, NodeCursor(inner.until(("IN",)), inner.source), self.expression)
        inner.expect("IN")
        self.emit(COMMA)
        self.listed(Placeholder.ROW, inner.group(), self.aliased)
        if inner.take("GROUP", "BY"):
            self.emit(COMMA)
            self.group_by(inner)
        inner.finish()

    def at_nearest(self, cursor: NodeCursor) -> bool:
        if not (self.trino and cursor.key == "NEAREST" and cursor.peek() == "("):
            return False
        return [node.key for node in cursor.nodes[cursor.at + 1].items[:1]] == ["FROM"]

    def nearest(self, inner: NodeCursor, relation: Callable[[NodeCursor], None]) -> None:
        """MATCH is not reserved either, so it is the last one that starts the clause."""
        places = [at for at, node in enumerate(inner.nodes) if node.key == "MATCH" and inner.nodes[at - 1].key != "."]
        if not places:
            raise inner.unexpected()
        before, match = (NodeCursor(nodes, inner.source) for nodes in (inner.nodes[1 : places[-1]], inner.nodes))
        self.open(Placeholder.NEAREST)
        relation(NodeCursor(before.until(("WHERE",)), inner.source))
        if before.take("WHERE"):
            self.emit(COMMA)
            self.condition(before)
        match.seek(places[-1] + 1)
        self.emit(COMMA)
        self.condition(match)
        before.finish()
        match.finish()
        self.close()
