"""The statements of a body. SQL functions, PL/pgSQL and Trino's routines are all read into these.

The SQL inside them stays as tokens until it is run, since a branch that is never taken need not be parsed.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from lineage.analysis.tokens import Node, NodeCursor, SqlText
from lineage.analysis.types import Type
from lineage.analysis.values import TextSpan


@dataclass(slots=True, eq=False)
class Sql:
    """An expression, or a whole SQL statement."""

    nodes: list[Node]
    source: SqlText
    _names: frozenset[str] | None = None

    @classmethod
    def until(cls, cursor: NodeCursor, *ends: str) -> Sql:
        """What comes before the next of these keys. It may not be empty."""
        nodes = cursor.until(ends)
        if not nodes:
            raise cursor.unexpected()
        return cls(nodes, cursor.source)

    def cursor(self) -> NodeCursor:
        return NodeCursor(self.nodes, self.source)

    def selected(self) -> Sql:
        """The query that computes this expression. `total := sum(a) FROM t` is valid PL/pgSQL."""
        return Sql([self.nodes[0].word("SELECT"), *self.nodes], self.source)

    def among(self, choices: Sql) -> Sql:
        """The test that `CASE this WHEN choices` makes."""
        first = choices.nodes[0]
        return Sql([_bracketed(self.nodes, first), first.word("IN"), _bracketed(choices.nodes, first)], self.source)

    @property
    def names(self) -> frozenset[str]:
        """Every name in it, and so every variable that it may use."""
        if self._names is None:
            nodes = list(self.nodes)
            for node in nodes:
                nodes += node.items
            self._names = frozenset(node.name for node in nodes if node.name)
        return self._names

    @property
    def span(self) -> TextSpan:
        return TextSpan(self.source, self.nodes[0].index, self.nodes[-1].last)


def _bracketed(nodes: list[Node], place: Node) -> Node:
    return Node("(", "(", None, place.index, max(place.last, nodes[-1].last), nodes)


@dataclass(slots=True, eq=False)
class Dynamic:
    """`EXECUTE text USING arguments`."""

    text: Sql
    arguments: list[Sql]


Query = Sql | Dynamic


@dataclass(slots=True, eq=False)
class Target:
    """What is assigned to: `a`, `block.a`, `r.field` or `a[i].field`."""

    parts: list[str]  # up to the first subscript
    subscripts: list[Sql] = field(default_factory=list)
    ends_in_field: bool = False  # of an element


@dataclass(slots=True, eq=False)
class TypeOf:
    """`name%TYPE` or `name%ROWTYPE`."""

    parts: list[str]
    is_row: bool
    is_array: bool


@dataclass(slots=True, eq=False)
class Declaration:
    name: str
    type: Type | TypeOf | None
    default: Sql | None = None
    not_null: bool = False


@dataclass(slots=True, eq=False)
class Alias:
    name: str
    parts: list[str]


@dataclass(slots=True, eq=False)
class BoundCursor:
    name: str
    parameters: list[Declaration]
    query: Sql


@dataclass(slots=True, eq=False)
class Handler:
    conditions: list[str]  # their names; an SQLSTATE is a literal, and counts as `others`
    body: list[Statement]


@dataclass(slots=True, eq=False)
class Block:
    label: str | None
    declarations: list[Declaration | Alias | BoundCursor]
    body: list[Statement]
    handlers: list[Handler] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Assign:
    target: Target
    value: Sql


@dataclass(slots=True, eq=False)
class Branch:
    condition: Sql
    body: list[Statement]


@dataclass(slots=True, eq=False)
class If:
    """IF and CASE, and also ASSERT, the WHEN of an EXIT, and the test of a WHILE."""

    branches: list[Branch]
    otherwise: list[Statement] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Range:
    name: str
    bounds: list[Sql]  # the first, the last and perhaps the step


@dataclass(slots=True, eq=False)
class Rows:
    targets: list[Target]
    query: Query


@dataclass(slots=True, eq=False)
class CursorRows:
    name: str
    cursor: Open


@dataclass(slots=True, eq=False)
class Elements:
    targets: list[Target]
    array: Sql


@dataclass(slots=True, eq=False)
class Loop:
    label: str | None
    over: Range | Rows | CursorRows | Elements | None  # None where only an EXIT or a RETURN ends it
    body: list[Statement]


@dataclass(slots=True, eq=False)
class Jump:
    """EXIT, or CONTINUE."""

    label: str | None
    continues: bool = False


@dataclass(slots=True, eq=False)
class Return:
    value: Sql | None = None
    goes_on: bool = False  # RETURN NEXT


@dataclass(slots=True, eq=False)
class ReturnQuery:
    query: Query


@dataclass(slots=True, eq=False)
class Raise:
    arguments: list[Sql] = field(default_factory=list)
    is_error: bool = True


@dataclass(slots=True, eq=False)
class Run:
    """Any SQL statement, PERFORM or EXECUTE."""

    query: Query
    into: list[Target] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class CursorArgument:
    name: str | None
    value: Sql


@dataclass(slots=True, eq=False)
class Open:
    cursor: Target
    query: Query | None = None  # None for a cursor that was declared with its query
    arguments: list[CursorArgument] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Fetch:
    """FETCH, or without targets MOVE."""

    cursor: Target
    count: Sql | None
    into: list[Target]


@dataclass(slots=True, eq=False)
class Diagnostic:
    """One item of GET DIAGNOSTICS."""

    target: Target
    item: str


Statement = Block | Assign | If | Loop | Jump | Return | ReturnQuery | Raise | Run | Open | Fetch | Diagnostic


@dataclass(slots=True, eq=False)
class Body:
    statements: list[Statement]
    prefers_variables: bool = False  # `#variable_conflict use_variable`
