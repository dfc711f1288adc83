"""The constants that an expression may give.

This reads tokens, because the parser's tree keeps no string, and does not tell `IS NULL` from `IS NOT NULL`. It knows a
small part of SQL, and whatever else it meets is not known.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Sequence
from typing import Protocol

from lineage.analysis import constants
from lineage.analysis.constants import ANY, MAX_ALTERNATIVES, NOT_KNOWN, Array, Constant, Constants, Record, Template
from lineage.analysis.errors import Opaque
from lineage.analysis.repair.keywords import QUERY_STARTS, words
from lineage.analysis.tokens import NUMBER, STRING, Node, NodeCursor, SqlText
from lineage.analysis.types import NUMBERS, read_type
from lineage.analysis.values import Value
from lineage.sqltext import string_value

_KEYWORDS: dict[str, Constant] = {"NULL": None, "TRUE": True, "FALSE": False}
_COMPARISONS = words("= <> != < > <= >=")
# With one of these at its own level, an expression has clauses, or an operator whose binding is not known here.
_BEYOND = words(", AS BETWEEN EXCEPT GROUP HAVING INTERSECT LIMIT OFFSET FETCH ORDER UNION WHERE")
_TIGHTER_THAN_CONCATENATION = words("+ - * / % ^ :: . ( [ CASE") | {NUMBER, STRING}
_LOOSER_WORDS = words("ILIKE IN IS ISNULL LIKE NOT NOTNULL OPERATOR SIMILAR")
_TEXT_FUNCTIONS: dict[str, Callable[..., str]] = {"lower": str.lower, "upper": str.upper, "replace": str.replace}


class Surroundings(Protocol):
    def constants_of(self, parts: list[str]) -> Constants:
        """Of a variable."""

    def result_of(self, bracket: Node) -> Constants:
        """Of the call of a user's function."""

    def value_of(self, nodes: list[Node]) -> Value: ...

    def met_masked_literal(self) -> None: ...


def fold(nodes: list[Node], source: SqlText, surroundings: Surroundings) -> Constants:
    """Evaluate once for each combination of the variables' values, so that both `t` in `t || t` are the same."""
    found: list[Constant] = []
    pending: list[dict[Hashable, Constant]] = [{}]
    while pending:
        try:
            found.append(_Evaluation(source, surroundings, pending.pop(), pending).expression(nodes))
        except Opaque:
            return ANY
        if found[-1] is NOT_KNOWN or len(found) + len(pending) > MAX_ALTERNATIVES:
            return ANY
    return constants.one_of(found)


class _Evaluation:
    def __init__(
        self,
        source: SqlText,
        surroundings: Surroundings,
        chosen: dict[Hashable, Constant],
        pending: list[dict[Hashable, Constant]],
    ) -> None:
        self._source = source
        self._surroundings = surroundings
        self._chosen = chosen
        self._pending = pending

    def _choose(self, key: Hashable, alternatives: Constants) -> Constant:
        if key not in self._chosen:
            self._pending += [self._chosen | {key: other} for other in alternatives[1:]]
            self._chosen[key] = alternatives[0] if alternatives else NOT_KNOWN
        return self._chosen[key]

    def expression(self, nodes: list[Node]) -> Constant:
        nodes = _with_cases_grouped(nodes)
        keys = [node.key for node in nodes]
        if not keys or keys[0] in QUERY_STARTS or not _BEYOND.isdisjoint(keys):
            return NOT_KNOWN
        if keys.count("FROM") != keys.count("DISTINCT"):
            return NOT_KNOWN
        if "OR" in keys or "AND" in keys:
            return self._connected(nodes, is_or="OR" in keys)
        if keys[0] == "NOT":
            return constants.negated(self.expression(nodes[1:]))
        if "IS" in keys:
            return self._test(nodes[: keys.index("IS")], NodeCursor(nodes[keys.index("IS") + 1 :], self._source))
        if symbols := [at for at, key in enumerate(keys) if key in _COMPARISONS]:
            return self._comparison(nodes[: symbols[0]], keys[symbols[0]], nodes[symbols[0] + 1 :])
        if keys[-2:] == ["IN", "("]:
            return self._membership(nodes[:-2], nodes[-1])
        return self._concatenation(nodes) if "||" in keys else self._operand(NodeCursor(nodes, self._source))

    def _connected(self, nodes: list[Node], *, is_or: bool) -> Constant:
        truths: list[Constant] = []
        for term in _split(nodes, ("OR" if is_or else "AND",)):
            truth = self.expression(term)
            if truth is NOT_KNOWN and any(node.key == "(" for node in term):
                return NOT_KNOWN  # Whatever follows it, it may call a function that writes.
            truths.append(truth if is_or else constants.negated(truth))
            if truths[-1] is True:
                break
        return constants.any_true(truths) if is_or else constants.negated(constants.any_true(truths))

    def _test(self, operand: list[Node], test: NodeCursor) -> Constant:
        left, is_negated = self.expression(operand), test.take("NOT")
        if test.take("DISTINCT", "FROM"):
            right, is_negated = self.expression(test.until(())), not is_negated
        else:
            right = _KEYWORDS.get(test.next().key, NOT_KNOWN)
        if not test.done or any(each is NOT_KNOWN or isinstance(each, Template | Record) for each in (left, right)):
            return NOT_KNOWN
        same = left is right if left is None or right is None else constants.equal(left, right)
        return constants.negated(same) if is_negated else same

    def _comparison(self, before: list[Node], symbol: str, after: list[Node]) -> Constant:
        left = self.expression(before)
        if left is NOT_KNOWN:
            return NOT_KNOWN
        if symbol == "=" and [node.key for node in after] == ["ANY", "("]:
            array = self.expression(after[1].items)
            return _is_among(left, array.items) if isinstance(array, Array) else NOT_KNOWN
        right = self.expression(after)
        if right is NOT_KNOWN:
            return NOT_KNOWN
        if symbol in ("=", "<>", "!="):
            return constants.equal(left, right) if symbol == "=" else constants.negated(constants.equal(left, right))
        if type(left) is not int or type(right) is not int:
            return NOT_KNOWN
        return {"<": left < right, ">": left > right, "<=": left <= right, ">=": left >= right}[symbol]

    def _membership(self, operand: list[Node], choices: Node) -> Constant:
        is_negated = bool(operand) and operand[-1].key == "NOT"
        left = self.expression(operand[:-1] if is_negated else operand)
        found = NOT_KNOWN if left is NOT_KNOWN else _is_among(left, self._listed(choices))
        return constants.negated(found) if is_negated else found

    def _listed(self, brackets: Node) -> list[Constant]:
        is_query = bool(brackets.items) and brackets.items[0].key in QUERY_STARTS
        return [NOT_KNOWN] if is_query else [self.expression(item) for item in _split(brackets.items, (",",))]

    def _concatenation(self, nodes: list[Node]) -> Constant:
        operands = _split(nodes, ("||",))
        for node in (node for operand in operands for node in operand):
            if node.key in _LOOSER_WORDS or (node.name is None and node.key not in _TIGHTER_THAN_CONCATENATION):
                return NOT_KNOWN
        found = [self.expression(operand) for operand in operands]
        if not any(isinstance(each, str | Template) for each in found):
            return NOT_KNOWN
        if any(each is None and self._is_array(operand) for each, operand in zip(found, operands, strict=True)):
            return NOT_KNOWN  # `NULL || x` is NULL, unless it appends x to a null array.
        return constants.concatenated([self._or_number(*pair) for pair in zip(found, operands, strict=True)])

    def _is_array(self, nodes: list[Node]) -> bool:
        data_type = self._surroundings.value_of(nodes).type
        return data_type is not None and data_type.name == "array"

    def _or_number(self, constant: Constant, nodes: list[Node]) -> Constant:
        """The text of a number is a literal, with or without quotes."""
        if constant is not NOT_KNOWN:
            return constant
        value = self._surroundings.value_of(nodes[:-2] if [n.key for n in nodes[-2:]] == ["::", "TEXT"] else nodes)
        return Template((value,)) if value.type and value.type.name in NUMBERS else NOT_KNOWN

    def _operand(self, cursor: NodeCursor) -> Constant:
        found = self._primary(cursor)
        while found is not NOT_KNOWN and cursor.key in ("::", "["):
            node = cursor.next()
            found = constants.converted(found, read_type(cursor)) if node.key == "::" else self._element(found, node)
        return found if cursor.done else NOT_KNOWN

    def _element(self, array: Constant, subscript: Node) -> Constant:
        if not isinstance(array, Array) or any(node.key == ":" for node in subscript.items):
            return NOT_KNOWN
        index = self.expression(subscript.items)
        if type(index) is not int:
            return self._choose((array, self._source.text(subscript.items)), (*array.items, None))
        return array.items[index - array.first] if 0 <= index - array.first < len(array.items) else None

    def _primary(self, cursor: NodeCursor) -> Constant:
        key = cursor.key
        if key in (STRING, NUMBER):
            return self._literal(cursor.next())
        if key in _KEYWORDS:
            return _KEYWORDS[cursor.next().key]
        if key == "(":
            return self.expression(cursor.next().items)
        if key == "CASE":
            return self._case(cursor.next())
        if cursor.take("ARRAY"):
            items = self._listed(cursor.node) if cursor.key == "[" else [NOT_KNOWN]
            cursor.next()
            return NOT_KNOWN if NOT_KNOWN in items or Array in map(type, items) else Array(tuple(items))
        if cursor.node.name is None:
            return NOT_KNOWN
        parts = cursor.qualified_name()
        if cursor.key == "(":
            return self._call(parts, cursor.next())
        return self._choose(tuple(parts), self._surroundings.constants_of(parts))

    def _literal(self, node: Node) -> Constant:
        if not self._source.has_literals:
            self._surroundings.met_masked_literal()
            return NOT_KNOWN
        if node.key == STRING:
            return NOT_KNOWN if node.text[0] in "bBxX" else string_value(self._source.tokens[node.index])
        return int(node.text) if node.text.isdigit() and len(node.text) < 19 else NOT_KNOWN

    def _case(self, case: Node) -> Constant:
        subject, *branches = _split(_with_cases_grouped(case.items), ("WHEN",))
        last, *otherwise = _split(branches.pop() if branches else [], ("ELSE",))
        for branch in (*branches, last):
            test, *result = _split(branch, ("THEN",))
            truth = self.expression(test)
            if subject:
                truth = constants.equal(self.expression(subject), truth)
            if truth is True or (truth not in (False, None) and self._choose(id(test[0]), (True, False))):
                return self.expression(result[0]) if result else NOT_KNOWN
        return self.expression(otherwise[0]) if otherwise else None

    def _call(self, parts: list[str], brackets: Node) -> Constant:
        if (results := self._surroundings.result_of(brackets)) != ANY or parts[:-1] not in ([], ["pg_catalog"]):
            return self._choose(brackets.index, results)
        name, arguments = parts[-1], _split(brackets.items, (",",))
        if name == "format" and isinstance(pattern := self.expression(arguments[0]), str):
            return constants.formatted(
                pattern, len(arguments) - 1, lambda at, how: self._spelled(arguments[at + 1], how)
            )
        if name in ("quote_literal", "quote_nullable"):
            is_null = name == "quote_literal" and self.expression(brackets.items) is None
            return None if is_null else self._spelled(brackets.items, "L")
        if name == "quote_ident":
            return self._spelled(brackets.items, "I")
        if name == "concat":
            return constants.concatenated([self._spelled(each, "s") for each in arguments])
        if name == "coalesce":
            return next((each for each in map(self.expression, arguments) if each is not None), None)
        return _text_function(name, self._listed(brackets)) if name in _TEXT_FUNCTIONS else NOT_KNOWN

    def _spelled(self, nodes: list[Node], specifier: str) -> Constant:
        """What `format` makes of an argument."""
        constant = self.expression(nodes)
        if specifier == "I":
            return constants.quoted_identifier(constant)
        if specifier == "s":
            return "" if constant is None else self._or_number(constant, nodes)
        if constant is None:
            return "NULL"
        if isinstance(constant, str):
            return constants.quoted_literal(constant)
        return Template((self._surroundings.value_of(nodes)._replace(type=None),))


def _text_function(name: str, arguments: list[Constant]) -> Constant:
    """Beyond ASCII, case depends on the server's locale. The server replaces no empty string."""
    is_plain = all(isinstance(each, str) and each.isascii() for each in arguments)
    if not is_plain or len(arguments) != (3 if name == "replace" else 1) or "" in arguments[1:2]:
        return NOT_KNOWN
    if len(str(arguments[0])) * len(str(arguments[-1]) if name == "replace" else "x") > 100 * constants.MAX_TEXT_LENGTH:
        return NOT_KNOWN
    return constants.concatenated([_TEXT_FUNCTIONS[name](*arguments)])


def _is_among(constant: Constant, choices: Sequence[Constant]) -> Constant:
    return constants.any_true(constants.equal(constant, choice) for choice in choices)


def _split(nodes: list[Node], separators: Container[str]) -> list[list[Node]]:
    parts: list[list[Node]] = [[]]
    for node in nodes:
        if node.key in separators:
            parts.append([])
        else:
            parts[-1].append(node)
    return parts


def _with_cases_grouped(nodes: list[Node]) -> list[Node]:
    """Make each `CASE ... END` one node, as a pair of brackets is."""
    levels: list[list[Node]] = [[]]
    for node in nodes:
        if node.key == "CASE" and not node.items:
            levels.append([node])
        elif node.key == "END" and len(levels) > 1:
            case, *items = levels.pop()
            levels[-1].append(Node(case.key, case.text, None, case.index, node.index, items))
        else:
            levels[-1].append(node)
    return levels[0] if len(levels) == 1 else []
