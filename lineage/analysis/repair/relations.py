"""The FROM clause."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from lineage.analysis.errors import MAX_DEPTH, too_deep
from lineage.analysis.repair.expressions import holds_query
from lineage.analysis.repair.keywords import CLAUSES, SOFT_CLAUSES, words
from lineage.analysis.repair.output import AS, COMMA, NULL
from lineage.analysis.repair.placeholders import Placeholder, WrittenArgument, WrittenCall, function_token, name_token
from lineage.analysis.repair.reshaping import ReshapingRepair
from lineage.analysis.repair.windows import match_clauses
from lineage.analysis.tokens import NodeCursor
from lineage.analysis.types import read_type

_JOIN_WORDS = words("CROSS FULL INNER JOIN LEFT NATURAL OUTER RIGHT")
_AFTER_ALIAS = _JOIN_WORDS | CLAUSES | {",", "", "USING"}


class _DeclaredColumn(NamedTuple):
    name: str
    is_ordinality: bool


class RelationRepair(ReshapingRepair):
    def at_clause(self, cursor: NodeCursor) -> bool:
        """Whether the next word starts a clause, and so is no alias."""
        key = cursor.key
        if key in SOFT_CLAUSES and self.trino:
            return key != "RETURNING" and cursor.peek() not in _AFTER_ALIAS
        return key in SOFT_CLAUSES or (key in CLAUSES and key in self.reserved)

    def from_list(self, cursor: NodeCursor) -> None:
        self.each(cursor, self._joined_table)

    def joined(self, write: Callable[[], None]) -> None:
        """Write joins in brackets. sqlglot loses some of them unless they are the FROM of a SELECT."""
        self.open()
        self.words("SELECT")
        self.open(Placeholder.JOINED)
        self.close()
        self.words("FROM")
        write()
        self.close()

    def _joined_table(self, cursor: NodeCursor) -> None:
        self._relation(cursor)
        unqualified = 0  # joins that still wait for their ON or USING, as two do in `a JOIN b JOIN c ON x ON y`
        while True:
            if cursor.key in _JOIN_WORDS:
                unqualified += self._join(cursor)
                if unqualified > MAX_DEPTH:
                    raise too_deep()
            elif unqualified:
                self._qualification(cursor)
                unqualified -= 1
            else:
                return

    def _join(self, cursor: NodeCursor) -> bool:
        kind = [node.key for node in cursor.until(("JOIN",))]
        if not _JOIN_WORDS.issuperset(kind):
            raise cursor.unexpected()
        cursor.expect("JOIN")
        self.words(*kind, "JOIN")
        self._relation(cursor)
        return "CROSS" not in kind and "NATURAL" not in kind

    def _qualification(self, cursor: NodeCursor) -> None:
        if not cursor.take("USING"):
            cursor.expect("ON")
            self.words("ON")
            self.condition(cursor)
            return
        self.words("USING")
        self.open()
        self.names(cursor.group().names())
        if cursor.take("AS"):
            self.emit(name_token(("", cursor.name())))  # the alias, told from a column by its two parts
        self.close()

    def _relation(self, cursor: NodeCursor) -> None:
        start = len(self.tokens)
        lateral = cursor.key == "LATERAL" and (not self.trino or cursor.peek() == "(") and cursor.take("LATERAL")
        if self.at_nearest(cursor):
            cursor.next()
            self.nearest(cursor.group(), self._bracketed_join)
        elif cursor.key != "(":
            self._named_relation(cursor)
        elif lateral:
            self.open(Placeholder.LATERAL)
            self.subquery(cursor.group())
            self.close()
        elif holds_query(cursor.node):
            self.subquery(cursor.group())
        else:
            self._bracketed_join(cursor.group())
        self.alias(cursor)
        if cursor.key == "MATCH_RECOGNIZE" and cursor.peek() == "(":
            self._match_recognize(start, cursor)
        if cursor.take("TABLESAMPLE"):
            self._sample(start, cursor)
        while self.at_pivot(cursor):
            cursor.next()
            self._enclose(start, Placeholder.PIVOT)
            self.pivot_arguments(cursor.group())
            self.close()
            self.alias(cursor)
            if cursor.take("TABLESAMPLE"):
                self._sample(start, cursor)

    def _enclose(self, start: int, placeholder: Placeholder) -> None:
        """Make the relation that was written since `start` the first argument of a placeholder, which is left open."""
        relation = self.tokens[start:]
        del self.tokens[start:]
        self.open(placeholder)
        self.joined(lambda: self.tokens.extend(relation))

    def _sample(self, start: int, cursor: NodeCursor) -> None:
        self._enclose(start, Placeholder.SAMPLED)
        cursor.qualified_name()
        self.emit(COMMA)
        self.listed(Placeholder.ROW, cursor.group(), self.expression)
        if cursor.take("REPEATABLE"):
            self.emit(COMMA)
            self.listed(Placeholder.ROW, cursor.group(), self.expression)
        self.close()

    def _bracketed_join(self, inner: NodeCursor) -> None:
        self.joined(lambda: self._joined_table(inner))
        inner.finish()

    def _named_relation(self, cursor: NodeCursor) -> None:
        if cursor.take("ROWS", "FROM"):
            self._functions(cursor, cursor.group())
        elif self.trino and cursor.take("TABLE"):
            self._table_function(cursor.group())
        elif self._at_function(cursor):
            self._functions(cursor, None)
        else:
            self.table_name(cursor)
            if cursor.take("FOR", "VERSION", "AS", "OF") or cursor.take("FOR", "TIMESTAMP", "AS", "OF"):
                end = len(self.tokens)
                self.expression(cursor)  # Trino takes only a constant here.
                del self.tokens[end:]
                self.wrap(end - 1, Placeholder.PAST)
                self.close()

    def _at_function(self, cursor: NodeCursor) -> bool:
        ahead = 1
        while cursor.peek(ahead) == ".":
            ahead += 2
        return cursor.key != "ONLY" and (cursor.peek(ahead) == "(" or cursor.key in self.niladic)

    def table_name(self, cursor: NodeCursor) -> Sequence[str]:
        only = not self.trino and cursor.take("ONLY")
        if cursor.key in self.reserved:
            raise cursor.unexpected()
        name = (cursor.group() if only and cursor.key == "(" else cursor).qualified_name()
        self.emit(name_token(name))
        cursor.take("*")
        return name

    def alias(self, cursor: NodeCursor, *, unless: str = "") -> None:
        explicit = cursor.take("AS")
        if explicit and cursor.key == "(":
            name = ""  # `json_to_record(j) AS (a int)` names the columns alone
        elif explicit or (self._at_alias(cursor) and cursor.key != unless):
            name = cursor.name()
        else:
            return
        self.tokens += (AS, name_token((name,)))
        if cursor.key == "(":
            self.column_list(cursor.group())

    def _at_alias(self, cursor: NodeCursor) -> bool:
        key = cursor.key
        if cursor.node.name is None or key in self.reserved or self.at_clause(cursor):
            return False
        return key not in ("TABLESAMPLE", "MATCH_RECOGNIZE") and not self.at_pivot(cursor)

    def column_list(self, inner: NodeCursor) -> None:
        """Write the names in `(a, b)`, `(a int, b text)` or `(a[1], b.c)`.

        Trino has only the first form. So there, a clause that is not known is never taken for an alias with columns.
        """
        self.open()
        self.names(inner.names() if self.trino else (column.name() for column in inner.split()))
        inner.finish()
        self.close()

    def _functions(self, cursor: NodeCursor, several: NodeCursor | None) -> None:
        self.open(Placeholder.FUNCTIONS)
        if several:
            self.each(several, self._defined_function)
            several.finish()
        else:
            self._function(cursor)
        if cursor.take("WITH", "ORDINALITY"):
            self.emit(COMMA)
            self.open(Placeholder.ORDINALITY)
            self.close()
        self.close()

    def _defined_function(self, cursor: NodeCursor) -> None:
        start = len(self.tokens)
        self._function(cursor)
        if cursor.take("AS"):
            self.wrap(start, Placeholder.DEFINED)
            self.names(column.name() for column in cursor.group().split())
            self.close()

    def _function(self, cursor: NodeCursor) -> None:
        if cursor.key in ("JSON_TABLE", "XMLTABLE"):
            self._document_table(cursor.name(), cursor.group())
        else:
            self.primary(cursor)

    def _document_table(self, function: str, inner: NodeCursor) -> None:
        """JSON_TABLE or XMLTABLE: a function of every expression in it, with the columns that it declares."""
        self.open(Placeholder.DEFINED)
        self.emit(function_token((function,)))
        self.open()
        self.wordy_arguments(NodeCursor(inner.until(("COLUMNS",)), inner.source), function)
        inner.expect("COLUMNS")
        columns = list(self._declared_columns(inner.group() if function == "json_table" else inner))
        self.close()
        for name, is_ordinality in columns:
            self.emit(COMMA)
            self.emit(name_token((name,)))
            if is_ordinality:
                self.wrap(len(self.tokens) - 1, Placeholder.ORDINALITY)
                self.close()
        self.close()

    def _declared_columns(self, inner: NodeCursor) -> Iterator[_DeclaredColumn]:
        nested = []
        for column in inner.split():
            if column.key == "NESTED" and column.has("COLUMNS"):
                column.until(("COLUMNS",))
                column.next()
                nested.append(column.group())
                continue
            name = column.name()
            is_ordinality = column.take("FOR", "ORDINALITY")
            yield _DeclaredColumn(name, is_ordinality)
            if not is_ordinality:
                self._column_options(column)
        for group in nested:
            yield from self._declared_columns(group)

    def _column_options(self, column: NodeCursor) -> None:
        read_type(column)
        while not column.done:
            if column.next().key in ("PATH", "DEFAULT"):
                self.expression(column)
                self.emit(COMMA)

    def _table_function(self, inner: NodeCursor) -> None:
        """Trino's `TABLE(name(argument, ...))`."""
        self.open(Placeholder.TABLE_FUNCTION)
        name = inner.qualified_name()
        written = self.notes.calls[inner.node.index] = WrittenCall(inner.node, [])
        self.emit(name_token(name, inner.node.index, inner.node.index))
        for argument in inner.group().split():
            self.emit(COMMA)
            if argument.peek() == "=>":
                argument.skip(2)
            written.arguments.append(WrittenArgument(argument.nodes[argument.at :]))
            if argument.take("TABLE"):
                self._table_argument(argument)
            elif argument.take("DESCRIPTOR"):
                self.open(Placeholder.DEFINED)
                self.names(column.name() for column in argument.group().split())
                self.close()
            else:
                self.expression(argument)
        self.close()

    def _table_argument(self, argument: NodeCursor) -> None:
        """Only a connector's own functions take the PARTITION BY and ORDER BY that may follow, and those are gaps."""

        def table() -> None:
            (self.subquery if holds_query(argument.node) else self._bracketed_join)(argument.group())
            if argument.peek() not in ("BY", "WHEN") and argument.key != "COPARTITION":
                self.alias(argument)

        self.joined(table)

    def _match_recognize(self, start: int, cursor: NodeCursor) -> None:
        cursor.next()
        clauses = match_clauses(cursor.group())
        self._enclose(start, Placeholder.MATCH)
        self.emit(COMMA)
        self.match_clause(clauses.get("PARTITION", []), self.expression)
        self.match_clause(clauses.get("ORDER", []), self.sort_key)
        self.row_pattern(clauses)
        if "ALL" in clauses:
            self.tokens += (COMMA, NULL)
        self.close()
        self.alias(cursor)
