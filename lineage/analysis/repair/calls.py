"""Calls: their arguments, and the standard's wordy functions."""

from __future__ import annotations

from lineage.analysis.repair.expressions import ExpressionRepair, holds_query
from lineage.analysis.repair.keywords import words
from lineage.analysis.repair.output import COMMA
from lineage.analysis.repair.placeholders import Placeholder, WrittenArgument, WrittenCall, function_token
from lineage.analysis.tokens import PARAMETER, STRING, NodeCursor
from lineage.analysis.types import read_type

# Functions with words between their arguments, and the words that may come before the first.
_WORDY = {
    **dict.fromkeys(
        words(
            """extract json json_array json_arrayagg json_exists json_object json_objectagg json_query json_scalar
            json_serialize json_table json_value listagg normalize overlay position substring treat xmlattributes
            xmlconcat xmlexists xmlforest xmlnamespaces xmlroot xmltable"""
        ),
        frozenset[str](),
    ),
    "trim": words("BOTH LEADING TRAILING FROM"),
    "xmlelement": words("NAME"),
    "xmlpi": words("NAME"),
    "xmlparse": words("DOCUMENT CONTENT"),
    "xmlserialize": words("DOCUMENT CONTENT"),
}
# In those functions, another argument follows each of these.
_SEPARATORS = words(", : DEFAULT FOR FROM PASSING PLACING SIMILAR VALUE")
_TRIMS = {"LEADING": "ltrim", "TRAILING": "rtrim"}


class CallRepair(ExpressionRepair):
    def call(self, cursor: NodeCursor, name: list[str]) -> None:
        """Write a call. The keys and conditions of an aggregate become further arguments."""
        is_query = holds_query(cursor.node)
        written = self.notes.calls[cursor.node.index] = WrittenCall(cursor.node, [])
        inner = cursor.group()
        wordy = name[0] if len(name) == 1 and name[0] in _WORDY else None
        if wordy == "trim" and not self.trino:
            name = [_TRIMS.get(inner.key, "btrim")]
        self.emit(function_token(name, written.brackets.index))
        self.open()
        if is_query:
            self.subquery(NodeCursor(inner.until(("FORMAT", "RETURNING")), inner.source) if wordy else inner)
            self.emit(COMMA)
        elif wordy:
            self.wordy_arguments(inner, wordy)
        else:
            self._arguments(inner, written.arguments)
        self._aggregate_clauses(cursor)
        self.close()
        self.over(cursor)

    def method(self, cursor: NodeCursor) -> None:
        self.names([cursor.name()])
        self._arguments(cursor.group(), [])

    def _arguments(self, inner: NodeCursor, written: list[WrittenArgument]) -> None:
        if not (inner.take("*") or inner.done):
            _skip_quantifier(inner)
            self.each(inner, lambda cursor: written.append(self._argument(cursor)))
            self.emit(COMMA)
            self.sort_keys(inner)
        inner.finish()

    def _argument(self, cursor: NodeCursor) -> WrittenArgument:
        is_variadic = not self.trino and cursor.take("VARIADIC")
        name, following = None, cursor.peek()
        if following in ("=>", ":="):
            name = cursor.node.name
            cursor.skip(2)
        start = cursor.at
        if following == "->" and self.trino:
            self._lambda(cursor)
        else:
            self.expression(cursor)
        return WrittenArgument(cursor.nodes[start : cursor.at], name, is_variadic)

    def _lambda(self, cursor: NodeCursor) -> None:
        self.open(Placeholder.LAMBDA)
        self.names(cursor.group().names() if cursor.key == "(" else [cursor.name()])
        cursor.expect("->")
        self._argument(cursor)
        self.close()

    def wordy_arguments(self, inner: NodeCursor, function: str) -> None:
        """Write the expressions among the arguments, each with a comma after it, and leave out the words."""
        self._skip_opening(inner, function)
        if function == "position" and inner.has("IN"):  # this IN is no operator
            self.wordy_arguments(NodeCursor(inner.until(("IN",)), inner.source), function)
            inner.next()
        more = not inner.done and inner.key != "RETURNING"
        while more:
            if function == "json_object" and self.trino and _at_key_word(inner):
                inner.next()
            elif function == "xmlnamespaces":
                inner.take("DEFAULT")
            self.expression(inner)
            self.emit(COMMA)
            more = function != "normalize" and self._skip_to_argument(inner, function)

    def _skip_opening(self, inner: NodeCursor, function: str) -> None:
        _skip_quantifier(inner)
        while word := inner.take_any(_WORDY[function]):
            if word == "NAME":
                inner.next()
                inner.take(",")
            if word != "BOTH" and word not in _TRIMS:
                break
        if function == "extract" and inner.peek() == "FROM":
            inner.skip(2)

    def _skip_to_argument(self, inner: NodeCursor, function: str) -> bool:
        while not inner.done:
            if inner.key == "ORDER" and inner.peek() == "BY":
                self.sort_keys(inner)
                continue
            key = inner.next().key
            if key == "RETURNING" or (key == "AS" and function in ("treat", "xmlserialize")):
                read_type(inner)
            elif key == "AS" or key == "BY":
                inner.next()
            elif key == "," and function == "xmlroot":
                if inner.take("VERSION") and not inner.take("NO", "VALUE"):
                    return True
            elif key in _SEPARATORS and not inner.done:
                _ = inner.take("BY", "REF") or inner.take("BY", "VALUE")
                return True
        return False

    def _aggregate_clauses(self, cursor: NodeCursor) -> None:
        if cursor.take("WITHIN", "GROUP"):
            inner = cursor.group()
            self.sort_keys(inner)
            inner.finish()
        if cursor.key == "FILTER" and cursor.peek() == "(":
            cursor.next()
            inner = cursor.group()
            inner.expect("WHERE")
            self.expression(inner)
            inner.finish()

    def sort_keys(self, cursor: NodeCursor) -> None:
        if cursor.take("ORDER", "BY"):
            self.each(cursor, self.sort_key)
            self.emit(COMMA)

    def sort_key(self, cursor: NodeCursor) -> None:
        self.expression(cursor)
        if cursor.take("USING"):
            cursor.take("OPERATOR")
            cursor.next()
        cursor.take_any(("ASC", "DESC"))
        if cursor.take("NULLS"):
            cursor.next()


def _at_key_word(cursor: NodeCursor) -> bool:
    """Tell `KEY 'k' VALUE v` from the column in `key VALUE v` and in `'k' VALUE key || 'x'`."""
    starts_member = not cursor.at or cursor.nodes[cursor.at - 1].key == ","
    starts_operand = cursor.peek() in (STRING, PARAMETER, "(") or cursor.peek_name() is not None
    is_column = cursor.peek() == "VALUE" and (cursor.peek(2) != "VALUE" or cursor.peek(3) in ("", ","))
    return cursor.key == "KEY" and starts_member and starts_operand and not is_column


def _skip_quantifier(cursor: NodeCursor) -> None:
    if cursor.key == "DISTINCT" or (cursor.key == "ALL" and cursor.peek() not in (",", "")):
        cursor.next()
