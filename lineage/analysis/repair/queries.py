"""SELECT, VALUES, TABLE, set operations and WITH."""

from __future__ import annotations

from abc import abstractmethod

from lineage.analysis.errors import Opaque
from lineage.analysis.repair.expressions import holds_query
from lineage.analysis.repair.inline import inline_routines
from lineage.analysis.repair.keywords import QUERY_STARTS, SET_OPERATORS, WRITE_STARTS
from lineage.analysis.repair.output import AS, COMMA
from lineage.analysis.repair.placeholders import STAR, AddedColumn, Placeholder, name_token
from lineage.analysis.repair.relations import RelationRepair
from lineage.analysis.tokens import NUMBER, PARAMETER, NodeCursor

_LOCKS = ("UPDATE", "NO", "SHARE", "KEY", "READ")
_AFTER_ROW = SET_OPERATORS | {",", "", "ORDER", "LIMIT", "OFFSET", "FETCH"}


class QueryRepair(RelationRepair):
    @abstractmethod
    def write(self, cursor: NodeCursor) -> None: ...

    def subquery(self, inner: NodeCursor) -> None:
        while inner.key == "(" and not inner.peek():
            inner = inner.group()
        self.open()
        self.statement(inner)
        self.close()

    def statement(self, cursor: NodeCursor) -> None:
        """Write a query or a write, which must take up the rest of the cursor."""
        if self.trino:
            self._preamble(cursor)
        if cursor.take("WITH"):
            self.words("WITH")
            if cursor.key == "RECURSIVE" and cursor.peek() not in ("AS", "("):
                self.words(cursor.next().key)
            self.each(cursor, self._cte)
        if cursor.key in WRITE_STARTS:
            self.write(cursor)
        else:
            self._query(cursor)
        cursor.finish()

    def _preamble(self, cursor: NodeCursor) -> None:
        """Step over WITH SESSION, and note the routines of WITH FUNCTION, which can hold no query."""
        while cursor.key == "WITH" and cursor.peek() in ("FUNCTION", "SESSION") and cursor.peek(2) not in ("AS", "("):
            start = cursor.at + 1
            cursor.next()
            while not cursor.done and not _at_query(cursor):
                cursor.next()
            self.notes.functions += inline_routines(NodeCursor(cursor.nodes[start : cursor.at], cursor.source))

    def _cte(self, cursor: NodeCursor) -> None:
        position = cursor.node.index
        self.emit(name_token((cursor.name(),), position, position))
        if cursor.key == "(":
            self.column_list(cursor.group())
        cursor.expect("AS")
        self.emit(AS)
        cursor.take("NOT")
        cursor.take("MATERIALIZED")
        self.subquery(cursor.group())
        if cursor.key in ("SEARCH", "CYCLE"):
            self.notes.added_columns[position] = _search_and_cycle(cursor)

    def _query(self, cursor: NodeCursor) -> None:
        self._term(cursor)
        operators, by_name = set(), False
        while operator := cursor.take_any(SET_OPERATORS):
            operators.add(operator)
            quantifier = cursor.take_any(("ALL", "DISTINCT"))
            self.words(operator)
            if quantifier == "ALL" and operator == "UNION":  # Only this compares no rows.
                self.words("ALL")
            corresponds = self.trino and cursor.take("CORRESPONDING")
            (self._corresponding if corresponds else self._term)(cursor)
            by_name |= corresponds
        if by_name and "INTERSECT" in operators and len(operators) > 1:  # The resolver goes from left to right.
            raise Opaque("unsupported_syntax", "CORRESPONDING where INTERSECT meets another operator without brackets")
        if cursor.take("ORDER", "BY"):
            self.words("ORDER BY")
            self.each(cursor, self.sort_key)
        self._limits(cursor)

    def _corresponding(self, cursor: NodeCursor) -> None:
        names = cursor.group().names() if cursor.take("BY") else []
        self.words("SELECT")
        self.open(Placeholder.CORRESPONDING)
        self.open()
        self._term(cursor)
        self.close()
        self.emit(COMMA)
        self.names(names)
        self.close()

    def _term(self, cursor: NodeCursor) -> None:
        if cursor.key == "(":
            self.subquery(cursor.group())
        elif cursor.take("VALUES"):
            self.values(cursor)
        elif cursor.take("TABLE"):
            self.words("SELECT")
            self.emit(name_token((STAR,)))
            self.words("FROM")
            self.table_name(cursor)
        else:
            cursor.expect("SELECT")
            self._select(cursor)

    def values(self, cursor: NodeCursor) -> None:
        self.words("SELECT")
        self.open(Placeholder.VALUES)
        seen = set()
        for _ in cursor.commas():
            may_repeat = cursor.key == "(" and cursor.peek() in (",", "") and not cursor.source.has_literals
            # Rows that differ only in their literals have the same lineage.
            if may_repeat and (outline := cursor.node.outline()) in seen:
                cursor.next()
                continue
            if may_repeat:
                seen.add(outline)
            self._row(cursor)
            self.emit(COMMA)
        self.close()

    def _row(self, cursor: NodeCursor) -> None:
        if self.trino and not _at_listed_row(cursor):
            self.open(Placeholder.SPREAD)
            self.cell(cursor)
            self.close()
        else:
            cursor.take("ROW")
            self.listed(Placeholder.ROW, cursor.group(), self.aliased if self.trino else self.cell)

    def cell(self, cursor: NodeCursor) -> None:
        """Write an expression with an empty alias, whose span lets the resolver quote the expression's text."""
        first = cursor.node.index
        self.expression(cursor)
        self.tokens += (AS, name_token(("",), first, cursor.last))

    def _select(self, cursor: NodeCursor) -> None:
        self.words("SELECT")
        if cursor.take("DISTINCT", "ON"):
            self.words("DISTINCT", "ON")
            self.listed(None, cursor.group(), self.expression)
        elif cursor.peek() not in (",", ".") and not (self.trino and cursor.peek() == "FROM"):
            quantifier = cursor.take_any(("DISTINCT", "ALL"))
            if quantifier == "DISTINCT" and (cursor.source.has_variables or not self.trino):
                self.words("DISTINCT")
        if self.trino or not (cursor.done or self.at_clause(cursor)):
            self.each(cursor, self.target)
        if cursor.take("FROM"):
            self.words("FROM")
            self.from_list(cursor)
        self.where(cursor)
        if cursor.take("GROUP", "BY"):
            self.words("GROUP BY")
            self.group_by(cursor)
        self.where(cursor, "HAVING")
        if cursor.take("WINDOW"):
            self.words("WINDOW")
            self.each(cursor, self._named_window)

    def where(self, cursor: NodeCursor, word: str = "WHERE") -> None:
        if cursor.take(word):
            if cursor.take("CURRENT", "OF"):
                cursor.name()
            else:
                self.words(word)
                self.condition(cursor)

    def target(self, cursor: NodeCursor) -> None:
        """An item of a select list. It is always given an alias, whose span is that of the item's text."""
        first = cursor.node.index
        if cursor.take("*"):
            self.emit(name_token((STAR,)))
            return
        self.expression(cursor)
        last = cursor.last
        names = [""]
        if cursor.take("AS") or (cursor.node.name is not None and not self.at_clause(cursor)):
            names = cursor.group().names() if cursor.key == "(" else [cursor.name()]
        self.tokens += (AS, name_token(names, first, last))

    def group_by(self, cursor: NodeCursor) -> None:
        self.open(Placeholder.GROUPING_SET)
        if cursor.peek() not in (",", ""):
            cursor.take_any(("ALL", "DISTINCT"))
        self.each(cursor, self._grouping_element)
        self.close()

    def _grouping_element(self, cursor: NodeCursor) -> None:
        listed = cursor.key in ("ROLLUP", "CUBE") and cursor.peek() == "(" and cursor.next()
        if listed or cursor.take("GROUPING", "SETS") or (cursor.key == "(" and not cursor.node.items):
            self.listed(Placeholder.GROUPING_SET, cursor.group(), self._grouping_element)
        else:
            self.expression(cursor)

    def _named_window(self, cursor: NodeCursor) -> None:
        self.tokens += (name_token((cursor.name(),)), AS)
        cursor.expect("AS")
        self.window(cursor)

    def _limits(self, cursor: NodeCursor) -> None:
        """Write whatever LIMIT, OFFSET and FETCH compute as one LIMIT, and step over the locking clauses."""
        start = len(self.tokens)
        while word := cursor.take_any(("LIMIT", "OFFSET", "FETCH", "FOR")):
            if word == "FOR":
                _skip_lock(cursor)
                continue
            if word == "FETCH":
                cursor.next()
            if not (cursor.take("ALL") or cursor.key in ("ROW", "ROWS")):
                self._count(cursor)
            cursor.take_any(("ROW", "ROWS"))
            _ = cursor.take("ONLY") or cursor.take("WITH", "TIES")
        counts = self.tokens[start:]
        if counts:
            del self.tokens[start:]
            self.words("LIMIT")
            self.open(Placeholder.ROW)
            self.tokens += counts
            self.close()

    def _count(self, cursor: NodeCursor) -> None:
        if cursor.key in (NUMBER, PARAMETER) and not cursor.peek():
            cursor.next()
        else:
            self.expression(cursor)
            self.emit(COMMA)


def _at_query(cursor: NodeCursor) -> bool:
    """A routine has a WITH of its own in `timestamp WITH TIME ZONE`, and before its properties."""
    return cursor.key in QUERY_STARTS and not (cursor.key == "WITH" and cursor.peek() in ("TIME", "("))


def _at_listed_row(cursor: NodeCursor) -> bool:
    """On Trino a row of VALUES is any expression. Only `ROW(a)` and `(a, b)` list their columns."""
    if cursor.key == "ROW":
        return cursor.peek() == "(" and cursor.peek(2) in _AFTER_ROW
    is_list = cursor.key == "(" and not holds_query(cursor.node) and any(node.key == "," for node in cursor.node.items)
    return is_list and cursor.peek() in _AFTER_ROW


def _skip_lock(cursor: NodeCursor) -> None:
    if cursor.key not in _LOCKS:
        raise cursor.unexpected()
    cursor.until(("LIMIT", "OFFSET", "FETCH", "FOR"))


def _search_and_cycle(cursor: NodeCursor) -> list[AddedColumn]:
    """Read `SEARCH DEPTH FIRST BY id SET position` and `CYCLE id SET seen USING path`."""
    added = []
    if cursor.take("SEARCH"):
        cursor.skip(3)
        keys = cursor.names()
        cursor.expect("SET")
        added.append(AddedColumn(cursor.name(), keys))
    if cursor.take("CYCLE"):
        keys = cursor.names()
        cursor.expect("SET")
        added.append(AddedColumn(cursor.name(), keys))
        cursor.until(("USING",))
        cursor.expect("USING")
        added.append(AddedColumn(cursor.name(), keys))
    return added
