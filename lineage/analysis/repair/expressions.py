"""Operators, operands and their suffixes."""

from __future__ import annotations

from abc import ABC, abstractmethod

from sqlglot.tokenizer_core import Token, TokenType

from lineage.analysis.errors import MAX_DEPTH, Opaque, too_deep
from lineage.analysis.repair.keywords import (
    CALLABLE,
    NILADIC,
    QUERY_STARTS,
    RESERVED,
    SET_OPERATORS,
    SOFT_CLAUSES,
    words,
)
from lineage.analysis.repair.output import AS, CLOSE, COMMA, NULL, OPEN, RepairOutput
from lineage.analysis.repair.placeholders import STAR, Placeholder, function_token, name_token, placeholder_token
from lineage.analysis.tokens import NUMBER, PARAMETER, STRING, Node, NodeCursor, SqlText
from lineage.analysis.types import read_type, skip_interval_fields

_NATIVE = {
    text: Token(kind, text)
    for text, kind in {
        "+": TokenType.PLUS,
        "-": TokenType.DASH,
        "*": TokenType.STAR,
        "/": TokenType.SLASH,
        "%": TokenType.MOD,
        "^": TokenType.CARET,
        "||": TokenType.DPIPE,
        "=": TokenType.EQ,
        "<>": TokenType.NEQ,
        "!=": TokenType.NEQ,
        "<": TokenType.LT,
        "<=": TokenType.LTE,
        ">": TokenType.GT,
        ">=": TokenType.GTE,
        "AND": TokenType.AND,
        "OR": TokenType.OR,
        "LIKE": TokenType.LIKE,
        "ILIKE": TokenType.ILIKE,
        "BETWEEN": TokenType.BETWEEN,
    }.items()
}
_OPERATOR_CHARACTERS = frozenset("+-*/<>=~!@#%^&|`?")
_NEGATABLE = words("BETWEEN ILIKE IN LIKE SIMILAR")
_INFIX_WORDS = _NEGATABLE | words("AND AT ESCAPE IS ISNULL NOT NOTNULL OPERATOR OR OVERLAPS")
_TESTS = words("NULL TRUE FALSE UNKNOWN DOCUMENT NORMALIZED JSON")
_NORMAL_FORMS = words("NFC NFD NFKC NFKD")
_LONG_TYPES = words("BIT CHAR CHARACTER DOUBLE INTERVAL NATIONAL NCHAR TIME TIMESTAMP")
_AFTER_QUERY = SET_OPERATORS | SOFT_CLAUSES | {"ORDER", "FOR"}
_STRING = Token(TokenType.STRING, "")


def holds_query(node: Node) -> bool:
    """Whether brackets hold a query, as `((SELECT 1) LIMIT 1)` does and `((SELECT 1) + 1)` does not."""
    while node.key == "(" and node.items:
        first, *rest = node.items[:2]
        if first.key != "(":
            return first.key in QUERY_STARTS and (first.key != "VALUES" or _starts_rows(rest))
        if rest:
            return rest[0].key in _AFTER_QUERY
        node = first
    return False


def _starts_rows(following: list[Node]) -> bool:
    """PostgreSQL lets a column be called `values`."""
    return bool(following) and following[0].key not in (",", ".", "[", "::", "=", "IS")


class ExpressionRepair(RepairOutput, ABC):
    def __init__(self, source: SqlText) -> None:
        super().__init__(source)
        self.reserved = RESERVED[source.dialect]
        self.niladic = NILADIC[source.dialect]
        self._open_cases = 0

    @abstractmethod
    def subquery(self, inner: NodeCursor) -> None: ...

    @abstractmethod
    def call(self, cursor: NodeCursor, name: list[str]) -> None: ...

    @abstractmethod
    def method(self, cursor: NodeCursor) -> None: ...

    @abstractmethod
    def over(self, cursor: NodeCursor) -> None: ...

    def expression(self, cursor: NodeCursor) -> None:
        """Write one expression, and stop at the first token that cannot continue it."""
        operator: str | None = "AND"
        while operator:
            self._prefixes(cursor, outermost=operator in ("AND", "OR"))
            start = len(self.tokens)
            self.primary(cursor)
            self._suffixes(start, cursor)
            operator = self._infix(start, cursor)

    def aliased(self, cursor: NodeCursor) -> None:
        """An expression with the alias that it may have, which is otherwise empty. The alias has the text's span."""
        first = cursor.node.index
        self.expression(cursor)
        last = cursor.last
        name = cursor.name() if cursor.take("AS") or cursor.node.name is not None else ""
        self.tokens += (AS, name_token((name,), first, last))

    def _prefixes(self, cursor: NodeCursor, *, outermost: bool) -> None:
        """Of `NOT NOT - a`, write only the first prefix, and only where it may be the expression's outermost operator.

        That operator names the transformation. The others add no input, and sqlglot would recurse on each of them.
        """
        while (key := cursor.key) == "NOT" or key[:1] in _OPERATOR_CHARACTERS or self._at_named_operator(cursor):
            if key == "*":
                raise cursor.unexpected()
            first = cursor.node.index
            cursor.skip(2 if key == "OPERATOR" else 1)
            if outermost and key == "NOT":
                self.words("NOT")
            elif outermost and key == "-":
                self.emit(_NATIVE[key])
            elif outermost:
                self._operator(first, cursor.last, "||")
            elif key != "NOT":
                self.notes.inner_prefixes.add(key)
            outermost = False

    def _at_named_operator(self, cursor: NodeCursor) -> bool:
        return cursor.key == "OPERATOR" and cursor.peek() == "(" and not self.trino

    def _operator(self, first: int, last: int, native: str) -> None:
        self.tokens += (placeholder_token(Placeholder.OPERATOR, first, last), OPEN, CLOSE, _NATIVE[native])

    def _stand_in(self, first: int, cursor: NodeCursor, native: str) -> str:
        """Write an operator that sqlglot lacks with one that binds as tightly: `a @> b` as `a || #operator() || b`."""
        self.emit(_NATIVE[native])
        self._operator(first, cursor.last, native)
        return native

    def _infix(self, start: int, cursor: NodeCursor) -> str | None:
        """Write any tests that follow an operand, and then the operator that needs another operand, if there is one."""
        while True:
            key, first = cursor.key, cursor.node.index
            if key[:1] in _OPERATOR_CHARACTERS and key != "=>":
                cursor.next()
                if key not in _NATIVE:
                    return self._stand_in(first, cursor, "||")
                self.emit(_NATIVE[key])
                return key
            if self.trino and _take_match(cursor):
                return self._stand_in(first, cursor, "||")
            if key not in _INFIX_WORDS:
                return None
            if self._test(cursor):
                self._suffixes(start, cursor)
            elif cursor.peek() in (",", "", "FROM"):
                return None  # PostgreSQL lets most keywords name an output without AS.
            elif key == "NOT" and cursor.peek() in _NEGATABLE:
                self.words(cursor.next().key)
            else:
                return self._word_operator(cursor)

    def _word_operator(self, cursor: NodeCursor) -> str | None:
        key, first = cursor.key, cursor.node.index
        if key in _NATIVE:
            self.emit(_NATIVE[cursor.next().key])
            if key == "BETWEEN":
                cursor.take_any(("SYMMETRIC", "ASYMMETRIC"))
        elif cursor.take("IS", "DISTINCT", "FROM"):
            self.words("IS", "DISTINCT", "FROM")
        elif cursor.take("IS", "NOT", "DISTINCT", "FROM"):
            self.words("IS", "NOT", "DISTINCT", "FROM")
        elif cursor.take("SIMILAR", "TO"):
            self.words("SIMILAR TO")
        elif cursor.take("AT", "TIME", "ZONE"):
            return self._stand_in(first, cursor, "^")
        elif self._at_named_operator(cursor) and cursor.nodes[cursor.at + 1].items[-1].key == "=":
            cursor.skip(2)
            self.emit(_NATIVE["="])
        elif cursor.take("OPERATOR", "(") or cursor.take_any(("ESCAPE", "OVERLAPS")):
            return self._stand_in(first, cursor, "||")
        else:
            return None
        return key

    def _test(self, cursor: NodeCursor) -> bool:
        """Write a postfix operator, if one is next."""
        first = cursor.node.index
        if cursor.key == "IN" and cursor.peek() == "(":
            self.words(cursor.next().key)
            self._in_list(cursor.next())
        elif cursor.take("AT", "LOCAL") or _skip_is_normalized(cursor):
            self._stand_in(first, cursor, "^")
            self.emit(NULL)
        elif cursor.take_any(("ISNULL", "NOTNULL") if not self.trino else ()) or _skip_is_test(cursor):
            self.words("IS", "NULL")
        else:
            return False
        return True

    def _in_list(self, node: Node) -> None:
        inner = NodeCursor(node.items, self.notes.source)
        if holds_query(node):
            self.subquery(inner)
        else:
            self.listed(None, inner.without_repeats(), self.expression)

    def _suffixes(self, start: int, cursor: NodeCursor) -> None:
        """Apply casts, subscripts, fields and collations to all that was written since `start`."""
        while (key := cursor.key) in ("::", "[", ".") or (key == "COLLATE" and cursor.peek_name()):
            node = cursor.next()
            if key == "COLLATE":
                cursor.qualified_name()
                self.wrap(start, Placeholder.COLLATE)
                self.close()
            elif key == "." and self.trino and cursor.peek() == "(":
                self.wrap(start, Placeholder.METHOD)
                self.method(cursor)
                self.close()
            elif key == "::":
                self._cast(start, node, cursor)
            elif key == "[":
                self._subscript(start, NodeCursor(node.items, cursor.source))
            else:
                self.wrap(start, Placeholder.FIELD)
                self.emit(name_token((STAR if cursor.take("*") else cursor.name(),)))
                self.close()

    def _cast(self, start: int, node: Node, cursor: NodeCursor) -> None:
        self.notes.casts[node.index] = read_type(cursor)
        self.wrap(start, Placeholder.CAST, node.index, node.index)
        self.close()

    def _subscript(self, start: int, inner: NodeCursor) -> None:
        self.wrap(start, Placeholder.SLICE if inner.has(":") else Placeholder.SUBSCRIPT)
        self.bounds(inner)
        self.close()

    def bounds(self, inner: NodeCursor) -> None:
        while not inner.done:
            if not inner.take(":"):
                self.expression(inner)
                self.emit(COMMA)

    def primary(self, cursor: NodeCursor) -> None:
        key = cursor.key
        if cursor.node.name is not None:
            self._named(cursor)
        elif key == NUMBER:
            self.emit(Token(TokenType.NUMBER, cursor.next().text))
        elif key == STRING:
            first = cursor.node.index
            _skip_string(cursor)
            self.emit(Token(TokenType.STRING, "", start=first, end=cursor.last))
        elif key == PARAMETER:
            cursor.next()
            self.emit(NULL)
        elif key == "(":
            self._bracketed(cursor)
        elif key == "[":
            self.listed(Placeholder.ARRAY, cursor.group("["), self.expression)
        else:
            raise cursor.unexpected()

    def _bracketed(self, cursor: NodeCursor) -> None:
        is_query = holds_query(cursor.node)
        inner = cursor.group()
        if is_query:
            self.subquery(inner)
        elif inner.done:
            raise cursor.unexpected()
        else:
            self.listed(Placeholder.ROW if inner.has(",") else None, inner, self.expression)

    def _named(self, cursor: NodeCursor) -> None:
        key, following = cursor.key, cursor.peek()
        if key == "CASE":
            self._case(cursor)
        elif not self.trino and cursor.take("DEFAULT"):
            self.open(Placeholder.DEFAULT)
            self.close()
        elif key in ("NULL", "TRUE", "FALSE"):
            cursor.next()
            self.emit(NULL)
        elif following in ("(", "[") and self._constructor(cursor):
            pass
        elif key == "COLLATION" and cursor.take("COLLATION", "FOR"):
            self.call(cursor, ["pg_collation_for"])
        elif key in self.niladic and following != "(":
            self.tokens += (function_token((cursor.name(),)), OPEN, CLOSE)
        elif key in self.reserved and not (key in CALLABLE and following == "("):
            raise cursor.unexpected()
        elif not (key in _LONG_TYPES and self._typed_literal(cursor)):
            self._column_or_call(cursor)

    def _column_or_call(self, cursor: NodeCursor) -> None:
        at, first = cursor.at, cursor.node.index
        name = cursor.qualified_name()
        if self.trino and cursor.key == "::" and cursor.peek(2) == "(":  # a type's static method: `date::parse(a)`
            cursor.next()
            self.call(cursor, [f"{name[-1]}::{cursor.name()}"])
        elif cursor.key == STRING or (cursor.key == "(" and cursor.peek() == STRING):
            cursor.seek(at)
            if not self._typed_literal(cursor):
                raise cursor.unexpected()
        elif cursor.key == "(":
            self.call(cursor, name)
        elif self.trino and cursor.key == "OVER" and cursor.peek() not in (",", "FROM", ""):
            self.open(Placeholder.MEASURE)
            self.names(name)
            self.close()
            self.over(cursor)
        else:
            if cursor.key == "." and cursor.take(".", "*"):
                name.append(STAR)
            self.emit(name_token(name, first, cursor.last))

    def _typed_literal(self, cursor: NodeCursor) -> bool:
        """Write `date '2024-01-01'` or `interval '1' day` as a cast, if one is next."""
        at, position = cursor.at, cursor.node.index
        try:
            data_type = read_type(cursor)
        except Opaque:
            data_type = None
        if self.trino and cursor.peek() == STRING and data_type and data_type.name == "interval":
            cursor.take_any(("+", "-"))
        if data_type is None or cursor.key != STRING:
            cursor.seek(at)
            return False
        _skip_string(cursor)
        if data_type.name == "interval":
            skip_interval_fields(cursor)
        self.notes.casts[position] = data_type
        self.tokens += (placeholder_token(Placeholder.CAST, position, position), OPEN, _STRING, CLOSE)
        return True

    def _constructor(self, cursor: NodeCursor) -> bool:
        """Write a keyword and its brackets, if they are no ordinary call."""
        key = cursor.key
        if key == "ARRAY" and cursor.peek() == "[":
            cursor.next()
            self.listed(Placeholder.ARRAY, cursor.group("[").without_repeats(), self.expression)
        elif cursor.peek() == "[":
            return False
        elif key in ("ARRAY", "EXISTS"):
            self.open(Placeholder.ARRAY if cursor.next().key == "ARRAY" else Placeholder.EXISTS)
            self.subquery(cursor.group())
            self.close()
        elif key == "ROW":
            cursor.next()
            self.listed(Placeholder.ROW, cursor.group(), self.aliased if self.trino else self.expression)
        elif key == "UNIQUE" and self.trino and holds_query(cursor.nodes[cursor.at + 1]):
            self.open()
            self._operator(cursor.next().index, cursor.last, "||")
            self.subquery(cursor.group())
            self.close()
        elif key == "CAST" or (key == "TRY_CAST" and self.trino):
            start, node, inner = len(self.tokens), cursor.next(), cursor.group()
            self.expression(inner)
            inner.expect("AS")
            self._cast(start, node, inner)
            inner.finish()
        else:
            return False
        return True

    def _case(self, cursor: NodeCursor) -> None:
        self._open_cases += 1
        if self._open_cases > MAX_DEPTH:
            raise too_deep()
        self.words(cursor.next().key)
        if cursor.key != "WHEN":
            self.expression(cursor)
        while word := cursor.take_any(("WHEN", "THEN", "ELSE")):
            self.words(word)
            if word == "WHEN" and self.trino and _at_predicate(cursor):  # `CASE x WHEN BETWEEN a AND b THEN ...`
                self.emit(NULL)
                if not self._infix(len(self.tokens) - 1, cursor):
                    continue
            self.expression(cursor)
        cursor.expect("END")
        self.words("END")
        self._open_cases -= 1


def _at_predicate(cursor: NodeCursor) -> bool:
    key = cursor.peek() if cursor.key == "NOT" else cursor.key
    return key in ("BETWEEN", "IN", "IS", "LIKE", "=", "<>", "!=", "<", "<=", ">", ">=")


def _take_match(cursor: NodeCursor) -> bool:
    """Step over the words in `(a, b) MATCH UNIQUE FULL (query)`. Without the query, `match` is an alias."""
    at = cursor.at
    if cursor.take("MATCH"):
        cursor.take("UNIQUE")
        cursor.take_any(("SIMPLE", "PARTIAL", "FULL"))
        if holds_query(cursor.node):
            return True
        cursor.seek(at)
    return False


def _skip_string(cursor: NodeCursor) -> None:
    while cursor.take(STRING):
        cursor.take("UESCAPE")


def _skip_is_normalized(cursor: NodeCursor) -> bool:
    """PostgreSQL names this test after the function that it calls."""
    return cursor.take("IS", "NORMALIZED") or any(cursor.take("IS", form, "NORMALIZED") for form in _NORMAL_FORMS)


def _skip_is_test(cursor: NodeCursor) -> bool:
    """Step over `IS [NOT] NULL`, `IS JSON OBJECT WITH UNIQUE KEYS` and their kind."""
    at = cursor.at
    if cursor.take("IS"):
        cursor.take("NOT")
        cursor.take_any(_NORMAL_FORMS)
        test = cursor.take_any(_TESTS)
        if test == "JSON":
            cursor.take_any(("VALUE", "SCALAR", "ARRAY", "OBJECT"))
            if cursor.take("WITH", "UNIQUE") or cursor.take("WITHOUT", "UNIQUE"):
                cursor.take("KEYS")
        if test:
            return True
    cursor.seek(at)
    return False
