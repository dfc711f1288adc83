"""A statement's tokens, nested by their brackets, and a cursor over one level of them."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from lineage.analysis.errors import MAX_DEPTH, Opaque, too_complex, too_deep
from lineage.model.names import Dialect
from lineage.sqltext import FOLD_MARK, Token, name_value, tokens

MAX_TOKENS = 3_000_000
_LONGEST_EXPRESSION = 200  # tokens
_SHORT_LIST = 20
_PLACE_TOKENS, _PLACE_CHARACTERS = 6, 120

# The keys of the tokens that are neither words nor symbols.
QUOTED, STRING, NUMBER, PARAMETER = '"', "'", "0", "$1"
_KEYS = {"quoted": QUOTED, "string": STRING, "number": NUMBER, "parameter": PARAMETER}
_CLOSERS = {"(": ")", "[": "]"}
_NO_ITEMS: list[Node] = []


@dataclass(slots=True)
class Node:
    """A token, or a pair of brackets with all that is between them."""

    key: str  # a word in upper case, a symbol, an opening bracket, or one of the keys above
    text: str
    name: str | None  # of a word or a quoted name, as the engine folds it
    index: int
    last: int  # the index of the closing bracket, or else `index`
    items: list[Node]

    def holding(self, items: list[Node]) -> Node:
        return Node(self.key, self.text, self.name, self.index, self.last, items)

    def word(self, key: str) -> Node:
        """A keyword that the text does not have, in this node's place."""
        return Node(key, key, key.lower(), self.index, self.index, _NO_ITEMS)

    def outline(self, depth: int = 4) -> Hashable:
        """A key that is equal for `(1, 'a', x)` and `(2, 'b', x)`. A deeply nested node is equal only to itself."""
        if not self.items:
            return (self.name,) if self.key == QUOTED else self.key
        return (self.key, *[item.outline(depth - 1) for item in self.items]) if depth else self.index


_END = Node("", "", None, -1, -1, _NO_ITEMS)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class SqlText:
    """A statement's text and its tokens. Positions everywhere in the analysis are indexes into `tokens`."""

    def __init__(
        self,
        sql: str,
        dialect: Dialect,
        *,
        has_literals: bool = False,
        has_variables: bool = False,
        is_literal: bool = False,
        is_reused: bool = False,
    ) -> None:
        self.sql = sql
        self.dialect = dialect
        self.has_literals = has_literals  # They are the real ones, so items of a list that differ in them all count.
        self.has_variables = has_variables  # It is a routine's, where `$1` names an argument.
        self.is_literal = is_literal  # It was a string, as the text of an EXECUTE is, so none of it may be shown.
        self.is_reused = is_reused or has_variables  # It is parsed once, and resolved many times.
        self.parsed: dict[Hashable, Any] = {}
        scanned = tokens(sql, dialect, elide=not has_literals, fold=not (has_literals or has_variables))
        self.tokens = [token for token in scanned if token.kind not in ("comment", "elided")]
        pairs = pairwise(scanned) if len(self.tokens) < len(scanned) else ()
        self._after_folds = {token.start for mark, token in pairs if mark.text in ("", FOLD_MARK)}
        while self.tokens and self.tokens[-1].key == ";":
            self.tokens.pop()
        if len(self.tokens) > MAX_TOKENS:
            raise too_complex(f"the statement has more than {MAX_TOKENS:,} tokens")

    def cursor(self) -> NodeCursor:
        level: list[Node] = []
        opened: list[tuple[Node, list[Node]]] = []
        known: dict[str, tuple[str, str | None]] = {}
        for index, token in enumerate(self.tokens):
            text = token.text
            key, name = known.get(text) or known.setdefault(text, self._read(token))
            if key in _CLOSERS:
                node = Node(key, text, None, index, index, [])
                level.append(node)
                opened.append((node, level))
                level = node.items
                if len(opened) > MAX_DEPTH:
                    raise too_deep()
            elif key != ")" and key != "]":
                level.append(Node(key, text, name, index, index, _NO_ITEMS))
            elif opened and _CLOSERS[opened[-1][0].key] == key:
                node, level = opened.pop()
                node.last = index
            else:
                raise Opaque("syntax_error", f"the bracket {self.place(index)} closes nothing")
        if opened:
            raise Opaque("syntax_error", f"the bracket {self.place(opened[-1][0].index)} is never closed")
        return NodeCursor(level, self)

    def _read(self, token: Token) -> tuple[str, str | None]:
        if token.kind == "unterminated":
            raise Opaque("syntax_error", "a string, name or comment is never closed")
        if token.kind == "parameter" and self.has_variables:
            return QUOTED, token.text
        if token.kind not in ("word", "quoted"):
            return _KEYS.get(token.kind) or token.key, None
        name = name_value(token, self.dialect)
        if not name or "\0" in name:
            raise Opaque("syntax_error", "a quoted name is empty or holds a NUL")
        return token.key.upper() if token.key and token.key.isascii() else QUOTED, name

    def masked(self, first: int, last: int) -> str:
        """The text of a run of tokens, with `?` for its literals and without its comments."""
        pieces: list[str] = []
        end = self.tokens[first].start
        for token in self.tokens[first : min(last + 1, first + _LONGEST_EXPRESSION)]:
            if pieces and token.start in self._after_folds:
                pieces.append(" ... ")
            elif token.start > end and token.text not in (",", ")", "]"):
                pieces.append(" ")
            pieces.append("?" if token.kind in ("string", "number") else token.text)
            end = token.end
        return "".join(pieces) + (" ..." if last - first >= _LONGEST_EXPRESSION else "")

    def place(self, index: int) -> str:
        """Where a token is, for a message: `after "SELECT region FORM"`.

        Runs that differ in their literals and comments share one analysis, so a line and a column would not fit all.
        """
        if self.is_literal or self.has_variables:  # The statement's sender did not write this text.
            return f"at token {index + 1}"
        if index <= 0:
            return "at the start"
        first = max(index - _PLACE_TOKENS, 0)
        return f'after "{"... " if first else ""}{self.masked(first, index - 1)[-_PLACE_CHARACTERS:]}"'

    def text(self, nodes: list[Node]) -> str:
        """The text of some nodes, as it was written."""
        return self.sql[self.tokens[nodes[0].index].start : self.tokens[nodes[-1].last].end] if nodes else ""


class NodeCursor:
    """A position among the nodes of one level. Past the last of them, `key` is empty."""

    __slots__ = ("at", "key", "node", "nodes", "source")

    def __init__(self, nodes: list[Node], source: SqlText) -> None:
        self.nodes = nodes
        self.source = source
        self.seek(0)

    def seek(self, at: int) -> None:
        self.at = at
        self.node = node = self.nodes[at] if at < len(self.nodes) else _END
        self.key = node.key

    def again(self) -> NodeCursor:
        """Another cursor over the same nodes, at the first of them."""
        return NodeCursor(self.nodes, self.source)

    @property
    def done(self) -> bool:
        return not self.key

    @property
    def last(self) -> int:
        """The index of the last token that was read."""
        return self.nodes[self.at - 1].last

    def peek(self, ahead: int = 1) -> str:
        at = self.at + ahead
        return self.nodes[at].key if at < len(self.nodes) else ""

    def peek_name(self) -> str | None:
        return self.nodes[self.at + 1].name if self.peek() else None

    def has(self, key: str) -> bool:
        """Whether this key is still to come."""
        return key in [node.key for node in self.nodes[self.at :]]

    def next(self) -> Node:
        node = self.node
        if node is _END:
            raise self.unexpected()
        self.seek(self.at + 1)
        return node

    def skip(self, count: int) -> None:
        for _ in range(count):
            self.next()

    def take(self, key: str, *following: str) -> bool:
        """Step over these keys if they come next."""
        if self.key != key:
            return False
        for ahead, wanted in enumerate(following, 1):
            if self.peek(ahead) != wanted:
                return False
        self.seek(self.at + 1 + len(following))
        return True

    def take_any(self, keys: Container[str]) -> str | None:
        return self.next().key if self.key in keys else None

    def expect(self, *keys: str) -> None:
        if not self.take(*keys):
            raise self.unexpected()

    def finish(self) -> None:
        if self.key:
            raise self.unexpected()

    def unexpected(self) -> Opaque:
        if self.key:
            problem = f"the text goes on in an unexpected way {self.source.place(self.node.index)}"
        elif self.nodes:
            problem = f"something is missing {self.source.place(self.nodes[-1].last + 1)}"
        else:
            problem = "a clause ends too soon"
        return Opaque("syntax_error", f"the statement could not be parsed: {problem}")

    def group(self, bracket: str = "(") -> NodeCursor:
        """Step over a pair of brackets, and give a cursor over what they hold."""
        if self.key != bracket:
            raise self.unexpected()
        return NodeCursor(self.next().items, self.source)

    def name(self) -> str:
        name = self.node.name
        if name is None:
            raise self.unexpected()
        self.seek(self.at + 1)
        return name

    def qualified_name(self) -> list[str]:
        parts = [self.name()]
        while self.key == "." and self.peek_name() is not None:
            self.seek(self.at + 1)
            parts.append(self.name())
        return parts

    def names(self) -> list[str]:
        return [self.name() for _ in self.commas()]

    def commas(self) -> Iterator[None]:
        """Yields once, and again whenever a comma comes next."""
        yield
        while self.take(","):
            yield

    def until(self, keys: Container[str]) -> list[Node]:
        """Step over the nodes before the next of these keys, or else over all that are left."""
        start = self.at
        while self.key and self.key not in keys:
            self.seek(self.at + 1)
        return self.nodes[start : self.at]

    def split(self) -> list[NodeCursor]:
        """A cursor for each item of the comma-separated list that is left."""
        return [NodeCursor(self.until((",",)), self.source) for _ in self.commas()] if self.key else []

    def without_repeats(self) -> NodeCursor:
        """The same list, less the items that differ from an earlier one only in their literals.

        `IN (1, 2, ..., 50000)` has the lineage of `IN (1)`, and parsing all of it would cost far more.
        """
        if len(self.nodes) < _SHORT_LIST or self.source.has_literals:
            return self
        seen = set()
        kept: list[Node] = []
        for item in self.split():
            outline = tuple(node.outline() for node in item.nodes)
            if outline not in seen or not outline:
                seen.add(outline)
                kept += [Node(",", ",", None, -1, -1, _NO_ITEMS), *item.nodes]
        return NodeCursor(kept[1:], self.source)
